"""One sample whose units came under observation late, or were each inspected once: a regression with no terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.core.arrays import Array, Index, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.data.censoring import with_censoring
from predecide.data.formulas.design import Design
from predecide.data.formulas.expressions import Factor
from predecide.data.formulas.formula import Formula
from predecide.data.formulas.records import Records
from predecide.data.observing import with_statuses
from predecide.data.rows import read_rows
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import censoring_of
from predecide.distributions.distribution import Distribution
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.models.fit import Fit, whole_if_possible
from predecide.models.model import Parametric
from predecide.models.regression.choosing import part_for
from predecide.models.regression.in_service import InService, own_failures
from predecide.models.regression.parts import require_roles
from predecide.models.regression.posteriors import Coefficients, Settings
from predecide.models.regression.structure import FamilyRegression

CONSTANT = Formula("values ~ 1", (Factor("values", "values"),), ((),))


def _each_group(records: Records) -> Settings:
    return Settings(np.ones((1, *records.n.shape)), floats(np.arange(records.n.size).reshape(records.n.shape)))


@dataclass(frozen=True, eq=False)
class WithoutTerms(FamilyRegression):
    def __post_init__(self) -> None:
        for name in ("value_noun", "total_size"):
            object.__setattr__(self, name, getattr(self.family, name))

    def observe(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> Sample[Records]:
        given = {role: source for role, source in columns.items() if source is not None}
        require_roles(self.parts[0], given)
        sources, roles = with_censoring({"values": values} | given, self.roles)
        rows, missing = read_rows(with_statuses(sources, roles, data), roles, data, by)
        return Sample.of(self.summarise(rows), rows, missing)

    def population(self, summary: Records) -> Population:
        return self.solution(summary).posterior.at(_each_group(summary))

    def row_laws(self, population: Population, groups: Index | None, size: Array) -> Law:
        return population.rows(groups, None)

    def fitted(self, sample: Sample[Records]) -> Fit:
        return FitWithoutTerms(self, sample)

    def describe(self) -> str:
        return f"{' or '.join(part.name for part in self.parts)}; default prior, worth next to no data"

    def describe_data(self, summary: Records) -> str:
        late = summary.totals(summary.columns.get("entry", floats(0)) > 0).sum()
        return super().describe_data(summary) + (f"; {late:,.0f} came under observation late" if late else "")


class FitWithoutTerms(InService):
    model: WithoutTerms

    @property
    def model_name(self) -> str:
        return self.model.solution(self.sample.summary).heaviest.name

    @property
    def censoring(self) -> dict[str, Any]:
        """How many units are "exact", still "running", "below" a limit, and "within" two limits."""
        return {kind: whole_if_possible(count) for kind, count in censoring_of(self._summary.responses).items()}

    @property
    def warnings(self) -> Mapping[str, str]:
        return {}

    def _new_rows(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> Any:
        if columns.get("entry") is not None:
            raise InputError('New rows with entry= can be judged only by a regression: use the formula "age ~ 1".')
        return super()._new_rows(values, data, by, columns)

    def _at_rows(self) -> tuple[Coefficients, Settings]:
        return self.model.solution(self._summary).posterior, _each_group(self._summary)

    def predict_failures(
        self, within: ArrayLike, ages: ArrayLike | None = None, *, counts: ArrayLike | None = None
    ) -> Distribution:
        """The distribution of how many units in service fail in the next `within`: by default, of its own."""
        if ages is None and counts is None:
            return own_failures(self, self._at_rows()[0], within)
        return super().predict_failures(within, ages, counts=counts)

    @ignore_float_errors
    def chart(self) -> Any:
        """The next value. Units that entered late are no fair sample to draw beside it."""
        return self.predict().chart()


@ignore_float_errors
def fit_with_entry(families: Sequence[Any], values: Any, *, data: Any = None, by: Any = None, **columns: Any) -> Fit:
    model = without_terms(*families)
    return model.fitted(
        model.observe(values, data, by, {role: each for role, each in columns.items() if each is not False})
    )


def inspected_once(family: Parametric, sample: Sample[Any]) -> Fit | None:
    """For rows that each have one limit, which leave the default prior on the spread improper. None if there is no
    need, or no hope: the spread shows only if some unit failed before another was seen running, at different ages."""
    rows = sample.summary
    ages = np.where(rows.kinds["below"], rows.high, rows.low)
    is_told = (rows.smallest(rows.high) < rows.largest(rows.low)) & (rows.smallest(ages) < rows.largest(ages))
    is_plain = getattr(family, "prior", None) is None and not family.variants().axes
    if not (is_plain and len(family.links) > 1 and is_told.any() and sample.batches):
        return None
    model = without_terms(family)
    records = Sample.of_batches(model.summarise, sample.rows_by_batch, sample.missing)
    return model.fitted(replace(sample, summary=records.summary))


def without_terms(*families: Parametric) -> WithoutTerms:
    """The model of one sample that takes `entry`, and needs no exact failure. Several families are averaged."""
    if any(getattr(each, "prior", None) is not None or each.variants().axes for each in families):
        raise InputError("With entry= the model takes no prior and no range. Leave them out, or give one number.")
    return WithoutTerms(
        Design(Formula(CONSTANT.text, (), CONSTANT.terms)),
        CONSTANT.responses[0],
        tuple(part_for(each, CONSTANT) for each in families),
    )
