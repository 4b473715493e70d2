"""Costs that differ by group or row. A loss holds them as given, until it meets the groups of a distribution."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Shape, with_fields
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups, in_order_of
from predecide.core.ranges import Plausible, Range
from predecide.present import words

T = TypeVar("T")


class PerGroup:
    """A cost for each group: a list in their order, or a dict or a series by key."""

    # Not a dataclass: `ranged` would search it for ranges.
    def __init__(self, name: str, given: Any, rule: checks.Rule) -> None:
        entries = list(given.values()) if isinstance(given, Mapping) else given
        if isinstance(entries, list | tuple) and any(isinstance(entry, Range) for entry in entries):
            raise InputError(
                f"{name} differs by group, so it takes no ranges. Multiply the whole loss by a range instead, "
                "as in pre.between(0.5, 2) * loss."
            )
        values = rule(name, entries)
        if values.ndim != 1 or not values.size:
            raise InputError(f"{name} must be one number or one for each group, but its shape is {values.shape}.")
        self.name, self.rule = name, rule
        is_keyed = isinstance(given, Mapping) or checks.is_series(given)
        self.given = (dict(given) if isinstance(given, Mapping) else given.copy()) if is_keyed else values.copy()

    def __repr__(self) -> str:
        return repr(self.given)

    def paired(self, groups: Groups | None, shape: Shape) -> Array:
        values = self.rule(self.name, by_group(groups, self.name, self.given))
        if values.shape != shape[-1:]:
            wanted = f"one for each of the {shape[-1]:,} groups" if shape else "one number, as there are no groups"
            raise InputError(f"{self.name} has {words.counted(values.size, 'value')}. Give {wanted}.")
        return values


def price(name: str, given: Any, rule: checks.Rule = checks.positive) -> Any:
    """A checked number or range, or a `PerGroup`."""
    if isinstance(given, PerGroup):
        return given
    is_several = isinstance(given, Mapping | list | tuple) or np.ndim(given) > 0
    return PerGroup(name, given, rule) if is_several else rule.plausible(name, given)


def by_group(groups: Groups | None, name: str, given: Any) -> Any:
    """`in_order_of`, but a key that is no group is refused: it is likely a misspelling."""
    if groups is None and isinstance(given, Mapping):
        raise InputError(f"{name} is a dict by group, but there are no groups. Give one number, or fit with by=.")
    is_named = isinstance(given, Mapping) or (checks.is_series(given) and given.index.dtype.kind not in "iu")
    if groups is not None and is_named:
        known = set(groups.keys)
        if strays := [key for key, _ in given.items() if key not in known]:
            raise InputError(
                f"{name} has a value for {listed(map(repr, strays))}, but there is no such group. "
                f"The groups are: {listed(map(repr, groups.keys))}."
            )
        if len(given) > len(known):
            raise InputError(f"{name} has several values for one group. Give one for each.")
    return in_order_of(groups, name, given)


def paired(holder: T, groups: Groups | None, shape: Shape) -> T:
    """A loss, or any nested dataclasses and tuples, with each `PerGroup` as an array in the order of the groups."""
    found: Any = holder
    if isinstance(holder, PerGroup):
        found = holder.paired(groups, shape)
    elif isinstance(holder, tuple):
        found = tuple(paired(part, groups, shape) for part in holder)
    elif is_dataclass(holder) and differs_by_group(holder):
        parts = {field.name: paired(getattr(holder, field.name), groups, shape) for field in fields(holder)}
        found = with_fields(holder, **parts)
    return found  # type: ignore[no-any-return]


def differs_by_group(holder: object) -> bool:
    if isinstance(holder, tuple):
        return any(map(differs_by_group, holder))
    if is_dataclass(holder):
        return any(differs_by_group(getattr(holder, field.name)) for field in fields(holder))
    return isinstance(holder, PerGroup)


def price_in_words(cost: Plausible) -> str:
    if isinstance(cost, np.ndarray) and cost.ndim:
        least, most = np.nanmin(cost), np.nanmax(cost)
        return words.stated(Range(least, most)) + (" (by group)" if least < most else "")
    return words.stated(cost)
