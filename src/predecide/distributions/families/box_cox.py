"""Values whose logarithm, square root or self follows another law."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real, floats
from predecide.distributions.transformed import Transformed


def powered(y: Array, power: Array) -> Array:
    """The logarithm for a power of 0, the root for ½, and y itself for 1."""
    return np.where(power == 1, y, np.where(power == 0, np.log(y), np.sqrt(y)))


def unpowered(x: Array, power: Array) -> Array:
    return np.where(power == 1, x, np.where(power == 0, np.exp(x), x * np.abs(x)))


@dataclass(frozen=True, eq=False)
class BoxCox(Transformed):
    """`powered(Y)` follows `base` while Y is between `floor` and `ceiling`.

    Above the ceiling Y goes on in a straight line, since the exponential of Student's t would have no mean. Below the
    floor it nears 0 as a hyperbola does. A floor of 0 cuts it off there, and one of -inf lets it be negative.
    """

    power: Array
    floor: Array
    ceiling: Array

    def support(self) -> tuple[Real, Real]:
        return np.where(self.floor >= 0, 0, -np.inf), np.inf

    def has_moment(self, order: float) -> Mask:
        return self.base.has_moment(abs(order)) & ((order >= 0) | (self.floor > 0))

    def _rate(self, y: Array) -> Array:
        """The derivative of `unpowered` where its value is y."""
        return np.where(self.power == 1, 1, np.where(self.power == 0, y, 2 * np.sqrt(y)))

    @cached_property
    def _halving(self) -> Array:
        """How far below the floor Y is half of it: as the tangent says, but no less than the width of `base`."""
        return np.fmax(self.floor / self._rate(self.floor), self.base.rough_location_scale()[1])

    def _beyond(self, x: Array) -> Pair:
        """The nearest value from the floor to the ceiling, and how far x lies past it."""
        inner = np.clip(unpowered(x, self.power), self.floor, self.ceiling)
        return inner, x - powered(inner, self.power)

    def forward(self, x: Array) -> Array:
        inner, past = self._beyond(x)
        under = np.where((inner == self.floor) & (inner > 0), inner / (1 - past / self._halving), inner)
        return np.where(inner == self.ceiling, inner + past * self._rate(inner), under)

    def slope(self, x: Array) -> Array:
        inner, past = self._beyond(x)
        under = inner / self._halving / (1 - past / self._halving) ** 2
        return np.where((inner == self.floor) & (inner > 0), under, self._rate(inner))

    def inverse(self, y: Array) -> Array:
        inner = np.clip(y, self.floor, self.ceiling)
        over = np.where(y > inner, (y - inner) / self._rate(inner), 0)
        found = powered(inner, self.power) + np.where(y < inner, self._halving * (1 - inner / y), over)
        return floats(np.where((y < inner) & (y <= 0), -np.inf, found))

    def rough_location_scale(self) -> Pair:
        centre, width = self.base.rough_location_scale()
        middle = self.forward(centre)
        return middle, np.maximum(self.forward(centre + width) - middle, width * (self.floor == 0))
