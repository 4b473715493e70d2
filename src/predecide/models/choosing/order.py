"""Whether each row resembles the one before it, as under a trend or a season."""

import numpy as np

from predecide.core.arrays import Array, Pair, floats
from predecide.data.censoring import are_lifetimes, ends_of
from predecide.data.rows import Rows
from predecide.data.summaries.counted import exposure_of
from predecide.data.summaries.thinning import thinned
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.threads import blocks_by_work

FEWEST_UNUSUAL = 10  # rows that differ from the commonest value
CLEAR_SCORE = 2.33  # from which the rows of a group are taken to resemble their neighbours
MOST_CORRELATION = 0.99
MANY_GROUPS = 20  # from which no rows are passed over, so that each group is judged as it would be alone
LEAST_UNUSUAL = 0.2  # and their share of all
BLOCK = 2**16  # rows


def order_in(rows: Rows | None, groups: int) -> Pair:
    """`serial_correlation` of a fit's rows. It is nan if they are not single values in some order."""
    unknown = np.full(groups, np.nan)
    if rows is None or rows.size < FEWEST_UNUSUAL or "counts" in rows.columns:
        return unknown, unknown
    rows = thinned(rows) if groups < MANY_GROUPS else rows
    low, high = ends_of(rows)
    values, codes = low / exposure_of(rows), rows.group_of
    known = ~np.isnan(values)
    if are_lifetimes(low, high) or not known.any():
        return unknown, unknown
    places = np.argsort(codes, kind="stable")
    places, lengths = places[known[places]], np.bincount(codes[known], minlength=groups)
    edges, found = np.append(0, np.cumsum(lengths)), np.empty((2, groups))
    for some in blocks_by_work(lengths, BLOCK):
        own = places[edges[some.start] : edges[some.stop]]
        found[:, some] = serial_correlation(values[own], RaggedIndex(lengths[some])) if len(own) else np.nan
    return found[0], found[1]


def allowed_correlation(correlation: Array, score: Array) -> Array:
    """That of a first-order autoregression where the rows clearly show one, and 0 elsewhere.

    The sample's figure runs low, and an error upward costs more width than one downward saves. Both are allowed for.
    """
    n = (score / correlation) ** 2
    raised = correlation + (1 + 3 * correlation) / n + np.sqrt((1 - correlation**2) / n) / 2
    return np.where(score > CLEAR_SCORE, np.minimum(raised, MOST_CORRELATION), 0)


def serial_correlation(values: Array, runs: RaggedIndex) -> Pair:
    """For each run of values the lag-one autocorrelation of the ranks, and its normal score.

    Both are nan where the rows are sorted, or too many are tied to tell.
    """
    n, owner = runs.lengths, runs.owner
    rising = np.lexsort((values, owner))
    is_new = np.append(True, (values[rising][1:] != values[rising][:-1]) | (owner[1:] != owner[:-1]))
    ties = RaggedIndex(np.diff(np.flatnonzero(is_new), append=len(values)))
    ranks, commonest = np.empty(len(values)), np.zeros(len(runs))
    ranks[rising] = (runs.rank[ties.starts] + (ties.lengths - 1) / 2)[ties.owner] - (n[owner] - 1) / 2
    np.maximum.at(commonest, owner[ties.starts], floats(ties.lengths))

    before, follows = np.roll(ranks, 1), runs.rank > 0
    correlation = runs.totals(ranks * before * follows) / runs.totals(ranks**2)
    rises, falls = (runs.totals(floats(step & follows)) > 0 for step in (ranks > before, ranks < before))
    told = rises & falls & (n - commonest >= np.maximum(FEWEST_UNUSUAL, LEAST_UNUSUAL * n))
    correlation = np.where(told, correlation, np.nan)
    return correlation, np.sqrt(n) * (correlation + 1 / n)
