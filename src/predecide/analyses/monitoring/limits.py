"""The limits within which new rows, or the means or totals of their subgroups, should lie."""

from collections.abc import Callable
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Index, Pair, floats
from predecide.core.choices import Side
from predecide.core.errors import InputError
from predecide.core.ranges import ends
from predecide.data.rows import Rows
from predecide.inference.family import Observed, outer_tails
from predecide.inference.row_forecasts import RowForecasts, each_row
from predecide.models.fit import Fit
from predecide.models.new_rows import forecasts_by_group, groups_in_fit
from predecide.numerics.threads import blocks

BLOCK = 2**17  # rows
MOST_SIZES = 5 * 10**6  # different sizes of subgroup, times the fit's groups


def limits_of(
    fit: Fit, forecasts: RowForecasts, groups: Index | None, level: float, side: Side, together: bool
) -> list[Array]:
    """For each row that has a forecast: its two limits, and the chance of a value strictly outside them.

    `groups` has each row's group if that alone decides its law, so that the fit's own limits serve.
    """
    _, observed, law, entries = forecasts
    judged = ~np.isnan(each_row(law.rough_location_scale()[0], entries)) & ~observed.is_blank
    rows = max(int(judged.sum()), 1) if together else 1
    if groups is None:
        low, high = law.interval(floats(level ** (1 / rows)), side)  # Šidák's rule
    else:
        low, high = _of_groups(fit, groups, entries, judged, level ** (1 / rows), side, together)
    low, high = np.broadcast_arrays(low, high)
    false_alarm = law.tails_before(low)[0] + law.sf(high)
    return [each_row(figure, entries) for figure in (low, high, false_alarm)]


def _of_groups(fit: Fit, groups: Index, entries: Index, judged: Any, level: float, side: Side, together: bool) -> Pair:
    """Together, a group's m rows share its parameters, so they get its joint limits at level^m."""
    m = np.maximum(np.bincount(groups, judged * together, fit.shape[0] if fit.shape else 1), 1).reshape(fit.shape)
    low, high = (floats(ends(end)[0]) for end in fit.prediction_interval(level**m, m=m, side=side))
    if not fit.shape:
        return low, high
    of_entries = np.zeros(max(fit.shape[0], entries.max(initial=-1) + 1), dtype=np.intp)
    of_entries[entries] = groups
    return low[of_entries], high[of_entries]


def tails_of(forecasts: RowForecasts, rows: Index) -> Array:
    """The smaller tail at each of these rows, which must have forecasts."""
    places, found = np.empty(forecasts.positions.max(initial=0) + 1, dtype=np.intp), np.empty(len(rows))
    places[forecasts.positions] = np.arange(len(forecasts.positions))
    places = places[rows]
    for block in blocks(len(rows), BLOCK) if len(rows) else ():
        law, observed = forecasts.law.take(forecasts.entries[places[block]]), forecasts.observed.at(places[block])
        found[block] = np.minimum(*outer_tails(law, observed))
    return found


def judged_in_blocks(
    fit: Fit, rows: Rows, level: float, side: Side, *, is_plain: bool
) -> tuple[Array, Callable[[Index], Array]]:
    """`limits_of` and `tails_of` for every row, from a fit whose posterior is too bulky to keep."""
    limits, tails = np.full((3, rows.size), np.nan), np.full(rows.size, np.nan)

    def judge(part: Fit) -> dict[str, Any]:
        if len(placed := (forecasts := forecasts_by_group(rows, part.grouping, part._row_laws)).positions):
            groups = groups_in_fit(rows, part.grouping)[placed] if is_plain else None
            limits[:, placed] = limits_of(part, forecasts, groups, level, side, together=False)
            tails[placed] = tails_of(forecasts, placed)
        return {}

    fit._in_blocks(judge)
    return limits, tails.take


def in_subgroups(fit: Fit, rows: Rows, members: Index, first: Index) -> RowForecasts:
    """The forecast of each subgroup's mean, or for counts its total. `first` has a row of each."""
    observed, groups = Observed.of_rows(rows), groups_in_fit(rows, fit.grouping)[first]
    copies = rows.get("counts", 1) * ~observed.is_blank
    low, high, size = (floats(np.bincount(members, np.where(copies > 0, copies * each, 0))) for each in observed)
    placed = np.flatnonzero((groups >= 0) & (size > 0))
    sizes, places = np.unique(size[placed], return_inverse=True)
    width = fit.shape[0] if fit.shape else 1
    if len(sizes) * width > MOST_SIZES:
        raise InputError(
            f"The subgroups have {len(sizes):,} different sizes in {width:,} groups. Judge fewer at a time."
        )
    source = getattr(fit, "_for_subgroups", fit)
    ask, divisor = (source.predict_total, 1) if fit.model.is_counted else (source.predict_mean, size)
    law = ask(np.append(sizes, [] if len(sizes) else 1)[:, None]).laws.single("monitor")
    is_asked = np.zeros((max(len(sizes), 1), width), dtype=bool)
    is_asked[places, groups[placed]] = True
    entries = (np.cumsum(is_asked) - 1).reshape(is_asked.shape)[places, groups[placed]]
    return RowForecasts(
        placed, Observed(low / divisor, high / divisor, size).at(placed), law.entries(is_asked), entries
    )
