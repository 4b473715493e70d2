"""Fixed points that fill a cube evenly, so that an average over them is the same in every run."""

from functools import lru_cache

import numpy as np

from predecide.core.arrays import Array, floats


@lru_cache(maxsize=32)
def unit_points(size: int, dimension: int) -> Array:
    """A row for each coordinate, strictly inside (0, 1): an even row, then Kronecker sequences. Do not write to it."""
    numbers = np.arange(2, 12 * dimension + 12)
    primes = numbers[np.sum(numbers[:, None] % numbers == 0, axis=1) == 1]
    steps = np.append((np.sqrt(5) - 1) / 2, np.sqrt(primes[primes != 5]))[: dimension - 1]
    places = np.arange(size) + 0.5
    return floats(np.vstack([places / size, np.clip(steps[:, None] * places % 1, 0.25 / size, 1 - 0.25 / size)]))
