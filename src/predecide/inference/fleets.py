"""How many units in service fail in the coming period.

Given the parameters that is a sum of binomials, one for each age. The sum is formed at each node and only then
averaged: averaging the chances first would lose the doubt that all units share.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Index, Pair, Real, floats, ignore_float_errors, with_fields
from predecide.core.errors import InputError
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families.discrete import Binomial, Counting
from predecide.distributions.families.listed import Listed
from predecide.distributions.law import Law
from predecide.distributions.numerical.averaged import WeightedComponents, by_entry
from predecide.inference.family import Family, Theta
from predecide.inference.node_population import life_left
from predecide.inference.nodes import Nodes
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.threads import blocks

FEW_UNITS = 100  # whose failures are added up one by one
MOST_FLEETS = 200
MOST_TERMS = 2e9
BLOCK = 2**20


class Masses:
    """For each entry, the masses of the counts from 0 up."""

    def __init__(self, runs: RaggedIndex, masses: Array) -> None:
        self.runs, self.masses = runs, masses / runs.totals(masses)[runs.owner]
        self.mean = runs.totals(self.masses * runs.rank)
        self.variance = runs.totals(self.masses * (runs.rank - self.mean[runs.owner]) ** 2)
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
    table: Masses

    def support(self) -> tuple[Real, Real]:
        return 0, self.units

    def mean(self) -> Array:
        return by_entry(self.table.mean.take, self.places)

    def var(self) -> Array:
        return by_entry(self.table.variance.take, self.places)

    def rough_location_scale(self) -> Pair:
        return self.mean(), np.sqrt(self.var())

    def tails_at(self, k: Array) -> Pair:
        below, above = by_entry(lambda *at: self.table.tails[self.table.place(*at)], self.places, k)
        return below, above

    def log_mass(self, k: Array) -> Array:
        return np.log(by_entry(lambda *at: self.table.masses[self.table.place(*at)], self.places, k))


@dataclass(frozen=True, eq=False)
class Fleet:
    """Units by age, in a run for each group or in one run that serves all.

    `group` has the group of each run of nodes. chance(nodes, places among them, ages) is of failing in the period.
    """

    group: Index
    ages: Distinct
    chance: Callable[[Any, Index, Array], Array]

    def run_of(self, which: Index) -> Index:
        return self.group[which] if self.ages.n.ndim else np.zeros_like(which)

    @property
    def units(self) -> Array:
        """For each run of nodes."""
        return floats(self.ages.n.reshape(-1)[self.run_of(np.arange(len(self.group)))])

    def over_ages(self, nodes: WeightedComponents, chosen: Index, term: Callable[[Array], Array], size: int) -> Array:
        """For each chosen node, the sum over its units of `size` figures of a unit's chance to fail."""

        def terms(point: Index, row: Index) -> Array:
            return self.ages.count[row, None] * term(self.chance(nodes, chosen[point], self.ages.low[row])[:, None])

        return RaggedIndex(self.ages.lengths).sums(self.run_of(nodes.runs.owner[chosen]), terms, (size,))

    def moments(self, nodes: WeightedComponents, chosen: Index) -> Pair:
        """The mean and variance of the count at each chosen node, and nan at the others."""
        found = np.full((2, len(nodes.weights)), np.nan)
        found[:, chosen] = self.over_ages(nodes, chosen, lambda fail: np.hstack([fail, fail * (1 - fail)]), 2).T
        return found[0], found[1]

    def failures(self, nodes: WeightedComponents, places: Array) -> Law:
        units = self.units
        runs, of_large = RaggedIndex(units.astype(np.intp) + 2), floats(0)
        if units.max() > FEW_UNITS:
            runs, of_large = _by_transform(self, nodes, units)
        table = Masses(runs, of_large + _unit_by_unit(self, nodes, units, runs))
        return Failures(places, by_entry(units.take, places), table)


@ignore_float_errors
def failures_at_nodes(family: Family, posterior: Nodes, ages: Distinct, within: Array) -> Law:
    """For positive values from any family. `ages` has exact rows, for each group or for all."""
    places = posterior.places.reshape(-1)
    group = np.argsort(places)[: np.count_nonzero(~np.isnan(places))]
    period = np.broadcast_to(within, posterior.places.shape).reshape(-1)[group]

    def chance(nodes: WeightedComponents, node: Index, age: Array) -> Array:
        return np.fmin(life_left(family, nodes.parts_at(node), age).cdf(period[nodes.runs.owner[node]]), 1)

    return Fleet(group, ages, chance).failures(posterior.components, posterior.places)


def check_size(terms: np.number) -> None:
    if terms > MOST_TERMS:
        raise InputError(
            f"The failures of so many units need {terms:.2g} terms, and the limit is {MOST_TERMS:.2g}. "
            "Round the ages, or ask about fewer groups or a part of the fleet."
        )


def _convolved(chances: Iterable[Array], units: int, nodes: int) -> Array:
    """The masses of the counts, on the first axis, from each unit's chance to fail at each node."""
    masses = np.zeros((units + 1, nodes))
    masses[0] = 1
    for seen, chance in enumerate(chances, 1):
        moved = masses[:seen] * chance
        masses[:seen] -= moved
        masses[1 : seen + 1] += moved
    return masses


