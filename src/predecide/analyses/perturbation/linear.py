"""Doubt about the precision of one row of a linear model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, cast

import numpy as np

from predecide.analyses.perturbation.change import Change
from predecide.core import checks
from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.data.summaries.summary import Moments
from predecide.distributions.families.continuous import StudentT
from predecide.distributions.law import Law
from predecide.models.families.normal import Normal
from predecide.models.linear.regression_fit import RegressionFit


@dataclass(frozen=True, eq=False)
class RowWeight(Change):
    """Weighted least squares, by a rank-one update in the whitened basis."""

    row: int
    at: Any = None

    name: ClassVar[str] = "weight"
    suits: ClassVar[str] = "a Normal() fit or a normal Regression, without bounds, prior, known sd or censoring"
    index: ClassVar[str] = "precision of the row"
    origin: ClassVar[float] = 1
    rule: ClassVar[checks.Rule] = checks.positive

    def is_suited(self) -> bool:
        fit = self.fit
        is_linear = isinstance(fit, RegressionFit) or (fit.model == Normal() and isinstance(fit._summary, Moments))
        return is_linear and isinstance(self.standard, StudentT)

    @cached_property
    def _place(self) -> int:
        places = np.flatnonzero(self.cases.positions == checks.count.one("row", self.row))
        if not len(places):
            raise InputError(f"Row {self.row} is not among those fitted. Rows count from 0, with the blank ones.")
        return int(places[0])

    @cached_property
    def _whitened(self) -> tuple[Array, Array, Array]:
        """The rows fitted, their residuals, and the row to predict."""
        fit = self.fit
        if isinstance(fit, RegressionFit):
            new = fit.solution.whitened(fit.design.read_new(self.at).matrix[0])
            return fit.rows.thin_q, fit.rows.residuals[:, 0], new
        row = floats([fit._summary.n**-0.5])
        return np.broadcast_to(row, (len(self.cases), 1)), self.cases.column("values", 0) - fit._summary.mean, row

    def law(self, value: float) -> Law:
        (rows, residuals, new), place, standard = self._whitened, self._place, cast(StudentT, self.standard)
        own, counts = rows[place], self.cases.copies.copy()
        leverage = min(float(own @ own), 1)
        divisor = 1 - leverage + value * leverage
        pull = (value - 1) / divisor
        moved = residuals - pull * residuals[place] * (rows @ own)
        moved[place] = residuals[place] / divisor
        counts[place] = counts[place] - 1 + value
        variance = (counts @ moved**2) / standard.df * (1 + new @ new - pull * (own @ new) ** 2)
        return StudentT(standard.df, standard.loc + pull * residuals[place] * (own @ new), np.sqrt(variance))
