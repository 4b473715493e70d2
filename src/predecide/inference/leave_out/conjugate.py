"""The families whose summary gives up a row by subtraction."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, floats, map_arrays
from predecide.core.progress import tracked
from predecide.data.summaries.summary import Events
from predecide.distributions import divergences
from predecide.inference.evidence import log_evidence
from predecide.inference.family import LINKS, outer_tails
from predecide.inference.leave_out.base import LeftOut, Stretches
from predecide.inference.leave_out.cases import Cases, Picks
from predecide.inference.leave_out.influence import CaseInfluence, refuse_normal_measure
from predecide.inference.row_forecasts import RowForecasts
from predecide.numerics.threads import blocks

BLOCK = 2048  # laws compared at a time


class ConjugateLeftOut(LeftOut):
    def __init__(self, fit: Any, cases: Cases) -> None:
        super().__init__(fit, cases)
        self.singles = Picks.singly(np.arange(len(cases)))

    @abstractmethod
    def entries(self, picks: Picks) -> Any:
        """A summary of each pick by itself."""

    @abstractmethod
    def without(self, removed: Picks) -> Any:
        """The summary of a group without each sample."""

    @abstractmethod
    def plugin(self, index: Index, summary: Any) -> Array:
        """The log density of these rows under the maximum-likelihood estimates from a summary for each."""

    def constant(self, picks: Picks, summary: Any) -> Array:
        """What each sample's log density has beyond that of its summary `summary`."""
        return np.zeros(picks.size)

    def summary(self, picks: Picks) -> Any:
        return self.entries(picks).pooled(picks.pooling)

    @cached_property
    def others(self) -> Any:
        return self.without(self.singles)

    @cached_property
    def known(self) -> Any:
        """The posterior without each row."""
        return self.model.population(self.others)

    def row_forecasts(self) -> Iterator[RowForecasts]:
        index, alike = self.distinct
        others = self.others.take(index)
        others = others.blanked(~np.broadcast_to(self.improper(others), len(index)))
        law = self.fit.model.row_laws(self.fit.model.population(others), None, self.sizes[index])
        yield RowForecasts(self.cases.positions, self.observed, law, alike)

    @cached_property
    def tails(self) -> Pair:
        [forecasts], (index, alike) = self.row_forecasts(), self.distinct
        below, above = outer_tails(forecasts.law, self.observed.at(index))
        return below[alike], above[alike]

    def greatest(self, values: Array) -> Array:
        """Each group's largest."""
        return values[self.cases.greatest(values, np.ones(len(self.cases), dtype=bool))]

    @cached_property
    def problems(self) -> Mapping[str, Mask]:
        found = self.model.improper(self.others)
        own = {f"without it {why.cause}": np.broadcast_to(mask, len(self.cases)) for why, mask in found.items()}
        return self.in_skipped_groups() | own

    @cached_property
    def log_density(self) -> Array:
        each = self.entries(self.singles)
        return floats(self.known.log_predictive(each)) + self.constant(self.singles, each)

    def plugin_log_density(self) -> Array:
        return self.plugin(self.singles.rows, self.others)

    def log_likelihood(self) -> float:
        return float(self.plugin_by_sample(self.cases.everything, self.whole).sum())

    def plugin_by_sample(self, picks: Picks, summary: Any) -> Array:
        """The sum of `plugin` over each sample, under the estimates from its own entry of `summary`."""
        each = self.plugin(picks.rows, summary.take(picks.owner))
        return floats(np.bincount(picks.owner, picks.copies * each, picks.size))

    def log_evidence(self) -> float:
        return float(np.sum(log_evidence(self.model, self.whole) + self.constant(self.cases.everything, self.whole)))

    def stretch_scores(self, stretches: Stretches) -> Array:
        earlier = map_arrays(stretches.so_far, lambda values: np.where(stretches.opens, 0, np.roll(values, 1)))
        summary = self.summary(stretches.picks)
        scores = self.model.population(earlier).log_predictive(summary) + self.constant(stretches.picks, summary)
        return floats(scores[stretches.scored])


class EventsLeftOut(ConjugateLeftOut):
    @property
    @abstractmethod
    def each(self) -> Events:
        """The summary of one copy of each row."""

    def entries(self, picks: Picks) -> Events:
        return map_arrays(self.each, lambda values: values[picks.rows] * picks.copies)

    def without(self, removed: Picks) -> Events:
        return map_arrays(self.each, lambda values: self.others_total(values, removed))


class CountsLeftOut(EventsLeftOut):
    @cached_property
    def each(self) -> Events:
        return Events(self.values, self.sizes, self.sizes)

    def influence(self) -> CaseInfluence:
        return EventsInfluence(self)

    @cached_property
    def log_density(self) -> Array:
        index, alike = self.distinct
        return floats(self.model.population(self.others.take(index)).log_predictive(self.each.take(index)))[alike]

    def plugin_by_sample(self, picks: Picks, summary: Events) -> Array:
        keys = picks.owner * len(self.cases) + self.distinct[1][picks.rows]
        _, first, alike = np.unique(keys, return_index=True, return_inverse=True)
        each = self.plugin(picks.rows[first], summary.take(picks.owner[first]))
        return floats(np.bincount(picks.owner, picks.copies * each[alike], picks.size))

    def plugin_log_density(self) -> Array:
        index, alike = self.distinct
        return self.plugin(index, self.others.take(index))[alike]

    def plugin(self, index: Index, summary: Events) -> Array:
        return self._log_mass(self.each.take(index), summary)

    def constant(self, picks: Picks, summary: Events) -> Array:
        """The chance that each total splits among its rows as it did, which is the same at every rate."""
        return self.plugin_by_sample(picks, summary) - self._log_mass(summary, summary)

    def _log_mass(self, counted: Events, summary: Events) -> Array:
        rate, k, size = summary.events / summary.exposure, counted.events, counted.exposure
        [link] = self.model.links.values()
        return np.where(size == 0, 0, self.model.law([LINKS[link].apply(rate)], size).logpdf(k))


class EventsInfluence(CaseInfluence):
    """On the next time, or the count in the next row."""

    def __init__(self, rows: EventsLeftOut) -> None:
        self.rows, self.full = rows, rows.model.population(rows.fit._summary)

    def divergence(self, removed: Picks, measure: str) -> Array:
        refuse_normal_measure(measure)
        others, found = self.rows.without(removed), self.quickly(removed, measure)
        pending = np.isnan(found) & ~self.rows.improper(others)
        if pending.any():
            found[pending] = self._in_general(others.take(np.flatnonzero(pending)), measure)
        return found

    def _in_general(self, others: Events, measure: str) -> Array:
        _, first, alike = np.unique(others.events + 1j * others.exposure, return_index=True, return_inverse=True)
        compute = divergences.kullback_leibler if measure == "kl" else divergences.hellinger
        rows = self.rows
        parts = [
            compute(rows.next_row(rows.model.population(others.take(first[block]))), rows.next_row(self.full))
            for block in tracked(blocks(len(first), BLOCK), "Measuring influence")
        ]
        return floats(np.concatenate(parts)[alike])

    def quickly(self, removed: Picks, measure: str) -> Array:
        """The divergences that have a quick formula, with nan for the rest."""
        return np.full(removed.size, np.nan)
