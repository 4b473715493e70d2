"""How far the true means of groups differ: the estimators behind `estimate_prior` (Geisser, section 3.9).

Each works in the spread 1/k of a prior worth k observations, so that "no spread" is the ordinary end of a search.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Pair, floats
from predecide.core.errors import InputError
from predecide.data.summaries.summary import Events, Moments
from predecide.distributions.families import discrete
from predecide.numerics.digamma import rising_shortfall
from predecide.numerics.peaks import highest_peak, nodes_from_zero
from predecide.numerics.roots import newton
from predecide.numerics.special import deviance

WIDEST = 1e6  # the spread of a prior on a rate that is worth next to nothing
NARROWEST = 1e-9  # as a share of the least spread that matters; it stands in for 0 where a law needs a prior


class Found(NamedTuple):
    """A prior's mean, the spread 1/k, and for normal data the variance within groups."""

    mean: float
    spread: float
    variance: float = np.nan


class Criterion(ABC):
    """A function of the spread to be made greatest, with the prior's mean at its best for each spread."""

    @abstractmethod
    def centre(self, spread: Array) -> Array: ...

    @abstractmethod
    def height(self, spread: Array) -> Array: ...

    @abstractmethod
    def slope(self, spread: Array) -> Array: ...

    @abstractmethod
    def nodes(self) -> Array:
        """Spreads from 0 to one beyond any peak."""

    def best(self) -> Found:
        nodes = self.nodes()
        # The search passes arrays of one entry, which the criteria take as one number.
        spread = highest_peak(self.height, lambda spread: self.slope(spread.reshape(())), nodes)
        return Found(float(self.centre(spread)), np.inf if spread == nodes[-1] else float(spread))


@dataclass(frozen=True, eq=False)
class OnMeans(Criterion):
    """A criterion that needs each group's size, mean and scatter."""

    summary: Moments

    def average(self, weights: Array) -> Array:
        """Of the means, and exact if they are equal."""
        first = self.summary.mean[0]
        return floats(first + np.average(self.summary.mean - first, weights=weights))

    def reach(self, variance: float) -> Array:
        """Nodes for groups with this variance within."""
        size, span = self.summary.n.sum(), np.ptp(np.append(self.summary.mean, self.centre(floats(0))))
        return nodes_from_zero(1 / self.summary.n.max(), 1 + (4 * size**2 * span**2 / variance if variance else 1e12))


@dataclass(frozen=True, eq=False)
class NormalMarginal(OnMeans):
    """The likelihood of one-way random effects."""

    known_variance: float | None

    def _weights(self, spread: Array) -> Array:
        return self.summary.n / (1 + self.summary.n * spread)

    def centre(self, spread: Array) -> Array:
        return self.average(self._weights(spread))

    def _scatter(self, spread: Array) -> Array:
        return floats(
            self.summary.scatter.sum() + self._weights(spread) @ (self.summary.mean - self.centre(spread)) ** 2
        )

    def variance(self, spread: Array) -> float:
        return self.known_variance or float(self._scatter(spread) / self.summary.n.sum())

    def height(self, spread: Array) -> Array:
        variance, n = self.variance(spread), self.summary.n
        return floats(-self._scatter(spread) / variance - n.sum() * np.log(variance) - np.log1p(n * spread).sum())

    def slope(self, spread: Array) -> Array:
        weights = self._weights(spread)
        pulls = weights * (self.summary.mean - self.centre(spread))
        return floats(pulls @ pulls / self.variance(spread) - weights.sum())

    def nodes(self) -> Array:
        return self.reach(self.known_variance or self.summary.scatter.sum() / self.summary.n.sum())

    def best(self) -> Found:
        found = super().best()
        return found._replace(variance=self.variance(floats(found.spread)))


@dataclass(frozen=True, eq=False)
class LeftOutError(OnMeans):
    """Minus the squared error of predicting each value from the rest of its group and the prior."""

    guess: float | None

    def _pulls(self, spread: Array) -> Array:
        """The weight on the prior's mean when one value is left out."""
        return 1 / (1 + (self.summary.n - 1) * spread)

    def centre(self, spread: Array) -> Array:
        weights = self.summary.n * self._pulls(spread) ** 2
        return self.average(weights) if self.guess is None else floats(self.guess)

    def height(self, spread: Array) -> Array:
        pulls, gaps = self._pulls(spread), self.summary.mean - self.centre(spread)
        return floats(-self.summary.scatter @ (1 + spread * pulls) ** 2 - self.summary.n @ (pulls * gaps) ** 2)

    def slope(self, spread: Array) -> Array:
        pulls, gaps, n = self._pulls(spread), self.summary.mean - self.centre(spread), self.summary.n
        return floats(pulls**2 @ (n * (n - 1) * pulls * gaps**2 - self.summary.scatter * (1 + spread * pulls)))

    def nodes(self) -> Array:
        return self.reach(self.summary.scatter.sum() / self.summary.n.sum())


