"""What every hierarchical posterior has: the shared parameters as nodes, and the effects given those."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from predecide.core.arrays import Array, Index, Mask, any_of, floats, map_arrays
from predecide.data.summaries.summary import Moments, Pooling
from predecide.inference.family import Family
from predecide.models.pooled.shared import Shared, SpreadPrior
from predecide.models.pooled.strays import Strays

NEW, NO_GROUP = -1, -2  # in place of a group's code
FEW_TARGETS = 16  # that get every node
MOST_CONDITIONALS = 2**15  # targets times nodes, unless that leaves too few nodes
FEWEST_NODES, MOST_CONDENSED = 32, 512
SETTLED = 0.03  # the posterior sd of a log spread under which averaging over it moves no chance by 0.001
NO_SPREAD_WITHIN = (
    "no group has two different values, so chance cannot be told from differences between groups; keep one row of "
    "each group, and fit those rows without the groups"
)


class Layout(NamedTuple):
    """Entries of data, each a row or the summary of several. No group lies in two studies."""

    summary: Any
    study: Index
    studies: int
    groups: Index  # terms × entries
    x: Array | None = None  # entries × coefficients; None for a common value alone
    has_intercept: bool = True
    factor: Array | None = None  # as in a `Scatter` of x and the values, if x is the mean of several rows


class Targets(NamedTuple):
    """The settings that are asked about. A group is a code of the layout, `NEW` or `NO_GROUP`."""

    study: Index
    groups: Index  # terms × targets
    x: Array | None = None

    def take(self, chosen: Index) -> "Targets":
        return Targets(self.study[chosen], self.groups[:, chosen], None if self.x is None else self.x[chosen])


@dataclass(frozen=True, eq=False)
class Effects(ABC):
    """The law of each target's first parameter at each shared node. Arrays are targets × nodes, or broadcast so."""

    weights: Array
    scores: Array
    rest: tuple[Array, ...]  # the family's other parameters
    log_sds: tuple[Array, ...]  # of each term

    @abstractmethod
    def first(self, nodes: Index, z: Array) -> Array:
        """The quantiles at these normal scores, each given one of these nodes."""

    def take(self, chosen: Index) -> Self:
        return map_arrays(self, lambda each: each[chosen] if each.ndim == 2 and len(each) > 1 else each)

    def draws(self, nodes: Index, z: Array, rng: np.random.Generator) -> Array:
        """Joint values of the targets of one study, from a normal score for each one's own group."""
        return self.first(nodes, z)


