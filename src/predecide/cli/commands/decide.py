"""`predecide decide`."""

from collections.abc import Sequence
from typing import Any

import click
import numpy as np

import predecide as pre
from predecide.cli.fitting import fit_from, fit_options
from predecide.cli.options import PLAUSIBLE
from predecide.cli.output import output_options, show
from predecide.cli.stakes import LOSSES, loss_from, quantity_from, quantity_options
from predecide.core import checks

VERDICT_MATCHED = 3


@click.command("decide")
@quantity_options
@click.option("--threshold", type=float, required=True, help="The line that separates the two actions.")
@click.option("--if-above", default="above", metavar="NAME", help="The right action if it is above the line.")
@click.option("--if-below", default="below", metavar="NAME", help="The right action if it is not.")
@click.option(
    "--cost-if-wrong", multiple=True, metavar="NAME=COST", help="Once for each action. A cost may be a range: 20..50."
)
@click.option(
    "--loss",
    type=click.Choice(LOSSES),
    default="constant",
    show_default=True,
    help="How a cost grows with the distance from the line.",
)
@click.option("--fail-on", multiple=True, metavar="ACTION", help="Exit with 3 if this is a verdict. May be impasse.")
@fit_options
@output_options
def command(
    about: str,
    m: float | None,
    threshold: float,
    if_above: str,
    if_below: str,
    cost_if_wrong: Sequence[str],
    loss: str,
    fail_on: Sequence[str],
    **options: Any,
) -> None:
    """Which action costs least?

    \b
    Example:
      predecide decide --events 87 --exposure 10 --about rate --threshold 10 --loss linear \\
          --if-above stop --if-below continue --cost-if-wrong stop=1 --cost-if-wrong continue=20..50
    """
    costs = _costs(cost_if_wrong, [if_above, if_below])
    for action in fail_on:
        checks.one_of("--fail-on", action, [if_above, if_below, "impasse", "skipped"])
    fit = fit_from(options)
    names = {"above": if_above, "below": if_below}
    decision = pre.decide(quantity_from(fit, about, m), threshold, loss_from(loss, *costs), names=names)
    show(decision, options, fit)
    if np.isin(decision.action, fail_on).any():
        raise SystemExit(VERDICT_MATCHED)


def _costs(entries: Sequence[str], actions: Sequence[str]) -> list[Any]:
    costs = {name: cost for name, _, cost in (entry.rpartition("=") for entry in entries)}
    if len(entries) != len(actions) or costs.keys() != set(actions):
        wanted = " ".join(f"--cost-if-wrong {action}=COST" for action in actions)
        raise pre.InputError(f"Say once what each action costs when it is wrong: {wanted}.")
    return [
        checks.positive.plausible(f"--cost-if-wrong {action}", PLAUSIBLE.convert(costs[action], None, None))
        for action in actions
    ]
