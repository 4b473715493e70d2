"""Lifetimes, averaged over Weibull, lognormal, and a Weibull population of which only a part can fail."""

from array import array
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import methodcaller
from typing import Any, ClassVar

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Pair, floats
from predecide.core.progress import tracked
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families.defective import Defective, MixedLives
from predecide.distributions.families.positive import WeibullLaw
from predecide.distributions.fractions.requirements import Content
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.distributions.numerical.averaged import WeightedComponents
from predecide.inference import importance
from predecide.inference.averaging import MixedPopulation
from predecide.inference.family import Family, Theta
from predecide.inference.fleets import failures_at_nodes
from predecide.inference.grid.condensing import condensed, fewer_ages
from predecide.inference.grid.population import FEW_GROUPS, coarsened
from predecide.inference.node_population import NodePopulation
from predecide.inference.nodes import Nodes
from predecide.inference.population import Population
from predecide.models.families.lognormal import LogNormal
from predecide.models.families.weibull import Weibull
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.special import softplus
from predecide.numerics.threads import blocks

FEW_FAILURES = 6  # under which tails are so long that only the nodes that a group has alone give the same quantiles
SIZES = (256, 512, 1024, 2048)  # of its nodes
GROUPS_AT_ONCE, NODES_AT_ONCE, TERMS_AT_ONCE = 256, 2**15, 2**16
LEAST_WEIGHT = 1e-3  # of the limited population. Under it, no unit is said to last for ever


class LimitedFailure(Family):
    """Only a share of the units can fail, at Weibull times (Meeker's limited failure population)."""

    is_counted: ClassVar[bool] = False

    @property
    def links(self) -> Mapping[str, str]:
        return {"scale": "log", "shape": "log", "share": "logit"}

    def law(self, theta: Theta, size: Array) -> Law:
        return Defective(WeibullLaw.of(theta[0], np.exp(theta[1])), *_share_and_rest(theta[2]))

    def moment_order(self) -> float:
        return 0


class _LimitedPopulation(NodePopulation):
    def failures(self, ages: Distinct, within: Array) -> Law:
        return failures_at_nodes(self.family, self.nodes, fewer_ages(ages, floats(0.5), on_logs=True), within)


def _share_and_rest(logit: Array) -> Pair:
    return 1 / (1 + np.exp(-logit)), 1 / (1 + np.exp(logit))


