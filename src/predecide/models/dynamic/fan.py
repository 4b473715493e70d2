"""The picture of a series: its history, and a fan of intervals for the periods to come."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from predecide.core.arrays import floats
from predecide.core.ranges import Figure, Range
from predecide.present import words
from predecide.present.charts import Layer, Line, Mark, Plane

if TYPE_CHECKING:
    from predecide.models.dynamic.fit import DynamicFit

AHEAD = 12  # periods, unless a number is asked for
INNER = 0.5  # the level of the darker band
LOOK_BACK, LEAST_SHOWN = 5, 60  # the history is so many times as long as the fan, or so many periods


def fan_chart(
    fit: "DynamicFit",
    ahead: int = AHEAD,
    level: float = 0.95,
    side: str = "both",
    marks: Sequence[Mark] = (),
    place: int = 0,
) -> Plane:
    """Of a fit with groups, it shows the one at this place among those that are not skipped."""
    whose = ""
    if groups := fit.groups:
        key = groups[np.flatnonzero(fit.usable)[place]]
        fit, whose = fit[key], f"{words.label(key)} (one of {len(groups):,} groups): "
    history, calendar = fit._history, fit._history.calendar
    past = history.values[-max(LOOK_BACK * ahead, LEAST_SHOWN) :]
    periods = history.last[0] + np.arange(1 - len(past), ahead + 1)
    before, after = calendar.axis(periods[: len(past)]), calendar.axis(periods[len(past) :])
    law = fit._future.ahead(np.arange(1.0, ahead + 1))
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
    layers += [Line(after, law.ppf(0.5), "median", same_colour=side == "both"), *marks]
    title = words.sentence(f"{whose}the next {calendar.counted(ahead) if ahead > 1 else calendar.noun}")
    axes = fit._reading.time or calendar.noun, fit.variable or fit.model.value_noun
    return Plane(title, *axes, layers, "whole" if calendar.unit == "number" else "date")
