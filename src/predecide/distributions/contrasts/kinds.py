"""The difference and the ratio of two independent quantities, whatever their laws.

Take laws from `difference_of` and `ratio_of`, which know the closed forms.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real, floats, leading, picked
from predecide.core.errors import InputError
from predecide.distributions.contrasts.convolution import ROUNDING, Convolution
from predecide.distributions.contrasts.rough import ByFixedRule, is_rough
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import Beta, BetaPrime, Gamma, InverseGamma, Normal
from predecide.distributions.families.discrete import Counting, by_mass
from predecide.distributions.families.listed import Listed
from predecide.distributions.law import ANY_ORDER, Cut, Law, Tilt
from predecide.distributions.numerical.tabulated import quick_form
from predecide.distributions.numerical.tabulated_counts import CostlyCounts
from predecide.distributions.transformed import Root
from predecide.numerics.quadrature import Slack

NEAR_AN_END = 1e-4

NEGLIGIBLE = 1e-30  # the tails of a count that a sum leaves out
LONG_TAIL = 1e-12  # the same for a tail that falls as a power
MOST_TERMS = 2 * 10**7
MOST_PAIRS = 10**6  # of values of two counts, for a list of their difference
FAINTEST_LISTED = 1e-20  # a tail on which the ends of that list have no effect


def difference_of(first: Law, second: Law) -> Law:
    """The law of A − B."""
    if isinstance(first, Normal) and isinstance(second, Normal):
        return Normal(first.loc - second.loc, np.hypot(first.scale, second.scale))
    if isinstance(first, Known) and isinstance(second, Known):
        return Known(first.value - second.value)
    if isinstance(first, Beta) and isinstance(second, Beta):
        return BetaDifference.of(first, second)
    if not (first.whole and second.whole) and (is_rough(first) or is_rough(second)):
        return RoughDifference(first, second)
    return (CountDifference if first.whole and second.whole else Difference)(quick_form(first), quick_form(second))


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
    return (RoughRatio if is_rough(first) or is_rough(second) else Ratio)(quick_form(first), quick_form(second))


@dataclass(frozen=True, eq=False)
class Difference(Convolution):
    """A − B. For two Student's t laws it is the Behrens-Fisher distribution."""

    linear_in_both: ClassVar[bool] = True

    def combined(self, a: Array, b: Array) -> Array:
        return a - b

    def partner(self, x: Array, value: Array, of_first: bool) -> Pair:
        return value - x if of_first else value + x, floats(1)

    def rough_location_scale(self) -> Pair:
        (centre_a, width_a), (centre_b, width_b) = self.first.rough_location_scale(), self.second.rough_location_scale()
        return centre_a - centre_b, np.hypot(width_a, width_b)

    def has_moment(self, order: float) -> Mask:
        return self.first.has_moment(order) & self.second.has_moment(order)

    def mean(self) -> Array:
        return self.first.mean() - self.second.mean()

    def var(self) -> Array:
        return self.first.var() + self.second.var()

    def cumulant(self, a: Array) -> Array:
        return self.first.cumulant(a) + self.second.cumulant(-a)

    def has_side_moment(self, order: int, *, upper: bool) -> Mask:
        first = self.first.has_moment(order) | np.isfinite(self.first.support()[upper])
        return np.asarray(first & (self.second.has_moment(order) | np.isfinite(self.second.support()[not upper])))


@dataclass(frozen=True, eq=False)
class BetaDifference(Difference):
    """The difference of two rates. Doubles are dense near 0 but not near 1, so there it works with 1 less the rate."""

    first: Beta
    second: Beta

    @classmethod
    def of(cls, first: Beta, second: Beta) -> Self:
        high = first.mean() + second.mean() > 1  # then A − B is taken as (1 − B) − (1 − A)
        return cls(_either(high, _rest(second), first), _either(high, _rest(first), second))

    def tails(self, x: Array) -> Pair:
        room = 1 - np.abs(x)
        near_end = np.asarray((room > 0) & (room < NEAR_AN_END) & ~np.isnan(self.rough_location_scale()[0]))
        below, above = map(np.array, super().tails(np.where(near_end, np.nan, x)))
        if near_end.any():
            found = self.entries(near_end)._tails_near_an_end(picked(x, near_end))
            below[near_end], above[near_end] = found
        return below, above

    def _tails_near_an_end(self, x: Array) -> Pair:
        """The distance from the end is the sum of two small beta variables."""
        room, (a, b) = 1 - np.abs(x), (self.first, self.second)
        one, other = _either(x > 0, _rest(a), a), _either(x > 0, b, _rest(b))
        least, reach = one.cdf(room / 2) * other.cdf(room / 2), one.cdf(room)
        slack = Slack(self.spare(reach * other.cdf(room)) * least if self.spare else 0)
        start = other.ppf(np.nan_to_num(ROUNDING * least / reach))  # smaller values add nothing to the nearer tail

        nearer = np.minimum(other.integral(lambda value: one.cdf(room - value), (start, room), x.shape, slack), 1)
        farther = 1 - nearer
        if np.any(nearer > 0.5):
            short = other.integral(lambda value: one.sf(room - value), (floats(0), room), x.shape)
            farther = np.minimum(short + other.sf(room), 1)
        return np.where(x > 0, farther, nearer), np.where(x > 0, nearer, farther)


def _rest(rate: Beta) -> Beta:
    return Beta(rate.b, rate.a)


