"""A study whose verdict turns on more than one figure: two arms with priors of their own, or an unknown sd.

Both actions are priced after each of a table of results. With two arms that is a product of matrices: each arm's
posterior on nodes of its true value, and the loss at each pair of nodes. The arms have different numbers of nodes, so
that errors at the threshold cancel instead of lining up.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from predecide.analyses.design.results import Means, Totals, scores
from predecide.analyses.design.verdicts import Decider
from predecide.analyses.trials.families import parts_of, shares_of
from predecide.core.arrays import Array, Pair, floats
from predecide.core.errors import InputError
from predecide.core.ranged import Ranged, ranged
from predecide.decisions.loss import Loss, lean
from predecide.decisions.stakes import TIE
from predecide.distributions.law import Cut, Law
from predecide.numerics.descent import mesh

RESULTS, TRUTHS, SCATTERS = (161, 149), (241, 227), 3  # nodes for each of two arms
RESULTS_OF_ONE, SCATTERS_OF_ONE = 601, 7
FINEST = 1 / 60  # the least share of the prior's variance that the nodes of two arms can resolve
FINEST_OF_ONE = 1 / 400
MOST_POINTS = 36


def _points(box: Ranged[Any]) -> list[Any]:
    """The ends of every range, and the middle of those that are not monotone."""
    if not box.axes:
        return [box.middle()]
    shares = mesh([np.linspace(0, 1, 2 if axis.monotone else 3) for axis in box.axes])
    return [
        box.at([axis.at(floats(share)) for axis, share in zip(box.axes, point, strict=True)])
        for point in zip(*shares, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class TableDecider(Decider):
    def __post_init__(self) -> None:
        if len(self._priors) * len(self._losses) > MOST_POINTS:
            raise InputError(
                "With two arms of their own, an unknown sd or a mixture, sample_size takes about four ranges in the "
                "prior and the loss together. Put a number in place of some."
            )

    @cached_property
    def _priors(self) -> list[Any]:
        return _points(self.plan.priors)

    @cached_property
    def _losses(self) -> list[Loss]:
        return _points(ranged(self.loss))

    @cached_property
    def _now(self) -> Array:
        """The exact loss of deciding now, for each prior and loss."""
        return floats(
            [[np.minimum(*self.loss_without_data(prior, loss)) for loss in self._losses] for prior in self._priors]
        )

    def _sizes(self, n: Array) -> tuple[Array, ...]:
        """What each arm's data are worth."""
        if self.plan.separate:
            return self.layout.arm_sizes(n, whole=self.plan.is_binomial)
        return (self.layout.information(n),)

    @cached_property
    def _worth(self) -> list[Pair]:
        """For each arm: its prior's rough variance, and how much data that prior is worth."""
        found = []
        for arm in self.arms(self.plan.priors.middle()):
            part = parts_of(arm)[int(np.argmax(shares_of(arm)))]
            law = part.parameter(self.plan.kind.quantity)
            variance = law.rough_location_scale()[1] ** 2
            worth = part.n if self.plan.is_normal else self.plan.unopened(1, part).total_if(law.mean()).var() / variance
            found.append((variance, worth))
        return found

    def _share_left(self, n: Array) -> Array:
        """Of the prior's variance, after a study of this size."""
        left = (
            variance * worth / (worth + size)
            for (variance, worth), size in zip(self._worth, self._sizes(n), strict=True)
        )
        return floats(sum(left) / sum(variance for variance, _ in self._worth))

    @cached_property
    def _largest(self) -> float:
        """The greatest size that the nodes resolve."""
        sizes = np.round(np.geomspace(1, 2.0**53, 500))
        resolved = self._share_left(sizes) > (FINEST if self.plan.separate else FINEST_OF_ONE)
        return float(sizes[resolved].max(initial=1))

    @cached_property
    def _order(self) -> float:
        """The power of a small error that the loss grows with."""
        at, loss = floats(self.threshold), self._losses[-1]
        step = 1e-3 * self.belief(self.plan.priors.middle()).rough_location_scale()[1]
        near, far = (loss.cost(at, at - gap) + loss.cost(at, at + gap) for gap in (step, 2 * step))
        return float(np.nan_to_num(np.log2(far / near), nan=0, posinf=2))

    def _past_the_nodes(self, figure: int, order: float, n: Array) -> Array:
        """Once the data swamp the prior, a figure falls as a power of the posterior's sd."""
        within = np.minimum(n, self._largest)
        found = floats([self._figures(size)[figure] for size in within.tolist()])
        return floats(found * (self._share_left(n) / self._share_left(within)) ** (order / 2))

    def expected_loss(self, n: Array, *, worst: bool, rough: bool = False) -> Array:
        return self._past_the_nodes(0, self._order + 1, n)

    def probability_impasse(self, n: Array) -> Array:
        return self._past_the_nodes(1, 1, n) if self.stakes.axes else np.zeros(n.shape)

    @cached_property
    def _known(self) -> dict[float, tuple[float, float]]:
        return {}

    def _figures(self, n: float) -> tuple[float, float]:
        """The Bayes risk and the chance of an impasse, each the largest in the ranges."""
        if n not in self._known:
            risks, chances = [], []
            agreed, first = np.asarray(True), None
            for now, (masses, above, below) in zip(self._now.flat, self._tables(n), strict=True):
                # As a share of the table's own loss without data, so that the nodes' error cancels in what is saved.
                whole = min(np.vdot(masses, above), np.vdot(masses, below))
                risks.append(now * np.vdot(masses, np.minimum(above, below)) / whole if whole > 0 else now)
                if self.stakes.axes:
                    verdict = lean(above, below) > TIE
                    first = verdict if first is None else first
                    agreed = agreed & (verdict == first)
                    chances.append(masses)
            self._known[n] = float(max(risks)), float(max((np.sum(each, where=~agreed) for each in chances), default=0))
        return self._known[n]

    def _results(self, n: float) -> list[Totals | Means]:
        priors, sizes = list(zip(*map(self.arms, self._priors), strict=True)), map(float, self._sizes(floats(n)))
        if not self.plan.separate:
            df = float(sum(self.layout.arm_sizes(floats(n)))) - 1 - self.layout.two_arms
            return [Means.of(priors[0], next(sizes), df, RESULTS_OF_ONE, SCATTERS_OF_ONE)]
        return [
            Means.of(arm, size, size - 1, count, SCATTERS)
            if self.plan.is_normal
            else Totals.of(self.plan, arm, size, count)
            for arm, size, count in zip(priors, sizes, RESULTS, strict=True)
        ]

    def _tables(self, n: float) -> Iterator[tuple[Array, Array, Array]]:
        """For each prior and loss: the chance of each result, and the expected loss of each action after it."""
        results, at = self._results(n), floats(self.threshold)
        for prior in self._priors:
            masses, laws = zip(
                *(each.under(arm) for each, arm in zip(results, self.arms(prior), strict=True)), strict=True
            )
            if not self.plan.separate:
                yield from ((masses[0], *loss.sides(Cut(laws[0], at))) for loss in self._losses)
                continue
            (treated, first), (control, second) = map(self._on_nodes, self.arms(prior), laws, TRUTHS)
            gap = treated[:, None] - control
            for loss in self._losses:
                costs = loss.cost_of_wrong_side(at, gap)
                above, below = (first @ np.where(wrong, costs, 0) @ second.T for wrong in (gap <= at, gap > at))
                yield masses[0] * masses[1].T, above, below

    def _on_nodes(self, prior: Any, posteriors: Law, count: int) -> Pair:
        """Nodes of an arm's true value, and their weights after each result."""
        z, name = scores(count), self.plan.kind.quantity
        truths = np.concatenate([part.parameter(name).at_score(z) for part in parts_of(prior)])
        low, high = posteriors.support()
        truths = np.clip(truths, np.min(low) + 1e-300, np.nextafter(np.max(high), -np.inf))
        before = np.concatenate([np.log(share) - z * z / 2 for share in shares_of(prior)])
        weights = special.softmax(posteriors.logpdf(truths) + (before - prior.parameter(name).logpdf(truths)), axis=1)
        return truths, np.where(weights > 1e-100, weights, 0)  # products with denormal numbers crawl
