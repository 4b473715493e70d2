"""Neyman's smooth test: whether rows' predictive ranks are spread evenly, as they are under the right family."""

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from predecide.core.arrays import Array, Index, Pair, floats
from predecide.numerics.legendre import gauss_rule

DEGREE = 4


def misfit_p(tails: Pair, copies: Array, codes: Index, groups: int) -> Array:
    """For each group, the p-value from its rows' chances of a value at most, and at least, their own.

    The rank of a count or a censored row is known only to lie in a stretch, over which each polynomial is averaged.
    That, and having fitted the parameters, make the test somewhat cautious.
    """
    known = ~np.isnan(tails[0] + tails[1])
    low, high, copies, codes = 1 - 2 * tails[1][known], 2 * tails[0][known] - 1, copies[known], codes[known]
    rule = gauss_rule(3)
    ranks = low + (high - low) * rule.nodes[:, None]
    scores = np.tensordot(rule.weights, legendre.legvander(ranks, DEGREE), 1) * np.sqrt(2 * np.arange(DEGREE + 1) + 1)
    n, *sums = (np.bincount(codes, copies * each, groups) for each in scores.T)
    return floats(special.chdtrc(DEGREE, np.sum(np.square(sums), axis=0) / n))
