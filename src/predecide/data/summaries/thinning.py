"""A fair part of a large sample, for questions about its shape that do not need every row."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from predecide.core.arrays import Array
from predecide.data.remarks import Remarks
from predecide.data.rows import Rows
from predecide.data.sample import Sample

MOST_ROWS = 200_000
FEWEST_GROUPS = 20  # that must be left, if whole groups are to be passed over
RUN = 100  # rows that stay together, so that their order can still be judged


def all_rows(sample: Sample[Any]) -> Rows | None:
    """The rows of a fit and of its updates, one after another; None if any came as a summary."""
    return joined_rows(sample.rows_by_batch) if sample.rows_by_batch else None


def joined_rows(batches: Sequence[Rows]) -> Rows:
    if len(batches) == 1:
        return batches[0]
    groups, remarks = batches[0].groups, reduce(Remarks.plus, (rows.remarks for rows in batches))
    roles = {role for rows in batches for role in rows.columns}
    columns = {role: np.concatenate([_said_or_implied(rows, role) for rows in batches]) for role in roles}
    codes = np.concatenate([rows.group_of for rows in batches]) if groups else None
    return Rows(columns, len(columns["values"]), {}, groups, codes, remarks=remarks)


def _said_or_implied(rows: Rows, role: str) -> Array:
    if role == "upper" and role not in rows.columns:
        return rows["values"]
    return np.broadcast_to(rows.get(role, role in ("counts", "trials", "exposure", "failed")), rows.size)


def thinned(rows: Rows, most: int = MOST_ROWS) -> Rows:
    """About `most` at most: evenly spaced groups if there are many, else evenly spaced runs of rows."""
    stride = -(-rows.size // most)
    if stride < 2:
        return rows
    if rows.groups and rows.codes is not None and len(rows.groups) >= FEWEST_GROUPS * stride:
        places = np.flatnonzero((np.arange(len(rows.groups)) % stride == 0)[rows.codes])
    else:
        places = (np.arange(0, rows.size - RUN, RUN * stride)[:, None] + np.arange(RUN)).reshape(-1)
    columns = {role: values[places] if values.ndim else values for role, values in rows.columns.items()}
    codes = None if rows.codes is None else rows.codes[places]
    return replace(rows, columns=columns, size=len(places), origins={}, codes=codes, kept=None)
