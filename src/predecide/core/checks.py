"""Argument checks. Each names the argument, shows the value at fault and says what is allowed."""

import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar, cast, get_args

import numpy as np

from predecide.core.arrays import Array, Mask, Shape, floats
from predecide.core.errors import InputError, listed
from predecide.core.ranges import Plausible, Range

T = TypeVar("T")

DEFAULT_SEED = 0
LARGEST_WHOLE = 2.0**53  # past this, doubles skip whole numbers
SUM_SLACK = 1e-9


@dataclass(frozen=True)
class Rule:
    """What a number must be. The same rules check arguments and columns of data."""

    demand: str
    holds: Callable[[Array], Mask]
    is_share: bool = False  # so that it may have been given as a percentage

    def __call__(self, name: str, value: object) -> Array:
        """A number or an array of them, as an array."""
        array = numbers(name, value)
        broken = ~self.holds(array)
        if broken.any():
            found = float(array[broken][0])
            where = "it" if array.ndim == 0 else f"the entry at index {np.flatnonzero(broken)[0]}"
            hint = f" For {found:g}%, write {found / 100:g}." if self.is_share else ""
            raise InputError(f"{name} must be {self.demand}, but {where} is {found:g}.{hint * (1 < found < 100)}")
        return array

    def one(self, name: str, value: object) -> float:
        array = self(name, value)
        if array.ndim:
            raise InputError(f"{name} must be one number, but it is {reprlib.repr(value)}.")
        return float(array)

    def plausible(self, name: str, value: object) -> Plausible:
        """One number, or a range whose ends both keep the rule."""
        if isinstance(value, Range):
            return Range(self.one(name, value.low), self.one(name, value.high))
        return self.one(name, value)


def _is_whole(x: Array) -> Mask:
    return np.asarray((np.abs(x) <= LARGEST_WHOLE) & (x == np.floor(x)))


number = Rule("a number", lambda x: ~np.isnan(x))
finite = Rule("a finite number", np.isfinite)
positive = Rule("positive and finite", lambda x: (x > 0) & (x < np.inf))
non_negative = Rule("finite and not negative", lambda x: (x >= 0) & (x < np.inf))
count = Rule("a whole number from 0 to 2^53", lambda x: (x >= 0) & _is_whole(x))
positive_count = Rule("a whole number from 1 to 2^53", lambda x: (x >= 1) & _is_whole(x))
probability = Rule("between 0 and 1, and neither", lambda x: (x > 0) & (x < 1), is_share=True)
share = Rule("between 0 and 1", lambda x: (x >= 0) & (x <= 1), is_share=True)
flag = Rule("true or false (1 or 0)", lambda x: (x == 0) | (x == 1))


def is_series(value: Any) -> bool:
    """Whether it is a pandas series, told without importing pandas."""
    return getattr(value, "ndim", 0) == 1 and hasattr(value, "to_dict")


def by_label(value: Any, names: Collection[Any]) -> Any:
    """A pandas series as a dict, if its labels are names; anything else as it is. Its order then does not matter."""
    if not is_series(value):
        return value
    return value.to_dict() if all(isinstance(name, str) for name in (*names, *value.index)) else value


def numbers(name: str, value: Any) -> Array:
    """Anything numeric as an array; nan and inf pass."""
    if isinstance(value, Range):
        raise InputError(f"{name} takes no range. between(...) belongs in a prior or a loss.")
    try:
        array = np.asarray(value)
        if value is not None and array.dtype.kind in "biufO":
            return floats(array)
    except OverflowError:
        raise InputError(f"{name} is too large to work with: numbers end near 1e308.") from None
    except MemoryError:
        raise InputError(f"{name} has too many entries to hold in memory. Give fewer at a time.") from None
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be a number or an array of numbers, but it is {reprlib.repr(value)}.")


def weights(name: str, value: object) -> Array:
    """Shares of a whole."""
    array = non_negative(name, value)
    if array.ndim != 1 or abs(array.sum() - 1) > SUM_SLACK:
        raise InputError(f"{name} must be a list that sums to 1, but the sum is {array.sum():.10g}.")
    return floats(array / array.sum())


def few(name: str, values: object, most: int, example: str) -> list[Any]:
    """A list of things to try, each of which takes work. One without end is refused before it fills the memory."""
    is_list = (
        isinstance(values, Iterable) and not isinstance(values, str | Mapping) and getattr(values, "ndim", None) != 0
    )
    found = list(islice(cast(Iterable[Any], values), most + 1)) if is_list else []
    if not 0 < len(found) <= most:
        raise InputError(f"{name} must be a list of 1 to {most:,} {example}, but it is {reprlib.repr(values)}.")
    return found


def one_of(name: str, value: T, allowed: Collection[T]) -> T:
    if not any(value is option or (isinstance(value, str) and value == option) for option in allowed):
        raise InputError(f"{name} must be one of {listed(map(repr, allowed))}, but it is {reprlib.repr(value)}.")
    return value


def word(name: str, value: T, kind: Any) -> T:
    """One of the words of a `Literal` in `core.choices`."""
    return one_of(name, value, get_args(kind))


def instance(name: str, value: object, kind: type[T], example: str) -> T:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be {example}, but it is {reprlib.repr(value)}.")
    return value


def fitting(name: str, array: Array, shape: Shape) -> Array:
    """An argument that must pair off with the groups of a distribution."""
    try:
        np.broadcast_shapes(array.shape, shape)
    except ValueError:
        raise InputError(
            f"{name} has shape {array.shape}, which does not pair off with the groups (shape {shape}). "
            "Give one value, one for each group, or a column of values such as [[1], [2]]."
        ) from None
    return array


def generator(rng: object, *, default: int | None = DEFAULT_SEED) -> np.random.Generator:
    """A generator from a seed or a generator. The fixed default makes the same call give the same answer."""
    seed: Any = default if rng is None else rng
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"rng must be a seed (a whole number) or a NumPy generator, but it is {rng!r}.") from None


def vectorised(name: str, function: Callable[..., Any], *arguments: Array) -> Array:
    """Call a user's function on arrays, and check what comes back."""
    arrays = np.broadcast_arrays(*arguments)
    try:
        values = floats(np.broadcast_to(function(*arrays), arrays[0].shape))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must take arrays and return a number for each entry "
            f"(use np.where and np.maximum in place of if and max), but it raised: {error}"
        ) from error
    undefined = np.isnan(values) & np.isfinite(sum(arrays))
    if undefined.any():
        raise InputError(f"{name} gives nan at {listed(f'{array[undefined][0]:g}' for array in arrays)}.")
    return values
