"""The classes of some new rows: each by itself, all together, or one after another."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from predecide.analyses.classification.classes import Classes
from predecide.analyses.classification.labellings import labelling_weights
from predecide.core.arrays import Array, Index, floats
from predecide.core.ranges import Figure
from predecide.present import words
from predecide.present.charts import Chart, Ranked
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Classification(Result):
    """A label for each row, and `probabilities` with a column for each of `classes`.

    `probability` is the chance, given all rows, that every label is right; None if each row was taken by itself.
    """

    labels: NDArray[Any]
    probabilities: Array
    probability: Figure
    classes: NDArray[Any]

    def _chances(self) -> dict[str, Array]:
        return {f"chance of {label}": chance for label, chance in zip(self.classes, self.probabilities.T, strict=True)}

    def _chance_right(self) -> Array:
        return floats(self.probabilities[self.labels[:, None] == self.classes])

    def columns(self) -> dict[str, Any]:
        return {"row": np.arange(1, len(self.labels) + 1), "class": self.labels.tolist(), **self._chances()}

    def report(self) -> Report:
        right = self._chance_right()
        if len(right) == 1:
            chance = words.percent(right[0])
            answer = [f"Put this unit in class {self.labels[0]}. The chance that it belongs there is {chance}."]
        else:
            wrong = words.number(np.sum(1 - right))
            answer = [f"The class for each of {len(right):,} rows. Expect about {wrong} of them to be wrong."]
            if self.probability is not None:
                answer.append(f"The chance that every label is right is {words.percent(self.probability)}.")
        rows = {"row": Cells(np.arange(1, len(right) + 1)), "class": Cells(self.labels, words.label)}
        chances = {heading: Cells(values, words.percent) for heading, values in self._chances().items()}
        return Report(answer, [Table(rows | chances)], basis=self.basis)

    def chart(self) -> Chart:
        rows, kinds = [f"row {row + 1}" for row in range(len(self.labels))], list(map(str, self.labels))
        title, axis = "How sure each label is", "chance that the label is right"
        return Ranked(title, axis, rows, self._chance_right(), kinds=kinds, x_scale="percent")


def each_alone(classes: Classes, rows: Array) -> Classification:
    chances = classes.probabilities(rows)
    return Classification(classes.labels[classes.assigned(chances)], chances, None, classes.labels, basis=classes)


def jointly(classes: Classes, rows: Array) -> Classification:
    final, k = special.softmax(labelling_weights(classes, rows)[-1]), len(classes.labels)
    chances = np.stack([final.reshape(k**row, k, -1).sum(axis=(0, 2)) for row in range(len(rows))])
    most_probable = np.array(np.unravel_index(final.argmax(), (k,) * len(rows)))
    return _together(classes, most_probable if classes.loss is None else classes.assigned(chances), chances, final)


def in_sequence(classes: Classes, rows: Array) -> Classification:
    levels = [special.softmax(weights) for weights in labelling_weights(classes, rows)]
    chances = np.stack([level.reshape(-1, len(classes.labels)).sum(axis=0) for level in levels])
    return _together(classes, classes.assigned(chances), chances, levels[-1])


def _together(classes: Classes, chosen: Index, chances: Array, final: Array) -> Classification:
    all_right = float(final.reshape((len(classes.labels),) * len(chosen))[tuple(chosen)])
    chances = chances / chances.sum(axis=1, keepdims=True)
    return Classification(classes.labels[chosen], chances, all_right, classes.labels, basis=classes)
