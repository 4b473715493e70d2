"""Several future units, each with several measurements."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Pair, Shape, floats, ignore_float_errors, unwrapped
from predecide.core.errors import InputError
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.families.wilks import wilks_tail
from predecide.distributions.joint.multivariate_t import MultivariateT
from predecide.distributions.joint.vectors import Joint
from predecide.numerics.special import log_rising
from predecide.numerics.triangular import inverted, log_determinant, squared_lengths


class SeveralUnits(Joint):
    """A joint distribution whose point has a row for each new unit."""

    def points(self, x: Any) -> Array:
        points = super().points(x)
        if points.shape[-2:] != self.extent:
            raise InputError(f"x must have a row for each new unit, shape {self.extent}, but it has {points.shape}.")
        return points


@dataclass(frozen=True, eq=False, repr=False)
class MatrixT(SeveralUnits):
    """m new units with p columns, which share the unknown parameters and so are dependent. A point is an m×p matrix.

    Rows have the covariance C = I + WW′, W being `whitened`; R′R is the residual scatter on `df`, R being `factor`.
    The joint region at a level is where `tail_probability` is at least 1 − level.
    """

    loc: Array
    whitened: Array
    factor: Array
    df: float
    columns: list[Any]
    subject: Subject = field(default_factory=Subject)

    @property
    def extent(self) -> Shape:
        return self.loc.shape

    @cached_property
    def each(self) -> MultivariateT:
        """Every unit by itself."""
        df = self.df - len(self.columns) + 1
        stretch = np.sqrt((1 + squared_lengths(self.whitened)) / df)
        return MultivariateT(self.loc, self.factor, df, self.columns, self.subject, stretch)

    def mean(self) -> Array:
        """The expected matrix.

        Returns:
            An array with a row for each unit.
        """
        return self.each.mean()

    def marginal(self, place: int) -> Distribution:
        return self.each.marginal(place)

    @cached_property
    def _axes(self) -> Pair:
        """The few directions in which C is not the identity, and the logs of its eigenvalues there."""
        directions, sizes, _ = np.linalg.svd(self.whitened, full_matrices=False)
        return directions, np.log1p(sizes**2)

    def _times_power(self, power: float, matrices: Array) -> Array:
        """A power of C times m×p matrices, without forming it."""
        directions, logs = self._axes
        return floats(matrices + directions * np.expm1(power * logs)[..., None, :] @ (directions.mT @ matrices))

    def depth(self, points: Array) -> Array:
        """−log Λ, where Λ is Wilks' statistic of the new units against the residual scatter."""
        scores = self._times_power(-0.5, points - self.loc) @ inverted(self.factor)
        return floats(np.log1p(np.linalg.svd(scores, compute_uv=False) ** 2).sum(axis=-1))

    def log_density(self, points: Array) -> Array:
        m, p = self.extent
        constant = log_rising((self.df - np.arange(p)) / 2, m / 2).sum() - m * p / 2 * np.log(np.pi)
        spread = p * self._axes[1].sum(axis=-1) + m * log_determinant(self.factor)
        return floats(constant - spread / 2 - (self.df + m) / 2 * self.depth(points))

    @ignore_float_errors
    def tail_probability(self, x: Any) -> Any:
        """The chance of a set of units at least as far out as x, by Wilks' Λ.

        Returns:
            A float, or an array for several sets.
        """
        m, p = self.extent
        return unwrapped(wilks_tail(self.depth(self.points(x)), p, m, self.df))

    def draws(self, rng: np.random.Generator, size: Shape) -> Array:
        # Bartlett's triangle of a Wishart matrix gives a root of Σ, with no inverse of the scatter.
        p = len(self.columns)
        bartlett = np.triu(rng.standard_normal((*size, p, p)), 1)
        bartlett[..., range(p), range(p)] = np.sqrt(rng.chisquare(self.df - np.arange(p), (*size, p)))
        errors = self._times_power(0.5, rng.standard_normal((*size, *self.extent)))
        return self.loc + errors @ inverted(bartlett).mT @ self.factor
