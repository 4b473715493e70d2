"""The options that give specification limits."""

from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.by_column import NUMBER_OR_COLUMN, looked_up
from predecide.cli.fitting import at_new_rows, fit_from
from predecide.core import checks


def specification_options(command: click.Command) -> click.Command:
    """Add --lower. A command has --upper already, for interval data, and where limits are asked for it is one."""
    place, upper = next((place, each) for place, each in enumerate(command.params) if each.name == "upper")
    assert isinstance(upper, click.Option)
    upper.help, upper.metavar = (
        "The highest value that conforms. Where no limit is asked for: COLUMN's high ends.",
        "X|COL",
    )
    command.params.insert(place, click.Option(["--lower"], metavar="X|COL", help="The lowest value that conforms."))
    return command


def limits_from(options: Mapping[str, Any]) -> dict[str, Any]:
    """Each limit that is given: a number, or the name of a column."""
    given = (name for name in ("lower", "upper") if options[name] is not None)
    return {name: NUMBER_OR_COLUMN.convert(options[name], None, None) for name in given}


def fit_and_limits(options: Mapping[str, Any]) -> "tuple[pre.Fit, pre.Fit, dict[str, Any]]":
    """The fit, what questions are put to, and the limits as arguments."""
    if not (limits := limits_from(options)):
        raise pre.InputError("Give the limits of the specification: --lower, --upper or both.")
    asked = at_new_rows(fit := fit_from({**options, "upper": None}), options)
    ahead = asked.predict()
    return fit, asked, {name: looked_up(f"--{name}", x, ahead, options, checks.finite) for name, x in limits.items()}
