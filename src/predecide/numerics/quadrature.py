"""Many integrals, or many long sums, at once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from predecide.core.arrays import Array, Pair, Real, Shape, floats, leading, shape_of
from predecide.core.errors import InputError
from predecide.numerics.legendre import lobatto_rule
from predecide.numerics.roots import Function
from predecide.numerics.threads import blocks

NODES = 21
NEAREST_SPLIT = 0.15  # to an end of a panel
BATCH = 2**17  # most values asked of an integrand at once, which bounds the memory of nested integrals
MOST_ROUNDS = 80
MOST_SPLITS = 64
ROUNDS_BEFORE_NOISE = 12
EASING = 1.15  # the tolerance grows by this each round, so that rounding noise cannot stall the work
PEAK_WIDTHS = (-1000.0, -50.0, -16.0, -7.0, -3.0, 0.0, 3.0, 7.0, 16.0, 50.0, 1000.0)


class Slack(NamedTuple):
    """Errors that an integral may have beyond its tolerance."""

    floor: Real = 0.0  # too small to matter in the sum that the integral joins
    noise: Real = 0.0  # relative, from rounding in the integrand; accepted only once halving has had its chance


NO_SLACK = Slack()


def peak_edges(centre: Real, width: Real) -> list[Array]:
    """Panel edges for one hump whose tails fall at least exponentially, out to where they underflow."""
    return [floats(centre + step * width) for step in PEAK_WIDTHS]


def integrate(
    integrand: Function, edges: Sequence[Real], shape: Shape = (), *, tolerance: Real = 1e-10, slack: Slack = NO_SLACK
) -> Array:
    """Integrate a bounded function from the least of `edges` to the greatest, finding its kinks and jumps.

    Each entry of `shape` has panels of its own. The integrand gets points with one new first axis, and its own
    arrays must broadcast to `shape`. The tolerance is relative to the integral of the absolute value.
    """
    stacked = np.sort(np.stack(np.broadcast_arrays(*edges)), axis=0)
    shape = np.broadcast_shapes(shape, stacked.shape[1:])
    stacked = stacked.reshape(len(stacked), *(1,) * (len(shape) + 1 - stacked.ndim), *stacked.shape[1:])
    needed = (stacked[:-1] != stacked[1:]).any(axis=tuple(range(1, stacked.ndim)))
    needed[0] |= not needed.any()
    panels = _panels(integrand, stacked[:-1][needed], stacked[1:][needed], shape)
    for round_ in range(MOST_ROUNDS):
        value, error = panels[3:]
        noise = slack.noise if round_ >= ROUNDS_BEFORE_NOISE else 0
        allowed = (tolerance + noise) * np.abs(value).sum(axis=0) + slack.floor + 1e-305
        unsettled = error.sum(axis=0) > allowed
        if not unsettled.any():
            return floats(value.sum(axis=0))
        splits = int(np.clip(((error > allowed / 4) & unsettled).sum(axis=0).max(), 1, MOST_SPLITS))
        worst = np.argpartition(-error, splits - 1, axis=0)[None, :splits]
        low, high, middle = np.take_along_axis(panels[:3], worst, axis=1)
        halves = _panels(integrand, np.concatenate([low, middle]), np.concatenate([middle, high]), shape, aims=True)
        np.put_along_axis(panels, worst, halves[:, :splits], axis=1)
        panels = np.concatenate([panels, halves[:, splits:]], axis=1)
        tolerance = tolerance * EASING
    raise InputError("An integral did not settle: the function is unbounded or has too many jumps.")


def _panels(integrand: Function, low: Array, high: Array, shape: Shape, *, aims: bool = False) -> Array:
    """For each panel its two ends, where to split it, its integral and an estimate of the error.

    The split is in the middle, unless it `aims` at a singularity.
    """
    panels = np.empty((5, len(low), *shape))
    panels[0], panels[1] = low, high
    for block in blocks(len(low), max(1, BATCH // (NODES * max(1, math.prod(shape))))):
        width = high[block] - low[block]
        points = low[block] + width * leading(lobatto_rule(NODES).nodes, width.shape)
        values = integrand(points.reshape(-1, *width.shape[1:]))
        values = np.broadcast_to(values, (NODES * len(width), *shape)).reshape(NODES, len(width), *shape)
        panels[2, block] = low[block] + width * (_singular_place(values) if aims else 0.5)
        panels[3:, block] = np.where(width == 0, 0, [width * each for each in mean_and_error(values)])
    return panels


def _singular_place(values: Array) -> Array:
    """The share of the way along a panel at which there is a kink, jump or root; or a half if the function is smooth.

    A singularity at cos θ makes the Legendre coefficients fall slowly and swing as cos kθ, which gives θ (Prony).
    """
    terms = (lobatto_rule(NODES).series[-8:] @ values.reshape(NODES, -1)).reshape(8, *values.shape[1:])
    terms = terms / np.abs(terms).max(axis=0)
    before, at, after = terms[:-2], terms[1:-1], terms[2:]
    cosine = (at * (before + after)).sum(axis=0) / (at**2 + (before**2 + after**2) / 2).sum(axis=0)
    falls_slowly = np.abs(terms[-3:]).max(axis=0) > 0.25
    return np.where(falls_slowly, np.clip((1 + cosine) / 2, NEAREST_SPLIT, 1 - NEAREST_SPLIT), 0.5)


def mean_and_error(values: Array) -> Pair:
    """The mean of a function over a panel, and its likely error, from its values at Lobatto's nodes on axis 0."""
    terms = (lobatto_rule(NODES).series[[0, -3, -2, -1]] @ values.reshape(NODES, -1)).reshape(4, *values.shape[1:])
    rough = np.abs(terms[1:]).max(axis=0)
    # For a smooth function the rule is far better than its last coefficients; the power is QUADPACK's.
    return terms[0], rough * np.fmin(1, 100 * np.sqrt(rough / np.abs(terms[0])))


