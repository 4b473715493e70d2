"""Delimited text in blocks of whole rows, which polars splits into cells.

Polars pads a short row, ignores surplus fields and lets a stray quote swallow rows, all silently. So the bytes of each
block are surveyed first, with a bit for each byte, and any row that is not plainly data is set out for a closer look.
"""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from predecide.core.arrays import Index, Mask
from predecide.data.files.body import Body, span
from predecide.data.files.sheets import Types
from predecide.data.labels import Bits

BLOCK = 2**23  # bytes
QUOTE, HASH, SPACE, CR, LF = b'"# \r\n'


def whole_rows(stream: BinaryIO, end: int) -> Iterator[list[bytes]]:
    """Blocks that stop with a row, up to the one that holds byte `end`. Each is in pieces, to be copied only once."""
    while (left := end - stream.tell()) > 0 and (most := stream.read(min(BLOCK, left))):
        pieces = [most, line_from(stream, BLOCK)]
        if sum(np.count_nonzero(np.frombuffer(each, np.uint8) == QUOTE) for each in pieces if QUOTE in each) % 2:
            pieces += _to_closing_quote(stream)
        yield pieces


def line_from(stream: BinaryIO, longest: int) -> bytes:
    """As `readline`, but a lone CR ends a line too."""
    line, *others = stream.readline(longest).splitlines(keepends=True) or [b""]
    stream.seek(-sum(map(len, others)), io.SEEK_CUR)
    return line


def _to_closing_quote(stream: BinaryIO) -> Iterator[bytes]:
    """The rest of a row whose cell has line breaks, unless the quote is a stray one."""
    for _ in range(1000):
        yield (line := line_from(stream, 2**12))
        if line.count(QUOTE) % 2:
            return


class Marks(NamedTuple):
    """The separators and the line ends that lie outside quotes."""

    separators: Bits
    ends: Bits


class Block(NamedTuple):
    size: int  # bytes
    cells: pl.DataFrame
    is_kept: Mask  # false for the rows that are plainly blank
    doubtful: dict[int, bytes]  # by their places in the block


@dataclass(frozen=True)
class Splitter:
    """Reads some columns from blocks of a table. `types` has them by place."""

    body: Body
    separator: str
    types: Types

    def split(self, pieces: list[bytes]) -> Block | None:
        """None if the text is beyond polars, as with a quote inside an unquoted cell."""
        # Polars counts the fields of the first row, and looks in it for a byte-order mark or signs of compression.
        text = b"".join([b"0", self.separator.encode() * (self._width - 1), b"\n", *pieces])
        size = sum(map(len, pieces))
        if CR in text and _has_lone_cr(np.frombuffer(text, np.uint8)):
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        data = np.frombuffer(text, np.uint8)
        marks, cells = _unquoted(data, ord(self.separator), QUOTE in text), self._cells(text)
        if data[-1] != LF or marks is None or cells is None or len(cells) != _count(marks.ends) - 1:
            return None
        if self._are_all_full(marks, cells) and self._are_all_data(data, marks, cells):
            return Block(size, cells, np.ones(len(cells), dtype=bool), {})
        ends = np.flatnonzero(np.unpackbits(marks.ends.view(np.uint8), bitorder="little").view(bool))
        starts, stops = ends[:-1] + 1, ends[1:] - (data.take(ends[1:] - 1) == CR) if CR in text else ends[1:]
        gaps = _between(marks.separators, ends)
        is_kept, is_plain = stops - starts > gaps, self._is_full(data, gaps, stops)
        if (is_kept & ~self._is_solid(data.take(starts))).any():
            is_plain &= (_between(_packed(self._is_solid(data)), ends) > 0) & ~self._comments(data, starts)
        is_plain &= ~self._may_be_header(cells).to_numpy()
        doubtful = np.flatnonzero(is_kept & ~is_plain).tolist()
        return Block(size, cells, is_kept, {row: text[starts[row] : stops[row]] for row in doubtful})

    @property
    def _width(self) -> int:
        return max(len(self.body.header), self.body.usual_length)

    def _cells(self, text: bytes) -> pl.DataFrame | None:
        """As their types, or if a cell is not of its type, all as text."""
        for types in (self.types, {}):
            with suppress(pl.exceptions.PolarsError):
                return pl.read_csv(
                    text,
                    has_header=False,
                    separator=self.separator,
                    quote_char='"' if QUOTE in text else None,
                    schema={str(place): types.get(place, pl.String) for place in range(self._width)},
                    columns=list(self.types),
                    truncate_ragged_lines=True,
                )[1:]
        return None

    def _are_all_full(self, marks: Marks, cells: pl.DataFrame) -> bool:
        """Whether every row has the fields of the header. If none lacks its last cell, a count shows that."""
        gaps = len(self.body.header) - 1
        if _count(marks.separators) != (len(cells) + 1) * gaps:
            return False
        return (str(gaps) in cells.columns and not cells[str(gaps)].has_nulls()) or _has_in_each_line(marks, gaps)

    def _are_all_data(self, data: NDArray[np.uint8], marks: Marks, cells: pl.DataFrame) -> bool:
        """Whether it is plain that no full row is blank, a comment or the header again. None with a number is."""
        if any(each.dtype != pl.String and not each.has_nulls() for each in cells):
            return True
        solid_starts = _next(marks.ends) & _packed(self._is_solid(data))
        return _count(solid_starts) == len(cells) and not self._may_be_header(cells).any()

    def _is_full(self, data: NDArray[np.uint8], gaps: Index, stops: Index) -> Mask:
        """Which rows have the usual number of fields, and nothing in any that lie beyond the header."""
        header = self.body.header
        length = max(self.body.usual_length, span(header))
        is_full: Mask = gaps == length - 1
        for back in range(1, 1 + length - len(header)):
            is_full &= data.take(stops - back) == ord(self.separator)
        return is_full

    def _is_solid(self, data: NDArray[np.uint8]) -> Mask:
        """Bytes that can be no part of a blank cell."""
        is_solid: Mask = (data.view(np.int8) > HASH) & (data != ord(self.separator))
        return is_solid

    def _may_be_header(self, cells: pl.DataFrame) -> pl.Series:
        """Which rows have a column's own name in it, as the header has. No name was parsed as a number."""
        header = self.body.header
        if span(header) < 2 or any(each.dtype != pl.String for each in cells):
            return pl.repeat(False, len(cells), eager=True)
        place = max(self.types, key=lambda place: bool(header[place]))
        return cells[str(place)].eq_missing(header[place] or None) | cells[str(place)].eq_missing(f" {header[place]}")

    def _comments(self, data: NDArray[np.uint8], starts: Index) -> Mask:
        """Which rows begin with a # that is not part of a label such as #12."""
        first = starts + np.isin(data.take(starts), [QUOTE, SPACE], kind="table")
        begins: Mask = data.take(first) == HASH
        return begins & ~self._is_solid(data.take(first + 1, mode="clip"))


