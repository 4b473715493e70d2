"""The ten ways to use two tests, and what each costs.

The four joint results are in the order (+, +), (+, −), (−, +), (−, −), with the first test first.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from predecide.analyses.diagnosis.population import Rates
from predecide.core.arrays import Array, floats
from predecide.core.ranged import MONOTONE, settled
from predecide.core.ranges import Plausible
from predecide.decisions.losses import Constant
from predecide.decisions.stakes import TIE

FIRST, SECOND = floats([1, 1, 0, 0]), floats([1, 0, 1, 0])
BOTH, EITHER = FIRST * SECOND, np.maximum(FIRST, SECOND)
CALLS = {  # the joint results that each rule calls positive
    "{0}": FIRST,
    "{1}": SECOND,
    "{0} and {1}": BOTH,
    "{0} or {1}": EITHER,
    "{0} then {1} if positive": BOTH,
    "{1} then {0} if positive": BOTH,
    "{0} then {1} if negative": EITHER,
    "{1} then {0} if negative": EITHER,
    "all negative": np.zeros(4),
    "all positive": np.ones(4),
}
MEANINGS = (
    "Give {0} only",
    "Give {1} only",
    "Give both tests, and call positive only if both are",
    "Give both tests, and call positive if either is",
    "Give {0}; if it is positive give {1}, which then decides",
    "Give {1}; if it is positive give {0}, which then decides",
    "Give {0}; if it is negative give {1}, which then decides",
    "Give {1}; if it is negative give {0}, which then decides",
    "Test nobody, and treat everyone as negative",
    "Test nobody, and treat everyone as positive",
)
RULES_THAT_TEST = 8


def _share(results: Array, chances: Array) -> Array:
    return floats(np.minimum(np.tensordot(results, chances, 1), 1))


@dataclass(frozen=True)
class Prices:
    """The price of each test alone, of both at once, and of both in each order. None stands for the sum."""

    alone: tuple[Plausible, Plausible] = field(metadata=MONOTONE)
    together: Plausible | None = field(metadata=MONOTONE)
    in_sequence: tuple[Plausible, Plausible] | None = field(metadata=MONOTONE)

    def per_person(self, rates: Rates) -> list[Array]:
        """The expected price of testing under each rule."""
        alone, results = [settled(price) for price in self.alone], rates.results()
        both = alone[0] + alone[1]
        together = both if self.together is None else settled(self.together)
        full = [both, both] if self.in_sequence is None else [settled(price) for price in self.in_sequence]
        sequences = [
            alone[first] * _share(1 - goes_on, results) + full[first] * _share(goes_on, results)
            for first, goes_on in ((0, FIRST), (1, SECOND), (0, 1 - FIRST), (1, 1 - SECOND))
        ]
        return [*alone, together, together, *sequences, floats(0), floats(0)]


def expected_losses(rates: Rates, loss: Constant, costs: Prices) -> list[Array]:
    over, under = settled(loss.over), settled(loss.under)
    return [
        over * _share(calls, rates.with_control) + under * _share(1 - calls, rates.with_case) + price
        for calls, price in zip(CALLS.values(), costs.per_person(rates), strict=True)
    ]


def as_one_test(rates: Rates, calls: Array) -> Rates:
    """The rates of a rule, with the two results that it gives."""
    return Rates(rates.status, *(np.stack([_share(calls, part), _share(1 - calls, part)]) for part in rates[1:]))


def cheapest(losses: Array) -> Array:
    """Whether each rule, along the first axis, is best or tied."""
    return np.asarray(losses <= losses.min(axis=0) * (1 + TIE))


def envelope(at_start: Array, other: Array, *, bounded: bool) -> Sequence[tuple[int, float, float]]:
    """The stretches on which each line is lowest: from 0 to 1, where they reach `other`, or on with that slope."""
    slopes, end = (other - at_start, 1.0) if bounded else (other, np.inf)
    meetings = floats(
        [(at_start[j] - at_start[i]) / (slopes[i] - slopes[j]) for i, j in combinations(range(len(slopes)), 2)]
    )
    edges = np.unique([0, *meetings[(meetings > 0) & (meetings < end * (1 - TIE))], end])
    edges = edges[np.append(True, edges[1:] > edges[:-1] * (1 + 100 * TIE))]
    edges[-1] = end
    inside = np.where(np.isinf(edges[1:]), 2 * edges[:-1] + 1, (edges[:-1] + edges[1:]) / 2)
    winners = cheapest(at_start[:, None] * (1 - bounded * inside) + other[:, None] * inside).argmax(axis=0)
    starts = np.flatnonzero(np.diff(winners, prepend=-1))
    limits = [*edges[starts].tolist(), end]
    return list(zip(winners[starts].tolist(), limits[:-1], limits[1:], strict=True))
