"""A law on 0, 1, 2 ... with every mass written out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from predecide.core.arrays import Array, Pair, Real, Shape, floats, leading
from predecide.distributions.discrete import Counting


@dataclass(frozen=True, eq=False)
class Listed(Counting):
    """`masses` has the values on its first axis. Each entry's are 0 past its `most`."""

    masses: Array
    most: Array

    @cached_property
    def shape(self) -> Shape:
        return tuple(self.masses.shape[1:])

    def support(self) -> tuple[Real, Real]:
        return 0, self.most

    def outline(self) -> Pair:
        values = leading(np.arange(len(self.masses)), self.shape)
        mean = (self.masses * values).sum(axis=0)
        return mean, np.sqrt((self.masses * (values - mean) ** 2).sum(axis=0))

    def _row(self, table: Array, k: Array) -> Array:
        """A sum over no values may ask about one outside the list, and discards the answer."""
        entries = np.arange(table[0].size).reshape(self.shape)
        return floats(table.take(np.nan_to_num(k).astype(np.intp) * entries.size + entries, mode="clip") + 0 * k)

    @cached_property
    def _sums(self) -> Pair:
        return np.cumsum(self.masses, axis=0), np.cumsum(self.masses[:0:-1], axis=0)[::-1].copy()

    def tails_at(self, k: Array) -> Pair:
        return self._row(self._sums[0], k), self._row(self._sums[1], k)

    def log_mass(self, k: Array) -> Array:
        return np.log(self._row(self.masses, k))
