"""A quantity times a number, plus a number."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats
from predecide.distributions.families.atoms import Known
from predecide.distributions.law import Cut, Law
from predecide.distributions.transformed import Rescaled
from predecide.numerics.roots import Function
from predecide.numerics.special import mass_between

ROUNDING = 2.0**-50
LEAST_ATOM = 1e-10


def affine(law: Law, scale: Array, shift: Array) -> Law:
    """The law of scale·X + shift. Every entry of `scale` must have the same sign."""
    if not scale.any():
        return Known(shift + scale + np.zeros(law.shape))
    if isinstance(law, Affine):
        return affine(law.base, scale * law.scale, scale * law.shift + shift)
    if np.all(scale > 0):
        return Affine(law, scale, shift)
    return affine(law.base, -scale, shift) if isinstance(law, Negated) else Affine(Negated(law), -scale, shift)


def affine_answer(question: Callable[[Any], Law], scale: Array, shift: Array, population: Any) -> Law:
    return affine(question(population), scale, shift)


@dataclass(frozen=True, eq=False)
class Affine(Rescaled):
    """scale·X + shift, for a positive scale."""

    scale: Array
    shift: Array

    @property
    def whole(self) -> bool:
        return self.base.whole and bool(np.all(self.scale == 1) and np.all(self.shift % 1 == 0))

    def forward(self, x: Array) -> Array:
        return self.scale * x + self.shift

    def _around(self, y: Array) -> Pair:
        """Just below and above the inverse. 3 × 0.1 is not quite 0.3 in doubles, yet that atom must be found."""
        x = (y - self.shift) / self.scale
        if not self.discrete:
            return x, x
        slack = np.where(np.isinf(y), 0, ROUNDING * (np.abs(y) + np.abs(self.shift)) / self.scale)
        return x - slack, x + slack

    def inverse(self, y: Array) -> Array:
        return self._around(y)[1]

    def slope(self, x: Array) -> Array:
        return self.scale

    def tails_before(self, x: Array) -> Pair:
        return self.base.tails_before(self._around(x)[0])

    def logpdf(self, x: Array) -> Array:
        low, high = self._around(x)
        if self.base.whole:
            return np.where(np.floor(high) >= low, self.base.logpdf(np.floor(high)), -np.inf)
        density = self.base.logpdf(high) - np.log(self.scale)
        if not self.discrete:
            return density
        mass = mass_between(self.tails_before(x), self.tails(x))
        return np.where(mass > LEAST_ATOM, np.log(mass), density)


@dataclass(frozen=True, eq=False)
class Negated(Law):
    """−X."""

    base: Law

    @property
    def discrete(self) -> bool:
        return self.base.discrete

    @property
    def whole(self) -> bool:
        return self.base.whole

    @cached_property
    def shape(self) -> Shape:
        return self.base.shape

    def support(self) -> tuple[Real, Real]:
        low, high = self.base.support()
        return -high, -low

    def rough_location_scale(self) -> Pair:
        centre, width = self.base.rough_location_scale()
        return -centre, width

    def tails(self, x: Array) -> Pair:
        return self.base.tails_before(-x)[::-1]

    def tails_before(self, x: Array) -> Pair:
        return self.base.tails(-x)[::-1]

    def logpdf(self, x: Array) -> Array:
        return self.base.logpdf(-x)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        if self.discrete:  # a tail that ends just at an atom takes the lower value, which for X is the higher
            tail = tail * np.where(upper, 1 + 1e-12, 1 - 1e-12)
        return -self.base.inner_quantile(tail, np.asarray(~upper))

    def node(self, z: Array) -> Array:
        return -self.base.node(-z)

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return -self.base.draws(rng, shape)

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        low, high = (None if limit is None else floats(np.nextafter(-limit, -np.inf)) for limit in (at_most, above))
        return self.base.expect(lambda x: function(-x), low, high)

    def has_moment(self, order: float) -> Mask:
        return self.base.has_moment(order)

    def mean(self) -> Array:
        return -self.base.mean()

    def var(self) -> Array:
        return self.base.var()

    def shortest_interval(self, level: Array) -> Pair:
        low, high = self.base.shortest_interval(level)
        return -high, -low

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        return Cut(self.base, -cut.at).moments(order)[::-1]

    def cumulant(self, a: Array) -> Array:
        return self.base.cumulant(-a)
