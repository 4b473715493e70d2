"""What is known of a regression's coefficients, and the population that it gives at any rows."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NoReturn

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Shape, floats
from predecide.core.errors import InputError
from predecide.data.summaries.summary import Pooling, Summary
from predecide.distributions.families.continuous import Normal
from predecide.distributions.law import Law
from predecide.distributions.transformed import Expit
from predecide.inference.averaging import MixedPopulation
from predecide.inference.family import Family, Theta
from predecide.inference.importance import normal_points
from predecide.inference.node_population import NodePopulation
from predecide.inference.nodes import Nodes
from predecide.inference.population import Population
from predecide.inference.row_nodes import Cloud, Located, RowNodes, ThinnedComponents
from predecide.models.registry import family_named
from predecide.models.regression.additive import Tapered
from predecide.models.regression.parts import Part, in_own_units
from predecide.models.regression.squares import SquaredPopulation

SHARED_NODES = 2**12
THINNINGS = {64: 0.8, 8: 3.0}  # each serves while doubt about the parameters is under this multiple of a value's own


def refuse_data() -> NoReturn:
    raise InputError("This is a regression at given rows. Update the regression itself, then call at(new) again.")


@dataclass(frozen=True, eq=False)
class Settings(Summary):
    """Rows to answer for, on the last axis: their terms, groups, trials or exposure, and variances."""

    terms: Array
    groups: Array  # places among the regression's groups
    sizes: Array | None = None
    variance: Array | None = None

    @property
    def shape(self) -> Shape:
        return self.groups.shape

    @property
    def matrix(self) -> Array:
        return self.terms.reshape(len(self.terms), -1).T

    @property
    def codes(self) -> Index:
        return np.nan_to_num(self.groups).astype(np.intp).reshape(-1)

    def take(self, chosen: Index | slice | int) -> "Settings":
        sizes, variance = (None if each is None else each.reshape(-1)[chosen] for each in (self.sizes, self.variance))
        return Settings(self.matrix.T[:, chosen], floats(self.groups.reshape(-1)[chosen]), sizes, variance)

    def blanked(self, usable: Mask) -> "Settings":
        """The posterior of a skipped group is nan already."""
        return self

    def size(self) -> Array:
        return np.ones(self.shape)

    def pooled(self, into: Pooling) -> NoReturn:
        refuse_data()


def _needs_rows() -> NoReturn:
    raise InputError('A regression predicts at given values of its predictors. Ask fit.at({"x": ...}) instead.')


class Coefficients(Population):
    """A regression's posterior. Its `parameters` are the coefficients and the spread."""

    @abstractmethod
    def at(self, rows: Settings) -> Population:
        """The population at each of these rows."""

    @abstractmethod
    def means(self) -> Array:
        """Of the coefficients, which are on the last axis."""

    @abstractmethod
    def families_at(self, rows: Settings) -> "list[tuple[OfOneFamily, Array]]":
        """Each family, with its weight at each of these rows."""

    def predictive(self) -> NoReturn:
        _needs_rows()

    def total(self, m: Array) -> NoReturn:
        _needs_rows()

    def fraction(self, above: Array | None, below: Array | None) -> NoReturn:
        _needs_rows()


class OfOneFamily(Coefficients):
    part: Part

    def families_at(self, rows: Settings) -> "list[tuple[OfOneFamily, Array]]":
        return [(self, np.ones(rows.shape))]

    @abstractmethod
    def nodes_at(self, *rows: Settings) -> Nodes:
        """The family's parameters at each row. With several sets of rows, those of one after another."""

    @abstractmethod
    def shared_table(self, rows: Settings) -> tuple[Theta, Array]:
        """For rows of one group: their parameters at nodes that are the same in every call, and the weights."""


def named(
    coefficients: Mapping[str, Callable[[], Law]], others: Mapping[str, Callable[[], Law]]
) -> Mapping[str, Callable[[], Law]]:
    """A column that has the name of a parameter keeps it."""
    return {
        **coefficients,
        **{f"residual_{name}" if name in coefficients else name: law for name, law in others.items()},
    }