@dataclass(frozen=True, eq=False)
class OnTotals(Criterion):
    """A marginal likelihood of the distinct pairs of events and exposure, each seen `repeats` times."""

    events: Array
    exposure: Array
    repeats: Array

    @classmethod
    def of(cls, summary: Events) -> Self:
        pairs, repeats = np.unique(summary.events + 1j * summary.exposure, return_counts=True)
        return cls(pairs.real.copy(), pairs.imag.copy(), floats(repeats))

    @property
    def pooled(self) -> Array:
        return floats(self.repeats @ self.events / (self.repeats @ self.exposure))

    @abstractmethod
    def finest(self) -> float:
        """The least spread that matters to the largest group."""

    def nodes(self) -> Array:
        return nodes_from_zero(self.finest(), WIDEST)

    def height(self, spread: Array) -> Array:
        law = self.marginal(self.centre(spread), np.maximum(spread, NARROWEST * self.finest()))
        return floats(self.repeats @ law.log_mass(self.events))

    @abstractmethod
    def marginal(self, mean: Array, spread: Array) -> discrete.Counting: ...


class GammaMarginal(OnTotals):
    """Events at rates that are gamma with shape 1 / spread. Counts and failure times have this same likelihood."""

    def finest(self) -> float:
        return float(1 / max(self.events.max(), self.pooled * self.exposure.max()))

    def marginal(self, mean: Array, spread: Array) -> discrete.Counting:
        return discrete.NegativeBinomial(1 / spread, mean * spread * self.exposure)

    def centre(self, spread: Array) -> Array:
        def surplus(rate: Array) -> Pair:
            expected = rate * self.exposure
            damping = 1 / (1 + expected * spread)
            rise = self.exposure * (1 + self.events * spread) * damping**2
            return floats(self.repeats @ ((expected - self.events) * damping)), floats(self.repeats @ rise)

        return newton(surplus, self.pooled, 0, np.max(self.events / self.exposure), within=1e-13 * self.pooled)

    def slope(self, spread: Array) -> Array:
        events, expected = self.events, self.centre(spread) * self.exposure
        if spread == 0:
            return floats(self.repeats @ ((events - expected) ** 2 - events) / 2)
        shape = 1 / spread
        drift = (expected - events) * expected / (shape + expected) - deviance(shape, shape + expected)
        return floats(shape * (self.repeats @ (rising_shortfall(shape, events) + drift)))


class BetaMarginal(OnTotals):
    """Successes at rates that are beta, worth 1 / spread trials."""

    def finest(self) -> float:
        return float(1 / self.exposure.max())

    def marginal(self, mean: Array, spread: Array) -> discrete.Counting:
        return discrete.BetaBinomial(self.exposure, mean / spread, (1 - mean) / spread)

    @cached_property
    def _tallies(self) -> list[Pair]:
        """The distinct successes, failures and trials, and how often each occurs: the score takes them apart."""
        tallies = []
        for counts in (self.events, self.exposure - self.events, self.exposure):
            distinct, places = np.unique(counts, return_inverse=True)
            tallies.append((distinct, floats(np.bincount(places, self.repeats))))
        return tallies

    def centre(self, spread: Array) -> Array:
        def surplus(rate: Array) -> Pair:
            sides = list(zip((rate / spread, (1 - rate) / spread), self._tallies[:2], strict=True))
            hits, misses = (times @ (y - rising_shortfall(a, y)) / a for a, (y, times) in sides)
            bend = sum(times @ (special.zeta(2, a) - special.zeta(2, a + y)) for a, (y, times) in sides)
            return floats(misses - hits), floats(bend / spread)

        if spread == 0:
            return self.pooled
        return newton(surplus, self.pooled, 0, 1, within=1e-13 * min(self.pooled, 1 - self.pooled))

    def slope(self, spread: Array) -> Array:
        mean = self.centre(spread)
        hits, misses, trials = (
            times @ (rising_shortfall(share / spread, y) / spread if spread else y * (y - 1) / (2 * share))
            for share, (y, times) in zip((mean, 1 - mean, floats(1)), self._tallies, strict=True)
        )
        return floats(hits + misses - trials)


def by_moments(n: Array, means: Array, within: float, growth: float) -> Found:
    """Match the scatter of the means to its expectation, when single values have variance `within` + `growth`·τ²."""
    mean, df = float(np.average(means, weights=n)), len(n) - 1
    between = (n @ (means - mean) ** 2 - df * within) / (n.sum() - n @ n / n.sum() + df * growth)
    if between <= 0:
        return Found(mean, 0.0)
    variance = within + growth * between
    return Found(mean, float(between / variance) if variance > 0 else np.inf)


def from_one_exponential_sample(summary: Moments) -> Found:
    """Geisser's estimate from how far the sd of the times exceeds their mean."""
    n, mean, scatter = (float(figure.sum()) for figure in (summary.n, summary.mean, summary.scatter))
    if n < 2:
        raise InputError('method="moments" needs at least two values.')
    excess = 1 - n * mean**2 / scatter if scatter else 0
    # The shape 2/excess grows without bound as the excess falls to 0, so with none the rate is taken as known.
    return Found(mean, excess / (2 - excess) if excess > 0 else 0.0)
