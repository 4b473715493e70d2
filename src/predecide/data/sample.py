"""All that a fit knows of its data: the summary, the groups, the blanks and, if it has them, the rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, Generic, TypeVar

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.core.groups import Groups, require_same_grouping, with_label
from predecide.data.remarks import Remarks
from predecide.data.rows import Rows
from predecide.data.summaries.distinct import Distinct, as_distinct
from predecide.data.summaries.summary import Summary, merged

S = TypeVar("S", bound=Summary)


@dataclass(frozen=True, eq=False)
class Sample(Generic[S]):
    summary: S
    groups: Groups | None
    missing: Array
    batches: Sequence[Rows] = ()  # the rows of `fit` and of each `update`; none if any came as a summary
    chosen: tuple[Any, ...] = ()  # the key, if this is one group of those rows
    roles: frozenset[str] = frozenset()  # the columns that the rows had, such as "exposure", even if they are not kept
    remarks: Remarks = field(default_factory=Remarks)
    length: Array | None = None  # the number of rows in each group, if they had trials or exposures

    @classmethod
    def of(cls, entries: S, rows: Rows, missing: Array) -> "Sample[S]":
        """Pool a summary of each row into the rows' groups."""
        roles, length = frozenset(rows.columns), None
        if "values" in roles and roles & {"trials", "exposure"}:
            counts = rows.get("counts", 1)
            [length] = rows.pooling.totals(lambda block: [counts[block] if counts.ndim else counts])
        return cls(entries.pooled(rows.pooling), rows.groups, missing, (rows,), (), roles, rows.remarks, length)

    @classmethod
    def of_batches(cls, summarise: Callable[[Rows], S], batches: Iterable[Rows], missing: Array) -> "Sample[S]":
        """Summarise afresh the rows that a sample has kept. `missing` is that of all the batches together."""
        return replace(
            reduce(Sample.plus, (cls.of(summarise(rows), rows, missing) for rows in batches)), missing=missing
        )

    def without_rows(self) -> "Sample[S]":
        return replace(self, batches=())

    def plus(self, later: "Sample[S]") -> "Sample[S]":
        batches = (*self.rows_by_batch, *later.batches) if self.batches and later.batches else ()
        parts: list[Any] = [self.summary, later.summary]
        if any(isinstance(part, Distinct) for part in parts):
            parts = list(map(as_distinct, parts))
        groups, places = None, None
        require_same_grouping(self.groups, later.groups)
        if self.groups is not None and later.groups is not None:
            groups = self.groups.union(later.groups)
            places = [groups.places(self.groups.keys), groups.places(later.groups.keys)]
        size = 1 if groups is None else len(groups)

        def added(*counts: Array) -> Array:
            return floats(sum(counts) if places is None else np.bincount(np.hstack(places), np.hstack(counts), size))

        length = None if self.length is None or later.length is None else added(self.length, later.length)
        described = self.roles | later.roles, self.remarks.plus(later.remarks), length
        return Sample(merged(parts, places, size), groups, added(self.missing, later.missing), batches, (), *described)

    def group(self, key: Any) -> "Sample[S]":
        if self.groups is None:
            raise InputError("This fit has no groups. Fit with by= to get them.")
        place, unit = self.groups.place(key), self.remarks.unit_of(key)
        return replace(
            self,
            summary=self.summary.take(place),
            groups=None,
            missing=floats(self.missing[place]),
            chosen=(key,),
            remarks=replace(self.remarks, units={(): unit} if unit else {}),
            length=None if self.length is None else floats(self.length[place]),
        )

    def labelled(self, column: str, label: str) -> "Sample[S]":
        """The same with one more column of groups, in which every row has this label."""
        groups = with_label(self.groups, column, label)
        stacked = type(self.summary).stacked([self.summary]) if self.groups is None else self.summary
        batches = tuple(replace(rows, groups=groups, codes=rows.group_of) for rows in self.rows_by_batch)
        length = None if self.length is None else np.atleast_1d(self.length)
        missing = np.atleast_1d(self.missing)
        return replace(self, summary=stacked, groups=groups, missing=missing, batches=batches, length=length)

    def require_one_unit(self) -> None:
        """For work that sets against each other the groups that differ only in their last label."""
        by_test: dict[Any, list[str | None]] = {}
        for key, unit in zip(self.groups.keys if self.groups else (), self.units or (), strict=False):
            by_test.setdefault(key[:-1] if isinstance(key, tuple) else (), []).append(unit)
        for units in by_test.values():
            self.remarks.require_one_unit(units)

    @property
    def units(self) -> list[str | None] | None:
        """Each group's unit of measurement, if the file gave them and they differ."""
        units = [self.remarks.unit_of(key) for key in self.groups.keys] if self.groups and self.remarks.units else []
        return units if len(set(units) - {None}) > 1 else None

    def require_rows(self, asker: str) -> tuple[Rows, ...]:
        """`rows_by_batch`, for work that sets them against the summary."""
        if not self.batches:
            raise InputError(
                f"{asker} needs the rows of data, but this fit keeps only a summary. Fit the values, in memory: "
                "collect a lazy frame first."
            )
        for rows in self.batches:
            rows.require_unchanged()
        return self.rows_by_batch

    @cached_property
    def rows_by_batch(self) -> tuple[Rows, ...]:
        """The rows, with codes into this sample's groups. Picking out one group's rows waits until they are wanted."""
        return tuple(self._own(rows) for rows in self.batches) if self.batches else ()

    def _own(self, rows: Rows) -> Rows:
        if rows.groups is None or rows.codes is None:
            return rows
        if self.groups is None:
            is_chosen = np.array([key in self.chosen for key in rows.groups.keys], dtype=bool)
            return replace(rows.where(is_chosen[rows.codes]), groups=None, codes=None)
        if rows.groups is self.groups:
            return rows
        return replace(rows, groups=self.groups, codes=self.groups.places(rows.groups.keys)[rows.codes])