def _has_lone_cr(data: NDArray[np.uint8]) -> bool:
    return bool(data[-1] == CR or ((data[:-1] == CR) & (data[1:] != LF)).any())


def _unquoted(data: NDArray[np.uint8], separator: int, has_quotes: bool) -> Marks | None:
    """None unless quotes enclose whole cells."""
    separators, ends = _packed(data == separator), _packed(data == LF)
    if not has_quotes:
        return Marks(separators, ends)
    quotes = _packed(data == QUOTE)
    inside, edges = _from_odd_to_even(quotes), separators | ends | quotes
    opens_late = quotes & inside & ~_next(edges)
    closes_early = _next(quotes & ~inside) & ~(edges | _packed(data == CR))
    if opens_late.any() or closes_early.any() or _count(quotes) % 2:
        return None
    return Marks(separators & ~inside, ends & ~inside)


def _has_in_each_line(marks: Marks, gaps: int) -> bool:
    """Whether each line has so many separators. It checks the first line end of every word, then the second..."""
    separators, ends = marks.separators, marks.ends
    surplus = np.bitwise_count(separators) - np.int32(gaps) * np.bitwise_count(ends)
    before = np.cumsum(surplus, dtype=np.int32) - surplus  # separators of the line that runs into each word
    while (has_end := ends != 0).any():
        to_end = ends ^ (ends - np.uint64(1))
        before -= gaps
        if (has_end & (before + np.bitwise_count(separators & to_end) != 0)).any():
            return False
        ends = ends & ~to_end
    return True


def _count(bits: Bits) -> int:
    return int(np.bitwise_count(bits).sum(dtype=np.uint32))


def _packed(mask: Mask) -> Bits:
    octets = np.packbits(mask, bitorder="little")
    return np.append(octets, np.zeros(-len(octets) % 8, np.uint8)).view("<u8")


def _next(bits: Bits) -> Bits:
    """The bit after each that is set."""
    moved = bits << np.uint64(1)
    moved[1:] |= bits[:-1] >> np.uint64(63)
    return moved


def _from_odd_to_even(bits: Bits) -> Bits:
    """Every bit from the first that is set up to the second, from the third up to the fourth, and so on."""
    runs = bits.copy()
    for step in (1, 2, 4, 8, 16, 32):
        runs ^= runs << np.uint64(step)
    runs[1:] ^= -np.bitwise_xor.accumulate(runs[:-1] >> np.uint64(63))  # all ones where a run carries on
    return runs


def _between(bits: Bits, places: Index) -> Index:
    """How many bits are set from each place up to the next."""
    words = places >> 6
    onward = np.bitwise_count(bits.take(words) >> (places & 63).astype(np.uint64))
    before: Index = np.cumsum(np.bitwise_count(bits), dtype=np.intp).take(words) - onward
    return before[1:] - before[:-1]
