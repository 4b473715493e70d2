"""`Dynamic`: the model for rows in time order."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Mask, floats, ignore_float_errors, with_fields
from predecide.core.choices import Combine, Every, Gaps
from predecide.core.errors import InputError
from predecide.data.rows import Role, Rows
from predecide.data.series.history import History, Timing, history_of
from predecide.data.series.reading import read_stamps
from predecide.data.series.stamps import VALUES
from predecide.data.summaries.summary import Moments
from predecide.inference.population import Population
from predecide.models.dynamic.fit import DynamicFit, Reading
from predecide.models.dynamic.noise import FEWEST
from predecide.models.dynamic.smoothing import LONGEST_SEASON, USUAL_LENGTHS
from predecide.models.model import Model

if TYPE_CHECKING:
    from predecide.inference.leave_out.base import LeftOut
    from predecide.inference.leave_out.cases import Cases


@dataclass(frozen=True, kw_only=True)
class Dynamic(Model[Moments]):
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
        ([65.0, 87.0], 282.0)
    """

    season: int | None = None
    trend: bool | None = None
    period: str = field(default="period", init=False, repr=False, compare=False)  # what the data call one

    roles: ClassVar[Mapping[str, Role]] = {"values": VALUES}
    follows_time: ClassVar[bool] = True

    def __post_init__(self) -> None:
        checks.one_of("trend", self.trend, (None, True, False))
        if self.season is not None:
            object.__setattr__(self, "season", season := int(checks.positive_count.one("season", self.season)))
            if season > LONGEST_SEASON:
                raise InputError(
                    f"season must be at most {LONGEST_SEASON}, but it is {season:,}. For a longer one, merge the rows "
                    "into longer periods, with every and combine."
                )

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

    def summarise(self, rows: Rows) -> Moments:
        return Moments(floats(1), rows["values"], floats(0))

    def problems(self, summary: Moments) -> Mapping[str, Mask]:
        return {
            f"a series needs at least {FEWEST} values": np.asarray(summary.n < FEWEST),
            "all its values are equal": np.asarray((summary.scatter == 0) & (not self.is_counted)),
        }

    def population(self, summary: Moments) -> Population:
        raise InputError("This needs rows that are alike, but those of a series depend on their order. Name a family.")

    def left_out(self, fit: Any, cases: "Cases") -> "LeftOut":
        from predecide.models.dynamic.left_out import FromEarlierPeriods

        return FromEarlierPeriods(fit, cases)

    def describe(self) -> str:
        return self._describe_with(self.season)

    def _describe_with(self, season: int | None) -> str:
        parts = ["a drifting level", {None: "perhaps a trend", True: "a trend", False: "no trend"}[self.trend]]
        lengths = season or f"{', '.join(map(str, USUAL_LENGTHS[:-1]))} or {USUAL_LENGTHS[-1]}"
        return f"Dynamic: {', '.join(parts)} and " + ("no season" if season == 1 else f"perhaps a season of {lengths}")

    def describe_data(self, summary: Moments) -> str:
        return f"{np.sum(summary.n):,.0f} values"

    def describe_next(self, m: str) -> str:
        return f"the next {m} {self.period}s"


@dataclass(frozen=True, kw_only=True)
class CountedDynamic(Dynamic):
    """What `Dynamic` becomes once it has seen that the values are counts."""

    is_counted: ClassVar[bool] = True
    value_noun: ClassVar[str] = "count"
