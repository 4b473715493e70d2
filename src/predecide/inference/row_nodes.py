"""The posterior of a regression's coefficients as nodes, and the nodes that it gives each row's parameters.

All groups share one set of standard points, and a row's parameters are linear in them. They are worked out for a few
rows at a time, so that memory grows with rows times terms.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, Shape, floats
from predecide.distributions.numerical.averaged import WeightedComponents, by_entry
from predecide.distributions.numerical.quantile_table import QuantileTable
from predecide.inference import importance
from predecide.inference.family import Theta
from predecide.inference.laplace import Funnel
from predecide.inference.nodes import Nodes
from predecide.numerics.ragged import RaggedIndex, in_proportion
from predecide.numerics.threads import blocks, in_threads

CELLS = 2**16
REACH, MOST_RIPPLE = 6, 0.25  # in cells of a table of quantiles
SMOOTHER = np.linalg.pinv(np.vander(np.arange(-REACH, REACH + 1.0), 4))[-1]  # Savitzky and Golay's
RESAMPLED = 2**14  # draws, which is more than the effective number of the nodes that they replace
MOST_KURTOSIS = 1.0  # in excess, for each coefficient


class Located(NamedTuple):
    """Rows at which a family's parameters are wanted."""

    terms: Array  # (terms, rows)
    groups: Index
    offset: Array | None  # of the second parameter


