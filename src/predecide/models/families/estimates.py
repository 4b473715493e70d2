"""A published estimate with its standard error, taken as one normal observation."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, arrays_in, floats
from predecide.core.errors import InputError
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Moments, Pooling
from predecide.models.model import sample_of_summaries


@dataclass(frozen=True, eq=False)
class Study(Moments):
    """At most one estimate for each group, with its standard error on `df` degrees of freedom (0 if it is exact)."""

    se: Array
    df: Array

    def pooled(self, into: Pooling) -> Self:
        study = type(self)(*into.totals(lambda block: list(arrays_in(self.take(block)))))
        if np.any(study.n > 1):
            raise InputError(
                "A group has more than one estimate, and estimates do not merge. Give each a group of its own with "
                "by=, or combine them with from_summary if you know their sizes."
            )
        return study


def sample_of_estimates(estimate: Any, se: Any, df: Any, data: Any, by: Any) -> Sample[Study]:
    def summarise(rows: Rows) -> Study:
        return Study(floats(1), rows["estimate"], floats(0), rows["se"], rows.get("df", 0))

    spread = Role(checks.positive, blank="refuse")
    sources = {"estimate": (estimate, Role(checks.finite)), "se": (se, spread)}
    return sample_of_summaries(summarise, data, by, sources | ({} if df is None else {"df": (df, spread)}))
