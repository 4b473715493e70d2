"""The summary of a design matrix and its responses: from arrays, from parts of a file, or from an engine."""

from typing import Any

from predecide.core.arrays import Array
from predecide.core.errors import InputError
from predecide.data.formulas.design import NOTHING_COMPLETE, Design
from predecide.data.formulas.formula import Formula, columns_used
from predecide.data.observing import added_up
from predecide.data.rows import Rows, group_names
from predecide.data.sample import Sample
from predecide.data.summaries.scatter import Scatter
from predecide.data.tables import Parts, lazy_frame, parts_of


def design_sample(known: Formula | Design, data: Any, by: Any = None) -> tuple[Design, Sample[Scatter]]:
    """The design for these data, and their sample. A known design stays the very same unless they bring new levels."""
    formula = known.formula if isinstance(known, Design) else known
    by_names = group_names(by, data)
    if all(factor.kind != "poly" for factor in formula.factors):  # a polynomial is learnt from all rows at once
        if (frame := lazy_frame(data)) is not None and not _has_dates(formula, frame):
            from predecide.data.engines.designs import design_in_engine

            return design_in_engine(known, frame, by_names)
        names = [*columns_used(formula.responses), *formula.predictors, *by_names]
        if isinstance(parts := parts_of(data, names, by_names), Parts):
            return _in_parts(known, parts, by)
        data = parts[0]
    design, rows, missing = known.read_more(data, by) if isinstance(known, Design) else Design.learn(known, data, by)
    return design, summarised(design, rows, missing)


def _has_dates(formula: Formula, frame: Any) -> bool:
    """Engines count days each in its own way, so such rows are fetched."""
    types = frame.collect_schema()
    names = columns_used(factor for factor in formula.factors if factor.kind != "labels")
    return any(name in types and types[name].is_temporal() for name in names)


def scatter_of(design: Design, rows: Rows) -> Scatter:
    return Scatter.of_rows(design.matrix(rows, responses=True))


def summarised(design: Design, rows: Rows, missing: Array) -> Sample[Scatter]:
    return Sample.of(scatter_of(design, rows), rows, missing)


def _in_parts(known: Formula | Design, parts: Parts, by: Any) -> tuple[Design, Sample[Scatter]]:
    design = known if isinstance(known, Design) else Design.outline(known, next(iter(parts)))
    if design.levels:  # every part must have the same columns, so the levels take a pass of their own
        for part in parts:
            design = design.read_more(part, by)[0]
        if not all(design.levels.values()):
            raise InputError(NOTHING_COMPLETE)
    return design, added_up(summarised(*design.read_more(part, by)) for part in parts)
