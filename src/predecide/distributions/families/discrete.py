"""Laws on the whole numbers, and the conjugate families among them."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, leading, patched, shape_of
from predecide.core.errors import InputError
from predecide.distributions.families.continuous import Beta
from predecide.distributions.families.pearson import Pearson
from predecide.distributions.law import Law
from predecide.numerics.quadrature import peak_edges, sum_smooth, sum_terms
from predecide.numerics.roots import Function, first_whole
from predecide.numerics.special import (
    beta_below,
    beta_tails,
    both_tails,
    gamma_tails,
    log_beta_kernel,
    log_gamma_kernel,
    score_of_tail,
)

MOST_STEPPED = 8000  # masses of a beta-binomial tail; more are integrated
MOST_KEPT = 2**21  # masses, of all entries together
STEPPED_BATCH = 2**16


class Counting(Law):
    """A law on the whole numbers."""

    most_terms: ClassVar[int] = 10**8  # in one sum over the values, all groups together

    @abstractmethod
    def tails_at(self, k: Array) -> Pair:
        """The tails at a whole number from the lowest value to the highest but one."""

    def log_mass(self, k: Array) -> Array:
        """The log mass at a whole number in the support."""
        return np.log(self.inside(k - 1, k + 1)[0])

    @property
    def discrete(self) -> bool:
        return True

    @property
    def whole(self) -> bool:
        return True

    def support(self) -> tuple[Real, Real]:
        return 0, np.inf

    def _inner(self, k: Array, margin: int) -> Array:
        """k, or a harmless stand-in where it lies outside the support."""
        low, high = self.support()
        return floats(np.clip(np.where(np.isinf(k), 0, k), low, high - margin))

    def tails(self, x: Array) -> Pair:
        low, high = self.support()
        below, above = self.tails_at(self._inner(np.floor(x), 1))
        before, past = (x < low) | (x == -np.inf), x >= high
        return np.where(before, 0, np.where(past, 1, below)), np.where(before, 1, np.where(past, 0, above))

    def logpdf(self, x: Array) -> Array:
        k = self._inner(np.floor(x), 0)
        return np.where((k == x) | np.isnan(k), self.log_mass(k), -np.inf)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return first_whole(self.reaches(tail, upper), self.rough_quantile(tail, upper), *self.support())

    def rough_quantile(self, tail: Array, upper: Mask) -> Array:
        """A normal approximation, from which the search for a quantile starts. Costly laws should do better."""
        centre, width = self.rough_location_scale()
        return floats(centre + width * score_of_tail(tail, upper))

    @cached_property
    def _bulk(self) -> Pair:
        return self.ppf(1e-6), self.isf(1e-6)

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        lowest, highest = map(floats, self.support())
        lowest = lowest if above is None else np.maximum(lowest, np.floor(above) + 1)
        highest = highest if at_most is None else np.minimum(highest, np.floor(at_most))
        shape = shape_of(function(self._inner(np.round(self.rough_location_scale()[0]), 0)), lowest, highest)

        def summed(first: Array, last: Array) -> Array:
            self._check_size(last - first, shape)
            return sum_terms(lambda k: by_mass(function(k), self._mass_in_sum(k)), first, last, shape)

        first, last = (np.clip(end, lowest, highest) for end in self._bulk)
        total = np.where(lowest > highest, 0, summed(first, last))
        # A function that grows fast draws on values far beyond the mass, so go on outward until nothing is added.
        for edge, end, way in ((first, lowest, -1), (last, highest, 1)):
            going, reach = np.asarray(lowest < highest), np.ceil((last - first) / 4) + 8
            while np.any(going := going & (way * (end - edge) > 0)):
                further = np.where(going, np.clip(edge + way * reach, lowest, highest), edge)
                added = summed(edge + 1, further) if way > 0 else summed(further, edge - 1)
                total, edge, reach = total + added, further, 2 * reach
                going = np.isfinite(total) & ((np.abs(added) > 1e-11 * np.abs(total)) | (self.logpdf(edge) > -50))
        return total

    def _mass_in_sum(self, k: Array) -> Array:
        return np.exp(self.log_mass(k))

    def _most_terms(self) -> float:
        return self.most_terms

    def _check_size(self, span: Array, shape: Shape) -> None:
        terms = np.max(np.nan_to_num(span), initial=0) * math.prod(shape)
        if terms > self._most_terms():
            raise InputError(
                f"This needs a sum over {terms:.2g} values of a count, and the limit is {self._most_terms():.2g}. "
                "Use a Constant, Linear or Quadratic loss, or ask about the rate or the long-run fraction."
            )


def by_mass(value: Array, mass: Array) -> Array:
    """A term of an expectation. It is 0 where there is no mass, even if the value is infinite."""
    return np.where(mass == 0, 0, value * mass)


class KeptMasses:
    """A law's masses from `first` to `last`, for a search that sums over them again and again."""

    def __init__(self, law: Counting, first: Array, last: Array) -> None:
        self.law, self.first, self.last = law, first, last
        length = np.max(np.nan_to_num(last - first), initial=0) + 1
        steps = leading(np.arange(length if length * first.size <= MOST_KEPT else 0), first.shape)
        self.masses = np.exp(law.log_mass(np.minimum(first + steps, last)))

    def at(self, k: Array) -> Array:
        """The mass at whole numbers in the support, whether or not it is kept."""
        if not self.masses.size or np.any((k < self.first) | (k > self.last)):
            return np.exp(self.law.log_mass(k))
        entries = np.arange(self.first.size).reshape(self.first.shape)
        return floats(self.masses.take(np.fmax(k - self.first, 0).astype(np.intp) * entries.size + entries) + 0 * k)


