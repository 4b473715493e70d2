"""What in the data clearly speaks against a normal regression with one sd."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, floats
from predecide.core.errors import InputError
from predecide.data.columns import Column
from predecide.data.formulas.design import Design
from predecide.data.formulas.formula import Formula
from predecide.data.limits import TooManyRows
from predecide.data.rows import Rows, group_names
from predecide.data.sample import Sample
from predecide.data.summaries.scatter import Scatter
from predecide.data.summaries.summary import Pooling
from predecide.data.tables import cells_of, columns_of, lazy_frame, parts_of
from predecide.models.choosing.kinds import are_counts
from predecide.models.linear.least_squares import LeastSquares
from predecide.models.new_rows import groups_in_fit
from predecide.models.regression.roots import BELOW_ZERO, stops_at_zero

UNEVEN = 0.01  # the p-value under which the data are taken to speak against the model
MOST_TESTED = 20_000  # rows; a change that so many do not show is too small to matter
RUN = 16  # of those that lie together, which is quicker to read
LEAST_DISPERSION = 0.3  # the variance over the mean under which whole numbers are measurements all the same
AMOUNTS = 1_000  # the mean from which they are too, such as prices
SLIGHT = 0.3  # the groups' mean z score, under which a change is of no use to any one of them
MOST_WORSE = 1.25  # the ratio of squared errors up to which keeping above 0 is worth more
DECISIVE = 3.0  # a lead in the log likelihood
PILED_UP, FAR_WORSE = 0.3, 10  # from this share of zeros, it is worth more up to that ratio
FEW_GROUPS = 100  # of which one can speak against the normal by itself
COUNTS = "these are counts, and a normal model would predict values below 0"
POSITIVE = "every value is above 0, and a normal model would predict many below it"
WITH_ZEROS = "values reach 0 but never pass it, and a normal model of them would"
FROM_ZERO = "values rise straight from 0 and never pass it, and a normal model of them would"


def some_cells_of(data: Any, name: str) -> Column:
    """Each different value of a column, or if those are too many its first rows."""
    try:
        return cells_of(data, name)
    except TooManyRows:
        return first_table(Formula.of_columns([name]), data)[name]


def has_words(formula: Formula, data: Any) -> bool:
    """Whether the response has values such as "<0.5", or "yes" and "no"."""
    name = formula.responses[0].in_own_units.name
    if data is None:
        return False
    try:
        column = some_cells_of(data, name)
        with suppress(InputError):
            return bool(column.limits()[1].any())
        return bool(np.isin(np.nan_to_num(column.flags()), (0, 1)).all())
    except InputError:
        return False


def are_outcomes(design: Design, sample: Sample[Scatter]) -> bool:
    """Whether the response is 0 or 1. Without the rows, that shows in its squares adding up to its total."""
    response, summary = design.formula.responses[0], sample.summary
    n, mean = summary.n, summary.mean[-1]
    squares = np.sum(summary.factor[:, -1] ** 2, axis=0)
    if response.link or not np.allclose(squares, n * mean * (1 - mean), rtol=1e-9, atol=0) or not np.any(squares):
        return False
    return all(np.isin(response.values(rows.columns), (0, 1)).all() for rows in sample.batches)


def first_table(formula: Formula, data: Any, by: Any = None) -> dict[str, Column]:
    """The columns in use: of a large file or a lazy frame, only its first rows."""
    by_names = group_names(by, data)
    names = list(dict.fromkeys([*formula.responses[0].columns, *formula.predictors, *by_names]))
    if (frame := lazy_frame(data)) is None:
        return columns_of(next(iter(parts_of(data, names, by_names))), names, by_names)
    from predecide.data.frames import first_rows, require_columns

    require_columns(frame, names)
    return columns_of(first_rows(frame.select(names), MOST_TESTED), names, by_names)


def objection_to(fit: Any, data: Any, by: Any) -> str | None:
    """Of a least-squares fit. If it was streamed or stayed in an engine, its first rows are looked at."""
    design: Design = fit.design
    rows = (
        fit.sample.batches[0] if fit.sample.batches else design.read_more(first_table(design.formula, data, by), by)[1]
    )
    return objection_in(design, fit.solution, rows, groups_in_fit(rows, fit.grouping) if fit.shape else None)


def objection_in(design: Design, solution: LeastSquares, rows: Rows, codes: Index | None) -> str | None:
    if rows.size > MOST_TESTED:
        runs = np.sort(np.random.default_rng(0).choice(rows.size // RUN, MOST_TESTED // RUN, replace=False))
        chosen = (RUN * runs[:, None] + np.arange(RUN)).ravel()
        rows = Rows({name: values[chosen] for name, values in rows.columns.items()}, MOST_TESTED, {})
        codes = None if codes is None else codes[chosen]
    return objection(design.formula, design.names, solution, design.matrix(rows, responses=True), codes)


def objection(
    formula: Formula, names: Sequence[str], solution: LeastSquares, table: Array, codes: Index | None
) -> str | None:
    """`table` has the terms of some rows, and then their response."""
    fitted, leverage = solution.at(table[:, :-1], codes)
    fitted, values = fitted[:, 0], table[:, -1]
    scale, df = (
        np.broadcast_to(each if codes is None else each[codes], len(table)) for each in (solution.scale, solution.df)
    )
    if not (is_tested := (df >= 3) & (leverage < 0.999)).any():
        return None
    below = special.ndtr(-fitted / scale)[is_tested]
    if formula.responses[0].kind == "column" and below.mean() > BELOW_ZERO:
        is_dispersed = np.mean(scale[is_tested] ** 2) > LEAST_DISPERSION * values.mean()
        if are_counts(values) and is_dispersed and values.mean() < AMOUNTS:
            return COUNTS
        if (least := values.min()) > 0 and codes is None and _lead_of_logs(table, fitted) > DECISIVE:
            return POSITIVE
        if least >= 0 and stops_at_zero(values[is_tested], floats(1), below):
            if least > 0:
                return POSITIVE
            return WITH_ZEROS if codes is not None or _roots_fit(table, fitted) else FROM_ZERO
    squares = ((values - fitted) / scale) ** 2 / (1 - leverage)
    suspects = dict(zip(names, table.T, strict=False))
    suspects |= {"the fitted value": fitted} if len(names) > 1 + formula.intercept else {}
    tested = slice(None) if is_tested.all() else is_tested
    into = Pooling(int(is_tested.sum()), *(() if codes is None else (codes[tested], int(codes.max()) + 1)))
    scores = _koenker_scores(squares[tested], [each[tested] for each in suspects.values()], into)
    tails = dict(zip(suspects, map(_tail_over_groups, scores), strict=True))
    tails = {name: tail for name, tail in tails.items() if tail <= 1}
    if tails and min(tails.values()) * len(tails) < UNEVEN:
        return f"the spread changes with {min(tails, key=tails.__getitem__)}"
    return None


def _lead_of_logs(table: Array, fitted: Array) -> float:
    """How much greater the log likelihood is with a line through the logs."""
    terms, values, logs = table[:, :-1], table[:, -1], np.log(table[:, -1])
    squares = np.sum((logs - terms @ np.linalg.lstsq(terms, logs)[0]) ** 2)
    return float(len(values) / 2 * np.log(np.sum((values - fitted) ** 2) / squares) - logs.sum())


def _roots_fit(table: Array, fitted: Array) -> bool:
    """Whether a line through the roots follows the values about as well, unlike values that rise straight from 0."""
    terms, values = table[:, :-1], table[:, -1]
    roots = terms @ np.linalg.lstsq(terms, np.sqrt(values))[0]
    means = np.maximum(roots, 0) ** 2 + np.mean((np.sqrt(values) - roots) ** 2)
    most = FAR_WORSE if np.mean(values == 0) > PILED_UP else MOST_WORSE
    return bool(np.sum((values - means) ** 2) < most * np.sum((values - fitted) ** 2))


def _koenker_scores(squares: Array, suspects: Sequence[Array], into: Pooling) -> Iterator[Array]:
    """For each suspect, each group's z in the studentised Breusch-Pagan test that `squares` do not depend on it."""
    n, *totals = into.totals(lambda block: [floats(1), squares[block], *(each[block] for each in suspects)])
    means = (into.spread(total / np.maximum(n, 1), slice(None)) for total in totals)
    u = squares - next(means)
    [uu] = into.totals(lambda block: [u[block] ** 2])

    def score(x: Array) -> Array:
        x /= max(x.max(), -x.min())  # keeps the squares finite
        ux, xx = into.totals(lambda block: [u[block] * x[block], x[block] ** 2])
        return np.atleast_1d(ux / np.sqrt(uu * xx / (n - 1)))

    return map(score, map(np.subtract, suspects, means))


def _tail_over_groups(scores: Array) -> float:
    scores = scores[np.isfinite(scores)]
    if not len(scores):
        return np.nan
    together = 2 * special.ndtr(-abs(scores.sum()) / np.sqrt(len(scores))) if abs(scores.mean()) > SLIGHT else 1.0
    if not 1 < len(scores) <= FEW_GROUPS:
        return float(together)
    return float(min(1, 2 * together, 4 * len(scores) * special.ndtr(-np.abs(scores).max())))
