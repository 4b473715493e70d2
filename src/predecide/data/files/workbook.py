"""A workbook's sheets as rows of text, with the cells that are numbers kept as numbers beside them."""

import datetime
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from predecide.core.errors import InputError, unknown_name
from predecide.data.files.body import Row
from predecide.data.files.sheets import LAST, Sheet
from predecide.data.files.workbook_formats import Code, Values, check_size, open_book

HOUR = datetime.timedelta(hours=1)


@dataclass(eq=False)
class Worksheet(Sheet):
    values: Values
    covered: set[tuple[int, int]]  # the places under a merged cell, which repeat its value
    title: str

    @classmethod
    def of(cls, title: str, values: Values, merges: list[tuple[int, int, int, int]]) -> "Worksheet":
        covered = set[tuple[int, int]]()
        for top, left, bottom, right in merges:
            check_size(title, bottom - top + 1, right - left + 1)
            first = values.get((top, left))
            for place in ((row, column) for row in range(top, bottom + 1) for column in range(left, right + 1)):
                values.pop(place, None)  # what it holds is hidden
            if first is not None:
                values |= {(row, left): first for row in range(top, bottom + 1)}
                covered.update((row, left) for row in range(top + 1, bottom + 1))
        return cls(values, covered, title)

    @cached_property
    def cells(self) -> Sequence[Row]:
        height, width = (max((place[axis] for place in self.values), default=0) for axis in (0, 1))
        check_size(self.title, height, width)
        rows = [[""] * width for _ in range(height)]
        for (row, column), value in self.values.items():
            rows[row - 1][column - 1] = _text(value)
        return rows

    def rows(self, trusted: int) -> Iterator[Row]:
        return iter(self.cells)

    def tail(self) -> list[Row]:
        return list(islice(filter(any, reversed(self.cells)), LAST))[::-1]

    def facts(self) -> Mapping[str, str]:
        return {"Sheet": self.title}

    def typed(self, place: int, rows: pl.Series) -> pl.Series:
        """A merged label covers its rows, but a merged measurement was made only once."""
        numbers = {at: _number(self.values.get(at)) for at in ((row, place + 1) for row in rows)}
        for at in self.covered & numbers.keys():
            if numbers[at] is not None or str(self.values[at]).startswith(("<", ">")):
                numbers[at] = math.nan
        return pl.Series(list(numbers.values()), dtype=pl.Float64)

    def has_durations(self, place: int) -> bool:
        column = (self.values.get((row, place + 1)) for row in range(1, len(self.cells) + 1))
        return any(isinstance(value, datetime.timedelta | datetime.time) for value in column)


def worksheets(path: Path, wanted: str | None) -> list[Sheet]:
    """The sheet that is wanted, or else all that are not hidden."""
    with path.open("rb") as stream, _parsing():
        book = open_book(stream)
        titles = [title for title in book if book[title].is_visible] if wanted is None else [_title(wanted, [*book])]
        return [Worksheet.of(title, *book[title].read()) for title in titles]


@contextmanager
def _parsing() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"):  # of styles and extensions
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # a damaged workbook raises whatever its zip, XML or style parser does
            raise InputError(
                f"The file is not a readable workbook ({error}). Save it as xlsx or CSV, with no password."
            ) from None


def _title(wanted: str, titles: list[str]) -> str:
    known = {str(number): title for number, title in enumerate(titles, 1)}
    known |= {title.strip().casefold(): title for title in titles}
    if (title := known.get(wanted.strip().casefold())) is None:
        raise unknown_name("sheet", wanted, titles)
    return title


def _number(value: Any) -> float | None:
    """A duration is its hours. A spreadsheet keeps one of under a day as a time."""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        return value / HOUR
    return float(value) if type(value) in (int, float, Code) else None


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else str(value)
