"""Expectations from a density, for families whose quantiles cost fifty times as much.

On a logarithmic scale each has one hump at 0, with no pole and with tails that fall at least exponentially.
"""

from abc import abstractmethod

import numpy as np

from predecide.core.arrays import Array, Pair, Shape, floats
from predecide.distributions.pearson import Pearson
from predecide.numerics.quadrature import integrate
from predecide.numerics.roots import Function
from predecide.numerics.special import log_beta_kernel, log_gamma_kernel

WIDTHS = (-np.inf, -50.0, -10.0, -4.0, 0.0, 4.0, 10.0, 50.0, np.inf)
LAST_LOG = 700.0
LEAST_SHAPE = 0.25  # with less, mass that matters lies beyond the last logarithm


class Unrolled(Pearson):
    @abstractmethod
    def unrolled(self, x: Array) -> Array:
        """Where a value in the support lies on that scale."""

    @abstractmethod
    def rolled(self, u: Array) -> Pair:
        """The value at a point of that scale, and the log density of the point."""

    @abstractmethod
    def least_shape(self) -> Array:
        """The rate at which the slower tail falls."""

    def integral(self, function: Function, limits: Pair, scores: Pair, shape: Shape) -> Array:
        rate = self.least_shape()
        if np.any(rate < LEAST_SHAPE):
            return super().integral(function, limits, scores, shape)
        start, stop = (np.clip(self.unrolled(np.clip(end, *self.support())), -LAST_LOG, LAST_LOG) for end in limits)
        stop, width = np.maximum(start, stop), np.sqrt(1 + rate) / rate

        def integrand(u: Array) -> Array:
            x, log_density = self.rolled(u)
            return np.where(log_density < -LAST_LOG, 0, function(x) * np.exp(log_density))

        return integrate(integrand, [np.clip(steps * width, start, stop) for steps in WIDTHS], shape)


def log_gamma_hump(shape: Array, u: Array) -> Array:
    """The log density of u, the log of a gamma value over its mean."""
    return log_gamma_kernel(shape, shape) - shape * (np.expm1(u) - u)


def log_beta_hump(a: Array, b: Array, u: Array) -> Array:
    """The log density of u, the log of a beta value's odds over a/b."""
    p, q = a / (a + b), b / (a + b)
    return floats(log_beta_kernel(a, b, p, q) - (a + b) * np.log1p(q * np.expm1(-p * u) + p * np.expm1(q * u)))
