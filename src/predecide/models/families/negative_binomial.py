"""Counts that vary more than Poisson counts do."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask, floats, ignore_float_errors
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.counted import Counted
from predecide.distributions.families import discrete
from predecide.distributions.law import Law
from predecide.inference.family import Kernel, Observed, Theta
from predecide.inference.population import Population
from predecide.models.families.poisson import Poisson
from predecide.models.families.rates import rate_from_log, require_exposure
from predecide.models.fit import Fit
from predecide.models.one_sample import OneSample
from predecide.numerics.special import softplus
from predecide.present import words

LEAST_LOG_DISPERSION = -40.0


@dataclass(frozen=True)
class DispersedModel(OneSample):
    """A model in which each row has a rate of its own."""

    plain: ClassVar[str]  # the model that has no dispersion
    is_counted: ClassVar[bool] = True

    def problems(self, summary: Counted) -> Mapping[str, Mask]:
        return {
            "there are no values": summary.n == 0,
            f"one row says nothing about how rows differ; give two or more, or use {self.plain}": summary.n < 2,
        }

    def exposure_in(self, summary: Counted) -> Array:
        return summary.total(summary.exposure)

    def describe_family(self) -> str:
        return f"{type(self).__name__}, in which each row has a rate of its own"

    def describe_prior(self) -> str:
        return "default prior, worth next to no data"


@dataclass(frozen=True)
class NegativeBinomial(DispersedModel):
    """Counts whose rate differs from row to row. `posterior` takes "rate" and "dispersion".

    A row with mean μ has variance μ + dispersion·μ², so a dispersion of 0 is `Poisson`. `fit` also takes `exposure`
    and `counts`. With `exposure=`, `predict_total(m)` is one new row with exposure m. Without it, that is the sum of
    the next m rows.

    Examples:
        >>> fit = pre.NegativeBinomial().fit([0, 7, 2, 15, 1, 4, 0, 9, 3, 22])
        >>> round(fit.predict().probability(above=10), 3)
        0.224
    """

    _has_exposure: bool = field(default=False, kw_only=True, repr=False)

    roles: ClassVar[Mapping[str, Role]] = Poisson.roles
    total_size: ClassVar[checks.Rule] = checks.positive
    value_noun: ClassVar[str] = "count"
    plain: ClassVar[str] = "Poisson"

    @property
    def links(self) -> Mapping[str, str]:
        return {"rate": "log", "dispersion": "log"}

    def kernel(self, rows: Observed, entry: Array | None) -> Kernel | None:
        from predecide.models.regression.kernels import NegativeBinomialKernel

        return NegativeBinomialKernel(self, rows, entry)

    def law(self, theta: Theta, size: Array) -> Law:
        dispersion = np.exp(np.maximum(theta[1], LEAST_LOG_DISPERSION))
        return discrete.NegativeBinomial(1 / dispersion, dispersion * size * rate_from_log(theta[0]))

    def total(self, theta: Theta, m: Array) -> Law:
        return self.law(theta if self._has_exposure else (theta[0], theta[1] - np.log(m)), m)

    def log_prior_of_first(self, theta: Theta) -> Array:
        """Jeffreys', given the dispersion. That falls with the dispersion already, so it undoes the decay below."""
        return floats((theta[0] - softplus(theta[0] + theta[1])) / 2 + np.exp(theta[1] / 2))

    def log_prior_of_rest(self, theta: Theta) -> Array:
        """Exponential in the root of the dispersion."""
        return floats(theta[1] / 2 - np.exp(theta[1] / 2))

    def summarise(self, rows: Rows) -> Counted:
        require_exposure(rows, "values")
        return Counted.from_rows(rows)

    def _for_roles(self, roles: Collection[str]) -> Self:
        return replace(self, _has_exposure="exposure" in roles)

    def fitted(self, sample: Sample[Counted]) -> Fit:
        return Fit(self._for_roles(sample.roles), sample)

    @ignore_float_errors
    def population(self, summary: Counted) -> Population:
        from predecide.models.families.negative_binomial_grid import GammaMixedLikelihood, GammaMixedPopulation

        return GammaMixedPopulation(GammaMixedLikelihood(summary, one_row=self._has_exposure), self)

    def describe_data(self, summary: Counted) -> str:
        text = f"{words.counted(summary.count @ summary.events, 'event')} in {words.counted(summary.n.sum(), 'row')}"
        if self._has_exposure:
            text += f", with an exposure of {words.stated(summary.count @ summary.exposure)}"
        return text

    def describe_next(self, m: str) -> str:
        return f"the next {m} rows (each with an exposure of 1)" if self._has_exposure else super().describe_next(m)

    def describe_span(self, m: str) -> str:
        return f"the next row, with {m} units of exposure" if self._has_exposure else self.describe_next(m)
