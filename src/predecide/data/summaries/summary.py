"""Sufficient statistics, for one group or a million.

A row of data is a summary of itself. So one operation, `pooled`, turns rows into groups, merges the summaries that
users bring, and carries out `update`.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import reduce
from typing import Self, TypeVar

import numpy as np

from predecide.core.arrays import Array, Index, Mask, arrays_in, floats, map_arrays
from predecide.data.labels import a_row_of_each
from predecide.numerics.threads import CORES, blocks, in_threads

S = TypeVar("S", bound="Summary")

BLOCK = 200_000  # rows worked on at a time, so that temporaries stay small


@dataclass(frozen=True, eq=False)
class Pooling:
    """Sends each of `length` entries to one of `size` groups, or with no `codes` all of them to a single one."""

    length: int
    codes: Index | None = None
    size: int = 1

    def totals(self, terms: Callable[[slice], Sequence[Array]]) -> list[Array]:
        """The sum in each group of each term. `terms` gives them for a block of entries; one number serves for all."""

        def of_share(share: list[slice]) -> list[Array]:
            sums: dict[int, Array] = defaultdict(lambda: np.zeros(() if self.codes is None else self.size))
            for block in share:
                for place, values in enumerate(terms(block)):
                    self._add(sums[place], floats(values), block)
            return list(sums.values())

        every = blocks(self.length, max(BLOCK, 2 * self.size))
        shares = [every[core::CORES] for core in range(min(CORES, len(every)))]
        return [floats(reduce(np.add, sums)) for sums in zip(*in_threads(of_share, shares), strict=True)]

    def _add(self, sums: Array, values: Array, block: slice) -> None:
        if self.codes is None:
            sums += values.sum() if values.ndim else values * len(range(self.length)[block])
        elif values.ndim or values:
            np.add.at(sums, self.codes[block], values)  # unlike `bincount`, it does not first scan or copy the codes

    def any_member(self, values: Array) -> Array:
        """One of each group's values, or 0 if it has none."""
        if not self.length:
            return np.zeros(() if self.codes is None else self.size)
        rows = np.asarray(0) if self.codes is None else a_row_of_each(self.codes, self.size)
        return np.where(rows >= 0, values[rows], 0)

    def spread(self, by_group: Array, block: slice) -> Array:
        """For each entry of a block, its group's value."""
        return by_group if self.codes is None else by_group.take(self.codes[block])


@dataclass(frozen=True, eq=False)
class Summary(ABC):
    """Statistics with an entry for each group, or each row, on the last axis."""

    @abstractmethod
    def pooled(self, into: Pooling) -> Self:
        """Merge the entries that go to the same group."""

    @abstractmethod
    def size(self) -> Array:
        """How much data each group has: `fit.n`."""

    def take(self, chosen: Index | slice | int) -> Self:
        return map_arrays(self, lambda values: values[..., chosen] if values.ndim else values)

    def blanked(self, usable: Mask) -> Self:
        """With nan for the groups that are skipped, so that nothing worked out from them looks like an answer."""
        return map_arrays(self, lambda values: np.where(usable, values, np.nan))

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The entries of several pooled summaries, one after another."""
        return cls(*(np.hstack([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def merged(parts: Sequence[S], places: Sequence[Index] | None, size: int) -> S:
    """Pool summaries. `places` says where the groups of each go; None if they have no groups."""
    codes = None if places is None else np.concatenate(places)
    return type(parts[0]).stacked(parts).pooled(Pooling(len(parts) if codes is None else len(codes), codes, size))


@dataclass(frozen=True, eq=False)
class Moments(Summary):
    """A count, a mean, and the sum of squares about that mean. Raw squares would lose the variance of data near 10⁹."""

    n: Array
    mean: Array
    scatter: Array

    def size(self) -> Array:
        return self.n

    def residual_df(self) -> Array:
        """The degrees of freedom of `scatter`."""
        return self.n - 1

    def pooled(self, into: Pooling) -> Self:
        def about(origin: Array) -> list[Array]:
            def terms(block: slice) -> list[Array]:
                part = self.take(block)
                gaps = part.mean - into.spread(origin, block)
                weighted = gaps if part.n.ndim == 0 and part.n == 1 else part.n * gaps
                return [part.n, weighted, weighted * gaps, part.scatter]

            return into.totals(terms)

        # Measuring from a member makes equal values give a scatter of exactly 0.
        origin = into.any_member(self.mean)
        n, total, squares, within = about(origin)
        if self.n.ndim:  # the member may have little weight and lie far from the rest
            origin = origin + total / np.maximum(n, 1)
            n, total, squares, within = about(origin)
        shift = total / np.maximum(n, 1)
        between = squares - total * shift
        return type(self)(n, origin + shift, within + np.where(between > 1e-15 * squares, between, 0 * squares))


@dataclass(frozen=True, eq=False)
class LogMoments(Moments):
    """The moments of the values' logarithms."""


@dataclass(frozen=True, eq=False)
class Events(Summary):
    """Events in an exposure (trials, or time), from `n` of whatever the model counts as its size."""

    events: Array
    exposure: Array
    n: Array

    def size(self) -> Array:
        return self.n

    def pooled(self, into: Pooling) -> Self:
        return type(self)(*into.totals(lambda block: list(arrays_in(self.take(block)))))
