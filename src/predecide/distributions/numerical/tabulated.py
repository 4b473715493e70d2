"""A costly law, read from a table of its normal score, for work that asks about it thousands of times."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Real, Shape, floats, leading
from predecide.distributions.law import LAST_SCORE, Law
from predecide.distributions.numerical.score_tables import ScoreTable, draft_slack, score_slack
from predecide.distributions.support_transform import SupportTransform
from predecide.distributions.transformed import Transformed
from predecide.numerics.special import LOG_ROOT_TWO_PI, normal_score, normal_tails, score_of_tail

SCAN = floats([0, 1, 2, 3, 4.5, 6.5, 10, 16, 26, 42, 68, 110, 180, 290, 700])  # in asinh of widths from the centre
STAGES = (4, 6, 8, len(SCAN))  # those steps are taken in stages, since light tails need few
CLOSER_SCAN = 9  # points between the last of those that has a tail and the first that has none
PIECE_SCORES = (2.5, 5.0, 9.5)
DRAFT_SCORE = 7.0  # a table that ends here is a draft, with few digits
MANY_DRAWS = 150  # for each entry, past which a table of quantiles is quicker
FARTHEST_DRAW = 8.0  # a normal score; the far tails are the costly part of a table


def tabulated_draws(law: Law, rng: np.random.Generator, shape: Shape) -> Array:
    """`Law.draws`, from a table if they are many."""
    if math.prod(shape) <= MANY_DRAWS * math.prod(law.shape):
        return Law.draws(law, rng, shape)
    return Tabulated.of(law, FARTHEST_DRAW).node(rng.standard_normal(shape))


def quick_form(law: Law, last_score: float = LAST_SCORE) -> Law:
    """The form of a law to use again and again. A table is made only once it is needed."""
    if isinstance(law, Transformed):
        # One that has integrals of its own does not trust its base's far tails, and then neither should a table.
        return replace(law, base=quick_form(law.base, last_score if type(law).expect is Transformed.expect else 8.0))
    return Tabulated.of(law, last_score) if law.worth_tabulating and not law.discrete else law


class LazyTable:
    """A law's normal score against its support transform, worked out on first use."""

    # Not a dataclass, so that map_arrays leaves it whole and all the copies and parts of a law share it.
    def __init__(self, law: Law, tails: Callable[[Array], Pair], last_score: float, kinks: Sequence[Array]) -> None:
        self.kinks = kinks
        self.shape, self.transform, self.tails, self.last_score = law.shape, SupportTransform.of(law), tails, last_score

    def _exact(self, far: Array) -> Array:
        return normal_score(*self.tails(self.transform.value(np.sinh(far))))

    @cached_property
    def scores(self) -> ScoreTable:
        """Two scans find where the score reaches `last_score`, and the table stops short of there."""
        shape = self.shape
        ways = leading([-1, 1], shape)
        reach = ways * np.arcsinh([np.broadcast_to(end, shape) for end in self.transform.reach()])

        def sizes(steps: Array) -> Array:
            return ways * self._exact(ways * steps)

        steps = np.minimum(leading(SCAN, reach.shape), reach)
        scanned = sizes(steps[: STAGES[0]])
        for stage in STAGES[1:]:
            if np.any(scanned[-1] < self.last_score):
                scanned = np.concatenate([scanned, sizes(steps[len(scanned) : stage])])
        steps, is_draft = steps[: len(scanned)], self.last_score == DRAFT_SCORE
        if is_draft:
            last = _crossing(steps, scanned, self.last_score)
        else:
            closer = np.linspace(*_around(steps, scanned < self.last_score), CLOSER_SCAN + 2)
            last = _around(closer, sizes(closer) < self.last_score)[0]
        inner = (np.minimum(_crossing(steps, scanned, z), last) for z in PIECE_SCORES if 1.5 * z < self.last_score)
        edges = np.concatenate([ways * edge for edge in (*inner, last)])
        kinks = (np.clip(np.nan_to_num(np.arcsinh(self.transform.place(x))), -last[0], last[1]) for x in self.kinks)
        return ScoreTable.of(
            self._exact, [0.0, *edges, *kinks], shape, draft_slack if is_draft else _allowed, stretched=True
        )


def _allowed(score: Array) -> Array:
    return floats(np.minimum(score_slack(score), 0.01))


def _crossing(steps: Array, sizes: Array, size: float) -> Array:
    """About where rising sizes pass this one."""
    (before, after), (low, high) = (_around(each, sizes < size) for each in (steps, np.minimum(sizes, LAST_SCORE)))
    return floats(before + (after - before) * np.where(high > low, (size - low) / (high - low), 1))


def _around(steps: Array, holds: Mask) -> Pair:
    """Along the first axis, the steps just before and at which a condition first fails. If it never does, the last."""
    passed = np.logical_and.accumulate(holds, axis=0).sum(axis=0, keepdims=True)
    before, at = (np.take_along_axis(steps, np.clip(passed + side, 0, len(steps) - 1), 0)[0] for side in (-1, 0))
    return before, at


@dataclass(frozen=True, eq=False)
class Tabulated(Law):
    """`source`, with its tails, density and quantiles from `table`, in which `places` are its entries.

    Beyond the table, the score goes on in a straight line along the support transform.
    """

    source: Law
    transform: SupportTransform
    places: Index
    table: LazyTable

    interval_nodes: ClassVar[int] = 9

    @classmethod
    def of(
        cls,
        law: Law,
        last_score: float = LAST_SCORE,
        tails: Callable[[Array], Pair] | None = None,
        kinks: Sequence[Array] = (),
    ) -> Self:
        """`tails` stands in for the law's own, if those would consult this table. Pieces end at `kinks`."""
        table = LazyTable(law, tails or law.tails, last_score, kinks)
        return cls(law, table.transform, np.arange(math.prod(law.shape)).reshape(law.shape), table)

    @cached_property
    def shape(self) -> Shape:
        return self.places.shape

    def support(self) -> tuple[Real, Real]:
        return self.transform.low, self.transform.high

    def rough_location_scale(self) -> Pair:
        return self.transform.centre, self.transform.width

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

    def tails(self, x: Array) -> Pair:
        return normal_tails(self.table.scores(self.transform.place(x), self._entry))

    def logpdf(self, x: Array) -> Array:
        place, scores = self.transform.place(x), self.table.scores
        log_slope = np.log(scores.slope(place, self._entry)) - np.log(self.transform.unit_at(x))
        return np.where(np.isinf(place), -np.inf, log_slope - scores(place, self._entry) ** 2 / 2 - LOG_ROOT_TWO_PI)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return self.at_score(score_of_tail(tail, upper))

    def at_score(self, z: Real) -> Array:
        return self.transform.value(self.table.scores.inverse(floats(z), self._entry, exact=True))

    def node(self, z: Array) -> Array:
        return self.transform.value(self.table.scores.inverse(z, self._entry))
