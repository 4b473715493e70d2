"""The laws of a value that is a power of a normal root, or 0 if that is negative."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Pair, floats
from predecide.distributions.families.continuous import Normal
from predecide.distributions.fractions.requirements import CoverageRequirement
from predecide.distributions.law import Cut, Law
from predecide.distributions.transformed import PositivePower
from predecide.inference.node_population import NodePopulation
from predecide.inference.nodes import Nodes
from predecide.numerics.special import LOG_ROOT_TWO_PI


@dataclass(frozen=True, eq=False)
class NormalPower(PositivePower):
    base: Normal

    def _moments_above(self, limit: Array, order: int) -> list[Array]:
        """E[Yᵏ; Y > limit] for k from 0 to `order`, by the recurrence of a truncated normal law's moments."""
        (mean, sd), root = self.base.rough_location_scale(), self.inverse(np.maximum(limit, 0))
        edge = sd * np.exp(-(((root - mean) / sd) ** 2) / 2 - LOG_ROOT_TWO_PI)
        found = [floats(0), floats(special.ndtr((mean - root) / sd))]
        for k in range(self.power * order):
            found.append(mean * found[-1] + k * sd**2 * found[-2] + root**k * edge)
        return [np.where(limit < 0, 1, found[1]), *found[1 + self.power :: self.power]]

    def mean(self) -> Array:
        return self._moments_above(floats(0), 1)[1]

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        whole, above = (
            sum(math.comb(order, k) * (-cut.at) ** (order - k) * each for k, each in enumerate(moments))
            for moments in (self._moments_above(floats(-1), order), self._moments_above(cut.at, order))
        )
        return np.abs(whole - above), np.maximum(above, 0)


@dataclass(frozen=True, eq=False)
class _MixedPowers(PositivePower):
    """`values` is the same law as a mixture of powers, whose moments have closed forms."""

    values: Law

    def mean(self) -> Array:
        return self.values.mean()

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        return Cut(self.values, cut.at).moments(order)


@dataclass(frozen=True, eq=False, kw_only=True)
class SquaredPopulation(NodePopulation):
    """Limits are found for the `roots`, whose laws have no step at 0."""

    roots: NodePopulation
    power: int = 2

    @property
    def _for_values(self) -> Nodes:
        return self.roots._for_values

    def predictive(self) -> Law:
        return _MixedPowers(self.roots.predictive(), self.power, super().predictive())

    def rows(self, groups: Index | None, size: Array | None) -> Law:
        return PositivePower(self.roots.rows(groups, None), self.power)

    def percentile(self, requirement: CoverageRequirement) -> Law:
        return PositivePower(self.roots.percentile(requirement), self.power)

    def interval(self, requirement: CoverageRequirement, level: Array, side: str) -> Pair:
        low, high = np.maximum(self.roots.interval(requirement, level, side), 0) ** self.power
        return low, high
