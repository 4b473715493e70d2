"""The options that `interim`, `boundaries` and `plan` share."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import PRIOR, SUMMARIES, model_from, prior_from
from predecide.cli.options import (
    NUMBER,
    PLAUSIBLE,
    chosen,
    given,
    only_with,
    option_group,
    refuse_options,
    refuse_unused,
)
from predecide.cli.stakes import LOSSES, costs_from, loss_from, loss_option

RULE = ("above", "below", "probability", "alpha", "futility", "efficacy", "names")
CONTROL_PRIOR = ("control_prior_mean", "control_prior_n")
HISTORY = ("history", "history_columns", "history_between_sd", "robust")


def _listed(ctx: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",")]


rule_options = option_group(
    click.option("--above", type=NUMBER, help="The study is to show that the quantity is above this."),
    click.option("--below", type=NUMBER, help="Or that it is below this."),
    click.option("--probability", type=NUMBER, help="The posterior probability that the claim must reach at the end."),
    click.option("--alpha", type=NUMBER, help="Or the level of a one-sided test at the end."),
    click.option("--futility", type=NUMBER, help="Give up when the chance of success is below this."),
    click.option("--efficacy", type=NUMBER, help="Declare success when that chance is above this."),
    click.option("--names", metavar="TREATED,CONTROL", callback=_listed, help="What to call the arms."),
)
history_options = option_group(
    click.option("--history", metavar="FILE", help="Past arms, one a row, to pool into the control's (or only) prior."),
    click.option(
        "--history-columns",
        metavar="COL,COL,...",
        callback=_listed,
        help="Its columns: the study, then successes,trials or events,exposure or n,mean,sd.",
    ),
    click.option("--history-between-sd", type=NUMBER, help="The scale of the prior on the sd between those studies."),
    click.option("--robust", type=NUMBER, help="The weight of a vague part in that prior, such as 0.2.  [default: 0]"),
)
control_prior_options = option_group(
    click.option("--control-prior-mean", type=PLAUSIBLE, help="The control arm's own, in place of --prior-mean."),
    click.option("--control-prior-n", type=PLAUSIBLE, help="And its own --prior-n."),
    history_options,
)
known_sd_option = click.option("--known-sd", type=NUMBER, help="For the normal model: the sd, if it is known.")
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


def with_prior(model: Any, prior: Any) -> Any:
    return model if prior is None else dataclasses.replace(model, prior=prior)


def control_prior(options: Mapping[str, Any], family: str, *, is_only_arm: bool) -> Any:
    """The prior that the options of `control_prior_options` describe, if any was given."""
    only_with(options, "history", HISTORY)
    if options["history"] is None:
        return prior_from(options, CONTROL_PRIOR)
    refuse_options(options, PRIOR if is_only_arm else CONTROL_PRIOR, "with --history, which gives that prior")
    if family not in SUMMARIES:
        raise pre.InputError(f"--history is for --model {', '.join(SUMMARIES)}, but the model is {family}.")
    study, *columns = options["history_columns"] or [None]
    if len(columns) != len(SUMMARIES[family]):
        wanted = ",".join(("study", *SUMMARIES[family]))
        raise pre.InputError(f"--history needs --history-columns, the file's names for: {wanted}.")
    model = with_known_sd(model_from(family, {}), options["known_sd"])
    pooling = given({"pool": True, "between_sd": options["history_between_sd"]})
    past = model.from_summary(*columns, data=options["history"], by=study, **pooling)
    return past.as_prior(**chosen(options, ["robust"]))


def planned_model(options: Mapping[str, Any], *, needs_sd: bool = True) -> Any:
    """The unfitted model that --model, --known-sd and the prior's options describe."""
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
