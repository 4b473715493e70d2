"""`predecide estimate`."""

from typing import Any

import click

import predecide as pre
from predecide.cli.by_column import PLAUSIBLE_OR_COLUMN, looked_up
from predecide.cli.fitting import fit_options, formula_options, timing_options
from predecide.cli.output import output_options, show
from predecide.cli.quantities import quantity_from, quantity_options
from predecide.cli.specification import specification_options
from predecide.cli.stakes import LOSSES, checked_cost, loss_from, loss_option
from predecide.core import checks


@specification_options
@click.command("estimate")
@quantity_options
@click.option(
    "--too-high", type=PLAUSIBLE_OR_COLUMN, default=1.0, show_default=True, help="The cost of an estimate too high."
)
@click.option(
    "--too-low", type=PLAUSIBLE_OR_COLUMN, default=1.0, show_default=True, help="The cost of an estimate too low."
)
@loss_option("the size of the error", LOSSES[1:])
@formula_options
@fit_options
@timing_options
@output_options
def command(about: str, m: float | None, too_high: Any, too_low: Any, **options: Any) -> None:
    """Which number costs least to use?

    Each cost may be a column, with one value in each group of --by; or a column of the --new file.

    \b
    Example:
      predecide estimate --events 172 --exposure 20 --about next --next 3 --too-high 1 --too-low 9
    """
    loss = options["loss"] or "linear"
    given = {flag: checked_cost(flag, cost) for flag, cost in (("--too-high", too_high), ("--too-low", too_low))}
    fit, quantity = quantity_from(options | {"loss": loss}, about, m)
    costs = (looked_up(flag, cost, quantity, options, checks.positive) for flag, cost in given.items())
    show(pre.estimate(quantity, loss_from(loss, *costs)), options, fit)
