"""The long-run median of a model that has no parameter for its centre, from its next value alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from predecide.analyses.comparison.arms import CENTRES, long_run_name
from predecide.core.arrays import Array, Mask, floats, leading
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct, exact_moments
from predecide.data.summaries.summary import Moments
from predecide.distributions.families.continuous import Normal
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.models.fit import Fit
from predecide.models.model import Model
from predecide.models.normal_arms import NoPopulation


@dataclass(frozen=True, eq=False)
class Median(NoPopulation):
    """The share of n values below the median has an sd of 1 / (2√n). Two of those each way bound a normal law."""

    next_value: Law
    n: Array

    def predictive(self) -> Law:
        return self.next_value

    def law(self) -> Normal:
        shares = np.clip(0.5 + leading([-1, 1], self.n.shape) / np.sqrt(self.n), 0, 1)
        low, high = self.next_value.ppf(np.nan_to_num(shares, nan=0.5))
        width = np.where((high > low) & np.isfinite(high - low) & (self.n > 4), high - low, np.nan)
        return Normal(low + width / 2, width / 4)

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        return {"median": self.law}


@dataclass(frozen=True)
class ByRanks(Model[Any]):
    inner: Model[Any]

    def summarise(self, rows: Rows) -> Any:
        return self.inner.summarise(rows)

    def problems(self, summary: Any) -> Mapping[str, Mask]:
        return self.inner.problems(summary)

    def population(self, summary: Any) -> Median:
        """Only exact values are counted, which errs on the wide side under censoring."""
        exact = exact_moments(summary, Moments) if isinstance(summary, Distinct) else summary
        return Median(self.inner.population(summary).predictive(), floats(exact.size()))

    def describe(self) -> str:
        return f"{self.inner.describe()}; the median is taken as normal, with the interval that ranks give"

    def describe_data(self, summary: Any) -> str:
        return self.inner.describe_data(summary)

    def fitted(self, sample: Sample[Any]) -> Fit:
        return MedianFit(self, sample)


class MedianFit(Fit):
    model: ByRanks

    def _problems(self) -> dict[str, Mask]:
        """The inner fit may skip groups that its model does not, and its reason comes first."""
        inner = self.model.inner.fitted(self.sample)
        unbounded = np.isnan(self.model.population(inner._summary).law().scale)
        return inner.problems | {
            "too few different values bound its median; compare the next values with m=1": unbounded
        }

    @property
    def model_name(self) -> str:
        return type(self.model.inner).__name__

    @property
    def warnings(self) -> Mapping[str, str]:
        return {}


def with_long_run(fit: Any) -> Any:
    """A fit, or each in a dict, as one that knows its long-run mean or median."""
    if isinstance(fit, Mapping):
        return {key: with_long_run(each) for key, each in fit.items()}
    if not isinstance(fit, Fit) or hasattr(fit, "arms"):
        return fit
    posterior: Population = fit._populations.middle()
    has_centre = long_run_name(posterior) or posterior.parameters().keys() & CENTRES
    return fit if has_centre else ByRanks(fit.model).fitted(fit.sample)
