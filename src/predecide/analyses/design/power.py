"""The least size at which a test has the power wanted."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from predecide.analyses.arguments import refuse_unused
from predecide.analyses.design.layout import Layout, rounded_up
from predecide.analyses.trials.arms.counts import turning_total
from predecide.analyses.trials.arms.two_counts import error_under_null
from predecide.analyses.trials.claim import ROUNDING, Claim, Standard
from predecide.analyses.trials.families import EXPONENTIAL, kind_of_model
from predecide.analyses.trials.planned import Planned
from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.distributions.families.continuous import Gamma, Normal, StudentT
from predecide.numerics.roots import first_whole, solve_rising
from predecide.present import words
from predecide.present.charts import Chart, Line, Mark, Plane
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Report
from predecide.present.result import Result

SIDES = checks.Rule("1 or 2", lambda x: (x == 1) | (x == 2))
STANDARD = Normal(floats(0), floats(1))
MOST_EXACT = 1e12
MOST_SCANNED = 2**18  # sizes at a time


@dataclass(frozen=True, eq=False)
class Test:
    """A one-sided z test, which the others refine. Sizes are those of the control or only arm, then the treated."""

    plan: Planned
    layout: Layout
    standard: Standard
    effect: float
    margin: float
    sd: float = 1
    baseline: float = 0  # of counts: the control rate, or with one arm the null rate

    fewest: ClassVar[int] = 1

    @property
    def name(self) -> str:
        return "z test"

    @property
    def model(self) -> str:
        return f"Normal with known sd {words.stated(self.sd)}"

    @property
    def gap(self) -> float:
        """From the null value to the truth."""
        return self.effect - self.margin

    def errors(self, n: Array, n_treated: Array) -> Pair:
        """The standard error of the estimate as the test reckons it, and as it is."""
        error = self.sd * np.sqrt(1 / n + self.layout.two_arms / n_treated)
        return error, error

    def power(self, n: Array, n_treated: Array) -> Array:
        reckoned, true = self.errors(n, n_treated)
        return STANDARD.cdf((abs(self.gap) - self.standard.score * reckoned) / true)

    def size(self, power: float) -> Array:
        """The n, not yet rounded, that has this power."""
        reckoned, true = self.errors(floats(1), floats(self.layout.ratio))
        return floats((np.maximum(self.standard.score * reckoned + STANDARD.ppf(power) * true, 0) / self.gap) ** 2)


class LogRankTest(Test):
    """Sizes are events, shared as the units are. `effect` and `margin` are hazard ratios."""

    name = "log-rank test (Schoenfeld's formula)"

    @property
    def model(self) -> str:
        return f"Proportional hazards, with {words.stated(self.layout.ratio)} treated for each control"

    @property
    def gap(self) -> float:
        return math.log(self.effect) - math.log(self.margin)


class TTest(Test):
    name = "t test"
    fewest = 2

    @property
    def model(self) -> str:
        return f"Normal with an sd guessed to be {words.stated(self.sd)}"

    def power(self, n: Array, n_treated: Array) -> Array:
        """The z test's, averaged over the estimate of the sd: SciPy's noncentral t is nan in its far tails."""
        df = n - 1 + self.layout.two_arms * (n_treated - 1)
        bar = self.standard.quantile(StudentT(df, floats(0), floats(1)))
        shift = abs(self.gap) / self.errors(n, n_treated)[1]
        return Gamma(df / 2, df / 2).expect(lambda variance: STANDARD.cdf(shift - bar * np.sqrt(variance)))

    def size(self, power: float) -> Array:
        least = (2 + self.layout.two_arms) / self.layout.recruits  # one degree of freedom
        start = np.maximum(super().size(power), least) + 1
        found = solve_rising(lambda n: self.power(n, self.layout.ratio * n) - power, start, 1 + start / 100, least)
        return floats(np.maximum(found, least))


class PooledTest(Test):
    """Of two arms of counts."""

    @property
    def name(self) -> str:
        with_margin = "Farrington-Manning score test" if self.plan.is_binomial else "score test"
        return f"{with_margin if self.margin else 'pooled z test'} (a normal approximation)"

    @property
    def model(self) -> str:
        return f"{self.plan.kind.name} with a control rate of {words.stated(self.baseline)}"

    def errors(self, n: Array, n_treated: Array) -> Pair:
        treated, control, bounded = floats(self.baseline + self.effect), floats(self.baseline), self.plan.is_binomial
        true = np.sqrt(treated * (1 - treated * bounded) / n_treated + control * (1 - control * bounded) / n)
        return error_under_null(treated, control, n_treated, n, (1, self.margin), is_binomial=bounded), true


class ExactTest(Test):
    """Of one arm of counts."""

    name = "exact test"

    @property
    def model(self) -> str:
        return self.plan.kind.name

    def power(self, n: Array, n_treated: Array) -> Array:
        return self.powers(n)[0]

    def powers(self, n: Array) -> tuple[Array, Array]:
        """Of the test, and of one that spends the rest of alpha by tossing a coin at the nearest total that fails."""
        study, upward = self.plan.unopened(n), self.effect > 0
        turn = turning_total(study, Claim("rate", self.baseline, upward, self.standard))
        null, true = study.total_if(self.baseline), study.total_if(self.baseline + self.effect)
        spent, power, nearest = null.tails_before(turn)[upward], true.tails_before(turn)[upward], turn - upward
        return power, power + (self.standard.doubt - spent) * np.exp(true.logpdf(nearest) - null.logpdf(nearest))

    def size(self, power: float) -> Array:
        """Power is a saw-tooth, so try each size from the first at which the coin's, which is higher, is enough."""
        start = first_whole(lambda n: ~(self.powers(n)[1] < power - 1e-9), floats(1), 1, MOST_EXACT)
        length = 64
        while start < MOST_EXACT:
            sizes = start + np.arange(length)
            if np.any(enough := self.powers(sizes)[0] >= power - ROUNDING):
                return floats(sizes[enough.argmax()])
            start, length = start + length, min(4 * length, MOST_SCANNED)
        raise InputError(f"effect is too small: an exact test would need more than {MOST_EXACT:.0g} units.")


