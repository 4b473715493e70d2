"""From a path to its sheets. The kind of file is told by its first bytes, not by its name."""

import glob
import shutil
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from predecide.core.errors import InputError
from predecide.data.files.decoding import Scratch
from predecide.data.files.file import File
from predecide.data.files.parquet import ParquetSheet
from predecide.data.files.sheets import Sheet
from predecide.data.files.text import text_sheets

PARQUET = b"PAR1\x15"


def sheets_of(file: File) -> list[Sheet]:
    path = _rereadable(file)
    several = _data_set(path)
    magic = PARQUET if several else _magic(path)
    if magic.startswith(PARQUET):
        file.refuse(["sheet", "sep", "encoding", "header", "rows"], "a Parquet file")
        return [ParquetSheet(several or [path], has_partitions=bool(several))]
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


def _magic(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(8)


def _data_set(path: Path) -> list[Path]:
    """The Parquet files under a folder, or that a pattern matches. Names that begin with _ or . are not data."""
    is_pattern = not path.exists() and not {"*", "?", "["}.isdisjoint(str(path))
    if not (is_pattern or path.is_dir()):
        return []
    found = [Path(name) for name in glob.glob(str(path), recursive=True)] if is_pattern else [path]
    files = sorted({file for each in found if not (is_pattern and _is_hidden(each.name)) for file in _files_in(each)})
    for file in files:
        if not _magic(file).startswith(b"PAR1"):
            raise InputError(f'Only Parquet files can be read together, and "{file}" is not one. Name one file.')
    if not files:
        raise InputError(f'Cannot read "{path}": {"no file matches it" if is_pattern else "the folder has no files"}.')
    return files


def _files_in(path: Path) -> Iterator[Path]:
    if path.is_dir():
        for each in path.iterdir():
            yield from () if _is_hidden(each.name) else _files_in(each)
    elif path.is_file():
        yield path


def _is_hidden(name: str) -> bool:
    return name.startswith(("_", ".")) and "=" not in name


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
