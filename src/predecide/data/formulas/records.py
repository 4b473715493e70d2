"""Rows with their predictors, for the models that no fixed set of statistics can stand for."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Index, Mask, Real, floats
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.data.array_column import ArrayColumn
from predecide.data.censoring import ends_of, with_censoring
from predecide.data.columns import Column
from predecide.data.formulas.design import NUMBER, Design
from predecide.data.formulas.design_samples import learnt_in_parts, tables_of
from predecide.data.formulas.expressions import Factor
from predecide.data.formulas.formula import Formula
from predecide.data.limits import TooManyRows
from predecide.data.observing import with_statuses
from predecide.data.rows import Role, Rows, group_names, is_single, read_column, read_rows
from predecide.data.summaries.counted import exposure_of
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.summary import Pooling, Summary
from predecide.data.tables import Parts, columns_of, counted_columns
from predecide.numerics.ragged import RaggedIndex

INPUT = "input "  # before the name of a predictor in rows that also have roles, since it may be called "exposure"
ENTRY, VARIANCE = Role(checks.non_negative), Role(checks.positive)


def inputs_of(rows: Rows) -> Rows:
    """The predictors alone, as a design takes them."""
    inputs = {name.removeprefix(INPUT): values for name, values in rows.columns.items() if name.startswith(INPUT)}
    return Rows(inputs, rows.size, {})


def with_inputs(rows: Rows, inputs: Mapping[str, Array]) -> Rows:
    own = {name: values for name, values in rows.columns.items() if not name.startswith(INPUT)}
    return replace(rows, columns=own | {INPUT + name: values for name, values in inputs.items()})


class _Responses(Distinct):
    def censoring(self) -> dict[str, Array]:
        """The weights of a sample match these counts only closely."""
        return {kind: count.round() for kind, count in super().censoring().items()}


@dataclass(frozen=True, eq=False)
class Records(Summary):
    """The rows of all groups in the order given, each standing for `count` values between `low` and `high`."""

    columns: Mapping[str, Array]  # those three, "size", any "entry" and "variance", and the inputs
    owner: Index
    n: Array

    @classmethod
    def of(cls, rows: Rows, floor: float) -> Self:
        """Each row as a group of its own, ready to be pooled. `floor` is the least that a value can be."""
        low, high = ends_of(rows, floor=floor)
        if "entry" in rows.columns:
            early = np.where(np.isinf(low), high, low) < rows["entry"]
            rows.refuse(early, "entry", "the unit's entry at {entry} is after its last age, {values}", "Correct one.")
            low = np.where(np.isinf(low) & (rows["entry"] > 0), rows["entry"], low)
        own = {"low": low, "high": high, "size": exposure_of(rows), "count": rows.get("counts", 1)}
        own |= {name: rows[name] for name in rows.columns if name in ("entry", "variance") or name.startswith(INPUT)}
        columns = {name: np.broadcast_to(values, rows.size) for name, values in own.items()}
        return cls(columns, np.arange(rows.size), columns["count"])

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def size(self) -> Array:
        return self.n

    @property
    def inputs(self) -> Rows:
        return inputs_of(Rows(self.columns, len(self.owner), {}))

    def as_rows(self, roles: Collection[str], groups: Groups | None) -> Rows:
        """Rows that have these records. `roles` are those of the rows that were read."""
        own = {"values": self["low"], "counts": self["count"]}
        own |= {role: self["size"] for role in ("trials", "exposure") if role in roles}
        own |= {} if np.array_equal(self["low"], self["high"]) else {"upper": self["high"]}
        rest = {name: each for name, each in self.columns.items() if name not in ("low", "high", "size", "count")}
        return Rows(own | rest, len(self.owner), {}, groups, self.owner if groups else None)

    @cached_property
    def responses(self) -> Distinct:
        return _Responses(self["low"], self["high"], self["count"], self.owner, self.n)

    def totals(self, values: Real | Mask) -> Array:
        """Each group's sum, taking each row `count` times. Without groups it has one entry."""
        return floats(np.bincount(self.owner, self["count"] * values, self.n.size))

    def _rows(self, chosen: Index | Mask, owner: Index, n: Array) -> Self:
        return type(self)({name: values[chosen] for name, values in self.columns.items()}, owner, n)

    def where(self, wanted: Mask) -> Self:
        if wanted.all():
            return self
        return self._rows(wanted, self.owner[wanted], self.totals(wanted).reshape(self.n.shape))

    def pooled(self, into: Pooling) -> Self:
        owner = np.zeros_like(self.owner) if into.codes is None else into.codes[self.owner]
        n = floats(np.bincount(owner, self["count"], into.size)).round().reshape(() if into.codes is None else -1)
        return type(self)(self.columns, owner, n).where(self["count"] > 0)

    def take(self, chosen: Index | slice | int) -> Self:
        places = np.arange(self.n.size)[chosen]
        runs = RaggedIndex(np.bincount(self.owner, minlength=self.n.size))
        taken, ranks = runs.gathered(places.reshape(-1))
        rows = np.argsort(self.owner, kind="stable")[ranks]
        return self._rows(rows, taken.owner, floats(self.n.reshape(-1)[places]))

    def blanked(self, usable: Mask) -> Self:
        """The posterior of a skipped group is nan already."""
        return self

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        offsets = np.cumsum([0, *(part.n.size for part in parts)])
        columns = {
            name: np.hstack([part.columns.get(name, np.zeros(len(part.owner))) for part in parts])
            for name in {name: None for part in parts for name in part.columns}
        }
        owner = np.hstack([part.owner + offset for part, offset in zip(parts, offsets, strict=False)])
        return cls(columns, owner, np.hstack([part.n for part in parts]))


