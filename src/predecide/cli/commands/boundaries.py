"""`predecide boundaries`."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import SUMMARIES, prior_from, prior_options
from predecide.cli.options import NUMBER, PLAUSIBLE, chosen, refuse_options
from predecide.cli.output import output_options, show
from predecide.cli.trials import (
    CONTROL_PRIOR,
    RULE,
    control_prior,
    control_prior_options,
    known_sd_option,
    planned_model,
    rule_options,
    verdict_cost_options,
    verdict_loss,
    with_prior,
)

EXPECTED, CONTROL_EXPECTED = ("expect_mean", "expect_n"), ("control_expect_mean", "control_expect_n")


@click.command("boundaries")
@click.option("--looks", required=True, metavar="N,N,...|FIRST..LAST", help="The (control arm's) size at each look.")
@click.option("--arms", type=click.IntRange(1, 2), default=1, help="2 for a treated arm and a control.  [default: 1]")
@click.option("--ratio", type=float, help="The treated size over the control size.  [default: 1]")
@rule_options
@click.option("--type-i-error", type=NUMBER, help="Or find the --probability that holds the type I error to this.")
@click.option("--control-rates", type=PLAUSIBLE, help="The true control rates over which that error is judged.")
@verdict_cost_options
@click.option("--truth", type=NUMBER, multiple=True, help="Print instead what the rule does at this value. Repeatable.")
@click.option("--control-truth", type=NUMBER, multiple=True, help="The control's: once, or once for each --truth.")
@click.option("--expect-mean", type=NUMBER, help="For the assurance: the rate or mean expected of the treated arm.")
@click.option("--expect-n", type=NUMBER, help="How many observations that expectation is worth.")
@click.option("--control-expect-mean", type=NUMBER, help="The same for the control arm.  [default: its prior]")
@click.option("--control-expect-n", type=NUMBER, help="How many observations that is worth.")
@click.option("--model", required=True, type=click.Choice(list(SUMMARIES), case_sensitive=False))
@known_sd_option
@prior_options
@control_prior_options
@output_options
def command(looks: str, truth: Sequence[float], **options: Any) -> None:
    """When should a study stop?

    It prints a stopping table with its type I error. Stop by the chance of success (--futility, --efficacy), or by
    the least expected cost (--cost, --cost-if-wrong). With two arms the claim is about treated less control.

    \b
    Examples:
      predecide boundaries --model binomial --looks 15,30,45,60 --above 0.3 --probability 0.95 --futility 0.05
      predecide boundaries --model binomial --arms 2 --looks 30,60 --above 0 --type-i-error 0.025 \\
          --control-rates 0.2..0.4 --futility 0.1
      predecide boundaries --model binomial --looks 5..30 --above 0.4 --loss linear \\
          --cost 0.05 --cost-if-wrong above=300 --cost-if-wrong below=100
    """
    model, has_two_arms = planned_model(options), options["arms"] == 2
    if not has_two_arms:
        of_control = (*CONTROL_PRIOR, *CONTROL_EXPECTED, "control_truth", "control_rates", "ratio")
        refuse_options(options, of_control, "without --arms 2")
    prior = control_prior(options, options["model"], is_only_arm=not has_two_arms)
    rule = chosen(options, (*RULE, "cost", "ratio", "type_i_error", "control_rates"))
    models = (model, with_prior(model, prior)) if has_two_arms else with_prior(model, prior)
    design = pre.boundaries(models, _sizes(looks), loss=verdict_loss(options), **rule)
    if not truth:
        refuse_options(options, ["control_truth"], "without --truth")
        show(_with_assurance(design, options, prior or getattr(model, "prior", None)), options)
        return
    refuse_options(options, (*EXPECTED, *CONTROL_EXPECTED), "with --truth")
    if has_two_arms and len(options["control_truth"]) not in (1, len(truth)):
        raise pre.InputError("With two arms, --truth needs --control-truth: once, or once for each --truth.")
    show(design.operating(truth, options["control_truth"] or None), options)


def _with_assurance(design: "pre.Boundaries", options: Mapping[str, Any], prior: Any) -> "pre.Boundaries":
    if (expected := prior_from(options, EXPECTED)) is None:
        refuse_options(options, CONTROL_EXPECTED, "without --expect-mean")
        return design
    if options["arms"] == 1:
        return design.with_assurance(expected)
    if (control := prior_from(options, CONTROL_EXPECTED) or prior) is None:
        raise pre.InputError("The control arm has no prior, so give --control-expect-mean and --control-expect-n.")
    return design.with_assurance(expected, control)


def _sizes(text: str) -> Sequence[float]:
    first, dots, last = text.partition("..")
    try:
        return range(int(first), int(last) + 1) if dots else [float(size) for size in text.split(",")]
    except ValueError:
        raise pre.InputError(
            f'--looks takes sizes such as 20,40,60, or 10..36 for a look after each unit, but it is "{text}".'
        ) from None
