"""How far each row lies from what the others predict (Geisser 4.6)."""

from typing import NamedTuple

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Real, floats, patched
from predecide.distributions.families.continuous import StudentT
from predecide.numerics.special import log_beta_kernel

UNDERFLOWS = 1e-290
MANY_DF, SLIGHT_GAIN = 1000, 0.01  # within these, Hill's series is right to rounding


class Discordancy(NamedTuple):
    title: str  # what the statistic is
    statistic: Array
    log_p: Array
    oddness: Array  # the greatest marks the row to test


def by_t(t: Array, df: Array) -> Discordancy:
    def exactly(size: Array, df: Array) -> Array:
        return StudentT(df, floats(0), floats(1)).cdf(-size)

    size, gain = np.abs(t), t * t / df
    tail = patched(special.ndtr(-_hill_score(gain, df)), (df < MANY_DF) | (gain > SLIGHT_GAIN), exactly, size, df)
    return Discordancy("t", t, log_f_tail(2 * tail, gain, 1, df), size)


def _hill_score(gain: Array, df: Array) -> Array:
    """The z that has the tail of t = √(gain·df), by Hill's series. It is far quicker than the t tail itself."""
    square, divisor = (df - 0.5) * np.log1p(gain), 48 * (df - 0.5) ** 2
    second = (((0.4 * square + 3.3) * square + 24) * square + 85.5) / divisor
    return floats(np.sqrt(square) * (1 + (square + 3 - second) / divisor))


def log_f_tail(p: Array, gain: Array, k: Real, df: Array) -> Array:
    """The log of p, the upper tail of F = gain·df/k. Where p underflows, the start of its continued fraction."""

    def far(gain: Array, a: Array, b: Array) -> Array:
        x, y = 1 / (1 + gain), 1 / (1 + 1 / gain)
        second = (b - 1) * x / ((a + 1) * (a + 2))
        third = (a + 1) * (a + b + 1) * x / ((a + 2) * (a + 3))
        fraction = 1 - (a + b) * x / (a + 1) / (1 + second / (1 - third))
        return np.where(gain == np.inf, -np.inf, log_beta_kernel(a, b, x, y) - np.log(a * fraction))

    return patched(np.log(p), p < UNDERFLOWS, far, gain, df / 2, k / 2)


def any_of_n(n: Array, chance: Array) -> Array:
    return floats(-np.expm1(n * np.log1p(-np.minimum(chance, 1))))
