"""The populations of a hierarchical posterior: that of a group, seen or new, and that of values from new batches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Index, Pair, floats
from predecide.core.progress import tracked
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families.continuous import Normal
from predecide.distributions.fractions.requirements import CoverageRequirement, is_next_value
from predecide.distributions.law import Law
from predecide.distributions.numerical import quantile_table
from predecide.distributions.numerical.quantile_table import Knots, QuantileTable
from predecide.inference.family import LINKS, Family, Theta
from predecide.inference.fleets import failures_at_nodes
from predecide.inference.importance import SLIGHT
from predecide.inference.node_population import NodePopulation
from predecide.inference.nodes import Nodes
from predecide.inference.population import Population
from predecide.models.pooled.batches import OverBatches
from predecide.models.pooled.hierarchy import NEW, NO_GROUP, Effects, Hierarchy, Targets
from predecide.models.pooled.linear import LinearHierarchy, NormalEffects
from predecide.models.pooled.shared import Shared
from predecide.models.registry import family_named
from predecide.models.regression.parts import in_own_units
from predecide.models.regression.squares import SquaredPopulation
from predecide.numerics.low_discrepancy import unit_points
from predecide.numerics.ragged import in_proportion
from predecide.numerics.threads import blocks

SCORES_A_NODE, FEWEST_SCORES, FARTHEST_SCORE = 8, 96, 4.8
FINER_SCORES_A_NODE, MOST_FINER = 48, 2**13
FAR_MULTIPLE = 50  # of a moment, from which a node's own moment is far
MOST_FROM_FAR = 0.03  # the share of a moment that such nodes may give
MANY_STUDIES, CELLS = 1000, 2**17
FOR_MIXTURES = 2048  # nodes, where the law at each is itself a mixture


@dataclass(frozen=True, eq=False)
class _SampledNodes(Nodes):
    """`finer` gives more nodes for some entries. A figure's quantiles need more than a smooth mixture does."""

    finer: Callable[[Index], Sequence[Array]] | None = None

    def table(self, which: Index) -> tuple[Theta, Array]:
        if self.finer is None:
            return super().table(which)
        *theta, weights = self.finer(which)
        return theta, weights

    def typical(self, which: Index) -> Theta:
        """Importance weights are largest where the proposal is thin, so the heaviest node may lie far out in a tail."""
        runs, found = self.components.runs, []
        for block in blocks(len(runs), max(1, CELLS // runs.lengths.max())):
            nodes, weights = self.padded(np.arange(len(runs))[block])
            first = self.components.parts[0][nodes]
            distance = np.abs(first - np.sum(weights * first, axis=1, keepdims=True))
            usual = np.sum(weights * distance, axis=1, keepdims=True)
            found.append(nodes[:, 0] + np.argmax(weights * np.exp(-4 * distance / (usual + (usual == 0))), axis=1))
        theta: Theta = self.components.parts_at(np.concatenate(found)[which])
        return theta


@dataclass(frozen=True, eq=False)
class _SampledPopulation(NodePopulation):
    """A skewed family owes its infinite moments to spreads that the data all but rule out.

    The nodes stop short of those, so a moment is granted wherever it hardly rests on the farthest of them.
    """

    @cached_property
    def _highest_order(self) -> Array:
        if self._moment_order > 0:
            return super()._highest_order

        def moments(law: Law) -> Array:
            mean = law.mean()
            return np.stack([mean, law.var() + mean**2])

        def far_shares(law: Law, *whole: Array) -> Array:
            ratios = moments(law) / whole
            return np.where(ratios < FAR_MULTIPLE, 0, ratios)

        has_mean, has_variance = self.mean_of(far_shares, *self.mean_of(moments, size=2), size=2) < MOST_FROM_FAR
        return floats(np.select([~has_mean, ~has_variance], [0, 2], 4))


@dataclass(frozen=True, eq=False)
class GroupPopulation(Population):
    """The population at each of some targets. With no axis in `shape` there is one."""

    hierarchy: Hierarchy
    targets: Targets
    shape: tuple[int, ...]
    size: Array | None = None  # the trials or exposure of a count

    @cached_property
    def _distinct(self) -> tuple[Targets, Array]:
        """The targets that have an answer, each once, and every target's place among those."""
        targets = self.targets
        live = np.flatnonzero(self.hierarchy.place[targets.study] >= 0)
        places, found = np.full(len(targets.study), np.nan), np.arange(len(live))
        if targets.x is None and len(targets.groups) == 1:
            keys = (self.hierarchy.own_groups(targets) - NO_GROUP) * len(self.hierarchy.place) + targets.study
            _, first, found = np.unique(keys[live], return_index=True, return_inverse=True)
            places[live], live = found, live[first]
        else:
            places[live] = found
        return targets.take(live), places.reshape(self.shape)

    @cached_property
    def _shared(self) -> Shared:
        return self.hierarchy.nodes_for(len(self.targets.study))

    @cached_property
    def _parts(self) -> list[tuple[Effects, Array]]:
        return self.hierarchy.parts(self._distinct[0], self._shared)

    @property
    def effects(self) -> Effects:
        """Of groups that are not strays."""
        return self._parts[0][0]

    @property
    def _has_one_node(self) -> bool:
        return bool(len(self._parts) == self.effects.weights.shape[1] == 1)

    @property
    def family(self) -> Family:
        return self.hierarchy.family

    def _nodes(self, columns: Callable[[Any], Sequence[Array]]) -> _SampledNodes:
        """From columns(effects): the parameters and last the weights, as targets × nodes."""
        return self._from_table(_joined(self._parts, columns, len(self._distinct[0].study)))

    def _from_table(self, table: Sequence[Array]) -> _SampledNodes:
        *theta, weights = table
        return _SampledNodes.of_table(self._distinct[1], [each.T for each in theta], weights.T)

    def _others(self, effects: Effects) -> tuple[Array, ...]:
        """The family's parameters after the first, at each shared node."""
        return effects.rest

    def _drawn(self, effects: Effects, scores_a_node: int = SCORES_A_NODE) -> Sequence[Array]:
        """Each shared node goes with one value of the effect, or if the nodes are few with an even grid of them."""
        count = effects.weights.shape[1]
        nodes: Any = slice(None)
        z, weights = effects.scores, effects.weights
        if self._shared.is_condensed:
            z = np.linspace(-FARTHEST_SCORE, FARTHEST_SCORE, max(scores_a_node * count, FEWEST_SCORES))
            nodes = np.resize(np.argsort(effects.scores), len(z))
            weights = weights[:, nodes] * np.exp(-z * z / 2)
        elif not self.family.moment_order():
            weights = weights * (weights * count > SLIGHT)
        theta = effects.first(np.arange(count)[nodes], z), *(each[:, nodes] for each in self._others(effects))
        return *theta, weights / weights.sum(axis=1, keepdims=True)

    def _finer(self, which: Index) -> Sequence[Array]:
        parts = [(part.take(which), chance[which] if len(chance) > 1 else chance) for part, chance in self._parts]
        each = int(np.clip(MOST_FINER // len(self._shared.weights), SCORES_A_NODE, FINER_SCORES_A_NODE))
        return _joined(parts, partial(self._drawn, scores_a_node=each), len(which))

    @cached_property
    def general(self) -> NodePopulation:
        weighted = self._nodes(self._drawn)
        weighted = replace(weighted, finer=self._finer) if self._shared.is_condensed else weighted
        if self._normal_on == "sqrt":
            return SquaredPopulation(self.family, weighted, roots=NodePopulation(family_named("Normal")(), weighted))
        return _SampledPopulation(self.family, weighted, self.size)

    @cached_property
    def _highest_order(self) -> Array:
        """With J groups, the sd between them has moments below order J only, and so has a new group's effect."""
        counts = self.hierarchy.group_counts[self.targets.study]
        return floats(np.where(np.all(self.targets.groups >= 0, axis=0), np.inf, counts).reshape(self.shape))

    def _normal(self, m: Array, noise: int) -> Law | None:
        """The total of m values or, without noise, of m means, if it is normal at each shared node."""
        if self._has_many_studies and isinstance(self.hierarchy, LinearHierarchy):
            return self._binned(self.hierarchy, noise).mixture(_normal_total, m, highest_order=self._highest_order)
        effects = self.effects
        if not isinstance(effects, NormalEffects):
            return None

        def columns(part: NormalEffects) -> Sequence[Array]:
            return part.mean, part.sd, noise * np.exp(self._others(part)[0]), part.weights

        if not self._has_one_node:
            return self._nodes(columns).mixture(_normal_total, m, highest_order=self._highest_order)
        places, theta = self._distinct[1], columns(effects)[:-1]
        at = np.nan_to_num(places).astype(np.intp)
        return _normal_total([np.broadcast_to(each, effects.mean.shape)[at, 0] + 0 * places for each in theta], m)

    @property
    def _has_many_studies(self) -> bool:
        return min(len(self.hierarchy.live), len(self.targets.study)) > MANY_STUDIES

    def _binned(self, hierarchy: LinearHierarchy, noise: int) -> Nodes:
        """The means and sds of `_normal`, a block at a time. Nodes that give nearly the same law merge."""
        targets, found = self._distinct[0], []
        for block in tracked(blocks(len(targets.study), CELLS // len(self._shared.weights)), "Predicting"):
            some = targets.take(np.arange(len(targets.study))[block])
            parts = hierarchy.parts(some, self._shared)
            table = _joined(parts, lambda part: part.binned(noise * np.exp(self._others(part)[0])), len(some.study))
            found.append(floats(table))
        width = max(each.shape[-1] for each in found)  # blocks with strays have twice the bins
        padded = [np.pad(each, [(0, 0), (0, 0), (0, width - each.shape[-1])]) for each in found]
        return self._from_table(list(np.concatenate(padded, axis=1)))

    @property
    def _is_on_the_line(self) -> bool:
        return self._normal_on == "identity"

    @property
    def _normal_on(self) -> str | None:
        return getattr(self.family, "normal_on", None)

    def predictor(self) -> Law:
        """The family's first parameter, on its link's scale."""
        return self._first("identity")

    def first(self) -> Law:
        """The family's first parameter."""
        return self._first(self.family.first_link)

    def _first(self, link: str) -> Law:
        if link == "identity" and (law := self._normal(floats(1), 0)):
            return law
        if not self._has_one_node:
            return self.general.nodes.law_of(itemgetter(0), link)
        knots = self.effects.first(np.zeros(1, dtype=np.intp), quantile_table.SCORES)
        return QuantileTable(self._distinct[1], floats(np.inf), Knots(knots, *LINKS[link]))

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        first, *rest = self.family.links
        names = ["mean", "sd", *rest, *self.family.derived()]
        return {name: partial(self._parameter, name) for name in names} | {first: self.first}

    def _parameter(self, name: str) -> Law:
        return self.general.parameter(name)

    @cached_property
    def _next(self) -> Law:
        if self._normal_on == "log" and self._has_many_studies and (logs := self._normal(floats(1), 1)):
            return in_own_units(logs, "log")
        return (self._is_on_the_line and self._normal(floats(1), 1)) or self.general.predictive()

    def predictive(self) -> Law:
        return self._next

    def total(self, m: Array) -> Law:
        return (self._is_on_the_line and self._normal(m, 1)) or self.general.total(m)

    def rows(self, groups: Index | None, size: Array | None) -> Law:
        return super().rows(groups, None) if size is None else self.general.rows(groups, size)

    @property
    def nodes(self) -> Nodes | None:
        return self.general.nodes

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        return self.general.fraction(above, below)

    def percentile(self, requirement: CoverageRequirement) -> Law:
        return self.general.percentile(requirement)

    def interval(self, requirement: CoverageRequirement, level: Array, side: str) -> Pair:
        if is_next_value(requirement) or self.family.is_counted:  # both search `predictive`, which is the quicker law
            return super().interval(requirement, level, side)
        return self.general.interval(requirement, level, side)

    def law_of(self, figure: Callable[..., Array], link: str, *arguments: Array) -> Law:
        return self.general.law_of(figure, link, *arguments)

    def mean_of(self, figures: Callable[..., Array], *arguments: Array, size: int) -> Array:
        return self.general.mean_of(figures, *arguments, size=size)

    def remaining(self, age: Array) -> Law:
        return self.general.remaining(age)

    def failures(self, units: Distinct, within: Array) -> Law:
        """Among each group's own units, or among the same for all groups."""
        return failures_at_nodes(self.family, self.general.nodes, units, within)

    def between_sd(self, term: int) -> Law:
        shared = self.hierarchy.shared
        places = self.hierarchy.place[self.targets.study].reshape(self.shape)
        nodes = Nodes.of_table(np.where(places < 0, np.nan, places), [shared.theta[term]], shared.weights)
        order = self._highest_order if self.hierarchy.prior.is_cauchy else np.inf
        return nodes.law_of(itemgetter(0), "log", highest_order=order)

    def joint_parameters(self, size: int, rng: np.random.Generator) -> Theta | None:
        """Joint draws of the targets' parameters, as targets × draws. None unless they lie in one study."""
        if len(self.hierarchy.place) > 1 or not self.shape:
            return None
        count, group = len(self.targets.study), self.targets.groups[self.hierarchy.major]
        (effects, _), *strays = self.hierarchy.parts(self.targets, self._shared, jointly=True)
        own, entries = np.unique(np.where(group == NEW, NEW - np.arange(count), group), return_inverse=True)
        [nodes] = in_proportion(effects.weights[:1], unit_points(size, 1)[0])
        first = effects.draws(nodes, z := rng.standard_normal((len(own), size))[entries], rng)
        for wide, chance in strays:
            first = np.where(rng.random((len(own), size))[entries] < chance, wide.draws(nodes, z, rng), first)
        return [first, *(each[:, nodes] for each in effects.rest)]


def _joined(parts: list[tuple[Effects, Array]], columns: Callable[[Any], Sequence[Array]], count: int) -> list[Array]:
    """The nodes of ordinary groups and of strays side by side, with the weights, which come last, shared out."""
    tables = []
    for part, chance in parts:
        *theta, weights = columns(part)
        tables.append([np.broadcast_to(each, (count, weights.shape[1])) for each in (*theta, weights * chance)])
    return tables[0] if len(tables) == 1 else [np.hstack(each) for each in zip(*tables, strict=True)]


def _normal_total(theta: Theta, m: Array) -> Law:
    mean, sd, noise = theta
    return Normal(m * mean, np.hypot(m * sd, np.sqrt(m) * noise))


@dataclass(frozen=True, eq=False)
class BatchPopulation(GroupPopulation):
    """Values that each come from a new batch. Its targets have `NO_GROUP`: the effect is part of the noise.

    With `in_one_batch`, a total of m trials or exposure is one new row.
    """

    in_one_batch: bool = False

    @cached_property
    def _shared(self) -> Shared:
        is_normal = isinstance(self.hierarchy, LinearHierarchy)
        return self.hierarchy.shared if is_normal else self.hierarchy.shared.thinned(FOR_MIXTURES)

    @cached_property
    def family(self) -> Family:
        base: Any = self.hierarchy.family
        if base.normal_on and len(base.links) == 2:
            return self.hierarchy.family
        effects = self.effects
        heavy = np.broadcast_to(effects.weights > 0.2 / effects.weights.shape[1], effects.log_sds[0].shape)
        theta = effects.first(np.arange(heavy.shape[1]), floats(0)), *effects.rest, effects.log_sds[0]
        likely = [np.broadcast_to(each, heavy.shape)[heavy] for each in theta]
        return OverBatches.fine_enough(base, likely, in_one_batch=self.in_one_batch)

    def _others(self, effects: Effects) -> tuple[Array, ...]:
        if isinstance(self.family, OverBatches):
            return *effects.rest, effects.log_sds[0]
        return (np.logaddexp(2 * effects.rest[0], 2 * effects.log_sds[0]) / 2,)

    @cached_property
    def _new_batch(self) -> GroupPopulation:
        targets = self.targets._replace(groups=np.full_like(self.targets.groups, NEW))
        return GroupPopulation(self.hierarchy, targets, self.shape)

    @cached_property
    def _next(self) -> Law:
        return self._new_batch.predictive()

    def rows(self, groups: Index | None, size: Array | None) -> Law:
        return self._new_batch.rows(groups, size)

    def total(self, m: Array) -> Law:
        if self.in_one_batch or np.all(m == 1):
            return self._new_batch.total(m)
        if isinstance(self.family, OverBatches) and not self.family.is_counted:
            return replace(self.general, family=replace(self.family, is_scrambled=True)).total(m)
        return super().total(m)

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        """A mean or a rate is over all batches. Any other first parameter is that of the median batch."""
        found, (first, link) = dict(super().parameters()), next(iter(self.family.links.items()))
        if isinstance(self.family, OverBatches):
            del found[OverBatches.LAST]
            if link != "identity" and (first == "mean" or self.family.is_counted):
                found[first] = found["mean"] = partial(self.law_of, _mean, link)
        if self.hierarchy.family.normal_on == "identity":  # type: ignore[attr-defined]
            found["within_sd"] = self._new_batch.parameters()["sd"]
        return found


def _mean(law: Law) -> Array:
    return law.mean()
