"""What the checks ask of every family."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from predecide.analyses.checking.cases import Cases, Picks
from predecide.core.arrays import Array, Index, Mask, Pair, floats
from predecide.data.censoring import ends_of

FRAGILE = 1e-4  # where subtracting leaves less than this share of a total, the rest is added up afresh
REFIT_CELLS = 2**22  # numbers gathered at a time for that


class Stretches(NamedTuple):
    """Each group's rows, cut into stretches in order. Summaries have an entry for each stretch."""

    picks: Picks
    scored: Mask
    opens: Mask  # whether it is the first of its group
    so_far: Any  # the summary of its group up to its end


class LeftOut(ABC):
    """Each row of a fit as the other rows of its group predict it. Of a row with `counts=`, one copy is left out.

    Arrays have an entry for each of `cases`. A figure that does not exist is nan.
    """

    discrete = False
    width = 1  # numbers in a row
    fewest = 0  # rows, without which no posterior is proper

    def __init__(self, fit: Any, cases: Cases) -> None:
        self.fit, self.cases = fit, cases

    @abstractmethod
    def summary(self, picks: Picks) -> Any:
        """The summary of each sample."""

    @abstractmethod
    def improper(self, seen: Any) -> Mask:
        """Which summaries give no proper posterior."""

    @property
    @abstractmethod
    def problems(self) -> Mapping[str, Mask]:
        """Why the others cannot predict a row."""

    @property
    @abstractmethod
    def log_density(self) -> Array:
        """Of each row, from the others. A censored row has the log of its probability."""

    @property
    @abstractmethod
    def parameters(self) -> int:
        """How many the likelihood has in one group."""

    @abstractmethod
    def log_likelihood(self) -> float:
        """At its maximum."""

    @abstractmethod
    def stretch_scores(self, stretches: Stretches) -> Array:
        """The log density of each scored stretch, from the earlier rows of its group."""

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
        cells = np.cumsum(self.cases.runs.lengths[self.cases.group_of(removed)[places]]) * self.width
        for some in np.split(places, np.flatnonzero(np.diff(cells // REFIT_CELLS)) + 1):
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
