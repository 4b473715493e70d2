"""Cells of text, read as numbers, flags or labels."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from predecide.core.arrays import Array, Index, Mask, floats
from predecide.core.errors import InputError
from predecide.data.columns import Column, Dates, Origin, Sides
from predecide.data.dates import read_dates
from predecide.data.labels import Bits, Coded, code_bits
from predecide.data.remarks import Remarks
from predecide.numerics.threads import blocks, in_threads

BLANKS = ["", "na", "n/a", "nan"]
FLAGS = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}
BELOW_LIMIT = r"(?i)^(?:n\.?d\.?)?\s*(?:<=?|≤)\s*([-+.,\d])"
ABOVE_LIMIT = r"^(?:>=?|≥)\s*([-+.,\d])"
NO_LIMIT = r"(?i)^n\.?d\.?$"
SHEET_ERROR = r"^(#(N/A|NAME\?|[A-Z/0]+!)|=.*)$"  # or a formula that has no result
CURRENCY = r"(?:US|[ACR]|NZ|HK)?\$|[€£¥₹₩₽₺]|\b(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|SEK|NOK|DKK|PLN)|kr\.?|zł"
SYMBOL = rf"(%$|{CURRENCY})"
POINTED = ("$", "US$", "USD", "£", "GBP", "¥", "₹")  # currencies in which 5,100 is over five thousand
# Numbers whose decimal mark cannot be a thousands mark.
ONLY_COMMA = re.compile(r"-?(\d+,(\d\d?|\d{4,})|0,\d+|[1-9]\d{0,2}(\.\d{3})+,\d+)", re.ASCII)
ONLY_POINT = re.compile(r"-?(\d+\.(\d\d?|\d{4,})|0\.\d+|[1-9]\d{0,2}(,\d{3})+\.\d+)", re.ASCII)
KEEP_CENSORED = "Do not leave those out; use a model that takes them, such as lognormal."
BLOCK = 2**17  # cells for a thread
GLANCE = 200  # cells from which a column's habits are judged
CELL = pl.first()
TRIMMED = CELL.str.strip_chars()
WITHOUT_SIGN = TRIMMED.str.replace(BELOW_LIMIT, "${1}").str.replace(ABOVE_LIMIT, "${1}")  # a limit as its number


def _without_symbol(cells: pl.Expr) -> pl.Expr:
    """The number in a percentage or a sum of money. Accountants put a negative sum in brackets."""
    bare = cells.str.replace(rf"\s*{SYMBOL}\s*", "").str.replace(r"^\((.*)\)$", "-${1}")
    return pl.when(cells.str.contains(SYMBOL)).then(bare).otherwise(cells)


BARE = _without_symbol(WITHOUT_SIGN)


def tidy(labels: pl.Expr) -> pl.Expr:
    """Labels that look the same, made the same."""
    labels = labels.str.normalize("NFC").str.replace_many(["\xa0", "\r\n"], [" ", "\n"])
    return labels.str.strip_chars(" \t\r\n\0\u3000")


@dataclass(frozen=True)
class Notation:
    """How values are written. In a file that `is_continental`, 1.234 may well be over a thousand."""

    decimal: str | None = None
    missing: tuple[str, ...] = ()
    success: str | None = None
    is_continental: bool = False
    date_format: str | None = None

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

    def evident_decimal(self, cells: Sequence[str]) -> str | None:
        """The decimal mark, if it was given or these trimmed cells leave no doubt."""
        shown = (mark for mark, only in ((",", ONLY_COMMA), (".", ONLY_POINT)) if any(map(only.fullmatch, cells)))
        return self.decimal or next(shown, None)

    def type_of(self, cells: Sequence[str]) -> type[pl.DataType]:
        """As what a column of numbers that begins with these cells can be parsed at once, with no change of meaning."""
        if self.missing or self.success is not None:
            return pl.String
        dtype = pl.Float64 if self.evident_decimal(cells) == "." else pl.Int64
        return dtype if bare_numbers(pl.Series(cells, dtype=pl.String), dtype).dtype == dtype else pl.String

    def without_codes(self, values: Array) -> Array:
        """Blank the numbers that stand for no value, however they were written."""
        if not self.missing:
            return values
        codes = pl.Series(self.missing).str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
        return np.where(np.isin(values, codes), np.nan, values)


def _as_float(cells: pl.Expr) -> pl.Expr:
    return cells.cast(pl.Float64, strict=False)


def of_each(expression: pl.Expr, cells: pl.Series) -> pl.Series:
    """An expression of each cell. If the first cells repeat, it is worked out once for each that is distinct."""
    if len(cells) <= 10 * GLANCE or cells.head(GLANCE).n_unique() > GLANCE // 4:
        return cells.to_frame().select(expression).to_series()
    codes, distinct = _coded(cells)
    return distinct.to_frame().select(expression).to_series().gather(codes)


def bare_numbers(cells: pl.Series, dtype: type[pl.DataType]) -> pl.Series:
    """The cells as this type if each is a bare number or a blank; else as they are."""
    numbers = cells.str.strip_chars().cast(dtype, strict=False)
    return numbers if of_each(Notation().is_blank(TRIMMED), cells.filter(numbers.is_null())).all() else cells


@dataclass(frozen=True, eq=False)
class TextColumn(Column):
    origin: Origin
    cells: pl.Series
    notation: Notation = Notation()
    typed: pl.Series | None = None  # a workbook's own numbers, beside null for each cell of text

    @classmethod
    def of(cls, origin: Origin, values: NDArray[Any]) -> "TextColumn":
        cells = pl.Series(map(str, values), dtype=pl.String)
        return cls(origin, cells.replace(["<NA>", "None"], None))

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def _texts(self) -> pl.Series:
        """The cells that have to be parsed."""
        if self.typed is None:
            return self.cells
        return pl.select(pl.when(self.typed.is_null()).then(self.cells)).to_series()

    def numbers(self) -> Array:
        return self._parsed(TRIMMED, "a number")

    def flags(self) -> Array:
        notation = self.notation
        if notation.success is None:
            is_file = self.origin.lines is not None
            advice = " If it is an outcome, name the one that counts with --success." if is_file else ""
            return self._parsed(TRIMMED.str.to_lowercase().replace(FLAGS), "a number, yes or no", advice)
        is_blank = notation.is_blank(TRIMMED)
        if (broken := of_each(TRIMMED.str.contains(SHEET_ERROR) & ~is_blank, self.cells)).any():
            errors = self.cells.filter(broken)
            raise self._fault(errors, "is a spreadsheet's error, not an outcome", self._advice(errors))
        outcomes = pl.when(notation.is_success(TRIMMED)).then(1.0).when(~is_blank).then(0.0)
        return floats(of_each(outcomes, self.cells).to_numpy())

    def _matching(self, pattern: str) -> Mask:
        found, (rows, others) = np.zeros(len(self), dtype=bool), self._others
        if len(rows):
            found[rows] = of_each(TRIMMED.str.contains(pattern), others).to_numpy()
        return found

    def limits(self) -> tuple[Array, Sides]:
        if (bare := self._matching(NO_LIMIT)).any():
            raise self.origin.fault(bare, "a non-detect needs its limit", 'Write it as "<0.5" or "ND<0.5".')
        sides = self._matching(ABOVE_LIMIT).view(np.int8) - self._matching(BELOW_LIMIT).view(np.int8)
        return self._parsed(WITHOUT_SIGN, "a number"), sides

    def dates(self) -> Dates:
        cells = of_each(pl.when(~self.notation.is_blank(TRIMMED) & (TRIMMED != "NaT")).then(TRIMMED), self.cells)
        return read_dates(self.origin, cells, self.notation.date_format)

    def remarks(self) -> Remarks:
        return Remarks(("percentages are read as fractions",) if self._symbols == ["%"] else ())

    @cached_property
    def _symbols(self) -> list[str]:
        """The percent or currency signs that its numbers have."""
        others = self._others[1]
        if not len(others):
            return []
        is_number = pl.any_horizontal(self.notation.number(BARE, mark).is_not_null() for mark in ".,")
        found = of_each(pl.when(is_number).then(TRIMMED.str.extract(SYMBOL)), others)
        return found.drop_nulls().unique(maintain_order=True).to_list()

    def _scaled(self, values: Array) -> Array:
        """With percentages as fractions. Numbers in two currencies, or with and without %, are not comparable."""
        if len(self._symbols) > 1:
            first, second = self._symbols[:2]
            culprits = self.cells.filter(of_each(TRIMMED.str.extract(SYMBOL) == second, self.cells))
            raise self._fault(culprits, f"is in {second}, but other cells are in {first}", "Convert them to one.")
        if self._symbols != ["%"]:
            return values
        is_percent = self._matching("%$")
        if (bare := ~is_percent & (np.abs(values) > 0) & self._texts.is_not_null().to_numpy()).any():
            raise self._fault(self.cells.filter(bare), "has no %, but other cells have", "Write them all alike.")
        return np.where(is_percent, values / 100, values)

    def is_numeric(self) -> bool:
        rows, others = self._others
        if not len(rows):
            return True
        readings = (self.notation.number(BARE, mark).is_not_null() for mark in ".,")
        numeric = int(of_each(pl.any_horizontal(WITHOUT_SIGN.str.contains(NO_LIMIT), *readings), others).sum())
        return int(self._at_sight.is_not_nan().sum()) + numeric > len(rows) - numeric

    def numbers_or_nan(self, decimal: str) -> Array:
        """With nan for whatever is not a number."""
        return replace(self, notation=replace(self.notation, decimal=decimal))._read(TRIMMED)

    @cached_property
    def _evident_decimal(self) -> str | None:
        return self.notation.evident_decimal([cell.strip() for cell in self._texts.head(GLANCE).drop_nulls()])

    @cached_property
    def _at_sight(self) -> pl.Series:
        """The cells that are bare numbers beyond doubt. The others are null."""
        decimal = self._evident_decimal
        is_padded = any(cell != cell.strip() for cell in self.cells.head(GLANCE).drop_nulls())
        trusts_points = decimal == "." or not (decimal or self.notation.is_continental)

        def read(block: slice) -> pl.Series:
            cells = self._texts[block].str.strip_chars() if is_padded else self._texts[block]
            if not trusts_points and "." in cells.str.join().item():
                cells = of_each(pl.when(~CELL.str.contains(".", literal=True)).then(CELL), cells)
            cells = cells.str.replace(",", ".", literal=True) if decimal == "," else cells
            return cells.cast(pl.Float64, strict=False)

        found = pl.concat(in_threads(read, blocks(len(self), BLOCK)))
        return found if self.typed is None else found.fill_null(self.typed)

    @cached_property
    def _others(self) -> tuple[Index, pl.Series]:
        """The cells that need a closer look, being neither bare numbers nor blanks, and their rows."""
        if self.typed is None and self._at_sight.null_count() == self.cells.null_count():
            return np.zeros(0, dtype=np.intp), self.cells.clear()
        rows = (self._at_sight.is_null() & self.cells.is_not_null()).arg_true()
        rows = rows.filter(~of_each(self.notation.is_blank(TRIMMED), self.cells.gather(rows)))
        return rows.to_numpy().astype(np.intp), self.cells.gather(rows)

    @cached_property
    def decimal(self) -> str:
        """The column's decimal mark."""
        return self._evident_decimal or (self._settled_decimal() if len(self._others[0]) else ".")

    def _settled_decimal(self) -> str:
        """One cell that can be read only one way settles it, unless another says the opposite."""
        distinct = self._texts.unique(maintain_order=True)
        cells = of_each(BARE, distinct)
        point, comma = (of_each(self.notation.number(CELL, mark), cells) for mark in ".,")
        only_point, only_comma = point.is_not_null() & comma.is_null(), comma.is_not_null() & point.is_null()
        if only_point.any() and only_comma.any():
            rare, usual = sorted([distinct.filter(only_comma), distinct.filter(only_point)], key=len)
            raise self._fault(rare, f'has another decimal mark than "{usual[0]}"', "Correct it, or give --decimal.")
        if only_point.any() or only_comma.any():
            return "." if only_point.any() else ","
        if self._symbols and self._symbols[0] in POINTED:
            return "."
        is_continental = self.notation.is_continental or bool(set(self._symbols) - {"%"})
        doubtful = distinct.filter((point != comma) & (cells.str.contains(",") | is_continental))
        if len(doubtful):
            advice = 'Name the decimal mark with --decimal "," or --decimal ".".'
            advice = "Convert the column to numbers first." if self.origin.lines is None else advice
            raise self._fault(doubtful, "may have a decimal mark or a thousands mark", advice)
        return "."

    def _fault(self, culprits: pl.Series, complaint: str, advice: str) -> InputError:
        broken = self.cells.is_in(culprits.implode()).fill_null(False).to_numpy()
        return self.origin.fault(broken, f'"{self.cells[int(broken.argmax())].strip()}" {complaint}', advice)

    def _read(self, spelt: pl.Expr) -> Array:
        """The values, where `spelt` turns a cell that needs a closer look into a trimmed number."""
        if self.decimal == "," and not self._evident_decimal:  # then 1.234 was not what it seemed
            return replace(self, notation=replace(self.notation, decimal=","))._read(spelt)
        rows, others = self._others
        values = floats(self._at_sight.to_numpy(writable=bool(len(rows))))
        if len(rows):
            bare = of_each(_without_symbol(spelt), others)
            values[rows] = of_each(self.notation.number(CELL, self.decimal), bare).to_numpy()
        return values

    def _parsed(self, spelt: pl.Expr, wanted: str, hint: str = "") -> Array:
        values, (rows, others) = self._read(spelt), self._others
        if len(unread := others.filter(np.isnan(values[rows]))):
            if not self.notation.decimal:
                self._settled_decimal()  # mixed marks have a message of their own
            raise self._fault(unread, f"is not {wanted}", self._advice(unread) + hint)
        return self._scaled(self.notation.without_codes(values))

    def _advice(self, unread: pl.Series) -> str:
        if re.match(BELOW_LIMIT, unread[0].strip()) or re.match(NO_LIMIT, unread[0].strip()):
            return f"It is a non-detect. {KEEP_CENSORED}"
        if re.match(ABOVE_LIMIT, unread[0].strip()):
            return f"It is above a limit. {KEEP_CENSORED}"
        if unread[0].startswith("="):
            return "It is a formula that was never worked out. Open the workbook in a spreadsheet, and save it again."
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


