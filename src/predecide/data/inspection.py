"""How a file was read: its columns, their kinds, and a command to try."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import takewhile
from typing import Any

import numpy as np

from predecide.core.arrays import ignore_float_errors
from predecide.core.errors import InputError, listed
from predecide.data.columns import Column
from predecide.data.dates import looks_like_date
from predecide.data.files import File, qualifiers, units
from predecide.data.files.where import as_texts, conditions, row_range
from predecide.data.labels import Coded, code_objects, crossed
from predecide.data.tables import column_names, columns_of, opened, table_in
from predecide.present import words
from predecide.present.charts import Chart, Ranked
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

CODE = re.compile(r"0\d+")
NO_MEASUREMENT = re.compile(r"(?i:\b(id|date|year)\b|_(id|date)$)|[a-z](ID|Id|Date)$")
OUTCOMES = ("numbers", "yes/no", "whole numbers")  # the likeliest to be asked about first
MOST_GROUPS = 30
LEAST_STEPS = 7  # of a series that is worth following
SIGNS, UNITS = "qualifiers", "units"
CENSORING = re.compile(r"(?i)censor|suspen|^(failed|running)$")
SUBSTANCE = re.compile(r"(?i)constituent|analyte|parameter|substance|characteristic|determinand|compound")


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
        signs = [f"@{each.position}" for each in self.summaries if each.kind == SIGNS]
        hint = f"The signs in {listed(signs)} may mark values as limits. To use one such column, give --qualifier."
        marks = [
            f'"{each.name}" may mark censored values. If so, name it with --running, --failed or --below-limit.'
            for each in self.summaries
            if each.kind == "yes/no" and CENSORING.search(each.name)
        ]
        return (problems[:3] + more if more else problems) + [hint] * bool(signs) + marks[:1]

    def chart(self) -> Chart:
        found = self.columns()
        filled = 1 - np.array(found["blanks"]) / max(self.rows, 1)
        title = "How complete each column is"
        return Ranked(title, "rows with a value", found["name"], filled, kinds=found["kind"], x_scale="percent")


@ignore_float_errors
def inspect(data: Any) -> Inspection:
    """Show how a path, a `File` or a data frame is read: its columns, their kinds, blanks and non-detects.

    Returns:
        An `Inspection`, with a row for each column.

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
    table = table_in(data)
    # These go with the first column that is asked for, which here is none in particular.
    data.refuse(["qualifier", "units"], "inspect")
    columns = table.columns()
    summaries = [_summary(name, table.first.header.place(name), column) for name, column in columns.items()]
    first = next(iter(columns.values()))
    reading = {**table.first.facts(), "Data": "rows {} to {}".format(*np.asarray(first.origin.lines)[[0, -1]])}
    if sources := first.origin.sources:
        reading["Data"] = f"stacked from {listed(sources[0])}"
    sheet = None if sources else reading.get("Sheet")
    return Inspection(len(first), summaries, reading, _command(data, summaries, columns, sheet))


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
    if all(map(looks_like_date, first)):
        return as_labels("dates")
    if any(map(CODE.fullmatch, first)):
        return as_labels("codes")
    if qualifiers.marks_limits(first):
        return as_labels(SIGNS)
    if units.NAME.fullmatch(name) and units.are_units(first):
        return as_labels(UNITS)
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
    return ColumnSummary(name, place + 1, kind, blanks, len(known), contents, int(np.sum(below < 0)))


def _command(
    file: File, summaries: Sequence[ColumnSummary], columns: Mapping[str, Column], sheet: str | None
) -> str | None:
    """A prediction for the last column that suits one, since measurements usually follow their labels."""
    usable = [each for each in summaries if each.kind in OUTCOMES and each.distinct > 1]
    usable = [each for each in usable if not NO_MEASUREMENT.search(each.name)]
    if not usable:
        return None
    column = min(reversed(usable), key=lambda each: (not each.non_detects, OUTCOMES.index(each.kind)))
    line = ["predecide", "predict", os.fspath(file.path), column.name, *_about(column, summaries, columns)]
    options = {part.name: getattr(file, part.name) for part in fields(file)[1:]} | {
        "sheet": sheet or file.sheet,
        "where": [text for each in conditions(file.where) for text in each.written()],
        "rows": file.rows and "{}..{}".format(*(end or "" for end in row_range(file.rows))),
    }
    for name, values in options.items():
        line += [
            word
            for value in (() if values is None else as_texts(values))
            for word in ("--" + name.replace("_", "-"), value)
        ]
    return shlex.join(line)


def _are_evenly_spaced(column: Column) -> bool:
    """Whether the dates are those of a series with no gap. Months differ in length by a ninth."""
    try:
        steps = np.diff(np.sort(column.dates())) / np.timedelta64(1, "s")
    except InputError:
        return False
    return len(steps) >= LEAST_STEPS and bool(0 < steps.max() <= 1.12 * steps.min())


def _about(values: ColumnSummary, summaries: Sequence[ColumnSummary], columns: Mapping[str, Column]) -> Iterator[str]:
    """The options for its dates, groups, units and its qualifiers. Different substances are never taken together."""
    rows = len(columns[values.name])
    labels = [each for each in summaries if each.kind == "text" and each.distinct > 1 and 2 * each.blanks < rows]
    measures = [each for each in labels if SUBSTANCE.search(each.name)][:1]
    unit = next((each for each in summaries if each.kind == UNITS and each.distinct > 1), None)
    if unit and not measures:
        codes, keys = columns[unit.name].labels()
        kinds = code_objects([units.measure_of(key or "") for key in keys])
        kinds = Coded(kinds.codes[codes], kinds.keys)
        deciding = (each for each in labels if len(crossed([columns[each.name].labels(), kinds]).keys) == each.distinct)
        measures = [min(deciding, key=lambda each: each.distinct, default=unit)] * (len(kinds.keys) > 1)
    most = rows / 3 if measures else min(MOST_GROUPS, rows / 3)
    sites = [each for each in labels if each not in measures and each.distinct <= most][:1]
    clocks = (each for each in summaries if each.kind == "dates" and each.distinct == rows)
    clock = next((each for each in clocks if _are_evenly_spaced(columns[each.name])), None)
    is_plain = values.kind != "yes/no" and not values.non_detects and all(each.kind != SIGNS for each in summaries)
    if clock and is_plain and not measures:
        sites = []
        yield from ("--time", clock.name)
    yield from (word for each in sites + measures for word in ("--by", each.name))
    yield from ["--units", unit.name] if unit and unit not in measures else []
    before = takewhile(lambda each: each.kind not in OUTCOMES, reversed(summaries[: summaries.index(values)]))
    after = takewhile(lambda each: each.kind not in OUTCOMES, summaries[summaries.index(values) + 1 :])
    if signs := next((each for each in (*before, *after) if each.kind == SIGNS), None):
        leads = summaries[summaries.index(values) - 1].kind == "empty" and signs.position > values.position
        yield from ("--qualifier", "none" if leads and signs is not summaries[-1] else signs.name)