class _LimitedPosterior:
    """That of `LimitedFailure` in a list of groups, in coordinates in which it has no curved ridge.

    They are the logit of the fraction failed by the longest time, the log shape, and the log of the excess of the
    cumulative hazard there over the least that the fraction allows, scaled back to the last failure. The prior is
    Weibull's, with a Beta(½, 1) share.
    """

    def __init__(self, rows: Distinct) -> None:
        low, high = np.log(np.maximum(rows.low, 0)), np.log(rows.high)
        self.longest = rows.largest(np.where(high < np.inf, high, low))
        logs = replace(rows, low=low - rows.spread(self.longest), high=high - rows.spread(self.longest))
        failed, exact = logs.where(~logs.kinds["running"]), logs.where(logs.kinds["exact"])
        spread = failed.centre_and_scatter()[1]
        self.kinds = {
            name: _padded(condensed(logs.where(kind), spread)) for name, kind in logs.kinds.items() if kind.any()
        }
        self.failed, self.exact, self.total = failed.n, exact.n, exact.total(exact.low)
        self.quiet = np.nan_to_num(-failed.largest(failed.low), posinf=0)  # the log time since the last failure
        centre = np.stack([special.logit((failed.n + 0.5) / (rows.n + 1)), -np.log(spread), 0 * spread])
        steps = np.stack([np.sqrt(1 / failed.n + 1 / (rows.n - failed.n)), 1.2 / np.sqrt(failed.n), 1.5 + 0 * spread])
        self.start = importance.Proposal.around(centre, steps)

    def _unfolded(self, points: Array, which: Index) -> tuple[Array, Array, Array]:
        """The log of the cumulative hazard at the longest time, the excess's part in it, and the share's logit."""
        least, log_ratio = softplus(points[0]), points[2] + np.exp(points[1]) * self.quiet[which]
        part = 1 / (1 + np.exp(-log_ratio))
        return np.log(least / part) + log_ratio, part, points[0] - np.log(-np.expm1(-least * np.exp(log_ratio)))

    def theta(self, points: Array, which: Index) -> Theta:
        log_hazard, _, logit = self._unfolded(points, which)
        return self.longest[which] - log_hazard * np.exp(-points[1]), points[1], logit

    def log_density(self, points: Array, which: Index) -> Array:
        (log_hazard, part, logit), shape = self._unfolded(points, which), np.exp(points[1])
        share, rest = _share_and_rest(logit)
        log_jacobian = np.log(share * part / (1 + np.exp(points[0]))) - points[1]
        found = log_jacobian + (self.failed[which] - 0.5) * np.log(share) - np.log(2)
        found += self.exact[which] * (points[1] + log_hazard - self.longest[which]) + (shape - 1) * self.total[which]
        nodes = [each.T[:, None] for each in (log_hazard, shape, share, rest)]
        for name, rows in self.kinds.items():
            low, high, count = rows[:, which, : rows[2, which].any(axis=0).sum(), None]
            for some in blocks(count.shape[1], max(1, TERMS_AT_ONCE // shape.size)):
                found += (count[:, some].mT @ _row_terms(name, low[:, some], high[:, some], *nodes))[:, 0].T
        return floats(found)


def _padded(rows: Distinct) -> Array:
    """The ends and counts, with a line for each group."""
    return np.stack([rows.padded(rows.low, -np.inf).T, rows.padded(rows.high, 0).T, rows.padded(rows.count, 0).T])


def _row_terms(kind: str, low: Array, high: Array, log_hazard: Array, shape: Array, share: Array, rest: Array) -> Array:
    """The part of each row's log likelihood that no total can stand for."""
    log_left = -np.exp(log_hazard + shape * low)
    if kind == "exact":
        return floats(log_left)
    if kind == "running":
        return np.log(rest + share * np.exp(log_left))
    return floats(np.log(-np.expm1(-np.exp(log_hazard + shape * high) - log_left)) + log_left)


def _weighed(rows: Distinct, log_rivals: Array, *, is_coarse: bool) -> Iterator[tuple[Index, Array, Nodes]]:
    """Some of a list of groups at a time: their places, the limited population's weights, and its nodes.

    Where that weight is small, fewer nodes leave the average as accurate.
    """
    posterior = _LimitedPosterior(rows)
    effort = {"scouts": 128, "rounds": 1} if is_coarse else {}
    proposal, _ = importance.adapted(posterior.log_density, posterior.start, **effort)
    lightest = 1e-3 if is_coarse else 1e-6  # times the mean weight, that of a node which is kept
    needed = np.full(len(log_rivals), SIZES[0] if is_coarse else SIZES[-1])
    for size in SIZES:
        pending = np.flatnonzero(needed == size)
        for which in (pending[some] for some in blocks(len(pending), NODES_AT_ONCE // size) if len(pending)):
            points, weights, log_mass, _ = importance.weighed(posterior.log_density, proposal, size, which)
            weight = np.nan_to_num(special.expit(log_mass - log_rivals[which]))
            needed[which] = np.clip(2 ** np.round(np.log2(2 * SIZES[-1] * weight)), size, SIZES[-1])
            done = (needed[which] == size) & (weight > LEAST_WEIGHT)
            theta, weights = posterior.theta(points[..., done], which[done]), weights[:, done]
            nodes = Nodes.of_table(floats(0), theta, np.where(weights > lightest / size, weights, 0))
            yield which[done], weight[done], nodes


def _limited(summary: Distinct, log_rivals: Array, *, is_coarse: bool) -> tuple[NodePopulation | None, Array]:
    """Its posterior and weight, in the groups that have a unit still running."""
    summary = summary.where(~summary.kinds["running"] | (summary.low > 0))  # a new unit says nothing
    live = np.flatnonzero(summary.total(summary.kinds["running"]).reshape(-1) > 0)
    # Groups go together if they have about as many rows of each kind, so that little is padded.
    live = live[np.argsort(np.bincount(summary.owner, summary.kinds["running"])[live], kind="stable")]
    is_rough = is_coarse & (summary.total(~summary.kinds["running"]).reshape(-1) >= FEW_FAILURES)
    kinds = 2 * np.ceil(np.log2(summary.lengths[live]) / 2) + is_rough[live]
    alike = (live[kinds == each] for each in np.unique(kinds))
    batches = [groups[block] for groups in alike for block in blocks(len(groups), GROUPS_AT_ONCE)]
    weight, places, lengths = np.zeros(summary.n.shape), np.full(summary.n.shape, np.nan), list[int]()
    columns = [array("d") for _ in range(4)]  # they grow in place, where joining pieces would double the memory
    for groups in tracked(batches, "Fitting"):
        for which, found, nodes in _weighed(
            summary.take(groups), log_rivals.flat[groups], is_coarse=is_rough[groups[0]]
        ):
            weight.flat[groups[which]], places.flat[groups[which]] = found, len(lengths) + np.arange(len(which))
            lengths += nodes.components.runs.lengths.tolist()
            for column, values in zip(columns, (nodes.components.weights, *nodes.components.parts), strict=True):
                column.frombytes(values.tobytes())
    if not lengths:
        return None, weight
    weights, *theta = map(np.frombuffer, columns)
    components = WeightedComponents(RaggedIndex(np.array(lengths)), weights, tuple(theta))
    return _LimitedPopulation(LimitedFailure(), Nodes(places, components)), weight


@dataclass(frozen=True, eq=False)
class AveragedLives(MixedPopulation):
    """The parts are Weibull, lognormal and, if it has any weight, the limited population."""

    parts: tuple[Any, ...]

    def _mixed(self, question: Callable[[Population], Law]) -> Law:
        laws = tuple(map(question, self.parts))
        is_life = not laws[0].discrete and not np.any(floats(laws[0].support()[1]) < np.inf)  # nan if skipped
        if not is_life:
            return Mixed(laws, self.weights)
        return MixedLives(laws, self.weights, self.parts[0].family.precision.tolerance)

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
        return self._mixed(methodcaller("failures", ages, within))


def averaged_lives(summary: Distinct, *, limited_odds: float) -> AveragedLives:
    """By marginal likelihood. The families share the prior 1/σ on log times, so its constant cancels.

    `limited_odds` is the prior weight of the limited population, where each of the others has 1.
    """
    is_coarse = bool(np.count_nonzero(summary.n > 0) > FEW_GROUPS)
    parts = [model.gridded(summary) for model in (Weibull(), LogNormal())]
    parts = list(map(coarsened, parts)) if is_coarse else parts
    heights = np.array([part.log_marginal() for part in parts], dtype=np.float64)
    rivals, shares = special.logsumexp(heights, axis=0), special.softmax(heights, axis=0)
    limited, weight = None, 0 * rivals
    if limited_odds:
        limited, weight = _limited(summary, rivals - np.log(limited_odds), is_coarse=is_coarse)
    weights = [floats(share * (1 - weight)) for share in shares]
    if limited is None:
        return AveragedLives(tuple(parts), tuple(weights))
    return AveragedLives((*parts, limited), (*weights, weight))
