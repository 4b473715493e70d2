"""Group labels as codes into their sorted distinct values."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from predecide.core.arrays import Index
from predecide.core.errors import InputError
from predecide.core.groups import Groups, sorted_keys
from predecide.numerics.threads import blocks, in_threads

Bits = NDArray[np.uint64]

BLOCK = 2**17
FEW = 2**11  # so few values all show in a small sample
MOST_SAMPLED = 2**19


class Coded(NamedTuple):
    codes: Index
    keys: list[Any]


def a_row_of_each(codes: Index, size: int) -> Index:
    """For each code below `size`, a row that has it, or -1. The first rows usually show them all."""
    rows = np.full(size, -1)
    for block in blocks(len(codes), max(8 * FEW, 4 * size)):
        rows[codes[block]] = np.arange(*block.indices(len(codes)))
        if rows.min(initial=0) >= 0:
            break
    return rows


def code_numbers(values: NDArray[Any]) -> Coded:
    if values.dtype.kind == "i" and values.size:
        ends = in_threads(lambda block: (values[block].min(), values[block].max()), blocks(len(values), 2 * BLOCK))
        low, high = int(np.min(ends)), int(np.max(ends))
        if high - low < 2 * values.size + 1024:  # dense enough to index a table, which needs no sort
            offsets = values.astype(np.intp, copy=False)
            offsets = offsets - low if low else offsets
            seen = a_row_of_each(offsets, high - low + 1) >= 0
            codes = offsets if seen.all() else (np.cumsum(seen) - 1)[offsets]
            return Coded(codes, (np.flatnonzero(seen) + low).tolist())
    bits = values.view(f"u{values.itemsize}").astype(np.uint64, copy=False)
    codes, rows = code_bits(lambda part: [bits[part]], len(bits))
    return in_order(codes, values[rows].tolist())


def code_bits(
    bits_of: Callable[[slice], Sequence[Bits]], length: int, mixer: int = 0x9E3779B97F4A7C15
) -> tuple[Index, Index]:
    """Codes for so many rows, in no order, and a row that has each. Several times faster than sorting them.

    `bits_of` gives some rows as one array of their own 64 bits, or as two of unrelated hashes. The values of a sample
    go in a hash table, where the first array picks the slot and the last must match. Other rows are coded afresh.
    """
    if length <= BLOCK:
        return _by_sorting(bits_of(slice(0, length)))
    sample = bits_of(slice(0, length, step := length // (8 * FEW) | 1))
    repeats = int(np.count_nonzero(np.diff(np.sort(sample[0])) == 0))
    if (distinct := len(sample[0]) - repeats) > FEW:
        distinct = len(sample[0]) ** 2 // (2 * repeats + 1)  # roughly
        if 4 * distinct > length:
            return _by_sorting(bits_of(slice(0, length)))
        sample = bits_of(slice(0, length, step := length // min(5 * distinct, MOST_SAMPLED) | 1))
    width = max(min(distinct, MOST_SAMPLED).bit_length() + 3, 16)

    def slots(values: Bits) -> NDArray[np.int64]:
        return ((values * np.uint64(mixer)) >> np.uint64(64 - width)).view(np.int64)

    table, places, codes = np.zeros(2**width, dtype=np.int32), slots(sample[0]), np.empty(length, dtype=np.intp)
    table[places] = np.arange(len(places))
    holders = np.flatnonzero(table[places] == np.arange(len(places)))  # one row of the sample for each slot
    table[places[holders]], known = np.arange(len(holders)), sample[-1][holders]

    def look_up(block: slice) -> list[Any]:
        bits = bits_of(block)
        codes[block] = table.take(slots(bits[0]))
        missed = np.flatnonzero(known.take(codes[block]) != bits[-1])
        return [missed + block.start, *(each[missed] for each in bits)]

    unsettled, *rest = map(np.concatenate, zip(*in_threads(look_up, blocks(length, BLOCK)), strict=True))
    later, rows = code_bits(lambda part: [each[part] for each in rest], len(unsettled), mixer * mixer % 2**64)
    codes[unsettled] = len(known) + later
    return codes, np.append(holders * step, unsettled[rows])


def _by_sorting(bits: Sequence[Bits]) -> tuple[Index, Index]:
    """If two rows share only one of their hashes, every row gets a code of its own."""
    starts = np.flatnonzero(bits[-1] != np.append(~bits[-1][:1], bits[-1][:-1]))  # a group's rows often lie together
    distinct, codes = np.unique(bits[-1][starts], return_inverse=True)
    codes = np.repeat(codes, np.diff(starts, append=len(bits[-1])))
    rows = a_row_of_each(codes, len(distinct))
    if np.array_equal(bits[0][rows].take(codes), bits[0]):
        return codes, rows
    return np.arange(len(codes)), np.arange(len(codes))


def code_objects(values: list[Any]) -> Coded:
    try:
        places = {key: place for place, key in enumerate(dict.fromkeys(values))}
    except TypeError:
        raise InputError("Group labels must be single values, such as text or numbers.") from None
    return in_order(np.fromiter(map(places.__getitem__, values), dtype=np.intp, count=len(values)), list(places))


def in_order(codes: NDArray[np.integer], keys: list[Any]) -> Coded:
    """Sort keys that came in any order. Those that are equal merge, as do all kinds of blank."""
    keys = [None if isinstance(key, float) and key != key else key for key in keys]
    ordered = sorted_keys(dict.fromkeys(keys))
    return Coded(Groups((), ordered).places(keys).take(codes), ordered)


def crossed(columns: Sequence[Coded]) -> Coded:
    """The combinations that occur, as tuples."""
    if len(columns) == 1:
        return columns[0]
    codes = np.zeros_like(columns[0].codes)
    for column in columns:
        codes, present = code_numbers(codes * len(column.keys) + column.codes)
    sample = a_row_of_each(codes, len(present))
    parts = [map(column.keys.__getitem__, column.codes[sample].tolist()) for column in columns]
    return Coded(codes, list(zip(*parts, strict=True)))
