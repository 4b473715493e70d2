"""Stand-ins for thousands of rows that lie close together, for sums of a smooth function over them."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from predecide.core.arrays import Array, floats
from predecide.data.summaries.distinct import Distinct
from predecide.numerics.ragged import RaggedIndex

BINS = 32  # in the distance over which the function changes; the error falls as the fourth power
FEWEST = 200  # a group with fewer rows keeps them
DEGREE = 7  # of the moments that stand-ins for intervals match, in bins as wide as that distance
CROWDED, MOST_IN_BIN = 48, 4096  # intervals


def least_scatter(rows: Distinct) -> Array:
    """For each group, about the least sd that values within these intervals can have."""
    centre = rows.total((rows.low + rows.high) / 2) / rows.n
    for _ in range(8):
        nearest = np.clip(rows.spread(centre), rows.low, rows.high)
        centre = rows.total(nearest) / rows.n
    return floats(np.sqrt(rows.total((nearest - rows.spread(centre)) ** 2) / rows.n))


def _recombined(middle: Array, width: Array, count: Array) -> Array:
    """New counts, nearly all 0, that keep the moments of some intervals and their total log width.

    The log chance of an interval is its log width plus a smooth function. By Carathéodory's theorem, as many rows as
    there are moments are enough.
    """
    from scipy.optimize import nnls

    across, along = (chebvander((2 * (x - x.min()) / max(np.ptp(x), 1e-9) - 1), DEGREE) for x in (middle, width))
    first, second = np.triu_indices(DEGREE + 1)
    features = np.column_stack([across[:, first] * along[:, second - first], np.log(width)])
    basis, sizes, _ = np.linalg.svd(features, full_matrices=False)
    basis = basis[:, sizes > 1e-11 * sizes[0]].T
    with suppress(RuntimeError):  # the search gave up
        found, residual = nnls(basis, basis @ count, maxiter=50 * len(basis))
        if residual < 1e-10 * np.linalg.norm(count):
            return floats(found)
    return count


def _fewer_intervals(rows: Distinct, detail: Array) -> Distinct:
    """In each crowded bin of middles and widths, a few of the rows take the counts of all."""
    least = least_scatter(rows)
    unit = rows.spread(np.where(detail > 0, np.minimum(detail, least), least))
    middle, width = (rows.low + rows.high) / (2 * unit), (rows.high - rows.low) / unit
    keys = np.stack([np.floor(width), np.floor(middle), rows.owner])
    order = np.lexsort(keys)
    order = order[((rows.lengths[rows.owner] >= FEWEST) & np.isfinite(middle + np.log(width)))[order]]
    starts = np.flatnonzero(np.any(np.diff(keys[:, order], prepend=np.nan) != 0, axis=0))
    lengths, count = np.diff(starts, append=len(order)), rows.count.copy()
    for start, length in zip(starts[lengths >= CROWDED], lengths[lengths >= CROWDED], strict=True):
        for some in np.array_split(order[start : start + length], 1 + length // MOST_IN_BIN):
            count[some] = _recombined(middle[some], width[some], count[some])
    kept = count > 0
    return Distinct(rows.low[kept], rows.high[kept], count[kept], rows.owner[kept], rows.n)


def condensed(rows: Distinct, detail: Array) -> Distinct:
    """Rows of one kind, those in each narrow bin replaced by two with the same first three moments.

    `detail` is, for each group, the distance over which the function changes, or 0 if that is not known.
    """
    has_low, has_high = np.isfinite(rows.low), np.isfinite(rows.high)
    if rows.lengths.max() < FEWEST:
        return rows
    if np.any(has_low & has_high & (rows.low < rows.high)):
        return _fewer_intervals(rows, detail)
    points = np.where(has_low, rows.low, rows.high)
    bins = np.floor((points - points[rows.starts[rows.owner]]) * BINS / rows.spread(detail))
    apart = ~np.isfinite(bins) | (rows.lengths[rows.owner] < FEWEST)
    starts = np.flatnonzero(np.append(True, (np.diff(bins) != 0) | (np.diff(rows.owner) != 0)) | apart)
    runs = RaggedIndex(np.diff(starts, append=len(points)))
    count = runs.totals(rows.count)
    gaps = points - points[starts][runs.owner]
    shift = runs.totals(rows.count * gaps) / count
    second, third = (runs.totals(rows.count * (gaps - shift[runs.owner]) ** power) / count for power in (2, 3))
    lean = np.nan_to_num(third / (2 * second))
    reach = np.sqrt(second + lean**2)
    upper_share = np.where(reach > 0, (1 - lean / reach) / 2, 0)
    pairs = (points[starts] + shift + lean)[:, None] + reach[:, None] * [-1, 1]
    counts = count[:, None] * np.column_stack([1 - upper_share, upper_share])
    kept, source = counts.reshape(-1) > 0, np.repeat(starts, 2)
    low, high = (
        floats(np.where(np.isfinite(end[source]), pairs.reshape(-1), end[source])[kept])
        for end in (rows.low, rows.high)
    )
    return Distinct(low, high, counts.reshape(-1)[kept], rows.owner[source][kept], rows.n)


def fewer_ages(ages: Distinct, detail: Array, *, on_logs: bool) -> Distinct:
    """The same for the ages of units in service."""
    scaled = np.maximum(np.log(ages.low) if on_logs else ages.low, -1e3)
    fewer = condensed(replace(ages, low=scaled, high=scaled), detail)
    if len(fewer.low) == len(ages.low):
        return ages
    return replace(fewer, low=np.exp(fewer.low)) if on_logs else fewer
