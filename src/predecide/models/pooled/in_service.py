"""Units of a pooled fit that have already run for a while."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.law import Law
from predecide.inference.node_population import NodePopulation
from predecide.models.regression.in_service import MOST_FLEETS, Fleet, _life_left, one_for_each
from predecide.numerics.threads import blocks


def life_left(age: Array, population: Any) -> Law:
    """The unit's survival so far is taken to be among the data already, so the weights stay as they are."""
    general: NodePopulation = population.general
    return general.nodes.mixture(partial(_life_left, general.family), age, highest_order=general.family.moment_order())


@dataclass(frozen=True, eq=False)
class _GroupFleet(Fleet):
    """Its `rows` is the group's entry among the nodes."""

    rows: Any

    def chances(self, own: Any, within: float) -> Iterator[tuple[Array, Array, Array]]:
        theta, weights = own.nodes.table(self.rows)
        for block in blocks(len(self.ages), 32):
            chances = _life_left(own.family, theta, self.ages[block, None]).cdf(within)
            yield self.counts[block], np.nan_to_num(chances), weights[0]


def failures(units: Distinct, within: Array, population: Any) -> Law:
    """Among each group's own units, or among the same for all groups."""
    places, laws = population.general.nodes.places.reshape(-1), {}
    if len(places) > MOST_FLEETS:
        raise InputError(f"Failures can be predicted for at most {MOST_FLEETS} pooled groups. Take each as fit[key].")
    for place in np.flatnonzero(~np.isnan(places)).tolist():
        own = units.take(place) if units.n.ndim else units
        ages, counts = (own.low, own.count) if own.n else (floats([0]), floats([0]))
        fleet = _GroupFleet(places[[place]].astype(np.intp), ages, counts)
        laws[place] = fleet.failures(population.general, np.broadcast_to(within, len(places))[place])
    return one_for_each(laws, len(places)) if population.shape else laws[0]
