"""The grid of `NegativeBinomial`: Poisson counts whose rates are gamma, with variance φ times the squared mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Pair, Real, floats, quietly
from predecide.data.counted import Counted
from predecide.distributions import discrete
from predecide.distributions.atoms import Known
from predecide.distributions.averaged import by_entry
from predecide.distributions.continuous import BetaPrime
from predecide.distributions.law import Law
from predecide.distributions.shares import Share
from predecide.distributions.transformed import Exp
from predecide.models.gridded.condensing import condensed
from predecide.models.gridded.dispersed import DispersedLikelihood, DispersedPosterior, Tally
from predecide.models.gridded.laws import GridShare, T
from predecide.models.gridded.likelihood import Parameters
from predecide.models.gridded.posterior import GridPosterior
from predecide.models.gridded.regions import Curve, between_curves, either_side
from predecide.numerics.humps import LogDensity
from predecide.numerics.ragged import Runs
from predecide.numerics.roots import Function, secant
from predecide.numerics.special import log_rising

HIGHEST_ORDER = 3.0  # of the moments of the rate; the dispersion stops at the number of rows over this
GRID_TAIL = 1e-16
FARTHEST = 200.0  # that the log rate is sought from that of the data


class GammaMixedLikelihood(DispersedLikelihood):
    """Taken relative to its value at the pooled rate, so that counts of 10⁷ leave it its digits."""

    def __init__(self, seen: Counted, *, one_row: bool) -> None:
        super().__init__(seen)
        self.one_row = one_row  # whether a total of m is one row with that exposure, or the sum of m rows
        rate = (self.events + 0.5) / self.exposure
        self.origin, self.mean_count = np.log(rate), rate * self.exposure / self.n
        finest = 1 / (self.mean_count * np.sqrt(self.n) + 1)
        self.centre_on(self.excess(rate) / self.mean_count, self.n / HIGHEST_ORDER, finest)
        self.runs = Runs(seen.lengths)
        self.by_events, self.by_rows = (
            Tally.of(condensed(Tally.merged(seen, np.log(seen.exposure), weights), floats(1)))
            for weights in (seen.events, 1.0)
        )

    def _at_pooled_rate(self, which: Index, dispersion: Array) -> Array:
        seen, odds = self.seen, dispersion * np.exp(self.origin[which])

        def terms(point: Index, row: Index) -> Array:
            law = discrete.NegativeBinomial(1 / dispersion[point], odds[point] * seen.exposure[row])
            return seen.count[row] * law.log_mass(seen.events[row])

        return self.runs.sums(self.group[which], terms)

    def along(self, which: Index, spread: Array) -> LogDensity:
        dispersion = self.dispersion(which, spread)
        constant = self._at_pooled_rate(which, dispersion) - np.sqrt(dispersion)
        log_odds, typical_odds = np.log(dispersion) + self.origin[which], dispersion * self.mean_count[which]

        def density(chosen: Index, location: Array) -> Array:
            def summed(tally: Tally, sign: int) -> Array:
                def terms(point: Index, row: Index) -> Array:
                    odds = np.exp(sign * (log_odds[chosen[point]] + tally.values[row]))
                    return tally.weights[row, None] * _log_growth(odds[:, None], sign * location[point])

                return tally.runs.sums(self.group[which[chosen]], terms, location.shape[1:])

            fall = summed(self.by_events, -1) + summed(self.by_rows, 1) / dispersion[chosen, None]
            prior = (location - np.log1p(typical_odds[chosen, None] * np.exp(location))) / 2
            return floats(constant[chosen, None] - fall + prior)

        return density

    def doubt(self, which: Index, spread: Array) -> Array:
        return floats(np.sqrt(1 / (self.events[which] + 0.5) + self.dispersion(which, spread) / self.n[which]))

    def next_total(self, which: Index, spread: Array, location: Array, m: Array) -> discrete.NegativeBinomial:
        dispersion = self.dispersion(which, spread) / (1 if self.one_row else m)
        return discrete.NegativeBinomial(1 / dispersion, dispersion * m * np.exp(self.origin[which] + location))

    def orders(self) -> tuple[Real, Real]:
        return -0.5 - self.events, HIGHEST_ORDER

    def parameters(self, posterior: GridPosterior) -> Parameters:
        return posterior.parameters()


def _log_growth(odds: Array, change: Array) -> Array:
    """log((1 + odds·exp(change)) / (1 + odds))."""
    rise = np.expm1(change) * (odds / (1 + odds))
    return np.where(rise > -0.5, np.log1p(rise), np.log((1 + odds * np.exp(change)) / (1 + odds)))


@dataclass(frozen=True, eq=False)
class Rate(Exp):
    """Its tails are known only as far as the grid reaches, so integrals stop there."""

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        low, high = self.ppf(GRID_TAIL), self.isf(GRID_TAIL)
        return super().expect(function, low if above is None else above, high if at_most is None else at_most)


class GammaMixedPosterior(DispersedPosterior):
    family: GammaMixedLikelihood
    highest_order = HIGHEST_ORDER

    def rate(self) -> Law:
        return Rate(self.location(), *map(self.family.shaped, self.family.orders()))

    @quietly
    def fraction(self, above: Array | None, below: Array | None) -> Law:
        average = self.predictive().inside(above, below)[0]
        low = None if above is None or np.all(above < 0) else np.maximum(np.floor(above), -1)
        high = None if below is None else np.ceil(below) - 1
        if (low is None and high is None) or not np.any(average > 0):
            return Known(average)
        return CountShare(average, self.family.entries, low, high, self.slices, self.family)


@dataclass(frozen=True, eq=False)
class CountShare(GridShare):
    """The fraction of counts above `low` and at most `high`. On a slice it rises and then falls with the rate."""

    family: GammaMixedLikelihood

    @property
    def _limits(self) -> list[Array]:
        """Both limits, after the density that they are about."""
        return [
            self.places,
            floats(-1 if self.low is None else self.low),
            floats(np.inf if self.high is None else self.high),
        ]

    def _logit_at(self, spread: Array, location: Array, *limits: Array) -> Array:
        which, low, high = limits
        law = self.family.next_total(which.astype(np.intp), spread, location, floats(1))
        hit, miss = law.inside(None if self.low is None else low, None if self.high is None else high + 1)
        return floats(np.log(hit) - np.log(miss))

    @property
    def searchable(self) -> Share:
        """A table of its tails costs far more than the sums over the grid that a search needs."""
        return self

    def serving(self, questions: Array, *, least: int = 3) -> Share:
        return self

    def averaged(
        self, value: Callable[[T, Array, Array], Array], of: T, width: Array, by_parts: Callable[[Share, T], Array]
    ) -> Array:
        """However narrow the value, the grid is tried first."""
        return super().averaged(value, of, floats(1), by_parts)

    def logit_tails(self, w: Array) -> Pair:
        chances = self._one_sided if self.low is None or self.high is None else self._two_sided
        below, above = by_entry(chances, self.places, w, *self._limits[1:])
        return below, above

    def _step(self, which: Index, spread: Array, limit: Array) -> Array:
        """The change in the log rate over which the chance of passing a count changes."""
        return floats(np.sqrt(1 / np.maximum(limit + 1, 1) + self.family.dispersion(which, spread)))

    def _one_sided(self, which: Index, logit: Array, low: Array, high: Array) -> Array:
        way, limit = (1, low) if self.high is None else (-1, high)

        def boundary(asked: Index, spread: Array) -> Array:
            """A count passes k when a ratio of two gamma variables is below the odds."""
            dispersion, passing = self.family.dispersion(which[asked], spread), way * logit[asked]
            ratio = BetaPrime(np.maximum(limit[asked], 0) + 1, 1 / dispersion, floats(1))
            odds = np.where(limit[asked] < 0, 0, ratio.quantile(special.expit(passing), special.expit(-passing)))
            return floats(np.clip(np.log(odds / dispersion) - self.family.origin[which[asked]], -FARTHEST, FARTHEST))

        return either_side(self.slices, which, boundary)[:, ::way]

    def _peak(self, which: Index, spread: Array, low: Array, high: Array) -> Pair:
        """The location at which the range holds most, and the logit of what it holds there."""
        size, first = 1 / self.family.dispersion(which, spread), np.maximum(low, 0) + 1
        steps = np.maximum(high + 1 - first, 1)
        log_event = (log_rising(first, steps) - log_rising(first + size, steps)) / steps
        peak = np.log(size) + log_event - np.log(-np.expm1(log_event)) - self.family.origin[which]
        peak = np.where(low < 0, -FARTHEST, np.clip(peak, -FARTHEST, FARTHEST))
        return peak, np.clip(self._logit_at(spread, peak, floats(which), low, high), -1e4, 1e4)

    def _two_sided(self, which: Index, logit: Array, low: Array, high: Array) -> Array:
        def ends(asked: Index, spread: Array) -> Array:
            limits = floats(which[asked]), low[asked], high[asked]
            peak, top = self._peak(which[asked], spread, *limits[1:])
            drop, ways = np.sqrt(np.where(top > logit[asked], top - logit[asked], np.nan)), floats([[-1], [1]])

            def shortfall(distance: Array) -> Array:
                """The root makes the function straight at the peak."""
                fallen = top - self._logit_at(spread, peak + ways * distance, *limits)
                return floats(np.sqrt(np.maximum(fallen, 0)) - drop)

            step = np.stack([self._step(which[asked], spread, limit) for limit in limits[1:]])
            distance = secant(shortfall, step * np.minimum(drop, 5), step, 0, 2 * FARTHEST, within=1e-8)
            return floats(peak + ways * np.nan_to_num(distance))

        def best(spread: Array) -> Array:
            return self._peak(which, spread, low, high)[1]

        guides: list[Curve] = [lambda *at: ends(*at)[0], lambda *at: ends(*at)[1]]
        return between_curves(self.slices, which, ends, best, logit, guides)
