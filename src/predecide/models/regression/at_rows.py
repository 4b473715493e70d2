"""A regression at given values of its predictors, where it is a population like any other."""

import contextlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import methodcaller
from typing import Any, NamedTuple, NoReturn

import numpy as np

from predecide.core.arrays import Array, Index, Mask, ignore_float_errors
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups
from predecide.core.ranged import Ranged, fixed
from predecide.data.columns import Column
from predecide.data.formulas.design import Design
from predecide.data.formulas.expressions import Factor
from predecide.data.rows import Role, read_column
from predecide.data.sample import Sample
from predecide.data.tables import column_names, columns_of
from predecide.distributions.distribution import Distribution
from predecide.inference.population import Population
from predecide.models.fit import Fit, whole_if_possible
from predecide.models.model import Model, Parametric
from predecide.models.regression.additive import Tapered
from predecide.models.regression.in_service import InService
from predecide.models.regression.parts import Part
from predecide.models.regression.posteriors import Coefficients, Settings, refuse_data
from predecide.present.charts import Chart

MOST_LABELS = 3  # columns of the new rows that are shown though the formula does not use them


@dataclass(frozen=True, eq=False)
class NewRowGroups(Groups):
    """New rows. Their keys are their places, and results show their own labels and settings instead."""

    table: Mapping[str, Column] = field(default_factory=dict)

    @classmethod
    def of(cls, new: Any, used: Mapping[str, Column], size: int, response: str) -> "NewRowGroups":
        labels: dict[str, Column] = {}
        others = [name for name in column_names(new) if name not in used and name != response]
        for name in others[:MOST_LABELS] if isinstance(new, Mapping) else ():
            with contextlib.suppress(InputError):  # a dict may hold anything
                labels |= columns_of(new, [name])
        if others and not isinstance(new, Mapping):
            with contextlib.suppress(InputError):
                labels = columns_of(new, others[:MOST_LABELS])
        return cls(
            ("row",), range(size), {name: each for name, each in labels.items() if len(each) == size} | dict(used)
        )

    @cached_property
    def _shown(self) -> dict[str, list[Any]]:
        shown = {}
        for name, column in self.table.items():
            with contextlib.suppress(InputError):  # a column of lists is no label
                codes, keys = column.labels()
                shown[str(name)] = list(map(keys.__getitem__, codes.tolist()))
        return shown

    def by_column(self) -> dict[str, list[Any]]:
        return self._shown or super().by_column()

    @property
    def labels(self) -> list[Any]:
        columns = list(self.by_column().values())
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


class PlacedRows(NamedTuple):
    """New rows, each in one of a fit's groups. A single row that names none is repeated for each."""

    table: Mapping[str, Column]
    entries: Index | slice  # of the table
    matrix: Array
    codes: Index
    groups: Groups | None  # of the answers

    @classmethod
    def of(cls, design: Design, new: Any, by: Groups | None, also: Sequence[str]) -> "PlacedRows":
        """`also` names further columns, which are read if they are there."""
        table, single = design.new_table(new, by, also)
        matrix, _, codes = design.read_new(table, by)
        if by and codes is None:
            if not single:
                raise InputError(f"The new rows must name their groups: add {listed(by.columns)}.")
            entries = np.zeros(len(by), dtype=np.intp)
            return cls(table, entries, matrix[entries], np.arange(len(by)), by)
        groups = None if single else NewRowGroups.of(new, table, len(matrix), design.formula.responses[0].columns[0])
        return cls(table, slice(None), matrix, np.zeros(len(matrix), np.intp) if codes is None else codes, groups)

    def column(self, name: str, role: Role) -> Array:
        """One of those further columns, for each row. It may have no blank."""
        values = read_column(self.table[name], role)
        if (blank := np.isnan(values)).any():
            raise self.table[name].origin.fault(blank, "it is blank", "Fill it in, or remove the row.")
        return values[self.entries]


