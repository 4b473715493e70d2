"""The posterior of a family that has no closed form for these data."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from predecide.core.arrays import Array, Real, floats, quietly
from predecide.core.errors import InputError
from predecide.distributions.costly.averaged import Averaged, Cloud
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import Normal
from predecide.distributions.families.on_logs import LogLomax
from predecide.distributions.fractions.demands import Content, Demand
from predecide.distributions.law import Law
from predecide.distributions.transformed import Exp, Shifted
from predecide.models.gridded.family import Family
from predecide.models.gridded.fractions import ValueShare
from predecide.models.gridded.laws import LocationLaw, LogRemaining, SpreadLaw
from predecide.models.gridded.likelihood import Likelihood, Parameters
from predecide.models.gridded.rates import RateLikelihood
from predecide.models.gridded.slices import ConjugateSlices, Slices, TabulatedSlices, probed
from predecide.models.posterior import Posterior

LOG_OF_DOUBLES = (-745.0, 710.0)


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


class OnGrid(Posterior):
    """The laws of a family's two parameters. The grid is laid on first use."""

    def __init__(self, family: Family) -> None:
        self.family = family
        self.origin = family.shaped(family.origin)
        self.tabulated = TabulatedSlices(family)
        self.slices: Slices = self.tabulated

    def _tabled(self, centre: Array, width: Array, highest_order: Real = np.inf) -> tuple[Array, Array, Array, Array]:
        family = self.family
        return family.entries, family.shaped(centre), family.shaped(width), family.shaped(highest_order)

    def exp(self, law: Law, lowest_order: Real, highest_order: Real) -> Law:
        """A positive quantity from its logarithm, given the orders between which its moments are finite."""
        return Exp(law, self.family.shaped(lowest_order), self.family.shaped(highest_order))

    @quietly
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
        cloud = Cloud(outer.runs, outer.weights, Normal(sign * outer.nodes, floats(0)))
        return SpreadLaw(*self._tabled(sign * mean, abs(sign) * sd), cloud, self.slices, sign)


class GridPosterior(OnGrid):
    """Of a location family, whose future values have laws in closed form at each node."""

    family: Likelihood

    def __init__(self, family: Likelihood) -> None:
        super().__init__(family)
        if isinstance(family, RateLikelihood) and family.is_conjugate:
            self.slices = ConjugateSlices(family)

    def parameters(self) -> Parameters:
        return self.family.parameters(self)

    @cached_property
    def _at_nodes(self) -> Cloud:
        """Of the next scaled value, given both parameters."""
        nodes = self.tabulated.nodes
        return Cloud(nodes.runs, nodes.weights, self.family.law(nodes.spread, nodes.location))

    @property
    def _values(self) -> Cloud:
        """The same, with the location averaged out where that has a closed form."""
        return self.slices.values if isinstance(self.slices, ConjugateSlices) else self._at_nodes

    @cached_property
    def _scaled_value(self) -> Averaged:
        """The next value, scaled and measured from the origin."""
        middle, width = self.family.law(*self.slices.probes).outline()
        centre, doubt = probed(middle)
        order = np.inf if self.family.on_logs else self.family.orders()[1]
        return Averaged(*self._tabled(centre, np.hypot(width[0], doubt), order), self._values)

    @quietly
    def predictive(self) -> Law:
        scaled = Shifted(self._scaled_value, self.origin)
        return self.exp(scaled, *self.family.orders()) if self.family.on_logs else scaled

    def total(self, m: Array) -> Law:
        raise InputError(
            "With this model and these data, a mean or a total of future values has no distribution here. It needs "
            "Normal or Gamma(shape=...) with no censored row, or Exponential with no non-detect or interval."
        )

    @quietly
    def fraction(self, above: Array | None, below: Array | None) -> Law:
        if self.family.on_logs:
            return fraction_on_logs(self._scaled_fraction, 1 + 0 * self.origin, above, below)
        return self._scaled_fraction(above, below)

    def _scaled_fraction(self, above: Array | None, below: Array | None) -> Law:
        low, high = (None if limit is None else limit - self.origin for limit in (above, below))
        average = self._scaled_value.inside(low, high)[0]
        return ValueShare(average, self.family.entries, low, high, self.slices, self.family)

    @quietly
    def percentile(self, demand: Demand) -> Law:
        """A quantile of the population lies past the location by a function of the spread."""
        if not isinstance(demand, Content) or demand.share.ndim:
            return super().percentile(demand)
        family, (lowest, highest) = self.family, self.family.orders()

        def gap(spread: Array) -> Array:
            return family.law(spread, floats(0)).ppf(demand.share)

        if family.on_logs:
            return self.exp(self.location(offset=gap), lowest, highest)
        return self.location(offset=gap, highest_order=highest)

    @quietly
    def remaining(self, age: Array) -> Law:
        """The life left in a unit of this age, whose survival so far is among the data already."""
        cloud = self._values if isinstance(self._values.parts, LogLomax) else self._at_nodes
        centre, width = self.predictive().outline()
        typical = np.maximum(centre - age, 0) + width
        places, order = self.family.entries, floats(np.inf)
        law = LogRemaining(places, np.log(typical), width / typical, order, age, self.origin, cloud, self.family)
        lowest, highest = self.family.orders()
        return self.exp(law, np.maximum(lowest, -1), highest)
