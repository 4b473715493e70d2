"""One response that depends linearly on other columns."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, cast

from predecide.core.arrays import Mask, ignore_float_errors, with_fields
from predecide.core.errors import InputError, unknown_name
from predecide.core.ranged import Ranged, fixed
from predecide.core.spans import OPEN
from predecide.data.formulas.design import Design
from predecide.data.formulas.design_samples import design_sample
from predecide.data.formulas.formula import Formula
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.summaries.scatter import Scatter
from predecide.inference.population import Population
from predecide.models.linear.bounded import Bounded, checked_bounds, ends_in_words
from predecide.models.linear.observations import problems_of, solved
from predecide.models.linear.regression_fit import BoundedFit, RegressionFit
from predecide.models.linear.regression_population import BoundedPopulation, RegressionPopulation
from predecide.models.model import Model
from predecide.present import words

if TYPE_CHECKING:
    from predecide.inference.leave_out.base import LeftOut
    from predecide.inference.leave_out.cases import Cases


@dataclass(frozen=True)
class Regression(Model[Scatter]):
    """A normal response whose mean is linear in the terms of a formula, under the prior 1/σ².

    Every interval is also the exact frequentist one. Text, boolean and categorical columns become indicators against
    their first sorted level. A formula may use `+`, `-`, `:`, `*`, `/`, `C()`, `poly()`, and arithmetic inside `I()`,
    `log()`, `sqrt()` and the like. It is never executed.

    Args:
        formula: Such as "y ~ x + g".
        bounds: For one or two coefficients, the (low, high) that each is known to lie in; None leaves an end open.
            Such a fit has no `by=`, `at` or `predict_joint`, and its intervals are Bayesian only.

    Examples:
        >>> table = {"dose": [1, 2, 3, 4, 5, 6], "effect": [2.9, 5.2, 6.8, 9.1, 11.2, 12.8]}
        >>> fit = pre.Regression("effect ~ dose").fit(table)
        >>> [round(end, 2) for end in fit.predict({"dose": 7}).interval(0.95)]
        [14.18, 15.78]
    """

    formula: str
    _: KW_ONLY
    bounds: Mapping[str, tuple[float | None, float | None]] | None = field(default=None, hash=False)
    learnt: Design | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if len(Formula.parse(self.formula).responses) > 1:
            raise InputError("Regression takes one response. For several, use MultivariateRegression.")
        if self.bounds is not None:
            object.__setattr__(self, "bounds", checked_bounds(self.bounds))

    @ignore_float_errors
    def fit(self, data: Any, *, by: Any = None) -> RegressionFit:  # type: ignore[override]
        """Fit to a data frame, a dict of columns or a file. Rows with a blank are left out and counted.

        `by` names the column, or list of columns, whose groups each get a regression of their own.
        """
        return self.with_design(*design_sample(Formula.parse(self.formula), data, by))

    def with_design(self, design: Design, sample: Sample[Scatter]) -> RegressionFit:
        """The fit to a summary of the design's columns and the response."""
        return with_fields(self, learnt=design).fitted(sample)

    def fitted(self, sample: Sample[Scatter]) -> RegressionFit:
        if not self.bounds:
            return RegressionFit(self, sample)
        if sample.groups is not None:
            raise InputError("A regression with bounds takes no by=. Fit each group by itself.")
        for name in self.bounds.keys() - set(self.design.names):
            raise unknown_name("coefficient", name, self.design.names)
        # It has the same methods, but must not pass for a least-squares fit with the checks.
        return cast(RegressionFit, BoundedFit(self, sample))

    @property
    def design(self) -> Design:
        assert self.learnt is not None, "only the model of a fit has a design"
        return self.learnt

    def variants(self) -> Ranged[Model[Scatter]]:
        return fixed(self)

    def summarise(self, rows: Rows) -> Scatter:
        return Scatter.of_rows(self.design.matrix(rows, responses=True))

    def problems(self, summary: Scatter) -> Mapping[str, Mask]:
        return problems_of(self.design, summary)

    def population(self, summary: Scatter) -> Population:
        solution, names = solved(self.design, summary), self.design.names
        if not self.bounds:
            return RegressionPopulation(solution, names)
        places = {names.index(name): ends for name, ends in checked_bounds(self.bounds).items()}
        return BoundedPopulation(solution, names, Bounded(solution, places))

    def left_out(self, fit: Any, cases: "Cases") -> "LeftOut":
        from predecide.models.linear.left_out import LinearLeftOut

        if self.bounds:
            raise InputError("The checks cannot leave rows out of a bounded Regression. Check it without the bounds.")
        return LinearLeftOut(fit, cases)

    def describe(self) -> str:
        bounds = checked_bounds(self.bounds or {})
        known = " and ".join(f"of {name} {ends_in_words(*ends)}" for name, ends in bounds.items() if ends != OPEN)
        prior = f"flat prior, with the coefficient {known}" if known else "default prior, worth no data"
        return f"Regression {self.formula.strip()}; {prior}"

    def describe_data(self, summary: Scatter) -> str:
        return words.counted(summary.n.sum(), "row")
