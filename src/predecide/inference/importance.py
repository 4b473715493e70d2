"""Posteriors of a few parameters as weighted nodes, by adaptive importance sampling on fixed points.

The proposal is a product of Student t laws, turned and stretched to the posterior's covariance. It is moved towards the
posterior in tempered steps, so it needs no derivatives and copes with a support that depends on the parameters.
Arrays have the parameters on the first axis, then the nodes, then the densities.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, floats
from predecide.numerics.low_discrepancy import unit_points

LogDensity: TypeAlias = Callable[[Array, Index], Array]
"""Gets parameters × nodes × some densities, and which those are. Gives nodes × those densities."""

DF = 4.0
SCOUTS, NODES = 256, 4096  # nodes while the proposal adapts, and in the end
MOST_ROUNDS = 40
KEPT_SHARE = 0.25  # of the nodes, that the weights of a tempered step must leave in effect
SLIGHT = 1e-3  # of the mean weight. Lighter nodes are dropped where a skewed value is to have moments
LEAST_SHARE = 0.03  # and that the final weights must


class Proposal(NamedTuple):
    centre: Array  # parameters × densities
    factor: Array  # densities × parameters × parameters, a root of the scale matrix

    @classmethod
    def around(cls, centre: Array, steps: Array) -> "Proposal":
        return cls(centre, steps.T[:, :, None] * np.eye(len(centre)))

    def nodes(self, size: int, which: Index) -> Pair:
        """The nodes of these densities, and the proposal's log density there."""
        standard, log_density = _standard_nodes(size, len(self.centre))
        nodes = (self.centre.T[which, :, None] + self.factor[which] @ standard).transpose(1, 2, 0)
        return nodes, log_density[:, None] - np.linalg.slogdet(self.factor[which])[1]


class Weighted(NamedTuple):
    theta: Array
    weights: Array  # they sum to 1 over the nodes
    log_mass: Array  # the log of each density's integral
    is_sound: Mask


@lru_cache(maxsize=8)
def _standard_nodes(size: int, dimension: int) -> Pair:
    nodes = floats(special.stdtrit(DF, unit_points(size, dimension)))
    peak = special.gammaln((DF + 1) / 2) - special.gammaln(DF / 2) - np.log(DF * np.pi) / 2
    return nodes, np.sum(peak - (DF + 1) / 2 * np.log1p(nodes**2 / DF), axis=0)


def effective_share(weights: Array) -> Array:
    """The effective sample size, as a share of the nodes."""
    return floats(1 / np.sum(weights**2, axis=0) / len(weights))


def _finite(log_density: Array) -> Array:
    return np.where(log_density < np.inf, log_density, -np.inf)


def _tempered(log_weights: Array) -> tuple[Array, Mask]:
    """The weights at the highest power up to 1 that keeps enough nodes in effect, and where that power is 1."""
    gaps = log_weights - log_weights.max(axis=0)
    weights, wanted = floats(special.softmax(gaps, axis=0)), KEPT_SHARE * np.isfinite(gaps).mean(axis=0)
    is_whole = effective_share(weights) >= wanted
    if is_whole.all():
        return weights, is_whole
    gaps, wanted = gaps[:, ~is_whole], wanted[~is_whole]
    low, high = np.full(len(wanted), -40.0), np.zeros(len(wanted))
    for _ in range(10):
        middle = (low + high) / 2
        is_gentle = effective_share(special.softmax(np.exp(middle) * gaps, axis=0)) >= wanted
        low, high = np.where(is_gentle, middle, low), np.where(is_gentle, high, middle)
    weights[:, ~is_whole] = special.softmax(np.exp(low) * gaps, axis=0)
    return weights, is_whole