def _names_for(
    formula: Formula, response: Factor, data: Any, by: Any, columns: Mapping[str, Any]
) -> tuple[list[str], list[str]]:
    """Of every column that a regression uses, and of its groups."""
    if data is None:
        raise InputError("data must be a data frame, a dict of columns or a path, but it is None.")
    marked = with_statuses(columns, dict.fromkeys(columns, Role(checks.flag, option="-")), data)
    named = [source for source in marked.values() if isinstance(source, str)]
    by_names = group_names(by, data)
    return [*response.columns, *formula.predictors, *named, *by_names], by_names


def table_for(formula: Formula, response: Factor, data: Any, by: Any, columns: Mapping[str, Any]) -> dict[str, Column]:
    """Every column that a regression uses, in memory."""
    return _with_response(response, columns_of(data, *_names_for(formula, response, data, by, columns)))


def first_part(formula: Formula, response: Factor, data: Any, by: Any, columns: Mapping[str, Any]) -> Any:
    """The first rows of a table that is too long to hold."""
    return next(iter(tables_of(data, *_names_for(formula, response, data, by, columns))))


@dataclass(frozen=True, eq=False)
class Source:
    """The columns that a regression is fitted to: every row if they fit in memory, or else each different row.

    If those are too many as well, `table` is the first of the `parts`.
    """

    response: Factor
    by: Any
    columns: Mapping[str, Any]
    table: Mapping[str, Column]
    times: Array | None = None  # how often each row came, if equal ones were merged
    parts: Parts | None = None

    @classmethod
    def of(cls, formula: Formula, response: Factor, data: Any, by: Any, columns: Mapping[str, Any]) -> "Source":
        names = _names_for(formula, response, data, by, columns)
        try:
            table, times = counted_columns(data, *names)
        except TooManyRows:
            plain = tables_of(data, *names)
            parts = Parts(lambda: (_with_response(response, each) for each in plain))
            return cls(response, by, columns, next(iter(parts)), None, parts)
        return cls(response, by, columns, _with_response(response, table), times)

    def read(self, known: Formula | Design, roles: Mapping[str, Role]) -> tuple[Design, Rows, Array]:
        """Of `table`: the design, the complete rows with their roles and inputs, and each group's blanks."""
        table, by = self.table, self.by
        sources, own = with_censoring({"values": self.response.name, **self.columns}, roles)
        rows, _ = read_rows(with_statuses(sources, own, table), own, table, by)
        among = np.ones(rows.size, dtype=bool) if rows.kept is None else rows.kept
        if isinstance(known, Design):
            design, inputs, missing = known.predictors_only.read_more(table, by, among=among)
            design = known if design.levels == known.levels else replace(design, formula=known.formula)
        else:
            design, inputs, missing = Design.learn(
                replace(known, responses=()), table, by, among=among, times=self.times
            )
            design = replace(design, formula=known)
        design.predictors_only.check_rows(inputs)
        if inputs.size < rows.size:
            rows = rows.where(inputs.kept[rows.positions])  # type: ignore[index]
        if self.times is not None:
            from predecide.data.engines.samples import repeated

            rows, missing = repeated(rows, self.times, table, group_names(by, table))
        rows = replace(rows, borrowed=(*rows.borrowed, *inputs.borrowed), remarks=rows.remarks.plus(inputs.remarks))
        return design, with_inputs(rows, inputs.columns), missing

    def design_of_parts(self, known: Formula | Design, roles: Mapping[str, Role]) -> Design:
        def read(design: Design, part: Mapping[str, Column]) -> tuple[Design, Rows]:
            design, rows, _ = replace(self, table=part).read(design, roles)
            return design, inputs_of(rows)

        assert self.parts is not None
        return learnt_in_parts(known, self.parts, read)

    def each_part(self, design: Design, roles: Mapping[str, Role]) -> Iterator[tuple[Rows, Array]]:
        return (replace(self, table=part).read(design, roles)[1:] for part in self.parts or ())


def _with_response(response: Factor, table: Mapping[str, Column]) -> dict[str, Column]:
    """The table, with a column by the response's name also if that is worked out from others."""
    if response.kind == "column":
        return dict(table)
    inputs = {name: read_column(table[name], NUMBER) for name in response.columns}
    values, origin = response.values(inputs), table[response.columns[0]].origin
    if (broken := ~np.isfinite(values) & ~np.isnan(sum(inputs.values()))).any():
        raise origin.fault(broken, f"{response.name} is not a finite number there", "Correct the row or the formula.")
    return {**table, response.name: ArrayColumn(origin, values)}


def are_columns(columns: Mapping[str, Any]) -> dict[str, Any]:
    """Those that were given."""
    for role, source in columns.items():
        if not (source is None or isinstance(source, str) or is_single(source)):
            raise InputError(f"In a regression, {role} must be the name of a column, or one number for every row.")
    return {role: source for role, source in columns.items() if source is not None}
