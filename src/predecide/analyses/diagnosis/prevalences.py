"""The least expected loss over a range of prevalences."""

from collections.abc import Callable, Sequence

import numpy as np

from predecide.core.arrays import Array, Real, floats
from predecide.core.ranged import Ranged
from predecide.distributions.law import Law
from predecide.numerics.box import extremes

MOST_CUTS = 40
CLOSE_ENOUGH = 1e-10


def prevalences(laws: Ranged[Law]) -> list[float]:
    """The mean prevalence, or the ends of its range."""
    [ends] = extremes(laws, lambda law: [law.mean()])
    return sorted(set(map(float, ends)))


def worst_loss(errors_of_best: Callable[[Array], Sequence[Real]], low: float, high: float) -> Array:
    """The greatest, over prevalences, of the least expected loss.

    The best rule's two costs of error give a line that touches this concave curve from above. The lines from the two
    sides meet over the peak, and each new line replaces one of them.
    """

    def line(prevalence: Real) -> Array:
        alarms, misses = np.broadcast_arrays(*errors_of_best(floats(prevalence)))
        return np.stack([alarms, misses - alarms])

    left, right = line(low), line(high)
    found = np.maximum(left[0] + left[1] * low, right[0] + right[1] * high)
    for _ in range(MOST_CUTS):
        has_peak = (left[1] > 0) & (right[1] < 0)
        meeting = np.where(has_peak, np.clip((right[0] - left[0]) / (left[1] - right[1]), low, high), low)
        if not np.any(has_peak & (left[0] + left[1] * meeting > found + CLOSE_ENOUGH * np.abs(found))):
            break
        start, slope = new = line(meeting)
        found = np.maximum(found, start + slope * meeting)
        left, right = np.where(has_peak & (slope > 0), new, left), np.where(has_peak & (slope <= 0), new, right)
    return floats(found)
