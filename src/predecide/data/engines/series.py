"""The rows of a series, merged by group and time in the engine that holds them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from predecide.core.arrays import floats
from predecide.core.errors import InputError
from predecide.data import limits
from predecide.data.frames import by_place, first_rows, frame_columns, require_columns
from predecide.data.series.calendar import read_times
from predecide.data.series.stamps import Stamps, stamped_rows


def stamps_in_engine(
    frame: nw.LazyFrame[Any], values: str, time: str | None, by: Sequence[str], *, by_day: bool
) -> Stamps:
    """Values that are text must be read row by row, and so must be few."""
    if time is None:
        raise InputError("The rows of a lazy frame have no order. Name the column that gives it, as time=.")
    require_columns(frame, names := [values, time, *by])
    schema = frame.collect_schema()
    if not schema[values].is_numeric():
        return stamped_rows(values, time, frame, by or None)

    value, clock, keys = nw.col("c0").cast(nw.Float64), nw.col("c1"), [f"c{place}" for place in range(2, len(names))]
    is_known = ~value.is_nan().fill_null(True)
    query = (
        by_place(frame, names)
        .with_columns(
            moment=clock.dt.truncate("1d") if by_day and schema[time] == nw.Datetime else clock,
            c0=nw.when(is_known).then(value).otherwise(0.0),
            known=is_known.cast(nw.Int64),
        )
        .group_by("moment", *keys)
        .agg(nw.col("c0", "known").sum(), clock.min(), last=clock.max(), rows=nw.len())
    )
    found = first_rows(query, limits.MOST_OF_FILE + 1).sort(*keys, "c1")
    columns = frame_columns(found, ["last", "known", "rows"])
    known, rows = (columns[name].numbers() for name in ("known", "rows"))
    table = found.select(nw.col(f"c{place}").alias(name) for place, name in enumerate(names))
    blanked = table.with_columns(nw.when(found["known"] > 0).then(nw.col(values)).alias(values))
    stamps = stamped_rows(values, time, blanked.to_native(), by or None)
    position = (np.cumsum(rows) - rows).astype(np.intp)
    entries = stamps.entries._replace(
        last=read_times(columns["last"])[0], position=position, known=floats(known), rows=rows
    )
    return replace(stamps, entries=entries)
