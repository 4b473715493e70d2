"""Several responses that depend linearly on the same columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from predecide.core.arrays import Array, ignore_float_errors
from predecide.core.groups import Groups
from predecide.data.formulas.design_samples import design_sample
from predecide.data.formulas.formula import Formula
from predecide.distributions.joint.matrix_t import MatrixT
from predecide.distributions.joint.multivariate_t import MultivariateT
from predecide.models.linear.observations import observe_more
from predecide.models.linear.vector_fit import VectorFit, refuse_groups
from predecide.present.charts import Chart
from predecide.present.report import Cells, Report, Table


@dataclass(frozen=True)
class MultivariateRegression:
    """Correlated normal responses, as in "y1 + y2 ~ x1 + x2". The right side is read as for `Regression`.

    This is the general linear model (Geisser, section 9.4).

    Examples:
        >>> table = {"heat": [1, 2, 3, 4, 5, 6], "hard": [2.9, 5.2, 6.8, 9.1, 11.2, 12.8], "dense": [7, 7, 6, 4, 4, 2]}
        >>> fit = pre.MultivariateRegression("hard + dense ~ heat").fit(table)
        >>> fit.predict({"heat": 7}).mean().round(2).tolist()
        [14.98, 1.4]
    """

    formula: str

    def __post_init__(self) -> None:
        Formula.parse(self.formula)

    @ignore_float_errors
    def fit(self, data: Any, *, by: None = None) -> "MultivariateRegressionFit":
        """Fit to a data frame, a dict of columns or a file. A row with any blank is left out and counted.

        Returns:
            A `MultivariateRegressionFit`.
        """
        refuse_groups(self, by)
        return MultivariateRegressionFit(*design_sample(Formula.parse(self.formula), data))


class MultivariateRegressionFit(VectorFit):
    """A fitted multivariate regression."""

    model_name = "MultivariateRegression"

    @property
    def coefficients(self) -> dict[str, Array]:
        """For each term, its coefficient in each of `columns`."""
        return dict(zip(self.design.names, self.solution.coefficients, strict=True))

    @property
    def residual_cov(self) -> Array:
        return self._residual_cov()

    @ignore_float_errors
    def predict(self, new: Any = None) -> MultivariateT:
        """The responses of one new unit, for a dict of single values; for a table, of each row by itself.

        Returns:
            A `MultivariateT`, which for a table is a batch.
        """
        matrix, single, _ = self.design.read_new(new)
        loc, leverage = self.solution.at(matrix)
        if single:
            return self._unit(loc[0], 1 + leverage[0], "the new unit")
        return self._unit(loc, 1 + leverage, "each new unit")

    @ignore_float_errors
    def predict_joint(self, new: Any) -> MatrixT:
        """The responses at all rows of `new` together.

        Returns:
            A `MatrixT`, whose point has a row for each row of `new`.
        """
        return self._units(self.design.read_new(new).matrix, "the new units")

    @ignore_float_errors
    def update(self, data: Any) -> "MultivariateRegressionFit":
        """A new fit that also knows these rows.

        Returns:
            A `MultivariateRegressionFit`. This one is unchanged.
        """
        return MultivariateRegressionFit(*observe_more(self.design, self.sample, data))

    def report(self) -> Report:
        figures = np.vstack([self.solution.coefficients, np.sqrt(np.diag(self.residual_cov))])
        cells = {name: Cells(values) for name, values in zip(self.columns, figures.T, strict=True)}
        terms = Groups(("term",), [*self.design.names, "(sd about the line)"])
        return Report(["The coefficients that predict each response."], [Table(cells, terms)], basis=self)

    def chart(self) -> Chart:
        return self.rows.against_fitted(0, self.columns[0])

    def charts(self) -> list[Chart]:
        return [self.rows.against_fitted(place, name) for place, name in enumerate(self.columns)]
