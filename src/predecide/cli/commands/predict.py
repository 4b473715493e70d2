"""`predecide predict`."""

from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import COLUMNS, ESTIMATE, PRIOR, STATISTICS, fit_from, fit_options
from predecide.cli.options import NUMBER, refuse_options, refuse_unused
from predecide.cli.output import output_options, show
from predecide.cli.reading import data_from
from predecide.core.errors import InputError


@click.command("predict")
@click.option("--level", type=NUMBER, default=0.95, show_default=True, help="The probability of the interval.")
@click.option("--side", type=click.Choice(["both", "upper", "lower"]), default="both", help="Both limits, or one.")
@click.option("--above", type=NUMBER, help="Also give the chance of a value strictly above this.")
@click.option("--below", type=NUMBER, help="Also give the chance of a value strictly below this.")
@click.option("--next", "m", type=float, metavar="M", help="Limits for the next M; for counts, for their total.")
@click.option("--mean-of", type=float, metavar="M", help="For measurements: limits for the mean of the next M.")
@click.option("--at-least", "k", type=float, metavar="K", help="Ask for at least K of those M, not all.")
@click.option("--occasions", type=int, metavar="R", help="Limits that hold on every one of R occasions.")
@click.option("--content", type=NUMBER, metavar="P", help="Limits for this share of the population, such as 0.99.")
@click.option("--formula", help='Predict by a regression, such as "y ~ x", in place of COLUMN.')
@click.option("--new", metavar="FILE", help="With --formula: the rows to predict for.")
@fit_options
@output_options
def command(level: float, side: str, formula: str | None, **options: Any) -> None:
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
    has_range = asked["above"] is not None or asked["below"] is not None
    if asked["m"] is None:
        refuse_unused({"at_least": asked["k"]}, "without --next")
    elif has_range:
        refuse_unused({"occasions": asked["occasions"]}, "on the chance that --next gives with --above or --below")
    if asked["content"] is not None:
        unused = {"next": None if has_range else asked["m"], "occasions": asked["occasions"]}
        refuse_unused(unused, "with --content, which is about all future values")

    if formula is None:
        refuse_options(options, ["new"], "without --formula")
        fit = ahead = fit_from(options, needs=None if asked["mean_of"] is None else "total")
    else:
        fit, ahead = _regression(formula, options)
    show(pre.forecast(ahead, level, side=side, **asked), options, fit)


def _regression(formula: str, options: Mapping[str, Any]) -> "tuple[pre.Fit, pre.Fit]":
    """The regression, and its fit at the new rows."""
    if options["file"] is None or options["new"] is None:
        raise InputError("--formula needs two files: FILE with the data, and --new FILE with the rows to predict for.")
    if options["column"] is not None:
        raise InputError(f'The formula names the columns, so leave out "{options["column"]}".')
    about_models = ("model", "shape", *PRIOR, *COLUMNS, *STATISTICS, *ESTIMATE)
    refuse_options(options, about_models, "with --formula")
    fit = pre.Regression(formula).fit(data_from(options), by=options["by"] or None)
    return fit, fit.at(data_from(options, "new"))
