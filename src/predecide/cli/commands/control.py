"""`predecide control`."""

from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import PRIOR, fit_from
from predecide.cli.options import NUMBER, chosen, named_values, only_with, option_group, range_ends, refuse_options
from predecide.cli.output import output_options, show
from predecide.cli.reading import data_from, reading_options
from predecide.cli.stakes import loss_from, loss_option, miss_costs
from predecide.core.errors import InputError

FOR_COUNTS = ("exposure", "events", "prior_mean", "prior_n")
RANGE = "NAME=LOW..HIGH"

aim_options = option_group(
    click.option("--target", type=NUMBER, help="The outcome to come closest to."),
    click.option("--too-high", type=float, help="The cost of an outcome above the target.  [default: 1]"),
    click.option("--too-low", type=float, help="The cost of an outcome below it.  [default: 1]"),
    loss_option("the miss", ["quadratic", "linear"]),
    click.option("--at-least", type=NUMBER, help="In place of a target: the low end of a window to land in."),
    click.option("--at-most", type=NUMBER, help="Its high end. Either end may be left out."),
)
freedom_options = option_group(
    click.option("--given", multiple=True, metavar="NAME=VALUE", help="A predictor that is not yours to set."),
    click.option("--limit", multiple=True, metavar=RANGE, help="The range of a setting. Either end may be left out."),
    click.option("--choices", multiple=True, metavar="NAME=A,B", help="The few values that a setting may take."),
    click.option("--cost", multiple=True, metavar="NAME=PRICE", help="The price of a unit of a setting."),
    click.option("--budget", type=float, help="The most that the settings may cost together."),
)
data_options = option_group(
    click.argument("file", required=False),
    click.argument("column", required=False),
    click.option("--formula", help='A regression, such as "output ~ heat + minutes". Its predictors are the settings.'),
    click.option("--bound", multiple=True, metavar=RANGE, help="The range that a coefficient is known to lie in."),
    click.option("--exposure", metavar="COL|X", help="For counts: a column of exposures, or without a file the total."),
    click.option("--events", type=float, help="For counts without a file: events in --exposure."),
    click.option("--prior-mean", type=NUMBER, help="For counts: the rate in earlier data."),
    click.option("--prior-n", type=float, help="How much exposure those data are worth."),
)


@click.command("control")
@data_options
@aim_options
@freedom_options
@reading_options
@output_options
def command(**options: Any) -> None:
    """What setting hits the target?

    With --formula the settings are its predictors. Otherwise the data are counts, and the setting is the exposure.
    Options that take a NAME are repeatable.

    \b
    Examples:
      predecide control examples/kiln.csv --formula "strength ~ heat + minutes" --target 80 --limit heat=150..190
      predecide control --events 23 --exposure 7.5 --at-least 10 --at-most 15
    """
    fit, window = _fit(options), (options["at_least"], options["at_most"])
    if (options["target"] is None) == (window == (None, None)):
        raise InputError("Give either --target, or a window with --at-least, --at-most or both.")
    only_with(options, "target", ("loss", "too_high", "too_low"))
    aim: dict[str, Any] = {"window": window}
    if options["target"] is not None:
        aim = {
            "target": options["target"],
            "loss": loss_from(options["loss"] or "quadratic", *miss_costs(options).values()),
        }
    result = pre.control(
        fit,
        **aim,
        given=named_values("--given", options["given"], "name=2.5", _value, text_values=True),
        limits=named_values("--limit", options["limit"], "name=150..190", range_ends),
        choices=named_values("--choices", options["choices"], "name=1,2,5", _values, text_values=True),
        cost=named_values("--cost", options["cost"], "name=2.5", float),
        budget=options["budget"],
    )
    show(result, options, fit)


def _fit(options: Mapping[str, Any]) -> Any:
    if options["formula"] is None:
        refuse_options(options, ["bound"], "without --formula")
        if not chosen(options, ("column", "events")):
            raise InputError("Give FILE with --formula; or for counts FILE COLUMN, or --events and --exposure.")
        if options["file"] is None or chosen(options, PRIOR):
            return fit_from({**options, "model": "poisson"})
        return fit_from({**options, "model": None, "exposure": options["exposure"] or 1})  # so they are taken as counts
    refuse_options(options, FOR_COUNTS, "with --formula")
    if options["file"] is None or options["column"] is not None:
        raise InputError("With --formula, give a FILE and no COLUMN: the formula names the columns.")
    bounds = named_values("--bound", options["bound"], "name=0..1", range_ends)
    return pre.Regression(options["formula"], family=pre.Normal(), bounds=bounds).fit(data_from(options))


def _values(text: str) -> list[float | str]:
    return list(map(_value, text.split(",")))


def _value(text: str) -> float | str:
    """A number if it is spelt as plainly as one, so that a label such as 007 stays text."""
    text = text.strip()
    try:
        return text if text[:1] == "0" and text[1:2].isdigit() else float(text)
    except ValueError:
        return text
