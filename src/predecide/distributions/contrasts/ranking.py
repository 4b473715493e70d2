"""The chance that each of several independent quantities is the largest, and the chance of an order.

The range is cut into panels that all entrants share. Each entrant's mass in a panel is exact, from its tails; only how
the mass lies within the panel comes from a Gauss rule. So a panel needs cutting again only where two entrants both have
mass and the answer depends on it, and no entrant is too narrow to be noticed. A count is spread evenly over its panel,
which breaks ties at random.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from predecide.core.arrays import Array, Index, Mask, arrays_in, floats, map_arrays
from predecide.core.errors import InputError
from predecide.distributions.contrasts.lineup import Lineup
from predecide.numerics.legendre import gauss_rule
from predecide.numerics.special import mass_between
from predecide.numerics.threads import blocks

NODES = 16
TOLERANCE = 1e-10  # of one panel
NEGLIGIBLE = 1e-11
BATCH = 2**16  # values worked on at a time, so that temporaries stay in cache
MOST_PANELS = 20_000  # added to one contest
GROWTH = 8.0  # of panels, out along a heavy tail or away from a pole
FLOOR = 1e-100  # lets a product of cdfs be divided by one of them
RULE = gauss_rule(NODES)


def _over_nodes(rows: Array, values: Array) -> Array:
    return floats(rows @ values.reshape(NODES, -1)).reshape(*rows.shape[:-1], *values.shape[1:])


@dataclass(frozen=True, eq=False)
class Panels:
    """Stretches of the contests' ranges, along the last axis, with every entrant's two tails at both ends."""

    contest: Index
    low: Array
    high: Array
    at_low: Array
    at_high: Array

    @classmethod
    def first(cls, lineup: Lineup, *, for_largest: bool) -> Self:
        cuts, tails = lineup.count_cuts(for_largest=for_largest) if lineup.whole else lineup.first_cuts()
        tails = np.swapaxes(tails, 1, 2)
        at_low, at_high = (part.reshape(*tails.shape[:2], -1) for part in (tails[:, :, :-1], tails[:, :, 1:]))
        contest = np.tile(np.arange(lineup.contests), len(cuts) - 1)
        return cls(contest, cuts[:-1].ravel(), cuts[1:].ravel(), at_low, at_high)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate(each, axis=-1) for each in zip(*map(arrays_in, parts), strict=True)))

    def __getitem__(self, chosen: Mask | Index | slice) -> Self:
        return map_arrays(self, lambda array: array[..., chosen])

    @cached_property
    def mass(self) -> Array:
        return mass_between((self.at_low[0], self.at_low[1]), (self.at_high[0], self.at_high[1]))

    def middle(self, lineup: Lineup) -> Array:
        """Where to cut: halfway, but nearer to the bulk in a long tail, and nearer to an end that may be a pole."""
        middle = self.low / 2 + self.high / 2
        if lineup.whole:
            return floats(middle)
        centre, width = (figure.max(axis=0)[self.contest] for figure in lineup.rough_location_scale)
        lowest, highest = (end[self.contest] for end in lineup.support)
        step = (self.high - self.low) / GROWTH
        near_end = np.where(
            self.low == lowest, self.low + step, np.where(self.high == highest, self.high - step, middle)
        )
        middle = np.where(np.isfinite(step), near_end, middle)
        width = np.where(width > 0, width, np.inf)
        farthest_up = self.low + GROWTH * (np.abs(self.low - centre) + width)
        farthest_down = self.high - GROWTH * (np.abs(self.high - centre) + width)
        return floats(np.where(self.low >= centre, np.fmin(middle, farthest_up), np.fmax(middle, farthest_down)))

    def halves(self, lineup: Lineup, middle: Array) -> "Panels":
        tails = (self.at_low + self.at_high) / 2 if lineup.whole else lineup.tails(middle, self.contest)
        lower = Panels(self.contest, self.low, middle, self.at_low, tails)
        return Panels.joined([lower, Panels(self.contest, middle, self.high, tails, self.at_high)])


@dataclass(frozen=True, eq=False)
class Filled:
    """Panels with each entrant's density at the nodes, per unit of panel, and a bound on the mass that it misplaces."""

    panels: Panels
    density: Array
    doubt: Array

    @classmethod
    def of(cls, lineup: Lineup, panels: Panels) -> Self:
        mass, width = panels.mass, panels.high - panels.low
        if lineup.whole:
            return cls(panels, np.broadcast_to(mass, (NODES, *mass.shape)), np.zeros(mass.shape))
        density = lineup.densities(panels.low + width * RULE.nodes[:, None], panels.contest)
        total = _over_nodes(RULE.weights, density)
        # Mass that the density misses may be an atom. It is spread evenly, as a count is.
        seen = (total > 1e-290) & (total * width > 1e-3 * mass) & np.isfinite(total) & np.isfinite(width)
        density = density * (mass / total) if seen.all() else np.where(seen, density * (mass / total), mass)
        # The top terms of two entrants meet in an integral, so they count as their square.
        rough = np.square(_over_nodes(RULE.series[-2:], density)).sum(axis=0) / (mass + 1e-300)
        return cls(panels, density, np.where(seen, np.minimum(np.abs(total * width - mass) + rough, mass), mass))

    @cached_property
    def gained(self) -> Array:
        """The mass from the panel's start to each node."""
        return floats(np.clip(_over_nodes(RULE.running, self.density), 0, self.panels.mass))


