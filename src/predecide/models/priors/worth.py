"""How much data a weighted mixture of conjugate priors is worth, by matching its spread."""

import numpy as np
from scipy import special

from predecide.core.arrays import Array, ignore_float_errors
from predecide.distributions.families.continuous import Gamma
from predecide.distributions.mixed import Mixed


def _variance(weights: Array, means: Array, variances: Array) -> float:
    return float(weights @ (variances + (means - weights @ means) ** 2))


@ignore_float_errors
def of_betas(weights: Array, a: Array, b: Array) -> float:
    sizes, means = a + b, a / (a + b)
    if len(weights) == 1:
        return float(sizes[0])
    mean = float(weights @ means)
    return mean * (1 - mean) / _variance(weights, means, means * (1 - means) / (sizes + 1)) - 1


@ignore_float_errors
def of_gammas(weights: Array, shapes: Array, rates: Array) -> float:
    if len(weights) == 1:
        return float(rates[0])
    spread = _variance(weights, special.digamma(shapes) - np.log(rates), special.zeta(2, shapes))
    return float(1 / (Mixed(tuple(map(Gamma, shapes, rates)), tuple(weights)).ppf(0.5) * spread))


@ignore_float_errors
def of_normals(weights: Array, means: Array, sds: Array, sizes: Array) -> float:
    return float(weights @ sds**2 / _variance(weights, means, sds**2 / sizes))
