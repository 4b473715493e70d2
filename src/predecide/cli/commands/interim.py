"""`predecide interim`."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import STATISTICS, fit_options, model_and_columns, model_and_summary
from predecide.cli.options import flag_name, given, option_group, refuse_unused
from predecide.cli.output import output_options, show
from predecide.cli.trials import CLAIM, claim_options, known_sd_option, with_known_sd
from predecide.core.errors import InputError, listed, unknown_name
from predecide.present import words

control_summary_options = option_group(
    *(
        click.option(flag_name(f"control_{name}"), type=float, help=f"Without a file: the control arm's --{name}.")
        for name in STATISTICS
    )
)


@click.command("interim")
@click.option(
    "--future", type=float, multiple=True, required=True, help="Observations or exposure to come. Repeatable."
)
@click.option("--future-control", type=float, help="Those of the control arm, if they are not as many.")
@click.option("--about", metavar="mean|rate|sd|variance|next", help="By default the mean, or for counts the rate.")
@claim_options
@click.option("--arm", metavar="COL", help="For two arms in a file: the column that says which a row is in.")
@click.option("--control", metavar="ARM", help="With --arm: the control. The claim is about the other less this one.")
@click.option("--pooled", is_flag=True, default=None, help="Normal arms share one sd; a prior is on their difference.")
@known_sd_option
@click.option("--at-risk", type=float, help="For the exponential model: censored units that are still running.")
@click.option("--follow-up", type=float, help="For the exponential model: the longest that each will be watched.")
@click.option("--seed", type=click.IntRange(0), help="For the few cases that are simulated.")
@fit_options
@control_summary_options
@output_options
def command(future: Sequence[float], **options: Any) -> None:
    """Is it worth going on?

    It gives the chance that the study will be able to make its claim, once the rest of the data are in.

    \b
    Examples:
      predecide interim --successes 16 --trials 23 --future 17 --above 0.6 --probability 0.9
      predecide interim --successes 20 --trials 50 --control-successes 14 --control-trials 50 \\
          --future 200 --above 0 --alpha 0.025
      predecide interim examples/fills.csv grams --model normal --by line --future 30 \\
          --about sd --below 3 --alpha 0.05
    """
    fit = _fit(options)
    settings = {name: options[name] for name in (*CLAIM, "future_control", "at_risk", "follow_up")}
    sizes = future[0] if len(future) == 1 else [[size] for size in future] if fit.groups else future
    show(
        pre.interim(fit, future=sizes, quantity=options["about"], rng=options["seed"], **given(settings)), options, fit
    )


def _fit(options: Mapping[str, Any]) -> "pre.Fit":
    control = {name: options[f"control_{name}"] for name in STATISTICS}
    if options["file"] is None:
        refuse_unused({name: options[name] for name in ("arm", "control")}, "without a file")
        summaries = [options, {**options, **control}] if given(control) else [options]
        wanted = given({name: options[name] for name in STATISTICS}).keys()
        if given(control) and given(control).keys() != wanted:
            raise InputError(
                f"The control arm needs {listed(flag_name(f'control_{name}') for name in wanted)}, no more."
            )
        described = [model_and_summary(_sd_filled_in(summary)) for summary in summaries]
        arms = [_model(model, options).from_summary(**statistics) for model, statistics in described]
        model = described[0][0]
    else:
        refuse_unused({f"control_{name}": value for name, value in control.items()}, "with a file; use --arm")
        if (options["arm"] is None) != (options["control"] is None):
            raise InputError("Two arms need both --arm, the column, and --control, the control arm's label in it.")
        by = (*options["by"], options["arm"]) if options["arm"] else options["by"]
        model, columns = model_and_columns({**options, "by": by})
        whole = _model(model, options).fit(**columns)
        arms = _two_arms(whole, options["control"]) if options["arm"] else [whole]
    if len(arms) == 1:
        refuse_unused({"pooled": options["pooled"]}, "with one arm")
        only: pre.Fit = arms[0]
        return only
    prior = getattr(model, "prior", None) if options["pooled"] else None
    contrast = pre.difference(arms[0], arms[1], pooled=bool(options["pooled"]), prior=prior)
    contrast.labels = "treated", "control"
    return contrast


def _sd_filled_in(summary: Mapping[str, Any]) -> Mapping[str, Any]:
    """A known sd makes the sample's needless."""
    return {**summary, "sd": summary["known_sd"]} if summary["sd"] is None and summary["n"] is not None else summary


def _model(model: Any, options: Mapping[str, Any]) -> Any:
    is_pooled = options["pooled"] and isinstance(model, pre.Normal)
    return with_known_sd(dataclasses.replace(model, prior=None) if is_pooled else model, options["known_sd"])


def _two_arms(fit: "pre.Fit", control: str) -> list["pre.Fit"]:
    """The treated arm, then the control."""
    from predecide.analyses.comparison.arms import one_arm, tests_and_arms

    assert fit.grouping is not None
    labels = {words.label(label): label for label in tests_and_arms(fit.grouping)[2] if label is not None}
    if control not in labels:
        raise unknown_name("arm", control, labels)
    if len(labels) != 2:
        raise InputError(f"--arm needs two arms, but there are: {listed(labels)}. Pick two with --where.")
    return [one_arm(fit, labels[name]) for name in sorted(labels, key=control.__eq__)]
