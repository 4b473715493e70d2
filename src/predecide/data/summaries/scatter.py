"""The summary of several columns at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.data.labels import a_row_of_each
from predecide.data.summaries.summary import Pooling, Summary
from predecide.numerics.triangular import qr_factor, qr_factor_of_products, qr_factors_by_group, quick_qr_factor


@dataclass(frozen=True, eq=False)
class Scatter(Summary):
    """A count, the means of k columns, and a k×k upper triangle R whose R′R is their cross-products about the means.

    The triangle keeps twice the digits that the cross-products would. As in any summary, groups are on the last axis.
    """

    n: Array
    mean: Array
    factor: Array

    @classmethod
    def of_rows(cls, rows: Array) -> Self:
        """Each row of a matrix as a summary of itself, ready to be pooled."""
        return cls(floats(1), rows.T, np.empty((0, *rows.T.shape)))

    @classmethod
    def of_matrix(cls, rows: Array) -> Self:
        return cls.of_rows(rows).pooled(Pooling(len(rows)))

    @classmethod
    def of_products(cls, n: Array, mean: Array, products: Array) -> Self:
        """From the k×k sums of products about the means."""
        factor = qr_factor_of_products(np.moveaxis(products, (0, 1), (-2, -1)))
        return cls(n, mean, np.moveaxis(factor, (-2, -1), (0, 1)))

    def size(self) -> Array:
        return self.n

    def combined(self, weights: Array) -> Self:
        """The summary of weighted sums of the columns, one for each column of `weights`. It must have no groups."""
        return type(self)(self.n, self.mean @ weights, qr_factor(self.factor @ weights))

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        width = len(parts[0].mean)
        return cls(
            np.hstack([part.n for part in parts]),
            np.concatenate([part.mean.reshape(width, -1) for part in parts], axis=-1),
            np.concatenate([part.factor.reshape(width, width, -1) for part in parts], axis=-1),
        )

    def pooled(self, into: Pooling) -> Self:
        n, mean, gaps = self._centred(into)
        rows = (gaps * np.sqrt(self.n) if self.n.ndim else gaps).T
        if len(self.factor):
            rows = np.concatenate([rows, *self.factor.mT])
        if into.codes is None:
            return type(self)(n, mean, quick_qr_factor(rows))
        factors = qr_factors_by_group(rows, np.tile(into.codes, 1 + len(self.factor)), into.size)
        return type(self)(n, mean, np.moveaxis(factors, 0, -1))

    def _centred(self, into: Pooling) -> tuple[Array, Array, Array]:
        """Each group's count and means, and each entry's distance from those means."""
        codes = into.codes

        def spread(by_group: Array) -> Array:
            return by_group[:, None] if codes is None else by_group.take(codes, axis=1)

        # Measuring from a member makes a constant column exactly 0. An empty entry is no member.
        origin = np.zeros((len(self.mean), *(() if codes is None else (into.size,))))
        if (members := np.flatnonzero(np.broadcast_to(self.n, into.length))).size:
            origin = self.mean[:, members[0 if codes is None else a_row_of_each(codes[members], into.size)]]
        gaps = self.mean - spread(origin)
        weighted = gaps * self.n if self.n.ndim else gaps
        n, *totals = into.totals(lambda block: [self.take(block).n, *weighted[:, block]])
        shift = floats(totals) / np.maximum(n, 1)
        gaps -= spread(shift)
        return n, origin + shift, gaps
