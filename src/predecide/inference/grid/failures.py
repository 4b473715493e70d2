"""The failures of units in service under a grid, which must be refined until a large fleet cannot see its nodes."""

from dataclasses import replace

import numpy as np

from predecide.core.arrays import Array, Index, Pair, floats
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.law import Law
from predecide.inference.fleets import Fleet, check_size
from predecide.inference.grid.condensing import fewer_ages
from predecide.inference.grid.laws import log_survival
from predecide.inference.grid.likelihood import Likelihood
from predecide.inference.grid.slices import GridNodes
from predecide.numerics.density_grid import FINE
from predecide.numerics.grid import Grid
from predecide.numerics.ragged import RaggedIndex

HEEDED = 1e-9  # the weight from which nodes must lie close enough for their counts to overlap


def failures(family: Likelihood, grid: Grid, ages: Distinct, within: Array) -> Law:
    period = family.each(within)

    def chance(nodes: GridNodes, node: Index, age: Array) -> Array:
        part, which = family.law(nodes.spread[node], nodes.location[node]), nodes.runs.owner[node]
        return -np.expm1(log_survival(family, part, family.origin[which], age, period[which]))

    detail = 2 * family.stretch(grid.outer.nodes[grid.outer.weights > HEEDED]).min()
    fleet = Fleet(family.group, fewer_ages(ages, floats(detail), on_logs=family.on_logs), chance)
    slight = family.precision.slight / np.maximum(fleet.units / 4, 1)  # at a light node, every unit may fail
    nodes = GridNodes.of(family, _fine_enough(family, fleet, grid, slight))
    return fleet.failures(nodes.where(nodes.is_heavy(slight)), family.entries)


def _fine_enough(family: Likelihood, fleet: Fleet, grid: Grid, slight: Array) -> Grid:
    """A grid on which the mean count moves by less than its sd from node to node, and from slice to slice."""
    # A group's own running units tell less than as many failures did, so to a few digits its grid serves as it is.
    is_large = (fleet.units > family.bounded) | (family.precision is FINE or not fleet.ages.n.ndim)
    if not is_large.any():
        return grid

    def moments(grid: Grid) -> Pair:
        nodes = GridNodes.of(family, grid)
        return fleet.moments(nodes, np.flatnonzero(nodes.is_heavy(slight) & is_large[nodes.runs.owner]))

    (mean, variance), inner, outer = moments(grid), grid.inner, grid.outer
    weights = np.where(np.isnan(mean), 0, inner.weights)

    def on_slices(values: Array) -> Array:
        return inner.runs.totals(weights * np.nan_to_num(values)) / inner.runs.totals(weights)

    centre = on_slices(mean)
    across = 1.5 * _strides(
        outer.runs, outer.weights, centre, on_slices(variance + (mean - centre[inner.runs.owner]) ** 2)
    )
    if np.any(across > family.precision.stride):
        grid = Grid.of(family, outer.step / np.maximum(across, 1))
        mean, variance = moments(grid)
    factors = np.maximum(np.ceil(_strides(grid.inner.runs, grid.weights, mean, variance)), 1)
    check_size(np.sum(factors * grid.inner.runs.lengths) * 100)
    return replace(grid, inner=grid.inner.finer(factors))


def _strides(runs: RaggedIndex, weights: Array, mean: Array, variance: Array) -> Array:
    """In each run, the longest move of the mean between neighbours, in sd. Light nodes may move further."""
    stride = np.abs(mean - np.roll(mean, 1)) / np.sqrt(np.maximum(variance, np.roll(variance, 1)) + 0.1)
    heed = np.sqrt(np.log(np.maximum(np.maximum(weights, np.roll(weights, 1)) / HEEDED, 1))) / 4
    return runs.largest(np.where(runs.rank > 0, np.nan_to_num(stride) * heed, 0))
