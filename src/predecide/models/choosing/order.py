"""Whether each row resembles the one before it, as under a trend or a season."""

import numpy as np

from predecide.core.arrays import Array, Index, Pair, floats
from predecide.numerics.ragged import RaggedIndex

FEWEST_UNUSUAL = 10  # rows that differ from the commonest value
LEAST_UNUSUAL = 0.2  # and their share of all


def serial_correlation(values: Array, codes: Index, groups: int) -> Pair:
    """For each group the lag-one autocorrelation of the ranks, and its normal score.

    Both are nan where the rows are sorted, or too many are tied to tell.
    """
    in_groups = np.argsort(codes, kind="stable")
    values, runs = values[in_groups], RaggedIndex(np.bincount(codes, minlength=groups))
    n, owner = runs.lengths, runs.owner
    rising = np.lexsort((values, owner))
    is_new = np.append(True, (values[rising][1:] != values[rising][:-1]) | (owner[1:] != owner[:-1]))
    ties = RaggedIndex(np.diff(np.flatnonzero(is_new), append=len(values)))
    ranks, commonest = np.empty(len(values)), np.zeros(groups)
    ranks[rising] = (runs.rank[ties.starts] + (ties.lengths - 1) / 2)[ties.owner] - (n[owner] - 1) / 2
    np.maximum.at(commonest, owner[ties.starts], floats(ties.lengths))

    before, follows = np.roll(ranks, 1), runs.rank > 0
    correlation = runs.totals(ranks * before * follows) / runs.totals(ranks**2)
    rises, falls = (runs.totals(floats(step & follows)) > 0 for step in (ranks > before, ranks < before))
    told = rises & falls & (n - commonest >= np.maximum(FEWEST_UNUSUAL, LEAST_UNUSUAL * n))
    correlation = np.where(told, correlation, np.nan)
    return correlation, np.sqrt(n) * (correlation + 1 / n)
