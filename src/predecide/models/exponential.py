"""Times to failure at a constant rate."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats
from predecide.data.rows import Role, Rows
from predecide.data.summaries import Events
from predecide.distributions.atoms import Known
from predecide.distributions.continuous import BetaPrime, Gamma, InverseGamma
from predecide.distributions.law import Law
from predecide.distributions.rate_share import NEXT_TO_NOTHING, rate_share
from predecide.models.model import REPEATS, repeated
from predecide.models.posterior import Posterior
from predecide.models.priors import GammaPrior
from predecide.models.rates import RateModel
from predecide.present import words


@dataclass(frozen=True, eq=False)
class ExponentialPosterior(Posterior):
    rate: Gamma | Known

    def predictive(self) -> Law:
        return self.total(floats(1))

    def total(self, m: Array) -> Law:
        if isinstance(self.rate, Known):
            return Gamma(m, self.rate.value)
        return BetaPrime(m, self.rate.alpha, self.rate.rate)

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
class Exponential(RateModel):
    """Times to failure with no wear. `censored=` marks units still running. `posterior` takes "rate" and "mean".

    Args:
        prior: By default 1/rate, under which every interval is also the exact frequentist one.

    Examples:
        >>> fit = pre.Exponential().fit([12, 30, 7, 50, 21, 50], censored=[0, 0, 0, 1, 0, 1])
        >>> round(fit.predict().probability(above=40), 3)
        0.429
    """

    roles: ClassVar[Mapping[str, Role]] = {
        "values": Role(checks.non_negative),
        "censored": Role(checks.flag, takes_flags=True, blank="refuse"),
        "counts": REPEATS,
    }
    value_noun: ClassVar[str] = "time"
    default_shape: ClassVar[float] = 0.0
    no_events: ClassVar[str] = (
        "no failures were seen, so a prior is needed; Prior.gamma(1, 0) gives the classical upper bound on the rate"
    )

    def earlier_data(self, mean: Array, n: Array) -> Pair:
        return n, n * mean

    def totals(self, events: Array, exposure: Array) -> Events:
        return Events(events, exposure, events)

    def summarise(self, rows: Rows) -> Events:
        failed = 1 - rows.get("censored", 0)
        return Events(repeated(rows, failed), repeated(rows, rows["values"]), rows.get("counts", 1))

    def posterior(self, seen: Events) -> Posterior:
        return ExponentialPosterior(self.rate(seen))

    def describe(self) -> str:
        prior = self.prior
        if prior is None:
            return "Exponential; default prior, worth no data"
        if isinstance(prior, GammaPrior):
            return f"Exponential; {self.describe_gamma_prior(prior)}"
        worth = "certain of" if prior.is_certain else f"worth {words.counted(prior['n'], 'failure')} with"
        return f"Exponential; prior {worth} a mean time of {words.stated(prior['mean'])}"

    def describe_data(self, seen: Events) -> str:
        running = (seen.n - seen.events).sum()
        units = f"{words.stated(seen.events.sum())} failed" + f", {words.stated(running)} still running," * bool(
            running
        )
        return f"{units} in a total time of {words.stated(seen.exposure.sum())}"
