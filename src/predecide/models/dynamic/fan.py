"""The picture of a series: its history, and a fan of intervals for the periods to come."""

import numpy as np

from predecide.core.arrays import floats
from predecide.core.ranges import Figure, Range
from predecide.data.series.history import History
from predecide.distributions.law import Law
from predecide.present import words
from predecide.present.charts import Layer, Line

INNER = 0.5  # the level of the darker band
LOOK_BACK, LEAST_SHOWN = 5, 60  # the history is so many times as long as the fan, or so many periods


def fan_over(history: History, law: Law, level: float, side: str) -> list[Layer]:
    """Of one series. The law has an entry for each of the next periods."""
    (ahead,), calendar = law.shape, history.calendar
    past = history.values[-max(LOOK_BACK * ahead, LEAST_SHOWN) :]
    periods = history.last[0] + np.arange(1 - len(past), ahead + 1)
    before, after = calendar.axis(periods[: len(past)]), calendar.axis(periods[len(past) :])
    # A single period has no width, so it is drawn half a period to each side.
    after = after if ahead > 1 else after + (after - before[-1]) * floats([-0.5, 0.5])

    def band(chance: float, side: str, *, follows: bool) -> Line:
        low, high = law.interval(floats(chance), side)
        kind = "interval" if side == "both" else f"{side} limit"
        shown: Figure = Range(low, high) if side == "both" else high if side == "upper" else low
        return Line(after, shown, f"{words.stated_percent(chance)} {kind}", same_colour=follows)

    layers: list[Layer] = [Line(before, past, "history", muted=True), band(level, side, follows=False)]
    if side == "both" and level > INNER:
        layers.append(band(INNER, side, follows=True))
    return [*layers, Line(after, law.ppf(0.5), "median", same_colour=side == "both")]
