"""Values with their groups and times. Rows of one time are merged as they are read, so a large table stays small."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Index, floats, ranks_among_equals
from predecide.core.errors import InputError
from predecide.core.groups import Groups, require_same_grouping, with_label
from predecide.data.columns import Column
from predecide.data.observing import STACKED
from predecide.data.remarks import Remarks
from predecide.data.rows import Role, common_length, group_names, read_rows
from predecide.data.series.calendar import BLANK, DAY, Times, read_times
from predecide.data.tables import as_column, columns_of

VALUES = Role(checks.Rule("a number between -1e100 and 1e100", lambda x: np.abs(x) < 1e100), blank="keep")


class Entries(NamedTuple):
    """Each stands for some `rows` of one group, from the time `first` to `last`. The `known` ones are not blank."""

    codes: Index
    first: Times
    last: Times
    position: Index  # of the first such row, counted through every table that was read
    total: Array
    known: Array
    rows: Array

    def at(self, chosen: Any) -> "Entries":
        return Entries(*(column[chosen] for column in self))

    def merged(self, keys: Times) -> "Entries":
        """One entry for each group and key, in that order."""
        if not len(keys):
            return self
        order = np.lexsort((keys, self.codes))
        starts = np.flatnonzero(np.append(True, (np.diff(self.codes[order]) != 0) | (np.diff(keys[order]) != 0)))
        ways = (np.minimum, np.minimum, np.maximum, np.minimum, np.add, np.add, np.add)
        return Entries(*(way.reduceat(column[order], starts) for way, column in zip(ways, self, strict=True)))


@dataclass(frozen=True, eq=False)
class Stamps:
    """`are_dates` is None if the rows came with no times: each group's are then numbered from 1."""

    entries: Entries
    groups: Groups | None
    are_dates: bool | None
    remarks: Remarks
    variable: str | None

    @property
    def size(self) -> int:
        """The number of groups."""
        return len(self.groups) if self.groups else 1

    def by_group(self, column: Array) -> Array:
        return floats(np.bincount(self.entries.codes, column, self.size))

    def merged(self, *, by_day: bool) -> "Stamps":
        first = self.entries.first
        return replace(self, entries=self.entries.merged(first // DAY if by_day and self.are_dates else first))

    def codes_among(self, groups: Groups | None) -> Index:
        return (
            self.entries.codes if not (groups and self.groups) else groups.places(self.groups.keys)[self.entries.codes]
        )

    def labelled(self, label: str) -> "Stamps":
        """With one more column of groups, in which every row has this label."""
        return replace(self, groups=with_label(self.groups, STACKED, label), variable=None)


def joined(parts: Sequence[Stamps]) -> Stamps:
    """The rows of several tables, one after another."""
    first = parts[0]
    require_same_grouping(*(part.groups for part in parts))
    if len({part.are_dates for part in parts}) > 1:
        kinds = {None: "no time=", True: "dates", False: "whole numbers as times"}
        raise InputError(f"The earlier rows had {kinds[first.are_dates]}, so the later ones must too.")
    groups = first.groups and reduce(Groups.union, (part.groups for part in parts if part.groups))
    passed = np.cumsum([0, *(int(part.entries.rows.sum()) for part in parts[:-1])])
    moved = [
        part.entries._replace(codes=part.codes_among(groups), position=part.entries.position + before)
        for part, before in zip(parts, passed, strict=True)
    ]
    entries = Entries(*map(np.concatenate, zip(*moved, strict=True)))
    if first.are_dates is None:
        numbers = ranks_among_equals(entries.codes).astype(np.int64) + 1
        entries = entries._replace(first=numbers, last=numbers)
    remarks = reduce(Remarks.plus, (part.remarks for part in parts))
    return replace(first, entries=entries, groups=groups, remarks=remarks)


def stamped_rows(values: Any, time: Any, data: Any, by: Any) -> Stamps:
    """An entry for each row, in the order of the table."""
    by_names = group_names(by, data)
    names = [source for source in (values, time) if isinstance(source, str)]
    table = columns_of(data, names + by_names, by_names) if data is not None and names else None

    def column(title: str, source: Any) -> Column:
        return table[source] if table and isinstance(source, str) else as_column(title, source)

    rows, _ = read_rows({"values": values}, {"values": replace(VALUES, takes_limits=True)}, table or data, by)
    if rows.columns.keys() != {"values"}:
        raise InputError(
            'A series takes no value that is only a limit, such as "<0.5". Leave out time= (--time), or follow the '
            'trend with a regression on a column that counts the periods, such as "value ~ week".'
        )
    codes, is_known = rows.group_of, ~np.isnan(rows["values"])
    if time is None:
        times, are_dates = ranks_among_equals(codes).astype(np.int64) + 1, None
    else:
        common_length([column("values", values), clock := column("time", time)])
        times, are_dates = read_times(clock)
        if (untimed := (times == BLANK) & is_known).any():
            raise clock.origin.fault(untimed, "it is blank beside a value", "Fill it in, or remove the row.")
    totals = np.where(is_known, rows["values"], 0)
    entries = Entries(codes, times, times, np.arange(rows.size), totals, floats(is_known), np.ones(rows.size))
    return Stamps(entries, rows.groups, are_dates, rows.remarks, rows.origins["values"].column)
