"""A function of two independent quantities. Every figure is an average, over one of them, of a figure of the other."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, leading, picked, shape_of
from predecide.distributions.law import FARTHEST, Cut, Law
from predecide.distributions.numerical.score_tables import draft_slack, score_slack
from predecide.distributions.numerical.tabulated import DRAFT_SCORE, Tabulated
from predecide.distributions.support_transform import SupportTransform
from predecide.distributions.transformed import Divided, Shifted
from predecide.numerics.quadrature import Slack
from predecide.numerics.roots import Function
from predecide.numerics.special import normal_score, score_of_tail

DENSITY, TAIL = -1, 0  # as orders of a partial moment: each is the slope of the next
SCORES = np.arange(-27, 28) / 3  # normal scores
BETWEEN = tuple((np.arange(-9 * steps, 9 * steps) + 0.5) / steps for steps in (3, 6, 12))  # each halves the step
HALVING_ERROR = 1e-8  # allowed of the rule on every other score; the whole rule is then far better
BEYOND = 1e-17  # far more than the mass beyond the last score
ROUGHEST_FOR_TABLE = 1e-5  # relative

SECANT_STEPS, LONGEST_STEP = 20, 2.0
ROUNDING = 2.0**-48  # a few steps of a double
NEGLIGIBLE = 1e-12  # of a figure
MOST_FINE_TERMS = 2 * 10**7


def beyond_reach(law: Law) -> Pair:
    """The mass too far below, and too far above, to do arithmetic with."""
    return law.cdf(-FARTHEST), law.sf(FARTHEST)


def spare_in_table(tail: Array) -> Array:
    """A relative error in a tail that is far less than a table would add."""
    return floats(np.fmin(score_slack(special.ndtri(np.minimum(tail, 0.5))) / 10, ROUGHEST_FOR_TABLE))


def spare_in_draft(tail: Array) -> Array:
    return draft_slack(special.ndtri(np.minimum(tail, 0.5)))


def entries_of(law: Law, where: Mask) -> Law:
    """The law of those entries. One that has no groups serves them all."""
    return law.entries(where) if law.shape else law


@dataclass(frozen=True, eq=False)
class Convolution(Law):
    """A function of two independent quantities that rises with `first` and falls with `second`."""

    first: Law
    second: Law
    spare: Function | None = None  # the relative error allowed in a tail of each size, in a copy for rougher work

    interval_nodes: ClassVar[int] = 5
    noisy: ClassVar[bool] = True
    linear_in_both: ClassVar[bool] = False  # else only in the first

    @abstractmethod
    def combined(self, a: Array, b: Array) -> Array: ...

    @abstractmethod
    def partner(self, x: Array, value: Array, of_first: bool) -> Pair:
        """The other part's value at which the contrast is x, given one part's; and how fast it moves with x."""

    def spread(self, part: Law) -> Array:
        """Roughly how much a part's uncertainty moves the contrast."""
        return part.rough_location_scale()[1]

    @cached_property
    def _transform(self) -> SupportTransform:
        return SupportTransform.of(self)

    def guess(self, z: Array) -> Array:
        """Roughly the quantile at the normal score z."""
        return self._transform.value(z)

    @property
    def discrete(self) -> bool:
        return self.first.discrete and self.second.discrete

    @cached_property
    def shape(self) -> Shape:
        return np.broadcast_shapes(self.first.shape, self.second.shape)

    def entries(self, where: Mask) -> Self:
        return type(self)(entries_of(self.first, where), entries_of(self.second, where), self.spare)

    def support(self) -> tuple[Real, Real]:
        (least_a, most_a), (least_b, most_b) = (map(floats, part.support()) for part in (self.first, self.second))
        return self.combined(least_a, most_b), self.combined(most_a, least_b)

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self.combined(self.first.draws(rng, shape), self.second.draws(rng, shape))

    def tails(self, x: Array) -> Pair:
        low, high = self.support()
        upper, outside = np.asarray(x > self.rough_location_scale()[0]), (x < low) | (x >= high) | np.isinf(x)
        near = np.clip(self.average(TAIL, np.where(outside, np.nan, x), upper), 0, 1)
        near = np.where(outside, 0 * self.rough_location_scale()[0], near)
        return np.where(upper, 1 - near, near), np.where(upper, near, 1 - near)

    def tails_before(self, x: Array) -> Pair:
        """The double just before x would be lost in rounding, so the parts change places."""
        if self.whole or not self.discrete:
            return super().tails_before(x)
        neutral = self.combined(floats(1), floats(1))
        below, above = type(self)(self.second, self.first).tails(self.combined(neutral, x))
        return above, below

    def logpdf(self, x: Array) -> Array:
        low, high = self.support()
        outside = (x < low) | (x > high) | np.isinf(x)
        density = self.average(DENSITY, np.where(outside, np.nan, x), np.asarray(True))
        return np.where(outside, -np.inf, np.log(density))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        """The true score is nearly a line in the guessed one, so a few secant steps find most quantiles."""
        wanted = score_of_tail(tail, upper) + 0 * self.rough_location_scale()[0]
        z, last_z, last_miss = wanted, None, floats(0)
        found, lost = np.full(wanted.shape, np.nan), np.isnan(wanted)
        for _ in range(SECANT_STEPS):
            miss = normal_score(*self.tails(np.where(lost, np.nan, self.guess(z)))) - wanted
            slope = 1 if last_z is None else (miss - last_miss) / (z - last_z)
            z, last_z, last_miss = z - np.clip(miss / slope, -LONGEST_STEP, LONGEST_STEP), z, miss
            # Next to an end of the support the tails are rounded, but a step there hardly moves x.
            still = (np.abs(miss) < 1e-5) & (
                np.abs(self.guess(z) - self.guess(last_z)) < 1e-12 * self.rough_location_scale()[1]
            )
            found = np.where(still | (np.abs(miss) < (1e-14 if np.isscalar(slope) else 1e-8)), self.guess(z), found)
            if np.all(lost := ~np.isnan(found) | ~np.isfinite(z)):
                break
        if np.any(rest := ~np.isfinite(found) & ~np.isnan(wanted)):
            sides = np.broadcast_to(upper, rest.shape)[rest]
            found[rest] = Law.inner_quantile(self.entries(rest), picked(tail, rest), sides)
        return found

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        if not self._has_atoms:
            return self.quick.expect(function, above, at_most)

        def given_second(b: Array) -> Array:
            low, high = (None if limit is None else self.partner(limit, b, False)[0] for limit in (above, at_most))
            return self.first.expect(lambda a: function(self.combined(a, b)), low, high)

        return self.second.expect(given_second)

    def side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        """An average of one part's partial moments, unless each of those would be an integral too."""
        finite, parts = self.has_side_moment(order, upper=upper), (self.first, self.second)
        if not finite.any():
            return np.full(shape_of(at, finite, self.rough_location_scale()[0]), np.inf)
        if self._has_atoms or all(_has_quick_moments(part, many=bool(self.shape)) for part in parts):
            found = self.average(order, np.where(finite, at, np.nan), np.asarray(upper))
        else:
            found = self.quick.excess(order, at, upper=upper)
        return np.where(finite, found, np.inf)

    def has_side_moment(self, order: int, *, upper: bool) -> Mask:
        return self.has_moment(order)

    @property
    def _has_atoms(self) -> bool:
        return self.first.discrete or self.second.discrete

    @cached_property
    def quick(self) -> Law:
        if self._has_atoms:
            return self
        # The density is not smooth where both parts are at their least, or at their greatest.
        meetings = (
            self.combined(*map(floats, ends)) for ends in zip(self.first.support(), self.second.support(), strict=True)
        )
        kinks = np.unique([x for x in meetings if np.isfinite(x).all() and not x.ndim])
        if self.spare is spare_in_draft:
            return Tabulated.of(self, DRAFT_SCORE, kinks=list(kinks))
        return Tabulated.of(self, tails=replace(self, spare=spare_in_table).tails, kinks=list(kinks))

    @cached_property
    def draft(self) -> Law:
        """Where a part's density starts with a jump, rough rules err by jumps too, and searches do not settle."""
        ends = ((part, floats(end)) for part in (self.first, self.second) for end in part.support())
        if self._has_atoms or any(np.any(np.isfinite(end) & (part.logpdf(end) > -np.inf)) for part, end in ends):
            return self
        return replace(self, spare=spare_in_draft)

    @cached_property
    def first_is_narrower(self) -> Mask:
        return np.asarray(self.spread(self.first) < self.spread(self.second))

    @cached_property
    def _nodes(self) -> dict[tuple[bool, int], Array]:
        """The parts' quantiles at the scores. They are the costly step, and stay put while a search moves x."""
        return {}

    def given(self, order: int, x: Array, upper: Mask, value: Array, of_first: bool) -> Array:
        """A figure at x, given one part's value. Its `order` is DENSITY, TAIL, or that of a partial moment.

        The partial moments hold where the contrast is linear in the other part.
        """
        other, (at, slope) = self.second if of_first else self.first, self.partner(x, value, of_first)
        if order == DENSITY:
            density = np.exp(other.logpdf(at)) * slope
            return np.where(np.isfinite(density) | np.isnan(value), density, 0)  # a pole is one point, with no mass
        below, above = other.tails_before(at) if of_first and order == TAIL else Cut(other, at).moments(order)
        found = np.where(upper != of_first, above, below)
        return found if order == TAIL else np.where(found == 0, 0, found / slope**order)

    def average(self, order: int, x: Array, upper: Mask) -> Array:
        """The average of a figure over one part: the narrower, since over the wider the figure would be a step."""
        shape = np.broadcast_shapes(self.shape, shape_of(x, upper))
        over_first = self.first_is_narrower & (self.linear_in_both or order <= TAIL)
        found = np.full(shape, np.nan)
        for of_first in (False, True):
            chosen = np.broadcast_to((over_first == of_first) & ~np.isnan(self.rough_location_scale()[0] + x), shape)
            if chosen.any():
                found[chosen] = self._average_over(of_first, order, x, upper, chosen)
        return found

    def _average_over(self, of_first: bool, order: int, x: Array, upper: Mask, chosen: Mask) -> Array:
        """The trapezoid rule in normal scores is exact to rounding for a smooth figure. Its step is halved in doubt."""
        terms = self._terms(SCORES, order, x, upper, of_first, chosen)
        total = terms.sum(axis=0)
        doubt = np.abs(2 * terms[::2].sum(axis=0) - total)
        missed = 1e3 * (terms[0] + terms[-1]) + BEYOND * picked(self.rough_location_scale()[1], chosen) ** order
        spare = self.spare(total) if self.spare else 0 * total
        unsure, going = np.ones(total.shape, dtype=bool), np.array(chosen)
        for scores in (*BETWEEN, None) if not self.discrete else ():
            allowed = np.fmax(HALVING_ERROR, spare) * total
            unsure = ~((doubt + missed < allowed) & (total < np.inf))
            going[chosen] = hopeful = unsure & (missed < allowed)
            # More quantiles of every entry are not worth finding for the sake of a few.
            if scores is None or not 0.02 * math.prod(self.shape) < hopeful.sum() < MOST_FINE_TERMS / len(scores):
                break
            change = (self._terms(scores, order, x, upper, of_first, going).sum(axis=0) - total[hopeful]) / 2
            total[hopeful] += change
            # A halving at best squares the error, so a change far less than that is luck.
            doubt[hopeful] = np.maximum(np.abs(change), doubt[hopeful] ** 2 / total[hopeful])
        if unsure.any():
            going[chosen] = unsure
            sides, error = np.broadcast_to(upper, going.shape)[going], np.fmax(spare[unsure], NEGLIGIBLE)
            total[unsure] = self.entries(going).adaptively(order, picked(x, going), sides, of_first, error)
        return floats(total)

    def _terms(self, scores: Array, order: int, x: Array, upper: Mask, of_first: bool, where: Mask) -> Array:
        """The weighted figure at one part's quantiles: a row for each score, and a column for each entry `where`."""
        part, key = self.first if of_first else self.second, (of_first, len(scores))
        if key not in self._nodes:
            self._nodes[key] = part.at_score(leading(scores, part.shape))
        nodes = self._nodes[key].reshape(len(scores), *(1,) * (where.ndim - len(part.shape)), *part.shape)
        if where.all():
            figures = np.broadcast_to(self.given(order, x, upper, nodes, of_first), (len(scores), *where.shape))
        else:
            nodes = (
                np.broadcast_to(nodes, (len(scores), *where.shape))[:, where] if part.shape else nodes.reshape(-1, 1)
            )
            sides = np.broadcast_to(upper, where.shape)[where]
            figures = self.entries(where).given(order, picked(x, where), sides, nodes, of_first)
        return floats(special.softmax(-(scores**2) / 2)[:, None] * figures.reshape(len(scores), -1))

    def adaptively(self, order: int, x: Array, upper: Mask, of_first: bool, error: Array) -> Array:
        """`average` with no fixed rule, for a flat list of entries. A relative `error` does not matter."""
        if not self._has_atoms and order == DENSITY:
            return self._density_by_stretches(x)
        if not self._has_atoms and (self.linear_in_both or order == TAIL):
            return self._by_halves(order, x, upper, error)
        # Far out in a heavy tail there is a second lump, where the other part is at its centre: split there.
        part, other = (self.first, self.second) if of_first else (self.second, self.first)
        split = self.partner(x, other.rough_location_scale()[0], not of_first)[0]
        figure = partial(self.given, order, x, upper, of_first=of_first)
        if not self._has_atoms:
            halves, slack = ((floats(-np.inf), split), (split, floats(np.inf))), Slack(noise=self._noise(order, x))
            return floats(sum(part.integral(figure, limits, x.shape, slack) for limits in halves))
        if order != TAIL:
            return part.expect(figure, at_most=split) + part.expect(figure, above=split)
        # A chance cannot diverge, so mass beyond the reach of the integral is simply added.
        low, high = floats(-FARTHEST), floats(FARTHEST)
        split, beyond = np.clip(split, low, high), beyond_reach(part)
        ends = sum(np.where(mass > 0, mass * figure(end), 0) for mass, end in zip(beyond, (low, high), strict=True))
        return floats(part.expect(figure, low, split) + part.expect(figure, split, high) + ends)

    def _by_halves(self, order: int, x: Array, upper: Mask, error: Array) -> Array:
        """Cut the line of pairs that give x at its middle, and average each half over the part that is typical there.

        That part's lump then lies in the weights, where it does no harm. What is left is a quadrant, in which the
        parts are independent.
        """
        line = LevelSet(self, x)
        cut_b = (line.a_typical + line.b_typical) / 2
        cut_a = self.partner(x, cut_b, False)[0]
        slack = Slack(error * line.quadrants(order, upper), self._noise(order, x))
        limits_a = np.where(upper, line.ends_a[0], cut_a), np.where(upper, cut_a, line.ends_a[1])
        limits_b = np.where(upper, cut_b, line.ends_b[0]), np.where(upper, line.ends_b[1], cut_b)
        over_a = self.first.integral(partial(self.given, order, x, upper, of_first=True), limits_a, x.shape, slack)
        over_b = self.second.integral(partial(self.given, order, x, upper, of_first=False), limits_b, x.shape, slack)
        return over_a + over_b + line.quadrant(order, upper, cut_b)

    def _density_by_stretches(self, x: Array) -> Array:
        """Each stretch of the line is averaged over the part that has its lump there, or an end that may be a pole."""
        line, (centre, width) = LevelSet(self, x), self.rough_location_scale()
        upper, found = np.asarray(x > centre), np.zeros(x.shape)
        slack = Slack(NEGLIGIBLE * line.quadrants(TAIL, upper) / (width + np.abs(x - centre)), self._noise(DENSITY, x))
        cuts_b, firsts = line.stretches()
        cuts_a = [line.ends_a[0], *(self.partner(x, cut, False)[0] for cut in cuts_b[1:-1]), line.ends_a[1]]
        for part, cuts, of_first in ((self.first, cuts_a, True), (self.second, cuts_b, False)):
            density = partial(self.given, DENSITY, x, upper, of_first=of_first)
            for (start, stop), is_first in zip(pairwise(cuts), firsts, strict=True):
                if np.any(own := (is_first == of_first) & (stop > start)):
                    found += part.integral(density, (start, np.where(own, stop, start)), x.shape, slack)
        return found

    def _noise(self, order: int, x: Array) -> Array:
        """How much rounding the parts' values can change a figure at x, relatively.

        That is the step of a double over the distance in which the figure changes: a width, or the way to an end of
        the support. A density can also have a pole where both parts are at their least, or at their greatest.
        """

        def step(a: Array, b: Array) -> Array:
            return floats(
                np.abs(self.combined(a + ROUNDING * np.abs(a), b - ROUNDING * np.abs(b)) - self.combined(a, b))
            )

        spreads = self.spread(self.first), self.spread(self.second)
        least_width = self.rough_location_scale()[1] * np.minimum(*spreads) / np.hypot(*spreads)
        noise = step(self.first.rough_location_scale()[0], self.second.rough_location_scale()[0]) / least_width
        (least_a, most_a), (least_b, most_b) = (map(floats, part.support()) for part in (self.first, self.second))
        poles = [(least_a, least_b), (most_a, most_b)] if order == DENSITY else []
        for a, b in [(least_a, most_b), (most_a, least_b), *poles]:
            noise = np.fmax(noise, step(a, b) / np.abs(x - self.combined(a, b)))
        return np.minimum(noise, 1)


