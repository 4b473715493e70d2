"""Does a process keep within its specification limits?"""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from predecide.analyses.arguments import checked_fit
from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors, unwrapped
from predecide.core.errors import InputError
from predecide.core.ranges import Figure, Range, ends
from predecide.distributions.fractions.requirements import Content
from predecide.distributions.law import LAST_SCORE, Law
from predecide.inference.population import Population
from predecide.models.fit import Fit
from predecide.models.fit_chart import fit_chart
from predecide.models.regression.at_rows import FitAtRows
from predecide.numerics.box import figures_over
from predecide.present import words
from predecide.present.charts import Chart, Mark, Ranked
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

THREE_SIGMA = special.ndtr(3.0)  # the share within one limit at a Ppk of 1


@dataclass(frozen=True, eq=False, repr=False)
class Capability(Result):
    """How well a process keeps within its limits. A value on a limit conforms.

    Attributes:
        fraction_out: The chance that the next value is outside the limits.
        fraction_out_high: The upper bound, at `level`, on the long-run fraction outside.
        ppk: The posterior median of Ppk: a third of the normal score of the worse tail. For a fit with no single
            family it is that of the next value, and above 1 it follows the percentile method.
        ppk_low: Its lower bound, at `level`.
    """

    fraction_out: Figure
    fraction_out_high: Figure
    ppk: Figure
    ppk_low: Figure
    lower: Any
    upper: Any
    level: float
    fit: Fit = field(metadata=NOT_EXPORTED)

    def report(self) -> Report:
        sure = f"with {words.stated_percent(self.level)} probability"
        notes = ["Ppk is a third of the normal score of the worse tail: for normal values, the usual index."]
        if not self.fit._populations.middle().has_family and np.any(ends(self.ppk)[1] > 1):
            notes = [
                "Ppk is the distance from the median to the nearer limit, over that to the 0.135% point on that side.",
                "With no family assumed, the fractions allow for heavy tails. For sharper ones, name a family.",
            ]
        if _unit_is_not_a_row(self.fit, "exposure"):
            notes.append("The limits are for the count in one unit of exposure.")
        if not np.ndim(ends(self.ppk)[0]):
            sides = {"below": self.lower, "above": self.upper}
            out = " or ".join(f"{side} {words.stated(limit)}" for side, limit in sides.items() if limit is not None)
            answer = [
                f"Ppk is about {words.number(self.ppk)}, and at least {words.number(self.ppk_low)} {sure}.",
                f"The next value is {out} with chance {_share(self.fraction_out)}.",
                f"In the long run at most {_share(self.fraction_out_high, as_bound=True)} are, {sure}.",
            ]
            return Report(answer, notes=notes, basis=self.fit)
        columns = {
            "Ppk": Cells(self.ppk),
            "Ppk at least": Cells(self.ppk_low),
            "next is outside": Cells(self.fraction_out, _share),
            "fraction outside, at most": Cells(self.fraction_out_high, _share),
        }
        least = floats(ends(self.ppk)[0])
        span = f"Ppk runs from {words.number(np.nanmin(least))} to {words.number(np.nanmax(ends(self.ppk)[1]))}"
        answer = [
            f"{span}; it is least for {words.caption(self._labels[np.nanargmin(least)])}. Each bound holds {sure}."
        ]
        return Report(answer, [Table(columns, self.fit.grouping, urgency=-least)], notes, basis=self.fit)

    @property
    def _labels(self) -> Any:
        groups = self.fit.grouping
        return groups.labels if groups else [f"entry {place + 1}" for place in range(np.size(ends(self.ppk)[0]))]

    @ignore_float_errors
    def chart(self) -> Chart:
        if np.ndim(ends(self.ppk)[0]):
            title = f"Ppk: the median and its {words.stated_percent(self.level)} lower bound"
            return Ranked(title, "Ppk", self._labels, self.ppk, self.ppk_low, self.ppk)
        limits = {"lower limit": self.lower, "upper limit": self.upper}
        marks = [Mark(name, x=limit) for name, limit in limits.items() if limit is not None]
        chart = fit_chart(self.fit.predict(), self.fit.sample, (-np.inf, np.inf), "", marks)
        return replace(chart, title="The data, the next value and the limits")


def _share(share: Figure, *, as_bound: bool = False) -> str:
    """Small fractions are spoken of in parts per million."""
    low, high = map(float, ends(share))
    if high < 1e-9:
        return "0.001 per million" if as_bound else "under 0.001 per million"
    if not high < 1e-3:
        return words.percent(share, as_bound=as_bound)
    return f"{words.number(Range(1e6 * low, 1e6 * high) if low < high else 1e6 * high)} per million"


