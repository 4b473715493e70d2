"""Lifetimes, averaged over Weibull, lognormal, and a Weibull population of which only a part can fail."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import methodcaller
from typing import Any, ClassVar

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, floats
from predecide.core.progress import tracked
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families.defective import Defective, MixedLives
from predecide.distributions.families.positive import WeibullLaw
from predecide.distributions.fractions.requirements import Content
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.inference import importance
from predecide.inference.averaging import MixedPopulation
from predecide.inference.family import Family, Theta
from predecide.inference.grid.condensing import condensed
from predecide.inference.grid.failures import failures, failures_at_nodes
from predecide.inference.grid.population import GridPopulation
from predecide.inference.node_population import NodePopulation
from predecide.inference.nodes import Nodes
from predecide.inference.population import Population
from predecide.models.families.lognormal import LogNormal
from predecide.models.families.weibull import Weibull
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.threads import blocks

NODES = 2048
GROUPS_AT_ONCE = 64
LEAST_WEIGHT = 1e-3  # of the limited population. Under it, no unit is said to last for ever


class LimitedFailure(Family):
    """Only a share of the units can fail, at Weibull times (Meeker's limited failure population)."""

    is_counted: ClassVar[bool] = False

    @property
    def links(self) -> Mapping[str, str]:
        return {"scale": "log", "shape": "log", "share": "logit"}

    def law(self, theta: Theta, size: Array) -> Law:
        return Defective(WeibullLaw.of(theta[0], np.exp(theta[1])), special.expit(theta[2]), special.expit(-theta[2]))

    def moment_order(self) -> float:
        return 0


def _parameters(point: Array, log_longest: Array) -> tuple[list[Array], Array]:
    """Those of `LimitedFailure`, and the log prior, from coordinates in which the posterior has no curved ridge.

    They are the logit of the fraction failed by the longest time, the log shape, and the log of the excess of the
    cumulative hazard there over the least that the fraction allows. The prior is Weibull's, with a Beta(½, 1) share.
    """
    log_failed, log_left = special.log_expit(point[0]), special.log_expit(-point[0])
    excess = -log_left * np.exp(point[2])
    hazard = excess - log_left
    log_reached = np.log(-np.expm1(-hazard))
    logit_share = log_failed - log_left - np.log(-np.expm1(-excess))
    log_prior = -np.log(2) - (log_failed - log_reached) / 2
    log_jacobian = log_failed + log_left - log_reached + special.log_expit(point[2]) - point[1]
    return [log_longest - np.log(hazard) * np.exp(-point[1]), point[1], logit_share], log_prior + log_jacobian


def _log_likelihood(logs: Distinct, theta: Theta, which: Index) -> Array:
    """Of rows whose ends are logarithms. The parameters are nodes × those groups."""
    scale, shape, share, rest = theta[0].T, np.exp(theta[1]).T, special.expit(theta[2]).T, special.expit(-theta[2]).T
    total = np.zeros(scale.shape)
    for kind, chosen in logs.kinds.items():
        rows = logs.where(chosen)

        def terms(at: Index, row: Index, kind: str = kind, rows: Distinct = rows) -> Array:
            low = shape[at] * (rows.low[row, None] - scale[at])
            if kind == "exact":
                found = np.log(share[at] * shape[at]) + low - np.exp(low) - rows.low[row, None]
            elif kind == "running":
                found = np.log(rest[at] + share[at] * np.exp(-np.exp(low)))
            else:
                rise = np.exp(shape[at] * (rows.high[row, None] - scale[at])) - np.exp(low)
                found = np.log(-share[at] * np.expm1(-rise)) - np.exp(low)
            return floats(rows.count[row, None] * found)

        total += RaggedIndex(rows.lengths).sums(which, terms, scale.shape[1:])
    return total.T


def _nodes_of(rows: Distinct) -> tuple[list[Array], Array, Array]:
    """For a list of groups: the parameters and weights, as nodes × groups, and the log marginal likelihoods."""
    logs = replace(rows, low=np.log(np.maximum(rows.low, 0)), high=np.log(rows.high))
    longest = logs.largest(np.where(logs.high < np.inf, logs.high, logs.low))
    failed = logs.where(~logs.kinds["running"])
    spread = failed.centre_and_scatter()[1]
    parts = [condensed(logs.where(kind), spread) for kind in logs.kinds.values() if kind.any()]
    columns = [np.concatenate([getattr(part, name) for part in parts]) for name in ("low", "high", "count", "owner")]
    order = np.argsort(columns[3], kind="stable")
    logs = Distinct(*(column[order] for column in columns), rows.n)  # type: ignore[call-arg]

    def log_posterior(points: Array, which: Index) -> Array:
        theta, log_prior = _parameters(points, longest[which])
        return _log_likelihood(logs, theta, which) + log_prior

    centre = np.stack([special.logit((failed.n + 0.5) / (rows.n + 1)), -np.log(spread), 0 * spread])
    start = importance.Proposal.around(centre, np.ones(centre.shape))
    points, weights, log_mass, _ = importance.weighted_nodes(log_posterior, start, NODES)
    return _parameters(points, longest)[0], weights, log_mass


def _limited(summary: Distinct, log_rivals: Array) -> tuple[NodePopulation | None, Array]:
    """Its posterior and weight, in the groups that have a unit still running."""
    summary = summary.where(~summary.kinds["running"] | (summary.low > 0))  # a new unit says nothing
    live = np.flatnonzero(summary.total(summary.kinds["running"]).reshape(-1) > 0)
    weight, kept = np.zeros(summary.n.size), []
    for block in tracked(blocks(len(live), GROUPS_AT_ONCE) if len(live) else [], "Fitting"):
        theta, weights, log_mass = _nodes_of(summary.take(live[block]))
        found = special.expit(log_mass - log_rivals.reshape(-1)[live[block]])
        weight[live[block]] = np.where(found > LEAST_WEIGHT, found, 0)
        kept.append(np.stack([*theta, weights])[..., found > LEAST_WEIGHT])
    if not weight.any():
        return None, weight.reshape(summary.n.shape)
    *theta, weights = np.concatenate(kept, axis=-1)
    places = np.where(weight > 0, np.cumsum(weight > 0) - 1, np.nan).reshape(summary.n.shape)
    nodes = Nodes.of_table(places, theta, np.where(weights > 1e-9, weights, 0))
    return NodePopulation(LimitedFailure(), nodes), weight.reshape(summary.n.shape)


@dataclass(frozen=True, eq=False)
class AveragedLives(MixedPopulation):
    """The parts are Weibull, lognormal and, if it has any weight, the limited population."""

    parts: tuple[Any, ...]

    def _mixed(self, question: Callable[[Population], Law]) -> Law:
        laws = tuple(map(question, self.parts))
        is_life = not laws[0].discrete and not np.any(floats(laws[0].support()[1]) < np.inf)  # nan if skipped
        return (MixedLives if is_life else Mixed)(laws, self.weights)

    @cached_property
    def _next(self) -> Law:
        return super().predictive()

    def predictive(self) -> Law:
        return self._next

    def rows(self, groups: Index | None, size: Array | None) -> Law:
        found = super().rows(groups, size)
        assert isinstance(found, Mixed)
        return MixedLives(found.parts, found.weights)

    def _of_whole(self, question: Callable[[Population], Law]) -> Law:
        """A figure that is infinite if any unit lasts for ever."""
        first, second = map(question, self.parts[:2])
        endless = Defective(first, floats(0), floats(1))
        return MixedLives((first, second, endless)[: len(self.parts)], self.weights)

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        """A parameter of one family has its posterior under that family."""
        weibull, lognormal = (part.parameters() for part in self.parts[:2])
        return {**weibull, **lognormal} | {
            "mean": partial(self._of_whole, methodcaller("parameter", "mean")),
            "sd": partial(self._of_whole, methodcaller("law_of", lambda law: np.sqrt(law.var()), "log")),
            "median": partial(self.percentile, Content(floats(0.5))),
        }

    def remaining(self, age: Array) -> Law:
        return self._mixed(methodcaller("remaining", age))

    def failures(self, ages: Distinct, within: Array) -> Law:
        def of_part(part: Any) -> Law:
            if isinstance(part, GridPopulation):
                return failures(part, ages, within)
            return failures_at_nodes(part.family, part.nodes, ages, within)

        return self._mixed(of_part)


def averaged_lives(summary: Distinct, *, limited_odds: float) -> AveragedLives:
    """By marginal likelihood. The families share the prior 1/σ on log times, so its constant cancels.

    `limited_odds` is the prior weight of the limited population, where each of the others has 1.
    """
    parts: list[Population] = [model.population(summary) for model in (Weibull(), LogNormal())]
    heights = np.array([part.log_marginal() for part in parts], dtype=np.float64)
    rivals, shares = special.logsumexp(heights, axis=0), special.softmax(heights, axis=0)
    limited, weight = _limited(summary, rivals - np.log(limited_odds)) if limited_odds else (None, 0 * rivals)
    weights = [floats(share * (1 - weight)) for share in shares]
    if limited is None:
        return AveragedLives(tuple(parts), tuple(weights))
    return AveragedLives((*parts, limited), (*weights, weight))
