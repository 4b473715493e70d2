"""The keys of a grouped answer."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from predecide.core.arrays import Index, Mask
from predecide.core.checks import is_series
from predecide.core.errors import InputError, listed, unknown_name


@dataclass(frozen=True, eq=False)
class Groups:
    """Group keys, in the order of the last axis. With several columns each key is a tuple."""

    columns: tuple[str, ...]
    keys: Sequence[Any]  # a list, or for many numbered groups a range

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
        return [self.keys[place] for place in np.flatnonzero(mask).tolist()]

    def by_column(self) -> dict[str, list[Any]]:
        if len(self.columns) == 1:
            return {self.columns[0]: list(self.keys)}
        return {name: [key[place] for key in self.keys] for place, name in enumerate(self.columns)}

    @property
    def labels(self) -> list[Any]:
        """What results call the groups. New rows of a regression go by their settings."""
        return list(self.keys)

    def union(self, other: "Groups") -> "Groups":
        if self.keys == other.keys:
            return self
        return Groups(self.columns, sorted_keys({*self.keys, *other.keys}))


def with_label(groups: Groups | None, column: str, label: str) -> Groups:
    """With one more column, in which every group has this label."""
    if groups is None:
        return Groups((column,), [label])
    keys = [(*(key if isinstance(key, tuple) else [key]), label) for key in groups.keys]
    return Groups((*groups.columns, column), keys)


def require_same_grouping(first: Groups | None, *later: Groups | None) -> None:
    """For data that are added to a fit's."""
    if len({0 if each is None else len(each.columns) for each in (first, *later)}) > 1:
        had = f"by {listed(first.columns)}" if first else "without by="
        raise InputError(f"update must group the data as the fit did: {had}.")


def in_order_of(groups: Groups | None, name: str, value: Any) -> Any:
    """A dict by group, or a pandas series that is labelled by group, as a list. Anything else stays as it is."""
    if groups is None or not (isinstance(value, Mapping) or _is_labelled_by(groups, value)):
        return value
    by_key = dict(value.items())
    if absent := [key for key in groups.keys if key not in by_key]:
        raise InputError(f"{name} has no value for {listed(map(repr, absent))}. Give one for each.")
    return [by_key[key] for key in groups.keys]


def _is_labelled_by(groups: Groups, value: Any) -> bool:
    """Whole-number labels may be only the row numbers of a table, unless their name or their values show otherwise."""
    if not is_series(value) or not value.index.is_unique:
        return False
    labels = set(value.index)
    if value.index.dtype.kind not in "iu" or value.index.name in groups.columns:
        return not labels.isdisjoint(groups.keys)
    return labels == set(groups.keys) != set(range(len(groups)))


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
