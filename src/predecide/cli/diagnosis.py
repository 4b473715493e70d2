"""The options that `screen` and `cutoff` share."""

from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.options import PLAUSIBLE, ParamType, flag_name, option_group
from predecide.core import checks
from predecide.core.errors import InputError


class UncertainRate(ParamType):
    """A number, a range, or counts written 45/50."""

    name = "share|low..high|k/n"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        successes, slash, trials = value.partition("/")
        if not slash:
            return PLAUSIBLE.convert(value, param, ctx)
        try:
            return pre.Binomial().from_summary(successes=float(successes), trials=float(trials))
        except InputError as error:
            self.fail(str(error), param, ctx)
        except ValueError:
            self.fail(f"{value!r} is not a pair of counts such as 45/50.", param, ctx)


RATE = UncertainRate()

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
