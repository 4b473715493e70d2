"""The options that `screen` and `cutoff` share."""

from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.options import PLAUSIBLE, Parsed, flag_name, option_group, plausible_from
from predecide.core import checks
from predecide.core.errors import InputError


def _rate_from(text: str) -> Any:
    successes, slash, trials = text.partition("/")
    return pre.Binomial().from_summary(float(successes), float(trials)) if slash else plausible_from(text)


RATE = Parsed("share|low..high|k/n", _rate_from, "not a number, a range such as 0.8..0.9, or counts such as 45/50")

error_cost_options = option_group(
    click.option("--false-positive-cost", type=PLAUSIBLE, help="The cost of calling a negative positive."),
    click.option("--false-negative-cost", type=PLAUSIBLE, help="The cost of missing a positive."),
)


def error_costs(options: Mapping[str, Any]) -> dict[str, Any]:
    """The `over` and `under` of a loss. The answer turns on them, so they have no default."""
    names = {"over": "false_positive_cost", "under": "false_negative_cost"}
    if any(options[name] is None for name in names.values()):
        raise InputError("Say what each error costs: --false-positive-cost COST --false-negative-cost COST.")
    return {side: checks.positive.plausible(flag_name(name), options[name]) for side, name in names.items()}
