"""The posterior of the parameters that the groups share, as weighted nodes.

Several studies are fitted at once, each alone. Arrays have the parameters first, then the nodes, then the studies.
"""

import math
from functools import partial
from itertools import combinations_with_replacement
from types import EllipsisType
from typing import NamedTuple

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, floats
from predecide.core.progress import tracked
from predecide.inference import importance
from predecide.inference.importance import LogDensity, Proposal
from predecide.numerics.low_discrepancy import unit_points
from predecide.numerics.ragged import in_proportion
from predecide.numerics.threads import blocks

CELLS = 2**18  # nodes, of all studies together, that are weighed at a time
MOST_ADAPTED = 7  # parameters; with more, the scouts are too few to improve on the curvature at the mode
MOST_NEWTON_STEPS = 40
AMPLE_SHARE, KNOTS = 0.15, 49  # of the nodes that are in effect; with less, the ridge is traced at so many sds
MOST_TERMS = 130  # of a polynomial
MOST_MISFIT = 0.02  # of that polynomial, in the log likelihood


class SpreadPrior(NamedTuple):
    """Half-Cauchy or half-normal, on the sd between groups."""

    scale: Array
    is_cauchy: bool

    def log_density(self, log_sd: Array, which: Index | EllipsisType) -> Array:
        """Of the logarithm, for these studies."""
        ratio = (np.exp(log_sd) / (self.scale if which is ... else self.scale[..., which])) ** 2
        return floats(log_sd - (np.log1p(ratio) if self.is_cauchy else ratio / 2))


