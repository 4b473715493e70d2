"""Delimited text."""

import csv
import io
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from predecide.core.errors import InputError
from predecide.data import limits
from predecide.data.cells import bare_numbers
from predecide.data.files.blocks import Block, Splitter, line_from, whole_rows
from predecide.data.files.body import Body, Row
from predecide.data.files.decoding import SAMPLE, Text
from predecide.data.files.sheets import LAST, ROW, Sheet, Types, as_frames
from predecide.numerics.threads import streamed

SEPARATORS = {";": "semicolon", "\t": "tab", ",": "comma", "|": "bar"}
LONGEST_LINE = 10**6  # characters
SMALL = 2**17  # bytes below which reading row by row is as quick as splitting blocks
TAIL = 2**14  # bytes at a time in which the last rows are looked for


@dataclass(eq=False)
class TextSheet(Sheet):
    text: Text
    separator: str

    @property
    def is_large(self) -> bool:
        return self.text.size > limits.LARGE_BYTES

    @property
    def gains_by_types(self) -> bool:
        """Only if it is split in blocks."""
        return self.text.size >= SMALL and self.separator in SEPARATORS

    @property
    def rough_length(self) -> int:
        return self.text.size * len(self.head) // sum(len(",".join(row)) + 1 for row in self.head)

    def _split(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[Row]:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def rows(self, trusted: int, offset: int = 0, done: int = 0) -> Iterator[Row]:
        """If the first `done` rows were read already, the next begins at byte `offset`."""
        with self.text.open(offset) as stream:
            lines = _bounded_lines(stream)
            try:
                for part in (islice(self._split(lines), trusted), self._split(lines, strict=True)):
                    for row in part:
                        done += 1
                        yield row
            except UnicodeError:
                raise self.text.undecodable() from None
            except csv.Error as error:
                if done >= trusted:
                    raise InputError(f"Row {done + 1} has a stray or unclosed quote ({error}). Correct it.") from None

    def tail(self) -> list[Row]:
        filled = (row for _, row in self._backwards() if any(row))
        return list(islice(filled, LAST))[::-1]

    def _backwards(self) -> Iterator[tuple[int, Row]]:
        """The lines from the last to the first, each with an offset that lies before it. Quotes are not followed."""
        with self.text.path.open("rb") as stream:
            for end in range(self.text.size, 0, -TAIL):
                start = stream.seek(max(0, end - TAIL))
                stretch = stream.read(end - start) + line_from(stream, TAIL)
                if stretch.strip(f"{self.separator}\r\n".encode()):
                    lines = (line.decode(errors="replace") for line in stretch.splitlines()[bool(start) :])
                    yield from ((start, row) for row in reversed(list(self._split(lines))))

    def facts(self) -> Mapping[str, str]:
        return {"Encoding": self.text.encoding, "Separator": SEPARATORS.get(self.separator, f'"{self.separator}"')}

    def frames(self, body: Body, types: Types) -> Iterator[pl.DataFrame]:
        if not self.gains_by_types:
            yield from super().frames(body, types)
            return
        offset, done = yield from self._in_blocks(Splitter(body, self.separator, types))
        rows = islice(self.rows(0, offset, done), body.stop and max(0, body.stop - done))
        yield from (_typed(frame, types) for frame in as_frames(body.data_in(rows, done), list(types)))

    def _in_blocks(self, splitter: Splitter) -> Generator[pl.DataFrame, None, tuple[int, int]]:
        """The data up to the last rows, or to a block that polars cannot split. Returns the bytes and rows done."""
        body, done = splitter.body, splitter.body.start
        offset = self.text.offset_of(done + sum("".join(row).count("\n") for row in islice(self.rows(done), done)))
        offsets = (at for at, row in self._backwards() if not (body.is_skipped(row) or body.may_be_footer(row)))
        last_data = next(offsets, 0)  # a footer can only come after this
        with self.text.path.open("rb") as stream:
            stream.seek(offset)
            for block in streamed(splitter.split, whole_rows(stream, last_data)):
                if block is None or (body.stop and done + len(block.cells) >= body.stop):
                    break
                yield _typed(self._data_of(block, body, done), splitter.types)
                offset, done = offset + block.size, done + len(block.cells)
        return offset, done

    def _data_of(self, block: Block, body: Body, done: int) -> pl.DataFrame:
        rows = self._split(text.decode(errors="replace") for text in block.doubtful.values())
        for place, row in zip(block.doubtful, rows, strict=True):
            if body.is_skipped(row):
                block.is_kept[place] = False
            else:
                body.checked(done + place + 1, row)
        cells = block.cells.with_row_index(ROW, done + 1)
        return cells if block.is_kept.all() else cells.filter(block.is_kept)


def _typed(frame: pl.DataFrame, types: Types) -> pl.DataFrame:
    """With numbers for text wherever that loses nothing, since one frame of text turns a whole part into text."""
    untyped = [(cells, dtype) for place, dtype in types.items() if (cells := frame[str(place)]).dtype != dtype]
    return frame.with_columns(bare_numbers(*each) for each in untyped) if untyped else frame


def _bounded_lines(stream: io.TextIOWrapper) -> Iterator[str]:
    while line := stream.readline(LONGEST_LINE + 1):
        if len(line) > LONGEST_LINE:
            raise InputError(
                f"A line has more than {LONGEST_LINE:,} characters. Save the data with a line for each row."
            )
        yield line


def text_sheets(path: Path, encoding: str | None, sep: str | None) -> list[Sheet]:
    """The file under each separator that it might have."""
    sep = "\t" if sep in ("\\t", "tab") else sep
    if sep is not None and (not isinstance(sep, str) or len(sep) != 1 or sep in '"\r\n'):
        raise InputError(f'--sep must be one character, or "tab", but it is {sep!r}.')
    text = Text(path, encoding)
    if sep:
        return [TextSheet(text, sep)]
    with text.path.open("rb") as stream:
        start = stream.read(SAMPLE)
    absent = [each for each in SEPARATORS if each.encode() not in start]  # these all give the same one column
    return [TextSheet(text, each) for each in SEPARATORS if each not in absent[1:]]
