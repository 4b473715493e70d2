"""Columns as CSV that a spreadsheet can open safely."""

import csv
import io
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from predecide.present.export import as_json
from predecide.present.words import printable

ROWS_AT_ONCE = 4096  # whose cells are Python objects at one time
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_PLAIN_NUMBER = re.compile(r"[+-]\d+([.,]\d+)?")


def as_csv(columns: Mapping[str, Any]) -> bytes:
    """In UTF-8. A number that is not finite is an empty cell."""
    encoded = io.BytesIO()
    text = io.TextIOWrapper(encoded, "utf-8", newline="")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    for start in range(0, max(map(len, columns.values())), ROWS_AT_ONCE):
        writer.writerows(zip(*(_cells(each[start : start + ROWS_AT_ONCE]) for each in columns.values()), strict=True))
    text.flush()
    return encoded.getvalue()


def _cells(column: Any) -> list[Any]:
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        return list(as_json(column))
    return [_inert(cell) if isinstance(cell, str) else cell for cell in as_json(column)]


def _inert(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a label as a formula."""
    return ("'" if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else "") + printable(text)
