"""Parquet files, whose columns already have names and types."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from predecide.data import limits
from predecide.data.files.body import Body, Row
from predecide.data.files.sheets import HEAD, ROW, Sheet, Types

# A partition has one of these types only if that loses nothing: 007 is not 7, and 1.10 is not 1.1.
EXACT = {r"0|-?[1-9]\d{0,17}": pl.Int64, r"\d{4}-\d\d-\d\d": pl.Date, "true|false": pl.Boolean}
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def _partitions(paths: Sequence[Path]) -> dict[str, Any]:
    labels: dict[str, set[str]] = {}
    for name, equals, label in (folder.partition("=") for path in paths for folder in path.parent.parts):
        if equals:
            labels.setdefault(name, set()).add(label)

    def dtype(seen: set[str]) -> Any:
        exact = (kind for form, kind in EXACT.items() if all(re.fullmatch(form, each) for each in seen - {NO_VALUE}))
        return next(exact, pl.String)

    return {name: dtype(seen) for name, seen in labels.items()}


@dataclass(eq=False)
class ParquetSheet(Sheet):
    """One file, or several with the same columns. Folders named like "year=2024" may give columns too."""

    paths: Sequence[Path]
    has_partitions: bool = False
    is_typed = True

    def _frame(self) -> pl.LazyFrame:
        schema = _partitions(self.paths) if self.has_partitions else {}
        return pl.scan_parquet(list(self.paths), glob=False, hive_partitioning=bool(schema), hive_schema=schema or None)

    @property
    def is_large(self) -> bool:
        return self.rough_length > limits.LARGE_ROWS

    @cached_property
    def rough_length(self) -> int:
        return int(self._frame().select(pl.len()).collect().item())

    def rows(self, trusted: int) -> Iterator[Row]:
        """Only the names, since nothing else has to be found."""
        yield self._frame().collect_schema().names()

    def sample(self) -> list[Row]:
        first = self._frame().head(HEAD).collect().rows()
        return [["" if cell is None else str(cell) for cell in row] for row in first]

    def tail(self) -> list[Row]:
        return []

    def facts(self) -> Mapping[str, str]:
        return {"Format": "Parquet" if len(self.paths) == 1 else f"Parquet, in {len(self.paths):,} files"}

    def frames(self, body: Body, types: Types) -> Iterator[pl.DataFrame]:
        query = self._frame().select(pl.nth(place).alias(str(place)) for place in types).with_row_index(ROW, 1)
        return iter(query.collect_batches(chunk_size=limits.PART, engine="streaming"))
