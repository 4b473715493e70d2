"""The usual answers about what comes next, as one result that can be printed or saved."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import methodcaller
from typing import Any, TypeAlias

import numpy as np

from predecide.analyses.arguments import checked_fit, refuse_unused
from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors, leading, unwrapped
from predecide.core.choices import Side
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.core.progress import clocked
from predecide.core.ranges import Figure, ends
from predecide.distributions.distribution import Distribution, interval_cells
from predecide.distributions.fractions.requirements import Content, KOfM, is_next_value
from predecide.models.fit import Fit, range_in_words
from predecide.models.intervals import checked_plan
from predecide.present import words
from predecide.present.charts import Chart, Mark
from predecide.present.export import NOT_EXPORTED, with_keys
from predecide.present.report import Cells, Derived, Report, Table, span_over
from predecide.present.result import Result

MOST_FANS = 6  # in the report of a series with groups

Question: TypeAlias = Callable[[Fit], Distribution]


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
        ahead: If that was asked, how many periods after the last each row is. Periods are then on the first axis of
            every figure, and any groups on the last.
        time: The date, or the number, of each of those periods.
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
    fit: Any = field(metadata=NOT_EXPORTED)
    ask: Question = field(metadata=NOT_EXPORTED)
    name: str = field(metadata=NOT_EXPORTED)  # of what is forecast
    width: Array = field(metadata=NOT_EXPORTED)  # its rough spread
    level_in_words: str = field(metadata=NOT_EXPORTED)
    held: str | None = field(metadata=NOT_EXPORTED)  # what the interval holds, unless the next observation
    chances: dict[str, Figure] = field(metadata=NOT_EXPORTED)  # by what each is of
    limits: dict[str, float] = field(metadata=NOT_EXPORTED)  # of the range, as "above" and "below"
    achieved_level: Any = None
    ahead: Any = None
    time: Any = None

    @cached_property
    def distribution(self) -> Distribution:
        """Of what is forecast."""
        return self.ask(self.fit)

    def figures(self) -> dict[str, Any]:
        return {name: value for name, value in super().figures().items() if value is not None}

    def _by_row(self, figure: Any) -> Any:
        """With periods it is made flat, with each group's periods together."""
        return figure if self.ahead is None else np.broadcast_to(figure, self.width.shape).T.ravel()

    def _row_keys(self) -> Groups | None:
        groups = self.basis.grouping
        if groups is None or self.ahead is None:
            return groups
        return Groups(groups.columns, [key for key in groups.keys for _ in self.ahead])

    def columns(self) -> dict[str, Any]:
        """A row for each group and period."""
        if self.ahead is None:
            return super().columns()
        figures = {"time": None, "ahead": None} | self.figures()
        return with_keys(self._row_keys(), {name: self._by_row(figure) for name, figure in figures.items()})

    def report(self) -> Report:
        name, width, chances = self.name, self.width, self.chances
        if width.shape:
            return self._report_of_rows(chances, width)
        median, low, high = (
            words.number(x, float(width), self.median) for x in (self.median, ends(self.low)[0], ends(self.high)[1])
        )
        lines = [f"The chance that {event} is {words.percent(chance)}." for event, chance in reversed(chances.items())]
        middle = f"The median of {name}" if self.held else "Its median"
        lines.append(f"With {self._claim(low, high)}. {middle} is {median}.")
        return Report(lines, notes=self._notes(), basis=self.basis)

    def _report_of_rows(self, chances: dict[str, Figure], width: Any) -> Report:
        groups, columns = self.basis.grouping, {}
        each = "row" if groups and groups.columns == ("row",) else "group"
        if self.ahead is not None:
            period = self.fit._history.calendar.noun
            groups = None if groups else Groups((period,), list(self.time))
            each, columns = f"{period} by itself", {period: Cells(self._by_row(self.time), words.label)}
        columns |= interval_cells(*map(self._by_row, (self.median, self.low, self.high, width)))
        columns.pop({"upper": "low", "lower": "high"}.get(self.side, ""), None)
        columns |= {"m": Cells(self.size, words.stated)} if np.ndim(self.size) else {}
        columns |= {} if self.achieved_level is None else {"level": Cells(self.achieved_level, words.percent)}
        columns |= {"unit": Cells(self._by_row(self.unit), words.label)} if self.unit else {}
        columns |= {f"chance that {event}": Cells(self._by_row(p), words.percent) for event, p in chances.items()}
        figure = {"upper": self.high, "lower": self.low}.get(self.side, self.median)
        what = "median forecast" if self.side == "both" else f"{self.side} limit"
        gist = f"The {what} {span_over(groups, figure, width, self.median)}."
        answer = f"For each {each}, with {self._claim('low', 'high')}."
        return Report([answer], [Table(columns, self._row_keys())], self._notes(), basis=self.basis, headline=gist)

    def _notes(self) -> list[str]:
        """One trial, or one unit of exposure, may be far less than any row had."""
        if self.ahead is not None or (typical := self.fit.typical_size()) is None:
            return []
        if self.size is None:
            return ["That is for single trials or units of exposure, not for whole rows."]
        if np.array_equal(self.size, typical):
            return ["That is the size of the average row. For another, give m, or --next M."]
        return []

    def _claim(self, low: str, high: str) -> str:
        limits = {"both": f"between {low} and {high}", "upper": f"at most {high}", "lower": f"at least {low}"}
        level = self.level_in_words
        if self.achieved_level is not None:
            reached = "the level shown" if self.fit.shape else words.percent(self.achieved_level)
            level = f"a probability of at least {reached}"
        return f"{level}, {self.held or self.name} will be {limits[self.side]}"

    def _marks(self, axis: str) -> list[Mark]:
        return [Mark(f"{name} {words.stated(limit)}", **{axis: limit}) for name, limit in self.limits.items()]

    def _fan(self, place: int) -> Chart:
        periods = None if self.ahead is None else len(self.ahead)
        chart: Chart = self.fit._fan(periods, self.level, self.side, self._marks("y"), place)
        return chart

    @ignore_float_errors
    def chart(self) -> Chart:
        from predecide.models.fit_chart import fit_chart

        is_of_next = self.size is None and not (self.held or self.fit.shape)
        if self.ahead is not None or (is_of_next and self.fit._earlier_laws(1) is not None):
            return self._fan(0)
        kind = "tolerance " if self.content else "prediction " if self.held else ""
        limits = f"{kind}interval" if self.side == "both" else f"{self.side} {kind}limit"
        label, sample = f"{words.stated_percent(self.level)} {limits}", self.fit.sample if self.size is None else None
        return fit_chart(self.distribution, sample, (self.low, self.high), label, self._marks("x"))

    @ignore_float_errors
    def charts(self) -> list[Chart]:
        fans = 0 if self.ahead is None else min(int(np.sum(self.fit.usable)), MOST_FANS)
        return [self.chart(), *map(self._fan, range(1, fans))]


