"""Times to failure at a constant rate."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.core.errors import Problem
from predecide.data.censoring import RUNNING_ROLES, distinct_rows, is_marked, still_running
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct, as_distinct
from predecide.data.summaries.summary import Events
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import BetaPrime, Gamma, InverseGamma
from predecide.distributions.families.positive import WeibullLaw
from predecide.distributions.fractions.rate_share import NEXT_TO_NOTHING, rate_share
from predecide.distributions.law import Law
from predecide.inference.conjugate import ConjugatePopulation
from predecide.inference.family import Kernel, Observed, Theta
from predecide.inference.population import Population, at_many_ranks
from predecide.models.censored import CensoredModel, MaxLikelihood
from predecide.models.censored_fit import ExponentialFit
from predecide.models.censored_rows import censored_roles, undetected
from predecide.models.families.rates import RateModel
from predecide.models.fit import Fit
from predecide.models.model import Span, repeated
from predecide.models.priors.prior import GammaPrior
from predecide.numerics.special import log_rising
from predecide.present import words

if TYPE_CHECKING:
    from predecide.inference.grid.likelihood import Likelihood
    from predecide.inference.leave_out.base import LeftOut
    from predecide.inference.leave_out.cases import Cases


@dataclass(frozen=True, eq=False)
class ExponentialPopulation(ConjugatePopulation):
    rate: Gamma | Known

    def predictive(self) -> Law:
        return self.total(floats(1))

    def total(self, m: Array) -> Law:
        if isinstance(self.rate, Known):
            return Gamma(m, self.rate.value)
        return BetaPrime(m, self.rate.alpha, self.rate.rate)

    def at_ranks(self, first: Array, second: Array) -> Law:
        return Gamma(floats(1), at_many_ranks(self.rate, first))

    def log_predictive(self, summary: Events) -> Array:
        rate, failures, time = self.rate, summary.events, summary.exposure
        if isinstance(rate, Known):
            found = failures * np.log(rate.value) - rate.value * time
        else:
            survival = -rate.alpha * np.log1p(time / rate.rate)
            found = log_rising(rate.alpha, failures) - failures * np.log(rate.rate + time) + survival
        return np.where(summary.n == 0, 0, found)

    def expected_total(self, summary: Events) -> tuple[Law, Array]:
        return self.total(summary.events), summary.exposure

    def total_tails(self, summary: Events) -> Pair:
        """With censored times they are the chances of at most, and at least, so many failures in the time on test."""
        above, below = super().total_tails(summary)
        if np.any(running := summary.n > summary.events):
            above = np.where(running, self.total(summary.events + 1).sf(summary.exposure), above)
            below = np.where(summary.events == 0, 1, below)
        return above, below

    def box_checks(self, summary: Events) -> list[Array]:
        return [np.where(summary.n == 0, 1, self.total_tails(summary)[0])]

    def mean(self) -> Law:
        if isinstance(self.rate, Known):
            return Known(1 / self.rate.value)
        return InverseGamma(self.rate.alpha, self.rate.rate)

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        return {"rate": lambda: self.rate, "mean": self.mean}

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        def failure_by(time: Array) -> Gamma:
            return Gamma(floats(1), np.maximum(time, NEXT_TO_NOTHING))

        onset = None if below is None else failure_by(below)
        offset = None if above is None or np.all(above <= 0) else failure_by(above)
        return rate_share(self.predictive().inside(above, below)[0], self.rate, onset, offset)


@dataclass(frozen=True)
class Exponential(RateModel, CensoredModel):
    """Times to failure with no wear. `posterior` takes "rate" and "mean".

    `fit` also takes `censored`, `failed`, `below_limit`, `upper` and `counts`. The gamma prior is conjugate, and the
    next time is Lomax (Geisser, section 3.8).

    Args:
        prior: By default 1/rate, under which every interval is also the exact frequentist one.

    Examples:
        >>> fit = pre.Exponential().fit([12, 30, 7, 50, 21, 50], censored=[0, 0, 0, 1, 0, 1])
        >>> round(fit.predict().probability(above=40), 3)
        0.429
    """

    roles: ClassVar[Mapping[str, Role]] = censored_roles(checks.non_negative)
    of_lifetimes: ClassVar[bool] = True
    conjugate: ClassVar[str | None] = "exponential"
    value_noun: ClassVar[str] = "time"
    default_shape: ClassVar[float] = 0.0
    mean_is_time: ClassVar[bool] = True
    no_events: ClassVar[Problem] = Problem(
        "no failures were seen, so a prior is needed", "Prior.gamma(1, 0) gives the classical upper bound on the rate"
    )

    @property
    def links(self) -> Mapping[str, str]:
        return {"mean": "log"}

    def kernel(self, rows: Observed, entry: Array | None) -> Kernel | None:
        from predecide.models.regression.kernels import WeibullKernel

        return WeibullKernel.of(self, rows, entry, floats(1))

    def derived(self) -> Mapping[str, tuple[str, Callable[[Theta], Array]]]:
        return {"rate": ("log", lambda theta: -theta[0])}

    def law(self, theta: Theta, size: Array) -> Law:
        return WeibullLaw.of(theta[0], floats(1))

    def total(self, theta: Theta, m: Array) -> Law:
        return Gamma(m, np.exp(-theta[0]))

    def left_out(self, fit: Any, cases: "Cases") -> "LeftOut":
        from predecide.models.families.exponential_left_out import TimesLeftOut

        return super().left_out(fit, cases) if isinstance(fit._summary, Distinct) else TimesLeftOut(fit, cases)

    def earlier_data(self, mean: Array, n: Array) -> Pair:
        return n, n * mean

    def totals(self, events: Array, exposure: Array) -> Events:
        return Events(events, exposure, events)

    def summarise(self, rows: Rows) -> Events | Distinct:
        failed = np.where(~still_running(rows), 1.0, 0.0)
        if is_marked(rows, besides=RUNNING_ROLES):
            entries = distinct_rows(rows, floor=0)
            if _inexact(entries).any():
                return entries
            failed = floats(entries.kinds["exact"])
        return Events(repeated(rows, failed), repeated(rows, rows["values"]), rows.get("counts", 1))

    def fitted(self, sample: Sample[Any]) -> Fit:
        if isinstance(sample.summary, Distinct) and not _inexact(sample.summary).any():
            sample = replace(sample, summary=_at_least(sample.summary))
        return ExponentialFit(self, sample)

    def problems(self, summary: Events | Distinct) -> Mapping[str, Mask]:
        if isinstance(summary, Events):
            return super().problems(summary)
        found = super().problems(_at_least(summary))
        no_time = np.asarray(self.prior_totals()[1] == 0)
        return {reason: mask & no_time for reason, mask in undetected(summary).items()} | dict(found)

    def likelihood(self, summary: Events | Distinct) -> "Likelihood":
        from predecide.models.families.weibull_likelihood import ExponentialLikelihood

        rows = as_distinct(summary)
        known, (events, exposure) = _at_least(rows.where(~_inexact(rows))), self.prior_totals()
        inexact = rows.where(_inexact(rows))
        return ExponentialLikelihood(inexact, floats(1), (events + known.events, exposure + known.exposure))

    def max_likelihood(self, summary: Events | Distinct) -> MaxLikelihood:
        if isinstance(summary, Distinct):
            return super().max_likelihood(summary)
        return MaxLikelihood(summary.events * (np.log(summary.events / summary.exposure) - 1), 1 + 0 * summary.events)

    def population(self, summary: Events | Distinct) -> Population:
        if isinstance(summary, Events):
            return ExponentialPopulation(self.rate(summary))
        return (
            self.population(_at_least(summary)) if self.prior and self.prior.is_certain else super().population(summary)
        )

    def prior_span(self, setting: str, summary: Events | Distinct) -> Span:
        return super().prior_span(setting, summary if isinstance(summary, Events) else _at_least(summary))

    def describe_prior(self) -> str:
        prior = self.prior
        if prior is None:
            return super().describe_prior()
        if isinstance(prior, GammaPrior):
            return self.describe_gamma_prior(prior)
        worth = "certain of" if prior.is_certain else f"worth {words.counted(prior['n'], 'failure')} with"
        return f"prior {worth} a mean time of {words.stated(prior['mean'])}"

    def describe_data(self, summary: Events | Distinct) -> str:
        if isinstance(summary, Distinct):
            return super().describe_data(summary)
        failed, running = words.stated(summary.events.sum()), (summary.n - summary.events).sum()
        others = f", {words.stated(running)} still running," if running else ""
        return f"{failed} failed{others} in a total time of {words.stated(summary.exposure.sum())}"


def _inexact(rows: Distinct) -> Mask:
    """The rows that take the gamma posterior away."""
    return rows.kinds["below"] | rows.kinds["within"]


def _at_least(rows: Distinct) -> Events:
    """The failures, and the time that the units are known to have run."""
    return Events(rows.total(~rows.kinds["running"]), rows.total(np.maximum(rows.low, 0)), rows.n)
