"""The table in a file: its columns as a lazy query, and as checked `Column`s."""

import difflib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from predecide.core.arrays import Array, Mask, floats, quietly
from predecide.core.errors import InputError, listed
from predecide.core.progress import tracked
from predecide.data import limits
from predecide.data.cells import BLANKS, ONLY_COMMA, Notation, TextColumn
from predecide.data.columns import ArrayColumn, Column, Origin
from predecide.data.files import totals
from predecide.data.files.file import File
from predecide.data.files.header import find_header
from predecide.data.files.sheets import HEAD, ROW, Extent, cell_at
from predecide.data.files.source import sheets_of
from predecide.data.files.where import as_texts, conditions, row_range
from predecide.data.labels import Coded

PLAIN = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
ONLY_POINT = re.compile(r"-?(\d+\.(\d\d?|\d{4,})|0\.\d+)")


class Table:
    """The part of a file that has the columns `names`."""

    def __init__(self, file: File, names: Sequence[str]) -> None:
        self.file = file
        self._conditions = conditions(file.where)
        self._helpers = [each.column for each in self._conditions] + ([file.qualifier] if file.qualifier else [])
        self._free_of_totals: set[str] = set()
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

    @property
    def is_large(self) -> bool:
        with self._reading():
            return self.header.sheet.is_large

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

    def query(
        self, names: Sequence[str], plain: Mapping[int, str] | None = None, *, is_watched: bool = False
    ) -> pl.LazyFrame:
        """The rows that are wanted: their numbers in column "row", and the cells of `names` in "0", "1" and so on.

        The cells are text, except in Parquet; `notation.number` is the expression that converts them.
        For `plain`, see `Sheet.scan`; for `is_watched`, `Extent`.
        """
        places = sorted({self.header.place(name) for name in [*names, *self._helpers]})
        with self._reading():
            rows = self.header.sheet.scan(replace(self.extent, is_watched=is_watched), places, plain)
        cells = [pl.col(self._key(name)) for name in names]
        if self.file.qualifier and cells:
            is_below = pl.col(self._key(self.file.qualifier)).cast(pl.String).str.strip_chars() == "<"
            cells[0] = pl.when(is_below).then("<" + cells[0].cast(pl.String)).otherwise(cells[0].cast(pl.String))
        rows = rows.filter(self._is_wanted) if self._conditions else rows
        return rows.select(ROW, *(cell.alias(str(place)) for place, cell in enumerate(cells)))

    @cached_property
    def _is_wanted(self) -> pl.Expr:
        """Each condition is decided once for each distinct cell."""
        tests = [pl.lit(True)]
        for condition in self._conditions:
            place = self.header.place(condition.column)
            cells = pl.col(str(place)).cast(pl.String)
            with self._reading():
                distinct = self._collect(self.header.sheet.scan(self.extent, [place]).select(cells.unique()))
            tests.append(cells.is_in(condition.meeting(distinct.to_series()).implode(), nulls_equal=True))
        return pl.all_horizontal(tests)

    def columns(self, names: Sequence[str]) -> dict[str, Column]:
        """All the rows at once."""
        if self.is_large and self._collect(self.query(names).select(pl.len())).item() > limits.MOST_OF_FILE:
            raise InputError(
                f"This needs every row in memory, and the file has more than {limits.MOST_OF_FILE:,}. Take fewer with "
                f"--where, or choose a --model that needs only a summary: {limits.SUMMARISED}."
            )
        frame = self._cells(names)
        self._require_rows(frame)
        self._check_success(frame)
        return self._columns(names, frame)

    def parts(self, names: Sequence[str], labels: Sequence[str]) -> Iterator[dict[str, Column]]:
        """The rows, a part at a time. Only `labels` may be asked for their labels, unless they are not numeric."""
        outcomes = pl.DataFrame()  # enough of the rows to show whether --success is mistyped
        progress = iter(tracked(range(self.header.sheet.rough_length // limits.PART), "Reading"))
        for frame in self._batches(names, labels):
            next(progress, None)
            outcomes = pl.concat([outcomes, self._outcomes(frame)])
            yield self._columns(names, frame)
        self._require_rows(outcomes)
        self._check_success(outcomes)

    def _outcomes(self, frame: pl.DataFrame) -> pl.DataFrame:
        if self.notation.success is None:
            return frame.select(ROW).head(1)
        firsts = frame.filter(pl.nth(1).is_first_distinct()).head(100)
        successes = frame.filter(pl.any_horizontal(self.notation.is_success(pl.exclude(ROW)))).head(1)
        return pl.concat([firsts, successes]).cast(pl.String)

    def _require_rows(self, frame: pl.DataFrame) -> None:
        if frame.is_empty():
            raise InputError("No row meets --where." if self._conditions else "The file has no rows of data.")

    def _columns(self, names: Sequence[str], frame: pl.DataFrame) -> dict[str, Column]:
        lines = frame[ROW].to_numpy()
        return {name: self._column(name, lines, frame[str(place)]) for place, name in enumerate(names)}

    def _cells(self, names: Sequence[str]) -> pl.DataFrame:
        if plain := self._plain(names):
            with suppress(pl.exceptions.PolarsError, InputError):  # the full reading will name the cause
                return self.query(names, plain).collect(engine="streaming")
        return self._collect(self.query(names))

    def _batches(self, names: Sequence[str], labels: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Each quick way of reading is kept up until it fails. The next takes over at that row."""
        done = 0
        plain = self._plain(names, labels) if self.notation.success is None else {}

        def rest(query: pl.LazyFrame) -> Iterator[pl.DataFrame]:
            nonlocal done
            for frame in _streamed(query.filter(pl.col(ROW) > done) if done else query):
                yield frame
                done = frame[ROW][-1]

        places, width = list(map(self.header.place, names)), len(self.extent.header)
        if plain and len(set(places)) == width and not (self._conditions or self.extent.stop):
            # Reading every column, polars fails on long rows and stray quotes, and short rows end in nulls.
            with suppress(pl.exceptions.PolarsError):
                for frame in rest(self.query(names, plain, is_watched=True)):
                    if frame[str(places.index(width - 1))].has_nulls():
                        break
                    yield frame
                else:
                    return
        if plain:
            with suppress(pl.exceptions.PolarsError):
                yield from rest(self.query(names, plain))
                return
        with self._reading():
            yield from rest(self.query(names))

    def _plain(self, names: Sequence[str], labels: Sequence[str] = ()) -> dict[int, str]:
        """Columns that begin with plain numbers are converted as the file streams by, if they go on that way."""
        if self.notation.decimal == "," or self.notation.is_continental or self.file.qualifier:
            return {}
        places = set(map(self.header.place, names)) - set(map(self.header.place, [*self._helpers, *labels]))
        return {place: blank for place in places if (blank := self._plain_blank(place)) is not None}

    def _plain_blank(self, place: int) -> str | None:
        """How a column writes a blank, if it begins with nothing else but plain numbers."""
        cells = {cell_at(row, place) for row in self.header.sheet.head[self.extent.start :]} - {""}
        words = [cell for cell in cells if not PLAIN.fullmatch(cell)]
        is_plain = len(words) < min(2, len(cells)) and all(word.lower() in BLANKS for word in words)
        return "".join(words) if is_plain else None

    def _column(self, name: str, lines: NDArray[np.integer], cells: pl.Series) -> Column:
        origin = Origin(f'Column "{name}"', lines)
        if self.header.sheet.is_typed and cells.dtype != pl.String:
            from predecide.data.frames import typed_column

            return typed_column(origin, cells, self.notation)
        return FileColumn(origin, self, name, cells)

    def text(self, name: str) -> pl.Series:
        return self._collect(self.query([name]).drop(ROW)).to_series()

    def _check_success(self, frame: pl.DataFrame) -> None:
        """A mistyped outcome would count every row as a failure. Only a column of one other outcome may lack it."""
        success, frame = self.notation.success, frame.drop(ROW)
        with self._reading():
            if success is None or any(pl.select(self.notation.is_success(pl.lit(each)).any()).item() for each in frame):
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
        rows = sheet.scan(extent, places).with_columns(labelled=labelled.fill_null(False), wanted=self._is_wanted)
        return rows, is_bare

    @quietly
    def refuse_totals(self, name: str, decimal: Callable[[], str]) -> None:
        if self._suspects is None or name in self._free_of_totals:
            return
        rows, is_bare = self._suspects
        number = self.notation.number(pl.col(self._key(name)).str.strip_chars(), decimal()).alias("number")
        rows = rows.select(ROW, number, "labelled", "wanted", count=1)
        frame = self._condensed(rows) if self.is_large else self._collect(rows)
        self._free_of_totals.add(name)
        if frame.is_empty():
            return
        values, labelled, counts = (frame[each].to_numpy() for each in ("number", "labelled", "count"))
        found = totals.summing(floats(values), counts, labelled, is_bare)
        if (found := found & frame["wanted"].to_numpy()).any():
            raise Origin(f'Column "{name}"', frame[ROW].to_numpy()).fault(
                found,
                "it is a total, average or count of other rows",
                "Leave it out with --where COL!=LABEL, or say where the data end with --rows ..LAST.",
            )

    def _condensed(self, rows: pl.LazyFrame) -> pl.DataFrame:
        """The rows with each run of unlabelled ones added up, or none if the labelled are so many as to be a group."""
        parts = [self._collect(rows.clear())]
        with self._reading():
            for frame in _streamed(rows):
                parts.append(totals.condensed(frame))
                if sum(map(len, parts)) > limits.PART:
                    return parts[0]
        return pl.concat(parts)

    def facts(self) -> Mapping[str, str]:
        """How the file is read."""
        header = self.header
        rows = f"rows {header.number} to {header.end}" if header.end > header.number else f"row {header.number}"
        return {
            **header.sheet.facts(),
            **({} if header.sheet.is_typed else {"Header": rows if header.number else "none"}),
        }


def _streamed(query: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    return (frame for frame in query.collect_batches(chunk_size=limits.PART, engine="streaming") if len(frame))


@dataclass(frozen=True, eq=False)
class FileColumn(Column):
    """A column of text in a file. Its `cells` may be floats already, if they needed no interpreting."""

    origin: Origin
    table: Table
    name: str
    cells: pl.Series

    @cached_property
    def _values(self) -> Column:
        if self.cells.dtype == pl.String:
            return self._text
        return ArrayColumn(self.origin, self.table.notation.without_codes(floats(self.cells.to_numpy())))

    @cached_property
    def _text(self) -> TextColumn:
        cells = self.cells if self.cells.dtype == pl.String else self.table.text(self.name)
        return TextColumn(self.origin, cells, self.table.notation)

    def __len__(self) -> int:
        return len(self.cells)

    def _without_totals(self, values: Array) -> Array:
        self.table.refuse_totals(self.name, lambda: self._text.decimal() if self.cells.dtype == pl.String else ".")
        return values

    def numbers(self) -> Array:
        return self._without_totals(self._values.numbers())

    def flags(self) -> Array:
        return self._without_totals((self._values if self.table.notation.success is None else self._text).flags())

    def limits(self) -> tuple[Array, Mask]:
        values, below = self._values.limits()
        return self._without_totals(values), below

    def is_numeric(self) -> bool:
        return self._values.is_numeric()

    def labels(self) -> Coded:
        return self._text.labels()
