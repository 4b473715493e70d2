"""The stamps of `fit`'s arguments: from arrays, from the parts of a file, or from an engine."""

from collections.abc import Iterator
from typing import Any

from predecide.core.errors import InputError
from predecide.data import limits
from predecide.data.observing import are_names
from predecide.data.rows import group_names, is_single
from predecide.data.series.stamps import Stamps, joined, stamped_rows
from predecide.data.tables import lazy_frame, parts_of


def read_stamps(values: Any, time: Any, data: Any, by: Any, *, by_day: bool) -> Stamps:
    """From the arguments of `fit`. `by_day` says that the rows of one day need not be told apart."""
    if is_single(values):
        raise InputError(f"values must be a list, an array or a column name. For one value, write [{values}].")
    if data is not None and are_names(values):
        if len(set(values)) < len(values):
            raise InputError("The columns to be stacked must all be different.")
        return joined([read_stamps(name, time, data, by, by_day=by_day).labelled(name) for name in values])
    whole: Stamps | None = None
    for part in _parts(values, time, data, by, by_day):
        whole = (part if whole is None else joined([whole, part])).merged(by_day=by_day)
        if len(whole.entries.codes) > limits.MOST_OF_FILE:
            raise InputError(
                f"There are more than {limits.MOST_OF_FILE:,} periods in all. Take fewer series at a time."
            )
    assert whole is not None
    return whole


def _parts(values: Any, time: Any, data: Any, by: Any, by_day: bool) -> Iterator[Stamps]:
    by_names = group_names(by, data)
    if data is None or not isinstance(values, str) or not isinstance(time, str | None):
        yield stamped_rows(values, time, data, by)
    elif (frame := lazy_frame(data)) is not None:
        from predecide.data.engines.series import stamps_in_engine

        yield stamps_in_engine(frame, values, time, by_names, by_day=by_day)
    else:
        names = [values, *([time] if time else []), *by_names]
        parts = parts_of(data, names, by_names, numeric=[values] if values != time else [])
        yield from (stamped_rows(values, time, table, by) for table in parts)
