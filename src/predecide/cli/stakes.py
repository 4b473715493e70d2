"""The options that say what errors cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import click
import numpy as np

import predecide as pre
from predecide.cli.by_column import looked_up
from predecide.cli.options import PLAUSIBLE, PLAUSIBLE_OR_COLUMN, Decorator, ParamType, flag_name, option_group
from predecide.cli.output import show
from predecide.core import checks

LOSSES = ["constant", "linear", "quadratic", "multiplicative"]
VERDICT_MATCHED = 3


def loss_option(error: str, shapes: Sequence[str] = LOSSES) -> Decorator:
    """--loss. The first of `shapes` is the default, which the command applies, so that it can refuse an unused one."""
    return click.option(
        "--loss", type=click.Choice(shapes), help=f"How a cost grows with {error}.  [default: {shapes[0]}]"
    )


cost_options = option_group(
    click.option(
        "--cost-if-wrong",
        multiple=True,
        metavar="NAME=COST",
        help="Once for each action. A cost may be a range, 20..50, or a column.",
    ),
    loss_option("the distance from the line"),
    click.option(
        "--fail-on", multiple=True, metavar="ACTION", help="Exit with 3 if this is a verdict. May be impasse."
    ),
)


def loss_from(name: str, over: Any, under: Any) -> "pre.losses.Loss":
    loss: pre.losses.Loss = getattr(pre.losses, name.capitalize())(over=over, under=under)
    return loss


def miss_costs(options: Mapping[str, Any]) -> dict[str, Any]:
    """--too-high and --too-low, by flag."""
    given = {flag_name(name): options[name] for name in ("too_high", "too_low")}
    return {flag: 1.0 if cost is None else checked_cost(flag, cost) for flag, cost in given.items()}


def costs_from(entries: Sequence[str], actions: Sequence[str], kind: ParamType = PLAUSIBLE) -> list[Any]:
    """What each action costs when it is wrong, from the entries of --cost-if-wrong."""
    costs = {name: cost for name, _, cost in (entry.rpartition("=") for entry in entries)}
    if len(entries) != len(actions) or costs.keys() != set(actions):
        wanted = " ".join(f"--cost-if-wrong {action}=COST" for action in actions)
        raise pre.InputError(f"Say once what each action costs when it is wrong: {wanted}.")
    return [checked_cost(f"--cost-if-wrong {action}", kind(costs[action])) for action in actions]


def checked_cost(flag: str, cost: Any) -> Any:
    """A column's name passes: its values are checked when they are read."""
    return cost if isinstance(cost, str) else checks.positive.plausible(flag, cost)


@dataclass(frozen=True)
class Stakes:
    """Two actions with the checked options of `cost_options`. The first is right above the threshold."""

    names: dict[str, str]
    costs: Sequence[Any]
    fail_on: Sequence[str]

    @classmethod
    def of(cls, options: Mapping[str, Any], if_above: str, if_below: str) -> Self:
        costs = costs_from(options["cost_if_wrong"], [if_above, if_below], PLAUSIBLE_OR_COLUMN)
        for action in options["fail_on"]:
            checks.one_of("--fail-on", action, [if_above, if_below, "impasse", "skipped"])
        return cls({"above": if_above, "below": if_below}, costs, options["fail_on"])

    def settle(self, quantity: "pre.Distribution", threshold: Any, options: Mapping[str, Any], fit: "pre.Fit") -> None:
        """Decide, print the decision, and exit with 3 if a verdict is one to fail on."""
        costs = (looked_up("--cost-if-wrong", cost, quantity, options, checks.positive) for cost in self.costs)
        decision = pre.decide(quantity, threshold, loss_from(options["loss"] or LOSSES[0], *costs), names=self.names)
        show(decision, options, fit)
        if np.isin(decision.action, self.fail_on).any():
            raise SystemExit(VERDICT_MATCHED)
