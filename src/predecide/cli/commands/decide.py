"""`predecide decide`."""

from typing import Any

import click

from predecide.cli.by_column import looked_up
from predecide.cli.fitting import any_fit_options
from predecide.cli.options import NUMBER_OR_COLUMN
from predecide.cli.output import output_options
from predecide.cli.specification import quantity_from, quantity_options, specification_options
from predecide.cli.stakes import Stakes, cost_options
from predecide.core import checks


@specification_options
@click.command("decide")
@quantity_options
@click.option("--threshold", type=NUMBER_OR_COLUMN, required=True, help="The line that separates the two actions.")
@click.option("--if-above", default="above", metavar="NAME", help="The right action if it is above the line.")
@click.option("--if-below", default="below", metavar="NAME", help="The right action if it is not.")
@cost_options
@any_fit_options
@output_options
def command(threshold: Any, if_above: str, if_below: str, **options: Any) -> None:
    """Which action costs least?

    The threshold and each cost may be a column, with one value in each group of --by; or a column of the --new file.

    \b
    Example:
      predecide decide --events 87 --exposure 10 --about rate --threshold 10 --loss linear \\
          --if-above stop --if-below continue --cost-if-wrong stop=1 --cost-if-wrong continue=20..50
    """
    stakes = Stakes.of(options, if_above, if_below)
    fit, quantity = quantity_from(options)
    stakes.settle(quantity, looked_up("--threshold", threshold, quantity, options, checks.finite), options, fit)
