"""Cells of text, read as numbers, flags or labels."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from predecide.core.arrays import Array, Mask, floats
from predecide.core.errors import InputError
from predecide.data.columns import Column, Origin
from predecide.data.labels import Coded, code_bits
from predecide.numerics.threads import blocks, in_threads

BLANKS = ["", "na", "n/a", "nan"]
FLAGS = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}
BELOW_LIMIT = r"(?i)^(?:n\.?d\.?)?\s*(?:<=?|≤)\s*([-+.,\d])"
NO_LIMIT = r"(?i)^n\.?d\.?$"
ONLY_COMMA = re.compile(r"-?([\d.]+,(\d\d?|\d{4,})|0,\d+|[\d.]+\.\d{3},\d+)")  # cannot be a thousands mark
CELL = pl.first()


def tidy(labels: pl.Expr) -> pl.Expr:
    """Labels that look the same, made the same."""
    return labels.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True).str.strip_chars(" \t\r\n\0\u3000")


@dataclass(frozen=True)
class Notation:
    """How values are written. In a file that `is_continental`, 1.234 may well be over a thousand."""

    decimal: str | None = None
    missing: tuple[str, ...] = ()
    success: str | None = None
    is_continental: bool = False

    def is_blank(self, cells: pl.Expr) -> pl.Expr:
        blanks = [*BLANKS, *(each.strip().lower() for each in self.missing)]
        return cells.str.to_lowercase().is_in(blanks).fill_null(True)

    def is_success(self, cells: pl.Expr) -> pl.Expr:
        cells, wanted = tidy(cells.cast(pl.String)).str.to_lowercase(), tidy(pl.lit(self.success)).str.to_lowercase()
        return (cells == wanted) | (_as_float(cells) == _as_float(wanted)).fill_null(False)

    def number(self, cells: pl.Expr, decimal: str) -> pl.Expr:
        """Trimmed cells as numbers with this decimal mark and any thousands marks, or else null."""
        other = "," if decimal == "." else "."
        gap = f"[{other} '’\xa0\u202f\u2009]"
        grouped = rf"^[-+]?[1-9][0-9]{{0,2}}(({gap}[0-9]{{3}})+|(,[0-9][0-9])+{gap}[0-9]{{3}})([{decimal}][0-9]*)?$"
        cells = cells.str.replace_many(list("−－．，０１２３４５６７８９"), list("--.,0123456789"))
        cells = pl.when(cells.str.contains(grouped)).then(cells.str.replace_all(gap, "")).otherwise(cells)
        cells = pl.when(~cells.str.contains(other, literal=True)).then(cells.str.replace(",", ".", literal=True))
        return _as_float(cells)

    def without_codes(self, values: Array) -> Array:
        """Blank the numbers that stand for no value, however they were written."""
        if not self.missing:
            return values
        codes = pl.Series(self.missing).str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
        return np.where(np.isin(values, codes), np.nan, values)


def _as_float(cells: pl.Expr) -> pl.Expr:
    return cells.cast(pl.Float64, strict=False)


def _apply(expression: pl.Expr, cells: pl.Series) -> pl.Series:
    return cells.to_frame().select(expression).to_series()


@dataclass(frozen=True, eq=False)
class TextColumn(Column):
    origin: Origin
    cells: pl.Series
    notation: Notation = Notation()

    @classmethod
    def of(cls, origin: Origin, values: NDArray[Any]) -> "TextColumn":
        cells = pl.Series(map(str, values), dtype=pl.String)
        return cls(origin, cells.replace(["<NA>", "None"], None))

    def __len__(self) -> int:
        return len(self.cells)

    def numbers(self) -> Array:
        return self._parsed(self.cells, "a number")

    def flags(self) -> Array:
        notation, cells = self.notation, CELL.str.strip_chars()
        if notation.success is not None:
            is_success = notation.is_success(cells)
            outcomes = pl.when(is_success).then(1.0).when(~notation.is_blank(cells)).then(0.0)
            return floats(_apply(outcomes, self.cells).to_numpy())
        if self._is_plain():
            return self.numbers()
        advice = "" if self.origin.lines is None else " If it is an outcome, name the one that counts with --success."
        return self._parsed(_apply(cells.str.to_lowercase().replace(FLAGS), self.cells), "a number, yes or no", advice)

    def _is_plain(self) -> bool:
        return self.cells.cast(pl.Float64, strict=False).null_count() == self.cells.null_count()

    def limits(self) -> tuple[Array, Mask]:
        if self._is_plain():
            return self.numbers(), np.zeros(len(self), dtype=bool)
        cells = CELL.str.strip_chars()
        bare = _apply(cells.str.contains(NO_LIMIT) & ~self.notation.is_blank(cells), self.cells).to_numpy()
        if bare.any():
            raise self.origin.fault(bare, "a non-detect needs its limit", 'Write it as "<0.5" or "ND<0.5".')
        below = _apply(cells.str.contains(BELOW_LIMIT) & ~self.notation.is_blank(cells), self.cells).to_numpy()
        return self._parsed(_without_signs(self.cells), "a number"), below

    def is_numeric(self) -> bool:
        if self._is_plain():
            return True
        counts = self.cells.rename("cell").value_counts()
        counts = counts.with_columns(_without_signs(counts["cell"])).filter(~self.notation.is_blank(CELL))
        readings = (self.notation.number(CELL, mark).is_not_null() for mark in ".,")
        numeric = counts.filter(pl.any_horizontal(CELL.str.contains(NO_LIMIT), *readings))
        return counts.is_empty() or 2 * int(numeric["count"].sum()) > int(counts["count"].sum())

    def decimal(self) -> str:
        """The column's decimal mark. One cell that can be read only one way settles it."""
        if self.notation.decimal:
            return self.notation.decimal
        distinct = self.cells.unique(maintain_order=True)
        cells = _without_signs(distinct)
        point, comma = (_apply(self.notation.number(CELL, mark), cells) for mark in ".,")
        only_point, only_comma = point.is_not_null() & comma.is_null(), comma.is_not_null() & point.is_null()
        if only_point.any() and only_comma.any():
            rare, usual = sorted([distinct.filter(only_comma), distinct.filter(only_point)], key=len)
            raise self._fault(rare, f'has another decimal mark than "{usual[0]}"', "Correct it, or give --decimal.")
        if only_point.any() or only_comma.any():
            return "." if only_point.any() else ","
        doubtful = distinct.filter((point != comma) & (cells.str.contains(",") | self.notation.is_continental))
        if len(doubtful):
            advice = 'Name the decimal mark with --decimal "," or --decimal ".".'
            advice = "Convert the column to numbers first." if self.origin.lines is None else advice
            raise self._fault(doubtful, "may have a decimal mark or a thousands mark", advice)
        return "."

    def _fault(self, culprits: pl.Series, complaint: str, advice: str) -> InputError:
        broken = self.cells.is_in(culprits.implode()).fill_null(False).to_numpy()
        return self.origin.fault(broken, f'"{self.cells[int(broken.argmax())]}" {complaint}', advice)

    def _parsed(self, cells: pl.Series, wanted: str, hint: str = "") -> Array:
        notation = self.notation
        values = self._at_sight(cells)
        if values is None or len(self._unread(cells, values)):
            cells = cells.str.strip_chars()
            values = _apply(notation.number(CELL, self.decimal()), cells)
            if len(unread := self._unread(cells, values)):
                raise self._fault(unread, f"is not {wanted}", self._advice(unread) + hint)
        return notation.without_codes(floats(values.to_numpy()))

    def _at_sight(self, cells: pl.Series) -> pl.Series | None:
        """A quick reading, if the decimal mark is beyond doubt. It leaves null what needs a closer look."""
        decimal = self.notation.decimal
        if decimal == "." or not (decimal or self.notation.is_continental):
            return cells.cast(pl.Float64, strict=False)
        if cells.str.contains(".", literal=True).any():
            return None
        if decimal or any(map(ONLY_COMMA.fullmatch, cells.head(100).drop_nulls())):
            cells = cells.str.replace(",", ".", literal=True)
        return cells.cast(pl.Float64, strict=False)

    def _unread(self, cells: pl.Series, values: pl.Series) -> pl.Series:
        """The cells, as they were written, that are neither numbers nor blanks."""
        if values.null_count() == cells.null_count():
            return cells.clear()
        return (
            self.cells.filter(values.is_null())
            .to_frame()
            .filter(~self.notation.is_blank(CELL.str.strip_chars()))
            .to_series()
        )

    def _advice(self, unread: pl.Series) -> str:
        if re.match(BELOW_LIMIT, unread[0].strip()) or re.match(NO_LIMIT, unread[0].strip()):
            return "It is a non-detect. Do not leave those out; use a model that takes them, such as lognormal."
        marks = unread.str.strip_chars().unique(maintain_order=True).head(4).to_list()
        if self.origin.lines is None or len(marks) > 3 or any(map(str.isdigit, "".join(marks).replace("#DIV/0", ""))):
            return "Correct the cell or leave it blank."
        options = " ".join(f'--missing "{mark}"' for mark in marks)
        advice = f"Correct the cell, or if it means no value, give {options}."
        if len(unread) == 1 and unread[0] == self.cells[0]:
            return f"{advice} If the row belongs to the header, give --rows {self.origin.lines[0] + 1}.. to skip it."
        return advice

    def labels(self) -> Coded:
        return code_text(self.cells, trim=True)


def _without_signs(cells: pl.Series) -> pl.Series:
    """Trimmed, and with each non-detect as its limit."""
    return cells.str.strip_chars().str.replace(BELOW_LIMIT, "${1}")


def code_text(cells: pl.Series, *, trim: bool = False) -> Coded:
    """The labels of a text column. With `trim`, outer spaces do not count and an empty cell is a blank."""
    cells = cells.cast(pl.String)
    codes, rows = code_bits(cells.hash().to_numpy())
    distinct = cells.gather(rows)
    # Two texts with one hash are all but impossible, yet they would merge two groups without a word.
    second = distinct.hash(seed=1).to_numpy()

    def agrees(block: slice) -> bool:
        return np.array_equal(second.take(codes[block]), cells[block].hash(seed=1).to_numpy())

    if not all(in_threads(agrees, blocks(len(codes), 2**17))):
        codes, distinct = np.arange(len(cells)), cells
    if trim:
        distinct = pl.select(tidy(pl.lit(distinct)).replace("", None)).to_series()
    keys = distinct.unique().sort(nulls_last=True)
    places = distinct.rank("dense").fill_null(len(keys)).to_numpy().astype(np.intp) - 1
    return Coded(places.take(codes), keys.to_list())
