"""What comes next, as one result that can be printed or saved."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from predecide.core import checks
from predecide.core.arrays import floats
from predecide.core.errors import InputError
from predecide.core.ranges import Figure, ends
from predecide.distributions.distribution import Distribution, interval_cells
from predecide.models.fit import Fit, range_in_words
from predecide.present import words
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Result):
    """The next observation, and if asked the chance of a range.

    Attributes:
        median: Of the next observation.
        low: With `high`, the interval that holds it with probability `level`.
        probability: That it falls in the range, or None without one.
        probability_at_least: That enough of the next few do, or None if that was not asked.
    """

    median: Figure
    low: Figure
    high: Figure
    level: float
    side: str
    probability: Figure | None
    probability_at_least: Figure | None
    distribution: Distribution = field(metadata=NOT_EXPORTED)
    events: dict[str, str] = field(metadata=NOT_EXPORTED)  # what each probability is of

    def figures(self) -> dict[str, Any]:
        return {name: value for name, value in super().figures().items() if value is not None}

    def report(self) -> Report:
        name = self.distribution.subject.name
        level = self.distribution.level_in_words(self.level)
        chances = {event: getattr(self, figure) for figure, event in self.events.items()}
        if not chances and np.all(self.distribution.laws.middle().support()[1] == 1):
            chances = {f"{name} is a success (1)": self.distribution.sf(0)}
        width = self.distribution.width()
        if self.distribution.shape:
            columns = interval_cells(self.median, self.low, self.high, width)
            columns.pop({"upper": "low", "lower": "high"}.get(self.side, ""), None)
            columns |= {f"chance that {event}": Cells(chance, words.percent) for event, chance in chances.items()}
            limits = {"both": "between low and high", "upper": "at most high", "lower": "at least low"}[self.side]
            return Report(
                [f"With {level}, {name} of each group will be {limits}."],
                [Table(columns, self.basis.grouping)],
                basis=self.basis,
            )
        median, low, high = (
            words.number(x, float(width)) for x in (self.median, ends(self.low)[0], ends(self.high)[1])
        )
        limits = {"both": f"between {low} and {high}", "upper": f"at most {high}", "lower": f"at least {low}"}[
            self.side
        ]
        answer = [f"The chance that {event} is {words.percent(chance)}." for event, chance in reversed(chances.items())]
        return Report([*answer, f"With {level}, {name} will be {limits}. Its median is {median}."], basis=self.basis)


def forecast(
    fit: Fit,
    level: float = 0.95,
    *,
    side: str = "both",
    above: float | None = None,
    below: float | None = None,
    m: int | None = None,
    k: int | None = None,
) -> Forecast:
    """Gather the usual answers about what comes next. This is what `predecide predict` prints.

    Args:
        fit: Any fit.
        level: The probability of the interval.
        side: "both", or "upper" or "lower" for one limit.
        above: With `below`, the strict limits of a range whose chance is wanted. Either may be left out.
        below: See `above`.
        m: Also give the chance that at least `k` of the next `m` fall in the range.
        k: By default, all `m`.

    Examples:
        >>> fit = pre.Normal().from_summary(n=30, mean=0.8056, sd=0.00928)
        >>> round(pre.forecast(fit, above=0.79, m=1000, k=900).probability_at_least, 3)
        0.91
    """
    ahead = checks.instance("fit", fit, Fit, "a fit, such as pre.Normal().fit(values)").predict()
    level = checks.probability.one("level", level)
    low, high = fit.prediction_interval(level, side=side)
    limits = [
        None if limit is None else floats(checks.finite.one(name, limit))
        for name, limit in (("above", above), ("below", below))
    ]
    events, probability, at_least = {}, None, None
    if where := range_in_words(*limits):
        events["probability"] = f"{ahead.subject.name} is {where}"
        probability = ahead.probability(above=above, below=below)
    if m is not None:
        size = checks.positive_count.one("m", m)
        needed = size if k is None else checks.positive_count.one("k", k)
        if needed > size:
            raise InputError(f"At least {needed:g} of the next {size:g} is impossible: k must be at most m.")
        at_least = fit.predict_count(size, above=above, below=below).probability(at_least=needed)
        how_many = "all" if needed == size else f"at least {words.stated(needed)}"
        events["probability_at_least"] = f"{how_many} of {fit.model.describe_next(words.stated(size))} are {where}"
    elif k is not None:
        raise InputError("k needs m: at least k of the next m.")
    return Forecast(ahead.median(), low, high, level, side, probability, at_least, ahead, events, basis=fit)
