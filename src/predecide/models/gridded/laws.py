"""The laws that a grid gives, other than the next value's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, arrays_in, floats, map_arrays
from predecide.distributions.averaged import Averaged, Cloud, Tabled, by_entry
from predecide.distributions.continuous import Normal
from predecide.distributions.demands import Plan
from predecide.distributions.law import Law
from predecide.distributions.on_logs import LogExponential, LogGamma, LogLomax
from predecide.distributions.shares import LAST_LOGIT, Share, log_density_by_scores
from predecide.models.gridded.likelihood import Likelihood
from predecide.models.gridded.regions import either_side, gap_at, holding, logit_inside
from predecide.models.gridded.slices import Slices, probed
from predecide.numerics.special import normal_score

T = TypeVar("T")

SMOOTH = 0.25  # the least width, in the logit of a fraction, that the nodes of a grid may resolve
MOST_NODES = 3e7


@dataclass(frozen=True, eq=False)
class Marginal(Averaged):
    """A parameter, times `sign`. Its cloud gives its moments, but its tails are integrated."""

    slices: Slices
    sign: float

    def logpdf(self, x: Array) -> Array:
        found = log_density_by_scores(lambda x: normal_score(*self.tails(x)), x, 0.01 * self.width)
        return np.where(np.isnan(found), -np.inf + 0 * self.places, found)

    partial_moments = Law.partial_moments


@dataclass(frozen=True, eq=False)
class SpreadLaw(Marginal):
    def tails(self, x: Array) -> Pair:
        score = np.sign(self.sign) * by_entry(self.slices.outer.score, self.places, x / self.sign)
        return special.ndtr(score), special.ndtr(-score)


@dataclass(frozen=True, eq=False)
class LocationLaw(Marginal):
    """The location plus a function of the spread."""

    offset: Callable[[Array], Array]

    def tails(self, x: Array) -> Pair:
        def sides(which: Index, at: Array) -> Array:
            return either_side(self.slices, which, lambda asked, spread: at[asked] - self.offset(spread))

        below, above = by_entry(sides, self.places, x / self.sign)
        return (below, above) if self.sign > 0 else (above, below)


@dataclass(frozen=True, eq=False)
class GridShare(Share):
    """The fraction of scaled values between two limits, which are measured from the origin."""

    places: Array
    low: Array | None
    high: Array | None
    slices: Slices

    @property
    def _limits(self) -> list[Array]:
        return [limit for limit in (self.low, self.high) if limit is not None]

    def _logit_at(self, spread: Array, location: Array, *limits: Array) -> Array:
        family = self.slices.family
        if len(limits) == 2:
            return logit_inside(family, spread, limits[0] - location, limits[1] - location)
        upper = np.asarray(self.high is None)
        return family.log_tail(spread, limits[0] - location, upper) - family.log_tail(
            spread, limits[0] - location, ~upper
        )

    def logit_outline(self) -> Pair:
        def outline(which: Index, *limits: Array) -> Array:
            logits = self._logit_at(*(probes[:, which] for probes in self.slices.probes), *limits)
            return np.column_stack(probed(np.clip(logits, -LAST_LOGIT / 2, LAST_LOGIT / 2)))

        centre, width = by_entry(outline, self.places, *self._limits)
        return centre, width + 1e-9

    def averaged(
        self, value: Callable[[T, Array, Array], Array], of: T, width: Array, by_parts: Callable[[Share, T], Array]
    ) -> Array:
        """Tails between two limits are costly, so a smooth value is summed over the grid instead."""
        found = None if len(self._limits) < 2 or np.any(width < SMOOTH) else self._on_meshes(value, of)
        return by_parts(self, of) if found is None else found

    def over_bar(self, plan: Plan, met: Mask) -> Array:
        """A table reaches far into the tails, where the grid's own are slow and rough. Sums over it are neither."""
        if plan.slack and np.all(plan.logit_outline()[1] > SMOOTH / 2):
            found = self._on_meshes(lambda of, hit, miss: of[0].one_side(hit, miss, of[1]), (plan, met), plan.slack)
            if found is not None:
                return found
        return super().over_bar(plan, met)

    def _on_meshes(self, value: Callable[[T, Array, Array], Array], of: T, slack: float = 0) -> Array | None:
        """The sum on ever finer grids, once two agree. With `slack`, a small one needs fewer digits."""

        def at_nodes(part: Pair, *flat: Array) -> Array:
            limits = len(self._limits)
            logit, arrays = self._logit_at(*part, *flat[:limits]), iter(flat[limits:])
            subject = map_arrays(of, lambda like: next(arrays).astype(like.dtype))
            return value(subject, special.expit(logit), special.expit(-logit))

        found, nodes = floats(np.inf), len(self.slices.grid.inner.log_weights)
        for factor in (factor for factor in (1, 2, 4) if nodes * factor**2 < MOST_NODES):
            rough, found = found, self.slices.mesh(factor).average(at_nodes, self.places, *self._limits, *arrays_in(of))
            if not np.any(np.abs(found - rough) > 1e-6 * np.abs(found) + 10 * slack * np.sqrt(np.abs(found)) + 1e-15):
                return found
        return None

    def logit_tails(self, w: Array) -> Pair:
        family, side = self.slices.family, 1 if self.low is None else -1

        def chances(which: Index, logit: Array, *limits: Array) -> Array:
            if len(limits) == 2:
                return holding(self.slices, which, limits[0], limits[1], logit)
            found = either_side(
                self.slices, which, lambda asked, spread: limits[0][asked] - gap_at(family, spread, side * logit[asked])
            )
            return found[:, ::-side]

        below, above = by_entry(chances, self.places, w, *self._limits)
        return below, above


def log_survival(family: Likelihood, part: Law, origin: Array, age: Array, later: Array) -> Array:
    """The log chance that a unit of this age lasts so much longer, under each of a cloud's laws."""
    start, stop = (family.scaled(time) - origin for time in (age, age + later))
    if isinstance(part, LogExponential | LogLomax):
        step = np.where(age > 0, np.log1p(later / age), np.inf) / part.scale
        log_hazard = (stop - part.loc) / part.scale + np.log(-np.expm1(-step))
        # Where the rate is averaged out, that must not learn from the unit's survival a second time.
        return floats(part.b * special.log_expit(-log_hazard) if isinstance(part, LogLomax) else -np.exp(log_hazard))
    before, after = (_log_above(part, time) for time in (start, stop))
    return np.where(after == -np.inf, np.where(later > 0, after, 0), np.minimum(after - before, 0))


def _log_above(part: Law, x: Array) -> Array:
    if isinstance(part, LogGamma):
        return part.log_tail(x, np.asarray(True))
    assert isinstance(part, Normal)
    return special.log_ndtr((part.loc - x) / part.scale)


@dataclass(frozen=True, eq=False)
class LogRemaining(Tabled):
    """The logarithm of the life left in a unit of some age."""

    age: Array
    origin: Array
    cloud: Cloud
    family: Likelihood

    def tails(self, x: Array) -> Pair:
        def given(part: Law, origin: Array, age: Array, later: Array) -> Pair:
            log_above = log_survival(self.family, part, origin, age, later)
            return -np.expm1(log_above), np.exp(log_above)

        below, above = self.cloud.pair(given, self.places, self.origin, self.age, np.exp(x))
        return below / (below + above), above / (below + above)

    logpdf = Marginal.logpdf
