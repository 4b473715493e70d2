"""The gradient and the Hessian of a function of a few parameters, for many rows at once."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from predecide.core.arrays import Array

STEP = 1e-3  # of a parameter's scale


class Derivatives(NamedTuple):
    gradient: list[Array]
    hessian: dict[tuple[int, int], Array]  # the upper triangle


def by_differences(
    function: Callable[[Sequence[Array]], Array], theta: Sequence[Array], scales: Sequence[Array]
) -> Derivatives:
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
