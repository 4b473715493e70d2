"""Many roots, thresholds or minima at once. Each function here sees and returns whole arrays."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Real, floats, ignore_float_errors, shape_of

Function: TypeAlias = Callable[[Array], Array]

MOST_STEPS = 200
HUGE = 1e150  # stands in for inf, through which no curve can be drawn
GOLDEN = (3 - 5**0.5) / 2


def _finite_at(function: Function, x: Array) -> Array:
    return floats(np.minimum(np.maximum(function(x), -HUGE), HUGE)).reshape(x.shape)


@ignore_float_errors
def root_between(function: Function, low: Array, high: Array, *, tolerance: float = 1e-14) -> Array:
    """The root between two points at which the function differs in sign, else nan. They have the answer's shape.

    This is Chandrupatla's method: inverse quadratic interpolation where that is monotone, and otherwise bisection.
    SciPy has it too, but its import and each of its steps cost more than most of our functions do.
    """
    new, other = map(floats, np.broadcast_arrays(low, high))
    at_new, at_other = _finite_at(function, new), _finite_at(function, other)
    is_sound, share = (np.sign(at_new) * np.sign(at_other) <= 0) & np.isfinite(new) & np.isfinite(other), floats(0.5)
    for _ in range(MOST_STEPS):
        best = np.where(np.abs(at_new) < np.abs(at_other), new, other)
        margin = (tolerance + 4e-16 * np.abs(best)) / np.abs(other - new) / 2
        moving = is_sound & (margin <= 0.5) & (at_new != 0) & (at_other != 0)
        if not moving.any():
            break
        x = np.where(moving, new + np.minimum(np.maximum(share, margin), 1 - margin) * (other - new), new)
        value = np.where(moving, _finite_at(function, x), at_new)
        is_sound, is_same_side = is_sound & ~np.isnan(value), np.sign(value) == np.sign(at_new)
        old, at_old = np.where(is_same_side, new, other), np.where(is_same_side, at_new, at_other)
        other, at_other = np.where(is_same_side, other, new), np.where(is_same_side, at_other, at_new)
        new, at_new = x, value
        along, rise = (new - other) / (old - other), (at_new - at_other) / (at_old - at_other)
        curve = (old - new) / (other - new) * at_other / (at_old - at_new) - at_old / (at_other - at_new)
        is_monotone = (rise**2 < along) & ((1 - rise) ** 2 < 1 - along)
        share = np.where(is_monotone, curve * at_new / (at_old - at_other), 0.5)
    return np.where(is_sound & ~moving, best, np.nan)


@ignore_float_errors
def minimum_between(function: Function, low: Array, middle: Array, high: Array, *, tolerance: float) -> Array:
    """The minimum near `middle`, where the function is no higher than at either end.

    Each step goes to the foot of a parabola if that agrees with the last one's, and otherwise is a golden section.
    """
    low, middle, high = map(floats, np.broadcast_arrays(low, middle, high))
    at_low, least, at_high = (_finite_at(function, x) for x in (low, middle, high))
    last_foot = high
    for _ in range(MOST_STEPS):
        left, right, fall, rise = low - middle, high - middle, at_low - least, at_high - least
        longer = np.where(np.abs(left) > np.abs(right), left, right)
        room = tolerance + 2 * np.spacing(np.abs(middle))
        moving = (fall >= 0) & (rise >= 0) & (np.abs(longer) > 2 * room) & (fall + rise > 2e-16 * np.abs(least))
        if not moving.any():
            break
        step = (fall * right**2 - rise * left**2) / (fall * right - rise * left) / 2
        agrees, last_foot = (
            np.abs(middle + step - last_foot) < np.minimum(np.abs(left), np.abs(right)) / 2,
            middle + step,
        )
        step = np.where(agrees, np.where(np.abs(step) > room, step, np.sign(longer) * room), GOLDEN * longer)
        x = np.where(moving, middle + step, middle)
        value = _finite_at(function, x)
        is_better = moving & (value < least)
        end, at_end = np.where(is_better, middle, x), np.where(is_better, least, value)
        moves_low = moving & ((step * right > 0) == is_better)
        moves_high = moving & ~moves_low
        low, at_low = np.where(moves_low, end, low), np.where(moves_low, at_end, at_low)
        high, at_high = np.where(moves_high, end, high), np.where(moves_high, at_end, at_high)
        middle, least = np.where(is_better, x, middle), np.where(is_better, value, least)
    return middle


def solve_rising(function: Function, start: Real, step: Real, low: Real = -np.inf, high: Real = np.inf) -> Array:
    """Where a rising function crosses 0 between `low` and `high`; -inf or inf if it would cross beyond them.

    `start` is a guess strictly inside, and `step` its likely error. The search speeds up towards an open end and
    slows down towards a closed one, so roots of 1e-300 and 1e300 both keep their digits.
    """
    at_start = function(floats(start))
    heading = np.where(at_start < 0, 1.0, -1.0)
    end = np.where(at_start < 0, high, low)
    room = np.abs(end - start)
    pace = np.minimum(step / room, 1)

    def place(distance: Array) -> Array:
        decay = -distance * pace
        closed = np.where(decay > -0.5, start - heading * room * np.expm1(decay), end - heading * room * np.exp(decay))
        return floats(np.where(np.isinf(end), start + heading * np.minimum(step * np.sinh(distance), 1e307), closed))

    near, far = np.zeros(shape_of(end, room, pace)), np.ones(shape_of(end, room, pace))
    searching = np.broadcast_to(np.abs(at_start) > 0, near.shape)
    stranded = np.zeros(near.shape, dtype=bool)
    while searching.any():
        short = searching & (heading * function(place(far)) < 0)
        searching = short & (far * np.where(np.isinf(end), 1, pace) < 1500) & (room > 0)
        stranded = stranded | (short & ~searching)
        near, far = np.where(searching, far, near), np.where(searching, 3 * far, far)
    root = place(root_between(lambda distance: function(place(distance)), near, far))
    return np.where(at_start == 0, start, np.where(stranded, heading * np.inf, root))


def newton(value_and_slope: Callable[[Array], Pair], start: Array, low: Real, high: Real, *, within: Real) -> Array:
    """Newton's method for a rising function, which bisects whenever a step leaves the finite bracket."""
    x = start
    for _ in range(MOST_STEPS):
        value, slope = value_and_slope(x)
        low, high = np.where(value < 0, x, low), np.where(value > 0, x, high)
        ahead = np.where(value == 0, x, x - value / slope)
        inside = (ahead >= low) & (ahead <= high)
        ahead = np.where(inside | np.isnan(value), ahead, (low + high) / 2)
        moving = np.abs(ahead - x) > within + 4e-16 * np.abs(x)
        x = ahead
        if not moving.any():
            break
    return x


