"""Times to failure at a constant rate, after a stretch in which nothing fails."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask, floats
from predecide.data.censoring import RUNNING_ROLES, still_running
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.minima import Minima
from predecide.distributions.families.continuous import Gamma
from predecide.distributions.fractions.shifted_share import AroundLeast, ShiftedShare
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.models.censored import FitWithCensoring
from predecide.models.fit import Fit
from predecide.models.model import REPEATS, Model
from predecide.present import words


@dataclass(frozen=True, eq=False)
class ShiftedExponentialPopulation(Population):
    least: Array
    n: Array
    rate: Gamma

    def predictive(self) -> Law:
        return AroundLeast(self.least, self.n, self.rate, self.n / (self.n + 1), 1 / (self.n + 1))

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

    `censored=` marks units still running. The prior is flat in the shift, which may be negative, and 1/rate.

    Examples:
        >>> fit = pre.ShiftedExponential().fit([162, 200, 271, 302, 393, 508, 539, 629, 706, 777])
        >>> round(fit.predict().probability(above=200), 3)
        0.807
    """

    roles: ClassVar[Mapping[str, Role]] = {"values": Role(checks.finite), **RUNNING_ROLES, "counts": REPEATS}
    value_noun: ClassVar[str] = "time"

    def from_summary(
        self, n: Any, mean: Any, minimum: Any, events: Any = None, *, data: Any = None, by: Any = None
    ) -> Fit:
        """Fit to the number, mean and least of the times, running ones included. `events` of them, or all, failed.

        Arrays give a group for each entry. With `data` these are column names, and the rows of a group merge.
        """

        def summarise(rows: Rows) -> Minima:
            failed = rows["events" if "events" in rows.columns else "n"]
            rows.refuse(rows["mean"] < rows["minimum"], "minimum", "{minimum} is above the mean, {mean}")
            rows.refuse(failed > rows["n"], "events", "{events} failures are more than the {n} times")
            return Minima.of(rows["n"], failed, rows["minimum"], rows["n"] * (rows["mean"] - rows["minimum"]))

        count, finite = Role(checks.count), Role(checks.finite)
        failures = {} if events is None else {"events": (events, count)}
        return self._from_summary(
            summarise, data, by, n=(n, count), mean=(mean, finite), minimum=(minimum, finite), **failures
        )

    def summarise(self, rows: Rows) -> Minima:
        n = rows.get("counts", 1)
        return Minima.of(n, floats(n * ~still_running(rows)), rows["values"], floats(0))

    def fitted(self, sample: Sample[Minima]) -> FitWithCensoring:
        return FitWithCensoring(self, sample)

    def problems(self, summary: Minima) -> Mapping[str, Mask]:
        return {
            "fewer than two failures say nothing about both the shift and the rate": summary.events < 2,
            "a unit still running has had less time than the first failure; leave such units out": summary.least
            < summary.first_failure,
            "all times are equal, so the rate is unknown": summary.excess == 0,
            "the times are too large to add up; use larger units": ~np.isfinite(summary.excess),
        }

    def population(self, summary: Minima) -> Population:
        return ShiftedExponentialPopulation(summary.least, summary.n, Gamma(summary.events - 1, summary.excess))

    def parameter_count(self) -> int:
        return 2

    def describe(self) -> str:
        return "Shifted exponential; default prior, worth no data"

    def describe_data(self, summary: Minima) -> str:
        text = failed_and_running(summary.events.sum(), (summary.n - summary.events).sum())
        return text if summary.n.ndim else f"{text}; the first failure was at {words.stated(summary.first_failure)}"


def failed_and_running(failed: float, running: float) -> str:
    return f"{words.stated(failed)} failed" + f", {words.stated(running)} still running" * bool(running)
