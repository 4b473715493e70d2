"""Small fixed rules for smooth averages, each believed only where the next larger one agrees with it."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

import numpy as np
from scipy import special

from predecide.core.arrays import (
    Array,
    Index,
    Mask,
    Pair,
    arrays_in,
    entries_at,
    flattened,
    floats,
    shape_of,
)
from predecide.numerics.special import exp_remainder
from predecide.numerics.threads import blocks, in_threads

T = TypeVar("T")

AGREEMENT = 1e-8  # between two rules; the larger is then better by far
FARTHEST_NODE = 9.0
BLOCK = 256  # entries worked on at a time, each with up to a few thousand nodes


@cache
def normal_rule(order: int) -> Pair:
    """Gauss-Hermite nodes and weights for a standard normal value, as columns. Most of a large rule is left out."""
    nodes, weights = special.roots_hermitenorm(order)
    kept = np.abs(nodes) < FARTHEST_NODE
    return nodes[kept, None], weights[kept, None] / weights.sum()


def log_gamma_rule(shape: Array, order: int) -> Pair:
    """Nodes and weights for the log of a gamma value over its mean. The order must be even.

    The density of that log y is normal in η, where η²/2 = eʸ − 1 − y, times the smooth factor dy/dη.
    """
    nodes, weights = normal_rule(order)
    eta = nodes / np.sqrt(shape)
    half_square = eta * eta / 2
    y = np.where(eta > 0, np.log1p(eta + half_square), np.maximum(eta - half_square / 3, -1 - half_square))
    for _ in range(4):
        y = y - (exp_remainder(y) - half_square) / np.expm1(y)
    weights = weights * eta / np.expm1(y)
    return y, weights / weights.sum(axis=0)


def climbed(
    subject: T,
    estimate: Callable[[T, int, Array], Array],
    orders: Sequence[int],
    *,
    suits: Mask | bool,
    otherwise: Callable[[T], Array],
    slack: float = 0.0,
) -> Array:
    """Where a rule `suits`, the first estimate that agrees with the one before it; if there is none, `otherwise`.

    `subject` is nested dataclasses and tuples of arrays that broadcast. Both functions get some of its entries, as
    rows, and `estimate` also an order and the last estimates (at first nan). An estimate of 0 is never believed.
    Estimates of a chance may differ by a further `slack`, which shrinks more slowly than the chance does.
    """
    shape = shape_of(suits, *arrays_in(subject))
    rows = flattened(subject, shape)
    found, settled = np.full(math.prod(shape), np.nan), np.zeros(math.prod(shape), dtype=bool)

    def climb(places: Index) -> None:
        for order in orders:
            if not places.size:
                break
            last = found[places]
            found[places] = estimate(entries_at(rows, places), order, last)
            allowed = AGREEMENT * np.abs(last) + slack * np.abs(last) ** 0.7
            settled[places] = np.abs(found[places] - last) < allowed
            places = places[~settled[places] & (np.abs(found[places]) > 0)]

    def fall_back(places: Index) -> None:
        found[places] = otherwise(entries_at(rows, places))

    _in_blocks(climb, np.broadcast_to(suits, shape))
    _in_blocks(fall_back, ~settled)
    return floats(found.reshape(shape))


def _in_blocks(work: Callable[[Index], None], where: Mask) -> None:
    places = np.flatnonzero(where)
    if places.size:
        in_threads(work, [places[block] for block in blocks(places.size, BLOCK)])