def sum_terms(term: Function, first: Array, last: Array, shape: Shape = ()) -> Array:
    """Σ term(k) over the whole numbers from `first` to `last`, one by one."""
    shape = np.broadcast_shapes(shape, shape_of(first, last))
    length = int(np.max(np.nan_to_num(last - first + 1), initial=0))
    total = np.zeros(shape) * (first + last)
    steps = np.arange(length)
    for block in blocks(length, max(1, BATCH // max(1, math.prod(shape)))) if length else ():
        k = first + leading(steps[block], shape)
        total = total + np.where(k <= last, term(np.minimum(k, last)), 0).sum(axis=0)
    return total


def sum_smooth(term: Function, first: Array, last: Array, marks: Sequence[Real], shape: Shape) -> Array:
    """Σ term(k) from `first` to `last`, however many, for a term that is smooth in real k.

    The terms at both ends are added, and those between are integrated, with the Euler-Maclaurin correction.
    `marks` are points near which the term changes quickly.
    """
    head_end = np.minimum(first + 255, last)
    tail_start = np.maximum(last - 255, head_end + 1)
    total = sum_terms(term, first, head_end, shape) + sum_terms(term, tail_start, last, shape)
    long = tail_start > head_end + 1
    if not np.any(long):
        return total
    low, high = head_end + 0.5, tail_start - 0.5
    reach = [(high - low) ** power for power in (0.25, 0.5, 0.75)]
    inner = [*marks, *(low + step for step in reach), *(high - step for step in reach)]
    middle = integrate(term, [low, high, *(np.clip(mark, low, high) for mark in inner)], shape, tolerance=1e-12)
    correction = (term(low + 0.5) - term(low - 0.5) - term(high + 0.5) + term(high - 0.5)) / 24
    return floats(total + np.where(long, middle + correction, 0))
