"""The summary of data that no fixed set of statistics can stand for: each group's distinct rows, with their counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Real, floats
from predecide.core.progress import tracked
from predecide.data.summaries.summary import Events, LogMoments, Moments, Pooling, Summary
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.threads import blocks_by_work

M = TypeVar("M", bound=Moments)


@dataclass(frozen=True, eq=False)
class Distinct(Summary):
    """Rows that each stand for `count` values between `low` and `high`: equal ends if exact, infinite ones if open.

    The rows of all groups lie in one list, so one long group costs the others nothing. Once pooled they are sorted by
    `owner`, the place of their group, then by `low` and `high`. Only `n` has the shape of the groups.
    """

    low: Array
    high: Array
    count: Array
    owner: Index
    n: Array

    @classmethod
    def of(cls, low: Array, high: Array, count: Real) -> Self:
        """Each row as a group of its own, ready to be pooled."""
        counts = np.broadcast_to(floats(count), low.shape)
        return cls(low, high, counts, np.arange(len(low)), counts)

    def size(self) -> Array:
        return self.n

    def pooled(self, into: Pooling) -> Self:
        owner = np.zeros_like(self.owner) if into.codes is None else into.codes[self.owner]
        order = np.flatnonzero(self.count > 0)
        order = order[np.lexsort((self.high[order], self.low[order], owner[order]))]
        low, high, owner = self.low[order], self.high[order], owner[order]
        is_first = np.ones(len(order), dtype=bool)
        is_first[1:] = (low[1:] != low[:-1]) | (high[1:] != high[:-1]) | (owner[1:] != owner[:-1])
        count = floats(np.bincount(np.cumsum(is_first) - 1, self.count[order]))
        n = floats(np.bincount(owner[is_first], count, into.size)).reshape(() if into.codes is None else -1)
        return type(self)(low[is_first], high[is_first], count, owner[is_first], n)

    def take(self, chosen: Index | slice | int) -> Self:
        places = np.arange(self.n.size)[chosen]
        taken, rows = RaggedIndex(self.lengths).gathered(places.reshape(-1))
        n = floats(self.n.reshape(-1)[places])
        return type(self)(self.low[rows], self.high[rows], self.count[rows], taken.owner, n)

    def in_blocks(self, most: int, overhead: int = 0) -> Iterator[tuple[Index, Self]]:
        """The places and the rows of the groups that have any, about `most` rows at a time.

        Work that goes through these needs no more memory for more groups. Each group counts as `overhead` more rows.
        """
        live = np.flatnonzero(self.n.reshape(-1) > 0)
        for block in tracked(blocks_by_work(self.lengths[live] + overhead, most), "Fitting"):
            yield live[block], self.take(live[block])

    def blanked(self, usable: Mask) -> Self:
        """The groups that are skipped lose their rows, and their `n` is nan."""
        return replace(self.where(usable.reshape(-1)[self.owner]), n=np.where(usable, self.n, np.nan))

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        offsets = np.cumsum([0, *(part.n.size for part in parts)])
        low, high, count, n = (
            np.hstack([getattr(part, name) for part in parts]) for name in ("low", "high", "count", "n")
        )
        owner = np.hstack([part.owner + offset for part, offset in zip(parts, offsets, strict=False)])
        return cls(low, high, count, owner, n)

    def where(self, wanted: Mask) -> Self:
        """Only these rows, in the same groups."""
        return type(self)(
            self.low[wanted], self.high[wanted], self.count[wanted], self.owner[wanted], self.total(wanted)
        )

    @cached_property
    def lengths(self) -> Index:
        """How many rows each group has. Without groups this has one entry."""
        return np.bincount(self.owner, minlength=self.n.size)

    @cached_property
    def starts(self) -> Index:
        """Each group's first row."""
        return RaggedIndex(self.lengths).starts

    @cached_property
    def kinds(self) -> dict[str, Mask]:
        """Which rows are exact, still running, below a limit, and within two limits."""
        exact, running, below = self.low == self.high, self.high == np.inf, self.low == -np.inf
        return {"exact": exact, "running": running, "below": below, "within": ~(exact | running | below)}

    def censoring(self) -> dict[str, Array]:
        """How many values of each kind each group has."""
        return {kind: self.total(rows) for kind, rows in self.kinds.items()}

    def total(self, values: Real | Mask) -> Array:
        """Each group's sum of a figure that is given for each row, taking the row `count` times."""
        return self._by_group(np.bincount(self.owner, self.count * values, self.n.size))

    def largest(self, values: Array) -> Array:
        """Each group's largest of a figure that is given for each row, or -inf if it has no rows."""
        found = np.full(self.n.size, -np.inf)
        np.maximum.at(found, self.owner, values)
        return self._by_group(found)

    def smallest(self, values: Array) -> Array:
        return -self.largest(-values)

    def centre_and_scatter(self) -> Pair:
        """A rough centre and sd of each group, which the rows with two ends decide if there are enough."""
        bounded = np.isfinite(self.low) & np.isfinite(self.high)
        only_end = np.where(self.high < np.inf, self.high, self.low)
        points = np.nan_to_num(np.where(bounded, self.low / 2 + self.high / 2, only_end), neginf=0)
        weights = floats(bounded | (self.spread(self.total(bounded)) == 0))
        centre = np.nan_to_num(self.total(weights * points) / self.total(weights))
        gaps = np.abs(points - self.spread(centre))
        unit = self.largest(weights * gaps)  # keeps the squares finite
        scatter = unit * np.sqrt(self.total((weights * gaps / self.spread(unit)) ** 2) / self.total(weights))
        return centre, np.where(scatter > 1e-15 * np.abs(centre), scatter, np.maximum(self.largest(gaps), 0))

    def spread(self, by_group: Array) -> Array:
        """For each row, its group's value."""
        return np.broadcast_to(by_group, self.n.shape).reshape(-1)[self.owner]

    def padded(self, values: Array, fill: Real) -> Array:
        """A figure of each row in a table whose first axis runs through a group's rows, with `fill` after the last."""
        table = np.full((max(self.lengths.max(), 1), self.n.size), fill, dtype=np.float64)
        table[np.arange(len(self.owner)) - self.starts[self.owner], self.owner] = values
        return table.reshape(len(table), *self.n.shape)

    def _by_group(self, flat: np.ndarray) -> Array:
        """In the shape of the groups, and nan for those that are skipped."""
        return np.where(np.isnan(self.n), np.nan, flat.reshape(self.n.shape))


