"""Counts whose law is an average over the nodes of a posterior."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real, floats, shape_of
from predecide.distributions.families.discrete import Counting, NegativeBinomial
from predecide.distributions.law import LAST_SCORE, Cut, Law
from predecide.distributions.numerical.averaged import (
    Averaged,
    FiniteMixture,
    WeightedComponents,
)
from predecide.distributions.numerical.score_tables import score_slack, tails_of_score
from predecide.numerics.pieces import Curve
from predecide.numerics.quadrature import Slack, integrate
from predecide.numerics.roots import Function, first_whole, remembering
from predecide.numerics.special import normal_score

MANY_COUNTS = 200  # asked of each entry at once, from which they are read from a curve
CURVE_STEPS = (-2.0, -0.5, 0.0, 0.5, 2.0, 6.0, 40.0)  # in the logarithm, from the mean
LEAST_LOG_MASS = -745.0
SMOOTH_FROM = 256  # counts past the bulk, where a sum is its integral
LONGEST_TAIL = 25.0  # in the logarithm; the nodes' own tails have ended by then


@dataclass(frozen=True, eq=False)
class AveragedCounts(Counting, FiniteMixture):
    """A finite mixture of laws on the whole numbers up to `most`. `centre` and `width` are its mean and sd."""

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
        return self._pair(lambda part, at: Cut(part, at).moments(order), cut.at)

    def cumulant(self, a: Array) -> Array:
        diverges = (a > 0) & np.isfinite(self.highest_order)
        return np.where(diverges, np.inf, Law.cumulant(self, np.where(diverges, 0, a)))


@dataclass(frozen=True, eq=False)
class FiniteCountMixture(AveragedCounts):
    """A mixture of counts that may be summed over as many values as a family with a closed form."""

    most_terms: ClassVar[int] = Counting.most_terms


@dataclass(frozen=True, eq=False)
class EndlessCounts(AveragedCounts):
    """Counts with no greatest value and a long tail. The parts' masses and tails are smooth between the counts too."""

    most_terms: ClassVar[int] = Counting.most_terms

    def _curve(
        self, name: str, figure: Callable[[WeightedComponents, Array, Array], Array], allowed: Function
    ) -> Curve:
        """An interpolated figure as a function of log(1 + k), for every entry of the components."""
        if name not in self.components.curves:
            components = self.components
            every = floats(np.arange(len(components.runs)))
            middle = np.log1p(components.runs.totals(components.weights * components.parts.mean()))
            edges = [0 * middle, *(np.maximum(middle + step, 0) for step in CURVE_STEPS)]
            components.curves[name] = Curve.of(
                lambda u: figure(components, every, np.expm1(u)), edges, middle.shape, allowed
            )
        curve: Curve = self.components.curves[name]
        return curve

    def _repays_a_curve(self, k: Array) -> bool:
        return math.prod(shape_of(k, self.places)) >= MANY_COUNTS * len(self.components.runs)

    def tails_at(self, k: Array) -> Pair:
        if not self._repays_a_curve(k):
            return self._summed_tails(k)
        curve = self._curve("score", _score_between_counts, score_slack)
        return tails_of_score(curve(np.log1p(k), self._entry) + 0 * self.places)

    def log_mass(self, k: Array) -> Array:
        return self._tabled_log_mass(k) if self._repays_a_curve(k) else super().log_mass(k)

    def _tabled_log_mass(self, k: Array) -> Array:
        found = self._curve("mass", _log_mass_between_counts, _mass_slack).turning(np.log1p(k), self._entry)
        return floats(np.where(found < LEAST_LOG_MASS / 2, -np.inf, np.minimum(found, 0)) + 0 * self.places)

    def _term(self, function: Function, k: Array) -> Array:
        mass = np.exp(self._tabled_log_mass(k))
        return np.where(mass == 0, 0, function(k) * mass)

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        """The last millionth of the mass is spread too far to sum, and is integrated."""
        edge = self._bulk[1] + SMOOTH_FROM
        summed = super().expect(function, above, edge if at_most is None else np.minimum(at_most, edge))
        start = np.log((edge if above is None else np.maximum(np.floor(above), edge)) + 0.5)
        stop = np.log(edge) + LONGEST_TAIL if at_most is None else np.log(np.maximum(np.floor(at_most), 0) + 0.5)
        stop = np.maximum(start, stop)

        def weighted(log_k: Array) -> Array:
            return self._term(function, np.exp(log_k)) * np.exp(log_k)

        edges = [np.clip(start + step, start, stop) for step in (0, 2, 6, np.inf)]
        return floats(summed + integrate(weighted, edges, summed.shape, slack=Slack(1e-10 * np.abs(summed), 1e-4)))


def _score_between_counts(components: WeightedComponents, places: Array, k: Array) -> Array:
    return np.clip(normal_score(*components.pair(lambda part, k: part.tails_at(k), places, k)), -LAST_SCORE, LAST_SCORE)


def _log_mass_between_counts(components: WeightedComponents, places: Array, k: Array) -> Array:
    return np.maximum(np.log(components.average(lambda part, k: np.exp(part.log_mass(k)), places, k)), LEAST_LOG_MASS)


def _mass_slack(log_mass: Array) -> Array:
    """The nodes leave a ripple in the masses, which a closer fit would only follow."""
    return floats(1e-8 * np.exp(np.maximum(-log_mass - 15, 0) / 2))
