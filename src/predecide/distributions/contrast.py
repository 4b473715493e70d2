"""The difference and the ratio of two independent quantities, whatever their laws.

Every figure is an average, over one of the two, of a figure of the other. Take laws from `difference_of` and
`ratio_of`, which know the closed forms.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Self, TypeAlias

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, leading, picked, shape_of
from predecide.core.errors import InputError
from predecide.distributions.atoms import Known
from predecide.distributions.continuous import BetaPrime, Gamma, InverseGamma, Normal
from predecide.distributions.discrete import Counting
from predecide.distributions.law import FARTHEST, Cut, Law, Tilt
from predecide.distributions.transformed import Root
from predecide.numerics.roots import Function
from predecide.numerics.special import normal_score

# A figure at x given one part's value: (the contrast, x, which side, that value, whether that part is the first).
Given: TypeAlias = Callable[["Contrast", Array, Mask, Array, bool], Array]

COARSE, FINE = (np.arange(-9 * steps, 9 * steps + 1) / steps for steps in (3, 16))  # normal scores
HALVING_ERROR = 1e-8  # allowed of the rule on every other score; the whole rule is then far better
SMALLEST_SURE = 1e-9  # the mass beyond the last score cannot matter to a probability above this

SECANT_STEPS = 20

NEGLIGIBLE = 1e-30  # the tails of a count that a sum leaves out
MOST_TERMS = 2 * 10**7


def difference_of(first: Law, second: Law) -> Law:
    """The law of A − B."""
    if isinstance(first, Normal) and isinstance(second, Normal):
        return Normal(first.loc - second.loc, np.hypot(first.scale, second.scale))
    if isinstance(first, Known) and isinstance(second, Known):
        return Known(first.value - second.value)
    return (CountDifference if first.whole and second.whole else Difference)(first, second)


def ratio_of(first: Law, second: Law) -> Law:
    """The law of A / B, for positive A and B."""
    if isinstance(first, Gamma) and isinstance(second, Gamma):
        return BetaPrime(first.alpha, second.alpha, second.rate / first.rate)
    if isinstance(first, InverseGamma) and isinstance(second, InverseGamma):
        return BetaPrime(second.alpha, first.alpha, first.scale / second.scale)
    if isinstance(first, Root) and isinstance(second, Root):
        return Root(ratio_of(first.base, second.base))
    if isinstance(first, Known) and isinstance(second, Known):
        return Known(first.value / second.value)
    return Ratio(first, second)


def beyond_reach(law: Law) -> Pair:
    """The mass too far below, and too far above, to do arithmetic with."""
    return law.cdf(-FARTHEST), law.sf(FARTHEST)


def entries_of(law: Law, where: Mask) -> Law:
    """The law of those entries. One that has no groups serves them all."""
    return law.entries(where) if law.shape else law


@dataclass(frozen=True, eq=False)
class Contrast(Law):
    """A function of two independent quantities that rises with `first` and falls with `second`."""

    first: Law
    second: Law

    interval_nodes: ClassVar[int] = 9
    noisy: ClassVar[bool] = True

    @abstractmethod
    def combined(self, a: Array, b: Array) -> Array: ...

    @abstractmethod
    def partner(self, x: Array, value: Array, of_first: bool) -> Pair:
        """The other part's value at which the contrast is x, given one part's; and how fast it moves with x."""

    def spread(self, part: Law) -> Array:
        """Roughly how much a part's uncertainty moves the contrast."""
        return part.outline()[1]

    def guess(self, z: Array) -> Array:
        """Roughly the quantile at the normal score z."""
        centre, width = self.outline()
        low, high = self.support()
        if np.any(np.isinf(high - low)):
            return centre + width * z
        behind, ahead = centre - low, high - centre
        growth = np.expm1(np.minimum(z * width * (1 / behind + 1 / ahead), 600))  # a straight line in the logit
        return floats(centre + behind * ahead * growth / (high - low + behind * growth))

    @property
    def discrete(self) -> bool:
        return self.first.discrete and self.second.discrete

    @cached_property
    def shape(self) -> Shape:
        return np.broadcast_shapes(self.first.shape, self.second.shape)

    def entries(self, where: Mask) -> Self:
        return type(self)(entries_of(self.first, where), entries_of(self.second, where))

    def support(self) -> tuple[Real, Real]:
        (least_a, most_a), (least_b, most_b) = (map(floats, part.support()) for part in (self.first, self.second))
        return self.combined(least_a, most_b), self.combined(most_a, least_b)

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self.combined(self.first.draws(rng, shape), self.second.draws(rng, shape))

    def tails(self, x: Array) -> Pair:
        low, high = self.support()
        upper, outside = np.asarray(x > self.outline()[0]), (x < low) | (x >= high) | np.isinf(x)
        near = np.clip(self.average(_tail, np.where(outside, np.nan, x), upper), 0, 1)
        near = np.where(outside, 0 * self.outline()[0], near)
        return np.where(upper, 1 - near, near), np.where(upper, near, 1 - near)

    def logpdf(self, x: Array) -> Array:
        low, high = self.support()
        outside = (x < low) | (x > high) | np.isinf(x)
        density = self.average(_density, np.where(outside, np.nan, x), np.asarray(True))
        return np.where(outside, -np.inf, np.log(density))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        """The true score is nearly a line in the guessed one, so a few secant steps find most quantiles."""
        wanted = np.where(upper, -1, 1) * special.ndtri(tail) + 0 * self.outline()[0]
        z, last_z, last_miss = wanted, None, floats(0)
        found, lost = np.full(wanted.shape, np.nan), np.isnan(wanted)
        for _ in range(SECANT_STEPS):
            miss = normal_score(*self.tails(np.where(lost, np.nan, self.guess(z)))) - wanted
            slope = 1 if last_z is None else (miss - last_miss) / (z - last_z)
            z, last_z, last_miss = z - miss / slope, z, miss
            # Next to an end of the support the tails are rounded, but a step there hardly moves x.
            still = (np.abs(miss) < 1e-5) & (np.abs(self.guess(z) - self.guess(last_z)) < 1e-12 * self.outline()[1])
            found = np.where(still | (np.abs(miss) < (1e-14 if np.isscalar(slope) else 1e-8)), self.guess(z), found)
            if np.all(lost := ~np.isnan(found) | ~np.isfinite(z)):
                break
        if np.any(rest := ~np.isfinite(found) & ~np.isnan(wanted)):
            sides = np.broadcast_to(upper, rest.shape)[rest]
            found[rest] = Law.inner_quantile(self.entries(rest), picked(tail, rest), sides)
        return found

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        """Over one part within the other: the contrast's own quantiles cost too much to serve as nodes."""

        # Next to a bound of B nothing can diverge, and the inner integrals would be all rounding.
        least, most = (
            np.where(np.isfinite(end + self.combined(floats(1), floats(end))), self.second.at_score(score), end)
            for end, score in zip(self.second.support(), (-8, 8), strict=True)
        )

        def given_second(value: Array) -> Array:
            b = np.clip(value, least, most)
            low, high = (None if limit is None else self.partner(limit, b, False)[0] for limit in (above, at_most))
            return self.first.expect(lambda a: function(self.combined(a, b)), low, high)

        return self.second.expect(given_second)

    @cached_property
    def first_is_narrower(self) -> Mask:
        return np.asarray(self.spread(self.first) < self.spread(self.second))

    @cached_property
    def _nodes(self) -> dict[tuple[bool, int], Array]:
        """The parts' quantiles at the scores. They are the costly step, and stay put while a search moves x."""
        return {}

    def average(self, given: Given, x: Array, upper: Mask, over_first: Mask | None = None) -> Array:
        """The average of a figure over one part: the narrower, since over the wider the figure would be a step."""
        shape = np.broadcast_shapes(self.shape, shape_of(x, upper))
        narrower = self.first_is_narrower if over_first is None else over_first
        found = np.empty(shape)
        for of_first in (False, True):
            chosen = np.broadcast_to(narrower == of_first, shape)
            if not chosen.any():
                continue
            value, unsure = self._by_even_scores(COARSE, given, x, upper, of_first)
            if np.mean(chosen & unsure) > 0.1 and unsure.size * FINE.size < MOST_TERMS:
                value, unsure = self._by_even_scores(FINE, given, x, upper, of_first)
            found[chosen] = value[chosen]
            if np.any(unsure := chosen & unsure):
                sides = np.broadcast_to(upper, shape)[unsure]
                found[unsure] = self.entries(unsure).adaptively(given, picked(x, unsure), sides, of_first)
        return found

    def _by_even_scores(self, scores: Array, given: Given, x: Array, upper: Mask, of_first: bool) -> tuple[Array, Mask]:
        """The trapezoid rule in normal scores, which is exact to rounding for a smooth figure; and where it is not."""
        part, key = self.first if of_first else self.second, (of_first, len(scores))
        if key not in self._nodes:
            self._nodes[key] = part.at_score(leading(scores, part.shape))
        nodes, shape = self._nodes[key], np.broadcast_shapes(self.shape, shape_of(x, upper))
        weights = leading(special.softmax(-(scores**2) / 2), shape)
        nodes = nodes.reshape(len(nodes), *(1,) * (len(shape) + 1 - nodes.ndim), *nodes.shape[1:])
        terms = np.broadcast_to(weights * given(self, x, upper, nodes, of_first), (len(nodes), *shape))
        total = floats(terms.sum(axis=0))
        doubt = np.abs(2 * terms[::2].sum(axis=0) - total) + 1e3 * (terms[0] + terms[-1])
        unit = self.outline()[1] if given is _density else 1
        sure = (doubt <= HALVING_ERROR * total) & (total * unit > SMALLEST_SURE) & np.isfinite(total)
        return total, np.asarray((~sure | self.discrete) & ~np.isnan(self.outline()[0] + x))

    def adaptively(self, given: Given, x: Array, upper: Mask, of_first: bool) -> Array:
        """Far out in a heavy tail there is a second lump, where the other part is at its centre: split there."""
        part, other = (self.first, self.second) if of_first else (self.second, self.first)
        if given is _density and not (part.discrete or other.discrete):
            return self._density_by_halves(x)
        split = self.partner(x, other.outline()[0], not of_first)[0]

        def figure(value: Array) -> Array:
            return given(self, x, upper, value, of_first)

        if given is not _tail:
            return part.expect(figure, at_most=split) + part.expect(figure, above=split)
        # A chance cannot diverge, so mass beyond the reach of the integral is simply added.
        low, high = floats(-FARTHEST), floats(FARTHEST)
        split, beyond = np.clip(split, low, high), beyond_reach(part)
        ends = sum(np.where(mass > 0, mass * figure(end), 0) for mass, end in zip(beyond, (low, high), strict=True))
        return floats(part.expect(figure, low, split) + part.expect(figure, split, high) + ends)

    def _density_by_halves(self, x: Array) -> Array:
        """Cut the line of pairs that give x at its middle, and average each half over the part that is typical there.

        That part's lump, or its pole, then lies in the weights, where it does no harm.
        """
        a, b = self.first.outline()[0], self.second.outline()[0]
        (least_a, most_a), (least_b, most_b) = (map(floats, part.support()) for part in (self.first, self.second))
        start = np.fmax(least_b, self.partner(x, least_a, True)[0])
        stop = np.fmin(most_b, self.partner(x, most_a, True)[0])
        b_if_a_typical = self.partner(x, a, True)[0]
        cut_b = np.clip((np.clip(b, start, stop) + np.clip(b_if_a_typical, start, stop)) / 2, start, stop)
        cut_a, b_is_low = self.partner(x, cut_b, False)[0], b <= b_if_a_typical

        def half(of_first: bool, cut: Array, lower: Mask) -> Array:
            part, far = self.first if of_first else self.second, np.where(lower, -FARTHEST, FARTHEST)
            density = partial(_density, self, x, lower, of_first=of_first)
            return part.expect(density, np.minimum(cut, far), np.maximum(cut, far))

        return half(False, cut_b, b_is_low) + half(True, cut_a, ~b_is_low)


