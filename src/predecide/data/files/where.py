"""Choosing rows, by what they hold or by their numbers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from predecide.core.errors import InputError, listed
from predecide.data.cells import tidy

CONDITION = re.compile(r"(.+?)(!?)(==?|~)(.*)", re.DOTALL)
WHOLE = r"^(-?\d+)[.,]0+$"  # 2.0 is 2, though 02 is not


@dataclass(frozen=True)
class Condition:
    """A column has one of `values`, or matches the pattern in `values`; if `negated`, it does not."""

    column: str
    values: tuple[str, ...]
    negated: bool = False
    is_pattern: bool = False

    def written(self) -> list[str]:
        """As the command line takes it."""
        sign = "!" * self.negated + ("~" if self.is_pattern else "=")
        return [self.column + sign + value for value in self.values]

    def meeting(self, distinct: pl.Series) -> pl.Series:
        """Those of a column's distinct cells that meet it."""
        if self.is_pattern:
            found = _tidied(distinct).str.contains(f"^(?:{self.values[0]})$")
        else:
            found = _as_compared(distinct).is_in(_as_compared(pl.Series(self.values, dtype=pl.String)).implode())
        return distinct.filter(found != self.negated)

    def check(self, distinct: pl.Series) -> None:
        """Refuse a value that is probably mistyped: one wanted but absent, or one unwanted in another letter case."""
        present = _as_compared(distinct)
        for value in () if self.is_pattern else _as_compared(pl.Series(self.values, dtype=pl.String)):
            if value not in present and (not self.negated or value.lower() in present.str.to_lowercase()):
                known = listed(present.unique().sort())
                raise InputError(f'--where: no row has "{value}" in "{self.column}". It has: {known}.')


def _tidied(cells: pl.Series) -> pl.Series:
    return pl.select(tidy(pl.lit(cells)).fill_null("")).to_series()


def _as_compared(cells: pl.Series) -> pl.Series:
    return _tidied(cells).str.replace(WHOLE, "${1}")


class Selection:
    """Conditions on the columns called by `keys`, applied to one part of a table after another."""

    def __init__(self, keys: Mapping[Condition, str]) -> None:
        self._keys = keys
        self._seen = {condition: pl.Series(dtype=pl.String) for condition in keys}

    def wanted(self, part: pl.DataFrame) -> pl.Expr:
        """Each condition is decided once for each distinct cell."""
        tests = [pl.lit(True)]
        for condition, key in self._keys.items():
            cells = part[key].cast(pl.String)
            distinct = cells.unique()
            tests.append(pl.lit(cells.is_in(condition.meeting(distinct).implode(), nulls_equal=True)))
            if not condition.is_pattern:
                self._seen[condition] = self._seen[condition].append(distinct).unique()
        return pl.all_horizontal(tests)

    def check(self) -> None:
        """Once every part has been seen."""
        for condition, distinct in self._seen.items():
            condition.check(distinct)


def as_texts(values: Any) -> tuple[str, ...]:
    """One value or several, as they would stand in a file."""
    return tuple(map(str, values if isinstance(values, Iterable) and not isinstance(values, str) else [values]))


def conditions(where: str | Sequence[str] | Mapping[str, Any]) -> list[Condition]:
    """All must hold, except that values wanted of the same column are alternatives."""
    if isinstance(where, Mapping):
        return [Condition(str(column), as_texts(values)) for column, values in where.items()]
    wanted: dict[str, list[str]] = {}
    others = []
    for text in as_texts(where):
        match = CONDITION.fullmatch(text)
        if not match or match[1].endswith(("<", ">")):
            raise InputError(f'--where takes COL=VALUE, COL!=VALUE, COL~PATTERN or COL!~PATTERN, not "{text}".')
        column, negated, is_pattern, value = match[1].strip(), bool(match[2]), match[3] == "~", match[4].strip()
        if is_pattern and pl.Series([""]).str.contains(value, strict=False).has_nulls():
            raise InputError(f'--where: "{value}" is not a regular expression. For any text, write ".*".')
        if negated or is_pattern:
            others.append(Condition(column, (value,), negated, is_pattern))
        else:
            wanted.setdefault(column, []).append(value)
    return conditions(wanted) + others


def row_range(rows: str | tuple[int | None, int | None] | None) -> tuple[int | None, int | None]:
    """The first and last row numbers, where they are given."""
    text = ".." if rows is None else "..".join(as_texts(rows)).replace("None", "")
    if match := re.fullmatch(r"([1-9]\d{0,11})?\.\.([1-9]\d{0,11})?", text):
        first, last = (int(end) if end else None for end in match.groups())
        if not (first and last and first > last):
            return first, last
    raise InputError(f'--rows must be row numbers such as 9..534, 9.. or ..534, but it is "{text}".')
