"""Special functions that keep their digits at shapes of 10⁹ and in far tails, where SciPy's lose them."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, Real, floats, patched
from predecide.numerics.threads import elementwise

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
MANY_T, MOST_FITTED_DF = 1000, 100

_ATANH_SERIES = 2 / np.arange(23.0, 2, -2)
_EXP_SERIES = 1 / np.array([5040.0, 720, 120, 24, 6, 2])
_STIRLING_SERIES = np.array([-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12])


def _horner(coefficients: Array, x: Array) -> Array:
    total = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        total *= x
        total += coefficient
    return floats(total)


def softplus(x: Real) -> Array:
    """log(1 + eˣ), twice as fast as NumPy's `logaddexp`."""
    return floats(np.log1p(np.exp(-np.abs(x))) + np.maximum(x, 0))


def deviance(x: Real, mean: Real) -> Array:
    """x·log(x/mean) + mean − x for x > 0, without the cancellation near x = mean."""
    excess = floats(mean - x) / x
    r = excess / (2 + excess)
    near = r * (excess - r * r * _horner(_ATANH_SERIES, r * r))
    far = excess - np.log(mean / floats(x))
    return x * np.where(np.abs(excess) < 0.3, near, np.where(excess == np.inf, np.inf, far))


def stirling_error(a: Real) -> Array:
    """log Γ(a + 1) less Stirling's approximation of it."""
    inverse = 1 / floats(a)
    small = inverse > 1 / 15
    if small.all():
        return _stirling_difference(a)
    return patched(inverse * _horner(_STIRLING_SERIES, inverse * inverse), small, _stirling_difference, a)


def _stirling_difference(a: Real) -> Array:
    return floats(special.gammaln(a + 1) - (a + 0.5) * np.log(a) + a - LOG_ROOT_TWO_PI)


def log_gamma_kernel(a: Real, x: Real) -> Array:
    """log(xᵃ·e⁻ˣ / Γ(a)), in Loader's saddle-point form."""
    return floats(0.5 * np.log(a) - LOG_ROOT_TWO_PI - stirling_error(a) - deviance(a, x))


def log_beta_kernel(a: Real, b: Real, x: Real, y: Real) -> Array:
    """log(xᵃ·yᵇ / B(a, b)), where y = 1 − x is passed to keep its digits."""
    n = a + b
    constant = 0.5 * np.log(a / n * b) - LOG_ROOT_TWO_PI + stirling_error(n) - stirling_error(a) - stirling_error(b)
    return floats(constant - deviance(a, n * x) - deviance(b, n * y))


def log_rising(a: Real, k: Real) -> Array:
    """log Γ(a + k) − log Γ(a), for positive a and a + k."""
    end = a + k
    return floats((a - 0.5) * np.log1p(k / floats(a)) + k * (np.log(end) - 1) + stirling_error(end) - stirling_error(a))


def beta_below(a: Real, b: Real, x: Real, y: Real) -> Array:
    """The regularised incomplete beta function at x, where y = 1 − x. Swap both pairs for the upper tail."""
    # The slow complement is used only where rounding x would cost digits that y has.
    rounded = ((floats(y) < 1e-4) | ((floats(y) < 0.5) & (floats(a) > 1e5))) & (1 - floats(x) != y)
    found = patched(elementwise(special.betainc, a, b, x), rounded, special.betaincc, b, a, y)
    return patched(found, (found < 1e-240) & (floats(b) <= 40) & (floats(x) > 0), _far_beta_below, a, b, x, y)


def _far_beta_below(a: Array, b: Array, x: Array, y: Array) -> Array:
    """A hypergeometric series, for where SciPy lets xᵃ underflow. Each term is under a tenth of the last."""
    series = np.ones_like(a)
    for k in range(14, 0, -1):
        series = 1 + series * (b - k) / (a + k) * x / y
    return floats(np.exp(log_beta_kernel(a, b, x, y) - np.log(a * y)) * series)


def both_tails(tail: Callable[..., Array], low: Mask, lower: Sequence[Real], upper: Sequence[Real]) -> Pair:
    """`tail(*lower)` and `tail(*upper)`, which sum to 1, mostly at the price of one. `low` guesses the smaller."""

    def of_side(is_lower: Mask | Array, *both: Real) -> Array:
        return tail(*(np.where(is_lower, *pair) for pair in zip(both[: len(lower)], both[len(lower) :], strict=True)))

    near = of_side(low, *lower, *upper)
    far = patched(1 - near, near > 0.9, of_side, floats(~low), *lower, *upper)
    return np.where(low, near, far), np.where(low, far, near)


def beta_tails(a: Real, b: Real, x: Real, y: Real) -> Pair:
    return both_tails(beta_below, floats(x * b) <= y * a, (a, b, x, y), (b, a, y, x))