def adapted(log_density: LogDensity, start: Proposal, scouts: int = SCOUTS, rounds: int = 3) -> tuple[Proposal, Mask]:
    """A proposal that matches each density, and which of them held steady for `rounds`. An improper one does not."""
    proposal = Proposal(start.centre.copy(), start.factor.copy())
    streak = np.zeros(len(start.factor), dtype=np.intp)
    for _ in range(MOST_ROUNDS):
        if not len(which := np.flatnonzero(streak < rounds)):
            break
        nodes, log_proposal = proposal.nodes(scouts, which)
        weights, is_whole = _tempered(_finite(log_density(nodes, which)) - log_proposal)
        centre = np.einsum("ing,ng->ig", nodes, weights)
        gaps = (nodes - centre[:, None]).transpose(2, 0, 1)
        was = proposal.factor[which] @ proposal.factor[which].mT
        covariance = gaps * weights.T[:, None] @ gaps.mT + 1e-3 * was
        is_lost = ~np.isfinite(covariance).all(axis=(1, 2))  # no node was possible, so look further afield
        covariance = np.where(is_lost[:, None, None], 4 * was, covariance) * (1 + 1e-12 * np.eye(len(centre)))
        proposal.centre[:, which] = np.where(is_lost, proposal.centre[:, which], centre)
        proposal.factor[which] = np.linalg.cholesky(covariance)
        is_steady = np.trace(np.linalg.solve(was, covariance), axis1=1, axis2=2) < 1.7 * len(centre)
        streak[which] = np.where(is_whole & is_steady & ~is_lost, streak[which] + 1, 0)
    return proposal, streak >= rounds


def weighed(log_density: LogDensity, proposal: Proposal, size: int, which: Index) -> Weighted:
    """Nodes and weights that stand for some of the densities, from a proposal that has been adapted."""
    nodes, log_proposal = proposal.nodes(size, which)
    log_weights = _finite(log_density(nodes, which)) - log_proposal
    top = log_weights.max(axis=0)
    total = (weights := np.exp(log_weights - top)).sum(axis=0)
    weights, log_mass = weights / total, np.where(top > -np.inf, top + np.log(total / size), top)
    return Weighted(nodes, weights, log_mass, effective_share(weights) > LEAST_SHARE)


def weighted_nodes(log_density: LogDensity, start: Proposal, size: int = NODES) -> Weighted:
    """Nodes and weights that stand for each density."""
    proposal, has_settled = adapted(log_density, start)
    found = weighed(log_density, proposal, size, np.arange(len(has_settled)))
    return found._replace(is_sound=found.is_sound & has_settled)


def highest(log_density: LogDensity, start: Proposal) -> Array:
    """The greatest value of each log density, to about 1e-5: the same steps, towards a very high power of it."""
    proposal, _ = adapted(lambda nodes, which: 1e5 * log_density(nodes, which), start)
    every = np.arange(len(proposal.factor))
    return floats(_finite(log_density(proposal.nodes(SCOUTS, every)[0], every)).max(axis=0))


# What follows is for many parameters, from a start that is already close, such as the normal law about the mode.

LATTICE = (1, 232815, 71783, 46941, 224429, 163477, 249159, 188103, 22973, 177889, 105335, 130269, 96141, 126495, 9983)
BITS = 18  # of the number of points in that lattice
MOST_NUMBERS = 2**22  # in one set of standard nodes
REFITS = 6

Points: TypeAlias = Callable[[Array, Index], Array]
"""Gets some densities × nodes × parameters, and which those are. Gives those densities × nodes."""


