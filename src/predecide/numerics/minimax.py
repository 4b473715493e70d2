"""The step that most lowers the greatest of several parabolas, for many starts at once (on the last axis)."""

import numpy as np

from predecide.core.arrays import Array, Pair, floats

RELINEARISATIONS = 3
INTERIOR_STEPS = 16
SMALLEST_GAP = 1e-12  # of duality; any less, and the equations are singular in doubles
DAMPING = 1e-13  # of the diagonal; along a level ridge, rounding would cancel a pivot
ON_A_BOUND = 1e-7


def parabolas(value: Array, slope: Array, bend: Array, move: Array) -> Array:
    """Each one's value after a move. The axes are (parabola, start), with one or two more for `slope` and `bend`."""
    return floats(value + np.einsum("kas,as->ks", slope, move) + np.einsum("kabs,as,bs->ks", bend, move, move) / 2)


def minimax_step(value: Array, slope: Array, bend: Array, low: Array, high: Array) -> Array:
    """The move from `low` to `high` along each axis, by sequential quadratic programming. It can follow a ridge."""
    unit = (high - low).max(axis=0)
    weights = floats(value == value.max(axis=0))
    size = (
        np.abs(slope * weights[:, None]).max(axis=(0, 1))
        + np.abs(bend * weights[:, None, None]).max(axis=(0, 1, 2)) * unit
    ) * unit
    value, slope, bend = (value - value.max(axis=0)) / size, slope * unit / size, bend * unit**2 / size
    low, high, move = low / unit, high / unit, np.zeros(low.shape)
    for _ in range(RELINEARISATIONS):
        curvatures, directions = np.linalg.eigh(np.einsum("kabs,ks->sab", bend, weights / weights.sum(axis=0)))
        convex = np.einsum("sad,sd,sbd->sab", directions, np.maximum(curvatures, 0), directions)
        slopes = slope + np.einsum("kabs,bs->kas", bend, move)
        change, weights = _quadratic_program(
            parabolas(value, slope, bend, move), slopes, convex, low - move, high - move
        )
        move = move + change
    return floats(unit * np.select([move < low + ON_A_BOUND, move > high - ON_A_BOUND], [low, high], move))


def _quadratic_program(value: Array, slope: Array, bend: Array, low: Array, high: Array) -> Pair:
    """The d within bounds that minimises max(value + slope·d) + d·bend·d/2, and the weight of each term of the max.

    This is the primal-dual interior point method. The unknowns are d and a ceiling on the terms.
    """
    terms, axes, starts = slope.shape
    rows = np.zeros((starts, terms + 2 * axes, axes + 1))
    rows[:, :terms, :axes], rows[:, :terms, axes] = slope.transpose(2, 0, 1), -1
    rows[:, terms:, :axes] = np.vstack([np.eye(axes), -np.eye(axes)])
    limits, columns = np.vstack([-value, high, -low]).T[..., None], rows.swapaxes(1, 2)
    hessian, cost = np.pad(bend, [(0, 0), (0, 1), (0, 1)]) + SMALLEST_GAP * np.eye(axes + 1), np.eye(axes + 1)[:, -1:]
    point, room = np.zeros((starts, axes + 1, 1)), np.maximum(limits, 1)
    prices = 1 / room
    for _ in range(INTERIOR_STEPS):
        gap = np.maximum((room * prices).mean(axis=1, keepdims=True) / 10, SMALLEST_GAP)
        excess = rows @ point + room - limits
        pull = hessian @ point + cost + columns @ ((gap + prices * excess) / room)
        step = -np.linalg.solve((hessian + columns @ (prices / room * rows)) * (1 + DAMPING * np.eye(axes + 1)), pull)
        more_room = -excess - rows @ step
        more_prices = (gap - prices * more_room) / room - prices
        share = 1 / np.maximum(1, -1.01 * np.minimum(more_room / room, more_prices / prices).min(axis=1, keepdims=True))
        point, room, prices = point + share * step, room + share * more_room, prices + share * more_prices
    return point[:, :axes, 0].T, prices[:, :terms, 0].T
