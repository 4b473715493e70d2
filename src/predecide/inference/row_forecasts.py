"""Rows beside the laws that were predicted for them. Judging new rows and backtests rest on this."""

from typing import NamedTuple

import numpy as np

from predecide.core.arrays import Array, Index, floats
from predecide.distributions.law import Law
from predecide.inference.family import Observed


class RowForecasts(NamedTuple):
    """Rows that have the same law share an entry of it, so that its limits are found once."""

    positions: Index  # of the rows in their table, counted from 0 with the blanks
    observed: Observed
    law: Law  # with one axis, or none; an entry that cannot be predicted is nan
    entries: Index  # each row's place on that axis


def each_row(figure: Array, entries: Index) -> Array:
    """A figure of each entry of a law, for each row."""
    return floats(figure[entries] if np.size(figure) > 1 else np.full(len(entries), np.squeeze(figure)))
