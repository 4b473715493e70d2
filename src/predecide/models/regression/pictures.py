"""Charts that set a regression beside its data."""

from typing import Any

import numpy as np

from predecide.core.arrays import Array
from predecide.core.ranges import Range
from predecide.data.censoring import middles
from predecide.data.formulas.design import Design, codes_of
from predecide.data.formulas.records import Records
from predecide.models.regression.formula_fit import FormulaFit
from predecide.models.regression.parts import SCALES, Part
from predecide.models.regression.structure import Solution
from predecide.present import words
from predecide.present.charts import Chart, Layer, Line, Plane, Points, Ranked, Scale

STEPS, BINS = 41, 10


def as_given(design: Design, name: str, values: Array) -> Any:
    """Numbers of days as dates again, if the column had dates."""
    return (values * 86_400).astype("datetime64[s]") if name in design.dated else values


def axis_of(design: Design, name: str, values: Array) -> tuple[Array, str]:
    """Where to draw a predictor's values, and what to call the axis."""
    if name not in design.dated:
        return values, name
    return 1970 + values / 365.2425, f"{name} (year)"


def family_chart(fit: FormulaFit, solution: Solution) -> Chart:
    design, part = fit.design, fit._part
    predictors, records = design.formula.predictors, solution.layout.records
    if fit.grouping or not predictors:
        return fit.posterior(design.names[-1]).chart()
    is_counted, rate = part.model.is_counted, "chance" if part.link == "logit" else "rate"
    y_scale: Scale = "percent" if part.link == "logit" else "log" if part.link == "log" and not is_counted else "linear"
    y_label = f"{rate} of {fit.response}" if is_counted else fit.response
    if len(predictors) > 1:
        x = SCALES[part.link].invert(solution.linear_predictor())
        layers = [Line([x.min(), x.max()], [x.min(), x.max()], "a perfect fit", muted=True), *_data(records, part, x)]
        title = f"How well the terms predict {fit.response}"
        return Plane(title, f"fitted {y_label}", f"observed {y_label}", layers, y_scale, y_scale)
    name, title = predictors[0], f"What {predictors[0]} says about {fit.response}"
    levels = next(iter(design.levels.values()), None)
    values = records.inputs[name if levels is None else codes_of(name)]
    grid = np.linspace(values.min(), values.max(), STEPS)
    new = {name: as_given(design, name, grid) if levels is None else levels}
    there = fit.at(
        new
        | ({str(fit._columns["variance"]): float(np.median(records["variance"]))} if "variance" in fit._columns else {})
    )
    law = there.posterior("rate") if is_counted else there.predict()
    band = "95% interval for " + (f"the {rate}" if is_counted else "a new value")
    if levels is not None:
        return Ranked(
            f"{title}: the median and a {band}",
            y_label,
            list(map(words.label, levels)),
            law.median(),
            *law.interval(),
            x_scale=y_scale,
        )
    (x, x_label), along = axis_of(design, name, values), axis_of(design, name, grid)[0]
    layers = [
        Line(along, Range(*map(np.array, law.interval())), band),
        Line(along, law.median(), "median"),
        *_data(records, part, x),
    ]
    return Plane(title, x_label, y_label, layers, y_scale=y_scale)


def _data(records: Records, part: Part, x: Array) -> list[Layer]:
    low, high, size = records["low"], records["high"], records["size"]
    if part.model.is_counted:
        if len(x) < 10 * BINS:
            return [Points(x, low / size, "rows", muted=True)]
        bins = np.searchsorted(np.quantile(x, np.arange(1, BINS) / BINS), x)
        events, total, middle = (np.bincount(bins, records["count"] * each) for each in (low, size, size * x))
        return [Points(middle / total, events / total, "rows, in tenths")]
    kinds, points = records.responses.kinds, middles(low, high)
    names = {
        "exact": "failed" if kinds["running"].any() else "rows",
        "within": "between two limits",
        "running": "still running",
        "below": "below this limit",
    }
    return [
        Points(x[kinds[kind]], points[kinds[kind]], name, muted=kind in ("running", "below"))
        for kind, name in names.items()
        if kinds[kind].any()
    ]
