"""Checked rows of numbers with their groups: what a model is given."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from numbers import Number
from operator import call
from typing import Any, Literal

import numpy as np

from predecide.core.arrays import Array, Index, Mask, any_of, floats
from predecide.core.checks import Rule
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups
from predecide.data.columns import Column, Origin
from predecide.data.labels import crossed
from predecide.data.remarks import Remarks
from predecide.data.statuses import Status, read_status
from predecide.data.summaries.summary import Pooling
from predecide.data.tables import as_column, columns_of
from predecide.numerics.threads import in_threads

MOST_CODES = 6  # of a status, that a message offers
MOST_COPIED = 200_000  # cells
WORTH_A_THREAD = 500_000  # rows, whose values and labels are then read at the same time
WRITTEN_BELOW = "written_below"  # the column that marks values which came as text such as "<0.5"
WRITTEN_ABOVE = "written_above"


@dataclass(frozen=True)
class Role:
    """How to read one argument of `fit` or `from_summary`, and what a blank in it does to its row."""

    rule: Rule
    takes_flags: bool = False
    blank: Literal["drop", "refuse", "keep"] = "drop"
    takes_limits: bool = False  # whether text such as "<0.5" is a value below that limit
    unless: str | None = None  # a role whose value keeps the row in spite of a blank here
    option: str | None = None  # for a flag that may be given as COL=CODE: how the command line spells it
    amend: "Callable[[Rows], Rows] | None" = None  # for the values: what is done to the rows once they are read


@dataclass(frozen=True, eq=False)
class Rows:
    """The complete rows of some data, by role. A number given for a whole column stays a single number."""

    columns: Mapping[str, Array]
    size: int
    origins: Mapping[str, Origin]
    groups: Groups | None = None
    codes: Index | None = None  # each row's place in `groups`
    kept: Mask | None = None  # which of the rows given these are, unless all
    borrowed: tuple[tuple[Array, float], ...] = ()  # columns that may share the user's memory, with their totals
    remarks: Remarks = field(default_factory=Remarks)

    def __getitem__(self, role: str) -> Array:
        return np.broadcast_to(self.columns[role], self.size)

    def get(self, role: str, default: float) -> Array:
        return self.columns.get(role, floats(default))

    @property
    def positions(self) -> Index:
        """Each row's place in the input, counted from 0 with the blanks."""
        return np.arange(self.size) if self.kept is None else np.flatnonzero(self.kept)

    @property
    def group_of(self) -> Index:
        """Each row's group. Without groups there is one, numbered 0."""
        return np.zeros(self.size, np.intp) if self.codes is None else self.codes

    @property
    def pooling(self) -> Pooling:
        """Sends each row to its group."""
        return Pooling(self.size, self.codes, 1 if self.groups is None else len(self.groups))

    def where(self, wanted: Mask) -> "Rows":
        kept = wanted
        if self.kept is not None:
            kept = self.kept.copy()
            kept[self.kept] = wanted
        columns = {role: values[wanted] if values.ndim else values for role, values in self.columns.items()}
        codes = None if self.codes is None else self.codes[wanted]
        return replace(self, columns=columns, size=int(wanted.sum()), codes=codes, kept=kept, borrowed=())

    def require_unchanged(self) -> None:
        if not all(np.array_equal(np.sum(values), total, equal_nan=True) for values, total in self.borrowed):
            raise InputError("The data have been changed since they were fitted. Fit them again, or fit a copy.")

    def refuse(self, broken: Mask, role: str, complaint: str, advice: str = "") -> None:
        """Raise for the first broken row, if there is one. `complaint` may hold the row's values, as {role}."""
        if not np.any(broken) or not self.size:
            return
        broken = np.broadcast_to(broken, self.size)
        first = int(broken.argmax())
        text = complaint.format(**{name: f"{self[name][first]:.12g}" for name in self.columns})
        if role not in self.origins:
            raise InputError(f"{role}: {text}. {advice}".rstrip())
        raise self.origins[role].fault(self.where(broken).kept, text, advice)  # type: ignore[arg-type]


def read_rows(
    sources: Mapping[str, Any], roles: Mapping[str, Role], data: Any = None, by: Any = None
) -> tuple[Rows, Array]:
    """Read and check the columns. Returns the complete rows, and how many were left out of each group."""
    by_names = group_names(by, data)
    named = [source for source in sources.values() if isinstance(source, str)]
    if data is not None and not named:
        raise InputError(f"With data=, name a column for {next(iter(sources))}.")
    table = {} if data is None else columns_of(data, named + by_names, by_names)
    columns = {
        role: table[source] if isinstance(source, str) and table else as_column(role, source)
        for role, source in sources.items()
        if not is_single(source)
    }
    keys = [table[name] for name in by_names] if by_names else [] if by is None else [as_column("by", by)]
    size = common_length([*columns.values(), *keys])

    def read_values() -> tuple[dict[str, Array], dict[str, float]]:
        values: dict[str, Array] = {}
        for role, source in sources.items():
            if role not in columns:
                values[role] = roles[role].rule(role, source)
            elif isinstance(source, Status):
                values[role] = read_status(columns[role], source, blank_is_no=role == "below_limit")
            elif roles[role].option and table:
                values[role] = _read_flag(source, columns[role], roles[role])
            elif roles[role].takes_limits:
                values |= _read_limits(role, columns[role], roles[role])
            else:
                values[role] = read_column(columns[role], roles[role])
        return values, totals_of(values)

    bare = Rows({}, size, {role: column.origin for role, column in columns.items()})
    jobs: list[Callable[[], Any]] = [read_values, partial(with_groups, bare, by_names or ["group"], keys)]
    (values, totals), grouped = in_threads(call, jobs) if keys and size > WORTH_A_THREAD else map(call, jobs)
    remarks = remarks_on(column for role, column in columns.items() if not isinstance(sources[role], Status))
    rows, missing = without_blanks(replace(grouped, columns=values, remarks=remarks), roles, totals)
    amend = roles["values"].amend if "values" in sources else None
    return amend(rows) if amend else rows, missing


