"""`predecide estimate`."""

from typing import Any

import click

import predecide as pre
from predecide.cli.by_column import looked_up
from predecide.cli.fitting import any_fit_options
from predecide.cli.options import PLAUSIBLE_OR_COLUMN
from predecide.cli.output import output_options, show
from predecide.cli.specification import quantity_from, quantity_options, specification_options
from predecide.cli.stakes import LOSSES, loss_from, loss_option, miss_costs
from predecide.core import checks


@specification_options
@click.command("estimate")
@quantity_options
@click.option("--too-high", type=PLAUSIBLE_OR_COLUMN, help="The cost of an estimate too high.  [default: 1]")
@click.option("--too-low", type=PLAUSIBLE_OR_COLUMN, help="The cost of an estimate too low.  [default: 1]")
@loss_option("the size of the error", LOSSES[1:])
@any_fit_options
@output_options
def command(**options: Any) -> None:
    """Which number costs least to use?

    Each cost may be a column, with one value in each group of --by; or a column of the --new file.

    \b
    Example:
      predecide estimate --events 172 --exposure 20 --about next --next 3 --too-high 1 --too-low 9
    """
    given = miss_costs(options)
    fit, quantity = quantity_from(options)
    costs = (looked_up(flag, cost, quantity, options, checks.positive) for flag, cost in given.items())
    show(pre.estimate(quantity, loss_from(options["loss"] or "linear", *costs)), options, fit)
