"""What `interim` returns, and how it reads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from predecide.analyses.stated import Stated
from predecide.analyses.trials.claim import GIVE_UP, GO_ON, SUCCEED, Stops, chance_in_words
from predecide.analyses.trials.interim.standing import Place, arms_table
from predecide.analyses.trials.interim.study import Study
from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors
from predecide.core.ranges import Figure, Range, ends
from predecide.decisions.stakes import IMPASSE
from predecide.numerics.box import as_figure
from predecide.present import words
from predecide.present.charts import Chart, Line, Mark, Plane, Ranked
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

ADVICE = {GIVE_UP: "stop for futility", GO_ON: "go on", SUCCEED: "stop for success"}
OUTCOMES: dict[object, str] = {(0, 0): "fail", (1, 1): "succeed", (0, 1): "succeed or fail, depending on the prior"}
UNDECIDED = "over, and the verdict depends on the prior"


@dataclass(frozen=True, eq=False, repr=False)
class Interim(Result):
    """The outlook of a study that is under way.

    Attributes:
        probability_of_success: The chance that the final analysis will make the claim.
        probability_now: The probability today that the claim is true.
        critical: For one arm of counts, the least (or for "below" the greatest) final total that succeeds. For one
            normal mean with a known sd, the final sample mean that just succeeds. None, or nan in an array, if there
            is no such figure.
        std_error: Of `probability_of_success`: 0 unless it was simulated.
        claim: What the study is to show, in words.
        action: With `futility` or `efficacy`, what that rule says: "give up", "go on" or "succeed". Under a prior
            with ranges it stops only if it would under all of them. With nothing to come, the final analysis decides,
            and the action is "impasse" if its verdict depends on the prior.
    """

    probability_of_success: Figure
    probability_now: Figure
    critical: Figure
    std_error: float | Array
    future: float | Array
    future_control: float | Array | None
    claim: str
    action: Any
    study: Study = field(metadata=NOT_EXPORTED)
    stops: Stops | None = field(metadata=NOT_EXPORTED)
    cautions: Sequence[str] = field(default=(), metadata=NOT_EXPORTED)  # of a design, about its rule

    @property
    def _shape(self) -> tuple[int, ...]:
        return np.shape(ends(self.probability_of_success)[0])

    @property
    def _has_many_sizes(self) -> bool:
        return any(isinstance(size, np.ndarray) for size in (self.future, self.future_control))

    @property
    def _is_simulated(self) -> bool:
        return bool(np.any(np.greater(self.std_error, 0)))

    def _chance_text(self, chance: Figure) -> str:
        """A simulation cannot vouch for the last digits of a near certainty."""
        return words.percent(chance, self.study.vouched_places) if self._is_simulated else chance_in_words(chance)

    def report(self) -> Report:
        study, standard = self.study, self.study.claim.standard
        test = f" ({study.analysis()})" if standard.tested else ""
        aim = f"Success is showing, {standard.in_words(len(study.claim.sides))}{test}, that {self.claim}."
        notes, basis = study.conditions(), Stated([self.basis], lines=self._facts())
        if self._is_simulated:
            error = words.number(100 * np.nanmax(self.std_error))
            notes.append(f"The chance is simulated, with a standard error of {error} percentage points.")
        if self.stops:
            notes.append(self.stops.in_words("The rule", "the chance of success"))
        if self._shape:
            return Report([*self._span(), *self.cautions, aim], [self._table()], notes, basis=basis)
        answer = [self._verdict(), aim]
        if study.settled_by and math.isfinite(self.future):
            answer += study.needed(self.critical, float(self.future))
        answer.append(f"On the data so far, that claim has a probability of {words.percent(self.probability_now)}.")
        if self.stops:
            if self.action == IMPASSE:
                answer[0] = f"The study is {UNDECIDED}: it succeeds under some in the range, and fails under others."
                answer[1:1] = self.cautions
            else:
                answer = [f"By its rule the study should {ADVICE[self.action]}.", *self.cautions, *answer]
            answer += self._place.in_words() if self._place else []
        tables = [arms_table(study, self._futures)] if study.arms and (self.stops or study.names) else []
        return Report(answer, tables, notes, basis=basis)

    def _facts(self) -> dict[str, str]:
        # A fit's classical bound has a side and a level of its own, which could be mistaken for the claim's.
        facts, study = {name: fact for name, fact in self.basis.facts().items() if name != "Bound"}, self.study
        if not study.has_two_arms:
            return facts
        each = dict(zip(study.names, (arm.facts() for arm in study.arms), strict=True))
        facts["Data"] = " | ".join(f"{name}: {own['Data']}" for name, own in each.items())
        if len({own["Model"] for own in each.values()}) > 1:
            del facts["Model"]
            facts |= {f"Model, {name}": own["Model"] for name, own in each.items()}
        chosen = dict.fromkeys(own["Chosen"] for own in each.values() if "Chosen" in own)
        return facts | ({"Chosen": " | ".join(chosen)} if chosen and "Chosen" not in facts else {})

    @property
    def _futures(self) -> tuple[float, ...]:
        return tuple(float(size) for size in (self.future, self.future_control) if size is not None)

    @cached_property
    def _place(self) -> Place | None:
        return None if self._shape else Place.of(self.study, self._futures, self.stops)

    def _span(self) -> list[str]:
        """The least and the greatest of several chances, and whose they are."""
        low, high = map(floats, ends(self.probability_of_success))

        def said(chances: Array, place: np.intp) -> str:
            at, owners = np.unravel_index(place, self._shape), []
            if groups := self.basis.grouping:
                owners.append(f"for {words.label(groups.keys[int(at[-1])])}")
            if self._has_many_sizes:
                size = np.broadcast_to(self.future, self._shape)[at]
                owners.append("with no end of them" if np.isinf(size) else f"with {words.stated(size)}")
            return " ".join([self._chance_text(chances[at]), *owners])

        least, most = said(low, np.nanargmin(low)), said(high, np.nanargmax(high))
        span = f"runs from {least} to {most}"
        if self._chance_text(np.nanmin(low)) == self._chance_text(np.nanmax(high)):
            span = f"is {self._chance_text(np.nanmin(low))}" + (" for all" if low.size > 1 else "")
        found = [f"With {self._ahead()}, the chance that the study succeeds {span}."]
        if self.stops:
            counts = {advice: np.sum(self.action == action) for action, advice in ADVICE.items()}
            if advised := ", ".join(f"{n:,} should {advice}" for advice, n in counts.items() if n):
                found.append(f"By the rule, {advised}.")
            if undecided := np.sum(self.action == IMPASSE):
                found.append(f"For {undecided:,} the study is {UNDECIDED}.")
        return found

    def _verdict(self) -> str:
        if (
            self.future == 0
            and not self.future_control
            and (outcome := OUTCOMES.get(ends(self.probability_of_success)))
        ):
            return f"If it stopped now, the study would {outcome}."
        depending = ", depending on the prior" if isinstance(self.probability_of_success, Range) else ""
        chance = self._chance_text(self.probability_of_success)
        return f"With {self._ahead()}, the chance that the study succeeds is {chance}{depending}."

    def _ahead(self) -> str:
        one, many = self.study.units()
        if self._has_many_sizes:
            return f"the further {many} shown"
        if math.isinf(self.future):
            return f"no end of further {many}"
        treated = words.counted(self.future, f"more {one}", f"more {many}")
        if self.future_control is None:
            return treated
        if self.future_control == self.future:
            return f"{treated} in each arm"
        return f"{treated} for {self.study.names[0]} and {words.stated(self.future_control)} for {self.study.names[1]}"

    def _table(self) -> Table:
        sizes = {"future": self.future, "future control": self.future_control}
        columns = {
            name: Cells(np.broadcast_to(size, self._shape))
            for name, size in sizes.items()
            if size is not None and self._has_many_sizes
        }
        columns["chance of success"] = Cells(self.probability_of_success, self._chance_text)
        if self.stops:
            columns["action"] = Cells(self.action, lambda action: (ADVICE | {IMPASSE: UNDECIDED}).get(action, "-"))
        columns["probability now"] = Cells(self.probability_now, words.percent)
        if self.critical is not None:
            end = "least" if self.study.claim.upward else "greatest"
            columns[f"{end} final {self.study.settled_by} that succeeds"] = Cells(self.critical, self.study.result_text)
        return Table(columns, self.basis.grouping)

    @ignore_float_errors
    def chart(self) -> Chart:
        return self._place.chart() if self.stops and self._place else self._chance_chart()

    @ignore_float_errors
    def charts(self) -> list[Chart]:
        return [*([self._place.chart()] if self._place else []), self._chance_chart()]

    def _chance_chart(self) -> Chart:
        title, chance = f"Showing that {self.claim}", "chance that the study succeeds"
        if groups := self.basis.grouping:
            low, high = (floats(end).reshape(-1, len(groups))[-1] for end in ends(self.probability_of_success))
            value = Range(low, high) if self.study.is_ranged else low
            return Ranked(title, chance, groups.keys, value, x_scale="percent")
        sizes, chances, marks = self._curve()
        now = Mark(f"probability of the claim today: {words.percent(self.probability_now)}", y=self.probability_now)
        x_label = f"further {self.study.units()[1]}" + (
            f" for {self.study.names[0]}" if self.study.has_two_arms else ""
        )
        return Plane(title, x_label, chance, [Line(sizes, chances), *marks, now], y_scale="percent")

    def _curve(self) -> tuple[Array, Figure, list[Mark]]:
        """The chance against the size still to come: at the sizes asked about, or else around the planned one."""
        if self._shape:
            sizes = np.broadcast_to(self.future, self._shape).ravel()
            low, high = (np.ravel(end)[sizes.argsort()] for end in ends(self.probability_of_success))
            return np.sort(sizes), Range(low, high) if self.study.is_ranged else low, []
        planned = self._futures
        marks = [Mark(f"planned: {words.percent(self.probability_of_success)}", x=self.future)]
        if not 0 < self.future < math.inf:
            planned, marks = (getattr(self.basis, "n", 1) or 1,) * len(planned), []
        by_arm = np.outer(planned, self.study.chart_shares)
        by_arm = np.round(by_arm) if self.study.size_rule() is checks.count else by_arm
        return by_arm[0], as_figure(self.study.outlook(tuple(by_arm))[0], True, is_range=self.study.is_ranged), marks
