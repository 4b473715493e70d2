"""What the Weibull and gamma likelihoods share: given the shape, a power of the values is gamma with a rate."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Real, floats
from predecide.distributions.families.on_logs import LogGamma
from predecide.distributions.law import Law
from predecide.inference.grid.likelihood import Likelihood, Marginals
from predecide.numerics.grid import flat
from predecide.numerics.special import log_gamma_kernel


class Conjugate(NamedTuple):
    """Slices on which exp(`mode` − location/scale) is a gamma variable with shape `alpha` and mean 1."""

    top: Array  # the log likelihood at the mode
    alpha: Array
    mode: Array


class RateLikelihood(Likelihood):
    """With no rows but those `in_one_sum`, the rate integrates out in closed form and the slices need no nodes."""

    spread_sign = -1

    @abstractmethod
    def law(self, spread: Array, location: Array) -> LogGamma: ...

    @abstractmethod
    def conjugate(self, which: Index, spread: Array) -> Conjugate:
        """The slices that the rows `in_one_sum` give by themselves."""

    @abstractmethod
    def next_value(self, spread: Array, slices: Conjugate) -> Law:
        """Of a scaled value on such slices."""

    @property
    def is_conjugate(self) -> bool:
        return self.kinds.keys() <= set(self.in_one_sum)

    def scale(self, spread: Array) -> Array:
        return self.law(spread, floats(0)).scale

    def log_tail(self, spread: Array, gap: Array, upper: Mask) -> Array:
        return self.law(spread, floats(0)).log_tail(gap, upper)

    def best_gap(self, spread: Array, length: Array) -> Array:
        steps = length / self.scale(spread)
        return floats(self.scale(spread) * (np.log(steps / -np.expm1(-steps)) - steps))

    def orders_given(self, earlier_failures: Real) -> tuple[Real, Real]:
        """Each row with a high end makes long lives less likely by a power of the shape, which may be near 0."""
        if self.known_outer is None:
            return 0, 0
        shape = np.exp(-self.known_outer)
        order = shape * (self.bounded + self.counts["below"] + earlier_failures)
        return -shape, np.round(order, 12)

    def shape_law(self, posterior: Marginals) -> Law:
        return posterior.exp(posterior.log_spread("shape", -1), 1 - self.bounded, np.inf)

    def _in_closed_form(self, which: Index, outer: Array) -> Array:
        which, spread = flat(which, outer)
        top, alpha, _ = self.conjugate(which, spread)
        return floats(top + np.log(self.scale(spread)) - log_gamma_kernel(alpha, alpha)).reshape(outer.shape)

    def rough_marginal(self, which: Index, outer: Array) -> Array:
        return (self._in_closed_form if self.is_conjugate else super().rough_marginal)(which, outer)

    def marginal(self, which: Index, outer: Array) -> Array:
        return (self._in_closed_form if self.is_conjugate else super().marginal)(which, outer)

    def inner_guess(self, which: Index, outer: Array) -> Pair:
        low, high = super().inner_guess(which, outer)
        if not self.is_conjugate:
            return low, high
        mode = self.coordinate(outer, self.ridge(which, outer)[0])
        return mode + 0.7 * low, mode + 1.5 * high  # a long life is ruled out more slowly than a short one

    def middle(self, which: Index, spread: Array) -> Array:
        return self.ridge(which, spread)[0] if self.is_conjugate else super().middle(which, spread)

    def ridge(self, which: Index, outer: Array) -> Pair:
        if not self.is_conjugate:
            return super().ridge(which, outer)
        slices = self.conjugate(which, outer)
        return self.scale(outer) * slices.mode, slices.top
