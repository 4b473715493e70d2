"""`predecide predict`."""

from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import any_fit_options, fit_and_asked
from predecide.cli.options import NUMBER, chosen, only_with, refuse_options, words_of
from predecide.cli.output import output_options, show
from predecide.core.choices import Side


@click.command("predict")
@click.option("--level", type=NUMBER, default=0.95, show_default=True, help="The probability of the interval.")
@click.option("--side", type=words_of(Side), default="both", help="Both limits, or one.")
@click.option("--above", type=NUMBER, help="Also give the chance of a value strictly above this.")
@click.option("--below", type=NUMBER, help="Also give the chance of a value strictly below this.")
@click.option("--next", type=float, metavar="M", help="Limits for the next M; for counts, for their total.")
@click.option("--mean-of", type=float, metavar="M", help="For measurements: limits for the mean of the next M.")
@click.option("--at-least", type=float, metavar="K", help="Ask for at least K of those M, not all.")
@click.option("--occasions", type=int, metavar="R", help="Limits that hold on every one of R occasions.")
@click.option("--content", type=NUMBER, metavar="P", help="Limits for this share of the population, such as 0.99.")
@click.option("--ahead", type=click.IntRange(1), metavar="H", help="With --time: a row for each of the next H periods.")
@any_fit_options
@output_options
def command(level: float, **options: Any) -> None:
    """What comes next?

    \b
    Examples:
      predecide predict examples/repairs.csv hours
      predecide predict --n 30 --mean 0.8056 --sd 0.00928 --above 0.79 --next 1000 --at-least 900
      predecide predict --n 30 --mean 0.8056 --sd 0.00928 --content 0.99 --side lower
      predecide predict --n 8 --mean 4.2 --sd 0.6 --next 3 --at-least 1 --occasions 10 --side upper
      predecide predict examples/glue.csv --formula "strength ~ hours" --new examples/glue_planned.csv
    """
    only_with(options, "time", ["ahead"])
    only_with(options, "next", ["at_least"])
    is_range = chosen(options, ("above", "below"))
    if is_range and options["next"] is not None:
        refuse_options(options, ["occasions"], "on the chance that --next gives with --above or --below")
    if options["content"] is not None:
        unused = ["occasions"] if is_range else ["next", "occasions"]
        refuse_options(options, unused, "with --content, which is about all future values")
    asked = chosen(options, ("side", "above", "below", "occasions", "content", "mean_of", "ahead"))
    fit, subject = fit_and_asked(options)
    show(pre.forecast(subject, level, m=options["next"], k=options["at_least"], **asked), options, fit)
