"""Stand-ins for thousands of rows that lie close together, for sums of a smooth function over them."""

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.data.summaries.distinct import Distinct
from predecide.numerics.ragged import RaggedIndex

BINS = 32  # in the distance over which the function changes; the error falls as the fourth power
FEWEST = 200  # a group with fewer rows keeps them


def condensed(rows: Distinct, detail: Array) -> Distinct:
    """Rows of one kind, those in each narrow bin replaced by two with the same first three moments.

    `detail` is, for each group, the distance over which the function changes, or 0 if that is not known.
    """
    has_low, has_high = np.isfinite(rows.low), np.isfinite(rows.high)
    if rows.lengths.max() < FEWEST or np.any(has_low & has_high & (rows.low < rows.high)):
        return rows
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
