"""The summary of a design matrix and its responses: from arrays, from parts of a file, or from an engine."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.data.formulas.design import NOTHING_COMPLETE, Design
from predecide.data.formulas.formula import Formula, columns_used
from predecide.data.limits import TooManyRows
from predecide.data.observing import added_up
from predecide.data.rows import Rows, group_names
from predecide.data.sample import Sample
from predecide.data.summaries.scatter import Scatter
from predecide.data.tables import Parts, columns_of, lazy_frame, parts_of


def design_sample(known: Formula | Design, data: Any, by: Any = None) -> tuple[Design, Sample[Scatter]]:
    """The design for these data, and their sample. A known design stays the very same unless they bring new levels."""
    formula = known.formula if isinstance(known, Design) else known
    by_names = group_names(by, data)
    if (frame := lazy_frame(data)) is not None and _suits_a_query(formula, frame):
        from predecide.data.engines.designs import design_in_engine

        return design_in_engine(known, frame, by_names)
    parts = tables_of(data, [*columns_used(formula.responses), *formula.predictors, *by_names], by_names)
    if isinstance(parts, Parts):
        design = learnt_in_parts(known, parts, lambda design, part: design.read_more(part, by)[:2])
        return design, added_up(summarised(*design.read_more(part, by)) for part in parts)
    [data] = parts
    design, rows, missing = known.read_more(data, by) if isinstance(known, Design) else Design.learn(known, data, by)
    return design, summarised(design, rows, missing)


def tables_of(data: Any, names: Sequence[str], by: Sequence[str]) -> Parts | list[Any]:
    """As `parts_of`, and a lazy frame that is too long to collect comes in parts too."""
    if (frame := lazy_frame(data)) is None:
        return parts_of(data, names, by)
    try:
        return [columns_of(data, names, by)]
    except TooManyRows:
        from predecide.data.engines.parts import parts_from

        return Parts(partial(parts_from, frame, list(dict.fromkeys(names))))


def _suits_a_query(formula: Formula, frame: Any) -> bool:
    """Engines count days each in its own way, and a polynomial's recurrence would make a query grow without bound."""
    types = frame.collect_schema()
    names = columns_used(factor for factor in formula.factors if factor.kind != "labels")
    return not _has_polynomials(formula) and not any(name in types and types[name].is_temporal() for name in names)


def _has_polynomials(formula: Formula) -> bool:
    return any(factor.kind == "poly" for factor in formula.factors)


def scatter_of(design: Design, rows: Rows) -> Scatter:
    return Scatter.of_rows(design.matrix(rows, responses=True))


def summarised(design: Design, rows: Rows, missing: Array) -> Sample[Scatter]:
    return Sample.of(scatter_of(design, rows), rows, missing)


def learnt_in_parts(
    known: Formula | Design, parts: Parts, read: Callable[[Design, Any], tuple[Design, Rows]]
) -> Design:
    """Every part must have the same columns, so levels and polynomials take a pass of their own.

    `read` gives a design with the levels of a part too, and the inputs of that part's complete rows.
    """
    design = known if isinstance(known, Design) else Design.outline(known, next(iter(parts)))
    is_curved = isinstance(known, Formula) and _has_polynomials(known)
    for part in parts if design.levels or is_curved else ():
        design, rows = read(design, part)
        design = design.with_polynomials(rows, floats(1)) if is_curved else design
    if not all(design.levels.values()) or (is_curved and not design.polynomials):
        raise InputError(NOTHING_COMPLETE)
    return design
