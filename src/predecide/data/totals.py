"""Each group's totals of some terms of its rows: in memory, part by part of a large file, or as one query."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import chain
from operator import add, mul, or_
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from predecide.core import checks
from predecide.core.arrays import Array, Index, floats
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.data.columns import Column
from predecide.data.remarks import Remarks
from predecide.data.rows import Role, Rows, common_length, read_column, remarks_on, with_groups
from predecide.data.tables import columns_of, lazy_frame, parts_of
from predecide.numerics.threads import CORES, blocks, in_threads

BLOCK = 2**17  # rows, so that their terms stay in cache
FEW_RUNS = 4  # for which a dot product of each is faster than all the products
FINITE = Role(checks.finite, takes_flags=True)


class Values(NamedTuple):
    """A column of numbers, as an array or as deferred to an engine; and where it is blank, if anywhere."""

    numbers: Any
    blanks: Any


Step: TypeAlias = Callable[[Mapping[str, Values]], Sequence[Any]]
Terms: TypeAlias = Callable[..., Iterable[tuple[Any, ...]]]  # each is a column, or two that are to be multiplied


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


def totals_by_group(data: Any, names: Sequence[str], by: Sequence[str], steps: Sequence[Step], terms: Terms) -> Totals:
    """The totals of `terms` of the columns that each step prepares. Yes and no count as 1 and 0.

    Both may use only the arithmetic that a deferred column takes. An engine works out each prepared column once.
    """
    every = list(dict.fromkeys([*names, *by]))
    if (frame := lazy_frame(data)) is None:
        tables: Iterable[Any] = (columns_of(part, every) for part in parts_of(data, every, by, numeric=names))
    elif frame.implementation.is_polars():  # it runs in this process, and the sums below are faster than its own
        from predecide.data.engines.parts import parts_from

        tables = chain([columns_of(frame.head(0), every)], parts_from(frame, every))
    else:
        return _in_engine(frame, names, by, steps, terms)
    return reduce(Totals.plus, (_in_memory(table, names, by, steps, terms) for table in tables))


def _grouped(table: Mapping[str, Column], by: Sequence[str]) -> tuple[Groups, Any]:
    if not (size := common_length(list(table.values()))):
        return Groups(tuple(by), []), np.zeros(0, np.intp)
    rows = with_groups(Rows({}, size, {}), by, [table[name] for name in by])
    assert rows.groups is not None
    return rows.groups, rows.codes


def _in_memory(
    table: Mapping[str, Column], names: Sequence[str], by: Sequence[str], steps: Sequence[Step], terms: Terms
) -> Totals:
    """Each block is sorted by group, so that its totals are sums of runs: three times as fast as `bincount`."""
    (groups, codes), columns = _grouped(table, by), {name: _uncopied(table[name]) for name in names}

    def every_term(values: Mapping[str, Values]) -> Iterator[Any]:
        return (term for step in steps for term in terms(*step(values)))

    width = 1 + len(list(every_term(dict.fromkeys(names, Values(np.zeros(0), None)))))

    def summed(share: Sequence[slice]) -> Array:
        sums = np.zeros((width, len(groups)))
        for block in share:
            own = codes[block].astype(np.min_scalar_type(len(groups)))
            order = np.argsort(own, kind="stable")
            own = own.take(order)
            starts = np.append(0, np.flatnonzero(own[1:] != own[:-1]) + 1)
            values = {name: _with_blanks(column[block].take(order, mode="clip")) for name, column in columns.items()}
            lengths = np.diff(starts, append=len(own))
            runs = (_run_totals(term, starts, lengths) for term in every_term(values))
            sums[:, own[starts]] += [lengths, *runs]
        return sums

    every = blocks(len(codes), BLOCK) if len(codes) else []
    sums = reduce(add, in_threads(summed, [every[core::CORES] for core in range(min(CORES, len(every) or 1))]))
    if not np.isfinite(sums).all():
        _refuse_infinite(table, names)
    return Totals(groups, sums[0], sums[1:], remarks_on(table[name] for name in names))


def _uncopied(column: Column) -> NDArray[Any]:
    """Whole numbers stay as they are, to become floats a block at a time."""
    series = getattr(column, "series", None)
    values = series.to_numpy() if series is not None and series.dtype.is_integer() else getattr(column, "values", None)
    return values if isinstance(values, np.ndarray) and values.dtype.kind in "biu" else column.flags()


def _run_totals(factors: Sequence[Any], starts: Index, lengths: Index) -> Any:
    if not np.ndim(factors[0]):
        return factors[0] * lengths
    if len(starts) > FEW_RUNS:
        return np.add.reduceat(reduce(mul, factors), starts, dtype=float)
    # Not a matrix product: BLAS would start threads of its own inside ours, and take twenty times as long.
    total: Any = (
        np.count_nonzero if factors[0].dtype == bool else partial(np.einsum, "i->" if len(factors) == 1 else "i,i")
    )
    return [
        total(*(each[start:stop] for each in factors)) for start, stop in zip(starts, starts + lengths, strict=True)
    ]


def _with_blanks(numbers: NDArray[Any]) -> Values:
    has_blanks = numbers.dtype.kind == "f" and np.isnan(numbers.min())
    return Values(floats(numbers), np.isnan(numbers) if has_blanks else None)


def _refuse_infinite(table: Mapping[str, Column], names: Sequence[str]) -> None:
    for name in names:
        read_column(table[name], FINITE)
    raise InputError("The values are too large to work with. Give them in a larger unit.")


def _in_engine(frame: Any, names: Sequence[str], by: Sequence[str], steps: Sequence[Step], terms: Terms) -> Totals:
    import narwhals as nw

    from predecide.data.engines.deferred import Deferred, as_query
    from predecide.data.engines.engine import Engine

    engine = Engine.of(frame, [*names, *by])
    for name in (name for name in names if not engine.has_numbers(name)):
        raise InputError(f'Column "{name}" must hold numbers, or true and false. Cast it in the lazy frame.')
    values = {name: Values(engine.numbers(name), engine.blanks(name)) for name in names}
    broken = reduce(or_, (~np.isfinite(each.numbers) for each in values.values()))
    prepared = [{f"step{at}_{place}": each for place, each in enumerate(step(values))} for at, step in enumerate(steps)]
    staged = engine.frame.with_columns(
        **{name: as_query(each).cast(nw.Float64) for step in prepared for name, each in step.items()}
    )
    summed = [reduce(mul, term) for step in prepared for term in terms(*(Deferred(nw.col(name)) for name in step))]
    tally = replace(engine, frame=staged).tally(by, used=~broken, broken=broken, summed=summed)
    engine.refuse(tally, broken, lambda row: _refuse_infinite(row, names))
    groups, codes = _grouped(tally.keys, by)
    sums = floats([np.bincount(codes, each, len(groups)) for each in (tally.rows, *tally.sums)])
    return Totals(groups, sums[0], sums[1:], Remarks())
