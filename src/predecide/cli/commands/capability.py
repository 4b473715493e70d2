"""`predecide capability`."""

from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import fit_options, formula_options
from predecide.cli.options import NUMBER
from predecide.cli.output import output_options, show
from predecide.cli.specification import fit_and_limits, specification_options


@specification_options
@click.command("capability")
@click.option("--level", type=NUMBER, default=0.95, show_default=True, help="The probability of each bound.")
@formula_options
@fit_options
@output_options
def command(level: float, **options: Any) -> None:
    """Does it keep within its limits?

    It gives Ppk and the fraction outside --lower and --upper. Each limit may be a column, with one value in each group.

    \b
    Example:
      predecide capability examples/fills.csv grams --lower 495 --upper 505
    """
    fit, asked, limits = fit_and_limits(options)
    show(pre.capability(asked, **limits, level=level), options, fit)
