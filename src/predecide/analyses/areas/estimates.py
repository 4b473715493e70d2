"""The estimates from which every decision about the areas follows, and all of those as one table to publish."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from predecide.analyses.areas.assessment import AreaAssessment, assess
from predecide.analyses.areas.awards import Awards, awards
from predecide.analyses.areas.basis import AreaBasis
from predecide.analyses.areas.method import as_normal
from predecide.analyses.areas.policy import policy_estimate
from predecide.core import checks
from predecide.core.arrays import Array, ignore_float_errors
from predecide.core.choices import AreaMethod, AreaRule, AwardCut
from predecide.core.errors import InputError
from predecide.core.groups import Groups, in_order_of
from predecide.core.ranged import fixed, ranged
from predecide.core.ranges import Figure
from predecide.decisions.decide import Decision, decide
from predecide.decisions.loss import Loss
from predecide.decisions.stakes import IMPASSE, loss_for, require_suited, tally
from predecide.distributions.distribution import Distribution, Subject
from predecide.numerics.box import figures_over
from predecide.present import words
from predecide.present.charts import Chart, Mark, Plane, Points, Ranked
from predecide.present.export import NOT_EXPORTED, as_columns
from predecide.present.report import Cells, Derived, Report, Table, span_over
from predecide.present.result import Result

SUBJECT = "the area's true value"


@dataclass(frozen=True, eq=False, repr=False)
class SmallAreas(Result):
    """An improved estimate for each area. Arrays are in the order of the rows given.

    Attributes:
        areas: The labels, or 0, 1, ... without any.
        direct: The estimates given, with `direct_se`. Both are nan for an area without a sample.
        estimate: The improved estimates.
        se: Their posterior sds or root mean squared errors. As averages over areas, they flatter an unusual one.
        shrinkage: The weight moved off each direct estimate.
        between_variance: Of the true values: about the regression, if there is one. By default its median, with
            strays left out.
        coefficients: Of the regression, named as in `Regression`; for "composite", None. For proportions under
            "hierarchical" they are in log odds.
    """

    areas: NDArray[Any]
    direct: Array
    direct_se: Array
    estimate: Array
    se: Array
    shrinkage: Array
    between_variance: float
    coefficients: dict[str, float] | None
    method: AreaMethod
    basis: AreaBasis = field(kw_only=True, metadata=NOT_EXPORTED)

    def posterior(self) -> Distribution:
        """What is known of each area's true value. That of a proportion lies in [0, 1].

        Returns:
            A `Distribution`, with a group for each area.
        """
        return Distribution(fixed(self.basis.law), Subject(SUBJECT, self.basis))

    def decide(
        self, threshold: ArrayLike, loss: Loss, rule: AreaRule = "posterior", *, names: Mapping[str, str] | None = None
    ) -> Decision:
        """For each area, whether to act as if it were above the threshold. Expected losses are per head.

        Args:
            threshold: One number, or one for each area.
            loss: `under` prices missing an area that is above, and `over` choosing one that is not.
            rule: "posterior" has the least expected loss under the model. "policy" is Longford's rule, which uses
                each area's direct estimate alone and skips areas without a sample.
            names: Your words for the actions, as in `{"above": "fund", "below": "pass"}`.

        Returns:
            A `Decision`, with an action for each area.
        """
        belief = self.posterior()
        if checks.word("rule", rule, AreaRule) == "policy":
            unsampled = {"it has no sample, and the policy rule uses nothing else": ~self.basis.survey.sampled}
            subject = Subject(SUBJECT, Derived([self.basis], unsampled))
            belief = Distribution(fixed(as_normal(self.direct, self.direct_se)), subject)
        return decide(belief, self._for_each("threshold", threshold), loss, names=names)

    @ignore_float_errors
    def policy_estimate(self, threshold: ArrayLike, loss: Loss) -> Figure:
        """Longford's estimate for a policy, made to be compared with the threshold. It is nan without a sample.

        The costs may differ by area. If they have ranges, the answer is a `Range` of two arrays. See Longford, section
        7.2.

        Returns:
            An estimate for each area.
        """
        at, sampled = self._for_each("threshold", threshold), self.basis.survey.sampled
        found = self.basis.method.plugged_in(self.direct[sampled], self.direct_se[sampled])
        estimate = partial(
            policy_estimate, self.direct, self.direct_se, found.centre, float(found.between_variance), at
        )
        estimates = ranged(loss_for(self.posterior(), loss)).unordered().map(estimate)
        return figures_over(estimates, lambda each: [each], sampled)[0]

    @ignore_float_errors
    def awards(
        self, threshold: ArrayLike, *, unit_cost: ArrayLike = 1, budget: float | None = None, cut: AwardCut = "equal"
    ) -> Awards:
        """What it would cost to bring each area down to the threshold, and its share of a limited budget.

        The cuts follow Longford, section 7.3.1.

        Args:
            threshold: One number, or one for each area.
            unit_cost: For each head of the population and each unit above the threshold.
            budget: The most that the awards may come to.
            cut: How awards are cut to fit it: by an "equal" amount, a "proportional" share or a higher "threshold".

        Returns:
            An `Awards`, with each area's `need` and `award`.
        """
        at, price = self._for_each("threshold", threshold), self._for_each("unit_cost", unit_cost, checks.positive)
        return awards(self.basis, at, price, budget, cut)

    @ignore_float_errors
    def assess(
        self,
        threshold: ArrayLike,
        loss: Loss,
        *,
        truth: ArrayLike | None = None,
        replications: int = 1000,
        rng: object = None,
    ) -> AreaAssessment:
        """Simulate the survey many times, refit, and score four rules for choosing areas. Unsampled ones are left out.

        The simulation follows Longford, section 7.3.

        Args:
            threshold: One number, or one for each area.
            loss: As for `decide`. With ranges, each figure is a `Range` over a grid of costs, on the same surveys.
            truth: The true value of each area. By default it is drawn from the posterior, which favours the model.
            replications: How many surveys.
            rng: A seed or a generator. The default is a fixed seed.

        Returns:
            An `AreaAssessment`, with each rule's expected loss and errors.
        """
        loss = loss_for(self.posterior(), loss)
        require_suited(self.posterior(), loss)
        return assess(self.basis, self._for_each("threshold", threshold), loss, truth, replications, rng)

    @ignore_float_errors
    def sheet(
        self,
        threshold: float,
        loss: Loss | None = None,
        *,
        rule: AreaRule = "posterior",
        names: Mapping[str, str] | None = None,
        unit_cost: ArrayLike | None = None,
        budget: float | None = None,
        cut: AwardCut = "equal",
    ) -> "AreaSheet":
        """One table of the estimates and each area's chance of being above the threshold, as `predecide areas` prints.

        With a `loss` it has the actions of `decide` too, and with a `unit_cost` or a `budget` the `awards`.

        Returns:
            A result with `estimates`, `probability_above`, `decision` and `awards`, and a row for each area.
        """
        at = checks.finite.one("threshold", threshold)
        decision = None if loss is None else self.decide(at, loss, rule, names=names)
        price = 1 if unit_cost is None else unit_cost
        money = (
            None if unit_cost is None and budget is None else self.awards(at, unit_cost=price, budget=budget, cut=cut)
        )
        chance = self.basis.law.sf(at)
        return AreaSheet(self, at, chance, decision, money, basis=(decision or self).basis)

    def _for_each(self, name: str, value: object, rule: checks.Rule = checks.finite) -> Array:
        array = rule(name, in_order_of(self.basis.grouping, name, value))
        if array.shape not in ((), self.estimate.shape):
            raise InputError(f"{name} must be one number or one for each area, but its shape is {array.shape}.")
        return array

    def by_area(self) -> dict[str, Array]:
        """The figures that each area has."""
        return {name: getattr(self, name) for name in ("direct", "direct_se", "estimate", "se", "shrinkage")}

    def columns(self) -> dict[str, Any]:
        return as_columns(self.by_area(), self.basis.grouping)

    def in_words(self) -> list[str]:
        sampled = self.basis.survey.sampled
        before, after = (words.number(np.median(se[sampled])) for se in (self.direct_se, self.se))
        return [
            f"Each area's direct estimate is pulled towards {self.basis.method.target}, typically by "
            f"{self.basis.typical_shrinkage:.1%} of the way.",
            f"The typical standard error goes from {before} to {after}.",
        ]

    def report(self) -> Report:
        columns = {
            "direct": Cells(self.direct, context=[self.direct_se]),
            "direct se": Cells(self.direct_se),
            "estimate": Cells(self.estimate, context=[self.se]),
            "se": Cells(self.se),
            "shrinkage": Cells(self.shrinkage, lambda share: f"{share:.2f}"),
        }
        tables = [Table(columns, self.basis.grouping)]
        if self.coefficients and len(self.coefficients) > 1:
            terms = Groups(("term",), list(self.coefficients))
            tables.append(Table({"coefficient": Cells(list(self.coefficients.values()))}, terms))
        spread = f"{words.number(self.between_variance)} (sd {words.number(self.between_variance**0.5)})"
        notes = ["Each se is an average over areas like this one, so it flatters an unusual area."]
        answer = [*self.basis.banner(), *self.in_words()]
        gist = f"The estimate {span_over(self.basis.grouping, self.estimate, self.se)}."
        return Report(answer, tables, notes, {"Spread": f"variance between areas {spread}"}, self.basis, gist)

    @property
    def _axis(self) -> str:
        return self.basis.variable or "estimate"

    def chart(self) -> Ranked:
        title = "Each area's estimate, with a 95% interval"
        title = f"WARNING: {self.basis.alarm[1]}" if self.basis.alarm else title
        return Ranked(title, self._axis, self.basis.grouping.keys, self.estimate, *self.posterior().interval())

    def charts(self) -> list[Chart]:
        layers = (
            Points(self.direct_se, self.direct, "direct", muted=True),
            Points(self.direct_se, self.estimate, "improved"),
        )
        title = "How far each estimate moved, by its precision"
        return [self.chart(), Plane(title, "standard error of the direct estimate", self._axis, layers)]


@dataclass(frozen=True, eq=False, repr=False)
class AreaSheet(Result):
    """A row for each area: its estimate, its chance of passing the threshold and, if asked, its action and award."""

    estimates: SmallAreas
    threshold: float
    probability_above: Array
    decision: Decision | None
    awards: Awards | None

    def _by_area(self) -> dict[str, Any]:
        found: dict[str, Any] = {"probability_above": self.probability_above}
        if self.decision:
            found["action"] = self.decision.action
            if ranged(self.decision.loss).axes:
                found["safest"] = self.decision.safest
        return found | ({"need": self.awards.need, "award": self.awards.award} if self.awards else {})

    def figures(self) -> dict[str, Any]:
        losses = {"expected_loss": self.decision.expected_loss} if self.decision else {}
        budget = {"budget": self.awards.budget, "cut": self.awards.cut} if self.awards else {}
        return self.estimates.figures() | {"threshold": self.threshold} | self._by_area() | losses | budget

    def columns(self) -> dict[str, Any]:
        return as_columns(self.estimates.by_area() | self._by_area(), self.basis.grouping)

    def report(self) -> Report:
        plain, limit = self.estimates.report(), words.stated(self.threshold)
        columns = {**plain.tables[0].columns, f"chance above {limit}": Cells(self.probability_above, words.percent)}
        answer = [f"About {words.number(self.probability_above.sum())} areas are expected to be above {limit}."]
        notes = ["Do not choose areas by comparing the estimate with the threshold: state what each error costs."]
        if self.decision:
            answer.append(f"Decisions ({tally(self.decision.action, list(self.decision.expected_loss))}).")
            columns["action"], notes = Cells(self.decision.action), list(self.decision.report().notes)
            if np.any(self.decision.action == IMPASSE):
                columns["safest"] = Cells(self.decision.safest)
                notes.append('At an impasse the better action depends on the costs; "safest" has the least regret.')
        if self.awards:
            answer.append(self.awards.in_words())
            columns |= self.awards.cells()
            notes = notes if self.decision else []
            notes.append(
                "Awards follow the expected excess over the threshold, so an area likely below it may get some."
            )
        answer = [*self.estimates.basis.banner(), *answer, *self.estimates.in_words()]
        tables = [Table(columns, self.basis.grouping), *plain.tables[1:]]
        return Report(answer, tables, [*notes, *plain.notes], plain.facts, self.basis)

    def chart(self) -> Chart:
        kinds = np.asarray(self.decision.action).tolist() if self.decision else None
        marks = [Mark(f"threshold: {words.stated(self.threshold)}", x=self.threshold)]
        return replace(self.estimates.chart(), marks=marks, kinds=kinds)

    def charts(self) -> list[Chart]:
        return [self.chart(), *self.estimates.charts()[1:], *([self.awards.chart()] if self.awards else [])]
