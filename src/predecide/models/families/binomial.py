"""Outcomes that are yes or no."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import special

from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.core.errors import InputError, Problem
from predecide.core.ranged import settled
from predecide.core.ranges import Plausible
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Events
from predecide.distributions.families import discrete
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import Beta
from predecide.distributions.fractions.counts import successes
from predecide.distributions.law import Law
from predecide.inference.conjugate import ConjugatePopulation
from predecide.inference.family import Kernel, Observed, Theta
from predecide.inference.population import Population
from predecide.models.confidence_bound import BinomialFit
from predecide.models.fit import Fit
from predecide.models.model import REPEATS, Span, checked_prior, repeated, sample_of_summaries
from predecide.models.one_sample import OneSample
from predecide.models.priors.from_interval import beta_prior
from predecide.models.priors.prior import BetaPrior, IntervalPrior, Prior, prior_size
from predecide.present import words

if TYPE_CHECKING:
    from predecide.inference.leave_out.base import LeftOut
    from predecide.inference.leave_out.cases import Cases


@dataclass(frozen=True, eq=False)
class BinomialPopulation(ConjugatePopulation):
    rate: Beta | Known

    def predictive(self) -> Law:
        return self.total(floats(1))

    def total(self, m: Array) -> Law:
        return successes(m, self.rate)

    def at_ranks(self, first: Array, second: Array) -> Law:
        return successes(floats(1), Known(self.rate.ppf(first)))

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        return {"rate": lambda: self.rate}

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        has_zero, has_one = (Known(floats(outcome)).inside(above, below)[0] > 0 for outcome in (0, 1))
        if isinstance(self.rate, Known) or np.all(has_zero == has_one):
            return Known(self.predictive().inside(above, below)[0])
        if np.any(has_zero == has_one):
            raise InputError("For Binomial, either every range or none must separate 0 from 1. Ask about them apart.")
        return Beta(np.where(has_one, self.rate.a, self.rate.b), np.where(has_one, self.rate.b, self.rate.a))


@dataclass(frozen=True)
class Binomial(OneSample):
    """Successes in trials. Values are 0 and 1, or with `trials=` counts. `posterior` takes "rate".

    The beta prior is conjugate, and totals to come are beta-binomial (Geisser, section 3.5; Longford, 5.1).

    Args:
        prior: By default Beta(½, ½).

    Examples:
        >>> fit = pre.Binomial().from_summary(successes=2, trials=125)
        >>> round(fit.posterior("rate").probability(below=0.02), 3)
        0.587
    """

    prior: Prior | None = None

    roles: ClassVar[Mapping[str, Role]] = {
        "values": Role(checks.count, takes_flags=True),
        "trials": Role(checks.count),
        "counts": REPEATS,
    }
    conjugate: ClassVar[str | None] = "binomial"
    value_noun: ClassVar[str] = "outcome"
    is_counted: ClassVar[bool] = True
    wider: ClassVar[str | None] = "BetaBinomial"

    def __post_init__(self) -> None:
        if prior := checked_prior(self, self.prior):
            mean = checks.probability if prior.is_certain else checks.share
            prior.require("Binomial", mean=mean, n=prior_size, **BetaPrior.rules)

    @property
    def links(self) -> Mapping[str, str]:
        return {"rate": "logit"}

    def kernel(self, rows: Observed, entry: Array | None) -> Kernel | None:
        from predecide.models.regression.kernels import LogisticKernel

        return LogisticKernel(self, rows, entry)

    def law(self, theta: Theta, size: Array) -> Law:
        return discrete.Binomial(size, special.expit(theta[0]), special.expit(-theta[0]))

    def log_prior_of_first(self, theta: Theta) -> Array:
        return floats(special.log_expit(theta[0]) + special.log_expit(-theta[0])) / 2

    def left_out(self, fit: Any, cases: "Cases") -> "LeftOut":
        from predecide.inference.leave_out.conjugate import CountsLeftOut

        return CountsLeftOut(fit, cases)

    def improper(self, summary: Events) -> Mapping[str, Mask]:
        """The default prior is proper, though no fit may rest on it alone."""
        return {} if self.prior is None else self.problems(summary)

    def own_prior(self, interval: IntervalPrior) -> Prior:
        return beta_prior(interval)

    def from_summary(
        self,
        successes: Any,
        trials: Any,
        *,
        data: Any = None,
        by: Any = None,
        pool: bool = False,
        between_sd: float | None = None,
    ) -> Fit:
        """Fit to totals. Arrays give a group for each entry. With `data` these are column names.

        Returns:
            A `Fit`.
        """
        sources = {"successes": (successes, Role(checks.count)), "trials": (trials, Role(checks.count))}
        sample = sample_of_summaries(lambda rows: _tally(rows, "successes"), data, by, sources)
        return self._fit_summaries(sample, pool, between_sd)

    def fitted(self, sample: Sample[Events]) -> Fit:
        return BinomialFit(self, sample)

    def summarise(self, rows: Rows) -> Events:
        return _tally(rows, "values")

    def prior_shapes(self) -> Pair:
        prior = self.prior
        if prior is None:
            return floats(0.5), floats(0.5)
        if isinstance(prior, BetaPrior):
            return settled(prior.a), settled(prior.b)
        return settled(prior.n) * settled(prior.mean), settled(prior.n) * (1 - settled(prior.mean))

    def problems(self, summary: Events) -> Mapping[str, Mask]:
        a, b = self.prior_shapes()
        lacking, remedy = "neither the data nor the prior has any", "use a prior that has some"
        return {
            Problem("there are no trials"): (summary.exposure == 0) & (self.prior is None),
            Problem(f"{lacking} successes", remedy): a + summary.events == 0,
            Problem(f"{lacking} failures", remedy): (b == 0) & (summary.events == summary.exposure),
        }

    def population(self, summary: Events) -> Population:
        if self.prior and self.prior.is_certain:
            return BinomialPopulation(Known(settled(self.prior.mean) + 0 * summary.events))
        a, b = self.prior_shapes()
        return BinomialPopulation(Beta(a + summary.events, b + (summary.exposure - summary.events)))

    def prior_span(self, setting: str, summary: Events) -> Span:
        return Span(0.5, 0.25, 0, 1) if setting == "mean" else Span(summary.n + 1, summary.n + 1, 0, np.inf)

    def describe_prior(self) -> str:
        prior = self.prior
        if prior is None:
            return "default prior Beta(1/2, 1/2), worth half a success and half a failure"
        if isinstance(prior, BetaPrior):
            failures = words.counted(prior.shown("b"), "failure")
            return f"prior worth {_successes(prior.shown('a'))} and {failures}"
        worth = "certain of" if prior.is_certain else f"worth {words.counted(prior['n'], 'trial')} at"
        return f"prior {worth} a rate of {words.stated(prior['mean'])}"

    def describe_data(self, summary: Events) -> str:
        return f"{_successes(summary.events.sum())} in {words.counted(summary.exposure.sum(), 'trial')}"


def _successes(amount: Plausible) -> str:
    return words.counted(amount, "success", "successes")


def _tally(rows: Rows, role: str) -> Events:
    too_many = rows[role] > rows.get("trials", 1)
    if "trials" in rows.columns:
        rows.refuse(too_many, role, f"{{{role}}} successes are more than the {{trials}} trials")
    rows.refuse(too_many, role, "{values} is not 0 or 1", "For counts of successes, give the trials too.")
    trials = repeated(rows, rows.get("trials", 1))
    return Events(repeated(rows, rows[role]), trials, trials)
