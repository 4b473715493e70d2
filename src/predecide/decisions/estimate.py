"""The one number to use for an uncertain quantity."""

from dataclasses import dataclass, field, replace

import numpy as np

from predecide.core.arrays import Array, ignore_float_errors
from predecide.core.errors import InputError
from predecide.core.ranged import ranged
from predecide.core.ranges import Figure, Range
from predecide.decisions.loss import Loss
from predecide.decisions.losses import Linear, TwoSided
from predecide.decisions.stakes import finite_basis, loss_for, price_columns, require_suited
from predecide.distributions.distribution import Distribution
from predecide.distributions.given import as_distribution
from predecide.distributions.law import Law
from predecide.numerics.box import as_figure, extremes
from predecide.present import words
from predecide.present.charts import Chart, Mark, Ranked
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table, span_over
from predecide.present.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Result):
    """The estimate that costs least.

    Attributes:
        value: The estimate. Under ranges, the least and greatest best estimate.
        expected_loss: What its error is expected to cost.
    """

    value: Figure
    expected_loss: Figure
    distribution: Distribution = field(metadata=NOT_EXPORTED)
    loss: Loss = field(metadata=NOT_EXPORTED)

    def report(self) -> Report:
        name, width = self.distribution.subject.name, self.distribution.width()
        costs = [
            f"An estimate that is too {way} costs {self.loss.in_words(over=over, gap='of error')}."
            for way, over in (("high", True), ("low", False))
        ]
        if self.distribution.shape:
            columns = {"estimate": Cells(self.value, context=[width]), "expected cost": Cells(self.expected_loss)}
            table = Table(
                price_columns(self.loss, ["cost if too high", "cost if too low"]) | columns, self.basis.grouping
            )
            gist = f"The best estimate of {name} {span_over(self.basis.grouping, self.value, width)}."
            return Report(
                [f"The estimates of {name} that cost least:"], [table], costs, basis=self.basis, headline=gist
            )
        scope = ", depending on where in your ranges the truth lies" if isinstance(self.value, Range) else ""
        answer = [
            f"Use {words.number(self.value, float(width))} for {name}{scope}.",
            f"That has the least expected cost: {words.number(self.expected_loss)}.",
        ]
        facts = {"Belief": f"{words.sentence(name)} is about {self.distribution.summary()}"}
        return Report(answer, notes=costs, facts=facts, basis=self.basis)

    def chart(self) -> Chart:
        chart = self.distribution.chart(Mark("the estimate that costs least", x=self.value))
        if isinstance(chart, Ranked):
            return replace(chart, title="The estimate that costs least, and a 95% interval", value=self.value, marks=())
        return chart


@ignore_float_errors
def estimate(distribution: object, loss: Loss) -> Estimate:
    """Find the estimate with the least expected loss.

    The expectation is over the distribution given (Longford, sections 2.1 to 2.4).

    Args:
        distribution: From a fit, from SciPy, or `Draws`.
        loss: `over` prices an estimate that is too high and `under` one that is too low. They may differ by group:
            a list in the order of the groups, or a dict or series by key.

    Returns:
        An `Estimate`: the Bayes estimate under this loss, and its expected loss.

    Raises:
        InputError: If costs do not pair off with the groups, or no estimate has a least, finite expected loss.

    Examples:
        >>> demand = pre.Poisson().from_summary(events=172, exposure=20).predict_total(3)
        >>> pre.estimate(demand, losses.Linear(over=1, under=9)).value
        33.0
    """
    distribution = as_distribution(distribution)
    loss = loss_for(distribution, loss)
    require_suited(distribution, loss)
    # The least expected loss is a measure of spread, which need not move one way with a prior mean.
    laws = distribution.laws.unordered().remembering()
    box = laws.join(ranged(loss) if isinstance(loss, TwoSided) else ranged(loss).unordered())

    def figures(stake: tuple[Law, Loss]) -> list[Array]:
        law, settled_loss = stake
        value = settled_loss.best(law)
        found = np.isfinite(value)
        cost = settled_loss.expected(law, np.where(found, value, law.rough_location_scale()[0]))
        if np.any(~found & np.isfinite(cost)):
            raise InputError("No estimate is best under this loss: its expected value goes on falling to one side.")
        return [value, cost]

    is_quantile = isinstance(loss, Linear) and not loss.relative  # it exists even where the mean does not
    if box.axes and not is_quantile:  # refuse an infinite loss before the search
        finite_basis(distribution, np.isfinite(figures(box.middle())[1]), type(loss).__name__)
    value, cost = extremes(box, figures)
    basis = finite_basis(distribution, np.isfinite(value[1] if is_quantile else cost[1]), type(loss).__name__)
    best, least = (as_figure(pair, basis.usable, is_range=bool(box.axes)) for pair in (value, cost))
    return Estimate(value=best, expected_loss=least, distribution=distribution, loss=loss, basis=basis)
