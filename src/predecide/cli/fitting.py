"""From the options that describe data and a model to a fit."""

import inspect
from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.options import (
    NUMBER,
    PLAUSIBLE,
    chosen,
    flag_name,
    given,
    only_with,
    option_group,
    refuse_options,
    words_of,
)
from predecide.cli.reading import READING, data_from, reading_options
from predecide.core.choices import Combine, Every, Gaps
from predecide.core.errors import InputError
from predecide.models.registry import FAMILIES

AUTO = "auto"
MODELS = {AUTO: "Auto", **FAMILIES}
SUMMARIES = {"normal": ("n", "mean", "sd"), "binomial": ("successes", "trials"), "poisson": ("events", "exposure")}
COLUMNS = ("trials", "exposure", "censored", "failed", "below_limit", "upper", "entry", "counts")
POOLING = ("pool", "batch", "between_sd")
TIMING = ("time", "season", "gaps", "every", "combine")
STATISTICS = tuple(name for names in SUMMARIES.values() for name in names)
PRIOR = ("prior_mean", "prior_n")
ESTIMATE = ("estimate", "se", "df")


def _one_or_several(ctx: click.Context, argument: click.Parameter, names: tuple[str, ...]) -> str | list[str] | None:
    """Several columns are stacked, each as a group."""
    return list(names) if len(names) > 1 else next(iter(names), None)


def _refuse_censored(ctx: click.Context, option: click.Parameter, column: str | None) -> None:
    if column is not None:
        raise InputError(
            f"--censored could mean two things. For units that have not failed yet, give --running {column}; "
            f"for non-detects, --below-limit {column}."
        )


file_options = option_group(
    click.argument("file", required=False),
    click.argument("column", nargs=-1, callback=_one_or_several),
    click.option("--by", multiple=True, metavar="COL", help="Answer for each group of this column. Repeatable."),
)
censoring_options = option_group(
    click.option("--failed", metavar="COL[=CODE]", help="A column that is true, 1 or CODE for units that failed."),
    click.option("--running", "censored", metavar="COL[=CODE]", help="Or one that is so for units still running."),
    click.option("--below-limit", metavar="COL[=CODE]", help="One that is so where the value is a detection limit."),
    click.option("--censored", "ambiguous", hidden=True, expose_value=False, callback=_refuse_censored),
    click.option("--upper", metavar="COL", help="High ends, where COLUMN has low ones. A blank is still running."),
    click.option("--entry", metavar="COL", help="The age at which each unit came under observation."),
    click.option("--counts", metavar="COL", help="A column that says how many times each row occurred."),
)
column_options = option_group(
    click.option("--trials", metavar="COL|N", help="Trials: a column, or without a file their number."),
    click.option("--exposure", metavar="COL|X", help="Exposure or time: a column, or without a file the total."),
    censoring_options,
)
summary_options = option_group(
    click.option("--n", type=float, help="Without a file: the number of values."),
    click.option("--mean", type=NUMBER, help="Without a file: their mean."),
    click.option("--sd", type=NUMBER, help="Without a file: their standard deviation."),
    click.option("--successes", type=float, help="Without a file: successes in --trials."),
    click.option("--events", type=float, help="Without a file: events in --exposure."),
    click.option("--estimate", type=NUMBER, help="Without a file: an estimate, with its standard error --se."),
    click.option("--se", type=NUMBER, help="The standard error of --estimate."),
    click.option("--df", type=float, help="The degrees of freedom of --se, unless it is exact."),
)
prior_options = option_group(
    click.option("--prior-mean", type=PLAUSIBLE, help="What earlier data averaged."),
    click.option("--prior-n", type=PLAUSIBLE, help="How many observations those data are worth."),
)
setting_options = option_group(
    click.option("--shape", type=PLAUSIBLE, help="The shape of a Weibull or gamma model, if it is known."),
    prior_options,
)
model_options = option_group(
    click.option(
        "--model", type=click.Choice(list(MODELS), case_sensitive=False), help="With a file, by default auto."
    ),
    setting_options,
)
pooling_options = option_group(
    click.option("--pool", is_flag=True, default=None, help="Let the groups of --by borrow from each other."),
    click.option("--batch", metavar="COL", help="Rows come in these batches; answer for a value from a new one."),
    click.option("--between-sd", type=NUMBER, help="The scale of the prior on the sd between groups or batches."),
)
timing_options = option_group(
    click.option("--time", metavar="COL", help="The date, time or period of each row, for a series."),
    click.option("--season", type=click.IntRange(1), metavar="N", help="Periods in a season, if not as the dates say."),
    click.option("--gaps", type=words_of(Gaps), help="What a period with no row means."),
    click.option("--every", type=words_of(Every), help="Merge the rows of each such period."),
    click.option("--combine", type=words_of(Combine), help="How --every merges them."),
)
_formula = click.option("--formula", help='A regression, such as "y ~ x", in place of COLUMN.')
_variance = click.option(
    "--variance", metavar="COL", help="With --formula: each row's variance, up to a common factor."
)
formula_options = option_group(
    _formula, click.option("--new", metavar="FILE", help="With --formula: the rows to answer for."), _variance
)
fit_options = option_group(
    file_options, column_options, summary_options, model_options, pooling_options, reading_options
)
any_fit_options = option_group(formula_options, fit_options, timing_options)
row_fit_options = option_group(  # for a command that needs the rows themselves
    _formula, _variance, file_options, column_options, model_options, pooling_options, timing_options, reading_options
)