def _tail(law: Contrast, x: Array, upper: Mask, value: Array, of_first: bool) -> Array:
    at = law.partner(x, value, of_first)[0]
    below, above = law.second.tails_before(at)[::-1] if of_first else law.first.tails(at)
    return np.where(upper, above, below)


def _density(law: Contrast, x: Array, upper: Mask, value: Array, of_first: bool) -> Array:
    at, slope = law.partner(x, value, of_first)
    density = np.exp((law.second if of_first else law.first).logpdf(at)) * slope
    return np.where(np.isfinite(density) | np.isnan(value), density, 0)  # a pole is one point, and has no mass


def _partial_moment(order: int, law: Contrast, x: Array, upper: Mask, value: Array, of_first: bool) -> Array:
    """It holds where the contrast is linear in the other part."""
    at, slope = law.partner(x, value, of_first)
    below, above = Cut(law.second if of_first else law.first, at).moments(order)
    return floats(np.where(upper != of_first, above, below) / slope**order)


@dataclass(frozen=True, eq=False)
class Difference(Contrast):
    """A − B. For two Student's t laws it is the Behrens-Fisher distribution."""

    def combined(self, a: Array, b: Array) -> Array:
        return a - b

    def partner(self, x: Array, value: Array, of_first: bool) -> Pair:
        return value - x if of_first else value + x, floats(1)

    def outline(self) -> Pair:
        (centre_a, width_a), (centre_b, width_b) = self.first.outline(), self.second.outline()
        return centre_a - centre_b, np.hypot(width_a, width_b)

    def has_moment(self, order: float) -> Mask:
        return self.first.has_moment(order) & self.second.has_moment(order)

    def mean(self) -> Array:
        return self.first.mean() - self.second.mean()

    def var(self) -> Array:
        return self.first.var() + self.second.var()

    def cumulant(self, a: Array) -> Array:
        return self.first.cumulant(a) + self.second.cumulant(-a)

    def side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        finite = (self.first.has_moment(order) | np.isfinite(self.first.support()[upper])) & (
            self.second.has_moment(order) | np.isfinite(self.second.support()[not upper])
        )
        found = self.average(partial(_partial_moment, order), np.where(finite, at, np.nan), np.asarray(upper))
        return np.where(finite, found, np.inf)


