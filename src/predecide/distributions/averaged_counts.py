"""Counts whose law is an average over the nodes of a posterior."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real, floats
from predecide.distributions.averaged import Averaged, remembering
from predecide.distributions.discrete import Counting, NegativeBinomial
from predecide.distributions.law import Cut, Law
from predecide.numerics.roots import first_whole


@dataclass(frozen=True, eq=False)
class AveragedCounts(Counting, Averaged):
    """The mixture of a cloud's laws, on the whole numbers up to `most`. `centre` and `width` are its mean and sd."""

    most: Array

    most_terms: ClassVar[int] = 20_000
    interval_nodes: ClassVar[int] = 9

    def support(self) -> tuple[Real, Real]:
        return 0, self.most

    def tails_at(self, k: Array) -> Pair:
        return self._summed_tails(k)

    def log_mass(self, k: Array) -> Array:
        return Averaged.logpdf(self, k)

    def mean(self) -> Array:
        return self.centre

    def var(self) -> Array:
        return self.width**2

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        """The search starts from a negative binomial with the same mean and about the same variance."""
        odds = np.maximum(self.var() / self.centre - 1, 1e-3)
        guess = NegativeBinomial(self.centre / odds, odds).inner_quantile(tail, upper)
        reached = remembering(lambda k: floats(self.reaches(tail, upper)(k)))
        return first_whole(lambda k: reached(k) > 0, guess, *self.support())

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        return self.cloud.pair(lambda part, at: Cut(part, at).moments(order), self.places, cut.at)

    def cumulant(self, a: Array) -> Array:
        diverges = (a > 0) & np.isfinite(self.highest_order)
        return np.where(diverges, np.inf, Law.cumulant(self, np.where(diverges, 0, a)))

    draws = Law.draws
