"""Successes that vary more between rows than binomial ones do."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from predecide.core.arrays import Array, floats, ignore_float_errors, patched
from predecide.data.rows import Role, Rows
from predecide.data.summaries.counted import Counted
from predecide.data.summaries.summary import Events
from predecide.distributions.law import Law
from predecide.inference.family import Kernel, Observed, Theta
from predecide.inference.population import Population
from predecide.models.families.binomial import Binomial
from predecide.models.families.negative_binomial import LEAST_LOG_DISPERSION, DispersedModel
from predecide.numerics.special import log_rising
from predecide.present import words


@dataclass(frozen=True)
class BetaBinomial(DispersedModel):
    """Successes in `trials=`, at a rate that differs from row to row. `posterior` takes "rate" and "dispersion".

    The dispersion is the correlation between two trials of one row, so 0 is `Binomial`. `predict()` is one trial, and
    `predict_total(m)` is one new row of m trials. `fit` also takes `counts`.

    Examples:
        >>> fit = pre.BetaBinomial().fit([2, 9, 4, 15, 1, 7, 12, 3], trials=[40, 52, 61, 48, 35, 70, 55, 44])
        >>> round(fit.predict_total(50).probability(above=15), 3)
        0.089
    """

    roles: ClassVar[Mapping[str, Role]] = Binomial.roles
    value_noun: ClassVar[str] = Binomial.value_noun
    plain: ClassVar[str] = "Binomial"

    @property
    def links(self) -> Mapping[str, str]:
        return {"rate": "logit", "dispersion": "logit"}

    def kernel(self, rows: Observed, entry: Array | None) -> Kernel | None:
        return _BetaBinomialKernel(self, rows, entry)

    def law(self, theta: Theta, size: Array) -> Law:
        from predecide.distributions.families.long_beta_binomial import LongBetaBinomial

        worth = np.exp(-np.maximum(theta[1], LEAST_LOG_DISPERSION))
        return LongBetaBinomial(size, worth * special.expit(theta[0]), worth * special.expit(-theta[0]))

    def log_prior_of_first(self, theta: Theta) -> Array:
        return Binomial().log_prior_of_first(theta)

    def log_prior_of_rest(self, theta: Theta) -> Array:
        """Uniform in the root of the dispersion."""
        return floats(special.log_expit(theta[1]) / 2 + special.log_expit(-theta[1]))

    def summarise(self, rows: Rows) -> Counted:
        Binomial().summarise(rows)  # for its checks
        return Counted.from_rows(rows)

    @ignore_float_errors
    def population(self, summary: Counted) -> Population:
        from predecide.models.families.beta_binomial_grid import BetaMixedLikelihood, BetaMixedPopulation

        return BetaMixedPopulation(BetaMixedLikelihood(summary), self)

    def describe_data(self, summary: Counted) -> str:
        successes, trials = summary.total(summary.events), summary.total(summary.exposure)
        return (
            f"{Binomial().describe_data(Events(successes, trials, trials))}, in {words.counted(summary.n.sum(), 'row')}"
        )

    def describe_next(self, m: str) -> str:
        return f"the next {m} trials (each in a row of its own)"

    def describe_span(self, m: str) -> str:
        return f"the next row of {m} trials"


class _BetaBinomialKernel(Kernel):
    def values(self, theta: Theta) -> Array:
        events, trials, worth = self.rows.low, self.rows.size, np.exp(-np.maximum(theta[1], LEAST_LOG_DISPERSION))
        odds = np.exp(np.clip(theta[0], -300, 300))
        b = worth / (1 + odds)
        return floats(_quick_rising(b * odds, events) + _quick_rising(b, trials - events) - log_rising(worth, trials))


def _quick_rising(a: Array, k: Array) -> Array:
    """As `log_rising`, by a plain difference where that keeps its digits."""
    return patched(special.gammaln(a + k) - special.gammaln(a), a + k > 1e4, log_rising, a, k)
