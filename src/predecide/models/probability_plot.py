"""The data beside the fit, on paper where a Weibull population is a straight line."""

import numpy as np

from predecide.core.arrays import Array, Pair, Real, floats
from predecide.core.ranges import Range, ends
from predecide.data.censoring import distinct_rows
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.summary import Pooling
from predecide.models.fit import Fit
from predecide.present.charts import Line, Plane, Points

POINTS = 40
ROUNDS = 2000


def plotting_positions(rows: Distinct) -> Pair:
    """Where one group's values lie, and with no model the share of the population below each, halfway up its step."""
    kinds = rows.kinds
    if not (kinds["below"] | kinds["within"]).any():
        return _product_limit(rows.low, rows.count, kinds["exact"])
    if not (kinds["running"] | kinds["within"]).any():
        points, above = _product_limit(-rows.high, rows.count, kinds["exact"])
        return -points[::-1], 1 - above[::-1]
    return _self_consistent(rows)


def _product_limit(values: Array, counts: Array, exact: np.ndarray) -> Pair:
    """Kaplan and Meier's estimate."""
    points, place = np.unique(values, return_inverse=True)
    failed, at_risk = np.bincount(place, counts * exact), np.cumsum(np.bincount(place, counts)[::-1])[::-1]
    left = np.cumprod(1 - failed / at_risk)
    return points[failed > 0], floats(1 - (left + np.append(1, left[:-1])) / 2)[failed > 0]


def _self_consistent(rows: Distinct) -> Pair:
    """Turnbull's estimate, which is known at the rows' high ends."""
    points, last = np.unique(rows.high, return_inverse=True)
    first = np.minimum(np.searchsorted(points, rows.low, "right"), last)
    masses = np.full(len(points), 1 / len(points))
    for _ in range(ROUNDS):
        reached = np.append(0, np.cumsum(masses))
        claims = rows.count / rows.n / (reached[last + 1] - reached[first])
        masses *= np.cumsum(np.bincount(first, claims, len(points) + 1) - np.bincount(last + 1, claims))[:-1]
    exact = np.bincount(last, rows.kinds["exact"] * rows.count) / rows.n
    shown = np.isfinite(points) & (masses > 0.01 / rows.n)
    return points[shown], floats(np.cumsum(masses) - exact / 2)[shown]


def probability_plot(fit: Fit) -> Plane:
    """For a fit that has its rows and no groups."""
    positive = bool(np.all(fit.predict().laws.middle().support()[0] == 0))
    batches = [distinct_rows(rows, floor=0 if positive else -np.inf) for rows in fit.sample.rows_by_batch]
    stacked = Distinct.stacked(batches)
    rows = stacked.pooled(Pooling(stacked.n.size))
    points, shares = plotting_positions(rows)
    reach = np.concatenate([rows.low, rows.high, *ends(fit.predict().ppf([0.05, 0.2]))])
    reach = reach[np.isfinite(reach) & ((reach > 0) | (not positive))]
    x = (np.geomspace if positive else np.linspace)(reach.min(), reach.max(), POINTS)
    low, median, high = (fit.predict_fraction(below=x).ppf(p) for p in (0.025, 0.5, 0.975))
    least = min(shares.min(initial=0.05) / 10, 0.005)
    of_lives = fit.model.of_lifetimes and rows.kinds["within"].any()
    lifetimes = of_lives or rows.kinds["running"].any() or not rows.kinds["below"].any()

    def within_paper(low: Real, high: Real) -> Range:
        return Range(*(np.clip(end, least, 0.999) for end in (low, high)))

    middle = (ends(median)[0] + ends(median)[1]) / 2
    return Plane(
        "The data should follow the fit" if fit.choice else f"The data should follow the {fit.model_name} fit",
        "time" if lifetimes else "value",
        "share failed by then" if lifetimes else "share of values below",
        [
            Line(x, within_paper(ends(low)[0], ends(high)[1]), "95% interval", muted=True),
            Line(x, np.where((middle >= least) & (middle <= 0.999), middle, np.nan), "fit"),
            Points(points, np.where(shares < 1 - 1e-9, shares, np.nan), "data"),
        ],
        x_scale="log" if positive else "linear",
        y_scale="weibull",
    )
