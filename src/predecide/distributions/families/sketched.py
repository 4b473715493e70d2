"""Laws that are known at knots, and stand for smooth ones with open tails."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, Real, floats, leading, shape_of
from predecide.distributions.families.discrete import Counting
from predecide.distributions.families.gaps import Gaps, KnotTable, Tails
from predecide.distributions.law import Cut, Law
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.roots import Function
from predecide.numerics.special import LOG_ROOT_TWO_PI, mass_between, normal_score

FARTHEST_SCORE = 7.0
MOST_GAPS = 400  # that are integrated one by one
MOST_EXPANDED = 2**21  # knots whose tails are kept as they are read, which is quicker
FINE_SCORES = np.linspace(-FARTHEST_SCORE, FARTHEST_SCORE, 1401)


@dataclass(frozen=True, eq=False)
class Sketch(Gaps):
    """The knots go so far out that the last stands for the rest of the tail. `floor` is 0 or -inf.

    `worth` is about how many values placed the knots, and so how much detail in them is real.
    """

    floor: Array
    worth: Array

    noisy: ClassVar[bool] = True

    def support(self) -> tuple[Real, Real]:
        return self.floor, np.inf + 0 * self.worth

    def has_moment(self, order: float) -> Mask:
        return np.asarray(True)

    def rough_location_scale(self) -> Pair:
        return self._outline

    @cached_property
    def _outline(self) -> Pair:
        low, centre, high = (self.ppf(p) for p in (0.16, 0.5, 0.84))
        far = self.isf(1e-6) - self.ppf(1e-6)
        far = np.where(far > 0, far, self.knots[self.last] - self.knots[self.first])
        return centre, np.where(high > low, (high - low) / 2, far / 10)

    def logpdf(self, x: Array) -> Array:
        """Over a stretch of quantiles, since single gaps and ties are noise. A spike at the floor has its mass."""
        before, at = self.tails_before(x), self.tails(x)
        score = normal_score((before[0] + at[0]) / 2, (before[1] + at[1]) / 2)
        score, tie = np.clip(score, -FARTHEST_SCORE, FARTHEST_SCORE), mass_between(before, at)
        reach = np.clip(1.2 * self.worth**-0.25, 0.05, 0.6) + tie * np.exp(score**2 / 2 + LOG_ROOT_TWO_PI)
        start = np.maximum(score - reach, normal_score(*self.tails(self.floor)))
        slope = (self.at_score(score + reach) - self.at_score(start)) / (score + reach - start)
        found = np.where((x == self.floor) & (tie > 0), np.log(tie), -(score**2) / 2 - LOG_ROOT_TWO_PI - np.log(slope))
        return np.where((x < self.floor) | np.isinf(x), -np.inf, found)

    def moments_up_to(self, shares: Array, origin: Array, unit: Array) -> Pair:
        """The integrals from 0 to each share of the quantile and of its square, in these units from this origin."""
        runs = RaggedIndex((self.last - self.first + 1).reshape(-1))
        knot = self.first.reshape(-1)[runs.owner] + runs.rank
        values = np.nan_to_num((self.knots[knot] - origin.reshape(-1)[runs.owner]) / unit.reshape(-1)[runs.owner])
        mass, earlier = np.nan_to_num(np.diff(self.below[knot], prepend=0)) * (runs.rank > 0), np.roll(values, 1)
        gap = self._gap(lambda at: self.below[at] <= shares, shares.shape)
        into, place = shares - self.below[gap], gap - self.first + runs.starts.reshape(self.shape)
        start = values[place]
        stop = start + (values[place + 1] - start) * np.where(
            into > 0, into / (self.below[gap + 1] - self.below[gap]), 0
        )
        found = []
        for whole, part in zip(_uniform_moments(earlier, values), _uniform_moments(start, stop), strict=True):
            passed = cumulative(runs, mass * whole)
            found.append(passed[place] + into * part)
        return found[0], found[1]

    @cached_property
    def _mean_and_variance(self) -> Pair:
        centre, width = self._outline
        first, second = self.moments_up_to(np.ones(self.shape), centre, width)
        return centre + width * first, width**2 * np.maximum(second - first**2, 0)

    def mean(self) -> Array:
        return self._mean_and_variance[0]

    def var(self) -> Array:
        return self._mean_and_variance[1]

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        if np.max(self.last - self.first) <= MOST_GAPS:
            return super().expect(function, above, at_most)
        limits = floats(-np.inf if above is None else above), floats(np.inf if at_most is None else at_most)
        return self._over_scores(function, self._scores(limits))

    def _over_scores(self, function: Function, scores: Pair) -> Array:
        """The midpoint rule on fine cells of the normal score. An adaptive rule would chase the kinks."""
        shape = shape_of(function(self._outline[0]), *scores)
        edges = np.clip(leading(FINE_SCORES, shape), *scores)
        mass = np.diff(special.ndtr(edges), axis=0)
        return floats(np.sum(np.where(mass > 0, mass * function(self.at_score((edges[1:] + edges[:-1]) / 2)), 0), 0))

    def cumulant(self, a: Array) -> Array:
        """Over the values that ten times as many rows would reach. Further out it would rest on a guess."""
        reach, mean = -special.ndtri(0.1 / (self.worth + 1)), self.mean()
        low, high = self.at_score(-reach), self.at_score(reach)
        top = np.maximum(a * (low - mean), a * (high - mean))
        scores = floats(-FARTHEST_SCORE), floats(FARTHEST_SCORE)
        growth = self._over_scores(lambda x: np.exp(a * (np.clip(x, low, high) - mean) - top), scores)
        drift = self._over_scores(lambda x: a * (np.clip(x, low, high) - mean), scores)
        return floats(np.maximum(top + np.log(growth) - drift, 0))


class _ScoredTails:
    """The lower tails at knots whose normal scores are known, or with `way` −1 the upper."""

    def __init__(self, scores: NDArray[np.float32], way: int) -> None:
        self.scores, self.way = scores, way

    def __getitem__(self, at: Index | slice) -> Array:
        return floats(special.ndtr(self.way * floats(self.scores[at])))


class SketchBuilder:
    """Gathers the knots of many entries, a block at a time, in 12 bytes each.

    One normal score in single precision gives both tails at a knot to six digits, however small they are.
    """

    def __init__(self) -> None:
        self._knots, self._scores = bytearray(), bytearray()  # they grow in place; joining would double the memory
        self._lengths: list[Index] = []
        self._entries = 0
        self.add(np.full(3, np.nan), np.full(3, np.nan), np.array([3]))  # for skipped groups

    def add(self, knots: Array, scores: Array, lengths: Index) -> Index:
        """Takes a run of knots, with their normal scores, for each of some entries. Gives the entries' numbers."""
        self._knots += knots.tobytes()
        self._scores += scores.astype(np.float32).tobytes()
        self._lengths.append(lengths)
        self._entries += len(lengths)
        return np.arange(self._entries - len(lengths), self._entries)

    def sketch(self, entries: Array, floor: Array, worth: Array) -> Sketch:
        """From each group's entry number, or nan if it is skipped."""
        runs, entry = RaggedIndex(np.concatenate(self._lengths)), np.nan_to_num(entries).astype(np.intp)
        knots, scores = np.frombuffer(self._knots), np.frombuffer(self._scores, np.float32)
        compact = _ScoredTails(scores, 1), _ScoredTails(scores, -1)
        tails: list[Tails] = [each if len(knots) > MOST_EXPANDED else each[:] for each in compact]
        start, stop = floats(runs.starts[entry]), floats(runs.starts[entry] + runs.lengths[entry] - 1)
        return Sketch(KnotTable(knots, *tails), start, stop, floor + 0 * entries, worth + 0 * entries)


