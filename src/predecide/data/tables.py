"""Whatever users pass as `data=`: a file, a dict or a data frame."""

import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from predecide.core.arrays import Array
from predecide.core.errors import InputError, unknown_name
from predecide.data.array_column import ArrayColumn
from predecide.data.columns import Column, Origin
from predecide.data.files import File
from predecide.data.limits import TooManyRows

if TYPE_CHECKING:
    import narwhals as nw

    from predecide.data.files.table import Table


@dataclass(frozen=True)
class Parts:
    """A large file, so many rows at a time. Each loop over it reads it afresh."""

    read: Callable[[], Iterator[dict[str, Column]]]

    def __iter__(self) -> Iterator[dict[str, Column]]:
        return self.read()


def opened(data: Any) -> Any:
    """A path as a `File`, and anything else as it is."""
    return File(data) if isinstance(data, str | os.PathLike) else data


def table_in(file: File, names: Sequence[str] = (), by: Sequence[str] = (), numeric: Sequence[str] = ()) -> "Table":
    """The table in the file that has these columns, of which `by` are the groups; by default, all its columns."""
    from predecide.data.files.table import Table  # loads polars

    return Table(file, names, by, numeric)


def parts_of(data: Any, names: Sequence[str], by: Sequence[str] = (), numeric: Sequence[str] = ()) -> Parts | list[Any]:
    """Tables that together have all the rows: just one, unless it is a large file.

    A file is read faster if told which columns are `numeric`: those whose labels will not be asked for.
    """
    data = opened(data)
    if not isinstance(data, File):
        return [data]
    names = list(dict.fromkeys(names))
    table = table_in(data, names, by, numeric)
    return Parts(table.parts) if table.is_large else [table.columns()]


def lazy_frame(data: Any) -> "nw.LazyFrame[Any] | None":
    """The data, if an engine holds them."""
    if data is None or isinstance(data, str | os.PathLike | File | Mapping):
        return None
    import narwhals as nw

    from predecide.data.frames import as_frame

    frame = as_frame(data)
    return frame if isinstance(frame, nw.LazyFrame) else None


def columns_of(data: Any, names: Sequence[str], by: Sequence[str] = ()) -> dict[str, Column]:
    """The named columns, the values first. `by` says which of them are groups, each of which has one unit."""
    names = list(dict.fromkeys(names))
    data = opened(data)
    if isinstance(data, File):
        return table_in(data, names, by).columns()
    if isinstance(data, Mapping):
        for name in names:
            if name not in data:
                raise unknown_name("column", name, data)
        return {name: _column(Origin.of_column(name), data[name]) for name in names}
    from predecide.data.frames import frame_columns

    return frame_columns(data, names)


def counted_columns(data: Any, names: Sequence[str], by: Sequence[str] = ()) -> tuple[dict[str, Column], Array | None]:
    """As `columns_of`. Of data that are too long for that: the different rows, and how often each comes."""
    try:
        return columns_of(data, names, by), None
    except TooManyRows:
        frame = lazy_frame(data)
    if frame is None:
        return table_in(opened(data), list(dict.fromkeys(names)), by).distinct()
    from predecide.data.engines.engine import Engine

    return Engine.of(frame, names).distinct()


def cells_of(data: Any, name: str) -> Column:
    """A column in which each of the different values of this one comes at least once."""
    return counted_columns(data, [name])[0][name]


def column_names(data: Any) -> list[str]:
    """The name of every column."""
    data = opened(data)
    if isinstance(data, File):
        return table_in(data).names
    if isinstance(data, Mapping):
        return list(data)
    from predecide.data.frames import as_frame, names_in

    return names_in(as_frame(data))


def as_column(title: str, values: Any) -> Column:
    """A list, an array or a series of any library as a column. `title` is the argument that it came as."""
    return _column(Origin(title), values)


def _column(origin: Origin, values: Any) -> Column:
    title = origin.title
    if isinstance(values, Column):
        return values
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        hint = " A column name needs data=." if isinstance(values, str) else ""
        raise InputError(f"{title} must be a list, an array or a series, but it is {reprlib.repr(values)}.{hint}")
    if not isinstance(values, list | tuple | range | np.ndarray):
        from predecide.data.frames import series_column

        if (column := series_column(origin, values)) is not None:
            return column
        values = values if hasattr(values, "__array__") else list(values)
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{title} must be one list of values, but it holds lists of unequal lengths.") from None
    if array.ndim != 1:
        raise InputError(f"{title} must be one column, but its shape is {array.shape}. For a table, use data=.")
    # NumPy turns a list that mixes text with numbers or nan into all text.
    return ArrayColumn(origin, np.asarray(values, dtype=object) if array.dtype.kind == "U" else array)
