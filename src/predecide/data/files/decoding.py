"""From a file's bytes to text."""

import codecs
import io
import os
import tempfile
import weakref
from functools import partial
from itertools import islice
from pathlib import Path

import chardet

from predecide.core.errors import InputError

SAMPLE = 2**22  # bytes from which the encoding is told
# What spreadsheets and Windows save. Offered all that it knows, chardet takes short files for DOS or Baltic text.
SAVED_AS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("cp932", "gb18030", "cp949", "big5"),
]


class Scratch:
    """A temporary file that lasts as long as this object."""

    def __init__(self) -> None:
        handle, name = tempfile.mkstemp(prefix="predecide-")
        os.close(handle)
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)


def _detected(path: Path) -> str | None:
    """chardet sees only the lines that are not plain ASCII, since thousands of rows of digits drown one letter."""
    with path.open("rb") as stream:
        sample = stream.read(SAMPLE + 1)
    lines = [] if _is_plain(sample) else sample.splitlines(keepends=True)
    telling = b"".join(line for line in lines if not _is_plain(line))
    most = max(len(telling) - (len(sample) > SAMPLE), 1)  # so it knows that a last letter may be cut short
    return chardet.detect(telling, max_bytes=most, include_encodings=SAVED_AS, empty_input_encoding="ascii")["encoding"]


def _is_plain(text: bytes) -> bool:
    return text.isascii() and 0 not in text


class Text:
    """A text file, which `path` has as UTF-8."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        found = encoding or _detected(path)
        if found is None:
            raise InputError(
                "The file is not CSV, TSV, a workbook or Parquet. If it is text after all, give --encoding."
            )
        self.path = path
        try:
            self.encoding = codecs.lookup(found).name
            if self.encoding not in ("ascii", "utf-8", "utf-8-sig"):
                self._copy = Scratch()
                self.path = self._copy.path
                with path.open("rb") as source, self.path.open("wb") as target:
                    chunks = codecs.iterdecode(iter(partial(source.read, 2**18), b""), found)
                    target.writelines(map(str.encode, chunks))
        except LookupError:
            raise InputError(f'There is no encoding "{found}". Usual ones are utf-8, cp1252 and utf-16.') from None
        except UnicodeError:
            raise self.undecodable() from None

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def open(self, offset: int) -> io.TextIOWrapper:
        stream = self.path.open("rb")
        stream.seek(offset)
        return io.TextIOWrapper(stream, "utf-8" if offset else "utf-8-sig")

    def offset_of(self, line: int) -> int:
        """The bytes in so many lines."""
        with self.path.open(encoding="utf-8", errors="surrogateescape", newline="") as stream:
            return sum(len(each.encode(errors="surrogateescape")) for each in islice(stream, line))

    def undecodable(self) -> InputError:
        return InputError(f"The file is not all {self.encoding} text. Name its encoding, as in --encoding cp1252.")
