"""The one interpolated table for laws whose tails are costly.

A table holds the normal score of the tails, against a variable in which that is nearly straight. Most of the cost lies
in the far tails, so work starts on a table of the body alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Real, Shape, floats, leading
from predecide.distributions.families.atoms import within
from predecide.distributions.law import LAST_SCORE
from predecide.numerics.pieces import START, STOP, Curve
from predecide.numerics.quadrature import BATCH
from predecide.numerics.roots import Function, secant
from predecide.numerics.special import normal_tails
from predecide.numerics.threads import blocks

BODY_SCORE = 8.3  # tails beyond this are under 1e-16
FAINT = 1e-6  # the least tail to which a table of the body gives all its digits
WHOLE_SCORE = 31.0  # tails beyond this, of 1e-210, need no digits in any table
MANY = 3  # integrals about one entry, from which a table is quicker


def score_slack(score: Array) -> Array:
    """The error allowed in a table of normal scores, which has most digits where the mass is."""
    return floats(2e-10 * np.exp(score * score / 5))


def draft_slack(score: Array) -> Array:
    """The same for a draft, which has three digits or more."""
    return floats(np.fmin(5e6 * score_slack(score), 0.3))


def tails_of_score(score: Array) -> Pair:
    """The tails at a score from a table. One that was clipped there stands for a tail of 0."""
    return normal_tails(np.where(np.abs(score) > LAST_SCORE - 1e-6, score * np.inf, score))


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """A normal score as a function of x: Chebyshev pieces, continued by a straight line at each end.

    If `stretched`, the pieces are in asinh x, in which even heavy tails are smooth. Each method serves every entry,
    or those with the numbers in `entry`.
    """

    scores: Curve
    stretched: bool = False

    @classmethod
    def of(
        cls, score: Function, edges: Sequence[Real], shape: Shape, allowed: Function, *, stretched: bool = False
    ) -> "ScoreTable":
        """Follow a score from the least of the edges to the greatest, to within the error `allowed` at each score."""

        def clipped(x: Array) -> Array:
            return floats(np.clip(score(x), -LAST_SCORE, LAST_SCORE) + np.zeros(shape))

        return cls(Curve.of(clipped, edges, shape, allowed), stretched)

    @classmethod
    def of_body(cls, score: Function, reach: float, rough: Pair, shape: Shape, allowed: Function) -> "ScoreTable":
        """Follow it from a rough centre and width out to about `BODY_SCORE` each way, but not beyond ±`reach`."""
        centre, unit = rough[0] + np.zeros(shape), rough[1]
        target, room = leading([-BODY_SCORE, BODY_SCORE], shape), ((-reach - centre) / unit, (reach - centre) / unit)

        def gap(steps: Array) -> Array:
            miss = score(centre + unit * steps) - target
            return np.where(np.abs(miss) < 0.3, 0, miss)

        start, stop = centre + unit * secant(gap, np.clip(0.6 * target, *room), 1, *room, within=1e-6)
        middle = np.clip(centre, start, stop)
        return cls.of(score, [start, (start + middle) / 2, middle, (middle + stop) / 2, stop], shape, allowed)

    def _x(self, position: Array) -> Array:
        return np.sinh(position) if self.stretched else position

    def _position(self, x: Array) -> Array:
        return np.arcsinh(x) if self.stretched else x

    @cached_property
    def edges(self) -> Array:
        """The points between which it is smooth, rising along a new first axis."""
        pieces = self.scores.pieces
        return self._x(np.concatenate([pieces[START], pieces[STOP, -1:]]).reshape(-1, *self.scores.shape))

    @cached_property
    def _ends(self) -> Array:
        """The point, the score and the slope at both ends, with axes (figure, end, entries...)."""
        ends = self._position(self.edges[[0, -1]])
        inner = ends + (ends[::-1] - ends) / 100
        slopes = (self.scores(ends) - self.scores(inner)) / (self._x(ends) - self._x(inner))
        return np.stack([self._x(ends), self.scores(ends), np.fmax(slopes, 1e-300)])

    def _ends_of(self, entry: Index | None) -> Array:
        return self._ends if entry is None else self._ends.reshape(3, 2, -1)[..., entry]

    def __call__(self, x: Array, entry: Index | None = None) -> Array:
        (start, stop), _, (left, right) = self._ends_of(entry)
        beyond = left * np.minimum(x - start, 0) + right * np.maximum(x - stop, 0)
        return floats(self.scores(self._position(x), entry) + beyond)

    def slope(self, x: Array, entry: Index | None = None) -> Array:
        (start, stop), _, (left, right) = self._ends_of(entry)
        inside = self.scores.slope(self._position(x), entry) / (np.hypot(1, x) if self.stretched else 1)
        return np.where(x < start, left, np.where(x > stop, right, np.maximum(inside, 0)))

    @cached_property
    def _inverse(self) -> Curve:
        shape, (low, high) = self.scores.shape, np.clip(self._ends[1], -WHOLE_SCORE, WHOLE_SCORE)
        unit = np.ravel(np.ptp(self.scores.inverse(leading([-1, 1], shape)), axis=0) / 2)
        edges = [low, *(np.clip(edge, low, high) for edge in (-4, 0, 4)), high]
        return Curve.of(self.scores.inverse, edges, shape, lambda z: 1e-9 * unit * np.exp(z * z / 8), by_place=True)

    def inverse(self, z: Array, entry: Index | None = None, *, exact: bool = False) -> Array:
        """Where the score is z. Unless `exact`, that is read from a second curve, with most digits near 0."""
        _, (least, most), (left, right) = self._ends_of(entry)
        beyond = np.minimum(z - least, 0) / left + np.maximum(z - most, 0) / right
        return floats(self._x((self.scores.inverse if exact else self._inverse)(z, entry)) + beyond)


def rests_on_far_tails(
    found: Array, function: Function, values: Array, above: Array | None, at_most: Array | None
) -> Mask:
    """Where an expectation over the body is so small, beside the function at these values, that the rest may matter."""
    largest = np.zeros(found.shape)
    for some in blocks(len(values), max(1, BATCH // max(1, found.size))):
        x = leading(values[some], found.shape)
        largest = np.fmax(largest, np.where(within(x, above, at_most), np.abs(function(x)), 0).max(axis=0))
    return np.asarray(largest * 1e-9 > np.abs(found))
