"""The posterior of the fraction of Poisson counts, or of exponential times, that lie in a range.

A count reaches k when the k-th event comes in time, and a time is short when the first does. So at the rate θ either
fraction is P(onset ≤ θ) − P(offset ≤ θ) for two gamma laws, and it rises and then falls with θ.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Pair, Shape, floats
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import Gamma
from predecide.distributions.fractions.binomial_rules import Rule
from predecide.distributions.fractions.ruled_share import BODY_FALL, RuledShare, log_gamma_bulk
from predecide.distributions.fractions.shares import LAST_LOGIT
from predecide.distributions.law import Law
from predecide.distributions.numerical.score_tables import WHOLE_SCORE
from predecide.numerics.ladder import log_gamma_rule
from predecide.numerics.roots import secant
from predecide.numerics.special import exp_remainder, log_rising, mass_between

STEP = 0.7  # in sds of a hump; the trapezoid rule is then exact to rounding
MOST_NODES = 20_000
NEXT_TO_NOTHING = 1e-300  # stands in for a shape or rate of 0, where a limit excludes no value


def rate_share(average: Array, rate: Gamma | Known, onset: Gamma | None, offset: Gamma | None) -> Law:
    """The law of that fraction. A side with no limit has no gamma law."""
    if isinstance(rate, Known) or np.all(np.isnan(average) | (average == 0)) or (onset is None and offset is None):
        return Known(average)
    return RateShare(average, rate, onset, offset)


@dataclass(frozen=True, eq=False)
class RateShare(RuledShare):
    rate: Gamma
    onset: Gamma | None
    offset: Gamma | None

    quick_mixing: ClassVar[bool] = True

    def _chances_at(self, rate: Array) -> Pair:
        begun = (floats(1), floats(0)) if self.onset is None else self.onset.tails(rate)
        ended = (floats(0), floats(1)) if self.offset is None else self.offset.tails(rate)
        return mass_between(ended, begun), np.minimum(ended[0] + begun[1], 1)

    def _logit_at(self, rate: Array) -> Array:
        hit, miss = self._chances_at(rate)
        return floats(np.log(hit) - np.log(miss))

    def logit_location_scale(self) -> Pair:
        low, centre, high = (
            np.clip(self._logit_at(self.rate.at_score(z)), -LAST_LOGIT / 2, LAST_LOGIT / 2) for z in (-1, 0, 1)
        )
        return centre, np.maximum(np.abs(low - centre), np.abs(high - centre)) + 1e-9

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self._chances_at(self.rate.draws(rng, shape))[0]

    def logit_tails(self, w: Array) -> Pair:
        hit, miss = special.expit(w), special.expit(-w)
        lowest = None if self.onset is None else self.onset.quantile(hit, miss)
        highest = None if self.offset is None else self.offset.quantile(miss, hit)
        if self.onset and self.offset and lowest is not None and highest is not None:
            peak = _equal_densities(self.onset, self.offset)
            lowest, highest = (self._rate_at(w, peak, bound, way) for bound, way in ((lowest, -1), (highest, 1)))
        inside, outside = self.rate.inside(lowest, highest)
        return outside, inside

    def _rate_at(self, w: Array, peak: Array, bound: Array, way: int) -> Array:
        """The rate between the peak and `bound` at which the logit is w; the peak if it never gets so high."""
        top = self._logit_at(peak)
        drop, bound = np.sqrt(top - w), np.clip(bound, NEXT_TO_NOTHING, 1 / NEXT_TO_NOTHING)
        room = np.maximum(way * (np.log(bound) - np.log(peak)), 0)

        def shortfall(distance: Array) -> Array:
            """The root makes the function straight at the peak."""
            return floats(np.sqrt(np.maximum(top - self._logit_at(np.exp(np.log(peak) + way * distance)), 0)) - drop)

        distance = secant(shortfall, room, room / drop, 0, room, within=1e-9)
        return np.where(top > w, np.exp(np.log(peak) + way * distance), peak)

    def rule(self, order: int) -> Rule:
        y, weights = log_gamma_rule(self.rate.alpha, order)
        return *self._chances_at(self.rate.mean() * np.exp(y)), weights

    def mixing_rule(self, trials: Array, *, whole: bool) -> Rule:
        """Even steps in the log rate. No binomial mass is narrower in it than the trials' Fisher information allows."""
        shape, (low, high) = (
            self.rate.alpha,
            log_gamma_bulk(self.rate.alpha, WHOLE_SCORE**2 / 2 if whole else BODY_FALL),
        )
        events = reduce(np.maximum, (law.alpha for law in (self.onset, self.offset) if law))
        # A time carries one unit of information, and a count at most as many as its limit or its mean.
        from_trials = trials * np.minimum(events, 1 + self.rate.mean() * np.exp(high))
        from_rate = shape * np.exp(high) if whole else shape + 30
        size = np.nanmax((high - low) * np.sqrt(from_trials + from_rate) / STEP, initial=2)
        if size > MOST_NODES:
            return super().mixing_rule(trials, whole=whole)
        y = np.linspace(low, high, math.ceil(size))
        weights = np.exp(-shape * exp_remainder(y))
        return *self._chances_at(self.rate.mean() * np.exp(y)), weights / weights.sum(axis=0)


def _equal_densities(onset: Gamma, offset: Gamma) -> Array:
    """The rate at which the fraction peaks. The two laws differ in shape or in rate, never in both."""
    steps = offset.alpha - onset.alpha
    by_shape = np.exp(log_rising(onset.alpha, steps) / steps) / onset.rate
    by_rate = np.log(onset.rate / offset.rate) / (onset.rate - offset.rate)
    return floats(np.clip(np.nan_to_num(np.where(steps > 0, by_shape, by_rate), nan=1), NEXT_TO_NOTHING, 1e300))
