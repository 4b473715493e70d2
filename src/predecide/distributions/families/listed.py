"""A law on whole numbers with every mass written out."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Real, Shape, floats, shape_of
from predecide.distributions.families.atoms import within
from predecide.distributions.families.discrete import Counting
from predecide.distributions.law import TIE_SLACK
from predecide.numerics.quadrature import sum_terms
from predecide.numerics.roots import Function, last_index
from predecide.numerics.threads import blocks


@dataclass(frozen=True, eq=False)
class Listed(Counting):
    """`masses` has the values from `least` on its first axis. Each entry's are 0 past its `most`."""

    masses: Array
    most: Array
    least: Real = 0.0

    interval_nodes: ClassVar[int] = 33

    @cached_property
    def shape(self) -> Shape:
        return tuple(self.masses.shape[1:])

    def support(self) -> tuple[Real, Real]:
        return self.least, self.most

    def rough_location_scale(self) -> Pair:
        values = floats(range(len(self.masses)))
        mean, square = (np.tensordot(values**power, self.masses, 1) for power in (1, 2))
        return self.least + mean, np.sqrt(np.maximum(square - mean**2, 0))

    @cached_property
    def _entries(self) -> Index:
        return np.arange(self.masses[0].size).reshape(self.shape)

    def _row(self, table: Array, k: Array) -> Array:
        return floats(
            table.take(np.fmax(k - self.least, 0).astype(np.intp) * self._entries.size + self._entries) + 0 * k
        )

    @cached_property
    def _progress(self) -> Array:
        """Both tails in one rising table: the lower while it is the smaller, and then 1 over the upper."""
        masses = self.masses.reshape(len(self.masses), -1)
        table = np.empty(masses.shape)
        for some in blocks(masses.shape[1], 256):
            below, above = np.cumsum(masses[:, some], axis=0), np.zeros_like(masses[:, some])
            np.cumsum(masses[:0:-1, some], axis=0, out=above[-2::-1])
            table[:, some] = np.where(above < below, 1 / above, below)
        return table

    def tails_at(self, k: Array) -> Pair:
        found = self._row(self._progress, k)
        return np.where(found > 1, 1 - 1 / found, found), np.where(found > 1, 1 / found, 1 - found)

    def log_mass(self, k: Array) -> Array:
        return np.log(self._row(self.masses, k))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        """Bisect for the number of values that fall short."""
        wanted = np.where(upper & (tail < 0.5), 1 / tail, tail) * (1 - TIE_SLACK)
        size, entries, most = self._entries.size, self._entries, len(self.masses) - 1
        short = last_index(lambda k: ~(self._progress.take((k - 1) * size + entries) >= wanted), 0, most)
        return floats(self.least + short + 0 * (tail + self.masses[0]))

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        first = floats(self.least)

        def term(k: Array) -> Array:
            mass = self._row(self.masses, k)
            return np.where(within(k, above, at_most) & (mass != 0), mass * function(np.minimum(k, self.most)), 0)

        return sum_terms(term, first, first + len(self.masses) - 1, shape_of(term(first)))
