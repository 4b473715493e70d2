"""A costly monotone function for each of many entries, replaced by Chebyshev pieces."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import chebyshev

from predecide.core.arrays import Array, Index, Pair, Real, Shape, floats, leading
from predecide.numerics.quadrature import BATCH
from predecide.numerics.roots import Function, last_index, newton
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


def interpolation(places: Array, count: int) -> Pair:
    """So many Chebyshev knots, and the weight of each at these places from −1 to 1, as (place, knot)."""
    knots = floats(chebyshev.chebpts1(count))
    at_places, at_knots = (chebyshev.chebvander(each, count - 1) for each in (places, knots))
    return knots, floats(at_places @ np.linalg.inv(at_knots))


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
        # A piece of no length has no slope. It becomes a copy of the entry's longest.
        lengths = pieces[STOP] - pieces[START]
        pieces = np.where(lengths == 0, np.take_along_axis(pieces, lengths.argmax(axis=0)[None, None], axis=1), pieces)
        return cls(np.take_along_axis(pieces, np.argsort(pieces[START], axis=0)[None], axis=1), shape)

    @cached_property
    def _rows(self) -> Array:
        return np.ascontiguousarray(self.pieces).reshape(len(self.pieces), -1)

    @cached_property
    def _slope_terms(self) -> Array:
        """The Chebyshev coefficients of the derivative with respect to the position in a piece."""
        return floats(chebyshev.chebder(self._rows[TERMS:]))

    def _places(self, row: int, value: Array, entry: Index | None) -> Index:
        """Where in `_rows` to find the last piece of each entry whose START, or FIRST, is at most the value."""
        count, entries = self.pieces.shape[1:]
        entry = np.arange(entries).reshape(self.shape) if entry is None else entry
        if entries == 1:
            return np.asarray(0 * entry + np.searchsorted(self._rows[row, 1:], value, side="right"))
        piece = last_index(lambda piece: self._rows[row].take(piece * entries + entry) <= value, 0, count - 1)
        return np.asarray(piece * entries + entry)

    def _located(self, x: Array, entry: Index | None) -> tuple[Index, Array, Array]:
        """The piece that holds x, the position in it from -1 to 1, and half its length."""
        places = self._places(START, floats(x), entry)
        start = self._rows[START].take(places)
        half = np.maximum(self._rows[STOP].take(places) - start, 1e-300) / 2
        return places, np.clip((x - start) / half - 1, -1, 1), half

    def __call__(self, x: Array, entry: Index | None = None) -> Array:
        """The value at x, of every entry or of those with these numbers. Beyond the edges it stays level."""
        places, position, _ = self._located(x, entry)
        first, last = self._rows[FIRST].take(places), self._rows[LAST].take(places)
        found = _series(self._rows[TERMS:], places, position)
        return floats(np.clip(found, np.minimum(first, last), np.maximum(first, last)))

    def turning(self, x: Array, entry: Index | None = None) -> Array:
        """The value at x of a function that need not be monotone, and so is not clipped to the ends of its piece."""
        places, position, _ = self._located(x, entry)
        return _series(self._rows[TERMS:], places, position)

    def slope(self, x: Array, entry: Index | None = None) -> Array:
        places, position, half = self._located(x, entry)
        return _series(self._slope_terms, places, position) / half

    def inverse(self, value: Array, entry: Index | None = None) -> Array:
        """Where a rising function has this value, or else the nearest edge."""
        places = self._places(FIRST, value, entry)
        start, stop, first, last = (row.take(places) for row in self._rows[:ERROR])
        value = np.clip(value, first, last)

        def miss_and_slope(position: Array) -> Pair:
            return _series(self._rows[TERMS:], places, position) - value, _series(self._slope_terms, places, position)

        guess = 2 * (value - first) / np.maximum(last - first, 1e-300) - 1
        return floats(start + (stop - start) * (newton(miss_and_slope, guess, -1, 1, within=1e-8) + 1) / 2)


def _series(terms: Array, places: Index, position: Array) -> Array:
    """Clenshaw's sum. Taking the terms one row at a time saves a copy of them all for every point."""
    near, far, twice = floats(0), floats(0), 2 * position
    for row in terms[:0:-1]:
        near, far = twice * near - far + row.take(places), near
    return floats(position * near - far + terms[0].take(places))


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
