"""Limits that hold enough of a population or of its next values, for any model that knows the fraction in a range.

An upper limit x meets a requirement when the fraction up to x does. So the least such x has a law of its own: that of a
population quantile, or of a future order statistic. Searches run over the normal score of the predictive chance, in
which the score of the answer is nearly a straight line whatever the model and its units.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, Real, Shape, arrays_in, floats, shape_of
from predecide.distributions.families.atoms import Known
from predecide.distributions.fractions.counts import meets
from predecide.distributions.fractions.requirements import Content, CoverageRequirement
from predecide.distributions.fractions.shares import FEW, log_density_by_scores
from predecide.distributions.law import LAST_SCORE, Law
from predecide.distributions.numerical.score_tables import ScoreTable
from predecide.distributions.numerical.tabulated_counts import CostlyCounts
from predecide.numerics.roots import Function, remembering, secant
from predecide.numerics.special import LOG_ROOT_TWO_PI, mass_between, normal_score, normal_tails, score_of_tail

MOST_BISECTIONS = 60
TABLE_SLACK = 1e-7  # between two rules for a chance in a table; the larger is better by far
PAST_A_JUMP = 1e-10  # in score. The chance jumps where a limit becomes infinite, and only then meets the level
SAME_LEVEL = 1e-10  # lets a chance that rounds just below a level reach it


@dataclass(frozen=True, eq=False)
class Coverage:
    """A coverage requirement, with a posterior's laws of the next value and of the fraction between two limits."""

    predictive: Law
    fraction: Callable[[Array | None, Array | None], Law]
    requirement: CoverageRequirement

    @cached_property
    def shape(self) -> Shape:
        return np.broadcast_shapes(self.predictive.shape, shape_of(*arrays_in(self.requirement)))

    def chances(self, low: Array | None, high: Array | None) -> Pair:
        """The chances that the values from `low` to `high`, both included, fail the requirement and meet it."""
        hit, miss = self.predictive.inside(*self._strict(low, high))
        # Models need not answer for a range that holds everything or nothing, so ask about a harmless one there.
        # A nan costs a continuous model nothing, but a model of trials would take it for an empty range.
        plain = (hit <= 0) | (miss <= 0) | (np.isnan(hit) & self.predictive.whole)
        if plain.any():
            start, stop = self._harmless_range(two_ends=low is not None and high is not None)
            low = None if low is None else np.where(plain, start, low)
            high = None if high is None else np.where(plain, stop, high)
        fraction, sure = self.fraction(*self._strict(low, high)), self.requirement.given(hit, miss)
        failed, met = sure if isinstance(fraction, Known) else meets(fraction, self.requirement)
        return np.where(plain, sure[0], failed), np.where(plain, sure[1], met)

    def _strict(self, low: Array | None, high: Array | None) -> tuple[Array | None, Array | None]:
        if not self.predictive.discrete:
            return low, high
        if self.predictive.whole:
            return None if low is None else low - 0.5, None if high is None else high + 0.5
        return None if low is None else np.nextafter(low, -np.inf), None if high is None else np.nextafter(high, np.inf)

    def _harmless_range(self, *, two_ends: bool) -> Pair:
        if self.predictive.whole:
            least = floats(self.predictive.support()[0])
            return least + (not two_ends), least
        return self.predictive.ppf(0.25), self.predictive.ppf(0.75)

    def limits_at(self, score: Array, side: str) -> tuple[Array | None, Array | None]:
        """The predictive interval whose probability has this normal score."""
        if side != "both":
            limit = self.predictive.at_score(score if side == "upper" else -score)
            return (None, limit) if side == "upper" else (limit, None)
        tail = special.ndtr(-score) / 2
        return self.predictive.ppf(tail), self.predictive.isf(tail)

    def score_at(self, score: Array, side: str) -> Array:
        """The normal score of the chance that this interval meets the requirement."""
        failed, met = self.chances(*self.limits_at(score, side))
        return normal_score(met, failed)

    def first_guess(self, target: Array) -> Pair:
        """About where `score_at` reaches the target, and the step over which it rises by 1."""
        centre, width = self.requirement.score_location_scale()
        step = np.hypot(width, 0.25)
        return np.clip(centre + step * target, 1 - LAST_SCORE, LAST_SCORE - 1) + np.zeros(self.shape), step

    def score_for(self, target: Array, rising: Function) -> Array:
        """Where a function such as `score_at` reaches the target."""
        start, step = self.first_guess(target)
        gap = remembering(lambda score: rising(score) - target)
        return secant(gap, start, step, -LAST_SCORE, LAST_SCORE, within=1e-7) + PAST_A_JUMP

    def interval(self, level: Array, side: str) -> Pair:
        """The narrowest predictive interval that meets the requirement with probability `level`."""
        if self.predictive.whole:
            score = self._least_score(level, side)
        else:
            score = self.score_for(special.ndtri(level), lambda score: self.score_at(score, side))
        low, high = (
            end + 0 * score if limit is None else limit
            for limit, end in zip(self.limits_at(score, side), self.predictive.support(), strict=True)
        )
        return floats(low), floats(high)

    def _least_score(self, level: Array, side: str) -> Array:
        """Bisect. A count has one interval for a whole stretch of scores, so each step rules that stretch out."""
        score = self.first_guess(special.ndtri(level))[0]
        short, enough = np.full(score.shape, -LAST_SCORE / 2), np.full(score.shape, LAST_SCORE / 2)
        score, found = np.clip(score, short, enough), enough
        for step in range(MOST_BISECTIONS):
            limits = self.limits_at(score, side)
            reached, (least, most) = reaches_level(self.chances(*limits), level), self._scores_of(*limits)
            found = np.where(reached, score, found)
            short = np.where(reached, short, np.maximum(most, score))
            enough = np.where(reached, np.minimum(least, score), enough)
            if not np.any(going := enough - short > 1e-12):
                break
            ahead = np.minimum((enough - short) / 2, 0.3 * 2**step)  # far scores are costly, and seldom needed
            score = np.where(going, np.where(reached, enough - ahead, short + ahead), score)
        return found

    def _scores_of(self, low: Array | None, high: Array | None) -> Pair:
        """The least and the greatest score at which `limits_at` gives these whole limits."""

        def score(inward: int) -> list[Array]:
            sides = [] if high is None else [self.predictive.tails(high - inward)]
            sides += [] if low is None else [self.predictive.tails(low - 1 + inward)[::-1]]
            if len(sides) == 1:
                return [normal_score(*sides[0])]
            return [-special.ndtri(np.minimum(2 * outside, 1)) for _, outside in sides]

        return np.max(score(1), axis=0), np.min(score(0), axis=0)

    def percentile(self) -> Law:
        """The law of the least upper limit that meets the requirement."""
        if self.predictive.whole:
            return WholePercentile(self)
        if isinstance(self.requirement, Content) and isinstance(self.fraction(None, self.predictive.ppf(0.5)), Known):
            return Known(self.predictive.ppf(self.requirement.share))
        return Percentile(self)


