"""Users' data frames and series, of any library that narwhals knows."""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError, unknown_name
from predecide.data import limits
from predecide.data.array_column import ArrayColumn
from predecide.data.columns import Column, Dates, Origin, Sides
from predecide.data.labels import Coded, code_numbers, code_objects, in_order
from predecide.data.remarks import Remarks

if TYPE_CHECKING:
    import polars as pl

    from predecide.data.cells import Notation

TEXT = (nw.String, nw.Categorical, nw.Enum)
WORTH_CONVERTING = 10**6  # rows of text at which hashing them with polars repays its import


@dataclass(frozen=True, eq=False)
class SeriesColumn(Column):
    origin: Origin
    series: nw.Series[Any]

    def __len__(self) -> int:
        return len(self.series)

    @cached_property
    def _plain(self) -> Column:
        series = self.series
        if series.dtype.is_numeric() or series.dtype == nw.Boolean:
            return ArrayColumn(self.origin, floats(series.cast(nw.Float64).to_numpy()))
        if series.dtype in TEXT:
            return self._text()
        return ArrayColumn(self.origin, series.to_numpy())

    def _text(self) -> Column:
        import polars as pl

        from predecide.data.cells import TextColumn

        if self._in_arrow():
            return TextColumn(self.origin, self.series.to_polars().cast(pl.String))
        cells = self.series.to_native().astype("string").to_numpy(dtype=object, na_value=None)
        return TextColumn(self.origin, pl.Series(cells.tolist(), dtype=pl.String))

    def _in_arrow(self) -> bool:
        """Whether polars can take the values as they are. From pandas it otherwise needs PyArrow, which is optional."""
        series = self.series
        return (
            not series.implementation.is_pandas_like() or getattr(series.to_native().dtype, "storage", "") == "pyarrow"
        )

    def numbers(self) -> Array:
        return self._plain.numbers()

    def flags(self) -> Array:
        return self._plain.flags()

    def limits(self) -> tuple[Array, Sides]:
        return self._plain.limits()

    def dates(self) -> Dates:
        if self.series.dtype == nw.Datetime:
            return ArrayColumn(self.origin, self.series.dt.replace_time_zone(None).to_numpy()).dates()
        return self._plain.dates()

    def remarks(self) -> Remarks:
        return self._plain.remarks() if "_plain" in vars(self) else Remarks()

    def categories(self) -> list[Any]:
        if self.series.dtype in (nw.Categorical, nw.Enum) and self.series.implementation.is_pandas_like():
            return list(self.series.to_native().cat.categories.tolist())
        return list(self.series.dtype.categories) if isinstance(self.series.dtype, nw.Enum) else []

    def is_numeric(self) -> bool:
        return (
            self._plain.is_numeric()
            if self.series.dtype in (nw.Object, nw.Duration)
            else self.series.dtype.is_numeric()
        )

    def labels(self) -> Coded:
        series, is_pandas = self.series, self.series.implementation.is_pandas_like()
        is_narrow = series.dtype.is_integer() and series.dtype not in (nw.Int128, nw.UInt128)
        if is_narrow and (numbers := series.to_numpy()).dtype.kind in "iu":  # else it has blanks
            return code_numbers(numbers)
        if is_pandas and not (self._in_arrow() and series.dtype == nw.String and len(series) > WORTH_CONVERTING):
            codes, keys = series.to_native().factorize()
            return in_order(codes, keys.tolist() + [None] * bool(codes.min(initial=0) < 0))
        if series.dtype in TEXT:
            from predecide.data.cells import code_text

            return code_text(series)
        return code_objects(series.to_list())


def series_column(origin: Origin, values: Any) -> Column | None:
    """The column of a series, or None if this is something else."""
    series = nw.from_native(values, series_only=True, pass_through=True)
    return SeriesColumn(origin, series) if isinstance(series, nw.Series) else None


def typed_column(origin: Origin, values: "pl.Series", notation: "Notation") -> Column:
    """A Parquet file's column. The options that speak of cells as they are written need it as text."""
    import polars as pl

    from predecide.data.cells import TextColumn

    if (notation.missing or notation.success is not None) and not (
        values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Duration)
    ):
        return TextColumn(origin, values.cast(pl.String), replace(notation, decimal="."))
    return SeriesColumn(origin, nw.from_native(values, series_only=True))


def as_frame(data: Any) -> nw.DataFrame[Any] | nw.LazyFrame[Any]:
    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"The table's column names must differ. {error}") from None
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise InputError(f"data must be a data frame, a dict of columns or a path, but it is {reprlib.repr(data)}.")
    return frame


def names_in(frame: nw.DataFrame[Any] | nw.LazyFrame[Any]) -> list[str]:
    """An eager frame knows them without working out its types, which takes longer than a small fit."""
    return frame.columns if isinstance(frame, nw.DataFrame) else frame.collect_schema().names()


def require_columns(frame: nw.DataFrame[Any] | nw.LazyFrame[Any], names: Sequence[str]) -> None:
    known = names_in(frame)
    for name in names:
        if name not in known:
            raise unknown_name("column", name, known)


def by_place(frame: nw.LazyFrame[Any], names: Sequence[str]) -> nw.LazyFrame[Any]:
    """The named columns as c0, c1 and so on. Spark would read a dot in a name as a field of a struct."""
    known = names_in(frame)
    if frame.implementation.is_spark_like():
        frame = nw.from_native(frame.to_native().toDF(*(f"_{place}" for place in range(len(known)))))
    return frame.select(nw.nth(known.index(name)).alias(f"c{place}") for place, name in enumerate(names))


def first_rows(query: nw.LazyFrame[Any], most: int) -> nw.DataFrame[Any]:
    """Run a query. This is the only way by which rows leave an engine, so their number always has a bound."""
    options: dict[str, Any] = {}
    if query.implementation.is_polars():
        import polars as pl

        # Sharing a scan between the two sides of a join would hold all of it in memory.
        options = {"engine": "streaming", "optimizations": pl.QueryOptFlags(comm_subplan_elim=False)}
    return query.head(most).collect(**options)


def frame_columns(data: Any, names: Sequence[str]) -> dict[str, Column]:
    """The named columns of a data frame. A lazy one must be small."""
    frame = as_frame(data)
    require_columns(frame, names)
    if isinstance(frame, nw.LazyFrame):
        renamed = {f"c{place}": name for place, name in enumerate(names)}
        frame = first_rows(by_place(frame, names), limits.MOST_OF_ENGINE + 1).rename(renamed)
        if len(frame) > limits.MOST_OF_ENGINE:
            raise limits.TooManyRows(
                f"This needs every row in memory, and the lazy frame has more than {limits.MOST_OF_ENGINE:,}. "
                f"Collect it yourself, take a sample, or fit a model that needs only a summary: {limits.SUMMARISED}."
            )
    return {name: _column(frame, name) for name in names}


def _column(frame: nw.DataFrame[Any], name: str) -> Column:
    origin = Origin.of_column(name)
    if frame.implementation.is_pandas():  # for plain numbers, narwhals would take longer than a small fit
        native = frame.to_native()[name]
        if isinstance(native.dtype, np.dtype) and native.dtype.kind in "if":
            return ArrayColumn(origin, native.to_numpy())
    return SeriesColumn(origin, frame.get_column(name))
