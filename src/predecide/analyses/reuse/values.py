"""The values that the reuse methods leave out."""

from typing import Any

from predecide.analyses.stated import Stated
from predecide.core import checks
from predecide.core.arrays import Array, Real
from predecide.core.errors import InputError
from predecide.data.rows import Role, Rows, is_single, read_rows
from predecide.present import words

ONE_AT_A_TIME = "each value left out in turn"


def read_values(name: str, values: Any, data: Any, by: Any = None, *, least: int) -> Rows:
    """The rows that have a value, under the role `name`."""
    if is_single(values):
        raise InputError(f"{name} must be a list, an array or a column name, but it is the one number {values}.")
    rows, _ = read_rows({name: values}, {name: Role(checks.finite)}, data, by)
    if rows.size < least:
        raise InputError(f"To leave values out, {name} needs at least {least} that are not blank; it has {rows.size}.")
    return rows


def rows_given(rows: Rows) -> int:
    """With the blank ones."""
    return rows.size if rows.kept is None else len(rows.kept)


def reused(rows: Rows, omitted: str = ONE_AT_A_TIME, size: int | None = None) -> Stated:
    """The basis of an answer from these rows, or from `size` of them."""
    size = rows.size if size is None else size
    data = words.counted(size, "value")
    if rows.groups:
        data += f", in {words.counted(len(rows.groups), 'group')}"
    if missing := rows_given(rows) - size:
        data += f"; {words.counted(missing, 'blank')} left out"
    lines = {"Data": data, "Method": f"sample reuse, {omitted}; no model and no prior"}
    return Stated([], lines=lines, column=next(iter(rows.origins.values())).column, groups=rows.groups)


def left_out(residuals: Array, n: Real) -> Array:
    """Residuals from a mean of `n` values, as they would be from the mean of the others."""
    return residuals * (n / (n - 1))
