"""At what age should a working unit be replaced?"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from predecide.analyses.arguments import checked_fit
from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors, leading
from predecide.core.errors import InputError
from predecide.core.ranged import MONOTONE, Ranged, fixed, ranged, settled
from predecide.core.ranges import Figure, Plausible, ends
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.models.fit import Fit
from predecide.numerics.box import figures_over
from predecide.present import words
from predecide.present.charts import Chart, Line, Mark, Plane, Ranked
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

STEPS = np.linspace(-4.2, 2.5, 96)  # of log ages, which are the median plus sinh(step) times their spread
LEAST_SAVING = 1e-4  # below which a saving is the error of the integrals


@dataclass(frozen=True)
class _Costs:
    planned: Plausible = field(metadata=MONOTONE)
    failure: Plausible = field(metadata=MONOTONE)


class _Rates(NamedTuple):
    """Posterior means of the renewals of each kind per unit of time, under each age. The last age is infinite."""

    centre: Array
    spread: Array
    planned: Array
    failures: Array

    @classmethod
    def of(cls, posterior: Population) -> "_Rates":
        life = posterior.predictive()
        if life.discrete or np.any((quartile := life.ppf(0.25)) <= 0):
            raise InputError("replacement needs a fit to lifetimes: positive values that are not counts.")
        low, centre, high = map(np.log, (quartile, life.ppf(0.5), life.ppf(0.75)))
        spread = np.minimum((high - low) / 1.35, 2)
        return cls(centre, spread, *np.split(posterior.mean_of(_renewals, centre, spread, size=2 * len(STEPS) + 2), 2))

    def cost(self, costs: _Costs) -> Array:
        """With the ages along the last axis."""
        planned, failure = (settled(cost)[..., None] for cost in (costs.planned, costs.failure))
        return planned * np.moveaxis(self.planned, 0, -1) + failure * np.moveaxis(self.failures, 0, -1)


def _age(centre: Array, spread: Array, step: Array) -> Array:
    return np.exp(centre + spread * np.sinh(step))


def _running_integral(values: Array) -> Array:
    """Up to each step: the trapezoid rule, with Euler and Maclaurin's end correction."""
    slopes = np.gradient(values, axis=0, edge_order=2)
    pieces = (values[1:] + values[:-1]) / 2 - np.diff(slopes, axis=0) / 12
    return floats((STEPS[1] - STEPS[0]) * np.cumulative_sum(pieces, axis=0, include_initial=True))


def _renewals(life: Law, centre: Array, spread: Array) -> Array:
    """A cycle lasts the integral of the survival function, and ends in one renewal or the other."""
    steps = leading(STEPS, centre.shape)
    ages = _age(centre, spread, steps)
    failed, alive = life.tails(ages)
    pace = alive * ages * spread * np.cosh(steps)
    cycle = ages[0] * alive[0] + _running_integral(pace)
    cycle = np.clip(cycle, ages * alive, ages)  # which pins it at the first ages, where the steps are long
    whole = np.fmax(life.mean(), cycle[-1:])
    return np.concatenate([alive / cycle, 0 / whole, failed / cycle, 1 / whole])


def _best(point: tuple[_Rates, _Costs]) -> list[Array]:
    """The least cost rate is at the foot of a parabola through three ages."""
    rates, cost = point[0], point[0].cost(point[1])
    place = np.clip(np.nan_to_num(cost[..., :-1], nan=np.inf).argmin(axis=-1), 1, len(STEPS) - 2)
    before, at, after = (np.take_along_axis(cost, place[..., None] + side, -1)[..., 0] for side in (-1, 0, 1))
    shift = np.clip(np.nan_to_num((before - after) / (2 * (before - 2 * at + after))), -1, 1)
    least = at - (before - after) * shift / 4
    saving = 1 - least / cost[..., -1]
    age = _age(rates.centre, rates.spread, STEPS[place] + shift * (STEPS[1] - STEPS[0]))
    never = saving < LEAST_SAVING
    return [np.where(never, np.inf, age), np.where(never, cost[..., -1], least), np.where(never, 0, saving)]