def fit_from(options: Mapping[str, Any]) -> Any:
    """The fit that the options of `fit_options` describe."""
    if options["file"] is not None or options.get("formula") is not None:
        model, arguments = model_and_rows(options)
        return model.fit(**arguments)
    refuse_options(options, (*POOLING, *TIMING, "variance"), "without a file")
    if chosen(options, ESTIMATE):
        return _from_estimate(options)
    model, statistics = model_and_summary(options)
    return model.from_summary(**statistics)


def fit_and_asked(options: Mapping[str, Any]) -> tuple[Any, Any]:
    """The fit, and what questions are put to: a regression at the rows of --new, and any other fit as it is."""
    only_with(options, "formula", ["new"])
    if options.get("formula") is None:
        return (fit := fit_from(options)), fit
    if options["new"] is None:
        raise InputError("--formula needs two files: FILE with the data, and --new FILE with the rows to answer for.")
    from predecide.data.files.table import require_readable

    require_readable(new := data_from(options, "new"))  # before a fit that may take minutes
    return (fit := fit_from(options)), fit.at(new)


def model_and_rows(options: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The regression or the model, by default `Auto`, and the arguments with which to fit it to the file."""
    only_with(options, "formula", ["variance"])
    if options.get("formula") is not None:
        return _regression_and_columns(options)
    return model_and_columns({**options, "model": options["model"] or AUTO})


def _regression_and_columns(options: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    if options["file"] is None:
        raise InputError("--formula needs a FILE with the data.")
    if options["column"] is not None:
        raise InputError(f'The formula names the columns, so leave out "{options["column"]}".')
    unused = (*PRIOR, *(name for name in STATISTICS if name not in COLUMNS), *ESTIMATE, "pool", "batch", *TIMING)
    refuse_options(options, unused, "with --formula")
    if options["model"] is None:
        refuse_options(options, ["shape"], "unless --model names a family that takes it")
    family = {"family": model_from(options["model"], options)} if options["model"] else {}
    columns = chosen(options, ("by", *COLUMNS, "variance", "between_sd"))
    return pre.Regression(options["formula"], **family), {"data": data_from(options), **columns}


def prior_from(options: Mapping[str, Any], names: tuple[str, str] = PRIOR) -> "pre.Prior | None":
    """From a pair of options for a mean and its worth."""
    mean, n = map(options.get, names)
    if (mean is None) != (n is None):
        raise InputError(
            f"A prior needs both {' and '.join(map(flag_name, names))}: it is worth that many observations."
        )
    return None if mean is None else pre.Prior(mean=mean, n=n)


def model_from(name: str, options: Mapping[str, Any]) -> Any:
    """The unfitted model that the options of `model_options` describe."""
    family, settings = getattr(pre, MODELS[name]), {"prior": prior_from(options), "shape": options.get("shape")}
    takes, flags = inspect.signature(family).parameters, {"prior": "prior_mean", "shape": "shape"}
    why = "unless --model names a family that takes it" if name == AUTO else f"with --model {name}"
    refuse_options(options, [flag for setting, flag in flags.items() if setting not in takes], why)
    return family(**given(settings))


def model_and_columns(options: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The model that the options describe, and the arguments with which to fit it to the file."""
    if options["column"] is None:
        raise InputError("Name the column after the file: FILE COLUMN.")
    refuse_options(options, [name for name in (*STATISTICS, *ESTIMATE) if name not in COLUMNS], "with a file")
    model = model_from(options["model"], options)
    takes = {*model.roles, "entry"} if "upper" in model.roles else set(model.roles)
    refuse_options(options, [name for name in COLUMNS if name not in takes], f"with --model {options['model']}")
    if options["model"] == AUTO:
        _refuse_mixed_kinds(options)
    elif not model.roles["values"].takes_flags:
        refuse_options(options, ["success"], f"with --model {options['model']}, which takes no yes or no")
    only_with(options, "time", TIMING)
    columns = chosen(options, (*COLUMNS, *POOLING, *TIMING))
    return model, {"values": options["column"], "data": data_from(options), "by": options.get("by") or None, **columns}


def _refuse_mixed_kinds(options: Mapping[str, Any]) -> None:
    """Successes, events and measurements each have columns of their own."""
    marks = [name for name in COLUMNS if name != "counts"]
    for kind, allowed in (("success", "trials"), ("trials", "trials"), ("exposure", "exposure")):
        if options.get(kind) is not None:
            refuse_options(options, [name for name in marks if name != allowed], f"with {flag_name(kind)}")


def _from_estimate(options: Mapping[str, Any]) -> Any:
    refuse_options(options, READING, "without a file")
    if options["estimate"] is None or options["se"] is None:
        raise InputError("An estimate needs both --estimate and --se, its standard error.")
    family = [] if options["model"] in (AUTO, "normal") else ["model"]
    refuse_options(options, ("by", *COLUMNS, *STATISTICS, *family), "with --estimate, which is taken as normal")
    return model_from("normal", options).from_estimate(**chosen(options, ESTIMATE))


def model_and_summary(options: Mapping[str, Any]) -> tuple[Any, dict[str, float]]:
    """The model that the options describe, and the arguments of its `from_summary`."""
    refuse_options(options, [name for name in (*READING, "by", *COLUMNS) if name not in STATISTICS], "without a file")
    refuse_options(options, ESTIMATE, "with this command")
    statistics = chosen(options, STATISTICS)
    implied = next((name for name, wanted in SUMMARIES.items() if statistics.keys() & wanted), None)
    name = implied if options["model"] in (None, AUTO) else options["model"]
    if name is None:
        forms = "; ".join(" ".join(map(flag_name, wanted)) for wanted in SUMMARIES.values())
        raise InputError(f"Give FILE COLUMN, or one of these summaries: {forms}.")
    model = model_from(name, options)
    if not hasattr(model, "from_summary"):
        raise InputError(f"The {name} model needs the values themselves, not a summary: give FILE COLUMN.")
    parameters = inspect.signature(model.from_summary).parameters.values()
    wanted = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    if statistics.keys() != set(wanted):
        raise InputError(f"A summary for the {name} model is {' '.join(map(flag_name, wanted))}, and nothing else.")
    return model, {key: _as_number(key, value) for key, value in statistics.items()}


def _as_number(name: str, value: str | float) -> float:
    try:
        return float(value)
    except ValueError:
        raise InputError(f'Without a file, {flag_name(name)} must be a number, but it is "{value}".') from None
