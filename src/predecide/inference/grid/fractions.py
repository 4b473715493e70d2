"""The posterior of the fraction of values in a range.

On a slice, the fraction past one limit is monotone in the location, and that between two limits rises and then falls.
So the fraction passes a bar where the location lies past a curve, or between two.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, arrays_in, floats, map_arrays, patched
from predecide.distributions.families.on_logs import log_one_less
from predecide.distributions.fractions.requirements import KOfM
from predecide.distributions.fractions.shares import LAST_LOGIT, Share, TabulatedShare
from predecide.distributions.numerical.averaged import by_entry
from predecide.inference.grid.likelihood import Likelihood
from predecide.inference.grid.regions import between_curves, either_side
from predecide.inference.grid.sketch import Sketch
from predecide.inference.grid.slices import Slices, probed
from predecide.numerics.roots import remembering, secant

T = TypeVar("T")

SMOOTH = 0.25  # the least width, in the logit of a fraction, that the nodes of a grid may resolve
MESHES = (0.7, 1, 1.4, 2, 2.8, 4)  # how many times finer than the grid
MOST_NODES = 3e7
ROUNDING = 1e-11  # of a logit
SUREST = 1e4  # a logit that stands in for an infinite one


class Asked(NamedTuple):
    """Ranges on slices: the density, the spread and the two limits of each, of which one may be infinite."""

    which: Index
    spread: Array
    low: Array
    high: Array

    def take(self, chosen: Index) -> "Asked":
        return Asked(self.which[chosen], self.spread[chosen], self.low[chosen], self.high[chosen])


@dataclass(frozen=True, eq=False)
class GridShare(Share):
    """The fraction above `low` and at most `high`, of which one may be None."""

    places: Array
    low: Array | None
    high: Array | None
    slices: Slices

    @abstractmethod
    def logit_at(self, asked: Asked, location: Array) -> Array:
        """Of the fraction, given the parameters."""

    @abstractmethod
    def location_for(self, which: Index, spread: Array, limit: Array, logit: Array) -> Array:
        """At which the fraction above a limit has this logit."""

    @abstractmethod
    def best_location(self, asked: Asked) -> Array:
        """At which a range with two limits holds most."""

    @property
    def two_sided(self) -> bool:
        return self.low is not None and self.high is not None

    @property
    def costly(self) -> bool:
        """Whether a few dozen tails cost more than a sum over the grid."""
        return self.two_sided

    @property
    def _limits(self) -> Pair:
        return floats(-np.inf if self.low is None else self.low), floats(np.inf if self.high is None else self.high)

    @cached_property
    def _outline(self) -> Pair:
        def outline(which: Index, low: Array, high: Array) -> Array:
            spread, location = (probes[:, which] for probes in self.slices.probes)
            logits = self.logit_at(Asked(which, spread, low, high), location)
            return np.column_stack(probed(np.clip(logits, -LAST_LOGIT / 2, LAST_LOGIT / 2)))

        centre, width = by_entry(outline, self.places, *self._limits)
        return centre, width + 1e-9

    def logit_location_scale(self) -> Pair:
        return self._outline

    def logit_tails(self, w: Array) -> Pair:
        below, above = by_entry(self._between if self.two_sided else self._one_side, self.places, w, *self._limits)
        return below, above

    def _one_side(self, which: Index, logit: Array, low: Array, high: Array) -> Array:
        way, limit = (1, low) if self.high is None else (-1, high)

        def boundary(some: Index, spread: Array) -> Array:
            return self.location_for(which[some], spread, limit[some], way * logit[some])

        return either_side(self.slices, which, boundary)[:, ::way]

    def _between(self, which: Index, logit: Array, low: Array, high: Array) -> Array:
        def ends(some: Index, spread: Array) -> Array:
            return self._ends(Asked(which[some], spread, low[some], high[some]), logit[some])

        def shortfall(spread: Array) -> Array:
            found = np.arcsinh(logit) - np.arcsinh(self._peak(Asked(which, spread, low, high))[1])
            return np.where(np.abs(found) < ROUNDING, 0, found)

        return between_curves(self.slices, which, ends, shortfall)

    def _peak(self, asked: Asked) -> Pair:
        best = self.best_location(asked)
        return best, np.clip(self.logit_at(asked, best), -SUREST, SUREST)

    def _ends(self, asked: Asked, logit: Array) -> Array:
        """The least and the greatest location at which a range holds this much. They are equal if it never does."""
        best, top = self._peak(asked)
        room = np.where(top - logit > 10 * ROUNDING, top - logit, np.nan)
        bounds = [
            self.location_for(asked.which, asked.spread, *end) for end in ((asked.low, logit), (asked.high, -logit))
        ]
        reach = np.stack(bounds) - best

        def excess(log_share: Array) -> Array:
            """Nearly straight in the log share of the way to where one tail alone is too much."""
            wanted, fallen = ~np.isnan(log_share), np.full(log_share.shape, np.nan)
            point, location = np.nonzero(wanted)[1], best + np.exp(log_share) * reach
            fallen[wanted] = top[point] - self.logit_at(asked.take(point), location[wanted])
            return np.where(np.abs(fallen - room) < ROUNDING, 0, np.log(np.maximum(fallen, 0) / room) / 2)

        log_share = secant(remembering(excess), np.zeros(reach.shape) + 0 * room, 1, -30, 0, within=1e-6)
        return floats(best + np.where(np.isnan(log_share), 0, np.exp(log_share) * reach))

    def cap(self) -> Array:
        """The greatest logit, if the posterior presses against one."""
        return floats(np.inf)

    @cached_property
    def _sketch(self) -> Sketch:
        return Sketch.of(
            self, self.cap(), by_entry(self.slices.noise().take, self.places), self.slices.family.precision
        )

    @cached_property
    def body(self) -> TabulatedShare:
        return self._sketch.body if self.slices.family.known_outer is None else super().body

    @cached_property
    def tabulated(self) -> TabulatedShare:
        return self._sketch.tabulated if self.slices.family.known_outer is None else super().tabulated

    def averaged(
        self,
        value: Callable[[T, Array, Array], Array],
        of: T,
        width: Array,
        by_parts: Callable[[Share, T], Array],
        slack: float = 0,
    ) -> Array:
        """A smooth value is summed over the grid, unless the spread is known and tails cost next to nothing."""
        by_tails = (self.slices.family.known_outer is not None and not self.costly) or np.any(width < SMOOTH)
        found = None if by_tails else self._on_meshes(value, of, slack)
        return by_parts(self, of) if found is None else found

    def over_bar(self, k_of_m: KOfM, met: Mask) -> Array:
        """A table reaches far into the tails, where the grid's own are slow and rough. Sums over it are neither."""
        if k_of_m.slack and np.all(k_of_m.logit_location_scale()[1] > SMOOTH / 2):
            found = self._on_meshes(lambda of, hit, miss: of[0].one_side(hit, miss, of[1]), (k_of_m, met), k_of_m.slack)
            if found is not None:
                return found
        return super().over_bar(k_of_m, met)

    def _on_meshes(self, value: Callable[[T, Array, Array], Array], of: T, slack: float = 0) -> Array | None:
        """Each sum on ever finer grids, until two agree. With `slack`, a small one needs fewer digits."""

        def at_nodes(node: Pair, place: Array, low: Array, high: Array, *flat: Array) -> Array:
            (spread, location), arrays = node, iter(flat)
            logit = self.logit_at(Asked(place.astype(np.intp), spread, low, high), location)
            subject = map_arrays(of, lambda like: next(arrays).astype(like.dtype))
            return value(subject, special.expit(logit), special.expit(-logit))

        found, pending, nodes = floats(np.inf), np.asarray(True), len(self.slices.grid.inner.log_weights)
        precision = self.slices.family.precision
        for factor in (factor for factor in MESHES if nodes * factor**2 < MOST_NODES):
            places = np.where(pending, self.places, np.nan)
            finer = self.slices.mesh(factor).average(at_nodes, places, places, *self._limits, *arrays_in(of))
            allowed = (
                precision.tolerance * np.abs(finer) + 10 * slack * np.sqrt(np.abs(finer)) + 250 * precision.faintest
            )
            found, pending = np.where(pending, finer, found), np.abs(finer - found) > allowed
            if not pending.any():
                return found
        return None


@dataclass(frozen=True, eq=False)
class ValueShare(GridShare):
    """Of the scaled values of a location family. The limits are measured from the origin."""

    family: Likelihood

    def logit_at(self, asked: Asked, location: Array) -> Array:
        family, spread, low, high = self.family, asked.spread, asked.low - location, asked.high - location
        if not self.two_sided:
            below, above = family.log_tails(spread, low if self.high is None else high)
            return above - below if self.high is None else below - above
        log_miss = np.logaddexp(family.log_tails(spread, low)[0], family.log_tails(spread, high)[1])
        return patched(log_one_less(log_miss), log_miss > -1e-3, family.log_between, spread, low, high) - log_miss

    def location_for(self, which: Index, spread: Array, limit: Array, logit: Array) -> Array:
        return limit - self.family.law(spread, floats(0)).quantile(special.expit(-logit), special.expit(logit))

    def best_location(self, asked: Asked) -> Array:
        return asked.low - self.family.best_gap(asked.spread, asked.high - asked.low)
