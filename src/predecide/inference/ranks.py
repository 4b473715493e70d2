"""What ranks alone say about the next value, when some values are known only to lie below a limit."""

import numpy as np

from predecide.core.arrays import Pair
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families.sketched import cumulative
from predecide.numerics.ragged import RaggedIndex


def ranks_of(rows: Distinct) -> Pair:
    """At each detected value, the chance that the next is at most its first copy, and at most its last.

    Each gap between the values has an equal chance. That of a non-detect is shared among the gaps below its limit.
    """
    order = np.lexsort((rows.low, rows.high, rows.owner)) if rows.kinds["below"].any() else slice(None)
    count, exact, runs = rows.count[order], rows.kinds["exact"][order], RaggedIndex(rows.lengths)
    passed = cumulative(runs, count)
    growth = cumulative(runs, np.where(exact, 0, -np.log1p(-count / (passed + 1))))
    share = np.exp(growth[(runs.starts + runs.lengths - 1)[rows.owner]] - growth) / rows.spread(rows.n + 1)
    return ((passed - count + 1) * share)[exact], (passed * share)[exact]
