"""The shortest interval that holds a given probability.

Candidates differ in the share of the spare probability that they leave below them. A scan of those shares finds the
right hump; within it, the shortest interval of a continuous law has the same density at both ends.
"""

from typing import ClassVar, Protocol

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, leading
from predecide.numerics.roots import least_node, root_between

STEP_INSIDE = 1e-4  # of the spare probability
SCANS = 5
NEWTON_STEPS = 8
SAME_LENGTH = 1 + 1e-9


class Searchable(Protocol):
    """The part of `Law` that the search uses."""

    noisy: ClassVar[bool]

    @property
    def whole(self) -> bool: ...
    @property
    def shape(self) -> Shape: ...
    def tails(self, x: Array) -> Pair: ...
    def tails_before(self, x: Array) -> Pair: ...
    def logpdf(self, x: Array) -> Array: ...
    def quantile(self, below: Array, above: Array) -> Array: ...
    def ppf(self, p: Real) -> Array: ...
    def isf(self, p: Real) -> Array: ...


def among_atoms(law: Searchable, spare: Array, shares: Array) -> Pair:
    """The shortest interval of a discrete law, by ever finer scans."""

    def high_for(low: Array) -> Pair:
        """The upper end, and the probability that it may leave above it."""
        left = spare - law.tails_before(low)[0]
        return law.isf(np.maximum(left, 0)), left

    def length(low: Array) -> Array:
        high, left = high_for(low)
        if not law.whole:
            return high - low
        # Counting only the needed part of the last value turns a staircase into a slope.
        return floats(high - low - (left - law.tails(high)[1]) / np.exp(law.logpdf(high)))

    def scan(start: Array, stop: Array) -> tuple[Array, Array, Array, bool]:
        """The best share between its neighbours, and whether every whole number between those has been tried."""
        tried = start + (stop - start) * shares
        lows = law.ppf(tried * spare)
        start, best, stop = least_node(lambda _: length(lows), tried)
        skips = (np.diff(lows, axis=0) > 1) & (tried[1:] > start) & (tried[:-1] < stop)
        return start, best, stop, law.whole and not skips.any()

    start, stop = floats(0), floats(1)
    for _ in range(SCANS):
        start, best, stop, is_done = scan(start, stop)
        if is_done:
            break
    low = law.ppf(best * spare)
    return low, high_for(low)[0]


def of_equal_density(law: Searchable, spare: Array, shares: Array) -> Pair:
    """The shortest interval of a continuous law, by Newton's method, and by a bracketed search where that fails."""
    scanned = _limits(law, spare, shares + np.zeros(law.shape))
    lengths = scanned[1] - scanned[0]
    best = np.where(np.isnan(lengths), np.inf, lengths).argmin(axis=0)
    places = [np.clip(best + side, 0, len(shares) - 1) for side in (-1, 0, 1)]
    before, start, after = (np.take_along_axis(scanned, place[None, None], 1)[:, 0] for place in places)

    def is_better(ends: Array) -> Mask:
        return np.asarray(ends[1] - ends[0] <= (start[1] - start[0]) * SAME_LENGTH)

    found = _by_newton(law, spare, start, before, after)
    settled = is_better(found) | np.isnan(start[0])
    low, share, high = (shares.ravel()[place] for place in places)
    if law.noisy and np.any(at_end := ~settled & (share % 1 == 0)):
        # At an end of the support its density is all rounding, so ask whether the interval grows on leaving there.
        stays = at_end & ~is_better(_limits(law, spare, np.where(at_end, np.abs(share - STEP_INSIDE), np.nan)))
        found, settled = np.where(stays, start, found), settled | stays
    if not settled.all():

        def density_gap(share: Array) -> Array:
            return floats(np.subtract(*law.logpdf(_limits(law, spare, share))))

        low = np.where(settled, np.nan, low)
        balanced = _limits(law, spare, root_between(density_gap, low, high, tolerance=1e-11 if law.noisy else 1e-14))
        found = np.where(settled, found, np.where(is_better(balanced), balanced, start))
    return floats(found[0]), floats(found[1])


def _limits(law: Searchable, spare: Array, share: Array) -> Array:
    """Both ends, along a new first axis, of the interval that leaves this share of the spare probability below it."""
    below, above = share * spare, (1 - share) * spare
    return law.quantile(np.stack([below, 1 - above]), np.stack([1 - below, above]))


def _by_newton(law: Searchable, spare: Array, ends: Array, least: Array, most: Array) -> Array:
    """The ends, each between its `least` and `most`, that have equal densities and the right mass; else nan."""
    found, inward = np.full(ends.shape, np.nan), leading([1, -1], ends.shape[1:])
    for _ in range(NEWTON_STEPS):
        length = ends[1] - ends[0]
        nudge = 1e-6 * length * inward
        log_density, nudged = law.logpdf(np.stack([ends, ends + nudge]))
        (below, above), density, slope = law.tails(ends), np.exp(log_density), (nudged - log_density) / nudge
        excess, gap = below[0] + above[1] - spare, log_density[0] - log_density[1]
        move = (excess * slope[::-1] - gap * density[::-1]) / (density[1] * slope[0] - density[0] * slope[1])
        near = (np.abs(gap) < 1e-7) & (np.abs(excess) < 1e-7 * spare) & (np.abs(move).max(axis=0) < 1e-7 * length)
        found = np.where(near, ends + move, found)
        ends = np.where(near, np.nan, ends + np.clip(move, 0.9 * (least - ends), 0.9 * (most - ends)))
        if np.isnan(ends).any(axis=0).all():
            break
    return found
