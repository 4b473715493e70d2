"""When units will fail, as one result that can be printed or saved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from predecide.analyses.arguments import checked_fit, fit_in_words
from predecide.core import checks
from predecide.core.arrays import Mask, ignore_float_errors
from predecide.core.errors import InputError, listed
from predecide.core.ranges import Figure, Range, ends
from predecide.data.censoring import distinct_rows
from predecide.data.summaries.distinct import Distinct, as_distinct
from predecide.data.summaries.thinning import all_rows
from predecide.models.censored_fit import CensoredFit
from predecide.models.no_failures import bounds_for_skipped, gives_only_bounds
from predecide.models.regression.in_service import InService
from predecide.present import words
from predecide.present.charts import Chart, Line, Plane, Ranked
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Derived, Report, Table, reasons_by_key, span_over
from predecide.present.result import Result

PERCENT = checks.Rule("a percentage above 0 and below 100", lambda x: (x > 0) & (x < 100))
RULED_OUT = 0.01  # the weight of a family in an average
FAR = 1.1  # times the oldest unit's age


@dataclass(frozen=True, eq=False, kw_only=True)
class _WithBounds(Derived):
    """The basis of a fit, whose skipped groups have an answer after all where they are `bounded`."""

    bounded: Mask

    @property
    def usable(self) -> Mask | bool:
        return super().usable | self.bounded

    @property
    def skipped(self) -> Mapping[Any, str]:
        answered = reasons_by_key(self.grouping, {"": self.bounded})
        return {key: reason for key, reason in super().skipped.items() if key not in answered}


@dataclass(frozen=True, eq=False, repr=False)
class Life(Result):
    """How long units last. A figure is None if it was not asked for, or if it is an estimate and nothing has failed.

    A group in which nothing has failed has the bounds that it would have alone, and nan for the estimates.

    Attributes:
        level: The probability of each bound and interval.
        percent_failed: Which B life this is: 10 for B10.
        b_life: The age by which that share of units fail: its median.
        b_life_low: Its lower bound.
        median: The median life of a new unit.
        shape: The median of a Weibull shape that was not given, between `shape_low` and `shape_high`.
        probability: That a new unit fails by the age `at`.
        share_high: The upper bound on the share of all units that do.
        failures: The mean number of running units that fail in the next `within`.
        failures_low: With `failures_high`, its interval; with no failures so far, an upper bound alone.
    """

    level: float
    percent_failed: float
    b_life_low: Figure
    censoring: dict[str, Any]
    fit: CensoredFit = field(metadata=NOT_EXPORTED)
    b_life: Figure = None
    median: Figure = None
    shape: Figure = None
    shape_low: Figure = None
    shape_high: Figure = None
    at: float | None = None
    probability: Figure = None
    share_high: Figure = None
    within: float | None = None
    failures: Figure = None
    failures_low: Figure = None
    failures_high: Figure = None

    def figures(self) -> dict[str, Any]:
        return {name: value for name, value in super().figures().items() if value is not None}

    @property
    def _b_name(self) -> str:
        return f"B{words.stated(self.percent_failed)} life"

    def report(self) -> Report:
        notes = self._nothing_failed() + self._extrapolation()
        if not self.fit.shape:
            return Report(
                [*self._fleet(), *self._by_age(), *self._life(), *self._wear()], notes=notes, basis=self.basis
            )
        level, at, within = (words.stated_percent(self.level), *(words.stated(x or 0) for x in (self.at, self.within)))
        columns = {
            self._b_name: Cells(self.b_life),
            f"{self._b_name} at least": Cells(self.b_life_low),
            "median life": Cells(self.median),
            "shape": Cells(self.shape),
            f"fail by {at}": Cells(self.probability, words.percent),
            f"fail by {at}, at most": Cells(self.share_high, words.percent),
            f"failures in the next {within}": Cells(self.failures),
            "low": Cells(self.failures_low),
            "high": Cells(self.failures_high),
        }
        table = Table({name: cells for name, cells in columns.items() if cells.values is not None}, self.fit.grouping)
        answer = f"{self._b_name} is the age by which {words.stated(self.percent_failed)}% of a group's units fail."
        answer += f" Each bound holds with {level} probability."
        name = self._b_name if self.b_life is not None else f"The lower bound on {self._b_name}"
        span = span_over(self.fit.grouping, self.b_life_low if self.b_life is None else self.b_life)
        return Report([answer], [table], notes, basis=self.basis, headline=f"{name} {span}.")

    def _nothing_failed(self) -> list[str]:
        if isinstance(self.basis, _WithBounds):
            start = f"In {words.counted(int(self.basis.bounded.sum()), 'group')} nothing has failed, so there"
        elif self.b_life is None:
            start = "Nothing has failed, so"
        else:
            return []
        shape = getattr(self.fit.model, "shape", None) or 1
        assumed = "a constant failure rate" if shape == 1 else f"a Weibull shape of {words.stated(shape)}"
        return [f"{start} the data give bounds and no estimates. They assume {assumed}, which they cannot check."]

    def _extrapolation(self) -> list[str]:
        """How far past the oldest unit each figure reaches; with groups, in the one where that is furthest."""
        if not isinstance(self.fit, CensoredFit) or not self.fit.sample.roles:
            return []
        rows = as_distinct(self.fit.sample.summary)
        if not isinstance(self.fit.sample.summary, Distinct) and (given := all_rows(self.fit.sample)) is not None:
            rows = distinct_rows(given).pooled(given.pooling)
        oldest = rows.largest(np.where(rows.high < np.inf, rows.high, rows.low))
        in_service = rows.largest(np.where(rows.kinds["running"], rows.low, 0))
        ages = {
            "the end of the period": None if self.within is None else in_service + self.within,
            f"age {words.stated(self.at or 0)}": self.at,
            f"the {self._b_name}": self.b_life,
            "the median life": self.median,
        }
        past = {}
        for name, age in ages.items():
            ratios = np.nan if age is None else np.where(self.fit.usable, ends(age)[1] / oldest, np.nan)
            if (ratio := np.fmax.reduce(np.where(np.isinf(ratios), np.nan, ratios), axis=None)) > FAR:
                factor = words.number(float(f"{ratio:.2g}"))
                past[name] = f"{name} is up to {factor} times" if self.fit.shape else f"{name} is {factor} times"
        if not past:
            return []
        basis = (
            "the age of a group's oldest unit" if self.fit.shape else f"the oldest unit's age, {words.number(oldest)}"
        )
        return [f"This extrapolates past the data, and so rests on the model: {listed(list(past.values()))} {basis}."]

    @property
    def _sure(self) -> str:
        return f"with {words.stated_percent(self.level)} probability"

    def _fleet(self) -> list[str]:
        if self.within is None or self.failures_high is None:
            return []
        start = f"Of the {words.counted(self.censoring['running'], 'unit')} still running,"
        period, high = f"in the next {words.stated(self.within)}", words.number(ends(self.failures_high)[1])
        if self.failures is None or self.failures_low is None:
            return [f"{start} at most {high} will fail {period}, {self._sure}."]
        low = words.number(ends(self.failures_low)[0])
        return [
            f"{start} about {words.number(self.failures)} will fail {period}: between {low} and {high}, {self._sure}."
        ]

    def _by_age(self) -> list[str]:
        if self.at is None or self.share_high is None:
            return []
        most = words.percent(self.share_high, as_bound=True)
        age, bound = words.stated(self.at), f"{self._sure}, at most {most} of units"
        if self.probability is None:
            return [words.sentence(f"{bound} fail by age {age}.")]
        return [f"A new unit fails by age {age} with chance {words.percent(self.probability)}; {bound} do."]

    def _life(self) -> list[str]:
        name = f"{self._b_name}, the age by which {words.stated(self.percent_failed)}% of units fail,"
        bound = f"at least {words.number(self.b_life_low)} {self._sure}"
        if self.b_life is None or self.median is None:
            return [f"{name} is {bound}."]
        endless = "probably infinite, since so many may never fail"
        b_life, median = (np.isinf(ends(age)[1]) for age in (self.b_life, self.median))
        return [
            f"{name} is {endless if b_life else f'about {words.number(self.b_life)}'}"
            + ("." if np.isinf(ends(self.b_life_low)[0]) else f", and {bound}."),
            f"The median life of a new unit is {endless if median else words.number(self.median)}.",
        ]

    def _wear(self) -> list[str]:
        if self.shape is None or self.shape_low is None or self.shape_high is None:
            return []
        low, high = ends(self.shape_low)[0], ends(self.shape_high)[1]
        meaning = "units wear out" if low > 1 else "young units fail most" if high < 1 else "wear is not established"
        if getattr(self.fit, "weights", {}).get("Weibull", 1) < RULED_OUT or "misfit" in self.fit.warnings:
            meaning = "the ages do not follow one Weibull law, so this may mislead about wear"
        interval = f"between {words.number(low)} and {words.number(high)} {self._sure}"
        name = "The Weibull shape" if self.fit.model.family is None else "The shape"
        return [f"{name} is about {words.number(self.shape)}, {interval}: {meaning}."]

    @ignore_float_errors
    def chart(self) -> Chart:
        level = words.stated_percent(self.level)
        if self.fit.grouping and self.b_life is not None:
            low, high = self.fit.posterior_quantile(self.percent_failed / 100).interval(self.level)
            title = f"{self._b_name}: the median and a {level} interval"
            return Ranked(title, self._b_name, self.fit.grouping.labels, self.b_life, low, high)
        if self.fit.grouping:
            title = f"{self._b_name}: what each group reaches with {level} probability"
            return Ranked(title, f"{self._b_name}, at least", self.fit.grouping.keys, self.b_life_low)
        if self.b_life is not None:
            return self.fit.chart()
        ages = np.linspace(0.02, 1, 50) * max(2 * float(ends(self.b_life_low)[1]), self.at or 0)
        bound = Line(ages, Range(0 * ages, ends(self.fit.predict_fraction(below=ages).ppf(self.level))[1]))
        return Plane(
            f"With no failures: what is possible at {level}", "age", "share failed", [bound], y_scale="percent"
        )


@ignore_float_errors
def life(
    fit: Any, level: float = 0.95, *, b_life: float = 10, at: float | None = None, within: float | None = None
) -> Life:
    """Gather the usual answers about lifetimes. This is what `predecide life` prints.

    They come from the posterior and the predictive distribution of the fit, with its censoring.

    Args:
        fit: Of `Auto`, `Weibull`, `LogNormal`, `Gamma`, `Exponential` or `Normal`; for a regression, `fit.at(new)`.
        level: The probability of each bound and interval.
        b_life: The percentage of units failed at the age that is wanted: 10 for B10.
        at: Also give the chance that a new unit fails by this age.
        within: Also give the failures among the running units in a further period of this length.

    Returns:
        A `Life`, with the B life and its lower bound, the median, and what `at` and `within` ask for.

    Examples:
        >>> round(life(pre.Weibull().fit([410, 620, 700, 790, 880, 950])).b_life_low)
        242
    """
    fit = getattr(checked_fit(fit), "_as_lifetimes", fit)
    if fit.has_predictors:
        raise InputError("The life depends on the predictors. Give the regression at some rows: fit.at(new).")
    if fit.model.is_counted:
        raise InputError(f"life needs a fit to lifetimes, such as Weibull's, but {fit_in_words(fit)} is of counts.")
    if within is not None and not isinstance(fit, CensoredFit | InService):
        raise InputError(f"within needs a family that takes running units, such as Weibull, not {fit_in_words(fit)}.")
    level, percent = checks.probability.one("level", level), PERCENT.one("b_life", b_life)
    at = None if at is None else checks.positive.one("at", at)
    within = None if within is None else checks.positive.one("within", within)
    censoring = getattr(fit, "censoring", {})
    figures = partial(_figures, level=level, percent=percent, at=at, within=within, bounds_only=gives_only_bounds(fit))
    if within is not None and not np.any(censoring.get("running", True)):
        fit.predict_failures(within)  # for its error
    found, basis = dict(fit._in_blocks(figures)), fit
    bounded, bounds = bounds_for_skipped(fit)
    if bounded.any():
        found |= {
            name: _where(bounded, bound, found[name]) for name, bound in figures(bounds, bounds_only=True).items()
        }
        basis = _WithBounds([fit], bounded=bounded)
    return Life(level, percent, found.pop("b_life_low"), censoring, fit, at=at, within=within, **found, basis=basis)


def _where(chosen: Mask, first: Figure, second: Figure) -> Figure:
    low, high = (np.where(chosen, *pair) for pair in zip(ends(first), ends(second), strict=True))
    return Range(low, high) if isinstance(second, Range) else low


def _figures(
    fit: Any, *, level: float, percent: float, at: float | None, within: float | None, bounds_only: bool
) -> dict[str, Any]:
    """The fields of `Life`."""
    age = fit.posterior_quantile(percent / 100)
    found = {"b_life_low": age.isf(level)}
    if not bounds_only:
        found |= {"b_life": age.median(), "median": fit.predict().median()}
    if _estimates_wear(fit):
        shape = fit.posterior("shape")
        found |= dict(zip(("shape", "shape_low", "shape_high"), (shape.median(), *shape.interval(level)), strict=True))
    if at is not None:
        found["share_high"] = fit.predict_fraction(below=at).ppf(level)
        found |= {} if bounds_only else {"probability": fit.predict().cdf(at)}
    if within is None:
        return found
    if not np.any(getattr(fit, "censoring", {}).get("running", True)):  # in this block of groups
        return found | dict.fromkeys(("failures", "failures_low", "failures_high"), np.zeros(fit.shape))
    coming = fit.predict_failures(within)
    if bounds_only:
        return found | {"failures_high": coming.ppf(level)}
    low, high = coming.interval(level)
    return found | {"failures": coming.mean(), "failures_low": low, "failures_high": high}


def _estimates_wear(fit: Any) -> bool:
    """Whether the fit has a posterior of a Weibull shape. An average of families, which names none, may."""
    family = getattr(fit.model, "family", fit.model)
    if family is not None and not (getattr(family, "shape_shows_wear", False) and family.shape is None):
        return False
    return "shape" in fit._populations.middle().parameters()
