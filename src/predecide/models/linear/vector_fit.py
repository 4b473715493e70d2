"""What the fits with several responses share."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from predecide.core.arrays import Array, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.data.formulas.design import Design
from predecide.data.sample import Sample
from predecide.data.summaries.scatter import Scatter
from predecide.distributions.distribution import Subject
from predecide.distributions.joint.matrix_t import MatrixT
from predecide.distributions.joint.multivariate_t import MultivariateT
from predecide.models.linear.least_squares import LeastSquares, require_full_rank
from predecide.models.linear.observations import FittedRows, solved
from predecide.present import words
from predecide.present.report import Basis
from predecide.present.result import Reportable

if TYPE_CHECKING:
    from predecide.inference.leave_out.base import LeftOut


def next_unit(
    solution: LeastSquares, loc: Array, variance: Array, columns: list[Any], subject: Subject
) -> MultivariateT:
    """A vector that is normal given Σ, with this variance in units of Σ."""
    df = float(solution.df) - len(columns) + 1
    return MultivariateT(loc, solution.residual_factor, df, columns, subject, floats(np.sqrt(variance / df)))


def refuse_groups(model: object, by: object) -> None:
    if by is not None:
        raise InputError(f"{type(model).__name__} takes no by=. Fit each group by itself, or put it in a formula.")


class VectorFit(Basis, Reportable):
    """Several responses with an unknown covariance Σ, under the prior |Σ|^−(p+1)/2 and flat in the coefficients."""

    model_name: str

    columns_are_times = False

    @ignore_float_errors
    def __init__(self, design: Design, sample: Sample[Scatter], columns: list[Any] | None = None) -> None:
        self.design, self.sample = design, sample
        self.columns = design.response_names if columns is None else columns
        intercept = design.formula.intercept
        require_full_rank(sample.summary, design.names, self.columns, intercept=intercept, model=self.model_name)
        self.solution = solved(design, sample.summary)

    @property
    def n(self) -> int:
        """The number of complete rows."""
        return int(self.sample.summary.n)

    @property
    def missing(self) -> int:
        """The number of rows left out for a blank."""
        return int(self.sample.missing)

    @cached_property
    @ignore_float_errors
    def rows(self) -> FittedRows:
        return FittedRows.of(self.design, self.sample, self.solution)

    def _left_out(self, asker: str) -> "LeftOut":
        from predecide.inference.leave_out.cases import Cases
        from predecide.models.linear.left_out import LinearLeftOut

        if self.columns_are_times:
            raise InputError(f"{asker} takes no GrowthCurve. Check the units with MultivariateRegression.")
        return LinearLeftOut(self, Cases.of(self.sample, asker))

    def _residual_cov(self) -> Array:
        root = self.solution.residual_factor
        return floats(root.T @ root / self.solution.df)

    def _unit(self, loc: Array, variance: Array, name: str) -> MultivariateT:
        return next_unit(self.solution, loc, variance, self.columns, Subject(name, self))

    def _units(self, rows: Array, name: str) -> MatrixT:
        solution = self.solution
        loc, whitened, df = solution.fitted(rows), solution.whitened(rows), float(solution.df)
        return MatrixT(loc, whitened, solution.residual_factor, df, self.columns, Subject(name, self))

    def describe(self) -> str:
        return f"{self.model_name} {self.design.formula.text}"

    def facts(self) -> Mapping[str, str]:
        left_out = f"; {words.counted(self.missing, 'row')} with a blank left out" * bool(self.missing)
        data = f"{words.counted(self.n, 'row')} of {words.counted(len(self.columns), 'measurement')}{left_out}"
        return {"Data": data, "Model": f"{self.describe()}; default prior, worth no data"}
