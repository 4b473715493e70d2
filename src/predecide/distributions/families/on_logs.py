"""The laws of the logarithms of gamma variables and of their ratios, which hold where the variables underflow."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, floats, patched
from predecide.distributions.families.continuous import Gamma
from predecide.distributions.law import Law
from predecide.numerics.special import (
    beta_tails,
    exp_remainder,
    gamma_tails,
    log_beta_kernel,
    log_gamma_kernel,
    log_rising,
)

UNDERFLOW = -600.0  # a logarithm below which only the first term of a series counts
NEARLY_NORMAL = 1e10  # a shape past which the incomplete beta function is slow, and no better than a series


def log_one_less(log_x: Array) -> Array:
    """log(1 − x), from log x."""
    return np.where(log_x > -0.7, np.log(-np.expm1(log_x)), np.log1p(-np.exp(log_x)))


def log_failed(log_hazard: Array) -> Array:
    """The log chance of failing under a cumulative hazard, from its logarithm."""
    return np.where(log_hazard < UNDERFLOW, log_hazard, log_one_less(-np.exp(log_hazard)))


def _log_power_mean(shape: Array, power: Array) -> Array:
    """log E[Gᵖ] − p·E[log G] for a gamma variable G."""
    return np.where(shape + power <= 0, np.inf, log_rising(shape, power) - power * special.digamma(shape))


@dataclass(frozen=True, eq=False)
class LogGamma(Law):
    """`loc` + `scale`·log(G/α), where G is Gamma(α, 1)."""

    alpha: Array
    loc: Array
    scale: Array

    def _standard(self, x: Array) -> Array:
        return (x - self.loc) / self.scale

    def tails(self, x: Array) -> Pair:
        log_g = self._standard(x) + np.log(self.alpha)
        below, above = gamma_tails(self.alpha, self.alpha * np.exp(self._standard(x)))
        if not np.any(tiny := log_g < UNDERFLOW):
            return below, above
        first_term = self.alpha * log_g - special.gammaln(self.alpha + 1)
        return np.where(tiny, np.exp(first_term), below), np.where(tiny, -np.expm1(first_term), above)

    def log_tail(self, x: Array, upper: Mask) -> Array:
        below, above = self.tails(x)
        near, far = np.where(upper, above, below), np.where(upper, below, above)
        found = np.where(near < 0.5, np.log(near), np.log1p(-far))
        return patched(found, found < UNDERFLOW, _far_log_tail, self.alpha, self._standard(x))

    def logpdf(self, x: Array) -> Array:
        z = np.clip(self._standard(x), -1e300, 1e300)
        return floats(log_gamma_kernel(self.alpha, self.alpha) - self.alpha * exp_remainder(z) - np.log(self.scale))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        log_g = (np.where(upper, np.log1p(-tail), np.log(tail)) + special.gammaln(self.alpha + 1)) / self.alpha
        log_g = patched(log_g, log_g > -40, _log_gamma_quantile, self.alpha, tail, floats(upper))
        return floats(self.loc + self.scale * (log_g - np.log(self.alpha)))

    def mean(self) -> Array:
        return floats(self.loc + self.scale * (special.digamma(self.alpha) - np.log(self.alpha)))

    def rough_location_scale(self) -> Pair:
        return self.mean(), self.scale * np.sqrt(1 + 1 / self.alpha) / np.sqrt(self.alpha)

    def cumulant(self, a: Array) -> Array:
        return _log_power_mean(self.alpha, a * self.scale)


def _log_gamma_quantile(alpha: Array, tail: Array, upper: Array) -> Array:
    return np.log(Gamma(alpha, floats(1)).inner_quantile(tail, upper > 0))


def _far_log_tail(alpha: Array, z: Array) -> Array:
    """The start of the continued fraction, for a tail that underflows."""
    g = alpha * np.exp(z)
    slope = np.where(z > 0, g - alpha + 1 + (alpha - 1) / (g - alpha + 3), alpha - g * alpha / (alpha + 1))
    return np.where(g == np.inf, -np.inf, LogGamma(alpha, floats(0), floats(1)).logpdf(z) - np.log(slope))


@dataclass(frozen=True, eq=False)
class LogExponential(LogGamma):
    """The case α = 1, in closed form: the logarithm of a Weibull variable."""

    def tails(self, x: Array) -> Pair:
        hazard = np.exp(self._standard(x))
        return -np.expm1(-hazard), np.exp(-hazard)

    def log_tail(self, x: Array, upper: Mask) -> Array:
        z = self._standard(x)
        return patched(-np.exp(z), ~upper, log_failed, z)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return floats(self.loc + self.scale * np.log(-np.where(upper, np.log(tail), np.log1p(-tail))))


@dataclass(frozen=True, eq=False)
class LogBetaPrime(Law):
    """`loc` + `scale`·log(G/H), for independent gamma variables of shapes `a` and `b`."""

    a: Array
    b: Array
    loc: Array
    scale: Array

    def tails(self, x: Array) -> Pair:
        z, huge = (x - self.loc) / self.scale, np.minimum(self.a, self.b) > NEARLY_NORMAL
        below, above = beta_tails(np.where(huge, np.nan, self.a), self.b, special.expit(z), special.expit(-z))
        if np.any(huge):
            score = self._skewed_score(z)
            below, above = np.where(huge, special.ndtr(score), below), np.where(huge, special.ndtr(-score), above)
        if not np.any(far := np.abs(z) > -UNDERFLOW):
            return below, above
        shape = np.where(z < 0, self.a, self.b)
        first_term = -shape * np.abs(z) - np.log(shape) - special.betaln(self.a, self.b)
        near, rest = np.exp(first_term), -np.expm1(first_term)
        return np.where(far, np.where(z < 0, near, rest), below), np.where(far, np.where(z < 0, rest, near), above)

    def _skewed_score(self, z: Array) -> Array:
        """The first term of Cornish and Fisher's expansion."""
        sd = np.sqrt(1 / self.a + 1 / self.b)
        steps = np.clip((z - np.log(self.a / self.b)) / sd, -50, 50)
        return floats(steps + (1 / self.a - 1 / self.b) / sd * (steps * steps + 2) / 6)

    def logpdf(self, x: Array) -> Array:
        z = (x - self.loc) / self.scale
        kernel = self.a * special.log_expit(z) + self.b * special.log_expit(-z)
        found = kernel - special.betaln(self.a, self.b)
        large = (np.maximum(self.a, self.b) > 1000) & (np.abs(z) < -UNDERFLOW)  # where those two terms cancel
        return floats(patched(found, large, _log_kernel, self.a, self.b, z) - np.log(self.scale))

    def mean(self) -> Array:
        return floats(self.loc + self.scale * (special.digamma(self.a) - special.digamma(self.b)))

    def rough_location_scale(self) -> Pair:
        return self.mean(), self.scale * np.sqrt((1 + 1 / self.a) / self.a + (1 + 1 / self.b) / self.b)

    def cumulant(self, a: Array) -> Array:
        return _log_power_mean(self.a, a * self.scale) + _log_power_mean(self.b, -a * self.scale)


def _log_kernel(a: Array, b: Array, z: Array) -> Array:
    return log_beta_kernel(a, b, special.expit(z), special.expit(-z))


@dataclass(frozen=True, eq=False)
class LogLomax(LogBetaPrime):
    """The case a = 1, in closed form."""

    def tails(self, x: Array) -> Pair:
        log_above = self.b * special.log_expit((self.loc - x) / self.scale)
        return -np.expm1(log_above), np.exp(log_above)
