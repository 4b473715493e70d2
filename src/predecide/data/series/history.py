"""Series with a value, or nan, for every period. Repeats, gaps and part periods are settled here, and told."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Index, Mask, floats
from predecide.core.choices import Combine, Every, Gaps
from predecide.core.errors import InputError, first_few
from predecide.core.groups import Groups
from predecide.data import limits
from predecide.data.series.calendar import BLANK, DAY, MERGE, Calendar, Times
from predecide.data.series.stamps import Entries, Stamps
from predecide.numerics.ragged import RaggedIndex
from predecide.present import words

MOST_PERIODS = 200_000  # of one series


@dataclass(frozen=True)
class Timing:
    """The arguments of `fit` that say how rows become periods."""

    gaps: Gaps | None = None
    every: Every | None = None
    combine: Combine | None = None

    def __post_init__(self) -> None:
        for name, kind in (("gaps", Gaps), ("every", Every), ("combine", Combine)):
            if getattr(self, name) is not None:
                checks.word(name, getattr(self, name), kind)


@dataclass(frozen=True, eq=False)
class History:
    """The series lie end to end in `values`. Each starts with a known value, in the period `first`."""

    calendar: Calendar
    runs: RaggedIndex
    first: Times
    values: Array
    positions: Index  # of each known value: its row, or its place among the periods if rows were merged
    are_counts: bool
    phrases: tuple[str, ...] = ()  # what was done to the rows

    @property
    def last(self) -> Times:
        return self.first + self.runs.lengths - 1

    @cached_property
    def is_known(self) -> Mask:
        return ~np.isnan(self.values)

    def table(self, series: Index, length: int) -> Array:
        """Periods × these series, each from its own start, with nan past its end."""
        ranks = np.arange(length)[:, None]
        inside = ranks < self.runs.lengths[series]
        return np.where(inside, self.values[np.where(inside, self.runs.starts[series] + ranks, 0)], np.nan)

    def without_first(self, periods: Index) -> "History":
        """Each series from so many periods after its start."""
        kept = self.runs.rank >= periods[self.runs.owner]
        runs, first = RaggedIndex(self.runs.lengths - periods), self.first + periods
        return replace(self, runs=runs, first=first, values=self.values[kept], positions=self.positions[kept])

    def only(self, series: int) -> "History":
        own = slice(start := self.runs.starts[series], start + self.runs.lengths[series])
        runs, first = RaggedIndex(self.runs.lengths[[series]]), self.first[[series]]
        return replace(self, runs=runs, first=first, values=self.values[own], positions=self.positions[own], phrases=())


def history_of(stamps: Stamps, timing: Timing) -> History:
    if stamps.are_dates is None and timing != Timing():
        raise InputError("gaps, every and combine have no effect without time=, the column of dates. Give that too.")
    if timing.every and not stamps.are_dates:
        raise InputError("every needs dates, but the times are whole numbers. To merge equal times, give only combine.")
    timed = stamps.entries.at(stamps.entries.first != BLANK)
    if not timed.known.any():
        raise InputError("There is nothing to fit: the data have no values.")
    are_dates = bool(stamps.are_dates)
    calendar = Calendar.named(timing.every) if timing.every else Calendar.of(timed.first, are_dates=are_dates)
    entries, phrases = timed.merged(calendar.periods(timed.first)), []
    if is_merged := bool(np.any(entries.rows > 1)):
        if timing.combine is None:
            where = _first(entries.codes, calendar.periods(entries.first), entries.rows > 1, calendar, stamps.groups)
            others = "" if stamps.groups else " If the rows are of several series, name their column as by= (--by)."
            advice = 'Give combine="sum" or "mean" (--combine) to merge them'
            advice += ', and every="day", "week" or "month" (--every) for longer periods.' if are_dates else "."
            raise InputError(f"Several rows fall in one period, as in {where}. {advice}{others}")
        phrases.append(f"each is the {timing.combine} of its rows")
        if timing.every:
            entries, dropped = _complete(entries, calendar, stamps.groups, of_each=timing.gaps != "zero")
            phrases += dropped
    history, has_row = _laid_out(entries, calendar, stamps, timing)
    history, told = _with_gaps(history, has_row, stamps.groups, timing.gaps)
    phrases += told
    # Periods that are not rows of the table are numbered after those that are.
    is_new = history.is_known & (is_merged | ~has_row)
    history.positions[is_new] = np.arange(is_new.sum()) + (0 if is_merged else int(stamps.entries.rows.sum()))
    if early := np.sum(
        (history.last < history.last.max()) & (history.runs.lengths > 0) & (stamps.are_dates is not None)
    ):
        end = calendar.label(history.last.max())
        phrases.append(f"each group is forecast from its own last {calendar.noun}, which for {early:,} is before {end}")
    return replace(history, phrases=tuple(phrases))


def _named(code: int, period: int, calendar: Calendar, groups: Groups | None) -> str:
    when = f"period {calendar.label(period)}" if calendar.unit == "number" else calendar.label(period)
    return f'{when} of "{words.label(groups.keys[code])}"' if groups else when


def _first(codes: Index, periods: Times, wanted: Mask, calendar: Calendar, groups: Groups | None) -> str:
    place = wanted.argmax()
    return _named(codes[place], periods[place], calendar, groups)


def _complete(
    entries: Entries, calendar: Calendar, groups: Groups | None, *, of_each: bool
) -> tuple[Entries, list[str]]:
    """Without a first or last period that is incomplete: of the whole table, and if `of_each` of any group."""
    periods = calendar.periods(entries.first)
    together = entries._replace(codes=np.zeros_like(entries.codes)).merged(periods)
    cut = calendar.periods(together.first)[_incomplete(together, calendar)]
    is_cut = np.isin(periods, cut)
    names = list(map(calendar.label, cut))
    if groups and of_each:
        own = _incomplete(entries, calendar) & ~is_cut
        names += [
            _named(code, period, calendar, groups)
            for code, period in zip(entries.codes[own], periods[own], strict=True)
        ]
        is_cut |= own
    if not entries.known[~is_cut].any():
        raise InputError(f"No {calendar.noun} is complete. Give a shorter period as every (--every).")
    return entries.at(~is_cut), [f"left out as incomplete: {first_few(names, str, ', ', 4)}"] if names else []


def _incomplete(entries: Entries, calendar: Calendar) -> Mask:
    """Rows may be on weekdays or in opening hours only, so the periods in between show how much idle time is usual."""
    periods, runs = calendar.periods(entries.first), RaggedIndex(np.unique(entries.codes, return_counts=True)[1])
    is_first, is_last = runs.rank == 0, runs.rank == runs.lengths[runs.owner] - 1
    is_inner = ~is_first & ~is_last
    inner = np.bincount(runs.owner[is_inner], minlength=len(runs))
    found = np.zeros(len(periods), dtype=bool)
    before, after = entries.first - calendar.starts(periods), calendar.starts(periods + 1) - 1 - entries.last
    for is_outer, idle in ((is_first, before), (is_last, after)):
        spare = idle if calendar.step == DAY else idle // DAY
        in_order = spare[np.lexsort((spare, ~is_inner, runs.owner))]
        middle, high, most = (
            in_order[runs.starts + np.ceil(share * np.maximum(inner - 1, 0)).astype(np.intp)] for share in (0.5, 0.9, 1)
        )
        found |= is_outer & (spare > np.minimum(2 * high - middle, most)[runs.owner])
    return found


def _laid_out(entries: Entries, calendar: Calendar, stamps: Stamps, timing: Timing) -> tuple[History, Mask]:
    """With nan for a period that has no value; and which periods have a row."""
    periods, is_known = calendar.periods(entries.first), entries.known > 0
    # Without times a blank at the end still holds its place. With them it may be a row for a date still to come.
    counts_as_end = is_known | (stamps.are_dates is None)
    first, last = np.full(stamps.size, periods.max() + 1), np.full(stamps.size, periods.min())
    np.minimum.at(first, entries.codes[is_known], periods[is_known])
    np.maximum.at(last, entries.codes[counts_as_end], periods[counts_as_end])
    is_empty = first > periods.max()
    runs = RaggedIndex(np.where(is_empty, 0, (last.max() if timing.gaps == "zero" else last) - first + 1))
    if runs.lengths.max() > MOST_PERIODS or runs.lengths.sum() > limits.MOST_OF_FILE:
        raise InputError(
            f"The times span {calendar.counted(runs.lengths.max())}, and the limits are {MOST_PERIODS:,} in a series "
            f"and {limits.MOST_OF_FILE:,} in all. Take fewer rows, or longer periods. {MERGE}"
        )
    ranks = periods - first[entries.codes]
    inside = (ranks >= 0) & (ranks < runs.lengths[entries.codes])
    entries, cells = entries.at(inside), (runs.starts[entries.codes] + ranks)[inside]
    values, positions = np.full(len(runs.owner), np.nan), np.full(len(runs.owner), -1)
    totals = entries.total / entries.known if timing.combine == "mean" else entries.total
    values[cells], positions[cells] = np.where(entries.known > 0, totals, np.nan), entries.position
    are_means = timing.combine == "mean" and np.any(entries.known > 1)
    are_counts = bool(checks.count.holds(values[~np.isnan(values)]).all() and not are_means)
    first = np.where(is_empty, last.max() + 1, first)
    return History(calendar, runs, first, floats(values), positions, are_counts), positions >= 0


def _with_gaps(history: History, has_row: Mask, groups: Groups | None, gaps: Gaps | None) -> tuple[History, list[str]]:
    if has_row.all():
        return history, []
    runs, calendar = history.runs, history.calendar
    absent = f"{calendar.counted(int(np.sum(~has_row)))} with no row"
    if gaps is None and history.are_counts:
        where = _first(runs.owner, history.first[runs.owner] + runs.rank, ~has_row, calendar, groups)
        raise InputError(
            f'These counts have {absent}, starting at {where}. If that means a count of 0, give gaps="zero" '
            '(--gaps zero). If the count is not known, give gaps="unknown" (--gaps unknown).'
        )
    values = np.where(has_row, history.values, 0) if gaps == "zero" else history.values
    return replace(history, values=values), [f"{absent} taken as {'0' if gaps == 'zero' else 'unknown'}"]
