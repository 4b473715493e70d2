"""What a fraction leaves over."""

from dataclasses import dataclass

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real
from predecide.distributions.law import Cut, Law
from predecide.numerics.roots import Function


@dataclass(frozen=True, eq=False)
class Complement(Law):
    """1 − X, for a fraction X that is continuous or known."""

    base: Law

    @property
    def discrete(self) -> bool:
        return self.base.discrete

    def support(self) -> tuple[Real, Real]:
        low, high = self.base.support()
        return 1 - high, 1 - low

    def rough_location_scale(self) -> Pair:
        centre, width = self.base.rough_location_scale()
        return 1 - centre, width

    def tails(self, x: Array) -> Pair:
        return self.base.tails_before(1 - x)[::-1]

    def logpdf(self, x: Array) -> Array:
        return self.base.logpdf(1 - x)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return 1 - self.base.inner_quantile(tail, ~np.asarray(upper))

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        limits = (None if limit is None else 1 - limit for limit in (at_most, above))
        return self.base.expect(lambda x: function(1 - x), *limits)

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        return Cut(self.base, 1 - cut.at).moments(order)[::-1]

    def mean(self) -> Array:
        return 1 - self.base.mean()

    def var(self) -> Array:
        return self.base.var()
