"""What every kind of file comes down to: rows of untyped cells."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice

import polars as pl

from predecide.data.files.body import Body, Numbered, Row, cell_at
from predecide.data.files.totals import LABELLED, has_label

HEAD = 500  # rows in which the header is looked for
LAST = 5  # filled rows at the end in which a total is looked for
ROW = "row"  # the column of row numbers; each other column is called by its place, from "0"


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
    def rough_length(self) -> int:
        """About how many rows a large sheet has."""
        return 0

    @cached_property
    def head(self) -> list[Row]:
        return [[cell.strip() for cell in row] for row in islice(self.rows(HEAD), HEAD)]

    def frames(self, body: Body, places: Sequence[int], *, seek_totals: bool) -> Iterator[pl.DataFrame]:
        """The row numbers and these columns, some rows at a time, without blank rows, comments or a footer.

        With `seek_totals`, a last column says which rows are labelled as one, in any cell.
        """
        rows = islice(self.rows(body.start), body.start, body.stop)
        return as_frames(body.data_in(rows, body.start), places, seek_totals=seek_totals)


def as_frames(rows: Iterator[Numbered], places: Sequence[int], *, seek_totals: bool) -> Iterator[pl.DataFrame]:
    schema = {ROW: pl.UInt32} | dict.fromkeys(map(str, places), pl.String)
    while batch := list(islice(rows, 2**12)):
        columns = ([cell_at(row, place) or None for _, row in batch] for place in places)
        frame = pl.DataFrame([[number for number, _ in batch], *columns], schema, orient="col")
        yield frame.with_columns(has_label(row for _, row in batch).alias(LABELLED)) if seek_totals else frame
