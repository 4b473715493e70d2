"""The laws of a value that is the square of a root, or 0 if that is negative."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Pair, floats
from predecide.distributions.families.continuous import Normal
from predecide.distributions.fractions.requirements import CoverageRequirement
from predecide.distributions.law import Cut, Law
from predecide.distributions.transformed import Square
from predecide.inference.node_population import NodePopulation
from predecide.inference.population import Population
from predecide.numerics.special import LOG_ROOT_TWO_PI


@dataclass(frozen=True, eq=False)
class SquaredNormal(Square):
    base: Normal

    def _moments_above(self, limit: Array, order: int) -> list[Array]:
        """E[Yᵏ; Y > limit] for k from 0 to `order`, by the recurrence of a truncated normal law's moments."""
        (mean, sd), root = self.base.rough_location_scale(), np.sqrt(np.maximum(limit, 0))
        edge = sd * np.exp(-(((root - mean) / sd) ** 2) / 2 - LOG_ROOT_TWO_PI)
        found = [floats(0), floats(special.ndtr((mean - root) / sd))]
        for k in range(2 * order):
            found.append(mean * found[-1] + k * sd**2 * found[-2] + root**k * edge)
        return [np.where(limit < 0, 1, found[1]), *found[3::2]]

    def mean(self) -> Array:
        return self._moments_above(floats(0), 1)[1]

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        whole, above = (
            sum(math.comb(order, k) * (-cut.at) ** (order - k) * each for k, each in enumerate(moments))
            for moments in (self._moments_above(floats(-1), order), self._moments_above(cut.at, order))
        )
        return np.abs(whole - above), np.maximum(above, 0)


@dataclass(frozen=True, eq=False)
class _SquaredMixture(Square):
    """`values` is the same law as a mixture of squares, whose moments have closed forms."""

    values: Law

    def mean(self) -> Array:
        return self.values.mean()

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        return Cut(self.values, cut.at).moments(order)


@dataclass(frozen=True, eq=False, kw_only=True)
class SquaredPopulation(NodePopulation):
    """Limits are found for the `roots`, whose laws have no step at 0."""

    roots: Population

    def predictive(self) -> Law:
        return _SquaredMixture(self.roots.predictive(), super().predictive())

    def rows(self, groups: Index | None, size: Array | None) -> Law:
        return Square(self.roots.rows(groups, None))

    def percentile(self, requirement: CoverageRequirement) -> Law:
        return Square(self.roots.percentile(requirement))

    def interval(self, requirement: CoverageRequirement, level: Array, side: str) -> Pair:
        low, high = np.maximum(self.roots.interval(requirement, level, side), 0) ** 2
        return low, high
