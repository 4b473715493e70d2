"""`predecide backtest`."""

from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import model_and_rows, row_fit_options
from predecide.cli.options import NUMBER, chosen
from predecide.cli.output import output_options, show
from predecide.cli.stakes import LOSSES, loss_from, loss_option, miss_costs
from predecide.core.errors import InputError


@click.command("backtest")
@click.option("--level", type=NUMBER, default=0.95, show_default=True, help="The probability of the intervals.")
@click.option("--ahead", type=click.IntRange(1), default=1, help="With --time: predict so many periods ahead.")
@click.option("--too-high", type=float, help="Also test the best estimate, if one too high costs this.")
@click.option("--too-low", type=float, help="And one too low costs this.")
@loss_option("the size of the error", LOSSES[1:])
@row_fit_options
@output_options
def command(level: float, ahead: int, **options: Any) -> None:
    """Would its past predictions have come true?

    Each row is predicted from the others, or with --time from earlier ones.

    \b
    Example:
      predecide backtest examples/repairs.csv hours
    """
    if options["file"] is None:
        raise InputError("A backtest needs the rows themselves: give FILE COLUMN, or FILE with --formula.")
    model, arguments = model_and_rows(options | {"time": None} if options["formula"] else options)
    has_costs = chosen(options, ("too_high", "too_low", "loss"))
    loss = loss_from(options["loss"] or "linear", *miss_costs(options).values()) if has_costs else None
    show(pre.backtest(model, **arguments | {"time": options["time"]}, level=level, ahead=ahead, loss=loss), options)
