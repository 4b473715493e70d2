"""Positive values whose logarithms are normal."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.data.censoring import is_marked
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct, as_distinct, exact_moments
from predecide.data.summaries.summary import LogMoments
from predecide.distributions.families.positive import LogNormalLaw
from predecide.distributions.fractions.requirements import CoverageRequirement
from predecide.distributions.law import Law
from predecide.distributions.transformed import Exp
from predecide.inference.family import Kernel, Observed, Theta
from predecide.inference.population import Population
from predecide.models.censored import CensoredModel, MaxLikelihood
from predecide.models.censored_rows import unplaced, unspread
from predecide.models.families.normal import Normal
from predecide.models.fit import Fit

if TYPE_CHECKING:
    from predecide.inference.grid.likelihood import Likelihood
    from predecide.inference.leave_out.base import LeftOut
    from predecide.inference.leave_out.cases import Cases


@dataclass(frozen=True, eq=False)
class LogNormalPopulation(Population):
    """Of uncensored values. The logs have t tails, so no power of a value has a mean."""

    logs: Population
    on_grid: Callable[[], Population]  # for totals, which have no closed form

    def total(self, m: Array) -> Law:
        return self.on_grid().total(m)

    def predictive(self) -> Law:
        return Exp(self.logs.predictive(), floats(0), floats(0))

    def at_ranks(self, first: Array, second: Array) -> Law:
        return LogNormalLaw.of(*self.logs.at_ranks(first, second).rough_location_scale())

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        mean, sd = (self.logs.parameters()[name] for name in ("mean", "sd"))
        return {
            "log_mean": mean,
            "log_sd": sd,
            "median": lambda: Exp(mean(), floats(0), floats(0)),
            "mean": lambda: self.on_grid().parameter("mean"),
        }

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        from predecide.inference.grid.population import fraction_on_logs

        return fraction_on_logs(
            self.logs.fraction, 1 + 0 * self.logs.predictive().rough_location_scale()[0], above, below
        )

    def interval(self, requirement: CoverageRequirement, level: Array, side: str) -> Pair:
        low, high = self.logs.interval(requirement, level, side)
        return np.exp(low), np.exp(high)

    def percentile(self, requirement: CoverageRequirement) -> Law:
        return Exp(self.logs.percentile(requirement), floats(0), floats(0))


@dataclass(frozen=True)
class LogNormal(CensoredModel):
    """Positive, skewed values such as concentrations. `posterior` takes "mean", "median", "log_mean" and "log_sd".

    `fit` also takes `censored`, `failed`, `below_limit`, `upper` and `counts`, and non-detects written as "<0.5". The
    prior is 1/σ on the log scale. The next value has no finite mean, and nor has the posterior of the mean.

    Examples:
        >>> fit = pre.LogNormal().fit(["0.4", "<0.25", "0.7", "ND<0.3", "0.55"])
        >>> round(fit.predict().probability(above=1), 3)
        0.137
    """

    normal_on: ClassVar[str | None] = "log"

    @property
    def links(self) -> Mapping[str, str]:
        return {"median": "log", "log_sd": "log"}

    def kernel(self, rows: Observed, entry: Array | None) -> Kernel | None:
        from predecide.models.regression.kernels import NormalKernel

        return NormalKernel.of(self, rows, entry, on_logs=True)

    def derived(self) -> Mapping[str, tuple[str, Callable[[Theta], Array]]]:
        return {"log_mean": ("identity", lambda theta: theta[0])}

    def law(self, theta: Theta, size: Array) -> Law:
        return LogNormalLaw.of(theta[0], np.exp(theta[1]))

    def moment_order(self) -> float:
        return 0

    def left_out(self, fit: Any, cases: "Cases") -> "LeftOut":
        from predecide.models.families.normal_left_out import NormalLeftOut

        return (
            super().left_out(fit, cases) if isinstance(fit._summary, Distinct) else NormalLeftOut(fit, cases, Normal())
        )

    def summarise(self, rows: Rows) -> LogMoments | Distinct:
        if is_marked(rows) and not (entries := super().summarise(rows)).kinds["exact"].all():
            return entries  # type: ignore[no-any-return]
        return LogMoments(rows.get("counts", 1), np.log(rows["values"]), floats(0))

    def fitted(self, sample: Sample[Any]) -> Fit:
        if isinstance(sample.summary, Distinct) and sample.summary.kinds["exact"].all():
            sample = replace(sample, summary=exact_moments(sample.summary, LogMoments))
        return super().fitted(sample)

    def problems(self, summary: LogMoments | Distinct) -> Mapping[str, Mask]:
        if isinstance(summary, Distinct):
            return unplaced(summary, "no failures were seen") | unspread(summary, "give more data")
        return {
            "there are no values": summary.n == 0,
            "the spread needs two different values; give more data": summary.scatter == 0,
        }

    def likelihood(self, summary: LogMoments | Distinct) -> "Likelihood":
        from predecide.models.families.normal_likelihood import LogNormalLikelihood

        exact = exact_moments(summary, LogMoments) if isinstance(summary, Distinct) else summary
        return LogNormalLikelihood(as_distinct(summary), None, (exact.mean, exact.n, exact.scatter, exact.n - 1))

    def population(self, summary: LogMoments | Distinct) -> Population:
        if isinstance(summary, Distinct):
            return super().population(summary)
        return LogNormalPopulation(Normal().population(summary), partial(self.gridded, summary))

    def max_likelihood(self, summary: LogMoments | Distinct) -> MaxLikelihood:
        if isinstance(summary, Distinct):
            return super().max_likelihood(summary)
        logs = Normal().max_likelihood(summary)
        return MaxLikelihood(logs.log_likelihood - summary.n * summary.mean, logs.spread)
