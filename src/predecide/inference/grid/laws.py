"""The laws that a grid gives of its parameters, and of the life left in a unit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Pair, floats
from predecide.distributions.families.continuous import Normal
from predecide.distributions.families.on_logs import LogExponential, LogGamma, LogLomax
from predecide.distributions.fractions.shares import log_density_by_scores
from predecide.distributions.law import Law
from predecide.distributions.numerical.averaged import Averaged, Tabled, WeightedComponents, by_entry
from predecide.inference.grid.likelihood import Likelihood
from predecide.inference.grid.regions import either_side
from predecide.inference.grid.slices import Slices
from predecide.numerics.special import normal_score


@dataclass(frozen=True, eq=False)
class Marginal(Averaged):
    """A parameter, times `sign`. Its components give its moments, but its tails are integrated."""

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

        # A boundary is interpolated between slices, and an infinite one would give nan.
        below, above = by_entry(sides, self.places, np.clip(x / self.sign, -1e100, 1e100))
        return (below, above) if self.sign > 0 else (above, below)


def log_survival(family: Likelihood, part: Law, origin: Array, age: Array, later: Array) -> Array:
    """The log chance that a unit of this age lasts so much longer, under each of the components."""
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
    components: WeightedComponents
    family: Likelihood

    def tails(self, x: Array) -> Pair:
        def given(part: Law, origin: Array, age: Array, later: Array) -> Pair:
            log_above = log_survival(self.family, part, origin, age, later)
            return -np.expm1(log_above), np.exp(log_above)

        below, above = self.components.pair(given, self.places, self.origin, self.age, np.exp(x))
        return below / (below + above), above / (below + above)

    logpdf = Marginal.logpdf
