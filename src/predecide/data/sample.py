"""All that a fit knows of its data: the summary, the groups, the blanks and, if it has them, the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups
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

    @classmethod
    def of(cls, entries: S, rows: Rows, missing: Array) -> "Sample[S]":
        """Pool a summary of each row into the rows' groups."""
        return cls(entries.pooled(rows.pooling), rows.groups, missing, (rows,), roles=frozenset(rows.columns))

    def without_rows(self) -> "Sample[S]":
        return replace(self, batches=())

    def plus(self, later: "Sample[S]") -> "Sample[S]":
        batches = (*self.rows_by_batch, *later.batches) if self.batches and later.batches else ()
        roles = self.roles | later.roles
        parts: list[Any] = [self.summary, later.summary]
        if any(isinstance(part, Distinct) for part in parts):
            parts = list(map(as_distinct, parts))
        if self.groups is None and later.groups is None:
            return Sample(merged(parts, None, 1), None, self.missing + later.missing, batches, roles=roles)
        if self.groups is None or later.groups is None or len(self.groups.columns) != len(later.groups.columns):
            had = f"by {listed(self.groups.columns)}" if self.groups else "without by="
            raise InputError(f"update must group the data as the fit did: {had}.")
        groups = self.groups.union(later.groups)
        places = [groups.places(self.groups.keys), groups.places(later.groups.keys)]
        missing = np.bincount(np.concatenate(places), np.concatenate([self.missing, later.missing]), len(groups))
        return Sample(merged(parts, places, len(groups)), groups, floats(missing), batches, roles=roles)

    def group(self, key: Any) -> "Sample[S]":
        if self.groups is None:
            raise InputError("This fit has no groups. Fit with by= to get them.")
        place = self.groups.place(key)
        return Sample(self.summary.take(place), None, floats(self.missing[place]), self.batches, (key,), self.roles)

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
