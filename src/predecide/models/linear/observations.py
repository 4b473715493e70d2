"""The data of a linear model: a mergeable summary, and the rows for as long as they are at hand."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Mask, Pair
from predecide.core.errors import InputError
from predecide.data.formulas.design import Design
from predecide.data.formulas.design_samples import design_sample, scatter_of
from predecide.data.sample import Sample
from predecide.data.summaries.scatter import Scatter
from predecide.models.linear.least_squares import LeastSquares, rank_problems
from predecide.present.charts import Chart, Layer, Line, Plane, Points


def observe_more(design: Design, sample: Sample[Scatter], data: Any, by: Any = None) -> tuple[Design, Sample[Scatter]]:
    """Add data. If they bring a new category, the earlier rows are summarised afresh under the wider design."""
    wider, later = design_sample(design, data, by)
    if wider is not design:
        if not sample.batches:
            raise InputError(
                "These data bring a new category, and the fit has not kept its rows. Fit all data at once."
            )
        earlier = [wider.recoded(batch, design.levels) for batch in sample.require_rows("update")]
        sample = Sample.of_batches(partial(scatter_of, wider), earlier, sample.missing)
    return wider, sample.plus(later)


def problems_of(design: Design, summary: Scatter) -> dict[str, Mask]:
    return rank_problems(summary, design.names, design.response_names, intercept=design.formula.intercept)


def solved(design: Design, summary: Scatter) -> LeastSquares:
    return LeastSquares.of(summary, len(design.names), intercept=design.formula.intercept)


@dataclass(frozen=True, eq=False)
class FittedRows:
    """The rows behind a fit with no groups, in the order given, for the checks that leave rows out."""

    solution: LeastSquares
    matrix: Array  # X, (n, q)
    responses: Array  # Y, (n, p)

    @classmethod
    def of(cls, design: Design, sample: Sample[Scatter], solution: LeastSquares) -> "FittedRows":
        if sample.groups is not None:
            raise InputError("This needs a fit without groups. Take one group with fit[key].")
        batches, width = sample.require_rows("This"), solution.width
        parts = [design.matrix(rows, responses=True) for rows in batches]
        whole = np.concatenate(parts) if len(parts) > 1 else parts[0]
        return cls(solution, whole[:, :width], whole[:, width:])

    @cached_property
    def _at_own_rows(self) -> Pair:
        return self.solution.at(self.matrix)

    @cached_property
    def residuals(self) -> Array:
        """(n, p)."""
        return self.responses - self._at_own_rows[0]

    @cached_property
    def thin_q(self) -> Array:
        """Orthonormal columns that span those of X."""
        return self.solution.whitened(self.matrix)

    @property
    def leverages(self) -> Array:
        return self._at_own_rows[1]

    def against_fitted(self, place: int, response: str) -> Chart:
        observed, fitted = self.responses[:, place], self._at_own_rows[0][:, place]
        ends = [fitted.min(), fitted.max()]
        layers: list[Layer] = [Line(ends, ends, "a perfect fit", muted=True), Points(fitted, observed, "rows")]
        return Plane(f"How well the terms predict {response}", f"fitted {response}", f"observed {response}", layers)
