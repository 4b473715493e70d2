"""The posterior, and the greatest likelihood, of rows that share their parameters, from a family's law alone."""

import numpy as np

from predecide.core.arrays import Array, Index, floats
from predecide.data.summaries.distinct import Distinct
from predecide.inference import importance
from predecide.inference.family import Family, Observed
from predecide.inference.importance import LogDensity, Proposal
from predecide.inference.node_population import NodePopulation
from predecide.inference.nodes import Nodes
from predecide.numerics.ragged import RaggedIndex

WIDEST = 12.0  # the sd of a logarithm or a logit that only overflow is holding back


def _live(summary: Distinct) -> Index:
    return np.flatnonzero(summary.n.reshape(-1) > 0)


def _by_group(summary: Distinct, values: Array, live: Index) -> Array:
    found = np.full(summary.n.size, np.nan)
    found[live] = values
    return found.reshape(summary.n.shape)


def _log_likelihood(family: Family, summary: Distinct) -> LogDensity:
    rows, runs, live = Observed.of_summary(summary), RaggedIndex(summary.lengths), _live(summary)

    def log_likelihood(theta: Array, which: Index) -> Array:
        def terms(asker: Index, row: Index) -> Array:
            each = family.log_likelihood(list(theta[:, :, asker]), rows.at(row))
            return floats(summary.count[row] * each).T

        return runs.sums(live[which], terms, theta.shape[1:2]).T

    return log_likelihood


def _start(family: Family, summary: Distinct) -> Proposal:
    rows = Observed.of_summary(summary)
    rates = Distinct(rows.low / rows.size, rows.high / rows.size, summary.count, summary.owner, summary.n)
    centre, sd = (each.reshape(-1)[_live(summary)] for each in rates.centre_and_scatter())
    return Proposal.around(*family.guess(centre, np.where(sd > 0, sd, np.abs(centre) + (centre == 0))))


def importance_population(family: Family, summary: Distinct) -> NodePopulation:
    """Under the family's default prior. A group whose posterior does not settle gets nan."""
    log_likelihood = _log_likelihood(family, summary)

    def log_posterior(theta: Array, which: Index) -> Array:
        prior = family.log_prior_of_first(list(theta)) + family.log_prior_of_rest(list(theta))
        return log_likelihood(theta, which) + prior

    theta, weights, log_mass, is_sound = importance.weighted_nodes(log_posterior, _start(family, summary))
    sds = np.sqrt(np.sum(weights * (theta - np.sum(weights * theta, axis=1, keepdims=True)) ** 2, axis=1))
    is_sound &= np.all(sds[[link != "identity" for link in family.links.values()]] < WIDEST, axis=0)
    live = _live(summary)[is_sound]
    nodes = Nodes.of_table(
        _by_group(summary, floats(np.arange(len(live))), live), list(theta[..., is_sound]), weights[:, is_sound]
    )
    return NodePopulation(family, nodes, log_mass=_by_group(summary, log_mass[is_sound], live))


def max_log_likelihood(family: Family, summary: Distinct) -> Array:
    found = importance.highest(_log_likelihood(family, summary), _start(family, summary))
    return _by_group(summary, found, _live(summary))
