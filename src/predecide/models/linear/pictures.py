"""Charts that set a linear fit beside its data."""

from typing import TYPE_CHECKING

import numpy as np

from predecide.core.ranges import Range
from predecide.models.linear.observations import FittedRows
from predecide.models.regression.parts import SCALES
from predecide.models.regression.pictures import as_given, axis_of
from predecide.present.charts import Chart, Layer, Line, Plane, Points

if TYPE_CHECKING:
    from predecide.models.linear.regression_fit import RegressionFit


def observed_against_fitted(rows: FittedRows, place: int, response: str) -> Chart:
    observed = rows.responses[:, place]
    fitted = observed - rows.residuals[:, place]
    ends = [fitted.min(), fitted.max()]
    layers: list[Layer] = [Line(ends, ends, "a perfect fit", muted=True), Points(fitted, observed, "rows")]
    return Plane(f"How well the terms predict {response}", f"fitted {response}", f"observed {response}", layers)


def regression_chart(fit: "RegressionFit") -> Chart:
    """The line and its prediction band if there is one numeric predictor; else how close the fitted values come."""
    predictors = fit.design.formula.predictors
    if fit.grouping or not fit.sample.batches:
        return fit.posterior(fit.design.names[-1]).chart()
    if len(predictors) > 1 or not predictors or fit.design.levels:
        return observed_against_fitted(fit.rows, 0, fit.design.response_names[0])
    summary = np.concatenate([rows[predictors[0]] for rows in fit.sample.rows_by_batch])
    x = np.unique(np.quantile(summary, np.linspace(0, 1, 101), method="nearest"))
    ahead = fit.predict({predictors[0]: as_given(fit.design, predictors[0], x)})
    (x, axis), summary = axis_of(fit.design, predictors[0], x), axis_of(fit.design, predictors[0], summary)[0]
    values = SCALES[fit._part.link].invert(fit.rows.responses[:, 0])
    layers: list[Layer] = [
        Line(x, Range(*map(np.array, ahead.interval())), "95% interval for a new value"),
        Line(x, ahead.median(), "fitted line"),
        Points(summary, values, "rows", muted=True),
    ]
    return Plane(f"What {predictors[0]} says about {fit.response}", axis, fit.response, layers)
