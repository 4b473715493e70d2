"""The long-run fraction of values in a range, and the count of them among the next few.

The fraction τ is a function of the parameters, so it has a posterior. A model supplies that posterior's tails, on the
logit scale where both ends keep their digits. Everything about the count, which is Binomial(m, τ) mixed over τ,
follows from those tails by one integral. Two shortcuts give the same answers sooner: a table of the tails, when many
are wanted, and a small rule over the parameters, when that proves to be enough.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, TypeAlias, TypeVar

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, arrays_in, floats, leading, shape_of
from predecide.distributions.atoms import Known
from predecide.distributions.continuous import Beta
from predecide.distributions.demands import Content, Demand, Plan
from predecide.distributions.discrete import BetaBinomial, Binomial, Counting, binomial_draws, rough_successes
from predecide.distributions.law import LAST_SCORE, Cut, Law
from predecide.distributions.listed import Listed
from predecide.distributions.mixed import Mixed
from predecide.numerics.ladder import climbed, normal_rule
from predecide.numerics.pieces import Curve
from predecide.numerics.quadrature import integrate, peak_edges
from predecide.numerics.roots import Function, secant
from predecide.numerics.special import LOG_ROOT_TWO_PI, beta_tails, normal_score

T = TypeVar("T")
Asked: TypeAlias = tuple["Share", Plan, Mask]

LAST_LOGIT = 680.0  # a chance nearer to 0 or 1 than this underflows
FAINT_SCORE = 31.0  # tails beyond this, of 1e-210, need no digits
FEW = 32  # entries for which a search is quicker on a table
BAR_ORDERS = (10, 14, 24, 40, 80)
FINE_ORDERS = (80, 160, 320, 640)
MOST_RULED_TRIALS = 1e6
NARROW_BAR = 0.2  # it is nearly normal, so that its own rule soon settles and is worth choosing more often
MOST_LISTED = 3_000  # masses, of all entries together, that are worth listing for a search
SHORT_LIST = 100  # trials up to which one sum needs most of the masses anyway


@dataclass(frozen=True, eq=False)
class Share(Law):
    """The posterior of a fraction. Its mean, `average`, is the predictive chance of the range.

    Its arrays must have one value for each entry.
    """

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
        score, share = np.where(upper, -1, 1) * special.ndtri(tail), self.serving(tail, least=FEW)
        centre, width = self.logit_outline()
        start = np.clip(centre + width * np.clip(score, -3, 3), 1 - LAST_LOGIT, LAST_LOGIT - 1)
        w = secant(lambda w: share._score(w) - score, start, width, -LAST_LOGIT, LAST_LOGIT, within=1e-10)
        return np.where(w < 1 - LAST_LOGIT, 0, special.expit(w))

    def shortest_interval(self, level: Array) -> Pair:
        return Law.shortest_interval(self.tabulated, level)

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        return Law.expect(self.tabulated, function, above, at_most)

    def var(self) -> Array:
        def square(mean: Array, hit: Array, _: Array) -> Array:
            return (hit - mean) ** 2

        return self.averaged(square, self.average, floats(1), lambda share, _: Law.var(share))

    @cached_property
    def tabulated(self) -> "Share":
        """The same law, read from a table. That costs about as much as two integrals, and later ones very little."""

        def score(w: Array) -> Array:
            return floats(np.clip(self._score(w), -LAST_SCORE, LAST_SCORE) + np.zeros(self.shape))

        def allowed(z: Array) -> Array:
            return np.where(np.abs(z) > FAINT_SCORE, np.inf, 1e-9 * (1 + np.abs(z) / 8))

        edges = [np.clip(edge, -LAST_LOGIT, LAST_LOGIT) for edge in self.edges()]
        return TabulatedShare(self.average, Curve.of(score, edges, self.shape, allowed), self.logit_outline())

    @property
    def searchable(self) -> "Share":
        """The form of this law for a search that asks one question at a time."""
        return self.tabulated if math.prod(self.shape) <= FEW else self

    def serving(self, questions: Array, *, least: int = 3) -> "Share":
        """The form of this law to use for these questions: the table, if each entry has at least so many."""
        many = math.prod(shape_of(questions, np.empty(self.shape, dtype=bool))) >= least * math.prod(self.shape)
        return self.tabulated if many or "tabulated" in vars(self) else self

    def summing(self, questions: Array, width: Array) -> "Share":
        """`serving`, for averages of values that change over this logit width."""
        return self.serving(questions)

    def averaged(
        self, value: Callable[[T, Array, Array], Array], of: T, width: Array, by_parts: Callable[["Share", T], Array]
    ) -> Array:
        """E[value(of, τ, 1 − τ)], which `by_parts` works out from the tails. The value changes over a logit `width`."""
        return by_parts(self, of)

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
        width = np.where(plan.m > MOST_RULED_TRIALS, 0, plan.logit_outline()[1])
        width = np.where(width < NARROW_BAR, width / 3, width)
        return self.averaged(
            lambda asked, hit, miss: asked[0].one_side(hit, miss, asked[1]),
            (plan, met),
            width,
            lambda share, asked: share.over_bar(*asked),
        )

    def over_bar(self, plan: Plan, met: Mask) -> Array:
        """`plan_chance`, as the average of a tail of τ at the plan's bar."""

        def by_rules(
            orders: Sequence[int], narrowest: float, otherwise: Callable[[Asked], Array], asked: Asked
        ) -> Array:
            suits = asked[0].width_against(asked[1]) > narrowest
            return climbed(
                asked,
                lambda some, order, _: Share.bar_rule(*some, order),
                orders,
                suits=suits,
                otherwise=otherwise,
                slack=plan.slack,
            )

        finely = partial(by_rules, FINE_ORDERS, 0.12, lambda left: Share.bar_integral(*left))
        return by_rules(BAR_ORDERS, 0.4, finely, (self, plan, met))

    def width_against(self, plan: Plan) -> Array:
        """The width of τ over the bar's. The larger it is, the smoother τ's tails are between the nodes of a rule."""
        return self.logit_outline()[1] / plan.logit_outline()[1]

    def bar_rule(self, plan: Plan, met: Mask, order: int) -> Array:
        shape = np.broadcast_shapes(self.shape, shape_of(met, *arrays_in(plan)))
        nodes, weights = (leading(column, shape) for column in normal_rule(order))
        below, above = self.logit_tails(np.clip(plan.logit_at_score(nodes), -LAST_LOGIT, LAST_LOGIT))
        return floats((weights * np.where(met, above, below)).sum(axis=0))

    def bar_integral(self, plan: Plan, met: Mask) -> Array:
        return self.tail_integral(plan.logit_density, peak_edges(*plan.logit_outline()), met)

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        return Law.partial_moments(self.searchable, order, cut)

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


