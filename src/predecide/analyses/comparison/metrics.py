"""What an experiment measures on each unit, and the moments of it that the data are asked for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial, reduce
from itertools import combinations_with_replacement
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask
from predecide.core.choices import Better
from predecide.core.errors import InputError
from predecide.data.totals import Totals, Values, totals_by_group

CANCELLED = 1e-6  # a variance under this share of the mean square has lost too many digits for a third moment
LOST = 1e-12  # and one under this is rounding


@dataclass(frozen=True)
class Metric:
    """What `experiments` compares between arms: the mean of a column over the units, or a ratio of two means.

    Args:
        column: Each unit's value: numbers, or yes and no. A unit with a blank is left out of this metric.
        better: Whether "higher" or "lower" is better.
        per: A column to divide by, as views are for clicks. The totals are divided, by the delta method.
        before: The same unit's value from before the test. Each arm is adjusted for it by regression (CUPED), which
            narrows the intervals. A blank counts as 0.

    Raises:
        InputError: If the columns are not different names, or `better` is neither word.

    Examples:
        >>> pre.Metric("clicks", better="higher", per="views").describe()
        'clicks per views'
    """

    column: str
    _: KW_ONLY
    better: Better
    per: str | None = None
    before: str | None = None

    def __post_init__(self) -> None:
        checks.word("better", self.better, Better)
        for name in (self.column, *self.columns):
            checks.instance("A metric's column", name, str, "a name")
        if len(set(self.columns)) < len(self.columns):
            raise InputError("A metric's column, per and before must be different columns.")

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.column, self.per, self.before) if name is not None]

    def describe(self) -> str:
        return (
            self.column
            + (f" per {self.per}" if self.per else "")
            + (f", adjusted for {self.before}" if self.before else "")
        )

    def prepared(self, origins: Mapping[str, float], values: Mapping[str, Values]) -> list[Any]:
        """Whether each row is used, positive and negative; then each column from its origin, or 0 if it is not used."""
        blanks = [values[name].blanks for name in (self.column, self.per) if name and values[name].blanks is not None]
        left_out = reduce(or_, blanks) if blanks else None

        def kept(numbers: Any, blank: Any = left_out) -> Any:
            return numbers if blank is None else np.where(blank, 0.0, numbers)

        value, *others = (values[name].numbers for name in self.columns)
        if self.before:
            others[-1] = kept(others[-1], values[self.before].blanks)
        own = (x - origins[name] if origins else x for name, x in zip(self.columns, [value, *others], strict=True))
        return [kept(1.0), (used := kept(value)) > 0, used < 0, *map(kept, own)]


def _products(used: Any, positive: Any, negative: Any, *own: Any) -> Iterator[tuple[Any, ...]]:
    """The factors of what a row adds to the sums that `UnitMoments.of` reads."""
    yield from [*zip([used, positive, negative, *own]), *combinations_with_replacement(own, 2)]
    yield own[0] * own[0], own[0]


class UnitMoments(NamedTuple):
    """Of a metric in each arm. The means and covariances (divisor n) are of its `columns`, in that order."""

    n: Array
    nonzero: Array
    negative: Array
    mean: Array
    covariance: Array
    third: Array  # the third central moment of the first column
    is_cancelled: Mask

    @classmethod
    def of(cls, metric: Metric, origins: Mapping[str, float], sums: Iterator[Array]) -> "UnitMoments":
        n, positive, negative = next(sums), next(sums), next(sums)
        size, divisor = len(metric.columns), np.maximum(n, 1)
        mean = np.array([next(sums) for _ in range(size)]) / divisor
        raw = np.empty((size, size, len(n)))
        for first, second in combinations_with_replacement(range(size), 2):
            raw[first, second] = raw[second, first] = next(sums) / divisor
        covariance, squares = raw - mean[:, None] * mean, raw.diagonal().T
        third = next(sums) / divisor - 3 * mean[0] * covariance[0, 0] - mean[0] ** 3
        varies = LOST * squares < covariance.diagonal().T
        is_cancelled = np.any(CANCELLED * squares > covariance.diagonal().T, axis=0) & (n > 1)
        mean += np.array([[origins.get(name, 0)] for name in metric.columns])
        covariance = covariance * (varies[:, None] & varies)
        return cls(n, positive + negative, negative, mean, covariance, third * varies[0], is_cancelled)


def moments_by_arm(data: Any, metrics: Sequence[Metric], by: Sequence[str]) -> tuple[Totals, list[UnitMoments]]:
    """One pass over the data. Values that hardly vary beside their size take a second, measured from their mean."""
    names = list(dict.fromkeys(name for metric in metrics for name in metric.columns))

    def about(origins: Mapping[str, float]) -> tuple[Totals, list[UnitMoments]]:
        totals = totals_by_group(data, names, by, [partial(metric.prepared, origins) for metric in metrics], _products)
        sums = iter(totals.sums)
        return totals, [UnitMoments.of(metric, origins, sums) for metric in metrics]

    totals, moments = about({})
    if not any(each.is_cancelled.any() for each in moments):
        return totals, moments
    origins: dict[str, float] = {}
    for metric, each in sorted(zip(metrics, moments, strict=True), key=lambda pair: pair[1].is_cancelled.any()):
        origins |= zip(metric.columns, each.mean[:, np.argmax(each.n * each.is_cancelled)].tolist(), strict=True)
    return totals, about(origins)[1]
