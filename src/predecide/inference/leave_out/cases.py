"""The rows behind a fit, in the order given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from predecide.core.arrays import Array, Index, Mask, floats
from predecide.core.errors import row_name
from predecide.core.groups import Groups
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Pooling
from predecide.data.summaries.thinning import joined_rows
from predecide.numerics.ragged import RaggedIndex


class Picks(NamedTuple):
    """Several samples at once: `copies` of each of `rows` go to the sample `owner`, of `size` in all."""

    rows: Index
    copies: Array
    owner: Index
    size: int

    @classmethod
    def singly(cls, index: Index) -> "Picks":
        """One copy of each of these rows, as a sample of its own."""
        return cls.of_table(index[:, None])

    @classmethod
    def of_table(cls, index: Index) -> "Picks":
        """A sample for each line of a table of rows, with one copy of each."""
        return cls(index.ravel(), np.ones(index.size), np.repeat(np.arange(len(index)), index.shape[1]), len(index))

    @property
    def pooling(self) -> Pooling:
        return Pooling(len(self.rows), self.owner, self.size)

    def where(self, wanted: Mask) -> "Picks":
        """Only these entries, in the same samples."""
        return Picks(self.rows[wanted], self.copies[wanted], self.owner[wanted], self.size)

    def only(self, samples: Mask) -> "Picks":
        """Only these samples, numbered afresh."""
        index, copies, owner, _ = self.where(samples[self.owner])
        return Picks(index, copies, (np.cumsum(samples) - 1)[owner], int(samples.sum()))


@dataclass(frozen=True, eq=False)
class Cases:
    """The complete rows of `fit` and of every `update`. One with `counts=` stands for that many copies of itself."""

    batches: tuple[Rows, ...]
    groups: Groups | None

    @classmethod
    def of(cls, sample: Sample[Any], asker: str) -> "Cases":
        batches = (
            rows.where(rows["counts"] > 0) if "counts" in rows.columns else rows for rows in sample.require_rows(asker)
        )
        return cls(tuple(batches), sample.groups)

    def __len__(self) -> int:
        return sum(rows.size for rows in self.batches)

    def joined(self, read: Callable[[Rows], Any]) -> Any:
        """What is read from each batch, one after another."""
        parts = [read(rows) for rows in self.batches]
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def rows_of(self, picks: Picks) -> Rows:
        """The picks as rows with counts, for a model to summarise."""
        columns = {role: values[picks.rows] if values.ndim else values for role, values in self._rows.columns.items()}
        return Rows(columns | {"counts": picks.copies}, len(picks.rows), {})

    @cached_property
    def _rows(self) -> Rows:
        return joined_rows(self.batches)

    def column(self, role: str, default: float) -> Array:
        return floats(self.joined(lambda rows: np.broadcast_to(rows.get(role, default), rows.size)))

    @cached_property
    def positions(self) -> Index:
        """Each row's place in the input, counted from 0 with the blanks, on through any updates."""
        starts = np.cumsum([0, *(rows.size if rows.kept is None else len(rows.kept) for rows in self.batches)])
        return np.concatenate([start + rows.positions for start, rows in zip(starts, self.batches, strict=False)])

    @cached_property
    def copies(self) -> Array:
        return self.column("counts", 1)

    @cached_property
    def codes(self) -> Index:
        """Each row's group. Without groups there is one, numbered 0."""
        return np.zeros(len(self), np.intp) if self.groups is None else np.asarray(self.joined(lambda rows: rows.codes))

    @cached_property
    def runs(self) -> RaggedIndex:
        """Where each group lies in `by_group`."""
        return RaggedIndex(np.bincount(self.codes, minlength=len(self.groups) if self.groups else 1))

    @cached_property
    def by_group(self) -> Index:
        """The rows, group after group."""
        return np.argsort(self.codes, kind="stable")

    @property
    def everything(self) -> Picks:
        """A sample for each group."""
        return Picks(np.arange(len(self)), self.copies, self.codes, len(self.runs))

    def totals(self, values: Array | Mask) -> Array:
        """Each group's sum, taking every copy."""
        return floats(np.bincount(self.codes, self.copies * values, len(self.runs)))

    def greatest(self, values: Array, among: Mask) -> Index:
        """In each group, the first of these rows that has the greatest value, or -1 if there is none."""
        if self.groups is None:
            index = np.flatnonzero(among)
            return index[[values[index].argmax()]] if len(index) else np.array([-1])
        top, first = np.full(len(self.runs), -np.inf), np.full(len(self.runs), len(self))
        np.maximum.at(top, self.codes[among], values[among])
        index = np.flatnonzero(among & (values == top[self.codes]))
        np.minimum.at(first, self.codes[index], index)
        return np.where(first < len(self), first, -1)

    def group_of(self, samples: Picks) -> Index:
        """The group in which each sample lies."""
        codes = np.zeros(samples.size, np.intp)
        codes[samples.owner] = self.codes[samples.rows]
        return codes

    def rest(self, removed: Picks) -> Picks:
        """For each sample, what is left of its group without it."""
        codes = self.group_of(removed)
        gathered, places = self.runs.gathered(codes)
        index = self.by_group[places]
        rank = np.empty(len(self), np.intp)
        rank[self.by_group] = self.runs.rank
        copies = self.copies[index]
        copies[gathered.starts[removed.owner] + rank[removed.rows]] -= removed.copies
        return Picks(index, copies, gathered.owner, removed.size).where(copies > 0)

    def reasons_by_position(self, problems: Mapping[str, Mask]) -> dict[int, str]:
        """The first reason that applies to each row."""
        reasons: dict[int, str] = {}
        for reason, found in problems.items():
            reasons = dict.fromkeys(self.positions[found].tolist(), reason) | reasons
        return dict(sorted(reasons.items()))

    @cached_property
    def lines(self) -> Index | None:
        """Each row's number in its file, if all came from one."""
        origins = [origin for rows in self.batches for origin in rows.origins.values()]
        if len(self.batches) > 1 or not origins or origins[0].lines is None:
            return None
        return np.asarray(origins[0].lines[self.positions], dtype=np.intp)

    @property
    def numbers(self) -> Index:
        """The numbers by which reports call the rows."""
        return self.positions if self.lines is None else self.lines

    @property
    def number_noun(self) -> str:
        return "index" if self.lines is None else "file row"

    def name(self, index: int) -> str:
        return row_name(self.positions[index]) if self.lines is None else f"file row {self.lines[index]}"

    def labels(self, index: Index) -> dict[str, Any]:
        """The columns that say which rows these are."""
        keys = self.groups.by_column() if self.groups else {}
        in_groups = {f"by_{name}": [column[code] for code in self.codes[index]] for name, column in keys.items()}
        return (
            {"row": self.positions[index]} | ({} if self.lines is None else {"file_row": self.lines[index]}) | in_groups
        )
