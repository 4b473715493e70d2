"""A fit to rows in time order."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from operator import methodcaller
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from predecide.core import checks
from predecide.core.arrays import Index, Mask, floats, ignore_float_errors, ranks_among_equals
from predecide.core.errors import InputError
from predecide.data.columns import Origin
from predecide.data.observing import are_names
from predecide.data.remarks import Remarks
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.series.calendar import BLANK, Times
from predecide.data.series.history import History, Timing, history_of
from predecide.data.series.reading import read_stamps
from predecide.data.series.stamps import VALUES, Stamps, joined, stamped_rows
from predecide.data.summaries.summary import Moments
from predecide.distributions.distribution import Distribution
from predecide.distributions.law import Law
from predecide.inference.family import Observed
from predecide.inference.leave_out.base import LeftOut
from predecide.inference.leave_out.cases import Cases
from predecide.inference.population import Population
from predecide.inference.row_forecasts import RowForecasts
from predecide.models.dynamic.fan import fan_over
from predecide.models.dynamic.laws import before_first_event
from predecide.models.dynamic.left_out import FromEarlierPeriods
from predecide.models.dynamic.noise import FEWEST
from predecide.models.dynamic.population import SeriesPopulation
from predecide.models.dynamic.smoothing import LONGEST_SEASON, USUAL_LENGTHS, smoothing_for
from predecide.models.fit import Fit
from predecide.models.model import Model
from predecide.models.new_rows import groups_in_fit, read_new_rows
from predecide.numerics.threads import blocks
from predecide.present import words
from predecide.present.charts import Chart, Mark, Plane

FAN = 12  # periods in a chart, unless a number is asked for
BLOCK = 2**16  # past periods that are predicted at a time
STAGES = 8  # times at which a backtest learns afresh what the series lend each other


@dataclass(frozen=True, kw_only=True)
class SeriesModel(Model[Moments]):
    """The settings and the words that a fit needs. `Dynamic` adds the reading of rows."""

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

    @abstractmethod
    def _for_history(self, history: History) -> "SeriesModel":
        """The model that a fit to this history holds."""

    def summarise(self, rows: Rows) -> Moments:
        return Moments(floats(1), rows["values"], floats(0))

    def problems(self, summary: Moments) -> Mapping[str, Mask]:
        return {
            f"a series needs at least {FEWEST} values": np.asarray(summary.n < FEWEST),
            "all its values are equal": np.asarray((summary.scatter == 0) & (not self.is_counted)),
        }

    def population(self, summary: Moments) -> Population:
        raise InputError("This needs rows that are alike, but those of a series depend on their order. Name a family.")

    def left_out(self, fit: Any, cases: Cases) -> LeftOut:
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


class Reading(NamedTuple):
    """The rows as they were read, and the arguments of `fit` that `update` keeps."""

    stamps: Stamps
    timing: Timing
    time: str | None
    pool: bool


def _sample(model: SeriesModel, history: History, stamps: Stamps) -> Sample[Any]:
    """The known periods as rows, in the order of the table."""
    cells = np.flatnonzero(history.is_known)
    cells = cells[np.argsort(history.positions[cells])]
    blanks = stamps.by_group(stamps.entries.rows - stamps.entries.known)
    is_merged = stamps.entries.known.sum() > len(cells)
    kept = np.zeros(
        max(history.positions.max(initial=-1) + 1, 0 if is_merged else int(stamps.entries.rows.sum())), bool
    )
    kept[history.positions[cells]] = True
    origin = Origin.of_column(stamps.variable) if stamps.variable else Origin("values")
    codes, remarks = history.runs.owner[cells] if stamps.groups else None, stamps.remarks.plus(Remarks(history.phrases))
    rows = Rows(
        {"values": history.values[cells]}, len(cells), {"values": origin}, stamps.groups, codes, kept, (), remarks
    )
    return Sample.of(model.summarise(rows), rows, blanks if stamps.groups else floats(blanks[0]))


class DynamicFit(Fit):
    """The fit of `Dynamic`. Questions about the next `m` allow for the dependence between periods."""

    model: SeriesModel
    _is_borrowing = False  # whether this is one group of a pooled fit, or a group of zeros
    _shares_smoothing: bool

    @ignore_float_errors
    def __init__(self, model: SeriesModel, reading: Reading, history: History) -> None:
        self._reading, self._history, self._shares_smoothing = reading, history, reading.pool
        model = model._for_history(history)
        super().__init__(model, _sample(model, history, reading.stamps))

    @property
    def model_name(self) -> str:
        return "Dynamic"

    @property
    def _is_empty(self) -> Mask:
        return np.asarray(self.usable & (self.sample.summary.mean == 0) & (self.sample.summary.scatter == 0))

    @cached_property
    def warnings(self) -> Mapping[str, str]:
        """Only "prior", for counts that are all 0. The usual checks are for rows that are alike."""
        if not self._is_empty.any() or self._future.knows_first_lumps:
            return {}
        where = f" in {words.counted(self._is_empty.sum(), 'group')}" if self.shape else ""
        text = f"Every count{where} is 0, so nothing shows how large one can be, and events are taken to come singly."
        return {"prior": text}

    @property
    def season(self) -> int | None:
        """The periods in a season, as given or as the dates say. None if several lengths are tried."""
        season = self.model.season or self._history.calendar.season
        return 1 if season and season > LONGEST_SEASON else season

    @cached_property
    @ignore_float_errors
    def _future(self) -> SeriesPopulation:
        smoothing = smoothing_for(self.season, self.model.trend)
        population = SeriesPopulation.of(self._history, np.asarray(self.usable), smoothing)
        return (
            population.learnt(is_pooled=self._reading.pool)
            if self._reading.pool or self._is_empty.any()
            else population
        )

    def _population_under(self, model: Model[Any]) -> Population:
        return self._future

    def predict(self, ahead: ArrayLike = 1) -> Distribution:
        """The distribution of the value so many periods after the last one.

        Args:
            ahead: One step, or an array of them. With groups, a list has a step for each group, and a column such as
                [[1], [2]] gives every step for every group.

        Returns:
            A `Distribution`.
        """
        steps, noun = self._checked("ahead", ahead, checks.positive_count), self._history.calendar.noun
        if not steps.size:
            raise InputError("ahead is empty. Give at least one step.")
        name = f"the {self.model.value_noun} at each step ahead"
        if not steps.ndim:
            later = f"in the next {noun}" if steps == 1 else f"{self._history.calendar.counted(float(steps))} ahead"
            name = f"the {self.model.value_noun} {later}"
        return self._ask(name, methodcaller("ahead", steps))

    def _labels(self, steps: Index) -> NDArray[Any]:
        """The date or number of the period so many steps after each group's last. Rows with no times count from 1."""
        return self._history.calendar.labels(self._history.last.reshape(self.shape) + steps)

    def __getitem__(self, key: Any) -> "DynamicFit":
        sample, stamps = self.sample.group(key), self._reading.stamps
        assert stamps.groups is not None
        own = stamps.entries.at(stamps.entries.codes == (place := stamps.groups.place(key)))
        own = own._replace(codes=np.zeros_like(own.codes))
        stamps = replace(
            stamps, entries=own, groups=None, remarks=replace(sample.remarks, phrases=stamps.remarks.phrases)
        )
        fit = DynamicFit(self.model, self._reading._replace(stamps=stamps, pool=False), self._history.only(place))
        return fit._with_priors_of(self) if self._reading.pool or self._is_empty[place] else fit

    def _with_priors_of(self, lender: "DynamicFit") -> "DynamicFit":
        """One group keeps what it learnt from the others."""
        self._future, self._is_borrowing = self._future.borrowing(lender._future), True
        self._shares_smoothing = lender._shares_smoothing
        return self

    def _arguments(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> tuple[Any, Any]:
        """The `time` and `by` of later rows. A table has the columns that the fit's had."""
        for name in (name for name, source in columns.items() if source is not None and name != "time"):
            if columns[name] != getattr(self._reading.timing, name, None):
                raise InputError(f"Later rows are read as the fit's were, so leave out {name}=.")
        if by is None and data is not None and self.grouping:
            by = (self.grouping.columns[:-1] or None) if are_names(values) else self.grouping.columns
        time = columns.get("time")
        return self._reading.time if time is None and data is not None else time, by

    def _placed(self, stamps: Stamps) -> tuple[Index, Times]:
        """Each entry's series, or -1 for a new one, and its period. Rows with no times follow on from the last."""
        entries, history, own = stamps.entries, self._history, self._reading.stamps
        series = groups_in_fit(Rows({}, len(entries.codes), {}, stamps.groups, entries.codes), self.grouping)
        if stamps.are_dates is None:
            return series, np.where(series < 0, history.last.max(), history.last[series]) + entries.first
        if stamps.are_dates != own.are_dates:
            joined([own, stamps])
        return series, history.calendar.periods(entries.first)

    @ignore_float_errors
    def update(self, values: Any, *, data: Any = None, by: Any = None, **columns: Any) -> "DynamicFit":
        """A new fit that also knows these later rows. Without `time` they are the next periods, in order.

        Returns:
            A `DynamicFit`. This one is unchanged.
        """
        (time, by), (own, timing, _, _) = self._arguments(values, data, by, columns), self._reading
        later = read_stamps(values, time, data, by, by_day=timing.every is not None)
        if later.are_dates is None and own.are_dates is not None and timing.every is None:
            times = self._history.calendar.starts(self._placed(later)[1])
            later = replace(later, entries=later.entries._replace(first=times, last=times), are_dates=own.are_dates)
        stamps = joined([own, later])
        if own.are_dates is not None:
            _refuse_earlier(stamps, len(own.entries.codes))
        fit = DynamicFit(self.model, self._reading._replace(stamps=stamps), history_of(stamps, timing))
        return fit._with_priors_of(self) if self._is_borrowing else fit

    def _row_laws(self, rows: Rows) -> Law:
        """Their column "ahead" says how many periods after the last each row comes; by default they follow in order."""
        codes = rows.group_of
        steps = rows["ahead"] if "ahead" in rows.columns else floats(ranks_among_equals(codes) + 1)
        return self._future.law(np.ravel(self._future.places)[codes], steps)

    def _new_rows(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> tuple[Rows, RowForecasts]:
        time, by = self._arguments(values, data, by, columns)
        rows = read_new_rows(self.sample, self.model.roles, values, data, by, {})
        stamps, calendar = stamped_rows(values, time, data, by), self._history.calendar
        series, periods = self._placed(stamps)
        steps, times = periods - self._history.last[series], stamps.entries.first
        is_placed = (series >= 0) & (times != BLANK)
        if stamps.are_dates is not None:
            origin, is_merged = rows.origins["values"], self._reading.timing.every is not None
            repeats = ranks_among_equals(np.unique(series + 1j * periods, return_inverse=True)[1]) > 0
            faults = {
                f"it is not after the last {calendar.noun} that was fitted": steps < 1,
                f"it falls between two {calendar.noun}s": calendar.is_off(times) & (not is_merged),
                f"an earlier row is of the same {calendar.noun}": repeats & (self._reading.timing.combine is not None),
            }
            for complaint, broken in faults.items():
                if np.any(broken & is_placed):
                    raise origin.fault(broken & is_placed, complaint, f"Give one row for each later {calendar.noun}.")
        placed = np.flatnonzero(is_placed)
        law = self._row_laws(Rows({"ahead": floats(steps[placed])}, len(placed), {}, None, series[placed]))
        return rows, RowForecasts(placed, Observed.of_rows(rows).at(placed), law, np.arange(len(placed)))

    def _earlier_laws(self, ahead: int) -> Iterator[RowForecasts]:
        """Only the kind of a series, such as counts that are often 0, is taken from all its rows."""
        history, runs = self._history, self._history.runs
        places, ranks = np.ravel(self._future.places), runs.rank
        cells = np.flatnonzero(history.is_known & (ranks >= ahead) & ~np.isnan(places[runs.owner]))
        borrows = self._reading.pool | (before_first_event(history)[cells - ahead] & bool(self.shape))
        stages, cells = [(cells[~borrows], self._future)], cells[borrows]
        if len(cells):
            periods = (history.first[runs.owner] + ranks)[cells]
            edges = np.unique(np.linspace(periods.min(), periods.max() + 1, STAGES + 1).astype(np.int64))
            learnt = partial(self._future.learnt, is_pooled=self._reading.pool)
            stages += [
                (cells[(periods >= start) & (periods < stop)], learnt(start - ahead)) for start, stop in pairwise(edges)
            ]
        for own, population in stages:
            for some in (own[block] for block in blocks(len(own), BLOCK) if len(own)):
                law = population.law(places[runs.owner[some]], floats(ahead), origins=ranks[some] - ahead)
                values = history.values[some]
                observed = Observed(values, values, np.ones(len(some)))
                yield RowForecasts(history.positions[some], observed, law, np.arange(len(some)))

    def _how_much_data(self) -> str:
        history, calendar = self._history, self._history.calendar
        data = calendar.counted(history.is_known.sum())
        if self._reading.stamps.are_dates is not None:
            data += f" from {calendar.label(history.first.min())} to {calendar.label(history.last.max())}"
        return data

    def facts(self) -> Mapping[str, str]:
        model = self.model._describe_with(self.season)
        if self._shares_smoothing:
            model += "; the groups share what they show of its smoothing"
        if self._is_empty.any() and self._future.knows_first_lumps:
            model += "; a series of zeros takes the chance and size of its first event from the other groups"
        data = super().facts()["Data"]
        if late := int(np.count_nonzero(self._future.idle)):
            data += "; the zeros at the start are left out" + (
                f" in {words.counted(late, 'group')}" if self.shape else ""
            )
        return {"Data": data, "Model": model}

    @ignore_float_errors
    def chart(self) -> Chart:
        """A fan of the next periods, after the history. Groups are ranked by their next value."""
        return super().chart() if self.shape else self._fan()

    def _fan(
        self,
        ahead: int | None = None,
        level: float = 0.95,
        side: str = "both",
        marks: Sequence[Mark] = (),
        place: int = 0,
    ) -> Chart:
        """With groups, it shows the one at this place among those that are not skipped."""
        fit, whose = self, ""
        if groups := self.groups:
            key = groups[np.flatnonzero(self.usable)[place]]
            fit, whose = self[key], f"{words.label(key)} (one of {len(groups):,} groups): "
        ahead, calendar = ahead or FAN, self._history.calendar
        layers = fan_over(fit._history, fit._future.ahead(np.arange(1.0, ahead + 1)), level, side)
        title = words.sentence(f"{whose}the next {calendar.counted(ahead) if ahead > 1 else calendar.noun}")
        axes = self._reading.time or calendar.noun, fit.variable or fit.model.value_noun
        return Plane(title, *axes, [*layers, *marks], "whole" if calendar.unit == "number" else "date")


def _refuse_earlier(stamps: Stamps, known: int) -> None:
    """The entries after the first `known` must be no earlier than those of their group that had a value."""
    old, new = stamps.entries.at(slice(known)), stamps.entries.at(slice(known, None))
    ends = np.full(stamps.size, BLANK)
    np.maximum.at(ends, old.codes[old.known > 0], old.last[old.known > 0])
    if early := np.sum(new.rows[(new.first < ends[new.codes]) & (new.first != BLANK)]):
        raise InputError(
            f"update adds later rows, but the fit goes past the time of {words.counted(early, 'row')} of these. "
            "Leave out the rows that it has, or fit all the data afresh."
        )
