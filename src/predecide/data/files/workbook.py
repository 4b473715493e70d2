"""Excel workbooks."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from predecide.core.errors import InputError, unknown_name
from predecide.data.files.body import Row
from predecide.data.files.sheets import LAST, Sheet

MOST_UNZIPPED = 250 * 10**6  # bytes
MOST_CELLS = 5 * 10**7  # from A1 to the last row and column in use

Values = dict[tuple[int, int], Any]  # by row and column, from 1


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
    with path.open("rb") as stream, _parsing():
        unzipped = sum(part.file_size for part in zipfile.ZipFile(stream).infolist())
        if unzipped > MOST_UNZIPPED:
            raise ValueError(f"it unzips to {unzipped // 10**6:,} MB, and the limit is {MOST_UNZIPPED // 10**6} MB")
        book = openpyxl.load_workbook(stream, read_only=True, keep_links=False)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        visible = [title for title in sheets if sheets[title].sheet_state == "visible"]
        titles = visible if wanted is None else [_title(wanted, list(sheets))]
        return [Worksheet(_rows(_values(sheets[title]), title, decimal or "."), title) for title in titles]


@contextmanager
def _parsing() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"):  # of styles and extensions
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # a damaged workbook raises whatever its zip, XML or style parser does
            raise InputError(f"The file is not a readable xlsx workbook ({error}). Save it as xlsx or CSV.") from None


def _title(wanted: str | int, titles: list[str]) -> str:
    known = {str(number): title for number, title in enumerate(titles, 1)}
    known |= {title.strip().casefold(): title for title in titles}
    if (title := known.get(str(wanted).strip().casefold())) is None:
        raise unknown_name("sheet", wanted, titles)
    return title


class _Parser(WorkSheetParser):
    """The parser behind openpyxl's sheets. They take two passes for formulas and results, and twice the time each."""

    def parse_cell(self, element: Any) -> Any:
        cell = super().parse_cell(element)
        if cell["value"] is None and cell["data_type"] == "n" and (formula := element.find(FORMULA_TAG)) is not None:
            cell["value"] = f"={formula.text or ''}"  # it was never calculated, and must not pass for a blank
        return cell


def _values(sheet: Any) -> Values:
    @cache
    def digits(style: int) -> int:
        """How many a code such as 007 is shown with."""
        shown = ReadOnlyCell(sheet, 1, 1, None, style_id=style).number_format
        return len(shown) if set(shown) == {"0"} else 0

    book, values = sheet.parent, Values()
    with sheet._get_source() as source:
        parser = _Parser(source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats)
        for cell in (cell for _, row in parser.parse() for cell in row if cell["value"] is not None):
            value, length = cell["value"], digits(cell["style_id"] or 0)
            is_code = length > 1 and type(value) in (int, float) and value % 1 == 0
            values[cell["row"], cell["column"]] = f"{int(value):0{length}}" if is_code else value
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        _check_size(sheet.title, merged.size["rows"], merged.size["columns"])
        places = merged.cells
        first = next(places)
        for place in places:  # what they hold is hidden
            values.pop(place, None)
        if isinstance(values.get(first), str):  # a label covers its rows
            values |= dict.fromkeys(merged.left, values[first])
    return values


def _rows(values: Values, title: str, decimal: str) -> list[Row]:
    height, width = (max((place[axis] for place in values), default=0) for axis in (0, 1))
    _check_size(title, height, width)
    rows = [[""] * width for _ in range(height)]
    for (row, column), value in values.items():
        rows[row - 1][column - 1] = _text(value, decimal)
    return list(rows)


def _check_size(title: str, height: int, width: int) -> None:
    if height * width > MOST_CELLS:
        raise InputError(
            f'Sheet "{title}" spans {height:,} rows by {width:,} columns, and the limit is {MOST_CELLS:,} cells. '
            "Clear any stray cell far from the table, or save the sheet as CSV."
        )


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)
