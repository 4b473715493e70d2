"""The fit of a regression in any family."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn

from predecide.core.arrays import Array, ignore_float_errors
from predecide.core.errors import InputError
from predecide.data.formulas.expressions import Factor
from predecide.data.formulas.records import Records, Source, are_columns, inputs_of, with_inputs
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import censoring_of
from predecide.models.fit import Fit, whole_if_possible
from predecide.models.linear.least_squares import LeastSquares
from predecide.models.regression.diagnostics import warnings_of
from predecide.models.regression.formula_fit import FormulaFit
from predecide.models.regression.in_service import own_failures
from predecide.models.regression.parts import Part, require_roles
from predecide.models.regression.pictures import family_chart
from predecide.models.regression.posteriors import Settings
from predecide.models.regression.reading import Reading
from predecide.models.regression.structure import FamilyRegression, Solution
from predecide.present.charts import Chart

MARKS = ("censored", "failed", "below_limit", "upper")  # different ways to say one thing


class WithTerms(FamilyRegression):
    def fitted(self, sample: Sample[Records]) -> Fit:
        return FamilyFit(self, sample)


class FamilyFit(FormulaFit):
    """A regression in a family other than the plain normal, or an average of several."""

    model: FamilyRegression

    @property
    def _solution(self) -> Solution:
        return self.model.solution(self.sample.summary)

    @property
    def _response(self) -> Factor:
        return self.model.response

    @property
    def _part(self) -> Part:
        return self._solution.heaviest

    @property
    def _columns(self) -> Mapping[str, Any]:
        return self.model.columns

    @property
    def _has_ages(self) -> bool:
        return "failed" in self.model.roles

    @property
    def model_name(self) -> str:
        solved = "_solutions" in vars(self.sample.summary)
        return f"{type((self._part if solved else self.model.parts[0]).model).__name__} regression"

    @property
    def variable(self) -> str | None:
        return self.response

    @property
    def censoring(self) -> dict[str, Any]:
        """How many units are "exact", still "running", "below" a limit, and "within" two limits."""
        return {kind: whole_if_possible(count) for kind, count in censoring_of(self._summary.responses).items()}

    @cached_property
    def _geometry(self) -> LeastSquares:
        layout = self._solution.layout
        scatter = layout.scatter(layout.records["count"], layout.records["count"])
        return LeastSquares.of(scatter, len(self.design.names), intercept=self.design.formula.intercept)

    @ignore_float_errors
    def _leverages(self, rows: Settings) -> Array:
        return self._geometry.at(rows.matrix, rows.codes if self.grouping else None)[1].reshape(rows.shape)

    @cached_property
    def _greatest_leverage(self) -> float:
        return float(self._geometry.at(self._solution.layout.matrix())[1].max())

    @cached_property
    @ignore_float_errors
    def warnings(self) -> Mapping[str, str]:
        """Of the kinds "no events", "separation", "dispersion" and "left out", each with what to do."""
        return warnings_of(self, self._solution)

    def typical_size(self) -> None:
        return None

    def facts(self) -> Mapping[str, str]:
        return {**super().facts(), "Model": self.model.describe_solution(self._solution)}

    def __getitem__(self, key: Any) -> Fit:
        return self._like(self.model, self.sample.group(key))

    def _like(self, model: FamilyRegression, sample: Sample[Any]) -> Fit:
        fit = model.fitted(sample)
        fit.choice = self.choice
        return fit

    @ignore_float_errors
    def update(self, data: Any, *, by: Any = None, **columns: Any) -> Fit:  # type: ignore[override]
        """A new fit that also knows these rows. Their columns have the names that `fit` was given, unless said.

        Returns:
            A fit of the same kind. This one is unchanged.
        """
        old, given = self.model, are_columns(columns)
        require_roles(old.parts[0], given)
        kept = {role: each for role, each in old.columns.items() if not (role in MARKS and given.keys() & MARKS)}
        columns, by = kept | given, self.grouping.columns if by is None and self.grouping else by
        if ("variance" in columns) != ("variance" in old.columns):
            raise InputError("The rows that were fitted had no variance=. Fit all the data at once.")
        reading = Reading(Source.of(old.design.formula, old.response, data, by, columns), old.design, old.roles)
        design = reading.design
        model = replace(old, design=design, columns=columns)
        earlier = self.sample
        if design is not old.design:
            batches = (
                with_inputs(each, design.recoded(inputs_of(each), old.design.levels).columns)
                for each in earlier.require_rows("update")
            )
            earlier = Sample.of_batches(model.summarise, batches, earlier.missing)
        return self._like(model, earlier.plus(reading.sample_for(model)))

    def predict_joint(self, new: Any) -> NoReturn:
        raise InputError(
            f"A joint region needs normal errors with one sd, and this is a {self.model_name}. Fit with "
            "family=pre.Normal(), or set two rows against each other with difference(fit.at(a), fit.at(b))."
        )

    def predict_failures(self, within: Any) -> Any:
        """The distribution of how many of the fit's own running units fail in the next `within`.

        Returns:
            A `Distribution` of a count.
        """
        return own_failures(self, self._coefficients, within)

    def _headline(self) -> str:
        spreads = " ".join(map(self._in_words, self._spread_names()))
        return f"{spreads} The coefficients of {self._part.meaning} of {self.response}, with 95% intervals:".strip()

    @ignore_float_errors
    def chart(self) -> Chart:
        """The data against the predictor, with the fit; or with several predictors, against the fitted value."""
        return family_chart(self, self._solution)