def reaches_level(chances: Pair, level: Array) -> Mask:
    failed, met = chances
    return np.where(level > 0.5, failed <= (1 - level) * (1 + SAME_LEVEL) + 2e-16, met >= level * (1 - SAME_LEVEL))


@dataclass(frozen=True, eq=False)
class _Limit(Law):
    coverage: Coverage

    @cached_property
    def shape(self) -> Shape:
        return self.coverage.shape

    def support(self) -> tuple[Real, Real]:
        return self.coverage.predictive.support()

    def has_moment(self, order: float) -> Mask:
        return self.coverage.predictive.has_moment(order)

    @cached_property
    def _location_scale(self) -> Pair:
        predictive, (score, width) = self.coverage.predictive, self.coverage.requirement.score_location_scale()
        centre, step = predictive.at_score(score), np.hypot(width, 0.1)
        spread = (predictive.at_score(score + step) - predictive.at_score(score - step)) / 2
        return centre, np.where((spread > 0) & (spread < np.inf), spread, predictive.rough_location_scale()[1])

    def rough_location_scale(self) -> Pair:
        return self._location_scale

    def _for_table(self) -> Self:
        """The same law, with only the digits that a table keeps."""
        requirement = replace(self.coverage.requirement, slack=TABLE_SLACK)
        return replace(self, coverage=replace(self.coverage, requirement=requirement))


