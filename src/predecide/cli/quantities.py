"""The options that say what a question is about."""

from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import at_new_rows, fit_from
from predecide.cli.options import option_group, refuse_unused
from predecide.cli.specification import fit_and_limits

quantity_options = option_group(
    click.option(
        "--about",
        required=True,
        metavar="mean|rate|sd|variance|next|fraction",
        help="A parameter of the model, the next observation, or the long-run fraction outside --lower and --upper.",
    ),
    click.option("--next", "m", type=float, metavar="M", help="With --about next: the total of the next M."),
)


def quantity_from(options: Mapping[str, Any], about: str, m: float | None) -> "tuple[pre.Fit, pre.Distribution]":
    """The fit, and the distribution of what the question is about."""
    if about != "fraction":
        refuse_unused({"lower": options.get("lower")}, "unless --about is fraction")
    if about != "next":
        refuse_unused({"next": m}, f"with --about {about}")
        if about == "fraction":
            fit, asked, limits = fit_and_limits(options)
            return fit, asked.predict_fraction_out(**limits)
        fit = fit_from(options)
        return fit, at_new_rows(fit, options).posterior(about)
    fit = fit_from(options)
    asked = at_new_rows(fit, options)
    return fit, asked.predict() if m is None else asked.predict_total(m)
