"""The options that `interim`, `boundaries` and `plan` share."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import model_from, prior_options
from predecide.cli.options import NUMBER, option_group, refuse_unused
from predecide.cli.stakes import LOSSES, costs_from, loss_from, loss_option

CLAIM = ("above", "below", "probability", "alpha")

claim_options = option_group(
    click.option("--above", type=NUMBER, help="The study is to show that the quantity is above this."),
    click.option("--below", type=NUMBER, help="Or that it is below this."),
    click.option("--probability", type=NUMBER, help="The posterior probability that the claim must reach at the end."),
    click.option("--alpha", type=NUMBER, help="Or the level of a one-sided test at the end."),
)
known_sd_option = click.option("--known-sd", type=NUMBER, help="For the normal model: the sd, if it is known.")
planned_model_options = option_group(
    click.option("--model", required=True, type=click.Choice(["binomial", "poisson", "normal"], case_sensitive=False)),
    known_sd_option,
    prior_options,
)
verdict_cost_options = option_group(
    click.option("--cost", type=float, help="What each unit in the study costs."),
    click.option(
        "--cost-if-wrong", multiple=True, metavar="above|below=COST", help="What each verdict costs if it is wrong."
    ),
    loss_option("the error"),
)


def with_known_sd(model: Any, sd: float | None) -> Any:
    if not isinstance(model, pre.Normal):
        refuse_unused({"known_sd": sd}, "unless the model is normal")
    return model if sd is None else dataclasses.replace(model, sd=sd)


def planned_model(options: Mapping[str, Any], *, needs_sd: bool = True) -> Any:
    """The unfitted model that the options of `planned_model_options` describe."""
    if needs_sd and options["model"] == "normal" and options["known_sd"] is None:
        raise pre.InputError("The normal model needs --known-sd, the sd of single values. Give your best guess.")
    return with_known_sd(model_from(options["model"], options), options["known_sd"])


def verdict_loss(options: Mapping[str, Any]) -> "pre.losses.Loss | None":
    """The loss that the options of `verdict_cost_options` describe, if any was given."""
    if not options["cost_if_wrong"] and options["loss"] is None and options["cost"] is None:
        return None
    if options["cost"] is None:
        raise pre.InputError("Say what each unit in the study costs with --cost, in the units of --cost-if-wrong.")
    return loss_from(options["loss"] or LOSSES[0], *costs_from(options["cost_if_wrong"], ["above", "below"]))
