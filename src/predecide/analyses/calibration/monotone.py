"""A function of one column that rises or falls steadily, such as log10(copies), and its inverse."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.core.errors import InputError
from predecide.data.formulas.expressions import Factor
from predecide.data.rows import Rows
from predecide.distributions.families.continuous import StudentT
from predecide.distributions.law import Law
from predecide.distributions.transformed import Transformed
from predecide.numerics.roots import first_float

LOGARITHMS = (np.log, np.log2, np.log10)
STEPS = 2.0 ** np.arange(-40, 960, 0.25)  # by which the search for the ends of the steady stretch moves out


@dataclass(frozen=True)
class Monotone:
    """It is steady from `low` to `high`, which hold the data; `sign` is 1 if it rises."""

    factor: Factor
    low: float = -np.inf
    high: float = np.inf
    sign: float = 1.0

    @classmethod
    def through(cls, factor: Factor, rows: Rows, role: str) -> Self:
        if factor.kind == "column":
            return cls(factor)
        whole, values = cls(factor), rows[role]
        complaint = f"{factor.name} is not a finite number there".replace("{", "{{").replace("}", "}}")
        rows.refuse(~np.isfinite(whole.apply(values)), role, complaint, "Correct the row or change the formula.")
        first, last = values.min(), values.max()
        rises = np.diff(whole.apply(np.union1d(np.linspace(first, last, 1000), values)))
        if not (np.all(rises >= 0) or np.all(rises <= 0)):
            raise InputError(f"{factor.name} turns within the data, so a reading has no one true value. Change it.")
        sign = 1.0 if np.all(rises >= 0) else -1.0

        def end(start: float, side: int) -> float:
            path = start + side * (last - first) * np.append(0, STEPS)
            near_zero = [each for each in (*1 / STEPS, 0, *-1 / STEPS) if side * (each - start) > 0]
            path = np.union1d(path, near_zero)[::side]
            turns = np.flatnonzero(~(side * sign * np.diff(whole.apply(path)) >= 0))
            return float(path[turns[0]]) if len(turns) else side * np.inf

        return cls(factor, end(first, -1), end(last, 1), sign)

    @property
    def is_logarithm(self) -> bool:
        return isinstance(self.factor.calculation, tuple) and self.factor.calculation[0] in LOGARITHMS

    def apply(self, x: Array) -> Array:
        return self.factor.values({self.factor.columns[0]: x})

    def rising(self, x: Array) -> Array:
        """Turned to rise, and infinite past the ends."""
        return np.where(x < self.low, -np.inf, np.where(x >= self.high, np.inf, self.sign * self.apply(x)))

    def invert(self, y: Array) -> Array:
        """The nearest end, for a value that the curve does not reach."""
        if self.factor.kind == "column":
            return y
        low, high = (end + 0 * np.sign(y) for end in (self.low, self.high))
        return first_float(lambda x: self.rising(x) >= self.sign * y, low, high)

    def law_of_input(self, law: StudentT) -> Law:
        """From the Student t law of the function's value."""
        if self.factor.kind == "column":
            return law
        return _Input(StudentT(law.df, self.sign * law.loc, law.scale), self)


@dataclass(frozen=True, eq=False)
class _Input(Transformed):
    curve: Monotone

    def forward(self, x: Array) -> Array:
        return self.curve.invert(self.curve.sign * x)

    def inverse(self, y: Array) -> Array:
        return self.curve.rising(y)

    def slope(self, x: Array) -> Array:
        step = 1e-4 * self.base.rough_location_scale()[1]
        return (self.forward(x + step) - self.forward(x - step)) / (2 * step)

    def rough_location_scale(self) -> Pair:
        centre, width = self.base.rough_location_scale()
        return self.forward(centre), (self.forward(centre + width) - self.forward(centre - width)) / 2

    def has_moment(self, order: float) -> Mask:
        """A t law has power tails, so it matters by what power the input grows with the curve's value."""
        near, far = (np.max(np.abs(self.forward(floats([-reach, reach])))) for reach in (1e6, 1e8))
        return np.asarray(self.base.has_moment(order * np.log(far / near) / np.log(100)) & (far < 1e280))
