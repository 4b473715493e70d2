"""The posterior of a family that has no closed form for these data."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from predecide.core.arrays import Array, Real, arrays_in, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import Normal
from predecide.distributions.families.on_logs import LogLomax
from predecide.distributions.fractions.requirements import Content, CoverageRequirement
from predecide.distributions.law import Law
from predecide.distributions.numerical.averaged import Averaged, WeightedComponents
from predecide.distributions.transformed import Exp, Shifted
from predecide.inference.family import Family
from predecide.inference.grid.density import GridDensity
from predecide.inference.grid.failures import failures
from predecide.inference.grid.fractions import ValueShare
from predecide.inference.grid.laws import LocationLaw, LogRemaining, SpreadLaw
from predecide.inference.grid.likelihood import Likelihood, Parameters
from predecide.inference.grid.rates import RateLikelihood
from predecide.inference.grid.slices import ConjugateSlices, GridNodes, Slices, TabulatedSlices, probed
from predecide.inference.node_population import NodePopulation, SettingsAtNodes
from predecide.inference.nodes import Nodes
from predecide.inference.population import Population
from predecide.numerics.density_grid import COARSE, FINE

FEW_GROUPS = 200  # past which grids may have fewer digits
LOG_OF_DOUBLES = (-745.0, 710.0)

P = TypeVar("P", bound=Population)


def fraction_on_logs(
    fraction: Callable[[Array | None, Array | None], Law], sure: Array, above: Array | None, below: Array | None
) -> Law:
    """The fraction of positive values in a range, from that of their logs. `sure` is 1 for each group."""
    if below is not None and np.all(below <= 0):
        return Known(0 * sure * below)
    if above is not None and np.all(above <= 0):
        nothing = 0 * above
        if below is None:
            return Known(sure + nothing)
        above, below = None, below + nothing
    low, high = (None if x is None else np.clip(np.log(np.maximum(x, 0)), *LOG_OF_DOUBLES) for x in (above, below))
    return fraction(low, high if low is None or high is None else np.maximum(high, low + 1e-12 * (high == low)))


class GridBacked(Population):
    """The laws of a family's two parameters. The grid is laid on first use."""

    def __init__(self, family: GridDensity, of_rows: Family | None = None) -> None:
        self.family, self.of_rows = family, of_rows
        self.origin = family.shaped(family.origin)
        self.slices: Slices = TabulatedSlices(family)

    @cached_property
    @ignore_float_errors
    def nodes(self) -> Nodes:
        return self._in_parameters(self.slices.nodes)

    def _in_parameters(self, grid: GridNodes) -> Nodes:
        theta = self.family.theta(grid.runs.owner, grid.spread, grid.location)
        return Nodes(self.family.entries, WeightedComponents(grid.runs, grid.weights, theta))

    @cached_property
    def _general(self) -> Population:
        return self._at(self.nodes)

    def _at(self, nodes: Nodes) -> Population:
        if self.of_rows is None:
            raise InputError("This question has no answer under a range of shapes. Give one shape, or none.")
        if all(each.size == 1 for each in arrays_in(self.of_rows)):
            return NodePopulation(self.of_rows, nodes)
        own = nodes.components
        settings = (self.family.each(each)[own.runs.owner] for each in arrays_in(self.of_rows))
        components = WeightedComponents(own.runs, own.weights, (*own.parts, *settings))
        return NodePopulation(SettingsAtNodes(self.of_rows), Nodes(nodes.places, components))

    def law_of(self, figure: Callable[..., Array], link: str, *arguments: Array) -> Law:
        return self._general.law_of(figure, link, *arguments)

    def mean_of(self, figures: Callable[..., Array], *arguments: Array, size: int) -> Array:
        """Such figures are smooth in the parameters, so every second node each way of a fine grid is enough."""
        mesh = self.slices.mesh(0.5) if self.family.precision is FINE else self.slices.nodes
        nodes = self._in_parameters(mesh.where(mesh.is_heavy(self.family.slight())))
        return self._at(nodes).mean_of(figures, *arguments, size=size)

    def _tabled(self, centre: Array, width: Array, highest_order: Real = np.inf) -> tuple[Array, Array, Array, Array]:
        family = self.family
        return family.entries, family.shaped(centre), family.shaped(width), family.shaped(highest_order)

    def exp(self, law: Law, lowest_order: Real, highest_order: Real) -> Law:
        """A positive quantity from its logarithm, given the orders between which its moments are finite."""
        return Exp(law, self.family.shaped(lowest_order), self.family.shaped(highest_order))

    @ignore_float_errors
    def parameter(self, name: str) -> Law:
        return super().parameter(name)

    def location(
        self, *, offset: Callable[[Array], Array] = np.zeros_like, sign: float = 1, highest_order: Real = np.inf
    ) -> Law:
        """The law of sign·(location + offset(log spread)), on the scaled axis."""
        spread, location = self.slices.probes
        outline = self._tabled(*probed(sign * (location + offset(spread))), highest_order)
        law = LocationLaw(*outline, self.slices.locations(offset, sign), self.slices, sign, offset)
        return Shifted(law, sign * self.origin)

    def log_spread(self, name: str, sign: float = 1) -> Law:
        """The law of the log spread, times `sign`. `name` is the argument that would make it known."""
        if self.family.known_outer is not None:
            raise InputError(f"The {name} was given as known, so it has no posterior. Leave {name}= out of the model.")
        outer = self.slices.outer
        mean, sd = outer.mean_and_sd
        components = WeightedComponents(outer.runs, outer.weights, Normal(sign * outer.nodes, floats(0)))
        return SpreadLaw(*self._tabled(sign * mean, abs(sign) * sd), components, self.slices, sign)


