"""`predecide compare`."""

import re
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, cast

import click

import predecide as pre
from predecide.cli.arms import arm_labels, control_summary_options, options_by_arm, refuse_control_summary, two_arms
from predecide.cli.by_column import looked_up
from predecide.cli.fitting import (
    COLUMNS,
    ESTIMATE,
    POOLING,
    PRIOR,
    STATISTICS,
    fit_from,
    fit_options,
    model_and_summary,
)
from predecide.cli.options import NUMBER, NUMBER_OR_COLUMN, chosen, given, named_values, refuse_options, words_of
from predecide.cli.output import output_options, show
from predecide.cli.reading import data_from
from predecide.cli.stakes import Stakes, cost_options
from predecide.core import checks
from predecide.core.choices import Better
from predecide.core.errors import InputError, listed, unknown_name
from predecide.present import words

TREATED, CONTROL = "treated", "control"
FOR_EXPERIMENTS = ("level", "split", "shrink")
FOR_DECISIONS = ("margin", "loss", "fail_on")
METRIC_FORM = "NAME=COL[/PER],higher|lower[,before=COL]"
FOR_MODELS = ("model", "shape", "success", *PRIOR, *COLUMNS, *STATISTICS, *ESTIMATE, *POOLING)
FOR_THE_REST = ("about", "next", "pooled")


@click.command("compare")
@click.option("--arm", metavar="COL", help="With a file: the column that says which arm or group a row is in.")
@click.option("--better", type=words_of(Better), help="Which way is good. Needed without --metric.")
@click.option(
    "--metric",
    multiple=True,
    metavar=METRIC_FORM,
    help="In place of COLUMN, with a row for each unit: what to compare. Repeatable; the first decides.",
)
@click.option("--control", metavar="ARM", help="The arm to measure the others against. Needed with --by or costs.")
@click.option("--level", type=NUMBER, help="With --control: the probability of the intervals.  [default: 0.95]")
@click.option("--split", multiple=True, metavar="ARM=SHARE", help="Each arm's planned share, unless they are equal.")
@click.option("--shrink", is_flag=True, default=None, help="With --by: also shrink the lifts across the tests.")
@click.option("--about", metavar="NAME", help="A parameter to compare in place of the long-run mean, such as sd.")
@click.option("--next", type=float, metavar="M", help="Compare the mean of the next M values, not the long run.")
@click.option("--pooled", is_flag=True, default=None, help="Normal arms share one variance.")
@click.option(
    "--margin", type=NUMBER_OR_COLUMN, help="With costs: by how much the other arm must be better.  [default: 0]"
)
@cost_options
@fit_options
@control_summary_options
@output_options
def command(better: Better | None, **options: Any) -> None:
    """Which arm or group is best?

    It gives each arm's chance of being best. With --control it says ship, drop or go on, with each arm's lift and
    expected loss, and with --by it does so for many tests at once. --metric does that from a row for each unit.
    With --cost-if-wrong for each of two arms, it decides between them.
    Without a file the arms are two summaries, called treated and control.

    \b
    Examples:
      predecide compare --successes 18 --trials 40 --control-successes 11 --control-trials 42 --better higher
      predecide compare examples/fills.csv grams --model normal --arm line --better higher
      predecide compare examples/signups.csv signups --model binomial --trials visitors \\
          --by test --arm page --control old --better higher
      predecide compare examples/shoppers.csv --arm page --control old \\
          --metric revenue=spend,higher,before=earlier --metric returns=returned/items,lower
    """
    if options["metric"]:
        return show(_from_units({**options, "better": better}), options)
    if better is None:
        raise InputError("Say which way is good: --better higher or --better lower.")
    if options["about"] is not None:
        refuse_options(options, ["next"], "with --about")
    if options["file"] is None:
        fit = _from_summaries(options)
        control: Any = CONTROL if options["cost_if_wrong"] or not chosen(options, FOR_THE_REST) else None
    else:
        fit, control = _from_file(options), options["control"]
    if options["cost_if_wrong"]:
        refuse_options(options, FOR_EXPERIMENTS, "with --cost-if-wrong")
        return _decide(fit, two_arms(fit, control), better, options)
    refuse_options(options, FOR_DECISIONS, "without --cost-if-wrong")
    if control is None:
        refuse_options(options, FOR_EXPERIMENTS, "without --control")
        settings = given({"m": options["next"], "pooled": options["pooled"], "about": options["about"]})
        return show(pre.compare(fit, better=better, **settings), options, fit)
    refuse_options(options, FOR_THE_REST, "with --control, unless there are costs")
    return show(pre.experiments(fit, better=better, **_design(arm_labels(fit), control, options)), options, fit)


