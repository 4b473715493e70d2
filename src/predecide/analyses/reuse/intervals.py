"""The shortest interval of a given kind that would have caught enough of the values left out."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from predecide.analyses.reuse.values import left_out, read_values, reused
from predecide.core import checks
from predecide.core.arrays import Array, ignore_float_errors
from predecide.core.choices import ReuseKind
from predecide.core.errors import InputError
from predecide.core.ranges import Range
from predecide.present import words
from predecide.present.charts import Chart, Line, Mark, Plane
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Report
from predecide.present.result import Result

LEAST_MISSES: dict[ReuseKind, int] = {"order": 2, "sd": 1}
SLACK = 1e-9  # 40 × (1 − 0.9) falls just short of 4 in doubles


@dataclass(frozen=True, eq=False, repr=False)
class ReuseInterval(Result):
    """An interval for the next value. `coverage` is the share of left-out values that its rule caught."""

    low: float
    high: float
    coverage: float
    level: float
    kind: ReuseKind
    values: Array = field(metadata=NOT_EXPORTED)  # sorted

    def report(self) -> Report:
        low, high = (words.number(end, self.high - self.low) for end in (self.low, self.high))
        rule = "Limits at the same ranks" if self.kind == "order" else "Limits as many sds from the mean"
        size = len(self.values)
        return Report(
            [
                f"The next value is between {low} and {high} about {words.stated_percent(self.level)} of the time.",
                f"{rule} caught {round(self.coverage * size):,} of the {size:,} values when each was left out.",
            ],
            basis=self.basis,
        )

    def chart(self) -> Chart:
        shares = np.linspace(0, 1, min(len(self.values), 500))
        layers = Line(np.quantile(self.values, shares), shares), Mark("interval", Range(self.low, self.high))
        axis = self.basis.variable or "value"
        return Plane("The interval among the values", axis, "share of values below", layers, y_scale="percent")


@ignore_float_errors
def interval(values: Any, level: float = 0.95, *, kind: ReuseKind = "order", data: Any = None) -> ReuseInterval:
    """An interval for the next value: the shortest of its kind that catches a share `level` of left-out values.

    This is a predictive sample reuse region (Geisser, section 2.4.5).

    Args:
        values: A list, an array or a series; with `data`, a column's name.
        level: The share to catch.
        kind: "order" runs from the j-th smallest value to the j-th largest. "sd" is the mean ± c times the sd.
        data: A data frame, a dict of columns, or the path of a file.

    Returns:
        A `ReuseInterval`, with `low`, `high` and `coverage`.

    Examples:
        >>> found = pre.reuse.interval(range(1, 41), 0.9)
        >>> found.low, found.high, found.coverage
        (2.0, 39.0, 0.9)
    """
    level, kind = checks.probability.one("level", level), checks.word("kind", kind, ReuseKind)
    rows = read_values("values", values, data, least=3)
    misses = min(math.floor(rows.size * (1 - level) + SLACK), rows.size - 1)
    if misses < LEAST_MISSES[kind]:
        needed = math.ceil((LEAST_MISSES[kind] - SLACK) / (1 - level))
        raise InputError(
            f'A level of {level:g} needs at least {needed:,} values with kind="{kind}", but there are {rows.size:,}. '
            "Lower the level, or fit a model and use its prediction_interval."
        )
    ordered = np.sort(rows["values"])
    low, high, caught = (_by_rank if kind == "order" else _by_sd)(ordered, misses)
    return ReuseInterval(float(low), float(high), caught / rows.size, level, kind, ordered, basis=reused(rows))


def _by_rank(ordered: Array, misses: int) -> tuple[float, float, int]:
    rank = misses // 2
    # Once an outer value is left out, the limit on its side moves in by one place. Only a tie is still caught.
    caught = np.count_nonzero((ordered >= ordered[rank]) & (ordered <= ordered[-1 - rank]))
    return ordered[rank - 1], ordered[-rank], int(caught)


def _by_sd(ordered: Array, misses: int) -> tuple[float, float, int]:
    n, mean, unit = len(ordered), ordered.mean(), ordered[-1] - ordered[0]
    if unit == 0:
        raise InputError('All values are equal, so they have no sd. Use kind="order".')
    gaps = np.abs(ordered - mean) / unit
    scatter = gaps @ gaps
    # A value's distance from the others, in their sds, rises with its distance from the mean of all.
    gap = np.sort(gaps)[n - misses - 1]
    multiple = left_out(gap, n) / np.sqrt((scatter - gap * left_out(gap, n)) / (n - 2))
    reach = multiple * np.sqrt(scatter / (n - 1)) * unit
    return mean - reach, mean + reach, int(np.count_nonzero(gaps <= gap * (1 + 1e-12)))
