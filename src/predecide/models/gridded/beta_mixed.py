"""The grid of `BetaBinomial`: successes in trials whose rates are beta, so that two trials of a row correlate by ρ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Pair, Real, floats, quietly
from predecide.data.counted import Counted
from predecide.distributions import discrete
from predecide.distributions.continuous import Beta
from predecide.distributions.law import Law
from predecide.distributions.shares import Share
from predecide.models.binomial import BinomialPosterior
from predecide.models.gridded.dispersed import DispersedLikelihood, DispersedPosterior, Tally
from predecide.models.gridded.likelihood import Parameters
from predecide.models.gridded.posterior import GridPosterior
from predecide.numerics.humps import LogDensity
from predecide.numerics.special import log_rising

LEAST_WORTH = 1e-30  # in trials, of the beta law of the rows' rates


class BetaMixedLikelihood(DispersedLikelihood):
    def __init__(self, seen: Counted) -> None:
        super().__init__(seen)
        self.origin = np.log((self.events + 0.5) / (self.exposure - self.events + 0.5))
        self.variance = special.expit(self.origin) * special.expit(-self.origin)
        size = self.exposure / self.n
        self.centre_on(self.excess(self.variance) / size, 1.0, 1 / (size * np.sqrt(self.n)))
        self.hits, self.misses, self.trials = (
            Tally.of(Tally.merged(seen, counts, floats(counts > 0)))
            for counts in (seen.events, seen.exposure - seen.events, seen.exposure)
        )

    def worth(self, which: Index, spread: Array) -> Array:
        """1/ρ − 1, with its digits near ρ = 1."""
        logit = self.root_logit(which, spread)
        rest = special.expit(-logit) * (1 + special.expit(logit))
        return floats(rest / self.dispersion(which, spread) + LEAST_WORTH)

    def _rising(self, tally: Tally, which: Index, shapes: Array) -> Array:
        def terms(point: Index, row: Index) -> Array:
            return tally.weights[row, None] * log_rising(shapes[point], tally.values[row, None])

        return tally.runs.sums(self.group[which], terms, shapes.shape[1:])

    def along(self, which: Index, spread: Array) -> LogDensity:
        worth = self.worth(which, spread)[:, None]
        constant = self._rising(self.trials, which, worth)

        def density(chosen: Index, location: Array) -> Array:
            logit, total = self.origin[which[chosen], None] + location, -constant[chosen]
            for tally, side in ((self.hits, logit), (self.misses, -logit)):
                shapes = worth[chosen] * special.expit(side)
                total = total + self._rising(tally, which[chosen], shapes) + special.log_expit(side) / 2
            return floats(total)

        return density

    def doubt(self, which: Index, spread: Array) -> Array:
        variance = 1 / self.exposure[which] + self.dispersion(which, spread) / self.n[which]
        return floats(np.minimum(np.sqrt(variance / self.variance[which]), 3))

    def next_total(self, which: Index, spread: Array, location: Array, m: Array) -> Law:
        worth, logit = self.worth(which, spread), self.origin[which] + location
        return discrete.BetaBinomial(m, worth * special.expit(logit), worth * special.expit(-logit))

    def orders(self) -> tuple[Real, Real]:
        return -np.inf, np.inf

    def parameters(self, posterior: GridPosterior) -> Parameters:
        return posterior.parameters()


@dataclass(frozen=True, eq=False)
class RateOrRest(Share):
    """The rate where `sign` is 1, and the rest where it is −1, from the law of the rate's logit."""

    logit: Law
    sign: Array

    def logit_tails(self, w: Array) -> Pair:
        below, above = self.logit.tails(self.sign * w)
        return np.where(self.sign > 0, below, above), np.where(self.sign > 0, above, below)

    def logit_outline(self) -> Pair:
        centre, width = self.logit.outline()
        return self.sign * centre, width


class BetaMixedPosterior(DispersedPosterior):
    family: BetaMixedLikelihood

    @cached_property
    @quietly
    def _chances(self) -> Pair:
        """That one trial succeeds, and that it fails."""
        nodes = self.tabulated.nodes
        logit = self.family.origin[nodes.runs.owner] + nodes.location
        hit, miss = (self.family.shaped(nodes.runs.totals(nodes.weights * special.expit(x))) for x in (logit, -logit))
        return hit, miss

    def predictive(self) -> Law:
        return discrete.Binomial(floats(1), *self._chances)

    def most(self, m: Array) -> Array:
        return m

    def rate(self) -> Law:
        return RateOrRest(self._chances[0], self.location(), floats(1))

    @quietly
    def fraction(self, above: Array | None, below: Array | None) -> Law:
        """Of single trials. A beta law with the same mean finds out which outcomes the range holds."""
        hit, miss = self._chances
        plain = BinomialPosterior(Beta(hit, miss)).fraction(above, below)
        if not isinstance(plain, Beta):
            return plain
        has_one = (above is None or above < 1) & (below is None or below > 1)
        return RateOrRest(plain.a, self.location(), np.where(has_one, 1.0, -1.0))
