"""Scoring each row from those before it (Geisser 4.3).

The scores of neighbouring rows telescope, so only the places where scoring starts or stops need a posterior.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Index, Mask, floats
from predecide.inference.leave_out.base import LeftOut, Stretches
from predecide.inference.leave_out.cases import Picks
from predecide.inference.leave_out.earlier import running_summaries
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.roots import first_whole


def prequential_scores(candidates: Sequence[LeftOut]) -> list[float]:
    """Each candidate's sum over the rows that all of them can predict from earlier rows."""
    copies = candidates[0].cases.copies
    # A row's first copy may make a posterior proper for the rest, so it is a step of its own.
    steps = RaggedIndex(np.where(copies > 1, 2, 1))
    index, weights = steps.owner, np.where(steps.rank == 0, 1, copies[steps.owner] - 1)
    scored = np.logical_and.reduce([_ready(each, index, weights) for each in candidates])
    if not scored.any():
        return [np.nan] * len(candidates)
    return [float(each.stretch_scores(_stretches(each, index, weights, scored)).sum()) for each in candidates]


def _ready(candidate: LeftOut, index: Index, weights: Array) -> Mask:
    """The steps before which the posterior of their group is proper."""
    codes, size = candidate.cases.codes[index], len(candidate.cases.runs)
    runs, earlier = RaggedIndex(np.bincount(codes, minlength=size)), np.empty(len(index))
    earlier[np.argsort(codes, kind="stable")] = runs.rank
    steps = Picks(index, weights, codes, size)

    def proper_after(opening: Array) -> Mask:
        return ~np.broadcast_to(candidate.improper(candidate.summary(steps.where(earlier < opening[codes]))), size)

    needed = first_whole(
        proper_after, np.zeros(size), candidate.fewest, floats(np.maximum(runs.lengths, candidate.fewest))
    )
    return np.asarray(earlier >= needed[codes])


def _stretches(candidate: LeftOut, index: Index, weights: Array, scored: Mask) -> Stretches:
    order = np.argsort(candidate.cases.codes[index], kind="stable")
    codes, scored = candidate.cases.codes[index[order]], scored[order]
    opens = np.append(True, codes[1:] != codes[:-1])
    starts = opens | np.append(True, scored[1:] != scored[:-1])
    rows = Picks(index[order], weights[order], np.cumsum(starts) - 1, int(starts.sum()))
    return Stretches(rows, scored[starts], opens[starts], _so_far(candidate, rows, codes[starts]))


def _so_far(candidate: LeftOut, stretches: Picks, codes: Index) -> Any:
    """The summary of a group up to the end of each stretch. For the last, which has most rows, the fit has it."""
    goes_on = np.append(codes[1:] == codes[:-1], False)
    earlier = [running_summaries(candidate.summary(stretches.only(goes_on)), codes[goes_on])] if goes_on.any() else []
    places = np.where(goes_on, len(candidate.cases.runs) + np.cumsum(goes_on) - 1, codes)
    return candidate.whole.stacked([candidate.whole, *earlier]).take(places)