class Hierarchy(ABC):
    """A study with a problem has no nodes. `live` has the others."""

    family: Family
    problems: dict[str, Mask]
    shared: Shared  # the log sd of each term comes first
    live: Index
    prior: SpreadPrior
    major = 0  # the term that has most groups
    study: Index  # of each of its own groups
    group_counts: Array  # of each study, in the term that has fewest

    @abstractmethod
    def effects(
        self, targets: Targets, shared: Shared, extra: Array | None = None, *, jointly: bool = False
    ) -> Effects:
        """For targets in live studies, given these nodes. The effects of `own_groups` may have `extra` variance."""

    @abstractmethod
    def own_groups(self, targets: Targets) -> Index:
        """The codes used here for the groups of the major term. Groups with the same data may share one."""

    @abstractmethod
    def _find_strays(self, shared: Shared, groups: Index) -> Strays | None:
        """Among these own groups."""

    @cached_property
    def strays(self) -> Strays | None:
        """Of the own groups, with two more entries that `NEW` and `NO_GROUP` index."""
        counts = np.bincount(self.study)
        groups = np.flatnonzero(self.place[self.study] >= 0)
        if not len(groups):
            return None
        size = 1 if counts[self.live].min() > MOST_CONDENSED else FEWEST_NODES
        if not (found := self._find_strays(self.shared.condensed(size), groups)):
            return None
        figures = np.zeros((2, len(self.study) + 2))
        figures[:, groups] = found
        return Strays(*figures)

    def parts(self, targets: Targets, shared: Shared, *, jointly: bool = False) -> list[tuple[Effects, Array]]:
        """The effects as ordinary ones and, if any target may be a stray, as such, each with a column of chances."""
        ordinary, groups = self.effects(targets, shared, jointly=jointly), self.own_groups(targets)
        if np.all(groups < 0) or not self.strays or not (chance := self.strays.chance[groups, None]).any():
            return [(ordinary, np.ones((1, 1)))]
        suspects = targets._replace(groups=np.where(chance.T > 0, targets.groups, NO_GROUP))  # which spares the others
        return [(ordinary, 1 - chance), (self.effects(suspects, shared, self.strays.extra, jointly=jointly), chance)]

    @property
    @abstractmethod
    def is_settled(self) -> bool:
        """Whether the shared parameters are known so well that their means can stand for the nodes."""

    @cached_property
    def place(self) -> Index:
        """Each study's place in `shared`, or -1 if it has a problem."""
        places = np.full(len(self.group_counts), -1)
        places[self.live] = np.arange(len(self.live))
        return np.where(any_of(self.problems.values()), -1, places)

    def nodes_for(self, targets: int) -> Shared:
        """The more targets a study has, the fewer nodes each gets."""
        if targets <= FEW_TARGETS * len(self.live):
            return self.shared
        if targets > MOST_CONDENSED and self.is_settled:
            return self.shared.condensed(1)
        return self.shared.condensed(int(np.clip(MOST_CONDITIONALS // targets, FEWEST_NODES, MOST_CONDENSED)))

    def by_target(self, values: Array, study: Index) -> Array:
        """Nodes × studies as targets × nodes, or as one row if all targets share it."""
        is_each_once = np.array_equal(places := self.place[study], np.arange(values.shape[-1]))
        return floats(values.T if values.shape[-1] == 1 or is_each_once else values.T[places])

    def settle(self, is_sound: Mask) -> None:
        unsound = np.zeros(len(self.group_counts), dtype=bool)
        unsound[self.live] = ~is_sound
        self.problems["the data do not pin the parameters down; give more, or use a simpler model"] = unsound


def too_few_groups(counts: Array, between_sd: float | None) -> Mapping[str, Mask]:
    return {
        "there are no values": counts == 0,
        "one group says nothing of how groups differ; give two or more, or between_sd=": (counts < 2)
        & (between_sd is None),
    }


def sd_of(entries: Moments, study: Index, studies: int) -> Array:
    total = entries.pooled(Pooling(len(study), study, studies))
    return floats(np.sqrt(total.scatter / np.maximum(total.n - 1, 1)))


def measurement_scale(groups: Moments, study: Index, studies: int) -> Array:
    """The larger of the sd of all values and the sd of the groups' means."""
    means = Moments(floats(groups.n > 0), groups.mean, floats(0))
    return np.maximum(sd_of(groups, study, studies), sd_of(means, study, studies))


def estimate_scale(estimates: Array, variances: Array) -> Array:
    """For one study on the last axis: the root of the estimates' variance plus their mean sampling variance."""
    scatter = np.var(estimates, axis=-1, ddof=1) if estimates.shape[-1] > 1 else 0
    return floats(np.sqrt(scatter + variances.mean(axis=-1)))


def compact(codes: Index, is_present: Mask | None = None) -> tuple[Index, int]:
    """For each code, its place among those that are present, or `NEW`; and their number.

    `NEW` and `NO_GROUP` index the last two places, and so stand for themselves.
    """
    seen = np.bincount(codes if is_present is None else codes[is_present], minlength=codes.max(initial=0) + 1) > 0
    return np.append(np.where(seen, np.cumsum(seen) - 1, NEW), [NO_GROUP, NEW]), int(seen.sum())
