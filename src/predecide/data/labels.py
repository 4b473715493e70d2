"""Group labels as codes into their sorted distinct values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from predecide.core.arrays import Index
from predecide.core.errors import InputError
from predecide.core.groups import Groups, sorted_keys
from predecide.numerics.threads import blocks, in_threads

BLOCK = 2**18
FEW = 2**11  # so few values all show in a small sample


class Coded(NamedTuple):
    codes: Index
    keys: list[Any]


def a_row_of_each(codes: Index, size: int) -> Index:
    """For each code below `size`, a row that has it, or -1. The first rows usually show them all."""
    rows = np.full(size, -1)
    for block in blocks(len(codes), max(BLOCK, 2 * size)):
        rows[codes[block]] = np.arange(*block.indices(len(codes)))
        if rows.min(initial=0) >= 0:
            break
    return rows


def code_numbers(values: NDArray[Any]) -> Coded:
    if values.dtype.kind == "i" and values.size:
        low, high = int(values.min()), int(values.max())
        if high - low < 2 * values.size + 1024:  # dense enough to index a table, which needs no sort
            offsets = values.astype(np.intp, copy=False)
            offsets = offsets - low if low else offsets
            seen = a_row_of_each(offsets, high - low + 1) >= 0
            codes = offsets if seen.all() else (np.cumsum(seen) - 1)[offsets]
            return Coded(codes, (np.flatnonzero(seen) + low).tolist())
    bits = values.view(f"u{values.itemsize}").astype(np.uint64, copy=False)
    codes, rows = code_bits(bits)
    return in_order(codes, values[rows].tolist())


def code_bits(bits: NDArray[np.uint64], mixer: int = 0x9E3779B97F4A7C15) -> tuple[Index, Index]:
    """Codes for 64-bit values, in no order, and a row that has each. Several times faster than sorting them.

    The values of a sample go in a hash table. Rows that it does not settle are coded afresh.
    """
    sample = bits[:: len(bits) // FEW // 8 | 1]
    known = _distinct(sample)
    if len(known) > FEW:
        in_all = len(sample) ** 2 // (2 * (len(sample) - len(known)) + 1)  # roughly, from how often values repeat
        known = _distinct(bits[:: len(bits) // min(5 * in_all, 2 * BLOCK) | 1])
    if len(bits) <= BLOCK or 8 * len(known) > len(bits):
        codes = np.unique(bits, return_inverse=True)[1]
        return codes, a_row_of_each(codes, int(codes.max(initial=-1)) + 1)
    width = len(known).bit_length() + 4
    table, codes = np.zeros(2**width, dtype=np.int32), np.empty(len(bits), dtype=np.intp)

    def slots(values: NDArray[np.uint64]) -> NDArray[np.int64]:
        return ((values * np.uint64(mixer)) >> np.uint64(64 - width)).view(np.int64)

    def look_up(block: slice) -> Index:
        codes[block] = table.take(slots(bits[block]))
        return np.flatnonzero(known.take(codes[block]) != bits[block]) + int(block.start)

    table[slots(known)] = np.arange(len(known))
    known = known[table[slots(known)] == np.arange(len(known))]  # one value for each slot
    table[:], table[slots(known)] = 0, np.arange(len(known))
    unsettled = np.concatenate(in_threads(look_up, blocks(len(bits), BLOCK // 4)))
    later_codes, later_rows = code_bits(bits[unsettled], mixer * mixer % 2**64)
    codes[unsettled] = len(known) + later_codes
    return codes, a_row_of_each(codes, len(known) + len(later_rows))


def _distinct(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    ordered = np.sort(bits)
    return ordered.compress(np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)])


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
