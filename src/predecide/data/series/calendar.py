"""Times as whole numbers, and the evenly spaced periods that they fall in."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from predecide.core import checks
from predecide.core.arrays import Array, Mask
from predecide.core.errors import InputError
from predecide.data.columns import Column
from predecide.present import words

Times: TypeAlias = NDArray[np.int64]
"""Microseconds since 1970 for dates, and otherwise the user's own whole numbers."""

BLANK = np.iinfo(np.int64).min  # which is also NaT
SECOND = 10**6
DAY = 86_400 * SECOND
SPANS = {"week": 7 * DAY, "day": DAY, "hour": 3600 * SECOND, "minute": 60 * SECOND, "second": SECOND, "microsecond": 1}
A_MONDAY = 4 * DAY
MOST_UNEVEN = 20  # steps in the median distance between times of day, past which they are on no clock
MERGE = 'Give every="day", "week" or "month" with combine="sum" or "mean" (--every and --combine).'


def read_times(column: Column) -> tuple[Times, bool]:
    """Each row's time, and whether they are dates."""
    if not column.is_numeric():
        return column.dates().astype(np.int64), True
    numbers = column.numbers()
    is_blank = np.isnan(numbers)
    known, broken = numbers[~is_blank], ~is_blank & ~checks.count.holds(np.abs(numbers))
    dates = _decimal_years(known) if broken.any() else _packed_dates(known.astype(np.int64))
    if dates is None and broken.any():
        advice = "A time is a date, a year with a fraction for its month or quarter, or the number of its period."
        raise column.origin.fault(broken, f"{numbers[broken][0]:.12g} is not a whole number", advice)
    times = np.full(len(numbers), BLANK)
    times[~is_blank] = known if dates is None else dates
    return times, dates is not None


def _decimal_years(years: Array) -> Times | None:
    """Numbers such as 2024.25 or 2024.08 as the starts of months, which is how R writes the times of a series."""
    months = (years - 1970) * 12
    if np.all((years >= 1700) & (years < 2100)) and np.all(np.abs(months - np.round(months)) < 0.05):
        return _start_of_month(np.round(months).astype(np.int64))
    return None


def _packed_dates(numbers: Times) -> Times | None:
    """Numbers such as 202401 or 20240131 as dates. Taken as they are, they would leap at the end of each year."""
    months, days = np.divmod(numbers, 100) if np.all(numbers > 10**7) else (numbers, np.ones_like(numbers))
    year, month = np.divmod(months, 100)
    if not np.all((year >= 1900) & (year < 2100) & (month >= 1) & (month <= 12) & (days >= 1) & (days <= 31)):
        return None
    return _start_of_month((year - 1970) * 12 + month - 1) + (days - 1) * DAY if len(numbers) else None


def _month(times: Times) -> Times:
    return times.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)


def _start_of_month(months: Times) -> Times:
    return months.astype("datetime64[M]").astype("datetime64[us]").astype(np.int64)


def _step(distinct: Times) -> int:
    return max(int(np.gcd.reduce(np.diff(distinct))), 1)


@dataclass(frozen=True)
class Calendar:
    """Period 0 starts at `origin`, and each lasts `step`, both in the `unit`."""

    unit: Literal["number", "month", "microsecond"]
    origin: int = 0
    step: int = 1

    @classmethod
    def named(cls, every: str) -> "Calendar":
        """Weeks start on Monday."""
        return cls("month") if every == "month" else cls("microsecond", A_MONDAY, SPANS[every])

    @classmethod
    def of(cls, times: Times, *, are_dates: bool) -> "Calendar":
        """The longest step that keeps these times apart and evenly spaced. A month is a month on whichever day."""
        distinct = np.unique(times)
        if not are_dates:
            return cls("number", int(distinct[0]), _step(distinct))
        months, days = _month(distinct), distinct // DAY
        is_same_day = np.ptp(days - _start_of_month(months) // DAY) == 0
        if np.all(np.diff(months) > 0) and (is_same_day or _step(days) % 7):
            return cls("month", int(months[0]), _step(months))
        if np.all(np.diff(days) > 0):
            return cls("microsecond", int(days[0]) * DAY, _step(days) * DAY)
        if np.median(np.diff(distinct)) > MOST_UNEVEN * _step(distinct):
            raise InputError(f"The times are not evenly spaced, so the rows must be merged into periods. {MERGE}")
        return cls("microsecond", int(distinct[0]), _step(distinct))

    def periods(self, times: Times) -> Times:
        return ((_month(times) if self.unit == "month" else times) - self.origin) // self.step

    def starts(self, periods: Times) -> Times:
        first = self.origin + periods * self.step
        return _start_of_month(first) if self.unit == "month" else first

    def is_off(self, times: Times) -> Mask:
        """Whether each time lies between two periods. Within a month or a day, any time will do."""
        grain = DAY if self.unit == "microsecond" and self.step % DAY == 0 else 1
        own = _month(times) if self.unit == "month" else times // grain * grain
        return np.asarray((own - self.origin) % self.step != 0)

    @property
    def season(self) -> int | None:
        """The periods in a day, or else in a week or a year. None if the times do not say."""
        if self.unit == "number":
            return None
        if self.step == SPANS["week"]:
            return 52
        cycle = 12 if self.unit == "month" else DAY if self.step < DAY else SPANS["week"]
        return 1 if cycle % self.step else cycle // self.step

    @property
    def noun(self) -> str:
        """What one period is called."""
        if self.unit == "number":
            return "period"
        if self.unit == "month":
            return {1: "month", 3: "quarter", 12: "year"}.get(self.step, f"{self.step}-month period")
        name, span = next((name, span) for name, span in SPANS.items() if self.step % span == 0)
        return name if self.step == span else f"{self.step // span}-{name} period"

    def counted(self, periods: float) -> str:
        return words.counted(periods, self.noun)

    def labels(self, periods: Times) -> NDArray[Any]:
        """The number of each period, or its start in ISO form, or a name such as 2024-Q3."""
        starts = self.starts(periods)
        if self.unit == "number":
            return starts
        if self.unit == "month" and self.step in (3, 12) and self.origin % self.step == 0:
            years, months = np.divmod(self.origin + periods * self.step + 1970 * 12, 12)
            quarters = np.char.add("-Q", (months // 3 + 1).astype(str)) if self.step == 3 else ""
            return np.char.add(years.astype(str), quarters)
        grains = {"D": DAY, "m": SPANS["minute"], "s": SECOND, "us": 1}
        exact: Any = next(name for name, span in grains.items() if self.step % span == self.origin % span == 0)
        return np.datetime_as_string(starts.astype("datetime64[us]"), unit="M" if self.unit == "month" else exact)

    def label(self, period: int) -> str:
        return str(self.labels(np.array([period]))[0])

    def axis(self, periods: Times) -> Array:
        """Where periods lie on a chart: dates are days since 1970."""
        return self.starts(periods) / (1 if self.unit == "number" else DAY)
