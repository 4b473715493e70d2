"""The smoothing weights that are averaged over, with their prior. Sizes are in about one sd of a one-step error."""

from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from predecide.core.arrays import Array, Mask, floats
from predecide.inference.filtering import Bank


class Level(NamedTuple):
    shock: float  # with fleeting noise, the weight of the newest value: 0 is a constant level, and 1 a random walk
    persistence: float  # of the noise
    prior: float


class Trend(NamedTuple):
    first: float  # the sd of the starting slope
    shock: float
    damping: float
    prior: float


class Season(NamedTuple):
    first: float  # the sd of each period's starting effect
    shock: float
    prior: float


Node = tuple[Level, Trend, Season]

# The sizes and priors were chosen on half of the series of the M1, M3 and tourism competitions, and on steady ones.
LEVELS = (Level(0, 0, 5), Level(0.1, 0, 4), Level(0.22, 0, 1), Level(0.4, 0, 1), Level(0.65, 0, 1), Level(1, 0, 2))
RETURNING = (Level(0.05, 0.5, 1), Level(0.25, 0.65, 1), Level(0.05, 0.87, 1))  # swings that die away
NO_TREND = Trend(0, 0, 1, 3)
TRENDS = (Trend(0.2, 0, 1, 3), Trend(0.7, 0, 1, 1.5), Trend(0.3, 0.15, 0.95, 0.5), Trend(2, 1, 0.85, 0.25))
NO_SEASON = Season(0, 0, 1)
SEASONS = (Season(1, 0.15, 2), Season(4, 1, 1.5))
USUAL_LENGTHS, UNSTATED = (4, 7, 12), Season(3, 0.25, 0.1)  # tried if nothing says how long a season is
# In a series with very little noise, a trend or a season is far larger than those. Fewer levels go with these.
FEW_LEVELS, STEEP = (LEVELS[0], LEVELS[2], LEVELS[-1]), Trend(100, 0, 1, 0.01)
STRONG_SEASONS, STRONG_UNSTATED = (Season(15, 0.2, 0.5), Season(200, 0.2, 0.2)), Season(50, 0.2, 0.05)
LONGEST_SEASON = 168
STEADY = 0.15  # the shock up to which a level counts as nearly constant


class Smoothing(NamedTuple):
    """The nodes of the banks lie one after another."""

    banks: tuple[Bank, ...]
    log_prior: Array
    levels: Array  # the sd of the level's shock
    has_trend: Mask
    classes: Array  # nodes × classes, 1 or 0. The forecasts of a class are about equally wide, so one component serves


@cache
def smoothing_for(season: int | None, trend: bool | None) -> Smoothing:
    trends = {None: (NO_TREND, *TRENDS), True: TRENDS, False: (NO_TREND,)}[trend]
    straight, steep = [each for each in trends if not each.shock], [] if trend is False else [STEEP]
    moves = [*product(LEVELS, trends), *product(RETURNING, straight), *product(FEW_LEVELS, steep)]
    few_moves = list(product(FEW_LEVELS, straight + steep))

    def crossed(usual: tuple[Season, ...], strong: tuple[Season, ...] = ()) -> list[Node]:
        return [(*move, swing) for move, swing in (*product(moves, usual), *product(few_moves, strong))]

    nodes = {1: crossed((NO_SEASON,))}
    if season is None:
        nodes |= dict.fromkeys(USUAL_LENGTHS, crossed((UNSTATED,), (STRONG_UNSTATED,)))
    elif season > 1:
        nodes = {season: crossed((NO_SEASON, *SEASONS), STRONG_SEASONS)}
    level, slope, swing = _columns([node for bank in nodes.values() for node in bank])
    has_trend = slope.first > 0
    kinds = np.where(slope.shock > 0, 4, 2 * has_trend + (level.shock > STEADY))
    banks = tuple(_bank(length, *_columns(bank)) for length, bank in nodes.items())
    log_prior = np.log(level.prior * slope.prior * swing.prior)
    return Smoothing(banks, log_prior, level.shock, has_trend, floats(kinds[:, None] == np.unique(kinds)))


def _columns(nodes: list[Node]) -> list[Any]:
    """The levels, the trends and the seasons, each with an array in place of every number."""
    return [type(parts[0])(*np.ascontiguousarray(floats(parts).T)) for parts in zip(*nodes, strict=True)]


def _bank(length: int, level: Any, slope: Any, swing: Any) -> Bank:
    shocks = floats([level.shock**2, slope.shock**2, 1 - level.shock])
    return Bank(length, shocks, swing.shock**2, slope.first**2, swing.first**2, slope.damping, level.persistence)