class Shared(NamedTuple):
    theta: Array
    weights: Array
    scores: Array  # a standard normal value for each node, spread evenly against the parameters
    is_condensed: bool = False
    terms: int = 1  # the first so many parameters are the logs of sds between groups

    def condensed(self, size: int) -> "Shared":
        """Fewer nodes of equal weight, stratified in the first two parameters, with the same means and covariances."""
        if size >= len(self.weights):
            return self
        studies, scores = np.arange(self.weights.shape[1]), floats(special.ndtri(unit_points(size, 2)[1]))
        fewer = self._replace(weights=np.full((size, len(studies)), 1 / size), scores=scores, is_condensed=True)
        if size == 1:
            return fewer._replace(theta=np.sum(self.theta * self.weights, axis=1, keepdims=True))
        order = np.argsort(self.theta[0], axis=0)
        if len(self.theta) > 1:
            strata = np.floor(np.cumsum(np.take_along_axis(self.weights, order, 0), axis=0) * math.isqrt(size))
            second = np.take_along_axis(self.theta[1], order, 0)
            order = np.take_along_axis(order, np.lexsort((second, strata), axis=0), 0)
        found = in_proportion(np.take_along_axis(self.weights, order, 0).T, unit_points(size, 1)[0]).T
        # The moments are those of the sds: their logs have a long tail towards 0, where nothing changes.
        every = np.concatenate([np.exp(self.theta[: self.terms]), self.theta[self.terms :]])
        some = every[:, np.take_along_axis(order, found, 0), studies]
        theta = _matched(some, every, self.weights)
        theta[: self.terms] = np.log(np.maximum(theta[: self.terms], some[: self.terms] / 2))
        return fewer._replace(theta=theta)

    def thinned(self, size: int) -> "Shared":
        """About this many of the nodes. An odd stride leaves them evenly spread."""
        kept = slice(None, None, len(self.weights) // size | 1)
        weights = self.weights[kept] / self.weights[kept].sum(axis=0)
        return Shared(self.theta[:, kept], weights, self.scores[kept], terms=self.terms)

    def far_node(self) -> Array:
        """For each study, the node at which the first parameter has 1% of its mass above it."""
        order, studies = np.argsort(self.theta[0], axis=0), np.arange(self.weights.shape[1])
        place = np.argmax(np.cumsum(np.take_along_axis(self.weights, order, 0), axis=0) > 0.99, axis=0)
        return floats(self.theta[:, order[place, studies], studies])

    def sds(self) -> Array:
        mean = np.sum(self.theta * self.weights, axis=1, keepdims=True)
        return floats(np.sqrt(np.sum((self.theta - mean) ** 2 * self.weights, axis=1)))


def _matched(some: Array, every: Array, weights: Array) -> Array:
    """Equally weighted nodes, moved to the means and covariances of all. Earlier parameters are moved least."""
    mean = np.sum(every * weights, axis=1, keepdims=True)
    sd = np.sqrt(np.sum((every - mean) ** 2 * weights, axis=1, keepdims=True))
    wanted, gaps = (
        np.moveaxis(np.nan_to_num(each / sd, posinf=0, neginf=0), -1, 0)
        for each in ((every - mean) * np.sqrt(weights), some - some.mean(axis=1, keepdims=True))
    )
    ridge = 1e-9 * np.eye(len(some))
    white = np.linalg.solve(np.linalg.cholesky(gaps @ gaps.mT / some.shape[1] + ridge), gaps)
    return floats(mean + sd * np.moveaxis(np.linalg.cholesky(wanted @ wanted.mT + ridge) @ white, 0, -1))


def shared_nodes(log_density: LogDensity, start: Proposal, size: int) -> tuple[Shared, Mask]:
    """The nodes of each study, and whether they stand for its posterior."""
    dimension, count = start.centre.shape
    theta, weights, is_sound = np.empty((dimension, size, count)), np.empty((size, count)), np.empty(count, dtype=bool)
    for block in tracked(blocks(count, max(1, CELLS // size)), "Pooling"):
        some = np.arange(count)[block]
        own = Proposal(start.centre[:, block], start.factor[block])
        nodes, shares, is_sound[block] = _weighed(partial(_of_some, log_density, some), own, size)
        # Nodes with no weight may lie where formulas overflow, so they move onto the heaviest.
        weights[:, block] = shares = np.where(is_sound[block], shares, 1 / size)
        heaviest = np.where(is_sound[block], nodes[:, shares.argmax(axis=0), np.arange(len(some))], own.centre)
        theta[..., block] = np.where((shares > 1e-14) & is_sound[block], nodes, heaviest[:, None])
    return Shared(theta, weights, floats(special.ndtri(unit_points(size, dimension + 1)[-1]))), is_sound


def _weighed(log_density: LogDensity, start: Proposal, size: int) -> tuple[Array, Array, Mask]:
    if len(start.centre) <= MOST_ADAPTED:
        found = importance.weighted_nodes(log_density, start, size)
        return found.theta, found.weights, found.is_sound
    points, log_proposal = importance.student_points(size, len(start.centre))
    nodes = _placed(start, points)
    logs = np.nan_to_num(log_density(nodes, np.arange(len(start.factor))), nan=-np.inf) - log_proposal[:, None]
    weights = floats(special.softmax(logs, axis=0))
    return nodes, weights, importance.effective_share(weights) > importance.LEAST_SHARE


def along_the_ridge(log_density: LogDensity, mode: Proposal, noise: Array, size: int) -> tuple[Shared, Mask]:
    """As `shared_nodes`, in coordinates that straighten the ridge on which the others follow the log sd, the first.

    Where events are rare, the common value falls by half the variance between groups. In general the others move
    nearly in step with the log of that variance plus `noise`, a typical group's sampling variance.
    """
    root = floats(np.linalg.cholesky(mode.factor @ mode.factor.mT))
    variance, slopes = np.exp(2 * mode.centre[0]), (root[:, 1:, 0] / root[:, :1, 0]).T
    noise = np.fmin(noise, 1e6 * variance)
    root[:, 1:, 0] = 0

    def bent(nodes: Array, which: Index) -> Array:
        total = (variance + noise)[which]
        along = np.log((np.exp(2 * nodes[0]) + noise[which]) / total) * total / (2 * variance[which])
        return floats(np.concatenate([nodes[:1], nodes[1:] + slopes[:, None, which] * along]))

    def sampled(bend: LogDensity) -> tuple[Shared, Mask]:
        shared, is_sound = shared_nodes(lambda nodes, which: log_density(bend(nodes, which), which), start, size)
        return shared._replace(theta=bend(shared.theta, np.arange(len(noise)))), is_sound

    start = Proposal(mode.centre, root)
    is_steep = np.any(np.abs(slopes.T * root[:, :1, 0]) > np.linalg.norm(root[:, 1:], axis=2))
    if len(noise) == 1 and is_steep and root[0, 0, 0] > 0.1:
        return sampled(_traced(log_density, start, bent))
    shared, is_sound = sampled(bent)
    if len(noise) > 1 or (is_sound.all() and importance.effective_share(shared.weights) > AMPLE_SHARE):
        return shared, is_sound
    return sampled(_traced(log_density, start, bent))


def _traced(log_density: LogDensity, mode: Proposal, rough: LogDensity) -> LogDensity:
    """For one study whose ridge is narrow and curved: the bend that follows the others' mode at each of many sds."""
    only = np.zeros(1, dtype=np.intp)
    knots = (
        np.linspace(-4, 4, KNOTS) * np.where(mode.factor[0, 0, 0] > 0.2, 0.7, 2 * mode.factor[0, 0, 0]) + mode.centre[0]
    )
    guess = rough(np.vstack([knots, np.repeat(mode.centre[1:], KNOTS, axis=1)])[..., None], only)[1:, :, 0]
    at = Proposal(guess, np.repeat(mode.factor[:, 1:, 1:], KNOTS, axis=0))
    reach = np.tile(np.maximum(100 * np.linalg.norm(mode.factor[0, 1:], axis=1), 1)[:, None], KNOTS)

    def across(others: Array, which: Index) -> Array:
        nodes = np.concatenate([np.broadcast_to(knots[which], (1, *others.shape[1:])), others])
        return log_density(nodes.reshape(len(nodes), -1, 1), only).reshape(others.shape[1:])

    for _ in range(MOST_NEWTON_STEPS):
        at, is_there = newton_step(across, at, reach)
        if is_there:
            break

    def bent(nodes: Array, _: Index) -> Array:
        shifts = [np.interp(np.exp(2 * nodes[0]), np.exp(2 * knots), each) for each in at.centre - mode.centre[1:]]
        return floats(np.concatenate([nodes[:1], nodes[1:] + shifts]))

    return bent


def _of_some(log_density: LogDensity, some: Index, nodes: Array, which: Index) -> Array:
    return log_density(nodes, some[which])


def _placed(proposal: Proposal, points: Array) -> Array:
    """Standard points, the same for all studies or a set for each, as parameters."""
    moves = proposal.factor @ (points if points.ndim == 2 else np.moveaxis(points, -1, 0))
    return floats(proposal.centre[:, None] + np.moveaxis(moves, 0, -1))


def newton_step(log_density: LogDensity, at: Proposal, reach: Array) -> tuple[Proposal, bool]:
    """One step towards the normal law about each mode, by differences, and whether all are there.

    No parameter moves by more than its `reach`.
    """
    dimension, every = len(at.centre), np.arange(len(at.factor))
    axes, (first, second) = np.eye(dimension) / 2, np.triu_indices(dimension, 1)
    moves = np.vstack([axes, axes[first] + axes[second]])
    values = log_density(_placed(at, np.vstack([np.zeros(dimension), moves, -moves]).T), every)
    up, down = np.split(values[1:] - values[0], 2)
    bends, hessian = -4 * (up + down), np.zeros((dimension, dimension, len(every)))
    hessian[first, second] = hessian[second, first] = (bends[dimension:] - bends[first] - bends[second]) / 2
    hessian[np.diag_indices(dimension)] = bends[:dimension]
    is_lost = ~np.isfinite(bends).all(axis=0)  # the differences were too wide, so they narrow
    curvature, turn = np.linalg.eigh(np.where(is_lost, 16 * np.eye(dimension)[..., None], hessian).T)
    curvature = np.maximum(np.abs(curvature), 0.05)
    slope = np.where(is_lost, 0, (up - down)[:dimension]).T
    step = (slope[:, None] @ turn)[:, 0] / np.sqrt(curvature)
    factor = at.factor @ turn / np.sqrt(curvature)[:, None]
    move = (factor @ step[..., None])[..., 0].T
    move /= np.maximum(1, np.max(np.abs(move) / reach, axis=0))
    if (distance := np.linalg.norm(step, axis=1).max()) > 3:
        shares = floats([1, 0.3, 0.05, 0])
        heights = log_density(at.centre[:, None] + shares[:, None] * move[:, None], every)
        move *= shares[np.nan_to_num(heights, nan=-np.inf).argmax(axis=0)]
    factor = factor / np.maximum(1, np.linalg.norm(factor, axis=2) / reach.T)[..., None]
    return Proposal(at.centre + move, factor), bool(distance < 1 and np.all(np.abs(np.log(curvature)) < 2))


def polynomial_likelihood(log_likelihood: LogDensity, mode: Proposal, noise: Array) -> LogDensity | None:
    """A cheap stand-in for the likelihood of many groups, or None if it does not fit them.

    The first parameter is the log of the sd between groups. The likelihood is nearly quadratic in the log of its
    square plus `noise`, a typical group's sampling variance, even where the sd may be 0.
    """
    dimension, every = len(mode.centre), np.arange(len(noise))
    mode = Proposal(mode.centre, floats(np.linalg.cholesky(mode.factor @ mode.factor.mT)))
    variance, inverse = np.exp(2 * mode.centre[0]), np.linalg.inv(mode.factor)
    total, rate = variance + noise, 2 * variance / (variance + noise)
    is_narrow = mode.factor[:, 0, 0].max() < 0.03
    degree = max(d for d in (2, 3, 4 - is_narrow) if d == 2 or math.comb(dimension + d, d) <= MOST_TERMS)
    terms = {each for d in range(degree + 1) for each in combinations_with_replacement(range(dimension), d)}
    terms |= {(0,) * (4 - is_narrow), *((first, j, j) for j in range(dimension) for first in (0, j))}
    terms |= {(0, 0, j) for j in range(dimension)}
    powers = np.array([[*term, *[dimension] * (4 - len(term))] for term in sorted(terms)]).T

    def features(z: Array) -> Array:
        padded = np.concatenate([z, np.ones((1, *z.shape[1:]))])
        return floats(padded[powers[0]] * padded[powers[1]] * padded[powers[2]] * padded[powers[3]]).T

    size = (3 if is_narrow else 5) * len(terms) // 2
    z = np.repeat(1.5 * importance.normal_points(size, dimension)[..., None], len(every), axis=-1)
    least = np.log(noise / total) / rate / mode.factor[:, 0, 0]
    z[0] = least + np.abs(z[0] - least)
    nodes = _placed(mode, z)
    nodes[0] = np.log(np.maximum(total * np.exp(rate * (nodes[0] - mode.centre[0])) - noise, 1e-9 * variance)) / 2
    heights, table = log_likelihood(nodes, every).T[..., None], features(z)
    if not np.isfinite(heights).all():
        return None
    slopes = np.linalg.pinv(table) @ (heights := heights - heights.max(axis=1, keepdims=True))
    if np.sqrt(np.mean((table @ slopes - heights) ** 2, axis=1)).max() > MOST_MISFIT:
        return None
    edge = np.sqrt(dimension) + 3.5

    def polynomial(nodes: Array, which: Index) -> Array:
        """Past the points that it was fitted to, it falls in a straight line."""
        gaps = nodes - mode.centre[:, None, which]
        gaps[0] = np.log((np.exp(2 * nodes[0]) + noise[which]) / total[which]) / rate[which]
        z = np.moveaxis(inverse[which] @ np.moveaxis(gaps, -1, 0), 0, -1)
        radius = np.maximum(np.linalg.norm(z, axis=0), edge)
        outer, inner = ((features(z * end / radius) @ slopes[which])[..., 0].T for end in (edge, edge - 1))
        return floats(outer + np.minimum(outer - inner, -0.3) * (radius - edge))

    return polynomial
