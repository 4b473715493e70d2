"""Parquet files, whose columns already have names and types."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from predecide.data.files.sheets import ROW, Extent, Row, Sheet


@dataclass(eq=False)
class ParquetSheet(Sheet):
    path: Path
    is_typed = True

    def _frame(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.path, glob=False)

    def rows(self, trusted: int) -> Iterator[Row]:
        """Only the names, since nothing else has to be found."""
        yield self._frame().collect_schema().names()

    def tail(self) -> list[Row]:
        return []

    def facts(self) -> Mapping[str, str]:
        return {"Format": "Parquet"}

    def scan(self, extent: Extent, places: Sequence[int], plain: Mapping[int, str] | None = None) -> pl.LazyFrame:
        return self._frame().select(pl.nth(place).alias(str(place)) for place in places).with_row_index(ROW, 1)
