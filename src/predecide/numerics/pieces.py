"""A costly monotone function for each of many entries, replaced by Chebyshev pieces."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import chebyshev

from predecide.core.arrays import Array, Index, Pair, Real, Shape, floats, leading
from predecide.numerics.quadrature import BATCH
from predecide.numerics.roots import Function
from predecide.numerics.threads import blocks

NODES = 15
PARTS = 3  # into which a piece is cut
MOST_ROUNDS = 16
MOST_CUTS = 6  # pieces of one entry in a round
EASING = 1.4  # the tolerance grows by this each round, so that noise cannot stall the work
START, STOP, FIRST, LAST, ERROR, ALLOWED, TERMS = range(7)  # rows that describe a piece; the last runs on


@cache
def _rule() -> Pair:
    nodes = chebyshev.chebpts2(NODES)
    return (nodes + 1) / 2, floats(np.linalg.inv(chebyshev.chebvander(nodes, NODES - 1)))


@dataclass(frozen=True, eq=False)
class Curve:
    """Pieces in rising order, with axes (row, piece, entry)."""

    pieces: Array
    shape: Shape

    @classmethod
    def of(
        cls, function: Function, edges: Sequence[Real], shape: Shape, allowed: Function, *, by_place: bool = False
    ) -> "Curve":
        """Follow a finite function between `edges`, to within the error `allowed` at each of its values.

        With `by_place`, that error is a function of the points instead.

        The function gets points with one new first axis. Pieces shrink towards a kink or a jump.
        """
        ends = np.sort([np.broadcast_to(edge, shape).reshape(-1) for edge in edges], axis=0)
        pieces = _fitted(function, ends[:-1], ends[1:], shape, allowed, by_place)
        for round_ in range(MOST_ROUNDS):
            rough = pieces[ERROR] > pieces[ALLOWED] * EASING**round_
            if not rough.any():
                break
            cuts = min(int(rough.sum(axis=0).max()), MOST_CUTS)
            # Pieces with a tight tolerance matter most, however wrong the others are.
            urgency = np.where(rough, pieces[ALLOWED], np.inf)
            chosen = np.argsort(urgency, axis=0, kind="stable")[None, :cuts]
            start, stop = np.take_along_axis(pieces[:FIRST], chosen, axis=1)
            ends = np.linspace(start, stop, PARTS + 1)
            parts = _fitted(function, np.concatenate(ends[:-1]), np.concatenate(ends[1:]), shape, allowed, by_place)
            np.put_along_axis(pieces, chosen, parts[:, :cuts], axis=1)
            pieces = np.concatenate([pieces, parts[:, cuts:]], axis=1)
        order = np.lexsort((pieces[STOP], pieces[START]), axis=0)
        return cls(np.take_along_axis(pieces, order[None], axis=1), shape)

    @cached_property
    def _rows(self) -> Array:
        return np.ascontiguousarray(self.pieces).reshape(len(self.pieces), -1)

    def _places(self, x: Array) -> Index:
        """Where in `_rows` to find the last piece of each entry that starts at or before x."""
        count, entries = self.pieces.shape[1:]
        if entries == 1:
            return np.asarray(np.searchsorted(self._rows[START, 1:], x, side="right"))
        entry = np.arange(entries).reshape(self.shape)
        piece = np.zeros(np.broadcast_shapes(x.shape, self.shape), dtype=np.intp)
        for power in reversed(range(count.bit_length())):
            ahead = np.minimum(piece + 2**power, count - 1)
            piece = np.where(self._rows[START].take(ahead * entries + entry) <= x, ahead, piece)
        return np.asarray(piece * entries + entry)

    def __call__(self, x: Array) -> Array:
        places = self._places(x + np.zeros(self.shape))
        start, stop, first, last = (row.take(places) for row in self._rows[:ERROR])
        twice = np.clip(4 * (x - start) / np.maximum(stop - start, 1e-300) - 2, -2, 2)
        near, far = floats(0), floats(0)
        for row in self._rows[:TERMS:-1]:
            near, far = twice * near - far + row.take(places), near
        found = twice / 2 * near - far + self._rows[TERMS].take(places)
        return floats(np.clip(found, np.minimum(first, last), np.maximum(first, last)))


def _fitted(function: Function, start: Array, stop: Array, shape: Shape, allowed: Function, by_place: bool) -> Array:
    nodes, transform = _rule()
    points = (start + (stop - start) * leading(nodes, start.shape)).reshape(-1, *shape)
    batches = blocks(len(points), max(1, BATCH // max(1, math.prod(shape))))
    values = np.concatenate([function(points[batch]) for batch in batches]).reshape(NODES, *start.shape)
    terms = np.tensordot(transform, values, axes=1)
    # A cliff between two nodes passes through all the values between them.
    passed = np.linspace(start, stop, NODES) if by_place else np.linspace(values[0], values[-1], NODES)
    error, tolerance = np.abs(terms[-2:]).max(axis=0), allowed(passed).min(axis=0)
    return np.concatenate([[start, stop, values[0], values[-1], error, tolerance], terms])
