"""Rising functions of a random quantity."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, shape_of, with_fields
from predecide.distributions.law import Cut, Law, Tilt, tilt_of
from predecide.numerics.quadrature import NO_SLACK, Slack, integrate
from predecide.numerics.roots import Function


@dataclass(frozen=True, eq=False)
class Transformed(Law):
    """The law of forward(X), where X follows `base` and `forward` rises."""

    base: Law

    @abstractmethod
    def forward(self, x: Array) -> Array: ...

    @abstractmethod
    def inverse(self, y: Array) -> Array:
        """Defined for every y, also outside the support."""

    @abstractmethod
    def slope(self, x: Array) -> Array:
        """The derivative of `forward`."""

    @property
    def discrete(self) -> bool:
        return self.base.discrete

    @cached_property
    def shape(self) -> Shape:
        return shape_of(*self.rough_location_scale())

    @property
    def quick(self) -> Law:
        return with_fields(self, base=self.base.quick)

    @cached_property
    def draft(self) -> Law:
        return self if (draft := self.base.draft) is self.base else with_fields(self, base=draft)

    def support(self) -> tuple[Real, Real]:
        low, high = self.base.support()
        return self.forward(floats(low)), self.forward(floats(high))

    def rough_location_scale(self) -> Pair:
        centre, width = self.base.rough_location_scale()
        return self.forward(centre), width * self.slope(centre)

    def tails(self, x: Array) -> Pair:
        return self.base.tails(self.inverse(x))

    def tails_before(self, x: Array) -> Pair:
        return self.base.tails_before(self.inverse(x))

    def logpdf(self, x: Array) -> Array:
        inner = self.inverse(x)
        found = self.base.logpdf(inner)
        return found if self.discrete else np.where(found == -np.inf, found, found - np.log(self.slope(inner)))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return self.forward(self.base.inner_quantile(tail, upper))

    def node(self, z: Array) -> Array:
        return self.forward(self.base.node(z))

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self.forward(self.base.draws(rng, shape))

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        limits = (None if limit is None else self.inverse(limit) for limit in (above, at_most))
        # Rounding on the way there and back must not carry a value across a limit at which the function jumps.
        least, most = -np.inf if above is None else np.nextafter(above, np.inf), np.inf if at_most is None else at_most
        return self.base.expect(lambda x: function(np.clip(self.forward(x), least, most)), *limits)

    def integral(self, function: Function, limits: Pair, shape: Shape, slack: Slack = NO_SLACK) -> Array:
        inner = self.inverse(limits[0]), self.inverse(limits[1])
        return self.base.integral(lambda x: function(self.forward(x)), inner, shape, slack)


class Rescaled(Transformed):
    """A rising linear function of X, whose moments and shortest interval follow from those of X."""

    @property
    def _factor(self) -> Array:
        return self.slope(floats(0))

    @property
    def has_closed_moments(self) -> bool:
        return self.base.has_closed_moments

    def has_moment(self, order: float) -> Mask:
        return self.base.has_moment(order)

    def mean(self) -> Array:
        return self.forward(self.base.mean())

    def var(self) -> Array:
        return self.base.var() * self._factor**2 + 0 * self.forward(floats(0))

    def shortest_interval(self, level: Array) -> Pair:
        low, high = self.base.shortest_interval(level)
        return self.forward(low), self.forward(high)

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        below, above = Cut(self.base, self.inverse(cut.at)).moments(order)
        return below * self._factor**order, above * self._factor**order

    def cumulant(self, a: Array) -> Array:
        return self.base.cumulant(a * self._factor)


@dataclass(frozen=True, eq=False)
class Divided(Rescaled):
    """X / divisor, for a positive divisor: the mean that goes with a total."""

    divisor: Array

    def forward(self, x: Array) -> Array:
        return x / self.divisor

    def inverse(self, y: Array) -> Array:
        total = y * self.divisor
        if not self.base.whole:
            return total
        # 0.35 × 20 is not quite 7 in doubles, yet a mean of 0.35 is a total of 7.
        return np.where(np.abs(total - np.round(total)) <= 1e-15 * np.abs(total), np.round(total), total)

    def slope(self, x: Array) -> Array:
        return 1 / self.divisor

    def tilted(self, power: float) -> Tilt:
        factor, law = self.base.tilted(power)
        return factor * self.divisor**power, Divided(law, self.divisor)


@dataclass(frozen=True, eq=False)
class Root(Transformed):
    """√X: the sd that goes with a variance."""

    def forward(self, x: Array) -> Array:
        return np.sqrt(x)

    def inverse(self, y: Array) -> Array:
        return y * np.abs(y)

    def slope(self, x: Array) -> Array:
        return 0.5 / np.sqrt(x)

    def has_moment(self, order: float) -> Mask:
        return self.base.has_moment(order / 2)

    def mean(self) -> Array:
        return self.base.tilted(-0.5)[0]

    def tilted(self, power: float) -> Tilt:
        factor, law = self.base.tilted(power / 2)
        return factor, Root(law)


@dataclass(frozen=True, eq=False)
class Shifted(Rescaled):
    """X + shift."""

    shift: Array

    def forward(self, x: Array) -> Array:
        return x + self.shift

    def inverse(self, y: Array) -> Array:
        return y - self.shift

    def slope(self, x: Array) -> Array:
        return floats(1)


@dataclass(frozen=True, eq=False)
class Exp(Transformed):
    """exp(X). Its moments are finite for orders strictly between `lowest_order` and `highest_order`."""

    lowest_order: Array
    highest_order: Array

    def forward(self, x: Array) -> Array:
        return np.exp(x)

    def inverse(self, y: Array) -> Array:
        return np.log(np.maximum(y, 0))

    def slope(self, x: Array) -> Array:
        return np.exp(x)

    def rough_location_scale(self) -> Pair:
        centre, width = self.base.rough_location_scale()
        value = np.exp(np.clip(centre, -700, 700))
        return value, value * np.minimum(width, 1)

    def has_moment(self, order: float) -> Mask:
        return np.asarray((self.lowest_order < order) & (order < self.highest_order))

    def logpdf(self, x: Array) -> Array:
        starts_flat = (x == 0) & (self.lowest_order == -1)  # as an exponential density does
        return super().logpdf(np.where(starts_flat, 1e-100 * self.rough_location_scale()[0], x))

    def solve(self, rising: Function) -> Array:
        return np.exp(self.base.solve(lambda x: rising(np.exp(np.minimum(x, 700)))))

    def _if_finite(self, order: float, moment: Callable[[], Array]) -> Array:
        """A figure that rests on the moment of this order, worked out only if some group has it."""
        finite = self.has_moment(order)
        return np.where(finite, moment() if finite.any() else 0, np.inf + 0 * self.rough_location_scale()[0])

    def _power_mean(self, order: float) -> Array:
        return self._if_finite(order, lambda: np.exp(order * self.base.mean() + self.base.cumulant(floats(order))))

    def mean(self) -> Array:
        return self._power_mean(1)

    def var(self) -> Array:
        def variance() -> Array:
            return self.mean() ** 2 * np.expm1(self.base.cumulant(floats(2)) - 2 * self.base.cumulant(floats(1)))

        return self._if_finite(2, variance)

    def side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        """A partial moment, integrated by parts, as that needs only tails, which are far cheaper than quantiles."""
        if upper:
            return self._if_finite(order, partial(self._excess, order, at)) + 0 * at
        top, (centre, width) = np.log(np.maximum(at, 1e-300)), self.base.rough_location_scale()

        def by_parts(depth: Array) -> Array:
            return floats(order * (-np.expm1(-depth)) ** (order - 1) * np.exp(-depth) * self.base.cdf(top - depth))

        edges: list[Real] = [0, 4, 40, *(np.clip(top - centre + steps * width, 0, 40) for steps in (-50, -7, 0, 7, 50))]
        return floats(np.maximum(at, 0) ** order * integrate(by_parts, edges, self.shape, tolerance=1e-9))

    def last_log(self) -> Real:
        """How far out the upper tail of X is known."""
        return np.inf

    def _excess(self, order: int, at: Array) -> Array:
        centre, width = self.base.rough_location_scale()
        start = np.log(np.maximum(at, 1e-300))
        stop = np.maximum(start, np.minimum(self.last_log(), 700 / order))

        def by_parts(log_x: Array) -> Array:
            x = np.exp(log_x)
            return floats(order * (x - at) ** (order - 1) * (x * self.base.sf(log_x)))

        bulk = np.maximum(centre, start)
        marks = [centre - 40, centre - 7 * width, *(bulk + steps * width for steps in (0, 7, 50))]
        edges: list[Real] = [start, stop, *(np.clip(mark, start, stop) for mark in marks)]
        return floats(np.maximum(-at, 0) ** order + integrate(by_parts, edges, self.shape, tolerance=1e-9))

    def tilted(self, power: float) -> Tilt:
        factor = self._if_finite(-power, lambda: self.expect(lambda x: x**-power))
        return tilt_of(self, power, factor)

    def cumulant(self, a: Array) -> Array:
        return np.where((a > 0) & np.isfinite(self.highest_order), np.inf, Law.cumulant(self, a))


@dataclass(frozen=True, eq=False)
class PositivePower(Transformed):
    """A power of X, or 0 where X is negative."""

    power: int

    def forward(self, x: Array) -> Array:
        return floats(np.maximum(x, 0) ** self.power)

    def inverse(self, y: Array) -> Array:
        return np.where(y < 0, -np.inf, y ** (1 / self.power))

    def slope(self, x: Array) -> Array:
        return floats(self.power * x ** (self.power - 1))

    def has_moment(self, order: float) -> Mask:
        return self.base.has_moment(self.power * order)

    def rough_location_scale(self) -> Pair:
        centre, width = self.base.rough_location_scale()
        root = np.maximum(centre, width / 2)
        return self.forward(root), width * self.slope(root + width / 2)

    def tails_before(self, x: Array) -> Pair:
        return self.base.tails(np.where(x == 0, -np.inf, self.inverse(x)))

    def logpdf(self, x: Array) -> Array:
        """At 0, the log of its probability."""
        return np.where(x == 0, np.log(self.base.cdf(0)), super().logpdf(x))


@dataclass(frozen=True, eq=False)
class Expit(Transformed):
    """The probability whose log odds are X."""

    def forward(self, x: Array) -> Array:
        return floats(special.expit(x))

    def inverse(self, y: Array) -> Array:
        return floats(special.logit(np.clip(y, 0, 1)))

    def slope(self, x: Array) -> Array:
        odds = np.exp(-np.abs(x))
        return floats(odds / (1 + odds) ** 2)

    def support(self) -> tuple[Real, Real]:
        return 0, 1