@dataclass(frozen=True, eq=False)
class Rescored(Law):
    """A law whose normal score at any value is that of `base`, times `stretch`, plus `shift`."""

    base: Law
    stretch: Array
    shift: Array

    @property
    def discrete(self) -> bool:
        return self.base.discrete

    def support(self) -> tuple[Real, Real]:
        return self.base.support()

    def rough_location_scale(self) -> Pair:
        centre, width = self.base.rough_location_scale()
        return centre + 0 * self.shift, width / self.stretch

    def tails(self, x: Array) -> Pair:
        score = self.score_of(x)
        return special.ndtr(score), special.ndtr(-score)

    def score_of(self, x: Array) -> Array:
        return self.stretch * self.base.score_of(x) + self.shift

    def logpdf(self, x: Array) -> Array:
        inner = self.base.score_of(x)
        return floats(
            self.base.logpdf(x) + np.log(self.stretch) + (inner**2 - (self.stretch * inner + self.shift) ** 2) / 2
        )

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return self.base.at_score((np.where(upper, -1, 1) * special.ndtri(tail) - self.shift) / self.stretch)

    def mean(self) -> Array:
        scores = leading(np.linspace(-4.5, 4.5, 91), self.shape)
        weights = special.softmax(-(scores**2) / 2)
        return floats(np.sum(weights * self.at_score(scores), axis=0))


def cumulative(runs: RaggedIndex, values: Array) -> Array:
    """The running total within each run. No run's digits are lost to a larger one before it."""
    found = np.empty(len(values))
    for table in runs.tables():
        found[table] = np.cumsum(values[table], axis=1)
    return found


def _uniform_moments(low: Array, high: Array) -> Pair:
    return (low + high) / 2, (low * low + low * high + high * high) / 3


@dataclass(frozen=True, eq=False)
class Rounded(Counting):
    """The nearest whole number to a value whose density is level across each count."""

    base: Sketch

    def rough_location_scale(self) -> Pair:
        return self.base.rough_location_scale()

    def rough_quantile(self, tail: Array, upper: Mask) -> Array:
        return self.base.inner_quantile(tail, upper)

    def tails_at(self, k: Array) -> Pair:
        return self.base.tails(k + 0.5)

    def log_mass(self, k: Array) -> Array:
        return np.log(mass_between(self.base.tails(k - 0.5), self.base.tails(k + 0.5)))

    def mean(self) -> Array:
        return self.base.mean()

    def var(self) -> Array:
        return np.maximum(self.base.var() - 1 / 12, 0)

    def cumulant(self, a: Array) -> Array:
        return np.maximum(self.base.cumulant(a) - np.where(a == 0, 0, np.log(np.sinh(a / 2) / (a / 2))), 0)

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        edge = Cut(self.base, np.floor(cut.at) + 0.5)
        sides = []
        for side, shift in enumerate((cut.at - edge.at, edge.at - cut.at)):
            tail, first = edge.tails[side], edge.moments(1)[side]
            if order == 1:
                sides.append(first + shift * tail)
            else:
                sides.append(edge.moments(2)[side] + 2 * shift * first + (shift**2 - 1 / 12) * tail)
        return np.maximum(sides[0], 0), np.maximum(sides[1], 0)

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        low, high = (None if limit is None else np.floor(limit) + 0.5 for limit in (above, at_most))
        if np.nanmax(self._bulk[1] - self._bulk[0]) < 10 * MOST_GAPS:
            return super().expect(function, above, at_most)
        limits = floats(-np.inf if low is None else low), floats(np.inf if high is None else high)
        return self.base._over_scores(lambda x: function(np.round(x)), self.base._scores(limits))
