"""One column of users' data, read as numbers, flags or labels."""

import datetime
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from predecide.core.arrays import Array, Mask, floats
from predecide.core.errors import InputError, row_name
from predecide.data.labels import Coded, code_numbers, code_objects
from predecide.data.remarks import Remarks

if TYPE_CHECKING:
    from predecide.data.cells import TextColumn

Dates: TypeAlias = NDArray[np.datetime64]
Sides: TypeAlias = NDArray[np.int8]  # -1 for a value below the one written, 1 for one above it, else 0
IN_HOURS = "durations are in hours"


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a column came from, for messages. `lines` has a file's own row numbers; an engine's rows have none."""

    title: str
    lines: NDArray[np.integer] | None = None
    is_numbered: bool = True
    sources: tuple[Sequence[str], NDArray[np.integer]] | None = None  # stacked files or sheets, and each row's

    @property
    def column(self) -> str | None:
        """The column's name, unless it came as a bare argument."""
        return self.title.partition('"')[2].rpartition('"')[0] or None

    def at(self, row: int) -> str:
        place = row_name(row) if self.lines is None else f"row {self.lines[row]}"
        if self.sources:
            place += f' of "{self.sources[0][self.sources[1][row]]}"'
        return f"{self.title}, {place}" if self.is_numbered else self.title

    def fault(self, broken: Mask, complaint: str, advice: str = "") -> InputError:
        """The error for the first broken row, which `complaint` describes."""
        rows = np.flatnonzero(broken)
        more = f" ({len(rows) - 1:,} more like it)" if len(rows) > 1 else ""
        return InputError(f"{self.at(int(rows[0]))}: {complaint}{more}. {advice}".rstrip())


class Column(ABC):
    origin: Origin

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def numbers(self) -> Array:
        """Blanks are nan. Anything else that is not a number is an error."""

    @abstractmethod
    def flags(self) -> Array:
        """As `numbers`, but yes and no, or true and false, are 1 and 0."""

    @abstractmethod
    def limits(self) -> tuple[Array, Sides]:
        """As `numbers`, but "<5", "ND<5" and ">5" are 5, with the side of it on which the value lies."""

    @abstractmethod
    def dates(self) -> Dates:
        """Dates or times, with NaT for a blank. Anything else is an error."""

    def remarks(self) -> Remarks:
        """What was done to get its numbers."""
        return Remarks()

    def categories(self) -> list[Any]:
        """The labels in the order that the column itself declares, if it does."""
        return []

    @abstractmethod
    def is_numeric(self) -> bool:
        """Whether it is meant as numbers. A stray word does not make it a category: `numbers` then names its row."""

    @abstractmethod
    def labels(self) -> Coded:
        """The sorted distinct labels, a blank one last as None, and each row's place among them."""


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


def as_column(title: str, values: Any) -> Column:
    """A list, an array or a series of any library as a column."""
    if isinstance(values, Column):
        return values
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        hint = " A column name needs data=." if isinstance(values, str) else ""
        raise InputError(f"{title} must be a list, an array or a series, but it is {reprlib.repr(values)}.{hint}")
    if not isinstance(values, list | tuple | range | np.ndarray):
        from predecide.data.frames import series_column

        if (column := series_column(Origin(title), values)) is not None:
            return column
        values = values if hasattr(values, "__array__") else list(values)
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{title} must be one list of values, but it holds lists of unequal lengths.") from None
    if array.ndim != 1:
        raise InputError(f"{title} must be one column, but its shape is {array.shape}. For a table, use data=.")
    # NumPy turns a list that mixes text with numbers or nan into all text.
    return ArrayColumn(Origin(title), np.asarray(values, dtype=object) if array.dtype.kind == "U" else array)
