"""How values scatter about the filter's prediction: as Student's t on some scale, or as counts that are often 0.

Each weighs the nodes by their one-step errors, and condenses their forecasts into a few components.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from predecide.core.arrays import Array, Index, Pair, floats
from predecide.distributions.families.box_cox import BoxCox, powered, unpowered
from predecide.distributions.families.continuous import StudentT
from predecide.distributions.families.discrete import NegativeBinomial
from predecide.distributions.law import Law
from predecide.inference.family import Theta
from predecide.inference.filtering import State
from predecide.models.dynamic.smoothing import Smoothing

FEWEST = 3  # values from which a series is forecast
DOUBT = 5.0  # how much a dispersion that rests on few lumps is raised
MOST_MISSED = 3.0  # lumps that can be expected in periods that had none, by the rule of three
AGEING = 0.75  # degrees of freedom fall as this power of the periods ahead
FEWEST_DF = 4.0  # but no further than this
LEAST_ODDS = 1e-3  # of a negative binomial, which is then a Poisson
REACH = 4.0  # a scale is trusted to this factor below the least value and above the greatest
GROWTH = 1e3  # and exponential growth to this factor


class Past(NamedTuple):
    """Figures of each series' values up to some period."""

    n: Array
    total: Array
    least: Array
    most: Array
    log_total: Array

    @classmethod
    def running(cls, values: Array) -> "Past":
        """For every period. The first value only sets the level, so no density counts its logarithm."""
        logs = np.nan_to_num(np.log(values / values[0]))
        ends = np.fmin.accumulate(values), np.fmax.accumulate(values)
        count = np.cumsum(~np.isnan(values), axis=0, dtype=float)
        return cls(count, np.nancumsum(values, axis=0), *ends, logs.cumsum(axis=0) + (count - 1) * np.log(values[0]))

    def at(self, *place: int | Index | slice) -> "Past":
        return Past(*(figure[place] for figure in self))


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What is known of some series at one period. Arrays are series × scales × nodes, or broadcast to that."""

    states: tuple[State, ...]
    past: Past
    squares: Array  # the sum of squared errors, each over its relative variance
    log_variances: Array  # and the sum of the logs of those

    def take(self, series: Index) -> "Snapshot":
        states = tuple(state.take(series) for state in self.states)
        return Snapshot(states, self.past.at(series), self.squares[series], self.log_variances[series])

    def means(self, steps: Index) -> Array:
        return np.concatenate([state.means(steps) for state in self.states], axis=-1)

    def covariances(self, steps: Index, lag: int = 0) -> Array:
        return np.concatenate([state.covariances(steps, lag) for state in self.states], axis=-1)

    def total_variances(self, last: int) -> Array:
        return np.concatenate([state.total_variances(last) for state in self.states], axis=-1)


@dataclass(frozen=True, eq=False)
class NodeClasses:
    """Nodes in a few classes, each of which becomes one component with the same mean and variance."""

    members: Array  # nodes × classes: 1 or 0
    weights: Array

    def shares(self) -> Array:
        return self.weights @ self.members

    def mean(self, figure: Array) -> Array:
        weighted = self.weights * figure
        totals = weighted.reshape(-1, len(self.members)) @ self.members
        return floats(totals.reshape(*weighted.shape[:-1], -1) / np.maximum(self.shares(), 1e-300))

    def moments(self, means: Array, variances: Array) -> Pair:
        gaps = means - means[..., :1]  # squares about 0 would lose the spread of large values
        shift = self.mean(gaps)
        return means[..., :1] + shift, np.maximum(self.mean(variances + gaps**2) - shift**2, 0)


class Noise(ABC):
    """Components come as their weights and then their parameters, each steps × series × scales × classes."""

    @abstractmethod
    def log_prior(self, smoothing: Smoothing) -> Array:
        """Scales × nodes."""

    @abstractmethod
    def scaled(self, values: Array) -> Array:
        """The values on each scale, finite everywhere."""

    @abstractmethod
    def log_likelihood(self, known: Snapshot) -> Array: ...

    @abstractmethod
    def forecasts(self, known: Snapshot, steps: Index) -> Pair:
        """Each node's mean at these steps, and the factor that turns its relative variance into the real one."""

    @abstractmethod
    def at_steps(self, known: Snapshot, classes: NodeClasses, steps: Index) -> Theta:
        """The components for the value so many periods ahead."""

    @abstractmethod
    def of_totals(self, known: Snapshot, classes: NodeClasses, steps: Index) -> Theta:
        """The components for the total of so many periods."""

    @abstractmethod
    def law(self, theta: Theta) -> Law: ...

    def with_first_lumps(self, events: Array, totals: Array) -> "Noise":
        """With what several series show together, given the number and the total of each one's values above 0."""
        return self