@ignore_float_errors
def capability(
    fit: Fit, *, lower: ArrayLike | None = None, upper: ArrayLike | None = None, level: float = 0.95
) -> Capability:
    """Find the fraction outside specification limits, and the index Ppk, each with a bound.

    Ppk is a third of the normal score of the worse tail, so that it means the same fraction in every family. For
    `Normal` that is the distance from the mean to the nearer limit over 3 sds, and with one limit `ppk_low` is the
    classical exact bound. The fraction is the predictive one of Geisser, section 3.10.

    `Auto` and `DistributionFree` cannot estimate a tail that the data have not reached. Above 1, their Ppk is the
    distance from the median to the limit over that to the 0.135% point.
    For normal values, that too is the usual index.

    Args:
        fit: Of any family, or a regression `at` new rows. With `batch=`, the answer is for values from new batches.
        lower: The lowest value that conforms; one number, or one for each group.
        upper: The highest.
        level: The probability of each bound.

    Returns:
        A `Capability`, with `ppk`, `ppk_low`, `fraction_out` and `fraction_out_high`.

    Raises:
        InputError: If there is no limit, or the limits are for the total of a row of trials.

    Examples:
        >>> found = pre.capability(pre.Normal().from_summary(n=50, mean=5.2, sd=0.1), upper=5.6)
        >>> round(found.ppk, 2), round(found.ppk_low, 2)
        (1.32, 1.1)
    """
    level = checks.probability.one("level", level)
    outside = checked_fit(fit).predict_fraction_out(lower=lower, upper=upper)
    low, high = fit._specification(lower, upper)
    if _unit_is_not_a_row(fit, "trials") and np.any((low is not None and low > 1) | (high is not None and high >= 1)):
        raise InputError(
            "Each trial is 0 or 1, so the only limits are upper=0 (a success is a defect) and lower=1. For a limit on "
            "the total of m trials, use predict_total(m), or predict with --next M and --above or --below."
        )

    def index(posterior: Population) -> list[Array]:
        if low is not None and high is not None and posterior.has_family:
            worse = posterior.law_of(_worse_score, "identity", low, high)
            return [np.clip(score, -LAST_SCORE, LAST_SCORE) / 3 for score in (worse.ppf(0.5), worse.isf(level))]
        # The lesser of two bounds at a level bounds the lesser index at that level.
        sides = [(limit, way) for limit, way in ((low, -1), (high, 1)) if limit is not None]
        return [
            reduce(np.minimum, each) for each in zip(*(_one_side(posterior, *s, level) for s in sides), strict=True)
        ]

    ppk, ppk_low = figures_over(fit._populations.unordered(), index, fit.usable)
    lower, upper = (None if limit is None else unwrapped(limit) for limit in (low, high))
    return Capability(outside.mean(), outside.ppf(level), ppk, ppk_low, lower, upper, level, fit, basis=fit)


def _unit_is_not_a_row(fit: Fit, role: str) -> bool:
    """A regression's new rows have sizes of their own, which its answers allow for."""
    return role in fit.sample.roles and not isinstance(fit, FitAtRows)


def _one_side(posterior: Population, limit: Array, way: int, level: float) -> list[Array]:
    """The index and its lower bound. `way` is 1 for an upper limit, and −1 for a lower one."""
    tail, law = posterior.fraction(*(limit, None)[::way]), posterior.predictive()
    # With no family, the median of a far tail is next to 0 whatever the truth, so it would flatter the process.
    shares = tail.ppf(0.5) if posterior.has_family else tail.mean(), tail.ppf(level)
    by_score = [floats(np.clip(-special.ndtri(share), -LAST_SCORE, LAST_SCORE) / 3) for share in shares]
    if posterior.has_family:
        return by_score
    if not law.discrete and np.any(by_score[0] > 1):
        share, sure = (THREE_SIGMA, level) if way > 0 else (1 - THREE_SIGMA, 1 - level)
        median, points = law.ppf(0.5), (law.ppf(share), posterior.percentile(Content(floats(share))).ppf(sure))
        can_be_passed = way * limit < way * law.support()[way > 0]  # unlike a lower limit of 0
        for place, point in enumerate(points):
            by_distance = (limit - median) / (point - median)
            is_far = (by_score[place] > 1) & can_be_passed & np.isfinite(by_distance)
            by_score[place] = np.where(is_far, np.maximum(by_distance, 1), by_score[place])
    return [by_score[0], np.minimum(*by_score)]


def _worse_score(law: Law, low: Array, high: Array) -> Array:
    least = np.minimum(-law.score_of(np.nextafter(low, -np.inf) if law.discrete else low), law.score_of(high))
    return floats(np.clip(least, -LAST_SCORE, LAST_SCORE))
