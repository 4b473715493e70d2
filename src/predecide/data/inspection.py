"""How a file was read: its columns, their kinds, and a command to try."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from predecide.core.arrays import quietly
from predecide.core.errors import InputError, listed
from predecide.data.columns import Column
from predecide.data.files import File
from predecide.data.files.where import as_texts, conditions, row_range
from predecide.data.tables import column_names, columns_of, opened
from predecide.present import words
from predecide.present.charts import Chart, Ranked
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?)([ T].*)?")
CODE = re.compile(r"0\d+")
NO_MEASUREMENT = re.compile(r"(?i:\b(id|date|year)\b|_(id|date)$)|[a-z](ID|Id|Date)$")
OUTCOMES = ("numbers", "yes/no", "whole numbers")  # the likeliest to be asked about first
MOST_GROUPS = 30


@dataclass(frozen=True)
class ColumnSummary:
    """What one column holds. `problem` is the error that using it as numbers would give."""

    name: str
    position: int
    kind: str
    blanks: int
    distinct: int
    contents: str
    non_detects: int = 0
    problem: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(Result):
    """The rows and columns that were found, how they were read, and for a file a command to try."""

    rows: int
    summaries: Sequence[ColumnSummary]
    reading: Mapping[str, str] = field(default_factory=dict)
    command: str | None = None

    def figures(self) -> dict[str, Any]:
        reading = {name.lower(): text for name, text in self.reading.items()}
        return {"rows": self.rows, "columns": self.summaries, "reading": reading, "command": self.command}

    def columns(self) -> dict[str, Any]:
        return {part.name: [getattr(each, part.name) for each in self.summaries] for part in fields(ColumnSummary)}

    def report(self) -> Report:
        found = self.columns()
        table = {
            "@": Cells(found["position"], str),
            "column": Cells(found["name"]),
            "kind": Cells(found["kind"]),
            "blanks": Cells(found["blanks"], "{:,}".format),
            **({"non-detects": Cells(found["non_detects"], "{:,}".format)} if any(found["non_detects"]) else {}),
            "contents": Cells(found["contents"]),
        }
        return Report(
            [f"Found {words.counted(self.rows, 'row')} and {words.counted(len(self.summaries), 'column')}."],
            [Table(table)],
            self._notes(),
            {**self.reading, **({"Try": self.command} if self.command else {})},
        )

    def _notes(self) -> list[str]:
        problems = [each.problem for each in self.summaries if each.problem]
        more = [f"And so on, in {len(problems) - 3} more columns."] if len(problems) > 4 else []
        signs = [f"@{each.position}" for each in self.summaries if each.kind == "< signs"]
        hint = f'"<" in {listed(signs)} may mark detection limits. To use one such column, give --qualifier.'
        return (problems[:3] + more if more else problems) + [hint] * bool(signs)

    def chart(self) -> Chart:
        found = self.columns()
        filled = 1 - np.array(found["blanks"]) / max(self.rows, 1)
        title = "How complete each column is"
        return Ranked(title, "rows with a value", found["name"], filled, kinds=found["kind"], x_scale="percent")


@quietly
def inspect(data: Any) -> Inspection:
    """Show how a path, a `File` or a data frame is read: its columns, their kinds, blanks and non-detects.

    Examples:
        >>> found = pre.inspect("examples/fills.csv")
        >>> found.rows, [(column.name, column.kind) for column in found.summaries]
        (36, [('line', 'text'), ('grams', 'numbers')])
    """
    data = opened(data)
    if not isinstance(data, File):
        columns = columns_of(data, column_names(data))
        summaries = [_summary(name, place, columns[name]) for place, name in enumerate(columns)]
        return Inspection(max(map(len, columns.values()), default=0), summaries)
    table = data.table()
    # A qualifier goes with the first column that is asked for, which here is none in particular.
    data.refuse(["qualifier"], "inspect")
    columns = table.columns(table.header.names)
    summaries = [_summary(name, table.header.place(name), column) for name, column in columns.items()]
    first = next(iter(columns.values()))
    reading = {**table.facts(), "Data": "rows {} to {}".format(*np.asarray(first.origin.lines)[[0, -1]])}
    return Inspection(len(first), summaries, reading, _command(data, summaries, len(first), reading.get("Sheet")))


def _summary(name: str, place: int, column: Column) -> ColumnSummary:
    try:
        codes, keys = column.labels()
    except InputError as error:
        return ColumnSummary(name, place + 1, "other", 0, 0, "", problem=f'Column "{name}": {error}')
    labels = [key for key in keys if key is not None]
    blanks = int(np.count_nonzero(codes == len(labels)))
    first = [str(key) for key in labels[:100]]
    shown = " | ".join(text if len(text) < 22 else text[:18] + "..." for text in first[:3])
    contents = shown + (f" and {len(labels) - 3:,} more" if len(labels) > 3 else "")

    def as_labels(kind: str, problem: str | None = None) -> ColumnSummary:
        return ColumnSummary(name, place + 1, kind, blanks, len(labels), contents, problem=problem)

    if not labels:
        return as_labels("empty")
    if all(map(DATE.fullmatch, first)):
        return as_labels("dates")
    if any(map(CODE.fullmatch, first)):
        return as_labels("codes")
    if "<" in first:
        return as_labels("< signs")
    is_numeric = column.is_numeric()
    try:
        values, below = column.limits() if is_numeric else (column.flags(), np.asarray(False))
    except InputError as error:
        return as_labels("unclear", str(error)) if is_numeric else as_labels("text")
    known = np.unique(values[~np.isnan(values)])
    blanks = int(np.isnan(values).sum())
    if not known.size:
        return as_labels("empty")
    if not is_numeric or (np.isin(known, [0, 1]).all() and not below.any()):
        return as_labels("yes/no")
    kind = "whole numbers" if (known == known.round()).all() else "numbers"
    contents = " to ".join(f"{end:.12g}" for end in np.unique(known[[0, -1]]))
    return ColumnSummary(name, place + 1, kind, blanks, len(known), contents, int(below.sum()))


def _command(file: File, summaries: Sequence[ColumnSummary], rows: int, sheet: str | None) -> str | None:
    """A prediction for the last column that suits one, since measurements usually follow their labels."""
    usable = [each for each in summaries if each.kind in OUTCOMES and each.distinct > 1]
    usable = [each for each in usable if not NO_MEASUREMENT.search(each.name)]
    if not usable:
        return None
    column = min(reversed(usable), key=lambda each: (not each.non_detects, OUTCOMES.index(each.kind)))
    groups = [each for each in summaries if each.kind == "text" and 1 < each.distinct <= min(MOST_GROUPS, rows / 3)]
    line = ["predecide", "predict", os.fspath(file.path), column.name]
    line += ["--by", groups[0].name] if groups else []
    options = {part.name: getattr(file, part.name) for part in fields(file)[1:]} | {
        "sheet": sheet,
        "where": [text for each in conditions(file.where) for text in each.written()],
        "rows": file.rows and "{}..{}".format(*(end or "" for end in row_range(file.rows))),
    }
    for name, values in options.items():
        line += [word for value in (() if values is None else as_texts(values)) for word in (f"--{name}", value)]
    return shlex.join(line)