def _settle(
    lineup: Lineup, matters: Callable[[Panels], Mask], work: Callable[[Filled], tuple[Array, Array]]
) -> Iterator[tuple[Panels, Array]]:
    """Cut the panels that matter until `work`, which gives figures and their error, is sure of each. Yield those."""
    panels, added = Panels.first(lineup, for_largest=matters is _holds_the_largest), 0
    length = max(1, BATCH // (NODES * panels.at_low.shape[1]))
    while len((panels := panels[matters(panels)]).contest):
        middle, unsure = panels.middle(lineup), np.zeros(len(panels.contest), dtype=bool)
        divisible = (panels.low < middle) & (middle < panels.high) & (panels.high - panels.low > 1e-290)
        for block in blocks(len(unsure), length):
            figures, error = work(Filled.of(lineup, part := panels[block]))
            unsure[block] = ~(error <= TOLERANCE) & divisible[block]
            yield part[~unsure[block]], figures[..., ~unsure[block]]
        if not unsure.any():
            return
        if (added := added + int(unsure.sum())) > MOST_PANELS * lineup.contests:
            raise InputError("These distributions have too many jumps or ties to be ranked exactly.")
        panels = panels[unsure].halves(lineup, middle[unsure])


def _all_but_each(cdfs: Array) -> Array:
    """The product of the other entrants' cdfs."""
    cdfs = np.maximum(cdfs, FLOOR)
    return floats(cdfs.prod(axis=-2, keepdims=True) / cdfs)


def _wins(filled: Filled) -> tuple[Array, Array]:
    """Each entrant's chance of being the largest with a value in the panel, and the error."""
    before, after = filled.panels.at_low[0], filled.panels.at_high[0]
    wins = _over_nodes(RULE.weights, filled.density * _all_but_each(before + filled.gained))
    misplaced = (filled.doubt * (_all_but_each(after) - _all_but_each(before))).sum(axis=0)
    return wins, misplaced + np.abs(wins.sum(axis=0) - (after.prod(axis=0) - before.prod(axis=0)))


def _holds_the_largest(panels: Panels) -> Mask:
    return np.asarray(panels.at_high[0].prod(axis=0) - panels.at_low[0].prod(axis=0) > NEGLIGIBLE)


def _totals(lineup: Lineup, settled: Iterator[tuple[Panels, Array]]) -> Array:
    """The sum of each figure over the panels of each contest."""
    contests, figures = zip(*((panels.contest, figures) for panels, figures in settled), strict=True)
    joined = np.concatenate(figures, axis=-1)
    places = np.arange(len(joined))[:, None] * lineup.contests + np.concatenate(contests)
    return floats(np.bincount(places.ravel(), joined.ravel(), len(joined) * lineup.contests)).reshape(len(joined), -1)


def chance_largest(lineup: Lineup) -> Array:
    """Each entrant's chance of being the largest, as (entrant, contest)."""
    return np.minimum(_totals(lineup, _settle(lineup, _holds_the_largest, _wins)), 1)


def chance_and_shortfall(lineup: Lineup) -> tuple[Array, Array]:
    """`chance_largest`, and how far each entrant is expected to fall short of the largest. All must have means.

    Only the shortfall of the entrant with the highest mean is integrated. Each other's is larger by the gap in means.
    """
    means = lineup.each(lambda law: law.mean()) * (-1 if lineup.mirrored else 1)
    is_leader = np.arange(len(means))[:, None] == means.argmax(axis=0)
    centre, unit = means.max(axis=0), lineup.rough_location_scale[1].max(axis=0)

    def overtaken(below: Array, above: Array, contest: Index) -> Array:
        """The chance that the leader is below a point and another is above it, as a sum of positive terms."""
        leads = is_leader[:, contest]
        others_above = np.where(leads, 0, above)
        none_yet = np.cumprod(1 - others_above[..., :-1, :], axis=-2)
        any_above = others_above[..., 0, :] + (none_yet * others_above[..., 1:, :]).sum(axis=-2)
        return floats((below * leads).sum(axis=-2) * any_above)

    def matters(panels: Panels) -> Mask:
        gap = np.minimum(np.abs(panels.low - centre[panels.contest]), np.abs(panels.high - centre[panels.contest]))
        reach = np.minimum(panels.high - panels.low, gap + unit[panels.contest]) / unit[panels.contest]
        most = overtaken(panels.at_high[0], panels.at_low[1], panels.contest)
        return np.asarray(_holds_the_largest(panels) | (most * reach > NEGLIGIBLE))

    def work(filled: Filled) -> tuple[Array, Array]:
        panels, (wins, error) = filled.panels, _wins(filled)
        width, leads = panels.high - panels.low, is_leader[:, panels.contest]
        below, above = panels.at_low[0] + filled.gained, panels.at_high[1] + (panels.mass - filled.gained)
        shortfall = width * _over_nodes(RULE.weights, overtaken(below, above, panels.contest))
        rivals_above, leader_below = (panels.at_low[1] * ~leads).sum(axis=0), (panels.at_high[0] * leads).sum(axis=0)
        misplaced = (filled.doubt * np.where(leads, rivals_above, leader_below)).sum(axis=0)
        figures = np.vstack([wins, np.where(np.isfinite(width), shortfall, 0)])
        return figures, error + misplaced * width / unit[panels.contest]

    totals = _totals(lineup, _settle(lineup, matters, work))
    return np.minimum(totals[:-1], 1), totals[-1] + (centre - means)


class Orders:
    """The chances of orders among the entrants, each a chain of running integrals over the same panels."""

    def __init__(self, lineup: Lineup) -> None:
        def work(filled: Filled) -> tuple[Array, Array]:
            mass = filled.panels.mass
            crowded = mass.sum(axis=0) - mass.max(axis=0) > 0.5
            return filled.density, (filled.doubt * (mass.sum(axis=0) - mass)).sum(axis=0) + crowded

        parts, densities = zip(*_settle(lineup, lambda panels: panels.mass.sum(axis=0) > NEGLIGIBLE, work), strict=True)
        panels = Panels.joined(parts)
        order = np.lexsort((panels.high, panels.low, panels.contest))
        self.density = np.swapaxes(np.concatenate(densities, axis=-1)[..., order], 0, 1).copy()
        self.contest = panels.contest[order]
        self.starts = np.searchsorted(self.contest, np.arange(lineup.contests))

    def _extended(self, chain: Array, entrant: int) -> Array:
        """From the chance that those so far are in order and below each node, the same with one more on top."""
        integrand = chain * self.density[entrant]
        masses = RULE.weights @ integrand
        before = np.cumsum(masses) - masses
        return floats(before - before[self.starts][self.contest] + RULE.running @ integrand)

    def _completed(self, chain: Array, entrant: int) -> Array:
        masses = RULE.weights @ (chain * self.density[entrant])
        return floats(np.clip(np.add.reduceat(masses, self.starts), 0, 1))

    def rising(self) -> Array:
        """In each contest, the chance that every entrant is above the one before."""
        chain = floats(1)
        for entrant in range(len(self.density) - 1):
            chain = self._extended(chain, entrant)
        return self._completed(chain, len(self.density) - 1)

    def every(self) -> Array:
        """The chance of each rising order, as (order, contest), in the sequence of `itertools.permutations`."""

        def following(chain: Array, left: list[int]) -> Iterator[Array]:
            if len(left) == 1:
                yield self._completed(chain, left[0])
                return
            for entrant in left:
                yield from following(self._extended(chain, entrant), [other for other in left if other != entrant])

        return np.array(list(following(floats(1), list(range(len(self.density))))))