@dataclass(frozen=True, eq=False)
class TabulatedShare(Share):
    scores: Curve
    rough: Pair

    @cached_property
    def shape(self) -> Shape:
        return self.scores.shape

    @cached_property
    def tabulated(self) -> Share:
        return self

    def logit_outline(self) -> Pair:
        return self.rough

    def over_bar(self, plan: Plan, met: Mask) -> Array:
        return self.bar_integral(plan, met)

    def _score(self, w: Array) -> Array:
        score = self.scores(w)
        return np.where(np.abs(score) > LAST_SCORE - 1e-6, score * np.inf, score)

    def logit_tails(self, w: Array) -> Pair:
        score = self._score(w)
        small = special.ndtr(-np.abs(score))
        return np.where(score < 0, small, 1 - small), np.where(score < 0, 1 - small, small)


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
    if isinstance(fraction, Mixed):
        return fraction.weighted_pairs(lambda part: meets(part, demand))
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

    @cached_property
    def shape(self) -> Shape:
        return np.broadcast_shapes(self.trials.shape, self.chance.shape)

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

    def _peak(self, k: Array) -> Pair:
        """The logit of the chance that makes k likeliest, and the width of that likelihood."""
        hits, misses = k + 1, np.maximum(self.trials - k, 1)
        return np.log(hits / misses), np.sqrt(1 / hits + 1 / misses)

    def tails_at(self, k: Array) -> Pair:
        return self.chance.serving(k).passes(Plan(self.trials, k + 1, floats(1)))

    def log_mass(self, k: Array) -> Array:
        def mass(asked: Pair, hit: Array, miss: Array) -> Array:
            return np.exp(Binomial(asked[0], hit, miss).log_mass(asked[1]))

        found = self.chance.summing(k, self._peak(k)[1]).averaged(
            mass,
            (self.trials, k),
            self._peak(k)[1],
            lambda share, asked: MixedBinomial(asked[0], share)._mass(asked[1]),
        )
        return np.log(np.clip(found, 0, 1))

    def _mass(self, k: Array) -> Array:
        m = self.trials
        # Either tail will do inside the range, and the smaller one cancels less.
        upper = np.asarray((k == m) | ((k > 0) & (k > self.mean())))

        def slope(w: Array) -> Array:
            p, q = special.expit(w), special.expit(-w)
            return floats(np.where(upper, 1, -1) * (k * q - (m - k) * p) * np.exp(Binomial(m, p, q).log_mass(k)))

        return self.chance.tail_integral(slope, peak_edges(*self._peak(k)), upper)

    def rough_quantile(self, tail: Array, upper: Mask) -> Array:
        return rough_successes(self.trials, self.chance, tail, upper)

    @cached_property
    def _repeatable(self) -> Counting:
        """The form of this law for work that asks for the same masses again and again."""
        most = int(np.nanmax(self.trials))
        if most * math.prod(self.shape) > (self.most_terms if most <= SHORT_LIST else MOST_LISTED):
            return MixedBinomial(self.trials, self.chance.tabulated)
        return Listed(np.exp(self.logpdf(leading(np.arange(most + 1), self.shape))), self.trials)

    def shortest_interval(self, level: Array) -> Pair:
        return Counting.shortest_interval(self._repeatable, level)

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        return Counting.expect(self._repeatable, function, above, at_most)

    def side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        def moment(asked: Pair, hit: Array, miss: Array) -> Array:
            return Cut(Binomial(asked[0], hit, miss), asked[1]).moments(order)[upper]

        def by_parts(share: Share, asked: Pair) -> Array:
            return MixedBinomial(asked[0], share)._side_moment(order, asked[1], upper=upper)

        width = self._peak(np.clip(at, 0, self.trials))[1]
        return self.chance.searchable.averaged(moment, (self.trials, at), width, by_parts)

    def _side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        m = self.trials
        start = at if upper else m - at  # the lower side is the upper side of the failures
        passed = np.floor(start)

        def slope(w: Array) -> Array:
            """The change in the moment as one trial turns from failure to success."""
            p, q = special.expit(w if upper else -w), special.expit(-w if upper else w)
            others = Cut(Binomial(m - 1, p, q), start)
            gain = (passed + 1 - start) ** order * np.exp(others.law.logpdf(passed)) + others.tails[1]
            return floats(m * p * q * (gain + 2 * others.moments(1)[1] if order == 2 else gain))

        edges = [*peak_edges(*self._peak(np.clip(at, 0, m))), *self.chance.edges()]
        return floats(self.chance.tail_integral(slope, edges, np.asarray(upper)) + np.maximum(-start, 0) ** order)
