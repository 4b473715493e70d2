"""The exact posterior of a regression with normal errors under the flat prior, which is least squares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Pair, floats
from predecide.core.errors import InputError
from predecide.distributions.fractions.requirements import CoverageRequirement
from predecide.distributions.law import Law
from predecide.distributions.transformed import Root
from predecide.inference.family import Theta
from predecide.inference.importance import normal_points
from predecide.inference.node_population import NodePopulation
from predecide.inference.nodes import Nodes
from predecide.inference.population import Population
from predecide.models.families.normal_population import AS_GOOD_AS_KNOWN, NormalPopulation
from predecide.models.linear.bounded import Bounded
from predecide.models.linear.least_squares import LeastSquares
from predecide.models.regression.parts import SCALES, Part, in_own_units
from predecide.models.regression.posteriors import OfOneFamily, Settings, named
from predecide.numerics.triangular import column_lengths

NODES, MOST_ROWS = 2**13, 2000  # for the few questions that have no closed form


@dataclass(frozen=True, eq=False, repr=False)
class RegressionPopulation(OfOneFamily):
    solution: LeastSquares
    names: Sequence[str]
    part: Part

    @property
    def scale(self) -> str | None:
        """On which the values are normal, unless it is their own."""
        return None if self.part.link == "identity" else self.part.link

    def normal(self, mean: Array, leverage: Array, rows: Settings | None = None) -> NormalPopulation:
        """With a mean whose variance is `leverage` times σ²: at these rows, or else one for each group."""
        scale, df, stretch = self.solution.scale, self.solution.df, floats(1)
        if rows is not None:
            stretch = stretch if rows.variance is None else rows.variance
            if scale.ndim:
                scale, df = (each[rows.codes].reshape(rows.shape) for each in (scale, df))
        n = np.minimum(stretch / leverage, AS_GOOD_AS_KNOWN)
        return NormalPopulation(mean, n, scale * np.sqrt(stretch), df if self.solution.sd is None else None)

    def codes_of(self, rows: Settings) -> Index | None:
        return rows.codes if self.solution.n.ndim else None

    def on_own_scale(self, rows: Settings) -> NormalPopulation:
        fitted, leverage = self.solution.at(rows.matrix, self.codes_of(rows))
        return self.normal(fitted.reshape(rows.shape), leverage.reshape(rows.shape), rows)

    def at(self, rows: Settings) -> Population:
        normal = self.on_own_scale(rows)
        return normal if self.scale is None else RescaledNormal(normal, self.part)

    def nodes_at(self, *rows: Settings) -> Nodes:
        own = self.solution.take(rows[0].codes) if self.solution.n.ndim else self.solution
        whitened = np.stack([own.whitened(each.matrix) for each in rows], axis=-1)
        triangle = np.linalg.qr(np.nan_to_num(whitened), mode="r")
        return _nodes(list(map(self.on_own_scale, rows)), np.reshape(own.scale, (-1, 1, 1)) * triangle)

    def shared_table(self, rows: Settings) -> tuple[Theta, Array]:
        own = self.solution.take(rows.codes) if self.solution.n.ndim else self.solution
        loadings = np.reshape(own.scale, (-1, 1)) * own.whitened(rows.matrix)
        return _nodes([self.on_own_scale(rows)], loadings[..., None]).table(np.arange(len(loadings)))[0], np.full(
            NODES, 1 / NODES
        )

    def coefficient(self, place: int) -> Law:
        solution = self.solution
        spread = column_lengths(solution.whitened(np.eye(solution.width)[place])[..., None])[..., 0]
        unit = replace(self.normal(floats(0), floats(1)), scale=self.solution.scale * spread)
        return unit.around(self.solution.coefficients[..., place, 0], floats(1))

    def variance(self) -> Law:
        return self.normal(floats(0), floats(1)).variance()

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        spread: dict[str, Callable[[], Law]] = {"sd": lambda: Root(self.variance()), "variance": self.variance}
        spread |= {f"{self.scale}_sd": spread["sd"]} if self.scale else {}
        return named({name: partial(self.coefficient, place) for place, name in enumerate(self.names)}, spread)

    def means(self) -> Array:
        return self.solution.coefficients[..., 0]


def _nodes(normals: Sequence[NormalPopulation], loadings: Array) -> Nodes:
    """Of the mean and the log sd of each. `loadings` is rows × normal coordinates × populations, at the usual σ."""
    shape, df = normals[0].mean.shape, normals[0].df
    if len(loadings) > MOST_ROWS:
        raise InputError(f"This has no closed form, and takes at most {MOST_ROWS:,} rows at a time.")
    score, *points = normal_points(NODES, 1 + loadings.shape[1])
    stretch = np.ones((NODES, 1))
    if df is not None:
        distinct, places = np.unique(df.reshape(-1), return_inverse=True)
        stretch = np.sqrt(distinct / special.chdtri(distinct, special.ndtr(score[:, None])))[:, places]
    theta = []
    for place, normal in enumerate(normals):
        theta.append(normal.mean.reshape(-1) + stretch * (floats(points).T @ loadings[..., place].T))
        theta += [] if df is None else [np.log(stretch * normal.scale.reshape(-1))]
    entries = np.arange(len(loadings)).reshape(shape) + 0 * normals[0].mean
    return Nodes.of_table(entries, theta, np.full((NODES, len(loadings)), 1 / NODES))


@dataclass(frozen=True, eq=False)
class RescaledNormal(Population):
    """Values whose logs or roots are normal. Totals and means have no closed form, and come from nodes."""

    normal: NormalPopulation
    part: Part

    def _law(self, law: Law) -> Law:
        return in_own_units(law, self.part.link, highest_order=np.inf if self.normal.df is None else 0)

    def _general(self) -> Population:
        normal = self.normal
        return NodePopulation(self.part.family, _nodes([normal], (normal.scale / np.sqrt(normal.n)).reshape(-1, 1, 1)))

    def predictive(self) -> Law:
        return self._law(self.normal.predictive())

    def total(self, m: Array) -> Law:
        return self.predictive() if m.ndim == 0 and m == 1 else self._general().total(m)

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        inner, link = self.normal.parameters(), self.part.link
        general = {name: partial(lambda name: self._general().parameter(name), name) for name in ("mean", "sd")}
        own = {f"{link}_{name}": inner[name] for name in ("mean", "sd")}
        return {"median": lambda: self._law(inner["mean"]()), **own, **general}

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        if any(limit is not None and np.any(limit <= 0) for limit in (above, below)):
            return self._general().fraction(above, below)
        scale = SCALES[self.part.link]
        return self.normal.fraction(*(None if limit is None else scale.apply(limit) for limit in (above, below)))

    def at_ranks(self, first: Array, second: Array) -> Law:
        return in_own_units(self.normal.at_ranks(first, second), self.part.link, highest_order=np.inf)

    def percentile(self, requirement: CoverageRequirement) -> Law:
        return self._law(self.normal.percentile(requirement))

    def interval(self, requirement: CoverageRequirement, level: Array, side: str) -> Pair:
        low, high = map(SCALES[self.part.link].invert, self.normal.interval(requirement, level, side))
        return low, high


@dataclass(frozen=True, eq=False, repr=False)
class BoundedPopulation(RegressionPopulation):
    bounded: Bounded

    def coefficient(self, place: int) -> Law:
        return self.bounded.coefficient(place)

    def variance(self) -> Law:
        return self.bounded.variance()
