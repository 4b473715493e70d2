"""A posterior as weighted nodes in a family's parameters, and the laws that are sums over them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Real, Shape, arrays_in, floats, map_arrays
from predecide.distributions.families.discrete import Binomial
from predecide.distributions.fractions.requirements import KOfM
from predecide.distributions.fractions.shares import LAST_LOGIT, SummedShare
from predecide.distributions.law import Cut, Law
from predecide.distributions.numerical.averaged import Averaged, WeightedComponents, by_entry
from predecide.distributions.numerical.averaged_counts import AveragedCounts
from predecide.distributions.numerical.quantile_table import Knots, QuantileTable, weighted_quantiles
from predecide.inference.family import LINKS, Theta
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.threads import blocks

CELLS = 2**17  # nodes that are sorted at a time
FEWEST_STEPS, MOST_STEPS = 16, 192  # counts whose tails are running sums of the masses
NEGLIGIBLE = 1e-19  # the weight of a node that no answer needs


@dataclass(frozen=True, eq=False)
class Nodes:
    """`components` has a run of weighted parameters for each entry. `places` has each group's entry, or nan.

    A structure that would need too much memory can subclass the components, and work out `parts_at` on requirement.
    """

    places: Array
    components: WeightedComponents

    @classmethod
    def of_table(cls, places: Array, theta: Theta, weights: Array) -> Self:
        """From arrays of nodes × entries."""
        kept = weights.T > NEGLIGIBLE
        parts = tuple(np.broadcast_to(each, weights.shape).T[kept] for each in theta)
        return cls(places, WeightedComponents(RaggedIndex(kept.sum(axis=1)), weights.T[kept], parts))

    def take(self, groups: Index) -> Self:
        return replace(self, places=self.places[..., groups] if self.places.ndim else self.places)

    def mean_of(self, figure: Callable[..., Array], *arguments: Array, shape: Shape = ()) -> Array:
        """The posterior mean of figure(theta, *arguments)."""
        return self.components.average(figure, self.places, *arguments, shape=shape)

    def padded(self, which: Index) -> tuple[Index, Array]:
        """A row of nodes for each of these entries, and their weights, which are 0 past the end of a short run."""
        runs = self.components.runs
        lengths, ranks = runs.lengths[which, None], np.arange(runs.lengths[which].max(initial=1))
        nodes = runs.starts[which, None] + np.minimum(ranks, lengths - 1)
        return nodes, self.components.weights[nodes] * (ranks < lengths)

    def table(self, which: Index) -> tuple[Theta, Array]:
        """As `padded`, with the parameters at those nodes."""
        nodes, weights = self.padded(which)
        return self.components.parts_at(nodes), weights

    def typical(self, which: Index) -> Theta:
        """Likely parameters for each of these entries."""
        theta: Theta = self.components.parts_at(self.components.runs.argmax(self.components.weights)[which])
        return theta

    def tabulated(
        self, sample: Callable[..., Pair], link: str, *arguments: Array, width: int, highest_order: Real = np.inf
    ) -> QuantileTable:
        """The law of a quantity. sample(entries, *arguments) gives rows of about `width` values, with their weights.

        The values are on the scale of `link`. Each argument comes as a column.
        """
        tables: list[Array] = []

        def numbered(which: Index, *flat: Array) -> Array:
            order = np.argsort(self.components.runs.lengths[which], kind="stable")  # so that little is padded
            for block in (order[some] for some in blocks(len(which), max(1, CELLS // width))):
                tables.append(weighted_quantiles(*sample(which[block], *(each[block, None] for each in flat))))
            return floats(np.argsort(order))

        places = by_entry(numbered, self.places, *arguments)
        return QuantileTable(places, floats(highest_order), Knots(np.concatenate(tables), *LINKS[link]))

    def law_of(
        self, figure: Callable[..., Array], link: str, *arguments: Array, highest_order: Real = np.inf
    ) -> QuantileTable:
        """The posterior law of figure(theta, *arguments), which is on the scale of `link`."""

        def sample(which: Index, *columns: Array) -> Pair:
            theta, weights = self.table(which)
            return np.broadcast_to(figure(theta, *columns), weights.shape), weights

        width = int(self.components.runs.lengths.max())
        return self.tabulated(sample, link, *arguments, width=width, highest_order=highest_order)

    def mixture(self, part: Callable[..., Law], *settings: Array, highest_order: Real = np.inf) -> Law:
        """The mixture of the laws part(theta, *settings). The settings broadcast against the groups."""
        places = floats(self.places + sum(0 * np.nan_to_num(each) for each in settings))
        typical = part(self.typical(np.nan_to_num(places).astype(np.intp)), *settings)
        centre, width = (each + 0 * places for each in typical.rough_location_scale())
        low, high = (self._support_end(part, settings, side, end) for side, end in enumerate(typical.support()))
        own = self.components.afresh()
        if not typical.whole:
            return NodeMixture(places, centre, width, floats(highest_order), own, part, settings, low, high)
        counts = CountMixture(places, centre, width, floats(highest_order), own, high, part, settings)
        counts = replace(counts, centre=counts._average(lambda law: law.mean()))
        return replace(counts, width=np.sqrt(counts._average(_second_moment, counts.centre)))

    def _support_end(self, part: Callable[..., Law], settings: tuple[Array, ...], side: int, typical: Real) -> Array:
        """An end that moves with the parameters is taken as open."""
        some = self.components.parts_at(np.arange(min(self.components.runs.lengths.sum(), 8)))
        ends = part(some, *(floats(np.nanmax(each, initial=-np.inf)) for each in settings)).support()[side]
        return floats(typical if np.ptp(np.nan_to_num(ends)) == 0 else [-np.inf, np.inf][side])


def _second_moment(law: Law, about: Array) -> Array:
    return law.var() + (law.mean() - about) ** 2


def _first_masses(size: int) -> Callable[..., Iterator[Array]]:
    return lambda law, _: islice(law.masses_from_zero(), size)


class _OnDemand(Averaged):
    """Its components are parameters, from which each law is built only while it is summed."""

    part: Callable[..., Law]
    settings: tuple[Array, ...]

    def _average(self, figure: Callable[..., Any], *arguments: Array, shape: Shape = ()) -> Array:
        def of_node(theta: Theta, *flat: Array) -> Any:
            return figure(self.part(theta, *flat[len(arguments) :]), *flat[: len(arguments)])

        return self.components.average(of_node, self.places, *arguments, *self.settings, shape=shape)

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        nodes = self.components.chosen(rng, np.broadcast_to(np.nan_to_num(self.places).astype(np.intp), shape))
        return floats(self.part(self.components.parts_at(nodes), *self.settings).draws(rng, shape) + 0 * self.places)


@dataclass(frozen=True, eq=False)
class NodeMixture(_OnDemand):
    part: Callable[..., Law]
    settings: tuple[Array, ...]
    low: Array
    high: Array

    def support(self) -> tuple[Real, Real]:
        return self.low, self.high

    def _is_one_large_mixture(self) -> bool:
        """The curve that would then serve needs tails that are smooth on the whole line."""
        return self.places.size == 1 and self.low == -self.high and super()._is_one_large_mixture()

    def mean(self) -> Array:
        if not self.has_moment(1).any():
            return Law.mean(self)
        return np.where(self.has_moment(1) | (self.low == -np.inf), super().mean(), np.inf)

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        below, above = self._pair(lambda law, at: Cut(law, at).moments(order), cut.at)
        unbounded = np.where(self.has_moment(order), 0, np.inf)
        return below + np.where(self.low > -np.inf, 0, unbounded), above + np.where(self.high < np.inf, 0, unbounded)

    def cumulant(self, a: Array) -> Array:
        return Law.cumulant(self, a)


@dataclass(frozen=True, eq=False)
class CountMixture(_OnDemand, AveragedCounts):
    part: Callable[..., Law]
    settings: tuple[Array, ...]

    def _steps(self, last: int) -> tuple[Array, Index] | None:
        """Groups have settings of their own, so each has a column."""
        if "_lower_tails" not in vars(self):
            some = self.part(self.components.parts_at(np.zeros(1, dtype=np.intp)), *(floats(1) for _ in self.settings))
            if not hasattr(some, "masses_from_zero"):
                return None
            reach = np.broadcast_to(self.centre + 3 * self.width + 4, self.places.shape)
            sizes = np.where(reach <= MOST_STEPS, FEWEST_STEPS * np.ceil(reach / FEWEST_STEPS), FEWEST_STEPS)
            masses = np.full((int(sizes.max()), *sizes.shape), np.nan)
            for size in np.unique(sizes).astype(int).tolist():
                own = self._average(_first_masses(size), np.where(sizes == size, 0, np.nan), shape=(size,))
                masses[:size] = np.where(sizes == size, own, masses[:size])
            vars(self)["_lower_tails"] = np.cumsum(masses.reshape(len(masses), -1), axis=0)
        return vars(self)["_lower_tails"], np.arange(self.places.size).reshape(self.places.shape)


@dataclass(frozen=True, eq=False)
class NodeShare(SummedShare):
    """The long-run fraction between two limits. chances(theta, *limits) gives it, and the rest, at a node."""

    nodes: Nodes
    chances: Callable[..., Pair]
    limits: tuple[Array, ...]

    interval_nodes: ClassVar[int] = QuantileTable.interval_nodes
    noisy: ClassVar[bool] = True

    @cached_property
    def _table(self) -> QuantileTable:
        def logit(theta: Theta, *limits: Array) -> Array:
            hit, miss = self.chances(theta, *limits)
            return floats(np.clip(np.log(hit) - np.log(miss), -LAST_LOGIT, LAST_LOGIT))

        return self.nodes.law_of(logit, "logit", *self.limits)

    def support(self) -> tuple[Real, Real]:
        return 0, 1

    def tails(self, x: Array) -> Pair:
        return self._table.tails(x)

    def logpdf(self, x: Array) -> Array:
        return self._table.logpdf(x)

    def rough_location_scale(self) -> Pair:
        return self._table.rough_location_scale()

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return self._table.inner_quantile(tail, upper)

    def integral(self, *arguments: Any, **options: Any) -> Array:
        return self._table.integral(*arguments, **options)

    def mean(self) -> Array:
        return self.nodes.mean_of(lambda theta, *limits: self.chances(theta, *limits)[0], *self.limits)

    def passes(self, k_of_m: KOfM) -> Pair:
        def given(theta: Theta, *flat: Array) -> Array:
            arrays = iter(flat[len(self.limits) :])
            own = map_arrays(k_of_m, lambda _: next(arrays))
            return np.stack(own.given(*self.chances(theta, *flat[: len(self.limits)])))

        failed, met = self.nodes.mean_of(given, *self.limits, *arrays_in(k_of_m), shape=(2,))
        return failed, met

    def successes(self, trials: Array) -> Law:
        def binomial(theta: Theta, trials: Array, *limits: Array) -> Law:
            return Binomial(trials, *self.chances(theta, *limits))

        return self.nodes.mixture(binomial, trials, *self.limits)
