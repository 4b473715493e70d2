"""The likeliest mixture of normal distributions for every group at once, by EM with squared extrapolation."""

from dataclasses import dataclass, replace

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.data.summaries.distinct import Distinct
from predecide.numerics.special import LOG_ROOT_TWO_PI

LEAST_SD = 1e-3  # of the sample's: a narrower component is a spike on a few values, where the likelihood has no top
SETTLED = 1e-10
MOST_CYCLES = 1_000
LONG = 4_000  # distinct values: a group with more is fitted in narrow bins, and then polished
POLISHING_CYCLES = 12


@dataclass(frozen=True, eq=False)
class Components:
    """Axes are (component, *groups), by rising mean. A group with no sound fit has nan."""

    weights: Array
    means: Array
    sds: Array
    log_likelihood: Array


def fit_components(summary: Distinct, count: int, wanted: Mask) -> Components:
    """Fit the `wanted` groups, each from two starts, and keep the better."""
    places = np.flatnonzero(wanted)
    found = np.full((3, count, summary.n.size), np.nan)
    log_likelihood = np.full(summary.n.size, np.nan)
    if places.size:
        rows = summary.take(places)
        origin = rows.total(rows.low / rows.spread(rows.n))
        reach = rows.largest(np.abs(rows.low - rows.spread(origin)))
        unit = reach * np.sqrt(rows.total(((rows.low - rows.spread(origin)) / rows.spread(reach)) ** 2) / rows.n)
        standard = replace(rows, low=(rows.low - rows.spread(origin)) / rows.spread(unit))
        state, height = _best_of_starts(standard, count)
        found[..., places] = np.exp(state[0]), origin + unit * state[1], unit * np.exp(state[2])
        log_likelihood[places] = height - rows.n * np.log(unit)
    found = np.take_along_axis(found, np.argsort(found[1], axis=0)[None], axis=1)
    weights, means, sds = found.reshape(3, count, *summary.n.shape)
    return Components(weights, means, sds, log_likelihood.reshape(summary.n.shape))


def _best_of_starts(rows: Distinct, count: int) -> Pair:
    """A state has axes (log weight | mean | log sd, component, group)."""
    starts = [_start(rows, shares) for shares in (_equal_slices(rows, count), _split_at_gaps(rows, count))]
    twice = Distinct.stacked([_binned(rows)] * 2)
    both = _settled(twice, np.concatenate(starts, axis=-1), MOST_CYCLES)
    first, second = np.nan_to_num(_step(twice, both)[1], nan=-np.inf).reshape(2, -1)
    state = _settled(rows, np.where(first >= second, *np.split(both, 2, axis=-1)), POLISHING_CYCLES)
    return state, _step(rows, state)[1]


def _equal_slices(rows: Distinct, count: int) -> Array:
    """The share of each row that each component takes."""
    stop = (np.cumsum(rows.count) - rows.spread(np.cumsum(rows.n) - rows.n)) / rows.spread(rows.n)
    start, cuts = stop - rows.count / rows.spread(rows.n), np.linspace(0, 1, count + 1)[:, None]
    overlap = np.maximum(np.minimum(stop, cuts[1:]) - np.maximum(start, cuts[:-1]), 0)
    return floats(overlap / overlap.sum(axis=0))


def _split_at_gaps(rows: Distinct, count: int) -> Array:
    gaps = np.diff(rows.low, prepend=0)
    gaps[rows.starts] = -1
    widest = np.lexsort((-gaps, rows.owner))[rows.starts[:, None] + np.arange(count - 1)]
    cuts = np.cumsum(np.bincount(widest.ravel(), minlength=len(gaps)))
    return floats(cuts - rows.owner * (count - 1) == np.arange(count)[:, None])


def _start(rows: Distinct, shares: Array) -> Array:
    """A slice of one value has no spread, so no component starts much narrower than the rest."""
    state = _maximised(rows, shares)
    pooled = np.sqrt((np.exp(state[0] + 2 * state[2])).sum(axis=0))
    state[2] = np.maximum(state[2], np.log(pooled / 2))
    return state


def _binned(rows: Distinct) -> Distinct:
    is_first = (np.diff(np.floor(rows.low / (2 * LEAST_SD)), prepend=0) != 0) | (rows.lengths <= LONG)[rows.owner]
    is_first[rows.starts] = True
    firsts = np.flatnonzero(is_first)
    count = np.add.reduceat(rows.count, firsts)
    means = np.add.reduceat(rows.count * rows.low, firsts) / count
    return Distinct(means, means, count, rows.owner[firsts], rows.n)


def _totals(rows: Distinct, values: Array) -> Array:
    return floats(np.add.reduceat(values, rows.starts, axis=-1))


def _spread(rows: Distinct, by_group: Array) -> Array:
    return np.repeat(by_group, rows.lengths, axis=-1)


def _maximised(rows: Distinct, shares: Array) -> Array:
    counts = shares * rows.count
    sizes = _totals(rows, counts)
    means = _totals(rows, counts * rows.low) / sizes
    variances = _totals(rows, counts * (rows.low - _spread(rows, means)) ** 2) / sizes
    return floats([np.log(sizes / rows.n), means, np.log(variances) / 2])


def _step(rows: Distinct, state: Array) -> Pair:
    """The next state, and the log likelihood of this one."""
    log_weights = state[0] - np.logaddexp.reduce(state[0], axis=0)
    scores = (rows.low - _spread(rows, state[1])) * _spread(rows, np.exp(-state[2]))
    logs = _spread(rows, log_weights - state[2]) - scores * scores / 2
    top = logs.max(axis=0)
    shares = np.exp(logs - top)
    total = shares.sum(axis=0)
    return _maximised(rows, shares / total), _totals(rows, rows.count * (top + np.log(total) - LOG_ROOT_TWO_PI))


def _settled(rows: Distinct, start: Array, cycles: int) -> Array:
    """Climb until the state stops moving, or is nan if a component collapses. Finished groups drop out of the work."""
    found, moving = start.copy(), np.arange(start.shape[-1])
    longest = np.ones(len(moving))
    for _ in range(cycles):
        state = found[..., moving]
        once = _step(rows, state)[0]
        twice, height = _step(rows, once)
        move, bend = once - state, twice - 2 * once + state
        stride = np.clip(np.sqrt((move**2).sum(axis=(0, 1)) / (bend**2).sum(axis=(0, 1))), 1, longest)
        leap, leap_height = _step(rows, state + 2 * stride * move + stride**2 * bend)
        better = (leap_height >= height - 1e-13 * np.abs(height)) & (leap[2].min(axis=0) > np.log(LEAST_SD))
        longest = np.where(better, np.where(stride == longest, 4 * longest, longest), np.maximum(longest / 4, 1))
        sound = twice[2].min(axis=0) > np.log(LEAST_SD)
        found[..., moving] = np.where(sound, np.where(better, leap, twice), np.nan)
        going = sound & (np.abs(move).max(axis=(0, 1)) > SETTLED)
        if not going.any():
            break
        if not going.all():
            rows, moving, longest = rows.take(np.flatnonzero(going)), moving[going], longest[going]
    return found
