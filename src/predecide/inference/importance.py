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
        nodes = self.centre[:, None, which] + np.einsum("gij,jn->ing", self.factor[which], standard)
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
    wanted = KEPT_SHARE * np.isfinite(gaps).mean(axis=0)
    low, high = np.full(gaps.shape[1], -40.0), np.zeros(gaps.shape[1])
    is_whole = effective_share(special.softmax(gaps, axis=0)) >= wanted
    for _ in range(0 if is_whole.all() else 10):
        middle = (low + high) / 2
        is_gentle = effective_share(special.softmax(np.exp(middle) * gaps, axis=0)) >= wanted
        low, high = np.where(is_gentle, middle, low), np.where(is_gentle, high, middle)
    return floats(special.softmax(np.where(is_whole, 1, np.exp(low)) * gaps, axis=0)), is_whole


def adapted(log_density: LogDensity, start: Proposal) -> tuple[Proposal, Mask]:
    """A proposal that matches each density, and which of them settled. An improper one does not."""
    proposal = Proposal(start.centre.copy(), start.factor.copy())
    streak = np.zeros(len(start.factor), dtype=np.intp)
    for _ in range(MOST_ROUNDS):
        if not len(which := np.flatnonzero(streak < 3)):
            break
        nodes, log_proposal = proposal.nodes(SCOUTS, which)
        weights, is_whole = _tempered(_finite(log_density(nodes, which)) - log_proposal)
        centre = np.einsum("ing,ng->ig", nodes, weights)
        gaps = nodes - centre[:, None]
        was = proposal.factor[which] @ proposal.factor[which].mT
        covariance = np.einsum("ing,jng,ng->gij", gaps, gaps, weights) + 1e-3 * was
        is_lost = ~np.isfinite(covariance).all(axis=(1, 2))  # no node was possible, so look further afield
        covariance = np.where(is_lost[:, None, None], 4 * was, covariance) * (1 + 1e-12 * np.eye(len(centre)))
        proposal.centre[:, which] = np.where(is_lost, proposal.centre[:, which], centre)
        proposal.factor[which] = np.linalg.cholesky(covariance)
        is_steady = np.trace(np.linalg.solve(was, covariance), axis1=1, axis2=2) < 1.7 * len(centre)
        streak[which] = np.where(is_whole & is_steady & ~is_lost, streak[which] + 1, 0)
    return proposal, streak >= 3


def weighted_nodes(log_density: LogDensity, start: Proposal, size: int = NODES) -> Weighted:
    """Nodes and weights that stand for each density."""
    proposal, has_settled = adapted(log_density, start)
    every = np.arange(len(has_settled))
    nodes, log_proposal = proposal.nodes(size, every)
    log_weights = _finite(log_density(nodes, every)) - log_proposal
    weights = floats(special.softmax(log_weights, axis=0))
    log_mass = special.logsumexp(log_weights, axis=0) - np.log(size)
    return Weighted(nodes, weights, floats(log_mass), has_settled & (effective_share(weights) > LEAST_SHARE))


def highest(log_density: LogDensity, start: Proposal) -> Array:
    """The greatest value of each log density, to about 1e-5: the same steps, towards a very high power of it."""
    proposal, _ = adapted(lambda nodes, which: 1e5 * log_density(nodes, which), start)
    every = np.arange(len(proposal.factor))
    return floats(_finite(log_density(proposal.nodes(SCOUTS, every)[0], every)).max(axis=0))
