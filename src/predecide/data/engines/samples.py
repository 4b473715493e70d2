"""A model's `summarise`, carried out by the engine that holds the data."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import Any

import narwhals as nw

from predecide.core.arrays import Array
from predecide.data.columns import Column
from predecide.data.engines.deferred import NeedsRows
from predecide.data.engines.engine import Engine
from predecide.data.limits import TooManyRows
from predecide.data.rows import Role, Rows, read_rows, with_groups
from predecide.data.sample import Sample
from predecide.data.statuses import Status
from predecide.data.summaries.summary import Events, Moments, S


@dataclass(frozen=True, eq=False)
class DeferredRows(Rows):
    """Rows of deferred columns. What would be refused is noted, for the engine to look for."""

    faults: list[Any] = field(default_factory=list)

    def __getitem__(self, role: str) -> Array:
        return self.columns[role]

    def refuse(self, broken: Any, role: str, complaint: str, advice: str = "") -> None:
        self.faults.append(broken)


def sample_in_engine(
    summarise: Callable[[Rows], S],
    sources: Mapping[str, Any],
    roles: Mapping[str, Role],
    frame: nw.LazyFrame[Any],
    by: list[str],
) -> Sample[S]:
    """A row for each group leaves the engine; or if the model must see the values, each different row."""
    named = [source for source in sources.values() if isinstance(source, str)]
    engine = Engine.of(frame, [*named, *by])
    if all(engine.has_numbers(name) and not isinstance(name, Status) for name in named):
        with suppress(NeedsRows):
            return _from_totals(summarise, sources, roles, engine, by)
    try:
        table, times = engine.distinct()
    except TooManyRows:
        if not engine.has_numbers(values := sources["values"]) or values in by:
            raise
        table, times = engine.binned(values, by)
    rows, _ = read_rows(sources, roles, table, by or None)
    weighted, missing = repeated(rows, times, table, by)
    return replace(Sample.of(summarise(weighted), weighted, missing), roles=frozenset(rows.columns)).without_rows()


def repeated(rows: Rows, times: Array, table: Mapping[str, Column], by: Sequence[str]) -> tuple[Rows, Array]:
    """The rows that were read from a table whose own each came so many times, and the blanks of each group."""
    weighted = replace(rows, columns={**rows.columns, "counts": rows.get("counts", 1) * times[rows.positions]})
    return weighted, by_group(times * (0 if rows.kept is None else ~rows.kept), table, by)


def _from_totals(
    summarise: Callable[[Rows], Any],
    sources: Mapping[str, Any],
    roles: Mapping[str, Role],
    engine: Engine,
    by: list[str],
) -> Sample[Any]:
    named = {role: source for role, source in sources.items() if isinstance(source, str)}
    columns = {
        role: engine.numbers(source) if role in named else roles[role].rule(role, source)
        for role, source in sources.items()
    }
    rows = DeferredRows(columns, 0, {})
    entries = summarise(rows)
    if not isinstance(entries, Moments | Events):
        raise NeedsRows
    blanks = {role: engine.blanks(source) for role, source in named.items()}
    used = ~reduce(or_, (blank for role, blank in blanks.items() if roles[role].blank == "drop"))
    faults = [*rows.faults, *(blank for role, blank in blanks.items() if roles[role].blank == "refuse")]
    broken = reduce(
        or_, [*(~blanks[role] & ~roles[role].rule.holds(columns[role]) for role in named), *(used & f for f in faults)]
    )
    summary: Moments | Events
    if isinstance(entries, Moments):
        tally = engine.tally(by, used=used, broken=broken, weight=entries.n, centred=[entries.mean])
        summary = type(entries)(tally.weight, tally.mean[0], tally.products[0, 0])
    else:
        tally = engine.tally(
            by,
            used=used,
            broken=broken,
            weight=rows.get("counts", 1),
            summed=[entries.events, entries.exposure, entries.n],
        )
        summary = type(entries)(*tally.sums)
    engine.refuse(tally, broken, lambda row: summarise(read_rows(sources, roles, row)[0]))
    groups = replace(_grouped(len(tally.rows), tally.keys, by), columns=columns | {"counts": tally.weight})
    sample = Sample.of(summary, groups, by_group(tally.rows - tally.used, tally.keys, by))
    return replace(sample, roles=frozenset(columns)).without_rows()


def _grouped(size: int, table: Mapping[str, Column], by: Sequence[str]) -> Rows:
    return with_groups(Rows({}, size, {}), by, [table[name] for name in by])


def by_group(counts: Array, table: Mapping[str, Column], by: Sequence[str]) -> Array:
    """Each group's total of a figure that is given for each row of a table."""
    return _grouped(len(counts), table, by).pooling.totals(lambda block: [counts[block]])[0]
