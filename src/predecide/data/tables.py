"""Whatever users pass as `data=`: a file, a dict or a data frame."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from predecide.core.errors import unknown_name
from predecide.data.columns import Column, as_column
from predecide.data.files import File


def columns_of(data: Any, names: Sequence[str]) -> dict[str, Column]:
    """The named columns. No other is read."""
    names = list(dict.fromkeys(names))
    if isinstance(data, str | os.PathLike):
        data = File(data)
    if isinstance(data, File):
        return data.columns(names)
    if isinstance(data, Mapping):
        for name in names:
            if name not in data:
                raise unknown_name("column", name, data)
        return {name: as_column(f'Column "{name}"', data[name]) for name in names}
    from predecide.data.frames import frame_columns

    return frame_columns(data, names)


def column_names(data: Any) -> list[str]:
    """The name of every column."""
    if isinstance(data, str | os.PathLike):
        data = File(data)
    if isinstance(data, File):
        return data.names()
    if isinstance(data, Mapping):
        return list(data)
    from predecide.data.frames import as_frame

    return as_frame(data).collect_schema().names()