@dataclass(frozen=True, eq=False)
class Ratio(Contrast):
    """A / B, for positive A and B."""

    def combined(self, a: Array, b: Array) -> Array:
        return a / b

    def partner(self, x: Array, value: Array, of_first: bool) -> Pair:
        return (value / x, value / x / x) if of_first else (value * x, value)

    def spread(self, part: Law) -> Array:
        centre, width = part.outline()
        return width / centre

    def outline(self) -> Pair:
        centre = self.first.outline()[0] / self.second.outline()[0]
        return centre, centre * np.hypot(self.spread(self.first), self.spread(self.second))

    def guess(self, z: Array) -> Array:
        centre, width = self.outline()
        return floats(centre * np.exp(z * width / centre))

    def has_moment(self, order: float) -> Mask:
        return self.first.has_moment(order) & np.isfinite(self.second.tilted(order)[0])

    def mean(self) -> Array:
        return self.first.mean() * self.second.tilted(1)[0]

    def var(self) -> Array:
        inverse, squared = self.second.tilted(1)[0], self.second.tilted(2)[0]
        found = self.first.var() * squared + self.first.mean() ** 2 * np.maximum(squared - inverse**2, 0)
        return np.where(self.has_moment(2), found, np.inf)

    def tilted(self, power: float) -> Tilt:
        (factor_a, first), (factor_b, second) = self.first.tilted(power), self.second.tilted(-power)
        return factor_a * factor_b, Ratio(first, second)

    def side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        finite = self.has_moment(order) | (not upper)
        moment, over_first = partial(_partial_moment, order), np.asarray(False)
        return np.where(
            finite, self.average(moment, np.where(finite, at, np.nan), np.asarray(upper), over_first), np.inf
        )


