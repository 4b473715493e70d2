"""The posterior of measurements or plain counts under `Auto`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from predecide.core.arrays import Array, Pair, floats
from predecide.core.errors import InputError
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families.continuous import Beta
from predecide.distributions.fractions.counts import meets
from predecide.distributions.fractions.requirements import CoverageRequirement
from predecide.distributions.law import Law
from predecide.inference.dirichlet import DirichletPopulation
from predecide.models.choosing.blend import blended, is_sparse

LEAST_WORTH = 3.0  # in independent rows, however alike they are


@dataclass(frozen=True, eq=False)
class ValuesPopulation(DirichletPopulation):
    """`largest` is the greatest value or detection limit of a sparse group, and nan in the others."""

    names: tuple[str, ...]
    weights: tuple[Array, ...]
    largest: Array

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        known = super().parameters()
        return {"rate": known["mean"], **known} if self.is_whole else known

    def total(self, m: Array) -> Law:
        if np.any(m != np.round(m)):
            raise InputError(
                "These counts have no exposure, so a total is of whole rows. For a part of one, fit with exposure=1."
            )
        return super().total(m)

    def interval(self, requirement: CoverageRequirement, level: Array, side: str) -> Pair:
        """A sparse group has only the limit that its ranks give, whatever the level."""
        low, high = super().interval(requirement, level, side)
        is_ranked = ~np.isnan(self.largest)
        low = np.where(is_ranked, self.sketch.floor, low)
        return low, high if side == "lower" else np.where(is_ranked, self.largest, high)

    def achieved_level(self, requirement: CoverageRequirement, level: Array, side: str) -> Array:
        """The probability that `interval` really has."""
        by_ranks = 1 if side == "lower" else meets(Beta(self.worth, floats(1)), requirement)[1]
        return np.where(np.isnan(self.largest), level + 0 * self.worth, by_ranks)


def values_population(
    summary: Distinct, correlation: Array, *, is_whole: bool, only: str | None, signed: bool, is_wary: bool
) -> ValuesPopulation:
    sketch, weights = blended(summary, is_whole=is_whole, only=only, signed=signed, is_wary=is_wary)
    sparse = is_sparse(summary)
    # A limit above every detected value says next to nothing.
    highest = summary.spread(summary.largest(np.where(summary.kinds["exact"], summary.high, -np.inf)))
    n = np.where(sparse, summary.n, summary.total(summary.high <= highest))
    worth = np.maximum(n * (1 - correlation) / (1 + correlation), np.minimum(n, LEAST_WORTH))
    largest = np.where(sparse, summary.largest(summary.high), np.nan)
    hidden = summary.censoring()["below"] / summary.n * (sketch.floor == 0)
    process = sketch, floats(worth), floats(correlation), is_whole, floats(hidden)
    return ValuesPopulation(*process, tuple(weights), tuple(weights.values()), largest)
