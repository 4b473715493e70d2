"""`predecide plan`."""

from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import PRIOR, prior_options
from predecide.cli.options import NUMBER, chosen, refuse_options, words_of
from predecide.cli.output import output_options, show
from predecide.cli.trials import (
    HISTORY,
    control_prior,
    history_options,
    known_sd_option,
    planned_model,
    verdict_cost_options,
    verdict_loss,
    with_prior,
)
from predecide.core.choices import Risk

LAYOUT = ("arms", "ratio", "dropout")
FOR_A_TEST = ("effect", "margin", "baseline", "sd", "alpha", "power", "sides")
FOR_A_DECISION = ("threshold", "fixed_cost", "impasse_cost", "risk")
FOR_COSTS = (*FOR_A_DECISION, "cost", "cost_if_wrong", "loss", "size", *PRIOR, *HISTORY)
FOR_A_LOT = ("good", "bad", "producer_risk", "consumer_risk", "lot_size")
MODELS = ("binomial", "poisson", "normal", "exponential")


@click.command("plan")
@click.option("--model", type=click.Choice(MODELS, case_sensitive=False), help="For a test or a decision.")
@click.option("--arms", type=click.IntRange(1, 2), help="1, or 2 for a treated arm and a control.")
@click.option("--ratio", type=float, help="The treated size over the control size.  [default: 1]")
@click.option("--dropout", type=NUMBER, help="The share of recruits who will give no data.  [default: 0]")
@click.option("--effect", type=NUMBER, help="For a test: the truth less the null value, or treated less control.")
@click.option("--margin", type=NUMBER, help="For non-inferiority: the null value of treated less control.")
@click.option("--baseline", type=NUMBER, help="For a test of counts: the control rate, or the null rate.")
@click.option("--sd", type=NUMBER, help="For a t test: a guess at the sd. --known-sd gives a z test.")
@click.option("--alpha", type=NUMBER, help="For a test: its level.  [default: 0.05]")
@click.option("--power", type=NUMBER, help="For a test: the chance wanted of detecting the effect.  [default: 0.8]")
@click.option("--sides", type=click.IntRange(1, 2), help="For a test: one-sided or two.  [default: 1]")
@click.option("--threshold", type=NUMBER, help="For a decision: the line between the two verdicts.  [default: 0]")
@verdict_cost_options
@click.option("--fixed-cost", type=float, help="For a decision: what running the study at all costs.")
@click.option("--impasse-cost", type=float, help="For a decision: what ending with no verdict costs.")
@click.option("--risk", type=words_of(Risk), help="Over the results.  [default: average]")
@click.option("--size", type=float, multiple=True, help="For a decision: price just this size. Repeatable.")
@known_sd_option
@prior_options
@history_options
@click.option("--good", type=NUMBER, help="For a lot: the fraction defective of one that should pass.")
@click.option("--bad", type=NUMBER, help="For a lot: that of one that should not.")
@click.option("--producer-risk", type=NUMBER, help="The chance of rejecting a good lot.  [default: 0.05]")
@click.option("--consumer-risk", type=NUMBER, help="The chance of accepting a bad lot.  [default: 0.1]")
@click.option("--lot-size", type=float, help="The units in a lot, if the sample is a fair share of them.")
@output_options
def command(**options: Any) -> None:
    """How large a study?

    With --effect, the least size at which a test has the power wanted. With a prior and costs, the size at which
    sampling and a wrong decision cost least together. With two arms the prior is on treated less control.
    For the exponential model, --effect and --margin are hazard ratios. With --good and --bad, the smallest sample
    on which to accept or reject a lot.

    \b
    Examples:
      predecide plan --model binomial --arms 2 --baseline 0.3 --effect 0.15 --alpha 0.025
      predecide plan --good 1% --bad 6%
      predecide plan --model normal --known-sd 10 --prior-mean 1 --prior-n 4 --arms 1 --loss linear \\
          --cost 2 --cost-if-wrong above=1000 --cost-if-wrong below=1000
    """
    if chosen(options, FOR_A_LOT):
        if options["good"] is None or options["bad"] is None:
            raise pre.InputError("A plan for a lot needs both --good and --bad, two fractions defective.")
        refuse_options(options, (*LAYOUT, *FOR_A_TEST, *FOR_COSTS, "model", "known_sd"), "with --good and --bad")
        show(pre.acceptance_plan(**chosen(options, FOR_A_LOT)), options)
        return
    if options["model"] is None or options["arms"] is None:
        raise pre.InputError("Give --model and --arms to size a study, or --good and --bad to sample a lot.")
    if options["effect"] is not None:
        refuse_options(options, FOR_COSTS, "with --effect, which sizes a test")
        model = planned_model(options, needs_sd=options["sd"] is None)
        show(pre.sample_size_for_test(model, **chosen(options, (*LAYOUT, *FOR_A_TEST))), options)
        return
    if (loss := verdict_loss(options)) is None:
        raise pre.InputError("Give --effect to size a test, or --cost and --cost-if-wrong to size a decision.")
    model = planned_model(options)
    if options["arms"] == 2:
        refuse_options(options, HISTORY, "with --arms 2, where the prior is on treated less control")
    model = with_prior(model, control_prior(options, options["model"], is_only_arm=True))
    refuse_options(options, FOR_A_TEST, "without --effect")
    if options["prior_mean"] is None and options["history"] is None:
        raise pre.InputError("Sizing a decision needs a prior: give --prior-mean and --prior-n, or --history.")
    settings = chosen(options, (*LAYOUT, *FOR_A_DECISION, "cost"))
    show(pre.sample_size(model, loss=loss, sizes=options["size"] or None, **settings), options)
