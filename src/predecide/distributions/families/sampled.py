"""The draws of several quantities, as one law with a group for each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Real, Shape, floats, shape_of
from predecide.distributions.families.atoms import Atoms, running_sum
from predecide.distributions.law import TIE_SLACK
from predecide.numerics.roots import last_index
from predecide.numerics.special import mass_between


class SortedDraws:
    """A column of rising draws for each quantity. `below` and `above` are its tails, by how many are passed."""

    # Not a dataclass: map_arrays would slice its draws as if they were groups.
    def __init__(self, draws: Array, weights: Array) -> None:
        order, none = np.argsort(draws, axis=0), np.zeros((1, draws.shape[1]))
        self.values, self.masses = np.take_along_axis(draws, order, 0), weights[order]
        below, above = running_sum(self.masses), running_sum(self.masses[::-1])
        self.below, self.above = np.vstack([none, below / below[-1]]), np.vstack([above[::-1] / above[-1], none])
        self.mean = floats(weights @ draws)
        self.var = floats(weights @ (draws - self.mean) ** 2)


@dataclass(frozen=True, eq=False)
class Sampled(Atoms):
    """The columns `places` of a table of draws."""

    table: SortedDraws
    places: Index

    @cached_property
    def shape(self) -> Shape:
        return self.places.shape

    @cached_property
    def _columns(self) -> Index:
        return self.places.astype(np.intp)

    def _passed(self, rising: Array, x: Array) -> Index:
        """How many entries of each column are at most x: `searchsorted`, in all columns at once."""
        return last_index(lambda passed: rising[passed - 1, self._columns] <= x, 0, len(rising))

    def support(self) -> tuple[Real, Real]:
        return self.table.values[0, self._columns], self.table.values[-1, self._columns]

    def mean(self) -> Array:
        return floats(self.table.mean[self._columns])

    def var(self) -> Array:
        return floats(self.table.var[self._columns])

    def tails(self, x: Array) -> Pair:
        passed = self._passed(self.table.values, x)
        return self.table.below[passed, self._columns], self.table.above[passed, self._columns]

    def logpdf(self, x: Array) -> Array:
        return floats(np.log(mass_between(self.tails_before(x), self.tails(x))))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        place = self._passed(self.table.below[1:], np.where(upper, 1 - tail, tail) * (1 - TIE_SLACK))
        return floats(self.table.values[np.minimum(place, len(self.table.values) - 1), self._columns] + 0 * tail)

    def shortest_interval(self, level: Array) -> Pair:
        shape, size = shape_of(level, self.places), len(self.table.values)
        columns = np.broadcast_to(self._columns, shape)
        last = self._passed(self.table.below[1:], (self.table.below[:-1, columns] + level) * (1 - TIE_SLACK))
        highs = np.where(last < size, self.table.values[np.minimum(last, size - 1), columns], np.inf)
        first = np.argmin(highs - self.table.values[:, columns], axis=0)
        return self.table.values[first, columns], np.take_along_axis(highs, first[None], 0)[0]

    def _size(self) -> int:
        return len(self.table.values)

    def _atom(self, place: Index) -> Pair:
        return self.table.values[place, self._columns], self.table.masses[place, self._columns]
