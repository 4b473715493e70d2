"""The estimate of least expected loss, for a loss with no formula for it."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import polynomial
from scipy import special

from predecide.core.arrays import Array, Pair, floats, leading, shape_of
from predecide.distributions.law import Law
from predecide.numerics.quadrature import sum_terms
from predecide.numerics.roots import Function, least_node, minimum_between

SCORES = np.concatenate([[-8, -6, -4], np.linspace(-3, 3, 25), [4, 6, 8]])
MASSES = np.diff(special.ndtr([-np.inf, *(SCORES[1:] + SCORES[:-1]) / 2, np.inf]))
FAR_FACTORS = 8.0 ** np.arange(1, 12)
FINE_STEP, FINE_NODES = 0.05, 120  # of a finer sum over the normal scores, and its nodes on each side
MOST_ROUGHNESS = 2e-3  # of a fourth difference, as a share of the second; a kink gives about 1
ROUGH_ERROR = 0.1  # relative; a sum over the quantiles that is further out has missed something


def cheapest(law: Law, cost: Callable[[Array, Array], Array], expected: Function, *, positive: bool) -> Array:
    """Scan estimates near the law's quantiles, then refine the best. It is nan if the loss falls on to one side."""
    median = law.quick.node(floats(0))
    scores = leading(SCORES, shape_of(cost(median, median)))
    quantiles = law.quick.node(scores)
    # Distinct nodes for counts too, and room for a minimum outside the bulk of the distribution.
    nodes = quantiles + law.rough_location_scale()[1] * scores**3 / 64
    if positive:
        nodes = np.maximum(nodes, quantiles / 2)
    if not law.discrete:
        quantiles = np.clip(quantiles, *_inside_support(law))
    rough = floats(sum(mass * cost(nodes, truth) for mass, truth in zip(MASSES, quantiles, strict=True)))
    low, middle, high = _only_dip(rough, expected, nodes) or least_node(expected, nodes)
    if np.any(at_edge := (low < high) & ((low == middle) | (middle == high))):
        farther = _far_dip(expected, nodes, law.rough_location_scale()[1], positive=positive)
        low, middle, high = np.where(at_edge & ~np.isnan(farther[1]), farther, (low, middle, high))
    unit = high - low
    if not law.discrete and (smooth := _smooth_foot(law, cost, expected, low, middle, high)) is not None:
        return smooth
    step = minimum_between(
        lambda step: expected(middle + step * unit),
        (low - middle) / unit,
        0 * middle,
        (high - middle) / unit,
        tolerance=1e-8,
    )
    return np.where(unit == 0, middle, np.where((low < middle) & (middle < high), middle + step * unit, np.nan))


def _smooth_foot(
    law: Law, cost: Callable[[Array, Array], Array], expected: Function, low: Array, middle: Array, high: Array
) -> Array | None:
    """The minimum from one batch of exact losses, if they prove smooth around the place that a plain sum points to."""
    offsets, room = leading(np.arange(-2, 3), middle.shape), np.minimum(middle - low, high - middle)
    if np.any(room <= 0):
        return None

    def term(node: Array) -> Array:
        z = FINE_STEP * node
        truth = np.clip(law.quick.node(z[:, :1]), *_inside_support(law))
        return floats(cost(middle + offsets * room / 3, truth) * np.exp(-z * z / 2))

    rough = sum_terms(term, floats(-FINE_NODES), floats(FINE_NODES), (len(offsets), *middle.shape))
    near, step = middle + np.clip(np.nan_to_num(_foot(rough)), -2.5, 2.5) * room / 3, room / 50
    exact = expected(near + offsets * step)
    foot, bend, roughness = _foot(exact), np.diff(exact, 2, axis=0)[1], np.abs(np.diff(exact, 4, axis=0)[0])
    is_smooth = (np.abs(foot) < 2) & (roughness < MOST_ROUGHNESS * bend)
    return near + foot * step if np.all(is_smooth | np.isnan(middle)) else None


def _foot(values: Array) -> Array:
    """Where the quartic through five even points is level, in steps from the middle one."""
    terms = np.tensordot(np.linalg.inv(polynomial.polyvander(np.arange(-2, 3), 4)), values - values[2], 1)
    slope, bend, foot = polynomial.polyder(terms), polynomial.polyder(terms, 2), np.zeros(values.shape[1:])
    for _ in range(6):
        foot = foot - polynomial.polyval(foot, slope, tensor=False) / polynomial.polyval(foot, bend, tensor=False)
    return foot


def _inside_support(law: Law) -> Pair:
    """Rounding must not carry a quantile onto a pole of the loss."""
    lowest, highest = law.support()
    return np.nextafter(lowest, np.inf), np.nextafter(highest, -np.inf)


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
