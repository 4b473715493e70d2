"""Counts of events in an exposure."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats
from predecide.core.errors import Problem
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Events
from predecide.distributions.families import discrete
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import Gamma
from predecide.distributions.fractions.rate_share import NEXT_TO_NOTHING, rate_share
from predecide.distributions.law import Law
from predecide.inference.conjugate import ConjugatePopulation
from predecide.inference.family import Kernel, Observed, Theta
from predecide.inference.population import Population, at_many_ranks
from predecide.models.confidence_bound import RateFit
from predecide.models.families.rates import RateModel, rate_from_log, require_exposure
from predecide.models.fit import Fit
from predecide.models.model import REPEATS, repeated
from predecide.models.priors.prior import GammaPrior
from predecide.present import words

if TYPE_CHECKING:
    from predecide.inference.leave_out.base import LeftOut
    from predecide.inference.leave_out.cases import Cases


@dataclass(frozen=True, eq=False)
class PoissonPopulation(ConjugatePopulation):
    rate: Gamma | Known

    def predictive(self) -> Law:
        return self.total(floats(1))

    def total(self, m: Array) -> Law:
        if isinstance(self.rate, Known):
            return discrete.Poisson(m * self.rate.value)
        return discrete.NegativeBinomial(self.rate.alpha, m / self.rate.rate)

    def at_ranks(self, first: Array, second: Array) -> Law:
        return discrete.Poisson(at_many_ranks(self.rate, first))

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        return {"rate": lambda: self.rate}

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        def arrival(count: Array) -> Gamma:
            return Gamma(np.maximum(count, NEXT_TO_NOTHING), floats(1))

        onset = None if above is None or np.all(above < 0) else arrival(np.floor(above) + 1)
        offset = None if below is None else arrival(np.ceil(below))
        return rate_share(self.predictive().inside(above, below)[0], self.rate, onset, offset)


@dataclass(frozen=True)
class Poisson(RateModel):
    """Counts of events, each in one unit of exposure unless `exposure=` says otherwise. `posterior` takes "rate".

    The gamma prior is conjugate, and counts to come are negative binomial (Geisser, section 7.2; Longford, 5.2).

    Args:
        prior: By default Gamma(½, 0).

    Examples:
        >>> fit = pre.Poisson().fit([3, 0, 7], exposure=[1.5, 0.5, 2.0])
        >>> fit.predict_total(2.5).interval(0.9)
        (2.0, 12.0)
    """

    roles: ClassVar[Mapping[str, Role]] = {
        "values": Role(checks.count),
        "exposure": Role(checks.non_negative),
        "counts": REPEATS,
    }
    total_size: ClassVar[checks.Rule] = checks.positive
    conjugate: ClassVar[str | None] = "poisson"
    value_noun: ClassVar[str] = "count"
    is_counted: ClassVar[bool] = True
    wider: ClassVar[str | None] = "NegativeBinomial"
    default_shape: ClassVar[float] = 0.5
    no_events: ClassVar[Problem] = Problem("neither the data nor the prior has any events", "use a prior that has some")

    @property
    def links(self) -> Mapping[str, str]:
        return {"rate": "log"}

    def kernel(self, rows: Observed, entry: Array | None) -> Kernel | None:
        from predecide.models.regression.kernels import PoissonKernel

        return PoissonKernel(self, rows, entry)

    def law(self, theta: Theta, size: Array) -> Law:
        return discrete.Poisson(size * rate_from_log(theta[0]))

    def log_prior_of_first(self, theta: Theta) -> Array:
        return theta[0] / 2

    def left_out(self, fit: Any, cases: "Cases") -> "LeftOut":
        from predecide.inference.leave_out.conjugate import CountsLeftOut

        return CountsLeftOut(fit, cases)

    def earlier_data(self, mean: Array, n: Array) -> Pair:
        return n * mean, n

    def totals(self, events: Array, exposure: Array) -> Events:
        return Events(events, exposure, exposure)

    def fitted(self, sample: Sample[Events]) -> Fit:
        return RateFit(self, sample)

    def summarise(self, rows: Rows) -> Events:
        require_exposure(rows, "values")
        return self.totals(repeated(rows, rows["values"]), repeated(rows, rows.get("exposure", 1)))

    def population(self, summary: Events) -> Population:
        return PoissonPopulation(self.rate(summary))

    def describe_prior(self) -> str:
        prior = self.prior
        if prior is None:
            return "default prior Gamma(1/2, 0), worth half an event"
        if isinstance(prior, GammaPrior):
            return self.describe_gamma_prior(prior)
        worth = "certain of" if prior.is_certain else f"worth an exposure of {words.stated(prior['n'])} at"
        return f"prior {worth} a rate of {words.stated(prior['mean'])}"

    def describe_data(self, summary: Events) -> str:
        return (
            f"{words.counted(summary.events.sum(), 'event')} in an exposure of {words.stated(summary.exposure.sum())}"
        )

    def describe_next(self, m: str) -> str:
        return f"the next {m} counts (each with an exposure of 1)"

    def describe_span(self, m: str) -> str:
        return f"the next {m} units of exposure"
