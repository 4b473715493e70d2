"""Delimited text."""

import codecs
import csv
import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import chardet
import polars as pl

from predecide.core.errors import InputError
from predecide.data import limits
from predecide.data.files.regular import regular_rows
from predecide.data.files.sheets import CREDIT, ROW, Extent, Row, Sheet

SEPARATORS = {";": "semicolon", "\t": "tab", ",": "comma", "|": "bar"}
SAMPLE = 2**22  # bytes from which the encoding is told
LONGEST_LINE = 10**6  # characters
# What spreadsheets and Windows save. Offered all that it knows, chardet takes short files for DOS or Baltic text.
SAVED_AS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("cp932", "gb18030", "cp949", "big5"),
]
SMALL = 2**17  # bytes below which reading row by row is as quick as starting a scan


class Scratch:
    """A temporary file that lasts as long as this object."""

    def __init__(self) -> None:
        handle, name = tempfile.mkstemp(prefix="predecide-")
        os.close(handle)
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)


class Text:
    """A text file, which `path` has as UTF-8."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        with path.open("rb") as stream:
            found = (
                encoding
                or chardet.detect(stream.read(SAMPLE + 1), max_bytes=SAMPLE, include_encodings=SAVED_AS)["encoding"]
            )
        if found is None:
            raise InputError("The file is not CSV, TSV, xlsx or Parquet. If it is text after all, give --encoding.")
        self.path = path
        try:
            self.encoding = codecs.lookup(found).name
            if self.encoding not in ("ascii", "utf-8", "utf-8-sig"):
                self._copy = Scratch()
                self.path = self._copy.path
                with path.open(encoding=found) as source, self.path.open("w", encoding="utf-8") as target:
                    shutil.copyfileobj(source, target)
        except LookupError:
            raise InputError(f'There is no encoding "{found}". Usual ones are utf-8, cp1252 and utf-16.') from None
        except UnicodeError:
            raise self.undecodable() from None

    def open(self) -> io.TextIOWrapper:
        return self.path.open(encoding="utf-8-sig")

    def undecodable(self) -> InputError:
        return InputError(f"The file is not all {self.encoding} text. Name its encoding, as in --encoding cp1252.")


@dataclass(eq=False)
class TextSheet(Sheet):
    text: Text
    separator: str
    _sizes: dict[int, int] = field(default_factory=dict)  # what `regular_rows` found, by the lines above
    _tidied: dict[tuple[int, ...], Scratch] = field(default_factory=dict)  # by the columns that they hold

    @property
    def is_large(self) -> bool:
        return self.text.path.stat().st_size > limits.LARGE_BYTES

    @property
    def rough_length(self) -> int:
        return self.text.path.stat().st_size * len(self.head) // sum(len(",".join(row)) + 1 for row in self.head)

    def _split(self, lines: Iterator[str], *, strict: bool = False) -> Iterator[Row]:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def rows(self, trusted: int) -> Iterator[Row]:
        done = 0
        with self.text.open() as stream:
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
        with self.text.path.open("rb") as stream:
            stream.seek(max(0, self.text.path.stat().st_size - 2**14))
            return list(self._split(iter(stream.read().decode(errors="replace").splitlines())))

    def facts(self) -> Mapping[str, str]:
        return {"Encoding": self.text.encoding, "Separator": SEPARATORS.get(self.separator, f'"{self.separator}"')}

    def scan(self, extent: Extent, places: Sequence[int], plain: Mapping[int, str] | None = None) -> pl.LazyFrame:
        above, width = self._lines_above(extent.start), len(extent.header)
        if above is None:
            return self._irregular(extent, places)
        blanks = {str(place): blank for place, blank in (plain or {}).items()}
        cells = pl.scan_csv(
            self.text.path,
            has_header=False,
            separator=self.separator,
            skip_lines=above,
            schema={key: pl.Float64 if key in blanks else pl.String for key in map(str, range(width))},
            null_values={key: blank for key, blank in blanks.items() if blank} or None,
            glob=False,
        ).with_row_index(ROW, extent.start + 1)
        if extent.is_watched:
            return cells
        if plain and len(places) == width and not self.is_large:
            # Reading every column, polars fails on long rows and stray quotes, and short rows end in nulls.
            frame = cells.collect(engine="streaming")
            cells = frame.lazy()
            if not frame[:, -1].has_nulls() and extent.stop is None:
                return cells
        if above not in self._sizes:
            self._sizes[above] = regular_rows(self.text.path, above, self.separator, width)
        if not (size := self._sizes[above]):
            return self._irregular(extent, places)
        size = min(size, max(0, extent.stop - extent.start)) if extent.stop else size
        return cells.head(size).select(ROW, *map(str, places))

    def _irregular(self, extent: Extent, places: Sequence[int]) -> pl.LazyFrame:
        """What a large file gives row by row goes to a regular one, so as not to fill the memory."""
        if not self.is_large:
            return super().scan(extent, places)
        if tuple(places) not in self._tidied:
            copy = Scratch()
            with copy.path.open("wb") as stream:
                for place, part in enumerate(self.row_by_row(extent, places)):
                    part.write_csv(stream, include_header=not place)
            self._tidied[tuple(places)] = copy
        path = self._tidied[tuple(places)].path
        return pl.scan_csv(path, infer_schema=False, schema_overrides={ROW: pl.UInt32}, glob=False)

    def _lines_above(self, start: int) -> int | None:
        """The lines in the first `start` rows, or None if the file is better read row by row."""
        if self.text.path.stat().st_size < SMALL or self.separator not in SEPARATORS:
            return None
        above = start + sum("".join(row).count("\n") for row in islice(self.rows(start), start))
        with self.text.path.open("rb") as stream:
            has_lone_cr = any(b"\r" in stream.readline(SAMPLE).removesuffix(b"\r\n") for _ in range(above))
        has_credit = any(row and CREDIT.match(row[0]) for row in self.tail())
        return None if has_lone_cr or has_credit else above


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
    return [TextSheet(text, separator) for separator in sep or SEPARATORS]