@dataclass(frozen=True)
class ScaledNoise(Noise):
    """Normal errors in the logarithm, the root or the value, with a flat prior on the log of their sd.

    The values are `offset` more than the user's: ½ for counts, which are then the whole part of a forecast.
    """

    offset: float

    powers: ClassVar[Array] = floats([0, 0.5, 1])[:, None]
    shares: ClassVar[Array] = floats([0.2, 0.65, 0.15])[:, None]  # the prior of each

    def log_prior(self, smoothing: Smoothing) -> Array:
        return floats(np.log(self.shares) + smoothing.log_prior)

    def scaled(self, values: Array) -> Array:
        return np.nan_to_num(powered(values, self.powers), neginf=0)

    def log_likelihood(self, known: Snapshot) -> Array:
        past, power = known.past, self.powers
        errors = past.n - 1
        jacobian = np.where(past.least > 0, (power - 1) * past.log_total - errors * np.log(2) * (power == 0.5), -np.inf)
        found = -known.log_variances / 2 - errors / 2 * np.log(known.squares) + np.where(power == 1, 0, jacobian)
        return np.where(past.most > past.least, np.where(known.squares > 0, found, -np.inf), np.nan)

    def forecasts(self, known: Snapshot, steps: Index) -> Pair:
        return known.means(steps), known.squares / (known.past.n - 1)

    def _components(
        self, past: Past, shares: Array, centre: Array, variance: Array, periods: Array, ahead: Array
    ) -> Theta:
        """For a total of so many periods, which lie so far ahead on average."""
        least, most = (past.least - self.offset) * periods + self.offset, past.most * periods
        middle = np.minimum(unpowered(centre, self.powers), GROWTH * most)
        floor = np.where(past.least < 0, -np.inf, np.where(self.powers == 0, np.minimum(least, middle), least) / REACH)
        ceiling = REACH * np.maximum(np.abs(most), np.abs(middle))
        ceiling = np.where(self.powers == 1, np.finfo(float).max, ceiling)
        # The size of the errors drifts too, so the further ahead, the less the past says of it.
        df = np.maximum((past.n - 1) / ahead**AGEING, np.minimum(past.n - 1, FEWEST_DF))
        return shares, centre, np.sqrt(variance), df, self.powers, floor, ceiling

    def at_steps(self, known: Snapshot, classes: NodeClasses, steps: Index) -> Theta:
        means, factor = self.forecasts(known, steps)
        centre, variance = classes.moments(means, factor * known.covariances(steps))
        return self._components(
            known.past, classes.shares(), centre, variance, floats(1), floats(steps[:, None, None, None])
        )

    def of_totals(self, known: Snapshot, classes: NodeClasses, steps: Index) -> Theta:
        """A sum is given the shape of its terms, with its own mean and variance, as Fenton did for lognormals."""
        every, is_log, is_root = np.arange(1, steps.max() + 1), self.powers == 0, self.powers == 0.5
        means, factor = self.forecasts(known, every)
        centre, variance = classes.moments(means, factor * known.covariances(every))
        of_sum = classes.moments(np.cumsum(means, axis=0), factor * known.total_variances(len(every)))[1][steps - 1]

        def summed(terms: Array) -> Array:
            return floats(np.cumsum(terms, axis=0)[steps - 1])

        def of_pairs(terms: Array) -> Array:
            return np.maximum(summed(terms) ** 2 - summed(terms**2), 0)

        sd, held = np.sqrt(variance), np.where(is_log | (known.past.least < 0), centre, np.maximum(centre, 0))
        correlation = np.clip(np.nan_to_num((of_sum - summed(variance)) / of_pairs(sd)), -1, 1)
        # Each term is its mean, a part that is linear in the error, and the rest, which is about its square.
        spread = np.minimum(variance, 9)
        grown = np.minimum(np.exp(held + spread / 2), GROWTH * known.past.most)
        mean = np.where(is_log, grown, np.where(is_root, held**2 + variance, held))
        linear = np.where(is_log, grown * np.sqrt(spread), np.where(is_root, 2 * held * sd, sd))
        rest = np.where(is_log, grown * np.sqrt(np.expm1(spread) - spread), is_root * np.sqrt(2) * variance)
        periods = floats(steps[:, None, None, None])
        total = summed(mean) - (periods - 1) * self.offset
        total = np.where(known.past.least < 0, total, np.maximum(total, known.past.least / REACH))
        scatter = summed(linear**2 + rest**2) + correlation * of_pairs(linear) + correlation**2 * of_pairs(rest)
        scatter = np.maximum(scatter, 1e-3 * summed(linear**2) / periods)

        of_log = np.log1p(scatter / total**2)
        square = np.sqrt(np.maximum(total**2 - scatter / 2, 0))
        middle = np.where(is_log, np.log(total) - of_log / 2, np.where(is_root, np.sqrt(square), total))
        width = np.where(is_log, of_log, np.where(is_root, np.minimum(scatter / 2 / (total + square), total), scatter))
        middle, width = np.where(periods == 1, centre[:1], middle), np.where(periods == 1, variance[:1], width)
        return self._components(known.past, classes.shares(), middle, width, periods, (periods + 1) / 2)

    def law(self, theta: Theta) -> Law:
        centre, scale, df, *bends = theta
        return BoxCox(StudentT(df, centre, scale), *bends)


