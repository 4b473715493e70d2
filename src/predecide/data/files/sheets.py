"""What every kind of file comes down to: rows of untyped cells."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from statistics import mode

import polars as pl

from predecide.core.errors import InputError
from predecide.data.cells import BLANKS, FLAGS

Row = Sequence[str]
HEAD = 500  # rows in which the header is looked for
ROW = "row"  # the column of row numbers; each other column is called by its place, from "0"
VALUE = re.compile(r"(nd)?[<>≤]?\s*[-+−]?[.,]?\d[-+\d.,:/\s'’et%]*|n\.?d\.?")
REMARK = re.compile(r"^[\W_]|:(\s|$)")
CREDIT = re.compile(r"(?i)(sources?|notes?|quelle|stand|fuente|exported|generated|created|printed)( on| at| by)? ?:|©")
COMMENT = re.compile(r"#+(\s|$)")


def is_value(cell: str) -> bool:
    """Whether it is a number, a date or an outcome, and so hardly the name of a column."""
    cell = cell.lower()
    return bool(cell) and (cell in BLANKS or cell in FLAGS or VALUE.fullmatch(cell) is not None)


def span(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def cell_at(row: Row, place: int) -> str:
    return row[place] if place < len(row) else ""


@dataclass(frozen=True)
class Extent:
    """Where the data lie: after `start` rows, up to row `stop`, and under these cells of the header."""

    start: int
    stop: int | None
    header: Row
    is_watched: bool = False  # whether the reader itself looks out for short rows


class Sheet(ABC):
    """A workbook's sheet, or a text file split at one separator."""

    title = ""
    separator = ""
    is_typed = False

    @abstractmethod
    def rows(self, trusted: int) -> Iterator[Row]:
        """Every row. Faults in the first `trusted` are overlooked, since a title need not be well formed."""

    @abstractmethod
    def tail(self) -> list[Row]:
        """The last few rows."""

    @abstractmethod
    def facts(self) -> Mapping[str, str]:
        """How it is read, for `inspect`."""

    @property
    def is_large(self) -> bool:
        """Whether it is read in parts."""
        return False

    @property
    def rough_length(self) -> int:
        """About how many rows a large sheet has."""
        return 0

    @cached_property
    def head(self) -> list[Row]:
        return [[cell.strip() for cell in row] for row in islice(self.rows(HEAD), HEAD)]

    def scan(self, extent: Extent, places: Sequence[int], plain: Mapping[int, str] | None = None) -> pl.LazyFrame:
        """The row numbers and these columns, without blank rows, comments or a footer.

        `plain` has columns that may come as floats if that is quicker, each with its word for a blank.
        Any other text in them then makes the query fail.
        """
        return pl.concat(self.row_by_row(extent, places)).lazy()

    def row_by_row(self, extent: Extent, places: Sequence[int]) -> Iterator[pl.DataFrame]:
        first = [row for row in self.head[extent.start : extent.stop] if any(row)] or [[""]]
        body = _Body(extent, mode(map(len, first)), CREDIT.match(first[0][0]) is not None)
        rows = body.of(islice(enumerate(self.rows(extent.start), 1), extent.start, extent.stop))
        schema = {ROW: pl.UInt32} | dict.fromkeys(map(str, places), pl.String)
        yield pl.DataFrame(schema=schema)
        while batch := list(islice(rows, 2**12)):
            columns = ([cell_at(row, place) or None for _, row in batch] for place in places)
            yield pl.DataFrame([[number for number, _ in batch], *columns], schema, orient="col")


@dataclass
class _Body:
    """Tells data from what people write around them."""

    extent: Extent
    usual_length: int
    has_credits: bool  # whether its own labels begin like "Source:"
    notes: list[tuple[int, Row]] = field(default_factory=list)  # rows of one text, which may prove to be the footer

    def of(self, rows: Iterable[tuple[int, Row]]) -> Iterator[tuple[int, Row]]:
        header, last = self.extent.header, self.extent.start
        width, is_wide = len(header), span(header) > 1
        for number, row in rows:
            is_plain = len(row) == width and row[-1].strip() and not row[0].startswith("#")
            if row == header or not (is_plain or self._has_data(row)):
                continue
            is_lone = not is_plain and span(row) == 1 and not is_value(row[0].strip())
            if is_wide and (is_lone or (not self.has_credits and CREDIT.match(row[0]))):
                self.notes.append((number, row))
                continue
            if self.notes:
                yield from (self._checked(*note) for note in self.notes)
                self.notes.clear()
            last = number
            yield (number, row) if is_plain else self._checked(number, row)
        # A lone label that carries straight on from the data is a row whose values are blank, or were cut off.
        for place, (number, row) in enumerate(self.notes, last + 1):
            if number != place or REMARK.search(row[0]) or (len(row) == 1 and len(row[0].split()) > 2):
                break
            yield self._checked(number, row)

    def _has_data(self, row: Row) -> bool:
        filled = span(row)
        return filled > 0 and not (COMMENT.match(row[0]) and (filled == 1 or len(row) != len(self.extent.header)))

    def _checked(self, number: int, row: Row) -> tuple[int, Row]:
        header = self.extent.header
        if span(header) <= len(row) <= len(header) or span(row) <= len(header) < len(row) == self.usual_length:
            return number, row
        raise InputError(
            f"Row {number} has {len(row)} field{'s' * (len(row) > 1)}, but the header has {len(header)}. "
            "Correct the row: a cell that holds the separator needs quotes. "
            "If the table was misread, give --sep, --header or --rows."
        )
