"""Normal values with up to three grouping terms. Given the variances, all else is in closed form.

The term with most groups is integrated out group by group, so its cost does not grow with their number: groups of one
size enter through one matrix of products. The other terms join the covariates as indicators with a ridge penalty, as
in Henderson's mixed-model equations.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from predecide.core.arrays import Array, Index, Real, any_of, floats, ranks_among_equals
from predecide.core.errors import InputError
from predecide.data.labels import a_row_of_each
from predecide.data.summaries.scatter import Scatter
from predecide.data.summaries.summary import Moments, Pooling
from predecide.inference.family import Family
from predecide.inference.importance import Proposal
from predecide.models.pooled.hierarchy import (
    NEW,
    NO_SPREAD_WITHIN,
    SETTLED,
    Effects,
    Hierarchy,
    Layout,
    Targets,
    compact,
    estimate_scale,
    measurement_scale,
    too_few_groups,
)
from predecide.models.pooled.shared import Shared, SpreadPrior, shared_nodes
from predecide.models.pooled.strays import Sites, Strays, find_strays
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.threads import blocks
from predecide.numerics.triangular import diagonal, squared_lengths

CELLS = 2**18
BINS = 32  # each a third of the posterior sd of a log sd wide
MOST_COLUMNS = 500  # coefficients, and groups of the smaller terms
WIDEST_LOG_RATIO = 25.0  # of two sds


@dataclass(frozen=True, eq=False)
class NormalEffects(Effects):
    mean: Array
    sd: Array
    loadings: Array | None = None  # targets × nodes × coefficients: the part of the sd that the targets share

    def first(self, nodes: Index, z: Array) -> Array:
        return floats(self.mean[:, nodes] + self.sd[:, nodes] * z)

    def draws(self, nodes: Index, z: Array, rng: np.random.Generator) -> Array:
        assert self.loadings is not None
        own = np.sqrt(np.maximum(self.sd**2 - squared_lengths(self.loadings), 0))
        common = sum(each[:, nodes] * rng.standard_normal(len(nodes)) for each in np.moveaxis(self.loadings, -1, 0))
        return floats(self.mean[:, nodes] + own[:, nodes] * z + common)

    def binned(self, noise: Array) -> Array:
        """The mean, the sd, the sd of `noise` and the weight, as targets × bins of nodes with a like total sd."""
        weights, count = np.broadcast_to(self.weights, self.mean.shape), len(self.mean)

        def scores(values: Array) -> Array:
            gaps = values - np.sum(weights * values, axis=1, keepdims=True)
            return floats(np.nan_to_num(gaps / np.sqrt(np.sum(weights * gaps**2, axis=1, keepdims=True))))

        width = np.clip(3 * scores(np.log(np.hypot(self.sd, noise))) + BINS / 3, 0, BINS - 1).astype(np.intp)
        bins = (np.arange(count)[:, None] * BINS + width) * 2 + (scores(self.mean) > 0)

        def totals(values: Real) -> Array:
            return floats(np.bincount(bins.ravel(), (weights * values).ravel(), 2 * BINS * count)).reshape(count, -1)

        total, first = totals(1), self.mean[:, :1]
        mean = totals(self.mean - first) / total
        doubt = totals(self.sd**2 + (self.mean - first - mean.ravel()[bins]) ** 2)
        return floats([first + mean, np.sqrt(doubt / total), np.sqrt(totals(noise**2) / total), total])


def products_by(columns: Array, codes: Index, size: int) -> Array:
    """For each code, the sums of products of the columns, which lie along the last axis, over its entries."""
    if size == 1:
        return floats(columns @ columns.T)[None]
    found, order = np.zeros((size, len(columns), len(columns))), np.argsort(codes, kind="stable")
    for table in RaggedIndex(np.bincount(codes)).tables():
        if table.size:
            stack = np.moveaxis(columns[:, order[table]], 0, 1)
            found[codes[order[table[:, 0]]]] = stack @ stack.mT
    return found


class LinearHierarchy(Hierarchy):
    """Its columns are the indicators of the smaller terms, the covariates, and last the values.

    The sd within groups may be `known`. Estimates come with their `errors`, each being worth 1 / se² values of sd 1.
    """

    def __init__(
        self,
        family: Family,
        layout: Layout,
        between_sd: float | None,
        known: float | None = None,
        errors: Array | None = None,
    ) -> None:
        self.family, self.known, entries = family, known if errors is None else 1.0, layout.summary
        self.studies, self.is_estimate = layout.studies, errors is not None
        weights = entries.n if errors is None else np.where(entries.n > 0, errors**-2.0, 0)
        is_present = entries.n > 0 if entries.n.ndim else None
        self.levels, counts = zip(*(compact(codes, is_present) for codes in layout.groups), strict=True)
        self.major = int(np.argmax(counts))
        self.minor = [term for term in range(len(counts)) if term != self.major]
        kept = slice(None) if is_present is None or is_present.all() else np.flatnonzero(is_present)
        codes = [
            each[kept] if len(levels) == count + 2 else levels[each[kept]]
            for levels, count, each in zip(self.levels, counts, layout.groups, strict=True)
        ]
        study = layout.study[kept]
        self.study_of = [study[a_row_of_each(each, count)] for each, count in zip(codes, counts, strict=True)]
        self.study = self.study_of[self.major]
        self.group_counts = floats(np.min([np.bincount(each, minlength=self.studies) for each in self.study_of], 0))
        self.problems = dict(too_few_groups(self.group_counts, between_sd))
        self.live = np.arange(0)
        if not counts[self.major]:
            return
        values = Moments(weights, entries.mean, entries.scatter).take(kept)
        self._reduce(values, None if layout.x is None else layout.x[kept], study, codes, layout.has_intercept)
        if layout.factor is not None:
            own, squares = slice(self.starts[-1], None), self.within[:, -1, -1].copy()
            self.within[:, own, own] += sum(products_by(each[:, kept], study, self.studies) for each in layout.factor)
            self.within[:, -1, -1] = squares  # which the entries' own scatter has given already
        scales = np.stack([self._scale(values, codes, term) for term in range(len(counts))])
        self.prior = SpreadPrior(scales if between_sd is None else np.full(scales.shape, between_sd), is_cauchy=True)
        if self.known is None:
            self.problems[NO_SPREAD_WITHIN] = np.asarray(
                self.within[:, -1, -1] <= 1e-26 * self.n * self.centre[:, -1] ** 2
            )
        self.problems["the values are too large to square; use larger units"] = np.asarray(
            ~np.isfinite(scales).all(axis=0)
        )

    def _reduce(self, values: Moments, x: Array | None, study: Index, codes: list[Index], has_intercept: bool) -> None:
        """To each group's means, and the products of the columns within groups and between groups of each size."""
        group, owner = codes[self.major], self.study_of[self.major]
        self.ranks = {term: ranks_among_equals(self.study_of[term]) for term in self.minor}
        self.starts = np.cumsum([0, *(self.ranks[term].max() + 1 for term in self.minor)])
        self.width = int(self.starts[-1]) + (1 if x is None else x.shape[1]) + 1
        if self.width > MOST_COLUMNS:
            raise InputError(
                f"The coefficients and the groups of all terms but the largest come to {self.width - 1:,}, and the "
                f"limit is {MOST_COLUMNS - 1}. Leave out a term, or fit parts of the data alone with by=."
            )
        weights, first = values.n if values.n.ndim else None, int(self.starts[-1])
        self.by_group = values.pooled(Pooling(len(group), group, len(owner)))
        self.sizes, self.means = self.by_group.n, np.ones((self.width, len(owner)))
        for term, start, stop in zip(self.minor, self.starts, self.starts[1:], strict=False):
            cells = np.bincount(
                self.ranks[term][codes[term]] * len(owner) + group, weights, (stop - start) * len(owner)
            )
            self.means[start:stop] = cells.reshape(-1, len(owner)) / self.sizes
        for place in range(has_intercept, 0 if x is None else x.shape[1]):
            assert x is not None
            column = x[:, place] if weights is None else x[:, place] * weights
            self.means[first + place] = np.bincount(group, column, len(owner)) / self.sizes
        self.means[-1] = self.by_group.mean
        self.within = np.zeros((self.studies, self.width, self.width))
        for block in (
            blocks(len(group), max(256, CELLS // 4 // self.width)) if self.width > 2 or not has_intercept else ()
        ):
            gaps = np.take(self.means, group[block], axis=1)
            gaps[first:-1] -= 1 if x is None else x[block].T
            gaps[-1] -= values.mean[block]
            for term, start in zip(self.minor, self.starts, strict=False):
                gaps[start + self.ranks[term][codes[term][block]], np.arange(gaps.shape[1])] -= 1
            gaps = gaps if weights is None else gaps * np.sqrt(weights[block])
            self.within += products_by(gaps, study[block], self.studies)
        self.within[:, -1, -1] = np.bincount(owner, self.by_group.scatter, self.studies)
        self.n = floats(np.bincount(owner, self.sizes, self.studies))
        self.centre = np.zeros((self.studies, self.width))
        for place in range(first + 1, self.width) if has_intercept else ():
            self.centre[:, place] = np.bincount(owner, self.sizes * self.means[place], self.studies) / self.n
        self.means -= self.centre[owner].T
        classes, inverse = np.unique(owner + 1j * self.sizes, return_inverse=True)
        rank = ranks_among_equals(of_study := classes.real.astype(np.intp))
        shape = self.studies, int(rank.max()) + 1
        cell = (of_study * shape[1] + rank)[inverse]
        self.class_sizes = np.zeros(shape)
        self.class_sizes[of_study, rank] = classes.imag
        self.class_counts = np.bincount(cell, minlength=self.class_sizes.size).reshape(shape)
        self.between = products_by(self.means, cell, self.class_sizes.size).reshape(*shape, -1)

    def _scale(self, values: Moments, codes: list[Index], term: int) -> Array:
        owner = self.study_of[term]
        if self.is_estimate:
            return estimate_scale(self.by_group.mean, 1 / self.sizes)[None]
        into = Pooling(len(codes[term]), codes[term], len(owner))
        found = measurement_scale(self.by_group if term == self.major else values.pooled(into), owner, self.studies)
        return np.maximum(found, 0 if self.known is None else self.known * (found == 0))

    @property
    def scatter(self) -> Scatter:
        """Of the covariates and the values in each study, whatever their groups."""
        own = slice(self.starts[-1], None)
        between = (self.class_sizes[:, None] @ self.between).reshape(self.within.shape)
        products, mean = np.nan_to_num(self.within + between)[:, own, own], np.nan_to_num(self.centre[:, own])
        totals = np.stack(
            [np.bincount(self.study_of[self.major], self.sizes * each, self.studies) for each in self.means[own]]
        )
        shift = totals / np.maximum(self.n, 1)
        return Scatter.of_products(self.n, mean.T + shift, products.T - totals * shift[:, None])

    def solved(self) -> "LinearHierarchy":
        self.live = np.flatnonzero(~any_of(self.problems.values()))
        if not len(self.live):
            return self
        groups, scales = self.class_counts[self.live].sum(axis=1), self.prior.scale[:, self.live]
        df = np.maximum(self.n[self.live] - groups, 1)
        own = [] if self.known else [(np.log(self.within[self.live, -1, -1] / df) / 2, np.sqrt(2 / df))]
        centre, steps = zip(*((np.log(scale / 2), 1 + 0 * scale) for scale in scales), *own, strict=True)
        cost = len(self.live) * max(1, self.width**2 / 256, self.class_sizes.shape[1] / 256)
        size = 2 ** int(np.clip(np.log2(2**20 / cost), 9, 13 if len(centre) < 4 else 14))
        size = min(size, 2**10) if self.group_counts[self.live].min() > 1000 else size  # the posterior is then normal
        shared, is_sound = shared_nodes(self._log_posterior, Proposal.around(floats(centre), floats(steps)), size)
        self.shared = shared._replace(terms=len(self.levels))
        self.settle(is_sound)
        return self

    def _log_sd(self, theta: Array) -> Array:
        return theta[-1] if self.known is None else np.full(theta.shape[1:], np.log(self.known))

    def _factors(self, theta: Array, studies: Index) -> tuple[Array, Array]:
        """Studies × nodes: the Cholesky factor of the weighted products, and the log determinant of the groups."""
        log_ratios = np.clip(theta[: len(self.levels)] - self._log_sd(theta), -WIDEST_LOG_RATIO, WIDEST_LOG_RATIO).mT
        sizes = self.class_sizes[studies, None]
        growth = 1 + sizes * np.exp(2 * log_ratios[self.major])[..., None]
        matrix = ((sizes / growth) @ self.between[studies]).reshape(*growth.shape[:2], self.width, self.width)
        matrix += self.within[studies, None]
        volume = (np.log(growth) @ self.class_counts[studies, :, None].astype(float))[..., 0] / 2
        along = np.einsum("...ii->...i", matrix)
        for term, start, stop in zip(self.minor, self.starts, self.starts[1:], strict=False):
            along[..., start:stop] += np.exp(-2 * log_ratios[term])[..., None]
            volume += (stop - start) * log_ratios[term]
        along *= 1 + 1e-13  # rounding must not leave the matrix indefinite
        along += 1e-290
        return floats(np.linalg.cholesky(matrix)), volume

    def _log_posterior(self, theta: Array, which: Index) -> Array:
        found, studies = np.empty(theta.shape[1:]), self.live[which]
        each = len(which) * max(self.width**2, self.class_sizes.shape[1])
        for block in blocks(theta.shape[1], max(1, CELLS // each)):
            factor, volume = self._factors(theta[:, block], studies)
            pivots, log_sd = diagonal(factor), self._log_sd(theta[:, block]).T
            df = self.n[studies, None] - (self.width - 1 - self.starts[-1])
            misfit = (pivots[..., -1] * np.exp(-log_sd)) ** 2 / 2
            found[block] = (-df * log_sd - volume - np.log(pivots[..., :-1]).sum(axis=-1) - misfit).T
        priors = SpreadPrior(self.prior.scale[:, None], is_cauchy=True)
        return floats(found + priors.log_density(theta[: len(self.levels)], studies).sum(axis=0))

    def max_log_likelihood(self) -> float:
        """Restricted, of one study with one term, up to a constant; nan if the study has a problem."""
        if any_of(self.problems.values()).any():
            return np.nan
        log_ratios = np.linspace(-4, 8, int(np.clip(CELLS // self.width**2, 25, 241)))[:, None]
        factor, volume = self._factors(np.stack([log_ratios, 0 * log_ratios]), np.zeros(1, dtype=np.intp))
        logs = np.log(diagonal(factor))
        return float(np.max(-(self.n - self.width + 1) * logs[..., -1] - volume - logs[..., :-1].sum(axis=-1)))

    @cached_property
    def is_settled(self) -> bool:
        return bool(self.shared.sds().max() < SETTLED)

    def nodes_for(self, targets: int) -> Shared:
        """A wide matrix is factored at fewer nodes."""
        return super().nodes_for(targets).condensed(max(32, 2**23 // self.width**2))

    def _columns(self, targets: Targets, codes: Index) -> Array:
        """Each target as a row of the data would be, with a value of 0."""
        columns, first = np.zeros((len(targets.study), self.width)), self.starts[-1]
        columns[:, first:-1] = 1 if targets.x is None else targets.x
        columns -= columns[:, first, None] * self.centre[targets.study]
        for term, start in zip(self.minor, self.starts, strict=False):
            seen = np.flatnonzero(codes[term] >= 0)
            columns[seen, start + self.ranks[term][codes[term, seen]]] = 1
        return columns

    def _solver(self, theta: Array, which: Index) -> Array:
        """Studies × nodes: the matrix that gives a row's loadings on independent errors, then its fitted value."""
        factor = self._factors(theta[..., which], self.live[which])[0]
        inverse = floats(np.linalg.inv(factor))
        inverse[..., -1, :] *= -factor[..., -1:, -1]
        inverse[..., :-1, :] *= np.exp(self._log_sd(theta[..., which])).T[..., None, None]
        return inverse

    def own_groups(self, targets: Targets) -> Index:
        return np.asarray(self.levels[self.major][targets.groups[self.major]])

    def _find_strays(self, shared: Shared, groups: Index) -> Strays | None:
        study, gaps = self.study[groups], np.empty((len(groups), len(shared.weights)))
        for block, solver in self._solvers(shared, study):
            gaps[block] = -(solver[..., -1, :] @ self.means.T[groups[block], :, None])[..., 0]
        precision = self.sizes[groups, None] * np.exp(-2 * self.by_target(self._log_sd(shared.theta), study))
        between = np.exp(2 * self.by_target(shared.theta[self.major], study))
        sites = Sites(gaps * precision, precision, between, self.by_target(shared.weights, study))
        return find_strays(sites, study, np.ones(len(groups)))

    def _solvers(self, shared: Shared, study: Index) -> Iterator[tuple[slice, Array]]:
        """Blocks of targets in these studies, with the `_solver` of each, or one for all."""
        only = self._solver(shared.theta, np.zeros(1, dtype=np.intp)) if len(self.live) == 1 else None
        for block in blocks(len(study), max(1, CELLS // (len(shared.weights) * self.width ** (1 + (only is None))))):
            if only is None:
                which, entries = np.unique(self.place[study[block]], return_inverse=True)
                yield block, self._solver(shared.theta, which)[entries]
            else:
                yield block, only

    def effects(
        self, targets: Targets, shared: Shared, extra: Array | None = None, *, jointly: bool = False
    ) -> NormalEffects:
        codes = np.stack([levels[each] for levels, each in zip(self.levels, targets.groups, strict=True)])
        group = codes[self.major]
        sizes = np.where(group >= 0, self.sizes[np.maximum(group, 0)], 0)[:, None]
        log_sds = tuple(self.by_target(each, targets.study) for each in shared.theta[: len(codes)])
        log_sd = self.by_target(self._log_sd(shared.theta), targets.study)
        between = np.exp(2 * log_sds[self.major]) + (0 if extra is None else extra[group, None])
        pulled = 1 / (1 + sizes * between * np.exp(-2 * log_sd))
        variance = between * pulled * (group >= NEW)[:, None]
        for term in self.minor:
            variance += np.exp(2 * log_sds[term]) * (codes[term] == NEW)[:, None]
        columns, mean, loadings = self._columns(targets, codes), np.empty(variance.shape), []
        pairs = np.stack([columns, self.means.T[np.maximum(group, 0)]], axis=-1)
        for block, own in self._solvers(shared, targets.study):
            both = (own.reshape(len(own), -1, self.width) @ pairs[block]).reshape(-1, *own.shape[1:3], 2)
            solved = both[..., 0] - (1 - pulled[block, :, None]) * both[..., 1]
            mean[block] = solved[..., -1]
            variance[block] += squared_lengths(solved[..., :-1])
            loadings += [solved[..., :-1]] * jointly
        if self.is_estimate:  # a new study is as precise as the average one
            log_sd = np.log(np.where(sizes > 0, 1 / sizes, np.mean(1 / self.sizes))) / 2 + 0 * log_sd
        weights = self.by_target(shared.weights, targets.study)
        shares = np.concatenate(loadings) if jointly else None
        return NormalEffects(weights, shared.scores, (log_sd,), log_sds, mean, np.sqrt(variance), shares)
