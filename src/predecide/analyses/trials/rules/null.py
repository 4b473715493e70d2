"""The null hypothesis of a design: where its type I error is judged, and the threshold that holds that down."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from predecide.analyses.trials.rules.exits import exits_at
from predecide.analyses.trials.rules.predictive import SMALL
from predecide.analyses.trials.rules.schedule import NO_CONTROL, Rule, Schedule
from predecide.analyses.trials.rules.tracks import CountTrack, steadied, unsteadied
from predecide.core.arrays import Array, Mask, floats
from predecide.core.errors import InputError
from predecide.core.ranges import Range
from predecide.numerics.roots import first_whole, secant
from predecide.present import words

PER_ERROR = 16  # control values in each standard error, in the search for the largest type I error
MOST_SEARCHED = 500
LAST_SCORE = 6.0  # of a threshold
DIGITS = 7  # of the doubt that a threshold leaves
FEW_EVENTS, MANY_EVENTS = 5.0, 100.0  # in a control arm of which nothing is known


@dataclass(frozen=True, eq=False)
class Null:
    """The true values on the edge of a claim: for two arms, one pair at each control value."""

    schedule: Schedule
    value: float
    upward: bool
    control_rates: Range | None = None

    @property
    def is_flat(self) -> bool:
        """Whether the control arm's true value cannot matter."""
        plans = self.schedule.plans
        return len(plans) == 1 or (plans[0].is_normal and not any(plan.stated_priors for plan in plans))

    @cached_property
    def span(self) -> tuple[float, float]:
        """The control values to show: those given, or else those that its prior or its family suggests."""
        if self.control_rates is not None:
            return float(self.control_rates.low), float(self.control_rates.high)
        plan, size = self.schedule.plans[1], float(self.schedule.sizes[1][-1])
        informed = next((each for each in self.schedule.plans[::-1] if each.is_informed), None)
        if informed is not None:
            likely = informed.priors.middle().parameter(plan.kind.quantity).ppf(floats([0.05, 0.95]))
            low, high = unsteadied(plan, size, steadied(plan, size, likely) + np.array([-3, 3]))
        elif plan.is_normal:
            low = high = 0.0
        else:
            low, high = (0.05, 0.95) if plan.is_binomial else floats([FEW_EVENTS, MANY_EVENTS]) / size
        if plan.is_normal:
            return float(low), float(high)
        shift, most = max(-self.value - low, 0), min(1, 1 - self.value) if plan.is_binomial else math.inf
        high = min(high + shift, most)
        return float(min(low + shift, (high + max(-self.value, 0)) / 2)), float(high)

    def holds(self, controls: Array) -> Mask:
        rule = self.schedule.plan.kind.threshold
        return np.asarray(rule.holds(controls) & rule.holds(np.round(controls + self.value, 12)))

    @cached_property
    def shown(self) -> Array:
        """A few round control values."""
        low, high = self.span
        found = round_values(low, high, 9)
        if self.control_rates is not None:
            return floats(np.unique(np.append(found, [low, high])))
        return found[self.holds(found)]

    @cached_property
    def searched(self) -> Array:
        """The control values among which the largest type I error is sought."""
        ends = self.shown[[0, -1]]
        errors = float(np.ptp(steadied(self.schedule.plans[1], self.schedule.sizes[1][-1], ends)))
        # Far apart, each value would need a pass of its own; but then the error changes slowly.
        count = int(PER_ERROR * errors) if self.control_rates is not None or errors < 60 else 0
        return floats(np.unique(np.append(self.shown, np.linspace(ends[0], ends[1], min(count, MOST_SEARCHED)))))

    @cached_property
    def control_totals(self) -> list[Array]:
        """At each look, the plausible counts of the control arm; in a small study, all."""
        if not self.schedule.has_two_arms:
            return [NO_CONTROL] * self.schedule.count
        plan, sizes = self.schedule.plans[1], self.schedule.sizes[1]
        track = CountTrack(plan, sizes, floats([0, 1]) if plan.is_binomial and sizes[-1] <= SMALL else self.shown, True)
        return [track.totals(look) for look in range(len(sizes))]

    @cached_property
    def typical(self) -> float:
        """The claimed value; with two arms, a control value."""
        if not self.schedule.has_two_arms:
            return self.value
        shown, plan = self.shown, self.schedule.plans[1]
        if not plan.is_informed:
            return float(shown[(len(shown) - 1) // 2])
        return float(shown[np.abs(shown - plan.priors.middle().parameter(plan.kind.quantity).ppf(0.5)).argmin()])

    @cached_property
    def standard_error(self) -> float:
        """Of the final estimate, near the claimed value."""
        rate, variance = self.typical, 0.0
        for plan, (*_, size) in zip(self.schedule.plans, self.schedule.sizes, strict=True):
            if plan.is_normal:
                variance += plan.known_sd("boundaries") ** 2 / size
            else:
                variance += (rate * (1 - rate * plan.is_binomial) + 1 / size) / size
        return float(np.sqrt(variance))

    def truths(self, controls: Array | None = None) -> Sequence[Array]:
        if not self.schedule.has_two_arms:
            return [floats([self.value])]
        plan, controls = self.schedule.plan, self.searched if controls is None else controls
        least, most = -np.inf if plan.is_normal else 0, 1 if plan.is_binomial else np.inf
        return [np.clip(controls + self.value, least, most), controls]

    def errors(self, rule: Rule) -> Array:
        return floats(np.minimum(exits_at(self.schedule, rule, self.truths())[int(self.upward)].sum(axis=0), 1))


def round_values(low: float, high: float, most: int) -> Array:
    """Up to about this many evenly spaced round numbers in a range."""
    if not high > low:
        return floats([low])
    digits = -math.floor(math.log10((high - low) / most))
    step = next(
        each * 10.0**-digits for each in (1, 2, 5, 10) if each * 10.0**-digits >= (high - low) / most * (1 - 1e-9)
    )
    return floats(np.round(step * np.arange(math.ceil(low / step - 1e-9), high / step + 1e-9), digits) + 0.0)


def threshold_for(null: Null, rule_at: Callable[[float], Rule], most: float) -> float:
    """The least final probability whose type I error is at most this, in the fewest digits that give the same design.

    A higher threshold takes successes away and adds none, so the error falls with it, and so does the power.
    """

    def errors(probability: float) -> Array:
        return null.errors(rule_at(probability))

    def room(score: Array) -> Array:
        return floats(special.ndtri(most) - special.ndtri(errors(float(special.ndtr(score))).max()))

    start = floats(np.clip(-special.ndtri(most), 1 - LAST_SCORE, LAST_SCORE - 1))
    score = secant(room, start, 1.0, -LAST_SCORE, LAST_SCORE, within=1e-4)
    digits = min(DIGITS - 1 - math.floor(math.log10(special.ndtr(-abs(score)))), 15)
    scale = 10.0**digits
    steps = first_whole(
        lambda k: np.asarray(errors(float(k / scale)).max() <= most), special.ndtr(score) * scale, 1, scale - 1
    )
    found = errors(float(steps / scale))
    if found.max() > most:
        raise InputError(
            f"No threshold holds the type I error to {words.stated_percent(most)}: the least is "
            f"{words.percent(found.max())}. Raise efficacy, weaken the prior, or narrow control_rates."
        )
    if null.schedule.plan.is_normal:
        return float(steps / scale)

    def table(probability: float) -> Array:
        return np.concatenate(rule_at(probability)(null.control_totals), axis=1)

    best = table(float(steps / scale))
    shorter = (math.ceil(steps / 10**cut) / 10 ** (digits - cut) for cut in range(digits)[::-1])
    return float(next(each for each in shorter if each < 1 and np.array_equal(table(each), best)))
