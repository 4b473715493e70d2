"""`predecide compare`."""

import math
from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.arms import arm_named, control_summary_options, options_by_arm, refuse_control_summary, two_arms
from predecide.cli.fitting import fit_from, fit_options, model_and_summary
from predecide.cli.options import NUMBER, chosen, named_values, refuse_options
from predecide.cli.output import output_options, show
from predecide.cli.plain_fit import PLAIN, is_automatic, not_plain, plain_fit
from predecide.cli.stakes import Stakes, cost_options
from predecide.core.errors import InputError
from predecide.present import words

TREATED, CONTROL = "treated", "control"
FOR_EXPERIMENTS = ("level", "split", "shrink")
FOR_DECISIONS = ("margin", "loss", "fail_on")
FOR_THE_REST = ("about", "next", "pooled")


@click.command("compare")
@click.option("--arm", metavar="COL", help="With a file: the column that says which arm or group a row is in.")
@click.option("--better", required=True, type=click.Choice(["higher", "lower"]), help="Which way is good.")
@click.option("--control", metavar="ARM", help="The arm to measure the others against. Needed with --by or costs.")
@click.option("--level", type=NUMBER, help="With --control: the probability of the intervals.  [default: 0.95]")
@click.option("--split", multiple=True, metavar="ARM=SHARE", help="Each arm's planned share, unless they are equal.")
@click.option("--shrink", is_flag=True, default=None, help="With --by: also shrink the lifts across the tests.")
@click.option("--about", metavar="NAME", help="A parameter to compare in place of the long-run mean, such as sd.")
@click.option("--next", type=float, metavar="M", help="Compare the mean of the next M values, not the long run.")
@click.option("--pooled", is_flag=True, default=None, help="Normal arms share one variance.")
@click.option("--margin", type=NUMBER, help="With costs: by how much the other arm must be better.  [default: 0]")
@cost_options
@fit_options
@control_summary_options
@output_options
def command(better: str, **options: Any) -> None:
    """Which arm or group is best?

    It gives each arm's chance of being best. With --control it adds each arm's lift and expected loss, and with --by
    it does so for many tests at once. With --cost-if-wrong for each of two arms, it decides between them.
    Without a file the arms are two summaries, called treated and control.

    \b
    Examples:
      predecide compare --successes 18 --trials 40 --control-successes 11 --control-trials 42 --better higher
      predecide compare examples/fills.csv grams --model normal --arm line --better higher
      predecide compare examples/signups.csv signups --model binomial --trials visitors \\
          --by test --arm page --control old --better higher
    """
    if options["about"] is not None:
        refuse_options(options, ["next"], "with --about")
    if options["file"] is None:
        fit = _from_summaries(options)
        has_lift = fit.model_name != "Exponential" and not chosen(options, FOR_THE_REST)
        control: Any = CONTROL if has_lift or options["cost_if_wrong"] else None
    else:
        fit, control = _from_file(options), options["control"]
    if options["cost_if_wrong"]:
        refuse_options(options, FOR_EXPERIMENTS, "with --cost-if-wrong")
        return _decide(fit, two_arms(fit, control), better, options)
    refuse_options(options, FOR_DECISIONS, "without --cost-if-wrong")
    if control is None:
        refuse_options(options, FOR_EXPERIMENTS, "without --control")
        m = math.inf if options["next"] is None else options["next"]
        return show(pre.compare(fit, m, bool(options["pooled"]), about=options["about"], better=better), options, fit)
    refuse_options(options, FOR_THE_REST, "with --control, unless there are costs")
    shares = named_values("--split", options["split"], "ARM=SHARE, such as old=0.9", float)
    split = {arm_named(fit, name): share for name, share in shares.items()} or None
    settings = chosen(options, ("level", "shrink"))
    result = pre.experiments(fit, control=arm_named(fit, control), better=better, split=split, **settings)
    return show(result, options, fit)


def _from_file(options: Mapping[str, Any]) -> "pre.Fit":
    refuse_control_summary(options)
    if isinstance(options["column"], list):
        refuse_options(options, ["arm"], "with a column for each arm")
    elif options["arm"] is None:
        raise InputError("Name the column that says which arm a row is in, with --arm; or give a column for each arm.")
    if options["control"] is None and (options["by"] or options["cost_if_wrong"]):
        raise InputError("With --by or --cost-if-wrong, name the arm that is in use now with --control.")
    by_arm, m = {**options, "by": (*options["by"], *filter(None, [options["arm"]]))}, options["next"]
    wants_lifts = options["control"] is not None and not options["cost_if_wrong"]
    if wants_lifts or options["pooled"]:
        fit = plain_fit(by_arm)
        if is_automatic(options) and fit.model_name not in PLAIN:
            refusal = not_plain(fit, "lift" if wants_lifts else "common variance")
            raise InputError(f"{refusal}{' To rank the arms, leave out --control and --by.' * wants_lifts}")
        return fit
    if m not in (None, 1):
        return fit_from(by_arm, needs="total")
    needs_mean = (m is None and options["about"] in (None, "mean")) or options["loss"] not in (None, "constant")
    return fit_from(by_arm, needs="mean" if needs_mean else None)


def _from_summaries(options: Mapping[str, Any]) -> "pre.Fit":
    if len(by_arm := options_by_arm(options)) != 2:
        raise InputError(
            "Give FILE COLUMN --arm COL, or a summary of each of two arms, "
            "such as --successes 18 --trials 40 --control-successes 11 --control-trials 42."
        )
    (model, treated), (_, control) = map(model_and_summary, by_arm)
    for summary in (treated, control):  # a bad one is refused by itself, with no word of rows or groups
        model.from_summary(**summary)
    table = {"arm": [TREATED, CONTROL]} | {name: [treated[name], control[name]] for name in treated}
    fit: pre.Fit = model.from_summary(**{name: name for name in treated}, data=table, by="arm")
    return fit


def _decide(fit: "pre.Fit", arms: tuple[Any, Any], better: str, options: Mapping[str, Any]) -> None:
    from predecide.analyses.comparison.contrasts import gain

    stakes = Stakes.of(options, *map(words.label, arms))
    ahead, behind = arms if better == "higher" else reversed(arms)
    quantity = gain(fit, ahead, behind, pooled=bool(options["pooled"]), about=options["about"], m=options["next"])
    stakes.settle(quantity, options["margin"] or 0, options, fit)