@lru_cache(maxsize=4)
def normal_points(size: int, dimension: int) -> Array:
    """Standard normal points, a row for each coordinate. The first 2ᵏ of them are spread evenly too.

    They come from a shifted rank-1 lattice in bit-reversed order, whose generator was found by a random search.
    """
    rng, order = np.random.default_rng(0), np.zeros(1, dtype=np.int64)
    while len(order) < size:
        order = np.append(order, order + 2 ** (BITS - 1) // len(order))
    shifts, odd = rng.random((dimension, 2)).T
    generator = np.append(LATTICE, 2 * (odd * 2 ** (BITS - 1)).astype(np.int64) + 1)[:dimension]
    return floats(special.ndtri((generator[:, None] * order[:size] / 2**BITS + shifts[:, None]) % 1))


def tail_df(dimension: int) -> float:
    """Few parameters can afford heavy tails, which a small sample needs."""
    return max(4, 2 * dimension - 2)


@lru_cache(maxsize=16)  # small groups double their nodes many times, in each family
def student_points(size: int, dimension: int) -> Pair:
    """Those points stretched along their radii to a multivariate t, and its log density up to a constant."""
    normal, df = normal_points(size, dimension), tail_df(dimension)
    squares = np.sum(normal**2, axis=0)
    knots = np.geomspace(squares.min(), squares.max() * 1.001, 2048)
    inside = special.betaincinv(df / 2, dimension / 2, special.chdtrc(dimension, knots))
    stretched = squares * np.exp(np.interp(np.log(squares), np.log(knots), np.log(df * (1 / inside - 1) / knots)))
    return normal * np.sqrt(stretched / squares), -(df + dimension) / 2 * np.log1p(stretched / df)


def usual_size(dimension: int) -> int:
    """The nodes that give chances to about 0.002, if over half of them stay in effect."""
    return {1: 2**10, 2: 2**11, 3: 2**12}.get(dimension, 2**13 if dimension < 8 else 2**15)


class Refined(NamedTuple):
    """A density's nodes are centre + factor @ `student_points`, as many of them as it has weights."""

    centre: Array  # densities × parameters
    factor: Array
    weights: list[Array]  # with a mean of 1, in half precision to save memory; none for a density that was not matched


def moments(points: Array, weights: Array) -> Pair:
    """The mean and the covariance of the points under each row of weights."""
    mean, size = weights @ points.T, len(points)
    if size < len(weights):  # the products of the points are then fewer than the weighted points
        second = (weights @ (points[:, None] * points).reshape(size * size, -1).T).reshape(-1, size, size)
    else:
        second = weights[:, None] * points @ points.T
    return mean, floats(second - mean[:, None] * mean[..., None])


def refined(log_density: Points, centre: Array, factor: Array) -> Refined:
    """Refit a multivariate t to each density's moments, then take nodes until enough of them are in effect.

    The more parameters there are, the less the covariance moves, since its estimate is then mostly noise.
    """
    (count, dimension), centre, factor = centre.shape, centre.copy(), factor.copy()
    usual, identity = usual_size(dimension), np.eye(dimension)

    def log_weights(which: Index, start: int, stop: int) -> Array:
        points, log_proposal = student_points(max(stop, usual), dimension)
        nodes = (centre[which, :, None] + factor[which] @ points[:, start:stop]).mT  # each parameter in one piece
        return log_density(nodes, which) - log_proposal[start:stop]

    live, scouts = np.arange(count), usual // 8
    for _ in range(REFITS):
        weights, _ = _tempered(log_weights(live, 0, scouts).T)
        mean, covariance = moments(student_points(usual, dimension)[0][:, :scouts], np.nan_to_num(weights.T))
        share = np.nan_to_num(effective_share(weights))
        trust = (share * scouts / (share * scouts + 2 * dimension**2))[:, None, None]
        covariance = trust * covariance * (1 - 1 / tail_df(dimension)) + (1 - trust) * identity
        centre[live] += (factor[live] @ mean[..., None])[..., 0]
        factor[live] = factor[live] @ np.linalg.cholesky(covariance)
        moved = np.sum(mean**2, axis=1) + np.sum((covariance - identity) ** 2, axis=(1, 2)) / 2
        if not len(live := live[(moved > 0.1 + 4 * dimension / scouts) & (share < 0.7)]):
            break
    found = Refined(centre, factor, [np.empty(0)] * count)
    live, logs, size = np.arange(count), np.empty((count, 0)), usual
    most = min(2**BITS, MOST_NUMBERS // dimension, 64 * usual)
    while len(live):
        logs = np.hstack([logs, log_weights(live, logs.shape[1], size)])
        weights = floats(special.softmax(logs, axis=1))
        effective, is_last = 1 / np.sum(weights**2, axis=1), size >= most
        # A heavy node is a step in every distribution function, and a sign that the weights have a long tail.
        is_enough = (effective > usual / (4 if is_last else 2)) & (weights.max(axis=1) < (0.005 if is_last else 0.003))
        for place, own in zip(live[is_enough], (size * weights[is_enough]).astype(np.float16), strict=True):
            found.weights[place] = own
        going = ~is_enough & (effective * 2 * most / size > usual / 4) & (not is_last)
        live, logs, size = live[going], logs[going], 2 * size
    return found
