"""Some of a table's rows, as a table of their own."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from predecide.core.arrays import Array, Index
from predecide.data.columns import Column, Dates, Origin, Sides
from predecide.data.labels import Coded
from predecide.data.remarks import Remarks


@dataclass(frozen=True, eq=False)
class Subset(Column):
    whole: Column
    rows: Index

    @cached_property
    def origin(self) -> Origin:  # type: ignore[override]
        origin = self.whole.origin
        sources = origin.sources and (origin.sources[0], origin.sources[1][self.rows])
        return replace(
            origin, lines=self.rows + 1 if origin.lines is None else origin.lines[self.rows], sources=sources
        )

    def __len__(self) -> int:
        return len(self.rows)

    def numbers(self) -> Array:
        return self.whole.numbers()[self.rows]

    def flags(self) -> Array:
        return self.whole.flags()[self.rows]

    def limits(self) -> tuple[Array, Sides]:
        values, sides = self.whole.limits()
        return values[self.rows], sides[self.rows]

    def dates(self) -> Dates:
        return self.whole.dates()[self.rows]

    def is_numeric(self) -> bool:
        return self.whole.is_numeric()

    def remarks(self) -> Remarks:
        return self.whole.remarks()

    def labels(self) -> Coded:
        codes, keys = self.whole.labels()
        present, places = np.unique(codes[self.rows], return_inverse=True)
        return Coded(places, [keys[code] for code in present])
