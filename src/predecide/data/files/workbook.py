"""Excel workbooks."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl

from predecide.core.errors import InputError, unknown_name
from predecide.data.files.body import Row
from predecide.data.files.sheets import LAST, Sheet

MOST_UNZIPPED = 250 * 10**6  # bytes; openpyxl needs about ten times as much memory
MOST_CELLS = 5 * 10**7  # from A1 to the last row and column in use


@dataclass(eq=False)
class Worksheet(Sheet):
    cells: list[Row]
    title: str

    def rows(self, trusted: int) -> Iterator[Row]:
        return iter(self.cells)

    def tail(self) -> list[Row]:
        return list(islice(filter(any, reversed(self.cells)), LAST))[::-1]

    def facts(self) -> Mapping[str, str]:
        return {"Sheet": self.title}


def worksheets(path: Path, wanted: str | int | None, decimal: str | None) -> list[Sheet]:
    """The sheet that is wanted, or else all that are not hidden. Numbers are written with the mark `decimal`."""
    sheets = _load(path, results=False)
    titles = [title for title in sheets if sheets[title].sheet_state == "visible"]
    titles = titles if wanted is None else [_title(wanted, list(sheets))]
    has_formulas = any(cell.data_type == "f" for title in titles for cell in sheets[title]._cells.values())
    results = _load(path, results=True) if has_formulas else sheets
    return [Worksheet(_rows(sheets[title], results[title], decimal or "."), title) for title in titles]


def _load(path: Path, *, results: bool) -> dict[str, Any]:
    with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):  # of styles and extensions
        try:
            unzipped = sum(part.file_size for part in zipfile.ZipFile(stream).infolist())
            if unzipped > MOST_UNZIPPED:
                raise ValueError(f"it unzips to {unzipped // 10**6:,} MB, and the limit is {MOST_UNZIPPED // 10**6} MB")
            book = openpyxl.load_workbook(stream, data_only=results, keep_links=False)
        except Exception as error:  # a damaged workbook raises whatever its zip, XML or style parser does
            raise InputError(f"The file is not a readable xlsx workbook ({error}). Save it as xlsx or CSV.") from None
    return {sheet.title: sheet for sheet in book.worksheets}


def _title(wanted: str | int, titles: list[str]) -> str:
    known = {str(number): title for number, title in enumerate(titles, 1)}
    known |= {title.strip().casefold(): title for title in titles}
    if (title := known.get(str(wanted).strip().casefold())) is None:
        raise unknown_name("sheet", wanted, titles)
    return title


def _rows(sheet: Any, results: Any, decimal: str) -> list[Row]:
    texts = {}
    # The public iterators make a cell for every place up to the last formatted one, which may be a million rows down.
    for place, written in sheet._cells.items():
        if written.value is not None:
            cell = results.cell(*place)
            # A formula that was never calculated must not pass for a blank.
            texts[place] = _text(written if cell.value is None and cell.data_type == "n" else cell, decimal)
    for merged in sheet.merged_cells.ranges:
        if isinstance(label := results.cell(merged.min_row, merged.min_col).value, str):
            texts |= dict.fromkeys(merged.left, label)
    height, width = (max(axis) for axis in zip((0, 0), *texts, strict=True))
    if height * width > MOST_CELLS:
        raise InputError(
            f'Sheet "{sheet.title}" spans {height:,} rows by {width:,} columns, and the limit is {MOST_CELLS:,} cells. '
            "Clear any stray cell far from the table, or save the sheet as CSV."
        )
    return [[texts.get((row, column), "") for column in range(1, width + 1)] for row in range(1, height + 1)]


def _text(cell: Any, decimal: str) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        padding = len(cell.number_format) if set(cell.number_format) == {"0"} else 0  # a code shown as 007
        return repr(value).removesuffix(".0").zfill(padding).replace(".", decimal)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)
