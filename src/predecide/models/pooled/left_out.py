"""Each row of a hierarchical fit as the others predict it. The refits are solved together, as so many studies."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from predecide.core.arrays import Array, Index, Mask, floats, ranks_among_equals
from predecide.core.errors import InputError
from predecide.data.summaries.distinct import Distinct, as_distinct
from predecide.data.summaries.summary import Moments
from predecide.inference.leave_out.base import MOST_FOLDS, LeftOut
from predecide.inference.leave_out.cases import Cases, Picks
from predecide.inference.row_forecasts import RowForecasts
from predecide.models.pooled.hierarchy import NEW, Layout, Targets
from predecide.models.pooled.population import GroupPopulation

FEWEST_FOLDS = 10
MOST_INTEGRATED = 4000  # rows of all refits together, beyond which a family with no closed form takes fewer folds


class PooledLeftOut(LeftOut):
    """With batches, a row is predicted from the other batches; otherwise from the other rows of all groups."""

    width = 16

    def __init__(self, fit: Any, cases: Cases) -> None:
        self.layout = fit._row_layout(cases)
        super().__init__(fit, cases)
        self.by_study = LeftOut(fit, self.layout.cases)

    @cached_property
    def distinct(self) -> tuple[Index, Index]:
        return (np.arange(len(self.cases)),) * 2

    def _folds(self) -> Index:
        """Each row's fold. The rows of a group are dealt to different ones, unless they go together."""
        cases, group = self.layout.cases, self.layout.groups[0]
        count = MOST_FOLDS if cases.runs.lengths.max() <= MOST_FOLDS else 2 * FEWEST_FOLDS
        if not isinstance(self.fit._summary, Moments):
            count = min(count, max(FEWEST_FOLDS, MOST_INTEGRATED // len(cases)))
        keys = group if self.layout.by_batch else group * len(cases) + np.arange(len(cases))
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return np.asarray(cases.codes * count + (ranks_among_equals(cases.codes[first]) % count)[inverse])

    def _in_folds(self, index: Index, most: int) -> Iterator[tuple[Index, RowForecasts]]:
        cases, groups, x, has_intercept, by_batch = self.layout
        samples, owner = np.unique(self._folds(), return_inverse=True)
        removed = Picks(index, cases.copies if by_batch else np.ones(len(index)), owner, len(samples))
        stride = groups.max(axis=1, keepdims=True) + 1
        for places, rest in self.by_study.rests(removed, np.ones(removed.size, dtype=bool)):
            held = np.flatnonzero(np.isin(owner, places))
            study = np.searchsorted(places, owner[held])
            # Each refit has groups of its own. One that it has no row of is new to it.
            codes = np.hstack([rest.owner * stride + groups[:, rest.rows], study * stride + groups[:, held]])
            codes, asked = np.hsplit(
                np.stack([np.unique(each, return_inverse=True)[1] for each in codes]), [len(rest.rows)]
            )
            asked = np.where([np.isin(*pair) for pair in zip(asked, codes, strict=True)], asked, NEW)
            entries = self.model.summarise(cases.rows_of(rest))
            entries = entries if not isinstance(self.whole, Distinct) else as_distinct(entries)
            layout = Layout(entries, rest.owner, rest.size, codes, None if x is None else x[rest.rows], has_intercept)
            hierarchy = self.model.hierarchy(layout).solved() if len(rest.rows) else None
            if hierarchy and np.any(hierarchy.place >= 0):
                population = GroupPopulation(
                    hierarchy, Targets(study, asked, None if x is None else x[held]), held.shape
                )
                yield held, self.forecasts_by(population, held, np.arange(len(held)))

    @property
    def is_alike(self) -> dict[str, Mask]:
        return self.by_study.is_alike

    def cdf_without(self, removed: Picks, points: Array) -> NoReturn:
        raise InputError("Influence is not worked out for groups that share their data. Use outliers or backtest.")

    def influence(self) -> NoReturn:
        self.cdf_without(self.cases.everything, floats([]))

    def forecasts(self) -> Array:
        """The median of each row's prediction, or for a count its mean."""
        found = np.full(len(self.cases), np.nan)
        for held, (_, _, law, entries) in self._in_folds(self.distinct[0], MOST_FOLDS):
            found[held] = (law.mean() if self.discrete else law.ppf(0.5))[entries]
        return found

    def log_likelihood(self) -> float:
        """A group's effect is neither a whole parameter nor none, so the criteria that count them do not apply."""
        return np.nan

    def log_marginal(self, summary: Any) -> Array:
        return floats(np.nan * summary.size())
