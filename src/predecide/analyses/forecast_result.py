"""What `forecast` gives, as one result that can be printed or saved."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from predecide.core.arrays import ignore_float_errors
from predecide.core.choices import Side
from predecide.core.groups import Groups
from predecide.core.ranges import Figure, ends
from predecide.distributions.distribution import Distribution, interval_cells
from predecide.models.fit import Fit
from predecide.present import words
from predecide.present.charts import Chart, Mark
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table, span_over
from predecide.present.result import Result

if TYPE_CHECKING:
    from predecide.models.dynamic.fit import DynamicFit


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Result):
    """Limits for what comes next, and if asked the chance of a range.

    Attributes:
        median: Of the next observation.
        low: With `high`, the interval that holds what was asked, by default that observation, with probability `level`.
        probability: That the next observation falls in the range, or None without one.
        probability_at_least: That enough of the next few do, or None if that was not asked.
        size: For a total or a mean, the trials, exposure or values that it covers.
        unit: Each group's unit of measurement, if they differ.
        achieved_level: The probability that each interval really has, if few detections keep some from `level`.
    """

    median: Figure
    low: Figure
    high: Figure
    level: float
    side: Side
    content: float | None
    probability: Figure
    probability_at_least: Figure
    size: Any
    unit: list[str | None] | None
    fit: Fit = field(metadata=NOT_EXPORTED)
    distribution: Distribution = field(metadata=NOT_EXPORTED)
    held: str | None = field(metadata=NOT_EXPORTED)  # what the interval holds, unless the next observation
    events: dict[str, str] = field(metadata=NOT_EXPORTED)  # what each probability is of
    marks: list[Mark] = field(metadata=NOT_EXPORTED)
    achieved_level: Any = field(default=None, kw_only=True)

    if TYPE_CHECKING:

        @property
        def time(self) -> Any:
            """With `ahead`, the date or the number of each period."""

    def figures(self) -> dict[str, Any]:
        return {name: value for name, value in super().figures().items() if value is not None}

    def report(self) -> Report:
        name = self.distribution.subject.name
        chances = {event: getattr(self, figure) for figure, event in self.events.items()}
        if not chances and self.size is None and self.fit.model.value_noun == "outcome":
            chances = {f"{name} is a success (1)": self.distribution.sf(0)}
        width = self.distribution.width()
        if self.distribution.shape:
            columns = interval_cells(self.median, self.low, self.high, width)
            columns.pop({"upper": "low", "lower": "high"}.get(self.side, ""), None)
            columns |= {"m": Cells(self.size, words.stated)} if np.ndim(self.size) else {}
            columns |= {} if self.achieved_level is None else {"level": Cells(self.achieved_level, words.percent)}
            columns |= {"unit": Cells(self.unit, words.label)} if self.unit else {}
            columns |= {f"chance that {event}": Cells(chance, words.percent) for event, chance in chances.items()}
            each = "row" if self.fit.grouping and self.fit.grouping.columns == ("row",) else "group"
            answer = f"For each {each}, with {self._claim('low', 'high')}."
            table, gist = Table(columns, self.basis.grouping), self._headline(self.basis.grouping)
            return Report([answer], [table], self._notes(), basis=self.basis, headline=gist)
        median, low, high = (
            words.number(x, float(width), self.median) for x in (self.median, ends(self.low)[0], ends(self.high)[1])
        )
        lines = [f"The chance that {event} is {words.percent(chance)}." for event, chance in reversed(chances.items())]
        middle = f"The median of {name}" if self.held else "Its median"
        lines.append(f"With {self._claim(low, high)}. {middle} is {median}.")
        return Report(lines, notes=self._notes(), basis=self.basis)

    def _headline(self, groups: Groups | None) -> str:
        figure = {"upper": self.high, "lower": self.low}.get(self.side, self.median)
        what = "median forecast" if self.side == "both" else f"{self.side} limit"
        return f"The {what} {span_over(groups, figure, self.distribution.width(), self.median)}."

    def _notes(self) -> list[str]:
        """One trial, or one unit of exposure, may be far less than any row had."""
        if (typical := self.fit.typical_size()) is None:
            return []
        if self.size is None:
            return ["That is for single trials or units of exposure, not for whole rows."]
        if np.array_equal(self.size, typical):
            return ["That is the size of the average row. For another, give m, or --next M."]
        return []

    def _claim(self, low: str, high: str) -> str:
        limits = {"both": f"between {low} and {high}", "upper": f"at most {high}", "lower": f"at least {low}"}
        level = self.distribution.level_in_words(self.level)
        if self.achieved_level is not None:
            reached = "the level shown" if self.fit.shape else words.percent(self.achieved_level)
            level = f"a probability of at least {reached}"
        return f"{level}, {self.held or self.distribution.subject.name} will be {limits[self.side]}"

    @ignore_float_errors
    def chart(self) -> Chart:
        if self.size is None and not (self.held or self.fit.shape) and self.fit._earlier_laws(1) is not None:
            from predecide.models.dynamic.fan import fan_chart

            marks = [Mark(mark.label, y=mark.x) for mark in self.marks]
            return fan_chart(cast("DynamicFit", self.fit), level=self.level, side=self.side, marks=marks)
        kind = "tolerance " if self.content else "prediction " if self.held else ""
        limits = f"{kind}interval" if self.side == "both" else f"{self.side} {kind}limit"
        label = f"{words.stated_percent(self.level)} {limits}"
        from predecide.models.fit_chart import fit_chart

        return fit_chart(
            self.distribution, self.fit.sample if self.size is None else None, (self.low, self.high), label, self.marks
        )
