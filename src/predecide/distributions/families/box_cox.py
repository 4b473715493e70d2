"""Values whose logarithm, square root or self follows another law."""

from dataclasses import dataclass

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real, floats
from predecide.distributions.transformed import Transformed


def powered(y: Array, power: Array) -> Array:
    """The logarithm for a power of 0, the root for ½, and y itself for 1."""
    return np.where(power == 1, y, np.where(power == 0, np.log(y), np.sqrt(y)))


def unpowered(x: Array, power: Array) -> Array:
    return np.where(power == 1, x, np.where(power == 0, np.exp(x), x * np.abs(x)))


def _rate(y: Array, power: Array) -> Array:
    """The derivative of `unpowered` where its value is y."""
    return np.where(power == 1, 1, np.where(power == 0, y, 2 * np.sqrt(y)))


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

    def _beyond(self, x: Array) -> tuple[Array, Array, Array]:
        """The nearest value from the floor to the ceiling, the slope there, and how far the tangent leads past it."""
        inner = np.clip(unpowered(x, self.power), self.floor, self.ceiling)
        rate = _rate(inner, self.power)
        return inner, rate, rate * (x - powered(inner, self.power))

    def forward(self, x: Array) -> Array:
        inner, _, past = self._beyond(x)
        under = np.where(inner > 0, inner / (1 - past / inner), 0)
        return np.where(inner == self.ceiling, inner + past, np.where(inner == self.floor, under, inner))

    def slope(self, x: Array) -> Array:
        inner, rate, past = self._beyond(x)
        return np.where((inner == self.floor) & (inner > 0), rate / (1 - past / inner) ** 2, rate)

    def inverse(self, y: Array) -> Array:
        inner = np.clip(y, self.floor, self.ceiling)
        past = np.where(y < inner, inner * (1 - inner / y), y - inner)
        found = powered(inner, self.power) + past / _rate(inner, self.power)
        return floats(np.where((y < inner) & (y <= 0), -np.inf, found))

    def rough_location_scale(self) -> Pair:
        centre, width = self.base.rough_location_scale()
        middle = self.forward(centre)
        return middle, np.maximum(self.forward(centre + width) - middle, width * (self.floor == 0))
