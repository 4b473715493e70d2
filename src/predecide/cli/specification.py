"""The options that give specification limits, and that say what a question is about."""

from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.by_column import looked_up
from predecide.cli.fitting import fit_and_asked
from predecide.cli.options import NUMBER_OR_COLUMN, option_group, refuse_options
from predecide.core import checks

quantity_options = option_group(
    click.option(
        "--about",
        required=True,
        metavar="mean|rate|sd|variance|next|fraction",
        help="A parameter of the model, the next observation, or the long-run fraction outside --lower and --upper.",
    ),
    click.option("--next", type=float, metavar="M", help="With --about next: the total of the next M."),
)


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
    return {name: NUMBER_OR_COLUMN(options[name]) for name in given}


def fit_and_limits(options: Mapping[str, Any]) -> "tuple[pre.Fit, pre.Fit, dict[str, Any]]":
    """The fit, what questions are put to, and the limits as arguments."""
    if not (limits := limits_from(options)):
        raise pre.InputError("Give the limits of the specification: --lower, --upper or both.")
    fit, asked = fit_and_asked({**options, "upper": None})
    ahead = asked.predict()
    return fit, asked, {name: looked_up(f"--{name}", x, ahead, options, checks.finite) for name, x in limits.items()}


def quantity_from(options: Mapping[str, Any]) -> "tuple[pre.Fit, pre.Distribution]":
    """The fit, and the distribution of what the options of `quantity_options` ask about."""
    if (about := options["about"]) != "next":
        refuse_options(options, ["next"], f"with --about {about}")
    if about == "fraction":
        fit, asked, limits = fit_and_limits(options)
        return fit, asked.predict_fraction_out(**limits)
    refuse_options(options, ["lower"], "unless --about is fraction")
    fit, asked = fit_and_asked(options)
    if about != "next":
        return fit, asked.posterior(about)
    return fit, asked.predict() if options["next"] is None else asked.predict_total(options["next"])
