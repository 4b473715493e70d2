"""Polynomials that are orthonormal on some values, as R's poly gives them. They can be learnt a part at a time."""

from typing import NamedTuple

import numpy as np

from predecide.core.arrays import Array, Pair, floats

EXHAUSTED = 1e-9  # of the values' range. A step below it is rounding: there are no more different values


class Polynomials(NamedTuple):
    """The recurrence steps[k]·pₖ₊₁ = (x − origin − centres[k])·pₖ − steps[k − 1]·pₖ₋₁, for `total` values."""

    origin: float
    total: float
    centres: Array
    steps: Array

    @classmethod
    def of(cls, values: Array, counts: Array, degree: int, earlier: "Polynomials | None") -> "Polynomials":
        """By Stieltjes' procedure, on these values and those that `earlier` was learnt from."""
        origin = earlier.origin if earlier else float(values[0])
        x, weights = values - origin, np.broadcast_to(counts, values.shape)
        if earlier:
            x, weights = np.hstack([(x, weights), earlier._gauss_rule()])
        last, current, centres, steps = floats(0), np.sqrt(weights / weights.sum()), [], [0.0]
        for _ in range(degree + 1):
            centres.append(current**2 @ x)
            following = (x - centres[-1]) * current - steps[-1] * last
            steps.append(float(np.linalg.norm(following)))
            if not steps[-1] > EXHAUSTED * np.ptp(x) > 0:
                break
            last, current = current, following / steps[-1]
        return cls(origin, float(weights.sum()), floats(centres), floats(steps[1:-1]))

    def _gauss_rule(self) -> Pair:
        """A few weighted points with all the moments that the recurrence depends on (Golub and Welsch)."""
        points, vectors = np.linalg.eigh(np.diag(self.centres) + np.diag(self.steps, -1))
        return points, self.total * vectors[0] ** 2

    def at(self, values: Array) -> Array:
        """A row for each degree from 1 up."""
        x, found = values - self.origin, [floats(0), floats(self.total**-0.5)]
        for centre, step, before in zip(self.centres, self.steps, [0, *self.steps], strict=False):
            found.append(((x - centre) * found[-1] - before * found[-2]) / step)
        return floats(found[2:])