class CountingPearson(Counting, Pearson):
    """A conjugate family of counts. Its `log_mass` is smooth between the whole numbers too."""

    interval_nodes: ClassVar[int] = 33

    @cached_property
    def _kept(self) -> "KeptMasses":
        (first, last), (low, high) = self._bulk, self.support()
        margin = 7 * (np.ceil((last - first) / 4) + 8)  # as far as most sums go
        return KeptMasses(self, np.maximum(first - margin, low), np.minimum(last + margin, high))

    def _mass_in_sum(self, k: Array) -> Array:
        return self._kept.at(k)

    def far_moment(self, order: int, at: Array, tail: Array, *, upper: bool) -> Array:
        low, high = self.support()
        nearest = np.floor(at) + upper
        decay = np.minimum(tail / np.exp(self.log_mass(nearest)), 1e13)
        first = nearest if upper else np.maximum(nearest - np.ceil(100 * decay), low)
        last = np.minimum(nearest + np.ceil(100 * decay), high) if upper else nearest
        return sum_smooth(
            lambda k: np.abs(k - at) ** order * np.exp(self.log_mass(k)),
            first,
            last,
            peak_edges(nearest, decay),
            at.shape,
        )


@dataclass(frozen=True, eq=False)
class Binomial(CountingPearson):
    """Successes in `trials`, with the chances of success and failure both given so that each keeps its digits."""

    trials: Array
    success: Array
    failure: Array

    def support(self) -> tuple[Real, Real]:
        return 0, self.trials

    def tails_at(self, k: Array) -> Pair:
        return beta_tails(self.trials - k, k + 1, self.failure, self.success)

    def log_mass(self, k: Array) -> Array:
        p, q, m = self.success, self.failure, self.trials
        inner = log_beta_kernel(k + 1, m - k + 1, p, q) - np.log(p * q * (m + 1))
        return np.where(p * q == 0, special.xlogy(k, p) + special.xlogy(m - k, q), inner)

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return binomial_draws(rng, self.trials, np.broadcast_to(self.success, shape))

    def mean(self) -> Array:
        return self.trials * self.success

    def var(self) -> Array:
        return self.mean() * self.failure

    def kernel(self, x: Array) -> tuple[Real, Real, Real]:
        return (self.trials - x) * self.success, -self.success, 0


