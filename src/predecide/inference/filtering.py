"""The Kalman filter for a level, a damped slope and a season, at many settings and for many series at once.

    value = level + season[t mod length] + noise
    level = level + slope + shock,    slope = damping × slope + shock,    noise = persistence × noise + shock

Variances are relative to one unknown factor, so they depend on which periods were seen but not on the values. Series
without gaps therefore share them. Arrays end with three axes: series, scales of the values, and nodes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from predecide.core.arrays import Array, Index, Mask, floats

LEVEL, SLOPE, NOISE, SEASON = range(4)  # places in the state; the season takes one for each of its periods


@dataclass(frozen=True, eq=False)
class Bank:
    """Nodes whose seasons have one `length`. The shocks and the first slope and season are variances."""

    length: int
    shocks: Array  # a row each for the level, the slope and the noise
    season_shock: Array  # it comes once a cycle
    first_slope: Array
    first_season: Array
    damping: Array
    persistence: Array

    def __len__(self) -> int:
        return len(self.damping)

    def responses(self, last: int) -> Array:
        """What a unit of the level, the slope or the noise adds to the value 0 to `last` periods later."""
        lags = np.arange(last + 1)[:, None]
        slopes = self.damping**lags
        found = np.stack([np.ones(slopes.shape), np.cumsum(slopes, axis=0) - slopes, self.persistence**lags], axis=1)
        return floats(found[:, :, None, None])

    def variance_of(self, products: Array) -> Array:
        """Of the effect of one period's shocks, given products of their responses."""
        return floats(np.sum(products * self.shocks[:, None, None], axis=1))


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

    def _cycles(self, steps: Index) -> Array:
        """How often the period of the season that each step falls in comes round until then."""
        return floats(-(-steps // self.bank.length))[:, None, None, None]

    def means(self, steps: Index) -> Array:
        responses = self.bank.responses(steps.max())[steps]
        return floats(
            sum((responses[:, part] * self.mean[part] for part in range(SEASON)), self.mean[self._phases(steps)])
        )

    def covariances(self, steps: Index, lag: int = 0) -> Array:
        """Between the value at each step and the one `lag` periods after it."""
        bank, known, responses = self.bank, self.covariance, self.bank.responses(steps.max() + lag)
        first, second, phases, later = (
            responses[steps],
            responses[steps + lag],
            *map(self._phases, (steps, steps + lag)),
        )
        with_first = known[phases, :SEASON] + sum(first[:, [part]] * known[part, :SEASON] for part in range(SEASON))
        of_state = np.sum(with_first * second + first * known[later, :SEASON], axis=1) + known[phases, later]
        shocks = np.cumsum(bank.variance_of(responses[: len(responses) - lag] * responses[lag:]), axis=0)[steps - 1]
        return floats(of_state + shocks + (lag % bank.length == 0) * self._cycles(steps) * bank.season_shock)

    def total_variances(self, last: int) -> Array:
        """Of the sum of the values from the first step to each, up to `last`."""
        bank, known, steps, responses = self.bank, self.covariance, np.arange(1, last + 1), self.bank.responses(last)
        loads = np.cumsum(responses[1:], axis=0)
        visits = np.cumsum(self._phases(steps)[:, None] == np.arange(len(known)), axis=0, dtype=float)
        with_seasons = np.tensordot(visits, known, 1)
        with_rest = sum(loads[:, [part]] * known[part, :SEASON] for part in range(SEASON))
        of_state = np.sum(loads * (with_rest + 2 * with_seasons[:, :SEASON]), axis=1)
        of_state += np.einsum("hp,hp...->h...", visits, with_seasons)
        shocks = bank.variance_of(np.cumsum(responses[:-1], axis=0) ** 2) + self._cycles(steps) ** 2 * bank.season_shock
        return floats(of_state + np.cumsum(shocks, axis=0))


class Step(NamedTuple):
    """A period's value as it was predicted, and the state once it is known. The next step overwrites the state."""

    predicted: Array
    variance: Array
    state: State


def filtered(bank: Bank, values: Array, seen: Mask) -> Iterator[Step]:
    """A step for each period after the first, whose value must have been seen: it sets the level, which has no prior.

    `values` is periods × series × scales × 1, and finite. `seen` has one series for all if they share their gaps.
    """
    size = SEASON + bank.length
    mean = np.zeros((size, *values.shape[1:-1], len(bank)))
    known = np.zeros((size, size, seen.shape[1], 1, len(bank)))
    diagonal, shocks = known.reshape(size * size, *known.shape[2:])[:: size + 1], bank.shocks[:, None, None]
    diagonal[SLOPE], diagonal[SEASON:] = bank.first_slope, bank.first_season
    diagonal[NOISE] = shocks[NOISE] / (1 - bank.persistence**2)
    mean[LEVEL], diagonal[LEVEL] = values[0], diagonal[NOISE] + diagonal[SEASON]
    for part in (NOISE, SEASON):
        known[LEVEL, part] = known[part, LEVEL] = -diagonal[part]

    by_side = [each[:SEASON] for each in (mean, known, known.swapaxes(0, 1))]
    for time in range(1, len(values)):
        phase = SEASON + time % bank.length
        for level, slope, noise in by_side:
            level += slope
            slope *= bank.damping
            noise *= bank.persistence
        diagonal[:SEASON] += shocks
        diagonal[phase] += bank.season_shock

        with_value, predicted = known[LEVEL] + known[NOISE] + known[phase], mean[LEVEL] + mean[NOISE] + mean[phase]
        variance = with_value[LEVEL] + with_value[NOISE] + with_value[phase]
        gain = with_value * (seen[time] / variance)
        mean += gain * (values[time] - predicted)
        known -= gain[:, None] * with_value
        yield Step(predicted, variance, State(bank, time, mean, known))
