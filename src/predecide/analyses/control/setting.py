"""`control`, and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from predecide.analyses.arguments import checked_fit, not_least_squares, refuse_groups
from predecide.analyses.control.aims import Aim, TargetAim, checked_aim, infinite_loss
from predecide.analyses.control.exposure import EXPOSURE, best_exposure, count_at, counts_events, with_exposure
from predecide.analyses.control.freedom import Freedom, checked_freedom
from predecide.analyses.control.surface import best_setting
from predecide.core.arrays import ignore_float_errors
from predecide.core.errors import InputError, listed
from predecide.core.ranged import fixed
from predecide.decisions.loss import Loss
from predecide.distributions.distribution import Distribution, Subject
from predecide.models.fit import Fit
from predecide.models.linear.bounded import ends_in_words
from predecide.models.linear.regression_fit import LinearFit
from predecide.present import words
from predecide.present.charts import Chart, Mark
from predecide.present.export import NOT_EXPORTED, as_columns
from predecide.present.report import Report
from predecide.present.result import Result

Limits = tuple[float | None, float | None]


@dataclass(frozen=True, eq=False, repr=False)
class Control(Result):
    """The setting that serves the aim best.

    Attributes:
        setting: The chosen values by name, without those that were given.
        expected_loss: With a target, the expected cost of missing it.
        probability: With a window, the chance of an outcome inside. A single point of a measurement has chance 0.
        at_limit: The settings that are held at a limit, then "budget" if it is used up.
        extrapolates: Whether the setting is further from the centre of the data, by leverage, than every row fitted.
        predictive: The distribution of the outcome at that setting.
    """

    setting: dict[str, Any]
    expected_loss: float | None
    probability: float | None
    at_limit: tuple[str, ...]
    extrapolates: bool
    predictive: Distribution = field(metadata=NOT_EXPORTED)
    aim: Aim = field(metadata=NOT_EXPORTED)
    freedom: Freedom = field(metadata=NOT_EXPORTED)
    precision: Mapping[str, float] = field(metadata=NOT_EXPORTED)  # the differences that print must show

    def figures(self) -> dict[str, Any]:
        low, high = self.predictive.interval()
        return super().figures() | {"median": self.predictive.median(), "low": low, "high": high}

    def columns(self) -> dict[str, Any]:
        return as_columns(self.figures() | {"at_limit": listed(self.at_limit)}, None)

    def report(self) -> Report:
        *most, last = (f"{name} to {self._said(name, value)}" for name, value in self.setting.items())
        values = f"{', '.join(most)} and {last}" if most else last
        notes = [f"{words.sentence(self.predictive.subject.name)} is then about {self.predictive.summary()}."]
        if held := [name for name in self.setting if name in self.at_limit]:
            notes.append(f"Held at a limit: {listed(held)}.")
        if len(self.at_limit) > len(held):
            notes.append(f"The budget of {words.stated(self.freedom.budget)} is used up.")
        if self.extrapolates:
            notes.append("Warning: this setting lies beyond the data, where the formula is untested. Try it first.")
        facts = {"Given": listed(f"{name} = {words.as_given(value)}" for name, value in self.freedom.given.items())}
        if isinstance(self.aim, TargetAim):
            loss = self.aim.loss
            costs = [f"too {way}, {loss.in_words(over=way == 'high', gap='off target')}" for way in ("high", "low")]
            facts["Costs"] = "; ".join(
                [*costs, "the target counts as the true value"] if loss.needs_positive else costs
            )
        stated = {heading: text for heading, text in facts.items() if text}
        return Report([f"Set {values}.", self._achieved()], notes=notes, facts=stated, basis=self.basis)

    def _said(self, name: str, value: Any) -> str:
        if name in self.freedom.choices:
            return words.as_given(value)
        return words.stated(value) if name in self.at_limit else words.number(value, self.precision[name])

    def _achieved(self) -> str:
        aim = self.aim
        if isinstance(aim, TargetAim):
            cost = words.number(self.expected_loss or 0.0)
            return f"That has the least expected cost of missing {words.stated(aim.value)}: {cost}."
        low = words.stated(aim.low)
        if aim.low == aim.high and not self.predictive.laws.middle().discrete:
            return f"That makes an outcome close to {low} as likely as it can be."
        where = f"exactly {low}" if aim.low == aim.high else ends_in_words(aim.low, aim.high)
        return f"That has the best chance that the outcome is {where}: {words.percent(self.probability or 0.0)}."

    def chart(self) -> Chart:
        aim = self.aim
        marks = {"target": aim.value} if isinstance(aim, TargetAim) else {"at least": aim.low, "at most": aim.high}
        return self.predictive.chart(*(Mark(label, x=at) for label, at in marks.items() if np.isfinite(at)))


@ignore_float_errors
def control(
    fit: Fit,
    target: float | None = None,
    *,
    loss: Loss | None = None,
    window: Limits | None = None,
    given: Mapping[str, Any] | None = None,
    limits: Mapping[str, Limits] | None = None,
    choices: Mapping[str, Sequence[Any]] | None = None,
    cost: Mapping[str, float] | None = None,
    budget: float | None = None,
) -> Control:
    """Find the setting that brings the next outcome closest to a target, or most likely into a window.

    The aim is judged by the posterior predictive distribution at each setting (Geisser, chapter 7).

    Args:
        fit: A fit to counts of events, such as `Poisson`, whose setting is "exposure", or a normal `Regression`,
            whose settings are its predictors.
        target: The outcome wanted.
        loss: What missing the target costs; by default its square. `over` prices an outcome above the target.
        window: In place of a target, (low, high) with both ends included. None leaves an end open.
        given: The values of predictors that are known but not ours to set.
        limits: The (low, high) that a setting must keep to.
        choices: The few values that a setting may take. A categorical column has its categories by default.
        cost: The price of a unit of each setting.
        budget: The most that the settings may cost together.

    Returns:
        A `Control`, with the `setting` and the `predictive` distribution there.

    Examples:
        >>> fit = pre.Poisson().from_summary(events=23, exposure=7.5)
        >>> round(pre.control(fit, 12).setting["exposure"], 3)
        3.52
    """
    aim = checked_aim(target, loss, window)
    refuse_groups("fit", checked_fit(fit).grouping)
    fit = with_exposure(fit)
    arguments = {"given": given, "limits": limits, "choices": choices, "cost": cost}
    if isinstance(fit, LinearFit):
        levels = {factor.columns[0]: keys for factor, keys in fit.design.levels.items()}
        freedom = checked_freedom(fit.design.formula.predictors, levels, budget, **arguments)
        leverages = fit.rows.leverages
        setting = best_setting(fit, aim, freedom)
        predictive = fit.predict_one({**freedom.given, **setting})
        leverage = fit.solution.at(fit.design.read_new({**freedom.given, **setting}).matrix)[1]
        extrapolates = bool(leverage[0] > leverages.max() * (1 + 1e-9))
        precision = {name: float(np.std(fit.sample.rows_by_batch[0][name])) / 10 for name in freedom.free}
    elif fit.has_predictors:
        raise not_least_squares("control", fit)
    elif counts_events(fit.model, posterior := fit._populations.single("control")):
        freedom = checked_freedom([EXPOSURE], {}, budget, **arguments)
        exposure = best_exposure(posterior, aim, freedom)
        setting, extrapolates, precision = {EXPOSURE: exposure}, False, {EXPOSURE: exposure / 10}
        predictive = Distribution(fixed(count_at(posterior, exposure)), Subject("the count", fit))
    else:
        raise InputError(f"{fit.model_name} has nothing to set. control takes counts of events or a normal Regression.")

    figure = float(aim.figure(predictive.laws.middle()))
    if not np.isfinite(figure):
        raise infinite_loss()
    return Control(
        setting=setting,
        expected_loss=figure if isinstance(aim, TargetAim) else None,
        probability=None if isinstance(aim, TargetAim) else figure,
        at_limit=freedom.binding(setting),
        extrapolates=extrapolates,
        predictive=predictive,
        aim=aim,
        freedom=freedom,
        precision=precision,
        basis=fit,
    )
