"""`predecide compare`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import fit_from, fit_options
from predecide.cli.options import given, refuse_unused
from predecide.cli.output import output_options, show
from predecide.cli.stakes import Stakes, cost_options
from predecide.core.errors import InputError, listed, unknown_name
from predecide.present import words

FOR_EXPERIMENTS = ("level", "split", "shrink")
FOR_DECISIONS = ("margin", "loss", "fail_on")
FOR_THE_REST = ("about", "next", "pooled")


@click.command("compare")
@click.option("--arm", required=True, metavar="COL", help="The column that says which arm or group a row is in.")
@click.option("--better", required=True, type=click.Choice(["higher", "lower"]), help="Which way is good.")
@click.option("--control", metavar="ARM", help="The arm to measure the others against. Needed with --by or costs.")
@click.option("--level", type=float, help="With --control: the probability of the intervals.  [default: 0.95]")
@click.option("--split", multiple=True, metavar="ARM=SHARE", help="Each arm's planned share, unless they are equal.")
@click.option("--shrink", is_flag=True, default=None, help="With --by: also shrink the lifts across the tests.")
@click.option("--about", metavar="NAME", help="A parameter to compare in place of the long-run mean, such as sd.")
@click.option("--next", type=float, metavar="M", help="Compare the mean of the next M values, not the long run.")
@click.option("--pooled", is_flag=True, default=None, help="Normal arms share one variance.")
@click.option("--margin", type=float, help="With costs: by how much the other arm must be better.  [default: 0]")
@cost_options
@fit_options
@output_options
def command(arm: str, better: str, control: str | None, **options: Any) -> None:
    """Which arm or group is best?

    It gives each arm's chance of being best. With --control it adds each arm's lift and expected loss, and with --by
    it does so for many tests at once. With --cost-if-wrong for each of two arms, it decides between them.

    \b
    Examples:
      predecide compare examples/fills.csv grams --model normal --arm line --better higher
      predecide compare examples/signups.csv signups --model binomial --trials visitors \\
          --by test --arm page --control old --better higher
    """
    if options["file"] is None:
        raise InputError("compare needs FILE COLUMN. For totals, give a file with a row for each arm and --trials.")
    if control is None and (options["by"] or options["cost_if_wrong"]):
        raise InputError("With --by or --cost-if-wrong, name the arm that is in use now with --control.")
    if options["about"] is not None:
        refuse_unused({"next": options["next"]}, "with --about")
    fit = fit_from({**options, "by": (*options["by"], arm)})
    if options["cost_if_wrong"]:
        _refuse(options, FOR_EXPERIMENTS, "with --cost-if-wrong")
        _decide(fit, _arm_named(fit, control), better, options)
        return
    _refuse(options, FOR_DECISIONS, "without --cost-if-wrong")
    if control is None:
        _refuse(options, FOR_EXPERIMENTS, "without --control")
        m = math.inf if options["next"] is None else options["next"]
        show(pre.compare(fit, m, bool(options["pooled"]), about=options["about"], better=better), options, fit)
        return
    _refuse(options, FOR_THE_REST, "with --control, unless there are costs")
    settings = given({"level": options["level"], "shrink": options["shrink"], "split": _split(fit, options["split"])})
    show(pre.experiments(fit, control=_arm_named(fit, control), better=better, **settings), options, fit)


def _refuse(options: Mapping[str, Any], names: Sequence[str], why: str) -> None:
    refuse_unused({name: options[name] for name in names}, why)


def _arms(fit: "pre.Fit") -> dict[str, Any]:
    """The arms' labels, by how they are typed."""
    labels = (key[-1] if isinstance(key, tuple) else key for key in fit.groups or ())
    return {words.label(label): label for label in labels if label is not None}


def _arm_named(fit: "pre.Fit", text: str | None) -> Any:
    if text not in (arms := _arms(fit)):
        raise unknown_name("arm", text, arms)
    return arms[text]


def _split(fit: "pre.Fit", entries: Sequence[str]) -> dict[Any, float] | None:
    shares = {}
    for name, equals, share in (entry.rpartition("=") for entry in entries):
        try:
            number = float(share if equals else "")
        except ValueError:
            raise InputError(f'--split takes ARM=SHARE, such as old=0.9, but got "{name}{equals}{share}".') from None
        shares[_arm_named(fit, name)] = number
    return shares or None


def _decide(fit: "pre.Fit", control: Any, better: str, options: Mapping[str, Any]) -> None:
    from predecide.analyses.comparison.contrasts import gain

    others = [label for label in _arms(fit).values() if label != control]
    if len(others) != 1:
        raise InputError(f"Costs decide between two arms, but there are: {listed(_arms(fit))}. Pick two with --where.")
    stakes = Stakes.of(options, words.label(others[0]), words.label(control))
    ahead, behind = (others[0], control) if better == "higher" else (control, others[0])
    quantity = gain(fit, ahead, behind, pooled=bool(options["pooled"]), about=options["about"], m=options["next"])
    stakes.settle(quantity, options["margin"] or 0, options, fit)
