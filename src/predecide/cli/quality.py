"""What `life` is asked besides lifetimes: the age of replacement, and the shelf life."""

from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.fitting import fit_and_asked, fit_from
from predecide.cli.options import NUMBER, PLAUSIBLE, named_values, option_group, refuse_options
from predecide.cli.output import show
from predecide.cli.specification import limits_from

quality_options = option_group(
    click.option("--planned-cost", type=PLAUSIBLE, help="Find the age of replacement: the cost of a planned one."),
    click.option("--failure-cost", type=PLAUSIBLE, help="And the whole cost of a failure."),
    click.option("--formula", help='A regression, such as "assay ~ month", in place of COLUMN.'),
    click.option("--new", metavar="FILE", help="With --formula and costs: the rows to answer for."),
    click.option("--content", type=NUMBER, help="For a shelf life: bound this share of units, not their mean."),
    click.option("--given", multiple=True, metavar="COL=X", help="For a shelf life: another predictor. Repeatable."),
)


def asks_about_costs(options: Mapping[str, Any]) -> bool:
    if (options["planned_cost"] is None) != (options["failure_cost"] is None):
        raise pre.InputError("The age of replacement needs both --planned-cost and --failure-cost.")
    return options["planned_cost"] is not None


def show_replacement(fit: "pre.Fit", asked: "pre.Fit", options: Mapping[str, Any]) -> None:
    show(pre.replacement(asked, planned=options["planned_cost"], failure=options["failure_cost"]), options, fit)


def show_by_formula(level: float, options: Mapping[str, Any]) -> None:
    if asks_about_costs(options):
        refuse_options(options, ("lower", "content", "given"), "on the age of replacement")
        return show_replacement(*fit_and_asked({**options, "model": options["model"] or "weibull"}), options)
    if not (limits := limits_from(options)):
        raise pre.InputError("With --formula, give --lower or --upper for a shelf life, or costs for a replacement.")
    refuse_options(options, ["new"], "on a shelf life")
    regression = fit_from({**options, "upper": None})
    design = regression.design
    levels = {factor.columns[0] for factor in design.levels}
    given: dict[str, Any] = named_values("--given", options["given"], "heat=25", str, text_values=True)
    given = {name: value if name in levels else NUMBER(value) for name, value in given.items()}
    times = [name for name in design.formula.predictors if name not in (*levels, *given)]
    if len(times) != 1:
        raise pre.InputError("The formula must leave one numeric predictor as the time. Fix others with --given COL=X.")
    found = pre.shelf_life(regression, times[0], **limits, level=level, content=options["content"], given=given)
    return show(found, options, regression)
