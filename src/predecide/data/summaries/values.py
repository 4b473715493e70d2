"""Each group's values in bounded memory, however many rows there are."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from predecide.core.arrays import floats
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.summary import Pooling

MOST_VALUES = 20_000  # different exact values of one group, past which neighbours merge
BINS_IN_A_SCORE = 1000  # so that a merged row has under 0.04% of the values, and the extremes stay apart


@dataclass(frozen=True, eq=False)
class Values(Distinct):
    """Distinct rows. In a long group of measurements, close neighbours are replaced by their mean."""

    def pooled(self, into: Pooling) -> Self:
        if self.low is not self.high or len(self.low) <= MOST_VALUES or np.any(self.count != 1):
            return super().pooled(into)._merged()
        # Sorting plain values is many times quicker than ordering rows by three keys.
        if into.codes is None:
            values, owner = np.sort(self.low), np.zeros(len(self.low), dtype=np.intp)
        else:
            order = np.argsort(self.low)
            codes = into.codes[self.owner[order]].astype(np.min_scalar_type(into.size))
            values, owner = self.low[order[np.argsort(codes, kind="stable")]], np.sort(codes).astype(np.intp)
        starts = np.flatnonzero(np.append(True, (values[1:] != values[:-1]) | (owner[1:] != owner[:-1])))
        n = floats(np.bincount(owner, minlength=into.size)).reshape(() if into.codes is None else -1)
        count, values = floats(np.diff(starts, append=len(values))), values[starts]
        return type(self)(values, values, count, owner[starts], n)._merged()

    def _merged(self) -> Self:
        if self.lengths.max(initial=0) <= MOST_VALUES or self.kinds["running"].any() or self.kinds["within"].any():
            return self
        before = np.cumsum(self.count) - self.count
        share = (before - before[self.starts[self.owner]] + self.count / 2) / self.spread(self.n)
        bins = np.floor(BINS_IN_A_SCORE * special.ndtri(share))
        apart = (self.lengths <= MOST_VALUES)[self.owner] | ~self.kinds["exact"] | (self.low == 0)
        apart |= self.count > self.spread(self.n) / BINS_IN_A_SCORE  # a real tie
        is_new = np.append(True, (np.diff(bins) != 0) | (np.diff(self.owner) != 0) | apart[:-1]) | apart
        starts, run = np.flatnonzero(is_new), np.cumsum(is_new) - 1
        count = np.add.reduceat(self.count, starts)
        shift = np.add.reduceat(self.count * (self.high - self.high[starts][run]), starts) / count
        return type(self)(self.low[starts] + shift, self.high[starts] + shift, count, self.owner[starts], self.n)
