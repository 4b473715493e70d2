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


def extremes(subject: Ranged[T], figures: Callable[[T], Sequence[Array]], *, rounded_up: bool = False) -> list[Pair]:
    """The least and greatest value of each figure, for each entry. Monotone axes are tried only at their ends.

    A grid is laid on the other axes, and the cells around its local extremes are searched. A figure with one turning
    point on each axis cannot escape, however narrow the dip. Figures that will be `rounded_up` need a shorter search.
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
    if nodes ** free.sum() * math.prod(shape) > BATCH // 2:
        nodes = max(3, nodes // 2 + 1)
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
        least = np.minimum(least, _zoomed(evaluate, values, grid, sides, free, rounded_up))
    return list(zip(least[: len(values)], -least[len(values) :], strict=True))


def figures_over(
    subject: Ranged[T], figures: Callable[[T], Sequence[Array]], usable: Mask | bool = True
) -> list[Figure]:
    """Figures as users get them: `Range`s if the box has any axes, and nan outside `usable`."""
    return [as_figure(pair, usable, is_range=bool(subject.axes)) for pair in extremes(subject, figures)]


def as_figure(pair: Pair, usable: Mask | bool, *, is_range: bool) -> Figure:
    low = unwrapped(np.where(usable, pair[0], np.nan))
    return Range(low, unwrapped(np.where(usable, pair[1], np.nan))) if is_range else low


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


def _zoomed(evaluate: Evaluate, values: Array, grid: Array, sides: Shape, free: Mask, rounded_up: bool) -> Array:
    """Close in on the dips of each figure and of its negative, all in the same calls."""
    signed, shape = np.concatenate([values, -values]), values.shape[2:]
    dips = [_lowest_dips(figure, sides) for figure in signed]
    owners = np.repeat(np.arange(len(signed)), [len(places) for places in dips])
    best = np.concatenate([np.take_along_axis(figure, at, 0) for figure, at in zip(signed, dips, strict=True)])
    centre, owner = grid[:, np.concatenate(dips)], np.broadcast_to(owners.reshape(-1, *(1,) * len(shape)), best.shape)

    def own_figure(shares: Array, owner: Index) -> Array:
        """At shares (axis, trial, start, *shape), the signed figure that each start follows."""
        found = evaluate(shares.reshape(len(grid), -1, *shape)).reshape(len(values), *shares.shape[1:])
        own = np.take_along_axis(found, owner[None, None] % len(values), 0)[0]
        return floats(np.where(owner < len(values), own, -own))

    # Most extremes are corners. A figure that climbs on every way in from one hides no dip beside it.
    ways_in = np.eye(len(grid))[:, free].reshape(len(grid), -1, *(1,) * best.ndim) * np.sign(0.5 - centre)[:, None]
    climbs = (own_figure(centre[:, None] + FINE_ENOUGH * ways_in, owner) > best).all(axis=0)
    flat = (signed.min(axis=1) == signed.max(axis=1))[owners]
    searching = ~(climbs & (centre[free] % 1 == 0).all(axis=0)) & ~flat & np.isfinite(best)

    nodes = 9 if free.sum() == 1 and math.prod(shape) < 100 else 5 if free.sum() <= 2 else 3
    stencil = _mesh([np.linspace(-1, 1, nodes) if is_free else np.zeros(1) for is_free in free])
    stencil = stencil[:, np.argsort(np.abs(stencil).sum(axis=0), kind="stable")]  # the centre wins ties
    stencil = stencil.reshape(*stencil.shape, *(1,) * best.ndim)
    reach = np.full(best.shape, 1 / (max(sides) - 1))
    for _ in range(MOST_ROUNDS):
        if not searching.any():
            break
        chosen = np.argsort(~searching, axis=0, kind="stable")[: searching.sum(axis=0).max()]
        start, window = np.take_along_axis(centre, chosen[None], 1), np.take_along_axis(reach, chosen, 0)
        shares = np.clip(start[:, None] + stencil * window, 0, 1)
        found = own_figure(shares, np.take_along_axis(owner, chosen, 0))
        moved, least = np.take_along_axis(shares, found.argmin(axis=0)[None, None], 1)[:, 0], found.min(axis=0)
        # A kink inside the box needs a finer window than a smooth extreme does.
        rough = (moved % 1 > 0).any(axis=0) & (found.max(axis=0) - least > SETTLED * np.abs(least))
        # A winner on the window's rim may be following a ridge, so its window keeps its size.
        on_rim = np.abs(moved - start).max(axis=0) > 0.99 * window
        np.put_along_axis(centre, chosen[None], moved, 1)
        np.put_along_axis(best, chosen, least, 0)
        np.put_along_axis(reach, chosen, np.where(on_rim, window, window * min(0.5, 2 / (nodes - 1))), 0)
        going = np.take_along_axis(searching, chosen, 0) & (window > np.where(rough, SETTLED, FINE_ENOUGH))
        going &= found.max(axis=0) != least  # a plateau shows no way down
        if rounded_up:
            going &= on_rim | (np.floor(least - 2 * (found.max(axis=0) - least)) != np.floor(least))
        np.put_along_axis(searching, chosen, going, 0)
    return floats(np.minimum.reduceat(best, np.searchsorted(owners, np.arange(len(signed))), axis=0))
