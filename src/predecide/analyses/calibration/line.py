"""`calibrate`, and its results."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.analyses.arguments import refuse_groups
from predecide.analyses.calibration.monotone import Monotone
from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors, unwrapped
from predecide.core.errors import InputError, unknown_name
from predecide.core.ranged import fixed
from predecide.core.ranges import Figure, Range
from predecide.data.formulas.expressions import Factor
from predecide.data.formulas.formula import Formula
from predecide.data.rows import Role, read_rows
from predecide.data.summaries.scatter import Scatter
from predecide.distributions.distribution import Distribution, Subject, interval_cells
from predecide.distributions.families.continuous import StudentT
from predecide.distributions.given import as_distribution
from predecide.distributions.law import Law
from predecide.distributions.reweighted import SmoothlyReweighted, Weight, reweighted
from predecide.models.fit import Fit
from predecide.models.linear.least_squares import LeastSquares, require_full_rank
from predecide.models.linear.multivariate_normal import MultivariateNormalFit
from predecide.present import words
from predecide.present.charts import Chart, Layer, Line, Plane, Points, Scale
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Basis, Cells, Report, Table
from predecide.present.result import Result

CUTS = (0.0, 2.0, 5.0, 15.0, 100.0, 1e4)  # in sds of a reading
AT_ODDS = 0.001  # the chance of so extreme a reading, given the median true value
MOST_DESIGNED = 100_000  # readings, each of which takes integrals of its own


def _next_on(line: LeastSquares, x: Array) -> StudentT:
    """The next response of a straight line at x."""
    gap = x - line.centre[1]
    spread = np.hypot(np.sqrt(1 + 1 / line.n), gap * line.inverse[1, 1])
    return StudentT(line.df, line.level[0] + gap * line.slopes[1, 0], line.scale * spread)


@dataclass(frozen=True, eq=False)
class Likelihood(Weight):
    """How well each true value explains a reading."""

    reading: Array
    standards: "Standards"

    decay = 1

    def log(self, x: Array) -> Array:
        found = _next_on(self.standards.forward, self.standards.curve.apply(x)).logpdf(self.reading)
        return np.where(np.isnan(found), -np.inf, found)

    def cuts(self) -> list[Array]:
        line = self.standards.forward
        slope = line.slopes[1, 0]
        if not slope:
            return []
        peak = line.centre[1] + (self.reading - line.level[0]) / slope
        step = _next_on(line, peak).scale / slope
        return [self.standards.curve.invert(peak + multiple * step) for multiple in np.union1d(CUTS, np.negative(CUTS))]


@dataclass(frozen=True, eq=False)
class Standards(Basis):
    """The units whose true values are known, and the straight lines through them in both directions."""

    summary: Scatter
    pairs: Array | None  # their true values and their readings, unless only the summary is known
    missing: int
    curve: Monotone  # of the true value
    scale: Monotone  # of the reading
    prior: Distribution | None

    @property
    def names(self) -> tuple[str, str]:
        """Of the true value and of the reading."""
        return self.curve.factor.columns[0], self.scale.factor.columns[0]

    @cached_property
    def forward(self) -> LeastSquares:
        return LeastSquares.of(self.summary, 2, intercept=True)

    @cached_property
    def backward(self) -> LeastSquares:
        return LeastSquares.of(self.summary.combined(np.eye(3)[:, [0, 2, 1]]), 2, intercept=True)

    def truth_behind(self, reading: Array) -> Law:
        if not np.isfinite(reading := self.scale.apply(reading)).all():
            raise InputError(f"{self.scale.factor.name} is not a finite number at such a reading. Check it.")
        if self.prior is None:
            return self.curve.law_of_input(_next_on(self.backward, reading))
        if reading.size > MOST_DESIGNED:
            raise InputError(f"With a prior, give at most {MOST_DESIGNED:,} readings at a time.")
        law = reweighted(self.prior.laws.single("calibrate"), Likelihood(reading, self))
        lost = law.runs_off() if isinstance(law, SmoothlyReweighted) else ~np.isfinite(law.total)
        if np.any(lost := lost | np.isinf((reading / self.forward.scale) ** 2)):
            raise InputError(
                f"The prior all but rules out a reading of {reading[lost][0]:g}. Check it, or widen the prior."
            )
        return law

    @property
    def warnings(self) -> Mapping[str, str]:
        line = self.forward
        slope = StudentT(line.df, line.slopes[1, 0], line.scale * line.inverse[1, 1])
        if min(slope.tails(floats(0))) < 0.025:
            return {}
        return {"weak slope": f"{self.names[1]} may not depend on {self.names[0]} at all, so a reading says little."}

    def facts(self) -> Mapping[str, str]:
        left_out = f"; {words.counted(self.missing, 'row')} with a blank left out" if self.missing else ""
        model = "Straight line; the calibration units are taken as a random sample of those to come"
        if self.prior is not None:
            model = f"Straight line; prior: a true value is about {self.prior.summary()}"
        return {"Data": f"{words.counted(float(self.forward.n), 'calibration unit')}{left_out}", "Model": model}


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Result):
    """The line of reading on truth (`intercept`, `slope`) and that of truth on reading (`inverse_…`)."""

    n: int
    intercept: float
    slope: float
    inverse_intercept: float
    inverse_slope: float
    standards: Standards = field(metadata=NOT_EXPORTED)

    @ignore_float_errors
    def predict(self, reading: ArrayLike) -> Distribution:
        """The distribution of the true value behind a new reading. An array gives a batch.

        Returns:
            A `Distribution`, with a group for each reading of an array.
        """
        values = checks.finite("reading", reading)
        if values.ndim > 1 or not values.size:
            raise InputError(f"reading must be one number or a list of them, but its shape is {values.shape}.")
        which = "each reading" if values.ndim else f"a reading of {words.stated(float(values))}"
        return Distribution(
            fixed(self.standards.truth_behind(values)), Subject(f"the true value behind {which}", self.basis)
        )

    @ignore_float_errors
    def convert(self, reading: ArrayLike, level: float = 0.95) -> "Converted":
        """The median and an interval of the true value behind each reading, ready to print or export.

        Returns:
            A result with `reading`, `median`, `low` and `high`.
        """
        truth, level = self.predict(reading), checks.probability.one("level", level)
        values = unwrapped(checks.finite("reading", reading))
        return Converted(values, truth.median(), *truth.interval(level), level, self, basis=self.basis)

    def report(self) -> Report:
        standards, sign = self.standards, "-" if self.slope < 0 else "+"
        line = f"{words.number(self.intercept)} {sign} {words.number(abs(self.slope))} × {standards.curve.factor.name}"
        low, high = self.predict(standards.scale.invert(standards.forward.level[0])).interval()
        answer = [
            f"On average {standards.scale.factor.name} = {line}, "
            f"give or take an sd of {words.number(standards.forward.scale)}.",
            f"Near the middle of the data, a reading gives {standards.names[0]} to within "
            f"{words.number((high - low) / 2)} with 95% probability.",
        ]
        return Report(answer, basis=self.basis)

    def chart(self, *more: Layer) -> Chart:
        (truth, reading), line, pairs = self.standards.names, self.standards.backward, self.standards.pairs
        ends = line.centre[1] + np.array([-2, 2]) * line.factor[1, 1] / np.sqrt(self.n)
        summary = ends if pairs is None else pairs[1]
        x = np.linspace(summary.min(), summary.max(), 41)
        band = self.convert(x)
        layers: list[Layer] = [Line(x, Range(np.array(band.low), np.array(band.high)), "95% interval")]
        layers.append(Line(x, band.median, "median"))
        if pairs is not None:
            layers.append(Points(pairs[1], pairs[0], "calibration units", muted=True))
        scale: Scale = "log" if self.standards.curve.is_logarithm else "linear"
        return Plane("The true value behind a reading", reading, truth, [*layers, *more], y_scale=scale)


@dataclass(frozen=True, eq=False, repr=False)
class Converted(Result):
    """Readings with the median and an interval of the true value behind each."""

    reading: float | Array
    median: Figure
    low: Figure
    high: Figure
    level: float
    calibration: Calibration = field(metadata=NOT_EXPORTED)

    def report(self) -> Report:
        truth = self.calibration.standards.names[0]
        # The shorter arm sets the digits, since under a curve the other may have no end.
        chance, width = words.stated_percent(self.level), np.fmin(self.median - self.low, self.high - self.median) / 2
        cells = interval_cells(self.median, self.low, self.high, width)
        if np.ndim(self.reading):
            table = Table({"reading": Cells(self.reading, words.stated)} | cells)
            answer = f"The true value behind each reading: the median of {truth}, and a {chance} interval."
            return Report([answer], [table], self._cautions(), basis=self.basis)
        median, low, high = (each.text(0) for each in cells.values())
        answer = (
            f"For a reading of {words.stated(float(self.reading))}, {truth} is about {median}, "
            f"between {low} and {high} with {chance} probability."
        )
        return Report([answer], notes=self._cautions(), basis=self.basis)

    def _cautions(self) -> list[str]:
        standards, pairs, doubts = self.calibration.standards, self.calibration.standards.pairs, {}
        if pairs is not None:
            low, high = pairs[1].min(), pairs[1].max()
            span = f"{words.stated(low)} to {words.stated(high)}"
            outside = (self.reading < low) | (self.reading > high)
            doubts[f"outside the readings calibrated ({span}), where the line may not hold"] = outside
        if standards.prior is not None:
            expected = _next_on(standards.forward, standards.curve.apply(np.array(self.median)))
            tails = expected.tails(standards.scale.apply(floats(self.reading)))
            doubts["at odds with the prior, which then decides the answer"] = np.minimum(*tails) < AT_ODDS
        found = {doubt: int(np.sum(mask)) for doubt, mask in doubts.items() if np.any(mask)}
        if not np.ndim(self.reading):
            return [f"This reading is {doubt}." for doubt in found]
        return [f"{words.counted(count, 'reading is', 'readings are')} {doubt}." for doubt, count in found.items()]

    def chart(self) -> Chart:
        return self.calibration.chart(Points(np.ravel(self.reading), np.ravel(self.median), "new readings"))


@ignore_float_errors
def calibrate(truth: Any, reading: Any = None, *, data: Any = None, prior: Any = None) -> Calibration:
    """Learn from units whose true value is known how to turn a new reading into a true value.

    This is normal linear calibration, by the predictive distribution of the true value (Geisser, section 9.2).

    Args:
        truth: The true values, or with `data` their column. Or, with no `reading`, a formula such as
            "ct ~ log10(copies)", whose one term rises or falls steadily with the true value.
        reading: What the instrument read for each.
        data: A data frame, a dict of columns, a file, or for published summaries a `MultivariateNormal` fit.
        prior: Leave it out if the units are a random sample of those to come. If their true values were chosen, give
            the distribution of true values to come, or a fit to some. It is of the true value itself, whatever the
            formula. Without it the line is inverted on the scale of the formula's term.

    Returns:
        A `Calibration`, whose `predict` and `convert` take new readings.

    Examples:
        >>> read = [5.6, 4.1, 7.2, 8.9, 10.4, 12.1, 14.9, 13.0, 16.2, 17.8]
        >>> line = pre.calibrate([2, 2, 4, 4, 6, 6, 8, 8, 10, 10], read)
        >>> [round(end, 2) for end in line.predict(15).interval(0.9)]
        [7.28, 9.79]
    """
    factors = None
    if reading is None:
        factors = _two_factors(truth)
        truth, reading = (factor.columns[0] for factor in factors)
    names = (truth if isinstance(truth, str) else "truth", reading if isinstance(reading, str) else "reading")
    pairs, (curve, scale) = None, (Monotone(Factor(name, name)) for name in names)
    if isinstance(data, MultivariateNormalFit):
        if factors and any(factor.kind != "column" for factor in factors):
            raise InputError("A formula with a function needs the rows of data, not a summary.")
        summary, missing = _two_of(data, truth, reading), data.missing
    else:
        sources = {"truth": truth, "reading": reading}
        rows, blanks = read_rows(sources, dict.fromkeys(sources, Role(checks.finite)), data)
        pairs = np.stack([rows["truth"], rows["reading"]])
        if factors and rows.size:
            curve, scale = (Monotone.through(factor, rows, role) for factor, role in zip(factors, sources, strict=True))
        columns = [np.ones(rows.size), curve.apply(pairs[0]), scale.apply(pairs[1])]
        summary, missing = Scatter.of_matrix(np.vstack(columns).T), int(blanks)
    require_full_rank(summary, ["Intercept", names[0]], names[1:], intercept=True, model="a calibration line")
    standards = Standards(summary, pairs, missing, curve, scale, None if prior is None else _checked_prior(prior))
    lines = np.ravel([standards.forward.coefficients, standards.backward.coefficients]).tolist()
    return Calibration(int(summary.n), lines[0], lines[1], lines[2], lines[3], standards, basis=standards)


def _two_factors(text: Any) -> tuple[Factor, Factor]:
    """The term and the response of a formula."""
    if not isinstance(text, str) or "~" not in text:
        raise InputError('calibrate needs the true values and the readings, or a formula such as "ct ~ log10(copies)".')
    formula = Formula.parse(text)
    factors = [*formula.factors, *formula.responses]
    is_simple = all(factor.kind in ("column", "number") and len(set(factor.columns)) == 1 for factor in factors)
    if len(factors) != 2 or len(formula.terms) != 2 or not is_simple:
        raise InputError(
            'The formula must name one column of readings and one of true values, as in "signal ~ concentration" or '
            '"ct ~ log10(copies)".'
        )
    return factors[0], factors[1]


def _two_of(fit: MultivariateNormalFit, *columns: Any) -> Scatter:
    for column in columns:
        if not isinstance(column, str | int) or column not in fit.columns:
            raise unknown_name("column", column, fit.columns)
    chosen = [0, *(1 + fit.columns.index(column) for column in columns)]
    return fit.sample.summary.combined(np.eye(1 + len(fit.columns))[:, chosen])


def _checked_prior(prior: Any) -> Distribution:
    given = as_distribution(prior.predict() if isinstance(prior, Fit) else prior, "prior")
    refuse_groups("prior", given.laws.single("calibrate").shape)
    return given
