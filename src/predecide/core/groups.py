"""The keys of a grouped answer."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from predecide.core.arrays import Index, Mask
from predecide.core.errors import InputError, listed, unknown_name


@dataclass(frozen=True, eq=False)
class Groups:
    """Group keys, in the order of the last axis. With several columns each key is a tuple."""

    columns: tuple[str, ...]
    keys: list[Any]

    @classmethod
    def numbered(cls, size: int) -> "Groups":
        return cls(("group",), list(range(size)))

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return dict(zip(self.keys, range(len(self.keys)), strict=True))

    def place(self, key: Any) -> int:
        if not isinstance(key, Hashable) or key not in self._places:
            plain = all(isinstance(each, str) for each in (key, *self.keys))  # else 1 must be told from "1"
            raise unknown_name("group", key if plain else repr(key), self.keys if plain else map(repr, self.keys))
        return self._places[key]

    def places(self, keys: Iterable[Hashable]) -> Index:
        return np.fromiter(map(self._places.__getitem__, keys), dtype=np.intp)

    def where(self, mask: Mask) -> list[Any]:
        return [self.keys[place] for place in np.flatnonzero(mask)]

    def by_column(self) -> dict[str, list[Any]]:
        if len(self.columns) == 1:
            return {self.columns[0]: self.keys}
        return {name: [key[place] for key in self.keys] for place, name in enumerate(self.columns)}

    def union(self, other: "Groups") -> "Groups":
        if self.keys == other.keys:
            return self
        return Groups(self.columns, sorted_keys({*self.keys, *other.keys}))


def sorted_keys(keys: Iterable[Any]) -> list[Any]:
    """Keys in rising order, a blank last."""
    keys = list(keys)
    try:
        plain = not keys or not (isinstance(keys[0], tuple) or None in keys)
        return sorted(keys, key=None if plain else _blanks_last)
    except TypeError:
        kinds = listed(sorted({type(key).__name__ for key in keys if key is not None}))
        raise InputError(f"Group labels must all be of one kind, but these are mixed ({kinds}).") from None


def _blanks_last(key: Any) -> Any:
    return tuple(map(_blanks_last, key)) if isinstance(key, tuple) else (key is None, key)