@clocked
def forecast(
    fit: Fit,
    level: float = 0.95,
    *,
    side: Side = "both",
    above: float | None = None,
    below: float | None = None,
    m: float | None = None,
    k: int | None = None,
    occasions: int | None = None,
    content: float | None = None,
    mean_of: int | None = None,
    ahead: int | None = None,
) -> Forecast:
    """Gather the usual answers about what comes next. This is what `predecide predict` prints.

    They come from the posterior predictive distribution (Geisser, sections 3.4 and 3.10).

    Args:
        fit: Any fit; for a regression, `fit.at(new)`.
        level: The probability of the interval.
        side: "both", or "upper" or "lower" for one limit.
        above: With `below`, the strict limits of a range whose chance is wanted. Either may be left out.
        below: See `above`.
        m: With a range, also give the chance that at least `k` of the next `m` fall in it. Without one, make the
            interval hold them. For counts, unless `k` or `occasions` is given, ask instead about the total of the
            next `m` trials or units of exposure: by default as many as the average row had.
        k: By default, all `m`.
        occasions: Make the interval hold them on each of this many occasions.
        content: Make it a tolerance interval, which holds this share of the population.
        mean_of: For measurements, ask about the mean of this many.
        ahead: For a series, give a row for each of this many periods, with its date, and a fan chart.

    Returns:
        A `Forecast`, with the `median`, the limits `low` and `high`, and any `probability`.

    Examples:
        >>> fit = pre.Normal().from_summary(n=30, mean=0.8056, sd=0.00928)
        >>> round(pre.forecast(fit, above=0.79, m=1000, k=900).probability_at_least, 3)
        0.91
        >>> round(pre.forecast(fit, content=0.99, side="lower").low, 4)
        0.7772
    """
    checked_fit(fit)
    level, side = checks.probability.one("level", level), checks.word("side", side, Side)
    content = None if content is None else checks.probability.one("content", content)
    limits = {
        name: checks.finite.one(name, limit)
        for name, limit in (("above", above), ("below", below))
        if limit is not None
    }
    periods: dict[str, Any] = {}
    if ahead is None:
        ask, size = _asked_about(fit, m, mean_of, is_of_each=not (k is None and occasions is None and content is None))
    else:
        others = {"m": m, "k": k, "occasions": occasions, "content": content, "mean_of": mean_of}
        refuse_unused(others, "with ahead, which gives each period by itself")
        (ask, periods), size = _by_period(fit, ahead), None
    k_of_m, counted = _k_of_m(m if size is None else None, k, occasions), None
    if limits and m is not None and size is None:
        if occasions is not None:
            raise InputError("occasions sets limits for the next m, so it cannot go with m and a range of yours.")
        k_of_m, counted = _k_of_m(None, None, None), k_of_m
    if content is not None and not is_next_value(k_of_m):
        raise InputError(
            "An interval holds a share of the population (content) or the next few (m, occasions). Give one."
        )
    noun = fit.model.value_noun
    held = f"the {noun}" if periods else None if is_next_value(k_of_m) else _in_words(fit, k_of_m)
    if content is not None:
        held = f"at least {words.stated_percent(content)} of all future {noun}s"

    def figures(part: Fit) -> dict[str, Any]:
        asked = ask(part)
        if size is not None or periods:
            low, high = asked.figures(lambda law: law.interval(floats(level), side))
        elif content is None:
            low, high = part.prediction_interval(level, m=k_of_m.m, k=k_of_m.k, occasions=k_of_m.occasions, side=side)
        else:
            low, high = part.tolerance_interval(content, level, side=side)
        name = asked.subject.name
        found = {"median": asked.median(), "low": low, "high": high, "name": name, "width": asked.width()}
        chances = _chances(part, asked, f"the {noun}" if periods else name, limits, counted)
        if not limits and size is None and fit.model.is_counted and np.nanmax(asked.laws.middle().support()[1]) == 1:
            chances["chances"] = {f"{name} is a success (1)": asked.sf(0)}
        return found | chances | {"level_in_words": asked.level_in_words(level)}

    found = fit._in_blocks(figures)
    unreached = np.asarray(np.isnan(ends(found["low"])[0]) & fit.usable & (not periods))
    basis = Derived([fit], {"too few values for limits at this level": unreached}) if unreached.any() else fit
    requirement = k_of_m if content is None else Content(floats(content))
    achieved = (
        fit._achieved_level(requirement, level, side) if size is None and hasattr(fit, "_achieved_level") else None
    )
    asked = {"level": level, "side": side, "content": content, "size": size, "limits": limits, "held": held}
    return Forecast(
        **found, **asked, **periods, unit=fit.sample.units, fit=fit, ask=ask, achieved_level=achieved, basis=basis
    )


