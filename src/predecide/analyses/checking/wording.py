"""What the reports of the checks share."""

from collections.abc import Mapping

import numpy as np

from predecide.core.arrays import Array, Index
from predecide.core.errors import first_few
from predecide.core.groups import Groups
from predecide.inference.leave_out.cases import Cases

SURPRISING = 0.05  # the p-value below which a report speaks up
MOST_SHOWN = 5


def leading_rows(values: Array) -> Index:
    """The places of the few greatest values, from the greatest down."""
    return np.argsort(-values, kind="stable")[:MOST_SHOWN]


def row_keys(cases: Cases, index: Index) -> Groups:
    return Groups((cases.number_noun,), cases.numbers[index].tolist())


def skipped_rows(cases: Cases, skipped: Mapping[int, str]) -> dict[str, str]:
    """The first few rows that were set aside, as a fact of a report."""

    def say(row: int) -> str:
        return f"{cases.name(int(np.searchsorted(cases.positions, row)))}: {skipped[row]}"

    return {"Set aside": first_few(list(skipped), say, "; ", MOST_SHOWN)} if skipped else {}
