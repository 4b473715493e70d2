"""Units measured at the same few times, whose means follow a smooth curve."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike
from scipy import linalg

from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.data.formulas.design import Design
from predecide.data.formulas.design_samples import design_sample
from predecide.data.formulas.formula import Formula
from predecide.data.sample import Sample
from predecide.data.summaries.scatter import Scatter
from predecide.distributions.distribution import Subject
from predecide.distributions.joint.growth import CurveDistribution, CurveLaw, FreeCurve
from predecide.distributions.joint.matrix_t import MatrixT
from predecide.distributions.joint.multivariate_t import MultivariateT
from predecide.distributions.joint.several_curves import MOST_UNITS, JointCurves
from predecide.models.linear.least_squares import ARITHMETIC_NOISE, LeastSquares
from predecide.models.linear.observations import observe_more
from predecide.models.linear.vector_fit import VectorFit, refuse_groups
from predecide.numerics.triangular import column_lengths, first_dependent, qr_factor
from predecide.present.charts import Chart, Layer, Line, Plane, Points
from predecide.present.report import Cells, Report, Table

MOST_CURVES = 4


@dataclass(frozen=True, eq=False)
class GrowthCurve:
    """Potthoff and Roy's model: a row for each unit, a response for each time, and any covariance between them.

    The predictions are those of Geisser, section 9.5.

    Args:
        formula: The responses in order of time, and what the curve's coefficients depend on: "d8 + d10 + d12 ~ boy".
        times: When each response was measured. The mean curve is a polynomial in these.
        degree: Its degree.
        basis: In place of `times`, a matrix with a row for each response, whose columns the mean curve combines.

    Examples:
        >>> sizes = {"a": [1.0, 1.4, 0.7, 1.2, 0.9], "b": [2.1, 2.6, 1.6, 2.0, 2.1], "c": [2.9, 3.5, 2.8, 3.3, 2.8]}
        >>> fit = pre.GrowthCurve("a + b + c ~ 1", times=[1, 2, 3]).fit(sizes)
        >>> round(fit.predict().given({"a": 1.3, "b": 2.2})["c"].median(), 2)
        3.42
    """

    formula: str
    _: KW_ONLY
    times: ArrayLike | None = None
    degree: int = 1
    basis: ArrayLike | None = None

    def __post_init__(self) -> None:
        if (self.times is None) == (self.basis is None) or (self.times is None and self.degree != 1):
            raise InputError("Give either times= (with degree=) or basis=, to say what shape the mean curve has.")
        shapes = self.shapes[0]
        if first_dependent(qr_factor(shapes), ARITHMETIC_NOISE * column_lengths(shapes)) < shapes.shape[1]:
            raise InputError("The columns of basis, or the powers of times, are collinear. Use fewer of them.")

    @cached_property
    def shapes(self) -> Pair:
        """Columns that span the mean curves, and the matrix that turns their coefficients into the user's."""
        points = len(Formula.parse(self.formula).responses)
        if self.basis is not None:
            basis = checks.finite("basis", self.basis)
            if basis.ndim != 2 or len(basis) != points or not 1 <= basis.shape[1] <= points:
                raise InputError(
                    f"basis needs {points} rows and 1 to {points} columns, but its shape is {basis.shape}."
                )
            return basis, np.eye(basis.shape[1])
        times, size = checks.finite("times", self.times), int(checks.count.one("degree", self.degree)) + 1
        if times.shape != (points,):
            raise InputError(f"times needs one entry for each of the {points} responses, but it has {times.size}.")
        if size > len(np.unique(times)):
            raise InputError(f"A curve of degree {size - 1} needs at least {size} different times. Lower the degree.")
        # Powers of calendar years are all but collinear, so the work is done in times from about -1 to 1.
        scaled = Polynomial([-times.mean(), 1]) / (np.ptp(times) / 2 or 1)
        powers = [np.pad((scaled**power).coef, (0, size - 1 - power)) for power in range(size)]
        columns = np.vander((times - times.mean()) * scaled.coef[1], size, increasing=True)
        return floats(columns), np.column_stack(powers)

    @ignore_float_errors
    def fit(self, data: Any, *, by: None = None) -> "GrowthCurveFit":
        """Fit to a table with a row for each unit. A row with any blank is left out and counted.

        Returns:
            A `GrowthCurveFit`.
        """
        refuse_groups(self, by)
        return GrowthCurveFit(self, *design_sample(Formula.parse(self.formula), data))


