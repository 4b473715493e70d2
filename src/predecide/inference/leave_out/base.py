"""Each row of a fit as the others predict it. The general method fits the others afresh."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, any_of, equal_rows, floats, with_fields
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.core.ranges import Range
from predecide.data.censoring import ends_of
from predecide.data.summaries.distinct import Distinct, as_distinct
from predecide.distributions.law import Law
from predecide.inference.family import Observed, log_chance, outer_tails
from predecide.inference.leave_out.cases import Cases, Picks
from predecide.inference.leave_out.discordancy import UNDERFLOWS, Discordancy
from predecide.inference.leave_out.influence import BinnedInfluence, CaseInfluence
from predecide.inference.row_forecasts import RowForecasts
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.threads import blocks_by_work
from predecide.present import words

FRAGILE = 1e-4  # where subtracting leaves less than this share of a total, the rest is added up afresh
REFIT_CELLS = 2**22  # numbers gathered at a time for that
MOST_FOLDS, FEWEST_FOLDS = 200, 20  # a group with more different rows than the first is left out in folds
MOST_REFITTED = 5 * 10**7  # rows, summed over all the refits


class Stretches(NamedTuple):
    """Each group's rows, cut into stretches in order. Summaries have an entry for each stretch."""

    picks: Picks
    scored: Mask
    opens: Mask  # whether it is the first of its group
    so_far: Any  # the summary of its group up to its end


