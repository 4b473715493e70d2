"""`predecide areas`."""

from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.options import NUMBER, chosen, only_with, option_group, refuse_options, words_of
from predecide.cli.output import output_options, show
from predecide.cli.reading import data_from, reading_options
from predecide.cli.stakes import costs_from, loss_from, loss_option
from predecide.core.choices import AreaMethod, AreaRule, AwardCut

DECIDING = ("if_above", "if_below", "loss", "rule")
AWARDING = ("unit_cost", "budget", "cut")

estimating_options = option_group(
    click.option("--estimate", metavar="COL", help="The direct estimates. A blank is an area without a sample."),
    click.option("--se", metavar="COL", help="Their standard errors, not their variances; 0 for a known area."),
    click.option("--n", metavar="COL", help="In place of --se, the sample sizes of proportions."),
    click.option("--area", metavar="COL", help="The names or codes of the areas."),
    click.option("--population", metavar="COL", help="Weights the awards, --total and the composite's overall mean."),
    click.option("--covariates", multiple=True, metavar="COL,...", help="Columns that predict the estimates."),
    click.option("--categorical", multiple=True, metavar="COL,...", help="Covariates whose numbers are categories."),
    click.option("--method", type=words_of(AreaMethod), default="hierarchical", show_default=True),
    click.option("--total", metavar="NUMBER|direct", help="What population × estimate must add up to."),
    click.option(
        "--auxiliary",
        multiple=True,
        metavar="COL[,SE]",
        help="For composite: a related estimate and the column of its standard errors, if it has any. Repeatable.",
    ),
)
acting_options = option_group(
    click.option("--threshold", type=NUMBER, help="Give each area's chance of being above this."),
    click.option("--cost-if-wrong", multiple=True, metavar="NAME=COST", help="Once for each action, to get decisions."),
    click.option("--if-above", metavar="NAME", help="The right action for an area above the threshold."),
    click.option("--if-below", metavar="NAME", help="The right action for any other."),
    loss_option("the distance from the threshold", ["constant", "linear", "quadratic"]),
    click.option(
        "--rule",
        type=words_of(AreaRule),
        help="Decide from the improved estimate, or by Longford's rule from the direct one.  [default: posterior]",
    ),
    click.option("--unit-cost", type=float, help="Give awards of this much per head and per unit above the threshold."),
    click.option("--budget", type=float, help="The most that the awards may come to."),
    click.option("--cut", type=words_of(AwardCut), help="How awards are cut to fit the budget.  [default: equal]"),
)


@click.command("areas")
@click.argument("file")
@click.argument("column", required=False)
@estimating_options
@acting_options
@reading_options
@output_options
def command(**options: Any) -> None:
    """Which districts get the money?

    FILE has a row for each area, and so has the answer, in the same order. COLUMN is short for --estimate.

    \b
    Examples:
      predecide areas examples/districts.csv --area code --estimate rate --se se --categorical region
      predecide areas examples/districts.csv --area code --estimate rate --se se --covariates claimants \\
          --threshold 0.2 --population people --unit-cost 100 --budget 500000 --format csv
    """
    questions = _questions(options)
    if (options["column"] is None) == (options["estimate"] is None):
        raise pre.InputError("Name the column of direct estimates once: after the file, or with --estimate.")
    if (options["se"] is None) == (options["n"] is None):
        raise pre.InputError("Give one of --se, the standard errors, and --n, the sample sizes behind proportions.")
    areas = pre.small_areas(
        options["estimate"] or options["column"],
        data=data_from(options),
        covariates=_names(options["covariates"]),
        categorical=_names(options["categorical"]),
        auxiliary=[(name, se or 0) for name, _, se in (entry.partition(",") for entry in options["auxiliary"])],
        **{name: options[name] for name in ("se", "n", "area", "population", "method")},
        total=options["total"] if options["total"] in (None, "direct") else NUMBER(options["total"]),
    )
    show(areas.sheet(**questions) if questions else areas, options)


def _names(entries: tuple[str, ...]) -> list[str]:
    return [name.strip() for entry in entries for name in entry.split(",")]


def _questions(options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `SmallAreas.sheet`; none if only the estimates are wanted."""
    only_with(options, "threshold", ["cost_if_wrong", *DECIDING, *AWARDING])
    only_with(options, "budget", ["cut"])
    if options["method"] != "composite" and options["total"] is None and not chosen(options, AWARDING):
        refuse_options(options, ["population"], "without --budget, --unit-cost, --total or --method composite")
    only_with(options, "cost_if_wrong", DECIDING)
    if not options["cost_if_wrong"]:
        return chosen(options, ["threshold", *AWARDING])
    names = {side: options[f"if_{side}"] or side for side in ("above", "below")}
    loss = loss_from(options["loss"] or "constant", *costs_from(options["cost_if_wrong"], list(names.values())))
    return chosen(options, ["threshold", "rule", *AWARDING]) | {"loss": loss, "names": names}
