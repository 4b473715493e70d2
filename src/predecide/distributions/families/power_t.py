"""The next value of a power-exponential population whose centre is known and whose scale is not."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.distributions.families.on_logs import LogBetaPrime
from predecide.distributions.law import Cut, Law


@dataclass(frozen=True, eq=False)
class PowerT(Law):
    """A density proportional to (1 + |(x − loc)/scale|^power)^(−(n + 1)/power). A power of 2 gives Student's t."""

    n: Array
    power: Array
    loc: Array
    scale: Array

    def _log_beta(self, order: int) -> Array:
        return floats(special.betaln((1 + order) / self.power, (self.n - order) / self.power))

    def _size(self, order: int) -> Array:
        """E|X − loc|^order."""
        return np.where(self.n > order, self.scale**order * np.exp(self._log_beta(order) - self._log_beta(0)), np.inf)

    def _beyond(self, order: int, gap: Array) -> Array:
        """E[(X − loc)^order; X − loc > gap], for a gap that is not negative."""
        logs = LogBetaPrime((1 + order) / self.power, (self.n - order) / self.power, np.log(self.scale), 1 / self.power)
        return self._size(order) * logs.sf(np.log(gap)) / 2

    def tails(self, x: Array) -> Pair:
        near = self._beyond(0, np.abs(x - self.loc))
        return np.where(x < self.loc, near, 1 - near), np.where(x < self.loc, 1 - near, near)

    def logpdf(self, x: Array) -> Array:
        log_odds = self.power * np.log(np.abs(x - self.loc) / self.scale)
        peak = np.log(self.power / (2 * self.scale)) - self._log_beta(0)
        return floats(peak + (self.n + 1) / self.power * special.log_expit(-log_odds))

    def rough_location_scale(self) -> Pair:
        return self.loc, self.scale * self.n ** (-1 / self.power)

    def has_moment(self, order: float) -> Mask:
        return self.n > order

    def mean(self) -> Array:
        return self.loc

    def var(self) -> Array:
        return self._size(2)

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        gap = np.abs(cut.at - self.loc)
        outer = self._beyond(1, gap) - gap * self._beyond(0, gap)
        if order == 2:
            outer = self._beyond(2, gap) - gap * (self._beyond(1, gap) + outer)
        inner = gap + outer if order == 1 else gap**2 + self.var() - outer
        outer, inner = (np.where(self.n > order, np.maximum(side, 0), np.inf) for side in (outer, inner))
        return np.where(cut.at < self.loc, outer, inner), np.where(cut.at < self.loc, inner, outer)

    def cumulant(self, a: Array) -> Array:
        return np.inf + 0 * a * self.loc
