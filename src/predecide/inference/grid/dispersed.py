"""The posterior of counts whose rows each have a rate of their own, drawn around a common one.

The location is the log or logit of the common rate. The prior is on the root of the dispersion, between 0 and a
ceiling, and its mass may touch either end. So the outer parameter is the logit of that root's share of the ceiling,
with nodes that draw apart on both sides of a first guess.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Pair, Real, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.data.summaries.counted import Counted
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.summary import Pooling
from predecide.distributions.families.discrete import Counting
from predecide.distributions.law import Law
from predecide.distributions.numerical.averaged import WeightedComponents
from predecide.distributions.numerical.averaged_counts import LongCounts
from predecide.distributions.transformed import Transformed
from predecide.inference.grid.density import GridDensity
from predecide.inference.grid.likelihood import Parameters
from predecide.inference.grid.population import FEW_GROUPS, GridBacked
from predecide.inference.grid.slices import GridNodes
from predecide.numerics.density_grid import FINE, MEDIUM, Extent, LogDensity
from predecide.numerics.grid import Grid

BEND = 3.0
LONGEST_STEP = 0.3  # between slices, that the law of a count allows
FAINTEST = 1e-9  # the least dispersion, as a share of the least that the data could show
LIGHTEST = 1e-17  # the weight of a node that no answer needs
MOST_NODES = 1e6  # of one group


def _unbent(spread: Array) -> Array:
    return floats(BEND * np.sinh(spread / BEND))


class DispersedLikelihood(GridDensity):
    """One density for each group. A subclass sets `origin`, and calls `centre_on` with its dispersion's range."""

    bend = BEND

    def __init__(self, summary: Counted) -> None:
        super().__init__(summary.n)
        self.summary = summary
        self.precision = MEDIUM if len(self.group) > FEW_GROUPS else FINE
        self.n, self.events, self.exposure = (
            self.each(total) for total in (summary.n, summary.total(summary.events), summary.total(summary.exposure))
        )

    def centre_on(self, guess: Array, ceiling: Real, finest: Array) -> None:
        """`finest` is about the least dispersion that the data can tell from none."""
        self.ceiling, self.floor = ceiling + 0 * guess, FAINTEST * finest
        self.centre = special.logit(np.sqrt(np.clip(np.fmax(guess, finest) / ceiling, 0, 0.25)))

    def excess(self, variance: Array) -> Array:
        """For each density, Pearson's statistic over its degrees of freedom, less 1. `variance` is of unit exposure."""
        summary = self.summary
        gaps = summary.events - summary.exposure * summary.spread(self.shaped(self.events / self.exposure))
        return floats(self.each(summary.total(gaps**2 / summary.exposure)) / (variance * (self.n - 1)) - 1)

    def root_logit(self, which: Index, spread: Array) -> Array:
        return floats(self.centre[which] + _unbent(spread))

    def dispersion(self, which: Index, spread: Array) -> Array:
        return floats(self.ceiling[which] * special.expit(self.root_logit(which, spread)) ** 2 + self.floor[which])

    @abstractmethod
    def along(self, which: Index, spread: Array) -> LogDensity:
        """The log likelihood less `at_origin`, plus the log prior of the location and the dispersion's root."""

    @abstractmethod
    def doubt(self, which: Index, spread: Array) -> Array:
        """About the sd of the location on these slices."""

    @abstractmethod
    def next_row(self, which: Index, spread: Array, location: Array, exposure: Array) -> Counting:
        """Of one row's count, given the parameters."""

    def next_total(self, which: Index, spread: Array, location: Array, m: Array) -> Counting:
        """Of the total of m."""
        return self.next_row(which, spread, location, m)

    def at_origin(self, which: Index, spread: Array) -> Array:
        """The log likelihood at the pooled rate. `along` takes the rest relative to that, which keeps its digits."""
        summary = self.summary

        def terms(point: Index, row: Index) -> Array:
            law = self.next_row(which[point], spread[point], floats(0), summary.exposure[row])
            return law.log_mass(summary.events[row])

        return self.row_sums(summary, which, terms)

    def slices(self, which: Index, outer: Array) -> LogDensity:
        along, logit = self.along(which, outer), self.root_logit(which, outer)
        slope = special.log_expit(logit) + special.log_expit(-logit) + np.log(np.cosh(outer / BEND))
        constant = self.at_origin(which, outer) + slope

        def density(chosen: Index, inner: Array) -> Array:
            found = along(chosen, _unbent(inner)) + self.log_slope(outer[chosen, None], inner) + constant[chosen, None]
            return np.where(found < np.inf, found, -np.inf)

        return density

    def outer_guess(self) -> Pair:
        reach = np.minimum(60 / np.sqrt(self.n), 11) * np.sqrt(self.precision.drop / FINE.drop)
        return -reach, reach

    def inner_guess(self, which: Index, outer: Array) -> Pair:
        reach = self.coordinate(outer, self.precision.reach * self.doubt(which, outer))
        return -reach, reach

    def outer_step(self, extent: Extent) -> Array:
        return floats(LONGEST_STEP)