def _either(condition: Mask, yes: Beta, no: Beta) -> Beta:
    if not np.any(condition):
        return no
    return yes if np.all(condition) else Beta(np.where(condition, yes.a, no.a), np.where(condition, yes.b, no.b))


@dataclass(frozen=True, eq=False)
class Ratio(Convolution):
    """A / B, for positive A and B."""

    interval_nodes: ClassVar[int] = 17  # heavy tails of the logarithms put a pole at 0, beside the hump

    def combined(self, a: Array, b: Array) -> Array:
        return a / b

    def partner(self, x: Array, value: Array, of_first: bool) -> Pair:
        return (value / x, value / x / x) if of_first else (value * x, value)

    def spread(self, part: Law) -> Array:
        centre, width = part.rough_location_scale()
        return width / centre

    def rough_location_scale(self) -> Pair:
        centre = self.first.rough_location_scale()[0] / self.second.rough_location_scale()[0]
        return centre, centre * np.hypot(self.spread(self.first), self.spread(self.second))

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
        return factor_a * factor_b, type(self)(first, second)

    def has_side_moment(self, order: int, *, upper: bool) -> Mask:
        return self.has_moment(order) if upper else np.asarray(True)


class RoughDifference(ByFixedRule, Difference):
    pass


class RoughRatio(ByFixedRule, Ratio):
    pass


@dataclass(frozen=True, eq=False)
class Run(Cut):
    """Cuts of a count that are one apart along the first axis, so that its tails are running sums of its masses."""

    @cached_property
    def tails(self) -> Pair:
        steps = np.exp(self.law.logpdf(np.floor(self.at[1:])))
        return _running(self.law.cdf(self.at[0]), steps), _running(self.law.sf(self.at[-1]), steps[::-1])[::-1]

    def moments(self, order: int) -> Pair:
        """Partial moments are running sums too: of the tails, inward from those at the two ends."""
        if not order:
            return self.tails
        (below, above), part = self.tails, self.at[0] % 1
        starts, stops = ([Cut(self.law, self.at[end]).moments(k)[end] for k in range(1, order + 1)] for end in (0, -1))
        return _accrued(starts, below, part), _accrued(stops, above[::-1], 1 - part)[::-1]


def _running(start: Array, steps: Array) -> Array:
    return floats(start + np.concatenate([np.zeros((1, *steps.shape[1:])), np.cumsum(steps, axis=0)]))


def _accrued(starts: list[Array], tails: Array, late: Array) -> Array:
    """A partial moment at each cut, from the moments at the first. A share `late` of a step has the next tail."""
    first = _running(starts[0], (1 - late) * tails[:-1] + late * tails[1:])
    if len(starts) == 1:
        return first
    return _running(starts[1], 2 * first[:-1] + (1 - late**2) * tails[:-1] + late**2 * tails[1:])


def _window(count: Law, beyond: float) -> tuple[Array, int]:
    """The least value that matters, and the most values that any group has from there to the tail `beyond`."""
    start, stop = count.ppf(NEGLIGIBLE), count.isf(beyond)
    return start, int(np.max(np.nan_to_num(stop - start), initial=0)) + 1


@dataclass(frozen=True, eq=False)
class CountDifference(CostlyCounts, Difference):
    """A − B for two counts: a sum over the values of B."""

    def support(self) -> tuple[Real, Real]:
        return Difference.support(self)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        kind = Counting if np.any(tail < FAINTEST_LISTED) else CostlyCounts
        return kind.inner_quantile(self, tail, upper) + 0.0  # not −0

    @cached_property
    def quick(self) -> Counting:
        """Short counts have every mass of their difference written out, which is far quicker than a table."""
        if self._is_long or not self.first.has_moment(ANY_ORDER).all():
            return super().quick
        (least, length), (start, shifts) = _window(self.first, NEGLIGIBLE), self._window
        if length * shifts > MOST_PAIRS or (length + shifts) * math.prod(self.shape) > MOST_TERMS:
            return super().quick
        steps, masses = leading(np.arange(length), self.shape), np.zeros((length + shifts - 1, *self.shape))
        of_first = np.exp(self.first.logpdf(least + steps))
        for shift, of_second in enumerate(self._masses[::-1]):
            masses[shift : shift + length] += of_first * of_second
        return Listed(masses, least - start + length - 1, least - start - shifts + 1)

    @property
    def _is_long(self) -> bool:
        """Whether the tail of B falls only as a power."""
        return not self.second.has_moment(ANY_ORDER).all()

    @cached_property
    def _window(self) -> tuple[Array, int]:
        return _window(self.second, LONG_TAIL if self._is_long else NEGLIGIBLE)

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
        below, above = (by_mass(side, masses).sum(axis=0) for side in run.moments(order))
        return below, above

    def tails_at(self, k: Array) -> Pair:
        below, above = self._summed(0, k)
        return np.minimum(below, 1), np.minimum(above, 1)

    def log_mass(self, k: Array) -> Array:
        run, masses = self._run(k)
        return floats(np.log((masses * np.exp(self.first.logpdf(run.at))).sum(axis=0)))

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        below, above = self._summed(order, cut.at)
        if self._is_long:  # what the sum leaves out counts for a moment, so take the whole less the other side
            lead = cut.at - self.mean()
            rest = lead + above if order == 1 else self.var() + lead**2 - above
            below = np.where(rest > 1e-3 * above, rest, below)
        return np.where(self.second.has_moment(order), below, np.inf), above
