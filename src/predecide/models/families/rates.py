"""What the Poisson and exponential models share: events that come at a constant rate, with a gamma prior on it."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.core.errors import Problem
from predecide.core.ranged import settled
from predecide.data.rows import Role, Rows
from predecide.data.summaries.summary import Events
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import Gamma
from predecide.models.fit import Fit
from predecide.models.model import Span, checked_prior, sample_of_summaries
from predecide.models.one_sample import OneSample
from predecide.models.priors.from_interval import gamma_prior
from predecide.models.priors.prior import GammaPrior, IntervalPrior, Prior, prior_size
from predecide.present import words


@dataclass(frozen=True)
class RateModel(OneSample):
    prior: Prior | None = None

    default_shape: ClassVar[float]
    no_events: ClassVar[Problem]
    mean_is_time: ClassVar[bool] = False  # whether a prior's mean is 1 / rate

    def __post_init__(self) -> None:
        if prior := checked_prior(self, self.prior):
            mean = checks.positive if prior.is_certain else checks.non_negative
            prior.require(type(self).__name__, mean=mean, n=prior_size, **GammaPrior.rules)

    def own_prior(self, interval: IntervalPrior) -> Prior:
        return gamma_prior(interval, of_times=self.mean_is_time)

    @abstractmethod
    def earlier_data(self, mean: Array, n: Array) -> Pair:
        """The events and exposure of `n` observations that averaged `mean`."""

    @abstractmethod
    def totals(self, events: Array, exposure: Array) -> Events:
        """The summary of a row that has only these."""

    def from_summary(
        self,
        events: Any,
        exposure: Any,
        *,
        data: Any = None,
        by: Any = None,
        pool: bool = False,
        between_sd: float | None = None,
    ) -> Fit:
        """Fit to a number of events and the total exposure or time in which they came.

        Arrays give a group for each entry. With `data` these are column names, and the rows of a group merge.

        Returns:
            A `Fit`.
        """

        def summarise(rows: Rows) -> Events:
            require_exposure(rows, "events")
            return self.totals(rows["events"], rows["exposure"])

        sources = {"events": (events, Role(checks.count)), "exposure": (exposure, Role(checks.non_negative))}
        return self._fit_summaries(sample_of_summaries(summarise, data, by, sources), pool, between_sd)

    def prior_totals(self) -> Pair:
        """The shape and rate of the gamma prior."""
        prior = self.prior
        if prior is None:
            return floats(self.default_shape), floats(0)
        if isinstance(prior, GammaPrior):
            return settled(prior.shape), settled(prior.rate)
        return self.earlier_data(settled(prior.mean), settled(prior.n))

    def problems(self, summary: Events) -> Mapping[str, Mask]:
        events, exposure = self.prior_totals()
        return {
            Problem("there is no exposure or time"): exposure + summary.exposure == 0,
            self.no_events: events + summary.events == 0,
        }

    def rate(self, summary: Events) -> Gamma | Known:
        if self.prior and self.prior.is_certain:
            events, exposure = self.earlier_data(settled(self.prior.mean), floats(1))
            return Known(events / exposure + 0 * summary.events)
        events, exposure = self.prior_totals()
        return Gamma(events + summary.events, exposure + summary.exposure)

    def prior_span(self, setting: str, summary: Events) -> Span:
        events, exposure = summary.events + 1, np.where(summary.exposure > 0, summary.exposure, 1)
        mean = exposure / events if self.mean_is_time else events / exposure
        typical = {"shape": events, "rate": exposure, "mean": mean}[setting]
        return Span(typical, typical, 0, np.inf)

    def describe_gamma_prior(self, prior: GammaPrior) -> str:
        events = words.counted(prior.shown("shape"), "event")
        return f"prior worth {events} in an exposure of {words.stated(prior.shown('rate'))}"


def rate_from_log(log_rate: Array) -> Array:
    """A regression far from its data can pass any rate. It is held where moments still have squares."""
    return np.exp(np.minimum(log_rate, 100))


def require_exposure(rows: Rows, role: str) -> None:
    rows.refuse(
        (rows[role] > 0) & (rows.get("exposure", 1) == 0), "exposure", f"it is 0, yet there are {{{role}}} events"
    )
