"""The smoothing weights that are averaged over, with their prior. Sizes are in about one sd of a one-step error."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from predecide.core.arrays import Array, Mask, floats
from predecide.inference.filtering import Bank


class Trend(NamedTuple):
    first: float  # the sd of the starting slope
    shock: float
    damping: float
    prior: float


class Season(NamedTuple):
    first: float  # the sd of each period's starting effect
    shock: float
    prior: float


LEVELS = (0, 0.1, 0.22, 0.4, 0.65, 1)  # the weight of the newest value: from a constant level to a random walk
STEADY = 0.15  # up to which a level counts as nearly constant
NO_TREND = Trend(0, 0, 1, 3)
TRENDS = (Trend(0.15, 0, 1, 3), Trend(1, 0, 1, 3), Trend(0.3, 0.1, 0.95, 1), Trend(2, 1, 0.85, 0.4))
NO_SEASON = Season(0, 0, 1)
SEASONS = (Season(1.5, 0.1, 2), Season(6, 0.7, 1.5))
USUAL_LENGTHS, UNSTATED = (4, 7, 12), Season(3, 0.25, 0.1)  # tried if nothing says how long a season is
LONGEST_SEASON = 168


@dataclass(frozen=True, eq=False)
class Smoothing:
    """The nodes of the banks lie one after another."""

    banks: tuple[Bank, ...]
    log_prior: Array

    def __len__(self) -> int:
        return len(self.log_prior)

    @cached_property
    def has_trend(self) -> Mask:
        return np.concatenate([bank.first_slope > 0 for bank in self.banks])

    @cached_property
    def levels(self) -> Array:
        return floats(np.sqrt(np.concatenate([bank.level_shock for bank in self.banks])))

    @cached_property
    def classes(self) -> Array:
        """Nodes × classes, 1 or 0. The forecasts of one class are about equally wide, so one component serves."""
        turns = np.concatenate([bank.slope_shock > 0 for bank in self.banks])
        kinds = np.where(turns, 4, 2 * self.has_trend + (self.levels > STEADY))
        return floats(kinds[:, None] == np.unique(kinds))


@cache
def smoothing_for(season: int | None, trend: bool | None) -> Smoothing:
    trends = {None: (NO_TREND, *TRENDS), True: TRENDS, False: (NO_TREND,)}[trend]
    seasons = {season or 1: (NO_SEASON, *(SEASONS if season and season > 1 else ()))}
    seasons |= dict.fromkeys(USUAL_LENGTHS if season is None else (), (UNSTATED,))
    banks, priors = [], []
    for length, kinds in seasons.items():
        nodes = floats([(level, *slope, *swing) for level, slope, swing in product(LEVELS, trends, kinds)])
        level, first_slope, slope, damping, of_trend, first_swing, swing, of_season = np.ascontiguousarray(nodes.T)
        banks.append(Bank(length, 1 - level, level**2, slope**2, swing**2, first_slope**2, first_swing**2, damping))
        priors.append(of_trend * of_season)
    return Smoothing(tuple(banks), np.log(np.concatenate(priors)))
