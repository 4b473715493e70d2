"""A flag that is given as a column and the code that counts, such as "status=F"."""

import difflib
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError, listed
from predecide.data.columns import Column


class Status(str):
    """The column's name, which also knows the code."""

    code: str

    @classmethod
    def parse(cls, source: Any, columns: Callable[[], list[str]]) -> Any:
        """Any other source stays as it is, and so does the name of a column that has an = in it."""
        if not isinstance(source, str) or "=" not in source or source in columns():
            return source
        name, _, code = map(str.strip, source.partition("="))
        status = cls(name)
        status.code = code
        return status


def _plain(label: Any) -> str:
    return re.sub(r"^(\d+)\.0$", r"\1", str(label).strip().casefold())


def read_status(column: Column, status: Status, *, blank_is_no: bool) -> Array:
    """1 for the code, in any letter case, and 0 for others. A blank is 0 too if there are no others."""
    from predecide.data.cells import SHEET_ERROR

    rows, labels = column.labels()
    if (errors := np.array([len(str(each)) > 1 and bool(re.match(SHEET_ERROR, str(each))) for each in labels])).any():
        complaint = f'"{labels[rows[errors[rows].argmax()]]}" is a spreadsheet\'s error, not a status'
        raise column.origin.fault(errors[rows], complaint, "Correct the cell.")
    wanted, codes = _plain(status.code), ["" if label is None else _plain(label) for label in labels]
    others = set(codes) - {wanted, ""}
    is_mistyped = len(others) > 1 or difflib.get_close_matches(wanted, others) or any(map(wanted.startswith, others))
    if wanted not in codes and (is_mistyped or any(other.startswith(wanted) for other in others)):
        raise InputError(f'No row has "{status.code}" in "{status}". It has: {listed(filter(None, labels))}.')
    blank = 0 if blank_is_no or not others else np.nan
    return floats([1 if code == wanted else 0 if code else blank for code in codes])[rows]
