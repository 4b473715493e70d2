"""`predecide calibrate`."""

from collections.abc import Sequence
from typing import Any

import click
import numpy as np

import predecide as pre
from predecide.cli.options import NUMBER, PLAUSIBLE, refuse_unused
from predecide.cli.output import output_options, show
from predecide.cli.reading import data_from, reading_options
from predecide.core import checks
from predecide.core.errors import InputError
from predecide.core.ranges import Range

EXAMPLE = '"ct ~ log10(copies)"'


@click.command("calibrate")
@click.argument("file")
@click.option("--formula", required=True, help=f"The column of readings, ~, a function of the true value: {EXAMPLE}.")
@click.option("--reading", type=NUMBER, multiple=True, help="A new reading. Repeatable.")
@click.option("--new", metavar="FILE", help="Instead, a file with a column of new readings.")
@click.option("--level", type=NUMBER, help="The probability that an interval holds the true value.  [default: 0.95]")
@click.option("--prior-mean", type=NUMBER, help="If the true values were chosen: the mean of those to come.")
@click.option("--prior-sd", type=NUMBER, help="Their standard deviation.")
@click.option("--prior-range", type=PLAUSIBLE, metavar="LOW..HIGH", help="Instead: those to come lie anywhere in here.")
@reading_options
@output_options
def command(formula: str, reading: Sequence[float], level: float | None, **options: Any) -> None:
    """Which true value gave this reading?

    \b
    Example:
      predecide calibrate examples/standards.csv --formula "signal ~ concentration" --reading 31.5 --prior-range 0..25
    """
    if reading and options["new"]:
        raise InputError("Give --new or --reading, not both.")
    line = pre.calibrate(formula, data=data_from(options), prior=_prior(options))
    if not reading and not options["new"]:
        refuse_unused({"level": level}, "without --reading or --new")
        return show(line, options)
    values = _new_readings(line.standards.names[1], options) if options["new"] else np.squeeze(reading)
    return show(line.convert(values, 0.95 if level is None else checks.probability.one("--level", level)), options)


def _new_readings(column: str, options: dict[str, Any]) -> Any:
    from predecide.data.formulas.design import Design
    from predecide.data.formulas.formula import Formula

    return Design(Formula.of_columns([], [column])).read_new(data_from(options, "new")).matrix[:, 1]


def _prior(options: dict[str, Any]) -> Any:
    mean, sd, span = options["prior_mean"], options["prior_sd"], options["prior_range"]
    if mean is None and sd is None and span is None:
        return None
    from scipy import stats

    if span is None:
        if mean is None or sd is None:
            raise InputError("A prior needs both --prior-mean and --prior-sd, or else --prior-range.")
        return stats.norm(checks.finite.one("--prior-mean", mean), checks.positive.one("--prior-sd", sd))
    refuse_unused({"prior_mean": mean, "prior_sd": sd}, "with --prior-range")
    if not isinstance(span, Range):
        raise InputError("--prior-range takes two ends, such as 0..25.")
    return stats.uniform(span.low, checks.positive.one("The width of --prior-range", span.high - span.low))
