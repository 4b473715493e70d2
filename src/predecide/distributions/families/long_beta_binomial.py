"""The beta-binomial law for thousands of entries at once, each with up to billions of trials.

At most k trials succeed if the chance is below the (k + 1)-th smallest of as many uniform values. Both are beta.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Pair, floats, patched
from predecide.distributions.families.discrete import BetaBinomial, _beta_binomial_cdf
from predecide.numerics.ladder import normal_rule
from predecide.numerics.special import LOG_ROOT_TWO_PI, beta_below, both_tails, log_beta_kernel

MOST_SUMMED = 500  # masses in a tail


@dataclass(frozen=True, eq=False)
class LongBetaBinomial(BetaBinomial):
    def tails_at(self, k: Array) -> Pair:
        m, a, b = self.trials, self.a, self.b
        return both_tails(_at_most, k + 0.5 < self.mean(), (m, a, b, k), (m, b, a, m - k - 1))


def _at_most(m: Array, a: Array, b: Array, k: Array) -> Array:
    """The short side of k gives the long one too, unless that leaves it too few digits."""
    found = patched(np.nan + m + a + b + k, np.minimum(k, m - k) > MOST_SUMMED, _beta_is_less, a, b, k + 1, m - k)
    rest = patched(np.nan, (m - k <= MOST_SUMMED) & (k > MOST_SUMMED), _beta_binomial_cdf, m, b, a, m - k - 1)
    found = np.where(rest < 1 - 1e-5, 1 - rest, found)
    return patched(found, np.isnan(found) & (k >= 0), _beta_binomial_cdf, m, a, b, k)


def _beta_is_less(a: Array, b: Array, c: Array, d: Array) -> Array:
    """P(Beta(a, b) < Beta(c, d)), by a rule over the logit of the narrower, which must be nearly normal."""
    swap = 1 / a + 1 / b < 1 / c + 1 / d
    a, b, c, d = np.where(swap, [d, c, b, a], [a, b, c, d])
    nodes, weights = normal_rule(20)
    sd = np.sqrt(1 / c + 1 / d)
    logit = np.log(np.maximum(c / d, (a + c) / (b + d))) + sd * nodes  # a small chance comes from where the two meet
    p, q = special.expit(logit), special.expit(-logit)
    density = np.exp(log_beta_kernel(c, d, p, q) + nodes**2 / 2 + LOG_ROOT_TWO_PI)
    return floats(np.minimum(sd * (weights * density * beta_below(a, b, p, q)).sum(axis=0), 1))
