"""The grid of `BetaBinomial`: successes in trials whose rates are beta, so that two trials of a row correlate by ρ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Pair, floats, ignore_float_errors, patched
from predecide.data.summaries.counted import Counted
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families import discrete
from predecide.distributions.families.continuous import Beta
from predecide.distributions.families.long_beta_binomial import LongBetaBinomial
from predecide.distributions.fractions.shares import Share
from predecide.distributions.law import Law
from predecide.inference.grid.dispersed import DispersedLikelihood, DispersedPopulation, tally
from predecide.models.families.binomial import BinomialPopulation
from predecide.numerics.density_grid import LogDensity
from predecide.numerics.special import stirling_error

LEAST_WORTH = 1e-30  # in trials, of the beta law of the rows' rates


class BetaMixedLikelihood(DispersedLikelihood):
    def __init__(self, summary: Counted) -> None:
        super().__init__(summary)
        self.origin = np.log((self.events + 0.5) / (self.exposure - self.events + 0.5))
        self.variance = special.expit(self.origin) * special.expit(-self.origin)
        size = self.exposure / self.n
        self.centre_on(self.excess(self.variance) / size, 1.0, 1 / (size * np.sqrt(self.n)))
        self.hits, self.misses = (
            tally(summary, counts, floats(counts > 0)) for counts in (summary.events, summary.exposure - summary.events)
        )

    def worth(self, which: Index, spread: Array) -> Array:
        """1/ρ − 1, with its digits near ρ = 1."""
        logit = self.root_logit(which, spread)
        rest = special.expit(-logit) * (1 + special.expit(logit))
        return floats(rest / self.dispersion(which, spread) + LEAST_WORTH)

    def theta(self, which: Index, spread: Array, location: Array) -> tuple[Array, ...]:
        return self.origin[which] + location, -np.log(self.worth(which, spread))

    def _gain(self, counts: Distinct, which: Index, start: Array, shapes: Array, change: Array) -> Array:
        def terms(point: Index, row: Index) -> Array:
            return _rising_gain(start[point], shapes[point], change[point], counts.low[row, None])

        shared = counts.n[self.group[which], None] * (stirling_error(shapes) - stirling_error(start))
        return self.row_sums(counts, which, terms, shapes.shape[1:]) - shared

    def along(self, which: Index, spread: Array) -> LogDensity:
        worths = self.worth(which, spread)

        def density(chosen: Index, location: Array) -> Array:
            worth, origin = worths[chosen, None], self.origin[which[chosen], None]
            was_hit, was_miss = special.expit(origin), special.expit(-origin)
            hit, miss = special.expit(origin + location), special.expit(-origin - location)
            change = worth * np.expm1(-np.abs(location)) * np.where(location > 0, -hit * was_miss, miss * was_hit)
            hits = self._gain(self.hits, which[chosen], worth * was_hit, worth * hit, change)
            misses = self._gain(self.misses, which[chosen], worth * was_miss, worth * miss, -change)
            return floats(hits + misses + np.log(hit * miss) / 2)

        return density

    def doubt(self, which: Index, spread: Array) -> Array:
        variance = 1 / self.exposure[which] + self.dispersion(which, spread) / self.n[which]
        return floats(np.minimum(np.sqrt(variance / self.variance[which]), 3))

    def next_row(self, which: Index, spread: Array, location: Array, exposure: Array) -> discrete.BetaBinomial:
        worth, logit = self.worth(which, spread), self.origin[which] + location
        return LongBetaBinomial(exposure, worth * special.expit(logit), worth * special.expit(-logit))


def _rising_gain(start: Array, shape: Array, change: Array, k: Array) -> Array:
    """What log Γ(a + k) − log Γ(a) gains as a moves from `start` to `shape`, but for Stirling's error at those two.

    The four log gammas are of size k·log k, and would cancel. No term here is much larger than the gain.
    """
    before, after = start + k, shape + k
    growth = _log_ratio(after / before, change / before)
    cross = _log_ratio(after / before * (start / shape), -change / shape * (k / before))
    main = change * np.log1p(k / shape) + k * growth + (start - 0.5) * cross
    return floats(main + stirling_error(after) - stirling_error(before))


def _log_ratio(ratio: Array, less_one: Array) -> Array:
    return patched(np.log1p(less_one), less_one < -0.9, np.log, ratio)


@dataclass(frozen=True, eq=False)
class RateOrRest(Share):
    """The rate where `sign` is 1, and the rest where it is −1, from the law of the rate's logit."""

    logit: Law
    sign: Array

    def logit_tails(self, w: Array) -> Pair:
        below, above = self.logit.tails(self.sign * w)
        return np.where(self.sign > 0, below, above), np.where(self.sign > 0, above, below)

    def logit_location_scale(self) -> Pair:
        centre, width = self.logit.rough_location_scale()
        return self.sign * centre, width


class BetaMixedPopulation(DispersedPopulation):
    family: BetaMixedLikelihood

    @cached_property
    @ignore_float_errors
    def _chances(self) -> Pair:
        """That one trial succeeds, and that it fails."""
        nodes = self.slices.nodes
        logit = self.family.origin[nodes.runs.owner] + nodes.location
        hit, miss = (self.family.shaped(nodes.runs.totals(nodes.weights * special.expit(x))) for x in (logit, -logit))
        return hit, miss

    def predictive(self) -> Law:
        return discrete.Binomial(floats(1), *self._chances)

    def most(self, m: Array) -> Array:
        return m

    def rate(self) -> Law:
        return RateOrRest(self._chances[0], self.location(), floats(1))

    @ignore_float_errors
    def fraction(self, above: Array | None, below: Array | None) -> Law:
        """Of single trials. A beta law with the same mean finds out which outcomes the range holds."""
        hit, miss = self._chances
        plain = BinomialPopulation(Beta(hit, miss)).fraction(above, below)
        if not isinstance(plain, Beta):
            return plain
        has_one = (above is None or above < 1) & (below is None or below > 1)
        return RateOrRest(plain.a, self.location(), np.where(has_one, 1.0, -1.0))
