"""The slopes of gamma and negative binomial likelihoods in their shapes, without cancellation at large shapes."""

import numpy as np
from scipy import special

from predecide.core.arrays import Array, patched
from predecide.numerics.special import deviance


def rising_shortfall(shape: Array, count: Array) -> Array:
    """Σ i / (shape + i) over i below `count`. As a difference of digammas it is all rounding at large shapes."""
    return deviance(shape, shape + count) - shape * (digamma_error(shape + count) - digamma_error(shape))


def digamma_error(x: Array) -> Array:
    """ψ(x) − log x."""
    square = 1 / (x * x)
    series = -0.5 / x - square * (1 / 12 - square * (1 / 120 - square * (1 / 252 - square / 240)))
    return patched(series, x < 30, lambda x: special.digamma(x) - np.log(x), x)
