"""The long-run fraction of values in a range.

The fraction τ is a function of the parameters, so it has a posterior. A model supplies that posterior's tails, on the
logit scale where both ends keep their digits, and everything else follows from them. Work that needs many tails reads
them from a table: a small one of the body, or a costly one of the whole law if the answer rests on the far tails.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, TypeAlias, TypeVar

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, leading, picked, shape_of
from predecide.distributions.fractions.binomial_rules import Rule, rule_from_tails
from predecide.distributions.fractions.requirements import KOfM
from predecide.distributions.law import LAST_SCORE, Cut, Law
from predecide.distributions.numerical.score_tables import FAINT, MANY, WHOLE_SCORE, ScoreTable, rests_on_far_tails
from predecide.numerics.ladder import climbed
from predecide.numerics.quadrature import integrate, peak_edges
from predecide.numerics.roots import Function, remembering, secant
from predecide.numerics.special import LOG_ROOT_TWO_PI, normal_score, normal_tails, score_of_tail

T = TypeVar("T")
Asked: TypeAlias = tuple["Share", KOfM, Mask]

LAST_LOGIT = 680.0  # a chance nearer to 0 or 1 than this underflows
LAST_PROBIT = 36.7  # the same, as a normal score
FEW = 32  # quantiles of one entry that cost as much as a table
SAMPLE_FRACTIONS = special.expit(np.sinh(np.linspace(-7.2, 4.25, 47)))  # from next to 0 to next to 1
BAR_ORDERS = (10, 14, 24, 40, 80)
FINE_ORDERS = (80, 160, 320, 640)
MOST_RULED_TRIALS = 1e6
NARROW_BAR = 0.2  # it is nearly normal, so that its own rule soon settles and is worth choosing more often


@dataclass(frozen=True, eq=False)
class Share(Law):
    """The posterior of a fraction. Its mean, `average`, is the predictive chance of the range.

    Its arrays must have one value for each entry.
    """

    average: Array

    quick_mixing: ClassVar[bool] = False  # whether `mixing_rule` costs less than a few tails do

    @abstractmethod
    def logit_tails(self, w: Array) -> Pair:
        """P(logit τ ≤ w) and P(logit τ > w), for |w| up to LAST_LOGIT."""

    @abstractmethod
    def logit_location_scale(self) -> Pair:
        """A rough centre and width of logit τ."""

    @property
    def costly(self) -> bool:
        """Whether its tails cost far more than `averaged` does."""
        return False

    def body_tails(self, w: Array) -> Pair:
        """`logit_tails` for a caller that can bear an error of 1e-16."""
        return self.logit_tails(w)

    def support(self) -> tuple[Real, Real]:
        return 0, 1

    def mean(self) -> Array:
        return self.average

    def rough_location_scale(self) -> Pair:
        centre, width = self.logit_location_scale()
        fraction = special.expit(np.clip(centre, -LAST_LOGIT, 30))
        return fraction, width * fraction * (1 - fraction)

    def _probit_location_scale(self) -> Pair:
        centre, width = self.logit_location_scale()
        middle = probit_of_logit(np.clip(centre, -LAST_LOGIT, LAST_LOGIT))
        return middle, width / np.hypot(1.6, middle)

    def _score(self, w: Array) -> Array:
        return normal_score(*self.logit_tails(np.clip(w, -LAST_LOGIT, LAST_LOGIT)))

    def tails(self, x: Array) -> Pair:
        below, above = self.logit_tails(clipped_logit(x))
        return np.where(x < 0, 0, np.where(x >= 1, 1, below)), np.where(x < 0, 1, np.where(x >= 1, 0, above))

    def logpdf(self, x: Array) -> Array:
        found = log_density_by_scores(self._score, clipped_logit(x), 0.003 * self.logit_location_scale()[1]) - np.log(
            x * (1 - x)
        )
        return np.where(np.isfinite(found) & (x > 0) & (x < 1), found, -np.inf)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        share, score, (centre, width) = self, score_of_tail(tail, upper), self.logit_location_scale()
        if math.prod(np.broadcast_shapes(tail.shape, self.shape)) >= FEW * math.prod(self.shape):
            share = self.tabulated if np.any(tail < FAINT) else self.body
        start = np.clip(centre + width * np.clip(score, -3, 3), 1 - LAST_LOGIT, LAST_LOGIT - 1)
        w = secant(remembering(lambda w: share._score(w) - score), start, width, -LAST_LOGIT, LAST_LOGIT, within=1e-10)
        return np.where(w < 1 - LAST_LOGIT, 0, special.expit(w))

    def shortest_interval(self, level: Array) -> Pair:
        return Law.shortest_interval(self.tabulated if np.any(1 - level < 100 * FAINT) else self.body, level)

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        found = Law.expect(self.body, function, above, at_most)
        if not rests_on_far_tails(found, function, SAMPLE_FRACTIONS, above, at_most).any():
            return found
        return Law.expect(self.tabulated, function, above, at_most)

    def var(self) -> Array:
        def square(mean: Array, hit: Array, _: Array) -> Array:
            return (hit - mean) ** 2

        return self.averaged(square, self.average, floats(1), lambda share, _: Law.var(share))

    @cached_property
    def tabulated(self) -> "TabulatedShare":
        """The whole law, read from a table. That costs about as much as two integrals, and later ones very little."""
        table = ScoreTable.of(
            lambda probit: self._score(logit_of_probit(probit)),
            [np.clip(probit_of_logit(edge), -LAST_PROBIT, LAST_PROBIT) for edge in self.edges()],
            self.shape,
            lambda z: np.where(np.abs(z) > WHOLE_SCORE, np.inf, 1e-9 * (1 + np.abs(z) / 8)),
        )
        return TabulatedShare(self.average, table, self.logit_location_scale())

    @cached_property
    def body(self) -> "TabulatedShare":
        """The law from a far smaller table, whose tails keep their digits down to `FAINT` and are right to 1e-15."""
        table = ScoreTable.of_body(
            lambda probit: normal_score(*self.body_tails(logit_of_probit(probit))),
            LAST_PROBIT,
            self._probit_location_scale(),
            self.shape,
            lambda z: 1e-9 * np.exp(np.maximum(z * z - 25, 0) / 2),
        )
        return TabulatedShare(self.average, table, self.logit_location_scale())

    @property
    def quick(self) -> Law:
        return self.body

    def serving(self, questions: Array) -> "Share":
        """The form of this law to use for an integral about each of these questions."""
        many = math.prod(np.broadcast_shapes(questions.shape, self.shape)) >= MANY * math.prod(self.shape)
        return self.tabulated if many or "tabulated" in vars(self) else self

    def mixing_rule(self, trials: Array, *, whole: bool) -> Rule:
        """A rule over the body or the whole law, fine enough for each binomial mass. The law's arrays are rows."""
        table = self.tabulated if whole else self.body
        return rule_from_tails(table.logit_tails, table.gentle_edges() if whole else table.edges(), trials)

    def averaged(
        self,
        value: Callable[[T, Array, Array], Array],
        of: T,
        width: Array,
        by_parts: Callable[["Share", T], Array],
        slack: float = 0,
    ) -> Array:
        """E[value(of, τ, 1 − τ)], which `by_parts` works out from the tails. The value changes over a logit `width`.

        `slack` is an error that the asker can bear.
        """
        return by_parts(self, of)

    def edges(self) -> list[Array]:
        """Panels that cover the whole logit scale, and are finest where τ lies."""
        return [floats(-LAST_LOGIT), *peak_edges(*self.logit_location_scale()), floats(LAST_LOGIT)]

    def tail_integral(self, weight: Callable[[Array], Array], edges: Sequence[Real], upper: Mask) -> Array:
        """∫ weight(w)·P(logit τ > w) dw, or with the lower tail where `upper` does not hold."""

        def integrand(w: Array) -> Array:
            below, above = self.logit_tails(w)
            return weight(w) * np.where(upper, above, below)

        shape = np.broadcast_shapes(self.shape, shape_of(upper, weight(floats(0))))
        return integrate(integrand, [np.clip(edge, -LAST_LOGIT, LAST_LOGIT) for edge in edges], shape, tolerance=1e-9)

    def passes(self, k_of_m: KOfM) -> Pair:
        """The chances that the k-of-m rule fails and that it is met."""
        met = np.asarray(k_of_m.logit_location_scale()[0] > clipped_logit(self.average))
        near = np.minimum(self.k_of_m_chance(k_of_m, met), 1)
        far = np.minimum(self.k_of_m_chance(k_of_m, ~met), 1) if np.any(near > 0.99) else 1 - near
        return np.where(met, far, near), np.where(met, near, far)

    def k_of_m_chance(self, k_of_m: KOfM, met: Mask) -> Array:
        """The chance that the k-of-m rule is met where `met` holds, and elsewhere that it fails."""
        width = np.where(k_of_m.m > MOST_RULED_TRIALS, 0, k_of_m.logit_location_scale()[1])
        width = np.where(width < NARROW_BAR, width / 3, width)
        return self.averaged(
            lambda asked, hit, miss: asked[0].one_side(hit, miss, asked[1]),
            (k_of_m, met),
            width,
            lambda share, asked: share.over_bar(*asked),
            k_of_m.slack,
        )

    def over_bar(self, k_of_m: KOfM, met: Mask) -> Array:
        """`k_of_m_chance`, as the average of a tail of τ at the rule's bar."""

        def by_rules(
            orders: Sequence[int], narrowest: float, otherwise: Callable[[Asked], Array], asked: Asked
        ) -> Array:
            # The wider τ is beside the bar, the smoother its tails are between the nodes.
            suits = asked[0].logit_location_scale()[1] > narrowest * asked[1].logit_location_scale()[1]
            return climbed(
                asked,
                lambda some, order, _: Share.bar_rule(*some, order),
                orders,
                suits=suits,
                otherwise=otherwise,
                slack=k_of_m.slack,
            )

        finely = partial(by_rules, FINE_ORDERS, 0.12, lambda left: Share.bar_integral(*left))
        return by_rules(BAR_ORDERS, 0.4, finely, (self, k_of_m, met))

    def bar_rule(self, k_of_m: KOfM, met: Mask, order: int) -> Array:
        bar, weights = k_of_m.logit_rule(order)
        tails = self.body_tails if k_of_m.slack else self.logit_tails
        below, above = tails(np.clip(bar, -LAST_LOGIT, LAST_LOGIT))
        return floats((weights * np.where(met, above, below)).sum(axis=0))

    def bar_integral(self, k_of_m: KOfM, met: Mask) -> Array:
        return self.tail_integral(k_of_m.logit_density, peak_edges(*k_of_m.logit_location_scale()), met)

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        sides = []
        for upper, tail in zip((False, True), self.body.tails(cut.at), strict=True):
            moment = np.array(self.body.side_moment(order, cut.at, upper=upper))
            if self.body is not self and np.any(faint := (tail < FAINT) & (cut.at < 1 if upper else cut.at > 0)):
                moment[faint] = self.entries(faint).side_moment(order, picked(cut.at, faint), upper=upper)
            sides.append(moment)
        return sides[0], sides[1]

    def side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        start = clipped_logit(at)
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
    """A share whose table is against the probit of τ. No mass lies beyond its ends."""

    table: ScoreTable
    rough: Pair

    @cached_property
    def shape(self) -> Shape:
        return self.table.scores.shape

    @cached_property
    def tabulated(self) -> "TabulatedShare":
        return self

    @cached_property
    def body(self) -> "TabulatedShare":
        return self

    def logit_location_scale(self) -> Pair:
        return self.rough

    def edges(self) -> list[Array]:
        return list(logit_of_probit(self.table.edges))

    def gentle_edges(self) -> list[Array]:
        """More `edges`, between which even the far tails change so little that a rule keeps their digits."""
        depths = np.sqrt(np.arange(16, WHOLE_SCORE**2, 16))
        probits = self._probit_at(leading([-depths, depths], self.shape))
        return list(np.sort([*self.edges(), *logit_of_probit(probits)], axis=0))

    def over_bar(self, k_of_m: KOfM, met: Mask) -> Array:
        return self.bar_integral(k_of_m, met)

    def _probit_at(self, z: Array) -> Array:
        return floats(np.clip(self.table.inverse(z), self.table.edges[0], self.table.edges[-1]))

    def node(self, z: Array) -> Array:
        return special.ndtr(self._probit_at(z))

    def _score(self, w: Array) -> Array:
        probit = np.clip(probit_of_logit(w), -LAST_PROBIT, LAST_PROBIT)
        score, edges = self.table.scores(probit), self.table.edges
        score = np.where(np.abs(score) > LAST_SCORE - 1e-6, score * np.inf, score)
        return np.where(probit < edges[0], -np.inf, np.where(probit > edges[-1], np.inf, score))

    def logit_tails(self, w: Array) -> Pair:
        return normal_tails(self._score(w))


def probit_of_logit(w: Array) -> Array:
    return floats(np.copysign(special.ndtri(special.expit(-np.abs(w))), w))


def logit_of_probit(z: Array) -> Array:
    small = special.ndtr(-np.abs(z))
    return floats(np.copysign(np.log(small / (1 - small)), z))


def clipped_logit(x: Array) -> Array:
    return floats(np.clip(special.logit(np.clip(x, 0, 1)), -LAST_LOGIT, LAST_LOGIT))


def log_density_by_scores(score: Function, x: Array, step: Array) -> Array:
    """The log density of a law whose normal score is nearly straight in x. Differences give it to about 1e-8."""
    near, far = (score(x + k * step) - score(x - k * step) for k in (1, 2))
    return floats(np.log((8 * near - far) / (12 * step)) - score(x) ** 2 / 2 - LOG_ROOT_TWO_PI)


class SummedShare(Law):
    """A fraction that is known at weighted nodes, so that what follows from it is a sum over them."""

    @abstractmethod
    def passes(self, k_of_m: KOfM) -> Pair:
        """The chances that the k-of-m rule fails and that it is met."""

    @abstractmethod
    def successes(self, trials: Array) -> Law:
        """The law of the successes in trials that share this chance."""
