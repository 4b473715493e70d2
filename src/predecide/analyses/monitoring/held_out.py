"""A model's forecasts for its own rows, each made without that row."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Index, Mask
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.data.columns import Column
from predecide.data.rows import group_names, is_single
from predecide.data.subsets import Subset
from predecide.data.tables import as_column, column_names, columns_of
from predecide.inference.leave_out.earlier import from_earlier_rows
from predecide.inference.row_forecasts import RowForecasts
from predecide.models.fit import Fit

MOST_REFITS = 20
SETTINGS = ("pool", "between_sd", "season", "gaps", "every", "combine")  # of `fit`; its other arguments are columns


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A model with the arguments of its `fit`. For a regression, `values` is the table."""

    model: Any
    values: Any
    data: Any
    by: Any
    time: Any
    columns: Mapping[str, Any]

    @property
    def _has_formula(self) -> bool:
        return hasattr(self.model, "formula")

    @property
    def _table(self) -> Any:
        return self.values if self._has_formula and self.values is not None else self.data

    def _fitted(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> Fit:
        given = {"data": data} if self._has_formula else {"values": values, "data": data}
        fit: Fit = self.model.fit(**given, by=by, **columns)
        return fit

    @cached_property
    def fit(self) -> Fit:
        """To all the rows. A model that does not follow time is not told it."""
        time = {"time": self.time} if self.time is not None and self.model.follows_time else {}
        return self._fitted(self.values, self._table, self.by, {**self.columns, **time})

    def _column(self, name: str, source: Any) -> Column:
        return columns_of(self._table, [source])[source] if isinstance(source, str) else as_column(name, source)

    def forecasts(self, ahead: int) -> Iterable[RowForecasts]:
        if (earlier := self.fit._earlier_laws(ahead)) is not None:
            return earlier
        if self.time is not None:
            return self._in_time_order(ahead)
        if ahead != 1:
            raise InputError("ahead needs time=, the column that puts the rows in order.")
        if (batch := self.columns.get("batch")) is not None:
            folds = self._column("batch", batch).labels().codes % MOST_REFITS
            return self._refitted([(folds != fold, folds == fold) for fold in np.unique(folds)])
        return self.fit._left_out("backtest").row_forecasts()

    def _in_time_order(self, ahead: int) -> Iterable[RowForecasts]:
        column = self._column("time", self.time)
        times = (
            column.numbers()
            if column.is_numeric()
            else (column.dates() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        )
        if not (self._has_formula or self.columns.keys() & {"pool", "batch"}):
            source = self.fit._left_out("backtest")
            return from_earlier_rows(source, times[source.cases.positions], ahead)
        periods = np.where(np.isnan(times), np.nan, np.unique(times, return_inverse=True)[1])
        starts = np.unique(np.linspace(0, np.nanmax(periods) + 1, MOST_REFITS + 1).astype(int))
        return self._refitted(
            [(periods <= start - ahead, (periods >= start) & (periods < stop)) for start, stop in pairwise(starts)]
        )

    def _arguments(self, rows: Index) -> tuple[Any, Any, Any, dict[str, Any]]:
        """Those of `fit`, for only these rows."""

        def own(name: str, source: Any) -> Any:
            stays = source is None or isinstance(source, str) or is_single(source) or name in SETTINGS
            return source if stays else Subset(as_column(name, source), rows)

        table = self._whole and {name: Subset(column, rows) for name, column in self._whole.items()}
        values = table if self._has_formula else own("values", self.values)
        columns = {name: own(name, each) for name, each in self.columns.items()}
        return values, table, self.by if table else own("by", self.by), columns

    @cached_property
    def _whole(self) -> dict[str, Column] | None:
        if self._table is None:
            return None
        by, known = group_names(self.by, self._table), column_names(self._table)
        named = [
            each for each in (self.values, *self.columns.values()) if isinstance(each, str) and not self._has_formula
        ]
        named = [name if name in known else name.partition("=")[0] for name in named]
        return columns_of(self._table, [*(known if self._has_formula else named), *by], by)

    def _refitted(self, folds: list[tuple[Mask, Mask]]) -> Iterator[RowForecasts]:
        """Fit the first rows of each pair, and predict the second. Rows that are too few to fit predict nothing."""
        for fitted, held in tracked(folds, "Backtesting"):
            values, data, by, columns = self._arguments(places := np.flatnonzero(held))
            columns = {name: each for name, each in columns.items() if name not in (*SETTINGS, "batch")}
            try:
                fit = self._fitted(*self._arguments(np.flatnonzero(fitted)))
                forecasts = fit._new_rows(values, None if self._has_formula else data, None if data else by, columns)[1]
            except InputError:
                continue
            yield forecasts._replace(positions=places[forecasts.positions])

    @cached_property
    def copies(self) -> Array:
        """How often each row of the table occurred."""
        if (counts := self.columns.get("counts")) is not None and not is_single(counts):
            return np.nan_to_num(self._column("counts", counts).numbers())
        size = sum(
            rows.size if rows.kept is None else len(rows.kept) for rows in self.fit.sample.require_rows("backtest")
        )
        return np.full(size, 1.0 if counts is None else counts)
