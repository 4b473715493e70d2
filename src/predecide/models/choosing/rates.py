"""Counts in trials or an exposure: the plain family, averaged with the one in which each row has a rate of its own.

The dispersion is held at a ladder of values. At each, the rate's posterior is taken as conjugate, with each row worth
its size over its inflation of the variance. That needs only sums, where the named families lay a grid for each group.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, floats
from predecide.data.summaries.counted import Counted
from predecide.distributions.families import discrete
from predecide.distributions.families.continuous import Beta, Gamma
from predecide.distributions.families.long_beta_binomial import LongBetaBinomial
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.inference.averaging import MixedPopulation
from predecide.inference.dirichlet import fraction_around
from predecide.inference.population import Population, at_many_ranks
from predecide.models.families.binomial import BinomialPopulation
from predecide.models.families.poisson import PoissonPopulation
from predecide.numerics.roots import first_whole

RUNGS = 16
BLOCK = 2**15  # rows
BANDS = (0.0, 0.6, 0.92, 1.0)  # of the dispersion's posterior; the rungs in each merge into one part


@dataclass(frozen=True, eq=False)
class Rung:
    """At a dispersion for each group: what the rows are worth, in events and in size, and their log marginal."""

    dispersion: Array
    events: Array
    size: Array
    log_mass: Array


def rung_at(rows: Counted, dispersion: Array, *, of_trials: bool) -> Rung:
    y, size, shared = rows.events, rows.exposure, rows.spread(dispersion)
    rate = (rows.total(y) + 0.5) / (rows.total(size) + of_trials)
    weights = 1 / (1 + shared * (size - 1 if of_trials else size * rows.spread(rate)))
    events, worth = rows.total(weights * y), rows.total(weights * size)
    at = rows.spread((events + 0.5) / (worth + of_trials))
    law: discrete.Counting
    if not dispersion.any():
        law = discrete.Binomial(size, at, 1 - at) if of_trials else discrete.Poisson(size * at)
    elif of_trials:
        law = discrete.BetaBinomial(size, (1 / shared - 1) * at, (1 / shared - 1) * (1 - at))
    else:
        law = discrete.NegativeBinomial(1 / shared, shared * size * at)
    return Rung(dispersion, events, worth, rows.total(law.log_mass(y)) - np.log(worth + of_trials) / 2)


def ladder(rows: Counted, *, of_trials: bool) -> tuple[list[Rung], Array]:
    """The rungs, with the log of each one's prior mass times its marginal.

    The root of the dispersion is uniform for trials, and exponential with mean 1 for an exposure.
    """
    y, size = rows.events, rows.exposure
    rate, typical = (rows.total(y) + 0.5) / (rows.total(size) + of_trials), rows.total(size) / rows.n
    variance, gain = (rate * (1 - rate), typical) if of_trials else (rate, rate * typical)
    pearson = rows.total((y - size * rows.spread(rate)) ** 2 / size) / (variance * np.maximum(rows.n - 1, 1))
    # The likelihood is about as wide on both sides in the log of a row's variance over the plain family's.
    centre, reach = np.log(np.maximum(pearson, 1)), 5 * np.sqrt(2 / np.maximum(rows.n - 1, 1)) + 0.3
    start, stop = np.sqrt(np.maximum(centre - reach, 0)), np.sqrt(centre + 1.4 * reach)
    stop = np.minimum(stop, np.sqrt(np.log1p(gain * (1 if of_trials else 100))))
    start = np.minimum(start, 0.8 * stop)
    roots = np.sqrt(np.expm1(np.linspace(start, stop, 2 * RUNGS + 1) ** 2) / gain)
    priors = np.diff(roots[::2] if of_trials else -np.exp(-roots[::2]), axis=0)
    rungs = [rung_at(rows, floats(root**2), of_trials=of_trials) for root in roots[1::2]]
    return rungs, floats(np.log(priors) + [rung.log_mass for rung in rungs])


def merged_rungs(rungs: list[Rung], weights: Array) -> tuple[Array, Array, Array]:
    """The dispersion, events and size that stand for several rungs. They keep the rate's mean and variance."""
    weights = weights / weights.sum(axis=0)
    dispersion, rate, doubt = (
        floats(np.sum(weights * each, axis=0))
        for each in zip(*((rung.dispersion, rung.events / rung.size, 1 / rung.size) for rung in rungs), strict=True)
    )
    return dispersion, rate / doubt, 1 / doubt


