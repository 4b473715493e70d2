"""`predecide backtest`."""

from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import (
    AUTO,
    column_options,
    file_options,
    formula_option,
    model_and_columns,
    model_options,
    pooling_options,
    regression_and_columns,
    timing_options,
    variance_option,
)
from predecide.cli.options import NUMBER, chosen
from predecide.cli.output import output_options, show
from predecide.cli.reading import reading_options
from predecide.cli.stakes import LOSSES, loss_from, loss_option
from predecide.core.errors import InputError


@click.command("backtest")
@click.option("--level", type=NUMBER, default=0.95, show_default=True, help="The probability of the intervals.")
@click.option("--ahead", type=click.IntRange(1), default=1, help="With --time: predict so many periods ahead.")
@click.option("--too-high", type=float, help="Also test the best estimate, if one too high costs this.")
@click.option("--too-low", type=float, help="And one too low costs this.")
@loss_option("the size of the error", LOSSES[1:])
@formula_option
@variance_option
@file_options
@column_options
@model_options
@pooling_options
@timing_options
@reading_options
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
    if options["formula"]:
        model, arguments = regression_and_columns(options | {"time": None})
    else:
        model, arguments = model_and_columns(options | {"model": options["model"] or AUTO})
    costs = chosen(options, ("too_high", "too_low", "loss"))
    loss = loss_from(options["loss"] or "linear", costs.get("too_high", 1), costs.get("too_low", 1)) if costs else None
    show(pre.backtest(model, **arguments | {"time": options["time"]}, level=level, ahead=ahead, loss=loss), options)
