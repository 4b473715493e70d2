"""The table of a regression's coefficients or spreads."""

from collections.abc import Mapping

import numpy as np

from predecide.core.groups import Groups
from predecide.distributions.distribution import Distribution
from predecide.present.report import Cells, Table


def table_of_terms(laws: Mapping[str, Distribution], heading: str) -> Table:
    """A row for each: its median, under this heading, and its 95% interval."""
    *figures, width = np.array([(law.median(), *law.interval(), law.width()) for law in laws.values()]).T
    cells = {name: Cells(each, context=[width]) for name, each in zip((heading, "low", "high"), figures, strict=True)}
    return Table(cells, Groups(("term",), list(laws)))
