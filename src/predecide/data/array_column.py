"""A NumPy array as a column."""

import datetime
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from predecide.core.arrays import Array, floats
from predecide.data.columns import IN_HOURS, Column, Dates, Origin, Sides
from predecide.data.labels import Coded, code_numbers, code_objects
from predecide.data.remarks import Remarks

if TYPE_CHECKING:
    from predecide.data.cells import TextColumn


@dataclass(frozen=True, eq=False)
class ArrayColumn(Column):
    origin: Origin
    values: NDArray[Any]

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def _as_text(self) -> "TextColumn":
        from predecide.data.cells import TextColumn

        return TextColumn.of(self.origin, self.values)

    def _has_durations(self) -> bool:
        if self.values.dtype.kind != "O":
            return self.values.dtype.kind == "m"
        return isinstance(next((each for each in self.values if each is not None), None), datetime.timedelta)

    def remarks(self) -> Remarks:
        if self._has_durations():
            return Remarks((IN_HOURS,))
        return self._as_text.remarks() if "_as_text" in vars(self) else Remarks()

    def dates(self) -> Dates:
        return self.values.astype("datetime64[us]") if self.values.dtype.kind == "M" else self._as_text.dates()

    def _plain(self) -> Array | None:
        """The values as floats, unless they hold text or something else that only looks like a number."""
        kind = self.values.dtype.kind
        if self._has_durations():
            spans = self.values if kind == "m" else [each if each == each else None for each in self.values]
            return floats(np.asarray(spans, dtype="timedelta64[us]") / np.timedelta64(1, "h"))
        if kind in "biuf" or (
            kind == "O" and not any(issubclass(each, str | bytes) for each in set(map(type, self.values)))
        ):
            try:
                return floats(self.values)
            except (TypeError, ValueError):
                return None
        return None

    def numbers(self) -> Array:
        plain = self._plain()
        return self._as_text.numbers() if plain is None else plain

    def flags(self) -> Array:
        plain = self._plain()
        return self._as_text.flags() if plain is None else plain

    def limits(self) -> tuple[Array, Sides]:
        plain = self._plain()
        return self._as_text.limits() if plain is None else (plain, np.zeros(len(plain), dtype=np.int8))

    def is_numeric(self) -> bool:
        kind = self.values.dtype.kind
        return kind in "iuf" or self._has_durations() or (kind in "OSU" and self._as_text.is_numeric())

    def labels(self) -> Coded:
        return code_numbers(self.values) if self.values.dtype.kind in "iuf" else code_objects(self.values.tolist())
