"""Laws that are worked out from a table which all groups share, above all averages over a posterior's nodes."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Real, Shape, floats, map_arrays, picked, shape_of
from predecide.distributions.law import Cut, Law
from predecide.distributions.numerical.tabulated import Tabulated, tabulated_draws
from predecide.distributions.support_transform import quantile_by_secants
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.roots import Function

FAR = 1e30  # widths
SLOWEST_POWER = 0.05  # so far out, a logarithm seems to grow as a smaller one
MANY_POINTS, MANY_PARTS = 32, 1000  # from which one law's tails are read from a curve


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


class WeightedComponents:
    """For each entry, a run of weighted parts, such as laws or parameters."""

    # Not a dataclass: map_arrays would slice its nodes as if they were groups.
    def __init__(self, runs: RaggedIndex, weights: Array, parts: Any) -> None:
        self.runs, self.weights, self.parts = runs, weights, parts
        self.curves: dict[str, Any] = {}  # tables of the mixture, kept here since its copies share these components

    @classmethod
    def of_one(cls, weights: Array, parts: Any) -> Self:
        """The components of a single entry."""
        return cls(RaggedIndex(np.array([len(weights)])), weights, parts)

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

    def average(self, figure: Callable[..., Any], entries: Array, *arguments: Array, shape: Shape = ()) -> Array:
        """The mean of figure(part, *arguments). If it gives or yields several figures, `shape` says how many."""

        def averaged(which: Index, *flat: Array) -> Array:
            def terms(point: Index, node: Index) -> Array:
                found = figure(self.parts_at(node), *(values[point] for values in flat))
                return floats(self.weights[node] * (np.stack([*found]) if isinstance(found, Iterator) else found)).T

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

    worth_tabulating: ClassVar[bool] = True

    def rough_location_scale(self) -> Pair:
        return self.centre, self.width

    def has_moment(self, order: float) -> Mask:
        return np.asarray(order < self.highest_order)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return quantile_by_secants(self, tail, upper)

    @cached_property
    def _tabulated(self) -> Tabulated:
        return Tabulated.of(self)

    def node(self, z: Array) -> Array:
        return self._tabulated.node(z)

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return tabulated_draws(self, rng, shape)


@dataclass(frozen=True, eq=False)
class Averaged(Tabled):
    """The finite mixture of the weighted laws in `components`, such as those at the nodes of a posterior."""

    components: WeightedComponents

    def _average(self, figure: Callable[..., Any], *arguments: Array, shape: Shape = ()) -> Array:
        """The weighted mean of figure(part, *arguments)."""
        return self.components.average(figure, self.places, *arguments, shape=shape)

    def _pair(self, figures: Callable[..., Pair], *arguments: Array) -> Pair:
        first, second = self._average(
            lambda *given: np.stack(np.broadcast_arrays(*figures(*given))), *arguments, shape=(2,)
        )
        return floats(first), floats(second)

    def tails(self, x: Array) -> Pair:
        asked = math.prod(shape_of(x, self.places))
        if asked < MANY_POINTS or not self._is_one_large_mixture():
            return self._summed_tails(x)
        if "score" not in self.components.curves:
            only = map_arrays(self, lambda values: floats(np.fmax.reduce(values, axis=None)))
            self.components.curves["score"] = Tabulated.of(only, tails=only._summed_tails)
        table: Tabulated = self.components.curves["score"]
        return table.tails(x + 0 * self.places)

    def _is_one_large_mixture(self) -> bool:
        return len(self.components.weights) >= MANY_PARTS and len(self.components.runs) == 1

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

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        """The nodes stop short of a heavy tail, so the power at which the function grows says whether it diverges."""
        found = super().expect(function, above, at_most)
        for limit, end, way in zip((above, at_most), self.support(), (-1, 1), strict=True):
            if limit is None and np.any(is_heavy := np.isinf(end) & np.isfinite(self.highest_order)):
                far, farther = (function(self.centre + is_heavy * way * self.width * step) for step in (FAR, FAR**2))
                power = np.log(farther / far) / np.log(FAR)
                diverges = is_heavy & (power > np.maximum(self.highest_order - 1e-9, SLOWEST_POWER))
                found = np.where(diverges, np.copysign(np.inf, farther), found)
        return found

    def cumulant(self, a: Array) -> Array:
        return np.where(np.isfinite(self.highest_order), np.inf, self._mixed_cumulant(a))

    def _mixed_cumulant(self, a: Array) -> Array:
        def growth(part: Law, a: Array, mean: Array) -> Array:
            return np.expm1(part.cumulant(a) + a * (part.mean() - mean))

        return np.log1p(self._average(growth, a, self.mean()))


@dataclass(frozen=True, eq=False)
class FiniteMixture(Averaged):
    """A mixture whose components are the entries of one law. They share a support, and can be drawn from."""

    @classmethod
    def of(cls, members: Law, weights: Array, **more: Any) -> Self:
        """One distribution (no groups) with all its moments. `more` has the fields of a subclass."""
        mean = floats(members.mean() @ weights)
        sd = np.sqrt((members.var() + (members.mean() - mean) ** 2) @ weights)
        return cls(floats(0), mean, sd, floats(np.inf), WeightedComponents.of_one(weights, members), **more)

    def support(self) -> tuple[Real, Real]:
        low, high = self.components.parts.support()
        return np.min(low), np.max(high)

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        """A node by its weight, and then a count from that node's law."""
        nodes = self.components.chosen(rng, np.broadcast_to(self._entry, shape))
        return floats(self.components.parts_at(nodes).draws(rng, shape) + 0 * self.places)

    @property
    def _entry(self) -> Index:
        return np.nan_to_num(self.places).astype(np.intp)
