"""Lifetimes that may never end."""

from dataclasses import dataclass

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real, floats
from predecide.distributions.law import FARTHEST, Cut, Law
from predecide.distributions.mixed import Mixed
from predecide.numerics.roots import Function, remembering, secant
from predecide.numerics.special import normal_score

LAST_LOG = 690.0


@dataclass(frozen=True, eq=False)
class Defective(Law):
    """A `share` of the values follow `base`, and the `rest` are infinite."""

    base: Law
    share: Array
    rest: Array

    def support(self) -> tuple[Real, Real]:
        return self.base.support()

    def has_moment(self, order: float) -> Mask:
        return np.asarray((self.rest == 0) & self.base.has_moment(order))

    def rough_location_scale(self) -> Pair:
        return self.base.rough_location_scale()

    def tails(self, x: Array) -> Pair:
        below, above = self.base.tails(x)
        return np.where(x == np.inf, 1, self.share * below), np.where(x == np.inf, 0, self.rest + self.share * above)

    def logpdf(self, x: Array) -> Array:
        return floats(np.log(self.share) + self.base.logpdf(x))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        below, above = np.where(upper, 1 - tail, tail), np.where(upper, tail, 1 - tail)
        found = self.base.quantile(np.minimum(below / self.share, 1), np.maximum(above - self.rest, 0) / self.share)
        return np.where(below >= self.share, np.inf, found)

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        below, above = Cut(self.base, cut.at).moments(order)
        return self.share * below, np.where(self.rest > 0, np.inf, above)

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        """The endless lives take the level at which the function settles, or are infinite if there is none."""
        found = np.where(self.share > 0, self.share * self.base.expect(function, above, at_most), 0)
        if at_most is not None:
            return found
        far, nearer = (function(distance + 0 * found) for distance in (FARTHEST, FARTHEST**0.5))
        return floats(
            found + self.rest * np.where(np.abs(far) <= (1 + 1e-9) * np.abs(nearer) + 1e-30, far, far * np.inf)
        )

    def mean(self) -> Array:
        return np.where(self.rest > 0, np.inf, self.base.mean())

    def var(self) -> Array:
        return np.where(self.rest > 0, np.inf, self.base.var())


@dataclass(frozen=True, eq=False)
class MixedLives(Mixed):
    """Of positive laws. Those past the second may have mass at infinity, and so may the mixture."""

    within: float = 1e-6  # the move, in widths, that ends the search for a quantile. The error left is far smaller

    def rough_location_scale(self) -> Pair:
        return self.parts[0].rough_location_scale()

    def cumulant(self, a: Array) -> Array:
        """It is about the mean, which is infinite."""
        return np.inf + 0 * a * self.weights[0]

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        target = np.where(upper, -1, 1) * normal_score(tail, 1 - tail)
        centre, width = self.rough_location_scale()
        step = np.fmin(width / centre, 1)
        start = np.clip(np.log(centre) + step * np.clip(target, -3, 3), 1 - LAST_LOG, LAST_LOG - 1)

        def gap(steps: Array) -> Array:
            return floats(normal_score(*self.tails(np.exp(start + step * steps))) - target)

        low, high = ((end - start) / step for end in (-LAST_LOG, LAST_LOG))
        may_be_endless = np.where(upper, tail, 1 - tail) < 0.01 + sum(self.weights[2:])
        is_endless = gap(np.where(may_be_endless, high, np.nan)) < 0
        search = remembering(lambda steps: np.where(is_endless, 0, gap(steps)))
        found = start + step * secant(search, 0 * start, 1, low, high, within=self.within)
        return np.where(is_endless | (found > LAST_LOG - 1), np.inf, np.exp(found))