def remembering(function: Function) -> Function:
    """A function that reuses its last answer where a search repeats a point. There it is asked about nan instead."""
    asked = answer = floats(np.nan)

    def remembered(x: Array) -> Array:
        nonlocal asked, answer
        asked, answer = x, np.where(x == asked, answer, function(np.where(x == asked, np.nan, x)))
        return answer

    return remembered


def secant(function: Function, start: Array, step: Real, low: Real, high: Real, *, within: float) -> Array:
    """Where a rising, nearly straight function crosses 0, in the fewest calls; `low` or `high` if beyond them.

    `step` is about 1/slope. The function may be infinite or jump: a step that is no progress becomes a bisection.
    """
    x, value = start, function(start)
    moving = ~np.isnan(value)
    found = np.where(moving, x, np.nan)
    reach, last_move, move_before = floats(step), floats(np.inf), floats(np.inf)
    below = above = np.zeros(value.shape, dtype=bool)
    for _ in range(MOST_STEPS):
        low, high = np.where(value <= 0, x, low), np.where(value >= 0, x, high)
        below, above = below | (value < 0), above | (value > 0)
        move = -np.clip(value, -40, 40) * reach
        stalled = below & above & (np.abs(move) > np.abs(move_before) / 2)
        trusted = (x + move >= low) & (x + move <= high) & (reach > 0) & np.isfinite(value) & ~stalled
        outward = np.where(
            below & above, np.inf, 2 * np.maximum(step, np.where(np.isinf(last_move), 0, np.abs(last_move)))
        )
        move = np.where(trusted, move, np.clip((low + high) / 2 - x, -outward, outward))
        found = np.where(moving, x + move, found)
        # A short step proves nothing if its slope is a guess, or came from a point beyond a cliff.
        settled = (
            trusted
            & (np.abs(move) <= np.where(np.isinf(last_move), within / 1000, within))
            & (np.abs(value) <= max(within, 1e-3))
        )
        moving = moving & ~settled & (high - low > within / 1000)
        if not moving.any():
            break
        ahead = function(np.where(moving, found, x))
        reach, last_move, move_before = move / (ahead - value), move, last_move
        x, value = np.where(moving, found, x), ahead
        found, moving = np.where(moving & np.isnan(value), np.nan, found), moving & ~np.isnan(value)
    return found


