"""A count whose tails are costly, read from a table of its normal score at some of the whole numbers.

The table has every number where the score bends quickly, and ever fewer where it is smooth. So its size does not grow
with the count, and the law is never asked about a value between two whole numbers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Real, Shape, floats, leading, patched, shape_of
from predecide.distributions.families.atoms import within
from predecide.distributions.families.discrete import Counting, KeptMasses, by_mass
from predecide.distributions.law import ANY_ORDER, LAST_SCORE, Law
from predecide.distributions.numerical.score_tables import tails_of_score
from predecide.numerics.quadrature import Slack, integrate, sum_terms
from predecide.numerics.roots import Function, last_index
from predecide.numerics.special import mass_between, normal_score, score_of_tail

NEIGHBOURS = 12  # knots that an interpolation rests on
FIRST_KNOTS = floats([0.4, 0.8, 1.2, 1.6, 2, 2.5, 3, 3.7, 4.5, 5.5, 7, 9, 12, 16, 22, 29])  # asinh of widths, each way
EASING = 1.4  # the tolerance grows by this each round, so that noise cannot stall the work
NEGLIGIBLE = 1e-30  # a tail that a sum leaves out
FAR_TAILS = (1e-10, 1e-14, 1e-18, 1e-22, 1e-26, NEGLIGIBLE)  # of which a table has few digits
MANY_QUANTILES = 16  # of one entry, which cost as much as a table
SMOOTH_FROM = 256  # counts past the bulk, where a sum is its integral
LONGEST_TAIL = 25.0  # in the logarithm


class CountTable:
    """`knots` rise down a column for each entry, and end in nan. `scores` has the law's normal score at each."""

    # Not a dataclass, so that map_arrays leaves it whole and all the copies and parts of a law share it.
    def __init__(self, law: Law, tails: Callable[[Array], Pair], error: float) -> None:
        """`tails` are the law's at whole numbers. `error` is allowed in a score near 0, and more further out."""
        centre, width, low, high = (
            np.broadcast_to(each, law.shape).ravel() for each in (*law.rough_location_scale(), *law.support())
        )
        self.centre, self.width = centre, np.maximum(width, 1)
        self.knots = self.scores = np.empty((0, len(centre)))
        first = self._count_at(np.concatenate([-FIRST_KNOTS[::-1], [0], FIRST_KNOTS])[:, None])
        wanted = np.clip(np.round(first), low, np.maximum(high - 1, low))
        wanted[1:][wanted[1:] == wanted[:-1]] = np.nan
        while len(wanted := np.sort(wanted, axis=0)[: np.isfinite(wanted).sum(axis=0).max(initial=0)]):
            self._add(wanted, normal_score(*tails(wanted.reshape(-1, *law.shape))).reshape(wanted.shape))
            wanted, error = self._rough_gaps(error), error * EASING
        if not len(self.knots):
            self._add(*np.full((2, 1, len(centre)), np.nan))

    def _count_at(self, position: Array) -> Array:
        return floats(self.centre + self.width * np.sinh(position))

    def _position(self, k: Array, entry: Index | slice = slice(None)) -> Array:
        return floats(np.arcsinh((k - self.centre[entry]) / self.width[entry]))

    def _add(self, knots: Array, scores: Array) -> None:
        scores = np.concatenate([self.scores, np.clip(scores, -LAST_SCORE, LAST_SCORE) + 0 * knots])
        knots = np.concatenate([self.knots, knots])
        self.lengths = np.isfinite(knots).sum(axis=0)
        order = np.argsort(knots, axis=0)[: max(1, self.lengths.max(initial=0))]
        self.knots, self.scores = (np.take_along_axis(each, order, axis=0) for each in (knots, scores))
        padding = np.full((NEIGHBOURS, knots.shape[1]), np.nan)
        self.positions = positions = np.concatenate([self._position(self.knots), padding])
        self.differences = [np.concatenate([self.scores, padding])]  # Newton's divided ones, from each knot on
        for span in range(1, NEIGHBOURS):
            self.differences.append(np.diff(self.differences[-1], axis=0) / (positions[span:] - positions[:-span]))

    def _interpolated(self, k: Array, gap: Index, entry: Index) -> Pair:
        """The polynomial through the knots around a gap, and its last term, which is more than its error."""
        first = np.maximum(np.minimum(gap - (NEIGHBOURS // 2 - 1), self.lengths[entry] - NEIGHBOURS), 0)
        position, start = self._position(k, entry), first * len(self.centre) + entry
        total, product = floats(0), floats(1)
        for step, differences in enumerate(self.differences):
            term = differences.take(start) * product
            total, product = total + term, product * (position - self.positions.take(start + step * len(self.centre)))
        return total, term

    def _rough_gaps(self, error: float) -> Array:
        """A whole number in the middle of each gap that needs one, else nan."""
        before, after, scores = self.knots[:-1], self.knots[1:], self.scores
        middle = self._count_at((self._position(before) + self._position(after)) / 2)
        middle = np.clip(np.round(middle), before + 1, after - 1)
        doubt = np.abs(self._interpolated(middle, np.arange(len(middle))[:, None], np.arange(len(self.centre)))[1])
        nearest = np.clip(0, scores[:-1], scores[1:])
        is_rough = np.fmin(doubt, scores[1:] - scores[:-1]) > error * np.exp(nearest**2 / 5)
        return np.where(is_rough & (middle > before) & (middle < after), middle, np.nan)

    def _gap(self, rising: Array, value: Array, entry: Index) -> Index:
        """The last knot at which the knots, or the scores, are at most this value."""
        last = np.maximum(self.lengths[entry] - 1, 0)
        return last_index(lambda knot: rising.take(knot * len(self.centre) + entry) <= value, 0, last)

    def score(self, k: Array, entry: Index) -> Array:
        """The normal score at k, which may lie between two whole numbers. No mass lies beyond the knots."""

        def between(k: Array, gaps: Array, entries: Array) -> Array:
            gap, entry = gaps.astype(np.intp), entries.astype(np.intp)
            found = self._interpolated(k, gap, entry)[0]
            return floats(np.fmin(np.fmax(found, self.scores[gap, entry]), self.scores[gap + 1, entry]))

        gap = self._gap(self.knots, k, entry)
        knot, is_last = self.knots[gap, entry], gap + 1 >= self.lengths[entry]
        found = np.where(k < knot, -np.inf, np.where(k > knot, np.inf, self.scores[gap, entry] + 0 * k))
        return patched(found, (k > knot) & ~is_last, between, k, floats(gap), floats(entry))

    def near(self, score: Array, entry: Index) -> Array:
        """About the count that has this score."""
        gap = self._gap(self.scores, score, entry)
        after = np.minimum(gap + 1, np.maximum(self.lengths[entry] - 1, 0))
        (start, low), (stop, high) = ((self.knots[at, entry], self.scores[at, entry]) for at in (gap, after))
        return floats(start + (stop - start) * np.where(high > low, np.clip((score - low) / (high - low), 0, 1), 0))


@dataclass(frozen=True, eq=False)
class TabulatedCounts(Counting):
    """`source`, with its tails and masses from `table`, in which `places` are its entries or nan."""

    source: Law
    places: Array
    table: CountTable

    interval_nodes: ClassVar[int] = 17

    @cached_property
    def shape(self) -> Shape:
        return self.places.shape

    @cached_property
    def _entry(self) -> Index:
        return np.nan_to_num(self.places).astype(np.intp)

    def support(self) -> tuple[Real, Real]:
        return self.source.support()

    def rough_location_scale(self) -> Pair:
        return self.source.rough_location_scale()

    def has_moment(self, order: float) -> Mask:
        return self.source.has_moment(order)

    def tails_at(self, k: Array) -> Pair:
        return tails_of_score(self.table.score(k, self._entry) + 0 * self.places)

    def log_mass(self, k: Array) -> Array:
        """Very far out, the tails at two neighbours are all but equal, so the mass is averaged over a longer step."""
        step = np.maximum(1, 1e-6 * np.abs(k - self.table.centre[self._entry]))
        return floats(np.log(mass_between(self.tails_at(k - (1 + step) / 2), self.tails_at(k - (1 - step) / 2)) / step))

    def rough_quantile(self, tail: Array, upper: Mask) -> Array:
        return np.ceil(self.table.near(score_of_tail(tail, upper), self._entry) + 0 * self.places)

    @cached_property
    def _kept(self) -> KeptMasses:
        """The counts that a sum takes in one by one."""
        margin = SMOOTH_FROM + np.ceil(8 * self.table.width[self._entry])
        (first, last), least, most = self._bulk, self.ppf(NEGLIGIBLE), self.isf(NEGLIGIBLE)
        return KeptMasses(self, np.maximum(first - margin, least), np.minimum(last + margin, most))

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        """A tail that falls as a power spreads its last millionth too far to sum, and that is integrated."""
        first, last, (least, most) = self._kept.first, self._kept.last, self.support()
        low = floats(least if above is None else np.maximum(np.floor(above) + 1, least))
        high = floats(most if at_most is None else np.minimum(np.floor(at_most), most))
        shape = shape_of(function(first), low, high)
        self._check_size(last - first, shape)

        def term(k: Array) -> Array:
            return by_mass(function(k), self._kept.at(np.maximum(k, first)))

        total = sum_terms(term, np.clip(low, first, last + 1), np.clip(high, first - 1, last), shape)
        total = total + self._far(function, np.maximum(low, last + 1) - 0.5, high + 0.5, 1, total)
        return total + self._far(function, np.minimum(high, first - 1) + 0.5, low - 0.5, -1, total)

    def _far(self, function: Function, start: Array, stop: Array, way: int, rest: Array) -> Array:
        """The integral of the terms from `start` outward to `stop`, over the log of the distance from the centre."""
        if not np.any((way * (stop - start) > 0) & (self.tails(start)[way > 0] > 2 * NEGLIGIBLE)):
            return floats(0)
        centre = self.table.centre[self._entry]
        near = np.log(np.clip(way * (start - centre), 1, 1e100))
        far = np.clip(np.log(np.maximum(way * (stop - centre), 1)), near, near + LONGEST_TAIL)

        def weighted(log_distance: Array) -> Array:
            k = centre + way * np.exp(log_distance)
            return by_mass(function(k), np.exp(self.log_mass(k) + log_distance))

        edges = [np.minimum(near + step, far) for step in (0, 2, 6, np.inf)]
        return integrate(weighted, edges, rest.shape, slack=Slack(1e-10 * np.abs(rest), 1e-4))


class CostlyCounts(Counting):
    """A count that leaves to a table the work that asks about it again and again."""

    table_error: ClassVar[float] = 1e-9  # allowed in a normal score near 0

    @cached_property
    def quick(self) -> Counting:
        """The form of this law for such work."""
        places = floats(np.arange(math.prod(self.shape)).reshape(self.shape))
        return TabulatedCounts(self, places, CountTable(self, self._for_table().tails_at, self.table_error))

    def _for_table(self) -> Counting:
        """A form of this law whose tails may be quicker, for having only the digits that a table keeps."""
        return self

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        if math.prod(np.broadcast_shapes(tail.shape, self.shape)) >= MANY_QUANTILES * math.prod(self.shape):
            return self.quick.inner_quantile(tail, upper)
        return super().inner_quantile(tail, upper)

    def shortest_interval(self, level: Array) -> Pair:
        return self.quick.shortest_interval(level)

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        """A light tail is summed exactly if the answer rests on its far end, as that of a steep function may."""
        found = self.quick.expect(function, above, at_most)
        if not self.has_moment(ANY_ORDER).all():
            return found
        ones = (1,) * (found.ndim - len(self.shape))
        k, tails = self._far_counts.reshape(-1, *ones, *self.shape), leading([*FAR_TAILS, *FAR_TAILS], found.shape)
        rests_on_far_end = within(k, above, at_most) & (np.abs(function(k)) * tails > 1e-5 * np.abs(found))
        return super().expect(function, above, at_most) if rests_on_far_end.any() else found

    @cached_property
    def _far_counts(self) -> Array:
        """The counts that have `FAR_TAILS` below them, and then above them."""
        tails = leading(FAR_TAILS, self.shape)
        return np.concatenate([self.quick.ppf(tails), self.quick.isf(tails)])
