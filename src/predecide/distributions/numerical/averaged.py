"""Laws that are worked out from a table which all groups share, above all averages over a posterior's nodes."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, Shape, floats, map_arrays, picked, shape_of
from predecide.distributions.law import LAST_SCORE, Cut, Law, score_table
from predecide.distributions.support_transform import SupportTransform
from predecide.numerics.pieces import Curve
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.roots import Function, secant
from predecide.numerics.special import normal_score

MANY_DRAWS = 150  # for each entry, past which a table of quantiles is quicker
FARTHEST_DRAW = 8.0  # a normal score; the far tails are the costly part of a table
MANY_POINTS, MANY_PARTS = 32, 1000  # from which one law's tails are read from a curve
CURVE_EDGES = (-200, -40, -8, -3, -1, 0, 1, 3, 8, 40, 200)


def by_entry(function: Callable[..., Array], entries: Array, *arguments: Array) -> Array:
    """Call a function on flat lists of the table's entry numbers and of the arguments, wherever none is nan.

    Any further axis of its answer comes first in the result.
    """
    live = np.broadcast_to(~np.isnan(entries), shape_of(entries, *arguments))
    for argument in arguments:
        live = live & ~np.isnan(argument)
    found = function(picked(entries, live).astype(np.intp), *(picked(argument, live) for argument in arguments))
    placed = np.full((*live.shape, *found.shape[1:]), np.nan)
    placed[live] = found
    return np.moveaxis(placed, -1, 0) if found.ndim > 1 else placed


def remembering(function: Function) -> Function:
    """A search asks again about the entries that it has settled. The function gets nan there, which costs nothing."""
    asked = answer = floats(np.nan)

    def remembered(x: Array) -> Array:
        nonlocal asked, answer
        asked, answer = x, np.where(x == asked, answer, function(np.where(x == asked, np.nan, x)))
        return answer

    return remembered


def score_slack(score: Array) -> Array:
    """The error allowed in a table of normal scores, which has most digits where the mass is."""
    return floats(2e-10 * np.exp(score * score / 5))


def clipped_score(tails: Pair) -> Array:
    return np.clip(normal_score(*tails), -LAST_SCORE, LAST_SCORE)


def tails_of_score(score: Array) -> Pair:
    """A score that was clipped for a table has no tail."""
    score = np.where(np.abs(score) > LAST_SCORE - 1e-6, score * np.inf, score)
    return special.ndtr(score), special.ndtr(-score)


class WeightedComponents:
    """For each entry, a run of weighted parts, such as laws or parameters."""

    # Not a dataclass: map_arrays would slice its nodes as if they were groups.
    def __init__(self, runs: RaggedIndex, weights: Array, parts: Any) -> None:
        self.runs, self.weights, self.parts = runs, weights, parts
        self.curves: dict[str, Curve] = {}  # of the mixture, kept here since a law's copies share their cloud

    def parts_at(self, nodes: Index) -> Any:
        return map_arrays(self.parts, lambda values: values[nodes] if values.ndim else values)

    def afresh(self) -> Self:
        """The same components, for another mixture of them."""
        copied = copy.copy(self)
        copied.curves = {}
        return copied

    def chosen(self, rng: np.random.Generator, entries: Index) -> Index:
        """A random node of each entry, by its weight."""
        first, last = self.runs.starts[entries], (self.runs.starts + self.runs.lengths - 1)[entries]
        passed = np.append(0, np.cumsum(self.weights))
        found = np.searchsorted(passed, rng.uniform(passed[first], passed[last + 1]), side="right") - 1
        return np.asarray(np.clip(found, first, last))

    def average(self, figure: Callable[..., Array], entries: Array, *arguments: Array, shape: Shape = ()) -> Array:
        """The mean of figure(part, *arguments). If it gives several figures, `shape` says how many."""

        def averaged(which: Index, *flat: Array) -> Array:
            def terms(point: Index, node: Index) -> Array:
                return (self.weights[node] * figure(self.parts_at(node), *(values[point] for values in flat))).T

            return self.runs.sums(which, terms, shape)

        return by_entry(averaged, entries, *arguments)

    def pair(self, figures: Callable[..., Pair], entries: Array, *arguments: Array) -> Pair:
        first, second = self.average(lambda *given: np.stack(figures(*given)), entries, *arguments, shape=(2,))
        return floats(first), floats(second)


@dataclass(frozen=True, eq=False)
class Tabled(Law):
    """A smooth law on the real line whose tails are costly. `places` has each group's entry in the table, or nan."""

    places: Array
    centre: Array
    width: Array
    highest_order: Array  # moments are finite below this order, which no table can show

    def rough_location_scale(self) -> Pair:
        return self.centre, self.width

    def has_moment(self, order: float) -> Mask:
        return np.asarray(order < self.highest_order)

    @cached_property
    def _ruler(self) -> SupportTransform:
        return SupportTransform.of(self)

    def _value(self, far: Array) -> Array:
        return self._ruler.value(np.sinh(far))

    def _straightened(self, tail: Array, upper: Mask) -> Array:
        """The quantile on a scale that draws in the tails, where the normal score is nearly straight."""
        target = np.where(upper, -1, 1) * special.ndtri(tail)

        def gap(far: Array) -> Array:
            score = normal_score(*self.tails(self._value(far)))
            return floats(np.where(np.abs(score) > LAST_SCORE + 1, score * np.inf, score) - target)

        start, step = np.arcsinh(target) + 0 * self.centre, 1 / np.hypot(1, target / 2)
        return secant(remembering(gap), start, step, -300, 300, within=1e-7)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return self._value(self._straightened(tail, upper))

    def _table(self, reach: float) -> Curve:
        return score_table(lambda z: self._straightened(special.ndtr(-np.abs(z)), z > 0), self.shape, reach)

    @cached_property
    def _nodes(self) -> Curve:
        return self._table(LAST_SCORE)

    def node(self, z: Array) -> Array:
        return self._value(self._nodes(z))

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        if math.prod(shape) <= MANY_DRAWS * math.prod(self.shape):
            return super().draws(rng, shape)
        return self._value(self._table(FARTHEST_DRAW)(rng.standard_normal(shape)))