def _as_text(cells: Any) -> pl.Series:
    return (cells if isinstance(cells, pl.Series) else cells.to_polars()).cast(pl.String)


def _coded(cells: Any, converted: Callable[[Any], pl.Series] = pl.Series) -> tuple[Index, pl.Series]:
    """Each cell's place among some that include every distinct one."""

    def hashes(part: slice) -> list[Bits]:
        # Two texts with one hash are all but impossible, yet they would merge two groups without a word.
        texts = converted(cells[part])
        return [texts.hash(seed).to_numpy() for seed in (0, 1)]

    codes, rows = code_bits(hashes, len(cells))
    return codes, converted(cells[rows])


def code_text(cells: Any, *, trim: bool = False) -> Coded:
    """The labels of a polars or narwhals series. With `trim`, outer spaces do not count, and "" is a blank."""
    codes, distinct = _coded(cells, _as_text)
    if trim:
        distinct = pl.select(tidy(pl.lit(distinct)).replace("", None)).to_series()
    order = distinct.arg_sort(nulls_last=True)
    ordered, places = distinct.gather(order), np.empty(len(order), np.intp)
    places[order.to_numpy()] = runs = ordered.rle_id().to_numpy().astype(np.intp)
    in_threads(lambda block: np.copyto(codes[block], places.take(codes[block])), blocks(len(codes), BLOCK))
    return Coded(codes, ordered.filter(np.diff(runs, prepend=-1) > 0).to_list())
