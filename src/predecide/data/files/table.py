"""The table in a file: its columns as a lazy query, and as checked `Column`s."""

import difflib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from predecide.core.arrays import Array, Mask, floats, quietly
from predecide.core.errors import InputError, listed
from predecide.data.cells import Notation, TextColumn
from predecide.data.columns import Column, Origin
from predecide.data.files import totals
from predecide.data.files.file import File
from predecide.data.files.header import find_header
from predecide.data.files.sheets import HEAD, ROW, Extent, cell_at
from predecide.data.files.source import sheets_of
from predecide.data.files.where import as_texts, conditions, row_range
from predecide.data.labels import Coded

FRACTION = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?")
ONLY_COMMA = re.compile(r"-?([\d.]+,(\d\d?|\d{4,})|0,\d+|[\d.]+\.\d{3},\d+)")
ONLY_POINT = re.compile(r"-?(\d+\.(\d\d?|\d{4,})|0\.\d+)")


class Table:
    """The part of a file that has the columns `names`."""

    def __init__(self, file: File, names: Sequence[str]) -> None:
        self.file = file
        self._conditions = conditions(file.where)
        self._helpers = [each.column for each in self._conditions] + ([file.qualifier] if file.qualifier else [])
        first, last = row_range(file.rows)
        with self._reading():
            self.header = find_header(sheets_of(file), [*names, *self._helpers], file.header)
        if first and first <= self.header.number:
            raise InputError(f"--rows must begin below the header, which is row {self.header.number}.")
        self.extent = Extent(first - 1 if first else self.header.end, last, self.header.cells)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f'Cannot read "{self.file.path}": {error.strerror or error}.') from None
        except pl.exceptions.PolarsError as error:
            reason = str(error).splitlines()[0]
            advice = " Name its encoding, as in --encoding cp1252." if "utf-8" in reason else ""
            raise InputError(f'Cannot read "{self.file.path}": {reason}.{advice}') from None

    def _collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        with self._reading():
            return query.collect(engine="streaming")

    def _key(self, name: str) -> str:
        return str(self.header.place(name))

    @cached_property
    def notation(self) -> Notation:
        """How the file writes its values."""
        cells = [cell for row in self.header.below for cell in row]
        is_continental = any(map(ONLY_COMMA.fullmatch, cells)) or (
            self.header.sheet.separator == ";" and not any(map(ONLY_POINT.fullmatch, cells))
        )
        success = None if self.file.success is None else str(self.file.success).strip()
        return Notation(self.file.decimal, as_texts(self.file.missing), success, is_continental)

    def query(self, names: Sequence[str]) -> pl.LazyFrame:
        """The rows that are wanted: their numbers in column "row", and the cells of `names` in "0", "1" and so on.

        The cells are text, except in Parquet; `notation.number` is the expression that converts them.
        """
        places = sorted({self.header.place(name) for name in [*names, *self._helpers]})
        with self._reading():
            rows = self.header.sheet.scan(self.extent, places)
        for condition in self._conditions:
            if not condition.is_pattern:
                condition.check(self._collect(rows.select(pl.col(self._key(condition.column)).unique())).to_series())
        cells = [pl.col(self._key(name)) for name in names]
        if self.file.qualifier and cells:
            is_below = pl.col(self._key(self.file.qualifier)).cast(pl.String).str.strip_chars() == "<"
            cells[0] = pl.when(is_below).then("<" + cells[0].cast(pl.String)).otherwise(cells[0].cast(pl.String))
        rows = rows.filter(self._is_wanted()) if self._conditions else rows
        return rows.select(ROW, *(cell.alias(str(place)) for place, cell in enumerate(cells)))

    def _is_wanted(self) -> pl.Expr:
        return pl.all_horizontal(True, *(each.holds(pl.col(self._key(each.column))) for each in self._conditions))

    def columns(self, names: Sequence[str]) -> dict[str, Column]:
        query = self.query(names)
        keys = {name: str(place) for place, name in enumerate(names)}
        # Converting as the file streams by saves keeping the text.
        early = [key for name, key in keys.items() if self._has_plain_fractions(name)]
        converted = [pl.col(key).cast(pl.Float64, strict=False) for key in early]
        unread = [
            (cast.is_null() & pl.col(key).is_not_null()).alias(f"{key}?")
            for key, cast in zip(early, converted, strict=True)
        ]
        frame = self._collect(query.with_columns(*converted, *unread))
        if frame.is_empty():
            raise InputError("No row meets --where." if self._conditions else "The file has no rows of data.")
        lines = frame[ROW].to_numpy()

        def column(name: str, key: str) -> Column:
            origin = Origin(f'Column "{name}"', lines)
            if key not in early and frame[key].dtype != pl.String:
                from predecide.data.frames import typed_column

                return typed_column(origin, frame[key], self.notation)
            cells = query.select(key) if key in early else frame.select(key).lazy()
            plain = floats(frame[key].to_numpy()) if key in early and not frame[f"{key}?"].any() else None
            return FileColumn(origin, self, name, lambda: self._collect(cells).to_series(), plain)

        columns = {name: column(name, key) for name, key in keys.items()}
        if self.notation.success is not None:
            self._check_success(query.select(keys.values()), self.notation.success)
        return columns

    def _has_plain_fractions(self, name: str) -> bool:
        notation, place = self.notation, self.header.place(name)
        cells = [cell for row in self.header.below if (cell := cell_at(row, place))]
        is_plain = notation.decimal != "," and not notation.is_continental and not notation.missing
        return is_plain and 2 * sum(FRACTION.fullmatch(cell) is not None for cell in cells) > len(cells)

    def _check_success(self, cells: pl.LazyFrame, success: str) -> None:
        """A mistyped outcome would count every row as a failure. Only a column of one other outcome may lack it."""
        frame = self._collect(cells)
        if any(pl.select(self.notation.is_success(pl.lit(column)).any()).item() for column in frame):
            return
        outcomes = frame.to_series().cast(pl.String).str.strip_chars().drop_nulls().unique().sort().to_list()
        if len(outcomes) > 1 or difflib.get_close_matches(success.lower(), [each.lower() for each in outcomes]):
            raise InputError(f'--success: no row has "{success}". The values are: {listed(outcomes)}.')

    @cached_property
    def _suspects(self) -> tuple[pl.LazyFrame, bool] | None:
        """Every cell, with the rows that are labelled as totals, if either end of the table shows one."""
        sheet, extent = self.header.sheet, self.extent
        first = [row for row in sheet.head[extent.start : extent.stop] if any(row)]
        last = [row for row in sheet.tail() if any(row)][-5:]
        is_bare = bool(last) and totals.lacks_label(last[-1], first[: HEAD // 10])
        if not first or extent.stop or not (is_bare or totals.has_label(first + last)):
            return None
        places = range(len(extent.header))
        labelled = pl.any_horizontal(pl.col(str(place)).str.contains(totals.LABEL) for place in places)
        rows = sheet.scan(extent, places).with_columns(labelled=labelled.fill_null(False), wanted=self._is_wanted())
        return rows, is_bare

    @quietly
    def refuse_totals(self, name: str, decimal: Callable[[], str]) -> None:
        if self._suspects is None:
            return
        rows, is_bare = self._suspects
        number = self.notation.number(pl.col(self._key(name)).str.strip_chars(), decimal()).alias("number")
        frame = self._collect(rows.select(ROW, number, "labelled", "wanted"))
        found = totals.summing(floats(frame["number"].to_numpy()), frame["labelled"].to_numpy(), is_bare)
        if (found := found & frame["wanted"].to_numpy()).any():
            raise Origin(f'Column "{name}"', frame[ROW].to_numpy()).fault(
                found,
                "it is a total or average of other rows",
                "Leave it out with --where COL!=LABEL, or say where the data end with --rows ..LAST.",
            )

    def facts(self) -> Mapping[str, str]:
        """How the file is read."""
        header = self.header
        rows = f"rows {header.number} to {header.end}" if header.end > header.number else f"row {header.number}"
        return {
            **header.sheet.facts(),
            **({} if header.sheet.is_typed else {"Header": rows if header.number else "none"}),
        }


@dataclass(frozen=True, eq=False)
class FileColumn(Column):
    """A column of text in a file. `plain` has its numbers if they needed no interpreting."""

    origin: Origin
    table: Table
    name: str
    load: Callable[[], pl.Series]
    plain: Array | None

    @cached_property
    def _text(self) -> TextColumn:
        return TextColumn(self.origin, self.load(), self.table.notation)

    def __len__(self) -> int:
        return len(self._text if self.plain is None else self.plain)

    def _without_totals(self, values: Array) -> Array:
        self.table.refuse_totals(self.name, lambda: "." if self.plain is not None else self._text.decimal())
        return values

    def numbers(self) -> Array:
        return self._without_totals(self._text.numbers() if self.plain is None else self.plain)

    def flags(self) -> Array:
        return self._without_totals(self._text.flags())

    def limits(self) -> tuple[Array, Mask]:
        values, below = self._text.limits() if self.plain is None else (self.plain, np.zeros(len(self), dtype=bool))
        return self._without_totals(values), below

    def is_numeric(self) -> bool:
        return self.plain is not None or self._text.is_numeric()

    def labels(self) -> Coded:
        return self._text.labels()
