"""Laws with all their mass on a few given values."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Real, Shape, floats, shape_of
from predecide.distributions.law import TIE_SLACK, Cut, Law, Tilt
from predecide.numerics.quadrature import sum_terms
from predecide.numerics.roots import Function
from predecide.numerics.threads import BLOCK, keep_freed_memory


def within(x: Array, above: Array | None, at_most: Array | None) -> Mask:
    """True at a limit that is nan, so that it passes through."""
    return np.asarray((True if above is None else ~(x <= above)) & (True if at_most is None else ~(x > at_most)))


@dataclass(frozen=True, eq=False)
class Known(Law):
    """A quantity with no uncertainty."""

    value: Array

    @property
    def discrete(self) -> bool:
        return True

    def support(self) -> tuple[Real, Real]:
        return self.value, self.value

    def rough_location_scale(self) -> Pair:
        return self.value, np.zeros_like(self.value)

    def tails(self, x: Array) -> Pair:
        reached = np.heaviside(x - self.value, 1)
        return reached, 1 - reached

    def logpdf(self, x: Array) -> Array:
        return np.where(x == self.value, 0.0, -np.inf)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return self.value + 0 * tail

    def solve(self, rising: Function) -> Array:
        return self.value + np.zeros_like(rising(self.value))

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        return np.where(within(self.value, above, at_most), function(self.value), 0 * self.value)


class Atoms(Law):
    """A law on a list of rising values, each with a mass."""

    @abstractmethod
    def _size(self) -> int: ...

    @abstractmethod
    def _atom(self, place: Index) -> Pair:
        """The value at this place in the list, and its mass."""

    @property
    def discrete(self) -> bool:
        return True

    def rough_location_scale(self) -> Pair:
        return self.mean(), np.sqrt(self.var())

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        def term(place: Array) -> Array:
            x, mass = self._atom(place.astype(np.intp))
            return np.where(within(x, above, at_most), mass * function(x), 0)

        return sum_terms(term, floats(0), floats(self._size() - 1), shape_of(term(floats(0))))

    def cumulant(self, a: Array) -> Array:
        peak = np.where(a > 0, *self.support()[::-1])
        shifted = a * (peak - self.mean()) + np.log(self.expect(lambda x: np.exp(a * (x - peak))))
        return np.where(shifted > 1, shifted, super().cumulant(a))


@dataclass(frozen=True, eq=False)
class Empirical(Atoms):
    """One distribution (no groups) on distinct, rising `values` with `masses` that sum to 1."""

    values: Array
    masses: Array

    @classmethod
    def of(cls, draws: Array) -> "Empirical":
        values, counts = np.unique(draws, return_counts=True)
        return cls(values, counts / draws.size)

    @cached_property
    def shape(self) -> Shape:
        return ()

    def support(self) -> tuple[Real, Real]:
        return self.values[0], self.values[-1]

    def _size(self) -> int:
        return len(self.values)

    def _atom(self, place: Index) -> Pair:
        return self.values[place], self.masses[place]

    def mean(self) -> Array:
        return floats(self.masses @ self.values)

    def var(self) -> Array:
        return floats(self.masses @ (self.values - self.mean()) ** 2)

    @cached_property
    def _tails(self) -> Pair:
        """Both tails, by how many values lie at or below the point."""
        below, above = running_sum(self.masses), running_sum(self.masses[::-1])
        return floats(np.append(0, below / below[-1])), floats(np.append(above[::-1] / above[-1], 0))

    def _passed(self, x: Array) -> Index:
        return np.asarray(np.searchsorted(self.values, x, side="right"))

    def tails(self, x: Array) -> Pair:
        passed = self._passed(x)
        return self._tails[0][passed], self._tails[1][passed]

    def logpdf(self, x: Array) -> Array:
        last = self._passed(x) - 1
        return np.where(self.values[last] == x, np.log(self.masses[last]), -np.inf)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        rising, falling = self._places(tail * (1 - TIE_SLACK), tail * (1 + TIE_SLACK))
        return floats(self.values[np.minimum(np.where(upper, falling, rising), len(self.values) - 1)] + 0 * tail)

    def _places(self, lower: Array, upper: Array) -> tuple[Index, Index]:
        """The first values at which the lower tail reaches `lower`, and the upper falls to `upper`."""
        below, above = self._tails
        return np.searchsorted(below[1:], lower), np.searchsorted(-above[1:], -upper)

    def shortest_interval(self, level: Array) -> Pair:
        below = self._tails[0]
        last = np.searchsorted(below[1:], (below[:-1] + level[..., None]) * (1 - TIE_SLACK))
        highs = np.append(self.values, np.inf)[last]
        first = np.argmin(highs - self.values, axis=-1)
        return self.values[first], np.take_along_axis(highs, first[..., None], axis=-1)[..., 0]

    @cached_property
    def _ladders(self) -> tuple[Pair, Pair]:
        """The first two partial moments at each value, below and above, as sums of positive terms only."""
        gaps, (below, above) = np.diff(self.values), self._tails
        lower = _ladder(gaps, below[1:-1])
        first, second = _ladder(gaps[::-1], above[1:-1][::-1])
        return lower, (first[::-1], second[::-1])

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        passed = self._passed(cut.at)
        nearest = np.maximum(passed - 1, 0), np.minimum(passed, len(self.values) - 1)
        sides = []
        for place, tail, (first, second) in zip(nearest, cut.tails, self._ladders, strict=True):
            gap = np.abs(cut.at - self.values[place])
            sides.append(
                first[place] + gap * tail if order == 1 else second[place] + gap * (2 * first[place] + gap * tail)
            )
        return sides[0], sides[1]

    def tilted(self, power: float) -> Tilt:
        masses = self.masses * self.values**-power
        return floats(masses.sum()), Empirical(self.values, masses / masses.sum())


@dataclass(frozen=True, eq=False)
class RawValues(Empirical):
    """Raw data, sorted but with repeats kept, so that tails are exact ranks and need no running sums."""

    @classmethod
    def of(cls, draws: Array) -> "RawValues":
        if draws.size > BLOCK:
            keep_freed_memory()
        return cls(np.sort(draws), np.broadcast_to(1 / draws.size, draws.size))

    def mean(self) -> Array:
        return floats(self.values.mean())

    def var(self) -> Array:
        return floats(self.values.var())

    def _shares(self, passed: Index) -> Pair:
        size = len(self.values)
        return floats(passed / size), floats((size - passed) / size)

    @cached_property
    def _tails(self) -> Pair:
        return self._shares(np.arange(len(self.values) + 1))

    def tails(self, x: Array) -> Pair:
        return self._shares(self._passed(x))

    def _places(self, lower: Array, upper: Array) -> tuple[Index, Index]:
        size = len(self.values)
        rising, falling = (np.fmax(np.ceil(share * size) - 1, 0).astype(np.intp) for share in (lower, 1 - upper))
        return rising, falling

    def logpdf(self, x: Array) -> Array:
        return floats(np.log((self._passed(x) - np.searchsorted(self.values, x)) / len(self.values)))


def running_sum(masses: Array) -> Array:
    """A plain one would let a million equal steps drift past a quantile. Multiples of 2⁻⁵¹ add up exactly."""
    coarse = (masses + 2) - 2
    return floats(np.cumsum(coarse, axis=0) + np.cumsum(masses - coarse, axis=0))


def _ladder(gaps: Array, passed: Array) -> Pair:
    first = np.append(0, np.cumsum(gaps * passed))
    return first, np.append(0, np.cumsum(gaps * (2 * first[:-1] + gaps * passed)))
