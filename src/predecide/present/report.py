"""What a result has to say, in no particular format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Mask
from predecide.core.errors import first_few
from predecide.core.groups import Groups
from predecide.core.ranges import Range, ends
from predecide.present import words
from predecide.present.charts import Chart

MOST_COMPARED = 12


class Basis:
    """What an answer rests on. This one has no groups and nothing to say; a fit is the usual kind."""

    @property
    def grouping(self) -> Groups | None:
        return None

    @property
    def usable(self) -> Mask | bool:
        """False for each group that is skipped."""
        return True

    @property
    def skipped(self) -> Mapping[Any, str]:
        """Why each skipped group has no answer, by key."""
        return {}

    @property
    def warnings(self) -> Mapping[str, str]:
        """Signs that the model does not suit the data, by kind."""
        return {}

    @property
    def variable(self) -> str | None:
        """The name of the user's column, for the axis of a chart."""
        return None

    def facts(self) -> Mapping[str, str]:
        """How much data, what was left out, which model and prior."""
        return {}

    def data_charts(self) -> list[Chart]:
        """Pictures of the data, for the page of an answer whose own pictures cannot show them."""
        return []


@dataclass(frozen=True, eq=False)
class Derived(Basis):
    """The basis of an answer drawn from others. It may skip further groups: `problems` maps each reason to them."""

    parts: Sequence[Basis]
    problems: Mapping[str, Mask] = field(default_factory=dict)

    @property
    def grouping(self) -> Groups | None:
        return next((part.grouping for part in self.parts if part.grouping), None)

    @property
    def usable(self) -> Mask | bool:
        usable: Mask | bool = True
        for mask in [*(part.usable for part in self.parts), *(~found for found in self.problems.values())]:
            usable = usable & mask
        return usable

    @property
    def skipped(self) -> Mapping[Any, str]:
        reasons = reasons_by_key(self.grouping, self.problems)
        for part in self.parts:
            reasons.update(part.skipped)
        return reasons

    @property
    def warnings(self) -> Mapping[str, str]:
        return {kind: text for part in self.parts for kind, text in part.warnings.items()}

    def facts(self) -> Mapping[str, str]:
        each = [part.facts() for part in self.parts]
        headings = dict.fromkeys(heading for facts in each for heading in facts)
        return {name: " | ".join(dict.fromkeys(facts[name] for facts in each if name in facts)) for name in headings}

    def data_charts(self) -> list[Chart]:
        return [chart for part in dict.fromkeys(self.parts) for chart in part.data_charts()]


def reasons_by_key(groups: Groups | None, problems: Mapping[str, Mask]) -> dict[Any, str]:
    """The first reason that applies to each group."""
    reasons: dict[Any, str] = {}
    if groups:
        for reason, mask in problems.items():
            reasons = dict.fromkeys(groups.where(np.broadcast_to(mask, len(groups))), reason) | reasons
    return reasons


def span_over(groups: Groups | None, figure: Any, *context: Any) -> str:
    """What a figure does across groups, to follow its name: 'runs from 2.1 (well B) to 5.6 (well A)'.

    `context` is as in `Cells`.
    """
    low, high = (np.ravel(end) for end in ends(figure))
    if np.isnan(low).all() or np.isnan(high).all():
        return "is not known"
    places = int(np.nanargmin(low)), int(np.nanargmax(high))
    least, most = (Cells(end, context=context).text(at) for end, at in zip((low, high), places, strict=True))
    if least == most:
        return f"is {least}" + (" for all" if low.size > 1 else "")
    if groups is None or len(groups) != low.size:
        return f"runs from {least} to {most}"
    named = list(groups.by_column().items())[:2]
    first, last = (", ".join(f"{name} {words.caption(keys[at])}" for name, keys in named) for at in places)
    return f"runs from {least} ({first}) to {most} ({last})"


def skipped_groups(basis: Basis) -> dict[Any, str]:
    """The reason for each group. One that is given for a whole test, the start of a key, goes to each arm."""
    groups, skipped = basis.grouping, dict(basis.skipped)
    if not (groups and skipped):
        return {}
    if (size := len(groups.columns)) == 1:
        return skipped
    wider = {key: skipped.get(key[0] if size == 2 else key[:-1]) for key in groups.keys}
    own = {key: reason for key, reason in skipped.items() if isinstance(key, tuple) and len(key) == size}
    return {key: reason for key, reason in wider.items() if reason} | own


