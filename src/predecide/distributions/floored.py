"""The whole part of a quantity that is not negative."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Shape, floats, leading, shape_of
from predecide.distributions.families.atoms import within
from predecide.distributions.families.discrete import Counting
from predecide.distributions.law import Cut, Law
from predecide.numerics.roots import Function
from predecide.numerics.special import mass_between

NEAR = 8  # values on each side that a sum takes one by one; beyond them, the whole part is the value less ½


@dataclass(frozen=True, eq=False)
class Floored(Counting):
    """⌊X⌋, where X follows the continuous law `base`. Its sums cost no more for counts in the millions."""

    base: Law

    @cached_property
    def shape(self) -> Shape:
        return self.base.shape

    def has_moment(self, order: float) -> Mask:
        return self.base.has_moment(order)

    def rough_location_scale(self) -> Pair:
        centre, width = self.base.rough_location_scale()
        return np.floor(np.maximum(centre, 0)), np.maximum(width, 0.5)

    def tails_at(self, k: Array) -> Pair:
        return self.base.tails(k + 1)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return floats(np.maximum(np.ceil(self.base.inner_quantile(tail, upper)) - 1, 0))

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return floats(np.floor(np.maximum(self.base.draws(rng, shape), 0)))

    def _near(self, centre: Array, shape: Shape) -> tuple[Array, Array, Pair]:
        """The values near a centre, their masses, and the ends of the stretch of X that they stand for."""
        edges = np.floor(centre) + leading(np.arange(-NEAR, NEAR + 2), shape)
        below, above = self.tails(edges - 1)
        return edges[:-1], mass_between((below[:-1], above[:-1]), (below[1:], above[1:])), (edges[0], edges[-1])

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        at = cut.at + np.zeros(self.shape)
        values, masses, edges = self._near(at, at.shape)
        ends = Cut(self.base, np.stack(edges))
        beyond = [ends.moments(power) for power in range(order + 1)]
        sides = []
        for side, sign in enumerate((-1, 1)):
            gap = np.abs(edges[side] - 0.5 - at)
            far = sum(math.comb(order, k) * gap ** (order - k) * beyond[k][side][side] for k in range(order + 1))
            sides.append(floats(far + np.sum(np.maximum(sign * (values - at), 0) ** order * masses, axis=0)))
        return sides[0], sides[1]

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        centre = self.rough_location_scale()[0]
        start = floats(0) if above is None else np.floor(above) + 1
        stop = None if at_most is None else np.floor(at_most) + 1
        values, masses, (low, high) = self._near(centre, shape_of(function(centre), start, 0 if stop is None else stop))
        is_held = within(values, above, at_most) & (masses != 0)
        near = np.sum(np.where(is_held, masses * function(np.maximum(values, 0)), 0), axis=0)

        def smooth(x: Array) -> Array:
            return function(np.maximum(x - 0.5, 0))

        under = self.base.expect(smooth, start, low if stop is None else np.minimum(low, stop))
        return floats(near + under + self.base.expect(smooth, np.maximum(start, high), stop))