def coarsened(population: P) -> P:
    """The same posterior, whose grid, if it has one and that is not yet laid, will be coarse."""
    if isinstance(population, GridBacked):
        population.family.precision = COARSE
    return population


class GridPopulation(GridBacked):
    """Of a location family, whose future values have laws in closed form at each node."""

    family: Likelihood

    def __init__(self, family: Likelihood, of_rows: Family | None = None) -> None:
        super().__init__(family, of_rows)
        if isinstance(family, RateLikelihood) and family.is_conjugate:
            self.slices = ConjugateSlices(family)

    def parameters(self) -> Parameters:
        return self.family.parameters(self)

    @cached_property
    def _at_nodes(self) -> WeightedComponents:
        """Of the next scaled value, given both parameters."""
        nodes = self.slices.nodes
        return WeightedComponents(nodes.runs, nodes.weights, self.family.law(nodes.spread, nodes.location))

    @property
    def _values(self) -> WeightedComponents:
        """The same, with the location averaged out where that has a closed form."""
        return self.slices.values if isinstance(self.slices, ConjugateSlices) else self._at_nodes

    @cached_property
    def _scaled_value(self) -> Averaged:
        """The next value, scaled and measured from the origin."""
        middle, width = self.family.law(*self.slices.probes).rough_location_scale()
        centre, doubt = probed(middle)
        order = np.inf if self.family.on_logs else self.family.orders()[1]
        return Averaged(*self._tabled(centre, np.hypot(width[0], doubt), order), self._values)

    @ignore_float_errors
    def predictive(self) -> Law:
        scaled = Shifted(self._scaled_value, self.origin)
        return self.exp(scaled, *self.family.orders()) if self.family.on_logs else scaled

    def total(self, m: Array) -> Law:
        return self._general.total(m)

    def log_marginal(self) -> Array:
        family = self.family
        if family.known_outer is None:
            log_mass = self.slices.outer.log_mass
        else:
            log_mass = family.marginal(np.arange(len(family.group)), family.known_outer[:, None])[:, 0]
        exact = family.rows.where(family.rows.kinds["exact"])
        return floats(family.shaped(log_mass) - family.on_logs * exact.total(exact.low))

    @ignore_float_errors
    def fraction(self, above: Array | None, below: Array | None) -> Law:
        if self.family.on_logs:
            return fraction_on_logs(self._scaled_fraction, 1 + 0 * self.origin, above, below)
        return self._scaled_fraction(above, below)

    def _scaled_fraction(self, above: Array | None, below: Array | None) -> Law:
        low, high = (None if limit is None else limit - self.origin for limit in (above, below))
        average = self._scaled_value.inside(low, high)[0]
        return ValueShare(average, self.family.entries, low, high, self.slices, self.family)

    @ignore_float_errors
    def percentile(self, requirement: CoverageRequirement) -> Law:
        """A quantile of the population lies past the location by a function of the spread."""
        if not isinstance(requirement, Content) or requirement.share.ndim:
            return super().percentile(requirement)
        family, (lowest, highest) = self.family, self.family.orders()

        def gap(spread: Array) -> Array:
            return family.law(spread, floats(0)).ppf(requirement.share)

        if family.on_logs:
            return self.exp(self.location(offset=gap), lowest, highest)
        return self.location(offset=gap, highest_order=highest)

    @ignore_float_errors
    def failures(self, ages: Distinct, within: Array) -> Law:
        """How many units in service fail in a period. `ages` has exact rows, for each group or for all."""
        return failures(self.family, self.slices.grid, ages, within)

    @ignore_float_errors
    def remaining(self, age: Array) -> Law:
        """The life left in a unit of this age, whose survival so far is among the data already."""
        components = self._values if isinstance(self._values.parts, LogLomax) else self._at_nodes
        centre, width = self.predictive().rough_location_scale()
        typical = np.maximum(centre - age, 0) + width
        places, order = self.family.entries, floats(np.inf)
        law = LogRemaining(places, np.log(typical), width / typical, order, age, self.origin, components, self.family)
        lowest, highest = self.family.orders()
        return self.exp(law, np.maximum(lowest, -1), highest)
