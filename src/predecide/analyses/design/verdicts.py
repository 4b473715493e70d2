"""A study that will end in `decide`: where its verdict turns, and what being wrong will cost, at any size.

Each method takes an array of sizes, and gives the worst over the plausible priors and losses.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from predecide.analyses.design.beliefs import Beliefs
from predecide.analyses.design.layout import Layout
from predecide.analyses.trials.arms.counts import Counts
from predecide.analyses.trials.boundaries.operating import chances_by_truth
from predecide.core.arrays import Array, Mask, Pair, Real, floats, shape_of
from predecide.core.ranged import Ranged, ranged
from predecide.core.ranges import Figure
from predecide.decisions.loss import Loss, lean
from predecide.decisions.losses import Constant, Power
from predecide.decisions.stakes import IMPASSE, TIE
from predecide.distributions.contrasts.kinds import difference_of
from predecide.distributions.families.continuous import Beta, Gamma, Normal
from predecide.distributions.law import Cut, Law
from predecide.numerics.box import extremes, grid_extremes
from predecide.numerics.quadrature import integrate
from predecide.numerics.roots import Function, first_whole, solve_rising
from predecide.numerics.special import mass_between
from predecide.present import words
from predecide.present.charts import Chart, Mark
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

ROUGH_POINTS = 81
REACH = 11.0  # normal scores, beyond which neither a prior nor a chance of error counts


class Scale(NamedTuple):
    """A scale on which a density has no pole: from a value to its place, back, and the slope of the way back."""

    place: Function
    value: Function
    slope: Function


SCALES: dict[tuple[Real, Real], Scale] = {  # by the support
    (-np.inf, np.inf): Scale(floats, floats, np.ones_like),
    (0, np.inf): Scale(np.log, np.exp, floats),
    (0, 1): Scale(special.logit, special.expit, lambda rate: rate * (1 - rate)),
}


@dataclass(frozen=True, eq=False, repr=False)
class Verdicts(Result):
    """The chance of each verdict, if `truth` is the true value."""

    truth: Figure
    below: Figure
    impasse: Figure
    above: Figure
    subject: str = field(metadata=NOT_EXPORTED)
    threshold: float = field(metadata=NOT_EXPORTED)

    def _chances(self) -> dict[str, float | Array]:
        return (
            {"below": self.below} | ({"impasse": self.impasse} if np.any(self.impasse) else {}) | {"above": self.above}
        )

    def report(self) -> Report:
        columns = {name: Cells(chance, words.percent) for name, chance in self._chances().items()}
        table = Table({"true value": Cells(self.truth, words.stated)} | columns)
        return Report([f"The chance of each verdict, at each true value of {self.subject}."], [table], basis=self.basis)

    def chart(self) -> Chart:
        mark = Mark(f"threshold: {words.stated(self.threshold)}", x=self.threshold)
        x_label = f"true value of {self.subject}"
        return chances_by_truth("The chance of each verdict", x_label, self.truth, self._chances(), mark)


@dataclass(frozen=True, eq=False)
class Decider(ABC):
    plan: Beliefs
    layout: Layout
    threshold: float
    loss: Loss

    is_jagged: ClassVar[bool] = False  # whether the loss is a saw-tooth in the size

    def arms(self, prior: Any) -> tuple[Any, ...]:
        """The prior of each arm; or the one of the only arm, or of the difference."""
        return tuple(prior) if self.plan.separate else (prior,)

    def belief(self, prior: Any) -> Law:
        """The law of the quantity before the study."""
        laws = [arm.parameter(self.plan.kind.quantity) for arm in self.arms(prior)]
        return difference_of(*laws) if self.plan.separate else laws[0]

    @abstractmethod
    def expected_loss(self, n: Array, *, worst: bool, rough: bool = False) -> Array:
        """`rough` looks only at a grid of priors, which is quick and never gives more than the truth."""

    @abstractmethod
    def probability_impasse(self, n: Array) -> Array: ...

    @cached_property
    def stakes(self) -> Ranged[tuple[Any, Loss]]:
        return self.plan.priors.join(ranged(self.loss))

    @cached_property
    def dearest(self) -> Ranged[tuple[Any, Loss]]:
        """The priors, and the loss with each of its prices at the top of its range."""
        return self.plan.priors.unordered().join(ranged(self.loss).dearest())

    def loss_without_data(self, prior: Any, loss: Loss) -> Pair:
        return loss.sides(Cut(self.belief(prior), floats(self.threshold)))

    @cached_property
    def loss_now(self) -> float:
        """Of the better action with no study."""
        return float(extremes(self.dearest, lambda stake: [np.minimum(*self.loss_without_data(*stake))])[0][1])

    @cached_property
    def verdict_now(self) -> str:
        [(least, most)] = extremes(self.stakes, lambda stake: [lean(*self.loss_without_data(*stake))])
        return "above" if least > TIE / 2 else "below" if most < -TIE / 2 else IMPASSE


class CutoffDecider(Decider):
    """One figure of the data settles the verdict."""

    @abstractmethod
    def turn(self, prior: Any, loss: Loss, n: Array) -> Array:
        """The result above which the verdict is "above". It moves smoothly with the prior, also for counts."""

    @abstractmethod
    def result(self, prior: Any, n: Array) -> Law:
        """The law of the result before the study."""

    @abstractmethod
    def result_if(self, truth: Array, n: Array) -> Law: ...

    @abstractmethod
    def average_loss(self, prior: Any, loss: Loss, n: Array) -> Array:
        """The Bayes risk."""

    @abstractmethod
    def worst_loss(self, prior: Any, loss: Loss, n: Array) -> Array:
        """The expected loss of the better action, after the least helpful result."""

    def turns(self, n: Array) -> Pair:
        """The verdict is "below" up to the first, and "above" past the second."""
        return extremes(self.stakes, lambda stake: [self.turn(*stake, n)])[0]

    def expected_loss(self, n: Array, *, worst: bool, rough: bool = False) -> Array:
        figure = self.worst_loss if worst else self.average_loss

        def figures(stake: tuple[Any, Loss]) -> list[Array]:
            return [figure(*stake, n)]

        if rough:
            return grid_extremes(self.dearest, figures, n.shape, ROUGH_POINTS)[0][1]
        return extremes(self.dearest, figures)[0][1]

    def probability_impasse(self, n: Array) -> Array:
        if not self.stakes.axes:
            return np.zeros(n.shape)
        turns = self.turns(n)
        return extremes(self.plan.priors.unordered(), lambda prior: [chances(self.result(prior, n), turns)[1]])[0][1]


def bayes_risk(belief: Law, flip: Law, loss: Loss, threshold: float) -> Array:
    """The loss averaged over the truth. The chance of "above" at a true value is the cdf of `flip` there."""
    at, (lowest, highest) = floats(threshold), belief.support()
    least, most, flip_least, flip_most = (law.at_score(side * REACH) for law in (belief, flip) for side in (-1, 1))
    shape, scale = shape_of(least, flip_least, loss.cost(at, floats(most))), SCALES[float(lowest), float(highest)]

    def side(start: Array, stop: Array, within: tuple[Real, Real], *, upper: bool) -> Array:
        inner = np.nextafter(within[0], np.inf), np.nextafter(within[1], -np.inf)

        def integrand(place: Array) -> Array:
            truth = np.clip(scale.value(place), *inner)
            weight = np.exp(np.log(flip.tails(truth)[upper] * scale.slope(truth)) + belief.logpdf(truth))
            return np.where(weight > 0, loss.cost(at, truth) * weight, 0)

        first, last = (scale.place(np.clip(end, *inner)) for end in (start, np.maximum(start, stop)))
        near, far = (first, last) if upper else (last, first)
        return integrate(integrand, [near + share * (far - near) for share in (0, 0.1, 0.4, 1)], shape, tolerance=1e-9)

    wrongly_above = side(np.maximum(least, flip_least), most, (lowest, at), upper=False)
    return wrongly_above + side(least, np.minimum(most, flip_most), (at, highest), upper=True)


def chances(result: Law, turns: Pair) -> tuple[Array, Array, Array]:
    """Of "below", an impasse and "above"."""
    low, high = (result.tails(turn) for turn in turns)
    return low[0], mass_between(low, high), high[1]


class NormalDecider(CutoffDecider):
    """The result is the sample mean, or the difference of two."""

    def result(self, prior: Any, n: Array) -> Law:
        return Normal(prior.mean, prior.scale * np.sqrt(1 / prior.n + 1 / self.layout.information(n)))

    def result_if(self, truth: Array, n: Array) -> Law:
        """At the largest plausible sd."""
        [(_, sd)] = extremes(self.plan.priors, lambda prior: [prior.scale])
        return Normal(truth, sd / np.sqrt(self.layout.information(n)))

    @cached_property
    def origin(self) -> float:
        """Where the threshold is put. A loss on the error alone is worked out about 0, which keeps every digit."""
        return 0.0 if isinstance(self.loss, Constant | Power) else self.threshold

    def tied(self, prior: Any, loss: Loss, n: Array) -> Normal:
        """The posterior at which the actions tie, about the origin."""
        sd, at = prior.scale / np.sqrt(prior.n + self.layout.information(n)), floats(self.origin)
        if isinstance(loss, Constant | Power):
            return Normal(-sd * loss.tie(Normal(floats(0), floats(1))), sd)
        score = solve_rising(lambda score: lean(*loss.sides(Cut(Normal(at + score * sd, sd), at))), 0, 1, -30, 30)
        return Normal(at + np.clip(score, -30, 30) * sd, sd)

    def gap(self, prior: Any, loss: Loss, n: Array) -> Array:
        """From the threshold to the result at which the actions tie."""
        tie = self.tied(prior, loss, n).loc - self.origin
        return floats(tie + prior.n / self.layout.information(n) * (tie - (prior.mean - self.threshold)))

    def turn(self, prior: Any, loss: Loss, n: Array) -> Array:
        return self.threshold + self.gap(prior, loss, n)

    def average_loss(self, prior: Any, loss: Loss, n: Array) -> Array:
        belief = prior.around(prior.mean - self.threshold + self.origin, 1 / prior.n)
        flip = prior.around(self.origin + self.gap(prior, loss, n), 1 / self.layout.information(n))
        return bayes_risk(belief, flip, loss, self.origin)

    def worst_loss(self, prior: Any, loss: Loss, n: Array) -> Array:
        return floats(np.minimum(*loss.sides(Cut(self.tied(prior, loss, n), floats(self.origin)))))


class CountDecider(CutoffDecider):
    """The result is the total."""

    is_jagged = True

    def study(self, prior: Any, n: Array) -> Counts:
        study: Counts = self.plan.unopened(self.layout.completers(n, whole=self.plan.is_binomial), prior)
        return study

    def result(self, prior: Any, n: Array) -> Law:
        return self.study(prior, n).ahead()

    def result_if(self, truth: Array, n: Array) -> Law:
        return self.study(self.plan.priors.middle(), n).total_if(truth)

    def sides(self, study: Counts, loss: Loss, total: Real) -> Pair:
        return loss.sides(Cut(study.rate_after(np.clip(total, 0, study.final_most)), floats(self.threshold)))

    def first_above(self, study: Counts, loss: Loss) -> Array:
        """The least total that chooses "above"; past the greatest if none does."""

        def is_above(total: Array) -> Mask:
            return np.asarray((total > study.final_most) | (lean(*self.sides(study, loss, total)) > TIE / 2))

        at_none, at_one = (study.rate_after(total).mean() for total in (0, np.minimum(1, study.final_most)))
        guess = np.nan_to_num((self.threshold - at_none) / (at_one - at_none), posinf=0, neginf=0)
        return first_whole(is_above, guess, 0, study.final_most + 1)

    def turn(self, prior: Any, loss: Loss, n: Array) -> Array:
        study = self.study(prior, n)
        first = self.first_above(study, loss)
        before, after = (lean(*self.sides(study, loss, total)) for total in (first - 1, first))
        share = np.where((before < after) & np.isfinite(after - before), before / (before - after), 0.5)
        return floats(first - 1 + np.clip(share, 0, 0.999))

    def average_loss(self, prior: Any, loss: Loss, n: Array) -> Array:
        study = self.study(prior, n)
        first, size = self.first_above(study, loss), np.maximum(study.future, self.plan.is_binomial)
        inner = np.clip(first, 1, np.maximum(study.final_most, 1))
        flip = Beta(inner, size - inner + 1) if self.plan.is_binomial else Gamma(inner, size)
        always_above, always_below = self.loss_without_data(prior, loss)
        swayed = bayes_risk(self.belief(prior), flip, loss, self.threshold)
        return np.where(first == 0, always_above, np.where(first > study.final_most, always_below, swayed))

    def worst_loss(self, prior: Any, loss: Loss, n: Array) -> Array:
        study = self.study(prior, n)
        first = self.first_above(study, loss)
        return floats(np.maximum(*(np.minimum(*self.sides(study, loss, total)) for total in (first - 1, first))))