def tally(summary: Counted, values: Array, weights: Real) -> Distinct:
    """The distinct values of one figure of the rows in each group, as exact rows, counted with these weights."""
    groups = np.arange(summary.n.size)
    apart = Distinct(values, values, summary.count * weights, summary.owner, summary.n)
    return apart.pooled(Pooling(len(groups), groups, len(groups)))


@dataclass(frozen=True, eq=False)
class Dispersion(Transformed):
    """The dispersion, from the outer parameter."""

    centre: Array
    ceiling: Array
    average: Array
    variance: Array

    def forward(self, x: Array) -> Array:
        return floats(self.ceiling * special.expit(self.centre + _unbent(x)) ** 2)

    def inverse(self, y: Array) -> Array:
        logit = special.logit(np.sqrt(np.clip(y / self.ceiling, 0, 1)))
        return floats(np.clip(BEND * np.arcsinh((logit - self.centre) / BEND), -1e6, 1e6))

    def slope(self, x: Array) -> Array:
        return floats(2 * self.forward(x) * special.expit(-self.centre - _unbent(x)) * np.cosh(x / BEND))

    def mean(self) -> Array:
        return self.average

    def var(self) -> Array:
        return self.variance


class DispersedPopulation(GridBacked):
    family: DispersedLikelihood
    highest_order: ClassVar[float] = np.inf  # of the moments of a count

    @abstractmethod
    def rate(self) -> Law: ...

    def parameters(self) -> Parameters:
        return {"rate": self.rate, "dispersion": self.dispersion}

    def dispersion(self) -> Law:
        family, outer = self.family, self.slices.outer
        values = family.dispersion(outer.runs.owner, outer.nodes)
        mean = outer.runs.totals(outer.weights * values)
        variance = outer.runs.totals(outer.weights * (values - mean[outer.runs.owner]) ** 2)
        return Dispersion(
            self.log_spread("dispersion"), *map(family.shaped, (family.centre, family.ceiling, mean, variance))
        )

    @cached_property
    def _next(self) -> Law:
        return self.total(floats(1))

    def predictive(self) -> Law:
        return self._next

    @ignore_float_errors
    def total(self, m: Array) -> Law:
        """Every pair of a group and a size gets its own run of nodes."""
        entries, sizes = np.broadcast_arrays(self.family.entries, m)
        live = ~np.isnan(entries)
        which, sizes = entries[live].astype(np.intp), sizes[live]
        largest = np.zeros(len(self.family.n))
        np.maximum.at(largest, which, sizes)
        nodes = self._nodes_for(largest)
        runs, node = nodes.runs.gathered(which)
        asked = runs.owner
        parts = self.family.next_total(which[asked], nodes.spread[node], nodes.location[node], sizes[asked])
        weights = nodes.weights[node]
        mean = runs.totals(weights * parts.mean())
        sd = np.sqrt(runs.totals(weights * (parts.var() + (parts.mean() - mean[asked]) ** 2)))
        placed = np.full((3, *live.shape), np.nan)
        placed[:, live] = np.arange(len(which)), mean, sd
        places, centre, width = map(floats, placed)
        components = WeightedComponents(runs, weights, parts)
        return LongCounts(places, centre, width, floats(self.highest_order), components, self.most(m))

    def most(self, m: Array) -> Array:
        """The greatest that a total of m can be."""
        return floats(np.inf)

    def _nodes_for(self, m: Array) -> GridNodes:
        """So close along each slice that the mean of a total moves by less than its sd from one to the next."""
        family, grid = self.family, self.slices.grid
        which, spread, (mean, sd) = grid.outer.runs.owner, grid.outer.nodes, grid.inner.mean_and_sd
        moves = []
        for at in (mean - 2 * sd, mean + 2 * sd):
            here, there = (family.next_total(which, spread, _unbent(at + ahead), m[which]) for ahead in (0, sd / 100))
            moves.append((there.mean() - here.mean()) / np.sqrt(here.var()) * grid.inner.step * 100 / sd)
        factors = np.where(grid.outer.weights > 1e-12, np.fmax(np.ceil(np.fmax(*moves)), 1), 1)
        if np.max(grid.outer.runs.totals(factors * grid.inner.runs.lengths)) > MOST_NODES:
            raise InputError(
                "That total is so much larger than the data that it is all but m times the rate. "
                'Ask about posterior("rate") instead.'
            )
        outer, inner = grid.outer, grid.inner.finer(factors)
        # Interpolation needs slices closer than a sum does.
        unevenness = np.abs(outer.runs.totals(outer.weights * (-1) ** outer.runs.rank))
        thinned = outer.thinned((2 * outer.step <= LONGEST_STEP) & (unevenness < 1e-10))
        return GridNodes.of(family, Grid(thinned, inner), LIGHTEST)
