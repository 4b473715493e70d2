"""For a series, the rows that predict a row are the earlier ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from predecide.core.arrays import Array, Index, Mask, floats
from predecide.core.errors import InputError
from predecide.data.series.history import History
from predecide.inference.family import log_chance, outer_tails
from predecide.inference.leave_out.base import LeftOut, Stretches
from predecide.inference.leave_out.cases import Cases
from predecide.inference.row_forecasts import RowForecasts


@dataclass(frozen=True, eq=False)
class _Periods(Cases):
    """Rows that reports call by their dates, since several of a file's may have been merged into one."""

    history: History

    @cached_property
    def numbers(self) -> NDArray[Any]:
        history, runs, cells = self.history, self.history.runs, np.flatnonzero(self.history.is_known)
        cells = cells[np.argsort(history.positions[cells])]
        return history.calendar.labels((history.first[runs.owner] + runs.rank)[cells])

    @property
    def number_noun(self) -> str:
        return self.history.calendar.noun

    def name(self, index: int) -> str:
        return f"{self.number_noun} {self.numbers[index]}"

    def labels(self, index: Index) -> dict[str, Any]:
        return super().labels(index) | {"time": self.numbers[index]}


class FromEarlierPeriods(LeftOut):
    """Each row as the periods before it predict it."""

    def __init__(self, fit: Any, cases: Cases) -> None:
        is_timed = fit._reading.stamps.are_dates is not None
        super().__init__(fit, _Periods(cases.batches, cases.groups, fit._history) if is_timed else cases)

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

    def influence_at(self, at: Any) -> NoReturn:
        raise InputError("A forecast of a series rests on its latest periods by design, so only outliers applies.")
