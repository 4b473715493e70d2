"""Which families a regression averages over."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, floats
from predecide.core.errors import InputError
from predecide.data.censoring import are_lifetimes, ends_of, not_positive
from predecide.data.columns import Column
from predecide.data.formulas.design import Design
from predecide.data.formulas.formula import Formula
from predecide.data.formulas.records import Source, inputs_of, with_inputs
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.zeros import FailedBefore
from predecide.models.censored_rows import taking_zeros
from predecide.models.choosing.kinds import LARGE, TOO_WIDE, are_counts
from predecide.models.fit import Choice, Fit
from predecide.models.model import Parametric
from predecide.models.registry import family_named
from predecide.models.regression.additive import Additive, Tapered
from predecide.models.regression.family_fit import WithTerms
from predecide.models.regression.objections import (
    COUNTS,
    DECISIVE,
    FROM_ZERO,
    LEAST_DISPERSION,
    MOST_TESTED,
    WITH_ZEROS,
    objection,
    some_cells_of,
)
from predecide.models.regression.parts import SCALES, Part, require_roles, roles_of
from predecide.models.regression.reading import Reading
from predecide.models.regression.roots import RootNormal, Tobit, has_exact_zeros
from predecide.models.regression.solving import NodeSolver
from predecide.models.regression.structure import FamilyRegression, score_of

ENOUGH_FOR_A_MEAN = 15  # exact rows, from which the mean of a skewed value hardly depends on the farthest nodes
SOME_BELOW = 0.002  # the share of a normal model's values below 0, from which an average of amounts stops it there
MANY_ZEROS, FAR_FROM_ZERO = 0.1, 4  # a share, and a mean of the other values, from which counts may be amounts
LONG_TAIL = 2.5  # sds from its mean
PILED_UP = "values pile up at 0, and the others do not tail off as counts do"
OUTCOMES = "every value is yes or no (1 or 0)"


def part_for(family: Any, formula: Formula) -> Part:
    """A family that was named, on the scale that the response asks for."""
    if not isinstance(family, Parametric):
        hint = f" Write {family.__name__}()." if isinstance(family, type) else ""
        name = family.__name__ if isinstance(family, type) else type(family).__name__
        raise InputError(f"family must be a model with parameters, such as pre.Poisson(), but it is {name}.{hint}")
    if getattr(family, "prior", None) is not None or family.variants().axes:
        raise InputError("A regression's family takes no prior and no range. Leave them out, or give one number.")
    if (scale := formula.responses[0].link) is None:
        return Part(family)
    if family.first_link != "identity":
        raise InputError(
            f"{type(family).__name__} has a scale of its own. Write {formula.responses[0].columns[0]} on the left of "
            f"the formula, in place of {formula.responses[0].name}."
        )
    is_lognormal = scale == "log" and family.normal_on and len(family.links) == 2
    return Part(family_named("LogNormal")()) if is_lognormal else Part(family, scale)


def _parts(*names: str) -> tuple[Part, ...]:
    return tuple(Part(family_named(name)()) for name in names)


def fit_in_family(
    formula: Formula, family: Any, data: Any, by: Any, columns: Mapping[str, Any], reason: str | None = None
) -> Fit:
    """With no `family`, the average of those that suit the response. `reason` is what spoke against the normal."""
    response = formula.responses[0].in_own_units
    reader = part_for(_reader(columns) if family is None else family, formula)
    require_roles(reader, columns)
    source = Source.of(formula, response, data, by, columns)
    roles = roles_of(reader)
    if family is None and columns.keys() <= {"counts"} and _has_no_numbers(source.table[response.name]):
        roles["values"] = replace(roles["values"], takes_flags=True, takes_limits=False)
    reading = Reading(source, formula, roles)
    design, rows = reading.design, reading.rows
    parts: tuple[Part, ...] = (reader,)
    if family is None:
        are_ages = reader.link == "identity" and ("entry" in rows.columns or are_lifetimes(*ends_of(rows)))
        if zeros := FailedBefore.of(rows) if are_ages else None:
            rows = reading.rows = zeros(rows)
        parts, found = _suitable(reader, design, rows, reason)
        parts = tuple(replace(part, model=taking_zeros(part.model, zeros)) for part in parts) if zeros else parts
        parts = _tapered(parts, design, rows)
        reason = found if found == PILED_UP else reason or found
    if "exposure" in columns:  # a total is then one row with that exposure
        parts = tuple(replace(part, model=part.model._for_roles(columns)) for part in parts)
    model = WithTerms(design, response, parts, columns)
    fit = model.fitted(reading.sample_for(model))
    fit.choice = None if family is not None else Choice(f"automatically, because {reason}", None)
    return fit


def _has_no_numbers(column: Column) -> bool:
    """Whether it can be read only as yes and no. A frame's column of text may hold numbers, and non-detects."""
    if column.is_numeric():
        return False
    try:
        column.limits()
    except InputError:
        return True
    return False


