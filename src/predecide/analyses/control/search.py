"""The least value of a function over a region, in coordinates where a step of 1 is the spread of the data."""

import itertools
from dataclasses import replace

import numpy as np

from predecide.analyses.control.freedom import Region
from predecide.core import checks
from predecide.core.arrays import Array, floats
from predecide.numerics.low_discrepancy import unit_points
from predecide.numerics.roots import Function

MOST_CORNER_AXES = 10
STEP = 1e-5  # of a difference quotient
RIDGE = 1e-11  # keeps a setting that has no effect at the centre of the data
STRETCHES = (2.0, 10.0, 100.0, 1e4)
GAIN = 1e-11  # a relative improvement below this is rounding


def least_squares_within(matrix: Array, wanted: Array, region: Region) -> Array:
    """The point of the region with the least |matrix·point − wanted|."""
    from scipy import optimize

    size, unit = matrix.shape[1], np.linalg.norm(matrix) or 1.0
    matrix, wanted = np.vstack([matrix / unit, RIDGE * np.eye(size)]), np.append(wanted / unit, np.zeros(size))
    push = np.linalg.pinv(matrix).T @ region.price

    def solved(multiplier: float) -> Array:
        """Bounded least squares at this Lagrange multiplier of the budget, which only shifts what is wanted."""
        ends = (region.low, region.high)
        found = optimize.lsq_linear(matrix, wanted - multiplier * push, ends, method="bvls", tol=1e-14).x
        return floats(np.clip(found, *ends))

    def excess(multiplier: float) -> float:
        return float(region.spend(solved(multiplier))) - budget

    budget = max(region.budget, float(region.spend(region.low)))
    if (first := excess(0)) <= 0:
        return solved(0)
    most = first / float(push @ push)
    while excess(most) > 0:
        most *= 4
    return solved(optimize.brentq(excess, 0, most, xtol=1e-300, rtol=1e-15, disp=False))


def corners(region: Region) -> Array:
    """The vertices of a bounded region, or with many axes a fixed sample of them."""
    size = len(region.low)
    if size <= MOST_CORNER_AXES:
        upper = np.array(list(itertools.product((False, True), repeat=size)))
    else:
        upper = checks.generator(None).random((2**MOST_CORNER_AXES, size)) < 0.5
    box = np.where(upper, region.high, region.low)
    spare = region.budget - region.spend(box)
    cut = [box + np.outer(spare / region.price[axis], np.eye(size)[axis]) for axis in np.flatnonzero(region.price)]
    points = np.unique(np.concatenate([box, *cut]), axis=0)
    return floats(points[region.holds(points)])


def scattered(region: Region, count: int) -> Array:
    """Points spread evenly over a bounded region. Those past the budget are drawn back to it."""
    steps = unit_points(count, len(region.low)).T * (region.high - region.low)
    spare = max(region.budget - float(region.spend(region.low)), 0)
    return floats(region.low + steps * np.fmin(1, spare / region.spend(steps))[:, None])


def enclosed(region: Region, reach: float) -> Region:
    """The region with each open end closed at `reach`."""
    low, high = np.where(np.isinf(region.low), -reach, region.low), np.where(np.isinf(region.high), reach, region.high)
    return replace(region, low=np.minimum(low, high), high=np.maximum(low, high))


def lowest(function: Function, region: Region, first: Array, others: Array, descents: int) -> Array:
    """Descend from `first` and from the best of `others`. The function takes points along its first axis."""
    others = others[region.holds(others)]
    best = _descended(function, region, first)
    for start in others[np.argsort(function(others), kind="stable")[:descents]] if len(others) else ():
        best = _better(function, best, _descended(function, region, start))
    # A descent stalls where the function flattens on its way to infinity, so look further along its path.
    for further in np.clip(first + np.outer(STRETCHES, best - first), region.low, region.high):
        if region.holds(further) and _better(function, best, further) is further:
            best = _descended(function, region, further)
    return _better(function, _descended(function, region, best), best)


def _better(function: Function, holder: Array, rival: Array) -> Array:
    held, challenge = function(np.stack([holder, rival]))
    return rival if challenge < (held - GAIN * abs(held) if np.isfinite(held) else held) else holder


def _descended(function: Function, region: Region, start: Array) -> Array:
    from scipy import optimize

    height, steps = float(function(start[None])[0]), STEP * np.eye(len(start))
    if not np.isfinite(height):
        return start
    unit = abs(height) or 1.0

    def value(point: Array) -> float:
        return float(function(np.clip(point, region.low, region.high)[None])[0] / unit)

    def slope(point: Array) -> Array:
        ahead, behind = (np.clip(point + way * steps, region.low, region.high) for way in (1, -1))
        after, before = function(np.concatenate([ahead, behind])).reshape(2, -1)
        return floats(np.nan_to_num((after - before) / np.diag(ahead - behind) / unit, posinf=0, neginf=0))

    norm = float(np.linalg.norm(region.price))
    budget = [optimize.LinearConstraint(region.price / norm, ub=region.budget / norm)] if norm else []
    ends, options = optimize.Bounds(region.low, region.high), {"ftol": 1e-15, "maxiter": 80}
    found = optimize.minimize(value, start, jac=slope, method="SLSQP", bounds=ends, constraints=budget, options=options)  # type: ignore[call-overload]
    point = floats(np.clip(found.x, region.low, region.high))
    if (excess := region.spend(point) - region.budget) > 0:  # the solver keeps a constraint only nearly
        cuts = np.where(point > region.low + 1e-9, region.price, 0)
        point = np.maximum(point - np.nan_to_num(excess * cuts / (cuts @ cuts)), region.low)
    return point if value(point) <= height / unit + GAIN and region.holds(point) else start
