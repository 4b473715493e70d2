"""What a fitted regression answers, with and without bounds on its coefficients."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np

from predecide.core.arrays import Array, floats, ignore_float_errors, unwrapped
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups
from predecide.core.ranged import fixed
from predecide.data.formulas.design import Design
from predecide.data.sample import Sample
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.families.continuous import StudentT
from predecide.distributions.joint.multivariate_t import MultivariateT
from predecide.distributions.law import Law
from predecide.distributions.transformed import Root
from predecide.models.families.normal_population import AS_GOOD_AS_KNOWN
from predecide.models.fit import Fit
from predecide.models.linear.at_rows import AtRows, Line
from predecide.models.linear.bounded import Bounded, Doubt
from predecide.models.linear.joint import joint_t
from predecide.models.linear.least_squares import LeastSquares
from predecide.models.linear.observations import FittedRows, observe_more, solved
from predecide.models.linear.pictures import regression_chart
from predecide.models.linear.regression_population import BoundedPopulation
from predecide.present import words
from predecide.present.charts import Chart
from predecide.present.report import Basis, Cells, Derived, Report, Table

if TYPE_CHECKING:
    from predecide.models.linear.regression import Regression


class LinearFit(Fit):
    """A fitted regression. `posterior` takes the name of a coefficient, "sd" or "variance"."""

    model: "Regression"
    has_predictors = True

    @property
    def design(self) -> Design:
        return self.model.design

    @property
    def response(self) -> str:
        return self.design.response_names[0]

    @cached_property
    @ignore_float_errors
    def solution(self) -> LeastSquares:
        return solved(self.design, self._summary)

    @cached_property
    @ignore_float_errors
    def rows(self) -> FittedRows:
        return FittedRows.of(self.design, self.sample, self.solution)

    def posterior(self, name: str) -> Distribution:
        """The distribution of a coefficient, or of the "sd" or "variance" of values about the line."""
        said = f"the coefficient {name}" if name in self.design.names else f"the {name} about the line"
        return self._ask(said, methodcaller("parameter", name))

    @abstractmethod
    def predict(self, new: Any = None) -> Distribution:
        """The distribution of the response at each row of `new`."""

    @abstractmethod
    def outcome(self, fitted: Array, whitened: Array) -> Law:
        """Without groups: the law of the response at rows with these least-squares values, in the whitened basis."""

    @property
    @abstractmethod
    def doubt(self) -> Doubt:
        """Without groups: the mean and variance of that law, in a form that is linear in the row."""

    @ignore_float_errors
    def predict_one(self, new: Any) -> Distribution:
        """As `predict` for exactly one row, with floats for answers even if the row comes as a table."""
        matrix = self.design.read_new(new).matrix
        if self.grouping or len(matrix) != 1:
            raise InputError(f"This needs one row to predict and no groups, but {len(matrix):,} rows were given.")
        law = self.outcome(floats(self.solution.at(matrix)[0][0, 0]), self.solution.whitened(matrix[0]))
        return Distribution(fixed(law), Subject(f"the next value of {self.response}", self))

    def _typical_sd(self) -> float:
        return float(self.solution.scale)

    @ignore_float_errors
    def update(self, data: Any, *, by: Any = None) -> "RegressionFit":  # type: ignore[override]
        """A new fit that also knows these rows, which may bring new categories and groups."""
        by = self.grouping.columns if by is None and self.grouping else by
        return self.model.with_design(*observe_more(self.design, self.sample, data, by))

    def __getitem__(self, key: Any) -> "RegressionFit":
        return self.model.fitted(self.sample.group(key))

    def report(self) -> Report:
        laws = {name: self.posterior(name) for name in self.design.names}
        if self.grouping:
            cells = {name: Cells(law.median(), context=[law.width()]) for name, law in laws.items()}
            table = Table(cells | {"sd about the line": Cells(self.solution.scale)}, self.grouping)
            return Report([f"The coefficients that predict {self.response} in each group."], [table], basis=self)
        estimate, low, high, width = np.array([(law.median(), *law.interval(), law.width()) for law in laws.values()]).T
        figures = {"coefficient": estimate, "low": low, "high": high}
        cells = {name: Cells(values, context=[width]) for name, values in figures.items()}
        answer = (
            f"Values of {self.response} scatter about the fitted line with an sd of about "
            f"{words.number(self._typical_sd())}. Its coefficients, with 95% intervals:"
        )
        return Report([answer], [Table(cells, Groups(("term",), list(laws)))], basis=self)


class RegressionFit(LinearFit):
    """A regression fitted under the flat prior, which is least squares."""

    @property
    def coefficients(self) -> dict[str, Any]:
        """The least-squares coefficients by name, such as "Intercept", "x", "g[b]" and "x:g[b]"."""
        return dict(zip(self.design.names, map(unwrapped, self.solution.coefficients[..., 0].T), strict=True))

    @ignore_float_errors
    def at(self, new: Any = None) -> Fit:
        """A normal fit at each row of `new`, which answers every call of `Fit`. Its "mean" is the line.

        Args:
            new: A table or a dict with the predictors. A dict of single values gives floats, or with `by=` an answer
                for each group. Otherwise each row gets an answer, from the group that its `by` columns name.
        """
        matrix, single, codes = self.design.read_new(new, self.grouping)
        groups = None if single else Groups(("row",), list(range(len(matrix))))
        if self.grouping and codes is None:
            if not single:
                raise InputError(f"The new rows must name their groups: add {listed(self.grouping.columns)}.")
            groups, codes = self.grouping, np.arange(len(self.grouping))
            matrix = np.broadcast_to(matrix, (len(codes), matrix.shape[1]))
        fitted, leverage = self.solution.at(matrix, codes)
        scale, df = self.solution.scale, self.solution.df
        shared = (scale, df, floats(0)) if codes is None else (scale[codes], df[codes], floats(codes))
        line = Line(fitted[:, 0], np.minimum(1 / leverage, AS_GOOD_AS_KNOWN), *map(floats, shared))
        sample = Sample(line, groups, np.zeros(len(groups))) if groups else Sample(line.take(0), None, floats(0))
        return AtRows(self, self.response).fitted(sample)

    def predict(self, new: Any = None) -> Distribution:
        """The distribution of the response at each row of `new`: short for `at(new).predict()`."""
        return self.at(new).predict()

    @ignore_float_errors
    def predict_joint(self, new: Any) -> MultivariateT:
        """The joint distribution of the responses at all rows of `new`, which share the unknown coefficients."""
        if self.grouping:
            raise InputError("predict_joint needs a fit without groups. Take one group with fit[key].")
        matrix, solution = self.design.read_new(new).matrix, self.solution
        subject = Subject(f"the values of {self.response} at the new rows", self)
        return joint_t(solution.fitted(matrix)[:, 0], solution.whitened(matrix), solution.scale, solution.df, subject)

    def outcome(self, fitted: Array, whitened: Array) -> Law:
        solution = self.solution
        return StudentT(solution.df, fitted, solution.scale * np.sqrt(1 + np.sum(whitened**2, axis=-1)))

    @property
    def doubt(self) -> Doubt:
        width = self.solution.width
        noise = float(self.outcome(floats(0), np.zeros(width)).var())
        return Doubt(np.zeros(width), np.diag(np.full(width, np.sqrt(noise))), noise)

    def chart(self) -> Chart:
        return regression_chart(self)


@dataclass(frozen=True, eq=False)
class _NewRows(Basis):
    count: int

    @property
    def grouping(self) -> Groups:
        return Groups(("row",), list(range(self.count)))


class BoundedFit(LinearFit):
    """A regression fitted with `bounds`."""

    @property
    def model_name(self) -> str:
        return "bounded Regression"

    @cached_property
    def bounded(self) -> Bounded:
        return cast(BoundedPopulation, self._populations.middle()).bounded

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
        matrix, single, _ = self.design.read_new(new)
        rows = matrix[0] if single else matrix
        law = self.outcome(floats(self.solution.fitted(rows)[..., 0]), self.solution.whitened(rows))
        if not np.isfinite(law.rough_location_scale()).all():
            raise InputError("The new rows lie too far out for the bounded coefficients. Check their units.")
        basis = self if single else Derived([_NewRows(len(matrix)), self])
        return Distribution(fixed(law), Subject(f"the next value of {self.response}", basis))

    def at(self, new: Any = None) -> NoReturn:
        raise InputError("A regression with bounds predicts single values only. Ask predict(new), or drop the bounds.")

    def predict_joint(self, new: Any) -> NoReturn:
        self.at(new)

    def _typical_sd(self) -> float:
        return float(Root(self.bounded.variance()).ppf(0.5))

    def chart(self) -> Chart:
        return self.posterior(self.design.names[next(iter(self.bounded.bounds))]).chart()
