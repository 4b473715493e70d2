"""Each arm's chance of being best and its expected loss, and what more data would save."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, Real, floats, leading, map_arrays
from predecide.core.progress import tracked
from predecide.distributions.contrasts.lineup import Lineup
from predecide.distributions.contrasts.ranking import chance_and_shortfall
from predecide.distributions.law import Law
from predecide.distributions.transformed import Transformed
from predecide.numerics.threads import blocks

SCORES = np.linspace(-6, 6, 25)
LAST_LOG = 700.0
CONTESTS = 1024  # at a time


@dataclass(frozen=True, eq=False)
class Logged(Transformed):
    """The logarithm of a positive quantity. It has a mean where the quantity itself may not."""

    def forward(self, x: Array) -> Array:
        return np.log(x)

    def inverse(self, y: Array) -> Array:
        return np.exp(y)

    def slope(self, x: Array) -> Array:
        return 1 / x

    def support(self) -> tuple[Real, Real]:
        return -LAST_LOG, LAST_LOG

    @cached_property
    def _quantiles(self) -> Array:
        return floats(np.clip(np.log(self.base.at_score(leading(SCORES, self.base.shape))), -LAST_LOG, LAST_LOG))

    def rough_location_scale(self) -> Pair:
        centre, width = self.base.rough_location_scale()
        return np.log(centre), np.minimum(width / centre, 1)

    def mean(self) -> Array:
        return floats(np.tensordot(special.softmax(-(SCORES**2) / 2), self._quantiles, 1))


def taken(law: Law, places: Index) -> Law:
    return map_arrays(law, lambda array: np.broadcast_to(array, law.shape)[places])


def chances_and_losses(law: Law, contests: Index, lower_is_better: Mask) -> Array:
    """For contests with a row of places each: every entrant's chance of being best, and its expected shortfall."""
    found = np.empty((2, *contests.shape))
    for lower in (False, True):
        every = np.flatnonzero(lower_is_better[contests[:, 0]] == lower)
        for block in tracked(blocks(len(every), CONTESTS), "Ranking the arms") if len(every) else ():
            lineup = Lineup((taken(law, contests[every[block]]),), mirrored=lower)
            found[:, every[block]] = np.swapaxes(chance_and_shortfall(lineup), 1, 2)
    return found


def share_saved_by_doubling(chance: Array) -> Array:
    """The share of the value of perfect information that as much data again would bring, if the gap is normal.

    The later posterior mean has half the present variance, so this is a ratio of two normal loss integrals.
    """
    lead = np.minimum(np.abs(special.ndtri(chance)), 20)

    def unit_loss(z: Array) -> Array:
        return floats(np.exp(-z * z / 2) / np.sqrt(2 * np.pi) - z * special.ndtr(-z))

    return floats(unit_loss(lead * np.sqrt(2)) / np.sqrt(2) / unit_loss(lead))
