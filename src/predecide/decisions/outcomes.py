"""The best action, from joint draws of what each would bring."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, floats
from predecide.core.choices import Better
from predecide.decisions.stakes import IMPASSE, TIE, cost_cells
from predecide.distributions.draws import Draws, several
from predecide.present import words
from predecide.present.charts import Chart, Ranked
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class OutcomeChoice(Result):
    """The action with the best expected outcome. It need not be the one that is most often best.

    Attributes:
        action: Its key, or "impasse" if two tie.
        expected_outcome: Of each action, by key.
        expected_loss: What each is expected to give up against the best action of each draw.
        probability_best: The share of the draws in which each is best.
        value_of_perfect_information: What it would gain, on average, to learn the truth before acting.
    """

    action: Any
    better: Better
    expected_outcome: dict[Any, float]
    expected_loss: dict[Any, float]
    probability_best: dict[Any, float]
    value_of_perfect_information: float

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in super().to_dict().items() if name not in ("groups", "skipped")}

    def columns(self) -> dict[str, Any]:
        names = ("expected_outcome", "expected_loss", "probability_best")
        return {"action": list(self.expected_loss)} | {name: list(getattr(self, name).values()) for name in names}

    def verdict(self) -> str:
        if self.action == IMPASSE:
            return "Impasse: the best actions have the same expected outcome."
        best = "highest" if self.better == "higher" else "lowest"
        chance = words.percent(self.probability_best[self.action])
        return (
            f"Choose: {words.label(self.action)}. It has the {best} expected outcome, and is best in {chance} of draws."
        )

    def report(self) -> Report:
        columns = {
            "action": Cells(list(self.expected_loss), words.label),
            "expected outcome": cost_cells(list(self.expected_outcome.values())),
            "expected loss": cost_cells(list(self.expected_loss.values())),
            "chance best": Cells(list(self.probability_best.values()), words.percent),
        }
        worth = words.number(self.value_of_perfect_information)
        notes = [
            "Expected loss is how far an action is expected to fall short of the best one.",
            f"Learning the truth before acting would gain {worth} on average.",
        ]
        return Report([self.verdict()], [Table(columns)], notes, basis=self.basis)

    def chart(self) -> Chart:
        title = f"The action with the {'highest' if self.better == 'higher' else 'lowest'} expected outcome is the best"
        return Ranked(title, "expected outcome", list(self.expected_outcome), list(self.expected_outcome.values()))


def gains_of(outcomes: Draws, better: object) -> Array:
    """The outcomes, turned so that higher is better."""
    return outcomes.values * (1 if checks.word("better", better, Better) == "higher" else -1)


def choose_by_outcome(draws: object, better: Any) -> OutcomeChoice:
    outcomes = several("With better=, the outcomes", draws)
    gains, keys, weights = gains_of(outcomes, better), outcomes.groups or [], outcomes.weights
    loss = floats(weights @ (gains.max(axis=1, keepdims=True) - gains))
    least, second = np.sort(loss)[:2]

    def by_key(figures: Array) -> dict[Any, float]:
        return dict(zip(keys, figures.tolist(), strict=True))

    return OutcomeChoice(
        action=keys[int(loss.argmin())] if second - least > TIE * second else IMPASSE,
        better=better,
        expected_outcome=by_key(floats(weights @ outcomes.values)),
        expected_loss=by_key(loss),
        probability_best=by_key(outcomes.shares_of_largest(mirrored=better == "lower")),
        value_of_perfect_information=float(least),
        basis=outcomes.subject.basis,
    )
