"""The law of a quantity that is known only at weighted nodes, as its quantiles at fixed normal scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, Real, Shape, floats, leading
from predecide.distributions.law import Law
from predecide.numerics.legendre import gauss_rule
from predecide.numerics.quadrature import NO_SLACK, Slack
from predecide.numerics.roots import Function, last_index
from predecide.numerics.special import LOG_ROOT_TWO_PI, normal_tails, score_of_tail

REACH, CELLS = 4.0, 64
SCORES = np.linspace(-REACH, REACH, CELLS + 1)
STEP = 2 * REACH / CELLS
PANELS = np.concatenate([-REACH - np.arange(4.0, 0, -0.5), SCORES, REACH + np.arange(0.5, 4.1, 0.5)])


def weighted_quantiles(values: Array, weights: Array) -> Array:
    """For each row of values, its quantiles at `SCORES`. Each value stands in the middle of its own weight."""
    if weights.size and weights.min() == weights.max() > 0:  # as for drawn laws, and a plain sort is far quicker
        size = values.shape[1]
        position = np.clip(special.ndtr(SCORES) * size - 0.5, 0, size - 1)
        ranked, cell = np.sort(values, axis=1), position.astype(np.intp)
        if not np.isnan(ranked[:, -1]).any():
            low, high = (np.clip(ranked[:, at], -1e300, 1e300) for at in (cell, np.minimum(cell + 1, size - 1)))
            return floats(low + (position - cell) * (high - low))
    order = np.argsort(np.where(weights > 0, values, np.inf), axis=1)
    values, weights = (np.take_along_axis(each, order, axis=1) for each in (values, weights))
    values = np.fmax.accumulate(np.where(weights > 0, values, -np.inf), axis=1)
    passed = np.cumsum(weights, axis=1)
    levels, lines = (passed - weights / 2) / passed[:, -1:], 2.0 * np.arange(len(values))[:, None]
    wanted = np.clip(special.ndtr(SCORES), levels[:, :1], levels[:, -1:])
    return floats(np.interp(wanted + lines, (levels + lines).ravel(), np.clip(values, -1e300, 1e300).ravel()))


class Knots:
    """Entries × `SCORES` quantiles on a scale on which they lie near a line, with the maps to and from that scale."""

    # Not a dataclass: map_arrays would slice its knots as if they were groups.
    def __init__(self, values: Array, apply: Callable[[Array], Array], invert: Callable[[Array], Array]) -> None:
        self.values, self.apply, self.invert = values, apply, invert


@dataclass(frozen=True, eq=False)
class QuantileTable(Law):
    """Straight lines through the knots, which go on past the last. `places` has each group's entry, or nan."""

    places: Array
    highest_order: Array
    knots: Knots

    interval_nodes: ClassVar[int] = 33
    noisy: ClassVar[bool] = True

    @cached_property
    def _entry(self) -> Index:
        return np.nan_to_num(self.places).astype(np.intp)

    def _cell(self, cell: Index) -> Pair:
        """The knot at which a cell starts, and the rise across it."""
        start = self.knots.values[self._entry, cell] + 0 * self.places
        return start, self.knots.values[self._entry, cell + 1] - start

    def support(self) -> tuple[Real, Real]:
        low, high = self.knots.invert(floats([-np.inf, np.inf]))
        return low, high

    def has_moment(self, order: float) -> Mask:
        return np.asarray(order < self.highest_order)

    def rough_location_scale(self) -> Pair:
        low, middle, high = (self.at_score(z) for z in (-1, 0, 1))
        return middle, (high - low) / 2

    def at_score(self, z: Real) -> Array:
        position = (floats(z) + REACH) / STEP
        cell = np.clip(np.nan_to_num(position), 0, CELLS - 1).astype(np.intp)
        start, rise = self._cell(cell)
        return self.knots.invert(start + np.where(rise > 0, rise * (position - cell), 0))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return self.at_score(score_of_tail(tail, upper))

    def _score(self, x: Array) -> Array:
        scaled = self.knots.apply(np.clip(x, *self.support()))
        cell = last_index(lambda cell: self.knots.values[self._entry, cell] <= scaled, 0, CELLS - 1)
        start, rise = self._cell(cell)
        return floats(SCORES[cell] + STEP * np.where((rise == 0) & (scaled == start), np.inf, (scaled - start) / rise))

    def tails(self, x: Array) -> Pair:
        return normal_tails(self._score(x))

    def logpdf(self, x: Array) -> Array:
        """The log density from the slope over a few cells, since each alone shows the noise of the nodes."""
        score = self._score(x)
        slope = (self.at_score(score + 2 * STEP) - self.at_score(score - 2 * STEP)) / (4 * STEP)
        return np.where(np.isinf(score), -np.inf, -(score**2) / 2 - LOG_ROOT_TWO_PI - np.log(slope))

    def integral(self, function: Function, limits: Pair, shape: Shape, slack: Slack = NO_SLACK) -> Array:
        """A fixed rule in each cell. An adaptive one would chase the kinks at the knots."""
        edges, total = np.clip(leading(PANELS, shape), *self._scores(limits)), floats(0)
        for nodes, weights in zip(*gauss_rule(3).composite(edges), strict=True):
            total = total + np.sum(weights * np.where(weights > 0, self._at_node(function, nodes), 0), axis=0)
        return total
