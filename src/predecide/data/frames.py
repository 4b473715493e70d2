"""Users' data frames and series, of any library that narwhals knows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError, unknown_name
from predecide.data.columns import ArrayColumn, Column, Origin
from predecide.data.labels import Coded, code_numbers, code_objects, in_order

WORTH_CONVERTING = 10**6  # rows of text at which hashing them with polars repays its import


@dataclass(frozen=True, eq=False)
class SeriesColumn(Column):
    origin: Origin
    series: nw.Series[Any]

    def __len__(self) -> int:
        return len(self.series)

    def _plain(self) -> Column:
        series = self.series
        if series.dtype.is_numeric() or series.dtype == nw.Boolean:
            return ArrayColumn(self.origin, floats(series.cast(nw.Float64).to_numpy()))
        return ArrayColumn(self.origin, series.to_numpy())

    def numbers(self) -> Array:
        return self._plain().numbers()

    def flags(self) -> Array:
        return self._plain().flags()

    def labels(self) -> Coded:
        series, is_pandas = self.series, self.series.implementation.is_pandas_like()
        if series.dtype.is_integer() and not series.null_count():
            return code_numbers(series.to_numpy())
        in_arrow = getattr(series.to_native().dtype, "storage", "") == "pyarrow" if is_pandas else True
        if is_pandas and not (in_arrow and series.dtype == nw.String and len(series) > WORTH_CONVERTING):
            codes, keys = series.to_native().factorize()
            return in_order(codes, keys.tolist() + [None] * bool(codes.min(initial=0) < 0))
        if series.dtype in (nw.String, nw.Categorical, nw.Enum):
            from predecide.data.cells import code_text

            return code_text(series.to_polars())
        return code_objects(series.to_list())


def series_column(origin: Origin, values: Any) -> Column | None:
    """The column of a series, or None if this is something else."""
    series = nw.from_native(values, series_only=True, pass_through=True)
    return SeriesColumn(origin, series) if isinstance(series, nw.Series) else None


def frame_columns(data: Any, names: Sequence[str]) -> dict[str, Column] | None:
    """The named columns of a data frame, or None if this is something else."""
    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"The table's column names must differ. {error}") from None
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        return None
    known = frame.collect_schema().names()
    for name in names:
        if name not in known:
            raise unknown_name("column", name, known)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.select(names).collect()
    return {name: SeriesColumn(Origin(f'Column "{name}"'), frame.get_column(name)) for name in names}