def _beyond_scipy(a: Real, x: Real) -> Mask:
    """SciPy's incomplete gamma function is wrong from 4.5 sd below a large shape: by 40% at 10⁸."""
    return np.asarray((floats(a) > 5e4) & (x < a - 4 * np.sqrt(a)) & (floats(x) > 0))


def _temme_below(a: Array, x: Array) -> Array:
    """Two terms of Temme's uniform expansion."""
    exponent, gap = deviance(a, x), (x - a) / a
    eta = -np.sqrt(2 * exponent / a)
    series = 1 / gap - 1 / eta + (eta**-3 - gap**-3 - gap**-2 - 1 / (12 * gap)) / a
    return floats(special.ndtr(eta * np.sqrt(a)) - np.exp(-exponent) / np.sqrt(2 * np.pi * a) * series)


def gamma_tails(a: Real, x: Real) -> Pair:
    """Both regularised incomplete gamma functions. At a small shape, SciPy's upper one is up to 70 times slower."""
    below = patched(elementwise(special.gammainc, a, x), _beyond_scipy(a, x), _temme_below, a, x)
    return below, patched(1 - below, below > 0.995, partial(elementwise, special.gammaincc), a, x)


def t_above(df: Array, t: Array) -> Array:
    """The upper tail of Student's t, for t ≥ 0. For many values at one `df`, a fitted series is five times quicker."""
    if not df.ndim and t.size >= 100 and df <= 20 and df % 2 == 0:  # a short sum is quicker still
        half, root = int(df) // 2, np.sqrt(df + t * t)
        p = df / (2 * root * (root + t))  # the tail is that of Beta(df/2, df/2) below p
        terms = floats([0, *(math.comb(half - 1 + j, j) for j in reversed(range(half)))])
        return floats(p**half * _horner(terms, 1 - p))
    if t.size < MANY_T or not 1 <= df.min() == df.max() <= MOST_FITTED_DF:
        return patched(elementwise(special.stdtr, df, -t), t > 1e150, _t_far_above, df, t)
    return elementwise(partial(_fitted_t_above, float(df.min())), t + 0 * df)


def _fitted_t_above(df: float, t: Array) -> Array:
    """The tail is (df / (df + t²))^(df/2) times a smooth function of t / √(df + t²), which lies from 0 to 1."""
    root = np.sqrt(df + t * t)
    found = (np.sqrt(df) / root) ** df * _horner(_t_series(df), 2 * t / root - 1)
    return patched(np.where(t == 0, 0.5, np.minimum(found, 0.5)), t > 1e150, _t_far_above, df, t)


@lru_cache(maxsize=64)
def _t_series(df: float) -> Array:
    position = chebyshev.chebpts1(int(20 + 1.8 * math.sqrt(df)))
    sine = (1 + position) / 2
    squared = (1 - sine) * (1 + sine)
    smooth = special.stdtr(df, -sine * np.sqrt(df / squared)) / squared ** (df / 2)
    return floats(chebyshev.cheb2poly(chebyshev.chebfit(position, smooth, len(position) - 1))[::-1])


def _t_far_above(df: Array, t: Array) -> Array:
    """SciPy squares t, which overflows. So far out, the tail is a pure power."""
    return floats(np.exp(df * np.log(np.sqrt(df) / t) - special.betaln(df / 2, 0.5)) / df)


def exp_remainder(x: Real) -> Array:
    """eˣ − 1 − x, without the cancellation near 0."""
    x = floats(x)
    return np.where(np.abs(x) < 0.01, x * x * _horner(_EXP_SERIES, x), np.expm1(x) - x)


def mass_between(low: Pair, high: Pair) -> Array:
    """The mass between two points, from both tails at each, subtracting in the tail that keeps the digits."""
    return floats(np.maximum(np.where(low[1] < high[0], low[1] - high[1], high[0] - low[0]), 0))


def normal_score(below: Array, above: Array) -> Array:
    """The standard normal quantile that has these two tails."""
    return floats(np.copysign(special.ndtri(np.minimum(below, above)), below - above))


def normal_tails(score: Array) -> Pair:
    """The two tails of the standard normal law at a score, at the price of one."""
    small = special.ndtr(-np.abs(score))
    return np.where(score < 0, small, 1 - small), np.where(score < 0, 1 - small, small)


def log_normal_cdf(score: Array) -> Array:
    """For a likelihood, which needs no digits of a logarithm near 0. It is nearly twice as fast as `log_ndtr`."""
    return patched(np.log(special.ndtr(score)), score < -30, special.log_ndtr, score)


def score_of_tail(tail: Array, upper: Mask) -> Array:
    """The standard normal quantile that has this tail above it where `upper` holds, and elsewhere below it."""
    return floats(np.where(upper, -1, 1) * special.ndtri(tail))
