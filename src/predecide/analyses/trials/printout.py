"""How a stopping table reads: its sentences, tables and pictures."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from predecide.analyses.trials.design import Null, round_values
from predecide.analyses.trials.operating import Operating, chances_by_truth
from predecide.analyses.trials.outlook import chance_in_words
from predecide.analyses.trials.schedule import Schedule
from predecide.core.arrays import Array, Mask, floats
from predecide.present import words
from predecide.present.charts import Chart, Layer, Line, Mark, Plane, Points, Scale
from predecide.present.report import Cells, Report, Table

if TYPE_CHECKING:
    from predecide.analyses.trials.stopping_table import Boundaries

SPREADS = np.array([-1.0, 0.0, 1.0, 2.0, 3.0, 4.0])  # true values to print, in standard errors from the claimed one
GAINS = (2.0, 3.0)  # the same for two arms, at each control value
PRINTED = 8  # the most control results at each look


@dataclass(frozen=True, eq=False)
class Printout:
    design: "Boundaries"

    @property
    def _schedule(self) -> Schedule:
        return self.design.basis

    @property
    def _null(self) -> Null:
        return self.design._null

    @property
    def _result(self) -> str:
        return "mean" if self._schedule.plan.is_normal else self._schedule.plan.total_noun

    def _beyond(self, start: Array | float, spreads: Array | float) -> Array:
        """Round values this many standard errors past the claim's edge."""
        truths = start + (1 if self._null.upward else -1) * spreads * float(f"{self._null.standard_error:.1g}")
        return np.where(spreads == 0, start, np.round(truths, 6 - int(np.log10(self._null.standard_error))))

    def _around(self, spreads: Array) -> Operating:
        control = self._null.typical if self._schedule.has_two_arms else None
        truths = self._beyond(self._null.value + (control or 0), spreads)
        return self.design.operating(np.sort(truths[self._schedule.plan.true_value.holds(truths)]), control)

    @property
    def _is_hopeless(self) -> bool:
        return not any(np.isfinite(pair[self._null.upward]).any() for pair in self.design._limits)

    def report(self) -> Report:
        schedule, plan = self._schedule, self._schedule.plan
        size = words.counted(sum(schedule.sizes)[-1], *plan.units)  # type: ignore[index]
        if schedule.has_two_arms:
            each = (
                f"{words.stated(sizes[-1])} {name}" for sizes, name in zip(schedule.sizes, schedule.names, strict=True)
            )
            size += f" ({', '.join(each)})"
        answer = [
            f"When to stop a study of up to {size} that is to show that {self.design.claim}.",
            self._error_in_words(),
        ]
        if self.design._assurance is not None:
            assured = chance_in_words(self.design._assurance)
            answer.append(f"Assurance: the chance of success, over the truths expected, is {assured}.")
        if self._is_hopeless:
            answer.insert(0, "No result of this study could make the claim. It needs to be larger.")
        rates = self._around(SPREADS).table() if self._null.is_flat else self._by_control()
        table, notes = self._table(), self.design._reasons
        if len(table) < sum(map(len, self.design._controls)):
            notes = [*notes, "The first table is an excerpt. The data frame, or the CSV, has the rows in between."]
        return Report(answer, [table, rates], notes, basis=schedule)

    def _error_in_words(self) -> str:
        null, quantity = self._null, self._schedule.plan.quantity
        error = chance_in_words(self.design.type_i_error)
        subject = "difference" if self._schedule.has_two_arms else quantity
        opening = (
            f"Type I error: if the {subject} is really {words.stated(null.value)}, the chance of making the claim is"
        )
        if null.is_flat:
            return f"{opening} {error}."
        low, high, control = *map(words.stated, null.shown[[0, -1]]), f"the true {self._schedule.names[1]} {quantity}"
        if low == high:
            return f"{opening} {error}, when {control} is {low}."
        if np.ptp(self.design._errors) < 1e-6:
            return f"{opening} {error}, when {control} is anywhere from {low} to {high}."
        worst = words.number(null.searched[self.design._errors.argmax()], null.standard_error)
        return f"{opening} {error} at worst. That is at {worst}, with {control} anywhere from {low} to {high}."

    def _table(self) -> Table:
        schedule, plan, columns = self._schedule, self._schedule.plan, self.design.columns()
        result, heads = f"{self._result} so far", {plan.units[1]: "look"}
        if schedule.has_two_arms:
            treated, control = schedule.names
            result = f"{treated} {self._result}"
            heads = {
                f"{treated} size": "treated_look",
                f"{control} size": "look",
                f"{control} {self._result}": "control_at",
            }
            rows = np.concatenate([self._printed(look) for look in range(schedule.count)])
            columns = {name: values[rows] for name, values in columns.items()}
        failing, passing = ("at most", "at least")[:: 1 if self._null.upward else -1]
        return Table(
            {heading: Cells(columns[name], words.stated) for heading, name in heads.items()}
            | {
                f"give up if {result}": Cells(columns["futility_at"], self._limit, [failing]),
                f"succeed if {result}": Cells(columns["efficacy_at"], self._limit, [passing]),
            }
        )

    def _printed(self, look: int) -> Mask:
        """Which of a look's control results are printed: round ones, across the control values shown."""
        results, scale = (
            self.design._controls[look],
            1 if self._schedule.plan.is_normal else self._schedule.sizes[1][look],
        )
        low, high = scale * (self._null.shown[[0, -1]] + self._null.standard_error * np.array([-2, 2]))
        wanted = round_values(low, high, PRINTED)
        return np.isin(np.arange(len(results)), np.abs(results[:, None] - wanted).argmin(axis=0))

    def _limit(self, limit: float, side: str) -> str:
        return "-" if np.isnan(limit) else f"{side} {words.number(limit, self._null.standard_error / 10)}"

    def _by_control(self) -> Table:
        controls, plan = self._null.shown, self._schedule.plan
        at_null = self.design.operating(*self._null.truths(controls))
        columns = {
            f"true {self._schedule.names[1]} {plan.quantity}": Cells(controls, words.stated),
            "type I error": Cells(at_null.probability_of_success, chance_in_words),
            **at_null.stopping_columns(),
        }
        for gap in self._beyond(self._null.value, floats(GAINS)):
            power, truths = np.full(len(controls), np.nan), np.round(controls + gap, 12)
            if np.any(possible := plan.true_value.holds(truths)):
                power[possible] = self.design.operating(truths[possible], controls[possible]).probability_of_success
                columns[f"power at {gap:+,.12g}"] = Cells(power, chance_in_words)
        return Table(columns)

    def chart(self) -> Chart:
        schedule, plan = self._schedule, self._schedule.plan
        ways = ("or below", "or above")[:: 1 if self._null.upward else -1]
        labels = [f"{action} here {way}" for action, way in zip(("give up", "succeed"), ways, strict=True)]
        error = f"type I error {'' if self._null.is_flat else 'up to '}{words.percent(self.design.type_i_error)}"
        scale: Scale = "linear" if plan.is_normal else "whole"
        layers: list[Layer] = []
        if not schedule.has_two_arms:
            for label, limits in zip(labels, (self.design.futility_at, self.design.efficacy_at), strict=True):
                is_sparse = len(self.design.looks) < 10 or limits.count(None) > len(limits) - 2
                layers.append((Points if is_sparse else Line)(self.design.looks, floats(limits), label))
            title = f"When to stop a study of whether {self.design.claim} ({error})"
            return Plane(title, f"{plan.units[1]} so far", f"{self._result} so far", layers, y_scale=scale)
        # The first look, the middle one and the last are as many as can be told apart.
        for look in sorted({0, (schedule.count - 1) // 2, schedule.count - 1}):
            sides = list(zip(labels, self.design._limits[look][:: 1 if self._null.upward else -1], strict=True))
            for label, side in sides[look == schedule.count - 1 :]:
                if np.isfinite(side).any():
                    layers.append(Line(self.design._controls[look], side, f"look {look + 1}: {label}"))
        y_label, x_label = (f"{name} {self._result} so far" for name in schedule.names)
        return Plane(f"When to stop ({error})", x_label, y_label, layers, scale, scale)

    def charts(self) -> list[Chart]:
        found, null = [self.chart(), self._around(np.linspace(-3, 6, 37)).chart()], self._null
        if not null.is_flat and len(null.searched) > 1:
            x_label = f"true {self._schedule.names[1]} {self._schedule.plan.quantity}"
            mark = Mark(f"largest: {words.percent(self.design.type_i_error)}", y=self.design.type_i_error)
            found.append(chances_by_truth("The type I error", x_label, null.searched, {"": self.design._errors}, mark))
        return found
