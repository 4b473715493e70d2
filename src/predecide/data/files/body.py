"""Rows of untyped cells, and how the data among them are told from what people write around them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import mode

from predecide.core.errors import InputError
from predecide.data.cells import BLANKS, FLAGS

Row = Sequence[str]
Numbered = tuple[int, Row]  # as a spreadsheet counts, from 1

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
    filled = len(row)
    while filled and not row[filled - 1].strip():
        filled -= 1
    return filled


def cell_at(row: Row, place: int) -> str:
    return row[place] if place < len(row) else ""


@dataclass(frozen=True)
class Body:
    """Where the data lie: after `start` rows, up to row `stop`, and under the cells of `header`."""

    start: int
    stop: int | None
    header: Row
    usual_length: int
    has_credits: bool  # whether its own labels begin like "Source:"

    @classmethod
    def of(cls, head: Sequence[Row], start: int, stop: int | None, header: Row) -> "Body":
        first = [row for row in head[start:stop] if any(row)] or [header]
        return cls(start, stop, header, mode(map(len, first)), CREDIT.match(first[0][0]) is not None)

    def is_skipped(self, row: Row) -> bool:
        """Whether it is blank, a comment or the header again. In a lone column, a value may equal the name."""
        filled = span(row)
        if not filled or (filled > 1 and row == self.header):
            return True
        return COMMENT.match(row[0]) is not None and (filled == 1 or len(row) != len(self.header))

    def may_be_footer(self, row: Row) -> bool:
        """Whether it is a credit, or has text in its first cell only. If data follow, it is one of them."""
        is_lone = span(row) == 1 and not is_value(row[0].strip())
        return (is_lone or (not self.has_credits and CREDIT.match(row[0]) is not None)) and span(self.header) > 1

    def checked(self, number: int, row: Row) -> Numbered:
        width = len(self.header)
        if len(row) == width or span(self.header) <= len(row) < width:
            return number, row
        if span(row) <= width < len(row) == self.usual_length:
            return number, row
        raise InputError(
            f"Row {number} has {len(row)} {'fields' if len(row) > 1 else 'field'}, but the header has {width}. "
            "Correct the row: a cell that holds the separator needs quotes. "
            "If the table was misread, give --sep, --header or --rows."
        )

    def data_in(self, rows: Iterable[Row], done: int) -> Iterator[Numbered]:
        """The data among the rows that follow the first `done`, to the end of the table."""
        last = done
        notes: list[Numbered] = []
        for number, row in enumerate(rows, done + 1):
            if self.is_skipped(row):
                continue
            if self.may_be_footer(row):
                notes.append((number, row))
                continue
            if notes:
                yield from (self.checked(*note) for note in notes)
                notes.clear()
            last = number
            yield self.checked(number, row)
        # A lone label that carries straight on from the data is a row whose values are blank, or were cut off.
        for place, (number, row) in enumerate(notes, last + 1):
            if number != place or REMARK.search(row[0]) or (len(row) == 1 and len(row[0].split()) > 2):
                break
            yield self.checked(number, row)
