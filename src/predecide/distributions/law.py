"""The interface that every distribution implements, with a general method for all but its tails and density.

A law is formulas only: arrays in, arrays out, no argument checks and no ranges. Its parameters broadcast, with groups
on the last axis, and a skipped group is nan. Tails travel as pairs, (at most x, above x), so that neither is ever
recovered from the other. A closed form is an override. Users meet laws through `Distribution`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Self, TypeAlias

import numpy as np
from scipy import special

from predecide.core.arrays import (
    Array,
    Index,
    Mask,
    Pair,
    Real,
    Shape,
    arrays_in,
    floats,
    leading,
    map_arrays,
    picked,
    shape_of,
)
from predecide.distributions.shortest import among_atoms, of_equal_density
from predecide.numerics.quadrature import NO_SLACK, Slack, integrate
from predecide.numerics.roots import Function, first_float, first_whole, remembering, solve_rising
from predecide.numerics.special import LOG_ROOT_TWO_PI, exp_remainder, mass_between, normal_score, score_of_tail

Tilt: TypeAlias = tuple[Array, "Law"]

LAST_SCORE = 37.5  # the normal tail beyond this underflows
SCORE_EDGES = (-LAST_SCORE, -16.0, -8.0, -4.0, 0.0, 4.0, 8.0, 16.0, LAST_SCORE)
FARTHEST = 1e150  # a value whose square is still finite
ANY_ORDER = 1e18  # of a moment, which only a law with light tails has
SECANT_STEPS, LONGEST_STEP = 10, 12.0  # in the log of a count
TIE_SLACK = 1e-13  # lets a cdf that rounds just below p reach it


class Law(ABC):
    """A distribution on the real line. Subclasses are frozen dataclasses whose numbers are all arrays."""

    interval_nodes: ClassVar[int] = 65  # starting points tried for the shortest interval; one hump needs few
    noisy: ClassVar[bool] = False  # whether its density is an integral, and so good to only ten digits
    worth_tabulating: ClassVar[bool] = False  # whether it is smooth and its tails are costly: see `quick_form`

    @abstractmethod
    def tails(self, x: Array) -> Pair:
        """P(X ≤ x) and P(X > x), each to full relative accuracy, for any x."""

    @abstractmethod
    def logpdf(self, x: Array) -> Array:
        """The log density, or for a discrete law the log mass."""

    @abstractmethod
    def rough_location_scale(self) -> Pair:
        """A cheap, rough centre (inside the support) and width, from which searches start."""

    def support(self) -> tuple[Real, Real]:
        return -np.inf, np.inf

    def has_moment(self, order: float) -> Mask:
        """Whether E|X|^order is finite. Only the family can say: quadrature does not always notice."""
        return np.asarray(True)

    @property
    def discrete(self) -> bool:
        """Whether any single value has mass."""
        return False

    @property
    def whole(self) -> bool:
        """Whether only whole numbers have mass."""
        return False

    @property
    def has_closed_moments(self) -> bool:
        """Whether its partial moments are formulas, which cost about as much as a tail."""
        return False

    @cached_property
    def shape(self) -> Shape:
        return shape_of(*arrays_in(self))

    @property
    def quick(self) -> "Law":
        """The form of this law for work that asks about it again and again. Its far tails may be rough."""
        return self

    @property
    def draft(self) -> "Law":
        """A form of this law with three digits or more, from which a search of the ranges learns where to look."""
        return self

    def entries(self, where: Mask) -> Self:
        """The law of just those entries, flattened."""
        return map_arrays(self, lambda array: picked(array, where))

    def take(self, groups: Index) -> Self:
        """The law of these groups, in this order."""
        size = self.shape[-1:]
        return map_arrays(self, lambda array: array[..., groups] if size and array.shape[-1:] == size else array)

    def cdf(self, x: Real) -> Array:
        return self.tails(floats(x))[0]

    def sf(self, x: Real) -> Array:
        return self.tails(floats(x))[1]

    def tails_before(self, x: Array) -> Pair:
        """P(X < x) and P(X ≥ x)."""
        return self.tails(np.nextafter(x, -np.inf) if self.discrete else x)

    def inside(self, above: Array | None, below: Array | None) -> Pair:
        """The chances of falling strictly between two limits, and of not doing so."""
        low = (floats(0), floats(1)) if above is None else self.tails(above)
        high = (floats(1), floats(0)) if below is None else self.tails_before(below)
        return mass_between(low, high), np.minimum(low[0] + high[1], 1)

    def ppf(self, p: Real) -> Array:
        return self.quantile(floats(p), floats(1 - p))

    def isf(self, p: Real) -> Array:
        return self.quantile(floats(1 - p), floats(p))

    def score_of(self, x: Array) -> Array:
        """The standard normal value that has the same tails as x."""
        return normal_score(*self.tails(x))

    def at_score(self, z: Real) -> Array:
        """The quantile that matches the standard normal value z."""
        return self.quantile(special.ndtr(floats(z)), special.ndtr(-floats(z)))

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        """Random values. `shape` ends with the law's own."""
        return self.at_score(rng.standard_normal(shape))

    def quantile(self, below: Array, above: Array) -> Array:
        """The least x with P(X ≤ x) ≥ `below`, given that `above` is 1 − `below`."""
        tail, (low, high) = np.minimum(below, above), self.support()
        found = self.inner_quantile(np.where(tail == 0, 0.5, tail), above < below)
        return np.where(below == 0, low, np.where(above == 0, high, found))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        """The quantile with `tail`, in (0, ½], above it where `upper` holds and below it elsewhere.

        This general method is for continuous laws.
        """
        score = score_of_tail(tail, upper)
        return floats(np.clip(self.solve(lambda x: normal_score(*self.tails(x)) - score), *self.support()))

    def sloped_quantile(self, below: Array, above: Array) -> Array:
        """For whole numbers: the quantile less the unneeded share of its mass. Rounded up, it is the quantile again."""
        k = self.quantile(below, above)
        before, at = self.tails(k - 1), self.tails(k)
        spare = np.where(above < below, above - at[1], at[0] - below) / mass_between(before, at)
        return np.where(spare > 0, np.clip(k - spare, np.nextafter(k - 1, np.inf), k), k)

    def reaches(self, tail: Array, upper: Mask) -> Callable[[Array], Mask]:
        """The test of whether x is at or past that quantile."""
        return lambda x: _have_reached(self.tails(x), tail, upper)

    def count_reaching(self, tail: Array, upper: Mask, guess: Array) -> Array:
        """The quantile of a law of counts whose tails are costly. An entry is not asked again once found.

        The normal score is nearly straight in the log of a count, so a few secant steps mostly close the bracket.
        """
        (low, high), (centre, width) = self.support(), self.rough_location_scale()
        probe = np.clip(np.round(guess), low, high) + 0.0
        fails, passes, target = low - 1 + 0 * probe, high + 0 * probe, score_of_tail(tail, upper)
        reach, last_place, last_gap = np.fmin(width / (np.abs(centre) + 1), 1), floats(np.nan), floats(np.nan)
        for _ in range(SECANT_STEPS):
            if not np.any(is_open := passes - fails > 1):
                return floats(passes)
            tails = self.tails(np.where(is_open, probe, np.nan))
            held = _have_reached(tails, tail, upper)
            fails, passes = np.where(is_open & ~held, probe, fails), np.where(is_open & held, probe, passes)
            place, gap = np.log1p(probe), np.clip(normal_score(*tails) - target, -LAST_SCORE, LAST_SCORE)
            secant = (place - last_place) / (gap - last_gap)
            reach, last_place, last_gap = np.where((secant > 0) & (secant < np.inf), secant, reach), place, gap
            ahead = np.ceil(np.expm1(place - np.clip(gap * reach, -LONGEST_STEP, LONGEST_STEP)))
            probe = np.fmin(np.fmax(ahead, fails + 1), np.maximum(passes - 1, low))
        reached = remembering(lambda k: floats(self.reaches(tail, upper)(k)))
        return first_whole(lambda k: reached(k) > 0, probe, fails + 1, passes)

    def solve(self, rising: Function) -> Array:
        """The value in the support at which a rising function is 0; -inf or inf if it lies beyond."""
        return solve_rising(rising, *self.rough_location_scale(), *self.support())

    def interval(self, level: Array, side: str = "both") -> Pair:
        """The central interval, or with `side` "upper" or "lower" the one that has only that limit."""
        if side == "both":
            return self.ppf((1 - level) / 2), self.isf((1 - level) / 2)
        low, high = (np.broadcast_to(end, shape_of(level, self.rough_location_scale()[0])) for end in self.support())
        return (low, self.ppf(level)) if side == "upper" else (self.isf(level), high)

    def shortest_interval(self, level: Array) -> Pair:
        shares = leading(np.linspace(0, 1, self.interval_nodes), np.broadcast_shapes(self.shape, level.shape))
        return (among_atoms if self.discrete else of_equal_density)(self, floats(1 - level), shares)

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        """E[function(X); above < X ≤ at_most], or ±inf where that diverges. The function may have kinks and jumps."""
        lowest, highest = self.support()
        # Rounding must not carry a quantile onto a pole, or across a limit at which the function may jump.
        least = np.nextafter(lowest if above is None else np.clip(above, lowest, highest), np.inf)
        most = np.minimum(np.nextafter(highest, -np.inf), np.inf if at_most is None else at_most)
        inner = least, np.maximum(most, np.nextafter(lowest, np.inf))
        limits = floats(-FARTHEST if above is None else above), floats(FARTHEST if at_most is None else at_most)
        start, stop = self._scores(limits)

        def inside(x: Array) -> Array:
            return function(np.clip(x, *inner))

        at_ends = self._at_node(inside, start), self._at_node(inside, stop)
        centre, width = self.rough_location_scale()
        span = np.minimum(width, np.abs(limits[1] - limits[0]))
        # Values far from 0 are rounded. That is noise in the function, and doubt about where each limit lies.
        step, heights = 4 * np.spacing(np.abs(centre)), np.abs(at_ends[0]) + np.abs(at_ends[1])
        rounding = Slack(np.nan_to_num(np.fmin(step / width, 0.01) * heights, posinf=0), np.fmin(step / span, 0.01))
        total = self.integral(inside, limits, shape_of(*at_ends), rounding)
        for limit, at_end, other_end in ((above, at_ends[0], -stop), (at_most, at_ends[1], start)):
            if limit is None:
                diverges = (np.abs(at_end) >= 1e-6 * np.abs(total) + 1e-200) | np.isinf(at_end)
                total = np.where(diverges & (other_end < 30) & (stop > start), np.copysign(np.inf, at_end), total)
        return total

    def integral(self, function: Function, limits: Pair, shape: Shape, slack: Slack = NO_SLACK) -> Array:
        """`expect` between two limits, but blind to divergence. Normal scores flatten poles and heavy tails alike."""
        scores = self._scores(limits)
        edges = [np.clip(edge, *scores) for edge in SCORE_EDGES]
        return integrate(partial(self._at_node, function), edges, shape, slack=slack)

    def _scores(self, limits: Pair) -> Pair:
        start, stop = (np.clip(normal_score(*self.tails(limit)), -LAST_SCORE, LAST_SCORE) for limit in limits)
        return start, np.maximum(start, stop)

    def node(self, z: Array) -> Array:
        """`at_score` for integrals, which ask again and again. Costly quantiles come from a `ScoreTable`."""
        return self.at_score(z)

    def _at_node(self, function: Function, z: Array) -> Array:
        return floats(function(self.node(z)) * np.exp(-z * z / 2 - LOG_ROOT_TWO_PI))

    def partial_moments(self, order: int, cut: "Cut") -> Pair:
        """E[(t − X)₊ᵏ] and E[(X − t)₊ᵏ] at the cut t, for an order k of 1 or 2."""
        return self.side_moment(order, cut.at, upper=False), self.side_moment(order, cut.at, upper=True)

    def side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        """One of the partial moments, from its definition."""
        finite = self.has_moment(order) | np.isfinite(self.support()[upper])
        return np.where(finite, self.excess(order, at, upper=upper), np.inf)

    def excess(self, order: int, at: Array, *, upper: bool) -> Array:
        """The integral behind a partial moment. It may miss that the moment is infinite."""
        if upper:
            return self.expect(lambda x: np.maximum(x - at, 0) ** order, above=at)
        return self.expect(lambda x: np.maximum(at - x, 0) ** order, at_most=at)

    def mean(self) -> Array:
        centre = self.rough_location_scale()[0]
        if not self.has_moment(1).any():
            low, high = (np.where(np.isinf(end), end, 0) for end in self.support())
            return floats(low + high + 0 * centre)
        short, excess = Cut(self, centre).moments(1)
        return centre + (excess - short)

    def var(self) -> Array:
        if not self.has_moment(2).any():
            return np.inf + 0 * self.rough_location_scale()[0]
        mean = self.mean()
        below, above = Cut(self, np.where(np.isfinite(mean), mean, self.rough_location_scale()[0])).moments(2)
        return below + above

    def tilted(self, power: float) -> Tilt:
        """E[X^−power], and the law whose density is this one's times x^−power, rescaled. X must be positive."""
        factor = self.expect(lambda x: x**-power)
        return tilt_of(self, power, factor)

    def cumulant(self, a: Array) -> Array:
        """log E[exp(a·(X − mean))], which may be inf."""
        mean = self.mean()
        low, high = self.support()
        # A tail that falls as a power wins in the end, though perhaps too far out for an integral to notice.
        finite = np.isfinite(mean) & (self.has_moment(ANY_ORDER) | np.isfinite(np.where(a > 0, high, low)) | (a == 0))
        rate = np.where(finite, a, 0)
        return np.where(finite, np.log1p(self.expect(lambda x: exp_remainder(rate * (x - mean)))), np.inf)


