"""The picture of a fit: the distribution of the next value, over the data that it came from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Pair, floats
from predecide.core.ranges import Figure, Range, ends
from predecide.data.censoring import distinct_rows, is_marked
from predecide.data.sample import Sample
from predecide.data.summaries.thinning import all_rows
from predecide.distributions.curves import POINTS, window
from predecide.distributions.distribution import Distribution
from predecide.distributions.families.gaps import Gaps
from predecide.present import words
from predecide.present.charts import Bars, Chart, Layer, Line, Mark, Plane, Points, Ranked

MOST_DOTS = 25
MOST_BINS = 40
MOST_KNOTS = 2_000


def fit_chart(
    ahead: Distribution,
    sample: Sample[Any] | None,
    limits: tuple[Figure, Figure],
    label: str,
    marks: Sequence[Mark] = (),
) -> Chart:
    """The chart of `ahead` with these limits, which `label` names, in place of its own interval."""
    chart = ahead.chart(*marks)
    if isinstance(chart, Ranked):
        low, high = (limit if np.isfinite(ends(limit)[0]).any() else chart.value for limit in limits)
        return replace(
            chart, title=f"{words.sentence(ahead.subject.name)}: the median and the {label}", low=low, high=high
        )
    finite = [float(end) for end in (ends(limits[0])[0], ends(limits[1])[1]) if np.isfinite(end)]
    interval = [Mark(label, x=Range(*finite) if len(finite) == 2 else finite[0])] if finite else []
    values, counts = _plain_values(sample)
    reach = [*finite, *(float(end) for mark in marks if mark.x is not None for end in ends(mark.x))]
    data = _censored_layers(sample)
    seen = np.concatenate([values, *(floats(layer.x) for layer in data)])
    reach += [seen.min(), seen.max()] if seen.size else []
    if isinstance(law := ahead.laws.middle(), Gaps):  # its density is all spikes
        low, high = window(ahead.laws, reach)
        knots = law.knots[(law.knots > low) & (law.knots < high)]
        x = np.unique([*np.linspace(low, high, POINTS), *knots[:: 1 + len(knots) // MOST_KNOTS]])
        if values.size:
            distinct, places = np.unique(values, return_inverse=True)
            data = [Points(distinct, np.cumsum(np.bincount(places, counts)) / counts.sum(), "data", muted=True)]
        layers: list[Layer] = [Line(x, law.cdf(x), "predicted"), *data, *interval, *marks]
        return Plane(chart.title, chart.x_label, "chance of this or less", layers, y_scale="percent")
    bars = [_data_layer(values, counts, whole=chart.x_scale == "whole")] if values.size else []
    return replace(chart, layers=[*bars, ahead.curve("predicted", reach=reach), *data, *interval, *marks])


def _censored_layers(sample: Sample[Any] | None) -> list[Points]:
    """Along the foot of the chart: the values that are known, and the limits of those that are not."""
    given = all_rows(sample) if sample else None
    if given is None or not is_marked(given):
        return []
    rows = distinct_rows(given)
    places = {
        "exact": (rows.low, "value"),
        "below": (rows.high, "below this limit"),
        "running": (rows.low, "above this"),
        "within": ((rows.low + rows.high) / 2, "between two limits"),
    }
    layers = []
    for kind, (x, name) in places.items():
        if total := rows.count[rows.kinds[kind]].sum():
            label = words.counted(total, name) if kind == "exact" else f"{words.stated(total)} {name}"
            layers.append(Points(x[rows.kinds[kind] & (rows.count > 0)], 0, label, muted=kind == "exact"))
    return layers


def _plain_values(sample: Sample[Any] | None) -> Pair:
    """The values with their counts; none if they are censored, or have trials or exposures of their own."""
    batches = sample.rows_by_batch if sample else ()
    if not batches or any(rows.columns.keys() - {"counts"} != {"values"} for rows in batches):
        return floats([]), floats([])
    values = np.concatenate([rows["values"] for rows in batches])
    counts = np.concatenate([np.broadcast_to(rows.get("counts", 1), rows.size) for rows in batches])
    return values[counts > 0], counts[counts > 0]


def _data_layer(values: Array, counts: Array, *, whole: bool) -> Layer:
    """On the scale of the density: a share of the values for each unit of width."""
    low, high, total = values.min(), values.max(), counts.sum()
    if whole and high - low < MOST_BINS:
        seen, places = np.unique(values, return_inverse=True)
        return Points(seen, np.bincount(places, counts) / total, "share of the data", muted=True)
    if total <= MOST_DOTS or low == high:
        return Points(values, np.zeros(len(values)), "data", muted=True)
    width = (high - low) / min(np.ceil(2 * total ** (1 / 3)), MOST_BINS)
    low, width = (low - 0.5, np.ceil(width)) if whole else (low, width * (1 + 1e-9))
    heights = np.bincount(((values - low) // width).astype(np.intp), counts) / (total * width)
    return Bars(low + width * (np.arange(len(heights)) + 0.5), heights, float(width), "data", muted=True)
