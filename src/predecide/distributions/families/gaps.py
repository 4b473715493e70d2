"""A law that spreads its mass evenly over the gaps between given points."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Real, Shape, floats, leading, shape_of
from predecide.distributions.law import FARTHEST, Cut, Law, Tilt, tilt_of
from predecide.numerics.quadrature import integrate, sum_terms
from predecide.numerics.roots import Function, last_index, least_node

SAME_SHARE = 1e-12  # a chance this near to that at a knot is taken to be it


class Tails(Protocol):
    """A tail's chance at each knot: an array, or something more compact."""

    def __getitem__(self, at: Index, /) -> Array: ...


class KnotTable:
    """The knots of all groups in one list, with both tails at each."""

    # Not a dataclass: map_arrays would slice its knots as if they were groups.
    def __init__(self, knots: Array, below: Tails, above: Tails) -> None:
        self.knots, self.below, self.above = knots, below, above


@dataclass(frozen=True, eq=False)
class Gaps(Law):
    """The cdf runs straight from knot to knot. Equal knots make an atom, and an endless gap keeps its mass at infinity.

    Each group's knots lie in the table from `start` to `stop`.
    """

    table: KnotTable
    start: Array
    stop: Array

    @cached_property
    def first(self) -> Index:
        return self.start.astype(np.intp)

    @cached_property
    def last(self) -> Index:
        return self.stop.astype(np.intp)

    @property
    def knots(self) -> Array:
        return self.table.knots

    @property
    def below(self) -> Tails:
        return self.table.below

    @property
    def above(self) -> Tails:
        return self.table.above

    @cached_property
    def discrete(self) -> bool:
        ties = np.flatnonzero(self.knots[1:] == self.knots[:-1])
        return bool(np.any(self.below[ties + 1] > self.below[ties]))

    def support(self) -> tuple[Real, Real]:
        return self.knots[self.first], self.knots[self.last]

    def has_moment(self, order: float) -> Mask:
        return np.asarray(np.isfinite(self.knots[self.first]) & np.isfinite(self.knots[self.last]))

    def rough_location_scale(self) -> Pair:
        least, most = self.knots[self.first + 1], self.knots[self.last - 1]
        low, centre, high = (np.clip(self.ppf(p), least, most) for p in (0.16, 0.5, 0.84))
        return centre, np.where(high > low, high - low, np.where(most > least, most - least, 1)) / 2

    def _gap(self, passed: Callable[[Index], Mask], shape: Shape) -> Index:
        """The gap that starts at the last knot which is passed, or else the first gap."""
        return last_index(passed, self.first + np.zeros(shape, dtype=np.intp), self.last - 1)

    def _tails_in(self, gap: Index, x: Array) -> Pair:
        start, stop = self.knots[gap], self.knots[gap + 1]
        behind = np.where(start == -np.inf, 1, np.where(stop == np.inf, 0, (x - start) / (stop - start)))
        ahead = np.where(np.isinf(stop - start), 1 - behind, (stop - x) / (stop - start))
        mass = self.below[gap + 1] - self.below[gap]
        return self.below[gap] + mass * behind, self.above[gap + 1] + (self.above[gap] - self.above[gap + 1]) * ahead

    def tails(self, x: Array) -> Pair:
        below, above = self._tails_in(self._gap(lambda at: self.knots[at] <= x, x.shape), x)
        return _outside(below, above, x < self.knots[self.first], x >= self.knots[self.last])

    def tails_before(self, x: Array) -> Pair:
        below, above = self._tails_in(self._gap(lambda at: self.knots[at] < x, x.shape), x)
        return _outside(below, above, x <= self.knots[self.first], x > self.knots[self.last])

    def logpdf(self, x: Array) -> Array:
        gap, (low, high) = self._gap(lambda at: self.knots[at] <= x, x.shape), self.support()
        density = (self.below[gap + 1] - self.below[gap]) / (self.knots[gap + 1] - self.knots[gap])
        atom = self.tails(x)[0] - self.tails_before(x)[0]
        return np.log(np.where(atom > 1e-15, atom, np.where((x < low) | (x > high), 0, density)))

    def outer_knot(self, tail: Array, upper: Mask) -> Index:
        """The innermost knot that has no more than `tail` beyond it."""
        reach, shape = tail * (1 + SAME_SHARE) + 2e-16 * (tail > 1e-9), shape_of(tail, upper)
        return self._gap(lambda at: np.where(upper, self.above[at] > reach, self.below[at] <= reach), shape) + upper

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        outer = self.outer_knot(tail, upper)
        inner = np.where(upper, outer - 1, outer + 1)
        at_outer, at_inner = (np.where(upper, self.above[at], self.below[at]) for at in (outer, inner))
        start, stop = self.knots[outer], self.knots[inner]
        way = (tail - at_outer) / (at_inner - at_outer)
        found = np.where(np.isinf(start), start, np.where(np.isinf(stop), stop, start + way * (stop - start)))
        found = np.where(tail >= at_inner * (1 - SAME_SHARE), stop, found)
        return floats(np.where(tail <= at_outer * (1 + SAME_SHARE), start, found) + 0 * tail)

    def _each_knot(self, shape: Shape) -> Index:
        steps = leading(np.arange(np.max(self.last - self.first) + 1), shape).astype(np.intp)
        return np.asarray(np.minimum(self.first + steps, self.last))

    def shortest_interval(self, level: Array) -> Pair:
        """One end of the shortest interval is a knot."""
        at_knots = self.below[self._each_knot(shape_of(self.first, level))] + 0 * level

        def limits(left_out: Array) -> Pair:
            return self.ppf(left_out), self.isf(np.maximum(1 - level - left_out, 0))

        def width(left_out: Array) -> Array:
            low, high = limits(left_out)
            return high - low

        starts = np.concatenate([(1 - level) / 2 + 0 * at_knots[:1], at_knots, at_knots - level])
        return limits(least_node(width, np.clip(starts, 0, 1 - level))[1])

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        """Gap by gap. An endless gap takes the level at which the function settles, or is infinite if there is none."""
        low, high = floats(-np.inf if above is None else above), floats(np.inf if at_most is None else at_most)
        shape = shape_of(function(self.rough_location_scale()[0]), low, high)

        def at_end(way: int) -> Array:
            far, nearer = (function(way * distance + np.zeros(shape)) for distance in (FARTHEST, FARTHEST**0.5))
            return np.where(np.abs(far) <= (1 + 1e-9) * np.abs(nearer) + 1e-30, far, far * np.inf)

        def term(place: Array) -> Array:
            gap = place.astype(np.intp)
            start, stop, mass = self.knots[gap], self.knots[gap + 1], self.below[gap + 1] - self.below[gap]
            first, last = np.clip(start, low, high), np.clip(stop, low, high)
            share = np.where(start == stop, (start > low) & (start <= high), (last - first) / (stop - start))
            counts = np.isfinite(stop - start) & (share > 0)
            first, last = (np.where(counts, end, self.rough_location_scale()[0]) for end in (first, last))
            first = np.minimum(np.nextafter(first, np.inf), last)
            mean = integrate(
                lambda way: function(first + way * (last - first)), [0, 1], shape_of(first, place, np.empty(shape))
            )
            return np.where(counts, mass * share * mean, 0)

        total = sum_terms(term, floats(self.first), floats(self.last - 1), shape)
        for way, limit, mass in ((-1, low, self.cdf(-FARTHEST)), (1, high, self.sf(FARTHEST))):
            if np.any(endless := np.isinf(limit) & (mass > 0)):
                total = total + np.where(endless, mass * at_end(way), 0)
        return total

    def tilted(self, power: float) -> Tilt:
        """The density is flat down to the least value, so if that is 0 the inverse has no mean."""
        pole = (power >= 1) & (self.knots[self.first] <= 0)
        factor = np.where(pole, np.inf, self.expect(lambda x: np.where(pole, 0, x**-power)))
        return tilt_of(self, power, factor)

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        def side(way: int) -> Array:
            def term(place: Array) -> Array:
                gap = place.astype(np.intp)
                ends = way * (self.knots[gap] - cut.at), way * (self.knots[gap + 1] - cut.at)
                return floats((self.below[gap + 1] - self.below[gap]) * _uniform_excess(order, *ends[::way]))

            return sum_terms(term, floats(self.first), floats(self.last - 1), cut.at.shape)

        return side(-1), side(1)


def _outside(below: Array, above: Array, before: Mask, after: Mask) -> Pair:
    return np.where(before, 0, np.where(after, 1, below)), np.where(before, 1, np.where(after, 0, above))


def _uniform_excess(order: int, low: Array, high: Array) -> Array:
    """E[X₊ᵏ] for X uniform from `low` to `high`."""
    a, b = np.maximum(low, 0), np.maximum(high, 0)
    positive = np.where(low >= 0, 1, np.where(high > 0, b / (high - low), 0))
    return floats(positive * ((a + b) / 2 if order == 1 else (a * a + a * b + b * b) / 3))
