"""Tables for laws whose tails are costly.

A table holds the normal score of the tails, against a variable in which that is nearly straight. Most of the cost lies
in the far tails, so work starts on a table of the body alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Shape, floats, leading
from predecide.distributions.families.atoms import within
from predecide.distributions.law import LAST_SCORE
from predecide.numerics.pieces import START, Curve
from predecide.numerics.quadrature import BATCH
from predecide.numerics.roots import Function, secant
from predecide.numerics.threads import blocks

BODY_SCORE = 8.3  # tails beyond this are under 1e-16
FAINT = 1e-6  # the least tail to which a table of the body gives all its digits
WHOLE_SCORE = 31.0  # tails beyond this, of 1e-210, need no digits in any table
MANY = 3  # integrals about one entry, from which a table is quicker


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """The score from `start` to `stop`, and a straight line beyond. `centre` and `unit` are the law's outline."""

    scores: Curve
    start: Array
    stop: Array
    centre: Array
    unit: Array

    @classmethod
    def of(
        cls, score: Function, edges: Sequence[Array], outline: Pair, shape: Shape, allowed: Function
    ) -> "ScoreTable":
        """From the first of the edges to the last, to within the error `allowed` at each score."""
        zeros = np.zeros(shape)
        scores = Curve.of(lambda x: np.clip(score(x), -LAST_SCORE, LAST_SCORE) + zeros, edges, shape, allowed)
        return cls(scores, edges[0] + zeros, edges[-1] + zeros, *outline)

    @classmethod
    def of_body(cls, score: Function, reach: float, outline: Pair, shape: Shape, allowed: Function) -> "ScoreTable":
        """Out to about `BODY_SCORE` each way, or to ±`reach` if the score is not so large there."""
        centre, unit = outline[0] + np.zeros(shape), outline[1]
        target, room = leading([-BODY_SCORE, BODY_SCORE], shape), ((-reach - centre) / unit, (reach - centre) / unit)

        def gap(steps: Array) -> Array:
            miss = score(centre + unit * steps) - target
            return np.where(np.abs(miss) < 0.3, 0, miss)

        start, stop = centre + unit * secant(gap, np.clip(0.6 * target, *room), 1, *room, within=1e-6)
        middle = np.clip(centre, start, stop)
        return cls.of(score, [start, (start + middle) / 2, middle, (middle + stop) / 2, stop], outline, shape, allowed)

    def edges(self) -> list[Array]:
        """The points between which it is smooth."""
        return [*self.scores.pieces[START].reshape(-1, *self.scores.shape), self.stop]

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        """The scores and the slopes at the two ends."""
        ends, step = np.stack([self.start, self.stop]), np.maximum(self.stop - self.start, 1e-300) / 100
        scores = self.scores(ends)
        return scores, np.abs(scores - self.scores(ends + np.stack([step, -step]))) / step

    def __call__(self, x: Array) -> Array:
        inner, slopes = np.clip(x, self.start, self.stop), self._ends[1]
        return floats(self.scores(inner) + np.where(x < inner, slopes[0], slopes[1]) * (x - inner))

    @cached_property
    def _inverse(self) -> Curve:
        low, high = np.clip(self._ends[0], -WHOLE_SCORE, WHOLE_SCORE)
        room = (self.start - self.centre) / self.unit, (self.stop - self.centre) / self.unit

        def steps(z: Array) -> Array:
            def gap(steps: Array) -> Array:
                return self(self.centre + self.unit * steps) - z

            # With a little more room, a root at an end of the table is inside the search.
            return secant(gap, np.clip(z, *room), 1, room[0] - 1, room[1] + 1, within=1e-9)

        edges = [low, *(np.clip(edge, low, high) for edge in (-4, 0, 4)), high]
        return Curve.of(steps, edges, self.scores.shape, lambda z: 1e-9 * np.exp(z * z / 8), by_place=True)

    def inverse(self, z: Array) -> Array:
        """Where the score is z, with most digits where the mass is."""
        (low, high), slopes = self._ends
        beyond = np.where(z < low, (z - low) / slopes[0], np.where(z > high, (z - high) / slopes[1], 0))
        return floats(self.centre + self.unit * self._inverse(z) + beyond)


def rests_on_far_tails(
    found: Array, function: Function, values: Array, above: Array | None, at_most: Array | None
) -> Mask:
    """Where an expectation over the body is so small, beside the function at these values, that the rest may matter."""
    largest = np.zeros(found.shape)
    for some in blocks(len(values), max(1, BATCH // max(1, found.size))):
        x = leading(values[some], found.shape)
        largest = np.fmax(largest, np.where(within(x, above, at_most), np.abs(function(x)), 0).max(axis=0))
    return np.asarray(largest * 1e-9 > np.abs(found))
