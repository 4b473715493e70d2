"""Student's t in several dimensions, and its ellipsoids."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from predecide.core import checks
from predecide.core.arrays import Array, Shape, floats, ignore_float_errors, unwrapped
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups
from predecide.core.ranged import fixed
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.families import continuous
from predecide.distributions.joint.vectors import Joint, checked_points
from predecide.numerics.special import beta_tails, gamma_tails, log_rising
from predecide.numerics.triangular import column_lengths, inverted, log_determinant, qr_factor, squared_lengths
from predecide.present import words
from predecide.present.charts import Chart, Layer, Line, Plane
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class MultivariateT(Joint):
    """Several measurements of one unit, or several future values, jointly. With `df` infinite it is normal.

    Its `shape` is stretch²·R′R, R being the upper triangle `factor`. A batch has a row of `loc` and a `stretch` each.

    Examples:
        >>> pairs = [[1.0, 2.1], [2.0, 3.9], [3.0, 6.2], [4.0, 7.8], [5.0, 10.1], [6.0, 12.0]]
        >>> ahead = pre.MultivariateNormal().fit(pairs).predict()
        >>> ahead.region(0.95).contains([[5.0, 10.0], [5.0, 4.0]]).tolist()
        [True, False]
    """

    loc: Array
    factor: Array
    df: float
    columns: list[Any]
    subject: Subject = field(default_factory=Subject)
    stretch: Array = field(default_factory=lambda: floats(1))

    @property
    def extent(self) -> Shape:
        return self.loc.shape

    @property
    def shape(self) -> Array:
        """The scale matrix."""
        return self.stretch[..., None, None] ** 2 * (self.factor.T @ self.factor)

    def mean(self) -> Array:
        """The expected point; nan for `df` ≤ 1.

        Returns:
            An array with an entry for each column.
        """
        return self.loc + (0 if self.df > 1 else np.nan)

    def cov(self) -> Array:
        """The covariance matrix; inf for `df` ≤ 2.

        Returns:
            A square array.
        """
        return self.shape / (1 - 2 / self.df) if self.df > 2 else np.full_like(self.shape, np.inf)

    @cached_property
    def whitener(self) -> Array:
        return inverted(self.factor)

    def squared_distance(self, points: Array) -> Array:
        return squared_lengths((points - self.loc) @ self.whitener) / self.stretch**2

    def log_peak(self) -> Array:
        """The log density at `loc`."""
        half = len(self.columns) / 2
        heavy = log_rising(self.df / 2, half) - half * np.log(self.df / 2) if self.df < np.inf else 0
        return floats(heavy - half * np.log(2 * np.pi * self.stretch**2) - log_determinant(self.factor) / 2)

    def log_density(self, points: Array) -> Array:
        distance = self.squared_distance(points)
        fall = (self.df + len(self.columns)) * np.log1p(distance / self.df) if self.df < np.inf else distance
        return self.log_peak() - fall / 2

    def draws(self, rng: np.random.Generator, size: Shape) -> Array:
        shape = (*size, *self.extent)
        mixing = np.sqrt(self.df / rng.chisquare(self.df, shape[:-1])) if self.df < np.inf else 1
        return self.loc + rng.standard_normal(shape) @ self.factor * floats(self.stretch * mixing)[..., None]

    def _univariate(self, loc: Array, spread: Array, subject: Subject) -> Distribution:
        scale = floats(self.stretch * column_lengths(spread[:, None])[0])
        law = continuous.StudentT(floats(self.df), loc, scale) if self.df < np.inf else continuous.Normal(loc, scale)
        return Distribution(fixed(law), subject)

    def marginal(self, place: int) -> Distribution:
        return self._univariate(self.loc[..., place], self.factor[:, place], self.subject_of(place))

    @ignore_float_errors
    def combination(self, weights: ArrayLike | Mapping[Any, float]) -> Distribution:
        """The distribution of a weighted sum: a weight for each column, or a dict of those that are not 0.

        Returns:
            A `Distribution`.
        """
        weights = checks.by_label(weights, self.columns)
        if isinstance(weights, Mapping):
            by_place = {self.place(column): weight for column, weight in weights.items()}
            weights = [by_place.get(place, 0) for place in range(len(self.columns))]
        given = checks.finite("weights", weights)
        if given.shape != (len(self.columns),) or not given.any():
            raise InputError(f"weights needs one number for each column ({listed(self.columns)}), and not all 0.")
        subject = Subject(f"the weighted sum for {self.subject.name}", self.subject.basis)
        return self._univariate(floats(self.loc @ given), self.factor @ given, subject)

    @ignore_float_errors
    def given(self, values: Mapping[Any, ArrayLike]) -> "MultivariateT":
        """The distribution of the other columns, once these are known.

        Returns:
            A `MultivariateT`.
        """
        known, rest, seen = self.split(values)
        k, factor = len(known), qr_factor(self.factor[:, known + rest])
        scores = (seen - self.loc[..., known]) @ inverted(factor[:k, :k])
        stretch = self.stretch
        if self.df < np.inf:
            stretch = np.hypot(np.sqrt(self.df) * stretch, np.hypot.reduce(scores, axis=-1)) / np.sqrt(self.df + k)
        loc, columns = self.loc[..., rest] + scores @ factor[:k, k:], [self.columns[place] for place in rest]
        return MultivariateT(loc, factor[k:, k:], self.df + k, columns, self.subject_given(known), floats(stretch))

    @ignore_float_errors
    def tail_probability(self, x: Any) -> Any:
        """The chance of a point at least as far from the centre as x.

        Returns:
            A float, or an array for several points.
        """
        distance, half = self.squared_distance(self.points(x)), len(self.columns) / 2
        if self.df == np.inf:
            return unwrapped(gamma_tails(half, distance / 2)[1])
        return unwrapped(beta_tails(half, self.df / 2, 1 / (1 + self.df / distance), 1 / (1 + distance / self.df))[1])

    @ignore_float_errors
    def region(self, level: float = 0.95) -> "Ellipsoid":
        """The smallest region that holds this probability.

        Returns:
            An `Ellipsoid`.
        """
        level, half = checks.probability.one("level", level), len(self.columns) / 2
        if self.df == np.inf:
            square = 2 * special.gammaincinv(half, level)
        else:
            square = (
                self.df * special.betaincinv(half, self.df / 2, level) / special.betainccinv(self.df / 2, half, level)
            )
        log_ball = half * np.log(np.pi * square * self.stretch**2) - special.gammaln(half + 1)
        volume = unwrapped(np.exp(log_ball + log_determinant(self.factor) / 2))
        return Ellipsoid(self.loc, self.shape, float(np.sqrt(square)), volume, level, self, basis=self.subject.basis)

    def chart(self, *regions: "Ellipsoid") -> Chart:
        """Regions as seen along the first two columns; for a batch or one column, intervals."""
        if self.loc.ndim > 1 or len(self.columns) < 2:
            return super().chart()
        angles = np.linspace(0, 2 * np.pi, 121)
        rim = np.column_stack([np.cos(angles), np.sin(angles)]) @ self.factor[:2, :2] * self.stretch
        layers: list[Layer] = []
        for region in regions or (self.region(0.95), self.region(0.5)):
            x, y = (self.loc[:2] + region.radius * rim).T
            layers.append(Line(x, y, f"{words.stated_percent(region.level)} region"))
        x_label, y_label = (name if isinstance(name, str) else f"entry {name}" for name in self.columns[:2])
        return Plane(f"Where to expect {self.subject.name}", x_label, y_label, layers)


@dataclass(frozen=True, eq=False, repr=False)
class Ellipsoid(Result):
    """The points x with (x − center)′ shape⁻¹ (x − center) ≤ radius²."""

    center: Array
    shape: Array
    radius: float
    volume: float | Array
    level: float
    of: MultivariateT = field(metadata=NOT_EXPORTED)

    @ignore_float_errors
    def contains(self, x: Any) -> Any:
        """Whether a point is inside, or each of several.

        Returns:
            A bool, or an array of them.
        """
        return unwrapped(self.of.squared_distance(checked_points(x, self.of.columns, self.of.extent)) <= self.radius**2)

    def columns(self) -> dict[str, Any]:
        """How far the ellipsoid reaches along each column."""
        reach = self.radius * self.of.stretch[..., None] * column_lengths(self.of.factor)
        figures = {"center": self.center, "low": self.center - reach, "high": self.center + reach}
        names = self.of.columns * (self.center.size // len(self.of.columns))
        return {"column": names} | {name: values.ravel() for name, values in figures.items()}

    def report(self) -> Report:
        reach = self.columns()
        keys, width = Groups(("column",), reach.pop("column")), (reach["high"] - reach["low"]) / 4
        return Report(
            [
                f"With {words.stated_percent(self.level)} probability, an ellipsoid with these limits holds "
                f"{self.of.subject.name}."
            ],
            [Table({name: Cells(values, context=[width]) for name, values in reach.items()}, keys)],
            ["A point can be within every limit and yet outside the ellipsoid: check it with contains(x)."],
            basis=self.basis,
        )

    def chart(self) -> Chart:
        return self.of.chart(self)
