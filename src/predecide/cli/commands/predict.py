"""`predecide predict`."""

from typing import Any, get_args

import click

import predecide as pre
from predecide.cli.fitting import (
    at_new_rows,
    fit_from,
    fit_options,
    formula_options,
    timing_options,
)
from predecide.cli.options import NUMBER, refuse_unused
from predecide.cli.output import output_options, show
from predecide.core.choices import Side


@click.command("predict")
@click.option("--level", type=NUMBER, default=0.95, show_default=True, help="The probability of the interval.")
@click.option("--side", type=click.Choice(get_args(Side)), default="both", help="Both limits, or one.")
@click.option("--above", type=NUMBER, help="Also give the chance of a value strictly above this.")
@click.option("--below", type=NUMBER, help="Also give the chance of a value strictly below this.")
@click.option("--next", "m", type=float, metavar="M", help="Limits for the next M; for counts, for their total.")
@click.option("--mean-of", type=float, metavar="M", help="For measurements: limits for the mean of the next M.")
@click.option("--at-least", "k", type=float, metavar="K", help="Ask for at least K of those M, not all.")
@click.option("--occasions", type=int, metavar="R", help="Limits that hold on every one of R occasions.")
@click.option("--content", type=NUMBER, metavar="P", help="Limits for this share of the population, such as 0.99.")
@click.option("--ahead", type=click.IntRange(1), metavar="H", help="With --time: a row for each of the next H periods.")
@formula_options
@fit_options
@timing_options
@output_options
def command(level: float, side: Side, **options: Any) -> None:
    """What comes next?

    \b
    Examples:
      predecide predict examples/repairs.csv hours
      predecide predict --n 30 --mean 0.8056 --sd 0.00928 --above 0.79 --next 1000 --at-least 900
      predecide predict --n 30 --mean 0.8056 --sd 0.00928 --content 0.99 --side lower
      predecide predict --n 8 --mean 4.2 --sd 0.6 --next 3 --at-least 1 --occasions 10 --side upper
      predecide predict examples/glue.csv --formula "strength ~ hours" --new examples/glue_planned.csv
    """
    asked = {name: options.pop(name) for name in ("above", "below", "m", "k", "occasions", "content", "mean_of")}
    ahead = options.pop("ahead")
    if options["time"] is None:
        refuse_unused({"ahead": ahead}, "without --time")
    has_range = asked["above"] is not None or asked["below"] is not None
    if asked["m"] is None:
        refuse_unused({"at_least": asked["k"]}, "without --next")
    elif has_range:
        refuse_unused({"occasions": asked["occasions"]}, "on the chance that --next gives with --above or --below")
    if asked["content"] is not None:
        unused = {"next": None if has_range else asked["m"], "occasions": asked["occasions"]}
        refuse_unused(unused, "with --content, which is about all future values")

    fit = fit_from(options)
    show(pre.forecast(at_new_rows(fit, options), level, side=side, ahead=ahead, **asked), options, fit)
