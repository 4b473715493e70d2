"""`predecide monitor`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import COLUMNS, fit_from, row_fit_options
from predecide.cli.options import NUMBER, chosen, words_of
from predecide.cli.output import output_options, show
from predecide.cli.reading import data_from
from predecide.cli.stakes import VERDICT_MATCHED
from predecide.core.choices import Side
from predecide.core.errors import InputError


@click.command("monitor")
@click.option("--new", metavar="FILE", help="The rows to judge, in a file that is laid out like FILE.")
@click.option("--baseline", multiple=True, metavar="CONDITION", help="Or fit the rows that meet this; judge the rest.")
@click.option("--subgroup", metavar="COL", help="Judge the mean of each such sample; for counts, its total.")
@click.option("--level", type=NUMBER, default=0.99, show_default=True, help="The chance that a usual row is within.")
@click.option("--side", type=words_of(Side), default="both", help="Both limits, or one.")
@click.option("--together", is_flag=True, help="Make --level the chance of no false alarm among all the new rows.")
@click.option("--label", multiple=True, metavar="COL", help="A further column to show beside each row. Repeatable.")
@click.option("--fail-on", type=click.Choice(["flagged"]), help="Exit with 3 if a row is flagged or not judged.")
@row_fit_options
@output_options
def command(new: str | None, baseline: Sequence[str], label: Sequence[str], **options: Any) -> None:
    """Is anything new out of line?

    It fits FILE, and judges each new row against the limits for its own group, trials, predictors or time.

    \b
    Example:
      predecide monitor examples/glue.csv --formula "strength ~ hours" --baseline "hours<20"
    """
    from predecide.data.files.where import conditions

    if options["file"] is None or (new is None) == (not baseline):
        raise InputError("Give FILE, and say which rows are new in one way: --new FILE, or --baseline CONDITION.")
    later = replace(data_from(options), **({"unless": baseline} if new is None else {"path": new}))
    fit = fit_from(options | {"where": (*options["where"], *baseline)})
    rows = {"values": later} if options["formula"] else {"values": options["column"], "data": later}
    labels = dict.fromkeys([*(each.column for each in conditions(baseline)), *label])
    result = pre.monitor(
        fit,
        **rows,
        labels=[name for name in labels if name not in options["by"]],
        **chosen(options, ("subgroup", "level", "side", "together")),
        **({} if options["formula"] else chosen(options, COLUMNS)),
    )
    show(result, options, fit)
    if options["fail_on"] and any(result.verdict != "within"):
        raise SystemExit(VERDICT_MATCHED)
