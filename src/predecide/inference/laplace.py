"""The posterior of a linear predictor in any family: its mode by Newton's method, and the normal law about it.

Groups of like length are worked on together. Coefficients have the axes (groups, points, parameters), and the
parameters of rows (groups, points, rows).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, floats
from predecide.inference.family import Family, Kernel, Observed
from predecide.numerics.differences import Derivatives, by_differences
from predecide.numerics.threads import blocks

PRIOR_DF = 7
MOST_STEPS, MOST_HALVINGS = 100, 40
MANY_ROWS = 1000  # from which the posterior may be normal
THINNED_FROM, STRIDE = 20_000, 11  # rows, of which some then give the start
CELLS = 2**15  # worked on at a time, so that temporaries stay in cache
MOST_SKEW = 0.05  # it moves a probability by at most 0.0033
CALM = 0.08  # the change in a row's curvature over one posterior sd, under which its likelihood is as good as normal
WILD, SAMPLED = 0.5, 2000  # the change from which a row is sure to be kept, and about how many others are


class StudentPrior(NamedTuple):
    """Independent t laws, (groups, parameters). An infinite scale is flat."""

    centre: Array
    scale: Array
    widest: Array  # (groups) the signed distance from its centre at which the last parameter is cut off, or 0
    with_family: Mask  # the groups in which the family's own prior on its other parameters applies


class Quadratic(NamedTuple):
    """A normal factor, which stands for the rows that have been taken out."""

    origin: Array
    gradient: Array
    hessian: Array


@dataclass(frozen=True, eq=False)
class Target:
    """The log posterior. The first `moved` parameters of a row are linear in its terms, and the others are shared."""

    family: Family
    terms: Array  # (groups, terms, rows)
    rows: Observed  # each of (groups, 1, rows), as are the next three
    count: Array  # 0 where a short group is padded
    entry: Array | None
    offset: Array | None  # of the second parameter
    moved: int
    prior: StudentPrior
    scales: Array  # (groups, parameters of a row): a change in each that matters
    folded: Quadratic | None = None

    @cached_property
    def kernel(self) -> Kernel:
        return self.family.kernel(self.rows, self.entry) or Kernel(self.family, self.rows, self.entry)

    @cached_property
    def spans(self) -> list[slice]:
        return spans_of(self.terms.shape[1], self.moved, len(self.family.links))

    def _sliced(self, index: object) -> "Target":
        entry, offset = (None if each is None else each[index] for each in (self.entry, self.offset))  # type: ignore[call-overload]
        terms, count = (each[index] for each in (self.terms, self.count))  # type: ignore[call-overload]
        return replace(self, terms=terms, rows=self.rows.at(index), count=count, entry=entry, offset=offset)

    def groups(self, which: Index) -> "Target":
        """Only these, which must be in order."""
        if len(which) == len(self.terms):
            return self
        prior = StudentPrior._make(each[which] for each in self.prior)
        return replace(self._sliced(which), prior=prior, scales=self.scales[which])

    def theta(self, coefficients: Array) -> list[Array]:
        theta = [coefficients[..., span] for span in self.spans]
        is_short = self.terms.shape[-1] < coefficients.shape[1]  # NumPy is fastest with the longer axis in one piece
        theta[: self.moved] = [(self.terms.mT @ b.mT).mT if is_short else b @ self.terms for b in theta[: self.moved]]
        if self.offset is not None:
            theta[1] = theta[1] + self.offset
        return theta

    def _own_prior(self, at_centre: list[Array]) -> Array:
        return np.where(self.prior.with_family[:, None], self.family.log_prior_of_rest(at_centre), 0) + 0 * at_centre[0]

    def log_density(self, coefficients: Array) -> Array:
        """Up to a constant, at each point of each group."""
        gaps = (coefficients - self.prior.centre[:, None]) / self.prior.scale[:, None]
        found = self._own_prior([coefficients[..., span.start] for span in self.spans])
        found -= (PRIOR_DF + 1) / 2 * np.log1p(gaps * gaps / PRIOR_DF) @ np.ones(gaps.shape[-1])
        for some in blocks(coefficients.shape[1], max(CELLS // self.count.size, 8)):
            found[:, some] += self.kernel.total(self.theta(coefficients[:, some]), self.count)
        if self.folded:
            moves = coefficients - self.folded.origin[:, None]
            found += np.sum(moves * (self.folded.gradient[:, None] + moves @ self.folded.hessian / 2), axis=-1)
        widest = self.prior.widest[:, None]
        is_beyond = (coefficients[..., -1] - self.prior.centre[:, -1:]) * widest > widest**2
        return np.where((found < np.inf) & ~is_beyond, found, -np.inf)

    def log_likelihood(self, coefficients: Array) -> Array:
        """With every constant, at one point of each group."""
        return floats(np.sum(self.count * self.kernel.log_likelihood(self.theta(coefficients[:, None])), axis=(1, 2)))

    def of_rows(self, theta: list[Array]) -> Derivatives:
        return self.kernel.derivatives(theta, list(self.scales.T[..., None, None]))

    def _summed(self, j: int, values: Array) -> Array:
        """(groups, the coefficients of parameter j, the second axis of the values)."""
        return floats(self.terms @ values.mT if j < self.moved else values.sum(axis=-1)[:, None])

    def gradient_from(self, of_rows: list[Array], count: Array) -> Array:
        return np.concatenate([self._summed(j, count * each)[..., 0] for j, each in enumerate(of_rows)], axis=1)

    def hessian_from(self, of_rows: Derivatives, count: Array) -> Array:
        hessian = np.zeros((len(self.terms), self.spans[-1].stop, self.spans[-1].stop))
        for (i, j), bend in of_rows.hessian.items():
            weights = count * bend
            if j < self.moved:
                parts = blocks(self.terms.shape[-1], max(CELLS // self.terms.shape[1], 256))
                block = floats(sum((x := self.terms[..., part]) * weights[..., part] @ x.mT for part in parts))
            else:
                block = self._summed(i, weights)
            hessian[:, self.spans[i], self.spans[j]], hessian[:, self.spans[j], self.spans[i]] = block, block.mT
        return hessian

    def derivatives(self, coefficients: Array) -> Pair:
        """The gradient and the Hessian, at one point of each group."""
        of_rows = self.of_rows(self.theta(coefficients[:, None]))
        gradient, hessian = self.gradient_from(of_rows.gradient, self.count), self.hessian_from(of_rows, self.count)
        gaps, every = (coefficients - self.prior.centre) / self.prior.scale, np.arange(gradient.shape[1])
        pull = (PRIOR_DF + 1) / (PRIOR_DF + gaps**2) / self.prior.scale
        gradient -= pull * gaps
        hessian[:, every, every] -= pull / self.prior.scale * (PRIOR_DF - gaps**2) / (PRIOR_DF + gaps**2)
        firsts = [span.start for span in self.spans]
        own = by_differences(
            lambda theta: self._own_prior(list(theta)),
            [coefficients[:, [first]] for first in firsts],
            list(self.scales.T[..., None]),
        )
        gradient[:, firsts] += np.hstack(own.gradient)
        for (i, j), bend in own.hessian.items():
            hessian[:, firsts[i], firsts[j]] += bend[:, 0]
            hessian[:, firsts[j], firsts[i]] = hessian[:, firsts[i], firsts[j]]
        return gradient, hessian

    def thinned(self) -> "Target":
        some = self._sliced((..., slice(None, None, STRIDE)))
        return replace(some, terms=some.terms.copy(), count=STRIDE * some.count)


def spans_of(width: int, moved: int, parameters: int) -> list[slice]:
    """Where the coefficients of each of a family's parameters lie."""
    ends = np.cumsum([0, *(width if j < moved else 1 for j in range(parameters))]).tolist()
    return list(map(slice, ends[:-1], ends[1:]))


