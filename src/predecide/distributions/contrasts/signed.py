"""Ratios whose divisor may have either sign."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real, floats, leading
from predecide.distributions.contrasts.convolution import Convolution
from predecide.distributions.contrasts.rough import ByFixedRule, is_rough
from predecide.distributions.law import Law
from predecide.numerics.quadrature import integrate

EDGES = (-40.0, -3.0, -1.5, 0.0, 1.5, 3.0, 40.0)  # in the arcsinh of widths from the centre


@dataclass(frozen=True, eq=False)
class SignedLift(Convolution):
    """(A − B) / |B|, for a B of either sign."""

    def combined(self, a: Array, b: Array) -> Array:
        return (a - b) / np.abs(b)

    def partner(self, x: Array, value: Array, of_first: bool) -> Pair:
        if not of_first:
            return value + x * np.abs(value), np.abs(value)
        factor = np.maximum(1 + np.sign(value) * x, 0)
        return value / factor, np.abs(value) / factor**2

    def spread(self, part: Law) -> Array:
        centre, width = part.rough_location_scale()
        return floats(width / np.abs(centre))

    @cached_property
    def first_is_narrower(self) -> Mask:
        """A's value settles B's only if they are sure to have the same sign."""
        (a_below, a_above), (b_below, b_above) = self.first.tails(floats(0)), self.second.tails(floats(0))
        same_sign = np.minimum(a_below + b_below, a_above + b_above) < 1e-12
        return same_sign & (self.spread(self.first) < self.spread(self.second))

    def adaptively(self, order: int, x: Array, upper: Mask, of_first: bool, error: Array) -> Array:
        """Over B's density, with an edge at the kink at 0. The general method would spend its time on B's quantiles.

        A far tail rests on the values of B next to 0, so the scale is logarithmic down to those.
        """
        centre, width = self.second.rough_location_scale()
        unit = np.clip(np.hypot(*self.first.rough_location_scale()) / np.abs(x), 1e-280 * width, width)

        def integrand(u: Array) -> Array:
            b = unit * np.sinh(u)
            return floats(self.given(order, x, upper, b, False) * np.exp(self.second.logpdf(b)) * unit * np.cosh(u))

        around = centre + width * np.sinh(leading(EDGES, x.shape))
        edges = [np.arcsinh(np.clip(b, around[0], around[-1]) / unit) for b in (*around, *self.edges(x))]
        return integrate(integrand, edges, x.shape, tolerance=np.maximum(error, 1e-9))

    def edges(self, x: Array) -> list[Array]:
        """The values of B at which a figure at x bends sharply."""
        return [floats(0)]

    def guess(self, z: Array) -> Array:
        """The less sure B is of its sign, the heavier the tails."""
        doubt = np.minimum(self.spread(self.second), 1)
        return super().guess(z * np.exp(doubt * z * z / 3))

    def support(self) -> tuple[Real, Real]:
        return -np.inf, np.inf

    def rough_location_scale(self) -> Pair:
        (a, width_a), (b, width_b) = self.first.rough_location_scale(), self.second.rough_location_scale()
        size = np.hypot(b, width_b)
        return (a - b) / size, np.hypot(width_a, width_b * np.hypot(a, width_b) / size) / size


@dataclass(frozen=True, eq=False)
class SignedRatio(SignedLift):
    """A / B. Since B has a density at 0, it has no mean."""

    def combined(self, a: Array, b: Array) -> Array:
        return a / b

    def partner(self, x: Array, value: Array, of_first: bool) -> Pair:
        return value * x, np.abs(value)

    @cached_property
    def first_is_narrower(self) -> Mask:
        return np.asarray(False)

    def given(self, order: int, x: Array, upper: Mask, value: Array, of_first: bool) -> Array:
        """Dividing by a negative B swaps the tails of A."""
        return super().given(order, x, upper != (value < 0), value, of_first)

    def edges(self, x: Array) -> list[Array]:
        """The figure steps where A / x is, and sharply if A is the better known."""
        centre, width = self.first.rough_location_scale()
        return [*super().edges(x), *(np.nan_to_num((centre + steps * width) / x) for steps in (-8, 0, 8))]

    def rough_location_scale(self) -> Pair:
        (a, _), (b, width) = self.first.rough_location_scale(), self.second.rough_location_scale()
        return a * b / (b**2 + width**2), super().rough_location_scale()[1]

    def has_moment(self, order: float) -> Mask:
        return np.asarray(order < 1)


class RoughLift(ByFixedRule, SignedLift):
    pass


class RoughSignedRatio(ByFixedRule, SignedRatio):
    pass


def lift_of(first: Law, second: Law) -> Law:
    return (RoughLift if is_rough(first) or is_rough(second) else SignedLift)(first, second)


def signed_ratio_of(first: Law, second: Law) -> Law:
    return (RoughSignedRatio if is_rough(first) or is_rough(second) else SignedRatio)(first, second)
