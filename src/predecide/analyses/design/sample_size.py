"""The size of a study that is to end in a decision."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.analyses.design.beliefs import Beliefs, beliefs_of
from predecide.analyses.design.layout import Layout, rounded_up
from predecide.analyses.design.preposterior import TableDecider
from predecide.analyses.design.search import Costs, cheapest, cheapest_of, near_best
from predecide.analyses.design.verdicts import CountDecider, CutoffDecider, Decider, NormalDecider, Verdicts, chances
from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats, ignore_float_errors, unwrapped
from predecide.core.choices import Risk
from predecide.core.errors import InputError
from predecide.core.ranges import Plausible, Range, ends
from predecide.decisions.loss import Loss
from predecide.decisions.stakes import checked_loss, require_suited
from predecide.distributions.distribution import Distribution, Subject
from predecide.present import words
from predecide.present.charts import Chart, Line, Mark, Plane, Points
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

MOST_SIZES = 100_000
SHOWN_SHARES = np.linspace(0.2, 2.5, 24)  # of the best size


@dataclass(frozen=True, eq=False, repr=False)
class SampleSize(Result):
    """The size with the least total cost. With ranges, the loss and the chance of an impasse are each the largest.

    Attributes:
        n: The units to recruit in the control arm, or in the only group. After a fit they are further ones, and 0
            means that no study is worth its cost.
        n_treated: Those in the treated arm; None for one arm.
        n_total: Their sum.
        total_cost: `sampling_cost`, `expected_loss` and the expected cost of an impasse, together.
        expected_loss: Of the decision at the end: averaged over the results, or after the least helpful.
        probability_impasse: That the verdict will depend on where in the ranges one stands.
        cutoffs: The verdict is "below" at the first or less and "above" at the second or more. They are a sample mean
            or difference, or for counts totals, with None where no total gives that verdict. Both are None if no
            one figure settles the verdict.
        value_of_information: How much the data are expected to lower the loss; None with ranges.
    """

    n: int
    n_treated: int | None
    n_total: int
    total_cost: float
    sampling_cost: float
    expected_loss: float
    probability_impasse: float
    cutoffs: tuple[Any, Any]
    value_of_information: float | None
    costs: Costs = field(metadata=NOT_EXPORTED)
    study: int = field(metadata=NOT_EXPORTED)  # the best size above 0
    turns: Pair | None = field(metadata=NOT_EXPORTED)
    candidates: Array | None = field(metadata=NOT_EXPORTED)
    has_ranges: bool = field(metadata=NOT_EXPORTED)

    @property
    def _subject(self) -> str:
        return self.costs.decider.layout.subject(self.costs.decider.plan)

    @ignore_float_errors
    def operating(self, truth: ArrayLike) -> Verdicts:
        """The chance of each verdict, at each true value.

        Returns:
            A result with the chances `below`, `impasse` and `above`, at each `truth`.
        """
        decider = self.costs.decider
        if self.turns is None or not isinstance(decider, CutoffDecider):
            raise InputError(
                "operating needs a study whose verdict turns on one figure: one arm of counts, or Normal with a known "
                "sd and one prior. For the chances at true values of each of two arms, see pre.boundaries."
            )
        truths = decider.plan.kind.true_value("truth", truth)
        below, impasse, above = map(unwrapped, chances(decider.result_if(truths, floats(self.n)), self.turns))
        return Verdicts(unwrapped(truths), below, impasse, above, self._subject, decider.threshold, basis=self.basis)

    @ignore_float_errors
    def columns(self) -> dict[str, Any]:
        """The parts of the cost against n."""
        costs, sizes = self.costs, self.candidates
        if sizes is None:
            sizes = np.union1d(np.ceil(max(self.study, 10) * SHOWN_SHARES), [self.n, self.n or 1, self.study])
        return {
            "n": sizes.astype(np.int64),
            "sampling_cost": costs.sampling(sizes),
            "expected_loss": costs.loss(sizes),
            "probability_impasse": costs.impasse(sizes),
            "total_cost": costs.total(sizes),
        }

    @cached_property
    def _span(self) -> tuple[float, float]:
        return near_best(self.costs.rough, self.n, self.candidates)

    def report(self) -> Report:
        decider, limit = self.costs.decider, words.stated(self.costs.decider.threshold)
        question = f"whether {self._subject} is above {limit} or below it"
        notes = [
            f'A wrong "above" costs {decider.loss.in_words(over=True, gap=f"below {limit}")}.',
            f'A wrong "below" costs {decider.loss.in_words(over=False, gap=f"above {limit}")}.',
        ]
        if self.has_ranges:
            notes.append("The costs and the chance of an impasse are each the largest in your ranges.")
        if not self.n:
            return Report(self._decide_now(question), [self._parts()], notes, basis=self.basis)
        among = "any size" if self.candidates is None else "the sizes given"
        rank = f", the lowest of {among}" if self.candidates is None or len(self.candidates) > 1 else ""
        cost = f"Its expected total cost is {words.number(self.total_cost)}{rank}."
        if self._span[0] < self._span[1]:
            label = decider.layout.size_label(decider.plan.units)
            cost += f" Sizes within 1% of that run from {self._span[0]:,.0f} to {self._span[1]:,.0f} {label}."
        answer = [
            decider.layout.advice(decider.plan.units, self.n, self.n_treated),
            cost,
            f"The study is to decide {question}.",
            *self._worth(),
        ]
        return Report(answer, [self._parts()], [*self._rule(), *notes], basis=self.basis)

    def _decide_now(self, question: str) -> list[str]:
        decider, size = self.costs.decider, floats([self.study])
        answer = [f'Collect no more data. As to {question}, the verdict now is "{decider.verdict_now}".']
        if self.study:
            saved = self.total_cost - (self.costs.total(size) - self.costs.sampling(size)).item()
            gain = f"only {words.number(saved)}" if saved > 1e-3 * self.total_cost else "next to nothing"
            cost = words.number(self.costs.sampling(size).item())
            answer.append(f"No study pays: the best size, {self.study:,}, would cost {cost} and save {gain}.")
        return answer

    def _parts(self) -> Table:
        when = "after the least helpful result" if self.costs.worst else "on average"
        parts = {"sampling": self.sampling_cost, f"a wrong decision, {when}": self.expected_loss}
        if self.costs.decider.stakes.axes:
            impasse = f"an impasse (chance {words.percent(self.probability_impasse)})"
            parts[impasse] = self.costs.impasse_cost * self.probability_impasse
        return Table({"part": Cells(list(parts)), "expected cost": Cells(list(parts.values()))})

    def _worth(self) -> list[str]:
        if self.value_of_information is None:
            return []
        saving = f"Its data are expected to save {words.number(self.value_of_information)} in wrong decisions"
        if self.value_of_information < self.sampling_cost:
            return [f"Warning: the study is not worth its cost. {saving}, so deciding now is cheaper."]
        return [f"{saving}, against deciding now."]

    def _rule(self) -> list[str]:
        decider = self.costs.decider
        if self.turns is None or decider.plan.is_approximate:
            return []
        result = f"the number of {decider.plan.kind.result}"
        if decider.plan.is_normal:
            result = "the observed difference" if decider.layout.two_arms else "the sample mean"
        spread = self._standard_error() if decider.plan.is_normal else np.inf
        verdicts = [
            f'"{verdict}" if {result if verdict == "below" or self.cutoffs[0] is None else "it"} is {side} '
            f"{words.number(cutoff, spread)}"
            for verdict, side, cutoff in zip(("below", "above"), ("at most", "at least"), self.cutoffs, strict=True)
            if cutoff is not None
        ]
        otherwise = ["an impasse otherwise" if verdicts else "an impasse"] * bool(self.probability_impasse)
        return [f"The verdict will be {', and '.join(verdicts + otherwise)}."]

    def _standard_error(self) -> float:
        decider = self.costs.decider
        assert isinstance(decider, CutoffDecider)
        spread = float(decider.result_if(floats(decider.threshold), floats(self.n)).rough_location_scale()[1])
        return spread if decider.plan.is_normal else spread / self.n

    def chart(self) -> Chart:
        table, decider = self.columns(), self.costs.decider
        parts = {"total": "total_cost", "sampling": "sampling_cost", "a wrong decision": "expected_loss"}
        curves = {label: table[name] for label, name in parts.items()}
        if self.costs.impasse_cost and decider.stakes.axes:
            curves["an impasse"] = self.costs.impasse_cost * table["probability_impasse"]
        layers = [(Line if len(table["n"]) > 1 else Points)(table["n"], y, label) for label, y in curves.items()]
        chosen = Mark(f"chosen: {self.n:,}", x=self.n)
        return Plane(
            "What each size costs", decider.layout.size_label(decider.plan.units), "expected cost", [*layers, chosen]
        )

    @ignore_float_errors
    def charts(self) -> list[Chart]:
        decider = self.costs.decider
        if self.turns is None:
            return [self.chart()]
        truths = decider.threshold + self._standard_error() * np.linspace(-5, 5, 101)
        return [self.chart(), self.operating(truths[decider.plan.kind.true_value.holds(truths)]).chart()]


@ignore_float_errors
def sample_size(
    model: Any,
    *,
    arms: int,
    loss: Loss,
    cost: Plausible,
    threshold: float = 0,
    fixed_cost: Plausible = 0,
    impasse_cost: Plausible = 0,
    ratio: float = 1,
    dropout: float | tuple[float, float] = 0,
    risk: Risk = "average",
    sizes: Iterable[int] | None = None,
) -> SampleSize:
    """Find the size at which sampling, a wrong decision and an impasse cost least together.

    The study is to end in `decide(posterior, threshold, loss)`. This is preposterior analysis (Longford, section 8.2).
    The prior, the sd, the loss and the costs may hold ranges, and the size is then the best against the worst of them.

    Args:
        model: A fit, or the `difference` of two, to price further data. Or an unfitted `Normal`, `Binomial` or
            `Poisson` with a prior. With two arms a `Normal` prior is on the difference, treated less control, and any
            other is on each arm; a pair of models, (treated, control), gives each arm its own.
        arms: 1, or 2 for a treated arm and a control.
        loss: What a wrong verdict costs, in the units of `cost`.
        cost: Of each unit recruited.
        threshold: The value that separates the two verdicts.
        fixed_cost: Of running the study at all.
        impasse_cost: Of ending with no verdict that holds across the ranges.
        ratio: The treated size over the control size.
        dropout: The share of recruits expected to give no data, or a pair, (treated, control). They are still paid for.
        risk: "average" over the results that the prior expects, or "worst", after the least helpful.
        sizes: The candidates for `n`. By default, every whole number; after a fit, 0 too.

    Returns:
        A `SampleSize`, with `n`, the parts of its cost and the value of its information.

    Raises:
        InputError: If there is neither a fit nor a proper prior, or `arms` does not suit the fit.

    Examples:
        >>> model = pre.Normal(pre.Prior(mean=1, n=4), sd=10)
        >>> plan = pre.sample_size(model, arms=1, loss=losses.Linear(over=1000, under=1000), cost=2)
        >>> plan.n, round(plan.total_cost, 1), round(plan.value_of_information)
        (41, 170.8, 1446)
        >>> pilot = pre.Normal(sd=10).from_summary(n=9, mean=2)
        >>> pre.sample_size(pilot, arms=1, loss=losses.Linear(over=500, under=500), cost=2).n
        28
    """
    layout, worst = Layout.of_each_arm(arms, ratio, dropout), checks.word("risk", risk, Risk) == "worst"
    decider = _decider(beliefs_of(model, two_arms=layout.two_arms), layout, threshold, checked_loss(loss), worst=worst)
    prices = [
        checks.positive.plausible("cost", cost),
        checks.non_negative.plausible("fixed_cost", fixed_cost),
        checks.non_negative.plausible("impasse_cost", impasse_cost),
    ]
    unit_cost, fixed, of_impasse = (float(ends(price)[1]) for price in prices)
    costs = Costs(decider, unit_cost, fixed, of_impasse, worst)
    candidates = None if sizes is None else _checked_sizes(sizes, may_be_zero=decider.plan.fit is not None)
    study = _best_study(costs, candidates)
    may_stop = decider.plan.fit is not None if candidates is None else candidates[0] == 0
    n = floats([costs.best(floats([0, study])) if may_stop else study])
    turns = decider.turns(floats(n[0])) if isinstance(decider, CutoffDecider) and n[0] else None
    return SampleSize(
        **decider.layout.figures(n[0], rounded_up(n[0] * decider.layout.ratio)),
        total_cost=costs.total(n).item(),
        sampling_cost=costs.sampling(n).item(),
        expected_loss=costs.loss(n).item(),
        probability_impasse=costs.impasse(n).item(),
        cutoffs=(None, None) if turns is None else _cutoffs(decider, turns, n),
        value_of_information=_value_of_information(decider, n),
        costs=costs,
        study=int(study),
        turns=turns,
        candidates=candidates,
        has_ranges=bool(decider.stakes.axes) or any(isinstance(price, Range) for price in prices),
        basis=decider.plan,
    )


def _best_study(costs: Costs, candidates: Array | None) -> float:
    if candidates is None:
        return cheapest(costs)
    return cheapest_of(costs, candidates[candidates > 0]) if candidates.any() else 0


def _decider(plan: Beliefs, layout: Layout, threshold: object, loss: Loss, *, worst: bool) -> Decider:
    line, parts = (plan.kind.margin if plan.separate else plan.kind.threshold).one("threshold", threshold), plan.parts
    decider: Decider
    if not plan.separate and not plan.is_normal:
        decider = CountDecider(plan, layout, line, loss)
    elif len(parts) == 1 and parts[0].df is None:
        decider = NormalDecider(plan, layout, line, loss)
    elif worst:
        raise InputError(
            'risk="worst" needs one arm of counts, or Normal with a known sd and one prior. Use "average".'
        )
    else:
        decider = TableDecider(plan, layout, line, loss)
    require_suited(Distribution(plan.priors.map(decider.belief), Subject(layout.subject(plan))), loss)
    return decider


def _checked_sizes(sizes: Any, *, may_be_zero: bool) -> Array:
    listed = checks.few("sizes", sizes, MOST_SIZES, "candidates, such as [40]")
    return np.unique((checks.count if may_be_zero else checks.positive_count)("sizes", listed))


def _cutoffs(decider: Decider, turns: Pair, n: Array) -> tuple[Any, Any]:
    if not isinstance(decider, CountDecider):
        return float(turns[0]), float(turns[1])
    low, high = int(np.floor(turns[0])), int(np.floor(turns[1])) + 1
    possible = np.all(high <= decider.study(decider.plan.priors.middle(), n).final_most)
    return low if low >= 0 else None, high if possible else None


def _value_of_information(decider: Decider, n: Array) -> float | None:
    if decider.stakes.axes:
        return None
    return max(decider.loss_now - decider.expected_loss(n, worst=False).item(), 0.0) if n[0] else 0.0