def _have_reached(tails: Pair, tail: Array, upper: Mask) -> Mask:
    return np.where(upper, tails[1] <= tail * (1 + TIE_SLACK), tails[0] >= tail * (1 - TIE_SLACK))


@dataclass(frozen=True, eq=False)
class Cut:
    """A law split at a point. It keeps the tails there, which every partial moment needs."""

    law: Law
    at: Array

    @cached_property
    def tails(self) -> Pair:
        return self.law.tails(self.at)

    def moments(self, order: int) -> Pair:
        """E[(t − X)ᵏ; X ≤ t] and E[(X − t)ᵏ; X > t], for an order k of 0, 1 or 2."""
        return self.law.partial_moments(order, self) if order else self.tails


def tilt_of(law: Law, power: float, factor: Array) -> Tilt:
    """The tilt, given E[X^−power]. Where that is infinite there is no tilted law."""
    return factor, Tilted(law, power, np.where(np.isfinite(factor), factor, np.nan))


@dataclass(frozen=True, eq=False)
class Tilted(Law):
    """The density of `base` times x^−power, divided by `factor`: the tilt of a law that has no closed form for it."""

    base: Law
    power: float
    factor: Array

    @property
    def discrete(self) -> bool:
        return self.base.discrete

    @cached_property
    def shape(self) -> Shape:
        return self.base.shape

    def support(self) -> tuple[Real, Real]:
        return self.base.support()

    def rough_location_scale(self) -> Pair:
        return self.base.rough_location_scale()

    def has_moment(self, order: float) -> Mask:
        return self.base.has_moment(order - self.power)

    def logpdf(self, x: Array) -> Array:
        return floats(self.base.logpdf(x) - self.power * np.log(x) - np.log(self.factor))

    def tails(self, x: Array) -> Pair:
        return self.expect(np.ones_like, at_most=x), self.expect(np.ones_like, above=x)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        if not self.discrete:
            return super().inner_quantile(tail, upper)
        return first_float(self.reaches(tail, upper), floats(0), self.base.inner_quantile(tail, upper))

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        return self.base.expect(lambda x: function(x) * x**-self.power, above, at_most) / self.factor
