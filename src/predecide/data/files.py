"""CSV files and standard input."""

import io
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from predecide.core.errors import InputError, unknown_name
from predecide.data.columns import Column, Origin

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class File:
    """A data file, to pass as `data=`. The path "-" is standard input."""

    path: str | os.PathLike[str]

    @cached_property
    def _table(self) -> "pl.DataFrame":
        import chardet
        import polars as pl

        try:
            raw = sys.stdin.buffer.read() if self.path == "-" else Path(self.path).read_bytes()
            text = raw.decode(chardet.detect(raw, max_bytes=max(1, len(raw)))["encoding"] or "utf-8")
            return pl.read_csv(io.StringIO(text), infer_schema=False)
        except OSError as error:
            raise InputError(f'Cannot read "{self.path}": {error.strerror}.') from None
        except (UnicodeDecodeError, pl.exceptions.PolarsError) as error:
            raise InputError(f'Cannot read "{self.path}" as CSV: {str(error).splitlines()[0]}.') from None

    def names(self) -> list[str]:
        """The name of every column."""
        return self._table.columns

    def columns(self, names: Sequence[str]) -> dict[str, Column]:
        """The named columns, with their cells as text."""
        from predecide.data.cells import TextColumn

        table = self._table
        for name in names:
            if name not in table.columns:
                raise unknown_name("column", name, table.columns)
        lines = np.arange(2, len(table) + 2)
        return {name: TextColumn(Origin(f'Column "{name}"', lines), table[name]) for name in names}
