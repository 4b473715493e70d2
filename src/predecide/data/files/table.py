"""The table in a file, as checked `Column`s: all its rows at once, or a part at a time."""

import difflib
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from predecide.core.arrays import Array
from predecide.core.errors import InputError, listed
from predecide.core.progress import tracked
from predecide.data import limits
from predecide.data.array_column import ArrayColumn
from predecide.data.cells import ONLY_COMMA, ONLY_POINT, Notation, TextColumn
from predecide.data.columns import IN_HOURS, Column, Origin, Sides
from predecide.data.files import qualifiers, totals
from predecide.data.files.file import File
from predecide.data.files.file_columns import FileColumn, Measured
from predecide.data.files.located import Located, cells_of, in_parts, numbers_of, stacked
from predecide.data.files.sheets import ROW, Sheet
from predecide.data.files.source import sources_of
from predecide.data.files.units import Units
from predecide.data.files.where import Selection, as_texts, conditions
from predecide.data.remarks import Remarks
from predecide.numerics.threads import one_ahead

WANTED = "wanted"  # the column that marks the rows which meet the conditions
SOURCE = "source"  # the one that says which of several files or sheets a row is from
TIMES = "times"  # and the one that says how many equal rows a row stands for
NONE = "none"


@contextmanager
def _reading(file: File) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f'Cannot read "{file.path}": {error.strerror or error}.') from None
    except pl.exceptions.PolarsError as error:
        raise InputError(f'Cannot read "{file.path}": {str(error).splitlines()[0]}.') from None


def require_readable(file: File) -> None:
    with _reading(file):
        sources_of(file)


