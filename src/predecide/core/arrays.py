"""Array types, and the few array operations that NumPy lacks."""

import copy
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from predecide.core.progress import clocked

Array: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Index: TypeAlias = NDArray[np.intp]
Real: TypeAlias = Array | float
Pair: TypeAlias = tuple[Array, Array]
Shape: TypeAlias = tuple[int, ...]

T = TypeVar("T")
P = ParamSpec("P")


def floats(values: ArrayLike) -> Array:
    return np.asarray(values, dtype=np.float64)


def unwrapped(values: ArrayLike) -> Any:
    """A Python scalar for a single value, else the array."""
    array = np.asarray(values)
    return array.item() if array.ndim == 0 else array


def ignore_float_errors(function: Callable[P, T]) -> Callable[P, T]:
    """Mark an entry point. NumPy is silenced, as formulas overflow in branches that they discard, and a clock runs."""
    return clocked(np.errstate(all="ignore")(function))


def shape_of(*values: ArrayLike) -> Shape:
    return np.broadcast_shapes(*map(np.shape, values))


def leading(values: ArrayLike, shape: Shape) -> Array:
    """`values` along a new first axis, ready to broadcast against `shape`."""
    return floats(values).reshape(-1, *(1,) * len(shape))


def any_of(masks: Iterable[Mask]) -> Mask:
    """Where any of the masks holds, once they are broadcast."""
    return np.asarray(reduce(np.logical_or, masks, np.asarray(False)))


def picked(values: Real, where: Mask) -> Array:
    """The entries of `values`, once broadcast, at which `where` holds."""
    return floats(np.broadcast_to(values, np.shape(where))[where])


def patched(values: Real, where: Mask, function: Callable[..., Array], *arguments: Real) -> Array:
    """`values`, but `function(*arguments)` at `where`. The function sees only those entries."""
    if not np.any(where):
        return floats(values)
    mended = np.array(np.broadcast_to(values, shape_of(values, where, *arguments)), dtype=np.float64)
    where = np.broadcast_to(where, mended.shape)
    mended[where] = function(*(picked(argument, where) for argument in arguments))
    return mended


def per_distinct(function: Callable[..., Array], *arguments: Real) -> Array:
    """An elementwise function, evaluated once for each distinct value if just one argument varies.

    The same goes for a column that is set against rows.
    """
    arrays = [floats(argument) for argument in arguments]
    varying = [place for place, array in enumerate(arrays) if array.size > 1]
    columns = [place for place in varying if arrays[place].shape[:1] != (1,)]
    is_table = len(varying) > len(columns) == 1 and all(arrays[place].ndim == 2 for place in varying)
    if is_table and (column := arrays[columns[0]]).shape[1] == 1 and len(shape_of(*arrays)) == 2:
        distinct, inverse = np.unique(column[:, 0], return_inverse=True)
        return function(*(distinct[:, None] if array is column else array for array in arrays))[inverse]
    if len(varying) != 1:
        return function(*arrays)
    distinct, inverse = np.unique(arrays[varying[0]], return_inverse=True)
    reduced = [distinct if array.size > 1 else array.reshape(()) for array in arrays]
    return function(*reduced)[inverse].reshape(shape_of(*arrays))


def ranks_among_equals(keys: Index) -> Index:
    """For each key, how many equal ones come before it."""
    order = np.argsort(keys, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return ranks


def equal_rows(columns: Sequence[Array | Index]) -> tuple[Index, Index]:
    """One of each set of equal rows, sorted by the last column first, and for every row which of those it equals."""
    order = np.lexsort(columns)
    is_new = np.append(True, any_of(column[order[1:]] != column[order[:-1]] for column in columns))
    alike = np.empty(len(order), dtype=np.intp)
    alike[order] = np.cumsum(is_new) - 1
    return order[is_new], alike


def with_fields(record: T, **changes: object) -> T:
    """A copy of a frozen dataclass that skips its argument checks and drops what it had cached."""
    changed = copy.copy(record)
    names = changed.__dataclass_fields__  # type: ignore[attr-defined]
    kept = {name: value for name, value in vars(changed).items() if name in names}
    object.__setattr__(changed, "__dict__", kept | changes)
    return changed


def map_arrays(record: T, function: Callable[[Array], Array]) -> T:
    """A copy of nested dataclasses and tuples with `function` applied to every array in them."""
    mapped: Any = record
    if isinstance(record, np.ndarray | np.generic):
        mapped = function(np.asarray(record))
    elif isinstance(record, tuple):
        mapped = tuple(map_arrays(part, function) for part in record)
    elif dataclasses.is_dataclass(record):
        parts = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
        mapped = with_fields(record, **{name: map_arrays(part, function) for name, part in parts.items()})
    return mapped  # type: ignore[no-any-return]


def flattened(record: T, shape: Shape) -> T:
    """A record whose arrays are rows with an entry for each place in `shape`. One with a single value stays single."""
    return map_arrays(record, lambda array: (array if array.size == 1 else np.broadcast_to(array, shape)).ravel())


def entries_at(rows: T, places: Index | slice) -> T:
    """Some entries of a `flattened` record."""
    return map_arrays(rows, lambda row: row if row.size == 1 else row[places])


def arrays_in(record: object) -> Iterator[Array]:
    """Every array in nested dataclasses and tuples."""
    if isinstance(record, np.ndarray | np.generic):
        yield np.asarray(record)
    elif isinstance(record, tuple):
        for part in record:
            yield from arrays_in(part)
    elif dataclasses.is_dataclass(record):
        for field in dataclasses.fields(record):
            yield from arrays_in(getattr(record, field.name))
