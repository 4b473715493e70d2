"""The area-level model: true values scatter normally about a regression. Its variance is fitted by REML."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from predecide.analyses.areas.covariates import Covariates
from predecide.analyses.areas.method import Borrowed, Method, typical_error
from predecide.core.arrays import Array
from predecide.models.pooled.area_level import Regressors, WeightedLine
from predecide.numerics.peaks import highest_peak, nodes_from_zero

EXACT = 1e-10  # of the median variance: an area known better than this gets no more weight, to keep the others' digits


class Standard(NamedTuple):
    """What least squares leaves of the estimates, in typical standard errors: units and offsets are then harmless."""

    rest: Array
    variances: Array
    unit: Array
    level: Array
    plain: WeightedLine


@dataclass(frozen=True, eq=False)
class FayHerriot(Method):
    covariates: Covariates

    @cached_property
    def fitted_regressors(self) -> Regressors:
        return self.covariates.regressors.where(self.sampled)

    def standard(self, direct: Array, se: Array) -> Standard:
        unit, level = typical_error(se), direct[..., :1]
        plain = WeightedLine(self.fitted_regressors, (direct - level) / unit, np.ones(direct.shape))
        return Standard(plain.residuals, (se / unit) ** 2, unit, level, plain)

    def given(self, data: Standard, between: Array, line: WeightedLine) -> Borrowed:
        """The figures at a variance between areas that is known, in the standard units, and its regression."""
        _, variances, unit, level, plain = data
        regressors = self.covariates.regressors
        levels, slopes = level + unit * (plain.levels + line.levels), unit * (plain.slopes + line.slopes)
        centre = regressors.spread(levels) + slopes @ regressors.terms
        pulled = np.where(variances > 0, variances / (between + variances), 0)
        shrinkage = self.everywhere(pulled, 1)
        return Borrowed(
            estimate=centre + self.everywhere(unit * line.residuals * (1 - pulled), 0),
            se=unit * np.sqrt(between * shrinkage + shrinkage**2 * line.line_variance(regressors)),
            shrinkage=shrinkage,
            centre=centre,
            between_variance=(between * unit**2)[..., 0],
            line=(levels, slopes),
        )

    def fit(self, direct: Array, se: Array) -> Borrowed:
        data = self.standard(direct, se)
        floored = np.maximum(data.variances, EXACT)
        between = _between_variance(self.fitted_regressors, data.rest, floored, len(self.covariates.names))[..., None]
        line = WeightedLine(self.fitted_regressors, data.rest, between + floored)
        found = self.given(data, between, line)
        # This term allows for the error in the variance between areas, and keeps se above 0 when that is 0.
        unsure = 4 * self.everywhere(line.weights, 0) / np.sum(line.weights**2, axis=-1, keepdims=True)
        return found._replace(se=np.hypot(found.se, data.unit * found.shrinkage * np.sqrt(unsure)))

    def coefficients(self, found: Borrowed) -> dict[str, float]:
        return {name: float(value) for name, value in self.covariates.coefficients(*found.line).items()}

    @property
    def width(self) -> int:
        return 1 + len(self.covariates.regressors.terms)

    @property
    def target(self) -> str:
        return self.covariates.target

    def describe(self) -> str:
        return f"Fay-Herriot by REML; {self.covariates.describe()}"

    def warnings(self) -> Mapping[str, str]:
        return self.covariates.warnings()


def _between_variance(regressors: Regressors, rest: Array, variances: Array, width: int) -> Array:
    """The REML estimate, from least-squares residuals. With very unequal variances the likelihood can peak twice."""
    plain = np.vecdot(rest, rest) / (rest.shape[-1] - width)
    beyond_peaks = 1.01 * (plain + np.sqrt(plain * variances.max(axis=-1)))  # past this the score is negative

    def line(between: Array) -> WeightedLine:
        return WeightedLine(regressors, rest, between[..., None] + variances)

    return highest_peak(
        lambda between: line(between).restricted_likelihood(),
        lambda between: line(between).score(),
        nodes_from_zero(variances.min(axis=-1), beyond_peaks),
    )
