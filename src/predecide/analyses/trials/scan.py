"""The extremes of figures that `extremes` alone would miss, or take too long over."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from predecide.core.arrays import Array, Pair, Shape, floats, leading
from predecide.core.ranged import Axis, Point, Ranged
from predecide.numerics.box import extremes

T = TypeVar("T")
Figures = Callable[[T], Sequence[Array]]

PIECES = 8
FEW_ENTRIES = 50


def jagged_extremes(subject: Ranged[T], figures: Figures[T], shape: Shape) -> list[Pair]:
    """For figures that jump each time a critical count moves. The range that is not monotone is searched in pieces."""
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
    """For costly or noisy figures: about this many points, with the ends of every range among them."""
    if not subject.axes:
        return extremes(subject, figures)
    free = sum(not axis.monotone for axis in subject.axes)
    nodes = max(3, round(points ** (1 / max(free, 1))))
    shares = np.meshgrid(*(np.linspace(0, 1, 2 if axis.monotone else nodes) for axis in subject.axes))
    point = [axis.at(leading(share, shape)) for axis, share in zip(subject.axes, shares, strict=True)]
    found = [np.broadcast_to(figure, (shares[0].size, *shape)) for figure in figures(subject.at(point))]
    return [(floats(figure.min(axis=0)), floats(figure.max(axis=0))) for figure in found]
