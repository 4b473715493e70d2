"""Choosing rows, by what they hold or by their numbers."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from predecide.core.arrays import Mask
from predecide.core.errors import InputError, listed
from predecide.data.cells import TextColumn, tidy
from predecide.data.dates import looks_like_date

CONDITION = re.compile(r"(.+?)(!?)(==?|~)(.*)", re.DOTALL)
COMPARISON = re.compile(r"([^=~]+?)([<>]=?)([^=~]+)")
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?")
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
        sign = ("!" if self.negated else "") + ("~" if self.is_pattern else "=")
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


@dataclass(frozen=True)
class Comparison:
    """A column of numbers or dates lies on one side of a bound. A blank does not."""

    column: str
    sign: str
    bound: str

    def written(self) -> list[str]:
        return [self.column + self.sign + self.bound]

    def met(self, column: TextColumn) -> Mask:
        if ISO_DATE.fullmatch(self.bound):
            return np.asarray(ORDERS[self.sign](*_to_same_precision(column, [self.bound])))
        first = column.cells.drop_nulls().head(1).to_list()
        bound = TextColumn(column.origin, pl.Series([self.bound])).numbers_or_nan(".")[0]
        if np.isnan(bound) or any(map(looks_like_date, first)):
            raise InputError(
                f'--where: compare "{self.column}" with a number such as 2.5, or if it has dates with one such as '
                f'2024-07-01, not with "{self.bound}".'
            )
        return np.asarray(ORDERS[self.sign](column.numbers(), bound / 100 if self.bound.endswith("%") else bound))


def _to_same_precision(column: TextColumn, dates: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """A day takes in all its times."""
    try:
        bounds = np.array(dates, dtype="datetime64")
    except ValueError:
        raise InputError(f"--where: there is no such date as {listed(dates)}.") from None
    return column.dates().astype(bounds.dtype), bounds


def _tidied(cells: pl.Series) -> pl.Series:
    return pl.select(tidy(pl.lit(cells)).fill_null("")).to_series()


def _as_compared(cells: pl.Series) -> pl.Series:
    return (
        _tidied(cells)
        .str.replace(WHOLE, "${1}")
        .replace(["True", "TRUE", "False", "FALSE"], 2 * ["true"] + 2 * ["false"])
    )


class Selection:
    """Conditions, applied to one part of a table after another."""

    def __init__(self, conditions: Sequence[Condition | Comparison]) -> None:
        self._conditions = conditions
        self._seen: dict[Condition, pl.Series] = {}

    def met(self, columns: Mapping[str, TextColumn]) -> Mask:
        """Which rows meet them all."""
        return np.asarray(np.all([self._met(each, columns[each.column]) for each in self._conditions], axis=0))

    def _met(self, condition: Condition | Comparison, column: TextColumn) -> Mask:
        """A condition on labels is decided once for each distinct cell."""
        if isinstance(condition, Comparison):
            return condition.met(column)
        distinct = column.cells.unique()
        if not condition.is_pattern:
            if all(map(ISO_DATE.fullmatch, condition.values)) and all(map(looks_like_date, distinct.drop_nulls())):
                return np.asarray(np.isin(*_to_same_precision(column, condition.values)) != condition.negated)
            self._seen[condition] = self._seen.get(condition, distinct.clear()).append(distinct).unique()
        return np.asarray(column.cells.is_in(condition.meeting(distinct).implode(), nulls_equal=True).to_numpy())

    def check(self) -> None:
        """Once every part has been seen."""
        for condition, distinct in self._seen.items():
            condition.check(distinct)


def as_texts(values: Any) -> tuple[str, ...]:
    """One value or several, as they would stand in a file."""
    return tuple(map(str, values if isinstance(values, Iterable) and not isinstance(values, str) else [values]))


def conditions(where: str | Sequence[str] | Mapping[str, Any]) -> list[Condition | Comparison]:
    """All must hold, except that values wanted of the same column are alternatives."""
    if isinstance(where, Mapping):
        return [Condition(str(column), as_texts(values)) for column, values in where.items()]
    wanted: dict[str, list[str]] = {}
    others: list[Condition | Comparison] = []
    for text in as_texts(where):
        if match := COMPARISON.fullmatch(text):
            others.append(Comparison(match[1].strip(), match[2], match[3].strip()))
            continue
        match = CONDITION.fullmatch(text)
        if not match or match[1].endswith(("<", ">")):
            raise InputError(f'--where takes a column, one of = != < <= > >= ~ !~, and a value, not "{text}".')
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
