"""Gathers the usual answers about what comes next."""

from typing import Any

import numpy as np

from predecide.analyses.arguments import checked_fit, refuse_unused
from predecide.analyses.forecast_result import Forecast
from predecide.core import checks
from predecide.core.arrays import floats, unwrapped
from predecide.core.choices import Side
from predecide.core.errors import InputError
from predecide.core.ranges import ends
from predecide.distributions.distribution import Distribution
from predecide.distributions.fractions.requirements import Content, KOfM, is_next_value
from predecide.models.fit import Fit, range_in_words
from predecide.models.intervals import checked_plan
from predecide.present import words
from predecide.present.charts import Mark
from predecide.present.report import Derived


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
    level = checks.probability.one("level", level)
    content = None if content is None else checks.probability.one("content", content)
    limits = {
        name: checks.finite.one(name, limit)
        for name, limit in (("above", above), ("below", below))
        if limit is not None
    }
    if ahead is not None:
        from predecide.analyses.forecast_periods import by_period

        others = {"m": m, "k": k, "occasions": occasions, "content": content, "mean_of": mean_of}
        refuse_unused(others, "with ahead, which gives each period by itself")
        return by_period(fit, ahead, level, checks.word("side", side, Side), limits)
    asked, size = _asked_about(fit, m, mean_of, is_of_each=not (k is None and occasions is None and content is None))
    m = m if size is None else None
    plan = _plan(m, k, occasions)

    events, probability, at_least = {}, None, None
    if limits:
        where = range_in_words(*(floats(limits[name]) if name in limits else None for name in ("above", "below")))
        events["probability"] = f"{asked.subject.name} is {where}"
        probability = asked.probability(above=above, below=below)
        if m is not None:
            if occasions is not None:
                raise InputError("occasions sets limits for the next m, so it cannot go with m and a range of yours.")
            at_least = fit.predict_count(plan.m, above=above, below=below).probability(at_least=plan.k)
            events["probability_at_least"] = f"{_in_words(fit, plan)} are {where}"
            plan = _plan(None, None, None)

    if size is not None:
        wanted = checks.word("side", side, Side)
        (low, high), held = asked.figures(lambda law: law.interval(floats(level), wanted)), None
    elif content is None:
        low, high = fit.prediction_interval(level, m=plan.m, k=plan.k, occasions=plan.occasions, side=side)
        held = None if is_next_value(plan) else _in_words(fit, plan)
    elif is_next_value(plan):
        low, high = fit.tolerance_interval(content, level, side=side)
        held = f"at least {words.stated_percent(content)} of all future {fit.model.value_noun}s"
    else:
        raise InputError(
            "An interval holds a share of the population (content) or the next few (m, occasions). Give one."
        )

    marks = [Mark(f"{name} {words.stated(limit)}", x=limit) for name, limit in limits.items()]
    unreached = np.asarray(np.isnan(ends(low)[0]) & fit.usable)
    basis = Derived([fit], {"too few values for limits at this level": unreached}) if unreached.any() else fit
    requirement = plan if content is None else Content(floats(content))
    achieved = (
        fit._achieved_level(requirement, level, side) if size is None and hasattr(fit, "_achieved_level") else None
    )
    figures = asked.median(), low, high, level, side, content, probability, at_least, size, fit.sample.units
    return Forecast(*figures, fit, asked, held, events, marks, achieved_level=achieved, basis=basis)


def _asked_about(fit: Fit, m: float | None, mean_of: int | None, is_of_each: bool) -> tuple[Distribution, Any]:
    """The next value; or a total or a mean, with the trials, exposure or values that it covers."""
    if mean_of is not None:
        if fit.model.is_counted:
            raise InputError("These are counts, so ask about the total of the next few: m, or --next M.")
        if is_of_each or m is not None:
            raise InputError("The mean of the next few is one number. Leave out m (--next), k, occasions and content.")
        return fit.predict_mean(size := checks.positive_count.one("mean_of", mean_of)), size
    if fit.model.is_counted and not is_of_each:
        if m is not None:
            return fit.predict_total(size := fit.model.total_size.one("m", m)), size
        if (typical := fit.typical_size()) is not None:
            return fit.predict_total(typical), unwrapped(typical)
    return fit.predict(), None


def _plan(m: float | None, k: int | None, occasions: int | None) -> KOfM:
    if m is None and k is not None:
        raise InputError("k needs m: at least k of the next m.")
    size, needed, times = (
        None if value is None else checks.positive_count.one(name, value)
        for name, value in (("m", m), ("k", k), ("occasions", occasions))
    )
    return checked_plan(None, size or 1, needed, times or 1)


def _in_words(fit: Fit, plan: KOfM) -> str:
    how_many = "all" if plan.k == plan.m else f"at least {words.stated(plan.k)}"
    held = f"{how_many} of {fit.model.describe_next(words.stated(plan.m))}"
    held = f"the next {fit.model.value_noun}" if plan.m == 1 else held
    return held if plan.once else f"on every one of {words.stated(plan.occasions)} occasions {held}"
