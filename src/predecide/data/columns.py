"""One column of users' data, read as numbers, flags or labels."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from predecide.core.arrays import Array, Mask
from predecide.core.errors import InputError, row_name
from predecide.data.labels import Coded
from predecide.data.remarks import Remarks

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
    column: str | None = None  # its name, unless it came as a bare argument

    @classmethod
    def of_column(cls, name: str, **whereabouts: Any) -> "Origin":
        return cls(f'Column "{name}"', column=name, **whereabouts)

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
