"""The forecast of a series, with a row for each period to come."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from predecide.analyses.forecast_result import Forecast
from predecide.core import checks
from predecide.core.arrays import floats, ignore_float_errors, leading
from predecide.core.choices import Side
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.distributions.distribution import interval_cells
from predecide.models.dynamic.fan import fan_chart
from predecide.models.dynamic.fit import DynamicFit
from predecide.models.dynamic.laws import check_reach
from predecide.models.fit import Fit, range_in_words
from predecide.present import words
from predecide.present.charts import Chart, Mark
from predecide.present.report import Cells, Report, Table

MOST_FANS = 6  # in the report of a fit with groups


@dataclass(frozen=True, eq=False, repr=False)
class PeriodForecast(Forecast):
    """The figures of a `Forecast`, with the periods on their first axis and any groups on the last.

    Attributes:
        ahead: How many periods after the last each is.
        time: Its date, or its number.
    """

    ahead: Any
    time: Any

    def _by_group(self, figure: Any) -> Any:
        """Flat, with each group's periods together."""
        return np.broadcast_to(figure, self.distribution.shape).T.ravel()

    def _keys(self) -> Groups | None:
        groups = self.basis.grouping
        return groups and Groups(groups.columns, [key for key in groups.keys for _ in self.ahead])

    def columns(self) -> dict[str, Any]:
        """A row for each group and period."""
        figures = {"time": None, "ahead": None} | self.figures()
        keys = self._keys()
        labels = (
            {f"by_{name}" if name in figures else name: each for name, each in keys.by_column().items()} if keys else {}
        )
        return labels | {name: self._by_group(figure) for name, figure in figures.items()}

    def report(self) -> Report:
        assert isinstance(self.fit, DynamicFit)
        noun, figures = self.fit._history.calendar.noun, (self.median, self.low, self.high, self.distribution.width())
        columns = {noun: Cells(self._by_group(self.time), words.label)} | interval_cells(*map(self._by_group, figures))
        columns.pop({"upper": "low", "lower": "high"}.get(self.side, ""), None)
        if self.unit:
            columns["unit"] = Cells(self._by_group(self.unit), words.label)
        for event in self.events.values():
            columns[f"chance that {event}"] = Cells(self._by_group(self.probability), words.percent)
        answer = f"For each {noun} by itself, with {self._claim('low', 'high')}."
        gist = self._headline(None if self.fit.shape else Groups((noun,), list(self.time)))
        return Report([answer], [Table(columns, self._keys())], basis=self.basis, headline=gist)

    def _fan(self, place: int) -> Chart:
        assert isinstance(self.fit, DynamicFit)
        return fan_chart(self.fit, len(self.ahead), self.level, self.side, self.marks, place)

    @ignore_float_errors
    def chart(self) -> Chart:
        return self._fan(0)

    @ignore_float_errors
    def charts(self) -> list[Chart]:
        return [self._fan(place) for place in range(min(int(np.sum(self.fit.usable)), MOST_FANS))]


def by_period(fit: Fit, ahead: int, level: float, side: Side, limits: Mapping[str, float]) -> PeriodForecast:
    """`limits` has the ends of a range, as "above" and "below", if its chance is wanted."""
    if not isinstance(fit, DynamicFit):
        raise InputError("ahead needs rows in time order. Fit them with pre.Dynamic(), or pre.Auto() and time=.")
    check_reach(last := checks.positive_count.one("ahead", ahead))
    steps = leading(np.arange(1, last + 1), fit.shape).astype(np.intp)
    each = fit.predict(steps)
    low, high = each.figures(lambda law: law.interval(floats(level), side))
    noun, events, probability = f"the {fit.model.value_noun}", {}, None
    if limits:
        where = range_in_words(*(floats(limits[name]) if name in limits else None for name in ("above", "below")))
        events, probability = {"probability": f"{noun} is {where}"}, each.probability(**limits)
    marks = [Mark(f"{name} {words.stated(limit)}", y=limit) for name, limit in limits.items()]
    figures = each.median(), low, high, level, side, None, probability, None, None, fit.sample.units
    return PeriodForecast(*figures, fit, each, noun, events, marks, steps, fit._labels(steps), basis=fit)
