"""Things that depend on a point in a box of plausible ranges."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from predecide.core.arrays import Array, floats, with_fields
from predecide.core.errors import InputError
from predecide.core.ranges import Plausible, Range

T = TypeVar("T")
U = TypeVar("U")
T_co = TypeVar("T_co", covariant=True)
Point: TypeAlias = Sequence[Array]

# Metadata for dataclass fields that may hold a range.
MONOTONE = {"monotone": True}  # a cost, or a setting that only shifts a distribution up or down
GEOMETRIC = {"geometric": True}  # a size, to be searched evenly in its logarithm

REMEMBERED = 2  # values: those at the middle and on the first grid
NEAR_ZERO = 1e-12  # a geometric axis from 0 also visits this share of its top, as a figure may jump at 0


@dataclass(frozen=True)
class Axis:
    """One range in a box."""

    low: float
    high: float
    monotone: bool = False
    geometric: bool = False

    def at(self, share: Array) -> Array:
        """The value `share` of the way from `low` to `high`."""
        if self.geometric and self.high > self.low:
            growth = math.log(self.high / (self.low or self.high * NEAR_ZERO))
            share = np.expm1(growth * share) / np.expm1(growth)
        return (1 - share) * self.low + share * self.high


@dataclass(frozen=True)
class Ranged(Generic[T_co]):
    """A box, and a function from a point in it to a value. Without ranges the box has no axes.

    A point has one array for each axis. Its arrays broadcast against the value's own, so one call can visit many.
    """

    axes: tuple[Axis, ...]
    at: Callable[[Point], T_co]

    def map(self, function: Callable[[T_co], U]) -> "Ranged[U]":
        if not self.axes:
            return fixed(function(self.at(())))
        return Ranged(self.axes, partial(_composed, function, self.at))

    def join(self, other: "Ranged[U]") -> "Ranged[tuple[T_co, U]]":
        """Both values, over the product of their boxes."""
        return together([self, other])

    def middle(self) -> T_co:
        return self.at([axis.at(floats(0.5)) for axis in self.axes])

    def single(self, asker: str) -> T_co:
        """The one value, for a caller that takes no ranges."""
        if self.axes:
            raise InputError(f"{asker} takes no ranges. Put one number in place of each between(...).")
        return self.at(())

    def unordered(self) -> "Ranged[T_co]":
        """The same, but with no axis taken as monotone."""
        return Ranged(tuple(dataclasses.replace(axis, monotone=False) for axis in self.axes), self.at)

    def remembering(self) -> "Ranged[T_co]":
        """The same, but it keeps its first values, with their tables. Every search starts at the same points."""
        kept: dict[object, T_co] = {}

        def at(point: Point) -> T_co:
            key = tuple((each.shape, each.tobytes()) for each in point)
            if key not in kept and len(kept) < REMEMBERED:
                kept[key] = self.at(point)
            return kept[key] if key in kept else self.at(point)

        return Ranged(self.axes, at)

    def dearest(self) -> "Ranged[T_co]":
        """The same without its monotone axes, such as prices. Each is held at the top of its range."""

        def at(point: Point) -> T_co:
            rest = iter(point)
            return self.at([floats(axis.high) if axis.monotone else next(rest) for axis in self.axes])

        return Ranged(tuple(axis for axis in self.axes if not axis.monotone), at)


def fixed(value: T) -> Ranged[T]:
    return Ranged((), partial(_constant, value))


def ranged(template: T) -> Ranged[T]:
    """Make an axis of each `Range` in nested dataclasses, tuples and dicts. Each use of a range varies alone."""
    axes = tuple(_axes_in(template, {}))
    return Ranged(axes, partial(_filled_from, template)) if axes else fixed(template)


def together(parts: Sequence[Ranged[Any]]) -> Ranged[Any]:
    """A tuple of the values, over the product of their boxes."""
    return Ranged(tuple(axis for part in parts for axis in part.axes), partial(_each_at, tuple(parts)))


def settled(setting: Plausible | None) -> Array:
    """A setting at one point of the box, where no range is left."""
    assert setting is not None and not isinstance(setting, Range)
    return floats(setting)


def _constant(value: T, _: Point) -> T:
    return value


def _composed(outer: Callable[[T], U], inner: Callable[[Point], T], point: Point) -> U:
    return outer(inner(point))


def _each_at(parts: Sequence[Ranged[Any]], point: Point) -> tuple[Any, ...]:
    values = iter(point)
    return tuple(part.at([next(values) for _ in part.axes]) for part in parts)


def _axes_in(value: object, metadata: Any) -> Iterator[Axis]:
    if isinstance(value, Range):
        yield Axis(float(value.low), float(value.high), metadata.get("monotone", False), "geometric" in metadata)
    elif isinstance(value, tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _axes_in(part, metadata)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _axes_in(getattr(value, field.name), field.metadata)


def _filled_from(template: Any, point: Point) -> Any:
    return _filled(template, iter(point))


def _filled(value: Any, point: Iterator[Array]) -> Any:
    if isinstance(value, Range):
        return next(point)
    if isinstance(value, tuple):
        return tuple(_filled(part, point) for part in value)
    if isinstance(value, dict):
        return {key: _filled(part, point) for key, part in value.items()}
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        return with_fields(value, **{name: _filled(getattr(value, name), point) for name in names})
    return value
