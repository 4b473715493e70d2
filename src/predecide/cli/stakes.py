"""The options that say what errors cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import click
import numpy as np

import predecide as pre
from predecide.cli.options import PLAUSIBLE, Decorator, option_group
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
        help="Once for each action. A cost may be a range: 20..50.",
    ),
    loss_option("the distance from the line"),
    click.option(
        "--fail-on", multiple=True, metavar="ACTION", help="Exit with 3 if this is a verdict. May be impasse."
    ),
)


def loss_from(name: str, over: Any, under: Any) -> "pre.losses.Loss":
    loss: pre.losses.Loss = getattr(pre.losses, name.capitalize())(over=over, under=under)
    return loss


def costs_from(entries: Sequence[str], actions: Sequence[str]) -> list[Any]:
    """What each action costs when it is wrong, from the entries of --cost-if-wrong."""
    costs = {name: cost for name, _, cost in (entry.rpartition("=") for entry in entries)}
    if len(entries) != len(actions) or costs.keys() != set(actions):
        wanted = " ".join(f"--cost-if-wrong {action}=COST" for action in actions)
        raise pre.InputError(f"Say once what each action costs when it is wrong: {wanted}.")
    return [
        checks.positive.plausible(f"--cost-if-wrong {action}", PLAUSIBLE.convert(costs[action], None, None))
        for action in actions
    ]


@dataclass(frozen=True)
class Stakes:
    """Two actions with the checked options of `cost_options`. The first is right above the threshold."""

    names: dict[str, str]
    loss: "pre.losses.Loss"
    fail_on: Sequence[str]

    @classmethod
    def of(cls, options: Mapping[str, Any], if_above: str, if_below: str) -> Self:
        costs = costs_from(options["cost_if_wrong"], [if_above, if_below])
        for action in options["fail_on"]:
            checks.one_of("--fail-on", action, [if_above, if_below, "impasse", "skipped"])
        loss = loss_from(options["loss"] or LOSSES[0], *costs)
        return cls({"above": if_above, "below": if_below}, loss, options["fail_on"])

    def settle(
        self, quantity: "pre.Distribution", threshold: float, options: Mapping[str, Any], fit: "pre.Fit"
    ) -> None:
        """Decide, print the decision, and exit with 3 if a verdict is one to fail on."""
        decision = pre.decide(quantity, threshold, self.loss, names=self.names)
        show(decision, options, fit)
        if np.isin(decision.action, self.fail_on).any():
            raise SystemExit(VERDICT_MATCHED)
