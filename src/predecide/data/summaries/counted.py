"""Rows of counts that are kept apart, each with its own exposure or number of trials."""

from dataclasses import dataclass

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.data.rows import Rows
from predecide.data.summaries.distinct import Distinct


@dataclass(frozen=True, eq=False)
class Counted(Distinct):
    """The distinct pairs of a count and its exposure. They take the places of a row's two ends, and merge alike."""

    @classmethod
    def from_rows(cls, rows: Rows) -> "Counted":
        """A row with no exposure says nothing, so it does not count."""
        exposure = np.broadcast_to(exposure_of(rows), rows.size)
        return cls.of(rows["values"], exposure, rows.get("counts", 1) * (exposure > 0))

    @property
    def events(self) -> Array:
        return self.low

    @property
    def exposure(self) -> Array:
        return self.high


def exposure_of(rows: Rows) -> Array:
    """Each row's trials or exposure; a single 1 if it has neither."""
    return floats(rows.columns.get("trials", rows.get("exposure", 1)))
