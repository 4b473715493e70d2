"""The Kalman filter for a level, a damped slope and a season, at many settings and for many series at once.

    value = level + season[t mod length] + noise,    level += slope + shock,    slope = damping × slope + shock

Variances are relative to one unknown factor, so they depend on which periods were seen but not on the values. Series
without gaps therefore share them. Arrays end with three axes: series, scales of the values, and nodes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from predecide.core.arrays import Array, Index, Mask, floats

LEVEL, SLOPE, SEASON = 0, 1, 2  # places in the state


@dataclass(frozen=True, eq=False)
class Bank:
    """Nodes whose seasons have one `length`. All but `damping` are variances; a season's shock comes once a cycle."""

    length: int
    noise: Array
    level_shock: Array
    slope_shock: Array
    season_shock: Array
    first_slope: Array
    first_season: Array
    damping: Array

    def __len__(self) -> int:
        return len(self.noise)


@dataclass(frozen=True, eq=False)
class State:
    """What is known after period `time`, counted from 0. Steps ahead go on a new first axis."""

    bank: Bank
    time: int
    mean: Array
    covariance: Array  # with one series for all if they share it

    def take(self, series: Index) -> "State":
        """A copy, which the filter's later steps leave alone."""
        own = self.covariance.copy() if self.covariance.shape[2] == 1 else self.covariance[:, :, series]
        return replace(self, mean=self.mean[:, series], covariance=own)

    def _phases(self, steps: Index) -> Index:
        return SEASON + (self.time + steps) % self.bank.length

    def _climbs(self, last: int) -> Array:
        """How far a slope of 1 carries the level in 0 to `last` steps."""
        powers = self.bank.damping ** np.arange(last)[:, None, None, None]
        return np.concatenate([0 * powers[:1], np.cumsum(powers, axis=0)])

    def means(self, steps: Index) -> Array:
        climbs = self._climbs(steps.max())[steps]
        return floats(self.mean[LEVEL] + climbs * self.mean[SLOPE] + self.mean[self._phases(steps)])

    def covariances(self, steps: Index, lag: int = 0) -> Array:
        """Between the value at each step and the one `lag` periods after it."""
        bank, known, climbs = self.bank, self.covariance, self._climbs(steps.max() + lag)
        phases, later = self._phases(steps), self._phases(steps + lag)

        def with_first(place: Index | int) -> Array:
            return floats(known[LEVEL, place] + climbs[steps] * known[SLOPE, place] + known[phases, place])

        of_state = with_first(LEVEL) + climbs[steps + lag] * with_first(SLOPE) + with_first(later)
        counts = steps[:, None, None, None]
        cycles = -(-counts // bank.length) * (lag % bank.length == 0)
        bends = np.cumsum(climbs[: len(climbs) - lag] * climbs[lag:], axis=0)[steps - 1]
        shocks = counts * bank.level_shock + bends * bank.slope_shock + cycles * bank.season_shock
        return floats(of_state + shocks + bank.noise * (lag == 0))

    def total_variances(self, last: int) -> Array:
        """Of the sum of the values from the first step to each, up to `last`."""
        bank, known, steps = self.bank, self.covariance, np.arange(1, last + 1)
        counts, reach = steps[:, None, None, None], np.cumsum(self._climbs(last), axis=0)
        visits = np.cumsum(self._phases(steps)[:, None] == np.arange(len(known)), axis=0, dtype=float)
        seasons = np.tensordot(visits, known, 1)
        of_level, of_slope = (counts * known[LEVEL, place] + reach[1:] * known[SLOPE, place] for place in (0, 1))
        of_state = counts * (of_level + 2 * seasons[:, LEVEL]) + reach[1:] * (of_slope + 2 * seasons[:, SLOPE])
        of_state += np.einsum("hp,hp...->h...", visits, seasons)
        cycles = -(-counts // bank.length)
        shocks = counts**2 * bank.level_shock + reach[:-1] ** 2 * bank.slope_shock + cycles**2 * bank.season_shock
        return floats(of_state + np.cumsum(shocks + bank.noise, axis=0))


class Step(NamedTuple):
    """A period's value as it was predicted, and the state once it is known. The next step overwrites the state."""

    predicted: Array
    variance: Array
    state: State


def filtered(bank: Bank, values: Array, seen: Mask) -> Iterator[Step]:
    """A step for each period after the first, whose value must have been seen and sets the level.

    `values` is periods × series × scales × 1, and finite. `seen` has one series for all if they share their gaps.
    """
    size = SEASON + bank.length
    mean = np.zeros((size, *values.shape[1:-1], len(bank)))
    known = np.zeros((size, size, seen.shape[1], 1, len(bank)))
    mean[LEVEL] = values[0]
    known[range(SEASON, size), range(SEASON, size)] = bank.first_season
    known[LEVEL, LEVEL], known[SLOPE, SLOPE] = bank.first_season + bank.noise, bank.first_slope
    known[LEVEL, SEASON] = known[SEASON, LEVEL] = -bank.first_season

    by_side = [(each[LEVEL], each[SLOPE]) for each in (mean, known, known.swapaxes(0, 1))]
    for time in range(1, len(values)):
        phase = SEASON + time % bank.length
        for level, slope in by_side:
            level += slope
            slope *= bank.damping
        known[LEVEL, LEVEL] += bank.level_shock
        known[SLOPE, SLOPE] += bank.slope_shock
        known[phase, phase] += bank.season_shock

        with_value = known[LEVEL] + known[phase]
        predicted, variance = mean[LEVEL] + mean[phase], with_value[LEVEL] + with_value[phase] + bank.noise
        gain = with_value * (seen[time] / variance)
        mean += gain * (values[time] - predicted)
        known -= gain[:, None] * with_value
        yield Step(predicted, variance, State(bank, time, mean, known))
