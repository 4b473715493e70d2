"""The least expected loss over a range of prevalences, and searching a box one point at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np

from predecide.core.arrays import Array, Pair, floats, shape_of
from predecide.core.ranged import Point, Ranged
from predecide.distributions.law import Law
from predecide.numerics.box import extremes

T = TypeVar("T")

MOST_CUTS = 40
CLOSE_ENOUGH = 1e-10


def prevalences(laws: Ranged[Law]) -> list[float]:
    """The mean prevalence, or the ends of its range."""
    [ends] = extremes(laws, lambda law: [law.mean()])
    return sorted(set(map(float, ends)))


def extremes_by_point(box: Ranged[T], figures: Callable[[T], Sequence[float]]) -> list[Pair]:
    """As `extremes`, for figures that take one point at a time. No point is visited twice."""

    @cache
    def at(*point: float) -> Sequence[float]:
        return figures(box.at(list(map(floats, point))))

    def at_each(point: Point) -> list[Array]:
        shape = shape_of(*point)
        found = floats([at(*map(float, each)) for each in np.broadcast(*point)] if point else [at()])
        return list(found.T.reshape(-1, *shape))

    return extremes(Ranged(box.axes, lambda point: point), at_each)


def dearest(box: Ranged[T]) -> Ranged[T]:
    """The box with every price at the top of its range."""
    return Ranged(tuple(replace(axis, low=axis.high) if axis.monotone else axis for axis in box.axes), box.at)


def worst_loss(errors_of_best: Callable[[float], Sequence[float]], low: float, high: float) -> float:
    """The greatest, over prevalences, of the least expected loss.

    The best rule's two costs of error give a line that touches this concave curve from above. The lines from the two
    sides meet over the peak, and each new line replaces one of them.
    """

    def line(prevalence: float) -> tuple[float, float]:
        alarms, misses = errors_of_best(prevalence)
        return alarms, misses - alarms

    left, right = line(low), line(high)
    found = max(left[0] + left[1] * low, right[0] + right[1] * high)
    for _ in range(MOST_CUTS):
        if left[1] <= 0 or right[1] >= 0:
            break
        meeting = float(np.clip((right[0] - left[0]) / (left[1] - right[1]), low, high))
        if left[0] + left[1] * meeting <= found + CLOSE_ENOUGH * abs(found):
            break
        start, slope = line(meeting)
        found = max(found, start + slope * meeting)
        left, right = ((start, slope), right) if slope > 0 else (left, (start, slope))
    return found