def _design(arms: Mapping[str, Any], control: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that both forms of `experiments` take. `arms` has the arms' labels by how they are typed."""
    shares = named_values("--split", options["split"], "ARM=SHARE, such as old=0.9", float)
    for name in (name for name in (control, *shares) if name not in arms):
        raise unknown_name("arm", name, arms)
    split = {arms[name]: share for name, share in shares.items()} or None
    return {"control": arms[control], "split": split, **chosen(options, ("level", "shrink"))}


def _from_units(options: Mapping[str, Any]) -> "pre.Experiments":
    from predecide.analyses.comparison.contenders import of_units
    from predecide.analyses.comparison.experiments import judged
    from predecide.data.tables import column_names

    if options["file"] is None or options["arm"] is None or options["column"] is not None:
        raise InputError("--metric names the columns, so give just FILE and --arm COL beside it.")
    refuse_control_summary(options)
    refuse_options(options, ("better", "cost_if_wrong", *FOR_DECISIONS, *FOR_THE_REST, *FOR_MODELS), "with --metric")
    data, form = data_from(options), f"{METRIC_FORM}, such as revenue=spend,higher"
    metrics = named_values("--metric", options["metric"], form, partial(_metric, column_names(data)), text_values=True)
    found = of_units(data, options["arm"], metrics, options["by"] or None)
    arms = {words.label(key[-1]): key[-1] for key in found.groups.keys if key[-1] is not None}
    return judged(found, better=None, **_design(arms, options["control"] or _usual_control(arms), options))


def _metric(columns: Collection[str], text: str) -> "pre.Metric":
    """A column's own name may hold a comma or a slash."""
    if not (found := re.fullmatch(r"(.+?)\s*,\s*(higher|lower)(?:\s*,\s*before\s*=\s*(.+))?", text)):
        raise ValueError
    quotient, better, before = found.groups()
    parts = [(quotient[:at].strip(), quotient[at + 1 :].strip()) for at, mark in enumerate(quotient) if mark == "/"]
    known = [pair for pair in parts if all(name in columns for name in pair)]
    column, per = (quotient, None) if quotient in columns or not parts else (known or parts)[0]
    return pre.Metric(column, better=cast(Better, better), per=per, before=before)


def _usual_control(arms: Collection[str]) -> str:
    for name in (name for name in arms if name.casefold() == CONTROL):
        return name
    raise InputError(f"Name the arm that is in use now with --control. The arms are: {listed(arms)}.")


def _from_file(options: Mapping[str, Any]) -> Any:
    refuse_control_summary(options)
    if isinstance(options["column"], list):
        refuse_options(options, ["arm"], "with a column for each arm")
    elif options["arm"] is None:
        raise InputError("Name the column that says which arm a row is in, with --arm; or give a column for each arm.")
    if options["control"] is None and (options["by"] or options["cost_if_wrong"]):
        raise InputError("With --by or --cost-if-wrong, name the arm that is in use now with --control.")
    return fit_from({**options, "by": (*options["by"], *filter(None, [options["arm"]]))})


def _from_summaries(options: Mapping[str, Any]) -> Any:
    if len(by_arm := options_by_arm(options)) != 2:
        raise InputError(
            "Give FILE COLUMN --arm COL, or a summary of each of two arms, "
            "such as --successes 18 --trials 40 --control-successes 11 --control-trials 42."
        )
    (model, treated), (_, control) = map(model_and_summary, by_arm)
    for summary in (treated, control):  # a bad one is refused by itself, with no word of rows or groups
        model.from_summary(**summary)
    table = {"arm": [TREATED, CONTROL]} | {name: [treated[name], control[name]] for name in treated}
    return model.from_summary(**{name: name for name in treated}, data=table, by="arm")


def _decide(fit: "pre.Fit", arms: tuple[Any, Any], better: Better, options: Mapping[str, Any]) -> None:
    from predecide.analyses.comparison.contrasts import gain

    stakes = Stakes.of(options, *map(words.label, arms))
    ahead, behind = arms if better == "higher" else reversed(arms)
    quantity = gain(fit, ahead, behind, pooled=bool(options["pooled"]), about=options["about"], m=options["next"])
    margin = looked_up("--margin", options["margin"] or 0, quantity, options, checks.finite)
    stakes.settle(quantity, margin, options, fit)
