"""Lists of unequal length that lie end to end in one array, so that a long one costs the others nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from predecide.core.arrays import Array, Index, floats
from predecide.numerics.threads import in_threads

BLOCK = 2**15  # values worked on at a time, so that temporaries stay in cache
WIDE = 128  # figures in a term, from which such a block has too few terms to repay its calls
NEIGHBOURS = 8  # nodes that an interpolation rests on

_NODES = np.arange(NEIGHBOURS)
_LAGRANGE = 1 / np.prod(_NODES[:, None] - _NODES + np.eye(NEIGHBOURS), axis=1)


@dataclass(frozen=True, eq=False)
class Stencil:
    """Points on or between evenly spaced nodes: the first node that each rests on, and the weights from there on."""

    first: Index
    weights: tuple[Array | float, ...] = (1.0,)

    def blend(self, at_node: Callable[[Index], Array]) -> Array:
        """Interpolate a function of the nodes' places."""
        return floats(sum(weight * at_node(self.first + step) for step, weight in enumerate(self.weights)))

    def of(self, values: Array) -> Array:
        return self.blend(values.take)


@dataclass(frozen=True, eq=False)
class RaggedIndex:
    """The index of a ragged array: where each of its lists starts, and which list each value belongs to."""

    lengths: Index

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Index:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def owner(self) -> Index:
        """For each value, its list."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def rank(self) -> Index:
        """For each value, its place in its list."""
        return self._places_from(0 * self.starts)

    def each(self, figures: Array) -> Array:
        """For each value, its list's figure. Unlike `owner`, it keeps no array of that size."""
        return np.repeat(figures, self.lengths)

    def _places_from(self, starts: Index) -> Index:
        """For each value, its place if the lists began at these places."""
        places = np.repeat(starts - self.starts, self.lengths)
        places += np.arange(len(places))
        return places

    def gathered(self, which: Index) -> tuple["RaggedIndex", Index]:
        """The index of these lists, laid end to end, and the places here of their values."""
        taken = RaggedIndex(self.lengths[which])
        return taken, taken._places_from(self.starts[which])

    def totals(self, values: Array) -> Array:
        found, filled = np.zeros(len(self)), self.lengths > 0
        found[filled] = np.add.reduceat(values, self.starts[filled], dtype=np.float64)
        return found

    def largest(self, values: Array) -> Array:
        """Each list's largest value. No list may be empty."""
        return floats(np.maximum.reduceat(values, self.starts))

    def argmax(self, values: Array) -> Index:
        """The place of each list's first largest value. No list may be empty."""
        places = np.flatnonzero(~(values < self.each(self.largest(values))))
        return places[np.searchsorted(places, self.starts)]

    def tables(self) -> Iterator[Index]:
        """The places of all values, in a table for each length of list, with a row for each such list."""
        for length in np.flatnonzero(np.bincount(self.lengths)):
            yield self.starts[self.lengths == length, None] + np.arange(length)

    def stencil(self, which: Index, position: Array) -> Stencil:
        """How to interpolate in lists `which`, at positions counted from their starts."""
        first = np.clip(position.astype(np.intp) - (NEIGHBOURS // 2 - 1), 0, self.lengths[which] - NEIGHBOURS)
        gaps = [position - first - node for node in range(NEIGHBOURS)]
        before, after = [floats(1)], [floats(1)]
        for step in range(NEIGHBOURS - 1):
            before.append(before[-1] * gaps[step])
            after.append(after[-1] * gaps[-1 - step])
        weights = (scale * head * tail for scale, head, tail in zip(_LAGRANGE, before, after[::-1], strict=True))
        return Stencil(self.starts[which] + first, tuple(weights))

    def sums(self, which: Index, terms: Callable[[Index, Index], Array], shape: tuple[int, ...] = ()) -> Array:
        """For each of several askers, the sum of terms over list `which`, in bounded memory.

        `terms` gets pairs of an asker and a value's place, and gives a term of this `shape` for each pair.
        """
        total = np.zeros((len(which), *shape))
        askers = np.flatnonzero(self.lengths[which])
        if not len(askers):
            return total
        ends = np.cumsum(self.lengths[which[askers]])
        begins = ends - self.lengths[which[askers]]
        offsets = self.starts[which[askers]] - begins
        size = max(1, BLOCK * (1 if total[0].size < WIDE else 2) // total[0].size)

        def summed(start: int) -> tuple[Index, Array]:
            stop = min(start + size, int(ends[-1]))
            span = slice(np.searchsorted(ends, start, "right"), np.searchsorted(begins, stop))
            cuts = np.maximum(begins[span], start)
            counts = np.minimum(ends[span], stop) - cuts
            found = terms(np.repeat(askers[span], counts), np.arange(start, stop) + np.repeat(offsets[span], counts))
            return askers[span], np.add.reduceat(found, cuts - start)

        for some, found in in_threads(summed, range(0, ends[-1], size)):
            total[some] += found
        return total


def in_proportion(weights: Array, shares: Array, rows: Index | None = None) -> Index:
    """The places in rows of weights at which these shares of their totals are passed: resampling by inversion.

    Each row takes every share, unless `rows` names one row for each share.
    """
    lines, width = np.arange(len(weights))[:, None], weights.shape[1]
    passed = np.cumsum(weights, axis=1)
    rows = lines if rows is None else rows
    found = np.searchsorted((np.nan_to_num(passed / passed[:, -1:]) + 2 * lines).ravel(), shares + 2 * rows)
    return np.asarray(np.clip(found - rows * width, 0, width - 1))
