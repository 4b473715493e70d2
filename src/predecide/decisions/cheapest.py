"""The estimate of least expected loss, for a loss with no formula for it."""

from collections.abc import Callable

import numpy as np
from scipy import special

from predecide.core.arrays import Array, floats, leading, shape_of
from predecide.distributions.law import Law
from predecide.numerics.roots import Function, least_node, minimum_between

SCORES = np.concatenate([[-8, -6, -4], np.linspace(-3, 3, 25), [4, 6, 8]])
MASSES = np.diff(special.ndtr([-np.inf, *(SCORES[1:] + SCORES[:-1]) / 2, np.inf]))
FAR_FACTORS = 8.0 ** np.arange(1, 12)
ROUGH_ERROR = 0.1  # relative; a sum over the quantiles that is further out has missed something


def cheapest(law: Law, cost: Callable[[Array, Array], Array], expected: Function, *, positive: bool) -> Array:
    """Scan estimates near the law's quantiles, then refine the best. It is nan if the loss falls on to one side."""
    median, (lowest, highest) = law.at_score(0), law.support()
    scores = leading(SCORES, shape_of(cost(median, median)))
    quantiles = law.at_score(scores)
    # Distinct nodes for counts too, and room for a minimum outside the bulk of the distribution.
    nodes = quantiles + law.rough_location_scale()[1] * scores**3 / 64
    if positive:
        nodes = np.maximum(nodes, quantiles / 2)
    if not law.discrete:  # rounding must not carry a quantile onto a pole of the loss
        quantiles = np.clip(quantiles, np.nextafter(lowest, np.inf), np.nextafter(highest, -np.inf))
    rough = floats(sum(mass * cost(nodes, truth) for mass, truth in zip(MASSES, quantiles, strict=True)))
    low, middle, high = _only_dip(rough, expected, nodes) or least_node(expected, nodes)
    if np.any(at_edge := (low < high) & ((low == middle) | (middle == high))):
        farther = _far_dip(expected, nodes, law.rough_location_scale()[1], positive=positive)
        low, middle, high = np.where(at_edge & ~np.isnan(farther[1]), farther, (low, middle, high))
    unit = high - low
    step = minimum_between(
        lambda step: expected(middle + step * unit),
        (low - middle) / unit,
        0 * middle,
        (high - middle) / unit,
        tolerance=1e-8,
    )
    return np.where(unit == 0, middle, np.where((low < middle) & (middle < high), middle + step * unit, np.nan))


def _far_dip(expected: Function, nodes: Array, width: Array, *, positive: bool) -> Array:
    """Three nodes around a minimum that lies far outside the distribution; nan if the loss never turns up again."""
    factors = leading(FAR_FACTORS, nodes.shape[1:])
    below = nodes[0] / factors if positive else nodes[0] - width * factors
    around = np.stack(
        least_node(expected, np.concatenate([below[::-1], nodes[[0, 1, -2, -1]], nodes[-1] + width * factors]))
    )
    before, least, after = expected(around)
    return np.where(np.minimum(before, after) - least > 1e-6 * np.abs(least), around, np.nan)


def _only_dip(rough: Array, expected: Function, nodes: Array) -> tuple[Array, Array, Array] | None:
    """Three nodes around the minimum, if rough losses show just one and exact losses there agree."""
    falls = np.diff(rough, axis=0) < 0
    if np.any(falls[1:] & ~falls[:-1]):
        return None
    places = np.clip(falls.sum(axis=0) + leading([-2, 0, 2], rough.shape[1:]).astype(int), 0, len(rough) - 1)
    around = np.take_along_axis(np.broadcast_to(nodes, rough.shape), places, 0)
    exact = expected(around)
    agrees = np.abs(exact - np.take_along_axis(rough, places, 0)) <= ROUGH_ERROR * np.abs(exact)
    confirmed = agrees.all(axis=0) & (exact[1] < exact[0]) & (exact[1] < exact[2])
    return (around[0], around[1], around[2]) if np.all(confirmed | np.isnan(around[1])) else None
