"""How many units in service fail in the coming period.

Given the parameters that is a sum of binomials, one for each age. The sum is formed at each node and only then
averaged: averaging the chances first would lose the doubt that all units share.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from predecide.core.arrays import Array, Index, Pair, Real, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families.discrete import Counting
from predecide.distributions.law import Law
from predecide.distributions.numerical.averaged import WeightedComponents, by_entry
from predecide.inference.family import Family
from predecide.inference.grid.condensing import condensed
from predecide.inference.grid.laws import log_survival
from predecide.inference.grid.likelihood import Likelihood
from predecide.inference.grid.population import GridPopulation
from predecide.inference.grid.slices import GridNodes
from predecide.inference.nodes import Nodes
from predecide.numerics.grid import Grid
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.special import mass_between
from predecide.numerics.threads import blocks

Weighted: TypeAlias = GridNodes | WeightedComponents

NEGLIGIBLE = 1e-14  # the weight of a node that is left out
HEEDED = 1e-9  # the weight from which nodes must lie close enough for their counts to overlap
MOST_TERMS = 2e9
BLOCK = 2**20


class Masses:
    """For each entry, the masses of the counts from 0 up."""

    def __init__(self, runs: RaggedIndex, masses: Array) -> None:
        self.runs, self.masses = runs, masses / runs.totals(masses)[runs.owner]
        self.tails = np.zeros((len(masses), 2))
        for table in runs.tables():
            self.tails[table, 0] = np.minimum(np.cumsum(self.masses[table], axis=1), 1)
            self.tails[table[:, :-1], 1] = np.minimum(np.cumsum(self.masses[table[:, :0:-1]], axis=1)[:, ::-1], 1)

    def place(self, which: Index, count: Array) -> Index:
        """Each run ends in a mass of 0, which stands for all higher counts."""
        return self.runs.starts[which] + np.clip(count, 0, self.runs.lengths[which] - 1).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Failures(Counting):
    places: Array
    units: Array
    average: Array
    variance: Array
    table: Masses

    def support(self) -> tuple[Real, Real]:
        return 0, self.units

    def mean(self) -> Array:
        return self.average

    def var(self) -> Array:
        return self.variance

    def rough_location_scale(self) -> Pair:
        return self.average, np.sqrt(self.variance)

    def tails_at(self, k: Array) -> Pair:
        below, above = by_entry(lambda *at: self.table.tails[self.table.place(*at)], self.places, k)
        return below, above

    def log_mass(self, k: Array) -> Array:
        return np.log(by_entry(lambda *at: self.table.masses[self.table.place(*at)], self.places, k))


@dataclass(frozen=True, eq=False)
class Fleet:
    """Units by age, in a run for each group or in one run that serves all.

    `group` has the group of each run of nodes. log_survival(nodes, places among them, ages) is over the coming period.
    """

    group: Index
    ages: Distinct
    log_survival: Callable[[Any, Index, Array], Array]

    def run_of(self, which: Index) -> Index:
        return self.group[which] if self.ages.n.ndim else np.zeros_like(which)

    def over_ages(self, nodes: Weighted, chosen: Index, term: Callable[[Array], Array], size: int) -> Array:
        """For each chosen node, the sum over its units of `size` figures of a unit's log chance to survive."""

        def terms(point: Index, row: Index) -> Array:
            log_chance = self.log_survival(nodes, chosen[point], self.ages.low[row])
            return self.ages.count[row, None] * term(log_chance[:, None])

        return RaggedIndex(self.ages.lengths).sums(self.run_of(nodes.runs.owner[chosen]), terms, (size,))

    def moments(self, nodes: Weighted) -> Pair:
        """The mean and variance of the count at each node."""
        every = np.arange(len(nodes.weights))
        mean, variance = self.over_ages(nodes, every, lambda kept: -np.expm1(kept) * np.exp(kept) ** [0, 1], 2).T
        return mean, variance


@ignore_float_errors
def failures(posterior: GridPopulation, ages: Distinct, within: Array) -> Law:
    """`ages` has exact rows, for each group or for all."""
    family = posterior.family
    period = family.each(within)

    def survival(nodes: GridNodes, node: Index, age: Array) -> Array:
        part, which = family.law(nodes.spread[node], nodes.location[node]), nodes.runs.owner[node]
        return log_survival(family, part, family.origin[which], age, period[which])

    fleet = Fleet(family.group, _condensed_ages(posterior, ages), survival)
    nodes = GridNodes.of(family, _fine_enough(family, fleet, posterior.tabulated.grid), NEGLIGIBLE)
    return _counted(fleet, nodes, family.entries)


@ignore_float_errors
def failures_at_nodes(family: Family, posterior: Nodes, ages: Distinct, within: Array) -> Law:
    """The same for positive values from any family, whose nodes are in the order of their groups."""
    group = np.flatnonzero(~np.isnan(posterior.places))
    period = np.broadcast_to(within, posterior.places.shape).reshape(-1)[group]

    def survival(nodes: WeightedComponents, node: Index, age: Array) -> Array:
        law = family.law(nodes.parts_at(node), floats(1))
        now, then = law.tails(age), law.tails(age + period[nodes.runs.owner[node]])
        return np.log1p(-np.fmin(mass_between(now, then) / now[1], 1))

    return _counted(
        Fleet(group, _fewer_ages(ages, floats(0.5), on_logs=True), survival), posterior.components, posterior.places
    )


