"""A scale on which to search a law's values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.distributions.law import FARTHEST, LAST_SCORE, Law
from predecide.numerics.roots import remembering, secant
from predecide.numerics.special import normal_score, score_of_tail

NEAREST_END = 1e-8  # relative; any nearer to an end of the support, the distance from it is mostly rounding


@dataclass(frozen=True, eq=False)
class SupportTransform:
    """Widths from a law's centre, on a scale that puts the ends of its support at infinity: a line, log or logit."""

    centre: Array
    width: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, law: Law) -> Self:
        (centre, width), (low, high) = law.rough_location_scale(), map(floats, law.support())
        inset = np.minimum(width, (high - low) / 2)
        centre = np.where(centre <= low, low + inset, np.where(centre >= high, high - inset, centre))
        return cls(centre, width, low, high)

    @cached_property
    def _room(self) -> tuple[Array, Array, Array]:
        """The distances to both ends, and how much the logit grows in a width."""
        behind, ahead = self.centre - self.low, self.high - self.centre
        return behind, ahead, self.width * (1 / behind + 1 / ahead)

    def place(self, x: Array) -> Array:
        (behind, ahead, bend), gap = self._room, x - self.centre
        if not np.any(bend > 0):
            return gap / self.width
        x = np.clip(x, self.low, self.high)
        rise = np.where(gap > -behind / 2, np.log1p(gap / behind), np.log((x - self.low) / behind))
        fall = np.where(gap < ahead / 2, np.log1p(-gap / ahead), np.log((self.high - x) / ahead))
        return np.where((bend > 0) & np.isfinite(gap), (rise - fall) / bend, gap / self.width)

    def value(self, place: Array) -> Array:
        behind, ahead, bend = self._room
        if not np.any(bend > 0):
            return self.centre + self.width * place
        logit = np.minimum(bend * place, 700)
        unit = 1 / (1 / behind + np.exp(logit) / ahead)
        gap = np.where(bend > 0, np.expm1(logit) * unit, self.width * place)
        return np.where(gap < -behind / 2, self.low + np.exp(logit) * (1 + behind / ahead) * unit, self.centre + gap)

    def unit_at(self, x: Array) -> Array:
        """The length of one width there."""
        bend = self._room[2]
        return np.where(bend > 0, bend / (1 / (x - self.low) + 1 / (self.high - x)), self.width)

    def reach(self) -> Pair:
        """The places beyond which doubles no longer tell values from the ends."""
        low, high = (np.clip(end, -2 * FARTHEST, 2 * FARTHEST) for end in (self.low, self.high))
        behind, ahead, _ = self._room
        return (
            self.place(low + np.minimum(NEAREST_END * np.abs(low) + 1 / FARTHEST, behind / 100)),
            self.place(high - np.minimum(NEAREST_END * np.abs(high) + 1 / FARTHEST, ahead / 100)),
        )


def quantile_by_secants(law: Law, tail: Array, upper: Mask) -> Array:
    """`inner_quantile` of a smooth law, in the fewest calls of its tails.

    The search runs on a scale that draws in the tails, where the normal score is nearly straight.
    """
    target, transform = score_of_tail(tail, upper), SupportTransform.of(law)

    def gap(far: Array) -> Array:
        score = normal_score(*law.tails(transform.value(np.sinh(far))))
        return floats(np.where(np.abs(score) > LAST_SCORE + 1, score * np.inf, score) - target)

    start, step = np.arcsinh(target) + 0 * transform.centre, 1 / np.hypot(1, target / 2)
    return transform.value(np.sinh(secant(remembering(gap), start, step, -300, 300, within=1e-7)))
