"""Linex losses summed over raw values, for any cut-off without another pass over them."""

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.distributions.families.atoms import Empirical
from predecide.numerics.special import exp_remainder


class LinexSums:
    """The mean of exp(a·d) − a·d − 1, where d is how far a value lies above the cut-off, or if not `upper` below it.

    Moving the cut-off by δ adds terms that all have one sign, so running sums keep their digits however small a is.
    """

    def __init__(self, law: Empirical, a: float, *, upper: bool) -> None:
        self.a, self.sign = a, -1 if upper else 1
        self.values, masses = self.sign * law.values[:: self.sign], law.masses[:: self.sign]
        self.passed = np.cumsum(masses)
        steps, exponents = a * np.diff(self.values), a * (self.values - self.values[len(masses) // 2])
        growth, factors = np.expm1(steps), np.exp(np.logaddexp.accumulate(np.log(masses) - exponents) + exponents)
        self.gained = np.append(0, np.cumsum(_times(factors[:-1], growth)))  # Σ mass·(exp(a·d) − 1) at each value
        self.cost = np.append(0, np.cumsum(self._added(slice(-1), steps)))

    def _added(self, last: slice | np.ndarray, step: Array) -> Array:
        return floats(self.passed[last] * exp_remainder(step) + _times(self.gained[last], np.expm1(step)))

    def beyond(self, at: Array) -> Array:
        last = np.searchsorted(self.values, self.sign * at) - 1
        return np.where(last < 0, 0, self.cost[last] + self._added(last, self.a * (self.sign * at - self.values[last])))


def _times(first: Array, second: Array) -> Array:
    """A product in which 0 outweighs an overflow."""
    return np.where((first == 0) | (second == 0), 0, first * second)
