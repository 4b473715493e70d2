"""Expectations from a density, for families whose quantiles cost fifty times as much.

On a logarithmic scale each has one hump at 0, with no pole and with tails that fall at least exponentially.
"""

import math
from abc import abstractmethod

import numpy as np

from predecide.core.arrays import Array, Pair, Shape, floats, picked
from predecide.distributions.families.pearson import ROUNDING, WANTED, Pearson
from predecide.distributions.law import Law
from predecide.numerics.quadrature import NO_SLACK, Slack, integrate
from predecide.numerics.roots import Function
from predecide.numerics.special import log_beta_kernel, log_gamma_kernel

WIDTHS = (-np.inf, -50.0, -10.0, -4.0, 0.0, 4.0, 10.0, 50.0, np.inf)
LAST_LOG = 700.0
LEAST_SHAPE = 0.25  # with less, mass that matters lies beyond the last logarithm


class Unrolled(Pearson):
    @abstractmethod
    def unrolled(self, x: Array) -> Array:
        """A value on the log or logit scale on which the density has one hump at 0."""

    @abstractmethod
    def rolled(self, u: Array) -> Pair:
        """The value at a point of that scale, and the log density of the point."""

    @abstractmethod
    def least_shape(self) -> Array:
        """The rate at which the slower tail falls."""

    def integral(self, function: Function, limits: Pair, shape: Shape, slack: Slack = NO_SLACK) -> Array:
        rate = self.least_shape()
        if np.any(rate < LEAST_SHAPE):
            return super().integral(function, limits, shape, slack)
        start, stop = (np.clip(self.unrolled(np.clip(end, *self.support())), -LAST_LOG, LAST_LOG) for end in limits)
        stop, width = np.maximum(start, stop), np.sqrt(1 + rate) / rate

        def integrand(u: Array) -> Array:
            x, log_density = self.rolled(u)
            return np.where(log_density < -LAST_LOG, 0, function(x) * np.exp(log_density))

        return integrate(integrand, [np.clip(steps * width, start, stop) for steps in WIDTHS], shape, slack=slack)


class Positive(Unrolled):
    """A family on positive values that keeps its form when its density is multiplied by a power."""

    def side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        """A partial moment from the tails of the size-biased laws, unless those cancel. It suits 0 and heavy tails."""
        tail = self.tails(at)[upper]
        total = size = at**order * tail
        for power in range(1, order + 1):
            factor, relative = self.tilted(-power)
            term = math.comb(order, power) * at ** (order - power) * factor * relative.tails(at)[upper]
            total, size = total + (-1) ** power * term, size + np.abs(term)
        found = np.array(total * (-1) ** (order * upper))
        if np.any(rough := ~(found * WANTED > size * ROUNDING * (20 - np.log(tail))) & ~np.isnan(tail)):
            found[rough] = Law.side_moment(self.entries(rough), order, picked(at, rough), upper=upper)
        return found


def log_gamma_hump(shape: Array, u: Array) -> Array:
    """The log density of u, the log of a gamma value over its mean."""
    return log_gamma_kernel(shape, shape) - shape * (np.expm1(u) - u)


def log_beta_hump(a: Array, b: Array, u: Array) -> Array:
    """The log density of u, the log of a beta value's odds over a/b."""
    p, q = a / (a + b), b / (a + b)
    return floats(log_beta_kernel(a, b, p, q) - (a + b) * np.log1p(q * np.expm1(-p * u) + p * np.expm1(q * u)))