@dataclass(frozen=True, eq=False)
class Averaged(Tabled):
    """The mixture of a cloud's laws."""

    cloud: WeightedComponents

    def _average(self, figure: Callable[..., Array], *arguments: Array, shape: Shape = ()) -> Array:
        """The weighted mean of figure(part, *arguments)."""
        return self.cloud.average(figure, self.places, *arguments, shape=shape)

    def _pair(self, figures: Callable[..., Pair], *arguments: Array) -> Pair:
        first, second = self._average(
            lambda *given: np.stack(np.broadcast_arrays(*figures(*given))), *arguments, shape=(2,)
        )
        return floats(first), floats(second)

    def tails(self, x: Array) -> Pair:
        asked = math.prod(shape_of(x, self.places))
        if asked < MANY_POINTS or not self._is_one_large_mixture():
            return self._summed_tails(x)
        return tails_of_score(self._score_curve()(np.arcsinh((x - self.centre) / self.width)))

    def _is_one_large_mixture(self) -> bool:
        return len(self.cloud.weights) >= MANY_PARTS and len(self.cloud.runs) == 1

    def _score_curve(self) -> Curve:
        """The normal score of the cloud's only entry, on the scale that draws in the tails."""
        if "score" not in self.cloud.curves:
            only = map_arrays(self, lambda values: floats(np.fmax.reduce(values, axis=None)))

            def score(far: Array) -> Array:
                return clipped_score(only._summed_tails(only.centre + only.width * np.sinh(far)))

            self.cloud.curves["score"] = Curve.of(score, CURVE_EDGES, (), score_slack)
        return self.cloud.curves["score"]

    def _summed_tails(self, x: Array) -> Pair:
        below, above = self._pair(lambda part, x: part.tails(x), x)
        return below / (below + above), above / (below + above)

    def logpdf(self, x: Array) -> Array:
        return np.log(self._average(lambda part, x: np.exp(part.logpdf(x)), x))

    def mean(self) -> Array:
        return np.where(self.has_moment(1), self._average(lambda part: part.mean()), np.nan)

    def var(self) -> Array:
        found = self._average(lambda part, mean: part.var() + (part.mean() - mean) ** 2, self.mean())
        return np.where(self.has_moment(2), found, np.inf + self.places)

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        below, above = self._pair(lambda part, at: Cut(part, at).moments(order), cut.at)
        unbounded = np.where(self.has_moment(order), 0, np.inf)
        return below + unbounded, above + unbounded

    def cumulant(self, a: Array) -> Array:
        def growth(part: Law, a: Array, mean: Array) -> Array:
            return np.expm1(part.cumulant(a) + a * (part.mean() - mean))

        found = np.log1p(self._average(growth, a, self.mean()))
        return np.where(np.isfinite(self.highest_order), np.inf, found)
