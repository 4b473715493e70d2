"""The growth curves of several new units together, exactly a product of two matrix t densities (Geisser 9.5)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Shape, floats, ignore_float_errors, unwrapped
from predecide.core.ranged import fixed
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.families.wilks import beta_product_tail
from predecide.distributions.joint.growth import CurveLaw, CurvePoint
from predecide.distributions.joint.matrix_t import MatrixT, SeveralUnits
from predecide.distributions.numerical.averaged import WeightedComponents
from predecide.numerics.ragged import RaggedIndex

MOST_UNITS = 200


@dataclass(frozen=True, eq=False, repr=False)
class JointCurves(SeveralUnits):
    """The curves of m new units, which share the unknown parameters and so are dependent. A point is an m×p matrix.

    The joint region at a level is where `tail_probability` is at least 1 − level.
    """

    curves: list[CurveLaw]
    columns: list[Any]
    subject: Subject

    @property
    def extent(self) -> Shape:
        return len(self.curves), len(self.columns)

    def mean(self) -> Array:
        """The expected curves, a row for each unit."""
        return np.stack([curve.mean for curve in self.curves])

    def _matrix_t(self, whitened: Array, *, along: bool) -> MatrixT:
        part = self.curves[0].on if along else self.curves[0].off
        size = len(part.columns)
        return MatrixT(np.zeros((len(self.curves), size)), whitened, part.factor, part.df + size - 1, part.columns)

    @cached_property
    def _across(self) -> MatrixT:
        """The part of the curves that no mean curve can follow. Its mean is known to be 0."""
        return self._matrix_t(np.zeros((len(self.curves), 1)), along=False)

    def _along(self, off: Array) -> MatrixT:
        """The residuals of the other part from its regression on the first, given the first."""
        return self._matrix_t(np.stack([curve.lever for curve in self.curves]) + off @ self.curves[0].tilt, along=True)

    def _parts(self, points: Array) -> list[tuple[MatrixT, Array]]:
        gaps, shared = points - self.mean(), self.curves[0]
        off = gaps @ shared.u
        return [(self._across, off), (self._along(off), gaps @ shared.q - off @ shared.slopes)]

    def log_density(self, points: Array) -> Array:
        return floats(sum(law.log_density(part) for law, part in self._parts(points)))

    @ignore_float_errors
    def tail_probability(self, x: Any) -> Any:
        """The chance of a set of curves at least as far out as x, by the product of two independent Wilks' Λs."""
        parts = self._parts(self.points(x))
        shapes = np.concatenate([(law.df - np.arange(len(law.columns))) / 2 for law, _ in parts])
        depth = floats(sum(law.depth(part) for law, part in parts))
        return unwrapped(beta_product_tail(depth, shapes, len(self.curves) / 2))

    def draws(self, rng: np.random.Generator, size: Shape) -> Array:
        off, shared = self._across.draws(rng, size), self.curves[0]
        return floats(self.mean() + off @ shared.carried + self._along(off).draws(rng, size) @ shared.q.T)

    def marginal(self, place: int) -> Distribution:
        points = [curve.column(place) for curve in self.curves]
        each = [
            (point.components.weights, point.components.parts.loc, point.components.parts.scale) for point in points
        ]
        weights, loc, scale = map(np.concatenate, zip(*each, strict=True))
        runs = RaggedIndex(np.full(len(points), len(weights) // len(points)))
        parts = WeightedComponents(runs, weights, replace(points[0].components.parts, loc=loc, scale=scale))
        centre, width, variance = floats([(point.centre, point.width, point.variance) for point in points]).T
        law = CurvePoint(floats(range(len(points))), centre, width, points[0].highest_order, parts, variance)
        return Distribution(fixed(law), self.subject_of(place))