def entry(values: Any, row: int) -> Any:
    """One row of a figure or a list. A single value stands for every row."""
    if isinstance(values, Range):
        return Range(entry(values.low, row), entry(values.high, row))
    if isinstance(values, np.ndarray):
        return values.flat[row % values.size]
    return values[row] if isinstance(values, list | tuple) else values


@dataclass(frozen=True, eq=False)
class Cells:
    """A column of a table. `style` gets a row's entry of `values`, then of each of `context`."""

    values: Any
    style: Callable[..., str] = words.number
    context: Sequence[Any] = ()

    def __len__(self) -> int:
        values = self.values.low if isinstance(self.values, Range) else self.values
        return len(values) if isinstance(values, list | tuple) else int(np.size(values))

    @cached_property
    def _gap(self) -> float:
        """A short list holds things to compare, such as the costs of actions, so those that differ must look it."""
        figures = [value for value in self.values if isinstance(value, float | Range)]
        return float(words.gap(figures)) if len(self.values) <= MOST_COMPARED else np.inf

    def text(self, row: int) -> str:
        value = entry(self.values, row)
        if isinstance(value, str) and self.style is words.number:
            return value
        if self.style is words.number and not self.context and isinstance(self.values, list):
            return words.number(value, self._gap)
        return self.style(value, *(entry(extra, row) for extra in self.context))


@dataclass(frozen=True, eq=False)
class Table:
    """Columns by heading, after those of the group keys. Cells become text only when they are shown.

    One that is too long shows the rows of greatest `urgency`, or else its two ends.
    """

    columns: Mapping[str, Cells]
    keys: Groups | None = None
    urgency: Array | None = None

    def __len__(self) -> int:
        return max(map(len, self.columns.values()))

    def excerpt(self, most: int, end: int) -> tuple[list[str], list[list[str]], int]:
        """The headings, the rows as text, and how many are hidden: past `most`, all but twice `end`."""
        columns = self._headed_columns()
        rows = [[cells.text(row) for _, cells in columns] for row in self.shown(most, end)]
        return [heading for heading, _ in columns], rows, len(self) - len(rows)

    def shown(self, most: int, end: int) -> Sequence[int]:
        """The rows of an `excerpt`."""
        if (size := len(self)) <= most:
            return range(size)
        if self.urgency is None:
            return [*range(end), *range(size - end, size)]
        return list(np.argsort(-self.urgency, kind="stable")[: 2 * end].tolist())

    def before_gap(self, end: int) -> int:
        """How many rows of an `excerpt` come before those that it hides."""
        return end if self.urgency is None else 2 * end

    def _headed_columns(self) -> list[tuple[str, Cells]]:
        keys = self.keys.by_column() if self.keys else {}
        labels = [(name, Cells(np.fromiter(column, dtype=object), words.caption)) for name, column in keys.items()]
        return [*labels, *self.columns.items()]


@dataclass(frozen=True, eq=False)
class Report:
    """The answer in sentences, tables, further sentences, then labelled facts and the basis.

    Where the answer only says how to read a table, a `headline` gives its gist. It heads a page, on which pictures come
    between the two.
    """

    answer: Sequence[str]
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()
    facts: Mapping[str, str] = field(default_factory=dict)
    basis: Basis = field(default_factory=Basis)
    headline: str = ""

    def footer(self) -> list[tuple[str, str]]:
        """The facts, the basis, the skipped groups and the warnings, each under a heading."""
        return [*self.facts.items(), *self.basis.facts().items(), *cautions(self.basis)]


def cautions(basis: Basis) -> list[tuple[str, str]]:
    """The skipped groups and the warnings, each under a heading."""
    by_reason: dict[str, list[Any]] = {}
    for key, reason in basis.skipped.items():
        by_reason.setdefault(reason, []).append(key)
    skips = [("Skipped", f"{first_few(keys, words.label, '; ', 5)}: {reason}") for reason, keys in by_reason.items()]
    return skips + [("Warning", text) for text in dict.fromkeys(basis.warnings.values())]
