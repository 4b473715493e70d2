"""`predecide decide`."""

from typing import Any

import click

from predecide.cli.fitting import fit_options, formula_options, timing_options
from predecide.cli.options import NUMBER
from predecide.cli.output import output_options
from predecide.cli.quantities import quantity_from, quantity_options
from predecide.cli.stakes import Stakes, cost_options


@click.command("decide")
@quantity_options
@click.option("--threshold", type=NUMBER, required=True, help="The line that separates the two actions.")
@click.option("--if-above", default="above", metavar="NAME", help="The right action if it is above the line.")
@click.option("--if-below", default="below", metavar="NAME", help="The right action if it is not.")
@cost_options
@formula_options
@fit_options
@timing_options
@output_options
def command(about: str, m: float | None, threshold: float, if_above: str, if_below: str, **options: Any) -> None:
    """Which action costs least?

    \b
    Example:
      predecide decide --events 87 --exposure 10 --about rate --threshold 10 --loss linear \\
          --if-above stop --if-below continue --cost-if-wrong stop=1 --cost-if-wrong continue=20..50
    """
    stakes = Stakes.of(options, if_above, if_below)
    fit, quantity = quantity_from(options, about, m)
    stakes.settle(quantity, threshold, options, fit)
