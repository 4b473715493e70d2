"""Doubts about the rows of a linear model: one row's precision, and how well a predictor was measured."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, cast

import numpy as np

from predecide.analyses.perturbation.change import Change
from predecide.core import checks
from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError, listed
from predecide.data.summaries.summary import Moments
from predecide.distributions.families.continuous import StudentT
from predecide.distributions.law import Law
from predecide.models.families.normal import Normal
from predecide.models.linear.regression_fit import RegressionFit


@dataclass(frozen=True, eq=False)
class Weight(Change):
    """Weighted least squares, by a rank-one update in the whitened basis."""

    row: int
    at: Any = None

    name: ClassVar[str] = "weight"
    suits: ClassVar[str] = "a Regression without bounds, or a Normal() fit with no prior, known sd or censoring"
    index: ClassVar[str] = "precision of the row"
    origin: ClassVar[float] = 1
    rule: ClassVar[checks.Rule] = checks.positive

    def is_suited(self) -> bool:
        fit = self.fit
        return isinstance(fit, RegressionFit) or (fit.model == Normal() and isinstance(fit._summary, Moments))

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


@dataclass(frozen=True, eq=False)
class Covariate(Change):
    """Regression calibration: the column was recorded with normal error, and `at` states its true value.

    Error leaves only a share, the reliability, of what the other terms do not explain of the column. The true slope is
    the fitted one over that share, and the rest of its effect had passed for noise.
    """

    column: str
    at: Any = None

    name: ClassVar[str] = "covariate"
    suits: ClassVar[str] = "a Regression without bounds"
    index: ClassVar[str] = "sd of the recording error"
    origin: ClassVar[float] = 0
    rule: ClassVar[checks.Rule] = checks.non_negative

    def is_suited(self) -> bool:
        return isinstance(self.fit, RegressionFit)

    @cached_property
    def _place(self) -> int:
        design = cast(RegressionFit, self.fit).design
        uses = [name for term in design.formula.terms for factor in term for name in factor.columns]
        plain = [name for name in design.names if uses.count(name) == 1]
        if self.column not in plain:
            raise InputError(
                f"column must be a numeric predictor that enters the formula once, as itself, not {self.column!r}. "
                f"Those that do: {listed(plain) or 'none'}."
            )
        return design.names.index(self.column)

    @cached_property
    def _terms(self) -> tuple[float, float, float, float, float]:
        """The slope; the column's variance and the new row's gap, given the other terms; and two leverages."""
        fit = cast(RegressionFit, self.fit)
        solution = fit.solution
        axis = solution.whitened(np.eye(solution.width)[self._place])
        new = solution.whitened(fit.design.read_new(self.at).matrix[0])
        gap, variance = new @ axis / (axis @ axis), 1 / (axis @ axis) / (solution.df + 1)
        own = gap**2 * (axis @ axis)
        return solution.coefficients[self._place, 0], float(variance), float(gap), float(own), float(new @ new - own)

    def law(self, value: float) -> Law:
        slope, variance, gap, own_leverage, other_leverage = self._terms
        standard, noise = cast(StudentT, self.standard), cast(RegressionFit, self.fit).solution.scale ** 2
        if value >= (most := np.sqrt(variance * noise / (noise + slope**2 * variance))):
            raise InputError(
                f'An error with an sd of {value:g} in "{self.column}" would cause more scatter than the data have. '
                f"It must be below {most:.4g}."
            )
        reliability = 1 - value**2 / variance
        spread = noise * (1 + other_leverage + own_leverage / reliability**2) - (slope * value) ** 2 / reliability
        return StudentT(standard.df, standard.loc + slope * gap * (1 / reliability - 1), np.sqrt(spread))

    def curvature(self) -> float:
        """In the error's variance, from the information of a t about its centre and its log scale."""
        slope, variance, gap, own_leverage, _ = self._terms
        standard, noise = cast(StudentT, self.standard), cast(RegressionFit, self.fit).solution.scale ** 2
        shift = slope * gap / variance / standard.scale
        stretch = (noise * own_leverage / variance - slope**2 / 2) / standard.scale**2
        return float(((standard.df + 1) * shift**2 + 2 * standard.df * stretch**2) / (standard.df + 3))
