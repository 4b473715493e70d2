"""The area-level model: true values scatter normally about a regression. Its variance is fitted by REML."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from predecide.analyses.areas.method import Borrowed, Method
from predecide.analyses.areas.survey import sound_numbers
from predecide.core import checks
from predecide.core.arrays import Array, Mask, floats
from predecide.core.errors import InputError, listed
from predecide.data.columns import Column
from predecide.data.formulas.design import Design, codes_of
from predecide.data.formulas.formula import Formula
from predecide.data.rows import Rows
from predecide.data.summaries.scatter import Scatter
from predecide.models.linear.least_squares import LeastSquares, require_full_rank
from predecide.numerics.peaks import highest_peak, nodes_from_zero
from predecide.numerics.triangular import inverted, log_determinant

EXACT = 1e-10  # of the median variance: an area known better than this gets no more weight, to keep the others' digits
MOST_CODES = 12


@dataclass(frozen=True, eq=False)
class Weighted:
    """The regression at one value of the variance between areas. Nothing in it is larger than terms × areas."""

    weights: Array
    factor: Array  # R, with R′R = X′WX
    whitener: Array  # R′⁻¹
    slopes: Array
    residuals: Array

    @classmethod
    def of(cls, terms: Array, values: Array, variances: Array) -> "Weighted":
        weights = 1 / variances
        weighted = terms * weights[..., None, :]
        try:
            factor = floats(np.linalg.cholesky(weighted @ terms.T, upper=True))
        except np.linalg.LinAlgError:
            raise InputError("se spans too many orders of magnitude for these covariates. Check its units.") from None
        whitener = inverted(factor).mT
        slopes = (whitener.mT @ (whitener @ (weighted @ values[..., None])))[..., 0]
        return cls(weights, factor, whitener, slopes, values - slopes @ terms)

    def line_variance(self, terms: Array) -> Array:
        """x′(X′WX)⁻¹x for each area."""
        whitened = self.whitener @ terms
        return floats(np.einsum("...ij,...ij->...j", whitened, whitened))

    def restricted_likelihood(self) -> Array:
        """Twice its logarithm, less a constant."""
        misfit = np.vecdot(self.weights, self.residuals**2)
        return floats(np.log(self.weights).sum(axis=-1) - log_determinant(self.factor) - misfit)

    def score(self, terms: Array) -> Array:
        """The derivative of that in the variance between areas."""
        return floats(np.vecdot(self.weights, self.weights * (self.residuals**2 + self.line_variance(terms)) - 1))


@dataclass(frozen=True, eq=False)
class FayHerriot(Method):
    design: Design
    terms: Array  # (terms, areas): a basis of the covariates that is orthonormal over the sampled areas
    to_coefficients: Array  # from slopes in that basis to those of the design's own columns
    coded: list[str]  # numeric covariates that look like codes of categories

    @classmethod
    def on(cls, covariates: Mapping[str, Column], categorical: Collection[str], sampled: Mask) -> "FayHerriot":
        design, rows = _design(covariates, categorical, len(sampled))
        width = len(design.names)
        if sampled.sum() < width + 2:
            raise InputError(
                f"{width:,} coefficients need at least {width + 2:,} areas with an estimate, but there are "
                f"{sampled.sum():,}. Use fewer covariates."
            )
        matrix = design.matrix(rows)
        summary = Scatter.of_matrix(matrix if sampled.all() else matrix[sampled])
        require_full_rank(summary, design.names, intercept=True, model="the covariates to the areas with an estimate")
        solution = LeastSquares.of(summary, width, intercept=True)
        coded = [name for name in covariates if name in rows.columns and _looks_coded(rows[name])]
        terms = np.ascontiguousarray(solution.whitened(matrix).T)
        return cls(sampled, design, terms, solution.whitened(np.eye(width)), coded)

    @cached_property
    def _fitted_terms(self) -> Array:
        return self.terms if self.sampled.all() else np.ascontiguousarray(self.terms[:, self.sampled])

    def fit(self, direct: Array, se: Array) -> Borrowed:
        # Working on what least squares leaves, in typical standard errors, makes units and offsets harmless.
        terms, unit, level = self._fitted_terms, np.median(se, axis=-1, keepdims=True), direct[..., :1]
        plain = (direct - level) @ terms.T
        rest, variances = (direct - level - plain @ terms) / unit, (se / unit) ** 2
        floored = np.maximum(variances, EXACT)
        between = _between_variance(terms, rest, floored)[..., None]
        line = Weighted.of(terms, rest, between + floored)

        slopes = plain + unit * line.slopes
        centre = level + slopes @ self.terms
        shrinkage = self.everywhere(variances / (between + variances), 1)
        # The last term allows for the error in the variance between areas, and keeps se above 0 when that is 0.
        unsure = 4 * self.everywhere(line.weights, 0) / np.sum(line.weights**2, axis=-1, keepdims=True)
        squared_error = between * shrinkage + shrinkage**2 * (line.line_variance(self.terms) + unsure)
        kept = self.everywhere(unit * line.residuals * (between / (between + variances)), 0)
        coefficients = slopes @ self.to_coefficients.T
        coefficients[..., :1] += level
        return Borrowed(
            estimate=centre + kept,
            se=unit * np.sqrt(squared_error),
            shrinkage=shrinkage,
            centre=centre,
            between_variance=(between * unit**2)[..., 0],
            coefficients=dict(zip(self.design.names, coefficients.T, strict=True)),
        )

    @property
    def width(self) -> int:
        return len(self.terms)

    @property
    def target(self) -> str:
        return "the regression" if self.width > 1 else "the overall mean"

    def describe(self) -> str:
        return f"Fay-Herriot by REML; covariates: {listed(self.design.formula.predictors) or 'none'}"

    def warnings(self) -> Mapping[str, str]:
        if not self.coded:
            return {}
        return {
            "codes_as_numbers": f'"{self.coded[0]}" has only a few whole values and was fitted as a number, with one '
            "slope. If those are codes of categories, list it as categorical."
        }


def _between_variance(terms: Array, rest: Array, variances: Array) -> Array:
    """The REML estimate, from least-squares residuals. With very unequal variances the likelihood can peak twice."""
    plain = np.vecdot(rest, rest) / (terms.shape[1] - len(terms))
    beyond_peaks = 1.01 * (plain + np.sqrt(plain * variances.max(axis=-1)))  # past this the score is negative

    def line(between: Array) -> Weighted:
        return Weighted.of(terms, rest, between[..., None] + variances)

    return highest_peak(
        lambda between: line(between).restricted_likelihood(),
        lambda between: line(between).score(terms),
        nodes_from_zero(variances.min(axis=-1), beyond_peaks),
    )


def _design(covariates: Mapping[str, Column], categorical: Collection[str], size: int) -> tuple[Design, Rows]:
    """Every area needs every covariate: those without a sample rest on nothing else."""
    formula, values = Formula.of_columns((), list(covariates)), dict[str, Array]()
    levels: dict[Any, list[Any]] = {}
    for factor, (name, column) in zip(formula.factors, covariates.items(), strict=True):
        if name not in categorical and column.is_numeric():
            values[name] = sound_numbers(column, checks.finite, np.asarray(True))
            continue
        codes, levels[factor] = column.labels()
        if levels[factor][-1] is None:
            raise column.origin.fault(codes == codes.max(), "it is blank", "Every area needs every covariate.")
        values[codes_of(name)] = floats(codes)
    return Design(formula, levels), Rows(values, size, {name: column.origin for name, column in covariates.items()})


def _looks_coded(values: Array) -> bool:
    """Whether they run 1, 2, 3 or 0, 1, 2 and so on for a few steps, with repeats."""
    span = np.ptp(values)
    is_short = values.min() in (0, 1) and 2 <= span < min(MOST_CODES, len(values) / 2)
    return bool(is_short and np.all(values == np.round(values)))