class Table:
    """The columns `names` of a file, or of several that are stacked.

    The first name is that of the values, which qualifiers and units speak of. `by` names the columns of their groups,
    and `numeric` those that will be asked for numbers only, never for labels, so that their text need not be kept.
    """

    def __init__(self, file: File, names: Sequence[str], by: Sequence[str] = (), numeric: Sequence[str] = ()) -> None:
        self.file, self.by = file, by
        self._where, self._unless = conditions(file.where), conditions(file.unless)
        self._conditions = self._where + self._unless
        self._qualifier = None if file.qualifier == NONE else file.qualifier
        self._unit_column, _, self._unit = ("" if file.units in (None, NONE) else str(file.units)).partition("=")
        helpers = [*(each.column for each in self._conditions), *filter(None, [self._qualifier, self._unit_column])]
        with _reading(self.file):
            self._sources = {
                source: self._located(source, sheets, [*names, *helpers]) for source, sheets in sources_of(file).items()
            }
            self.first = next(iter(self._sources.values()))
            self.is_large = any(each.sheet.is_large for each in self._sources.values())
            self.names = list(names) or self.first.header.names
            self._is_measured = bool(names) and file.success is None
            self._beside = self._possible_qualifiers() if self._is_measured and not file.qualifier else []
            if self._is_measured and not file.units:
                self._unit_column = next(filter(None, (each.unit_column() for each in self._sources.values())), "")
        self._read = list(dict.fromkeys(filter(None, [*self.names, *helpers, *self._beside, self._unit_column])))
        self._numeric = set(numeric) - {*by, *helpers}
        self._checked: set[tuple[str, str]] = set()

    def _located(self, source: str, sheets: Sequence[Sheet], names: Sequence[str]) -> Located:
        try:
            return Located(self.file, sheets, names)
        except InputError as error:
            raise InputError(f'In "{source}": {error}' if source else error) from None

    def _possible_qualifiers(self) -> list[str]:
        found = (name for each in self._sources.values() for name in each.possible_qualifiers(self.names[0]))
        return list(dict.fromkeys(found))

    @cached_property
    def notation(self) -> Notation:
        """How the file writes its values."""
        cells = [cell for row in self.first.header.below for cell in row]
        is_continental = any(map(ONLY_COMMA.fullmatch, cells)) or (
            self.first.sheet.separator == ";" and not any(map(ONLY_POINT.fullmatch, cells))
        )
        success = None if self.file.success is None else str(self.file.success).strip()
        return Notation(self.file.decimal, as_texts(self.file.missing), success, is_continental, self.file.date_format)

    def columns(self) -> dict[str, Column]:
        """All the rows at once."""
        parts: list[pl.DataFrame] = []
        for part in self._wanted():
            parts.append(part)
            if self.is_large and sum(map(len, parts)) > limits.MOST_OF_FILE:
                raise limits.TooManyRows(
                    f"This needs every row in memory, and the file has more than {limits.MOST_OF_FILE:,}. Take fewer "
                    f"with --where, or choose a --model that needs only a summary: {limits.SUMMARISED}."
                )
        return self._columns(stacked(parts))

    def distinct(self) -> tuple[dict[str, Column], Array]:
        """The different rows, each with the number of its first, and how often each comes."""
        found: list[pl.DataFrame] = []
        for part in self._wanted():
            rows = pl.concat([*found, part.with_columns(pl.lit(1, pl.Int64).alias(TIMES))], how="diagonal")
            alike = rows.group_by(pl.exclude(ROW, TIMES), maintain_order=True)
            found = [alike.agg(pl.col(ROW).first(), pl.col(TIMES).sum())]
            limits.check_distinct(len(found[0]))
        return self._columns(found[0]), found[0][TIMES].cast(pl.Float64).to_numpy()

    def parts(self) -> Iterator[dict[str, Column]]:
        """The rows, a part at a time."""
        length = sum(each.sheet.rough_length for each in self._sources.values())
        progress = iter(tracked(range(length // limits.PART), "Reading"))
        for part in one_ahead(self._wanted()):
            next(progress, None)
            yield self._columns(part)

    @cached_property
    def _held(self) -> list[pl.DataFrame]:
        return list(self._frames())

    def _every_row(self) -> Iterable[pl.DataFrame]:
        """A large file is read afresh each time."""
        return self._frames() if self.is_large else self._held

    def _frames(self) -> Iterator[pl.DataFrame]:
        selection, exclusion = Selection(self._where), Selection(self._unless)
        with_kinds = any(each.suspicion for each in self._sources.values())
        numeric = () if with_kinds or self.first.header.second_names else self._numeric  # those need a `FileColumn`
        with _reading(self.file):
            for place, source in enumerate(self._sources.values()):
                for part in source.frames(self._read, numeric, self.notation, with_kinds=with_kinds):
                    if len(self._sources) > 1:
                        part = part.with_columns(pl.lit(place).alias(SOURCE))
                    if self._conditions:
                        columns = {each.column: self._text(part, each.column) for each in self._conditions}
                        is_wanted = selection.met(columns) & ~(exclusion.met(columns) & bool(self._unless))
                        part = part.with_columns(pl.Series(WANTED, np.broadcast_to(is_wanted, len(part))))
                    yield part
            selection.check()

    def _wanted(self) -> Iterator[pl.DataFrame]:
        outcomes, has_rows = _Outcomes(self.notation), False
        with _reading(self.file):
            for part in in_parts(each.filter(WANTED) if self._conditions else each for each in self._every_row()):
                has_rows = True
                outcomes.note([part[cells_of(name)] for name in self.names])
                yield part
        if not has_rows:
            raise InputError("No row meets --where." if self._conditions else "The file has no rows of data.")
        outcomes.check()

    def _origin(self, rows: pl.DataFrame, name: str) -> Origin:
        sources = (list(self._sources), rows[SOURCE].to_numpy()) if SOURCE in rows.columns else None
        return Origin.of_column(name, lines=_as_array(rows[ROW]), sources=sources)

    def _text(self, rows: pl.DataFrame, name: str) -> TextColumn:
        cells, typed = rows[cells_of(name)], rows.get_column(numbers_of(name), default=None)
        if cells.dtype.is_numeric() or cells.dtype == pl.Duration:
            typed = cells.cast(pl.Float64) if cells.dtype.is_numeric() else cells.dt.total_microseconds() / 36e8
            cells = cells if cells.dtype.is_numeric() else typed
        return TextColumn(self._origin(rows, name), cells.cast(pl.String), self.notation, typed)

    def _column(self, rows: pl.DataFrame, name: str) -> Column:
        if (cells := rows[cells_of(name)]).dtype != pl.String:
            if not self.first.sheet.is_typed:
                return ArrayColumn(self._origin(rows, name), _as_array(cells))
            from predecide.data.frames import typed_column

            return typed_column(self._origin(rows, name), cells, self.notation)
        text, header = self._text(rows, name), self.first.header
        phrases = [IN_HOURS] if any(map(self.first.sheet.has_durations, header.places(name))) else []
        if header.second_names:
            phrases.append(f"row {header.second_names} is taken as a second row of names")
        check = partial(self._check_totals, name)
        return FileColumn(
            text.origin, cells, self.notation, text.typed, check_totals=check, of_sheet=Remarks(tuple(phrases))
        )

    def _columns(self, rows: pl.DataFrame) -> dict[str, Column]:
        columns = {name: self._column(rows, name) for name in self.names}
        if self._is_measured and (self._qualifier or self._beside or self._unit_column):
            values = columns[self.names[0]]
            columns[self.names[0]] = Measured(
                values, values.origin, partial(self._sides, rows), partial(self._converted, rows), self._unit_remarks
            )
        return columns

    def _sides(self, rows: pl.DataFrame) -> Sides | None:
        if self._qualifier:
            return qualifiers.sides_in(self._text(rows, self._qualifier))
        if found := [name for name in self._beside if qualifiers.marks_limits(self._text(rows, name).labels().keys)]:
            options = " or ".join(f"--qualifier {shlex.quote(name)}" for name in found)
            raise InputError(
                f'Column "{found[0]}" has signs such as < or U, which may mark values of "{self.names[0]}" as limits. '
                f"If they do, give {options}; if not, give --qualifier none."
            )
        return None

    def _unit_labels(self, rows: pl.DataFrame) -> pl.DataFrame:
        return Units.labels([rows[cells_of(name)] for name in self.by], rows[cells_of(self._unit_column)])

    @cached_property
    def _units(self) -> Units:
        filled = (part.filter(part[cells_of(self.names[0])].is_not_null()) for part in self._wanted())
        tallies = pl.concat(self._unit_labels(part).group_by(pl.all()).len() for part in filled)
        tally = tallies.group_by(pl.exclude("len")).sum()
        return Units(self._unit_column, tally, bool(self.file.units), self._unit or None)

    def _converted(self, rows: pl.DataFrame, values: Array) -> Array:
        return self._units.converted(values, self._unit_labels(rows)) if self._unit_column else values

    def _unit_remarks(self) -> Remarks:
        return self._units.remarks() if self._unit_column else Remarks()

    def _check_totals(self, name: str, decimal: str) -> None:
        if (name, decimal) in self._checked:
            return
        for place, (title, source) in enumerate(self._sources.items()):
            if source.suspicion:
                own = (part for part in self._every_row() if SOURCE not in part.columns or part[SOURCE][0] == place)
                numbered = (
                    part.with_columns(pl.Series(totals.NUMBER, self._text(part, name).numbers_or_nan(decimal)))
                    for part in own
                )
                where = f' of "{title}"' if len(self._sources) > 1 else ""
                totals.refuse(numbered, WANTED, f'Column "{name}"{where}')
        self._checked.add((name, decimal))


def _as_array(numbers: pl.Series) -> NDArray[Any]:
    """Several times faster than letting polars join the blocks, for which it maps fresh memory."""
    return np.concatenate([block.to_numpy() for block in numbers.get_chunks()])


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