def _reader(columns: Mapping[str, Any]) -> Any:
    return family_named("Binomial" if "trials" in columns else "Poisson" if "exposure" in columns else "Normal")()


def _suitable(reader: Part, design: Design, rows: Rows, reason: str | None) -> tuple[tuple[Part, ...], str]:
    """The plainest family comes first, and can take every row that the others can."""
    if "trials" in rows.columns:
        names = ("Binomial", "BetaBinomial") if np.any(rows["trials"] > 1) else ("Binomial",)
        return _parts(*names), "these are successes in trials"
    if "exposure" in rows.columns:
        return _parts("Poisson", "NegativeBinomial"), "these are events in an exposure"
    low, high = ends_of(rows)
    is_exact = np.array_equal(low, high) and "entry" not in rows.columns
    if reader.link != "identity" or "variance" in rows.columns:
        return _with_moving_spread(reader, design, rows), "these are measurements on a given scale"
    amounts = Part(RootNormal()), *_with_moving_spread(Part(Tobit()), design, rows)
    if is_exact and are_counts(low):
        if low.max() <= 1:
            return _parts("Binomial"), OUTCOMES
        if reason == COUNTS or (low.min() < LARGE and _are_dispersed(design, rows)):
            counts = _parts("Poisson", "NegativeBinomial")
            counts += _with_linear_mean(counts[-1], design, rows)
            return (amounts, PILED_UP) if _fit_better(amounts, counts, design, rows) else (counts, "these are counts")
    if (reason == WITH_ZEROS and low.min() >= 0) or (not is_exact and has_exact_zeros(rows)):
        # A moving spread would mimic the skew that the roots have, with too short a tail.
        return amounts[:2], WITH_ZEROS
    if is_exact and low.min() >= 0 and _share_below_zero(design, rows) > SOME_BELOW:
        reader = Part(Tobit())
    if low.min() >= 0 and (reason == FROM_ZERO or (reader.power and low.min() == 0)):
        return amounts, WITH_ZEROS
    normals = _with_moving_spread(reader, design, rows)
    if not_positive(low, high).any():
        return normals, "some values are 0 or less"
    if "entry" in rows.columns or are_lifetimes(low, high):
        return _parts("Weibull", "LogNormal"), "these are lifetimes, some of them known only in part"
    skewed = tuple(replace(part, has_moments=_is_ample(design, rows)) for part in _parts("LogNormal", "Gamma"))
    if is_exact:
        return (*normals, *skewed, *_with_linear_mean(skewed[-1], design, rows)), "these are positive measurements"
    # A normal law would explain non-detects as values below 0.
    return skewed, "some values are below a limit"


def _is_ample(design: Design, rows: Rows) -> bool:
    exact = np.count_nonzero(np.equal(*ends_of(rows)))
    return bool(exact >= ENOUGH_FOR_A_MEAN * (len(rows.groups) if rows.groups else 1) + len(design.names))


def _with_linear_mean(part: Part, design: Design, rows: Rows) -> tuple[Part, ...]:
    """The same family with a mean that is linear in the terms, if there are rows enough to tell it from the log's."""
    if not (design.formula.intercept and len(design.names) > 1 and _is_ample(design, rows)):
        return ()
    return (replace(part, relink=Additive, rival=part),)


def _with_moving_spread(part: Part, design: Design, rows: Rows) -> tuple[Part, ...]:
    """The part and its variants. A log-linear sd explodes at a far-out row, so one that grows in step comes first."""
    if not (design.formula.intercept and len(design.names) > 1):
        return (part,)
    exponential = replace(part, moved=2)
    if part.scale or "variance" in rows.columns:  # a known variance shifts the log of the sd
        return part, exponential
    in_step = replace(exponential, relink=Additive)
    return part, in_step, replace(exponential, rival=in_step)