@dataclass(frozen=True, eq=False)
class Poisson(CountingPearson):
    expected: Array

    def tails_at(self, k: Array) -> Pair:
        above, below = gamma_tails(k + 1, self.expected)
        return below, above

    def log_mass(self, k: Array) -> Array:
        inner = log_gamma_kernel(k + 1, self.expected) - np.log(self.expected)
        return np.where(self.expected == 0, special.xlogy(k, 0), inner)

    def mean(self) -> Array:
        return self.expected

    def kernel(self, x: Array) -> tuple[Real, Real, Real]:
        return self.expected, 0, 0


@dataclass(frozen=True, eq=False)
class NegativeBinomial(CountingPearson):
    """A Poisson count whose mean is gamma with shape `size` and scale `odds`."""

    size: Array
    odds: Array

    def tails_at(self, k: Array) -> Pair:
        size, none, event = self.size, 1 / (1 + self.odds), self.odds / (1 + self.odds)
        # A chance near 1 is rounded. The size that keeps the mean at the rounded one has the same lower tail.
        is_huge, rounded = (size > 1e5) & (event > 1e-15) & (event < 0.5), 1 - none
        lower = np.where(is_huge, self.mean() * none / rounded, size), k + 1, none, np.where(is_huge, rounded, event)
        return both_tails(beta_below, none * (k + 1) <= event * size, lower, (k + 1, size, event, none))

    def log_mass(self, k: Array) -> Array:
        event = self.odds / (1 + self.odds)
        return floats(log_beta_kernel(self.size, k + 1, 1 / (1 + self.odds), event) - np.log(event * (self.size + k)))

    def rough_quantile(self, tail: Array, upper: Mask) -> Array:
        """Wilson and Hilferty's quantile of the gamma law with the same three moments."""
        (mean, sd), z = self.rough_location_scale(), score_of_tail(tail, upper)
        bend = (1 + 2 * self.odds) / sd / 6  # a sixth of the skewness
        steps = np.expm1(3 * np.log1p(np.maximum(bend * (z - bend), -1))) / (3 * bend)
        return floats(mean + sd * np.where(bend < 1, steps, z))

    def masses_from_zero(self) -> Iterator[Array]:
        """The mass of 0, 1, 2 ..., each from the one before."""
        mass, event = np.exp(-self.size * np.log1p(self.odds)), self.odds / (1 + self.odds)
        for k in itertools.count():
            yield mass
            mass = mass * event * ((self.size + k) / (k + 1))

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        expected = self.odds * rng.standard_gamma(self.size, shape)
        return floats(rng.poisson(np.minimum(np.nan_to_num(expected), 1e18)) + 0 * expected)

    def mean(self) -> Array:
        return self.size * self.odds

    def kernel(self, x: Array) -> tuple[Real, Real, Real]:
        return (self.size + x) * self.odds, self.odds, 0

    def cumulant(self, a: Array) -> Array:
        used = self.odds * np.expm1(a)
        return np.where(used >= 1, np.inf, -self.size * np.log1p(-used) - a * self.mean())


@dataclass(frozen=True, eq=False)
class BetaBinomial(CountingPearson):
    """Successes in `trials` whose shared chance is Beta(a, b)."""

    trials: Array
    a: Array
    b: Array

    def support(self) -> tuple[Real, Real]:
        return 0, self.trials

    def tails_at(self, k: Array) -> Pair:
        m, a, b = self.trials, self.a, self.b
        return both_tails(_beta_binomial_cdf, k + 0.5 < self.mean(), (m, a, b, k), (m, b, a, m - k - 1))

    def log_mass(self, k: Array) -> Array:
        m, a, b = self.trials, self.a, self.b

        def log_ways(shape: Array, count: Array) -> Array:
            return floats(special.gammaln(shape + count) - special.gammaln(shape) - special.gammaln(count + 1))

        quick = log_ways(a, k) + log_ways(b, m - k) - log_ways(a + b, m)  # twice as fast as by `betaln`
        return patched(quick, m + a + b > 1000, _beta_binomial_log_mass, m, a, b, k)

    def masses_from_zero(self) -> Iterator[Array]:
        """The mass of 0, 1, 2 ..., each from the one before."""
        m, a, b, log_mass = self.trials, self.a, self.b, self.log_mass(floats(0))
        mass, underflows = np.exp(log_mass), np.any(log_mass < -600)  # as it may where success is nearly sure
        for k in itertools.count():
            yield mass
            ratio = np.where(k < m, (m - k) / (k + 1) * (a + k) / (b + (m - k - 1)), 0)
            mass = np.exp(log_mass := log_mass + np.log(ratio)) if underflows else mass * ratio

    def rough_quantile(self, tail: Array, upper: Mask) -> Array:
        if np.all(self.trials < 50):
            return super().rough_quantile(tail, upper)
        return rough_successes(self.trials, Beta(self.a, self.b), tail, upper)

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return binomial_draws(rng, self.trials, rng.beta(self.a, self.b, shape))

    def mean(self) -> Array:
        return self.trials * self.a / (self.a + self.b)

    def kernel(self, x: Array) -> tuple[Real, Real, Real]:
        size = self.a + self.b
        return (self.trials - x) * (self.a + x) / size, (self.trials - self.a - 2 * x) / size, -1 / size


