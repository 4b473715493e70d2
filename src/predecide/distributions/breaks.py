"""Expectations of users' functions, which may hide a narrow window between the nodes of any rule.

Such a function is cheap and a law's quantiles are not, so it is first scanned by itself, and the integral is cut where
it jumps or kinks.
"""

import math

import numpy as np

from predecide.core.arrays import Array, Index, Mask, floats, leading, ranks_among_equals, shape_of
from predecide.distributions.families.atoms import Atoms, Known
from predecide.distributions.law import Law
from predecide.distributions.support_transform import SupportTransform
from predecide.numerics.roots import Function, first_float

REACH = 4.4  # in asinh of widths from the centre
MOST_POINTS, FEWEST_POINTS = 8192, 1024
CACHED = 2**16  # values scanned at a time
MOST_BREAKS = 12  # the weightiest; the integral finds others unless they too make narrow windows
APART = 4  # steps of the scan, beyond which a break leaves no trace in third differences
CONTRAST = 30.0


def expect_rough(law: Law, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
    """`law.expect`, for a function of which nothing is known."""
    if law.whole or isinstance(law, Atoms | Known):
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
    transform = SupportTransform.of(law)
    shape = shape_of(function(transform.centre), low, high, np.empty(law.shape))
    at_once = max(CACHED // math.prod(shape), 8 * APART)
    far = np.linspace(-REACH, REACH, np.clip(at_once, FEWEST_POINTS, MOST_POINTS))

    def value(far: Array) -> Array:
        return np.clip(
            transform.value(np.sinh(far)), np.nextafter(transform.low, np.inf), np.nextafter(transform.high, -np.inf)
        )

    def scanned(first: int) -> tuple[Index, Index, Array]:
        x = value(leading(far[first : first + at_once + 2 * APART + 3], shape))
        step, entry, size = _spikes(
            *(np.broadcast_to(each, (len(x), *shape)).reshape(len(x), -1) for each in (x, function(x)))
        )
        return first + step, entry, size

    step, entry, size = map(
        np.concatenate, zip(*map(scanned, range(0, len(far) - 2 * APART - 3, at_once)), strict=True)
    )
    least, most = (np.broadcast_to(np.arcsinh(transform.place(limit)), shape).ravel()[entry] for limit in (low, high))
    order = np.lexsort((-size / np.cosh(far[step]) ** 2, entry))
    order = order[((far[step] > least) & (far[step + 1] < most))[order]]
    if not len(order):
        return np.empty((0, *shape))
    step, entry = step[order], entry[order]
    rank = ranks_among_equals(entry)
    steps = np.full((min(rank.max() + 1, MOST_BREAKS), math.prod(shape)), len(far) // 2)
    steps[:, entry[rank == 0]] = step[rank == 0]
    kept = rank < MOST_BREAKS
    steps[rank[kept], entry[kept]] = step[kept]
    start, stop = (value(far[steps + side].reshape(-1, *shape)) for side in (0, 1))
    return np.sort(np.clip(_last_before_break(function, start, stop), low, high), axis=0)


def _spikes(x: Array, values: Array) -> tuple[Index, Index, Array]:
    """The step, entry and size of each peak of third differences that stands far above those on one side of it."""
    rough = np.abs(np.diff(values, 3, axis=0))
    left, middle, right = rough[: -2 * APART], rough[APART:-APART], rough[2 * APART :]
    place, entry = np.nonzero(middle > CONTRAST * np.minimum(left, right))
    place, step = place + APART, place + APART + 1  # the middle one of the three steps in the difference
    size, start, stop, height = rough[place, entry], x[step, entry], x[step + 1, entry], values[step, entry]
    rounding = 1e-12 * np.abs(height) + 1e-14 * np.abs((values[step + 1, entry] - height) * start / (stop - start))
    found = (size > rough[place - 1, entry]) & (size >= rough[place + 1, entry]) & (size > rounding)
    return step[found], entry[found], size[found]


def _last_before_break(function: Function, start: Array, stop: Array) -> Array:
    before, after = function(start), function(stop)

    def is_past(x: Array) -> Mask:
        value = function(x)
        return np.abs(value - after) <= np.abs(value - before)

    return np.nextafter(first_float(is_past, start, stop), -np.inf)
