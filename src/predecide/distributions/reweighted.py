"""A law times a weight, rescaled: a prior times a likelihood, or a proposal times an importance ratio."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, leading, shape_of
from predecide.distributions.law import LAST_SCORE, Law
from predecide.distributions.numerical.tabulated import tabulated_draws
from predecide.numerics.quadrature import integrate
from predecide.numerics.roots import Function, first_float, newton
from predecide.numerics.special import LOG_ROOT_TWO_PI, normal_score

_OUTWARD = np.array([1.5, 3, 5, 7, 10, 14, 19, 25, 31, LAST_SCORE])
SCORES = np.concatenate([-_OUTWARD, [0], _OUTWARD])
TOLERANCE = 1e-9


class Weight(ABC):
    """A bounded, positive function. Subclasses are frozen dataclasses, with groups on the last axis of any arrays."""

    decay: int = 0  # the power of |x| at which it falls far out, at least

    @abstractmethod
    def log(self, x: Array) -> Array: ...

    def cuts(self) -> list[Array]:
        """Points around any peak that could be missed."""
        return []


def reweighted(base: Law, weight: Weight) -> "Reweighted":
    """`base`, which has no groups, times the weight."""
    return Reweighted(base, weight) if base.discrete else SmoothlyReweighted(base, weight)


@dataclass(frozen=True, eq=False)
class Reweighted(Law):
    """Every answer is an expectation under the base, which suits one with atoms."""

    base: Law
    weight: Weight

    @property
    def discrete(self) -> bool:
        return self.base.discrete

    @property
    def whole(self) -> bool:
        return self.base.whole

    @cached_property
    def shape(self) -> Shape:
        return self.weight.log(self.base.rough_location_scale()[0]).shape

    def support(self) -> tuple[Real, Real]:
        return self.base.support()

    def rough_location_scale(self) -> Pair:
        low, middle, high = self.ppf(leading([0.16, 0.5, 0.84], self.shape))
        return middle, (high - low) / 2

    def has_moment(self, order: float) -> Mask:
        return np.asarray(True) if order <= self.weight.decay else self.base.has_moment(order - self.weight.decay)

    def cumulant(self, a: Array) -> Array:
        return np.where(np.isinf(self.base.cumulant(a)), np.inf, super().cumulant(a))

    @cached_property
    def edges(self) -> Array:
        """Panel edges along a new first axis, as normal scores of the base."""
        cuts = [self.score(cut) for cut in self.weight.cuts()]
        return np.sort([np.broadcast_to(edge, self.shape) for edge in [*SCORES, *cuts]], axis=0)

    def score(self, x: Array) -> Array:
        return np.clip(normal_score(*self.base.tails(x)), -LAST_SCORE, LAST_SCORE)

    @cached_property
    def log_unit(self) -> Array:
        """About the largest log of the weighted density, which is taken out so that nothing underflows."""
        return floats(np.max(self.weight.log(self.base.at_score(self.edges)) - self.edges**2 / 2, axis=0))

    def _mass(self, function: Function, above: Array | None, at_most: Array | None) -> Array:
        def weighted(x: Array) -> Array:
            weight = np.exp(self.weight.log(x) - self.log_unit)
            return np.where(weight > 0, function(x) * weight, 0)

        limits = (None if limit is None else limit + np.zeros(self.shape) for limit in (above, at_most))
        return self.base.expect(weighted, *limits)

    @cached_property
    def total(self) -> Array:
        return self._mass(np.ones_like, None, None)

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        return self._mass(function, above, at_most) / self.total

    def logpdf(self, x: Array) -> Array:
        return floats(self.base.logpdf(x) + self.weight.log(x) - self.log_unit - np.log(self.total))

    def tails(self, x: Array) -> Pair:
        below, above = self._mass(np.ones_like, None, x), self._mass(np.ones_like, x, None)
        return below / (below + above), above / (below + above)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        low, high = (np.broadcast_to(end, shape_of(tail, self.total)) for end in self.support())
        return first_float(self.reaches(tail, upper), floats(low), floats(high))


@dataclass(frozen=True, eq=False)
class SmoothlyReweighted(Reweighted):
    """Integrals run over the normal scores of the base, which flattens its poles and tails. Panels are summed once."""

    def _density(self, z: Array, function: Function = np.ones_like) -> Array:
        x = self.base.at_score(z)
        density = np.exp(self.weight.log(x) - z * z / 2 - LOG_ROOT_TWO_PI - self.log_unit)
        return np.where(density > 0, function(x) * density, 0)

    def _between(self, low: Array, high: Array) -> Array:
        return integrate(self._density, [low, high], self.shape, tolerance=TOLERANCE)

    @cached_property
    def _passed(self) -> Pair:
        """The mass below and above each edge."""
        masses, none = self._between(self.edges[:-1], self.edges[1:]), np.zeros((1, *self.shape))
        return np.cumsum([*none, *masses], axis=0), np.cumsum([*none, *masses[::-1]], axis=0)[::-1]

    @cached_property
    def total(self) -> Array:
        return floats(self._passed[0][-1])

    def _panel(self, begun: Mask) -> tuple[Array, Array, Array, Array]:
        """The last panel whose start is `begun`: its two edges, and the mass below and above it."""
        place = np.clip(begun.sum(axis=-1) - 1, 0, len(self.edges) - 2)
        entries = np.indices(self.shape, sparse=True)
        start, stop = (place, *entries), (place + 1, *entries)
        return self.edges[start], self.edges[stop], self._passed[0][start], self._passed[1][stop]

    def tails(self, x: Array) -> Pair:
        z = self.score(x)
        low, high, below, above = self._panel(np.moveaxis(self.edges, 0, -1) <= z[..., None])
        below, above = below + self._between(low, z), above + self._between(z, high)
        return below / (below + above), above / (below + above)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return self.base.at_score(self._score_at(tail, upper))

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return tabulated_draws(self, rng, shape)

    def _score_at(self, tail: Array, upper: Mask) -> Array:
        """The base's normal score of a quantile."""
        wanted, (under, over) = floats(tail * self.total), (np.moveaxis(each, 0, -1) for each in self._passed)
        begun = np.where(np.asarray(upper)[..., None], over >= wanted[..., None], under <= wanted[..., None])
        low, high, below, above = self._panel(begun)

        def miss_and_slope(z: Array) -> Pair:
            mass = np.where(upper, above, below) + self._between(z, np.where(upper, high, low))
            return np.where(upper, -1, 1) * np.log(mass / wanted), self._density(z) / mass

        return newton(miss_and_slope, (low + high) / 2, low, high, within=1e-7 * (high - low))

    def _mass(self, function: Function, above: Array | None, at_most: Array | None) -> Array:
        low = floats(-LAST_SCORE) if above is None else self.score(above)
        high = np.maximum(low, LAST_SCORE if at_most is None else self.score(at_most))
        edges = [np.clip(edge, low, high) for edge in self.edges]
        shape = shape_of(self._density(edges[0], function))
        return integrate(lambda z: self._density(z, function), edges, shape, tolerance=TOLERANCE)

    def runs_off(self) -> Mask:
        """Whether the weight has pushed the mass to where the tails of the base underflow."""
        below, above = self._passed
        far = np.where(self.edges <= -SCORES[-2], below, 0) + np.where(self.edges >= SCORES[-2], above, 0)
        return np.asarray(~(far.max(axis=0) <= 1e-9 * self.total))
