"""The options that say what a question is about."""

from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import at_new_rows, fit_from
from predecide.cli.options import option_group, refuse_unused
from predecide.cli.specification import fit_and_limits
from predecide.core.errors import listed

WAYS_OUT = dict.fromkeys(("sd", "variance"), "--model normal, whose answer is too sure if the values are skewed") | {
    "rate": "--model poisson for counts, or --model exponential for times"
}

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
        fit = fit_from(options, needs="mean" if about == "mean" else None)
        return fit, at_new_rows(fit, options).posterior(_parameter_of_pick(fit, about) if fit.choice else about)
    grows = options["loss"] not in (None, "constant")
    fit = fit_from(options, needs="total" if m is not None else "mean" if grows else None)
    asked = at_new_rows(fit, options)
    return fit, asked.predict() if m is None else asked.predict_total(m)


def _parameter_of_pick(fit: "pre.Fit", about: str) -> str:
    """The user did not name the family, so need not know what it calls its mean, or which family has the rest."""
    known = fit._populations.middle().parameters()
    if about in known:
        return about
    if about == "mean":
        return "rate"
    way_out = f" For the {about}, give {WAYS_OUT[about]}." if about in WAYS_OUT else ""
    raise pre.InputError(
        f"These data call for {fit.model_name}, which has no {about}. With it, --about takes: "
        f"{listed(dict.fromkeys(['next', 'mean', *known]))}.{way_out}"
    )