@dataclass(frozen=True)
class SparseNoise(Noise):
    """Counts that come in lumps of geometric size, so their variance is in proportion to their mean.

    A component is either no lump at all, or a negative binomial count. With lumps of 1 that is nearly a Poisson.
    """

    first_lumps: float = 0.5  # expected of a series that has had none, in as many periods again
    first_size: float = 1.0  # their mean size
    is_learnt: bool = False  # whether other series gave those two

    def with_first_lumps(self, events: Array, totals: Array) -> "SparseNoise":
        """As Good and Turing found, the series with no lump can expect as many in all as there are series with one.

        The size comes mostly from those with the fewest.
        """
        if not events.any():
            return SparseNoise()
        lumps, some = (np.sum(events == 1) + 0.5) / (np.sum(events == 0) + 1), events > 0
        size = np.average(totals[some] / events[some], weights=events[some] ** -2)
        return SparseNoise(float(np.clip(lumps, 0.5, MOST_MISSED)), float(size), is_learnt=True)

    def log_prior(self, smoothing: Smoothing) -> Array:
        """Small counts are mostly noise, so a level that follows them closely is unlikely, and so is a trend."""
        return floats(smoothing.log_prior - 5 * smoothing.levels - 3 * smoothing.has_trend)[None]

    def scaled(self, values: Array) -> Array:
        return np.nan_to_num(values)

    def log_likelihood(self, known: Snapshot) -> Array:
        """The normal one. That of counts would be decided by the first large count, when no dispersion is known.

        A season's size is in sds of the noise, but a rate cannot swing by much more than its mean. A node whose season
        does is taking single lumps for one, and would forecast nothing in the periods between them.
        """
        past, squares = known.past, known.squares + 0.5
        season = np.concatenate([state.bank.first_season for state in known.states])
        swing = season * squares / (past.n - 1) / ((past.total + 0.5) / past.n) ** 2
        return floats(-known.log_variances / 2 - (past.n - 1) / 2 * np.log(squares) - swing)

    def _dispersion(self, known: Snapshot) -> Array:
        """The variance over the mean, which is about twice a lump. After few lumps, the next may well be larger."""
        seen = np.maximum((known.squares + 2) / (known.past.total + 2), 1)
        lumps = np.maximum(2 * known.past.total / (seen + 1) - 1, 1)
        return np.where(known.past.total > 0, seen + DOUBT * (seen - 1) / lumps, 2 * self.first_size - 1)

    def forecasts(self, known: Snapshot, steps: Index) -> Pair:
        past, dispersion = known.past, self._dispersion(known)
        # As under Jeffreys's prior, half a lump is added, so that an event stays possible after a run of zeros.
        unseen = np.where(past.total > 0, (dispersion + 1) / 4, self.first_lumps * self.first_size)
        means = np.maximum(known.means(steps), 0.05 * past.total / past.n) + unseen / past.n
        return means, means * dispersion

    def _components(self, known: Snapshot, classes: NodeClasses, means: Array, variances: Array) -> Theta:
        """The two for each class lie along the axis of the scales."""
        mean, variance = classes.moments(means, variances)
        some = -np.expm1(-2 * mean / np.maximum(classes.mean(self._dispersion(known)) - 1, 1e-9))
        odds = np.maximum(variance / mean - 1 - mean * (1 / some - 1), LEAST_ODDS)
        without = classes.shares() * (1 - some), np.full(mean.shape, 1e-12), np.full(mean.shape, LEAST_ODDS)
        with_lumps = classes.shares() * some, mean / some / odds, odds
        return tuple(np.concatenate(pair, axis=-2) for pair in zip(with_lumps, without, strict=True))

    def at_steps(self, known: Snapshot, classes: NodeClasses, steps: Index) -> Theta:
        means, factor = self.forecasts(known, steps)
        return self._components(known, classes, means, factor * known.covariances(steps))

    def of_totals(self, known: Snapshot, classes: NodeClasses, steps: Index) -> Theta:
        last = int(steps.max())
        means, factor = (np.cumsum(each, axis=0)[steps - 1] for each in self.forecasts(known, np.arange(1, last + 1)))
        relative = known.total_variances(last)[steps - 1] / steps[:, None, None, None]
        return self._components(known, classes, means, factor * relative)

    def law(self, theta: Theta) -> Law:
        return NegativeBinomial(*theta)