class Mode(NamedTuple):
    centre: Array  # (groups, parameters)
    factor: Array  # a root of the inverse of minus the Hessian
    is_found: Mask


def _root_of_inverse(hessian: Array) -> tuple[Array, Mask]:
    """Where the density curves upward, the size of the curvature stands in. Also, where there was no need."""
    size, is_finite = hessian.shape[-1], np.asarray(np.isfinite(hessian).all(axis=(1, 2)))
    precision = np.where(is_finite[:, None, None], -hessian, np.eye(size))
    unit = np.sqrt(np.maximum(np.abs(np.diagonal(precision, axis1=1, axis2=2)), 1e-300))
    values, vectors = np.linalg.eigh(precision / unit[:, None] / unit[..., None])
    is_peak = is_finite & (values[:, 0] > 1e-14)
    values = np.maximum(np.abs(values), 1e-14)
    # The symmetric root does not depend on the signs that the eigenvectors happen to get.
    return vectors / np.sqrt(values)[:, None] @ vectors.mT / unit[..., None], is_peak


def find_mode(target: Target, start: Array) -> Mode:
    """Newton's method, with each step halved until it climbs."""
    length, size = target.terms.shape[-1], start.shape[1]
    if length >= THINNED_FROM and (rough := find_mode(target.thinned(), start)).is_found.all():
        start = rough.centre
    # With many rows the curvature hardly changes over a last step of a tenth of an sd.
    tolerance = 0.01 * size if length >= THINNED_FROM // STRIDE else 1e-7
    found = Mode(start.copy(), np.zeros((len(start), size, size)), np.zeros(len(start), dtype=bool))
    live, height = np.arange(len(start)), target.log_density(start[:, None])[:, 0]
    for _ in range(MOST_STEPS):
        gradient, hessian = target.groups(live).derivatives(found.centre[live])
        found.factor[live], is_peak = _root_of_inverse(hessian)
        whitened = gradient[:, None] @ found.factor[live]
        step, gain = (whitened @ found.factor[live].mT)[:, 0], np.sum(whitened**2, axis=(1, 2))
        is_done = is_peak & (gain < tolerance)
        found.centre[live[is_done]] += step[is_done]
        found.is_found[live] = is_peak & (gain < max(tolerance, 1e-2))  # rounding may bar a closer approach
        going = ~is_done & np.isfinite(gain)
        trying, step = live[going], step[going]
        for _ in range(MOST_HALVINGS):
            if not len(trying):
                break
            reached = target.groups(trying).log_density((found.centre[trying] + step)[:, None])[:, 0]
            climbs = reached > height[trying]
            found.centre[trying[climbs]] += step[climbs]
            height[trying[climbs]] = reached[climbs]
            trying, step = trying[~climbs], step[~climbs] / 2
        if not len(live := np.setdiff1d(live[going], trying)):
            break
    return found


