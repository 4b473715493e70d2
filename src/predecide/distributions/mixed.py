"""Weighted sums of laws."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, shape_of
from predecide.distributions.law import Cut, Law, Tilt
from predecide.distributions.support_transform import quantile_by_secants
from predecide.numerics.quadrature import NO_SLACK, Slack
from predecide.numerics.roots import Function, first_float, remembering, root_between
from predecide.numerics.special import normal_score


@dataclass(frozen=True, eq=False)
class Mixed(Law):
    """`parts` in the shares `weights`, which may differ by group. A part with no weight may be nan."""

    parts: tuple[Law, ...]
    weights: tuple[Array, ...]

    @staticmethod
    def of(weighted: Sequence[tuple[Law, Array]]) -> Law:
        """From pairs of a part and its weight. A single part stands for itself."""
        return weighted[0][0] if len(weighted) == 1 else Mixed(*zip(*weighted, strict=True))

    def _weighted(self, values: Iterable[Array]) -> Array:
        return floats(sum(weight * value for weight, value in zip(self.weights, self._heeded(values, 0), strict=True)))

    def _heeded(self, values: Iterable[Any], otherwise: float) -> Iterator[Array]:
        """A figure of each part, with another in its place where the part has no weight."""
        for weight, value in zip(self.weights, values, strict=True):
            yield value if np.all(weight != 0) else np.where(weight == 0, otherwise, value)

    def weighted_pairs(self, pair: Callable[[Law], Pair]) -> Pair:
        below, above = zip(*map(pair, self.parts), strict=True)
        return self._weighted(below), self._weighted(above)

    @property
    def discrete(self) -> bool:
        return any(part.discrete for part in self.parts)

    @property
    def whole(self) -> bool:
        return all(part.whole for part in self.parts)

    @cached_property
    def shape(self) -> Shape:
        return np.broadcast_shapes(shape_of(*self.weights), *(part.shape for part in self.parts))

    def support(self) -> tuple[Real, Real]:
        lows, highs = zip(*(part.support() for part in self.parts), strict=True)
        return reduce(np.minimum, self._heeded(lows, np.inf)), reduce(np.maximum, self._heeded(highs, -np.inf))

    def rough_location_scale(self) -> Pair:
        centre, width = self.weighted_pairs(lambda part: part.rough_location_scale())
        return centre, width + self._weighted(np.abs(part.rough_location_scale()[0] - centre) for part in self.parts)

    def has_moment(self, order: float) -> Mask:
        return np.asarray(reduce(np.logical_and, self._heeded((part.has_moment(order) for part in self.parts), True)))

    def tails(self, x: Array) -> Pair:
        below, above = self.weighted_pairs(lambda part: part.tails(x))
        return np.minimum(below, 1), np.minimum(above, 1)

    def tails_before(self, x: Array) -> Pair:
        return self.weighted_pairs(lambda part: part.tails_before(x))

    def logpdf(self, x: Array) -> Array:
        terms = (np.log(weight) + part.logpdf(x) for weight, part in zip(self.weights, self.parts, strict=True))
        return floats(reduce(np.logaddexp, self._heeded(terms, -np.inf)))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        if self.whole:
            guesses = (getattr(part, "rough_quantile", part.inner_quantile)(tail, upper) for part in self.parts)
            return self.count_reaching(tail, upper, self._weighted(guesses))
        if not self.discrete and any(part.worth_tabulating for part in self.parts):  # each quantile is a search
            return quantile_by_secants(self, tail, upper)
        quantiles = (part.inner_quantile(tail, upper) + 0 * self.weights[0] for part in self.parts)
        each = np.broadcast_arrays(*self._heeded(quantiles, np.nan))
        low, high = np.fmin.reduce(each), np.fmax.reduce(each)
        if self.discrete:
            return floats(first_float(self.reaches(tail, upper), low, high) + 0 * low)
        score = np.where(upper, -1, 1) * normal_score(tail, 1 - tail)

        def gap(x: Array) -> Array:
            return floats(normal_score(*self.tails(x)) - score)

        found = root_between(remembering(gap), low, high, tolerance=1e-305)
        if not np.any(np.isnan(found) & ~np.isnan(low)):
            return found
        # Rounding can leave no change of sign when one part has all the weight out there.
        return np.where(np.isnan(found), np.where(np.abs(gap(low)) < np.abs(gap(high)), low, high), found)

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        pick, each = rng.random(shape), [part.draws(rng, shape) for part in self.parts]
        return floats(np.select([pick < passed for passed in accumulate(self.weights)], each, each[-1]))

    def mean(self) -> Array:
        return self._weighted(part.mean() for part in self.parts)

    def var(self) -> Array:
        mean = self.mean()
        return np.where(
            self.has_moment(2), self._weighted(part.var() + (part.mean() - mean) ** 2 for part in self.parts), np.inf
        )

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        return self.weighted_pairs(lambda part: Cut(part, cut.at).moments(order))

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        return self._weighted(part.expect(function, above, at_most) for part in self.parts)

    def integral(self, function: Function, limits: Pair, shape: Shape, slack: Slack = NO_SLACK) -> Array:
        return self._weighted(part.integral(function, limits, shape, slack) for part in self.parts)

    def tilted(self, power: float) -> Tilt:
        factors, parts = zip(*(part.tilted(power) for part in self.parts), strict=True)
        total = self._weighted(factors)
        return total, Mixed(
            parts, tuple(weight * factor / total for weight, factor in zip(self.weights, factors, strict=True))
        )


def one_for_each(laws: dict[int, Law], size: int) -> Law:
    """Laws that have no groups, as the entries of one that has. The first stands in for those that are missing."""
    weights = [floats(np.arange(size) == place) for place in laws]
    weights[0] += 1 - sum(weights)
    return Mixed(tuple(laws.values()), tuple(weights))
