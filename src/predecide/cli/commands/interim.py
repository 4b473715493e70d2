"""`predecide interim`."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import click

import predecide as pre
from predecide.cli.arms import control_summary_options, options_by_arm, refuse_control_summary, two_arms
from predecide.cli.fitting import AUTO, fit_options, model_and_columns, model_and_summary
from predecide.cli.options import chosen, refuse_options
from predecide.cli.output import output_options, show
from predecide.cli.trials import (
    CONTROL_PRIOR,
    HISTORY,
    RULE,
    control_prior,
    control_prior_options,
    known_sd_option,
    rule_options,
    with_known_sd,
    with_prior,
)
from predecide.core.errors import InputError
from predecide.present import words


@click.command("interim")
@click.option(
    "--future", type=float, multiple=True, required=True, help="Observations or exposure to come. Repeatable."
)
@click.option("--future-control", type=float, help="Those of the control arm, if they are not as many.")
@click.option("--about", metavar="PARAMETER|next", help="By default the mean, or for counts the rate.")
@rule_options
@click.option("--arm", metavar="COL", help="For two arms in a file: the column that says which a row is in.")
@click.option("--control", metavar="ARM", help="With --arm: the control. The claim is about the other less this one.")
@click.option("--as-ratio", is_flag=True, default=None, help="The claim is about treated over control.")
@click.option("--pooled", is_flag=True, default=None, help="Normal arms share one sd; a prior is on their difference.")
@known_sd_option
@click.option("--at-risk", type=float, help="For the exponential model: censored units that are still running.")
@click.option("--control-at-risk", type=float, help="Those of the control arm, if they are not as many.")
@click.option("--follow-up", type=float, help="For lifetimes: the longest that each will be watched.")
@click.option("--seed", type=click.IntRange(0), help="For the cases that are simulated.")
@fit_options
@control_summary_options
@control_prior_options
@output_options
def command(future: Sequence[float], **options: Any) -> None:
    """Is it worth going on?

    It gives the chance that the study will be able to make its claim, once the rest of the data are in. With --above
    and --below together the claim is an interval. With --futility or --efficacy it also says whether to stop.

    \b
    Examples:
      predecide interim --successes 16 --trials 23 --future 17 --above 0.6 --probability 0.9
      predecide interim --successes 20 --trials 50 --control-successes 14 --control-trials 50 \\
          --future 200 --above 0 --alpha 0.025
      predecide interim examples/fills.csv grams --model normal --by line --future 30 \\
          --about sd --below 3 --alpha 0.05
    """
    fit = _fit(options)
    settings = chosen(options, (*RULE, "future_control", "at_risk", "follow_up"))
    if options["control_at_risk"] is not None:
        settings["at_risk"] = options["at_risk"] or 0, options["control_at_risk"]
    sizes = future[0] if len(future) == 1 else [[size] for size in future] if fit.groups else future
    show(pre.interim(fit, future=sizes, about=options["about"], rng=options["seed"], **settings), options, fit)


def _fit(options: Mapping[str, Any]) -> Any:
    from predecide.analyses.comparison.arms import one_arm
    from predecide.analyses.trials.families import in_one_family

    if options["file"] is None:
        described = [model_and_summary(_sd_filled_in(summary)) for summary in options_by_arm(options)]
        arms = [_model(model, options).from_summary(**statistics) for model, statistics in described]
        model, labels = described[0][0], ("treated", "control")
    else:
        refuse_control_summary(options)
        if (options["arm"] is None) != (options["control"] is None):
            raise InputError("Two arms need both --arm, the column, and --control, the control arm's label in it.")
        by = (*options["by"], options["arm"]) if options["arm"] else options["by"]
        model, whole = _from_file({**options, "by": by})
        keys = two_arms(whole, options["control"]) if options["arm"] else ("", "")
        arms = [one_arm(whole, key) for key in keys] if options["arm"] else [whole]
        # The options below act on one family, so take now the one that `pre.interim` would.
        arms, labels = in_one_family(arms, options["about"]), (words.label(keys[0]), words.label(keys[1]))
    if len(arms) == 1:
        refuse_options(options, ["pooled", "as_ratio", "control_at_risk", *CONTROL_PRIOR], "with one arm")
    if options["pooled"]:
        refuse_options(options, ["as_ratio", *CONTROL_PRIOR, *HISTORY], "with --pooled")
    if (own := control_prior(options, arms[-1].model_name.lower(), is_only_arm=len(arms) == 1)) is not None:
        if not hasattr(arms[-1].model, "prior"):
            raise InputError(f"{arms[-1].model_name} takes no prior. Name a --model that does, such as binomial.")
        arms[-1] = with_prior(arms[-1].model, own).fitted(arms[-1].sample)
    if len(arms) == 1:
        return arms[0]
    prior = getattr(model, "prior", None) if options["pooled"] else None
    if options["as_ratio"]:
        contrast = pre.ratio(arms[0], arms[1])
    else:
        contrast = pre.difference(arms[0], arms[1], pooled=bool(options["pooled"]), prior=prior)
    contrast.labels = labels
    return contrast


def _from_file(options: Mapping[str, Any]) -> "tuple[Any, pre.Fit]":
    """The model as the user described it, and the fit."""
    if options["model"] in (None, AUTO):  # a known sd says that the values are normal
        options = {**options, "model": AUTO if options["known_sd"] is None else "normal"}
    model, columns = model_and_columns(options)
    return model, _model(model, options).fit(**columns)


def _sd_filled_in(summary: Mapping[str, Any]) -> Mapping[str, Any]:
    """A known sd makes the sample's needless."""
    return {**summary, "sd": summary["known_sd"]} if summary["sd"] is None and summary["n"] is not None else summary


def _model(model: Any, options: Mapping[str, Any]) -> Any:
    is_pooled = options["pooled"] and isinstance(model, pre.Normal)
    return with_known_sd(dataclasses.replace(model, prior=None) if is_pooled else model, options["known_sd"])
