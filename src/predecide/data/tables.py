"""Whatever users pass as `data=`: a file, a dict or a data frame."""

import os
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

from predecide.core.errors import InputError, unknown_name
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

    if (columns := frame_columns(data, names)) is None:
        raise InputError(f"data must be a data frame, a dict of columns or a path, but it is {reprlib.repr(data)}.")
    return columns
