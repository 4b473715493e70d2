"""From the arguments of `fit` to a sample. One `summarise` runs on arrays, on parts of a file or in an engine."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

from predecide.core.errors import InputError
from predecide.data import limits
from predecide.data.rows import Role, Rows, group_names, is_single, read_rows
from predecide.data.sample import Sample
from predecide.data.statuses import Status
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.summary import S
from predecide.data.tables import column_names, lazy_frame, parts_of

STACKED = "column"  # what the groups are called if each is a column of the table


@dataclass(eq=False)
class Unread(Sequence[Rows]):
    """The batches of data that were streamed or stayed in an engine. There are none until some work insists on them.

    Then the rows are read, if they are few enough. If not, the work is refused in words that name the way out.
    """

    read: Callable[[], Rows]
    batches: tuple[Rows, ...] = ()

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, place: Any) -> Any:
        self.batches = self.batches or (self.read(),)
        return self.batches[place]


def are_names(values: Any) -> bool:
    """Whether `values`, given with a table, names several of its columns."""
    return isinstance(values, list | tuple) and bool(values) and all(isinstance(name, str) for name in values)


def with_statuses(sources: Mapping[str, Any], roles: Mapping[str, Role], data: Any) -> Mapping[str, Any]:
    """The sources, with each flag that is given as COL=CODE taken apart."""
    flags = (role for role in sources if roles[role].option and data is not None)
    return {**sources, **{role: Status.parse(sources[role], partial(column_names, data)) for role in flags}}


def observed(
    summarise: Callable[[Rows], S], sources: Mapping[str, Any], roles: Mapping[str, Role], data: Any, by: Any
) -> Sample[S]:
    if data is not None:
        if are_names(names := sources["values"]):
            if len(set(names)) < len(names):
                raise InputError("The columns to be stacked must all be different.")
            each = (observed(summarise, {**sources, "values": name}, roles, data, by) for name in names)
            return reduce(Sample.plus, map(Sample.labelled, each, [STACKED] * len(names), names))
        sources = with_statuses(sources, roles, data)

    def in_memory(table: Any) -> Sample[S]:
        rows, missing = read_rows(sources, roles, table, by)
        return Sample.of(summarise(rows), rows, missing)

    columns = [source for source in sources.values() if not is_single(source)]
    if data is None or not all(isinstance(source, str) for source in columns):  # an array pairs off with every row
        return in_memory(data)
    by_names = group_names(by, data)
    if (frame := lazy_frame(data)) is not None:
        from predecide.data.engines.samples import sample_in_engine

        sample = sample_in_engine(summarise, sources, roles, frame, by_names)
    else:
        statuses = [column for column in columns if isinstance(column, Status)]
        numeric = [column for column in columns if column not in statuses]
        sample = added_up(map(in_memory, parts_of(data, [*columns, *by_names], by_names, numeric)))
    return sample if sample.batches else replace(sample, batches=Unread(partial(_rows, sources, roles, data, by)))


def _rows(sources: Mapping[str, Any], roles: Mapping[str, Role], data: Any, by: Any) -> Rows:
    return read_rows(sources, roles, data, by)[0]


def added_up(parts: Iterable[Sample[S]]) -> Sample[S]:
    """The sample of all the parts of a table. Only if there is just one does it keep its rows."""
    parts = iter(parts)
    whole = next(parts)
    for part in parts:
        whole = whole.without_rows().plus(part)
        if isinstance(whole.summary, Distinct):
            limits.check_distinct(len(whole.summary.low))
    return whole
