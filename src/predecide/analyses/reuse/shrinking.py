"""The best blend of a detailed predictor with a simple one: a guess, the mean of all groups, or a flat line."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from predecide.analyses.reuse.values import ONE_AT_A_TIME, left_out, read_values, reused, rows_given
from predecide.core import checks
from predecide.core.arrays import Array, Index, Real, floats, ignore_float_errors, unwrapped
from predecide.core.choices import Omit
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.data.formulas.design import INTERCEPT
from predecide.data.formulas.formula import Formula
from predecide.data.rows import Rows
from predecide.data.tables import as_column, columns_of
from predecide.inference.leave_out.cases import Cases
from predecide.models.linear.regression import Regression
from predecide.models.linear.regression_fit import RegressionFit
from predecide.models.registry import family_named
from predecide.models.regression.parts import SCALES
from predecide.present import words
from predecide.present.charts import Chart, Line, Mark, Plane
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

ALONE = 1e-10  # a leverage this near 1 is 1
OMITTED: dict[Omit, str] = {
    "value": ONE_AT_A_TIME,
    "one_per_group": "one value of every group left out at a time",
    "block": "each block left out in turn",
}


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


@dataclass(frozen=True, eq=False, repr=False)
class ShrunkMean(Shrunk):
    """A `prediction` of the next value, between the `mean` and the `guess`, which gets the weight `shrinkage`."""

    prediction: float
    mean: float
    guess: float

    def report(self) -> Report:
        prediction, mean = (words.number(x, self.discrepancy**0.5) for x in (self.prediction, self.mean))
        answer = f"Predict {prediction}. The mean is {mean} and your guess was {words.stated(self.guess)}."
        return Report([answer, *self.in_words()], basis=self.basis)


@ignore_float_errors
def shrink_to_guess(values: Any, guess: float, *, data: Any = None) -> ShrunkMean:
    """Predict the next value by the blend of the mean and a guess that best predicts each value from the others.

    This is predictive sample reuse (Geisser, section 2.4.4).

    Args:
        values: Two or more; with `data`, a column's name.
        guess: Made without sight of the values.
        data: A data frame, a dict of columns, or the path of a file.

    Returns:
        A `ShrunkMean`, with the `shrinkage` and the `prediction`.

    Examples:
        >>> found = pre.reuse.shrink_to_guess([-0.109, 0.404, -0.92, -1.208, -0.499, 0.064, 0.629], 0.5)
        >>> round(found.shrinkage, 3), round(found.prediction, 3)
        (0.139, -0.132)
    """
    guess = checks.finite.one("guess", guess)
    rows = read_values("values", values, data, least=2)
    mean = float(rows["values"].mean())
    blend = BlendError.of(left_out(rows["values"] - mean, rows.size), rows["values"] - guess)
    prediction = (1 - blend.best) * mean + blend.best * guess
    return ShrunkMean(blend, ("the mean", "the guess"), prediction, mean, guess, basis=reused(rows))


@dataclass(frozen=True, eq=False, repr=False)
class ShrunkGroups(Shrunk):
    """For each of `groups`, its size `n`, its `mean` and the `prediction` of its next value."""

    n: Array
    mean: Array
    prediction: Array
    overall_mean: float

    @property
    def groups(self) -> list[Any]:
        """The sorted group keys."""
        assert self.basis.grouping is not None
        return list(self.basis.grouping.keys)

    def report(self) -> Report:
        spread = self.discrepancy**0.5
        figures = {"mean": self.mean, "prediction": self.prediction}
        columns = {"n": Cells(self.n)} | {name: Cells(values, context=[spread]) for name, values in figures.items()}
        facts = {"Overall mean": words.number(self.overall_mean, spread)}
        return Report(self.in_words(), [Table(columns, self.basis.grouping)], facts=facts, basis=self.basis)


@ignore_float_errors
def shrink_groups(values: Any, *, data: Any = None, by: Any, omit: Omit = "value", block: Any = None) -> ShrunkGroups:
    """Predict the next value of each group by the best blend of the group's mean and the mean of all values.

    This is predictive sample reuse (Geisser, section 2.4.4).

    Args:
        values: At least two in each group; with `data`, a column's name.
        data: A data frame, a dict of columns, or the path of a file.
        by: The column, or list of columns, that splits the rows into groups. Without `data`, the labels.
        omit: What is left out at a time: a "value"; "one_per_group", for groups of one size; or a "block".
        block: With omit="block", the column or labels of the blocks. Each has one value of every group.

    Returns:
        A `ShrunkGroups`, with the `shrinkage` and each group's `prediction`.

    Examples:
        >>> found = pre.reuse.shrink_groups([5, 7, 9, 1, 2, 4, 3, 4.5, 6], by=list("aaabbbccc"))
        >>> round(found.shrinkage, 3), found.prediction.round(2).tolist()
        (0.22, [6.47, 2.84, 4.52])
    """
    checks.word("omit", omit, Omit)
    if (omit == "block") != (block is not None):
        raise InputError('omit="block" and block= go together. Give both, or neither.')
    rows = read_values("values", values, data, by, least=4)
    if rows.groups is None or rows.codes is None or len(rows.groups) < 2:
        raise InputError("by must split the values into two or more groups. For one, use shrink_to_guess.")
    n = _sizes(rows.groups, rows.codes, omit)
    overall = float(rows["values"].mean())
    centred = rows["values"] - overall
    means = np.bincount(rows.codes, centred) / n
    within = centred - means[rows.codes]
    if omit == "one_per_group":
        blend = _one_per_group(within, means, n[0])
    else:
        simple = left_out(centred, rows.size)
        if omit == "block":
            blocks = _blocks(block, data, rows)
            simple = centred + (np.bincount(blocks, centred) / (rows.size - len(n)))[blocks]
        blend = BlendError.of(left_out(within, n[rows.codes]), simple)
    return ShrunkGroups(
        blend,
        ("each group's mean", "the overall mean"),
        n=n,
        mean=overall + means,
        prediction=overall + (1 - blend.best) * means,
        overall_mean=overall,
        basis=reused(rows, OMITTED[omit]),
    )


def _sizes(groups: Groups, codes: Index, omit: Omit) -> Array:
    n = floats(np.bincount(codes, minlength=len(groups)))
    smallest = f'group "{words.label(groups.keys[int(n.argmin())])}" has {n.min():g}'
    if n.min() < 2:
        raise InputError(f"Each group needs two or more values, but {smallest}. Remove it, or use estimate_prior.")
    if omit != "value" and n.min() < n.max():
        raise InputError(
            f'omit="{omit}" needs groups of one size, but {smallest} values and another {n.max():g}. Use omit="value".'
        )
    return n


def _one_per_group(within: Array, means: Array, size: float) -> BlendError:
    """The error averaged over every choice of one value from each group, from the two mean squares."""
    count = len(means)
    inside, between = float(within @ within) / (count * (size - 1)), float(means @ means) / count
    detailed = size * inside / (size - 1)
    cross = inside * (count - 1) / (count * (size - 1))
    return BlendError(detailed, cross, between + cross / size)


def _blocks(block: Any, data: Any, rows: Rows) -> Index:
    """The block of each row, given that the groups are of one size."""
    assert rows.groups is not None and rows.codes is not None
    named = isinstance(block, str) and data is not None
    column = columns_of(data, [block])[block] if named else as_column("block", block)
    if len(column) != (given := rows_given(rows)):
        raise InputError(f"block must have a label for each of the {given:,} values, but it has {len(column):,}.")
    present, blocks = np.unique(column.labels().codes[rows.positions], return_inverse=True)
    cells = len(present) * len(rows.groups)
    if cells != rows.size or np.bincount(rows.codes * len(present) + blocks).max() > 1:
        raise InputError('Each block must hold exactly one value of every group. Check block=, or use omit="value".')
    return blocks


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

    @ignore_float_errors
    def predict(self, new: Any) -> Any:
        """The prediction at each row of a table or dict; one number for a dict of single values.

        For log(y) or sqrt(y) it is in the units of y, as that of a `Regression` is.

        Returns:
            A float, or an array with an entry for each row.
        """
        scale = SCALES[self.fit.design.formula.responses[0].link or "identity"]
        fitted = scale.apply(self.fit.predict(new).median())
        return unwrapped(scale.invert(self.shrinkage * self.mean + (1 - self.shrinkage) * fitted))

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
    fit = Regression(formula, family=family_named("normal")()).fit(data)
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
    sides = "the regression", f"the mean of {fit.design.response_names[0]}"
    return Flattened(BlendError.of(detailed, simple), sides, mean, fit, basis=reused(fit.sample.batches[0]))
