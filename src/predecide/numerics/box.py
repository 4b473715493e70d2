"""The least and greatest value of figures over a box of ranges. The extremes may lie inside it."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, leading, shape_of, unwrapped
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.core.ranged import Axis, Point, Ranged
from predecide.core.ranges import Figure, Range
from predecide.numerics.descent import Evaluate, Goals, heights, lowest, mesh
from predecide.numerics.threads import blocks

T = TypeVar("T")
Figures = Callable[[T], Sequence[Array]]

MOST_AXES = 12
MOST_GRID_VALUES = 2 * 10**8
MOST_ON_FINE_GRID = 2**17
BATCH = 2**16
PIECES = 8  # of a range over which a figure jumps
FEW_ENTRIES = 50
MOST_REMEMBERED = 2000  # points of one batch


def extremes(subject: Ranged[T], figures: Figures[T], *, rounded_up: bool = False) -> list[Pair]:
    """The least and greatest value of each figure, for each entry. Monotone axes are tried only at their ends.

    A grid is laid on the other axes, and the cells around its local extremes are searched. A figure with one turning
    point on each axis cannot escape, however narrow the dip. Figures that will be `rounded_up` need a shorter search.
    If the subject's values offer a quicker `draft`, the grid is laid on that; the answers are never taken from it.
    """
    at_middle = figures(subject.middle())
    if not subject.axes:
        return [(value, value) for value in at_middle]
    found = _searched(subject, figures, at_middle, _both_ways, rounded=rounded_up)
    return list(zip(found[: len(at_middle)], -found[len(at_middle) :], strict=True))


def _both_ways(figures: Array) -> list[Array]:
    return [*figures[:, None], *-figures[:, None]]


def minimax(subject: Ranged[T], figures: Figures[T], goals: Goals) -> Array:
    """The least value of each goal, on a new first axis. A goal is the greatest of some functions of smooth figures.

    The search is that of `extremes`, but it knows where such a goal has kinks, and so can follow them.
    """
    at_middle = figures(subject.middle())
    if not subject.axes:
        return heights(goals(np.stack(np.broadcast_arrays(*at_middle))))
    return _searched(subject, figures, at_middle, goals, rounded=False)


def _searched(
    subject: Ranged[T], figures: Figures[T], at_middle: Sequence[Array], goals: Goals, *, rounded: bool
) -> Array:
    shape = shape_of(*at_middle)
    entries = math.prod(shape)
    free = np.array([not axis.monotone and axis.high > axis.low for axis in subject.axes])
    nodes = 17 if free.sum() <= 2 else 9 if free.sum() <= 4 else 5 if free.sum() <= 6 else 3
    if nodes ** free.sum() * entries > MOST_ON_FINE_GRID:
        nodes = max(3, nodes // 2 + 1)
    sides = tuple(nodes if is_free else 2 for is_free in free)
    if len(sides) > MOST_AXES or math.prod(sides) * entries * len(at_middle) > MOST_GRID_VALUES:
        raise InputError(
            f"{len(sides)} ranges over {entries:,} groups are too many to search (at most {MOST_AXES} "
            "ranges, and fewer with many groups). Put numbers in place of some, or take the groups in batches."
        )
    evaluate, draft = (_evaluator(each, figures, len(at_middle), shape) for each in (subject, subject.map(_draft)))
    has_draft = free.any() and _draft(middle := subject.middle()) is not middle
    found = lowest(evaluate, goals, sides, free, rounded=rounded, draft=draft if has_draft else None)
    return found.reshape(len(found), *shape)


def _draft(value: Any) -> Any:
    """The `draft` of a costly value, or of each in a tuple. With none, it is the value itself."""
    if type(value) is not tuple:
        return getattr(value, "draft", value)
    drafts = tuple(map(_draft, value))
    return value if all(map(operator.is_, drafts, value)) else drafts


def _evaluator(subject: Ranged[T], figures: Figures[T], rows: int, shape: Shape) -> Evaluate:
    """The function from points of the unit box to the figures, of which there are `rows`, each with this shape."""
    entries = math.prod(shape)
    seen: dict[tuple[float, ...], Array] = {}

    def evaluate(shares: Array) -> Array:
        """For few entries, no point is worked out twice. Finer grids hold the coarser, and descents often meet."""
        if shares.shape[-1] > 1 or entries > FEW_ENTRIES or shares.shape[1] > MOST_REMEMBERED:
            return at_each(shares)
        points = list(map(tuple, shares[..., 0].T.tolist()))
        if new := [point for point in dict.fromkeys(points) if point not in seen]:
            seen.update(zip(new, at_each(floats(new).T[..., None]).swapaxes(0, 1), strict=True))
        return np.stack([seen[point] for point in points], axis=1)

    def at_each(shares: Array) -> Array:
        count = shares.shape[1]
        shares = shares.reshape(len(shares), count, *(shape if shares.shape[-1] > 1 else (1,) * len(shape)))
        found = np.empty((rows, count, *shape))
        for block in tracked(blocks(count, max(1, BATCH // max(1, entries))), "Searching the ranges"):
            point = [axis.at(share[block]) for axis, share in zip(subject.axes, shares, strict=True)]
            for row, value in zip(found, figures(subject.at(point)), strict=True):
                row[block] = value
        return found.reshape(len(found), count, entries)

    return evaluate


def jagged_extremes(subject: Ranged[T], figures: Figures[T], shape: Shape) -> list[Pair]:
    """The extremes of figures that jump as a critical count moves, from a search of each piece of the free range."""
    free = [not axis.monotone for axis in subject.axes]
    if sum(free) != 1 or math.prod(shape) > FEW_ENTRIES:
        return extremes(subject, figures)
    place, piece = free.index(True), leading(np.arange(PIECES), shape)

    def at(point: Point) -> T:
        return subject.at(
            [*point[:place], subject.axes[place].at((piece + point[place]) / PIECES), *point[place + 1 :]]
        )

    axes = (*subject.axes[:place], Axis(0, 1), *subject.axes[place + 1 :])
    found = extremes(Ranged(axes, at), lambda each: [figure + 0 * piece for figure in figures(each)])
    return [(low.min(axis=0), high.max(axis=0)) for low, high in found]


def grid_extremes(subject: Ranged[T], figures: Figures[T], shape: Shape, points: int) -> list[Pair]:
    """The extremes of costly or noisy figures on a grid of about this many points, which includes every corner."""
    if not subject.axes:
        return extremes(subject, figures)
    free = sum(not axis.monotone for axis in subject.axes)
    nodes = max(3, round(points ** (1 / max(free, 1))))
    shares = mesh([np.linspace(0, 1, 2 if axis.monotone else nodes) for axis in subject.axes])
    point = [axis.at(leading(share, shape)) for axis, share in zip(subject.axes, shares, strict=True)]
    found = [np.broadcast_to(figure, (shares[0].size, *shape)) for figure in figures(subject.at(point))]
    return [(floats(figure.min(axis=0)), floats(figure.max(axis=0))) for figure in found]


def extremes_by_point(box: Ranged[T], figures: Callable[[T], Sequence[Real]]) -> list[Pair]:
    """As `extremes`, for figures that take one point at a time. No point is visited twice."""

    @cache
    def at(*point: float) -> Sequence[Real]:
        return figures(box.at(list(map(floats, point))))

    def at_each(point: Point) -> list[Array]:
        shape = shape_of(*point)
        found = np.array([at(*map(float, each)) for each in np.broadcast(*point)] if point else [at()], dtype=float)
        return list(found.T.reshape(-1, *shape))

    return extremes(Ranged(box.axes, lambda point: point), at_each)


def figures_over(subject: Ranged[T], figures: Figures[T], usable: Mask | bool = True) -> list[Figure]:
    """Figures as users get them: `Range`s if the box has any axes, and nan outside `usable`."""
    return [as_figure(pair, usable, is_range=bool(subject.axes)) for pair in extremes(subject, figures)]


def as_figure(pair: Pair, usable: Mask | bool, *, is_range: bool) -> Figure:
    low = unwrapped(np.where(usable, pair[0], np.nan))
    return Range(low, unwrapped(np.where(usable, pair[1], np.nan))) if is_range else low


def corners(axes: Sequence[Axis], shape: Shape) -> list[Array]:
    """Every corner of the box, along a new first axis."""
    if not axes:
        return []
    shares = mesh([np.array([0.0, 1.0])] * len(axes))
    return [axis.at(leading(share, shape)) for axis, share in zip(axes, shares, strict=True)]
