"""Smooth laws on the real line that average thousands of others, so that every density and quantile is dear."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.distributions.numerical.by_density import expectation
from predecide.distributions.transformed import Shifted
from predecide.numerics.roots import Function

TOLERANCE = 1e-7  # the nodes behind such a law support no more
REACH = 40.0  # in asinh of the distance from the centre
LOG_FLOOR = -80.0
MOST_HALVINGS = 8


@dataclass(frozen=True, eq=False)
class OneHump(Shifted):
    """One distribution (no groups), which is integrated by its density rather than by its quantiles."""

    interval_nodes: ClassVar[int] = 5

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        return expectation(self, function, above, at_most, tolerance=TOLERANCE)

    def sketched(self) -> "Sketched":
        """The same law with a quick density that has small absolute errors, which is enough for distances."""
        from scipy.interpolate import CubicSpline

        centre, width = self.base.rough_location_scale()

        def height(far: Array) -> Array:
            exact = self.base.logpdf(centre + width * np.sinh(far)) + np.log(width * np.cosh(far))
            return floats(np.logaddexp(exact, LOG_FLOOR))

        nodes = np.sinh(np.linspace(-1, 1, 61) * np.arcsinh(REACH))
        heights, rough = height(nodes), np.ones(len(nodes), dtype=bool)
        for _ in range(MOST_HALVINGS):
            between = ((nodes[:-1] + nodes[1:]) / 2)[rough[:-1] | rough[1:]]
            if not len(between):
                break
            exact, order = height(between), np.argsort(np.append(nodes, between))
            missed = np.abs(np.exp(CubicSpline(nodes, heights)(between)) - np.exp(exact)) > 3 * TOLERANCE
            rough = np.append(np.zeros(len(nodes), dtype=bool), missed)[order]
            nodes, heights = np.append(nodes, between)[order], np.append(heights, exact)[order]
        return Sketched(self.base, self.shift, CubicSpline(nodes, heights))


@dataclass(frozen=True, eq=False)
class Sketched(OneHump):
    height: Callable[[Array], Array]

    def logpdf(self, x: Array) -> Array:
        centre, width = self.base.rough_location_scale()
        far = np.arcsinh((self.inverse(x) - centre) / width)
        return np.where(np.abs(far) < REACH, self.height(far) - np.log(width * np.cosh(far)), -np.inf)
