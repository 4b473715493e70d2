"""The size at which sampling, wrong decisions and impasses cost least together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from predecide.analyses.design.verdicts import Decider
from predecide.core import checks
from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.decisions.stakes import IMPASSE
from predecide.numerics.threads import blocks

BATCH = 256  # sizes at a time
SPLITS = 6  # of a gap between two sizes, in each round
MOST_TRIED = 4000  # sizes around the best, for a saw-tooth
NEAR = 1.01  # a cost within this factor of the least is as good


class Remembered:
    """A figure of the size, worked out once for each."""

    def __init__(self, figure: Callable[[Array], Array], of_no_study: Callable[[], float]) -> None:
        self.figure, self.of_no_study, self.known = figure, of_no_study, dict[float, float]()

    def __call__(self, sizes: Array) -> Array:
        new = np.setdiff1d(sizes, [0, *self.known])
        for block in tracked(blocks(len(new), BATCH), "Pricing sizes") if len(new) else ():
            self.known.update(zip(new[block].tolist(), self.figure(new[block]).tolist(), strict=True))
        return floats([self.known[size] if size else self.of_no_study() for size in sizes.tolist()])


@dataclass(frozen=True, eq=False)
class Costs:
    """The parts of the cost, for a list of sizes."""

    decider: Decider
    unit_cost: float
    fixed_cost: float
    impasse_cost: float
    worst: bool
    is_rough: bool = False

    @cached_property
    def rough(self) -> "Costs":
        """A quick lower bound. Only counts need one: their loss has ridges over the ranges, which are slow to climb."""
        is_slow = self.decider.dearest.axes and self.decider.is_jagged
        return replace(self, is_rough=True) if is_slow else self

    @cached_property
    def loss(self) -> Remembered:
        figure = partial(self.decider.expected_loss, worst=self.worst, rough=self.is_rough)
        return Remembered(figure, partial(getattr, self.decider, "loss_now"))

    @cached_property
    def impasse(self) -> Remembered:
        return Remembered(self.decider.probability_impasse, self._impasse_now)

    def _impasse_now(self) -> float:
        return float(bool(self.decider.stakes.axes) and self.decider.verdict_now == IMPASSE)

    def sampling(self, sizes: Array) -> Array:
        return self.fixed_cost * (sizes > 0) + self.unit_cost * self.decider.layout.recruits * sizes

    def of_impasse(self, sizes: Array) -> Array:
        return self.impasse_cost * self.impasse(sizes) if self.impasse_cost else np.zeros(sizes.shape)

    def total(self, sizes: Array) -> Array:
        total = self.sampling(sizes) + self.loss(sizes) + self.of_impasse(sizes)
        if not np.isfinite(total).all():
            raise InputError("The expected loss is not finite: the prior's tail is too heavy for this loss.")
        return total

    def tried(self) -> Array:
        return floats(sorted(self.loss.known))

    def best(self, sizes: Array) -> float:
        """The smallest wins a tie."""
        return float(sizes[self.total(sizes).argmin()])


def cheapest(costs: Costs) -> float:
    rough = costs.rough
    centre = rough.best(_closed_in(rough, _bounding_grid(rough), _lowest_dips))
    if not costs.decider.is_jagged:
        return centre
    centre = rough.best(_every_tooth(rough, centre))
    return cheapest_of(costs, _every_tooth(rough, centre, costs.total(floats([centre]))[0]))


def cheapest_of(costs: Costs, sizes: Array) -> float:
    """Price in full only the sizes that the lower bound does not rule out."""
    floors, batch = costs.rough.total(sizes), 1
    open_ = np.argsort(floors, kind="stable")
    while len(open_):
        least = costs.total(sizes[open_[:batch]]).min()
        open_, batch = open_[batch:][floors[open_[batch:]] <= least], 4 * batch
    return costs.best(np.intersect1d(sizes, costs.tried()))


def near_best(costs: Costs, n: float, sizes: Array | None) -> tuple[float, float]:
    """The least and the greatest size, of those given if any, that cost little more than the best."""
    limit = NEAR * costs.total(floats([n]))[0]

    def outermost_gaps(totals: Array) -> list[int]:
        near = np.flatnonzero(totals <= limit)
        return [near[0] - 1, near[-1]]

    if sizes is None:
        beyond = np.ceil((limit - costs.fixed_cost) / (costs.unit_cost * costs.decider.layout.recruits)) + 1
        sizes = _closed_in(costs, np.union1d(costs.tried(), min(beyond, checks.LARGEST_WHOLE)), outermost_gaps)
    near = sizes[costs.total(sizes) <= limit]
    return near[0], near[-1]


def _bounding_grid(costs: Costs) -> Array:
    """A geometric grid, as far as a size whose sampling alone costs more than the best."""
    sizes = np.unique(np.round(np.geomspace(1, checks.LARGEST_WHOLE, 107)))
    for stop in range(8, len(sizes) + 8, 8):
        if costs.sampling(sizes[:stop])[-1] >= costs.total(sizes[:stop]).min():
            return floats(sizes[:stop])
    raise InputError("cost is so small beside the loss that no study is large enough. Check the units of both.")


def _lowest_dips(totals: Array) -> list[int]:
    """The gaps beside the two lowest local minima: a study too small to sway a firm prior can be one."""
    padded = np.pad(totals, 1, constant_values=np.inf)
    dips = np.flatnonzero((totals < padded[:-2]) & (totals <= padded[2:]))
    return [dip - side for dip in dips[np.argsort(totals[dips])[:2]] for side in (0, 1)]


def _closed_in(costs: Costs, sizes: Array, gaps_of: Callable[[Array], list[int]]) -> Array:
    """Add sizes inside the gaps that matter, until those have none to spare."""
    while True:
        gaps = [gap for gap in gaps_of(costs.total(sizes)) if 0 <= gap < len(sizes) - 1]
        more = np.union1d(sizes, np.round([np.linspace(sizes[gap], sizes[gap + 1], SPLITS) for gap in gaps]))
        if len(more) == len(sizes):
            return sizes
        sizes = more


def _every_tooth(costs: Costs, centre: float, limit: float = -np.inf) -> Array:
    """Price every size near the centre that could be the best, or cost under `limit`.

    More data never raise the Bayes risk, which rules out most of them.
    """
    first, batch = max(1, centre - MOST_TRIED // 2), 8
    open_ = floats(first + np.arange(MOST_TRIED))
    while True:
        tried = costs.tried()
        least, open_ = max(costs.total(tried).min(), limit), np.setdiff1d(open_, tried)
        risks = np.append(costs.loss(tried) * (not costs.worst), 0)
        floor = costs.sampling(open_) + risks[np.searchsorted(tried, open_)]
        open_, floor = open_[floor <= least], floor[floor <= least]
        open_ = open_[floor + costs.of_impasse(open_) <= least]
        if not len(open_):
            return tried
        costs.total(open_[::-1][:: 1 + len(open_) // batch])
        batch *= 2