def _unit_by_unit(fleet: Fleet, nodes: WeightedComponents, units: Array, runs: RaggedIndex) -> Array:
    """The masses of the fleets that have few units, in these runs."""
    few = fleet.ages.where(fleet.ages.spread(fleet.ages.n) <= FEW_UNITS)
    ages, sizes = np.repeat(few.low, few.count.astype(np.intp)), units.astype(np.intp)
    first, owner = RaggedIndex(np.nan_to_num(few.n).reshape(-1).astype(np.intp)).starts, nodes.runs.owner
    masses = np.zeros(runs.lengths.sum())
    for size in np.unique(sizes[sizes <= FEW_UNITS]):
        alike = np.flatnonzero((sizes == size)[owner])
        for chosen in (alike[block] for block in blocks(len(alike), 2**15 // (size + 1))):
            own = ages[first[fleet.run_of(owner[chosen])] + np.arange(size)[:, None]]
            found = _convolved(fleet.chance(nodes, chosen, own), size, len(chosen)) * nodes.weights[chosen]
            which, starts = np.unique(owner[chosen], return_index=True)
            masses[runs.starts[which] + np.arange(size + 1)[:, None]] += np.add.reduceat(found, starts, axis=1)
    return masses


def _by_transform(fleet: Fleet, nodes: WeightedComponents, units: Array) -> tuple[RaggedIndex, Array]:
    """Each node's masses, on a window round its mean, come from its characteristic function.

    A fleet of few units gets a run of zeros.
    """
    which = nodes.runs.owner
    mean, variance = fleet.moments(nodes, np.flatnonzero(is_large := units[which] > FEW_UNITS))
    reach = 7.5 * np.sqrt(variance) + 10 * np.minimum(variance, 1) ** 0.1 + 1
    first, last = np.fmax(np.floor(mean - reach), 0), np.fmin(np.ceil(mean + reach), units[which])
    windows = is_large * (2 ** np.ceil(np.log2(last - first + 1))).astype(np.intp)
    runs = RaggedIndex(nodes.runs.largest(last).astype(np.intp) + 2)
    ages = fleet.ages.lengths[fleet.run_of(which)]
    check_size(np.sum(windows + np.minimum(windows // 2, 40) * ages) + 20 * runs.lengths.sum())
    masses = np.zeros(runs.lengths.sum())
    for window in np.unique(windows[is_large]):
        alike = np.flatnonzero(windows == window)
        for chosen in (alike[block] for block in blocks(len(alike), max(1, BLOCK // window))):
            found = _windowed(fleet, nodes, chosen, window, first[chosen], variance[chosen].min())
            counts = first[chosen, None] + np.arange(window)
            inside = counts <= last[chosen, None]
            places = (runs.starts[which[chosen], None] + counts.astype(np.intp))[inside]
            np.add.at(masses, places, (nodes.weights[chosen, None] * found)[inside])
    return runs, np.maximum(masses, 0)


def _windowed(
    fleet: Fleet, nodes: WeightedComponents, chosen: Index, window: int, first: Array, least_variance: float
) -> Array:
    """The masses of `window` counts from `first` on, for each chosen node."""
    angles = 2 * np.pi * np.fft.rfftfreq(window)
    angles = angles[least_variance * (1 - np.cos(angles)) < 35]  # at the others the function has vanished

    def log_parts(fail: Array) -> Array:
        keep = 1 - fail
        size = 0.5 * np.log1p(-np.minimum(4 * fail * keep * np.sin(angles / 2) ** 2, 1))
        return np.hstack([size, np.arctan2(fail * np.sin(angles), keep + fail * np.cos(angles))])

    size, phase = np.hsplit(fleet.over_ages(nodes, chosen, log_parts, 2 * len(angles)), 2)
    return np.fft.irfft(np.exp(size) * np.exp(1j * (first[:, None] * angles - phase)), window)


def fleet_failures(
    family: Family, nodes_of: Callable[[slice], tuple[Theta, Array]], ages: Array, counts: Array, within: float
) -> Law:
    """For units that each have parameters of their own. A large sum is the binomial with its mean and variance.

    `nodes_of` gives the parameters of some of the kinds of unit, and the nodes' weights, which all kinds share.
    """
    units, weights = int(counts.sum()), nodes_of(slice(1))[1]

    def chances(kinds: slice) -> Array:
        return np.nan_to_num(life_left(family, nodes_of(kinds)[0], ages[kinds, None]).cdf(within))

    if units <= FEW_UNITS:
        each = np.repeat(chances(slice(None)), counts.astype(int), axis=0)
        return Listed(_convolved(each, units, len(weights)) @ weights, floats(units))
    mean, squares = floats(0), floats(0)
    for kinds in blocks(len(ages), 32):
        some = chances(kinds)
        mean, squares = mean + counts[kinds] @ some, squares + counts[kinds] @ some**2
    trials = np.clip(np.ceil(np.nan_to_num(mean**2 / squares, nan=units) - 1e-9), 1, units)
    nodes = Nodes.of_table(floats(0), [trials[:, None], np.minimum(mean / trials, 1)[:, None]], weights[:, None])
    return with_fields(nodes.mixture(lambda at: Binomial(at[0], at[1], 1 - at[1])), most=floats(units))