def remarks_on(columns: Iterable[Column]) -> Remarks:
    """Of columns that have been read as numbers."""
    return reduce(Remarks.plus, (column.remarks() for column in columns), Remarks())


def with_groups(rows: Rows, names: Sequence[str], keys: Sequence[Column]) -> Rows:
    if not keys:
        return rows
    codes, labels = crossed([key.labels() for key in keys])
    return replace(rows, groups=Groups(tuple(names), labels), codes=codes)


def is_single(source: Any) -> bool:
    return isinstance(source, Number | np.generic) or (isinstance(source, np.ndarray) and source.ndim == 0)


def group_names(by: Any, data: Any) -> list[str]:
    """The columns that `by` names. Without a table, `by` is the labels themselves."""
    if data is None or by is None:
        return []
    names = list(by) if isinstance(by, list | tuple) else [by]
    if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise InputError("With data=, by must be a column name or a list of different column names.")
    return names


def common_length(columns: Sequence[Column]) -> int:
    lengths = {len(column) for column in columns}
    if len(lengths) > 1:
        found = listed(f"{column.origin.title} has {len(column)}" for column in columns)
        raise InputError(f"The columns must be equally long, but {found}.")
    return lengths.pop() if lengths else 1


def read_column(column: Column, role: Role) -> Array:
    return _checked(column, role, column.flags() if role.takes_flags else column.numbers())


def _read_flag(name: str, column: Column, role: Role) -> Array:
    try:
        return read_column(column, role)
    except InputError as error:
        codes = [code for code in column.labels().keys if code is not None]
        if len(codes) > MOST_CODES:
            raise
        forms = " or ".join(f"{role.option} {shlex.quote(f'{name}={code}')}" for code in codes)
        raise InputError(
            f"{column.origin.title} has codes, not true or false (1 or 0). Say which counts: {forms}."
        ) from error


def _read_limits(name: str, column: Column, role: Role) -> dict[str, Array]:
    values, sides = column.limits()
    marks = {WRITTEN_BELOW: sides < 0, WRITTEN_ABOVE: sides > 0} if sides.any() else {}
    return {name: _checked(column, role, values)} | {mark: floats(rows) for mark, rows in marks.items() if rows.any()}


def _checked(column: Column, role: Role, values: Array) -> Array:
    sound = role.rule.holds(values)
    if not sound.all() and (broken := ~sound & ~np.isnan(values)).any():
        raise column.origin.fault(broken, f"{values[broken][0]:.12g} is not allowed", f"It must be {role.rule.demand}.")
    return values


def totals_of(columns: Mapping[str, Array]) -> dict[str, float]:
    """One quick pass shows which columns have blanks, and later whether any has changed."""
    return {role: float(np.sum(values)) for role, values in columns.items()}


def without_blanks(rows: Rows, roles: Mapping[str, Role], totals: Mapping[str, float]) -> tuple[Rows, Array]:
    blanks = {role: np.isnan(rows.columns[role]) for role, total in totals.items() if np.isnan(total)}
    dropped = any_of(
        blank & ~np.isfinite(rows.get(roles[role].unless or role, np.nan))
        for role, blank in blanks.items()
        if roles[role].blank == "drop"
    )
    for role, blank in blanks.items():
        if roles[role].blank == "refuse":
            rows.refuse(blank & ~dropped, role, "it is blank beside a value", "Fill it in, or remove the row.")
    if not dropped.any():
        return _safe_to_keep(rows, totals), np.zeros(len(rows.groups) if rows.groups else ())
    missing = (
        dropped.sum() if rows.codes is None else np.bincount(rows.codes[dropped], minlength=len(rows.groups or ()))
    )
    return rows.where(~dropped), floats(missing)


def _safe_to_keep(rows: Rows, totals: Mapping[str, float]) -> Rows:
    """Users may change their arrays after the fit. Small ones are copied, and a change in a large one is noticed."""
    if rows.size * len(totals) > MOST_COPIED:
        return replace(rows, borrowed=tuple((rows.columns[role], total) for role, total in totals.items()))
    columns = {role: values.copy() for role, values in rows.columns.items()}
    return replace(rows, columns=columns, codes=None if rows.codes is None else rows.codes.copy())
