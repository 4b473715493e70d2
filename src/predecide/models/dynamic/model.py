"""`Dynamic`: the model for rows in time order."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from predecide.core import checks
from predecide.core.arrays import ignore_float_errors, with_fields
from predecide.core.choices import Combine, Every, Gaps
from predecide.core.errors import InputError
from predecide.data.series.history import History, Timing, history_of
from predecide.data.series.reading import read_stamps
from predecide.models.dynamic.fit import DynamicFit, Reading, SeriesModel


@dataclass(frozen=True, kw_only=True)
class Dynamic(SeriesModel):
    """A series with a level that drifts, a damped trend and a season: exponential smoothing, averaged over.

    A Kalman filter runs at each of many smoothing weights, on the logarithm, the root and the values themselves. Their
    forecasts are mixed by how well each predicted the past, one period at a time. Counts get whole answers.

    Args:
        season: The periods in a season; 1 rules one out. By default it comes from the dates, and without dates 4, 7
            and 12 are tried. Whether there is a season at all is averaged over.
        trend: False rules a trend out, and True insists on one. By default both are averaged over.

    Raises:
        InputError: If the season is longer than 168 periods.

    Examples:
        >>> sales = [52, 71, 60, 38, 55, 76, 63, 41, 59, 78, 68, 44, 61, 83, 70, 47]
        >>> fit = pre.Dynamic(season=4).fit(sales)
        >>> fit.predict(ahead=[1, 2]).median().tolist(), fit.predict_total(4).ppf(0.95)
        ([65.0, 86.0], 283.0)
    """

    @ignore_float_errors
    def fit(
        self,
        values: Any,
        *,
        data: Any = None,
        by: Any = None,
        time: Any = None,
        season: int | None = None,
        gaps: Gaps | None = None,
        every: Every | None = None,
        combine: Combine | None = None,
        pool: bool = False,
        **columns: Any,
    ) -> DynamicFit:
        """Fit one series, or one for each group. A blank value is unknown.

        Args:
            values: A list, an array or a series; or with `data`, a column's name, or several for a series each.
            data: A data frame, a dict of columns, or the path of a file. A lazy frame is merged by its engine.
            by: The column, or list of columns, that splits the rows into series. Without `data`, the labels.
            time: Dates, times or whole numbers, in any order. Without it the rows are equally spaced, oldest first.
            season: As for the model, in its place.
            gaps: What a period with no row means. It is "unknown" for measurements, and must be said for counts. With
                "zero", every series runs to the last period of the data.
            every: "day", "week" (from Monday) or "month", to put rows into such periods. A first or last one that is
                incomplete is left out.
            combine: "sum" or "mean": how the rows of one period are merged.
            pool: Learn the prior on the smoothing weights from all the groups, which helps short series.
            **columns: None are taken.

        Returns:
            A fit whose `predict` takes `ahead`.

        Raises:
            InputError: If a period has several rows and `combine` is not given, or counts have gaps and `gaps` is not.
        """
        for name in (name for name, source in columns.items() if source is not None):
            raise InputError(f"A series takes no {name}=. It takes: time, season, gaps, every, combine and pool.")
        timing = Timing(gaps, every, combine)
        stamps = read_stamps(values, time, data, by, by_day=every is not None)
        if checks.one_of("pool", pool, (True, False)) and stamps.groups is None:
            raise InputError("pool lets groups borrow from each other, so it needs by= (--by).")
        model = self if season is None else replace(self, season=season)
        reading = Reading(stamps, timing, time if isinstance(time, str) else None, pool)
        return DynamicFit(model, reading, history_of(stamps, timing))

    def _for_history(self, history: History) -> "Dynamic":
        model = (CountedDynamic if history.are_counts else Dynamic)(season=self.season, trend=self.trend)
        return with_fields(model, period=history.calendar.noun)


@dataclass(frozen=True, kw_only=True)
class CountedDynamic(Dynamic):
    """What `Dynamic` becomes once it has seen that the values are counts."""

    is_counted: ClassVar[bool] = True
    value_noun: ClassVar[str] = "count"
