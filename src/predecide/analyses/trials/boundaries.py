"""A table that says, at each look at a one-arm study, whether to stop."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.analyses.trials import stopping
from predecide.analyses.trials.claim import Claim, Standard, direction
from predecide.analyses.trials.operating import Operating, count_exits, normal_exits
from predecide.analyses.trials.planned import Planned
from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats, ignore_float_errors, unwrapped
from predecide.core.errors import InputError
from predecide.decisions.loss import Loss
from predecide.decisions.stakes import one_loss
from predecide.present import words
from predecide.present.charts import Chart, Line, Plane, Points
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

MOST_LOOKS = 20_000
SPREADS = np.array([-1.0, 0.0, 1.0, 2.0, 3.0, 4.0])  # true values to print, in standard errors from the claimed one


@dataclass(frozen=True, eq=False, repr=False)
class Boundaries(Result):
    """When to stop a study. For a claim of "above", give up at `futility_at` or less and succeed at `efficacy_at` or
    more; for "below" both are reversed.

    Attributes:
        looks: The size of the study at each look. The last is the final analysis.
        futility_at: For each look a total, or for `Normal` a running mean; None where no result stops.
        efficacy_at: Likewise.
        expected_loss: With `loss`, the expected cost of the whole plan, sampling included.
        claim: What the study is to show, in words.
    """

    looks: tuple[Any, ...]
    futility_at: tuple[Any, ...]
    efficacy_at: tuple[Any, ...]
    expected_loss: float | None
    claim: str
    rule: Pair = field(metadata=NOT_EXPORTED)
    claimed: float = field(metadata=NOT_EXPORTED)
    upward: bool = field(metadata=NOT_EXPORTED)
    reasons: list[str] = field(metadata=NOT_EXPORTED)  # how the table was drawn up
    basis: Planned = field(kw_only=True, metadata=NOT_EXPORTED)

    @ignore_float_errors
    def operating(self, truth: ArrayLike) -> Operating:
        """The exact chances of success and of an early stop, and the average size, at each true value."""
        plan, looks = self.basis, floats(self.looks)
        truths = plan.true_value("truth", truth)
        if not truths.size:
            raise InputError(f"truth is empty. Give one or more values of the {plan.quantity}.")
        if plan.is_normal:
            exits = normal_exits(plan.known_sd("boundaries"), looks, self.rule, truths.ravel())
        else:
            exits = count_exits(plan.priors.middle(), looks, self.rule, truths.ravel())
        exits = (exits / exits.sum(axis=(0, 1))).transpose(0, 2, 1).reshape(2, *truths.shape, -1)
        stops = exits.sum(axis=0)
        success, early = (np.minimum(part.sum(axis=-1), 1) for part in (exits[int(self.upward)], stops[..., :-1]))
        figures = map(unwrapped, (truths, success, early, stops @ looks))
        return Operating(*figures, stops=stops, quantity=plan.quantity, claimed=self.claimed, basis=plan)  # type: ignore[misc]

    @cached_property
    def type_i_error(self) -> float:
        """The chance of making the claim when the truth is exactly the claimed value."""
        return float(self.operating(self.claimed).probability_of_success)

    def figures(self) -> dict[str, Any]:
        return super().figures() | {"type_i_error": self.type_i_error}

    def columns(self) -> dict[str, Any]:
        return {
            "look": floats(self.looks),
            "futility_at": floats(self.futility_at),
            "efficacy_at": floats(self.efficacy_at),
        }

    @property
    def _result(self) -> str:
        return "mean so far" if self.basis.is_normal else f"{self.basis.total_noun} so far"

    @cached_property
    def _standard_error(self) -> float:
        """Of the final estimate, near the claimed value."""
        plan, size = self.basis, self.looks[-1]
        if plan.is_normal:
            return float(plan.known_sd("boundaries") / np.sqrt(size))
        return float(np.sqrt(self.claimed * (1 - self.claimed * plan.is_binomial) / size + 1 / size**2))

    def _truths(self, spreads: Array) -> Array:
        """Round values around the claimed one."""
        truths = self.claimed + (1 if self.upward else -1) * spreads * float(f"{self._standard_error:.1g}")
        truths = np.where(spreads == 0, self.claimed, np.round(truths, 6 - int(np.log10(self._standard_error))))
        return np.sort(truths[self.basis.true_value.holds(truths)])

    def report(self) -> Report:
        plan, error = self.basis, words.percent(self.type_i_error)
        answer = [
            f"When to stop a study of up to {words.counted(self.looks[-1], *plan.units)} that is to show that "
            f"{self.claim}.",
            f"Type I error: if the {plan.quantity} is really {words.stated(self.claimed)}, the chance of making the "
            f"claim is {error}.",
        ]
        if all(limit is None for limit in self.efficacy_at):
            answer.insert(0, "No result of this study could make the claim. It needs to be larger.")
        failing, passing = ("at most", "at least") if self.upward else ("at least", "at most")
        table = Table(
            {
                plan.units[1]: Cells(self.looks, words.stated),
                f"give up if {self._result}": Cells(self.futility_at, self._limit, [failing]),
                f"succeed if {self._result}": Cells(self.efficacy_at, self._limit, [passing]),
            }
        )
        return Report(answer, [table, self.operating(self._truths(SPREADS)).table()], self.reasons, basis=plan)

    def _limit(self, limit: float | None, side: str) -> str:
        return "-" if limit is None else f"{side} {words.number(limit, self._standard_error / 10)}"

    def chart(self) -> Chart:
        sides = {"give up": self.futility_at, "succeed": self.efficacy_at}
        ways = ("or below", "or above")[:: 1 if self.upward else -1]
        layers = [
            (Points if len(self.looks) < 10 or limits.count(None) > len(limits) - 2 else Line)(
                self.looks, floats(limits), f"{action} here {way}"
            )
            for (action, limits), way in zip(sides.items(), ways, strict=True)
        ]
        title = f"When to stop a study of whether {self.claim} (type I error {words.percent(self.type_i_error)})"
        scale = "linear" if self.basis.is_normal else "whole"
        return Plane(title, f"{self.basis.units[1]} so far", self._result, layers, y_scale=scale)  # type: ignore[arg-type]

    def charts(self) -> list[Chart]:
        return [self.chart(), self.operating(self._truths(np.linspace(-3, 6, 37))).chart()]


@ignore_float_errors
def boundaries(
    model: Any,
    looks: Iterable[float],
    *,
    above: float | None = None,
    below: float | None = None,
    probability: float | None = None,
    alpha: float | None = None,
    futility: float | None = None,
    efficacy: float | None = None,
    loss: Loss | None = None,
    cost: float | None = None,
) -> Boundaries:
    """Draw up a stopping table for a one-arm study, by the predictive rule or by the least expected loss.

    Args:
        model: An unfitted `Binomial`, `Poisson` or `Normal(sd=)`, with one prior.
        looks: The size (for `Poisson`, the exposure) at each look, rising. The last is the final analysis.
        above: The claim is that the rate or mean is above this.
        below: Or that it is below this.
        probability: The posterior probability that the claim must reach at the end.
        alpha: Or the level of a one-sided test at the end.
        futility: Give up when the chance of success, as `interim` gives it, is below this.
        efficacy: Declare success when that chance is above this.
        loss: In place of those four, for `Binomial`: what a wrong verdict costs, as in `decide`.
        cost: With `loss`, what each trial costs.

    Examples:
        >>> design = pre.boundaries(pre.Binomial(), [20, 40, 80], below=0.25, alpha=0.05, futility=0.1, efficacy=0.99)
        >>> design.futility_at, design.efficacy_at, round(design.type_i_error, 4)
        ((6, 9, 14), (0, 2, 13), 0.0403)
    """
    plan, (side, value) = Planned.of(model, "boundaries"), direction(above, below)
    plan.priors.single("boundaries")
    sizes, claimed, upward = _checked_looks(plan, looks), plan.inner_value.one(side, value), side == "above"
    predictive = {"probability": probability, "alpha": alpha, "futility": futility, "efficacy": efficacy}
    if loss is None and cost is None:
        claim = Claim(plan.quantity, claimed, upward, Standard.of(probability, alpha))
        risk, (rule, reasons) = None, _by_prediction(plan, sizes, claim, futility, efficacy)
    else:
        for name in (name for name, given in predictive.items() if given is not None):
            raise InputError(f"{name} belongs to the predictive rule, and loss and cost to the other. Give one rule.")
        rule, reasons, risk = _by_loss(plan, sizes, claimed, loss, cost)
    kind = float if plan.is_normal else int
    low, high = (tuple(kind(limit) if np.isfinite(limit) else None for limit in limits) for limits in rule)
    return Boundaries(
        looks=tuple(int(size) if size.is_integer() else size for size in sizes.tolist()),
        futility_at=low if upward else high,
        efficacy_at=high if upward else low,
        expected_loss=risk,
        claim=f"the {plan.quantity} is {side} {words.stated(claimed)}",
        rule=rule,
        claimed=claimed,
        upward=upward,
        reasons=reasons,
        basis=plan,
    )


def _checked_looks(plan: Planned, looks: Any) -> Array:
    if isinstance(looks, Iterable) and not isinstance(looks, range | np.ndarray | str):
        looks = list(looks)
    sizes = None if isinstance(looks, range) and looks[MOST_LOOKS:] else plan.model.total_size("looks", looks)
    if sizes is None or sizes.ndim != 1 or not 0 < len(sizes) <= MOST_LOOKS or np.any(np.diff(sizes) <= 0):
        raise InputError(
            f"looks must list the size of the study so far at each of 1 to {MOST_LOOKS:,} looks, each larger than the "
            "last, such as [20, 40, 60]."
        )
    return sizes


def _by_prediction(
    plan: Planned, looks: Array, claim: Claim, futility: float | None, efficacy: float | None
) -> tuple[Pair, list[str]]:
    least = 0.0 if futility is None else checks.share.one("futility", futility)
    most = 1.0 if efficacy is None else checks.share.one("efficacy", efficacy)
    if least >= most:
        raise InputError(f"futility must be less than efficacy, but they are {least:g} and {most:g}.")
    prior, slim = getattr(plan.model, "prior", None), stopping.slim_chances(claim, least, most)
    if prior and prior.is_certain and not claim.standard.tested:
        raise InputError(
            "The prior is certain, so no data could change its probability. Give it a finite n, or use alpha."
        )
    if plan.is_normal:
        plan.known_sd("boundaries")
        rule = stopping.normal_rule(plan.model, looks, claim, slim)
    else:
        rule = stopping.count_rule(plan.priors.middle(), looks, claim, slim)
    stops = [f"gives up when the chance of that is under {words.stated_percent(least)}"] * (least > 0)
    stops += [f"succeeds when the chance of that is over {words.stated_percent(most)}"] * (most < 1)
    earlier = f"Before then it {', and '.join(stops)}." if stops else "It never stops before then."
    return rule, [f"At the last look the study must show the claim {claim.standard.in_words()}.", earlier]


def _by_loss(plan: Planned, looks: Array, claimed: float, loss: object, cost: object) -> tuple[Pair, list[str], float]:
    if loss is None or cost is None:
        raise InputError("The rule of least expected loss needs both loss and cost, the cost of each trial.")
    if not plan.is_binomial:
        raise InputError("loss= is offered for Binomial. For this model give probability or alpha, and futility.")
    plan.require_proper_prior("The rule of least expected loss", default_serves=True)
    stakes, price = one_loss("boundaries", loss), checks.non_negative.one("cost", cost)
    rule, risk = stopping.optimal_rule(plan.priors.middle(), looks, claimed, stakes, price)
    limit = words.stated(claimed)
    reasons = [
        f"No rule with these looks has a lower expected cost: {words.number(risk)}, at {words.stated(price)} a trial.",
        f"Wrongly finding the rate above {limit} costs {stakes.in_words(over=True, gap=f'below {limit}')}.",
        f"Wrongly finding it below costs {stakes.in_words(over=False, gap=f'above {limit}')}.",
    ]
    return rule, reasons, risk
