"""The stopping rule of least expected loss, sampling included, by backward induction (Geisser 10.1)."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from predecide.analyses.trials.arms.two_counts import contrast_after
from predecide.analyses.trials.planned import Planned
from predecide.analyses.trials.rules.schedule import NO_CONTROL, Rule, Schedule, attainable, listed_rule, looked_up
from predecide.analyses.trials.rules.tracks import NODES, REACH
from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.decisions.loss import Loss, lean
from predecide.decisions.stakes import TIE
from predecide.distributions.contrasts.kinds import difference_of
from predecide.distributions.law import Cut, Law
from predecide.numerics.legendre import gauss_rule
from predecide.numerics.roots import Function, first_whole, root_between, solve_rising
from predecide.numerics.threads import blocks

MOST_TRIALS = 30_000  # the work grows with their square
MOST_TERMS = 5 * 10**7  # of the averages over the next look, at all looks together
MOST_PAIRS = 10_000  # of totals, at all looks and under all parts of the priors; each takes an integral
BEYOND_DOUBT = 1e-30
PANEL = 4.0  # sds of a normal step
BATCH = 2**18
INSTEAD = "For a larger study use the predictive rule: probability= or alpha=, with futility= and efficacy=."


@dataclass(frozen=True, eq=False)
class Induction:
    """Arrays of costs have an axis for the total of each arm."""

    schedule: Schedule
    threshold: float
    loss: Loss
    cost: float

    def solved(self) -> tuple[Rule, float]:
        """The rule, and its expected loss."""
        if self.schedule.has_two_arms and not self.schedule.plan.is_binomial:
            raise InputError(
                "With two arms, loss= is for Binomial. Use probability= or alpha=, with futility= and efficacy=."
            )
        return self._of_sums() if self.schedule.plan.is_normal else self._of_counts()

    def _sizes(self, look: int) -> list[float]:
        """Of each arm. Look -1 is the start."""
        return [sizes[look] if look >= 0 else 0.0 for sizes in self.schedule.sizes]

    def _belief(self, look: int, *totals: Array) -> Law:
        """The law of the quantity, or of the difference of two rates, after these totals."""
        arms = list(map(Planned.unopened, self.schedule.plans, self._sizes(look)))
        if len(arms) == 1:
            law: Law = arms[0].after(totals[0]).parameter(self.schedule.plan.kind.quantity)
            return law
        return contrast_after(difference_of, *arms, *np.meshgrid(*totals, indexing="ij"))

    def _verdicts(self, look: int, *totals: Array) -> tuple[Array, Mask]:
        """What stopping costs, and whether it finds for "above". Most totals leave no doubt, and so cost nothing."""
        cut = Cut(self._belief(look, *totals), floats(self.threshold))
        cost, is_above = np.zeros(cut.law.shape), cut.tails[1] > cut.tails[0]
        if np.any(doubtful := np.minimum(*cut.tails) > BEYOND_DOUBT):
            above, below = self.loss.sides(Cut(cut.law.entries(doubtful), cut.at))
            cost[doubtful], is_above[doubtful] = np.minimum(above, below), lean(above, below) > TIE / 2
        return cost, is_above

    def _going_on(self, look: int, later: Array, values: Array, totals: Array) -> Array:
        """The cost of going on to a look from each total before it. `values` at `later` totals carry their weights."""
        [before], [size], flat = self._sizes(look - 1), self._sizes(look), np.ravel(totals)
        so_far, gap = self.schedule.plan.unopened(before), floats(size - before)
        parts = [
            values @ np.exp(so_far.after(flat[block]).total(gap).logpdf(later[:, None] - flat[block]))
            for block in blocks(len(flat), 1 + BATCH // len(later))
        ]
        return floats(self.cost * gap + np.concatenate(parts).reshape(np.shape(totals)))

    def _trial_by_trial(self, look: int, values: Array) -> Array:
        """The same for binomial arms, at every total. One trial at a time, an average has only two terms."""
        for plan, before, size in zip(self.schedule.plans, self._sizes(look - 1), self._sizes(look), strict=True):
            values = values.T  # brings this arm's totals to the last axis
            for n in range(int(size) - 1, int(before) - 1, -1):
                success = plan.unopened(n).rate_after(np.arange(n + 1.0)).mean()
                values = self.cost + values[..., :-1] + success * np.diff(values)
        return values

    def _of_counts(self) -> tuple[Rule, float]:
        is_binomial = self.schedule.plan.is_binomial
        spans = self._every_total() if is_binomial else self._doubtful_events()
        runs, limits, going_on = list[Array](), list[Pair](), floats(np.inf)
        for look in tracked(range(self.schedule.count)[::-1], "Working backwards"):
            totals = [np.arange(first, last + 1.0) for first, last in spans[look]]
            stopping, is_above = self._verdicts(look, *totals)
            stops = stopping <= going_on * (1 + TIE)
            low = totals[0][0] + _leading_run(stops & ~is_above) - 1
            high = totals[0][-1] + 1 - _leading_run((stops & is_above)[::-1])
            limits.append(attainable(low, high, totals[0][-1] if is_binomial else np.inf))
            runs.append(totals[-1] if self.schedule.has_two_arms else NO_CONTROL)
            if is_binomial:
                going_on = self._trial_by_trial(look, np.minimum(stopping, going_on))
            else:
                [(first, last)] = spans[look - 1] if look else [(0, 0)]
                going_on = self._going_on(look, totals[0], np.minimum(stopping, going_on), np.arange(first, last + 1.0))
        return partial(looked_up, runs[::-1], limits[::-1]), going_on.item()

    def _every_total(self) -> list[list[tuple[float, float]]]:
        """At each look, the least and the greatest total of each binomial arm."""
        schedule = self.schedule
        parts = math.prod(len(plan.model.alternatives) for plan in schedule.plans)
        if schedule.has_two_arms and (pairs := parts * np.prod(np.add(schedule.sizes, 1), axis=0).sum()) > MOST_PAIRS:
            raise InputError(
                f"With loss=, these looks have {pairs:,.0f} pairs of totals, and the limit is {MOST_PAIRS:,}. {INSTEAD}"
            )
        if schedule.sizes[0][-1] > MOST_TRIALS:
            raise InputError(f"With loss=, the last of the looks can be at most {MOST_TRIALS:,}. {INSTEAD}")
        return [[(0, size) for size in self._sizes(look)] for look in range(schedule.count)]

    def _doubtful_events(self) -> list[list[tuple[float, float]]]:
        """The same for one Poisson arm: the totals outside which stopping costs nothing."""
        sizes, at = self.schedule.sizes[0], floats(self.threshold)
        so_far = self.schedule.plan.unopened(sizes)
        first = first_whole(lambda total: so_far.rate_after(total).sf(at) > BEYOND_DOUBT, sizes * at, 0, 1e15)
        last = first_whole(lambda total: so_far.rate_after(total).cdf(at) < BEYOND_DOUBT, sizes * at, 0, 1e15)
        _refuse_if_long(last - first + 2)
        return [[span] for span in zip(np.maximum(first - 1, 0), last, strict=True)]

    def _of_sums(self) -> tuple[Rule, float]:
        """The value of a study has kinks only at its boundaries, so Gauss panels that end there integrate it."""
        sizes, sd = self.schedule.sizes[0], self.schedule.plan.known_sd("boundaries")
        whole, at = self.schedule.plan.unopened(sizes), floats(self.threshold)
        steps = sd * np.sqrt(np.diff(sizes, prepend=0))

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
            turn, reach = turns[look], reaches[look]
            if ahead is not None and self._verdicts(look, turn[None])[0] > ahead(turn[None]) * (1 + TIE):
                gain = partial(self._gain, look, ahead)
                ends = root_between(gain, turn - floats([reach, 0]), turn + floats([0, reach]), tolerance=1e-11 * sd)
                low[look], high[look] = np.where(np.isnan(ends), [-np.inf, np.inf], ends)
            edges = np.clip([-np.inf, low[look], high[look], np.inf], turn - reach, turn + reach)
            totals, weights = _panels(edges, PANEL * steps[look : look + 2].min())
            values = np.minimum(self._verdicts(look, totals)[0], np.inf if ahead is None else ahead(totals))
            ahead = partial(self._going_on, look, totals, weights * values)
        assert ahead is not None
        return listed_rule(low, high), float(ahead(np.zeros(1))[0])

    def _gain(self, look: int, going_on: Function, totals: Array) -> Array:
        """What going on saves."""
        return self._verdicts(look, totals)[0] - going_on(totals)


def _leading_run(holds: Mask) -> Array:
    """How many entries along the first axis hold before the first that does not."""
    return floats(np.logical_and.accumulate(holds, axis=0).sum(axis=0)).ravel()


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
