"""A laboratory's codes, in a column of their own, which say that a value is only a limit."""

from collections.abc import Iterator, Sequence

import numpy as np

from predecide.core.errors import listed
from predecide.data.columns import Column, Sides
from predecide.data.files.body import Row, cell_at, is_value

BELOW, ABOVE, DETECTED = ["<", "<=", "≤", "U", "UJ", "ND"], [">", ">=", "≥"], ["J", "E", "=", ""]
SIDES = dict.fromkeys(BELOW, -1) | dict.fromkeys(ABOVE, 1) | dict.fromkeys(DETECTED, 0)
SIGNS = {"<", ">"}


def _codes(labels: Sequence[object]) -> list[str]:
    return ["" if label is None else str(label).strip().upper() for label in labels]


def sides_in(column: Column) -> Sides:
    """On which side of the number written each value lies."""
    rows, labels = column.labels()
    codes = _codes(labels)
    if (unknown := np.array([code not in SIDES for code in codes])[rows]).any():
        raise column.origin.fault(
            unknown,
            f'the qualifier "{labels[rows[unknown.argmax()]]}" is not known',
            f"Below the limit are {listed(BELOW)}; above it, {listed(ABOVE)}; detected, {listed(DETECTED[:-1])} and a "
            "blank. Change it to one of those, or leave its rows out with --where COL!=CODE.",
        )
    return np.array([SIDES[code] for code in codes], dtype=np.int8)[rows]


def marks_limits(labels: Sequence[object]) -> bool:
    """Whether these are qualifiers, of which some matter."""
    codes = set(_codes(labels))
    return bool(codes & SIGNS) or (codes <= SIDES.keys() and any(SIDES[code] for code in codes))


def places_beside(rows: Sequence[Row], place: int, width: int) -> Iterator[int]:
    """The columns that may hold qualifiers, from this one as far as the next column of values on each side."""
    for side in (range(place - 1, -1, -1), range(place + 1, width)):
        for other in side:
            cells = [cell_at(row, other) for row in rows]
            if set(_codes(cells)) <= SIDES.keys() or marks_limits(cells):
                yield other
            elif 2 * sum(map(is_value, cells)) > sum(map(bool, cells)) and not set(_codes(cells)) <= {"", "Y", "N"}:
                break