def as_distinct(summary: Summary) -> Distinct:
    """Rows that give the same likelihood as a summary of fixed size, so that censored rows can join them."""
    if isinstance(summary, Distinct):
        return summary
    if isinstance(summary, Moments):
        sd = np.sqrt(summary.scatter / np.maximum(summary.n, 1))
        ends = np.stack([summary.mean - sd, summary.mean + sd], axis=-1)
        low = high = np.exp(ends) if isinstance(summary, LogMoments) else ends
        counts = np.stack([summary.n / 2] * 2, axis=-1)
    else:
        assert isinstance(summary, Events)
        units = np.maximum(summary.n, summary.exposure > 0)
        time = summary.exposure / np.maximum(units, 1)
        low, high = np.stack([time, time], axis=-1), np.stack([time, time + np.inf], axis=-1)
        counts = np.stack([summary.events, units - summary.events], axis=-1)
    kept = counts > 0
    owner = np.flatnonzero(kept) // 2
    return Distinct(low[kept], high[kept], counts[kept], owner, floats(counts.sum(axis=-1)))


def censoring_of(summary: Summary) -> dict[str, Array]:
    """How many values of each kind each group has. Of fixed summaries, only those of lifetimes have censored ones."""
    if isinstance(summary, Distinct):
        return summary.censoring()
    n = summary.size()
    exact = getattr(summary, "events", n)
    return {"exact": exact, "running": n - exact, "below": 0 * n, "within": 0 * n}


def exact_moments(rows: Distinct, kind: type[M]) -> M:
    """The moments of each group's exact rows; for `LogMoments`, of their logarithms."""
    exact = rows.where(rows.kinds["exact"])
    entries = kind(exact.count, np.log(exact.low) if kind is LogMoments else exact.low, floats(0))
    pooled = entries.pooled(Pooling(len(exact.low), exact.owner if rows.n.ndim else None, rows.n.size))
    return pooled.blanked(~np.isnan(rows.n))