class LeftOut:
    """Each row of a fit as the other rows of its group predict it. Of a row with `counts=`, one copy is left out.

    Arrays have an entry for each of `cases`. A figure that does not exist is nan.
    """

    width = 1  # numbers in a row
    overhead = 0  # numbers in the posterior of a sample, however few its rows
    fewest = 0  # rows, without which no posterior is proper

    def __init__(self, fit: Any, cases: Cases) -> None:
        self.fit, self.cases = fit, cases
        self.model: Any = getattr(fit, "model", None)
        self.discrete = bool(self.model and self.model.is_counted)

    def summary(self, picks: Picks) -> Any:
        """The summary of each sample."""
        summary = self.model.summarise(self.cases.rows_of(picks)).pooled(picks.pooling)
        return as_distinct(summary) if isinstance(self.whole, Distinct) else summary

    def improper(self, summary: Any) -> Mask:
        """Which summaries give no proper posterior."""
        return any_of(self.model.improper(summary).values())

    @cached_property
    def observed(self) -> Observed:
        return Observed(*self.ends, self.sizes)

    @cached_property
    def distinct(self) -> tuple[Index, Index]:
        """One of each set of equal rows, in order of group and value, and for every row which of those it equals."""
        return equal_rows((*self.observed[::-1], self.cases.codes))

    def populations_without(self, removed: Picks) -> Iterator[tuple[Index, Any]]:
        """Places of samples, and a population with a group for the rest without each. It skips the improper."""
        if (cells := self.cases.runs.lengths[self.cases.group_of(removed)].sum()) > MOST_REFITTED:
            raise InputError(f"This would refit {cells:,} rows, and the limit is {MOST_REFITTED:,}. Take fewer rows.")
        for places, rest in self.rests(removed, np.ones(removed.size, dtype=bool)):
            summary = self.summary(rest)
            if len(proper := np.flatnonzero(~np.broadcast_to(self.improper(summary), rest.size))):
                yield places[proper], self.model.population(summary.take(proper))

    def forecasts_by(self, population: Any, index: Index, groups: Index) -> RowForecasts:
        """Of these rows, each by one group of a population."""
        rows = self.observed.at(index)
        settings, entries = np.unique(groups + 1j * rows.size, return_inverse=True)
        law = self.model.row_laws(population, settings.real.astype(np.intp), settings.imag.copy())
        return RowForecasts(self.cases.positions[index], rows, law, entries)

    def _fold_counts(self, lengths: Index, most: int) -> Index:
        """For groups with so many distinct rows. None is over `MOST_FOLDS`."""
        return np.where(lengths > most, FEWEST_FOLDS, MOST_FOLDS)

    def _in_folds(self, index: Index, most: int) -> Iterator[tuple[Index, RowForecasts]]:
        """Forecasts for some of these distinct rows at a time, with their places. Groups of up to `most` are exact."""
        codes = self.cases.codes[index]
        groups = RaggedIndex(np.bincount(codes))
        folds = self._fold_counts(groups.lengths, most)[codes]
        samples, owner = np.unique(codes * MOST_FOLDS + groups.rank % folds, return_inverse=True)
        for places, population in self.populations_without(Picks(index, np.ones(len(index)), owner, len(samples))):
            held = np.flatnonzero(np.isin(owner, places))
            yield held, self.forecasts_by(population, index[held], np.searchsorted(places, owner[held]))

    def _refitted_laws(self, index: Index) -> Iterator[tuple[Index, Law, Observed]]:
        """Some of these distinct rows at a time: their places, their laws from the others, and the rows."""
        for held, (_, rows, law, entries) in self._in_folds(index, 10 * MOST_FOLDS):
            yield held, law.take(entries), rows

    def refitted_figures(self, index: Index) -> Array:
        """For these distinct rows, in order: a row each of log densities, of lower tails and of upper tails."""
        found = np.full((3, len(index)), np.nan)
        for held, law, rows in self._refitted_laws(index):
            found[:, held] = log_chance(law, rows), *outer_tails(law, rows)
        return found

    def row_forecasts(self) -> Iterator[RowForecasts]:
        """The law of every row from the others, some rows at a time."""
        index, alike = self.distinct
        for held, forecasts in self._in_folds(index, MOST_FOLDS):
            rows = np.flatnonzero(np.isin(alike, held))
            entries = forecasts.entries[np.searchsorted(held, alike[rows])]
            yield RowForecasts(self.cases.positions[rows], self.observed.at(rows), forecasts.law, entries)

    @cached_property
    def _figures(self) -> Array:
        index, alike = self.distinct
        return self.refitted_figures(index)[:, alike]

    @cached_property
    def log_density(self) -> Array:
        """Of each row, from the others. A censored row has the log of its probability."""
        return floats(self._figures[0])

    @cached_property
    def tails(self) -> Pair:
        """The others' chances of a value at most, and at least, what each row allows."""
        return self._figures[1], self._figures[2]

    @cached_property
    def problems(self) -> Mapping[str, Mask]:
        """Why the others cannot predict a row."""
        return self.in_skipped_groups() | {"the other values are too few or too alike": np.isnan(self.log_density)}

    @property
    def is_alike(self) -> dict[str, Mask]:
        """The rows of groups in which none could stand out, by reason."""
        cases = self.cases
        member = cases.by_group[cases.runs.starts[cases.codes]]
        differs = any_of(column != column[member] for column in self.observed)
        return {
            "it is the only value": (cases.totals(floats(1)) < 2)[cases.codes],
            "all values are equal": (cases.totals(differs) == 0)[cases.codes],
        }

    def tested_tail(self) -> Array:
        return np.minimum(*self.tails)

    def discordancy(self) -> Discordancy:
        """The two-sided test of each row. A tail that underflows is little more than its first term."""
        p = np.minimum(1, 2 * self.tested_tail())
        log_p = np.where(self.sizes == 0, 0, np.where(p < UNDERFLOWS, np.log(2) + self.log_density, np.log(p)))
        return Discordancy("value", np.where(np.isinf(self.values), self.ends[1], self.values), log_p, -log_p)

    def log_p_of_rival(self, found: Discordancy, oddest: Index, second: Index) -> Array:
        """The log chance that the oddest row of each group is as odd as the second."""
        return found.log_p[second]

    def unconditional_p(self) -> Array | None:
        """For each group, a proper prior's chance that its oddest value is at least as odd as the one seen."""
        return None

    def value_in_words(self, index: int) -> str:
        low, high = (end[index] for end in self.ends)
        if low == -np.inf or high == np.inf:
            return f"<{words.stated(high)}" if low == -np.inf else f">{words.stated(low)}"
        return words.stated(Range(low, high))

    @cached_property
    def next_size(self) -> Array:
        """The trials or exposure of the row whose prediction `influence` is about: those of the average row."""
        size = self.fit.typical_size()
        return floats(1 if size is None else size)

    def next_row(self, population: Any) -> Law:
        law: Law = population.predictive() if self.next_size == 1 else population.total(self.next_size)
        return law

    def influence(self) -> CaseInfluence:
        """On the next row."""
        return BinnedInfluence(self.next_row(self.fit._populations.middle()), self.cdf_without)

    def influence_at(self, at: Any) -> tuple[CaseInfluence, str]:
        """With what is predicted, in words. `at` has the rows to predict, for a model that has predictors."""
        if at is not None:
            raise InputError("at has no effect unless the fit is a regression. Leave it out.")
        if self.next_size != 1:
            return self.influence(), f"the prediction for {self.model.describe_span(words.stated(self.next_size))}"
        return self.influence(), f"the prediction of the next {self.model.value_noun}"

    def cdf_without(self, removed: Picks, points: Array) -> Array:
        """A row for each sample: the next value's cdf at these points, without that sample."""
        found = np.full((removed.size, len(points)), np.nan)
        for places, population in self.populations_without(removed):
            found[places] = self.next_row(population).cdf(points[:, None]).T
        return found

    @property
    def parameters(self) -> int:
        """How many the likelihood has in one group."""
        return int(self.model.parameter_count())

    def log_likelihood(self) -> float:
        """At its maximum."""
        if len(self.model.alternatives) > 1:  # they differ only in their priors
            return float(self.model.alternatives[0].fitted(self.fit.sample)._left_out("select").log_likelihood())
        family, present = self.model.family or self.model, self.whole.size() > 0
        if np.any(any_of(with_fields(family, prior=None).problems(self.whole).values()) & present):
            return np.nan
        return float(np.sum(family.max_log_likelihood(self.whole.blanked(present)), where=present))

    def log_marginal(self, summary: Any) -> Array:
        """Of each entry, up to the constant of the prior."""
        is_proper = ~self.improper(summary) & (summary.size() > 0)
        found = self.model.population(summary.blanked(is_proper)).log_marginal() if is_proper.any() else None
        return np.full(is_proper.shape, np.nan) if found is None else floats(found)

    def stretch_scores(self, stretches: Stretches) -> Array:
        """The log density of each scored stretch, from the earlier rows of its group."""
        return gains(self.log_marginal(stretches.so_far), stretches)

    def plugin_log_density(self) -> Array:
        """Of each row, under the others' maximum-likelihood estimates."""
        return np.full(len(self.cases), np.nan)

    def log_evidence(self) -> float:
        return np.nan

    @cached_property
    def whole(self) -> Any:
        """The summary of each group."""
        summary = self.fit.sample.summary
        return summary.stacked([summary])

    @cached_property
    def ends(self) -> Pair:
        """The least and the greatest that each row's value can be."""
        low, high = (self.cases.joined(lambda rows, end=end: ends_of(rows)[end]) for end in (0, 1))  # type: ignore[misc]
        return low, high

    @property
    def values(self) -> Array:
        return self.ends[0]

    @cached_property
    def sizes(self) -> Array:
        """Each row's exposure or trials."""
        return self.cases.column("exposure", 1) * self.cases.column("trials", 1)

    def forecasts(self) -> Array:
        """Of each row, by the others' plain mean or rate."""
        if not np.array_equal(*self.ends):
            return np.full(len(self.cases), np.nan)
        return floats(self.sizes * self.others_total(self.values) / self.others_total(self.sizes))

    def others_total(self, values: Array, removed: Picks | None = None) -> Array:
        """The sum over a group without each sample; by default, without each row."""
        cases = self.cases
        removed = Picks.singly(np.arange(len(cases))) if removed is None else removed
        taken = np.bincount(removed.owner, values[removed.rows], removed.size)
        left = cases.totals(values)[cases.group_of(removed)] - taken
        for places, rest in self.rests(removed, np.abs(left) < FRAGILE * np.abs(taken)):
            left[places] = np.bincount(rest.owner, rest.copies * values[rest.rows], rest.size)
        return floats(left)

    def rests(self, removed: Picks, wanted: Mask) -> Iterator[tuple[Index, Picks]]:
        """The places of the wanted samples and what is left without each, as many at a time as memory allows."""
        places = np.flatnonzero(wanted)
        if not len(places):
            return
        cells = self.cases.runs.lengths[self.cases.group_of(removed)[places]] * self.width + self.overhead
        for some in (places[block] for block in tracked(blocks_by_work(cells, REFIT_CELLS), "Leaving rows out")):
            chosen = np.zeros(removed.size, dtype=bool)
            chosen[some] = True
            yield some, self.cases.rest(removed.only(chosen))

    def in_skipped_groups(self) -> dict[str, Mask]:
        """The rows of the groups that the fit itself skipped, by reason."""
        found = self.fit.problems if self.cases.groups else {}
        size = len(self.cases.runs)
        return {f"in its group {why}": np.broadcast_to(mask, size)[self.cases.codes] for why, mask in found.items()}


def gains(log_marginal: Array, stretches: Stretches) -> Array:
    """The scores of stretches that never open a group, from the log marginal likelihood of the rows so far."""
    return floats(np.diff(log_marginal, prepend=np.nan)[stretches.scored])
