"""Failures at time 0, which no family of lifetimes allows. Each is read as one before its group's least other time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from predecide.core.arrays import Array, Mask, floats
from predecide.data.censoring import ends_of, not_positive
from predecide.data.formulas.levels import places_among
from predecide.data.rows import Rows


@dataclass(frozen=True, eq=False)
class FailedBefore:
    """The times that were learnt from a fit's rows, so that later rows are read in the same way."""

    keys: Sequence[Any] | None  # of the groups; None if one time serves every row
    times: Array
    had_zeros: Mask

    @classmethod
    def of(cls, rows: Rows, *, by_group: bool = True) -> Self | None:
        """None unless some lifetimes are exactly 0, some are above it, and none is negative."""
        rows = rows if by_group else replace(rows, groups=None, codes=None)
        low, high = ends_of(rows)
        is_zero = (low == 0) & (high == 0)
        if not is_zero.any() or np.any(not_positive(low, high) & ~is_zero):
            return None
        times = _least_times(rows)
        if not times.any():
            return None
        # A group with nothing but zeros cannot be fitted, but must not stop the others.
        times = np.where(times > 0, times, times[times > 0].min())
        return cls(
            rows.groups.keys if rows.groups else None, times, np.bincount(rows.group_of, is_zero, len(times)) > 0
        )

    def for_judging(self, chosen: Sequence[Any]) -> Self:
        """In a group that had no failure at 0, a new one stays at 0. `chosen` is as in `Sample`."""
        times = self.times * self.had_zeros
        if chosen and self.keys is not None:
            return replace(self, keys=None, times=times[[key in chosen for key in self.keys]][:1])
        return replace(self, times=times)

    def _times_for(self, rows: Rows) -> Array:
        """A group that is new has its own."""
        if self.keys is None:
            return self.times
        times = _least_times(rows)
        if rows.groups:
            places = places_among(self.keys, rows.groups.keys)
            is_known = ~np.isnan(places)
            times[is_known] = self.times[places[is_known].astype(np.intp)]
        return times[rows.group_of]

    def __call__(self, rows: Rows) -> Rows:
        low, high = ends_of(rows)
        if not np.any(is_zero := (low == 0) & (high == 0)):
            return rows
        time = self._times_for(rows)
        is_zero &= time > 0
        if "upper" in rows.columns:
            return replace(rows, columns={**rows.columns, "upper": np.where(is_zero, time, rows["upper"])})
        marked = {"values": np.where(is_zero, time, rows["values"]), "below_limit": floats(is_zero | (low == -np.inf))}
        return replace(rows, columns={**rows.columns, **marked})


def _least_times(rows: Rows) -> Array:
    """Each group's least time above 0, or 0 if it has none."""
    times = np.full(rows.pooling.size, np.inf)
    for end in ends_of(rows):
        np.minimum.at(times, rows.group_of, np.where(end > 0, end, np.inf))
    return np.where(times < np.inf, times, 0)
