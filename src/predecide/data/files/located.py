"""Where the table lies in one file or sheet, and its rows by the names of their columns."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import polars as pl

from predecide.core.errors import InputError
from predecide.data import limits
from predecide.data.cells import GLANCE, Notation, bare_numbers
from predecide.data.files import qualifiers, totals, units
from predecide.data.files.body import Body, Row, cell_at
from predecide.data.files.file import File
from predecide.data.files.header import find_header
from predecide.data.files.sheets import ROW, Sheet
from predecide.data.files.where import row_range


def cells_of(name: str) -> str:
    """What a column is called in the frames, where no name of the user's can collide or pass for a pattern."""
    return f"cells of {name}."


def numbers_of(name: str) -> str:
    """The same for a workbook's own numbers in that column."""
    return f"numbers of {name}."


class Located:
    """The table that has the columns `names`, on one of these sheets."""

    def __init__(self, file: File, sheets: Sequence[Sheet], names: Sequence[str]) -> None:
        first, last = row_range(file.rows)
        self.header = find_header(sheets, names, file.header)
        self.sheet = self.header.sheet
        if first and first <= self.header.number:
            raise InputError(f"--rows must begin below the header, which is row {self.header.number}.")
        self.body = Body.of(self.sheet.head, first - 1 if first else self.header.end, last, self.header.cells)
        self.places = {self.header.place(name) for name in names}

    def facts(self) -> Mapping[str, str]:
        """How it is read."""
        header = self.header
        rows = f"rows {header.number} to {header.end}" if header.end > header.number else f"row {header.number}"
        return {**self.sheet.facts(), **({} if self.sheet.is_typed else {"Header": rows if header.number else "none"})}

    @cached_property
    def _first_rows(self) -> list[Row]:
        return [row for row in self.sheet.head[self.body.start : self.body.stop] if not self.body.is_skipped(row)]

    @cached_property
    def suspicion(self) -> totals.Suspicion:
        """If the user says where the data end, totals are not looked for."""
        if self.body.stop:
            return totals.Suspicion()
        last = [row for row in self.sheet.tail() if not (self.body.is_skipped(row) or self.body.may_be_footer(row))]
        return totals.Suspicion.of(self._first_rows, [row for row in last if list(row) != self.header.cells])

    def possible_qualifiers(self, name: str) -> list[str]:
        """The columns beside this one that are not in use, and have shown nothing but qualifiers."""
        rows = self._first_rows or self.sheet.sample()
        beside = qualifiers.places_beside(rows, self.header.place(name), len(self.header.cells))
        return [self.header.name_at(place) for place in beside if place not in self.places]

    def unit_column(self) -> str | None:
        """A column of units of measurement that is not in use."""
        for place in set(range(len(self.header.cells))) - self.places:
            if units.NAME.fullmatch(name := self.header.name_at(place)):
                rows = self._first_rows or self.sheet.sample()
                if units.are_units({cell_at(row, place) for row in rows}):
                    return name
        return None

    def _type_of(self, place: int, notation: Notation) -> type[pl.DataType]:
        """A header that comes again must fail to parse, so a column whose name is blank or a number stays text."""
        name = pl.Series([self.header.cells[place]])
        if not self.sheet.gains_by_types or (self.header.number and bare_numbers(name, pl.Float64).dtype != pl.String):
            return pl.String
        return notation.type_of([cell_at(row, place) for row in self._first_rows[:GLANCE]])

    def frames(
        self, names: Sequence[str], numeric: Collection[str], notation: Notation, *, with_kinds: bool
    ) -> Iterator[pl.DataFrame]:
        """Every row of data, in parts. A column that only another stacked sheet has is blank.

        The columns in `numeric` are wanted only as numbers, and may come as such.
        """
        places = {name: found[0] for name in names if (found := self.header.places(name))}
        as_text = {*(place for name, place in places.items() if name not in numeric), *self.suspicion.places}
        types = {
            place: pl.String if place in as_text else self._type_of(place, notation)
            for place in sorted({*places.values(), *as_text})
        }
        parts = in_parts(self.sheet.frames(self.body, types))
        for part in self.suspicion.marked(parts) if with_kinds else parts:
            # Taken as series, since `select` would first copy the blocks of each column into one.
            columns = [part[ROW], *([part[totals.KIND]] if with_kinds else [])]
            for name in names:
                cells = part[str(places[name])] if name in places else pl.Series(dtype=pl.String).clear(len(part))
                columns.append(cells.alias(cells_of(name)))
                if name in places and (typed := self.sheet.typed(places[name], part[ROW])) is not None:
                    columns.append(typed.alias(numbers_of(name)))
            yield pl.DataFrame(columns)


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One after another. If a column is text in any, its numbers become text again, which costs a copy of all."""
    are_alike = all(frame.schema == frames[0].schema for frame in frames)
    return pl.concat(frames, how="vertical" if are_alike else "diagonal_relaxed")


def in_parts(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same rows, `limits.PART` at a time."""
    left = pl.DataFrame()
    for frame in frames:
        left = stacked([left, frame]) if len(left) else frame
        while len(left) >= limits.PART:
            yield left[: limits.PART]
            left = left[limits.PART :]
    if len(left):
        yield left
