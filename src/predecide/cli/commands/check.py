"""`predecide check`."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import click

import predecide as pre
from predecide.cli.fitting import (
    AUTO,
    COLUMNS,
    POOLING,
    PRIOR,
    TIMING,
    column_options,
    file_options,
    fit_from,
    model_and_columns,
    model_from,
    pooling_options,
    prior_options,
    timing_options,
)
from predecide.cli.options import chosen, only_with, refuse_unused
from predecide.cli.output import output_options, show
from predecide.cli.reading import data_from, reading_options
from predecide.core.choices import Criterion, Measure
from predecide.core.errors import InputError, listed, unknown_name
from predecide.models.registry import FAMILIES

OFFERED = tuple(FAMILIES)


@click.command("check")
@click.option(
    "--models",
    "--model",
    multiple=True,
    metavar="A,B,...",
    help=f"The families to compare: {listed(OFFERED)}. By default the usual ones for such data.",
)
@click.option("--formula", multiple=True, help='A regression, such as "y ~ x", in place of COLUMN. Repeatable.')
@click.option("--criterion", type=click.Choice(get_args(Criterion)), help="What ranks the models.  [default: loo]")
@click.option("--measure", type=click.Choice(get_args(Measure)), default="kl", help="Of influence.")
@file_options
@column_options
@prior_options
@pooling_options
@timing_options
@reading_options
@output_options
def command(
    models: Sequence[str], formula: Sequence[str], criterion: Criterion | None, measure: Measure, **options: Any
) -> None:
    """Which model? Any odd rows?

    Compares the models, then looks for an outlier and for the most influential row: under the model that predict
    uses, or under the best of --models. With --by, each model competes twice: fitted to all rows together, and to
    each group apart. With --time there is one model, and each period is judged from the earlier ones.

    \b
    Examples:
      predecide check examples/repairs.csv hours --models normal,lognormal,exponential
      predecide check examples/glue.csv --formula "strength ~ hours" --formula "strength ~ log(hours)"
      predecide check examples/power.csv mwh --time month
    """
    from predecide.analyses.checking.overview import overview, usual_families

    if options["file"] is None:
        raise InputError("The checks need the rows themselves: give FILE COLUMN, or FILE with --formula.")
    omitted: dict[str, str] = {}
    default = None
    only_with(options, "time", TIMING)
    if options["time"] is not None:
        refuse_unused({"formula": formula, "models": () if models == (AUTO,) else models}, "with --time")
        fits = {AUTO: (default := fit_from({**options, "model": AUTO}))}
    elif formula:
        refuse_unused(chosen(options, (*PRIOR, *POOLING)), "with --formula")
        fits = _regressions(formula, () if models in ((), (AUTO,)) else _names(models), options)
    elif models in ((), (AUTO,)):
        with contextlib.suppress(InputError):  # each family will say what it cannot fit
            default = fit_from({**options, **dict.fromkeys(PRIOR), "model": AUTO})
        names = [option for name in usual_families(default) for option in FAMILIES if FAMILIES[option] == name]
        fits = _families(names, options, omitted)
        default = None if chosen(options, PRIOR) else default
    else:
        fits = _families(_names(models), options, None)
    if len(fits) == 1:
        refuse_unused({"criterion": criterion}, "with one model")
    found = overview(fits, criterion=criterion or "loo", measure=measure, omitted=omitted, default=default)
    show(found, options, (fits | {AUTO: default})[found.checked or next(iter(fits))])


def _names(models: Sequence[str]) -> Sequence[str]:
    names = [name.strip().lower() for given in models for name in given.split(",")]
    for name in names:
        if name not in OFFERED:
            raise unknown_name("model", name, OFFERED)
    return names


def _groupings(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The candidates that one model gives: each one's name and its `by`."""
    if chosen(options, POOLING):
        return {name: options["by"] or None}
    return {name: None} | ({f"{name} by {listed(options['by'])}": options["by"]} if options["by"] else {})


def _regressions(formulas: Sequence[str], models: Sequence[str], options: Mapping[str, Any]) -> dict[str, Any]:
    if options["column"] is not None:
        raise InputError("Give COLUMN or --formula, not both: the formula names the response.")
    from predecide.data.formulas.formula import Formula
    from predecide.models.pooled.grouping import has_groups

    data, columns = data_from(options), chosen(options, COLUMNS)
    fits: dict[str, Any] = {}
    for formula in formulas:
        if not has_groups(formula) and len(Formula.parse(formula).responses) > 1:
            refuse_unused({"models": models} | columns, "with several responses")
            candidates: dict[str, Any] = {formula: pre.MultivariateRegression(formula)}
        else:
            named = {f"{formula}, {name}": pre.Regression(formula, family=model_from(name, options)) for name in models}
            candidates = named or {formula: pre.Regression(formula)}
        for title, model in candidates.items():
            fits |= {name: model.fit(data, by=by, **columns) for name, by in _groupings(title, options).items()}
    return fits


def _families(names: Sequence[str], options: Mapping[str, Any], omitted: dict[str, str] | None) -> dict[str, Any]:
    """The fits by name. A family that cannot be fitted is an error, unless there is a list of those `omitted`."""
    data, fits, errors = data_from(options), {}, []
    for family in names:
        try:
            model, arguments = model_and_columns({**options, "model": family})
            for name, by in _groupings(family, options).items():
                fits[name] = model.fit(**arguments | {"data": data, "by": by})
        except InputError as error:
            if omitted is None:
                raise
            omitted[family] = str(error)
            errors.append(error)
    if not fits:
        raise errors[0]
    return fits
