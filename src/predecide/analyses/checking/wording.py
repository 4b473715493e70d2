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
    """The first few rows that were set aside for each reason, as a fact of a report."""

    def name(row: int) -> str:
        return cases.name(int(np.searchsorted(cases.positions, row)))

    by_reason = {why: [row for row, own in skipped.items() if own == why] for why in dict.fromkeys(skipped.values())}
    phrases = [f"{first_few(rows, name, ', ', MOST_SHOWN)}: {why}" for why, rows in by_reason.items()]
    return {"Set aside": "; ".join(phrases)} if skipped else {}
