"""One response that depends linearly on other columns."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, cast

from predecide.core.arrays import Mask, quietly, with_fields
from predecide.core.errors import InputError, unknown_name
from predecide.core.ranged import Ranged, fixed
from predecide.core.spans import OPEN
from predecide.data.formulas.design import Design
from predecide.data.formulas.design_samples import design_sample
from predecide.data.formulas.formula import Formula
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.summaries.scatter import Scatter
from predecide.models.linear.bounded import Bounded, checked_bounds, ends_in_words
from predecide.models.linear.observations import problems_of, solved
from predecide.models.linear.regression_fit import BoundedFit, RegressionFit
from predecide.models.linear.regression_posterior import BoundedPosterior, RegressionPosterior
from predecide.models.model import Model
from predecide.models.posterior import Posterior
from predecide.present import words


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

    @quietly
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

    def problems(self, seen: Scatter) -> Mapping[str, Mask]:
        return problems_of(self.design, seen)

    def posterior(self, seen: Scatter) -> Posterior:
        solution, names = solved(self.design, seen), self.design.names
        if not self.bounds:
            return RegressionPosterior(solution, names)
        places = {names.index(name): ends for name, ends in checked_bounds(self.bounds).items()}
        return BoundedPosterior(solution, names, Bounded(solution, places))

    def describe(self) -> str:
        bounds = checked_bounds(self.bounds or {})
        known = " and ".join(f"of {name} {ends_in_words(*ends)}" for name, ends in bounds.items() if ends != OPEN)
        prior = f"flat prior, with the coefficient {known}" if known else "default prior, worth no data"
        return f"Regression {self.formula.strip()}; {prior}"

    def describe_data(self, seen: Scatter) -> str:
        return words.counted(seen.n.sum(), "row")
