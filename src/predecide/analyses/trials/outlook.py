"""What every family's calculation returns, and how those that cannot work on whole arrays are run."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from predecide.analyses.simulation import share_error
from predecide.core.arrays import Array, Mask, Real, Shape, arrays_in, floats, map_arrays, shape_of
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.core.ranges import Plausible, ends
from predecide.present import words

T = TypeVar("T")

STUDIES = 2**17  # simulated, which keeps the standard error under 0.0014
MOST_ENTRIES = 10_000


class Outlook(NamedTuple):
    """The chance of success, its standard error, and the final result that just succeeds (nan if there is none)."""

    chance: Array
    std_error: Real = 0.0
    critical: Real = math.nan


def chance_in_words(chance: Plausible) -> str:
    """An exact sum can say that something is impossible."""
    return "0%" if ends(chance)[1] == 0 else words.percent(chance)


def share_of(wins: Mask) -> Outlook:
    """The outlook from simulated studies."""
    chance = floats(wins.mean())
    return Outlook(chance, share_error(chance, wins.size))


def answerable(record: object) -> Mask:
    """For each entry of nested dataclasses, whether it belongs to a group that is not skipped."""
    return np.asarray(~np.isnan(sum(arrays_in(record))))


def one_by_one(outlook: Callable[[T], Outlook], record: T, where: Mask | bool = True) -> Outlook:
    """Run a calculation that fills large arrays by itself, such as a simulation, on each entry in turn."""
    wanted = answerable(record) & where
    if wanted.sum() > MOST_ENTRIES:
        raise InputError(
            f"This question needs {wanted.sum():,} long calculations, one for each group, future size and prior, and "
            f"the limit is {MOST_ENTRIES:,}. Ask about fewer at a time."
        )
    found = np.full((2, *wanted.shape), np.nan)
    shape = shape_of(wanted)
    # The points of a box come one after another, so that they can share their draws.
    for place in tracked(list(map(tuple, np.argwhere(wanted.T)[:, ::-1])), "Looking ahead"):
        found[(slice(None), *place)] = outlook(map_arrays(record, partial(_entry, shape, place)))[:2]
    return Outlook(found[0], found[1])


def _entry(shape: Shape, place: tuple[int, ...], array: Array) -> Array:
    return floats(np.broadcast_to(array, shape)[place])
