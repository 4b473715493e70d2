"""`boundaries`: from a study's plan to its stopping table."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from predecide.analyses.trials.arms.two_counts import Memo
from predecide.analyses.trials.boundaries.result import Boundaries
from predecide.analyses.trials.claim import Claim, Standard, Stops, direction
from predecide.analyses.trials.rules.exits import passes_at
from predecide.analyses.trials.rules.least_loss import Induction
from predecide.analyses.trials.rules.null import Null, threshold_for
from predecide.analyses.trials.rules.predictive import predictive_rule
from predecide.analyses.trials.rules.schedule import Rule, Schedule
from predecide.core import checks
from predecide.core.arrays import ignore_float_errors
from predecide.core.errors import InputError
from predecide.core.ranges import Plausible, Range, ends
from predecide.decisions.loss import Loss
from predecide.decisions.stakes import one_loss
from predecide.present import words


@ignore_float_errors
def boundaries(
    model: Any,
    looks: Iterable[float],
    *,
    ratio: float = 1,
    above: float | None = None,
    below: float | None = None,
    probability: float | None = None,
    alpha: float | None = None,
    type_i_error: float | None = None,
    control_rates: Plausible | None = None,
    futility: float | None = None,
    efficacy: float | None = None,
    loss: Loss | None = None,
    cost: float | None = None,
    names: Sequence[str] | None = None,
) -> Boundaries:
    """Draw up the stopping table of a study of one arm or two, with its exact error rates.

    The rule stops by the predictive probability of success, or by the least expected loss, which is found by backward
    induction (Geisser, section 10.1).

    Args:
        model: An unfitted `Binomial`, `Poisson` or `Normal(sd=)`, whose prior may be a mixture; or a pair of them,
            (treated, control).
        looks: The size (for `Poisson`, the exposure) at each look, rising; with two arms, that of the control arm.
            The last is the final analysis.
        ratio: The treated size over the control size.
        above: The claim is that the rate or mean, or with two arms treated less control, is above this.
        below: Or that it is below this.
        probability: The posterior probability that the claim must reach at the end.
        alpha: Or the level of a one-sided test at the end: that of `interim`.
        type_i_error: Or the most that the type I error may be. The least `probability` that keeps to it is found.
        control_rates: With two arms, the true control rates or means over which the type I error is judged, as
            `between(low, high)`.
        futility: Give up when the chance of success, as `interim` gives it, is below this.
        efficacy: Declare success when that chance is above this.
        loss: In place of a final threshold, `futility` and `efficacy`: what a wrong verdict costs, as in `decide`.
        cost: With `loss`, what each unit in the study costs.
        names: What to call the arms, the treated first.

    Returns:
        `Boundaries`, which also gives `operating`, `assurance` and, once there are data, `interim`.

    Raises:
        InputError: If the rule is not one of the two kinds, no threshold keeps to `type_i_error`, or the design is
            too large to sum.

    Examples:
        >>> design = pre.boundaries(pre.Binomial(), [20, 40, 80], below=0.25, alpha=0.05, futility=0.1, efficacy=0.99)
        >>> design.futility_at, design.efficacy_at, round(design.type_i_error, 4)
        ((6, 9, 14), (0, 2, 13), 0.0403)
        >>> arms = pre.Binomial(), pre.Binomial()
        >>> design = pre.boundaries(arms, [20, 40, 60], above=0, probability=0.975, futility=0.1, efficacy=0.99)
        >>> round(design.operating(0.55, 0.3).probability_of_success, 4)
        0.776
    """
    schedule, (side, value) = Schedule.of(model, looks, ratio, names), direction(above, below)
    null = _null(schedule, side, value, control_rates)
    if schedule.has_two_arms:
        passes_at(schedule, null.truths())  # refuses a design that is too large, before any work
    finals = {"probability": probability, "alpha": alpha, "type_i_error": type_i_error}
    if loss is not None or cost is not None:
        for name, given in (finals | {"futility": futility, "efficacy": efficacy}).items():
            if given is not None:
                raise InputError(
                    f"{name} belongs to the predictive rule, and loss and cost to the other. Give one rule."
                )
        return _by_loss(null, loss, cost)
    stops, found = Stops.of(futility, efficacy), []
    _require_learning(schedule, tested=alpha is not None)
    if type_i_error is not None:
        if probability is not None or alpha is not None:
            raise InputError("type_i_error finds the final probability, so leave out probability and alpha.")
        most = checks.probability.one("type_i_error", type_i_error)
        if control_rates is None and not null.is_flat:
            raise InputError(
                f"The type I error depends on the true control {schedule.plan.kind.quantity}. Say over which values it "
                "must hold, with control_rates=between(low, high)."
            )
        probability = threshold_for(null, partial(_rule_at, null, stops, {}), most)
        found = [f"No other threshold has more power and still holds the type I error to {words.stated_percent(most)}."]
    claim = Claim(schedule.plan.kind.quantity, null.value, null.upward, Standard.of(probability, alpha))
    reasons = [f"At the last look the study must show the claim {claim.standard.in_words()}."]
    if schedule.count > 1:
        reasons.append(stops.in_words())
    return Boundaries.of(null, predictive_rule(schedule, claim, stops), reasons + found, terms=(claim.standard, stops))


def _rule_at(null: Null, stops: Stops, memo: Memo, probability: float) -> Rule:
    claim = Claim(null.schedule.plan.kind.quantity, null.value, null.upward, Standard.of(probability, None))
    return predictive_rule(null.schedule, claim, stops, memo)


def _null(schedule: Schedule, side: str, value: object, control_rates: object) -> Null:
    plan = schedule.plan
    if not schedule.has_two_arms:
        if control_rates is not None:
            raise InputError("control_rates needs a control arm: give a pair of models, (treated, control).")
        return Null(schedule, plan.kind.threshold.one(side, value), side == "above")
    margin = plan.kind.margin.one(side, value)
    if control_rates is None:
        return Null(schedule, margin, side == "above")
    span = Range(*ends(plan.kind.true_value.plausible("control_rates", control_rates)))
    plan.kind.true_value(
        f"control_rates + {side}, the treated rate at the margin,", np.round(np.array(ends(span)) + margin, 12)
    )
    return Null(schedule, margin, side == "above", span)


def _require_learning(schedule: Schedule, *, tested: bool) -> None:
    for plan in schedule.plans:
        certain = [prior.is_certain for prior in plan.stated_priors]
        if not tested and any(certain) and (all(certain) or schedule.has_two_arms):
            raise InputError(
                "The prior is certain, so no data could change its probability. Give it a finite n, or use alpha."
            )
        if schedule.has_two_arms and not plan.is_normal:
            plan.require_proper_prior("A design of two arms", default_serves=True, certain_serves=True)


def _by_loss(null: Null, loss: object, cost: object) -> Boundaries:
    schedule, plan = null.schedule, null.schedule.plan
    if loss is None or cost is None:
        raise InputError("The rule of least expected loss needs both loss and cost, the cost of each unit.")
    for each in schedule.plans:
        each.require_proper_prior("The rule of least expected loss", default_serves=plan.is_binomial)
    _require_learning(schedule, tested=False)
    stakes, price = one_loss("boundaries", loss), checks.non_negative.one("cost", cost)
    rule, risk = Induction(schedule, null.value, stakes, price).solved()
    limit, subject = words.stated(null.value), "difference" if schedule.has_two_arms else plan.kind.quantity
    reasons = [
        f"No rule with these looks has a lower expected cost: {words.number(risk)}, at {words.stated(price)} a "
        f"{plan.kind.units[0]}.",
        f"Wrongly finding the {subject} above {limit} costs {stakes.in_words(over=True, gap=f'below {limit}')}.",
        f"Wrongly finding it below costs {stakes.in_words(over=False, gap=f'above {limit}')}.",
    ]
    return Boundaries.of(null, rule, reasons, risk=risk)