class RegressedFit(Fit):
    """What a fit at rows needs of its regression."""

    has_predictors = True

    @property
    def design(self) -> Design:
        design: Design = self.model.design  # type: ignore[attr-defined]
        return design

    @property
    @abstractmethod
    def _response(self) -> Factor:
        """What is predicted."""

    @property
    def response(self) -> str:
        return self._response.name

    @property
    @abstractmethod
    def _part(self) -> Part:
        """The family, or the heaviest of them."""

    @property
    def _columns(self) -> Mapping[str, Any]:
        """Those that `fit` was given, by role."""
        return {}

    @property
    def _has_ages(self) -> bool:
        """Whether its values may be lifetimes."""
        return False

    @property
    def _coefficients(self) -> Coefficients:
        found = self._populations.middle()
        assert isinstance(found, Coefficients)
        return found

    @abstractmethod
    def _leverages(self, rows: Settings) -> Array:
        """How far each row lies from the terms that were fitted."""

    @property
    @abstractmethod
    def _greatest_leverage(self) -> float:
        """Among the rows that were fitted."""


@dataclass(frozen=True, eq=False)
class AtRows(Model[Settings]):
    """Its summary is the rows' settings, so that one of them can be taken out, or set against another fit."""

    regression: RegressedFit

    def __post_init__(self) -> None:
        for name in ("is_counted", "total_size", "value_noun"):
            object.__setattr__(self, name, getattr(self.family, name))

    @property
    def family(self) -> Parametric:
        return self.regression._part.model

    def variants(self) -> Ranged[Model[Settings]]:
        return fixed(self)

    def observe(self, *_: Any, **__: Any) -> NoReturn:
        refuse_data()

    def summarise(self, rows: Any) -> NoReturn:
        refuse_data()

    def problems(self, summary: Settings) -> Mapping[str, Mask]:
        found = self.regression.problems.items()
        return {reason: mask.take(summary.codes).reshape(summary.shape) for reason, mask in found if mask.any()}

    def population(self, summary: Settings) -> Population:
        return self.regression._coefficients.at(summary)

    def describe(self) -> str:
        return self.regression.facts()["Model"]

    def describe_data(self, summary: Settings) -> str:
        return self.regression.facts()["Data"]

    def describe_next(self, m: str) -> str:
        return self.family.describe_next(m) if self.is_counted else f"the next {m} values of {self.regression.response}"

    def describe_span(self, m: str) -> str:
        return self.family.describe_span(m) if self.is_counted else self.describe_next(m)

    def fitted(self, sample: Sample[Settings]) -> "FitAtRows":
        return (LivesAtRows if self.regression._has_ages else FitAtRows)(self, sample)


class FitAtRows(Fit):
    """What `at` gives: a fit of the regression's family for each new row."""

    model: AtRows

    @ignore_float_errors
    def __init__(self, model: AtRows, sample: Sample[Settings]) -> None:
        super().__init__(model, sample)
        self.choice = model.regression.choice and model.regression.choice._replace(second=None)
        self._populations.middle()  # so that rows which cannot be answered for fail here

    def data_charts(self) -> list[Chart]:
        return [self.model.regression.chart()]

    @property
    def model_name(self) -> str:
        return self.model.regression.model_name

    @property
    def n(self) -> Any:
        """The number of plain values that the line is worth at each row: one over its leverage."""
        return whole_if_possible(1 / self.model.regression._leverages(self._summary))

    def predict(self) -> Distribution:
        return self._ask(f"the next value of {self.model.regression.response}", methodcaller("predictive"))

    def typical_size(self) -> Array | None:
        sizes: Array | None = self._summary.sizes
        return sizes

    def facts(self) -> Mapping[str, str]:
        return self.model.regression.facts()

    @cached_property
    @ignore_float_errors
    def warnings(self) -> Mapping[str, str]:
        regression = self.model.regression
        if regression.grouping or not regression.sample.batches:
            return regression.warnings
        beyond = np.count_nonzero(regression._leverages(self._summary) > regression._greatest_leverage * (1 + 1e-6))
        which = f"{beyond:,} of the new rows {'lies' if beyond == 1 else 'lie'}" if self.grouping else "This point lies"
        text = f"{which} farther out than any row fitted, where the model may not hold."
        if any(own.part.relink is Tapered for own, _ in regression._coefficients.families_at(self._summary)):
            text += " Past twice the greatest seen, a mean or an sd is taken to grow in step, not exponentially."
        return {**regression.warnings, **({"extrapolation": text} if beyond else {})}


class LivesAtRows(InService, FitAtRows):
    """A regression of lifetimes at new rows."""

    @property
    def censoring(self) -> dict[str, Any]:
        """Of the data that were fitted."""
        return self.model.regression.censoring  # type: ignore[attr-defined, no-any-return]
