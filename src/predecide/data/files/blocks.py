"""Delimited text in blocks of whole rows, which polars splits into cells.

Polars pads a short row, ignores surplus fields and lets a stray quote swallow rows, all silently. So the bytes of each
block are surveyed first, with a bit for each byte, and any row that is not plainly data is set out for a closer look.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from predecide.core.arrays import Index, Mask
from predecide.data.files.body import Body, span

Bits = NDArray[np.uint64]

BLOCK = 2**22  # bytes
QUOTE, HASH, SPACE, CR, LF = b'"# \r\n'


def whole_rows(stream: BinaryIO, end: int) -> Iterator[bytes]:
    """Blocks that stop with a row, up to the one that holds byte `end`."""
    while (left := end - stream.tell()) > 0 and (block := stream.read(min(BLOCK, left))):
        block += line_from(stream, BLOCK)
        if QUOTE in block and np.count_nonzero(np.frombuffer(block, np.uint8) == QUOTE) % 2:
            block += b"".join(_to_closing_quote(stream))
        yield block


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


class Block(NamedTuple):
    cells: pl.DataFrame
    is_kept: Mask  # false for the rows that are plainly blank
    doubtful: dict[int, bytes]  # by their places in the block


@dataclass(frozen=True)
class Splitter:
    """Reads the columns at `places` from blocks of a table."""

    body: Body
    separator: str
    places: Sequence[int]

    def split(self, text: bytes) -> Block | None:
        """None if the text is beyond polars, as with a quote inside an unquoted cell."""
        if CR in text and _has_lone_cr(np.frombuffer(text, np.uint8)):
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        # Polars counts the fields of the first row, and looks in it for a byte-order mark or signs of compression.
        text = b"".join([b"0", self.separator.encode() * (self._width - 1), b"\n", text])
        data = np.frombuffer(text, np.uint8)
        try:
            cells = self._cells(text)[1:]
        except pl.exceptions.PolarsError:
            return None
        if data[-1] != LF:
            return None
        if self._is_tidy(text, cells):
            return Block(cells, np.ones(len(cells), dtype=bool), {})
        marks = _unquoted(data, ord(self.separator), QUOTE in text)
        if marks is None or len(cells) != len(marks[1]) - 1:
            return None
        separators, ends = marks
        starts, stops = ends[:-1] + 1, ends[1:] - (data.take(ends[1:] - 1) == CR) if CR in text else ends[1:]
        lengths, gaps = stops - starts, _between(separators, ends)
        is_kept = lengths > gaps
        is_plain = self._is_full(data, gaps, stops)
        if (is_kept & ~self._is_solid(data.take(starts))).any():
            is_plain &= (_between(_packed(self._is_solid(data)), ends) > 0) & ~self._comments(data, starts)
        for rows in self._headers(data, starts, lengths):
            is_plain[rows] = False
        doubtful = np.flatnonzero(is_kept & ~is_plain).tolist()
        return Block(cells, is_kept, {row: text[starts[row] : stops[row]] for row in doubtful})

    @property
    def _width(self) -> int:
        return max(len(self.body.header), self.body.usual_length)

    def _cells(self, text: bytes) -> pl.DataFrame:
        return pl.read_csv(
            text,
            has_header=False,
            separator=self.separator,
            schema=dict.fromkeys(map(str, range(self._width)), pl.String),
            columns=self.places,
            truncate_ragged_lines=True,
        )

    def _is_tidy(self, text: bytes, cells: pl.DataFrame) -> bool:
        """Whether counts alone show every row to be plain. If none lacks its last cell, none can have one too many."""
        last, data, rows = str(self._width - 1), np.frombuffer(text, np.uint8), len(cells) + 1
        if self._width != span(self.body.header) or last not in cells.columns or cells[last].has_nulls():
            return False
        if QUOTE in text or any((cells[last] == space + self.body.header[int(last)]).any() for space in ("", " ")):
            return False
        is_end, separators = data[:-1] == LF, np.count_nonzero(data == ord(self.separator))
        solid_starts = np.count_nonzero(is_end & self._is_solid(data[1:]))
        return bool(separators == rows * (self._width - 1) and np.count_nonzero(is_end) == solid_starts == rows - 1)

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

    def _headers(self, data: NDArray[np.uint8], starts: Index, lengths: Index) -> Iterator[Index]:
        """The rows that repeat the header, in each of the ways that programs write one."""
        join, header = self.separator.join, self.body.header
        spellings = (join(header), join(f'"{cell}"' for cell in header), f"{self.separator} ".join(header))
        for spelt in spellings if span(header) > 1 else ():
            rows = np.flatnonzero(lengths == len(spelt.encode()))
            for place, byte in enumerate(spelt.encode()):
                rows = rows[data.take(starts[rows] + place) == byte]
            yield rows

    def _comments(self, data: NDArray[np.uint8], starts: Index) -> Mask:
        """Which rows begin with a # that is not part of a label such as #12."""
        first = starts + np.isin(data.take(starts), [QUOTE, SPACE], kind="table")
        begins: Mask = data.take(first) == HASH
        return begins & ~self._is_solid(data.take(first + 1, mode="clip"))


def _has_lone_cr(data: NDArray[np.uint8]) -> bool:
    return bool(data[-1] == CR or ((data[:-1] == CR) & (data[1:] != LF)).any())


def _unquoted(data: NDArray[np.uint8], separator: int, has_quotes: bool) -> tuple[Bits, Index] | None:
    """The separators, and the places of the line ends, outside quotes. None unless quotes enclose whole cells."""
    separators, is_end = _packed(data == separator), data == LF
    if not has_quotes:
        return separators, np.flatnonzero(is_end)
    quotes, ends = _packed(data == QUOTE), _packed(is_end)
    inside, edges = _from_odd_to_even(quotes), separators | ends | quotes
    opens_late = quotes & inside & ~_next(edges)
    closes_early = _next(quotes & ~inside) & ~(edges | _packed(data == CR))
    if opens_late.any() or closes_early.any() or np.bitwise_count(quotes).sum() % 2:
        return None
    is_end = np.unpackbits((ends & ~inside).view(np.uint8), bitorder="little").view(bool)
    return separators & ~inside, np.flatnonzero(is_end)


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
