"""Contrasts of laws that are known only at knots. An adaptive rule would chase every kink, so a fixed one serves."""

from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, leading, shape_of
from predecide.distributions.contrasts.convolution import Convolution
from predecide.distributions.families.atoms import within
from predecide.distributions.families.sketched import Sketch
from predecide.distributions.law import FARTHEST, Law
from predecide.distributions.numerical.quantile_table import QuantileTable
from predecide.numerics.roots import Function

SCORES = np.linspace(-6, 6, 97)
MOST_ENDLESS = 2e-3  # the chance of being infinite that a cap can stand in for


def endless_share(law: Law) -> Array:
    """The chance of being infinite, as a life is if some units never fail. A merely heavy tail goes on falling."""
    far, farthest = law.sf(FARTHEST), law.sf(FARTHEST**2)
    return np.where(farthest >= far * (1 - 1e-3), farthest, 0)


def is_rough(law: Law) -> bool:
    return _has_knots(law) or (not law.discrete and _is_mixed(law) and bool(np.any(endless_share(law) > 1e-9)))


def _is_mixed(law: Law) -> bool:
    return hasattr(law, "parts") or (hasattr(law, "base") and _is_mixed(law.base))


def _has_knots(part: object) -> bool:
    if isinstance(part, Sketch | QuantileTable | Capped):
        return True
    if isinstance(part, Law) and is_dataclass(part):
        return any(_has_knots(getattr(part, field.name)) for field in fields(part))
    return isinstance(part, tuple) and any(map(_has_knots, part))


@dataclass(frozen=True, eq=False)
class Capped(Law):
    """The lesser of X and `top`."""

    base: Law
    top: Array

    @classmethod
    def if_endless(cls, law: Law) -> Law:
        """A law with a slight chance of being infinite, cut off short of that. With a greater chance it is nan."""
        if not is_rough(law) or not np.any((share := endless_share(law)) > 0):
            return law
        return cls(law, np.where(share < MOST_ENDLESS, law.isf(np.minimum(2 * share + 1e-4, 0.5)), np.nan))

    @cached_property
    def shape(self) -> Shape:
        return self.base.shape

    def support(self) -> tuple[Real, Real]:
        return self.base.support()[0], self.top

    def rough_location_scale(self) -> Pair:
        return self._outline

    @cached_property
    def _outline(self) -> Pair:
        low, centre, high = self.at_score(leading([-1, 0, 1], self.shape))
        return centre, (high - low) / 2

    def tails(self, x: Array) -> Pair:
        below, above = self.base.tails(x + 0 * self.top)
        return np.where(x >= self.top, 1, below), np.where(x >= self.top, 0, above)

    def logpdf(self, x: Array) -> Array:
        return np.where(x > self.top, -np.inf, self.base.logpdf(x))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return np.minimum(self.base.inner_quantile(tail, upper), self.top)

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        shape = shape_of(function(self._outline[0]), *(end for end in (above, at_most) if end is not None))
        x = self._nodes.reshape(-1, *(1,) * (len(shape) - len(self.shape)), *self.shape)
        return floats(np.sum(np.where(within(x, above, at_most), function(x), 0) * _weights(shape), axis=0))

    @cached_property
    def _nodes(self) -> Array:
        return self.at_score(leading(SCORES, self.shape))


def _weights(shape: Shape) -> Array:
    return leading(special.softmax(-(SCORES**2) / 2), shape)


class ByFixedRule(Convolution):
    """To be mixed into a kind of contrast. Its figures are good to about three digits, as its parts are."""

    @cached_property
    def quick(self) -> Law:
        return self

    @cached_property
    def draft(self) -> Law:
        return self

    def _average_over(self, of_first: bool, order: int, x: Array, upper: Mask, chosen: Mask) -> Array:
        return floats(self._terms(SCORES, order, x, upper, of_first, chosen).sum(axis=0))

    def side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        return np.where(self.has_side_moment(order, upper=upper), self.average(order, at, np.asarray(upper)), np.inf)

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        shape = shape_of(function(self.rough_location_scale()[0]), *(x for x in (above, at_most) if x is not None))
        first, weights, total = self.first.at_score(leading(SCORES, shape)), _weights(shape), floats(0)
        for second, weight in zip(self.second.at_score(leading(SCORES, shape)), weights, strict=True):
            x = self.combined(first, second)
            total = total + weight * np.sum(np.where(within(x, above, at_most), weights * function(x), 0), axis=0)
        return total
