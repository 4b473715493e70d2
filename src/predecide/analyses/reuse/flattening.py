"""A regression, pulled towards a flat line."""

from dataclasses import dataclass, field
from typing import Any

from predecide.analyses.reuse.blend import BlendError, Reused, Shrunk, left_out
from predecide.core.arrays import ignore_float_errors
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.data.formulas.design import INTERCEPT
from predecide.data.formulas.formula import Formula
from predecide.inference.leave_out.cases import Cases
from predecide.models.families.normal import Normal
from predecide.models.linear.regression import Regression
from predecide.models.linear.regression_fit import RegressionFit
from predecide.present import words
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table

ALONE = 1e-10  # a leverage this near 1 is 1


@dataclass(frozen=True, eq=False, repr=False)
class Flattened(Shrunk):
    """A regression whose slopes are cut by the share `shrinkage`, towards the `mean`. `fit` is the plain one."""

    mean: float
    fit: RegressionFit = field(metadata=NOT_EXPORTED)

    @property
    def coefficients(self) -> dict[str, float]:
        """Those of the flattened line, named as in `Regression`."""
        found = {name: (1 - self.shrinkage) * value for name, value in self.fit.coefficients.items()}
        return found | {INTERCEPT: found[INTERCEPT] + self.shrinkage * self.mean}

    def figures(self) -> dict[str, Any]:
        return super().figures() | {"coefficients": self.coefficients}

    def predict(self, new: Any) -> Any:
        """The prediction at each row of a table or dict; one number for a dict of single values.

        Returns:
            A float, or an array with an entry for each row.
        """
        fitted: Any = self.fit.predict(new).median()
        return self.shrinkage * self.mean + (1 - self.shrinkage) * fitted

    def report(self) -> Report:
        both = {"least squares": self.fit.coefficients, "flattened": self.coefficients}
        columns = {name: Cells(list(found.values())) for name, found in both.items()}
        return Report(self.in_words(), [Table(columns, Groups(("term",), list(self.coefficients)))], basis=self.basis)


@ignore_float_errors
def flatten(formula: str, data: Any) -> Flattened:
    """Predict by the blend of a regression and the plain mean that best predicts each row from the others.

    This is predictive sample reuse (Geisser, section 2.4.4).

    Args:
        formula: Any that `Regression` takes, with an intercept.
        data: A data frame, a dict of columns, or the path of a file.

    Returns:
        A `Flattened`, with the `shrinkage`, the `coefficients` and `predict`.

    Examples:
        >>> table = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [4.1, 3.2, 5.9, 3.8, 6.6, 4.4, 6.2, 7.9]}
        >>> found = pre.reuse.flatten("y ~ x", table)
        >>> round(found.shrinkage, 2), round(found.predict({"x": 10}), 2)
        (0.11, 7.58)
    """
    if not Formula.parse(formula).intercept:
        raise InputError(f'flatten pulls towards the mean, so the formula needs an intercept, but it is "{formula}".')
    fit = Regression(formula, family=Normal()).fit(data)
    rows = fit.rows
    if (alone := rows.leverages > 1 - ALONE).any():
        row = words.sentence(Cases.of(fit.sample, "flatten").name(int(alone.argmax())))
        raise InputError(
            f"{row} alone settles a coefficient, so the others cannot predict it. "
            "Remove the row, or merge its category with another."
        )
    values = rows.responses[:, 0]
    mean = float(values.mean())
    detailed = rows.residuals[:, 0] / (1 - rows.leverages)
    simple = left_out(values - mean, len(values)) if len(fit.coefficients) > 1 else detailed
    sides = "the regression", f"the mean of {fit.response}"
    return Flattened(BlendError.of(detailed, simple), sides, mean, fit, basis=Reused(len(values), fit.missing))