@dataclass(frozen=True, eq=False)
class WholePercentile(_Limit, CostlyCounts):
    most_terms: ClassVar[int] = 20_000
    table_error: ClassVar[float] = 1e-8

    def tails_at(self, k: Array) -> Pair:
        above, below = self.coverage.chances(None, k)
        return below, above


@dataclass(frozen=True, eq=False)
class Percentile(_Limit):
    interval_nodes: ClassVar[int] = 17

    @property
    def discrete(self) -> bool:
        return self.coverage.predictive.discrete

    def tails(self, x: Array) -> Pair:
        above, below = self.coverage.chances(None, x)
        return below, above

    def score_at(self, score: Array) -> Array:
        """This law's normal score where the predictive has the given one."""
        return self.coverage.score_at(score, "upper")

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        return Law.expect(self.quick, function, above, at_most)

    def shortest_interval(self, level: Array) -> Pair:
        return Law.shortest_interval(self.quick, level)

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return Law.draws(self.quick if math.prod(shape) > FEW * math.prod(self.shape) else self, rng, shape)

    @cached_property
    def quick(self) -> "TabulatedPercentile":
        """The same law, read from a table that spends its digits where the mass is."""
        rough, start = self._for_table(), self.coverage.first_guess(floats(0))
        table = ScoreTable.of_body(rough.score_at, LAST_SCORE, start, self.shape, lambda z: 1e-8 * np.exp(z * z / 5))
        return TabulatedPercentile(self.coverage, table)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        target = score_of_tail(tail, upper)
        return self.coverage.predictive.at_score(self.coverage.score_for(target, self.score_at))

    def logpdf(self, x: Array) -> Array:
        predictive = self.coverage.predictive
        outer = normal_score(*predictive.tails(x))
        step = 0.001 * np.hypot(self.coverage.requirement.score_location_scale()[1], 0.1)
        inside = np.isfinite(outer)
        found = log_density_by_scores(self.score_at, np.where(inside, outer, 0), step)
        found = found + predictive.logpdf(x) + outer**2 / 2 + LOG_ROOT_TWO_PI
        found = np.where(inside & np.isfinite(found), found, -np.inf)
        if not self.discrete:
            return found
        atom = mass_between(self.tails_before(x), self.tails(x))
        return np.where(mass_between(predictive.tails_before(x), predictive.tails(x)) > 1e-13, np.log(atom), found)


@dataclass(frozen=True, eq=False)
class TabulatedPercentile(Percentile):
    """A percentile whose normal score is read from a table, as a function of the predictive's normal score."""

    table: ScoreTable
    entry: Index | None = None  # in the table, if that has fewer entries than this law

    @cached_property
    def quick(self) -> "TabulatedPercentile":
        return self

    def score_at(self, score: Array) -> Array:
        return self.table(score, self.entry)

    def node(self, z: Array) -> Array:
        return self.coverage.predictive.node(np.clip(self.table.inverse(z, self.entry), -LAST_SCORE, LAST_SCORE))

    def tails(self, x: Array) -> Pair:
        return normal_tails(self.score_at(normal_score(*self.coverage.predictive.tails(x))))


@dataclass(frozen=True, eq=False)
class AlikePercentiles(Percentile):
    """Each is a rising function of the `entry` of `standard`, so that many can share the tables of a few."""

    standard: Percentile
    entry: Index

    @cached_property
    def quick(self) -> TabulatedPercentile:
        return TabulatedPercentile(self.coverage, self.standard.quick.table, self.entry)
