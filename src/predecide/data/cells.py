"""Cells of text, read as numbers, flags or labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from predecide.core.arrays import Array, Mask, floats
from predecide.data.columns import Column, Origin
from predecide.data.labels import Coded, code_bits
from predecide.numerics.threads import blocks, in_threads

BLANKS = ["", "na", "n/a", "nan"]
BELOW_LIMIT = r"(?i)^(n\.?d\.?)?\s*(<=?|≤)\s*"
NO_LIMIT = r"(?i)^n\.?d\.?$"
FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@dataclass(frozen=True, eq=False)
class TextColumn(Column):
    origin: Origin
    cells: pl.Series

    @classmethod
    def of(cls, origin: Origin, values: NDArray[Any]) -> "TextColumn":
        cells = pl.Series(map(str, values), dtype=pl.String)
        return cls(origin, cells.replace("<NA>", None).scatter(np.flatnonzero(values.astype(str) == "None"), None))

    def __len__(self) -> int:
        return len(self.cells)

    def numbers(self) -> Array:
        return self._parsed(self.cells.str.strip_chars(), "a number")

    def flags(self) -> Array:
        return self._parsed(self.cells.str.strip_chars().str.to_lowercase().replace(FLAGS), "a number, yes or no")

    def limits(self) -> tuple[Array, Mask]:
        cells = self.cells.str.strip_chars()
        if (bare := cells.str.contains(NO_LIMIT).fill_null(False).to_numpy()).any():
            raise self.origin.fault(bare, "a non-detect needs its limit", 'Write it as "<0.5" or "ND<0.5".')
        below = cells.str.contains(BELOW_LIMIT).fill_null(False).to_numpy()
        return self._parsed(cells.str.replace(BELOW_LIMIT + r"([-+.\d])", "${3}"), "a number"), below

    def is_numeric(self) -> bool:
        cells = self.cells.str.strip_chars().drop_nulls()
        cells = cells.filter(~cells.str.to_lowercase().is_in(BLANKS)).str.replace(BELOW_LIMIT, "")
        return 2 * cells.cast(pl.Float64, strict=False).null_count() < max(1, len(cells))

    def _parsed(self, cells: pl.Series, wanted: str) -> Array:
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count():
            unread = (values.is_null() & ~cells.str.to_lowercase().is_in(BLANKS)).fill_null(False).to_numpy()
            if unread.any():
                found = self.cells[int(unread.argmax())]
                raise self.origin.fault(unread, f'"{found}" is not {wanted}', "Correct the cell or leave it blank.")
        return floats(values.to_numpy())

    def labels(self) -> Coded:
        return code_text(self.cells, trim=True)


def code_text(cells: pl.Series, *, trim: bool = False) -> Coded:
    """The labels of a text column. With `trim`, outer spaces do not count and an empty cell is a blank."""
    cells = cells.cast(pl.String)
    codes, rows = code_bits(cells.hash().to_numpy())
    distinct = cells.gather(rows)
    # Two texts with one hash are all but impossible, yet they would merge two groups without a word.
    if not all(in_threads(lambda block: distinct.gather(codes[block]).equals(cells[block]), blocks(len(codes), 2**17))):
        codes, distinct = np.arange(len(cells)), cells
    if trim:
        distinct = distinct.str.strip_chars().replace("", None)
    keys = distinct.unique().sort(nulls_last=True)
    places = distinct.rank("dense").fill_null(len(keys)).to_numpy().astype(np.intp) - 1
    return Coded(places.take(codes), keys.to_list())
