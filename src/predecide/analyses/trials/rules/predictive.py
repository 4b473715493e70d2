"""The predictive rule (Lee and Liu 2008): stop when the chance of final success is slim, or that of failure is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.analyses.trials.arms.counts import turning_total
from predecide.analyses.trials.arms.sums import PRECISION, Final
from predecide.analyses.trials.arms.two_counts import Memo, Race, window
from predecide.analyses.trials.claim import ROUNDING, Claim, Stops
from predecide.analyses.trials.rules.exits import steepness
from predecide.analyses.trials.rules.schedule import Rule, Schedule, attainable, listed_rule, looked_up
from predecide.analyses.trials.rules.tracks import REACH, by_gap
from predecide.core.arrays import Array, Mask, Pair, Real, floats, map_arrays
from predecide.distributions.families.continuous import Normal
from predecide.numerics.roots import Function, first_whole, secant
from predecide.numerics.special import normal_score
from predecide.numerics.threads import blocks

SIDES = np.array([[False], [True]])  # the low boundary and the high one, worked out together
SMALL = 400  # trials in an arm, up to which every total is worked out
LEAST_LOG = -300.0  # of a mass, so that products stay clear of the slow subnormal numbers
MOST_EVENTS = 1e15
GRID_STEP = 0.7  # sds of a normal control arm's future sum


def predictive_rule(schedule: Schedule, claim: Claim, stops: Stops, memo: Memo | None = None) -> Rule:
    """Rules that differ only in their final threshold may share a `memo`."""
    # Stop low if the chance of ending high is under the first, and high if that of ending low is under the second.
    slim = floats([stops.futility, 1 - stops.efficacy][:: claim.sign])[:, None]
    if not schedule.has_two_arms:
        return listed_rule(*(_one_sum if schedule.plan.is_normal else _one_count)(schedule, claim, slim))
    return SumRule(schedule, claim, slim) if schedule.plan.is_normal else CountRule(schedule, claim, slim, memo)


def _one_count(schedule: Schedule, claim: Claim, slim: Array) -> Pair:
    """Without a control arm the chance is one tail, so all looks are searched at once, however many or large."""
    looks = schedule.sizes[0]
    whole, most = schedule.whole(0), schedule.plan.unopened(looks[:-1]).final_most
    turn = turning_total(whole, claim)

    def is_past(total: Array) -> Mask:
        """Whether a total is above the low boundary, or at or above the high one."""
        possible = np.minimum(total, most)
        ends_low, ends_high = schedule.at(0, slice(-1), possible).ahead().tails_before(turn - possible)
        stops = np.where(SIDES, ends_low, ends_high) < slim * (1 - ROUNDING)
        return np.asarray((total > most) | (stops == SIDES) | (slim == 0))

    share = looks[:-1] / looks[-1]
    centre, width = turn * share, np.sqrt((turn + 1) * share * (1 - share) * (1 - turn / (whole.final_most + 2)))
    guess = Normal(centre, np.where(SIDES, -width, width)).ppf(np.clip(slim, 1e-300, 1))
    first_going, first_high = first_whole(is_past, np.where(slim == 0, 0, np.nan_to_num(guess)), 0, most + 1)
    low, high = np.append(first_going, turn) - 1, np.append(np.where(slim[1] == 0, np.inf, first_high), turn)
    return attainable(low, high, schedule.plan.unopened(looks).final_most)


@dataclass(eq=False)
class CountRule:
    """For two arms. The chance at every pair of totals is a product of the arms' transition matrices."""

    schedule: Schedule
    claim: Claim
    slim: Array
    memo: Memo | None
    runs: Sequence[Array] = ()  # by look, the control totals that were last asked about
    limits: Sequence[Pair] = ()

    def __call__(self, controls: Sequence[Array]) -> list[Pair]:
        covered = zip(self.runs, controls, strict=False)
        if not self.runs or not all(run[0] <= wanted[0] and wanted[-1] <= run[-1] for run, wanted in covered):
            self.runs = [self._run(1, look, wanted[0], wanted[-1]) for look, wanted in enumerate(controls)]
            self.limits = self._limits(self.runs)
        return looked_up(self.runs, self.limits, controls)

    def _most(self, arm: int, look: int) -> float:
        return float(self.schedule.sizes[arm][look]) if self.schedule.plan.is_binomial else MOST_EVENTS

    def _run(self, arm: int, look: int, first: float, last: float) -> Array:
        """The possible totals in a range; in a small study, all of them."""
        most = self._most(arm, look)
        if self._most(arm, -1) <= SMALL:
            return np.arange(most + 1)
        return np.arange(np.clip(np.floor(first), 0, most), np.clip(np.ceil(last), 0, most) + 1)

    def _finals(self, arm: int, look: int, totals: Array) -> Array:
        """The final totals to which these may lead."""
        ends = totals[[0, -1]]
        first, last = (ends, ends) if self._most(arm, -1) <= SMALL else window(self.schedule.at(arm, look, ends))
        return self._run(arm, -1, ends[0] + first[0], ends[1] + last[1])

    def _limits(self, controls: list[Array]) -> list[Pair]:
        finals = [*(self._finals(1, look, totals) for look, totals in enumerate(controls[:-1])), controls[-1]]
        run = np.arange(min(each[0] for each in finals), max(each[-1] for each in finals) + 1)
        plans = (plan.under(None) if self.claim.standard.tested else plan for plan in self.schedule.plans)
        each = zip(plans, self.schedule.sizes, strict=True)
        treated, control = (plan.unopened(sizes[-1]) for plan, sizes in each)
        race = Race(treated, control, (floats(0), floats(self._most(0, -1))), (run[0], run[-1]), self.claim, self.memo)
        turn = map_arrays(race, np.atleast_1d).cuts(run[:, None])[:, 0]

        def turns(totals: Array) -> Array:
            return floats(turn[(totals - run[0]).astype(np.intp)])

        found = [self._at_look(look, totals, turns) for look, totals in enumerate(controls[:-1])]
        found.append((turns(controls[-1]) - 1, turns(controls[-1])))
        return [attainable(*pair, self._most(0, look)) for look, pair in enumerate(found)]

    def _at_look(self, look: int, controls: Array, turns: Function) -> Pair:
        if not self.slim.any():
            return np.full(len(controls), -np.inf), np.full(len(controls), np.inf)
        stretches = (controls[block] for block in blocks(len(controls), max(SMALL + 1, 8 * int(controls[-1] ** 0.5))))
        low, high = np.concatenate([self._for_stretch(look, each, turns) for each in stretches], axis=1)
        return low, high

    def _for_stretch(self, look: int, controls: Array, turn_at: Function) -> Pair:
        finals = self._finals(1, look, controls)
        turns, leading_to = turn_at(finals), self._transition(1, look, controls, finals)
        sizes, most = self.schedule.sizes[0], self._most(0, look)
        centres = turns @ leading_to * sizes[look] / sizes[-1]
        reach = 3 * np.sqrt(centres.max()) + 5  # doubled until it holds both boundaries
        while True:
            totals = self._run(0, look, centres.min() - reach, centres.max() + reach)
            ends = self._finals(0, look, totals)
            masses = self._transition(0, look, totals, ends)
            places = np.clip(turns - ends[0], 0, len(ends)).astype(np.intp)
            counts = np.zeros((2, len(controls)))
            for side in np.flatnonzero(self.slim):
                way = 1 if side else -1
                tail = np.pad(masses[::way].cumsum(axis=0), ((1, 0), (0, 0)))[::way][places]
                counts[side] = np.sum(leading_to.T @ tail < self.slim[side] * (1 - ROUNDING), axis=1)
            low, high = totals[0] + counts[0] - 1, totals[-1] + 1 - counts[1]
            firsts = np.stack([low + 1, high])[self.slim[:, 0] > 0]
            if (firsts.min() > totals[0] or totals[0] == 0) and (firsts.max() <= totals[-1] or totals[-1] == most):
                return np.where(self.slim[0] > 0, low, -np.inf), np.where(self.slim[1] > 0, high, np.inf)
            reach *= 2

    def _transition(self, arm: int, look: int, totals: Array, finals: Array) -> Array:
        """The predictive chance of each of a run of final totals, given each of a run at this look."""
        whole = self.schedule.whole(arm)
        gap = whole.future - self.schedule.sizes[arm][look]
        more = np.arange(finals[0] - totals[-1], finals[-1] - totals[0] + 1)
        ways = -special.gammaln(gap - more + 1) if whole.is_binomial else more * np.log(gap)
        scores = by_gap(ways - special.gammaln(more + 1), len(totals)) + whole.log_marginal(finals)[:, None]
        masses = np.exp(np.maximum(scores - scores.max(axis=0), LEAST_LOG)) * np.isfinite(scores)
        return floats(masses / masses.sum(axis=0))