def _tapered(parts: tuple[Part, ...], design: Design, rows: Rows) -> tuple[Part, ...]:
    """A term with a long tail brings far-out rows, at which a log link would be wrong by many powers of ten.

    Terms that are spread evenly, such as times or set stresses, are extrapolated on purpose and keep their link.
    """
    if not np.array_equal(*ends_of(rows)) or rows.columns.keys() & {"entry", "variance"}:
        return parts
    terms = design.matrix(inputs_of(_some_rows(rows)))
    has_tail = np.abs(terms - terms.mean(axis=0)).max(axis=0) > LONG_TAIL * terms.std(axis=0)
    if not np.any(has_tail & ~np.isin(terms, (0, 1)).all(axis=0)):
        return parts

    def tapered(part: Part) -> Part:
        is_exponential = not (part.relink or part.scale) and (part.moved > 1 or part.link == "log")
        return replace(
            part, relink=Tapered if is_exponential else part.relink, rival=part.rival and tapered(part.rival)
        )

    return tuple(map(tapered, parts))


def _some_units(counts: Array) -> Index:
    """The rows of up to `MOST_TESTED` units, evenly spaced."""
    ends = np.cumsum(counts)
    return np.searchsorted(ends, np.linspace(1, ends[-1] // 1, int(min(ends[-1], MOST_TESTED))).round())


def _some_rows(rows: Rows) -> Rows:
    """Those units, as one group."""
    units = _some_units(np.broadcast_to(rows.get("counts", 1), rows.size))
    return Rows({name: rows[name][units] for name in rows.columns if name != "counts"}, len(units), {})


def _line_and_variance(design: Design, rows: Rows) -> tuple[Array, float]:
    """The least-squares values of some rows, and the variance about them."""
    matrix, values = design.matrix(inputs_of(some := _some_rows(rows))), some["values"]
    line = matrix @ np.linalg.lstsq(matrix, values)[0]
    return line, float(np.sum((values - line) ** 2) / max(some.size - matrix.shape[1], 1))


def _are_dispersed(design: Design, rows: Rows) -> bool:
    """Whether whole numbers scatter about their line as counts do: neither far less than Poisson, nor far more."""
    variance = _line_and_variance(design, rows)[1]
    return bool(LEAST_DISPERSION < variance / _some_rows(rows)["values"].mean() < TOO_WIDE)


def _share_below_zero(design: Design, rows: Rows) -> float:
    line, variance = _line_and_variance(design, rows)
    return float(special.ndtr(-line / np.sqrt(variance)).mean())


def _fit_better(amounts: tuple[Part, ...], counts: tuple[Part, ...], design: Design, rows: Rows) -> bool:
    """Whether whole numbers are 0 or else an amount, such as hours worked. A count needs a long tail for such zeros.

    The likelihoods can be compared, since a density at a large whole number is close to its probability.
    """
    values = (some := _some_rows(rows))["values"]
    if np.mean(values == 0) < MANY_ZEROS or not values[values > 0].mean() > FAR_FROM_ZERO:
        return False

    def best(parts: tuple[Part, ...]) -> Array:
        model = FamilyRegression(design, design.formula.responses[0], parts)
        layout = model.layout(model.summarise(some).pooled(some.pooling))
        return floats(np.fmax.reduce([score_of(NodeSolver(part, layout)) for part in parts]))

    return bool(best(amounts) > best(counts) + DECISIVE)


def fit_weighted(formula: Formula, data: Any, by: Any, columns: Mapping[str, Any]) -> Any:
    """The default for rows with counts or variances: the exact normal answer, unless they speak against it."""
    response, automatic = formula.responses[0].in_own_units, partial(fit_in_family, formula, None, data, by, columns)
    if "variance" not in columns and response.kind == "column" and not formula.responses[0].link:
        column = some_cells_of(data, response.name)
        if not column.is_numeric() or set(np.unique(np.nan_to_num(column.limits()[0]))) == {0, 1}:
            return automatic()
    fit: Any = fit_in_family(formula, _reader({}), data, by, columns)
    if "variance" in columns:
        return fit
    if not hasattr(fit._coefficients, "solution"):
        return automatic()
    records = fit.sample.summary
    units = _some_units(records["count"])
    table = np.column_stack([fit.design.matrix(records.inputs), SCALES[fit._part.link].apply(records["low"])])[units]
    reason = objection(
        formula, fit.design.names, fit._coefficients.solution, table, records.owner[units] if fit.shape else None
    )
    return automatic(reason) if reason else fit


def as_records(fit: Any) -> Fit:
    """A least-squares fit that has its rows, as a regression in a family."""
    response = fit._response
    model = WithTerms(fit.design, response, (fit._part,))
    batches = (
        with_inputs(replace(rows, columns={"values": response.values(rows.columns)}), rows.columns)
        for rows in fit.sample.require_rows("This")
    )
    return model.fitted(Sample.of_batches(model.summarise, batches, fit.sample.missing))
