"""`predecide life`."""

from typing import Any

import click
import numpy as np
from click.core import ParameterSource

from predecide.cli.fitting import (
    AUTO,
    censoring_options,
    file_options,
    fit_and_asked,
    model_and_columns,
    model_and_summary,
    pooling_options,
    setting_options,
)
from predecide.cli.options import NUMBER, refuse_options, refuse_unused
from predecide.cli.output import output_options, show
from predecide.cli.quality import asks_about_costs, quality_options, show_by_formula, show_replacement
from predecide.cli.reading import reading_options
from predecide.cli.specification import specification_options
from predecide.core.errors import InputError

FAMILIES = (AUTO, "weibull", "lognormal", "gamma", "exponential", "normal")


@specification_options
@click.command("life")
@click.option("--b-life", type=float, default=10, show_default=True, help="Give the age by which this percentage fail.")
@click.option("--at", type=float, metavar="T", help="Also give the chance that a new unit fails by this age.")
@click.option("--within", type=float, metavar="T", help="Also give the failures among running units in the next T.")
@click.option("--level", type=NUMBER, default=0.95, show_default=True, help="The probability of each bound.")
@quality_options
@file_options
@censoring_options
@click.option("--events", type=float, help="Without a file: the failures in --exposure, at a constant rate.")
@click.option("--exposure", metavar="X", help="Without a file: the total time that the units ran.")
@click.option("--model", type=click.Choice(FAMILIES, case_sensitive=False), help="With a file, by default auto.")
@setting_options
@pooling_options
@reading_options
@output_options
def command(b_life: float, at: float | None, within: float | None, level: float, **options: Any) -> None:
    """When will they fail?

    COLUMN has each unit's age at failure, or its age now if it is still running. If nothing has failed, the answer is
    a bound, which assumes --shape or else a constant failure rate. With --planned-cost and --failure-cost it is the
    age at which to replace. With --formula and --lower or --upper it is the shelf life, and with --formula and
    --new the life at each new row.

    \b
    Examples:
      predecide life examples/pump_seals.csv hours --failed failed --at 2000 --within 1000
      predecide life --events 0 --exposure 12000 --at 500
    """
    from predecide.analyses.life import life

    if options["formula"] and options["new"] and not asks_about_costs(options):
        refuse_options(options, ("lower", "content", "given"), "with --new")
        refuse_unused({"within": within}, "with --formula")
        fit, asked = fit_and_asked(options | {"model": _model_name(options)})
        return show(life(asked, level, b_life=b_life, at=at), options, fit)
    if options["formula"] or asks_about_costs(options):
        is_default = click.get_current_context().get_parameter_source("b_life") is ParameterSource.DEFAULT
        refuse_unused({"b_life": None if is_default else b_life, "at": at, "within": within}, "with costs or a formula")
    if options["formula"]:
        return show_by_formula(level, options)
    refuse_options(options, ("lower", "content", "new", "given"), "without --formula")
    fit = _from_totals(options) if options["file"] is None else _from_units(options)
    if asks_about_costs(options):
        return show_replacement(fit, fit, options)
    if within is not None and not np.any(fit.censoring["running"]):
        raise InputError("--within needs units that are still running: give a file, with --failed or --running.")
    return show(life(fit, level, b_life=b_life, at=at, within=within), options, fit)


def _model_name(options: dict[str, Any]) -> str:
    """A shape is Weibull's."""
    return options["model"] or (AUTO if options["shape"] is None else "weibull")


def _from_units(options: dict[str, Any]) -> Any:
    from predecide.models.no_failures import fit_to_units

    model, arguments = model_and_columns(options | {"model": _model_name(options)})
    return fit_to_units(model, **arguments)


def _from_totals(options: dict[str, Any]) -> Any:
    from predecide.models.no_failures import for_no_failures

    if options["events"] is None or options["exposure"] is None:
        raise InputError("Give FILE COLUMN, or the totals of a test: --events and --exposure.")
    model, totals = model_and_summary(
        options | {"model": "exponential" if options["model"] in (None, AUTO) else options["model"]}
    )
    able: Any = model if options["events"] else for_no_failures(model)
    return able.from_summary(**totals)