@dataclass(frozen=True, eq=False)
class Cloud:
    """Each group's coefficients are centre + factor @ points. With no `weights` they are normal."""

    spans: list[slice]  # as in `laplace.Target`
    moved: int
    centre: Array  # (groups, coefficients); nan for a group that has no posterior
    factor: Array
    origin: Array  # (groups, terms): the coefficients are of the terms less this, times the first term
    weights: list[Array] | None
    funnel: Funnel | None = None  # by which those are then stretched
    own_points: Mapping[int, Array] = field(default_factory=dict)  # of the few groups that the shared ones do not suit
    thinning: int = 1

    @property
    def width(self) -> int:
        """Of the parameters of one row."""
        return len(self.spans)

    @cached_property
    def sizes(self) -> Index:
        return np.array([len(each) for each in self.weights or ()], dtype=np.intp)

    @cached_property
    def points(self) -> Array:
        dimension = self.centre.shape[1]
        return importance.student_points(max(self.sizes.max(), importance.usual_size(dimension)), dimension)[0]

    def points_of(self, groups: Index, size: int) -> Array:
        """The first so many points: one set for all these groups if that will do, or else a set for each."""
        shared, distinct = self.points[:, :size], np.unique(groups).tolist() if self.own_points else []
        if self.own_points.keys().isdisjoint(distinct):
            return shared
        sets = np.tile(shared, (len(distinct), 1, 1))
        for points, group in zip(sets, distinct, strict=True):
            own = self.own_points.get(group, shared)[:, :size]
            points[:, : own.shape[1]] = own
        return floats(sets[0] if len(sets) == 1 else sets[np.searchsorted(distinct, groups)])

    def padded_weights(self, groups: Index) -> Array:
        assert self.weights is not None
        distinct, places = np.unique(groups, return_inverse=True)
        table = np.zeros((len(distinct), max(self.sizes[distinct].max(initial=0), 1)))
        for line, group in zip(table, distinct, strict=True):
            line[: self.sizes[group]] = self.weights[group]
        table /= table.sum(axis=1, keepdims=True)
        return np.broadcast_to(table, (len(groups), table.shape[1])) if len(distinct) == 1 else table[places]

    def _in_blocks(self) -> Iterator[tuple[Index, Array, Array]]:
        """Groups that have the same points, with those and their weights."""
        own = np.array(list(self.own_points), dtype=np.intp)
        live = np.setdiff1d(np.flatnonzero(self.sizes), own)
        shared = (live[block] for block in blocks(len(live), max(1, 2**20 // self.points.size)))
        for some in filter(len, [*shared, *own[:, None]]):
            weights = self.padded_weights(some)
            yield some, self.points_of(some, weights.shape[1]), weights

    @cached_property
    def moments(self) -> Pair:
        """Of the standard points under each group's weights: the mean, and a root of the covariance."""
        count, dimension = self.centre.shape
        mean, root = np.zeros((count, dimension)), np.tile(np.eye(dimension), (count, 1, 1))
        for some, points, weights in self._in_blocks():
            mean[some], covariance = importance.moments(points, weights)
            root[some] = np.linalg.cholesky(covariance)
        return mean, root

    @cached_property
    def as_normal(self) -> "Cloud":
        """With the same mean and covariance."""
        if self.weights is None:
            return self
        mean, root = self.moments
        centre = self.centre + (self.factor @ mean[..., None])[..., 0]
        return replace(self, centre=centre, factor=self.factor @ root, weights=None)

    @cached_property
    def _has_long_tails(self) -> Mask:
        """Where Mardia's kurtosis is well above the normal one. A few nodes far out then decide the covariance."""
        found, (mean, root), dimension = np.zeros(len(self.centre), dtype=bool), self.moments, self.centre.shape[1]
        for some, points, weights in self._in_blocks():
            whitened = np.linalg.inv(root[some]) @ (points - mean[some, :, None])
            kurtosis = np.sum(weights * np.sum(whitened**2, axis=1) ** 2, axis=1)
            found[some] = kurtosis - dimension * (dimension + 2) > MOST_KURTOSIS * dimension
        found[list(self.own_points)] = True
        return found

    @cached_property
    def _resampled(self) -> "Cloud":
        """A posterior with long tails may have very many nodes, most of them nearly weightless. Fewer then serve."""
        assert self.weights is not None
        weights, points = list(self.weights), dict(self.own_points)
        crowded = self.sizes > RESAMPLED
        if not (crowded.any() and np.any(crowded := crowded & self._has_long_tails)):
            return self
        for group in np.flatnonzero(crowded).tolist():
            alone = np.array([group])
            own, shares = self.points_of(alone, self.sizes[group]), self.padded_weights(alone)
            order = np.argsort(own[-1])  # which stratifies the draws by the spread
            [drawn] = in_proportion(shares[:, order], (np.arange(RESAMPLED) + 0.5) / RESAMPLED)
            kept, copies = np.unique(order[drawn], return_counts=True)
            points[group], weights[group] = own[:, kept], floats(copies)
        return replace(self, weights=weights, own_points=points)

    def thinned(self, by: int) -> "Cloud":
        """Only the first of the nodes, stretched to the mean and covariance of all unless the tails are long."""
        if self.weights is None:
            return replace(self, thinning=by)
        if self._resampled is not self:
            return self._resampled.thinned(by)
        if by == 1:
            return self
        kept: dict[int, Cloud] = vars(self).setdefault("_thinned", {})
        if by not in kept:
            fewest = 2 ** max(8, (16 * self.centre.shape[1]).bit_length())
            sizes = np.where(is_long := self._has_long_tails, self.sizes // 4, self.sizes // by)
            sizes = np.maximum(sizes, np.where(is_long, 2**10, fewest))
            some = replace(self, weights=[each[:size] for each, size in zip(self.weights, sizes, strict=True)])
            mean, root = some.moments
            factor = np.where(is_long[:, None, None], self.factor, self.as_normal.factor @ np.linalg.inv(root))
            centre = np.where(is_long[:, None], self.centre, self.as_normal.centre - (factor @ mean[..., None])[..., 0])
            kept[by] = replace(some, centre=centre, factor=factor)
        return kept[by]

    def _centred(self, rows: Located, which: Index | slice) -> Array:
        terms, origin = rows.terms[:, which], self.origin if len(self.origin) == 1 else self.origin[rows.groups[which]]
        return floats(terms - (origin.T if np.all(terms[0] == 1) else origin.T * terms[0])).T

    def linear(self, rows: Located, which: Index | slice) -> list[Pair]:
        """For each of the family's parameters at these rows: its centre, and its loadings on the standard points."""
        groups, terms, found = rows.groups[which], self._centred(rows, which), []
        is_one = len(groups) > 0 and groups.min() == groups.max()
        own = groups[:1] if is_one else groups
        for j, span in enumerate(self.spans):
            centre, factor = self.centre[own, span], self.factor[own, span]
            if j >= self.moved:
                found.append((centre[:, 0], factor[:, 0]))
            elif is_one:
                found.append((terms @ centre[0], (factor[0].T @ terms.T).T))
            else:
                found.append((np.einsum("ri,ri->r", terms, centre), np.einsum("ri,rij->rj", terms, factor)))
        if rows.offset is not None:
            found[1] = found[1][0] + rows.offset[which], found[1][1]
        return found

    def theta(self, rows: Located, which: Index | slice, points: Array) -> list[Array]:
        """The family's parameters at these rows and standard points."""
        plain = self.linear(rows if self.funnel is None else rows._replace(offset=None), which)
        theta = [
            centre[:, None] + (loadings @ points if points.ndim == 2 else (loadings[:, None] @ points)[:, 0])
            for centre, loadings in plain
        ]
        if self.funnel is None:
            return theta
        (first, spread, *rest), groups = theta, rows.groups[which]
        anchor, power = (each[groups[: len(spread)], None] for each in self.funnel)
        level = np.sum(self._centred(rows, which) * anchor[:, 0, :-1], axis=1, keepdims=True)
        first = level + (first - level) * np.exp(power * (spread - anchor[..., -1]))
        return [first, spread if rows.offset is None else spread + rows.offset[which, None], *rest]

    @cached_property
    def means(self) -> Array:
        """Of the coefficients."""
        if self.funnel is None:
            return self.as_normal.centre
        found = self.centre.copy()
        for some, points, weights in self._in_blocks():
            nodes = self.centre[some, None] + points.T @ self.factor[some].mT
            found[some] = np.nansum(weights[..., None] * self.funnel.stretched(nodes, some)[0], axis=1)
        return found

    def means_and_sds(self, rows: Located) -> Pair:
        """Of each parameter at each row; only roughly, if there is a funnel."""
        found = np.empty((2, self.width, len(rows.groups)))
        for block in blocks(len(rows.groups), max(CELLS // 2 // self.centre.shape[1], 64)):
            for j, (centre, loadings) in enumerate(self.as_normal.linear(rows, block)):
                found[0, j, block], found[1, j, block] = centre, np.sqrt(np.einsum("ri,ri->r", loadings, loadings))
        return found[0], found[1]

    def nodes(self, shape: Shape, *rows: Located) -> "RowNodes":
        """With several sets of rows, which pair off, each node has the parameters of one set after another."""
        places = np.arange(len(rows[0].groups)) + 0 * self.centre[rows[0].groups, 0]
        return RowNodes(places.reshape(shape), RowComponents(self, rows))


def _mean(values: Array, weights: Array) -> Array:
    """Along the last axis. A value that has no weight need not be finite."""
    found = np.vecdot(np.broadcast_to(values, weights.shape), weights)
    return floats(np.sum(values * weights, axis=-1, where=weights > 0) if np.isnan(found).any() else found)


class RowComponents(WeightedComponents):
    def __init__(self, cloud: Cloud, rows: Sequence[Located]) -> None:
        self.cloud, self.rows, self.curves = cloud, rows, {}
        if cloud.weights is None:
            dimension = min(cloud.width * len(rows), cloud.centre.shape[1])
            size = max(2 * importance.usual_size(dimension) // cloud.thinning, 32 * dimension)
            points = importance.normal_points(size, dimension)
            points = points - points.mean(axis=1, keepdims=True)
            self.points = floats(np.linalg.solve(np.linalg.cholesky(points @ points.T / size), points))
        else:
            self.points = cloud.points[:, : cloud.sizes.max()]
        self.runs = RaggedIndex(np.full(len(rows[0].groups), self.points.shape[1]))

    def table(self, which: Index) -> tuple[Theta, Array]:
        """A row of nodes for each of these entries, and their weights."""
        if self.cloud.weights is not None:
            weights = self.cloud.padded_weights(self.rows[0].groups[which])
            points = self.cloud.points_of(self.rows[0].groups[which], weights.shape[1])
            return [each for rows in self.rows for each in self.cloud.theta(rows, which, points)], weights
        # A few normal coordinates serve for any number of coefficients.
        linear = [each for rows in self.rows for each in self.cloud.linear(rows, which)]
        stacked = np.stack([np.broadcast_to(each, (len(which), each.shape[1])) for _, each in linear], axis=-1)
        triangle = floats(np.linalg.qr(stacked, mode="r"))
        theta = [centre[:, None] + triangle[..., j] @ self.points for j, (centre, _) in enumerate(linear)]
        return theta, np.broadcast_to(1 / self.points.shape[1], theta[0].shape)

    def _blocks(self, count: int) -> list[slice]:
        return blocks(count, max(1, CELLS // self.points.shape[1]))

    def _alike(self, which: Index) -> list[Index]:
        """Places among these entries, in blocks that have as many nodes each, so that none is padded."""
        sizes = self.runs.lengths[which] if self.cloud.weights is None else self.cloud.sizes[self.rows[0].groups[which]]
        alike = ((np.flatnonzero(sizes == size), max(size, 1)) for size in np.unique(sizes).tolist())
        return [own[block] for own, size in alike for block in blocks(len(own), max(1, CELLS // size))]

    def average(self, figure: Callable[..., Any], entries: Array, *arguments: Array, shape: Shape = ()) -> Array:
        def averaged(which: Index, *flat: Array) -> Array:
            def of_block(block: Index) -> Array:
                theta, weights = self.table(which[block])
                found = figure(theta, *(values[block, None] for values in flat))
                return floats([_mean(each, weights) for each in found]).T if shape else _mean(found, weights)

            found = np.empty((len(which), *shape))
            if places := self._alike(which):
                found[np.concatenate(places)] = np.concatenate(in_threads(of_block, places))
            return found

        return by_entry(averaged, entries, *arguments)

    def _by_block(self, entries: Index) -> Iterator[tuple[Index, Index, Theta, Array]]:
        """Places in a flat list of entries, with their lines in a table of nodes."""
        order = np.argsort(entries, kind="stable")
        distinct, starts = np.unique(entries[order], return_index=True)
        starts = np.append(starts, len(order))
        for block in self._blocks(len(distinct)):
            places = order[starts[block.start] : starts[min(block.stop, len(distinct))]]
            yield places, np.searchsorted(distinct[block], entries[places]), *self.table(distinct[block])

    def parts_at(self, nodes: Index) -> Any:
        entries, ranks = np.divmod(np.ravel(nodes), self.points.shape[1])
        found = np.empty((self.cloud.width * len(self.rows), len(ranks)))
        for places, lines, theta, weights in self._by_block(entries):
            at = lines, np.minimum(ranks[places], weights.shape[1] - 1)
            found[:, places] = [np.broadcast_to(each, weights.shape)[at] for each in theta]
        return tuple(found.reshape(len(found), *np.shape(nodes)))

    def chosen(self, rng: np.random.Generator, entries: Index) -> Index:
        flat, luck = entries.ravel(), rng.random(entries.size)
        ranks = np.empty(len(flat), dtype=np.intp)
        for places, lines, _, weights in self._by_block(flat):
            ranks[places] = in_proportion(weights, luck[places], lines)
        return np.asarray(entries * self.points.shape[1] + ranks.reshape(entries.shape))

    @cached_property
    def weights(self) -> Array:  # type: ignore[override]
        """Those of every row at once, for the few methods that cannot work in blocks."""
        weights = self.table(np.arange(len(self.runs)))[1]
        return np.pad(weights, ((0, 0), (0, self.points.shape[1] - weights.shape[1]))).ravel()


class ThinnedComponents(RowComponents):
    """Each row's averages take only as many nodes as it needs: one in `by`."""

    def __init__(self, cloud: Cloud, rows: Located, by: Index) -> None:
        levels = np.unique(by).tolist() or [1]
        super().__init__(cloud.thinned(levels[0]), [rows])
        self.by, self.lighter = by, {level: RowComponents(cloud.thinned(level), [rows]) for level in levels[1:]}

    def average(self, figure: Callable[..., Any], entries: Array, *arguments: Array, shape: Shape = ()) -> Array:
        by = self.by[np.nan_to_num(entries).astype(np.intp)]
        found = super().average(
            figure, np.where(np.isin(by, list(self.lighter)), np.nan, entries), *arguments, shape=shape
        )
        for level, components in self.lighter.items():
            own = components.average(figure, np.where(by == level, entries, np.nan), *arguments, shape=shape)
            found = np.where(by == level, own, found)
        return found


@dataclass(frozen=True, eq=False)
class RowNodes(Nodes):
    components: RowComponents

    def table(self, which: Index) -> tuple[Theta, Array]:
        return self.components.table(which)

    def tabulated(self, *arguments: Any, **options: Any) -> QuantileTable:
        """Nodes in many dimensions leave a ripple in the quantiles, which a local cubic takes out."""
        table = super().tabulated(*arguments, **options)
        knots = table.knots.values
        rises = np.diff(knots, axis=1)
        most = MOST_RIPPLE * np.minimum(rises[:, REACH - 1 : -REACH], rises[:, REACH : 1 - REACH])
        windows = np.lib.stride_tricks.sliding_window_view(knots, len(SMOOTHER), axis=1)
        knots[:, REACH:-REACH] += np.clip(windows @ SMOOTHER - knots[:, REACH:-REACH], -most, most)
        return table

    def typical(self, which: Index) -> Theta:
        own = self.components
        return [mean[which] for rows in own.rows for mean in own.cloud.means_and_sds(rows)[0]]
