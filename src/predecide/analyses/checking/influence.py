"""Which rows move the predictions most? (Geisser 6.3, 6.5 and 6.6)"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from predecide.analyses.arguments import left_out, refuse_groups
from predecide.analyses.checking.wording import leading_rows, row_keys
from predecide.core import checks
from predecide.core.arrays import Array, Index, ignore_float_errors
from predecide.core.choices import Measure
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups
from predecide.inference.leave_out.cases import Cases, Picks
from predecide.inference.leave_out.influence import CaseInfluence
from predecide.numerics.ragged import RaggedIndex
from predecide.present import words
from predecide.present.charts import Chart, Plane, Points, Ranked
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

MEASURES: dict[Measure, str] = {
    "kl": "Kullback-Leibler divergence",
    "hellinger": "Hellinger distance",
    "kl_normal": "normal Kullback-Leibler divergence",
}


@dataclass(frozen=True, eq=False, repr=False)
class Influence(Result):
    """How far the predictive distribution moves without each row, or each set of rows.

    Attributes:
        most_influential: The position of the row that moves it most; with `sets`, the index of the set.
        rows: The positions of the fit's rows, counted from 0 with the blanks.
        divergence: For each row or set. It is inf (Hellinger: 1) if the rest cannot be fitted without it.
    """

    most_influential: int
    measure: Measure
    rows: Index
    divergence: Array
    sets: list[list[int]] | None
    cases: Cases = field(metadata=NOT_EXPORTED)
    pull: CaseInfluence = field(metadata=NOT_EXPORTED)
    target: str = field(metadata=NOT_EXPORTED)  # what is predicted

    @cached_property
    @ignore_float_errors
    def _steepest(self) -> tuple[float | None, Array | None]:
        sensitivity = self.pull.sensitivity()
        return (None, None) if sensitivity is None else sensitivity.steepest()

    @property
    def curvature(self) -> float | None:
        """The most that a small change in the rows' precisions can do: a step ε moves the predictive by ½·this·ε².

        It is None unless the model is normal or a regression, with an unknown sd.
        """
        return self._steepest[0]

    @property
    def direction(self) -> Array | None:
        """That change, as a unit vector over `rows`. Its large entries mark rows that act together."""
        return self._steepest[1]

    def figures(self) -> dict[str, Any]:
        return super().figures() | {"curvature": self.curvature, "direction": self.direction}

    def columns(self) -> dict[str, Any]:
        if self.sets is not None:
            return {"rows": list(map(listed, self.sets)), "divergence": self.divergence}
        return self.cases.labels(np.arange(len(self.rows))) | {"divergence": self.divergence}

    def report(self) -> Report:
        shown = leading_rows(self.divergence)
        if self.sets is None:
            keys, leader = row_keys(self.cases, shown), words.sentence(self.cases.name(int(shown[0])))
        else:
            keys = Groups(("indices",), [listed(self.sets[place]) for place in shown])
            leader = f"The set at indices {keys.keys[0]}"
        answer = [f"{leader} has the most influence on {self.target}."]
        columns = {MEASURES[self.measure]: Cells(self.divergence[shown])}
        if np.isinf(top := self.divergence[shown[0]]):
            answer.append("The model cannot be fitted without it.")
        elif self.measure == "hellinger" and top == 1:
            answer.append("Without it the prediction is wholly different, or cannot be made.")
        else:
            answer.append(
                f"Leaving it out matters as much as shifting a normal prediction by {self._as_shift(top)} sd."
            )
        return Report(answer, [Table(columns, keys)], basis=self.basis)

    def _as_shift(self, divergence: float) -> str:
        """The distance in sd between two normal laws that are this far apart."""
        return words.number(
            float(np.sqrt(-8 * np.log1p(-(divergence**2)) if self.measure == "hellinger" else 2 * divergence))
        )

    def chart(self) -> Chart:
        title, measure = f"Influence on {self.target}", MEASURES[self.measure]
        if self.sets is not None:
            return Ranked(title, f"{measure} without the set", list(map(listed, self.sets)), self.divergence)
        numbers = self.cases.numbers
        names = {int(place): str(numbers[place]) for place in leading_rows(self.divergence)[:3]}
        return Plane(
            title,
            self.cases.number_noun,
            f"{measure} without the row",
            [Points(numbers, self.divergence, names=names)],
            "whole",
        )


@ignore_float_errors
def influence(
    fit: Any, *, at: Any = None, measure: Measure = "kl", sets: Iterable[Iterable[int]] | None = None
) -> Influence:
    """Measure how far each row, or each set of rows, moves what a fit predicts.

    This is the predictive influence function, a divergence between predictive distributions with and without the rows
    (Geisser, sections 6.5 and 6.6).

    Args:
        fit: A fit with one response and no groups.
        at: For a regression, the rows that are predicted together; by default those of the data. Other models
            predict the next value; counts, in the trials or exposure of the average row.
        measure: "kl", the exact Kullback-Leibler divergence; "hellinger", from 0 to 1; or "kl_normal", Johnson and
            Geisser's approximation by normal laws.
        sets: Lists of positions to leave out together, in place of each row by itself.

    Returns:
        An `Influence`, with each `divergence` and the `most_influential` row or set.

    Examples:
        >>> found = pre.influence(pre.Normal().fit([790, 750, 910, 650, 990, 630, 1290, 820, 860, 710]))
        >>> found.most_influential, round(float(found.divergence[6]), 4)
        (6, 0.1668)
    """
    checks.word("measure", measure, Measure)
    source = left_out(fit, "influence")
    cases = source.cases
    refuse_groups("fit", cases.groups)
    if not len(cases):
        raise InputError("influence needs rows to leave out, but this fit rests on its prior alone.")
    pull, target = source.influence_at(at)
    chosen = None if sets is None else _checked_sets(sets)
    runs = RaggedIndex(np.ones(len(cases), np.intp) if chosen is None else np.array([len(each) for each in chosen]))
    index = np.arange(len(cases)) if chosen is None else _places(np.concatenate(chosen), cases)
    divergence = np.empty(len(runs))
    for table in runs.tables():
        divergence[runs.owner[table[:, 0]]] = pull.divergence(Picks.of_table(index[table]), measure)
    divergence[np.isnan(divergence)] = 1 if measure == "hellinger" else np.inf
    leader = int(divergence.argmax())
    most = int(cases.positions[leader]) if chosen is None else leader
    return Influence(most, measure, cases.positions, divergence, chosen, cases, pull, target, basis=fit)


def _checked_sets(sets: Any) -> list[list[int]]:
    shape = "sets must be a list of lists of positions, such as [[0, 5], [17]]"
    if not np.iterable(sets) or not (given := list(sets)):
        raise InputError(f"{shape}.")
    chosen = []
    for place, each in enumerate(given):
        entries = np.asarray(list(each) if np.iterable(each) else [], dtype=object)
        if entries.ndim != 1 or not entries.size or isinstance(entries[0], bool | np.bool_):
            raise InputError(f"{shape}, but the set at index {place} is not such a list.")
        chosen.append(checks.count(f"The set at index {place}", entries).astype(np.intp).tolist())
        if len(set(chosen[-1])) < entries.size:
            raise InputError(f"The set at index {place} has a position twice. List each once.")
    return chosen


def _places(positions: Index, cases: Cases) -> Index:
    if (unknown := ~np.isin(positions, cases.positions)).any():
        raise InputError(
            f"sets has position {positions[unknown][0]}, where the fit has no row. Positions count the input from 0, "
            f"blanks included; the last in use is {cases.positions[-1]}."
        )
    return np.searchsorted(cases.positions, positions)
