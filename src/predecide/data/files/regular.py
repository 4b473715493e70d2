"""Whether polars can be trusted with a text file.

Asked for some columns, it pads a short row, ignores surplus fields and lets a stray quote swallow rows, all silently.
So it gets only files whose bytes show none of these; the rest are read row by row.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from predecide.numerics.threads import in_threads

BLOCK = 2**19
QUOTE, CR, LF = b'"\r\n'


def regular_rows(path: Path, above: int, separator: str, width: int) -> int:
    """The number of rows after `above` lines, if each has `width` well-formed fields and none is blank. Else 0."""
    size = 0
    with path.open("rb") as stream:
        for _ in range(above):
            stream.readline()
        blocks = _whole_rows(stream)
        while batch := list(islice(blocks, 16)):
            counts = in_threads(lambda block: _count(block, ord(separator), width), batch)
            if not all(counts):
                return 0
            size += sum(counts)
    return size


def _whole_rows(stream: BinaryIO) -> Iterator[bytes]:
    while block := stream.read(BLOCK):
        block += stream.readline(BLOCK)
        if QUOTE in block and np.count_nonzero(np.frombuffer(block, np.uint8) == QUOTE) % 2:
            for line in islice(stream, 1000):  # to the end of a cell that has line breaks
                block += line
                if line.count(QUOTE) % 2:
                    break
        yield block if len(block) > BLOCK else block.rstrip(b"\r\n") + b"\n"


def _count(block: bytes, separator: int, width: int) -> int:
    data = np.frombuffer(block, np.uint8)
    if data[-1] != LF or (CR in block and ((data[:-1] == CR) & (data[1:] != LF)).any()):
        return 0
    is_mark = (data == separator) | (data == LF)
    if QUOTE in block:
        marks = np.flatnonzero(is_mark | (data == QUOTE))
        is_quote = data[marks] == QUOTE
        quotes, is_inside = marks[is_quote], np.logical_xor.accumulate(is_quote)
        outside = np.concatenate([data[quotes[::2] - 1], data[quotes[1::2] + 1]])
        if is_inside[-1] or not np.isin(outside, [separator, QUOTE, CR, LF], kind="table").all():
            return 0
        marks = marks[~(is_quote | is_inside)]
    else:
        marks = np.flatnonzero(is_mark)
    is_end = data.take(marks) == LF
    ends = marks[width - 1 :: width]
    if len(marks) != width * np.count_nonzero(is_end) or not is_end[width - 1 :: width].all():
        return 0
    lengths = np.diff(ends, prepend=-1)
    return len(ends) if lengths.min() > width + 1 or (lengths - (data[ends - 1] == CR) > width).all() else 0
