"""The stopping rule of least expected loss, sampling included, by backward induction (Geisser 10.1)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product

import numpy as np

from predecide.analyses.trials.schedule import Rule, Schedule
from predecide.analyses.trials.stopping import ListedRule, attainable, transition
from predecide.analyses.trials.tracks import NODES, REACH
from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.decisions.loss import Loss, lean
from predecide.decisions.stakes import TIE
from predecide.distributions.contrasts.kinds import difference_of
from predecide.distributions.law import Cut, Law
from predecide.distributions.mixed import Mixed
from predecide.numerics.legendre import gauss_rule
from predecide.numerics.roots import Function, first_whole, root_between, solve_rising
from predecide.numerics.threads import blocks

MOST_TRIALS = 30_000  # the work grows with their square
MOST_TERMS = 5 * 10**7  # of the averages over the next look, at all looks together
MOST_PAIRS = 10_000  # of totals, at all looks and under all parts of the priors
BEYOND_DOUBT = 1e-30
PANEL = 4.0  # sds of a normal step
BATCH = 2**18
INSTEAD = "For a larger study use the predictive rule: probability= or alpha=, with futility= and efficacy=."


def least_loss_rule(schedule: Schedule, threshold: float, loss: Loss, cost: float) -> tuple[Rule, float]:
    """The rule, and its expected loss."""
    if schedule.has_two_arms:
        return paired_rule(schedule, threshold, loss, cost)
    induction = Induction(schedule, threshold, loss, cost)
    low, high, risk = induction.of_sums() if schedule.plan.is_normal else induction.of_counts()
    return ListedRule(low, high), risk


def verdicts(belief: Law, threshold: float, loss: Loss) -> tuple[Array, Mask]:
    """What stopping costs, and whether it finds for "above". Most totals leave no doubt, and so cost nothing."""
    cut = Cut(belief, floats(threshold))
    cost, is_above = np.zeros(belief.shape), cut.tails[1] > cut.tails[0]
    if np.any(doubtful := np.minimum(*cut.tails) > BEYOND_DOUBT):
        above, below = loss.sides(Cut(belief.entries(doubtful), cut.at))
        cost[doubtful], is_above[doubtful] = np.minimum(above, below), lean(above, below) > TIE / 2
    return cost, is_above


def leading_run(holds: Mask) -> Array:
    """How many entries along the first axis hold before the first that does not."""
    return floats(np.logical_and.accumulate(holds, axis=0).sum(axis=0))


@dataclass(frozen=True, eq=False)
class PairedRule:
    """For two binomial arms: by look, the limits at every control total."""

    limits: list[Pair]

    def __call__(self, controls: Sequence[Array]) -> list[Pair]:
        places = (totals.astype(np.intp) for totals in controls)
        return [(low[each], high[each]) for (low, high), each in zip(self.limits, places, strict=True)]


def paired_rule(schedule: Schedule, threshold: float, loss: Loss, cost: float) -> tuple[Rule, float]:
    """Each pair of totals takes an integral, so the study must be small."""
    if not schedule.plan.is_binomial:
        raise InputError(
            "With two arms, loss= is for Binomial. Use probability= or alpha=, with futility= and efficacy=."
        )
    parts = math.prod(len(plan.model.alternatives) for plan in schedule.plans)
    if (pairs := parts * np.prod(np.add(schedule.sizes, 1), axis=0).sum()) > MOST_PAIRS:
        raise InputError(
            f"With loss=, these looks have {pairs:,.0f} pairs of totals, and the limit is {MOST_PAIRS:,}. {INSTEAD}"
        )
    limits, going_on = list[Pair](), floats(np.inf)
    for look in tracked(range(schedule.count)[::-1], "Working backwards"):
        sizes = [each[look] for each in schedule.sizes]
        arms, totals = [schedule.unopened(*each) for each in enumerate(sizes)], [np.arange(size + 1) for size in sizes]
        pairs_of_totals = np.meshgrid(*totals, indexing="ij")
        (rates, weights), (control_rates, control_weights) = (
            ([part.after(each).rate for part in arm.parts], arm.weights(each))
            for arm, each in zip(arms, pairs_of_totals, strict=True)
        )
        gaps = tuple(difference_of(*both) for both in product(rates, control_rates))
        belief = Mixed(gaps, tuple(one * other for one, other in product(weights, control_weights)))
        stopping, is_above = verdicts(belief, threshold, loss)
        stops = stopping <= going_on * (1 + TIE)
        low, high = leading_run(stops & ~is_above) - 1, sizes[0] + 1 - leading_run((stops & is_above)[::-1])
        limits.insert(0, attainable(low, high, sizes[0]))
        before = [each[look - 1] if look else 0.0 for each in schedule.sizes]
        each = zip(arms, sizes, before, totals, strict=True)
        treated, control = (transition(arm, size - last, np.arange(last + 1), later) for arm, size, last, later in each)
        going_on = cost * (sum(sizes) - sum(before)) + treated.T @ np.minimum(stopping, going_on) @ control
    return PairedRule(limits), float(going_on[0, 0])


@dataclass(frozen=True, eq=False)
class Induction:
    """For one arm."""

    schedule: Schedule
    threshold: float
    loss: Loss
    cost: float

    @property
    def _sizes(self) -> Array:
        """Before each look, then after the last."""
        return np.append(0, self.schedule.sizes[0])

    def _belief(self, size: float, totals: Array) -> Law:
        law: Law = self.schedule.unopened(0, size).after(totals).parameter(self.schedule.plan.quantity)
        return law

    def _going_on(self, look: int, later: Array, values: Array, totals: Array) -> Array:
        """The cost of going on to a look from each total before it. `values` at `later` totals carry their weights."""
        before, gap, flat = self._sizes[look], np.diff(self._sizes)[look], np.ravel(totals)
        so_far = self.schedule.unopened(0, before)
        parts = [
            values @ np.exp(so_far.after(flat[block]).total(gap).logpdf(later[:, None] - flat[block]))
            for block in blocks(len(flat), 1 + BATCH // len(later))
        ]
        return floats(self.cost * gap + np.concatenate(parts).reshape(np.shape(totals)))

    def of_counts(self) -> tuple[Array, Array, float]:
        sizes, is_binomial = self._sizes, self.schedule.plan.is_binomial
        if is_binomial and sizes[-1] > MOST_TRIALS:
            raise InputError(f"With loss=, the last of the looks can be at most {MOST_TRIALS:,}. {INSTEAD}")
        spans = [(0, size) for size in sizes[1:]] if is_binomial else self._doubtful_events()
        low, high, going_on = np.empty(len(spans)), np.empty(len(spans)), floats(np.inf)
        for look in tracked(range(len(spans))[::-1], "Working backwards"):
            totals = floats(np.arange(spans[look][0], spans[look][1] + 1))
            stopping, is_above = verdicts(self._belief(sizes[look + 1], totals), self.threshold, self.loss)
            stops = stopping <= going_on * (1 + TIE)
            low[look] = totals[0] + leading_run(stops & ~is_above) - 1
            high[look] = totals[-1] + 1 - leading_run((stops & is_above)[::-1])
            going_on = np.minimum(stopping, going_on)
            if is_binomial:
                for n in range(int(sizes[look + 1]) - 1, int(sizes[look]) - 1, -1):
                    going_on = self.cost + going_on[:-1] + self._belief(n, totals[: n + 1]).mean() * np.diff(going_on)
            else:
                first, last = spans[look - 1] if look else (0, 0)
                going_on = self._going_on(look, totals, going_on, floats(np.arange(first, last + 1)))
        return *attainable(low, high, sizes[1:] if is_binomial else np.inf), float(going_on[0])

    def _doubtful_events(self) -> list[tuple[float, float]]:
        """At each look, the totals outside which stopping costs nothing."""
        sizes, at = self._sizes[1:], floats(self.threshold)
        so_far = self.schedule.unopened(0, sizes)
        first = first_whole(lambda total: so_far.after(total).rate.sf(at) > BEYOND_DOUBT, sizes * at, 0, 1e15)
        last = first_whole(lambda total: so_far.after(total).rate.cdf(at) < BEYOND_DOUBT, sizes * at, 0, 1e15)
        _refuse_if_long(last - first + 2)
        return list(zip(np.maximum(first - 1, 0), last, strict=True))

    def of_sums(self) -> tuple[Array, Array, float]:
        """The value of a study has kinks only at its boundaries, so Gauss panels that end there integrate it."""
        sizes, sd = self._sizes[1:], self.schedule.plan.known_sd("boundaries")
        whole, at, steps = self.schedule.unopened(0, sizes), floats(self.threshold), sd * np.sqrt(np.diff(self._sizes))

        def leaning(totals: Array) -> Array:
            return lean(*self.loss.sides(Cut(whole.after(totals).parameter("mean"), at)))

        turns = solve_rising(leaning, sizes * at, sd * np.sqrt(sizes))
        if not np.isfinite(turns).all():
            raise InputError("Under this loss no result could change the verdict. Give both errors a cost.")
        worth = max(float(part.posterior.n) for part in whole.parts if np.isfinite(part.posterior.n))
        reaches = np.abs(turns - sizes * at) * (len(whole.parts) > 1) + 1.5 * REACH * sd * np.sqrt(sizes + worth)
        _refuse_if_long(NODES * (2 * reaches / (PANEL * steps) + 3))
        low, high, ahead = turns.copy(), turns.copy(), None
        for look in tracked(range(len(sizes))[::-1], "Working backwards"):

            def stopping(totals: Array, size: float = sizes[look]) -> Array:
                return verdicts(self._belief(size, totals), self.threshold, self.loss)[0]

            turn, reach = turns[look], reaches[look]
            if ahead is not None and stopping(turn[None]) > ahead(turn[None]) * (1 + TIE):
                gain = partial(_gain, stopping, ahead)
                ends = root_between(gain, turn - floats([reach, 0]), turn + floats([0, reach]), tolerance=1e-11 * sd)
                low[look], high[look] = np.where(np.isnan(ends), [-np.inf, np.inf], ends)
            edges = np.clip([-np.inf, low[look], high[look], np.inf], turn - reach, turn + reach)
            totals, weights = _panels(edges, PANEL * steps[look : look + 2].min())
            values = stopping(totals) if ahead is None else np.minimum(stopping(totals), ahead(totals))
            ahead = partial(self._going_on, look, totals, weights * values)
        assert ahead is not None
        return low, high, float(ahead(np.zeros(1))[0])


def _gain(stopping: Function, going_on: Function, totals: Array) -> Array:
    return stopping(totals) - going_on(totals)


def _panels(edges: Array, width: float) -> Pair:
    """Gauss nodes and weights from the first edge to the last, in panels that end at each."""
    pieces = [np.linspace(a, b, math.ceil((b - a) / width) + 1) for a, b in pairwise(edges)]
    nodes, weights = gauss_rule(NODES).composite(np.unique(np.concatenate(pieces)))
    return nodes.ravel(), weights.ravel()


def _refuse_if_long(totals: Array) -> None:
    terms = float(totals[1:] @ totals[:-1] + totals[0])
    if not terms <= MOST_TERMS:
        raise InputError(
            f"With loss=, these looks need {terms:.2g} terms, and the limit is {MOST_TERMS:.0e}. Use fewer. {INSTEAD}"
        )