@dataclass(frozen=True, eq=False, repr=False)
class NodeCoefficients(OfOneFamily):
    part: Part
    names: Sequence[str]
    cloud: Cloud
    shape: Shape

    def located(self, rows: Settings) -> Located:
        return Located(
            rows.matrix.T, rows.codes, None if rows.variance is None else np.log(rows.variance).reshape(-1) / 2
        )

    def nodes_at(self, *rows: Settings) -> Nodes:
        return self.cloud.nodes(rows[0].shape, *map(self.located, rows))

    def shared_table(self, rows: Settings) -> tuple[Theta, Array]:
        cloud = self.cloud.thinned(4)
        if cloud.weights is None:
            points, weights = (
                normal_points(SHARED_NODES, cloud.centre.shape[1]),
                np.full(SHARED_NODES, 1 / SHARED_NODES),
            )
        else:
            weights = cloud.padded_weights(rows.codes[:1])[0]
            points = cloud.points_of(rows.codes[:1], len(weights))
        return cloud.theta(self.located(rows), slice(None), points), weights

    def _of_family(self, family: Family, rows: Settings) -> "RowPopulation":
        rows_of = _RowsOf(self.cloud, self.located(rows), rows.shape)
        if isinstance(family, Tapered):  # short of the taper, the plain family has closed forms
            mean, sd = rows_of.means_and_sds
            family = family if np.any(mean[family.place] + 4 * sd[family.place] > mean[-1]) else family.inner
        nodes = self.cloud.nodes(rows.shape, rows_of.located)
        return RowPopulation(family, nodes, rows.sizes, rows_of=rows_of, has_moments=self.part.has_moments)

    def at(self, rows: Settings) -> Population:
        part = self.part
        if not part.power:
            return self._of_family(part.family, rows)
        of_roots = replace(part, scale=None) if part.scale else replace(part, model=family_named("Normal")())
        roots = self._of_family(of_roots.family, rows)
        return SquaredPopulation(part.family, roots.nodes, roots=roots, power=part.power)

    def _along(self, term: int | None) -> "RowPopulation":
        """At the row that picks out one coefficient in every group, or else at the centre of the data."""
        groups, row = floats(np.arange(len(self.cloud.origin))), np.eye(len(self.names))[term or 0]
        terms = np.broadcast_to(row + self.cloud.origin * (term is None), self.cloud.origin.shape).T
        return self._of_family(self.part.family, Settings(terms.reshape(-1, *self.shape), groups.reshape(self.shape)))

    def _coefficient(self, term: int) -> Law:
        return self._along(term).law_of_parameter(0, "identity")

    def _at_centre(self, name: str) -> Law:
        return self._along(None).parameter(name)

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        own = {name: partial(self._coefficient, term) for term, name in enumerate(self.names)}
        _, *spreads = self.part.family.links
        spreads += ["sd", "variance"] if self.part.has_sd and self.part.link == "identity" else []
        return named(own, {name: partial(self._at_centre, name) for name in spreads})

    def means(self) -> Array:
        means = self.cloud.means[:, : len(self.names)].copy()
        means[:, 0] -= np.sum(means * self.cloud.origin, axis=1)
        return means.reshape(*self.shape, -1)


class _RowsOf:
    """The rows behind a population. Not a dataclass: map_arrays would slice them as if they were groups."""

    def __init__(self, cloud: Cloud, located: Located, shape: Shape) -> None:
        self.cloud, self.located, self.shape = cloud, located, shape

    @cached_property
    def means_and_sds(self) -> Pair:
        return self.cloud.means_and_sds(self.located)


@dataclass(frozen=True, eq=False, kw_only=True)
class RowPopulation(NodePopulation):
    """It takes the short cuts that a linear predictor allows."""

    rows_of: _RowsOf
    has_moments: bool

    @property
    def _moment_order(self) -> float:
        return np.inf if self.has_moments else super()._moment_order

    def _own(self, by_row: Array) -> Array:
        places = self.nodes.places
        return floats(by_row[..., np.nan_to_num(places).astype(np.intp)] + 0 * places)

    @cached_property
    def _for_values(self) -> Nodes:
        mean, sd = (list(self._own(each)) for each in self.rows_of.means_and_sds)
        doubt = floats(0)
        for place in range(len(mean)):
            (low, narrow), (high, wide) = (
                self.family.law(
                    [*mean[:place], mean[place] + step, *mean[place + 1 :]], self._size
                ).rough_location_scale()
                for step in (-sd[place], sd[place])
            )
            doubt = doubt + np.abs(high - low) / (narrow + wide) + np.abs(np.log(wide / narrow)) / 2
        rows, places = self.rows_of, self.nodes.places
        worst, is_live = np.zeros(len(rows.located.groups)), ~np.isnan(places)
        np.fmax.at(worst, places[is_live].astype(np.intp), np.broadcast_to(doubt, places.shape)[is_live])
        by = np.select([worst <= most for most in THINNINGS.values()], list(THINNINGS), 1)
        return RowNodes(places, ThinnedComponents(rows.cloud, rows.located, by))

    def law_of_parameter(self, place: int, link: str) -> Law:
        if self.rows_of.cloud.weights is not None:
            return self.nodes.law_of(lambda theta: theta[place], link)
        law = Normal(*(self._own(each[place]) for each in self.rows_of.means_and_sds))
        return Expit(law) if link == "logit" else in_own_units(law, link, highest_order=np.inf)

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        links, derived = enumerate(self.family.links.items()), self.family.derived()
        own = {name: partial(self.law_of_parameter, j, link) for j, (name, link) in links if name not in derived}
        return {**super().parameters(), **own}


@dataclass(frozen=True, eq=False, repr=False)
class AveragedCoefficients(Coefficients):
    """Of several families. The coefficients are those of the families on the heaviest one's scale."""

    parts: tuple[OfOneFamily, ...]
    weights: tuple[Array, ...]  # for each group
    heaviest: Part

    def families_at(self, rows: Settings) -> list[tuple[OfOneFamily, Array]]:
        weights = (each.reshape(-1)[rows.codes].reshape(rows.shape) for each in self.weights)
        return list(zip(self.parts, weights, strict=True))

    def at(self, rows: Settings) -> Population:
        return MixedPopulation.of([(own.at(rows), weight) for own, weight in self.families_at(rows)])

    @cached_property
    def _on_one_scale(self) -> list[tuple[OfOneFamily, Array]]:
        alike = [each for each in zip(self.parts, self.weights, strict=True) if each[0].part.link == self.heaviest.link]
        total = sum(weight for _, weight in alike)
        return [(each, weight / total) for each, weight in alike]

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        return MixedPopulation(*zip(*self._on_one_scale, strict=True)).parameters()

    def means(self) -> Array:
        weighted = ((each.means(), weight[..., None]) for each, weight in self._on_one_scale)
        return floats(sum(np.where(weight == 0, 0, weight * means) for means, weight in weighted))