@dataclass(frozen=True, eq=False, repr=False)
class Replacement(Result):
    """The best age at which to replace a unit that has not failed.

    Attributes:
        age: It is inf if replacing early never pays.
        cost_rate: The posterior mean of the long-run cost per unit of time, under that age.
        saving: As a share of the cost rate of running every unit to failure.
    """

    age: Figure
    cost_rate: Figure
    saving: Figure
    planned: Plausible
    failure: Plausible
    box: Ranged[tuple[_Rates, _Costs]] = field(metadata=NOT_EXPORTED)

    def report(self) -> Report:
        costs = f"A planned replacement costs {words.stated(self.planned)} and a failure {words.stated(self.failure)}."
        if groups := self.basis.grouping:
            columns = {
                "replace at age": Cells(self.age, _age_in_words),
                "cost rate": Cells(self.cost_rate),
                "saving": Cells(self.saving, words.share),
            }
            latest = ends(self.age)[1]
            answered = words.counted(int(np.count_nonzero(~np.isnan(latest))), "group")
            early = f"Replacing early pays in {np.isfinite(latest).sum():,} of {answered}."
            return Report([early, costs], [Table(columns, groups)], basis=self.basis)
        rate = f"That costs {words.number(self.cost_rate)} per unit of time in the long run"
        if np.isinf(ends(self.age)[0]):
            return Report(
                ["Run each unit to failure: replacing early does not pay.", f"{rate}.", costs], basis=self.basis
            )
        saving = f"{rate}, {words.percent(self.saving)} less than running to failure."
        return Report([f"Replace each unit at age {_age_in_words(self.age)}.", saving, costs], basis=self.basis)

    @ignore_float_errors
    def chart(self) -> Chart:
        if groups := self.basis.grouping:
            return Ranked(
                "What replacing early saves", "share of the cost", groups.keys, self.saving, x_scale="percent"
            )
        rates, costs = self.box.middle()
        ages, cost = _age(rates.centre, rates.spread, STEPS), rates.cost(costs)
        shown = (cost[:-1] < 1.5 * cost[-1]) & (STEPS < 1.3)
        best = [float(end) for end in ends(self.age) if np.isfinite(end)]
        marks = [
            Mark("run to failure", y=cost[-1]),
            *([Mark("best age", x=self.age if best[1:] else best[0])] if best else []),
        ]
        title = "The long-run cost of each age" + (", at the middle of the ranges" if self.box.axes else "")
        return Plane(
            title, "age of replacement", "cost per unit of time", [Line(ages[shown], cost[:-1][shown]), *marks]
        )


def _age_in_words(age: Figure) -> str:
    low, high = ends(age)
    return "never" if np.isinf(low) else f"{words.number(low)} or later" if np.isinf(high) else words.number(age)


@ignore_float_errors
def replacement(fit: Fit, *, planned: Plausible, failure: Plausible) -> Replacement:
    """Find the age of replacement that costs least in the long run.

    This is the age-replacement policy: a unit is renewed when it fails or reaches the age. By the renewal-reward
    theorem, the cost rate is the mean cost of a cycle over its mean length. All units share the true parameters, so
    it is that ratio which is averaged over the posterior.

    Args:
        fit: To lifetimes, in any family, or a regression `at` new rows.
        planned: The cost of replacing a unit that still works. It may be a range.
        failure: The whole cost of a failure, with its replacement. It may be a range.

    Returns:
        A `Replacement`, with the `age`, its `cost_rate` and the `saving`.

    Examples:
        >>> fit = pre.Weibull().fit([410, 620, 700, 790, 880, 950, 1100, 1240])
        >>> round(pre.replacement(fit, planned=100, failure=900).age, -1)
        390.0
    """
    costs = _Costs(checks.positive.plausible("planned", planned), checks.positive.plausible("failure", failure))
    fit = getattr(checked_fit(fit), "_as_lifetimes", fit)
    # One endless unit would end the renewals, and so make running to failure free in the long run.
    fit = getattr(fit, "_all_can_fail", fit)
    if fit.model.variants().axes:
        rates = fit._populations.unordered().map(_Rates.of)
    else:
        rates = fixed(_Rates(**fit._in_blocks(lambda part: _Rates.of(part._populations.middle())._asdict())))
    box = rates.join(ranged(costs))
    age, cost_rate, saving = figures_over(box, _best, fit.usable)
    return Replacement(age, cost_rate, saving, costs.planned, costs.failure, box, basis=fit)
