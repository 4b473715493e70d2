"""Dates and times, from the ways in which people and programs write them."""

import re

import numpy as np
import polars as pl

from predecide.data.columns import Dates, Origin

CLOCKS = ["", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p"]
# Each layout, once its separators are hyphens, with its readings. Two readings need a cell that rules one out.
LAYOUTS = {
    r"\d{4}-\d\d?-\d\d?": ["%Y-%m-%d"],
    r"(19|20)\d{6}": ["%Y%m%d"],
    r"\d\d?-\d\d?-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d?-\d\d?-\d\d": ["%d-%m-%y", "%m-%d-%y"],
    r"\d\d?-[A-Za-z]{3,9}-\d{4}": ["%d-%B-%Y"],
    r"\d\d?-[A-Za-z]{3,9}-\d\d": ["%d-%B-%y"],
    r"[A-Za-z]{3,9}-\d\d?-\d{4}": ["%B-%d-%Y"],
    r"\d{4}-\d\d": ["%Y-%m"],
    r"\d\d?-\d{4}": ["%m-%Y"],
    r"[A-Za-z]{3,9}-\d{4}": ["%B-%Y"],
}
SEPARATORS = r"[-/., ]+"
CLOCK = r"[ T]+(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?) ?(Z|UTC|[-+]\d\d:?\d\d)?$"
DAY_ZERO = np.datetime64("1899-12-30", "us")  # of a spreadsheet's day numbers
DAY_NUMBERS = (10_000, 80_000)  # 1927 to 2119


def looks_like_date(cell: str) -> bool:
    day = re.sub(SEPARATORS, "-", written := re.sub(CLOCK, "", cell))
    is_number = re.fullmatch(r"[\d\s]+([.,]\d+)?", written) is not None
    return not is_number and any(re.fullmatch(layout, day) for layout in LAYOUTS)


def read_dates(origin: Origin, cells: pl.Series, pattern: str | None) -> Dates:
    """Trimmed cells as dates, with NaT for a null. A time keeps its own clock, whatever zone follows it."""
    distinct = cells.drop_nulls().unique(maintain_order=True)
    readings = [_parsed(distinct, pattern)] if pattern else _readings(distinct)
    best = min(readings, key=pl.Series.null_count)

    def refuse(culprits: pl.Series, complaint: str, advice: str) -> None:
        if len(culprits):
            broken = cells.is_in(culprits.implode()).fill_null(False).to_numpy()
            raise origin.fault(broken, f'"{culprits[0]}" {complaint}', advice)

    advice = 'Correct it, or say how dates are written, as in --date-format "%d/%m/%Y".'
    refuse(distinct.filter(best.is_null()), f'is not a date like "{pattern}"' if pattern else "is not a date", advice)
    for other in (each for each in readings if not each.has_nulls()):
        day_first = _day_first_pattern(distinct[0]) if len(distinct) else ""
        month_first = day_first.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m")
        advice = f'Give --date-format "{day_first}" or --date-format "{month_first}".'
        refuse(distinct.filter(other != best), "may have the day or the month first", advice)
    return np.asarray(cells.replace_strict(distinct, best, default=None).to_numpy(), dtype="datetime64[us]")


def _day_first_pattern(cell: str) -> str:
    fields = iter(["%d", "%m", "%Y" if re.search(r"\d{4}", cell) else "%y"])
    return re.sub(r"\d+", lambda _: next(fields, ""), re.sub(CLOCK, "", cell))


def _parsed(cells: pl.Series, pattern: str) -> pl.Series:
    """The pattern need not cover a time of day."""
    clocks = [""] if re.search("%[HIT]", pattern) else CLOCKS
    if not re.search("%[dejF]", pattern):  # a month stands for its first day
        cells, pattern = "1 " + cells, f"%d {pattern}"
    tries = (pl.lit(cells).str.to_datetime(pattern + clock, time_unit="us", strict=False) for clock in clocks)
    return pl.select(pl.coalesce(tries)).to_series()


def _readings(cells: pl.Series) -> list[pl.Series]:
    """The dates if the day comes first, and if the month does."""
    numbers = cells.cast(pl.Float64, strict=False)
    if not numbers.has_nulls() and numbers.is_between(*DAY_NUMBERS).all():
        return [pl.Series(DAY_ZERO + np.round(numbers.to_numpy() * 86_400).astype("timedelta64[s]"))]
    for quarter, month in enumerate(("01", "04", "07", "10"), start=1):  # a quarter stands for its first month
        cells = cells.str.replace(rf"(?i)^(?:(\d{{4}})[- ]?Q{quarter}|Q{quarter}[-/ ]?(\d{{4}}))$", "${1}${2}-" + month)
    days = cells.str.replace(CLOCK, "").str.replace_all(SEPARATORS, "-")
    clocks = (" " + cells.str.extract(CLOCK).str.replace(r"(?i) ?([ap]m)", " $1")).fill_null("")
    found = [pl.Series([None] * len(cells), dtype=pl.Datetime("us"))] * 2
    for layout, patterns in LAYOUTS.items():
        if (fits := days.str.contains(f"^{layout}$")).any():
            found = [_parsed(days + clocks, patterns[end]).zip_with(fits, found[end]) for end in (0, -1)]
    return found