def first_whole(holds: Callable[[Array], Mask], guess: Array, low: Real, high: Real) -> Array:
    """The least whole number from `low` to `high` at which a condition holds, given that it then goes on holding.

    The answer is `high` if it holds nowhere before. The work grows with the log of the guess's error.
    """
    probe = np.clip(np.round(guess), low, high) + 0.0  # never -0.0
    fails, passes = floats(np.maximum(low - 1, -1e300)), floats(np.minimum(high, 1e300))
    step = 1.0
    while True:
        held = holds(probe)
        fails, passes = np.where(held, fails, probe), np.where(held, probe, passes)
        middle = np.floor(fails / 2 + passes / 2)
        open_ = (middle > fails) & (middle < passes)
        if not open_.any():
            return np.where(np.isnan(probe), np.nan, np.where(passes < 1e300, passes, high))
        stride = np.maximum(step, np.spacing(np.abs(probe)))
        ahead = np.where(held, np.fmax(probe - stride, middle), np.minimum(probe + stride, middle))
        probe = np.where(open_, ahead, probe)
        step *= 3


def first_float(holds: Callable[[Array], Mask], low: Array, high: Array) -> Array:
    """The least double from `low` to `high` at which a condition holds: exact at jumps, in at most 64 steps."""

    def ranked(bits: np.ndarray) -> np.ndarray:
        """Doubles sort as these integers do. The map is its own inverse."""
        return np.asarray(bits ^ ((bits >> 63) & np.int64(2**63 - 1)))

    lowest, highest = (ranked(np.array(end, dtype=np.float64).view(np.int64)) for end in np.broadcast_arrays(low, high))
    while np.any(lowest < highest):
        middle = np.asarray((lowest >> 1) + (highest >> 1) + (lowest & highest & 1))
        held = holds(ranked(middle).view(np.float64))
        lowest, highest = np.where(held, lowest, np.minimum(middle + 1, highest)), np.where(held, middle, highest)
    return floats(ranked(highest).view(np.float64) + 0.0)


def last_index(holds: Callable[[Index], Mask], first: Index | int, last: Index | int) -> Index:
    """The last index up to `last` at which a condition still holds, or else `first`: `searchsorted` for many lists."""
    place = np.asarray(first)
    for power in reversed(range(max(1, int(np.max(last - first)).bit_length()))):
        ahead = np.minimum(place + 2**power, last)
        place = np.where(holds(ahead), ahead, place)
    return place


def least_node(function: Function, nodes: Array) -> tuple[Array, Array, Array]:
    """The node, along the first axis, at which the function is least, between its two neighbours."""
    values = function(nodes)
    nodes = np.broadcast_to(nodes, values.shape)
    best = np.where(np.isnan(values), np.inf, values).argmin(axis=0)[None]
    low, middle, high = (
        np.take_along_axis(nodes, np.clip(best + side, 0, len(nodes) - 1), 0)[0] for side in (-1, 0, 1)
    )
    return low, middle, high
