"""The least and greatest value of figures over a box of ranges. The extremes may lie inside it."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Shape, floats, leading, shape_of, unwrapped
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.core.ranged import Axis, Ranged
from predecide.core.ranges import Figure, Range
from predecide.numerics.threads import blocks

T = TypeVar("T")
Evaluate: TypeAlias = Callable[[Array], Array]  # shares (axis, point, *shape) to figures (figure, point, *shape)

MOST_AXES = 12
MOST_GRID_VALUES = 2 * 10**8
MOST_STARTS = 4
MOST_ROUNDS = 60
BATCH = 2**18
FINE_ENOUGH = 1e-4  # of an axis; at a smooth extreme the figure is then right to its square
SETTLED = 1e-8


def extremes(subject: Ranged[T], figures: Callable[[T], Sequence[Array]]) -> list[Pair]:
    """The least and greatest value of each figure, for each entry. Monotone axes are tried only at their ends.

    A grid is laid on the other axes, and the cells around its local extremes are searched. A figure with one turning
    point on each axis cannot escape, however narrow the dip.
    """
    at_middle = figures(subject.middle())
    if not subject.axes:
        return [(value, value) for value in at_middle]
    shape = shape_of(*at_middle)

    def evaluate(shares: Array) -> Array:
        found = np.empty((len(at_middle), shares.shape[1], *shape))
        for block in tracked(
            blocks(shares.shape[1], max(1, BATCH // max(1, math.prod(shape)))), "Searching the ranges"
        ):
            point = [axis.at(share[block]) for axis, share in zip(subject.axes, shares, strict=True)]
            for row, value in zip(found, figures(subject.at(point)), strict=True):
                row[block] = value
        return found

    free = np.array([not axis.monotone and axis.high > axis.low for axis in subject.axes])
    nodes = 17 if free.sum() <= 2 else 9 if free.sum() <= 4 else 5 if free.sum() <= 6 else 3
    sides = tuple(nodes if is_free else 2 for is_free in free)
    if len(sides) > MOST_AXES or math.prod(sides) * math.prod(shape) * len(at_middle) > MOST_GRID_VALUES:
        raise InputError(
            f"{len(sides)} ranges over {math.prod(shape):,} groups are too many to search (at most {MOST_AXES} "
            "ranges, and fewer with many groups). Put numbers in place of some, or take the groups in batches."
        )
    grid = _mesh([np.linspace(0, 1, side) for side in sides])
    values = evaluate(grid.reshape(*grid.shape, *(1,) * len(shape)))
    least = np.concatenate([values, -values]).min(axis=1)
    if free.any():
        least = np.minimum(least, _zoomed(evaluate, values, grid, sides, free))
    return list(zip(least[: len(values)], -least[len(values) :], strict=True))


def figures_over(
    subject: Ranged[T], figures: Callable[[T], Sequence[Array]], usable: Mask | bool = True
) -> list[Figure]:
    """Figures as users get them: `Range`s if the box has any axes, and nan outside `usable`."""
    return [as_figure(pair, usable, is_range=bool(subject.axes)) for pair in extremes(subject, figures)]


def as_figure(pair: Pair, usable: Mask | bool, *, is_range: bool) -> Figure:
    low, high = (unwrapped(np.where(usable, end, np.nan)) for end in (pair if is_range else pair[:1] * 2))
    return Range(low, high) if is_range else low


def corners(axes: Sequence[Axis], shape: Shape) -> list[Array]:
    """Every corner of the box, along a new first axis."""
    if not axes:
        return []
    shares = _mesh([np.array([0.0, 1.0])] * len(axes))
    return [axis.at(leading(share, shape)) for axis, share in zip(axes, shares, strict=True)]


def _mesh(lines: Sequence[Array]) -> Array:
    return floats(np.meshgrid(*lines, indexing="ij")).reshape(len(lines), -1)


def _lowest_dips(values: Array, sides: Shape) -> Index:
    """The places of the lowest local minima on the grid. An entry with fewer than the rest repeats others."""
    cube = values.reshape(*sides, *values.shape[1:])
    is_dip = np.ones(cube.shape, dtype=bool)
    for axis in range(len(sides)):
        along, dips = np.moveaxis(cube, axis, 0), np.moveaxis(is_dip, axis, 0)
        dips[1:] &= along[1:] < along[:-1]
        dips[:-1] &= along[:-1] <= along[1:]
    is_dip = is_dip.reshape(values.shape)
    wanted = int(np.clip(is_dip.sum(axis=0).max(initial=1), 1, MOST_STARTS))
    return np.argsort(np.where(is_dip, values, np.inf), axis=0, kind="stable")[:wanted]


def _zoomed(evaluate: Evaluate, values: Array, grid: Array, sides: Shape, free: Mask) -> Array:
    """Close in on the dips of each figure and of its negative, all in the same calls."""
    count, shape = len(values), values.shape[2:]
    dips = [_lowest_dips(sign * figure, sides) for sign in (1, -1) for figure in values]
    owner = np.repeat(np.arange(2 * count), [len(places) for places in dips])
    sign = np.where(owner < count, 1.0, -1.0).reshape(-1, *(1,) * len(shape))
    centre = grid[:, np.concatenate(dips)]

    nodes = 9 if free.sum() == 1 and math.prod(shape) < 100 else 5 if free.sum() <= 3 else 3
    stencil = _mesh([np.linspace(-1, 1, nodes) if is_free else np.zeros(1) for is_free in free])
    stencil = stencil[:, np.argsort(np.abs(stencil).sum(axis=0), kind="stable")]  # the centre wins ties
    stencil = stencil.reshape(*stencil.shape, *(1,) * (1 + len(shape)))
    reach = np.full(centre.shape[1:], 1 / (max(sides) - 1))
    best = np.full(centre.shape[1:], np.inf)
    for _ in range(MOST_ROUNDS):
        shares = np.clip(centre[:, None] + stencil * reach, 0, 1)
        found = evaluate(shares.reshape(len(grid), -1, *shape)).reshape(count, *shares.shape[1:])
        own = sign * np.moveaxis(found[owner % count, :, np.arange(len(owner))], 0, 1)
        winner = own.argmin(axis=0)[None]
        moved = np.take_along_axis(shares, winner[None], axis=1)[:, 0]
        stride = np.abs(moved - centre).max(axis=0)
        centre, best = moved, own.min(axis=0)
        # A kink inside the box needs a finer window than a smooth extreme does.
        inside = ((centre > 0) & (centre < 1)).any(axis=0)
        rough = inside & (own.max(axis=0) - best > SETTLED * np.abs(best)) & (reach > SETTLED)
        if not (rough | (reach > FINE_ENOUGH)).any():
            break
        # A winner on the window's rim may be following a ridge, so its window keeps its size.
        reach = np.where(stride > 0.99 * reach, reach, reach * min(0.5, 2 / (nodes - 1)))
    return floats(np.minimum.reduceat(best, np.searchsorted(owner, np.arange(2 * count)), axis=0))