class Funnel(NamedTuple):
    """The wider the spread, the less is known of the coefficients: they fan out from an anchor.

    Nodes are laid where that is undone, and the posterior is far closer to normal. The spread is the last parameter.
    """

    anchor: Array  # (groups, parameters); its last entry is the spread at which nothing is stretched
    power: Array  # (groups) the log of the stretch, for each unit of that parameter

    @classmethod
    def of(cls, target: Target, mode: Mode) -> "Funnel":
        """The power is how the curvature in the coefficients changes along the ridge of the posterior."""
        covariance = mode.factor @ mode.factor[:, -1, :, None]
        ridge, step = covariance[..., 0] / covariance[:, -1], np.minimum(np.sqrt(covariance[:, -1]) / 4, 0.1)
        up, down = (-target.derivatives(mode.centre + sign * step * ridge)[1][:, 0, 0] for sign in (1, -1))
        power = np.clip(np.nan_to_num(np.log(down / up) / (4 * step[:, 0])), -1, 1)
        power = np.where((np.abs(power) > 0.3) & mode.is_found, power, 0)
        anchor = mode.centre - np.where(power[:, None] == 0, 0, ridge / power[:, None])
        anchor[:, -1] = mode.centre[:, -1]
        return cls(anchor, power)

    def straightened(self, mode: Mode) -> Mode:
        """The same normal approximation, in the coordinates of the nodes."""
        lever = (mode.centre - self.anchor) * self.power[:, None]
        return mode._replace(factor=mode.factor - lever[..., None] * mode.factor[:, -1:])

    def stretched(self, nodes: Array, which: Index) -> Pair:
        """The coefficients at these groups' nodes, and the log Jacobian."""
        anchor = self.anchor[which, None]
        log_stretch = self.power[which, None] * (nodes[..., -1] - anchor[..., -1])
        found = anchor + (nodes - anchor) * np.exp(log_stretch)[..., None]
        found[..., -1] = nodes[..., -1]
        return found, log_stretch * (nodes.shape[-1] - 1)


class Normality(NamedTuple):
    """Of one long group."""

    centre: Array  # the mode, moved for the skew if the normal law will do
    remainder: Target | None  # None if the normal law will do; else a target that keeps only the rows that bend it


