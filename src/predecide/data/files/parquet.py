"""Parquet files, whose columns already have names and types."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from predecide.data import limits
from predecide.data.files.body import Body, Row
from predecide.data.files.sheets import ROW, Sheet


@dataclass(eq=False)
class ParquetSheet(Sheet):
    """One file, or several with the same columns. Folders named like "year=2024" may give columns too."""

    paths: Sequence[Path]
    has_partitions: bool = False
    is_typed = True

    def _frame(self) -> pl.LazyFrame:
        return pl.scan_parquet(list(self.paths), glob=False, hive_partitioning=self.has_partitions)

    @property
    def is_large(self) -> bool:
        return self.rough_length > limits.LARGE_ROWS

    @cached_property
    def rough_length(self) -> int:
        return int(self._frame().select(pl.len()).collect().item())

    def rows(self, trusted: int) -> Iterator[Row]:
        """Only the names, since nothing else has to be found."""
        yield self._frame().collect_schema().names()

    def tail(self) -> list[Row]:
        return []

    def facts(self) -> Mapping[str, str]:
        return {"Format": "Parquet" if len(self.paths) == 1 else f"Parquet, in {len(self.paths):,} files"}

    def frames(self, body: Body, places: Sequence[int], *, seek_totals: bool) -> Iterator[pl.DataFrame]:
        query = self._frame().select(pl.nth(place).alias(str(place)) for place in places).with_row_index(ROW, 1)
        return iter(query.collect_batches(chunk_size=limits.PART, engine="streaming"))
