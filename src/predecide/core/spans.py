"""A stretch of the number line as users state it: (low, high), with None for an open end."""

import math
import reprlib
from typing import Any, TypeAlias

from predecide.core import checks
from predecide.core.errors import InputError

Ends: TypeAlias = tuple[float, float]

OPEN: Ends = (-math.inf, math.inf)


def checked_ends(name: str, ends: Any) -> Ends:
    """The two ends, infinite where they are open. They may be equal."""
    try:
        low, high = ends
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be a pair (low, high), with None for an open end, not {reprlib.repr(ends)}."
        ) from None
    low, high = (
        open_end if end is None else checks.number.one(name, end)
        for end, open_end in zip((low, high), OPEN, strict=True)
    )
    if low > high or low == math.inf or high == -math.inf:
        raise InputError(f"{name} must run from low to high, not from {low:g} to {high:g}.")
    return low, high
