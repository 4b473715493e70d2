"""Each measurement or lifetime as the average of families predicts it from the others."""

from dataclasses import replace
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Index, floats
from predecide.inference.leave_out.base import MOST_FOLDS, LeftOut
from predecide.inference.leave_out.cases import Picks

FOLDS = 5  # for thousands of lifetimes, of which four fifths predict about as well as all


class LivesLeftOut(LeftOut):
    overhead = 16_000

    def _fold_counts(self, lengths: Index, most: int) -> Index:
        return np.where(lengths > 10 * MOST_FOLDS, FOLDS, super()._fold_counts(lengths, most))

    def cdf_without(self, removed: Picks, points: Array) -> Array:
        """A few samples are refitted. Without one of many rows, the nodes of the whole serve."""
        if removed.size <= MOST_FOLDS:
            return super().cdf_without(removed, points)
        from predecide.inference.grid.population import GridPopulation
        from predecide.inference.leave_out.reweighted import reweighted_cdfs

        average = self.fit._populations.middle()
        parts: list[Any] = [
            (weight, part.of_rows if isinstance(part, GridPopulation) else part.family, part.nodes)
            for weight, part in zip(average.weights, average.parts, strict=True)
            if weight > 0
        ]
        return reweighted_cdfs(self, parts, removed, points)


class ValuesLeftOut(LeftOut):
    overhead = 300

    def refitted_figures(self, index: Index) -> Array:
        """The others rule out a group's only 0 or negative value, which is no sign that it is odd."""
        found = super().refitted_figures(index)
        if np.any(barred := (found[1] == 0) & (self.ends[1][index] <= 0)):
            unbounded = LeftOut(self.fit, self.cases)
            unbounded.model = replace(self.model, signed=True)
            found[:, barred] = unbounded.refitted_figures(index[barred])
        return found

    def tested_tail(self) -> Array:
        """A row past the ends of the others must also be odd to an average that favours heavy tails."""
        (index, alike), cases = self.distinct, self.cases
        tail = super().tested_tail()[index]
        if np.any(is_past := tail * cases.totals(floats(1))[cases.codes[index]] < 1):
            wary = ValuesLeftOut(self.fit, cases)
            wary.model = replace(self.model, is_wary=True)
            tail[is_past] = np.fmax(tail[is_past], wary.refitted_figures(index[is_past])[1:].min(axis=0))
        return tail[alike]
