"""From a path to its sheets. The kind of file is told by its first bytes, not by its name."""

import glob
import shutil
import sys
import zlib
from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module
from lzma import LZMAError
from pathlib import Path
from typing import BinaryIO

from predecide.core.errors import InputError
from predecide.data.files.decoding import Scratch
from predecide.data.files.file import File
from predecide.data.files.parquet import ParquetSheet
from predecide.data.files.sheets import Sheet
from predecide.data.files.text import text_sheets
from predecide.data.files.where import as_texts

PARQUET = b"PAR1\x15"
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
COMPRESSED = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\xfd7zXZ": "lzma"}


def sources_of(file: File) -> dict[str, list[Sheet]]:
    """Each file or sheet that is to be stacked, by name, with the sheets among which its table is to be found."""
    path = _rereadable(file)
    several = _data_set(path)
    is_parquet = [_magic(each).startswith(PARQUET) for each in several or [path]]
    if all(is_parquet):
        file.refuse(["sheet", "sep", "encoding", "header", "rows"], "a Parquet file")
        return {"": [ParquetSheet(several or [path], has_partitions=bool(several))]}
    if any(is_parquet):
        raise InputError(f'"{several[is_parquet.index(False)]}" is not Parquet, unlike the rest. Give a pattern.')
    titles = [None] if file.sheet is None else as_texts(file.sheet)
    if len(set(titles)) < len(titles):
        raise InputError("--sheet names one sheet twice, which would count its rows twice.")
    return {
        ", ".join(filter(None, [str(each) if several else "", title])): _sheets(file, _unpacked(file, each), title)
        for each in several or [path]
        for title in titles
    }


def _sheets(file: File, path: Path, title: str | None) -> list[Sheet]:
    if _magic(path).startswith(WORKBOOKS):
        from predecide.data.files.workbook import worksheets

        file.refuse(["sep", "encoding"], "a workbook")
        return worksheets(path, title)
    file.refuse(["sheet"], "a text file")
    return text_sheets(path, file.encoding, file.sep)


def _magic(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(8)


def _data_set(path: Path) -> list[Path]:
    """The files under a folder, or that a pattern matches. Names that begin with _, . or ~$ are not data."""
    is_pattern = not path.exists() and not {"*", "?", "["}.isdisjoint(str(path))
    if not (is_pattern or path.is_dir()):
        return []
    found = [Path(name) for name in glob.glob(str(path), recursive=True)] if is_pattern else [path]
    files = sorted({file for each in found if not (is_pattern and _is_hidden(each.name)) for file in _files_in(each)})
    if not files:
        raise InputError(f'Cannot read "{path}": {"no file matches it" if is_pattern else "the folder has no files"}.')
    for file in () if is_pattern else files:
        if not _magic(file).startswith(PARQUET):
            raise InputError(f'"{file}" is not Parquet. Say which files to stack, as in "{path}/*{file.suffix}".')
    return files


def _files_in(path: Path) -> Iterator[Path]:
    if path.is_dir():
        for each in path.iterdir():
            yield from () if _is_hidden(each.name) else _files_in(each)
    elif path.is_file():
        yield path


def _is_hidden(name: str) -> bool:
    return name.startswith(("_", ".", "~$")) and "=" not in name


def _rereadable(file: File) -> Path:
    """A stream can be read only once, so its copy stands in for it."""
    if file.path == "-":
        return _standard_input(sys.stdin.buffer).path
    path = Path(file.path).expanduser().absolute()
    return _copy_of(file, path, "io", 0) if path.is_fifo() else path


def _unpacked(file: File, path: Path) -> Path:
    module = next((module for magic, module in COMPRESSED.items() if _magic(path).startswith(magic)), None)
    try:
        return path if module is None else _copy_of(file, path, module, path.stat().st_mtime_ns)
    except (EOFError, zlib.error, LZMAError) as error:
        raise InputError(f'Cannot unpack "{path}": {error}.') from None


def _copy_of(file: File, path: Path, opener: str, version: int) -> Path:
    """What the `open` of a module gives, in a temporary file that lasts as long as `file`."""
    copies: dict[tuple[Path, int], Scratch] = vars(file).setdefault("_copies", {})
    if (path, version) not in copies:
        with import_module(opener).open(path, "rb") as stream:
            copies[path, version] = _copied(stream)
    return copies[path, version].path


def _copied(stream: BinaryIO) -> Scratch:
    copy = Scratch()
    with copy.path.open("wb") as target:
        shutil.copyfileobj(stream, target)
    return copy


_standard_input = lru_cache(maxsize=1)(_copied)
