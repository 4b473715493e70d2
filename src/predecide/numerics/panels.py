"""Many integrals of a costly function, each of which pays only for the panels that it needs itself."""

from collections.abc import Callable

import numpy as np

from predecide.core.arrays import Array, Index, floats
from predecide.numerics.legendre import lobatto_rule
from predecide.numerics.quadrature import NODES, mean_and_error
from predecide.numerics.threads import blocks, in_threads

MOST_HALVINGS = 30
EASING = 1.3  # the tolerance grows by this each round, so that noise cannot stall the work
BLOCK = 512  # panels


def integrate_each(integrand: Callable[[Index, Array], Array], edges: Array, *, within: float, least: float) -> Array:
    """For each row of rising `edges`, the integrals of some positive figures from its first edge to its last.

    The integrand gets the numbers of some rows and a point for each, and gives a row of figures for each point.
    A figure's error may be `within` times its integral, plus `least`.
    """
    row, place = np.nonzero(np.diff(edges) > 0)
    low, high = edges[row, place], edges[row, place + 1]

    def estimates(some: slice) -> Array:
        width = (high - low)[some, None]
        points = low[some, None] + width * lobatto_rule(NODES).nodes
        values = integrand(np.repeat(row[some], NODES), points.reshape(-1))
        return width * np.stack(mean_and_error(values.reshape(*points.shape, values.shape[1]).swapaxes(0, 1)))

    def by_row(values: Array) -> Array:
        return np.column_stack([np.bincount(row, figure, len(edges)) for figure in values.T])

    settled = floats(0)
    for halvings in range(MOST_HALVINGS):
        value, error = np.concatenate(in_threads(estimates, blocks(len(row), BLOCK)), axis=1)
        total = settled + by_row(value)
        split = np.any(error > (within * total[row] + least) * EASING**halvings, axis=1)
        if not split.any():
            break
        settled = settled + by_row(np.where(split[:, None], 0, value))
        middle = (low + high)[split] / 2
        row, low, high = np.tile(row[split], 2), np.append(low[split], middle), np.append(middle, high[split])
    return floats(total)