class GrowthCurveFit(VectorFit):
    """A fitted growth curve.

    The responses are turned so that m lie along the mean curves (Q) and the rest across them (U). Those across have
    mean 0, and serve as further predictors of those along.
    """

    columns_are_times = True

    model_name = "GrowthCurve"

    def __init__(self, model: GrowthCurve, design: Design, sample: Sample[Scatter]) -> None:
        super().__init__(design, sample)
        self.model = model
        axes, self._triangle = np.linalg.qr(model.shapes[0], mode="complete")
        self._q, self._u = np.hsplit(axes, [model.shapes[0].shape[1]])
        self._terms = len(design.names)
        turned = sample.summary.combined(linalg.block_diag(np.eye(self._terms), np.hstack([self._u, self._q])))
        across = slice(self._terms, self._terms + self._u.shape[1])
        self._along = LeastSquares.of(turned, across.stop, intercept=design.formula.intercept)
        self._across = qr_factor(np.vstack([np.sqrt(self.n) * turned.mean[across], turned.factor[:, across]]))

    @property
    def coefficients(self) -> dict[str, Array]:
        """For each term, its coefficient on each power of `times` (the constant first) or each column of `basis`."""
        size = self._q.shape[1]
        own = linalg.solve_triangular(self._triangle[:size], self._along.coefficients[: self._terms].T)
        return dict(zip(self.design.names, (self.model.shapes[1] @ own).T, strict=True))

    @ignore_float_errors
    def predict(self, new: Any = None) -> CurveDistribution | FreeCurve:
        """The whole curve of one new unit, which `new` describes. Its `given` takes the points seen so far.

        Returns:
            The joint distribution of its measurements.
        """
        matrix = self.design.read_new(new).matrix
        if len(matrix) > 1:
            raise InputError(f"predict takes one unit at a time, but new has {len(matrix):,} rows. Use predict_joint.")
        if not self._u.size:
            loc, leverage = self.solution.at(matrix)
            return FreeCurve.of(self._unit(loc[0], 1 + leverage[0], "the new unit"))
        return CurveDistribution(self._curve(matrix[0]), self.columns, Subject("the new unit", self))

    @ignore_float_errors
    def predict_joint(self, new: Any) -> JointCurves | MatrixT:
        """The curves of all the units in `new` together (Geisser 9.5). `tail_probability` gives their joint region.

        Returns:
            A joint distribution, whose point has a row for each unit.
        """
        matrix = self.design.read_new(new).matrix
        if not self._u.size:
            return self._units(matrix, "the new units")
        if len(matrix) > MOST_UNITS:
            raise InputError(f"predict_joint takes at most {MOST_UNITS} units, but new has {len(matrix):,} rows.")
        return JointCurves(list(map(self._curve, matrix)), self.columns, Subject("the new units", self))

    def _curve(self, terms: Array) -> CurveLaw:
        along, (points, width) = self._along, self._u.shape
        row, size = np.append(terms, np.zeros(width)), points - width
        off_df, on_df = self.n - points + 1.0, self.n - self._terms - size + 1.0
        return CurveLaw(
            mean=self._q @ along.fitted(row),
            q=self._q,
            u=self._u,
            off=MultivariateT(np.zeros(width), self._across, off_df, list(range(width)), stretch=floats(off_df**-0.5)),
            on=MultivariateT(np.zeros(size), along.residual_factor, on_df, list(range(size))),
            slopes=along.slopes[self._terms :],
            lever=along.whitened(row),
            tilt=along.inverse[self._terms :],
        )

    @ignore_float_errors
    def update(self, data: Any) -> "GrowthCurveFit":
        """A new fit that also knows these units.

        Returns:
            A `GrowthCurveFit`. This one is unchanged.
        """
        return GrowthCurveFit(self.model, *observe_more(self.design, self.sample, data))

    def report(self) -> Report:
        figures = np.array(list(self.coefficients.values())).T
        powers = ["constant", "time", *(f"time^{power}" for power in range(2, len(figures)))]
        headings = powers if self.model.basis is None else [f"basis {place}" for place in range(len(figures))]
        cells = {heading: Cells(values) for heading, values in zip(headings, figures, strict=False)}
        table = Table(cells, Groups(("term",), self.design.names))
        return Report(["What each term adds to the coefficients of the mean curve."], [table], basis=self)

    def chart(self) -> Chart:
        timed, observed = self.model.times is not None, self.rows.responses
        x = floats(self.model.times if self.model.times is not None else range(1, len(self.columns) + 1))
        order, kinds = np.argsort(x), np.unique(self.rows.matrix, axis=0)
        kinds = kinds[np.unique(np.linspace(0, len(kinds) - 1, MOST_CURVES).astype(int))]
        curves = self._along.fitted(np.pad(kinds, [(0, 0), (0, self._u.shape[1])])) @ self._q.T
        layers: list[Layer] = [Points(np.tile(x, len(observed)), observed.ravel(), "measurements", muted=True)]
        for row, curve in zip(kinds, curves, strict=True):
            terms = [f"{name} = {value:.3g}" for name, value in zip(self.design.names, row, strict=True)]
            label = ", ".join(terms[self.design.formula.intercept :]) or "mean curve"
            layers.append(Line(x[order], curve[order], label))
        return Plane("Mean growth curves", "time" if timed else "response number", "measurement", layers)
