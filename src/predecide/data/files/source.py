"""From a path to its sheets. The kind of file is told by its first bytes, not by its name."""

import shutil
import sys
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from predecide.core.errors import InputError
from predecide.data.files.file import File
from predecide.data.files.parquet import ParquetSheet
from predecide.data.files.sheets import Sheet
from predecide.data.files.text import Scratch, text_sheets


def sheets_of(file: File) -> list[Sheet]:
    path = _rereadable(file)
    with path.open("rb") as stream:
        magic = stream.read(8)
    if magic.startswith(b"PAR1\x15"):
        file.refuse(["sheet", "sep", "encoding", "header", "rows"], "a Parquet file")
        return [ParquetSheet(path)]
    if magic.startswith(b"PK\x03\x04"):
        from predecide.data.files.workbook import worksheets

        file.refuse(["sep", "encoding"], "a workbook")
        return worksheets(path, file.sheet, file.decimal)
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("The file is an old xls workbook, or has a password. Save it as plain xlsx or CSV.")
    if magic.startswith(b"\x1f\x8b"):
        raise InputError("The file is compressed. Unpack it, or pipe it in and give - as the file.")
    file.refuse(["sheet"], "a text file")
    return text_sheets(path, file.encoding, file.sep)


def _rereadable(file: File) -> Path:
    """A stream can be read only once, so its copy stands in for it."""
    if file.path == "-":
        return _standard_input(sys.stdin.buffer).path
    path = Path(file.path).expanduser().absolute()
    if not path.is_fifo():
        return path
    if "_copy" not in vars(file):
        with path.open("rb") as stream:
            vars(file)["_copy"] = _copied(stream)
    return Path(vars(file)["_copy"].path)


def _copied(stream: BinaryIO) -> Scratch:
    copy = Scratch()
    with copy.path.open("wb") as target:
        shutil.copyfileobj(stream, target)
    return copy


_standard_input = lru_cache(maxsize=1)(_copied)
