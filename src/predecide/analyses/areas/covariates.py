"""The covariates of the areas, checked and put in a basis that keeps the digits."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from predecide.analyses.areas.survey import sound_numbers
from predecide.core import checks
from predecide.core.arrays import Array, Mask, floats
from predecide.core.errors import InputError, listed
from predecide.data.columns import Column
from predecide.data.formulas.design import INTERCEPT, Design, codes_of
from predecide.data.formulas.formula import Formula
from predecide.data.labels import Coded
from predecide.data.rows import Rows
from predecide.data.summaries.scatter import Scatter
from predecide.models.linear.least_squares import LeastSquares, require_full_rank
from predecide.models.pooled.area_level import Regressors

MOST_CODES = 12
MOST_INDICATORS = 30  # the categories of one covariate; more become the regions of the regressors


@dataclass(frozen=True, eq=False)
class Covariates:
    given: list[str]
    regressors: Regressors  # its terms are orthonormal over the sampled areas, within regions
    names: list[str]  # of the coefficients: the intercept, the design's own columns, then any regions but the first
    origin: Array  # of the design's own columns
    to_coefficients: Array  # from slopes in that basis to those of the design's own columns
    coded: list[str]  # numeric covariates that look like codes of categories

    @classmethod
    def of(cls, columns: Mapping[str, Column], categorical: Collection[str], sampled: Mask) -> "Covariates":
        labels = {name: _labels(each) for name, each in columns.items() if name in categorical or not each.is_numeric()}
        widest = max(labels, key=lambda name: len(labels[name].keys), default="")
        region, region_names = np.zeros(len(sampled), dtype=np.intp), []
        if labels and len(labels[widest].keys) > MOST_INDICATORS:
            region, region_names = labels[widest].codes, [f"{widest}[{key}]" for key in labels[widest].keys]
        own = {name: column for name, column in columns.items() if not region_names or name != widest}
        design, rows = _design(own, labels, len(sampled))
        names = [*design.names, *region_names[1:]]
        if sampled.sum() < len(names) + 2:
            raise InputError(
                f"{len(names):,} coefficients need at least {len(names) + 2:,} areas with an estimate, but there are "
                f"{sampled.sum():,}. Use fewer covariates."
            )
        counts = np.bincount(region[sampled], minlength=len(region_names))
        if not counts.all():
            raise InputError(f'No area of "{region_names[counts.argmin()]}" has an estimate. Merge it with another.')
        matrix = design.matrix(rows)
        fitted = matrix[sampled]
        for column in fitted.T[1:] if region_names else ():  # what the regions explain goes, but the mean stays
            column += column.mean() - (np.bincount(region[sampled], column) / counts)[region[sampled]]
        summary = Scatter.of_matrix(fitted)
        require_full_rank(summary, design.names, intercept=True, model="the covariates to the areas with an estimate")
        solution = LeastSquares.of(summary, len(design.names), intercept=True)
        regressors = Regressors(np.ascontiguousarray(solution.whitened(matrix).T[1:]), region)
        coded = [name for name in own if name in rows.columns and _looks_coded(rows[name])]
        return cls(list(columns), regressors, names, solution.centre[1:], solution.inverse[1:, 1:], coded)

    def coefficients(self, levels: Array, slopes: Array) -> dict[str, Array]:
        """By name, from the regions' levels and the slopes of the regressors."""
        own = slopes @ self.to_coefficients.T
        first = levels[..., :1] - (own @ self.origin)[..., None]
        return dict(zip(self.names, np.concatenate([first, own, levels[..., 1:] - levels[..., :1]], -1).T, strict=True))

    @property
    def target(self) -> str:
        return "the overall mean" if self.names == [INTERCEPT] else "the regression"

    def describe(self) -> str:
        return f"covariates: {listed(self.given) or 'none'}"

    def warnings(self) -> Mapping[str, str]:
        if not self.coded:
            return {}
        return {
            "codes_as_numbers": f'"{self.coded[0]}" has only a few whole values and was fitted as a number, with one '
            "slope. If those are codes of categories, list it as categorical."
        }


def _labels(column: Column) -> Coded:
    coded = column.labels()
    if coded.keys[-1] is None:
        raise column.origin.fault(coded.codes == coded.codes.max(), "it is blank", "Every area needs every covariate.")
    return coded


def _design(columns: Mapping[str, Column], labels: Mapping[str, Coded], size: int) -> tuple[Design, Rows]:
    """Every area needs every covariate: those without a sample rest on nothing else."""
    formula, values = Formula.of_columns((), list(columns)), dict[str, Array]()
    levels: dict[Any, list[Any]] = {}
    for factor, (name, column) in zip(formula.factors, columns.items(), strict=True):
        if name in labels:
            values[codes_of(name)], levels[factor] = floats(labels[name].codes), labels[name].keys
        else:
            values[name] = sound_numbers(column, checks.finite, np.asarray(True))
    return Design(formula, levels), Rows(values, size, {name: column.origin for name, column in columns.items()})


def _looks_coded(values: Array) -> bool:
    """Whether they run 1, 2, 3 or 0, 1, 2 and so on for a few steps, with repeats."""
    span = np.ptp(values)
    is_short = values.min() in (0, 1) and 2 <= span < min(MOST_CODES, len(values) / 2)
    return bool(is_short and np.all(values == np.round(values)))
