"""Times to failure at a constant rate, after a stretch in which nothing fails."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask, floats
from predecide.core.errors import InputError
from predecide.core.ranged import settled
from predecide.data.censoring import RUNNING_ROLES, still_running
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.minima import Minima
from predecide.distributions.families.continuous import Gamma
from predecide.distributions.fractions.shifted_share import AroundLeast, ShiftedShare
from predecide.distributions.law import Law
from predecide.distributions.transformed import Shifted
from predecide.inference.population import Population
from predecide.models.censored_fit import FitWithCensoring
from predecide.models.fit import Fit
from predecide.models.model import REPEATS, Model, sample_of_summaries
from predecide.models.priors.prior import Prior, ShiftedPrior
from predecide.present import words


@dataclass(frozen=True, eq=False)
class ShiftedExponentialPopulation(Population):
    least: Array
    n: Array
    rate: Gamma

    def predictive(self) -> Law:
        return AroundLeast(self.least, self.n, self.rate, self.n / (self.n + 1), 1 / (self.n + 1))

    def at_ranks(self, first: Array, second: Array) -> Law:
        rate = self.rate.ppf(first)
        return Shifted(Gamma(floats(1), rate), self.least + np.log(second) / (self.n * rate))

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        return {
            "rate": lambda: self.rate,
            "shift": lambda: AroundLeast(self.least, self.n, self.rate, floats(0), floats(1)),
        }

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        start = floats(-np.inf) if above is None else above - self.least
        stop = floats(np.inf) if below is None else below - self.least
        return ShiftedShare(self.predictive().inside(above, below)[0], self.n, self.rate, start, stop)


@dataclass(frozen=True)
class ShiftedExponential(Model[Minima]):
    """Exponential times that start at an unknown shift. `posterior` takes "rate" and "shift".

    `censored=` marks units still running. The method is that of Geisser, example 3.7.

    Args:
        prior: From `Prior.shifted`. By default it is flat in the shift, which may be negative, and 1/rate.

    Examples:
        >>> fit = pre.ShiftedExponential().fit([162, 200, 271, 302, 393, 508, 539, 629, 706, 777])
        >>> round(fit.predict().probability(above=200), 3)
        0.807
    """

    prior: Prior | None = None

    roles: ClassVar[Mapping[str, Role]] = {"values": Role(checks.finite), **RUNNING_ROLES, "counts": REPEATS}
    value_noun: ClassVar[str] = "time"

    def __post_init__(self) -> None:
        if not isinstance(self.prior, ShiftedPrior | None):
            raise InputError("The prior of ShiftedExponential must be Prior.shifted(n, mean, minimum).")

    def from_summary(
        self, n: Any, mean: Any, minimum: Any, events: Any = None, *, data: Any = None, by: Any = None
    ) -> Fit:
        """Fit to the number, mean and least of the times, running ones included. `events` of them, or all, failed.

        Arrays give a group for each entry. With `data` these are column names, and the rows of a group merge.

        Returns:
            A `Fit`.
        """

        def summarise(rows: Rows) -> Minima:
            failed = rows["events" if "events" in rows.columns else "n"]
            rows.refuse(rows["mean"] < rows["minimum"], "minimum", "{minimum} is above the mean, {mean}")
            rows.refuse(failed > rows["n"], "events", "{events} failures are more than the {n} times")
            return Minima.of(rows["n"], failed, rows["minimum"], rows["n"] * (rows["mean"] - rows["minimum"]))

        count, finite = Role(checks.count), Role(checks.finite)
        failures = {} if events is None else {"events": (events, count)}
        sources = {"n": (n, count), "mean": (mean, finite), "minimum": (minimum, finite), **failures}
        return self.fitted(sample_of_summaries(summarise, data, by, sources))

    def summarise(self, rows: Rows) -> Minima:
        n = rows.get("counts", 1)
        return Minima.of(n, floats(n * ~still_running(rows)), rows["values"], floats(0))

    def fitted(self, sample: Sample[Minima]) -> FitWithCensoring:
        return FitWithCensoring(self, sample)

    def _with_prior(self, summary: Minima) -> Minima:
        """The prior counts as earlier data."""
        if not isinstance(prior := self.prior, ShiftedPrior):
            return summary
        n, mean, minimum = map(settled, (prior.n, prior.mean, prior.minimum))
        least, events = np.minimum(summary.least, minimum), n if prior.events is None else settled(prior.events)
        excess = summary.excess + np.where(summary.n > 0, summary.n * (summary.least - least), 0) + n * (mean - least)
        return Minima(summary.n + n, summary.events + events, least, np.minimum(summary.first_failure, minimum), excess)

    def problems(self, summary: Minima) -> Mapping[str, Mask]:
        known = self._with_prior(summary)
        early = "a unit still running has had less time than the first failure; leave such units out"
        return {
            "fewer than two failures say nothing about both the shift and the rate": known.events <= 1,
            early: known.least < known.first_failure,
            "all times are equal, so the rate is unknown": known.excess == 0,
            "the times are too large to add up; use larger units": ~np.isfinite(known.excess),
        }

    def population(self, summary: Minima) -> Population:
        known = self._with_prior(summary)
        return ShiftedExponentialPopulation(known.least, known.n, Gamma(known.events - 1, known.excess))

    def max_log_likelihood(self, summary: Minima) -> Array:
        return floats(summary.events * (np.log(summary.events / summary.excess) - 1))

    def parameter_count(self) -> int:
        return 2

    def describe_family(self) -> str:
        return "Shifted exponential"

    def describe_prior(self) -> str:
        if (prior := self.prior) is None:
            return super().describe_prior()
        mean, least = (words.stated(prior[name]) for name in ("mean", "minimum"))
        return f"prior worth {words.counted(prior['n'], 'time')} with mean {mean} and least {least}"

    def describe_data(self, summary: Minima) -> str:
        text = failed_and_running(summary.events.sum(), (summary.n - summary.events).sum())
        return text if summary.n.ndim else f"{text}; the first failure was at {words.stated(summary.first_failure)}"


def failed_and_running(failed: float, running: float) -> str:
    return f"{words.stated(failed)} failed" + (f", {words.stated(running)} still running" if running else "")
