"""A posterior as the law of the spread, and on each slice through it the law of the location."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, Real, floats
from predecide.distributions.families.continuous import Normal
from predecide.distributions.families.on_logs import LogGamma
from predecide.distributions.numerical.averaged import WeightedComponents
from predecide.inference.grid.density import GridDensity
from predecide.inference.grid.rates import Conjugate, RateLikelihood
from predecide.numerics.density_grid import COARSE, DensityGrid
from predecide.numerics.grid import Grid
from predecide.numerics.ragged import NEIGHBOURS, RaggedIndex, Stencil
from predecide.numerics.special import normal_score


class Slices(ABC):
    def __init__(self, family: GridDensity) -> None:
        self.family = family
        self.negligible = family.precision.faintest / 40  # the weight of a node that no answer needs
        self._meshes: dict[float, GridNodes] = {}

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.family)

    @cached_property
    def outer(self) -> DensityGrid:
        return self.grid.outer

    @cached_property
    def nodes(self) -> "GridNodes":
        return GridNodes.of(self.family, self.grid, self.negligible if self.family.known_outer is None else 0)

    def mesh(self, factor: float) -> "GridNodes":
        """Of the spread and the location themselves, on a grid this many times finer in both. It may be under 1."""
        if factor not in self._meshes:
            grid = self.grid if factor <= 1 else Grid.of(self.family, self.grid.outer.step / factor)
            outer = grid.outer.thinned(np.full(len(grid.outer.runs), factor < 1))
            self._meshes[factor] = GridNodes.of(self.family, Grid(outer, grid.inner.finer(factor)), self.negligible)
        return self._meshes[factor]

    @abstractmethod
    def score(self, place: Stencil, spread: Array, location: Array) -> Array:
        """The normal score of a location, on the slice at `spread`, which `place` finds among the outer nodes."""

    def noise(self) -> Array:
        """For each density, about the error that interpolation between slices leaves in a chance."""
        return np.zeros(len(self.outer.runs))

    @abstractmethod
    def near(self, node: Index, steps: Array) -> Array:
        """The location about this many sd from the middle of the slices at these nodes."""

    @abstractmethod
    def locations(self, offset: Callable[[Array], Array], sign: float) -> WeightedComponents:
        """Of sign·(location + offset(spread)), fit for moments only."""

    @cached_property
    def probes(self) -> Pair:
        """Five spreads and locations for each density: its middle, then a step each way along a slice and across."""
        outer, every = self.outer, np.arange(len(self.outer.runs))
        mean, sd = outer.mean_and_sd
        position = outer.position(every, mean + sd * floats([[0], [0], [0], [-1], [1]]))
        node = outer.runs.starts + np.clip(np.round(position).astype(np.intp), 0, outer.runs.lengths - 1)
        return outer.nodes[node], self.near(node, floats([[0], [-1], [1], [0], [0]]))


def probed(values: Array) -> Pair:
    """A rough centre and width of a function of the parameters, from its values at the probes."""
    gaps = np.abs(values[1:] - values[0])
    return values[0], np.hypot(gaps[:2].max(axis=0), gaps[2:].max(axis=0))


class TabulatedSlices(Slices):
    @cached_property
    def _standard(self) -> Pair:
        """Each slice's mean in its own sd, and the log of that sd. Both are smooth from slice to slice."""
        mean, sd = self.grid.inner.mean_and_sd
        return mean / sd, np.log(sd)

    def score(self, place: Stencil, spread: Array, location: Array) -> Array:
        lead, log_sd = self._standard
        steps = self.family.coordinate(spread, location) / np.exp(place.of(log_sd)) - place.of(lead)
        steps, (mean, sd) = np.clip(steps, -1e6, 1e6), self.grid.inner.mean_and_sd
        if self.family.precision is COARSE and len(place.weights) > 1:  # standard slices are nearly alike
            position = floats(sum(step * weight for step, weight in enumerate(place.weights)))
            cell = np.clip(position, 0, NEIGHBOURS - 2).astype(np.intp)
            place = Stencil(place.first + cell, (floats(cell + 1 - position), floats(position - cell)))
        return place.blend(lambda node: self.grid.inner.score(node, mean[node] + sd[node] * steps))

    def noise(self) -> Array:
        """It matters only if slices have several humps, which move from one slice to the next."""
        inner, runs = self.grid.inner, self.outer.runs
        mean, sd = inner.mean_and_sd
        chances = special.ndtr(inner.score(np.arange(len(mean)), mean + sd * np.linspace(-2, 2, 9)[:, None]))
        rough = np.pad(np.abs(np.diff(chances, NEIGHBOURS)).max(axis=0), NEIGHBOURS // 2)
        inside = np.minimum(runs.rank, runs.lengths[runs.owner] - 1 - runs.rank) >= NEIGHBOURS // 2
        return runs.totals(self.outer.weights * rough * inside) / 1000 if inside.any() else super().noise()

    def near(self, node: Index, steps: Array) -> Array:
        mean, sd = self.grid.inner.mean_and_sd
        return self.family.location(self.outer.nodes[node], mean[node] + sd[node] * steps)

    def locations(self, offset: Callable[[Array], Array], sign: float) -> WeightedComponents:
        values = sign * (self.nodes.location + offset(self.nodes.spread))
        return WeightedComponents(self.nodes.runs, self.nodes.weights, Normal(values, floats(0)))


class GridNodes(WeightedComponents):
    """The nodes of a grid that have some weight, in a run for each density."""

    def __init__(self, runs: RaggedIndex, weights: Array, spread: Array, location: Array) -> None:
        super().__init__(runs, weights, (spread, location))
        self.spread, self.location = spread, location

    @classmethod
    def of(cls, family: GridDensity, grid: Grid, least: float = -np.inf) -> "GridNodes":
        """Those whose weight is over `least`."""
        weights, inner = grid.weights, grid.inner
        kept = np.flatnonzero(weights > least)
        on_slice = np.searchsorted(inner.runs.starts, kept, "right") - 1
        spread, position = grid.outer.nodes[on_slice], floats(kept - inner.runs.starts[on_slice])
        runs = RaggedIndex(np.bincount(grid.outer.runs.owner[on_slice], minlength=len(grid.outer.runs)))
        weights = weights[kept]
        weights /= runs.each(runs.totals(weights))
        return cls(runs, weights, spread, family.location(spread, inner.at(on_slice, position)))

    def is_heavy(self, share: Real) -> Mask:
        """Which nodes have over this share of the weight of their density's heaviest."""
        return np.asarray(self.weights > self.runs.each(share * self.runs.largest(self.weights)))

    def where(self, kept: Mask) -> "GridNodes":
        if kept.all():
            return self
        places = np.flatnonzero(kept)
        runs = RaggedIndex(np.diff(np.searchsorted(places, self.runs.starts), append=len(places)))
        weights = self.weights[places]
        return GridNodes(runs, weights / runs.each(runs.totals(weights)), self.spread[places], self.location[places])


class ConjugateSlices(Slices):
    family: RateLikelihood

    @cached_property
    def outer(self) -> DensityGrid:
        return self.family.outer_table()

    @cached_property
    def grid(self) -> Grid:
        """For the questions that need nodes after all."""
        return Grid(self.outer, self.family.tabulated(self.outer.runs.owner, self.outer.nodes))

    @cached_property
    def at_nodes(self) -> Conjugate:
        return self.family.conjugate(self.outer.runs.owner, self.outer.nodes)

    @cached_property
    def _log_alpha(self) -> Array:
        return np.log(self.at_nodes.alpha)

    def score(self, place: Stencil, spread: Array, location: Array) -> Array:
        rate = LogGamma(np.exp(place.of(self._log_alpha)), floats(0), floats(1))
        return -normal_score(*rate.tails(place.of(self.at_nodes.mode) - location / self.family.scale(spread)))

    def near(self, node: Index, steps: Array) -> Array:
        rate = LogGamma(self.at_nodes.alpha[node], floats(0), floats(1))
        return self.family.scale(self.outer.nodes[node]) * (self.at_nodes.mode[node] - rate.at_score(-steps))

    @cached_property
    def values(self) -> WeightedComponents:
        """Of the next scaled value."""
        return WeightedComponents(
            self.outer.runs, self.outer.weights, self.family.next_value(self.outer.nodes, self.at_nodes)
        )

    def locations(self, offset: Callable[[Array], Array], sign: float) -> WeightedComponents:
        scale = self.family.scale(self.outer.nodes)
        middle = scale * self.at_nodes.mode + offset(self.outer.nodes)
        return WeightedComponents(
            self.outer.runs, self.outer.weights, LogGamma(self.at_nodes.alpha, sign * middle, -sign * scale)
        )