def _turn(schedule: Schedule, claim: Claim, controls: Real) -> Array:
    """The final treated sum at which the claim is just shown, for each final sum of any control arm."""
    return Final.of(schedule.whole(0), schedule.whole(1) if schedule.has_two_arms else None, controls, claim).turn(
        claim
    )


def _one_sum(schedule: Schedule, claim: Claim, slim: Array) -> Pair:
    turn = _turn(schedule, claim, 0)
    low, high = _crossings(schedule, slice(-1), slim, turn.reshape(1, 1), np.ones((1, schedule.count - 1)))
    return np.append(low, turn), np.append(high, turn)


@dataclass(frozen=True, eq=False)
class SumRule:
    """For two normal arms. The chance is averaged over the control arm's final sum by the trapezoid rule."""

    schedule: Schedule
    claim: Claim
    slim: Array

    def __call__(self, controls: Sequence[Array]) -> list[Pair]:
        turn = _turn(self.schedule, self.claim, controls[-1])
        return [*(self._at_look(look, totals) for look, totals in enumerate(controls[:-1])), (turn, turn)]

    def _at_look(self, look: int, controls: Array) -> Pair:
        arm = self.schedule.at(1, look, controls)
        centres, widths = np.stack([np.broadcast_arrays(*part.ahead().rough_location_scale()) for part in arm.parts], 1)
        step = GRID_STEP * float(arm.sd * np.sqrt(arm.future)) / steepness(self.schedule)
        first, last = np.min(centres - REACH * widths, axis=0), np.max(centres + REACH * widths, axis=0)
        # Each control sum takes its own stretch of one lattice, so that the final analysis is solved once for all.
        places = np.floor((controls + first) / step) + np.arange(np.max(last - first) / step + 2)[:, None]
        lattice, inverse = np.unique(places, return_inverse=True)
        weights = special.softmax(arm.ahead().logpdf(places * step - controls), axis=0)
        turns = _turn(self.schedule, self.claim, lattice * step)[inverse.reshape(places.shape)]
        return _crossings(self.schedule, look, self.slim, turns, weights)


def _crossings(schedule: Schedule, look: int | slice, slim: Array, turns: Array, weights: Array) -> Pair:
    """The treated sums at which each chance is just slim. The first axis holds the final turns that may come."""
    sizes, sd = schedule.sizes[0], schedule.plan.known_sd("boundaries")
    share, turn = sizes[look] / sizes[-1], np.sum(weights * turns, axis=0)
    width = share * np.sqrt(sd**2 * sizes[-1] * (1 / share - 1) + np.sum(weights * (turns - turn) ** 2, axis=0))
    found = [np.full(turn.shape, -np.inf), np.full(turn.shape, np.inf)]
    for side in np.flatnonzero(slim):
        wanted = float(special.ndtri(slim[side, 0])) * (-1 if side else 1)

        def lead(steps: Array, wanted: float = wanted) -> Array:
            total = share * turn + width * steps
            tails = schedule.at(0, look, total).ahead().tails(turns - total)
            return -normal_score(*(np.sum(weights * tail, axis=0) for tail in tails)) - wanted

        found[side] = share * turn + width * secant(lead, wanted + 0 * turn, 1.0, -np.inf, np.inf, within=PRECISION)
    return found[0], found[1]
