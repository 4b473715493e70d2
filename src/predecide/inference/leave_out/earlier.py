"""Each row as the rows before it predict it, by updating summaries (Geisser 4.3)."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Index
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.summary import merged
from predecide.inference.leave_out.base import FEWEST_FOLDS, MOST_FOLDS, LeftOut
from predecide.inference.leave_out.cases import Picks
from predecide.inference.row_forecasts import RowForecasts
from predecide.numerics.ragged import RaggedIndex


def running_summaries(summaries: Any, codes: Index) -> Any:
    """Each summary merged with those before it in its group, by doubling the reach."""
    places, reach = np.arange(len(codes)), 1
    while len(later := reach + np.flatnonzero(codes[reach:] == codes[:-reach])):
        summaries = merged([summaries, summaries.take(later - reach)], [places, later], len(codes))
        reach *= 2
    return summaries


def from_earlier_rows(source: LeftOut, times: Array, ahead: int) -> Iterator[RowForecasts]:
    """From the rows at least `ahead` of its group's different times before. A row whose time is nan is left out.

    A summary that keeps every row is updated only now and then, so that a long series costs no more than twenty fits.
    """
    cases, timed = source.cases, np.flatnonzero(~np.isnan(times))
    moments, moment = np.unique(cases.codes[timed] + 1j * times[timed], return_inverse=True)
    groups = RaggedIndex(np.bincount(moments.real.astype(np.intp), minlength=len(cases.runs)))
    is_long = (groups.lengths > MOST_FOLDS) & isinstance(source.whole, Distinct)
    stride = np.where(is_long, -(-groups.lengths // FEWEST_FOLDS), 1)
    stretches = RaggedIndex(-(-groups.lengths // stride))
    group, rank = groups.owner[moment], groups.rank[moment]
    own = stretches.starts[group] + rank // stride[group]
    so_far = running_summaries(
        source.summary(Picks(timed, cases.copies[timed], own, len(stretches.owner))), stretches.owner
    )
    complete = (rank - ahead + 1) // stride[group]
    known = stretches.starts[group] + complete - 1
    is_proper = ~np.broadcast_to(source.improper(so_far), len(stretches.owner))
    predicted = np.flatnonzero((complete > 0) & is_proper[np.maximum(known, 0)])
    if len(predicted):
        used, places = np.unique(known[predicted], return_inverse=True)
        yield source.forecasts_by(source.model.population(so_far.take(used)), timed[predicted], places)
