"""The change in the rows' precisions to which a Student predictive is most sensitive (Geisser 6.6)."""

from dataclasses import dataclass

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, floats
from predecide.numerics.triangular import squared_lengths

MOST_DENSE = 20  # rows, below which the iteration has no room


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """The predictive's Fisher information in the precisions of the rows. The n × n matrix is never formed."""

    residuals: Array  # in units of the root of the sum of squares
    basis: Array  # whose product with its transpose says how each row moves the predictions that another does
    copies: Array
    df: float
    joint: int

    def times(self, vector: Array) -> Array:
        r, basis, total = self.residuals, self.basis, self.df + self.joint
        squares, own = r * r, squared_lengths(basis)
        by_squares, by_own = squares @ vector, own @ vector
        centre = self.df * r * (basis @ (basis.T @ (r * vector)))
        shape = np.einsum("ij,ij->i", basis @ (basis.T @ (basis * vector[:, None])), basis)
        spread = squares * (self.joint * by_squares - by_own) - own * by_squares + shape
        overall = (self.joint * squares - own) * (self.joint * by_squares - by_own)
        return floats(total * (centre + spread / 2) - overall / 2) / (total + 2)

    def steepest(self) -> tuple[float, Array]:
        """The largest eigenvalue and its unit vector, whose largest entry is positive. Copies of a row share theirs."""
        from scipy.sparse.linalg import LinearOperator, eigsh

        size, root = len(self.residuals), np.sqrt(self.copies)

        def times(vector: Array) -> Array:
            return floats(root * self.times(root * vector))

        if size <= MOST_DENSE:
            values, vectors = np.linalg.eigh(floats([times(column) for column in np.eye(size)]))
        else:
            start = checks.generator(None).standard_normal(size)
            values, vectors = eigsh(
                LinearOperator((size, size), times, dtype=float), 1, which="LA", v0=start, tol=1e-12
            )
        direction = vectors[:, -1] / root
        return float(values[-1]), direction * np.sign(direction[np.abs(direction).argmax()])
