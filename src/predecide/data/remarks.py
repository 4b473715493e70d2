"""What reading did to the data, which every printout tells."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from predecide.core.errors import InputError


@dataclass(frozen=True)
class Remarks:
    """Phrases for the line about the data, and each group's unit of measurement by its labels as text."""

    phrases: tuple[str, ...] = ()
    units: Mapping[tuple[str, ...], str] = field(default_factory=dict)
    unit_column: str = ""

    def plus(self, other: "Remarks") -> "Remarks":
        for key in self.units.keys() & other.units.keys():
            self.require_one_unit([self.units[key], other.units[key]])
        phrases = tuple(dict.fromkeys(self.phrases + other.phrases))
        return Remarks(phrases, {**self.units, **other.units}, self.unit_column or other.unit_column)

    def unit_of(self, key: Any) -> str | None:
        labels = tuple("" if part is None else str(part) for part in (key if isinstance(key, tuple) else [key]))
        return self.units.get(labels[: len(next(iter(self.units), ()))])

    def require_one_unit(self, units: list[str | None]) -> None:
        """For work that sets values against each other."""
        if len(known := sorted(set(filter(None, units)))) > 1:
            raise InputError(
                f"Some of these values are in {known[0]} and some in {known[1]}. "
                f'To have all in one, give --units "{self.unit_column}={known[0]}".'
            )
