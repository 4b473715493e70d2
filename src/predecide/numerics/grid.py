"""Many densities of two parameters, each on a grid that follows its mass.

The outer parameter has one row of nodes. At each of them lies a slice: a row for the inner parameter, with a range
and a step of its own. So funnels and curved ridges cost no more than round hills.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np

from predecide.core.arrays import Array, Index, Pair, Real
from predecide.numerics.density_grid import FINE, SIZES, DensityGrid, Extent, LogDensity, find_mode, locate, tabulate

DROP_ALONG_ONE = 150.0  # one dimension is cheap, so its table goes on into tails that moments may draw on
FEWEST_IN_A_SLICE = 97  # the bound on the nodes of a slice that has next to no weight


class Surface(ABC):
    """The log densities, numbered from 0. Both parameters must range over the whole real line."""

    precision = FINE
    inner_step = np.inf  # the longest step that functions of the inner parameter allow
    known_outer: Array | None = None  # the outer parameter of each density, if it is not in doubt

    @abstractmethod
    def outer_guess(self) -> Pair:
        """A range for each density. A poor one costs only time."""

    @abstractmethod
    def inner_guess(self, which: Index, outer: Array) -> Pair:
        """A range for each slice: that of density `which` at `outer`."""

    @abstractmethod
    def slices(self, which: Index, outer: Array) -> LogDensity:
        """The log density along those slices, numbered from 0."""

    def outer_step(self, extent: Extent) -> Real:
        """The longest step that functions of the outer parameter allow."""
        return np.inf

    def scout(self, which: Index, outer: Array) -> Extent:
        return locate(self.slices(which, outer), *self.inner_guess(which, outer), self.precision)

    def rough_marginal(self, which: Index, outer: Array) -> Array:
        """The log of the integral over the inner parameter, at a row of outer points for each density."""
        return self.scout(*flat(which, outer)).log_mass.reshape(outer.shape)

    def marginal(self, which: Index, outer: Array) -> Array:
        """The log marginal density of the outer parameter, as in `rough_marginal` but in full accuracy."""
        return self.tabulated(*flat(which, outer)).log_mass.reshape(outer.shape)

    def tabulated(self, which: Index, outer: Array) -> DensityGrid:
        """A table for each slice. Those of one density come together, and the light ones may be left rough."""
        precision = self.precision if self.known_outer is None else FINE._replace(drop=DROP_ALONG_ONE)
        slices = self.slices(which, outer)
        extent = locate(slices, *self.inner_guess(which, outer), precision)
        heaviest = np.full(which.max() + 1, -np.inf)
        np.fmax.at(heaviest, which, extent.log_mass)
        most = np.fmax(SIZES[-1] * np.exp((extent.log_mass - heaviest[which]) / 4), FEWEST_IN_A_SLICE)
        return tabulate(slices, extent.low, extent.high, longest_step=self.inner_step, most=most, precision=precision)

    def outer_table(self, longest_step: Real = np.inf, marginal: LogDensity | None = None) -> DensityGrid:
        if self.known_outer is not None:
            return DensityGrid.points(self.known_outer)
        extent = locate(self.rough_marginal, *self.outer_guess(), self.precision)
        step = np.minimum(self.outer_step(extent), longest_step)
        precision, most = self.precision._replace(roughness=self.precision.outer_roughness), SIZES[-1] // 4
        log_density = marginal or self.marginal
        return tabulate(log_density, extent.low, extent.high, longest_step=step, most=most, precision=precision)

    def ridge(self, which: Index, outer: Array) -> Pair:
        """The inner mode of each slice, and the log density there."""
        return find_mode(self.slices(which, outer), *self.inner_guess(which, outer))

    def peak(self) -> tuple[Array, Array, Array]:
        """The outer and the inner parameter at each density's mode, and the log density there."""
        outer = self.known_outer
        if outer is None:
            outer = find_mode(partial(_profile, self), *self.outer_guess())[0]
        return outer, *self.ridge(np.arange(len(outer)), outer)


def flat(which: Index, outer: Array) -> tuple[Index, Array]:
    """Rows of outer points as a list of slices."""
    return np.repeat(which, outer.shape[1]), outer.reshape(-1)


def _profile(surface: Surface, which: Index, outer: Array) -> Array:
    return surface.ridge(*flat(which, outer))[1].reshape(outer.shape)


@dataclass(frozen=True, eq=False)
class Grid:
    """`outer` has a table for each density, and `inner` has one for each node of `outer`."""

    outer: DensityGrid
    inner: DensityGrid

    @classmethod
    def of(cls, surface: Surface, longest_outer_step: Real = np.inf) -> "Grid":
        """The outer table rests on the mass of each slice, and the slices that were tabulated for that are kept."""
        tried: list[tuple[Index, Array]] = []
        slices: list[DensityGrid] = []

        def marginal(which: Index, points: Array) -> Array:
            tried.append((which, points))
            slices.append(surface.tabulated(*flat(which, points)))
            return slices[-1].log_mass.reshape(points.shape)

        outer = surface.outer_table(longest_outer_step, marginal)
        if not tried:
            return cls(outer, surface.tabulated(outer.runs.owner, outer.nodes))
        first, before = np.zeros(len(outer.runs), dtype=np.intp), 0
        for which, points in tried:  # each table is a stretch of the last row that was tried for it
            cut = np.round(-outer.position(which, points[:, 0]))
            first[which] = before + points.shape[1] * np.arange(len(which)) + cut
            before += points.size
        return cls(outer, DensityGrid.joined(slices).take(first[outer.runs.owner] + outer.runs.rank))

    @property
    def halving_error(self) -> Array:
        """For each density, how much mass would move if every second node of its slices were dropped."""
        odd = self.inner.runs.totals(self.inner.weights * (self.inner.runs.rank % 2))
        return self.outer.runs.totals(self.outer.weights * np.abs(2 * odd - 1))

    @property
    def weights(self) -> Array:
        """The joint weight of every node of `inner`. Those of one density sum to 1."""
        return self.inner.runs.each(self.outer.weights) * np.exp(self.inner.log_weights)
