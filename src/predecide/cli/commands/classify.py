"""`predecide classify`."""

from collections.abc import Sequence
from typing import Any

import click

import predecide as pre
from predecide.cli.options import named_values, refuse_options, words_of
from predecide.cli.output import output_options, show
from predecide.cli.reading import data_from, reading_options
from predecide.core import checks
from predecide.core.choices import Covariance
from predecide.core.errors import InputError, listed, unknown_name

METHODS = {"alone": "classify", "joint": "predict_joint", "sequential": "predict_sequential"}


@click.command("classify")
@click.argument("file")
@click.option("--class", "label", metavar="COL", help="The column of classes. Every other numeric column is used.")
@click.option("--formula", help='Instead, the classes and the measurements to use: "kind ~ length + log(mass)".')
@click.option("--new", metavar="FILE", help="The units to classify. Without any, the error rates are shown.")
@click.option("--reading", multiple=True, metavar="COL=X", help="Instead, a measurement of one unit. Repeatable.")
@click.option(
    "--covariance",
    type=words_of(Covariance),
    default="pooled",
    help="One for all classes (the default), or one for each.",
)
@click.option(
    "--share",
    multiple=True,
    metavar="CLASS=P|equal",
    help="How common a class is among new units; give one for each. By default, as common as in the file.",
)
@click.option("--cost-if-missed", multiple=True, metavar="CLASS=COST", help="The cost of mistaking a unit of a class.")
@click.option(
    "--method",
    type=click.Choice(list(METHODS)),
    help="Take each new unit alone (the default), a few jointly, or a few in order.",
)
@reading_options
@output_options
def command(label: str | None, formula: str | None, reading: Sequence[str], **options: Any) -> None:
    """Which class gave these measurements?

    \b
    Example:
      predecide classify examples/seeds.csv --class variety --new examples/new_seeds.csv
    """
    from predecide.analyses.classification.tables import Labelled, other_numeric_columns
    from predecide.data.formulas.formula import Formula

    if (label is None) == (formula is None):
        raise InputError('Name the classes with either --class COL or --formula "COL ~ x + y".')
    if reading and options["new"]:
        raise InputError("Give --new or --reading, not both.")
    data = data_from(options)
    known = Labelled.read(Formula.parse(formula) if label is None else other_numeric_columns(data, label), data)
    classifier = known.teach(_classifier(sorted(set(known.labels.tolist())), options))
    if not reading and not options["new"]:
        refuse_options(options, ["method"], "without --new")
        return show(classifier.error_rates(), options)
    new = _numbers("--reading", reading, "column", known.design.formula.predictors) or data_from(options, "new")
    return show(getattr(classifier, METHODS[options["method"] or "alone"])(known.new_rows(new)), options)


def _classifier(classes: list[str], options: dict[str, Any]) -> "pre.PredictiveClassifier":
    priors: Any = "equal" if options["share"] == ("equal",) else None
    if options["share"] and priors is None:
        priors = checks.weights("--share", list(_numbers("--share", options["share"], "label", classes).values()))
    costs = _numbers("--cost-if-missed", options["cost_if_missed"], "label", classes)
    for cost in costs.values():
        checks.non_negative.one("--cost-if-missed", cost)
    loss = [[cost * (assigned != true) for assigned in classes] for true, cost in costs.items()]
    return pre.PredictiveClassifier(options["covariance"], priors, loss=loss or None)


def _numbers(flag: str, pairs: Sequence[str], kind: str, names: Sequence[str]) -> dict[str, float]:
    """NAME=NUMBER for each of `names`, in their order, or for none."""
    found = named_values(flag, pairs, "NAME=NUMBER", float)
    for name in found:
        if name not in names:
            raise unknown_name(kind, name, names)
    if pairs and len(found) < len(names):
        raise InputError(f"Give {flag} once for each of: {listed(names)}.")
    return {name: found[name] for name in names if pairs}
