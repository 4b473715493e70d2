"""What the reuse methods share: their data, and the best blend of a detailed predictor with a simple one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Real
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.data.rows import Role, Rows, is_single, read_rows
from predecide.present import words
from predecide.present.charts import Chart, Line, Mark, Plane
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Basis
from predecide.present.result import Result

ONE_AT_A_TIME = "each value left out in turn"


@dataclass(frozen=True, eq=False)
class Reused(Basis):
    """How many values there were, and how they were left out."""

    size: int
    missing: float
    omitted: str = ONE_AT_A_TIME
    groups: Groups | None = None
    column: str | None = None

    @property
    def variable(self) -> str | None:
        return self.column

    @property
    def grouping(self) -> Groups | None:
        return self.groups

    def facts(self) -> Mapping[str, str]:
        data = words.counted(self.size, "value")
        if self.groups:
            data += f", in {words.counted(len(self.groups), 'group')}"
        if self.missing:
            data += f"; {words.counted(self.missing, 'blank')} left out"
        return {"Data": data, "Method": f"sample reuse, {self.omitted}; no model and no prior"}


def read_values(name: str, values: Any, data: Any, by: Any = None, *, least: int) -> tuple[Rows, Reused]:
    """The rows that have a value, under the role `name`."""
    if is_single(values):
        raise InputError(f"{name} must be a list, an array or a column name, but it is the one number {values}.")
    rows, missing = read_rows({name: values}, {name: Role(checks.finite)}, data, by)
    if rows.size < least:
        raise InputError(f"To leave values out, {name} needs at least {least} that are not blank; it has {rows.size}.")
    return rows, Reused(rows.size, float(missing.sum()), groups=rows.groups, column=rows.origins[name].column)


def left_out(residuals: Array, n: Real) -> Array:
    """Residuals from a mean of `n` values, as they would be from the mean of the others."""
    return residuals * (n / (n - 1))


@dataclass(frozen=True)
class BlendError:
    """The mean squared error on left-out values with a weight w on the simple predictor: a − 2bw + cw², in `unit`²."""

    detailed: float
    cross: float
    apart: float
    unit: float = 1.0

    @classmethod
    def of(cls, detailed: Array, simple: Array) -> "BlendError":
        """The coefficients of that quadratic, from the leave-one-out residuals of the two predictors."""
        unit = float(max(np.abs(detailed).max(), np.abs(simple).max())) or 1.0
        errors, gaps = detailed / unit, (detailed - simple) / unit
        return cls(float(np.mean(errors**2)), float(np.mean(errors * gaps)), float(np.mean(gaps**2)), unit)

    @property
    def best(self) -> float:
        return min(max(self.cross / self.apart, 0.0), 1.0) if self.apart else 1.0

    def error(self, weight: Real) -> Any:
        return np.maximum(self.detailed - weight * (2 * self.cross - weight * self.apart), 0) * self.unit * self.unit


@dataclass(frozen=True, eq=False, repr=False)
class Shrunk(Result):
    """A blend of two predictors.

    Attributes:
        shrinkage: The weight on the simple one: the guess, the overall mean or the flat line.
        discrepancy: The mean squared error of the blend on left-out values.
    """

    blend: BlendError = field(metadata=NOT_EXPORTED)
    sides: tuple[str, str] = field(metadata=NOT_EXPORTED)  # the detailed predictor and the simple one, in words

    @property
    def shrinkage(self) -> float:
        return self.blend.best

    @property
    def discrepancy(self) -> float:
        return float(self.blend.error(self.shrinkage))

    def figures(self) -> dict[str, Any]:
        return super().figures() | {"shrinkage": self.shrinkage, "discrepancy": self.discrepancy}

    def in_words(self) -> list[str]:
        detailed, simple = self.sides
        alone = [words.number(self.blend.error(weight)) for weight in (0, 1)]
        return [
            f"The best blend puts a weight of {words.number(self.shrinkage)} on {simple} and the rest on {detailed}.",
            f"Its mean squared error on left-out values is {words.number(self.discrepancy)}, against {alone[0]} for "
            f"{detailed} alone and {alone[1]} for {simple}.",
        ]

    def chart(self) -> Chart:
        weights = np.linspace(0, 1, 101)
        return Plane(
            "How well each blend predicts left-out values",
            f"weight on {self.sides[1]}",
            "mean squared error",
            [Line(weights, self.blend.error(weights)), Mark("best", self.shrinkage, self.discrepancy)],
        )
