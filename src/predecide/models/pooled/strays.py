"""Groups that lie too far out for normal effects, which would pull them in until their own data contradict the answer.

Such a stray has a wide normal effect, of an sd from a ladder that gives Cauchy tails. Each group's chance of being one
comes from its Bayes factor. The share of strays is at its posterior mode, which is exactly 0 unless the data call for
some. The shared parameters stay those of the normal model: there a stray widens the spread, which is the safe side for
the other groups and for new ones.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Real, floats
from predecide.numerics.roots import root_between

WIDTH = 3.0  # the least sd of a stray's effect, in sds of a typical group's estimate about the common value
RUNGS, RUNG_SHARES = WIDTH * floats([1, 4, 16]), floats([12, 3, 1]) / 16
RARITY = 4.0  # the prior on the share of strays, Beta(1, 5), is worth this many ordinary groups
MOST_SHARE = 0.5
FEWEST_GROUPS = 6  # with fewer, a far group widens the spread enough by itself
LEAST_CHANCE = 0.002
SUSPECT = 2.5  # a group's score, past which a normal likelihood cannot be trusted to stand for its own


class Sites(NamedTuple):
    """Each group's likelihood of its effect u, as exp(pull × u - precision × u² / 2). Arrays are groups × nodes."""

    pull: Array
    precision: Array
    between: Array  # the variance of an ordinary effect
    weights: Array

    def log_evidence(self, extra: Real) -> Array:
        """Up to a constant, when the effect has this much more variance."""
        variance = self.between + extra
        growth = 1 + self.precision * variance
        return floats(self.pull**2 * variance / growth - np.log(growth)) / 2

    def mean(self, figure: Array) -> Array:
        return floats(np.sum(self.weights * figure, axis=1))


class Strays(NamedTuple):
    chance: Array
    extra: Array  # the variance that each group's effect would then have on top of an ordinary one's


def find_strays(
    sites: Sites,
    study: Index,
    copies: Array,
    widest: Real = np.inf,
    log_evidence: Callable[[Index, Array], Array] | None = None,
) -> Strays | None:
    """None if the data call for none. Each group stands for so many `copies`.

    `log_evidence(groups, extra)` is the exact one, for likelihoods that are not normal.
    """
    counts = np.bincount(study, copies)
    total_precision = sites.precision / (1 + sites.precision * sites.between)
    typical = counts / np.bincount(study, copies * sites.mean(total_precision))
    extras = np.fmin(RUNGS[:, None] ** 2 * typical[study], np.square(widest))
    scores = sites.mean(sites.pull**2 / (sites.precision * (1 + sites.precision * sites.between)))
    suspects = np.flatnonzero(scores > SUSPECT**2)
    if not len(suspects):
        return None

    def evidence(extra: Array) -> Array:
        found = sites.log_evidence(extra[:, None])
        if log_evidence:
            found[suspects] = log_evidence(suspects, extra)
        return found

    ordinary = evidence(np.zeros(len(study)))
    logs = np.log([sites.mean(np.exp(np.minimum(evidence(extra) - ordinary, 600))) for extra in extras])
    logs = np.nan_to_num(logs, nan=0) + np.log(RUNG_SHARES)[:, None]
    log_ratio = np.logaddexp.reduce(logs, axis=0)
    excess = np.expm1(np.minimum(log_ratio, 100))
    share = np.where(counts >= FEWEST_GROUPS, share_of_strays(excess, study, copies), 0)
    if not share.any():
        return None
    chance = special.expit(special.logit(share)[study] + log_ratio)
    extra = np.exp(np.sum(np.exp(logs - log_ratio) * np.log(extras), axis=0))
    return Strays(np.where(chance > LEAST_CHANCE, chance, 0), extra)


def share_of_strays(excess: Array, study: Index, copies: Real = 1) -> Array:
    """Its posterior mode in each study, from each group's Bayes factor less 1."""

    def fall(share: Array) -> Array:
        gain = np.bincount(study, copies * excess / (1 + share[study] * excess))
        return floats(np.arcsinh(RARITY / (1 - share) - gain))

    none = np.zeros(study.max() + 1)
    most = none + MOST_SHARE
    if np.all(has_none := fall(none) >= 0):
        return none
    return np.select([has_none, fall(most) <= 0], [none, most], root_between(fall, none, most))
