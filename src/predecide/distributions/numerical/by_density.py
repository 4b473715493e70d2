"""Laws of which only the density has a formula."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real, floats, shape_of
from predecide.distributions.law import Law
from predecide.distributions.numerical.averaged import Tabled
from predecide.numerics.quadrature import integrate
from predecide.numerics.roots import Function

# In asinh of the distance from the centre, where a power tail falls exponentially.
EDGES = (-80.0, -6.0, -2.0, 0.0, 2.0, 6.0, 80.0)
TAIL_EDGES = (0.0, 1.0, 3.0, 8.0, 80.0)


def around(
    integrand: Function,
    centre: Array,
    width: Array,
    low: Real,
    high: Real,
    edges: Sequence[Real] = EDGES,
    *,
    tolerance: float = 1e-10,
) -> Array:
    """The integral from `low` to `high` of a hump near `centre`, whose tails may fall only as a power."""
    start, stop = np.arcsinh((low - centre) / width), np.arcsinh((high - centre) / width)

    def stretched(far: Array) -> Array:
        return floats(integrand(np.clip(centre + width * np.sinh(far), low, high)) * width * np.cosh(far))

    clipped = [np.clip(edge, start, np.maximum(start, stop)) for edge in edges]
    return integrate(stretched, clipped, shape_of(*clipped, stretched(clipped[0])), tolerance=tolerance)


@dataclass(frozen=True, eq=False)
class ByDensity(Tabled):
    """A law with one hump near `centre`, whose tails and moments are integrals of `logpdf`."""

    def _density(self, x: Array) -> Array:
        return np.exp(self.logpdf(x))

    def tails(self, x: Array) -> Pair:
        far = np.clip(np.arcsinh((x - self.centre) / self.width), -250, 250)

        def tail(upper: Mask) -> Array:
            edges = [far + np.where(upper, step, -step) for step in TAIL_EDGES]
            return np.minimum(around(self._density, self.centre, self.width, *self.support(), edges), 1)

        # A centre at an end of the support can leave nearly all the mass on the outer side.
        upper = far > 0
        outer = np.where(np.isinf(x), 0, tail(upper))
        inner = np.where(outer > 0.99, tail(~upper), 1 - outer) if np.any(outer > 0.99) else 1 - outer
        return np.where(upper, inner, outer), np.where(upper, outer, inner)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return floats(np.clip(super().inner_quantile(tail, upper), *self.support()))

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        return expectation(self, function, above, at_most)


def expectation(
    law: Law, function: Function, above: Array | None, at_most: Array | None, *, tolerance: float = 1e-10
) -> Array:
    """`Law.expect` from the density of a law with one hump. It does not notice an integral that diverges."""

    def weighted(x: Array) -> Array:
        density = np.exp(law.logpdf(x))
        return np.where(density > 0, density * function(x), 0)

    low, high = law.support()
    low = low if above is None else np.maximum(low, above)
    high = high if at_most is None else np.minimum(high, at_most)
    return around(weighted, *law.rough_location_scale(), low, high, tolerance=tolerance)
