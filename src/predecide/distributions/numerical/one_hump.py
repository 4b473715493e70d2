"""Smooth laws on the real line that average thousands of others, so that every density and quantile is costly."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.distributions.law import Law
from predecide.distributions.numerical.by_density import expectation
from predecide.distributions.transformed import Shifted
from predecide.numerics.pieces import Curve
from predecide.numerics.roots import Function

TOLERANCE = 1e-7  # the nodes behind such a law support no more
REACH = 40.0  # in asinh of the distance from the centre
LOG_FLOOR = -80.0
EDGES = (-REACH, -6, -2, 0, 2, 6, REACH)


@dataclass(frozen=True, eq=False)
class OneHump(Shifted):
    """One distribution (no groups), which is integrated by its density rather than by its quantiles."""

    interval_nodes: ClassVar[int] = 5

    shortest_interval = Law.shortest_interval  # with these few nodes and this density, not the base's

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        return expectation(self, function, above, at_most, tolerance=TOLERANCE)

    def sketched(self) -> "Sketched":
        """The same law with a quick density that has small absolute errors, which is enough for distances."""
        centre, width = self.base.rough_location_scale()

        def height(far: Array) -> Array:
            exact = self.base.logpdf(centre + width * np.sinh(far)) + np.log(width * np.cosh(far))
            return floats(np.logaddexp(exact, LOG_FLOOR))

        curve = Curve.of(height, EDGES, (), lambda log_density: 3 * TOLERANCE * np.exp(-log_density))
        return Sketched(self.base, self.shift, curve)


@dataclass(frozen=True, eq=False)
class Sketched(OneHump):
    height: Curve

    def logpdf(self, x: Array) -> Array:
        centre, width = self.base.rough_location_scale()
        far = np.arcsinh((self.inverse(x) - centre) / width)
        return np.where(np.abs(far) < REACH, self.height.turning(far) - np.log(width * np.cosh(far)), -np.inf)
