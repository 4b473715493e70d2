"""The options that say what a question is about, and what errors cost."""

from typing import Any

import click

import predecide as pre
from predecide.cli.options import option_group, refuse_unused

LOSSES = ["constant", "linear", "quadratic", "multiplicative"]

quantity_options = option_group(
    click.option(
        "--about",
        required=True,
        metavar="mean|rate|sd|variance|next",
        help="A parameter of the model, or the next observation. They can differ widely, so there is no default.",
    ),
    click.option("--next", "m", type=float, metavar="M", help="With --about next: the total of the next M."),
)


def quantity_from(fit: "pre.Fit", about: str, m: float | None) -> "pre.Distribution":
    if about != "next":
        refuse_unused({"next": m}, f"with --about {about}")
        return fit.posterior(about)
    return fit.predict() if m is None else fit.predict_total(m)


def loss_from(name: str, over: Any, under: Any) -> "pre.losses.Loss":
    loss: pre.losses.Loss = getattr(pre.losses, name.capitalize())(over=over, under=under)
    return loss
