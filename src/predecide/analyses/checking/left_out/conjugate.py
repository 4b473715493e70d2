"""The families whose summary gives up a row by subtraction."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from predecide.analyses.checking.cases import Cases, Picks
from predecide.analyses.checking.left_out.base import FRAGILE, LeftOut, Stretches
from predecide.core.arrays import Array, Index, Mask, any_of, floats, map_arrays
from predecide.core.ranged import settled
from predecide.data.summaries.summary import Events, Moments
from predecide.distributions.families import continuous, discrete
from predecide.models.families.binomial import Binomial
from predecide.models.families.lognormal import LogNormal
from predecide.models.families.normal import Normal
from predecide.models.fit import Fit
from predecide.models.priors.evidence import log_evidence, log_predictive, posterior_problems

OTHERS_EQUAL = "all the other values are equal"


class ConjugateLeftOut(LeftOut):
    def __init__(self, fit: Fit, cases: Cases) -> None:
        super().__init__(fit, cases)
        self.model: Any = fit.model
        self.singles = Picks.singly(np.arange(len(cases)))

    @abstractmethod
    def entries(self, picks: Picks) -> Any:
        """A summary of each pick by itself."""

    @abstractmethod
    def without(self, removed: Picks) -> Any:
        """The summary of a group without each sample."""

    @abstractmethod
    def plugin(self, index: Index, seen: Any) -> Array:
        """The log density of these rows under the maximum-likelihood estimates from a summary for each."""

    def constant(self, picks: Picks, seen: Any) -> Array:
        """What each sample's log density has beyond that of its summary `seen`."""
        return np.zeros(picks.size)

    def summary(self, picks: Picks) -> Any:
        return self.entries(picks).pooled(picks.pooling)

    def improper(self, seen: Any) -> Mask:
        return any_of(posterior_problems(self.model, seen).values())

    @cached_property
    def others(self) -> Any:
        return self.without(self.singles)

    @cached_property
    def known(self) -> Any:
        """The posterior without each row."""
        return self.model.posterior(self.others)

    @cached_property
    def problems(self) -> Mapping[str, Mask]:
        found = posterior_problems(self.model, self.others)
        own = {
            f"without it {why.partition(';')[0]}": np.broadcast_to(mask, len(self.cases)) for why, mask in found.items()
        }
        return self.in_skipped_groups() | own

    @cached_property
    def log_density(self) -> Array:
        each = self.entries(self.singles)
        return log_predictive(self.known, each) + self.constant(self.singles, each)

    @property
    def parameters(self) -> int:
        return 1

    def plugin_log_density(self) -> Array:
        return self.plugin(self.singles.rows, self.others)

    def log_likelihood(self) -> float:
        return float(self.plugin_by_sample(self.cases.everything, self.whole).sum())

    def plugin_by_sample(self, picks: Picks, seen: Any) -> Array:
        """The sum of `plugin` over each sample, under the estimates from its own entry of `seen`."""
        each = self.plugin(picks.rows, seen.take(picks.owner))
        return floats(np.bincount(picks.owner, picks.copies * each, picks.size))

    def log_evidence(self) -> float:
        return float(np.sum(log_evidence(self.model, self.whole) + self.constant(self.cases.everything, self.whole)))

    def stretch_scores(self, stretches: Stretches) -> Array:
        earlier = map_arrays(stretches.so_far, lambda values: np.where(stretches.opens, 0, np.roll(values, 1)))
        seen = self.summary(stretches.picks)
        scores = log_predictive(self.model.posterior(earlier), seen) + self.constant(stretches.picks, seen)
        return floats(scores[stretches.scored])


