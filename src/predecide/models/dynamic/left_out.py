"""For a series, the rows that predict a row are the earlier ones."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Index, Mask, floats
from predecide.core.errors import InputError
from predecide.inference.family import log_chance, outer_tails
from predecide.inference.leave_out.base import LeftOut, Stretches
from predecide.inference.leave_out.cases import Picks
from predecide.inference.row_forecasts import RowForecasts


class FromEarlierPeriods(LeftOut):
    """Each row as the periods before it predict it."""

    def row_forecasts(self) -> Iterator[RowForecasts]:
        yield from self.fit._earlier_laws(1)

    @cached_property
    def _figures(self) -> Array:
        found = np.full((3, len(self.cases)), np.nan)
        for positions, rows, law, _ in self.row_forecasts():
            found[:, np.searchsorted(self.cases.positions, positions)] = log_chance(law, rows), *outer_tails(law, rows)
        return found

    @cached_property
    def problems(self) -> Mapping[str, Mask]:
        return self.in_skipped_groups() | {"the earlier values are too few or too alike": np.isnan(self.log_density)}

    def stretch_scores(self, stretches: Stretches) -> Array:
        picks = stretches.picks
        return floats(np.bincount(picks.owner, self.log_density[picks.rows], picks.size)[stretches.scored])

    def forecasts(self) -> Array:
        """Medians."""
        found = np.full(len(self.cases), np.nan)
        for positions, _, law, _ in self.row_forecasts():
            found[np.searchsorted(self.cases.positions, positions)] = law.ppf(0.5)
        return found

    def log_likelihood(self) -> float:
        """Nothing is maximised."""
        return np.nan

    def populations_without(self, removed: Picks) -> Iterator[tuple[Index, Any]]:
        raise InputError("This needs rows that are alike. To check a series, use backtest, outliers or select.")
