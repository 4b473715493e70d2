"""The long-run fraction of values in a range, and the count of them among the next few.

The fraction τ is a function of the parameters, so it has a posterior. A model supplies that posterior's tails, on the
logit scale where both ends keep their digits. Everything about the count, which is Binomial(m, τ) mixed over τ,
follows from those tails by one integral.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, shape_of
from predecide.distributions.atoms import Known
from predecide.distributions.continuous import Beta
from predecide.distributions.demands import Content, Demand, Plan
from predecide.distributions.discrete import BetaBinomial, Binomial, Counting, binomial_draws
from predecide.distributions.law import Cut, Law
from predecide.numerics.quadrature import integrate, peak_edges
from predecide.numerics.roots import Function, solve_rising
from predecide.numerics.special import LOG_ROOT_TWO_PI, beta_tails, normal_score

LAST_LOGIT = 680.0  # a chance nearer to 0 or 1 than this underflows


@dataclass(frozen=True, eq=False)
class Share(Law):
    """The posterior of a fraction. Its mean, `average`, is the predictive chance of the range."""

    average: Array

    @abstractmethod
    def logit_tails(self, w: Array) -> Pair:
        """P(logit τ ≤ w) and P(logit τ > w), for |w| up to LAST_LOGIT."""

    @abstractmethod
    def logit_outline(self) -> Pair:
        """A rough centre and width of logit τ."""

    def support(self) -> tuple[Real, Real]:
        return 0, 1

    def mean(self) -> Array:
        return self.average

    def outline(self) -> Pair:
        centre, width = self.logit_outline()
        fraction = special.expit(np.clip(centre, -LAST_LOGIT, 30))
        return fraction, width * fraction * (1 - fraction)

    def _score(self, w: Array) -> Array:
        return normal_score(*self.logit_tails(np.clip(w, -LAST_LOGIT, LAST_LOGIT)))

    def tails(self, x: Array) -> Pair:
        below, above = self.logit_tails(_logit(x))
        return np.where(x < 0, 0, np.where(x >= 1, 1, below)), np.where(x < 0, 1, np.where(x >= 1, 0, above))

    def logpdf(self, x: Array) -> Array:
        found = log_density_by_scores(self._score, _logit(x), 0.003 * self.logit_outline()[1]) - np.log(x * (1 - x))
        return np.where(np.isfinite(found) & (x > 0) & (x < 1), found, -np.inf)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        score = np.where(upper, -1, 1) * special.ndtri(tail)
        w = solve_rising(lambda w: self._score(w) - score, *self.logit_outline(), -LAST_LOGIT, LAST_LOGIT)
        return floats(special.expit(w))

    def edges(self) -> list[Array]:
        """Panels that cover the whole logit scale, and are finest where τ lies."""
        return [floats(-LAST_LOGIT), *peak_edges(*self.logit_outline()), floats(LAST_LOGIT)]

    def tail_integral(self, weight: Callable[[Array], Array], edges: Sequence[Real], upper: Mask) -> Array:
        """∫ weight(w)·P(logit τ > w) dw, or with the lower tail where `upper` does not hold."""

        def integrand(w: Array) -> Array:
            below, above = self.logit_tails(w)
            return weight(w) * np.where(upper, above, below)

        shape = np.broadcast_shapes(self.shape, shape_of(upper, weight(floats(0))))
        return integrate(integrand, [np.clip(edge, -LAST_LOGIT, LAST_LOGIT) for edge in edges], shape, tolerance=1e-9)

    def passes(self, plan: Plan) -> Pair:
        """The chances that the plan fails and that it is met."""
        met = np.asarray(plan.logit_outline()[0] > _logit(self.average))
        near = np.minimum(self.plan_chance(plan, met), 1)
        far = np.minimum(self.plan_chance(plan, ~met), 1) if np.any(near > 0.99) else 1 - near
        return np.where(met, far, near), np.where(met, near, far)

    def plan_chance(self, plan: Plan, met: Mask) -> Array:
        """The chance that the plan is met where `met` holds, and elsewhere that it fails."""
        return self.tail_integral(plan.logit_density, peak_edges(*plan.logit_outline()), met)

    def side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        start = _logit(at)
        edges = [*self.edges(), *peak_edges(start, 1.0)]

        def slope(w: Array) -> Array:
            fraction = special.expit(w)
            return floats(order * np.abs(fraction - at) ** (order - 1) * fraction * special.expit(-w))

        edges = [np.maximum(edge, start) if upper else np.minimum(edge, start) for edge in edges]
        return floats(
            self.tail_integral(slope, edges, np.asarray(upper)) + np.maximum(-at if upper else at - 1, 0) ** order
        )


def _logit(x: Array) -> Array:
    return floats(np.clip(special.logit(np.clip(x, 0, 1)), -LAST_LOGIT, LAST_LOGIT))


def log_density_by_scores(score: Function, x: Array, step: Array) -> Array:
    """The log density of a law whose normal score is nearly straight in x. Differences give it to about 1e-8."""
    near, far = (score(x + k * step) - score(x - k * step) for k in (1, 2))
    return floats(np.log((8 * near - far) / (12 * step)) - score(x) ** 2 / 2 - LOG_ROOT_TWO_PI)


@dataclass(frozen=True, eq=False)
class BetaShare(Share):
    """A beta law, for the questions that have no closed form."""

    law: Beta

    def logit_tails(self, w: Array) -> Pair:
        return beta_tails(self.law.a, self.law.b, special.expit(w), special.expit(-w))

    def logit_outline(self) -> Pair:
        return np.log(self.law.a / self.law.b), np.sqrt(1 / self.law.a + 1 / self.law.b)


def meets(fraction: Law, demand: Demand) -> Pair:
    """The chances that a fraction with this law fails the demand, and that it meets it."""
    if isinstance(demand, Content):
        return fraction.tails_before(demand.share)
    assert isinstance(demand, Plan)
    if isinstance(fraction, Share):
        return fraction.passes(demand)
    if demand.once:
        return successes(demand.m, fraction).tails(demand.k - 1)
    if isinstance(fraction, Beta):
        return BetaShare(fraction.mean(), fraction).passes(demand)
    return (
        fraction.expect(lambda hit: demand.given(hit, 1 - hit)[0]),
        fraction.expect(lambda hit: demand.given(hit, 1 - hit)[1]),
    )


def successes(trials: Array, chance: Law) -> Law:
    """The law of the successes in `trials` that share one uncertain chance."""
    if isinstance(chance, Known):
        return Binomial(trials, chance.value, 1 - chance.value)
    if isinstance(chance, Beta):
        return BetaBinomial(trials, chance.a, chance.b)
    assert isinstance(chance, Share)
    return MixedBinomial(trials, chance)


@dataclass(frozen=True, eq=False)
class MixedBinomial(Counting):
    """Binomial(trials, τ) mixed over τ. By parts, E[g(τ)] is the integral of g′ against a tail of τ."""

    trials: Array
    chance: Share

    most_terms: ClassVar[int] = 20_000
    interval_nodes: ClassVar[int] = 17

    def support(self) -> tuple[Real, Real]:
        return 0, self.trials

    def mean(self) -> Array:
        return self.trials * self.chance.average

    def var(self) -> Array:
        m = self.trials
        return self.mean() * (1 - self.chance.average) + m * (m - 1) * self.chance.var()

    def outline(self) -> Pair:
        fraction, width = self.chance.outline()
        return self.mean(), np.hypot(self.trials * width, np.sqrt(self.trials * fraction * (1 - fraction)))

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return binomial_draws(rng, self.trials, self.chance.draws(rng, shape))

    def _edges(self, k: Array) -> list[Array]:
        """Panels around the logit of the chance that makes k likeliest."""
        hits, misses = k + 1, np.maximum(self.trials - k, 1)
        return peak_edges(np.log(hits / misses), np.sqrt(1 / hits + 1 / misses))

    def tails_at(self, k: Array) -> Pair:
        return self.chance.passes(Plan(self.trials, k + 1, floats(1)))

    def log_mass(self, k: Array) -> Array:
        m = self.trials
        # Either tail will do inside the range, and the smaller one cancels less.
        upper = np.asarray((k == m) | ((k > 0) & (k > self.mean())))

        def slope(w: Array) -> Array:
            p, q = special.expit(w), special.expit(-w)
            return floats(np.where(upper, 1, -1) * (k * q - (m - k) * p) * np.exp(Binomial(m, p, q).log_mass(k)))

        return np.log(np.clip(self.chance.tail_integral(slope, self._edges(k), upper), 0, 1))

    def side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        m = self.trials
        start = at if upper else m - at  # the lower side is the upper side of the failures
        passed = np.floor(start)

        def slope(w: Array) -> Array:
            """The change in the moment as one trial turns from failure to success."""
            p, q = special.expit(w if upper else -w), special.expit(-w if upper else w)
            others = Cut(Binomial(m - 1, p, q), start)
            gain = (passed + 1 - start) ** order * np.exp(others.law.logpdf(passed)) + others.tails[1]
            return floats(m * p * q * (gain + 2 * others.moments(1)[1] if order == 2 else gain))

        edges = [*self._edges(np.clip(at, 0, m)), *self.chance.edges()]
        return floats(self.chance.tail_integral(slope, edges, np.asarray(upper)) + np.maximum(-start, 0) ** order)
