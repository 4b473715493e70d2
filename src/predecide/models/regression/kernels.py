"""Closed forms for the likelihoods that are fitted most often, and their derivatives."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Pair, floats, patched
from predecide.inference.family import Family, Kernel, Observed, Theta
from predecide.numerics.differences import Derivatives
from predecide.numerics.pieces import interpolation
from predecide.numerics.special import log_gamma_kernel, log_normal_cdf, log_rising, softplus

MOST_FACTORS, KNOTS = 200, 20


@cache
def _knots_and_sums() -> Pair:
    """For each count, weights at the knots that give Σ f(j) over 0 < j < count, if f is smooth in log j.

    This is Chebyshev interpolation, and for f = log(1 + d·j) it is good to 1e-9 whatever d is.
    """
    half = np.log(MOST_FACTORS) / 2
    knots, weights = interpolation(np.log(np.arange(1, MOST_FACTORS)) / half - 1, KNOTS)
    return np.exp(half * (knots + 1)), np.vstack([np.zeros((2, KNOTS)), np.cumsum(weights, axis=0)])


class LogisticKernel(Kernel):
    def values(self, theta: Theta) -> Array:
        return floats(self.rows.low * theta[0] - self.rows.size * softplus(theta[0]))

    def total(self, theta: Theta, count: Array) -> Array:
        """Several times faster, unless the odds overflow."""
        logs = np.exp(theta[0])
        logs += 1
        np.log(logs, out=logs)
        found = floats(theta[0] @ (count * self.rows.low).mT - logs @ (count * self.rows.size).mT)[..., 0]
        return found if np.isfinite(found).all() else super().total(theta, count)

    def derivatives(self, theta: Theta, scales: Theta) -> Derivatives:
        rate = 1 / (1 + np.exp(-theta[0]))
        mean = self.rows.size * rate
        return Derivatives([self.rows.low - mean], {(0, 0): mean * (rate - 1)})


class PoissonKernel(Kernel):
    def values(self, theta: Theta) -> Array:
        return floats(self.rows.low * theta[0] - self.rows.size * np.exp(theta[0]))

    def derivatives(self, theta: Theta, scales: Theta) -> Derivatives:
        mean = self.rows.size * np.exp(theta[0])
        return Derivatives([self.rows.low - mean], {(0, 0): -mean})


class NegativeBinomialKernel(Kernel):
    @cached_property
    def _distinct(self) -> tuple[Array, Index]:
        counts, places = np.unique(self.rows.low, return_inverse=True)
        return counts, places.reshape(self.rows.low.shape)

    def values(self, theta: Theta) -> Array:
        (counts, places), events, size = self._distinct, self.rows.low, np.exp(-np.maximum(theta[1], -40))
        is_shared = (
            size.shape[-1] == 1 and len(counts) < events.shape[-1]
        )  # the gamma functions then need only the different counts
        own = counts if is_shared else events
        rising = log_rising(size, own) - own * np.log(size)
        if is_shared:
            rising = rising[0][:, places[0, 0]] if len(places) == 1 else np.take_along_axis(rising, places, axis=-1)
        return floats(rising + events * theta[0] - (events + size) * np.log1p(self.rows.size * np.exp(theta[0]) / size))

    def total(self, theta: Theta, count: Array) -> Array:
        """For small counts the gamma functions are short products, whose logs a group takes from a few knots."""
        events, dispersion = self.rows.low, np.exp(np.maximum(theta[1], -40))
        if dispersion.shape[-1] > 1 or events.max() > MOST_FACTORS or theta[0].shape[1] < KNOTS:
            return super().total(theta, count)
        knots, sums = _knots_and_sums()
        weights = count @ sums[events[:, 0].astype(np.intp)]
        found = (weights @ np.log1p(knots[:, None] * dispersion.mT)).mT + theta[0] @ (count * events).mT
        logs = np.exp(theta[0])
        logs *= dispersion
        logs *= self.rows.size
        np.log1p(logs, out=logs)
        return floats(found - logs @ (count * events).mT - logs @ count.mT / dispersion)[..., 0]


@dataclass(frozen=True, eq=False)
class WeibullKernel(Kernel):
    """For rows that are exact or still running. The shape is `known`, or else the second parameter."""

    known: Array | None

    @classmethod
    def of(cls, family: Family, rows: Observed, entry: Array | None, known: Array | None) -> Kernel | None:
        return cls(family, rows, entry, known) if np.all((rows.low == rows.high) | (rows.high == np.inf)) else None

    @cached_property
    def _data(self) -> Pair:
        return np.log(np.maximum(self.rows.low, 1e-300)), floats(self.rows.low == self.rows.high)

    def _shape(self, theta: Theta) -> Array:
        return np.exp(theta[1]) if self.known is None else self.known

    def values(self, theta: Theta) -> Array:
        (log_time, failed), shape = self._data, self._shape(theta)
        z = shape * (log_time - theta[0])
        found = failed * (z + np.log(shape)) - np.exp(z)
        return floats(found if self.entry is None else found + np.exp(shape * (np.log(self.entry) - theta[0])))

    def derivatives(self, theta: Theta, scales: Theta) -> Derivatives:
        if self.entry is not None:
            return super().derivatives(theta, scales)
        (log_time, failed), shape = self._data, self._shape(theta)
        z = shape * (log_time - theta[0])
        hazard = np.exp(z)
        surplus = hazard - failed
        if self.known is not None:
            return Derivatives([shape * surplus], {(0, 0): -(shape**2) * hazard})
        mixed = surplus + z * hazard
        hessian = {(0, 0): -(shape**2) * hazard, (0, 1): shape * mixed, (1, 1): -z * mixed}
        return Derivatives([shape * surplus, failed - z * surplus], hessian)


@dataclass(frozen=True, eq=False)
class NormalKernel(Kernel):
    """With an unknown sd, for rows that are exact or have one limit. `ends` are on the normal scale."""

    ends: Pair

    @classmethod
    def of(cls, family: Family, rows: Observed, entry: Array | None, *, on_logs: bool = False) -> Kernel | None:
        low, high = (np.log(np.maximum(end, 0)) if on_logs else end for end in rows[:2])
        suits = entry is None and np.all((low == high) | (np.isinf(low) != np.isinf(high)))
        return cls(family, rows, entry, (low, high)) if suits else None

    @cached_property
    def _data(self) -> Pair:
        """Each row's value or limit, and the side on which the value lies: 1 below, -1 above, 0 if exact."""
        low, high = self.ends
        return np.where(np.isfinite(low), low, high), floats(np.isfinite(high)) - np.isfinite(low)

    def values(self, theta: Theta) -> Array:
        point, side = self._data
        z = (point - theta[0]) * np.exp(-theta[1])
        found = -z * z / 2 - theta[1]
        if side.any():
            censored = np.broadcast_to(side != 0, z.shape)
            found[censored] = log_normal_cdf((side * z)[censored])
        return floats(found)

    def derivatives(self, theta: Theta, scales: Theta) -> Derivatives:
        (point, side), precision = self._data, np.exp(-theta[1])
        z = (point - theta[0]) * precision
        first, second = -z, -np.ones_like(z)  # in z
        if side.any():
            mills = side * np.sqrt(2 / np.pi) / special.erfcx(-side * z / np.sqrt(2))
            first, second = np.where(side == 0, first, mills), np.where(side == 0, second, -mills * (z + mills))
        mixed = first + z * second
        hessian = {(0, 0): precision**2 * second, (0, 1): precision * mixed, (1, 1): z * mixed}
        return Derivatives([-precision * first, -z * first - (side == 0)], hessian)


class GammaKernel(Kernel):
    """With an unknown shape. Only censored rows pay for the incomplete gamma function."""

    @cached_property
    def _logs(self) -> Array:
        return np.log(self.rows.low)

    def values(self, theta: Theta) -> Array:
        gap, shape = self._logs - theta[0], np.exp(theta[1])
        found = floats(log_gamma_kernel(shape, shape) + shape * (gap - np.expm1(gap)))
        return patched(found, self.rows.low != self.rows.high, self._censored, *theta, self.rows.low, self.rows.high)

    def _censored(self, log_mean: Array, log_shape: Array, low: Array, high: Array) -> Array:
        return self.family.log_likelihood([log_mean, log_shape], Observed(low, high, floats(1)))