class LevelSet:
    """The pairs of values that give a contrast the value x. Points on it are named by the value of B."""

    def __init__(self, law: Convolution, x: Array) -> None:
        self.law, self.x = law, x
        self.ends_a, self.ends_b = self._ends(law.first, law.second, True), self._ends(law.second, law.first, False)
        self.a_typical = np.clip(law.partner(x, law.first.rough_location_scale()[0], True)[0], *self.ends_b)
        self.b_typical = np.clip(law.second.rough_location_scale()[0], *self.ends_b)

    def _ends(self, part: Law, other: Law, of_first: bool) -> Pair:
        least, most = (self.law.partner(self.x, floats(end), not of_first)[0] for end in other.support())
        return np.fmax(least, part.support()[0]), np.fmin(most, part.support()[1])

    def quadrant(self, order: int, upper: Mask, b: Array) -> Array:
        """What a tail or a partial moment gets from the pairs that are beyond a point in both parts."""
        cut_a, cut_b = Cut(self.law.first, self.law.partner(self.x, b, False)[0]), Cut(self.law.second, b)
        total = floats(0)
        for power in range(order + 1):
            (a_below, a_above), (b_below, b_above) = cut_a.moments(power), cut_b.moments(order - power)
            total = total + math.comb(order, power) * np.where(upper, a_above * b_below, a_below * b_above)
        return total

    def quadrants(self, order: int, upper: Mask) -> Array:
        """The greatest of three, which the whole figure cannot be under."""
        return floats(self.quadrant(order, upper, np.linspace(self.a_typical, self.b_typical, 3)).max(axis=0))

    def stretches(self) -> tuple[list[Array], list[Mask]]:
        """Five cuts, around both ends and both typical points; and for each stretch whether A is the part to blame."""
        (start, stop), (least, most) = self.ends_b, self.law.second.support()
        low, high = np.minimum(self.a_typical, self.b_typical), np.maximum(self.a_typical, self.b_typical)
        a_starts, a_stops, a_is_low = start > least, stop < most, self.a_typical < self.b_typical
        inner = [
            np.where(point == start, a_starts, np.where(point == stop, a_stops, is_first))
            for point, is_first in ((low, a_is_low), (high, ~a_is_low))
        ]
        # An end needs no stretch of its own if it belongs to the same part as the next.
        before = np.where(a_starts == inner[0], start, (start + low) / 2)
        after = np.where(a_stops == inner[1], stop, (high + stop) / 2)
        return [start, before, (low + high) / 2, after, stop], [a_starts, *inner, a_stops]


def _has_quick_moments(law: Law, *, many: bool) -> bool:
    """Whether averaging its partial moments beats a table of the contrast, which costs as much again for each entry."""
    if isinstance(law, Divided | Shifted):
        return _has_quick_moments(law.base, many=many)
    return law.has_closed_moments or (many and type(law).partial_moments is not Law.partial_moments)