def _counted(fleet: Fleet, nodes: Weighted, places: Array) -> Law:
    mean, variance = fleet.moments(nodes)
    units = fleet.ages.n.reshape(-1)[fleet.run_of(np.arange(len(nodes.runs)))]
    average = nodes.runs.totals(nodes.weights * mean)
    scatter = nodes.runs.totals(nodes.weights * (variance + (mean - average[nodes.runs.owner]) ** 2))
    entry = np.nan_to_num(places).astype(np.intp)
    units_of, average, scatter = (floats(each[entry] + 0 * places) for each in (units, average, scatter))
    return Failures(places, units_of, average, scatter, _mixed(fleet, nodes, mean, variance, units))


def _condensed_ages(posterior: GridPopulation, ages: Distinct) -> Distinct:
    family, outer = posterior.family, posterior.tabulated.outer
    detail = 2 * family.stretch(outer.nodes[outer.weights > HEEDED]).min()
    return _fewer_ages(ages, floats(detail), on_logs=family.on_logs)


def _fewer_ages(ages: Distinct, detail: Array, *, on_logs: bool) -> Distinct:
    scaled = np.maximum(np.log(ages.low) if on_logs else ages.low, -1e3)
    fewer = condensed(replace(ages, low=scaled, high=scaled), detail)
    if len(fewer.low) == len(ages.low):
        return ages
    return replace(fewer, low=np.exp(fewer.low)) if on_logs else fewer


def _fine_enough(family: Likelihood, fleet: Fleet, grid: Grid) -> Grid:
    """A grid on which the mean count moves by less than its sd from node to node, and from slice to slice."""
    nodes = GridNodes.of(family, grid, -1)
    mean, variance = fleet.moments(nodes)
    inner, outer = grid.inner, grid.outer
    slice_mean = inner.runs.totals(inner.weights * mean)
    slice_variance = inner.runs.totals(inner.weights * (variance + (mean - slice_mean[inner.runs.owner]) ** 2))
    across = 1.5 * _strides(outer.runs, outer.weights, slice_mean, slice_variance)
    if np.any(across > 1):
        grid = Grid.of(family, outer.step / np.maximum(across, 1))
        nodes = GridNodes.of(family, grid, -1)
        mean, variance = fleet.moments(nodes)
    factors = np.maximum(np.ceil(_strides(grid.inner.runs, nodes.weights, mean, variance)), 1)
    _check_size(np.sum(factors * grid.inner.runs.lengths) * 100)
    return replace(grid, inner=grid.inner.finer(factors))


def _strides(runs: RaggedIndex, weights: Array, mean: Array, variance: Array) -> Array:
    """In each run, the longest move of the mean between neighbours, in sd. Light nodes may move further."""
    stride = np.abs(mean - np.roll(mean, 1)) / np.sqrt(np.maximum(variance, np.roll(variance, 1)) + 0.1)
    heed = np.sqrt(np.log(np.maximum(np.maximum(weights, np.roll(weights, 1)) / HEEDED, 1))) / 4
    return runs.largest(np.where(runs.rank > 0, stride * heed, 0))


def _check_size(terms: np.number) -> None:
    if terms > MOST_TERMS:
        raise InputError(
            f"The failures of so many units need {terms:.2g} terms, and the limit is {MOST_TERMS:.2g}. "
            "Round the ages, or ask about fewer groups or a part of the fleet."
        )


def _mixed(fleet: Fleet, nodes: Weighted, mean: Array, variance: Array, units: Array) -> Masses:
    """Each node's masses, on a window round its mean, come from its characteristic function."""
    which = nodes.runs.owner
    reach = 7.5 * np.sqrt(variance) + 10 * np.minimum(variance, 1) ** 0.1 + 1
    first, last = np.maximum(np.floor(mean - reach), 0), np.minimum(np.ceil(mean + reach), units[which])
    windows = (2 ** np.ceil(np.log2(last - first + 1))).astype(np.intp)
    runs = RaggedIndex(nodes.runs.largest(last).astype(np.intp) + 2)
    ages = fleet.ages.lengths[fleet.run_of(which)]
    _check_size(np.sum(windows + np.minimum(windows // 2, 40) * ages) + 20 * runs.lengths.sum())
    masses = np.zeros(runs.lengths.sum())
    for window in np.unique(windows):
        alike = np.flatnonzero(windows == window)
        for chosen in (alike[block] for block in blocks(len(alike), max(1, BLOCK // window))):
            found = _windowed(fleet, nodes, chosen, window, first[chosen], variance[chosen].min())
            counts = first[chosen, None] + np.arange(window)
            inside = counts <= last[chosen, None]
            places = (runs.starts[which[chosen], None] + counts.astype(np.intp))[inside]
            np.add.at(masses, places, (nodes.weights[chosen, None] * found)[inside])
    return Masses(runs, np.maximum(masses, 0))


def _windowed(fleet: Fleet, nodes: Weighted, chosen: Index, window: int, first: Array, least_variance: float) -> Array:
    """The masses of `window` counts from `first` on, for each chosen node."""
    angles = 2 * np.pi * np.fft.rfftfreq(window)
    angles = angles[least_variance * (1 - np.cos(angles)) < 35]  # at the others the function has vanished

    def log_parts(log_kept: Array) -> Array:
        fail, keep = -np.expm1(log_kept), np.exp(log_kept)
        size = 0.5 * np.log1p(-np.minimum(4 * fail * keep * np.sin(angles / 2) ** 2, 1))
        return np.hstack([size, np.arctan2(fail * np.sin(angles), keep + fail * np.cos(angles))])

    size, phase = np.hsplit(fleet.over_ages(nodes, chosen, log_parts, 2 * len(angles)), 2)
    return np.fft.irfft(np.exp(size) * np.exp(1j * (first[:, None] * angles - phase)), window)
