"""What every kind of file comes down to: rows of untyped cells."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice

import polars as pl

from predecide.data.files.body import Body, Numbered, Row, cell_at

HEAD = 500  # rows in which the header is looked for
LAST = 20  # filled rows at the end in which a total is looked for
ROW = "row"  # the column of row numbers; each other column is called by its place, from "0"

Types = Mapping[int, type[pl.DataType]]  # columns by place: text, or numbers that need not be kept as written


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
        """The `LAST` rows that are filled."""

    @abstractmethod
    def facts(self) -> Mapping[str, str]:
        """How it is read, for `inspect`."""

    @property
    def is_large(self) -> bool:
        """Whether it is read in parts."""
        return False

    @property
    def gains_by_types(self) -> bool:
        """Whether `frames` is quicker if told which columns are numbers."""
        return False

    @property
    def rough_length(self) -> int:
        """About how many rows a large sheet has."""
        return 0

    def typed(self, place: int, rows: pl.Series) -> pl.Series | None:
        """In a workbook: the cells of these rows that are numbers, with null for text and nan under a merged cell."""
        return None

    def sample(self) -> list[Row]:
        """The first rows as text, if `head` has only the names."""
        return []

    def has_durations(self, place: int) -> bool:
        return False

    @cached_property
    def head(self) -> list[Row]:
        return [[cell.strip() for cell in row] for row in islice(self.rows(HEAD), HEAD)]

    def frames(self, body: Body, types: Types) -> Iterator[pl.DataFrame]:
        """The row numbers and these columns, some rows at a time, without blank rows, comments or a footer.

        Any frame may have text where numbers were allowed.
        """
        rows = islice(self.rows(body.start), body.start, body.stop)
        return as_frames(body.data_in(rows, body.start), list(types))


def as_frames(rows: Iterator[Numbered], places: Sequence[int]) -> Iterator[pl.DataFrame]:
    schema = {ROW: pl.UInt32} | dict.fromkeys(map(str, places), pl.String)
    while batch := list(islice(rows, 2**12)):
        columns = ([cell_at(row, place) or None for _, row in batch] for place in places)
        yield pl.DataFrame([[number for number, _ in batch], *columns], schema, orient="col")
