"""What every family on a grid has: a location, a spread, and a density of the two for each group."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from predecide.core.arrays import Array, Index, Real, Shape, floats, picked, shape_of
from predecide.data.summaries.distinct import Distinct
from predecide.numerics.grid import Surface
from predecide.numerics.ragged import RaggedIndex


class GridDensity(Surface):
    """One density for each group that has data, and for each value of the settings, which broadcast against them.

    The outer parameter stands for the spread. The inner one is the location, in a coordinate of each slice's own.
    """

    bend: ClassVar[float | None] = None  # how many stretches out a slice's nodes begin to draw apart
    inner_step = 0.5
    origin: Array  # from which each density's location is measured

    def __init__(self, n: Array, *settings: Real) -> None:
        shape = shape_of(n, *settings)
        self.live = np.broadcast_to(~np.isnan(n), shape)
        self.entries = np.where(self.live, np.cumsum(self.live).reshape(shape) - 1, np.nan)
        self.group = self.each(floats(np.arange(n.size).reshape(n.shape))).astype(np.intp)

    def each(self, values: Real) -> Array:
        """A figure of the groups or a setting, for each density."""
        return picked(values, self.live)

    def shaped(self, values: Real) -> Array:
        """A figure of each density in the shape of the answers, with nan for the groups that are skipped."""
        found = np.full(self.live.shape, np.nan)
        found[self.live] = values
        return found

    def row_sums(self, rows: Distinct, which: Index, term: Callable[[Index, Index], Array], shape: Shape = ()) -> Array:
        """For each of some densities, the sum over its rows, with their counts, of a term of this shape.

        `term` gets pairs of a place in `which` and a row.
        """
        return RaggedIndex(rows.lengths).sums(
            self.group[which], lambda at, row: (rows.count[row] * term(at, row).T).T, shape
        )

    @abstractmethod
    def theta(self, which: Index, spread: Array, location: Array) -> tuple[Array, ...]:
        """Nodes of these densities as the family's free parameters, each on its link's scale."""

    def slight(self) -> Array:
        """For each density, the share of its heaviest node's weight under which no posterior mean needs a node."""
        return floats(self.precision.slight)

    def stretch(self, spread: Array) -> Array:
        """The distance over which a value's chances change."""
        return floats(1)

    def location(self, spread: Array, inner: Array) -> Array:
        """The location at a slice's own coordinate."""
        return self.stretch(spread) * (inner if self.bend is None else self.bend * np.sinh(inner / self.bend))

    def coordinate(self, spread: Array, location: Array) -> Array:
        steps = location / self.stretch(spread)
        return steps if self.bend is None else self.bend * np.arcsinh(steps / self.bend)

    def log_slope(self, spread: Array, inner: Array) -> Array:
        """Of the location in that coordinate."""
        found = np.log(self.stretch(spread))
        return found if self.bend is None else found + np.log(np.cosh(inner / self.bend))
