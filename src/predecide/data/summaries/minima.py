"""Sufficient statistics for times that start at an unknown point."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.data.summaries.summary import Pooling, Summary


@dataclass(frozen=True, eq=False)
class Minima(Summary):
    """`n` times, `events` of them failures, with their least (inf if none) and their total `excess` over it."""

    n: Array
    events: Array
    least: Array
    first_failure: Array
    excess: Array

    @classmethod
    def of(cls, n: Array, events: Array, least: Array, excess: Array) -> Self:
        """Entries whose least time is a failure, if any is."""
        return cls(n, events, np.where(n > 0, least, np.inf), np.where(events > 0, least, np.inf), excess)

    def size(self) -> Array:
        return self.n

    def pooled(self, into: Pooling) -> Self:
        least = _least(self.least, into)

        def terms(block: slice) -> list[Array]:
            part = self.take(block)
            lead = np.where(part.n > 0, part.n * (part.least - into.spread(least, block)), 0)
            return [part.n, part.events, part.excess + lead]

        n, events, excess = into.totals(terms)
        return type(self)(n, events, least, _least(self.first_failure, into), excess)


def _least(values: Array, into: Pooling) -> Array:
    if into.codes is None:
        return floats(values.min(initial=np.inf))
    found = np.full(into.size, np.inf)
    np.minimum.at(found, into.codes, values)
    return found
