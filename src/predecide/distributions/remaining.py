"""What is left of a life that has already lasted a while."""

from dataclasses import dataclass

import numpy as np

from predecide.core.arrays import Array, Pair, Real
from predecide.distributions.law import Law
from predecide.numerics.special import mass_between


@dataclass(frozen=True, eq=False)
class Remaining(Law):
    """X − origin, given that X is above `age`."""

    base: Law
    age: Array
    origin: Array

    def support(self) -> tuple[Real, Real]:
        return self.age - self.origin, np.inf

    def rough_location_scale(self) -> Pair:
        centre, width = self.base.rough_location_scale()
        return np.maximum(centre, self.age + width / 2) - self.origin, width

    def tails(self, x: Array) -> Pair:
        start, end = self.base.tails(self.age), self.base.tails(np.maximum(x + self.origin, self.age))
        is_over = start[1] == 0  # no unit lasts so long, so this one fails at once
        return np.where(is_over, 1, mass_between(start, end) / start[1]), np.where(is_over, 0, end[1] / start[1])

    def logpdf(self, x: Array) -> Array:
        alive = self.base.sf(self.age)
        found = self.base.logpdf(x + self.origin) - np.log(alive)
        return np.where((x + self.origin < self.age) | (alive == 0), -np.inf, found)
