"""Expectations of users' functions, which may hide a narrow window between the nodes of any rule.

Such a function is cheap and a law's quantiles are not, so it is first scanned by itself, and the integral is cut where
it jumps or kinks.
"""

import math

import numpy as np

from predecide.core.arrays import Array, Mask, floats, leading, shape_of
from predecide.distributions.atoms import Empirical, Known
from predecide.distributions.law import Law
from predecide.distributions.ruler import Ruler
from predecide.numerics.roots import Function, first_float

REACH = 4.4  # in asinh of widths from the centre
MOST_POINTS, FEWEST_POINTS, MOST_CELLS = 8192, 512, 2**22
MOST_BREAKS = 12  # the weightiest; the integral finds others unless they too make narrow windows
APART = 4  # steps of the scan, beyond which a break leaves no trace in third differences
CONTRAST = 30.0


def expect_rough(law: Law, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
    """`law.expect`, for a function of which nothing is known."""
    if law.whole or isinstance(law, Empirical | Known):
        return law.expect(function, above, at_most)
    cuts = _breaks(
        law, function, floats(-np.inf if above is None else above), floats(np.inf if at_most is None else at_most)
    )
    if not len(cuts):
        return law.expect(function, above, at_most)
    between = law.expect(function, cuts[:-1], cuts[1:]).sum(axis=0) if len(cuts) > 1 else 0
    return floats(law.expect(function, above, cuts[0]) + between + law.expect(function, cuts[-1], at_most))


def _breaks(law: Law, function: Function, low: Array, high: Array) -> Array:
    """The last value before each break, rising along a new first axis. An entry with fewer repeats one."""
    ruler = Ruler.of(law)
    shape = shape_of(function(ruler.centre), low, high, np.empty(law.shape))
    far = leading(
        np.linspace(-REACH, REACH, np.clip(MOST_CELLS // math.prod(shape), FEWEST_POINTS, MOST_POINTS)), shape
    )
    x = np.clip(ruler.value(np.sinh(far)), np.nextafter(ruler.low, np.inf), np.nextafter(ruler.high, -np.inf))
    x, values = np.broadcast_arrays(x, function(x) + np.zeros(shape))

    # Each third difference belongs to the step in the middle of its four points.
    rough, start, stop = np.abs(np.diff(values, 3, axis=0)), x[1:-2], x[2:-1]
    rounding = 1e-12 * np.abs(values[1:-2]) + 1e-14 * np.abs(np.diff(values, axis=0)[1:-1] * start / (stop - start))
    found = _spikes(rough) & (rough > rounding) & (start > low) & (stop < high)
    count = min(int(found.sum(axis=0).max()), MOST_BREAKS)
    if not count:
        return np.empty((0, *shape))
    chosen = np.argsort(-np.where(found, rough / np.cosh(far[1:-2]) ** 2, 0), axis=0)[:count]
    start, stop, found = (np.take_along_axis(each, chosen, axis=0) for each in (start, stop, found))

    before, after = function(start), function(stop)

    def is_past(x: Array) -> Mask:
        value = function(x)
        return np.abs(value - after) <= np.abs(value - before)

    cuts = np.nextafter(first_float(is_past, start, stop), -np.inf)
    return np.sort(np.where(found, cuts, np.where(found[0], cuts[0], np.clip(ruler.centre, low, high))), axis=0)


def _spikes(rough: Array) -> Mask:
    """The peaks along the first axis that stand far above their surroundings on at least one side."""
    padded = np.pad(rough, [(APART, APART)] + [(0, 0)] * (rough.ndim - 1), constant_values=np.inf)

    def shifted(steps: int) -> Array:
        return padded[APART + steps :][: len(rough)]

    around = np.minimum(shifted(-APART), shifted(APART))
    return np.asarray((rough > shifted(-1)) & (rough >= shifted(1)) & (rough > CONTRAST * around))
