"""`small_areas`, and the result from which every decision about the areas follows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from predecide.analyses.areas.assessment import AreaAssessment, assess
from predecide.analyses.areas.awards import Awards, awards
from predecide.analyses.areas.basis import AreaBasis
from predecide.analyses.areas.bounds import benchmarked, checked_total
from predecide.analyses.areas.composite import Composite, auxiliary_pairs
from predecide.analyses.areas.covariates import Covariates
from predecide.analyses.areas.fay_herriot import FayHerriot
from predecide.analyses.areas.hierarchical import Hierarchical, HierarchicalProportions
from predecide.analyses.areas.method import Method, as_normal
from predecide.analyses.areas.policy import policy_estimate
from predecide.analyses.areas.sheet import AreaSheet
from predecide.analyses.areas.survey import Reader, Survey, named_sources
from predecide.core import checks
from predecide.core.arrays import Array, ignore_float_errors
from predecide.core.choices import AreaMethod, AreaRule, AwardCut
from predecide.core.errors import InputError
from predecide.core.groups import Groups, in_order_of
from predecide.core.ranged import fixed, ranged
from predecide.core.ranges import Figure
from predecide.decisions.decide import Decision, decide
from predecide.decisions.loss import Loss
from predecide.decisions.stakes import loss_for, require_suited
from predecide.distributions.distribution import Distribution, Subject
from predecide.numerics.box import figures_over
from predecide.present import words
from predecide.present.charts import Chart, Plane, Points, Ranked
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
        between_variance: Of the true values: about the regression, if there is one. If averaged over, its median.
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
        return awards(self.basis.law, self.basis, at, price, budget, cut)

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
    ) -> AreaSheet:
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


@ignore_float_errors
def small_areas(
    estimate: Any,
    *,
    se: Any = None,
    n: Any = None,
    data: Any = None,
    area: Any = None,
    population: Any = None,
    covariates: Sequence[str] | Mapping[str, Any] | Array | None = None,
    categorical: Sequence[str] | None = None,
    auxiliary: Sequence[tuple[Any, Any]] | None = None,
    error_correlation: ArrayLike | None = None,
    method: AreaMethod = "hierarchical",
    total: float | str | None = None,
) -> SmallAreas:
    """Improve the survey estimates of many areas by borrowing strength from the other areas and from other data.

    There is one row for each area. Arguments are arrays, or with `data` the names of columns. The estimates are
    hierarchical Bayes, empirical Bayes or composite (Longford, section 7.1).

    Args:
        estimate: The direct estimates. A blank is an area without a sample.
        se: Their standard errors, not their variances. An area with 0 is known.
        n: In place of `se`, the sample sizes of estimates that are proportions.
        data: A data frame, a dict of columns, or the path of a file.
        area: The labels.
        population: Weights the awards, `total`, `assess` and the composite's overall mean. By default 1 each.
        covariates: Unless "composite": names of columns, or a dict of name to array. Text is taken as categories.
        categorical: Covariates that are categories though written as numbers. They need not be listed twice.
        auxiliary: For "composite": (estimate, se) pairs, such as last year's survey, or a register with an se of 0.
        error_correlation: Between the sampling errors of `estimate` and each auxiliary, as a matrix. By default none.
        method: "hierarchical" fits a regression with normal area effects, on the log odds if `n` is given, and averages
            over their variance. "fay-herriot" plugs in its REML estimate. "composite" uses moments only (Longford 7.1).
        total: What the sum of population × estimate must be; "direct" for that of the direct estimates.

    Returns:
        A `SmallAreas`, in the order of the rows.

    Raises:
        InputError: If fewer than three areas have an estimate, or the covariates are collinear.

    Examples:
        >>> rates = [0.31, 0.12, 0.22, 0.27, 0.08, 0.19, 0.35, 0.16]
        >>> areas = pre.small_areas(rates, se=[0.05, 0.02, 0.04, 0.03, 0.03, 0.015, 0.08, 0.025])
        >>> areas.estimate.round(2).tolist()
        [0.28, 0.13, 0.22, 0.26, 0.1, 0.19, 0.27, 0.16]
        >>> areas.decide(0.25, losses.Linear(under=15)).action.tolist()[:3]
        ['above', 'below', 'above']
    """
    categories, pairs = named_sources("categorical", categorical), auxiliary_pairs(auxiliary)
    sources = named_sources("covariates", covariates)
    sources |= {name: source for name, source in categories.items() if name not in sources}
    if checks.word("method", method, AreaMethod) == "composite" and sources:
        raise InputError('method="composite" takes no covariates. Give them as auxiliary, each with an se of 0.')
    if method != "composite" and (pairs or error_correlation is not None):
        raise InputError('auxiliary and error_correlation need method="composite". Fay-Herriot takes covariates.')
    reader = Reader(
        data, estimate, area, se, n, population, *sources.values(), *(each for pair in pairs for each in pair)
    )
    survey = Survey.read(reader, se, n, area, population)
    if method == "composite":
        chosen: Method = Composite.on(reader, survey, pairs, error_correlation)
    else:
        columns = {name: reader.column(f'Covariate "{name}"', source) for name, source in sources.items()}
        chosen = _by_regression(method, survey, Covariates.of(columns, categories, survey.sampled))
    target = checked_total(total, survey, has_population=population is not None)
    found = chosen.fit(survey.direct[survey.sampled], survey.se[survey.sampled])
    found = found if target is None else benchmarked(found, survey, target)
    return SmallAreas(
        areas=np.arange(reader.size) if area is None else np.fromiter(survey.labels.keys, dtype=object),
        direct=survey.direct,
        direct_se=survey.se,
        estimate=found.estimate if n is None else np.clip(found.estimate, 0, 1),
        se=found.se,
        shrinkage=found.shrinkage,
        between_variance=float(found.between_variance),
        coefficients=chosen.coefficients(found),
        method=method,
        basis=AreaBasis(survey, chosen, found, target),
    )


def _by_regression(method: AreaMethod, survey: Survey, covariates: Covariates) -> Method:
    if method == "fay-herriot":
        return FayHerriot(survey.sampled, covariates)
    if survey.n is None:
        return Hierarchical(survey.sampled, covariates)
    return HierarchicalProportions(survey.sampled, covariates, survey.n[survey.sampled])
