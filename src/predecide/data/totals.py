"""Each group's totals of some terms of its rows: in memory, part by part of a large file, or as one query."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from operator import add, or_
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.data.columns import Column
from predecide.data.remarks import Remarks
from predecide.data.rows import Role, Rows, common_length, read_column, remarks_on, with_groups
from predecide.data.tables import columns_of, lazy_frame, parts_of
from predecide.numerics.threads import CORES, blocks, in_threads

BLOCK = 2**15  # rows, so that their terms stay in cache
FINITE = Role(checks.finite, takes_flags=True)


class Values(NamedTuple):
    """A column of numbers, as an array or as deferred to an engine; and where it is blank, if anywhere."""

    numbers: Any
    blanks: Any


Terms: TypeAlias = Callable[[Mapping[str, Values]], Iterable[Any]]


class Totals(NamedTuple):
    groups: Groups
    rows: Array
    sums: Array  # a row for each term
    remarks: Remarks

    def plus(self, other: "Totals") -> "Totals":
        groups = self.groups.union(other.groups)
        table = np.zeros((1 + len(self.sums), len(groups)))
        for part in (self, other):
            table[:, groups.places(part.groups.keys)] += np.vstack([part.rows, part.sums])
        return Totals(groups, table[0], table[1:], self.remarks.plus(other.remarks))


def totals_by_group(data: Any, names: Sequence[str], by: Sequence[str], terms: Terms) -> Totals:
    """`terms` may use only the arithmetic that a deferred column takes. Yes and no count as 1 and 0."""
    if (frame := lazy_frame(data)) is not None:
        return _in_engine(frame, names, by, terms)
    tables = (columns_of(part, [*names, *by]) for part in parts_of(data, [*names, *by], by))
    return reduce(Totals.plus, (_in_memory(table, names, by, terms) for table in tables))


def _grouped(table: Mapping[str, Column], by: Sequence[str]) -> tuple[Groups, Any]:
    if not (size := common_length(list(table.values()))):
        return Groups(tuple(by), []), np.zeros(0, np.intp)
    rows = with_groups(Rows({}, size, {}), by, [table[name] for name in by])
    assert rows.groups is not None
    return rows.groups, rows.codes


def _in_memory(table: Mapping[str, Column], names: Sequence[str], by: Sequence[str], terms: Terms) -> Totals:
    """Each block is sorted by group, so that its totals are sums of runs: three times as fast as `bincount`."""
    (groups, codes), columns = _grouped(table, by), {name: table[name].flags() for name in names}
    width = 1 + len(list(terms(dict.fromkeys(names, Values(np.zeros(0), None)))))

    def summed(share: Sequence[slice]) -> Array:
        sums = np.zeros((width, len(groups)))
        for block in share:
            own = codes[block].astype(np.min_scalar_type(len(groups)))
            order = np.argsort(own, kind="stable")
            own = own.take(order)
            starts = np.append(0, np.flatnonzero(own[1:] != own[:-1]) + 1)
            values = {name: _with_blanks(column[block].take(order)) for name, column in columns.items()}
            runs = (np.add.reduceat(term, starts) for term in terms(values))
            sums[:, own[starts]] += [np.diff(starts, append=len(own)), *runs]
        return sums

    every = blocks(len(codes), BLOCK) if len(codes) else []
    sums = reduce(add, in_threads(summed, [every[core::CORES] for core in range(min(CORES, len(every) or 1))]))
    if not np.isfinite(sums).all():
        _refuse_infinite(table, names)
    return Totals(groups, sums[0], sums[1:], remarks_on(table[name] for name in names))


def _with_blanks(numbers: Array) -> Values:
    return Values(numbers, np.isnan(numbers) if np.isnan(numbers.min()) else None)


def _refuse_infinite(table: Mapping[str, Column], names: Sequence[str]) -> None:
    for name in names:
        read_column(table[name], FINITE)
    raise InputError("The values are too large to work with. Give them in a larger unit.")


def _in_engine(frame: Any, names: Sequence[str], by: Sequence[str], terms: Terms) -> Totals:
    from predecide.data.engines.engine import Engine

    engine = Engine.of(frame, [*names, *by])
    for name in (name for name in names if not engine.has_numbers(name)):
        raise InputError(f'Column "{name}" must hold numbers, or true and false. Cast it in the lazy frame.')
    values = {name: Values(engine.numbers(name), engine.blanks(name)) for name in names}
    broken = reduce(or_, (~np.isfinite(each.numbers) for each in values.values()))
    tally = engine.tally(by, used=~broken, broken=broken, summed=list(terms(values)))
    engine.refuse(tally, broken, lambda row: _refuse_infinite(row, names))
    groups, codes = _grouped(tally.keys, by)
    sums = floats([np.bincount(codes, each, len(groups)) for each in (tally.rows, *tally.sums)])
    return Totals(groups, sums[0], sums[1:], Remarks())
