"""The laws that follow from exponential times which start at an unknown shift.

Given the rate θ, the least of n times lies E/θ above the shift, where E is exponential with rate n.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, shape_of
from predecide.distributions.families.continuous import BetaPrime, Gamma
from predecide.distributions.families.discrete import by_mass
from predecide.distributions.families.unrolled import log_gamma_hump
from predecide.distributions.fractions.shares import LAST_LOGIT, Share
from predecide.distributions.law import Cut, Law
from predecide.numerics.quadrature import integrate, peak_edges
from predecide.numerics.special import both_tails


@dataclass(frozen=True, eq=False)
class AroundLeast(Law):
    """A Lomax distance above `least` with chance `later`, and otherwise one n times shorter below it."""

    least: Array
    n: Array
    rate: Gamma
    later: Array
    earlier: Array

    @property
    def _up(self) -> BetaPrime:
        return BetaPrime(floats(1), self.rate.alpha, self.rate.rate)

    def support(self) -> tuple[Real, Real]:
        return -np.inf, np.where(self.later > 0, np.inf, self.least)

    def rough_location_scale(self) -> Pair:
        typical = self.rate.rate / self.rate.alpha
        up, down = typical * self.later, typical * self.earlier / self.n
        return self.least + up - down, up + down

    def has_moment(self, order: float) -> Mask:
        return self.rate.alpha > order

    def _distance(self, x: Array) -> Array:
        return np.where(x > self.least, x - self.least, self.n * (self.least - x))

    def tails(self, x: Array) -> Pair:
        nearer, farther = self._up.tails(self._distance(x))
        return (
            np.where(x > self.least, self.earlier + self.later * nearer, self.earlier * farther),
            np.where(x > self.least, self.later * farther, self.later + self.earlier * nearer),
        )

    def logpdf(self, x: Array) -> Array:
        weight = np.where(x > self.least, self.later, self.n * self.earlier)
        return floats(np.log(weight) + self._up.logpdf(self._distance(x)))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        below, above = np.where(upper, 1 - tail, tail), np.where(upper, tail, 1 - tail)
        is_later = above < self.later
        beyond = np.where(
            is_later,
            np.where(upper, np.log(above), np.log1p(-below)) - np.log(self.later),
            np.where(upper, np.log1p(-above), np.log(below)) - np.log(self.earlier),
        )
        distance = self.rate.rate * np.expm1(-beyond / self.rate.alpha)
        return floats(self.least + np.where(is_later, distance, -distance / self.n))

    def mean(self) -> Array:
        return self.least + by_mass(self._up.mean(), self.later) - self.earlier / self.n * self._up.mean()

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        up = Cut(self._up, cut.at - self.least).moments(order)
        down = Cut(self._up, self.n * (self.least - cut.at)).moments(order)
        weight = self.earlier / self.n**order
        return by_mass(up[0], self.later) + weight * down[1], by_mass(up[1], self.later) + weight * down[0]


@dataclass(frozen=True, eq=False)
class ShiftedShare(Share):
    """The fraction from `start` to `stop`, both measured from the least time, and infinite where there is no limit.

    It is exactly 1 or 0 whenever the shift lies past a limit, so a limit below the least time gives it an atom.
    """

    n: Array
    rate: Gamma
    start: Array
    stop: Array

    def tails_before(self, x: Array) -> Pair:
        below, above = self.tails(x)
        short, full = self.logit_tails(floats(LAST_LOGIT))
        return np.where(x == 1, short, np.where(x == 0, 0, below)), np.where(x == 1, full, np.where(x == 0, 1, above))

    def _fraction(self, rate: Array, lead: Array) -> Pair:
        begun, ended = (np.maximum(rate * limit + lead, 0) for limit in (self.start, self.stop))
        return -np.exp(-begun) * np.expm1(begun - ended), np.exp(-ended) - np.expm1(-begun)

    def logit_location_scale(self) -> Pair:
        rate, spread = self.rate.mean(), np.exp(self.rate.alpha**-0.5)
        centre, low, high = (
            np.clip(np.subtract(*np.log(self._fraction(rate * by, lead / self.n))), -LAST_LOGIT / 2, LAST_LOGIT / 2)
            for by, lead in ((1, 0.7), (1 / spread, 0.2), (spread, 1.8))
        )
        on_atom = np.maximum(np.abs(low), np.abs(high)) == LAST_LOGIT / 2
        width = np.maximum(np.abs(low - centre), np.abs(high - centre)) + 1e-9
        sliver = np.copysign(np.log(self.n), centre)
        return np.where(on_atom, sliver, centre), np.where(on_atom, 1, width)

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self._fraction(self.rate.draws(rng, shape), rng.standard_exponential(shape) / self.n)[0]

    def logit_tails(self, w: Array) -> Pair:
        common = self.n, self.rate.alpha, self.start * self.rate.mean(), self.stop * self.rate.mean(), w
        return both_tails(_passes, w < self.logit_location_scale()[0], (*common, 0.0), (*common, 1.0))


def _passes(n: Array, alpha: Array, start: Array, stop: Array, w: Array, upper: Array) -> Array:
    """P(logit τ > w) where `upper` is 1, else its complement. The limits are in units of the mean time."""
    log_hit, log_miss = special.log_expit(w), special.log_expit(-w)
    length = stop - start

    def integrand(y: Array) -> Array:
        # As E grows τ rises until the shift passes `start`, and then falls. So it is high enough on a stretch of E.
        rate = np.maximum(np.exp(y), 1e-300)
        most = np.where(rate * length > 1, np.log1p(-np.exp(-rate * length)), np.log(-np.expm1(-rate * length)))
        first = np.maximum(-rate * stop - log_miss, 0)
        last = np.maximum(most - log_hit - rate * start, first)
        inside = -np.exp(-n * first) * np.expm1(n * (first - last))
        outside = np.exp(-n * last) - np.expm1(-n * first)
        return floats(np.exp(log_gamma_hump(alpha, y)) * np.where(upper > 0, inside, outside))

    width = np.sqrt(1 / alpha + 1 / alpha**2)
    kinks = [np.log(gap / limit) for gap, limit in ((-log_miss, stop), (-log_hit, start), (-log_miss, length))]
    edges = [np.clip(np.nan_to_num(edge), -690, 8) for edge in (*peak_edges(0.0, width), *kinks)]
    return np.minimum(integrate(integrand, edges, shape_of(n, alpha, start, stop, w, upper)), 1)