def normality(target: Target, mode: Mode) -> Normality:
    """Judge the normal approximation along the directions in which it is most likely to fail."""
    factor, theta = mode.factor[0], target.theta(mode.centre[:, None])
    sds = [
        np.sqrt(variances_of(factor[span], target.terms[0]))
        if j < target.moved
        else floats(np.linalg.norm(factor[span]))
        for j, span in enumerate(target.spans)
    ]
    middle, bend = target.of_rows(theta), np.zeros(target.count.shape)
    expected = [0 * each for each in middle.gradient]  # what each row's gradient gains by averaging over the posterior
    for shift, place in _axes(target, factor, sds):
        pairs = list(zip_longest(theta, shift, fillvalue=floats(0)))
        up, down = (target.of_rows([at + sign * by for at, by in pairs]) for sign in (1, -1))
        for total, *three in zip(expected, up.gradient, down.gradient, middle.gradient, strict=True):
            total += (three[0] + three[1]) / 2 - three[2]
        if place < target.moved:
            high, low = up.hessian[place, place], down.hessian[place, place]
            bend = np.fmax(bend, np.abs(high - low) / (np.abs(high) + np.abs(low)))
    pull = target.gradient_from(expected, target.count)[0] @ factor
    directions = [pull, *(factor[span.start] for span in target.spans[1:])]
    for span, sd in zip(target.spans[: target.moved], sds, strict=False):
        whitened = factor[span].T @ target.terms[0][:, np.argpartition(-sd, 64)[:64]]
        for _ in range(2 if bend.max() < 2 * CALM else 12):  # the least known rows, each unlike those before
            lengths = np.linalg.norm(whitened, axis=0)
            directions.append(unit := whitened[:, lengths.argmax()] / lengths.max())
            whitened = whitened * (1 - (unit @ whitened / lengths) ** 2 + 1e-6)
    moves = 2 * floats([factor @ each / np.linalg.norm(each) for each in directions if np.any(each)])
    ahead, behind = target.log_density(mode.centre[:, None] + np.vstack([moves, -moves])).reshape(2, -1)
    if np.all(np.abs(ahead - behind) * 3 / 8 < MOST_SKEW):
        return Normality(mode.centre + factor @ pull, None)
    if len(bend := bend[0, 0]) >= THINNED_FROM:  # a sample of the rows gives what a quadratic leaves out
        cubic = np.nan_to_num(np.abs(middle.hessian[0, 0] * target.count)[0, 0] * sds[0] ** 2 * bend)
        chance = np.where(bend < WILD, np.fmin(SAMPLED * (cubic / cubic.sum() + 1 / len(bend)), 1), 1)
        kept = (np.random.default_rng(0).random(len(bend)) < chance) / chance
    elif len(target.spans) > 1 or not 0 < (kept := floats(~(bend < CALM))).mean() <= 0.5:
        return Normality(mode.centre, target)
    rest = target.count * (1 - kept)
    gradient = target.gradient_from([each + gain for each, gain in zip(middle.gradient, expected, strict=True)], rest)
    folded = Quadratic(mode.centre, gradient, target.hessian_from(middle, rest))
    remainder = replace(target, count=target.count * kept, folded=folded)
    return Normality(mode.centre, remainder._sliced((..., np.flatnonzero(kept))))


def variances_of(factor: Array, terms: Array) -> Array:
    """Of each row's linear predictor. `factor` is a root of the covariance of its coefficients."""
    parts = blocks(terms.shape[1], max(CELLS // len(terms), 256))
    return np.concatenate([np.einsum("ij,ij->j", each := factor.T @ terms[:, part], each) for part in parts])


def _axes(target: Target, factor: Array, sds: list[Array]) -> list[tuple[list[Array], int]]:
    """The columns of the Cholesky factor of each row's covariance, each with its place."""

    def covariance(i: int, j: int) -> Array:
        if i == j:
            return floats(sds[i] ** 2)
        block, terms = factor[target.spans[i]] @ factor[target.spans[j]].T, target.terms[0]
        left = block.T @ terms if i < target.moved else block
        return floats(np.einsum("ij,ij->j", left, terms) if j < target.moved else left[0])

    columns: list[list[Array]] = []
    for i in range(len(sds)):
        left = [covariance(i, j) - sum(each[i] * each[j] for each in columns) for j in range(i, len(sds))]
        pivot = np.sqrt(np.maximum(left[0], 1e-300))
        columns.append([*[floats(0)] * i, *(each / pivot for each in left)])
    return [(column, place) for place, column in enumerate(columns)]