def rough_successes(trials: Array, chance: Law, tail: Array, upper: Mask) -> Array:
    """Nearly a quantile of the successes. In the arcsine of the root, the trials add the same noise at any chance."""
    middle, outer = (np.arcsin(np.sqrt(chance.inner_quantile(p, upper))) for p in (floats(0.5), tail))
    step = np.hypot(outer - middle, special.ndtri(tail) / np.sqrt(4 * trials + 2))
    return floats(trials * np.sin(np.clip(middle + np.where(upper, step, -step), 0, np.pi / 2)) ** 2)


def binomial_draws(rng: np.random.Generator, trials: Array, chance: Array) -> Array:
    return floats(rng.binomial(trials.astype(np.int64), np.nan_to_num(chance)) + 0 * chance)


def _beta_binomial_log_mass(m: Array, a: Array, b: Array, k: Array) -> Array:
    """Likelihood times prior over posterior, at the posterior mean: no large logs cancel, as in `betaln` they do."""
    hits, misses = a + k, b + (m - k)
    p, q = hits / (hits + misses), misses / (hits + misses)
    return Binomial(m, p, q).log_mass(k) + log_beta_kernel(a, b, p, q) - log_beta_kernel(hits, misses, p, q)


def _beta_binomial_cdf(m: Array, a: Array, b: Array, k: Array) -> Array:
    """P(X ≤ k): by the recurrence between masses while few of them matter, and otherwise by an integral."""
    few = (k <= MOST_STEPPED) | ((a >= 1) & (20 * BetaBinomial(m, a, b).rough_location_scale()[1] <= MOST_STEPPED))
    stepped = patched(np.nan + m + a + b + k, few & (k >= 0), _beta_binomial_by_steps, m, a, b, k)
    return patched(stepped, ~few, _beta_binomial_by_integral, m, a, b, k)


def _beta_binomial_by_steps(m: Array, a: Array, b: Array, k: Array) -> Array:
    """The masses from k downward, until they are spent. With a ≥ 1, masses that have begun to fall go on falling."""
    top = np.exp(BetaBinomial(m, a, b).log_mass(k))
    total, last, going = top.copy(), top, np.arange(len(k))
    while len(going):
        steps = int(np.clip(min(STEPPED_BATCH // len(going), k.max()), 1, 256))
        j = np.maximum(k - np.arange(steps)[:, None], 0)
        ratios = j * (b + (m - j)) / ((m - j + 1) * (a + np.maximum(j - 1, 0)))
        masses = last * (ratios.cumprod(axis=0) if steps > 1 else ratios)
        total[going] += masses.sum(axis=0)
        more = (k > steps) & (masses[-1] > np.where(a < 1, 0, 1e-20 * total[going]))
        going, m, a, b, k, last = (array[more] for array in (going, m, a, b, k - steps, masses[-1]))
    return np.minimum(total, 1)


def _beta_binomial_by_integral(m: Array, a: Array, b: Array, k: Array) -> Array:
    law = BetaBinomial(m, a, b)
    centre, width = law.rough_location_scale()
    marks = peak_edges(np.minimum(centre, k), width / np.maximum(1, (centre - k) / width))
    return np.minimum(sum_smooth(lambda j: np.exp(law.log_mass(j)), floats(0), k, marks, law.shape), 1)
