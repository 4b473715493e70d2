"""What every fitted regression of one response answers, whatever its family."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from operator import methodcaller
from typing import Any

import numpy as np

from predecide.core import checks
from predecide.core.arrays import floats, ignore_float_errors, unwrapped
from predecide.core.errors import InputError
from predecide.data.formulas.records import VARIANCE, are_columns, inputs_of, table_for, with_inputs
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.counted import exposure_of
from predecide.data.tables import column_names
from predecide.distributions.distribution import Distribution
from predecide.distributions.law import Law
from predecide.distributions.remaining import Remaining
from predecide.inference.family import Observed
from predecide.inference.row_forecasts import RowForecasts
from predecide.models.fit import Fit
from predecide.models.new_rows import groups_in_fit, read_new_rows
from predecide.models.regression.at_rows import AtRows, PlacedRows, RegressedFit
from predecide.models.regression.parts import roles_of
from predecide.models.regression.posteriors import Settings
from predecide.models.regression.term_table import table_of_terms
from predecide.present import words
from predecide.present.report import Cells, Report, Table

SIZES = {"trials": Role(checks.positive_count), "exposure": Role(checks.positive)}


class FormulaFit(RegressedFit):
    """A fitted regression. `posterior` takes the name of a coefficient or of a spread."""

    @abstractmethod
    def _headline(self) -> str:
        """The sentence before the table of coefficients."""

    @property
    @ignore_float_errors
    def coefficients(self) -> dict[str, Any]:
        """The posterior means by name, such as "Intercept", "x", "g[b]" and "x:g[b]"."""
        return dict(zip(self.design.names, map(unwrapped, self._coefficients.means().T), strict=True))

    def posterior(self, name: str) -> Distribution:
        """The distribution of a coefficient, or of a spread such as the "sd" of values about the line.

        Returns:
            A `Distribution`.
        """
        spread = f"the {name} about the line" if name in ("sd", "variance") else f"the {name}".replace("_", " ")
        said = f"the coefficient {name}" if name in self.design.names else spread
        return self._ask(said, methodcaller("parameter", name))

    @ignore_float_errors
    def at(self, new: Any = None) -> Fit:
        """A fit of the family at each row of `new`, which answers every call of `Fit`.

        Args:
            new: A table or a dict with the predictors, and with the trials or exposure unless they are 1. A dict of
                single values gives floats, or with `by=` an answer for each group. Otherwise each row gets an answer,
                from the group that its `by` columns name.

        Returns:
            A `Fit`, with a group for each row of a table.
        """
        named = {role: name for role in (*SIZES, "variance") if isinstance(name := self._columns.get(role), str)}
        placed = PlacedRows.of(self.design, new, self.grouping, list(named.values()))
        table, _, matrix, codes, groups = placed
        if "variance" in named and named["variance"] not in table:
            raise InputError(f'The new rows need the column "{named["variance"]}" too, with the variance of each.')
        given = {role: placed.column(name, SIZES.get(role, VARIANCE)) for role, name in named.items() if name in table}
        if "variance" in self._columns.keys() - named:
            given["variance"] = np.full(len(matrix), self._columns["variance"])
        rows = Settings(matrix.T, floats(codes), given.get("trials", given.get("exposure")), given.get("variance"))
        sample = Sample(rows, groups, np.zeros(len(groups))) if groups else Sample(rows.take(0), None, floats(0))
        return AtRows(self).fitted(sample)

    def predict(self, new: Any = None) -> Distribution:
        """The distribution of the response at each row of `new`: short for `at(new).predict()`.

        Returns:
            A `Distribution`, with a group for each row of a table.
        """
        return self.at(new).predict()

    def _settings_of(self, rows: Rows) -> Settings:
        """Of rows that have inputs, and codes that are places in this fit's groups."""
        matrix = self.design.matrix(inputs_of(rows))
        sizes = np.broadcast_to(exposure_of(rows), rows.size) if rows.columns.keys() & SIZES else None
        return Settings(
            matrix.T, floats(rows.group_of), sizes, rows["variance"] if "variance" in rows.columns else None
        )

    def _row_laws(self, rows: Rows) -> Law:
        law = self._coefficients.at(self._settings_of(rows)).predictive()
        return Remaining(law, np.nan_to_num(rows["entry"]), floats(0)) if "entry" in rows.columns else law

    def _new_rows(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> tuple[Rows, RowForecasts]:
        """`values` is the table, with the response. The columns that `fit` was given are read from it too."""
        data = values if data is None else data
        known = column_names(data)
        needed = {role: each for role, each in self._columns.items() if role in (*SIZES, "variance")}
        marks = {role: each for role, each in self._columns.items() if str(each).partition("=")[0] in known}
        columns = needed | marks | are_columns(columns)
        by = self.grouping.columns if by is None and self.grouping else by
        table = table_for(self.design.formula, self._response, data, by, columns)
        rows = read_new_rows(self.sample, roles_of(self._part), self.response, table, by, columns)
        inputs = self.design.read_inputs(table)
        rows, groups = with_inputs(rows, inputs.columns), groups_in_fit(rows, self.grouping)
        is_placed = (groups >= 0) & ~np.isnan(sum(inputs.columns.values(), exposure_of(rows) + rows.get("variance", 1)))
        self.design.predictors_only.check_rows(inputs.where(is_placed))
        placed = replace(rows, codes=groups).where(is_placed)
        law = self._row_laws(placed if placed.size else _one_like(placed))
        return rows, RowForecasts(np.flatnonzero(is_placed), Observed.of_rows(placed), law, np.arange(placed.size))

    def report(self) -> Report:
        laws = {name: self.posterior(name) for name in self.design.names}
        if self.grouping:
            cells = {name: Cells(law.median(), context=[law.width()]) for name, law in laws.items()}
            table = Table(cells | self._spreads(), self.grouping)
            return Report([f"The coefficients that predict {self.response} in each group."], [table], basis=self)
        return Report([self._headline()], [table_of_terms(laws, "coefficient")], basis=self)

    def _spreads(self) -> dict[str, Cells]:
        """Further columns for the table of groups."""
        return {name: Cells(self.posterior(name).median()) for name in self._spread_names()}

    def _spread_names(self) -> list[str]:
        known = self._coefficients.parameters()
        return [name for name in list(self._part.family.links)[1:] if name in known and name not in self.design.names]

    def _in_words(self, name: str) -> str:
        return f"The {name.replace('_', ' ')} is about {words.number(self.posterior(name).median())}."


def _one_like(rows: Rows) -> Rows:
    """A stand-in for no rows at all, since a law needs an entry."""
    return Rows(dict.fromkeys(rows.columns, np.ones(1)), 1, {})