class NormalLeftOut(ConjugateLeftOut):
    """Of `Normal`, and of `LogNormal` through the logs."""

    def __init__(self, fit: Fit, cases: Cases) -> None:
        super().__init__(fit, cases)
        self.on_logs = isinstance(self.model, LogNormal)
        self.model = Normal() if self.on_logs else self.model
        self.scaled = np.log(self.values) if self.on_logs else self.values
        self.log_slope = -self.scaled * self.on_logs

    def entries(self, picks: Picks) -> Moments:
        return Moments(picks.copies, self.scaled[picks.rows], floats(0))

    def without(self, removed: Picks) -> Moments:
        whole, taken = self.whole.take(self.cases.group_of(removed)), self.summary(removed)
        n, gap = whole.n - taken.n, taken.mean - whole.mean
        pull = taken.n / np.maximum(n, 1)
        mean, scatter = whole.mean - pull * gap, whole.scatter - taken.scatter - pull * whole.n * gap**2
        for places, rest in self.rests(removed, scatter < FRAGILE * whole.scatter):
            afresh = self.summary(rest)
            mean[places], scatter[places] = afresh.mean, afresh.scatter
        return Moments(n, mean, scatter)

    @cached_property
    def problems(self) -> Mapping[str, Mask]:
        flat = (self.known.scale == 0) & (self.model.sd is None)
        too_few = self.improper(self.others) & ~(flat & (self.known.df is not None and self.known.df > 0))
        return self.in_skipped_groups() | {"too few other values are left": too_few, OTHERS_EQUAL: flat}

    @property
    def parameters(self) -> int:
        return 2 if self.model.sd is None else 1

    def constant(self, picks: Picks, seen: Moments) -> Array:
        return floats(np.bincount(picks.owner, picks.copies * self.log_slope[picks.rows], picks.size))

    def plugin(self, index: Index, seen: Moments) -> Array:
        sd = np.sqrt(seen.scatter / seen.n) if self.model.sd is None else settled(self.model.sd)
        law = continuous.Normal(np.where(seen.n > 0, seen.mean, np.nan), sd)
        return law.logpdf(self.scaled[index]) + self.log_slope[index]


class EventsLeftOut(ConjugateLeftOut):
    @property
    @abstractmethod
    def each(self) -> Events:
        """The summary of one copy of each row."""

    def entries(self, picks: Picks) -> Events:
        return map_arrays(self.each, lambda values: values[picks.rows] * picks.copies)

    def without(self, removed: Picks) -> Events:
        return map_arrays(self.each, lambda values: self.others_total(values, removed))


class TimesLeftOut(EventsLeftOut):
    @cached_property
    def each(self) -> Events:
        return Events(floats(np.equal(*self.ends)), self.values, np.ones(len(self.cases)))

    def plugin(self, index: Index, seen: Events) -> Array:
        rate, row = seen.events / seen.exposure, self.each.take(index)
        return floats(special.xlogy(row.events, rate) - rate * row.exposure)


class CountsLeftOut(EventsLeftOut):
    discrete = True

    @cached_property
    def each(self) -> Events:
        return Events(self.values, self.sizes, self.sizes)

    @cached_property
    def distinct(self) -> tuple[Index, Index]:
        """One of each set of equal rows in a group, and for every row which of those it equals."""
        kinds = np.unique(self.values + 1j * self.sizes, return_inverse=True)[1]
        return np.unique(self.cases.codes * len(kinds) + kinds, return_index=True, return_inverse=True)[1:]

    @cached_property
    def log_density(self) -> Array:
        index, alike = self.distinct
        return log_predictive(self.model.posterior(self.others.take(index)), self.each.take(index))[alike]

    def plugin_by_sample(self, picks: Picks, seen: Events) -> Array:
        keys = picks.owner * len(self.cases) + self.distinct[1][picks.rows]
        _, first, alike = np.unique(keys, return_index=True, return_inverse=True)
        each = self.plugin(picks.rows[first], seen.take(picks.owner[first]))
        return floats(np.bincount(picks.owner, picks.copies * each[alike], picks.size))

    def plugin_log_density(self) -> Array:
        index, alike = self.distinct
        return self.plugin(index, self.others.take(index))[alike]

    def plugin(self, index: Index, seen: Events) -> Array:
        return self._log_mass(self.each.take(index), seen)

    def constant(self, picks: Picks, seen: Events) -> Array:
        """The chance that each total splits among its rows as it did, which is the same at every rate."""
        return self.plugin_by_sample(picks, seen) - self._log_mass(seen, seen)

    def _log_mass(self, counted: Events, seen: Events) -> Array:
        rate, k, size = seen.events / seen.exposure, counted.events, counted.exposure
        if isinstance(self.model, Binomial):
            found = discrete.Binomial(size, rate, (seen.exposure - seen.events) / seen.exposure).log_mass(k)
        else:
            found = np.where(rate == 0, special.xlogy(k, 0), discrete.Poisson(size * rate).log_mass(k))
        return np.where(size == 0, 0, found)
