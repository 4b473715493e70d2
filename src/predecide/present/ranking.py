"""What a ranked picture shows: which rows, under which labels, on which scale."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from predecide.core.arrays import Array, Index

MOST_ROWS = 400
END_ROWS = 20  # always kept, at each end
RARE = 50  # a kind with no more rows than this keeps them all
SQUASHED = 50  # on a linear axis, a quarter of the rows would have less than 1 / this of its length


def kept_ranks(low: Array, high: Array, kinds: NDArray[np.str_]) -> Index:
    """Of rows in order of value: both ends, the farthest limits, every rare kind, and an even share of the others."""
    size = len(kinds)
    if size <= MOST_ROWS + RARE:
        return np.arange(size)
    kept = [np.arange(END_ROWS), np.arange(size - END_ROWS, size)]
    kept += [np.argsort(reach)[:END_ROWS] for reach in (low, -high)]
    for kind in np.unique(kinds):
        ranks = np.flatnonzero(kinds == kind)
        share = min(len(ranks), max(RARE, MOST_ROWS * len(ranks) // size))
        kept.append(ranks[np.linspace(0, len(ranks) - 1, share).round().astype(int)])
    return np.unique(np.concatenate(kept))


def log_from(figures: Array) -> float | None:
    """The size from which an axis should be logarithmic: 0 for all of it, None if a linear axis serves.

    `figures` has a column for each row of the picture.
    """
    finite = np.where(np.isfinite(figures), figures, np.nan)
    reach = np.fmax.reduce(np.abs(finite), axis=0)
    reach = reach[reach > 0]
    if len(reach) < 3 or reach.max() < SQUASHED * (small := np.quantile(reach, 0.25, method="lower")):
        return None
    return 0.0 if np.nanmin(finite) > small / 1e4 else float(10 ** np.floor(np.log10(max(reach.min(), small / 100))))


def shortened(labels: Sequence[str], width: int) -> list[str]:
    """Labels of at most `width` characters. Those that begin alike keep the part where they differ."""
    short = [_cut(label, width) for label in labels]
    for text, times in Counter(short).items():
        if times > 1:
            places = [place for place, each in enumerate(short) if each == text]
            alike = [labels[place] for place in places]
            for place, told in zip(places, _told_apart(alike, width), strict=True):
                short[place] = told
    return short


def _cut(label: str, width: int, end: int | None = None) -> str:
    """Drop the middle, and keep `end` characters after it."""
    end = width // 3 if end is None else end
    if len(label) <= width:
        return label
    return f"{label[: width - end - 1].rstrip()}…{label[len(label) - end :].lstrip()}"


def _told_apart(labels: Sequence[str], width: int) -> list[str]:
    if len(set(labels)) == 1:
        return [_cut(label, width) for label in labels]
    head, room = labels[0][: width // 3].rstrip(), width - width // 3 - 1
    shared = "".join(each[0] for each in takewhile(lambda letters: len(set(letters)) == 1, zip(*labels, strict=False)))
    start = max(0, len(shared) - room // 2)
    start = shared.find(" ", start) + 1 or start
    told = [f"{head}…{_cut(label[start:], room, end=0)}" for label in labels]
    if len(set(told)) < len(set(labels)):
        return [f"{_cut(label, width - 5)} ({place})" for place, label in enumerate(labels, 1)]
    return told
