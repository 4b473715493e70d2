"""One response that depends linearly on other columns."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

from predecide.core.arrays import Mask, ignore_float_errors, with_fields
from predecide.core.errors import InputError, unknown_name
from predecide.core.ranged import Ranged, fixed
from predecide.core.spans import OPEN
from predecide.data.formulas.design import Design
from predecide.data.formulas.design_samples import design_sample, scatter_of
from predecide.data.formulas.formula import Formula
from predecide.data.formulas.records import are_columns
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.summaries.scatter import Scatter
from predecide.inference.population import Population
from predecide.models.families.normal import Normal
from predecide.models.linear.bounded import Bounded, checked_bounds, ends_in_words
from predecide.models.linear.least_squares import rank_problems
from predecide.models.linear.observations import problems_of, solved
from predecide.models.linear.regression_fit import BoundedFit, RegressionFit
from predecide.models.linear.regression_population import BoundedPopulation, RegressionPopulation
from predecide.models.model import Model, Parametric
from predecide.models.pooled.grouping import GroupedFormula, has_groups
from predecide.models.regression.choosing import as_records, fit_in_family, fit_weighted, part_for
from predecide.models.regression.objections import are_outcomes, has_words, objection_to
from predecide.models.regression.parts import Part
from predecide.present import words

if TYPE_CHECKING:
    from predecide.inference.leave_out.base import LeftOut
    from predecide.inference.leave_out.cases import Cases


@dataclass(frozen=True)
class Regression(Model[Scatter]):
    """A response that depends on the terms of a formula, in any family.

    With normal errors the prior is 1/σ², and every interval is also the exact frequentist one. In other families the
    formula gives the log odds, the log rate or the log scale, each slope has a weak Student t prior, and answers
    average over the posterior, which is found by Newton's method and importance sampling on fixed nodes.

    Text, boolean and categorical columns become indicators against their first level, and a date is a number of days.
    A formula may use `+`, `-`, `:`, `*`, `/`, `C()`, `poly()`, and arithmetic inside `I()`, `log()`, `sqrt()` and the
    like. It is never executed. `log(y)` and `sqrt(y)` on the left predict y. `+ (1 | g)` gives each group of g an
    effect of its own, and `fit` then takes `between_sd`.

    Args:
        formula: Such as "y ~ x + g".
        family: A model without a prior, such as `Binomial()`, or `Auto()` for an average of those that suit the
            response. By default it is `Normal()` unless the data clearly speak against that, and then `Auto()`.
        bounds: For one or two coefficients of a normal regression, the (low, high) that each is known to lie in; None
            leaves an end open. Such a fit has no `by=`, `at` or `predict_joint`, and its intervals are Bayesian only.

    Examples:
        >>> table = {"dose": [1, 2, 3, 4, 5, 6], "effect": [2.9, 5.2, 6.8, 9.1, 11.2, 12.8]}
        >>> fit = pre.Regression("effect ~ dose").fit(table)
        >>> [round(end, 2) for end in fit.predict({"dose": 7}).interval(0.95)]
        [14.18, 15.78]
        >>> trial = {"dose": [1, 2, 3, 4], "cured": [2, 6, 13, 18], "treated": [20, 20, 20, 20]}
        >>> fit = pre.Regression("cured ~ dose", family=pre.Binomial()).fit(trial, trials="treated")
        >>> round(fit.at({"dose": 3}).posterior("rate").mean(), 2)
        0.66
    """

    formula: str
    _: KW_ONLY
    family: Any = None
    bounds: Mapping[str, tuple[float | None, float | None]] | None = field(default=None, hash=False)
    learnt: Design | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        is_grouped = has_groups(self.formula)
        if len((GroupedFormula.parse(self.formula).fixed if is_grouped else Formula.parse(self.formula)).responses) > 1:
            raise InputError("Regression takes one response. For several, use MultivariateRegression.")
        if is_grouped:
            if self.bounds:
                raise InputError("A formula with (1 | group) takes no bounds. Leave them out.")
            return
        if self.bounds is not None:
            object.__setattr__(self, "bounds", checked_bounds(self.bounds))
        is_normal = len(self.part.links) == 2 and self._is_plain
        if self.bounds and not is_normal:
            raise InputError("bounds need normal errors with an unknown sd. Leave out family, or the bounds.")

    @property
    def _is_auto(self) -> bool:
        if self.family is None or isinstance(self.family, Parametric):
            return False
        from predecide.models.choosing.auto import Auto

        return isinstance(self.family, Auto)

    @cached_property
    def part(self) -> Part:
        """The family that was named, or else the normal, on the scale of the response."""
        return part_for(Normal() if self.family is None or self._is_auto else self.family, Formula.parse(self.formula))

    @property
    def _is_plain(self) -> bool:
        """Whether the left of the formula is normal, so that a summary of fixed size will do."""
        written = Formula.parse(self.formula).responses[0].link or "identity"
        return not self._is_auto and bool(self.part.model.normal_on) and self.part.link == written

    @ignore_float_errors
    def fit(self, data: Any, *, by: Any = None, **columns: Any) -> Any:  # type: ignore[override]
        """Fit to a data frame, a dict of columns or a file. Rows with a blank are left out and counted.

        With normal errors this is the linear regression of Geisser, section 3.11.

        Args:
            data: The table.
            by: The column, or list of columns, whose groups each get a regression of their own.
            **columns: The names of the columns that the family's own `fit` takes, such as `trials`, `exposure`,
                `failed` or `counts`; of `entry`, the age at which a unit came under observation; and of `variance`,
                each row's variance up to a common factor.

        Returns:
            A `FormulaFit`, or with `(1 | g)` in the formula a `MixedFit`.

        Raises:
            InputError: If a term is constant or collinear, or the posterior cannot be worked out accurately.
        """
        if has_groups(self.formula):
            from predecide.models.pooled.formulas import fit_mixed

            return fit_mixed(self.formula, self.family, data, by, columns)
        formula, columns = Formula.parse(self.formula), are_columns(columns)
        general = partial(fit_in_family, formula, None if self._is_auto else self.family, data, by, columns)
        if self.bounds:
            if columns:
                raise InputError(f"A regression with bounds takes no {next(iter(columns))}=. Leave out the bounds.")
            return self.with_design(*design_sample(formula, data, by))
        if self.family is None and columns and columns.keys() <= {"variance", "counts"}:
            return fit_weighted(formula, data, by, columns)
        if columns or not self._is_plain:
            return general()
        try:
            design, sample = design_sample(formula, data, by)
        except InputError:
            if not has_words(formula, data):
                raise
            return general()
        if self.family is None and are_outcomes(design, sample):
            return general()
        fit = self.with_design(design, sample)
        if self.family is not None or not (reason := objection_to(fit, data, by)):
            return fit
        try:
            return general(reason)
        except InputError as error:
            advice = "To assume normal errors with one sd all the same, give family=pre.Normal() (--model normal)."
            raise InputError(f"{error} Another family was tried because {reason}. {advice}") from None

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
        return scatter_of(self.design, rows)

    def problems(self, summary: Scatter) -> Mapping[str, Mask]:
        if len(self.part.links) > 1:
            return problems_of(self.design, summary)
        return rank_problems(summary, self.design.names, intercept=self.design.formula.intercept)

    def population(self, summary: Scatter) -> Population:
        sd, names = getattr(self.part.model, "sd", None), self.design.names
        solution = replace(solved(self.design, summary), sd=None if sd is None else sd + 0 * summary.n)
        if not self.bounds:
            return RegressionPopulation(solution, names, self.part)
        places = {names.index(name): ends for name, ends in checked_bounds(self.bounds).items()}
        return BoundedPopulation(solution, names, self.part, Bounded(solution, places))

    def left_out(self, fit: Any, cases: "Cases") -> "LeftOut":
        from predecide.models.linear.left_out import LinearLeftOut

        if self.bounds:
            raise InputError("The checks cannot leave rows out of a bounded Regression. Check it without the bounds.")
        return LinearLeftOut(fit, cases) if len(self.part.links) > 1 else as_records(fit)._left_out("This")

    def describe(self) -> str:
        bounds = checked_bounds(self.bounds or {})
        known = " and ".join(f"of {name} {ends_in_words(*ends)}" for name, ends in bounds.items() if ends != OPEN)
        prior = f"flat prior, with the coefficient {known}" if known else "default prior, worth no data"
        sd = getattr(self.part.model, "sd", None)
        return f"Regression {self.formula.strip()}{'' if sd is None else f' with known sd {words.stated(sd)}'}; {prior}"

    def describe_data(self, summary: Scatter) -> str:
        return words.counted(summary.n.sum(), "row")
