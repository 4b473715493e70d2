"""A file's columns, with the checks and the changes that its other rows and columns call for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from predecide.core.arrays import Array
from predecide.data.cells import KEEP_CENSORED, TextColumn
from predecide.data.columns import Column, Dates, Origin, Sides
from predecide.data.labels import Coded
from predecide.data.remarks import Remarks


@dataclass(frozen=True, eq=False, kw_only=True)
class FileColumn(TextColumn):
    """A column of text in a file. Its numbers may not include a total."""

    check_totals: Callable[[str], None]  # given the decimal mark
    of_sheet: Remarks

    def _without_totals(self, values: Array, decimal: str | None = None) -> Array:
        self.check_totals(decimal or self.decimal)
        return values

    def numbers(self) -> Array:
        return self._without_totals(super().numbers())

    def flags(self) -> Array:
        # Named outcomes are not numbers, so their decimal mark need not be settled.
        return self._without_totals(super().flags(), None if self.notation.success is None else ".")

    def limits(self) -> tuple[Array, Sides]:
        values, sides = super().limits()
        return self._without_totals(values), sides

    def remarks(self) -> Remarks:
        return super().remarks().plus(self.of_sheet)


@dataclass(frozen=True, eq=False)
class Measured(Column):
    """The column of values, with what the columns of qualifiers and units say of it."""

    written: Column
    origin: Origin
    qualifiers: Callable[[], Sides | None]
    converted: Callable[[Array], Array]
    of_units: Callable[[], Remarks]

    def __len__(self) -> int:
        return len(self.written)

    def limits(self) -> tuple[Array, Sides]:
        values, sides = self.written.limits()
        if (marked := self.qualifiers()) is not None:
            if (bare := (marked != 0) & np.isnan(values)).any():
                raise self.origin.fault(bare, "its qualifier marks a limit, but it is blank", "Fill the limit in.")
            if (opposed := marked * sides < 0).any():
                raise self.origin.fault(opposed, "its sign and its qualifier disagree", "Correct one.")
            sides = marked | sides
        return self.converted(values), sides

    def numbers(self) -> Array:
        values = self.written.numbers()
        if (marked := self.qualifiers()) is not None and marked.any():
            raise self.origin.fault(marked != 0, "its qualifier marks a non-detect or a limit", KEEP_CENSORED)
        return self.converted(values)

    def flags(self) -> Array:
        return self.numbers() if self.is_numeric() else self.written.flags()

    def is_numeric(self) -> bool:
        return self.written.is_numeric()

    def labels(self) -> Coded:
        return self.written.labels()

    def dates(self) -> Dates:
        return self.written.dates()

    def remarks(self) -> Remarks:
        return self.written.remarks().plus(self.of_units())