def next_count(dispersion: Array, events: Array, size: Array, m: Array) -> discrete.NegativeBinomial:
    """Of a row with exposure m: its own rate is gamma around a rate that is gamma."""
    shape = events + 0.5
    spread = dispersion + (1 + dispersion) / shape
    return discrete.NegativeBinomial(1 / spread, spread * m * shape / size)


@dataclass(frozen=True, eq=False)
class _OwnRates(Population):
    """Each row has a rate of its own, with this dispersion about a common one. A total is one row."""

    dispersion: Array
    events: Array
    size: Array
    n: Array
    of_trials: bool

    @property
    def _rate(self) -> Beta | Gamma:
        if self.of_trials:
            return Beta(self.events + 0.5, self.size - self.events + 0.5)
        return Gamma(self.events + 0.5, self.size)

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        return {"rate": lambda: self._rate}

    def predictive(self) -> Law:
        return self.total(floats(1))

    def total(self, m: Array) -> Law:
        if not self.of_trials:
            return next_count(self.dispersion, self.events, self.size, m)
        rate, strength = self._rate.mean(), 1 / (self.dispersion + (1 - self.dispersion) / (self.size + 2)) - 1
        return LongBetaBinomial(m, strength * rate, strength * (1 - rate))

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        if isinstance(rate := self._rate, Beta):
            return BinomialPopulation(rate).fraction(above, below)
        return fraction_around(self.n + 1, *self.predictive().inside(above, below))

    def at_ranks(self, first: Array, second: Array) -> Law:
        if self.of_trials:
            return discrete.Binomial(floats(1), rate := self._rate.ppf(first), 1 - rate)
        return discrete.NegativeBinomial(1 / self.dispersion, self.dispersion * at_many_ranks(self._rate, first))


@dataclass(frozen=True, eq=False)
class _MixedCounts(Mixed):
    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        """One search, from the quantile of a normal law on the scale of roots."""
        root = np.sqrt(self.mean() + 0.25)
        guess = np.maximum(root + np.where(upper, -1, 1) * special.ndtri(tail) * np.sqrt(self.var()) / (2 * root), 0)
        return first_whole(self.reaches(tail, upper), guess**2, *self.support())


@dataclass(frozen=True, eq=False)
class AveragedRates(MixedPopulation):
    """The first part is the plain family's."""

    def total(self, m: Array) -> Law:
        return _MixedCounts(tuple(part.total(m) for part in self.parts), self.weights)

    def predictive(self) -> Law:
        return self.total(floats(1))

    def rows(self, groups: Index | None, size: Array | None) -> Law:
        return Population.rows(self, groups, size)

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        rate = super().parameters()["rate"]
        return {"rate": rate, "mean": rate}


def _parts_of(rows: Counted, *, of_trials: bool) -> Array:
    """The weight, dispersion, events and size of the plain family and of each band: parts × those four × groups."""
    plain = rung_at(rows, np.zeros(len(rows.n)), of_trials=of_trials)
    rungs, heights = ladder(rows, of_trials=of_trials)
    wider = np.where(rows.n == 1, 0, special.expit(special.logsumexp(heights, axis=0) - plain.log_mass))
    passed = np.cumsum(special.softmax(heights, axis=0), axis=0)
    parts = [(1 - wider, plain.dispersion, plain.events, plain.size)]
    for start, stop in pairwise(BANDS):
        within = np.diff(np.clip(passed, start, stop), axis=0, prepend=start)
        parts.append((wider * (stop - start), *merged_rungs(rungs, within)))
    return floats(parts)


def averaged_rates(summary: Counted, share: Array, *, of_trials: bool) -> AveragedRates:
    """Each row is worth this `share` of an independent one. A single row cannot show that rows differ."""
    table = np.full((len(BANDS), 4, summary.n.size), np.nan)
    for some, rows in summary.in_blocks(BLOCK):
        table[..., some] = _parts_of(rows, of_trials=of_trials)
    weights, dispersions, events, sizes = table.reshape(len(BANDS), 4, *summary.n.shape).swapaxes(0, 1)
    events, sizes = share * events, share * sizes
    plain = (
        BinomialPopulation(Beta(events[0] + 0.5, sizes[0] - events[0] + 0.5))
        if of_trials
        else PoissonPopulation(Gamma(events[0] + 0.5, sizes[0]))
    )
    wider = (
        _OwnRates(floats(dispersions[band]), floats(events[band]), floats(sizes[band]), share * summary.n, of_trials)
        for band in range(1, len(BANDS))
    )
    return AveragedRates((plain, *wider), tuple(map(floats, weights)))
