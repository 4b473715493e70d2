"""What a stopping rule does at given true values."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from predecide.analyses.trials.claim import chance_in_words
from predecide.core.arrays import Array, Real
from predecide.core.ranges import Figure
from predecide.present import words
from predecide.present.charts import Chart, Line, Mark, Plane
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Operating(Result):
    """What a stopping rule does if `truth` is the true value of the treated arm, or of the only one.

    Attributes:
        control: The true value of the control arm; None for one arm.
        probability_of_success: The chance of making the claim, at any look.
        probability_early_stop: The chance of stopping before the last look, for either reason.
        expected_n: The size of the study, both arms together, on average.
        stops: The chance of ending at each look, with looks on the last axis.
    """

    truth: Figure
    control: Figure
    probability_of_success: Figure
    probability_early_stop: Figure
    expected_n: Figure
    stops: Array
    quantity: str = field(metadata=NOT_EXPORTED)
    claimed: float = field(metadata=NOT_EXPORTED)
    names: tuple[str, ...] = field(metadata=NOT_EXPORTED)
    can_stop: bool = field(metadata=NOT_EXPORTED)  # whether the rule has any early stop

    def columns(self) -> dict[str, Array]:
        each = {f"stops_{look + 1}": chance for look, chance in enumerate(np.moveaxis(self.stops, -1, 0))}
        flat = {name: values for name, values in self.figures().items() if name != "stops" and values is not None}
        return {name: np.ravel(values) for name, values in (flat | each).items()}

    def stopping_columns(self) -> dict[str, Cells]:
        if not self.can_stop:
            return {}
        early = Cells(self.probability_early_stop, chance_in_words)
        return {"chance of an early stop": early, "average size": Cells(self.expected_n)}

    def table(self) -> Table:
        truths = {f"true {self.quantity}": self.truth}
        if self.control is not None:
            each = zip(self.names, (self.truth, self.control), strict=True)
            truths = {f"true {self.quantity}, {name}": truth for name, truth in each}
        columns = {heading: Cells(truth, words.stated) for heading, truth in truths.items()}
        success = {"chance of success": Cells(self.probability_of_success, chance_in_words)}
        return Table(columns | success | self.stopping_columns())

    def report(self) -> Report:
        return Report([f"What the rule does at each true {self.quantity}."], [self.table()], basis=self.basis)

    def chart(self) -> Chart:
        chances = {"the claim is made": self.probability_of_success}
        if self.can_stop:
            chances["it stops early"] = self.probability_early_stop
        title, mark = "What the rule does", Mark(f"claimed value: {words.stated(self.claimed)}", x=self.claimed)
        if self.control is None:
            return chances_by_truth(title, f"true {self.quantity}", self.truth, chances, mark)
        gaps = np.subtract(self.truth, self.control)
        if np.ptp(gaps) <= 1e-9 * np.ptp(self.control):
            title += f", at a true difference of {words.number(np.round(np.max(gaps), 12))}"
            return chances_by_truth(title, f"true {self.quantity}, {self.names[1]}", self.control, chances)
        if not np.ptp(self.control):
            title += f", at a true {self.quantity} of {words.stated(np.max(self.control))} for {self.names[1]}"
        return chances_by_truth(title, f"true difference ({' less '.join(self.names)})", gaps, chances, mark)


def chances_by_truth(title: str, x_label: str, truth: Real, chances: Mapping[str, Real], *marks: Mark) -> Plane:
    order = np.argsort(np.ravel(truth))
    lines = [Line(np.ravel(truth)[order], np.ravel(chance)[order], label) for label, chance in chances.items()]
    return Plane(title, x_label, "chance", [*lines, *marks], y_scale="percent")
