"""Whatever users pass as `data=`: a file, a dict or a data frame."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from predecide.core.errors import unknown_name
from predecide.data.columns import Column, as_column
from predecide.data.files import File

if TYPE_CHECKING:
    import narwhals as nw


@dataclass(frozen=True)
class Parts:
    """A large file, so many rows at a time. Each loop over it reads it afresh."""

    read: Callable[[], Iterator[dict[str, Column]]]

    def __iter__(self) -> Iterator[dict[str, Column]]:
        return self.read()


def opened(data: Any) -> Any:
    """A path as a `File`, and anything else as it is."""
    return File(data) if isinstance(data, str | os.PathLike) else data


def parts_of(data: Any, names: Sequence[str], by: Sequence[str] = ()) -> Parts | list[Any]:
    """Tables that together have all the rows: just one, unless it is a large file."""
    data = opened(data)
    if not isinstance(data, File):
        return [data]
    names = list(dict.fromkeys(names))
    table = data.table(names, by)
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
        return data.table(names, by).columns()
    if isinstance(data, Mapping):
        for name in names:
            if name not in data:
                raise unknown_name("column", name, data)
        return {name: as_column(f'Column "{name}"', data[name]) for name in names}
    from predecide.data.frames import frame_columns

    return frame_columns(data, names)


def column_names(data: Any) -> list[str]:
    """The name of every column."""
    data = opened(data)
    if isinstance(data, File):
        return data.names()
    if isinstance(data, Mapping):
        return list(data)
    from predecide.data.frames import as_frame

    return as_frame(data).collect_schema().names()