@dataclass(frozen=True, eq=False, repr=False)
class PowerPlan(Result):
    """The size that a test needs.

    Attributes:
        n: The units to recruit in the control arm, or in the only group.
        n_treated: Those in the treated arm; None for one arm.
        n_total: Their sum. For a hazard ratio it is the events to wait for, however they fall between the arms.
        power: The power that is reached by those who complete the study.
    """

    n: int
    n_treated: int | None
    n_total: int
    power: float
    test: Test = field(metadata=NOT_EXPORTED)
    sides: int = field(metadata=NOT_EXPORTED)

    def report(self) -> Report:
        test, layout = self.test, self.test.layout
        null = 0 if layout.two_arms else test.baseline
        side, level = "above" if test.gap > 0 else "below", words.stated_percent(test.standard.doubt * self.sides)
        claim, truth = f"{side} {words.stated(null + test.margin)}", words.stated(null + test.effect)
        if test.plan.is_normal and not layout.two_arms:
            claim, truth = f"{side} the value tested", f"{words.stated(abs(test.effect))} {side} it"
        advice, subject = layout.advice(test.plan.kind.units, self.n, self.n_treated), layout.subject(test.plan)
        if isinstance(test, LogRankTest):
            advice = f"Run the study until {words.counted(self.n_total, 'event')} in both arms together."
            subject = "the hazard ratio (treated over control)"
        answer = [
            advice,
            f"The study then has a chance of {words.percent(self.power)} of showing that {subject} is {claim}, "
            f"if it is really {truth}.",
        ]
        saw_tooth = ["Power does not rise steadily for counts: a slightly larger study may have less."]
        facts = {"Test": f"{'one' if self.sides == 1 else 'two'}-sided {test.name} at the {level} level"}
        return Report(answer, notes=saw_tooth * isinstance(test, ExactTest), facts=facts | {"Model": test.model})

    @ignore_float_errors
    def chart(self) -> Chart:
        test, layout = self.test, self.test.layout
        if isinstance(test, LogRankTest):
            planned, truth, label = self.n_total, "hazard ratio", "events in both arms"
            sizes = np.linspace(1, 2 * planned + 2, 201)
            arms = np.outer([1, layout.ratio], sizes / layout.recruits)
        else:
            planned, truth, label = self.n, "effect", layout.size_label(test.plan.kind.units)
            sizes = np.unique(np.round(np.linspace(0, 2 * planned + 2, 201)))
            arms = layout.completers(np.stack([sizes, rounded_up(sizes * layout.ratio)]), whole=True)
            enough = arms.min(axis=0) >= test.fewest
            sizes, arms = sizes[enough], arms[:, enough]
        mark = Mark(f"{planned:,} give {words.percent(self.power)}", x=planned, y=self.power)
        title = f"The power at a true {truth} of {words.stated(test.effect)}"
        return Plane(title, label, "power", [Line(sizes, test.power(*arms)), mark], y_scale="percent")


