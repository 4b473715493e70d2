"""The table in a file, as checked `Column`s: all its rows at once, or a part at a time."""

import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property

import polars as pl

from predecide.core.arrays import Array, Mask
from predecide.core.errors import InputError, listed
from predecide.core.progress import tracked
from predecide.data import limits
from predecide.data.cells import ONLY_COMMA, ONLY_POINT, Notation, TextColumn
from predecide.data.columns import Column, Origin
from predecide.data.files import totals
from predecide.data.files.body import Body
from predecide.data.files.file import File
from predecide.data.files.header import find_header
from predecide.data.files.sheets import ROW
from predecide.data.files.source import sheets_of
from predecide.data.files.where import Selection, as_texts, conditions, row_range
from predecide.numerics.threads import one_ahead

WANTED = "wanted"  # the column that marks the rows which meet the conditions

TotalsCheck = Callable[[str, str], None]  # of a column's name and its decimal mark


class Table:
    """The part of a file that has the columns `names`."""

    def __init__(self, file: File, names: Sequence[str]) -> None:
        self.file = file
        self._conditions = conditions(file.where)
        self._helpers = [each.column for each in self._conditions] + ([file.qualifier] if file.qualifier else [])
        first, last = row_range(file.rows)
        with self._reading():
            self.header = find_header(sheets_of(file), [*names, *self._helpers], file.header)
            self.sheet = self.header.sheet
            self.is_large = self.sheet.is_large
        if first and first <= self.header.number:
            raise InputError(f"--rows must begin below the header, which is row {self.header.number}.")
        self.body = Body.of(self.sheet.head, first - 1 if first else self.header.end, last, self.header.cells)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f'Cannot read "{self.file.path}": {error.strerror or error}.') from None
        except pl.exceptions.PolarsError as error:
            raise InputError(f'Cannot read "{self.file.path}": {str(error).splitlines()[0]}.') from None

    @cached_property
    def notation(self) -> Notation:
        """How the file writes its values."""
        cells = [cell for row in self.header.below for cell in row]
        is_continental = any(map(ONLY_COMMA.fullmatch, cells)) or (
            self.sheet.separator == ";" and not any(map(ONLY_POINT.fullmatch, cells))
        )
        success = None if self.file.success is None else str(self.file.success).strip()
        return Notation(self.file.decimal, as_texts(self.file.missing), success, is_continental)

    def facts(self) -> Mapping[str, str]:
        """How the file is read."""
        header = self.header
        rows = f"rows {header.number} to {header.end}" if header.end > header.number else f"row {header.number}"
        return {**self.sheet.facts(), **({} if self.sheet.is_typed else {"Header": rows if header.number else "none"})}

    def columns(self, names: Sequence[str]) -> dict[str, Column]:
        """All the rows at once."""
        held = None if self.is_large else list(self._marked(names))
        parts: list[pl.DataFrame] = []
        for part in self._wanted(names, self._marked(names) if held is None else held):
            parts.append(part)
            if held is None and sum(map(len, parts)) > limits.MOST_OF_FILE:
                raise InputError(
                    f"This needs every row in memory, and the file has more than {limits.MOST_OF_FILE:,}. Take fewer "
                    f"with --where, or choose a --model that needs only a summary: {limits.SUMMARISED}."
                )
        return self._columns(names, pl.concat(parts), self._totals_check(held))

    def parts(self, names: Sequence[str]) -> Iterator[dict[str, Column]]:
        """The rows, a part at a time."""
        check = self._totals_check(None)
        progress = iter(tracked(range(self.sheet.rough_length // limits.PART), "Reading"))
        for part in one_ahead(self._wanted(names, self._marked(names))):
            next(progress, None)
            yield self._columns(names, part, check)

    def _key(self, name: str) -> str:
        return str(self.header.place(name))

    def _marked(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Every row of data in parts, with the columns called by their places. Conditions and totals need `WANTED`."""
        places = sorted({self.header.place(name) for name in [*names, *self._helpers]})
        selection = Selection({each: self._key(each.column) for each in self._conditions})
        with self._reading():
            needs_marks = self._conditions or self._signs.are_seen  # adding a column copies the others
            for part in _in_parts(self.sheet.frames(self.body, places, seek_totals=self._signs.are_seen)):
                yield part.with_columns(selection.wanted(part).alias(WANTED)) if needs_marks else part
            selection.check()

    def _wanted(self, names: Sequence[str], parts: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The rows that are wanted: their numbers, then the cells of each name."""
        outcomes, has_rows = _Outcomes(self.notation), False
        with self._reading():
            for part in _in_parts(each.filter(WANTED) for each in parts) if self._conditions else parts:
                rows = self._picked(names, part)
                has_rows = True
                outcomes.note(rows.get_columns()[1:])
                yield rows
        if not has_rows:
            raise InputError("No row meets --where." if self._conditions else "The file has no rows of data.")
        outcomes.check()

    def _picked(self, names: Sequence[str], part: pl.DataFrame) -> pl.DataFrame:
        """Taken as series, since `select` would first copy the blocks of each column into one."""
        cells = [part[self._key(name)] for name in names]
        if self.file.qualifier and cells:
            is_below = part[self._key(self.file.qualifier)].cast(pl.String).str.strip_chars() == "<"
            text = cells[0].cast(pl.String)
            cells[0] = pl.select(pl.when(is_below).then("<" + text).otherwise(text)).to_series()
        return pl.DataFrame([part[ROW], *(each.alias(str(place)) for place, each in enumerate(cells))])

    def _columns(self, names: Sequence[str], rows: pl.DataFrame, check: TotalsCheck) -> dict[str, Column]:
        lines = rows[ROW].to_numpy()

        def column(name: str, cells: pl.Series) -> Column:
            origin = Origin(f'Column "{name}"', lines)
            if cells.dtype == pl.String:
                return FileColumn(origin, cells, self.notation, name=name, check_totals=check)
            from predecide.data.frames import typed_column

            return typed_column(origin, cells, self.notation)

        return {name: column(name, rows[str(place)]) for place, name in enumerate(names)}

    @cached_property
    def _signs(self) -> totals.Signs:
        """If the user says where the data end, totals are not looked for."""
        first = [] if self.body.stop else [row for row in self.sheet.head[self.body.start :] if any(row)]
        return totals.signs(first, self.sheet.tail())

    def _totals_check(self, held: Sequence[pl.DataFrame] | None) -> TotalsCheck:
        """Unless every row is `held`, this reads the file again, once for each column of numbers."""

        def has_suspects(parts: Iterable[pl.DataFrame]) -> bool:
            return self._signs.last_is_bare or any((part[WANTED] & part[totals.LABELLED]).any() for part in parts)

        @cache
        def check(name: str, decimal: str) -> None:
            if not self._signs.are_seen or (held and not has_suspects(held)):
                return
            title = f'Column "{name}"'

            def with_numbers(part: pl.DataFrame) -> pl.DataFrame:
                column = TextColumn(Origin(title), part[self._key(name)], self.notation)
                return part.select(ROW, WANTED, totals.LABELLED, number=column.numbers_or_nan(decimal))

            found = totals.found_in(map(with_numbers, held or self._marked([name])), self._signs.last_is_bare)
            if found[WANTED].any():
                raise Origin(title, found[ROW].to_numpy()).fault(
                    found[WANTED].to_numpy(),
                    "it is a total, average or count of other rows",
                    "Leave it out with --where COL!=LABEL, or say where the data end with --rows ..LAST.",
                )

        return check


def _in_parts(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same rows, `limits.PART` at a time."""
    left = pl.DataFrame()
    for frame in frames:
        left = pl.concat([left, frame])
        while len(left) >= limits.PART:
            yield left[: limits.PART]
            left = left[limits.PART :]
    if len(left):
        yield left


class _Outcomes:
    """Watches for a mistyped --success, which would count every row as a failure."""

    def __init__(self, notation: Notation) -> None:
        self._notation = notation
        self._is_settled = notation.success is None
        self._others: set[str] = set()

    def note(self, columns: Sequence[pl.Series]) -> None:
        if self._is_settled:
            return
        distinct = (column.unique() for column in columns)
        self._is_settled = any(pl.select(self._notation.is_success(pl.lit(each)).any()).item() for each in distinct)
        self._others.update(columns[0].unique().head(100).cast(pl.String).str.strip_chars().drop_nulls())

    def check(self) -> None:
        """Only a column of one other outcome may lack it."""
        success, others = self._notation.success or "", sorted(self._others)
        is_suspect = len(others) > 1 or difflib.get_close_matches(success.lower(), [each.lower() for each in others])
        if is_suspect and not self._is_settled:
            raise InputError(f'--success: no row has "{success}". The values are: {listed(others)}.')


@dataclass(frozen=True, eq=False, kw_only=True)
class FileColumn(TextColumn):
    """A column of text in a file. Its numbers may not include a total."""

    name: str
    check_totals: TotalsCheck

    def _without_totals(self, values: Array, decimal: str | None = None) -> Array:
        self.check_totals(self.name, decimal or self.decimal)
        return values

    def numbers(self) -> Array:
        return self._without_totals(super().numbers())

    def flags(self) -> Array:
        # Named outcomes are not numbers, so their decimal mark need not be settled.
        return self._without_totals(super().flags(), None if self.notation.success is None else ".")

    def limits(self) -> tuple[Array, Mask]:
        values, below = super().limits()
        return self._without_totals(values), below
