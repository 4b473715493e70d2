"""The grid of `NegativeBinomial`: Poisson counts whose rates are gamma, with variance φ times the squared mean."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, floats, ignore_float_errors, patched
from predecide.data.summaries.counted import Counted
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families import discrete
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import BetaPrime
from predecide.distributions.law import Law
from predecide.distributions.numerical.averaged import by_entry
from predecide.distributions.transformed import Exp
from predecide.inference.grid.condensing import condensed
from predecide.inference.grid.dispersed import DispersedLikelihood, DispersedPopulation, tally
from predecide.inference.grid.fractions import Asked, GridShare
from predecide.numerics.density_grid import LogDensity
from predecide.numerics.roots import Function
from predecide.numerics.special import log_rising

HIGHEST_ORDER = 3.0  # of the moments of the rate; the dispersion stops at the number of rows over this
GRID_TAIL = 1e-16
FARTHEST = 200.0  # that the log rate is sought from that of the data


class GammaMixedLikelihood(DispersedLikelihood):
    def __init__(self, summary: Counted, *, one_row: bool) -> None:
        super().__init__(summary)
        self.one_row = one_row  # whether a total of m is one row with that exposure, or the sum of m rows
        rate = (self.events + 0.5) / self.exposure
        self.origin, self.mean_count = np.log(rate), rate * self.exposure / self.n
        finest = 1 / (self.mean_count * np.sqrt(self.n) + 1)
        self.centre_on(self.excess(rate) / self.mean_count, self.n / HIGHEST_ORDER, finest)
        self.by_events, self.by_rows = (
            condensed(tally(summary, np.log(summary.exposure), weights), floats(1)) for weights in (summary.events, 1.0)
        )

    def theta(self, which: Index, spread: Array, location: Array) -> tuple[Array, ...]:
        return self.origin[which] + location, np.log(self.dispersion(which, spread))

    def along(self, which: Index, spread: Array) -> LogDensity:
        dispersion = self.dispersion(which, spread)
        log_odds, typical_odds = np.log(dispersion) + self.origin[which], dispersion * self.mean_count[which]

        def density(chosen: Index, location: Array) -> Array:
            def summed(exposures: Distinct, sign: int) -> Array:
                change = sign * location
                growth = np.expm1(change)

                def terms(point: Index, row: Index) -> Array:
                    log_row_odds = sign * (log_odds[chosen[point]] + exposures.low[row])[:, None]
                    rise = growth[point] * special.expit(log_row_odds)
                    return patched(np.log1p(rise), rise < -0.999, _log_growth, log_row_odds, change[point])

                return self.row_sums(exposures, which[chosen], terms, location.shape[1:])

            fall = summed(self.by_events, -1) + summed(self.by_rows, 1) / dispersion[chosen, None]
            prior = (location - np.log1p(typical_odds[chosen, None] * np.exp(location))) / 2
            return floats(prior - fall)

        return density

    def doubt(self, which: Index, spread: Array) -> Array:
        return floats(np.sqrt(1 / (self.events[which] + 0.5) + self.dispersion(which, spread) / self.n[which]))

    def next_row(self, which: Index, spread: Array, location: Array, exposure: Array) -> discrete.NegativeBinomial:
        dispersion = self.dispersion(which, spread)
        return discrete.NegativeBinomial(1 / dispersion, dispersion * exposure * np.exp(self.origin[which] + location))

    def next_total(self, which: Index, spread: Array, location: Array, m: Array) -> discrete.NegativeBinomial:
        row = self.next_row(which, spread, location, m)
        return row if self.one_row else discrete.NegativeBinomial(row.size * m, row.odds / m)


def _log_growth(log_odds: Array, change: Array) -> Array:
    """log((1 + odds·exp(change)) / (1 + odds)), where that is a steep fall."""
    return floats(np.log((1 + np.exp(log_odds + change)) / (1 + np.exp(log_odds))))


@dataclass(frozen=True, eq=False)
class Rate(Exp):
    """Its tails are known only as far as the grid reaches, so integrals stop there."""

    def last_log(self) -> Array:
        return self.base.isf(GRID_TAIL)

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        low, high = self.ppf(GRID_TAIL), self.isf(GRID_TAIL)
        return super().expect(function, low if above is None else above, high if at_most is None else at_most)


class GammaMixedPopulation(DispersedPopulation):
    family: GammaMixedLikelihood
    highest_order = HIGHEST_ORDER

    def rate(self) -> Law:
        return Rate(self.location(), self.family.shaped(-0.5 - self.family.events), self.family.shaped(HIGHEST_ORDER))

    @ignore_float_errors
    def fraction(self, above: Array | None, below: Array | None) -> Law:
        average = self.predictive().inside(above, below)[0]
        low = None if above is None or np.all(above < 0) else np.maximum(np.floor(above), -1)
        high = None if below is None else np.ceil(below) - 1
        if (low is None and high is None) or not np.any(average > 0):
            return Known(average)
        return CountShare(average, self.family.entries, low, high, self.slices, self.family)


@dataclass(frozen=True, eq=False)
class CountShare(GridShare):
    """Of counts. The limits are whole numbers, and `low` is at least −1."""

    family: GammaMixedLikelihood

    @property
    def costly(self) -> bool:
        return True

    def logit_at(self, asked: Asked, location: Array) -> Array:
        law = self.family.next_row(asked.which, asked.spread, location, floats(1))
        hit, miss = law.inside(None if self.low is None else asked.low, None if self.high is None else asked.high + 1)
        return floats(np.log(hit) - np.log(miss))

    def location_for(self, which: Index, spread: Array, limit: Array, logit: Array) -> Array:
        """A count passes k when a ratio of two gamma variables is below the odds."""
        size = 1 / self.family.dispersion(which, spread)
        ratio = BetaPrime(np.maximum(limit, 0) + 1, size, floats(1))
        odds = ratio.quantile(special.expit(logit), special.expit(-logit))
        return self._location(which, np.where(limit < 0, -np.inf, np.log(odds * size)))

    def best_location(self, asked: Asked) -> Array:
        size, first = 1 / self.family.dispersion(asked.which, asked.spread), np.maximum(asked.low, 0) + 1
        steps = np.maximum(asked.high + 1 - first, 1)
        log_event = (log_rising(first, steps) - log_rising(first + size, steps)) / steps
        log_rate = np.log(size) + log_event - np.log(-np.expm1(log_event))
        return self._location(asked.which, np.where(asked.low < 0, -np.inf, log_rate))

    def cap(self) -> Array:
        """No dispersion lets a range hold more than it can of Poisson counts."""

        def most(which: Index, low: Array, high: Array) -> Array:
            top = self._peak(Asked(which, np.full(len(which), -np.inf), low, high))[1]
            return np.where(np.abs(top) < 30, top, np.inf)

        return by_entry(most, self.places, *self._limits) if self.two_sided else super().cap()

    def _location(self, which: Index, log_rate: Array) -> Array:
        return floats(np.clip(log_rate - self.family.origin[which], -FARTHEST, FARTHEST))
