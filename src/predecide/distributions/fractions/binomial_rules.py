"""All the masses of a binomial count at once, when its chance τ is given by a quadrature rule."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Pair, floats
from predecide.numerics.legendre import lobatto_rule
from predecide.numerics.threads import blocks

Rule: TypeAlias = tuple[Array, Array, Array]  # τ, 1 − τ and a weight, with nodes down the columns and entries across

PANEL_NODES = 16
PANEL_SDS = 5  # of the count, across one panel
LAST_PANELS = (2, 5, 10, 20, 40)  # logits past the last even panel, where the masses are powers of τ or of 1 − τ
LONGEST_STRIDE = 64
CACHED = 2**16  # values


def binomial_masses(trials: Array, rule: Rule) -> Array:
    """The masses of 0, 1, 2 ... successes, down the columns.

    A count is a multiple of a stride plus a remainder. So two short tables of powers of τ, summed over the nodes by a
    matrix product, give every mass with no cancellation.
    """
    hit, miss, weights = (np.ascontiguousarray(part.T[:, None]) for part in np.broadcast_arrays(*rule, trials)[:3])
    k = np.arange(trials.max() + 1, dtype=np.intp)[:, None]
    stride = 2 ** int(math.log2(min(trials.min() + 1, 2.1 * math.sqrt(len(k)), LONGEST_STRIDE)))
    others = trials - (stride - 1)
    starts = np.minimum(k[::stride], others)
    log_ways = _log_choose(others, starts)
    # With the number of ways as a third factor, the coarse table holds binomial masses, which seldom underflow.
    exponents = np.broadcast_to(np.stack([starts, others - starts, log_ways]).T, (len(hit), len(starts), 3))
    logs = np.concatenate([np.log(hit), np.log(miss), np.ones(hit.shape)], axis=1).clip(-1e4)
    sums = np.empty((len(hit), len(starts), stride))
    for some in blocks(len(hit), max(1, CACHED // (stride * hit.shape[-1]))):
        coarse = np.exp(exponents[some] @ logs[some])
        sums[some] = coarse @ _fine_powers(hit[some], miss[some], weights[some], stride).transpose(0, 2, 1)
    block = k.ravel() // stride
    places = block[:, None] * stride + np.minimum(k - starts[block], stride - 1).astype(np.intp)
    found = np.take_along_axis(sums.reshape(len(hit), -1).T, places, axis=0).clip(0)
    return floats(found * np.exp(_log_choose(trials, k) - log_ways[block]))


def _fine_powers(hit: Array, miss: Array, weights: Array, stride: int) -> Array:
    """The weights times τⁱ·(1 − τ)^(stride − 1 − i) for each i, by doubling."""
    table = np.empty((len(hit), stride, hit.shape[-1]))
    table[:, :1] = weights
    for done in 2 ** np.arange(stride.bit_length() - 1):
        np.multiply(table[:, :done], hit, out=table[:, done : 2 * done])
        table[:, :done] *= miss
        hit, miss = hit * hit, miss * miss
    return table


def _log_choose(n: Array, k: Array) -> Array:
    return floats(special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1))


def rule_from_tails(logit_tails: Callable[[Array], Pair], edges: Sequence[Array], trials: Array) -> Rule:
    """A rule for a chance whose tails are smooth between `edges`. What lies beyond those is put at the two ends."""
    panels = math.ceil(math.pi * math.sqrt(trials.max()) / PANEL_SDS) + 1
    even = 2 * np.log(np.tan(np.arange(1, panels) * np.pi / (2 * panels)))  # in the arcsine, where the sd is constant
    last = even[-1] + floats(LAST_PANELS)
    cuts = np.clip(np.concatenate([even, last, -last])[:, None], edges[0], edges[-1])
    cuts = np.sort(np.concatenate([cuts, edges]), axis=0)
    # Most cuts lie beyond a narrow law's edges, and would only make empty panels.
    cuts[1:][cuts[1:] == cuts[:-1]] = np.nan
    cuts = np.fmin(np.sort(cuts, axis=0)[: max(2, np.isfinite(cuts).sum(axis=0).max())], edges[-1])
    rule = lobatto_rule(PANEL_NODES)
    w, _ = rule.composite(cuts)
    below, above = logit_tails(w)
    weights = np.tensordot(rule.weights[:, None] * rule.slopes, np.where(below[0] < 0.5, below, -above), 1)
    weights[0, 0] += below[0, 0]
    weights[-1, -1] += above[-1, -1]
    w = w.reshape(-1, w.shape[-1])
    return special.expit(w), special.expit(-w), weights.reshape(w.shape)
