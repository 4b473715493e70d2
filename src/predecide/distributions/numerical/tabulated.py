"""A costly law, read from a table of its normal score, for work that asks about it thousands of times."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, Real, Shape, floats, leading
from predecide.distributions.law import LAST_SCORE, SCORE_EDGES, Law
from predecide.distributions.numerical.averaged import Tabled, score_slack
from predecide.distributions.support_transform import SupportTransform
from predecide.distributions.transformed import Transformed
from predecide.numerics.pieces import Curve
from predecide.numerics.quadrature import NO_SLACK, Slack, integrate
from predecide.numerics.roots import Function
from predecide.numerics.special import LOG_ROOT_TWO_PI, normal_score

SCAN = floats([0, 1, 2, 3, 4.5, 6.5, 10, 16, 26, 42, 68, 110, 180, 290, 700])  # in asinh of widths from the centre
CLOSER_SCAN = 9  # points between the last of those that has a tail and the first that has none
PIECE_SCORES = (3.0, 8.0)


def quick_form(law: Law, last_score: float = LAST_SCORE) -> Law:
    """The form of a law to use again and again. A table is made only once it is needed."""
    if isinstance(law, Transformed):
        # One that has integrals of its own does not trust its base's far tails, and then neither should a table.
        return replace(law, base=quick_form(law.base, last_score if type(law).expect is Transformed.expect else 8.0))
    return Tabulated.of(law, last_score) if isinstance(law, Tabled) and not law.discrete else law


class Table:
    """A law's normal score against the asinh of its ruler, in which even heavy tails are smooth.

    It is no dataclass, so all the copies and parts of a law share it.
    """

    def __init__(self, law: Law, last_score: float) -> None:
        self.law, self.ruler, self.last_score = law, SupportTransform.of(law), last_score

    def _exact(self, far: Array) -> Array:
        return normal_score(*self.law.tails(self.ruler.value(np.sinh(far))))

    @cached_property
    def scores(self) -> Curve:
        """Two scans find where the score reaches `last_score`, and the table stops short of there."""
        shape = self.law.shape
        ways = leading([-1, 1], shape)
        reach = ways * np.arcsinh([np.broadcast_to(end, shape) for end in self.ruler.reach()])

        def sizes(steps: Array) -> Array:
            return ways * self._exact(ways * steps)

        steps = np.minimum(leading(SCAN, reach.shape), reach)
        scanned = sizes(steps)
        closer = np.linspace(*_around(steps, scanned < self.last_score), CLOSER_SCAN + 2)
        last = _around(closer, sizes(closer) < self.last_score)[0]
        inner = (np.minimum(_around(steps, scanned < score)[1], last) for score in PIECE_SCORES)
        edges = np.concatenate([ways * edge for edge in (*inner, last)])
        return Curve.of(lambda far: np.clip(self._exact(far), -40, 40), [0.0, *edges], shape, _allowed)


def _allowed(score: Array) -> Array:
    return floats(np.minimum(score_slack(score), 0.01))


def _around(steps: Array, holds: Mask) -> Pair:
    """Along the first axis, the steps just before and at which a condition first fails. If it never does, the last."""
    passed = np.logical_and.accumulate(holds, axis=0).sum(axis=0, keepdims=True)
    before, at = (np.take_along_axis(steps, np.clip(passed + side, 0, len(steps) - 1), 0)[0] for side in (-1, 0))
    return before, at


@dataclass(frozen=True, eq=False)
class Tabulated(Law):
    """`source`, with its tails, density and quantiles from `table`, in which `places` are its entries.

    Beyond the table, the score goes on in a straight line along the ruler.
    """

    source: Law
    ruler: SupportTransform
    places: Index
    table: Table

    interval_nodes: ClassVar[int] = 9

    @classmethod
    def of(cls, law: Law, last_score: float = LAST_SCORE) -> Self:
        table = Table(law, last_score)
        return cls(law, table.ruler, np.arange(math.prod(law.shape)).reshape(law.shape), table)

    @cached_property
    def shape(self) -> Shape:
        return self.places.shape

    def support(self) -> tuple[Real, Real]:
        return self.ruler.low, self.ruler.high

    def rough_location_scale(self) -> Pair:
        return self.ruler.centre, self.ruler.width

    def has_moment(self, order: float) -> Mask:
        return self.source.has_moment(order)

    def mean(self) -> Array:
        return self.source.mean()

    def var(self) -> Array:
        return self.source.var()

    def cumulant(self, a: Array) -> Array:
        return self.source.cumulant(a)

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self.source.draws(rng, shape)

    @cached_property
    def _entry(self) -> Index:
        return self.places.astype(np.intp)

    @cached_property
    def _rims(self) -> tuple[Array, Array, Array]:
        """For each end of the table: its place on the ruler, the score there, and the score's slope."""
        curve = self.table.scores
        far = curve.ends(self._entry)
        score, behind = curve(far, self._entry), curve(0.99 * far, self._entry)
        return np.sinh(far), score, np.maximum((score - behind) / (np.sinh(far) - np.sinh(0.99 * far)), 1e-300)

    def _score(self, place: Array) -> Array:
        (start, stop), _, (left, right) = self._rims
        beyond = left * np.minimum(place - start, 0) + right * np.maximum(place - stop, 0)
        return floats(self.table.scores(np.arcsinh(place), self._entry) + beyond)

    def _log_density(self, place: Array) -> Array:
        """Along the ruler."""
        (start, stop), _, (left, right) = self._rims
        slope = self.table.scores.slope(np.arcsinh(place), self._entry) / np.hypot(1, place)
        slope = np.where(place < start, left, np.where(place > stop, right, np.maximum(slope, 0)))
        return floats(np.log(slope) - self._score(place) ** 2 / 2 - LOG_ROOT_TWO_PI)

    def _place_at(self, score: Array) -> Array:
        _, (least, most), (left, right) = self._rims
        beyond = np.minimum(score - least, 0) / left + np.maximum(score - most, 0) / right
        return floats(np.sinh(self.table.scores.inverse(score, self._entry)) + beyond)

    def tails(self, x: Array) -> Pair:
        score = self._score(self.ruler.place(x))
        small = special.ndtr(-np.abs(score))
        return np.where(score < 0, small, 1 - small), np.where(score < 0, 1 - small, small)

    def logpdf(self, x: Array) -> Array:
        place = self.ruler.place(x)
        return np.where(np.isinf(place), -np.inf, self._log_density(place) - np.log(self.ruler.unit_at(x)))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return self.at_score(np.where(upper, -1, 1) * special.ndtri(tail))

    def at_score(self, z: Real) -> Array:
        return self.ruler.value(self._place_at(floats(z)))

    @cached_property
    def _panel_edges(self) -> Array:
        return np.arcsinh(self._place_at(leading(SCORE_EDGES, self.shape)))

    def integral(self, function: Function, limits: Pair, shape: Shape, slack: Slack = NO_SLACK) -> Array:
        def weighted(far: Array) -> Array:
            place = np.sinh(far)
            density = np.exp(self._log_density(place)) * np.cosh(far)
            return np.where(density == 0, 0, function(self.ruler.value(place)) * density)

        edges = self._panel_edges
        start, stop = (np.clip(np.arcsinh(self.ruler.place(end)), edges[0], edges[-1]) for end in limits)
        return integrate(
            weighted, [np.clip(edge, start, np.maximum(start, stop)) for edge in edges], shape, slack=slack
        )
