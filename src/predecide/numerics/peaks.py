"""The highest peak of a smooth function of one variable, such as a profile likelihood, for many functions at once."""

import math

import numpy as np

from predecide.core.arrays import Array, Real, floats, leading, shape_of
from predecide.numerics.roots import Function, root_between

STRIDE = 1.5  # the ratio between neighbouring nodes
MOST_NODES = 200


def nodes_from_zero(fine: Real, top: Real) -> Array:
    """Nodes from 0 to `top` on a new first axis, evenly spaced in log(x + `fine`)."""
    span = floats(np.log1p(top / floats(fine)))
    steps = math.ceil(min(np.max(span) / math.log(STRIDE), MOST_NODES))
    return floats(fine * np.expm1(span * leading(np.linspace(0, 1, steps + 2), shape_of(span))))


def highest_peak(height: Function, slope: Function, nodes: Array) -> Array:
    """Where `height` is greatest between the first and last of the rising `nodes`. An end is returned exactly.

    Peaks are roots of `slope`, which keeps twice the digits that comparing heights would.
    """
    rising = np.stack([slope(node) > 0 for node in nodes])
    passed = np.cumsum(rising[:-1] & ~rising[1:], axis=0)
    peaks = [np.where(rising[0], np.nan, nodes[0]), np.where(rising[-1], nodes[-1], np.nan)]
    for rank in range(1, int(passed[-1].max()) + 1):
        before = np.argmax(passed >= rank, axis=0)[None]
        low, high = (np.take_along_axis(nodes, before + side, 0)[0] for side in (0, 1))
        peaks.append(np.where(passed[-1] >= rank, root_between(slope, low, high), np.nan))
    found = [peak for peak in peaks if not np.isnan(peak).all()]
    if len(found) == 1:
        return found[0]
    heights = [np.where(np.isnan(peak), -np.inf, height(np.where(np.isnan(peak), nodes[0], peak))) for peak in found]
    return floats(np.take_along_axis(np.stack(found), np.argmax(heights, axis=0)[None], 0)[0])