@dataclass(frozen=True, eq=False)
class Run(Cut):
    """Cuts of a count that are one apart along the first axis, so that its tails are running sums of its masses."""

    @cached_property
    def tails(self) -> Pair:
        steps = np.exp(self.law.logpdf(np.floor(self.at[1:])))
        none = np.zeros((1, *steps.shape[1:]))
        rising, falling = np.cumsum(steps, axis=0), np.cumsum(steps[::-1], axis=0)[::-1]
        below, above = np.concatenate([none, rising]), np.concatenate([falling, none])
        return below + self.law.cdf(self.at[0]), above + self.law.sf(self.at[-1])


@dataclass(frozen=True, eq=False)
class CountDifference(Counting, Difference):
    """A − B for two counts: a sum over the values of B."""

    def support(self) -> tuple[Real, Real]:
        return Difference.support(self)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return super().inner_quantile(tail, upper) + 0.0  # not −0

    @cached_property
    def _window(self) -> tuple[Array, int]:
        """The least value of B that matters, and the most values that matter in any group."""
        start, stop = self.second.ppf(NEGLIGIBLE), self.second.isf(NEGLIGIBLE)
        return start, int(np.max(np.nan_to_num(stop - start), initial=0)) + 1

    @cached_property
    def _masses(self) -> Array:
        start, length = self._window
        return np.exp(self.second.logpdf(start + leading(np.arange(length), self.second.shape)))

    def _run(self, x: Array) -> tuple[Run, Array]:
        """A's cuts at x plus each value of B, and the masses of those values."""
        (start, length), shape = self._window, np.broadcast_shapes(self.shape, x.shape)
        if length * math.prod(shape) > MOST_TERMS:
            raise InputError(
                f"This needs a sum over {length * math.prod(shape):.2g} values of a count, and the limit is "
                f"{MOST_TERMS:.2g}. Ask about the long-run rate, or about fewer groups or values at a time."
            )
        masses = self._masses.reshape(length, *(1,) * (len(shape) - len(self.second.shape)), *self.second.shape)
        return Run(self.first, x + start + leading(np.arange(length), shape)), masses

    def _summed(self, order: int, x: Array) -> Pair:
        run, masses = self._run(x)
        below, above = (np.where(masses == 0, 0, masses * side).sum(axis=0) for side in run.moments(order))
        return below, above

    def tails_at(self, k: Array) -> Pair:
        below, above = self._summed(0, k)
        return np.minimum(below, 1), np.minimum(above, 1)

    def log_mass(self, k: Array) -> Array:
        run, masses = self._run(k)
        return floats(np.log((masses * np.exp(self.first.logpdf(run.at))).sum(axis=0)))

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        below, above = self._summed(order, cut.at)
        return np.where(self.second.has_moment(order), below, np.inf), above
