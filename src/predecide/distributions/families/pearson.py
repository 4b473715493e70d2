"""One recursion gives the partial moments of every conjugate family.

Each has a quadratic τ, its Stein kernel, with E[(X − μ)·g(X)] = E[τ(X)·g′(X)]. The recursion is centred on the mean,
so it keeps its digits as samples grow, where formulas with shifted shapes do not.
"""

from abc import abstractmethod
from functools import cache
from typing import ClassVar

import numpy as np
from numpy.polynomial import laguerre

from predecide.core.arrays import Array, Mask, Pair, Real, floats, leading, picked
from predecide.distributions.law import Cut, Law

WANTED = 2e-9  # relative error past which an entry is worked out again
ROUNDING = 4e-16
UNDERFLOW = 1e-303  # a tail below this has too few digits left to integrate


class Pearson(Law):
    """A law, continuous or on whole numbers, whose Stein kernel is a polynomial of degree 2 at most."""

    interval_nodes: ClassVar[int] = 5

    @abstractmethod
    def mean(self) -> Array: ...

    @abstractmethod
    def kernel(self, x: Array) -> tuple[Real, Real, Real]:
        """τ(x), τ′(x) and τ″/2."""

    @property
    def has_closed_moments(self) -> bool:
        return True

    def var(self) -> Array:
        kernel, _, bend = self.kernel(self.mean())
        return np.where(self.has_moment(2), kernel / (1 - floats(bend)), np.inf)

    def rough_location_scale(self) -> Pair:
        return self.mean(), np.sqrt(self.var())

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        return self.by_recursion(order, cut.at, cut.tails)

    def by_recursion(self, order: int, at: Array, tails: Pair) -> Pair:
        lowest, highest = self.support()
        edge = np.floor(at) if self.whole else at
        log_density = self.logpdf(edge)
        flux = np.where(np.isfinite(log_density), self.kernel(edge)[0] * np.exp(log_density), 0)
        gap, (kernel, slope, bend) = at - self.mean(), self.kernel(at)
        # The terms' own error grows with the exponent of the density, and with the rounding of `at` in its scale.
        steepness, exists = np.abs(gap * at / kernel), self.has_moment(order)
        noise = ROUNDING * (20 + np.where(steepness < np.inf, steepness, 0))

        sides = []
        for upper, tail, sign in ((False, tails[0], 1), (True, tails[1], -1)):
            moment, size = sign * gap * tail + flux, np.abs(gap) * tail + flux
            if order == 2:
                step = sign * (edge + 1 - at) * flux if self.whole else 0
                moment = (kernel * tail + sign * (gap - slope) * moment - step) / (1 - bend)
                size = (np.abs(kernel) * tail + np.abs(gap - slope) * size) / (1 - bend)
            bounded = np.isfinite(highest if upper else lowest)
            empty = (at >= highest if upper else at <= lowest) | ((tail < UNDERFLOW) & exists)
            cancelled = (moment * WANTED < size * noise) & exists
            redo = (cancelled | (bounded & ~exists)) & ~empty & ~np.isnan(tail)
            moment = np.where(empty, 0, np.where(exists, moment, np.inf))
            if redo.any():
                moment[redo] = self.entries(redo).far_moment(order, picked(at, redo), picked(tail, redo), upper=upper)
            sides.append(moment)
        return sides[0], sides[1]

    def far_moment(self, order: int, at: Array, tail: Array, *, upper: bool) -> Array:
        """A partial moment where the recursion cancels: far out in a tail, or next to an end of the support."""
        nodes, weights = _laguerre()
        log_density = self.logpdf(at)
        decay = np.exp(np.log(tail) - log_density)
        distance = leading(nodes, at.shape) * decay
        shares = leading(weights, at.shape) * np.exp(self.logpdf(at + distance * (1 if upper else -1)) - log_density)
        moment = floats(tail * (shares * distance**order).sum(axis=0))
        # The rule suits a tail that is nearly exponential, and then it also reproduces the tail itself.
        unsuited: Mask = ~(np.abs(shares.sum(axis=0) - 1) < 1e-9) | ~self.has_moment(order)
        if unsuited.any():
            moment[unsuited] = self.entries(unsuited).side_moment(order, at[unsuited], upper=upper)
        return moment


@cache
def _laguerre() -> Pair:
    nodes, weights = laguerre.laggauss(10)
    return nodes, weights * np.exp(nodes)
