"""The log likelihood of fixed rows as a function of their parameters, with its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from predecide.core.arrays import Array, Index, floats
from predecide.inference.family import Family, Observed, Theta

STEP = 1e-3  # of a parameter's scale


class Derivatives(NamedTuple):
    gradient: list[Array]
    hessian: dict[tuple[int, int], Array]  # the upper triangle


def by_differences(function: Callable[[Theta], Array], theta: Theta, scales: Theta) -> Derivatives:
    """Central differences. The steps are powers of two, so that adding them loses nothing."""
    steps = [2.0 ** np.round(np.log2(STEP * scale)) for scale in scales]

    def moved(sign: int, *places: int) -> Array:
        return function([each + sign * steps[j] if j in places else each for j, each in enumerate(theta)])

    middle, gradient, bends = function(theta), [], {}
    for j, step in enumerate(steps):
        up, down = moved(1, j), moved(-1, j)
        gradient.append((up - down) / (2 * step))
        bends[j, j] = up + down - 2 * middle
    for i, j in combinations(range(len(steps)), 2):
        bends[i, j] = (moved(1, i, j) + moved(-1, i, j) - 2 * middle - bends[i, i] - bends[j, j]) / 2
    return Derivatives(gradient, {(i, j): bend / steps[i] / steps[j] for (i, j), bend in bends.items()})


@dataclass(frozen=True, eq=False)
class Kernel:
    """Rows lie along the last axis. A unit with an `entry` is known to have lived that long (left truncation).

    This general form needs only the family's law. `Family.kernel` may offer a faster one.
    """

    family: Family
    rows: Observed
    entry: Array | None

    @cached_property
    def _kinds(self) -> list[tuple[Index, Observed]]:
        """Exact and censored rows apart, so that neither pays for the other's formula."""
        is_exact = np.all(self.rows.low == self.rows.high, axis=(0, 1))
        return [(at, self.rows.at((..., at))) for at in map(np.flatnonzero, (is_exact, ~is_exact)) if len(at)]

    def log_likelihood(self, theta: Theta) -> Array:
        """Of each row."""
        if len(self._kinds) == 1:
            found = self.family.log_likelihood(theta, self.rows)
        else:
            found = np.empty(theta[0].shape)
            for at, rows in self._kinds:
                own = [each[..., at] if each.shape[-1] > 1 else each for each in theta]
                found[..., at] = self.family.log_likelihood(own, rows)
        if self.entry is None:
            return found
        return floats(found - np.log(self.family.law(theta, self.rows.size).sf(self.entry)))

    def values(self, theta: Theta) -> Array:
        """`log_likelihood`, up to terms that are free of the parameters."""
        return self.log_likelihood(theta)

    def total(self, theta: Theta, count: Array) -> Array:
        """The sum of `values` over the rows, each taken `count` times."""
        return floats(self.values(theta) @ count.mT)[..., 0]

    def derivatives(self, theta: Theta, scales: Theta) -> Derivatives:
        """`scales` has a change in each parameter that matters to one row."""
        return by_differences(self.values, theta, scales)