def _chances(
    fit: Fit, asked: Distribution, name: str, limits: dict[str, float], counted: KOfM | None
) -> dict[str, Any]:
    """Of a range: that what is asked about falls in it, and that enough of the next few do."""
    found: dict[str, Any] = {"probability": None, "probability_at_least": None, "chances": {}}
    if limits:
        above, below = map(limits.get, ("above", "below"))
        where = range_in_words(*(None if limit is None else floats(limit) for limit in (above, below)))
        found["probability"] = found["chances"][f"{name} is {where}"] = asked.probability(above=above, below=below)
        if counted is not None:
            chance = fit.predict_count(counted.m, above=above, below=below).probability(at_least=counted.k)
            found["probability_at_least"] = found["chances"][f"{_in_words(fit, counted)} are {where}"] = chance
    return found


def _by_period(fit: Fit, ahead: int) -> tuple[Question, dict[str, Any]]:
    """Each of the periods to come, and the `ahead` and `time` that name them."""
    from predecide.models.dynamic.fit import DynamicFit
    from predecide.models.dynamic.laws import check_reach

    if not isinstance(fit, DynamicFit):
        raise InputError("ahead needs rows in time order. Fit them with pre.Dynamic(), or pre.Auto() and time=.")
    check_reach(last := checks.positive_count.one("ahead", ahead))
    steps = leading(np.arange(1, last + 1), fit.shape).astype(np.intp)
    return methodcaller("predict", steps), {"ahead": steps, "time": fit._labels(steps)}


def _asked_about(fit: Fit, m: float | None, mean_of: int | None, *, is_of_each: bool) -> tuple[Question, Any]:
    """The next value; or a total or a mean, with the trials, exposure or values that it covers."""
    if mean_of is not None:
        if fit.model.is_counted:
            raise InputError("These are counts, so ask about the total of the next few: m, or --next M.")
        if is_of_each or m is not None:
            raise InputError("The mean of the next few is one number. Leave out m (--next), k, occasions and content.")
        return methodcaller("predict_mean", size := checks.positive_count.one("mean_of", mean_of)), size
    if fit.model.is_counted and not is_of_each:
        if m is not None:
            return methodcaller("predict_total", size := fit.model.total_size.one("m", m)), size
        if (typical := fit.typical_size()) is not None:
            return partial(_typical_total, differs=typical.ndim > 0), unwrapped(typical)
    return methodcaller("predict"), None


def _typical_total(fit: Any, *, differs: bool) -> Distribution:
    """If the size differs between groups, its name must not be that which some block of them shares."""
    found: Distribution = fit.predict_total(np.broadcast_to(fit.typical_size(), fit.shape if differs else ()))
    return found


def _k_of_m(m: float | None, k: int | None, occasions: int | None) -> KOfM:
    if m is None and k is not None:
        raise InputError("k needs m: at least k of the next m.")
    size, needed, times = (
        None if value is None else checks.positive_count.one(name, value)
        for name, value in (("m", m), ("k", k), ("occasions", occasions))
    )
    return checked_plan(None, size or 1, needed, times or 1)


def _in_words(fit: Fit, k_of_m: KOfM) -> str:
    how_many = "all" if k_of_m.k == k_of_m.m else f"at least {words.stated(k_of_m.k)}"
    held = f"{how_many} of {fit.model.describe_next(words.stated(k_of_m.m))}"
    held = f"the next {fit.model.value_noun}" if k_of_m.m == 1 else held
    return held if k_of_m.once else f"on every one of {words.stated(k_of_m.occasions)} occasions {held}"
