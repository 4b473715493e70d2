"""What a fitted regression answers, with and without bounds on its coefficients."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, Self, cast

import numpy as np

from predecide.core.arrays import Array, floats, ignore_float_errors, with_fields
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.core.ranged import fixed
from predecide.core.ranges import Range
from predecide.data.formulas.expressions import Factor
from predecide.data.rows import Rows
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.families.continuous import Normal, StudentT
from predecide.distributions.joint.multivariate_t import MultivariateT
from predecide.distributions.law import Law
from predecide.distributions.transformed import Root
from predecide.models.linear.bounded import Bounded, Doubt
from predecide.models.linear.joint import joint_t
from predecide.models.linear.least_squares import LeastSquares
from predecide.models.linear.observations import FittedRows, observe_more
from predecide.models.linear.regression_population import BoundedPopulation, RegressionPopulation
from predecide.models.regression.at_rows import NewRowGroups
from predecide.models.regression.formula_fit import FormulaFit
from predecide.models.regression.parts import SCALES, Part, in_own_units
from predecide.models.regression.pictures import as_given, axis_of
from predecide.models.regression.posteriors import Settings
from predecide.numerics.triangular import qr_factor
from predecide.present import words
from predecide.present.charts import Chart, Layer, Line, Plane, Points
from predecide.present.report import Basis, Cells, Derived


class LinearFit(FormulaFit):
    """A regression with normal errors. `posterior` takes the name of a coefficient, "sd" or "variance"."""

    @property
    def _population(self) -> RegressionPopulation:
        return cast(RegressionPopulation, self._coefficients)

    @property
    def _response(self) -> Factor:
        return self.design.formula.responses[0].in_own_units

    @property
    def _part(self) -> Part:
        return self._population.part

    @cached_property
    @ignore_float_errors
    def solution(self) -> LeastSquares:
        return self._population.solution

    @cached_property
    @ignore_float_errors
    def rows(self) -> FittedRows:
        return FittedRows.of(self.design, self.sample, self.solution)

    def _leverages(self, rows: Settings) -> Array:
        return self.solution.at(rows.matrix, rows.codes if self.grouping else None)[1].reshape(rows.shape)

    @property
    def _greatest_leverage(self) -> float:
        return float(self.rows.leverages.max())

    @abstractmethod
    def outcome(self, fitted: Array, whitened: Array) -> Law:
        """Without groups: the law of the response at rows with these least-squares values, in the whitened basis."""

    @property
    @abstractmethod
    def doubt(self) -> Doubt:
        """Without groups: the mean and variance of that law, in a form that is linear in the row."""

    @ignore_float_errors
    def predict_one(self, new: Any) -> Distribution:
        """The left of the formula at exactly one row, with floats for answers even if the row comes as a table."""
        matrix = self.design.read_new(new).matrix
        if self.grouping or len(matrix) != 1:
            raise InputError(f"This needs one row to predict and no groups, but {len(matrix):,} rows were given.")
        law = self.outcome(floats(self.solution.at(matrix)[0][0, 0]), self.solution.whitened(matrix[0]))
        return Distribution(fixed(law), Subject(f"the next value of {self.design.response_names[0]}", self))

    def _typical_sd(self) -> float:
        return float(self.solution.scale)

    @ignore_float_errors
    def update(self, data: Any, *, by: Any = None) -> Self:  # type: ignore[override]
        """A new fit that also knows these rows, which may bring new categories and groups.

        Returns:
            A fit of the same kind. This one is unchanged.
        """
        by = self.grouping.columns if by is None and self.grouping else by
        design, sample = observe_more(self.design, self.sample, data, by)
        return type(self)(with_fields(self.model, learnt=design), sample)

    def _spreads(self) -> dict[str, Cells]:
        return {"sd about the line": Cells(self.solution.scale)}

    def _headline(self) -> str:
        return (
            f"Values of {self.design.response_names[0]} scatter about the fitted line with an sd of about "
            f"{words.number(self._typical_sd())}. Its coefficients, with 95% intervals:"
        )


class RegressionFit(LinearFit):
    """A regression fitted under the flat prior, which is least squares."""

    @ignore_float_errors
    def posterior_joint(self) -> MultivariateT:
        """The joint distribution of the coefficients, in the order of `coefficients` (Geisser 3.11).

        Returns:
            A `MultivariateT`.

        Examples:
            >>> fit = pre.Regression("y ~ x").fit({"x": [1, 2, 3, 4, 5], "y": [2.9, 5.2, 6.8, 9.1, 11.2]})
            >>> fit.posterior_joint().region(0.95).contains([[1, 2], [1, 3]]).tolist()
            [True, False]
        """
        if self.grouping:
            raise InputError("posterior_joint needs a fit without groups. Take one group with fit[key].")
        solution, subject = self.solution, Subject("the coefficients", self)
        factor = solution.scale * qr_factor(solution.whitened(np.eye(solution.width)).T)
        return MultivariateT(solution.coefficients[:, 0], factor, float(solution.df), list(self.design.names), subject)

    @ignore_float_errors
    def predict_joint(self, new: Any) -> MultivariateT:
        """The joint distribution of the responses at all rows of `new`, which share the unknown coefficients.

        Returns:
            A `MultivariateT`, with a column for each row of `new`.
        """
        if self.grouping:
            raise InputError("predict_joint needs a fit without groups. Take one group with fit[key].")
        matrix, solution = self.design.read_new(new).matrix, self.solution
        subject = Subject(f"the values of {self.design.response_names[0]} at the new rows", self)
        return joint_t(solution.fitted(matrix)[:, 0], solution.whitened(matrix), solution.scale, solution.df, subject)

    def outcome(self, fitted: Array, whitened: Array) -> Law:
        solution = self.solution
        scale = solution.scale * np.sqrt(1 + np.sum(whitened**2, axis=-1))
        return StudentT(solution.df, fitted, scale) if solution.sd is None else Normal(fitted, scale)

    @property
    def doubt(self) -> Doubt:
        width = self.solution.width
        noise = float(self.outcome(floats(0), np.zeros(width)).var())
        return Doubt(np.zeros(width), np.diag(np.full(width, np.sqrt(noise))), noise)

    def chart(self) -> Chart:
        """The line and its prediction band if there is one numeric predictor; else how close the fitted values come."""
        design, predictors = self.design, self.design.formula.predictors
        if self.grouping or not self.sample.batches:
            return self.posterior(design.names[-1]).chart()
        if len(predictors) != 1 or design.levels:
            return self.rows.against_fitted(0, design.response_names[0])
        [name] = predictors
        seen = np.concatenate([rows[name] for rows in self.sample.rows_by_batch])
        steps = np.unique(np.quantile(seen, np.linspace(0, 1, 101), method="nearest"))
        ahead, (x, axis) = self.predict({name: as_given(design, name, steps)}), axis_of(design, name, steps)
        values = SCALES[self._part.link].invert(self.rows.responses[:, 0])
        layers: list[Layer] = [
            Line(x, Range(*map(np.array, ahead.interval())), "95% interval for a new value"),
            Line(x, ahead.median(), "fitted line"),
            Points(axis_of(design, name, seen)[0], values, "rows", muted=True),
        ]
        return Plane(f"What {name} says about {self.response}", axis, self.response, layers)


@dataclass(frozen=True, eq=False)
class _NewRows(Basis):
    rows: Groups

    @property
    def grouping(self) -> Groups:
        return self.rows


class BoundedFit(LinearFit):
    """A regression fitted with `bounds`."""

    @property
    def model_name(self) -> str:
        return "bounded Regression"

    @cached_property
    def bounded(self) -> Bounded:
        return cast(BoundedPopulation, self._population).bounded

    @property
    @ignore_float_errors
    def coefficients(self) -> dict[str, Any]:
        """The posterior means of the coefficients, by name."""
        if self.bounded.box.highest_order <= 1:
            raise InputError("With so few rows the coefficients have no mean. Ask posterior(name).median() instead.")
        shifts = self.solution.whitened(np.eye(self.solution.width)) @ self.doubt.shift
        return dict(zip(self.design.names, (self.solution.coefficients[:, 0] + shifts).tolist(), strict=True))

    @property
    def doubt(self) -> Doubt:
        return self.bounded.doubt

    def outcome(self, fitted: Array, whitened: Array) -> Law:
        return self.bounded.law(fitted, whitened)

    @ignore_float_errors
    def predict(self, new: Any = None) -> Distribution:
        """The distribution of the response at each row of `new`. A dict of single values gives floats."""
        table, single = self.design.new_table(new)
        matrix = self.design.read_new(table).matrix
        law = self._law_at(matrix[0] if single else matrix)
        if not np.isfinite(law.rough_location_scale()).all():
            raise InputError("The new rows lie too far out for the bounded coefficients. Check their units.")
        basis = self if single else Derived([_NewRows(NewRowGroups.of(new, table, len(matrix), self.response)), self])
        return Distribution(fixed(self._in_own_units(law)), Subject(f"the next value of {self.response}", basis))

    def at(self, new: Any = None) -> NoReturn:
        raise InputError("A regression with bounds predicts single values only. Ask predict(new), or drop the bounds.")

    def predict_joint(self, new: Any) -> NoReturn:
        self.at(new)

    def _row_laws(self, rows: Rows) -> Law:
        return self._in_own_units(self._law_at(self._settings_of(rows).matrix))

    def _law_at(self, rows: Array) -> Law:
        return self.outcome(floats(self.solution.fitted(rows)[..., 0]), self.solution.whitened(rows))

    def _in_own_units(self, law: Law) -> Law:
        return in_own_units(law, self.design.formula.responses[0].link)

    def _typical_sd(self) -> float:
        return float(Root(self.bounded.variance()).ppf(0.5))

    def chart(self) -> Chart:
        return self.posterior(self.design.names[next(iter(self.bounded.bounds))]).chart()
