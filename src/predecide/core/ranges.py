"""Plausible ranges, as users state them and get them back."""

import math
from dataclasses import dataclass
from numbers import Real as RealNumber
from typing import Any, NoReturn, TypeAlias

import numpy as np

from predecide.core.arrays import Real
from predecide.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Range:
    """The least and greatest value of a figure over all plausible priors and costs.

    A range formats like a number but refuses to act as one, so that no code silently uses one end.

    Examples:
        >>> f"{pre.between(0.25, 0.5):.0%}"
        '25% to 50%'
    """

    low: Real
    high: Real

    __array_ufunc__ = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Range) and all(map(np.array_equal, ends(self), ends(other)))

    def __hash__(self) -> int:
        return hash((self.low, self.high))

    def __format__(self, spec: str) -> str:
        return f"{self.low:{spec}} to {self.high:{spec}}"

    def __str__(self) -> str:
        return format(self)

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(f"The range {self} is not one number. Use its .low or .high.")

    __float__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse


Figure: TypeAlias = Any
"""What users get for a number: a float; an array, with groups on the last axis; or a `Range` of either.

A result has None in place of a figure that was not asked for or does not exist. Which of these it is depends on the
data and the prior, which a type checker cannot see. So to a type checker a figure is `Any`.
"""

Plausible: TypeAlias = Real | Range
"""A setting of a prior or a loss: a number or a range from users, and an array while a box is searched."""


def between(low: float, high: float) -> Range:
    """State that a number in a prior or a loss could be anywhere from `low` to `high`.

    Figures are then given over the whole range (Longford, sections 2.3 and 4.1).

    Returns:
        A `Range`.

    Examples:
        >>> losses.Linear(under=pre.between(20, 50)).under
        Range(low=20.0, high=50.0)
    """
    for name, end in (("low", low), ("high", high)):
        if not (isinstance(end, RealNumber) and math.isfinite(end)):
            raise InputError(f"between needs a finite number for {name}, but it is {end!r}.")
    if low > high:
        raise InputError(f"between needs low at most high, but low is {low:g} and high is {high:g}. Swap them.")
    return Range(float(low), float(high))


def ends(figure: Plausible) -> tuple[Real, Real]:
    """The two ends of a range, or a plain figure twice."""
    return (figure.low, figure.high) if isinstance(figure, Range) else (figure, figure)
