"""Nodes for a posterior in closed form, for the few questions that have none."""

from typing import Protocol

import numpy as np

from predecide.core.arrays import Array, Index, floats, map_arrays
from predecide.distributions.law import Law
from predecide.distributions.numerical.averaged import WeightedComponents
from predecide.inference.nodes import Nodes
from predecide.numerics.low_discrepancy import unit_points
from predecide.numerics.ragged import RaggedIndex

FOR_MEANS, FOR_QUANTILES = 987, 10_946  # Fibonacci numbers, for which the points form a lattice


class ClosedForm(Protocol):
    """What is needed here of a `Population`."""

    def predictive(self) -> Law: ...

    def at_ranks(self, first: Array, second: Array) -> Law: ...


class _Drawn(WeightedComponents):
    """Each entry has the same evenly spread posterior ranks. Its laws are worked out only while they are needed."""

    def __init__(self, flat: ClosedForm, entries: int, size: int) -> None:
        super().__init__(RaggedIndex(np.full(entries, size)), np.broadcast_to(1 / size, entries * size), flat)
        self.ranks = unit_points(size, 2)

    def parts_at(self, nodes: Index) -> Law:
        entry, point = np.divmod(nodes, self.ranks.shape[1])
        if nodes.ndim == 2:  # whole runs: entries down, and points across
            entry, point = entry[:, :1], point[:1]
        population: ClosedForm = map_arrays(self.parts, lambda values: values[entry] if values.ndim else values)
        return population.at_ranks(*self.ranks[:, point])


def drawn_laws(population: ClosedForm, size: int) -> Nodes:
    """Nodes whose parts are the laws that values may truly follow."""
    population.at_ranks(floats(0.5), floats(0.5))  # so that a model with no such laws refuses here
    centre = population.predictive().rough_location_scale()[0] + np.zeros(population.predictive().shape)
    flat = map_arrays(population, lambda each: np.broadcast_to(each, centre.shape).ravel() if each.ndim else each)
    places = floats(np.arange(centre.size).reshape(centre.shape) + 0 * centre)
    return Nodes(places, _Drawn(flat, centre.size, size))
