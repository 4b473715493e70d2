"""Each measurement as the average of families predicts it from the others."""

from dataclasses import replace

import numpy as np

from predecide.core.arrays import Array, Index
from predecide.inference.leave_out.base import LeftOut


class ValuesLeftOut(LeftOut):
    def refitted_figures(self, index: Index) -> Array:
        """The others rule out a group's only 0 or negative value, which is no sign that it is odd."""
        found = super().refitted_figures(index)
        if np.any(barred := (found[1] == 0) & (self.ends[1][index] <= 0)):
            unbounded = LeftOut(self.fit, self.cases)
            unbounded.model = replace(self.model, signed=True)
            found[:, barred] = unbounded.refitted_figures(index[barred])
        return found
