"""The estimates, the decisions and the awards as one table to publish."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from predecide.analyses.areas.awards import Awards
from predecide.core.arrays import Array
from predecide.core.ranged import ranged
from predecide.decisions.decide import Decision
from predecide.decisions.stakes import IMPASSE, tally
from predecide.present import words
from predecide.present.charts import Chart, Mark
from predecide.present.export import as_columns
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

if TYPE_CHECKING:
    from predecide.analyses.areas.estimates import SmallAreas


@dataclass(frozen=True, eq=False, repr=False)
class AreaSheet(Result):
    """A row for each area: its estimate, its chance of passing the threshold and, if asked, its action and award."""

    estimates: "SmallAreas"
    threshold: float
    probability_above: Array
    decision: Decision | None
    awards: Awards | None

    def _by_area(self) -> dict[str, Any]:
        found: dict[str, Any] = {"probability_above": self.probability_above}
        if self.decision:
            found["action"] = self.decision.action
            if ranged(self.decision.loss).axes:
                found["safest"] = self.decision.safest
        return found | ({"need": self.awards.need, "award": self.awards.award} if self.awards else {})

    def figures(self) -> dict[str, Any]:
        losses = {"expected_loss": self.decision.expected_loss} if self.decision else {}
        budget = {"budget": self.awards.budget, "cut": self.awards.cut} if self.awards else {}
        return self.estimates.figures() | {"threshold": self.threshold} | self._by_area() | losses | budget

    def columns(self) -> dict[str, Any]:
        return as_columns(self.estimates.by_area() | self._by_area(), self.basis.grouping)

    def report(self) -> Report:
        plain, limit = self.estimates.report(), words.stated(self.threshold)
        columns = {**plain.tables[0].columns, f"chance above {limit}": Cells(self.probability_above, words.percent)}
        answer = [f"About {words.number(self.probability_above.sum())} areas are expected to be above {limit}."]
        notes = ["Do not choose areas by comparing the estimate with the threshold: state what each error costs."]
        if self.decision:
            answer.append(f"Decisions ({tally(self.decision.action, list(self.decision.expected_loss))}).")
            columns["action"], notes = Cells(self.decision.action), list(self.decision.report().notes)
            if np.any(self.decision.action == IMPASSE):
                columns["safest"] = Cells(self.decision.safest)
                notes.append('At an impasse the better action depends on the costs; "safest" has the least regret.')
        if self.awards:
            answer.append(self.awards.in_words())
            columns |= self.awards.cells()
            notes = notes if self.decision else []
            notes.append(
                "Awards follow the expected excess over the threshold, so an area likely below it may get some."
            )
        answer = [*self.estimates.basis.banner(), *answer, *self.estimates.in_words()]
        tables = [Table(columns, self.basis.grouping), *plain.tables[1:]]
        return Report(answer, tables, [*notes, *plain.notes], plain.facts, self.basis)

    def chart(self) -> Chart:
        kinds = np.asarray(self.decision.action).tolist() if self.decision else None
        marks = [Mark(f"threshold: {words.stated(self.threshold)}", x=self.threshold)]
        return replace(self.estimates.chart(), marks=marks, kinds=kinds)

    def charts(self) -> list[Chart]:
        return [self.chart(), *self.estimates.charts()[1:], *([self.awards.chart()] if self.awards else [])]