@ignore_float_errors
def sample_size_for_test(
    model: Any,
    *,
    arms: int,
    effect: float,
    margin: float | None = None,
    baseline: float | None = None,
    sd: float | None = None,
    alpha: float = 0.05,
    power: float = 0.8,
    sides: int = 1,
    ratio: float = 1,
    dropout: float = 0,
) -> PowerPlan:
    """Find the least size at which a test has `power`, if the truth is `effect` away from the null.

    This is the classical power calculation (Longford, section 8.1).

    Args:
        model: An unfitted `Normal`, `Binomial`, `Poisson` or, for two arms, `Exponential`. Its prior plays no part.
        arms: 1, or 2 for a treated arm and a control.
        effect: The truth less the null value; with two arms, treated less control. For `Exponential`, the hazard
            ratio, and the size is then in events, by Schoenfeld's formula.
        margin: With two arms, the null value of `effect`, as for non-inferiority. The test looks from it towards
            `effect`, which may then be 0.
        baseline: For counts, the control rate, or with one arm the null rate.
        sd: For `Normal()`, a guess at the sd, for a t test. `Normal(sd=)` has a z test.
        alpha: The level of the test.
        power: The chance wanted of detecting the effect.
        sides: With 2, half of alpha lies on the effect's side, and the other side is not counted as power.
        ratio: The treated size over the control size.
        dropout: The share of recruits expected to give no data.

    Returns:
        A `PowerPlan`, with the size of each arm and the power that is reached.

    Raises:
        InputError: If `effect` is the null value, or an argument does not belong to the model.

    Examples:
        >>> plan = pre.sample_size_for_test(pre.Normal(), arms=2, effect=0.5, sd=1, sides=2)
        >>> plan.n, plan.n_total, round(plan.power, 4)
        (64, 128, 0.8015)
    """
    is_timed = kind_of_model(model) is EXPONENTIAL
    plan = Planned(model) if is_timed else Planned.of(model, "sample_size_for_test")
    layout = Layout.of(arms, ratio, dropout)
    level, wanted = checks.probability.one("alpha", alpha), checks.probability.one("power", power)
    if wanted <= level:
        raise InputError(f"power must be more than alpha, but they are {wanted:g} and {level:g}. A usual power is 0.8.")
    tails = int(SIDES.one("sides", sides))
    test = _test(plan, layout, Standard.of(None, level / tails), *_effect(plan, layout, effect, margin), baseline, sd)
    size = test.size(wanted)
    if is_timed:
        events = np.maximum(rounded_up(size * layout.recruits), 2)
        share = events / layout.recruits
        control, reached = np.clip(np.round(share), 1, events - 1), float(test.power(share, events - share))
        return PowerPlan(**layout.figures(control, events - control), power=reached, test=test, sides=tails)
    completing = [np.maximum(rounded_up(size * share), test.fewest) for share in (1, layout.ratio)]
    sizes = layout.figures(*(rounded_up(arm / (1 - layout.dropout)) for arm in completing))
    return PowerPlan(**sizes, power=min(float(test.power(*completing)), 1.0), test=test, sides=tails)


def _effect(plan: Planned, layout: Layout, effect: object, margin: object) -> tuple[float, float]:
    """The true value and the null value."""
    rule, none = (checks.positive, 1.0) if plan.kind is EXPONENTIAL else (checks.finite, 0.0)
    if margin is not None and not layout.two_arms:
        raise InputError("margin is the null value of treated less control, so it needs arms=2.")
    truth, null = rule.one("effect", effect), none if margin is None else rule.one("margin", margin)
    if truth == null:
        raise InputError(f"effect must differ from the null value, {null:g}. For non-inferiority, give a margin.")
    return truth, null


def _test(
    plan: Planned, layout: Layout, standard: Standard, effect: float, margin: float, baseline: object, sd: object
) -> Test:
    if plan.kind is EXPONENTIAL:
        if not layout.two_arms:
            raise InputError("For Exponential, effect is the hazard ratio of two arms, so it needs arms=2.")
        unused = {"baseline": baseline, "sd": sd, "dropout": layout.dropout or None}
        refuse_unused(unused, "on the number of events that a hazard ratio needs")
        return LogRankTest(plan, layout, standard, effect, margin)
    if plan.is_normal:
        if baseline is not None:
            raise InputError("baseline is for Binomial and Poisson. For Normal only the effect and the sd matter.")
        if (sd is None) == (getattr(plan.model.alternatives[0], "sd", None) is None):
            raise InputError("Give one sd: Normal(sd=...) if it is known (a z test), or sd=... as a guess (a t test).")
        if sd is None:
            return Test(plan, layout, standard, effect, margin, plan.known_sd("sample_size_for_test"))
        return TTest(plan, layout, standard, effect, margin, checks.positive.one("sd", sd))
    if sd is not None:
        raise InputError("sd is for Normal. The spread of counts follows from baseline.")
    if baseline is None:
        raise InputError("Counts need a baseline: the control rate, or with one arm the rate under the null.")
    rate = plan.kind.threshold.one("baseline", baseline)
    plan.kind.threshold.one("baseline + effect", rate + effect)
    plan.kind.threshold.one("baseline + margin", rate + margin)
    return (PooledTest if layout.two_arms else ExactTest)(
        plan.under(None), layout, standard, effect, margin, baseline=rate
    )
