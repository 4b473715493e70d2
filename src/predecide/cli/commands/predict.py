"""`predecide predict`."""

from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import fit_from, fit_options
from predecide.cli.options import refuse_unused
from predecide.cli.output import output_options, show


@click.command("predict")
@click.option("--level", type=float, default=0.95, show_default=True, help="The probability of the interval.")
@click.option("--side", type=click.Choice(["both", "upper", "lower"]), default="both", help="Both limits, or one.")
@click.option("--above", type=float, help="Also give the chance of a value strictly above this.")
@click.option("--below", type=float, help="Also give the chance of a value strictly below this.")
@click.option("--next", "m", type=int, metavar="M", help="Also give the chance that the next M are in that range.")
@click.option("--at-least", "k", type=int, metavar="K", help="Ask for at least K of those M, not all.")
@fit_options
@output_options
def command(
    level: float, side: str, above: float | None, below: float | None, m: int | None, k: int | None, **options: Any
) -> None:
    """What comes next?

    \b
    Example:
      predecide predict --n 30 --mean 0.8056 --sd 0.00928 --above 0.79 --next 1000 --at-least 900
    """
    if m is None:
        refuse_unused({"at_least": k}, "without --next")
    if above is None and below is None:
        refuse_unused({"next": m}, "without --above or --below")
    fit = fit_from(options)
    show(pre.forecast(fit, level, side=side, above=above, below=below, m=m, k=k), options, fit)
