"""Counts whose law is an average over the nodes of a posterior."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Real, floats, shape_of
from predecide.distributions.families.discrete import BetaBinomial, Counting, NegativeBinomial
from predecide.distributions.law import Cut, Law
from predecide.distributions.numerical.averaged import (
    Averaged,
    FiniteMixture,
)
from predecide.distributions.numerical.tabulated_counts import CostlyCounts, CountTable, TabulatedCounts
from predecide.numerics.ragged import BLOCK
from predecide.numerics.threads import blocks

MOST_STEPPED = 256  # counts whose tails are running sums of the masses
MOST_PART_TERMS = 2e8  # masses of single parts, in one sum
MANY_COUNTS = 200  # asked of each entry at once, from which they are read from a table


@dataclass(frozen=True, eq=False)
class AveragedCounts(Counting, FiniteMixture):
    """A finite mixture of laws on the whole numbers up to `most`. `centre` and `width` are its mean and sd."""

    most: Array

    most_terms: ClassVar[int] = 20_000
    interval_nodes: ClassVar[int] = 9

    def support(self) -> tuple[Real, Real]:
        return 0, self.most

    def tails_at(self, k: Array) -> Pair:
        is_small = k < MOST_STEPPED
        found = self._steps(int(np.max(k, where=is_small, initial=0))) if is_small.any() else None
        if found is None:
            return self._summed_tails(k)
        head, columns = found
        stepped = head[np.where(k < len(head), k, 0).astype(np.intp), columns] + 0 * (k + self.places)
        # Far below, the first mass may have underflowed. Far above, 1 less the sum has lost its digits.
        is_sound = (k < len(head)) & (stepped > 1e-40) & (stepped < 1 - 1e-5)
        below, above = self._summed_tails(np.where(is_sound, np.nan, k))
        return np.where(is_sound, stepped, below), np.where(is_sound, 1 - stepped, above)

    def _steps(self, last: int) -> tuple[Array, Index] | None:
        """`_head` and each group's column in it, if the parts have a recurrence."""
        parts = getattr(self.components, "parts", None)  # a regression works out its own as they are needed
        return (self._head(last), self._entry) if isinstance(parts, NegativeBinomial | BetaBinomial) else None

    def _head(self, last: int) -> Array:
        """The lower tails at 0, 1, 2 ... `last` or further, with a column for each entry of the components.

        A step of the parts' recurrence costs a hundredth of one of their tails.
        """
        components, runs = self.components, self.components.runs
        if last >= len(components.curves.get("head", ())):
            masses = np.empty((min(2 * last + 16, MOST_STEPPED), len(runs)))
            for some in blocks(len(runs), max(1, BLOCK // runs.lengths.max())):
                taken, nodes = runs.gathered(np.arange(len(runs))[some])
                weights, steps = components.weights[nodes], components.parts_at(nodes).masses_from_zero()
                for row, mass in zip(masses, steps, strict=False):
                    row[some] = np.add.reduceat(weights * mass, taken.starts)
            components.curves["head"] = np.cumsum(masses, axis=0) / runs.totals(components.weights)
        head: Array = components.curves["head"]
        return head

    def log_mass(self, k: Array) -> Array:
        return Averaged.logpdf(self, k)

    def mean(self) -> Array:
        return self.centre

    def var(self) -> Array:
        return self.width**2

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return self.count_reaching(tail, upper, self.rough_quantile(tail, upper))

    def rough_quantile(self, tail: Array, upper: Mask) -> Array:
        """That of a negative binomial with the same mean and about the same variance."""
        mean = np.maximum(self.centre, 1e-100)  # a count may be 0 for certain
        odds = np.maximum(self.var() / mean - 1, 1e-3)
        return NegativeBinomial(mean / odds, odds).inner_quantile(tail, upper)

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        return self._pair(lambda part, at: Cut(part, at).moments(order), cut.at)

    def cumulant(self, a: Array) -> Array:
        diverges = (a > 0) & np.isfinite(self.highest_order)
        return np.where(diverges, np.inf, Law.cumulant(self, np.where(diverges, 0, a)))


@dataclass(frozen=True, eq=False)
class FiniteCountMixture(AveragedCounts):
    """A mixture of counts that may be summed over as many values as a family with a closed form."""

    most_terms: ClassVar[int] = Counting.most_terms


@dataclass(frozen=True, eq=False)
class LongCounts(CostlyCounts, AveragedCounts):
    """A mixture of so many laws, over so many values, that sums and searches read it from a table."""

    def _most_terms(self) -> float:
        return max(self.most_terms, MOST_PART_TERMS / self.components.runs.lengths.max())

    def _mass_in_sum(self, k: Array) -> Array:
        return np.exp(AveragedCounts.log_mass(self, k))

    @cached_property
    def quick(self) -> Counting:
        """The table serves every entry of the components, so that copies of this law can share it."""
        components = self.components
        if "score" not in components.curves:
            mean = components.runs.totals(components.weights * components.parts.mean())
            square = components.weights * (components.parts.var() + components.parts.mean() ** 2)
            sd = np.sqrt(np.abs(components.runs.totals(square) - mean**2))
            most = components.runs.largest(np.broadcast_to(components.parts.support()[1], square.shape))
            every = AveragedCounts(floats(np.arange(len(mean))), mean, sd, floats(np.inf), components, most)
            components.curves["score"] = CountTable(every, every.tails_at, self.table_error)
        return TabulatedCounts(self, self.places, components.curves["score"])

    def cumulant(self, a: Array) -> Array:
        """For a negative `a` it rests on the far lower tail, which the parts' own formulas have exactly."""
        is_exact = isinstance(self.components.parts, NegativeBinomial) and np.all(a < 0)
        return self._mixed_cumulant(a) if is_exact else super().cumulant(a)

    def _repays_a_table(self, k: Array) -> bool:
        return math.prod(shape_of(k, self.places)) >= MANY_COUNTS * len(self.components.runs)

    def tails_at(self, k: Array) -> Pair:
        return self.quick.tails_at(k) if self._repays_a_table(k) else super().tails_at(k)

    def log_mass(self, k: Array) -> Array:
        return self.quick.log_mass(k) if self._repays_a_table(k) else super().log_mass(k)
