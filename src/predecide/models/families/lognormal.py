"""Positive values whose logarithms are normal."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.data.censoring import is_marked
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct, as_distinct, exact_moments
from predecide.data.summaries.summary import LogMoments
from predecide.distributions.fractions.demands import Demand
from predecide.distributions.law import Law
from predecide.distributions.transformed import Exp
from predecide.models.censored import CensoredModel, Likeliest, unplaced, unspread
from predecide.models.families.normal import Normal
from predecide.models.fit import Fit
from predecide.models.posterior import Posterior

if TYPE_CHECKING:
    from predecide.models.gridded.likelihood import Likelihood


@dataclass(frozen=True, eq=False)
class LogNormalPosterior(Posterior):
    """Of uncensored values. The logs have t tails, so no power of a value has a mean."""

    logs: Posterior

    def predictive(self) -> Law:
        return Exp(self.logs.predictive(), floats(0), floats(0))

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        mean, sd = (self.logs.parameters()[name] for name in ("mean", "sd"))
        return {"log_mean": mean, "log_sd": sd, "median": lambda: Exp(mean(), floats(0), floats(0))}

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        from predecide.models.gridded.posterior import fraction_on_logs

        return fraction_on_logs(self.logs.fraction, 1 + 0 * self.logs.predictive().outline()[0], above, below)

    def interval(self, demand: Demand, level: Array, side: str) -> Pair:
        low, high = self.logs.interval(demand, level, side)
        return np.exp(low), np.exp(high)

    def percentile(self, demand: Demand) -> Law:
        return Exp(self.logs.percentile(demand), floats(0), floats(0))


@dataclass(frozen=True)
class LogNormal(CensoredModel):
    """Positive, skewed values such as concentrations. `posterior` takes "log_mean", "log_sd" and "median".

    `fit` also takes `censored`, `failed`, `below_limit`, `upper` and `counts`, and non-detects written as "<0.5". The
    prior is 1/σ on the log scale. The next value has no finite mean.

    Examples:
        >>> fit = pre.LogNormal().fit(["0.4", "<0.25", "0.7", "ND<0.3", "0.55"])
        >>> round(fit.predict().probability(above=1), 3)
        0.137
    """

    def summarise(self, rows: Rows) -> LogMoments | Distinct:
        if is_marked(rows) and not (entries := super().summarise(rows)).kinds["exact"].all():
            return entries  # type: ignore[no-any-return]
        return LogMoments(rows.get("counts", 1), np.log(rows["values"]), floats(0))

    def fitted(self, sample: Sample[Any]) -> Fit:
        if isinstance(sample.summary, Distinct) and sample.summary.kinds["exact"].all():
            sample = replace(sample, summary=exact_moments(sample.summary, LogMoments))
        return super().fitted(sample)

    def problems(self, seen: LogMoments | Distinct) -> Mapping[str, Mask]:
        if isinstance(seen, Distinct):
            return unplaced(seen, "no failures were seen") | unspread(seen, "give more data")
        return {
            "there are no values": seen.n == 0,
            "the spread needs two different values; give more data": seen.scatter == 0,
        }

    def likelihood(self, seen: LogMoments | Distinct) -> "Likelihood":
        from predecide.models.families.normal_likelihood import LogNormalLikelihood

        exact = exact_moments(seen, LogMoments) if isinstance(seen, Distinct) else seen
        return LogNormalLikelihood(as_distinct(seen), None, (exact.mean, exact.n, exact.scatter, exact.n - 1))

    def posterior(self, seen: LogMoments | Distinct) -> Posterior:
        return super().posterior(seen) if isinstance(seen, Distinct) else LogNormalPosterior(Normal().posterior(seen))

    def likeliest(self, seen: LogMoments | Distinct) -> Likeliest:
        if isinstance(seen, Distinct):
            return super().likeliest(seen)
        logs = Normal().likeliest(seen)
        return Likeliest(logs.log_likelihood - seen.n * seen.mean, logs.spread)

    def describe(self) -> str:
        return "LogNormal; default prior, worth no data"
