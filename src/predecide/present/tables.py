"""A report's tables, laid out for a page."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from predecide.core.groups import Groups
from predecide.present import words
from predecide.present.report import Basis, Cells, Report, Table, skipped_groups

BLANKS = {"", "-", "skipped"}
MOST_LETTERS = 120  # across a sheet of A4, in the smallest type that is easily read
MOST_KEYS = 3  # the columns that are repeated on each sheet of a wide table
LONGEST_WORD = 18  # a longer one may break anywhere
_FIGURE = re.compile(r"(under |over )?[<>+-]?(\d[\d,.]*(e[+-]\d+)?%?|infinite)( to .+)?")


@dataclass(frozen=True)
class Column:
    """`kind` is "figure", "word" or "text". Text may wrap; `letters` is the width that the column cannot do without."""

    heading: str
    kind: str
    letters: int

    @classmethod
    def of(cls, heading: str, cells: Sequence[str]) -> "Column":
        filled = set(cells) - BLANKS
        longest = max(map(len, filled), default=1)
        title = min(max(map(len, heading.split()), default=0), LONGEST_WORD)
        if longest <= 2 * LONGEST_WORD and all(map(_FIGURE.fullmatch, filled)):
            return cls(heading, "figure", 2 + max(title, longest))
        return cls(heading, "word" if longest <= LONGEST_WORD else "text", 2 + max(title, min(longest, LONGEST_WORD)))


@dataclass(frozen=True)
class Sheet:
    """A table that fits the width of a page. Each row is its cells, and the reason if its group was skipped.

    A skipped row with no figures has only the cells of its `keys`.
    """

    columns: Sequence[Column]
    rows: Sequence[tuple[Sequence[str], str]]
    keys: int
    hidden: int
    before_gap: int

    @property
    def letters(self) -> int:
        return sum(column.letters for column in self.columns)


def sheets(report: Report, most_rows: int, *, every_skip: bool) -> list[Sheet]:
    """With `every_skip`, the skipped groups that are in no table get one of their own."""
    basis, tables = report.basis, list(report.tables)
    skipped = skipped_groups(basis)
    listed = {key for table in tables for key in _group_keys(table, basis)}
    if every_skip and basis.grouping and (others := [key for key in skipped if key not in listed]):
        keys = Groups(basis.grouping.columns, others)
        tables.append(Table({"why it has no answer": Cells([""] * len(others))}, keys))
    return [sheet for table in tables for sheet in _split(table, _group_keys(table, basis), skipped, most_rows)]


def _group_keys(table: Table, basis: Basis) -> list[Any]:
    """The group of each row, if the table's first columns are those of the groups."""
    if not (table.keys and basis.grouping):
        return []
    size = len(basis.grouping.columns)
    if table.keys.columns[:size] != basis.grouping.columns:
        return []
    if len(table.keys.columns) == size:
        return list(table.keys.keys)
    return [key[0] if size == 1 else key[:size] for key in table.keys.keys]


def _split(table: Table, groups: Sequence[Any], skipped: dict[Any, str], most_rows: int) -> Iterator[Sheet]:
    """Columns that do not fit go to a further sheet, which repeats the keys."""
    headings, texts, hidden = table.excerpt(most_rows, most_rows // 2)
    headings, rows = list(map(words.printable, headings)), [list(map(words.printable, row)) for row in texts]
    reasons = [skipped.get(groups[row], "") if groups else "" for row in table.shown(most_rows, most_rows // 2)]
    columns = [Column.of(heading, [row[place] for row in rows]) for place, heading in enumerate(headings)]
    keys = min(max(1, len(columns) - len(table.columns)), MOST_KEYS)
    parts = [list(range(min(keys + 1, len(columns))))]
    for place in range(keys + 1, len(columns)):
        if sum(columns[each].letters for each in [*parts[-1], place]) > MOST_LETTERS:
            parts.append(list(range(keys)))
        parts[-1].append(place)
    for part in parts:
        cells = ([row[place] for place in part] for row in rows)
        told = [
            (row[:keys] if reason and BLANKS.issuperset(row[keys:]) else row, words.printable(reason))
            for row, reason in zip(cells, reasons, strict=True)
        ]
        yield Sheet([columns[place] for place in part], told, keys, hidden, table.before_gap(most_rows // 2))
