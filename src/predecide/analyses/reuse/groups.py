"""The means of groups, pulled towards the mean of all."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from predecide.analyses.reuse.blend import ONE_AT_A_TIME, BlendError, Shrunk, left_out, read_values
from predecide.core import checks
from predecide.core.arrays import Array, Index, floats, ignore_float_errors
from predecide.core.choices import Omit
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.data.rows import Rows
from predecide.data.tables import as_column, columns_of
from predecide.present import words
from predecide.present.report import Cells, Report, Table

OMITTED: dict[Omit, str] = {
    "value": ONE_AT_A_TIME,
    "one_per_group": "one value of every group left out at a time",
    "block": "each block left out in turn",
}


@dataclass(frozen=True, eq=False, repr=False)
class ShrunkGroups(Shrunk):
    """For each of `groups`, its size `n`, its `mean` and the `prediction` of its next value."""

    n: Array
    mean: Array
    prediction: Array
    overall_mean: float

    @property
    def groups(self) -> list[Any]:
        """The sorted group keys."""
        assert self.basis.grouping is not None
        return list(self.basis.grouping.keys)

    def report(self) -> Report:
        spread = self.discrepancy**0.5
        figures = {"mean": self.mean, "prediction": self.prediction}
        columns = {"n": Cells(self.n)} | {name: Cells(values, context=[spread]) for name, values in figures.items()}
        facts = {"Overall mean": words.number(self.overall_mean, spread)}
        return Report(self.in_words(), [Table(columns, self.basis.grouping)], facts=facts, basis=self.basis)


@ignore_float_errors
def shrink_groups(values: Any, *, data: Any = None, by: Any, omit: Omit = "value", block: Any = None) -> ShrunkGroups:
    """Predict the next value of each group by the best blend of the group's mean and the mean of all values.

    This is predictive sample reuse (Geisser, section 2.4.4).

    Args:
        values: At least two in each group; with `data`, a column's name.
        data: A data frame, a dict of columns, or the path of a file.
        by: The column, or list of columns, that splits the rows into groups. Without `data`, the labels.
        omit: What is left out at a time: a "value"; "one_per_group", for groups of one size; or a "block".
        block: With omit="block", the column or labels of the blocks. Each has one value of every group.

    Returns:
        A `ShrunkGroups`, with the `shrinkage` and each group's `prediction`.

    Examples:
        >>> found = pre.reuse.shrink_groups([5, 7, 9, 1, 2, 4, 3, 4.5, 6], by=list("aaabbbccc"))
        >>> round(found.shrinkage, 3), found.prediction.round(2).tolist()
        (0.22, [6.47, 2.84, 4.52])
    """
    checks.word("omit", omit, Omit)
    if (omit == "block") != (block is not None):
        raise InputError('omit="block" and block= go together. Give both, or neither.')
    rows, basis = read_values("values", values, data, by, least=4)
    if rows.groups is None or rows.codes is None or len(rows.groups) < 2:
        raise InputError("by must split the values into two or more groups. For one, use shrink_to_guess.")
    n = _sizes(rows.groups, rows.codes, omit)
    overall = float(rows["values"].mean())
    centred = rows["values"] - overall
    means = np.bincount(rows.codes, centred) / n
    within = centred - means[rows.codes]
    if omit == "one_per_group":
        blend = _one_per_group(within, means, n[0])
    else:
        simple = left_out(centred, rows.size)
        if omit == "block":
            blocks = _blocks(block, data, rows)
            simple = centred + (np.bincount(blocks, centred) / (rows.size - len(n)))[blocks]
        blend = BlendError.of(left_out(within, n[rows.codes]), simple)
    return ShrunkGroups(
        blend,
        ("each group's mean", "the overall mean"),
        n=n,
        mean=overall + means,
        prediction=overall + (1 - blend.best) * means,
        overall_mean=overall,
        basis=replace(basis, omitted=OMITTED[omit]),
    )


def _sizes(groups: Groups, codes: Index, omit: Omit) -> Array:
    n = floats(np.bincount(codes, minlength=len(groups)))
    smallest = f'group "{words.label(groups.keys[n.argmin()])}" has {n.min():g}'
    if n.min() < 2:
        raise InputError(f"Each group needs two or more values, but {smallest}. Remove it, or use estimate_prior.")
    if omit != "value" and n.min() < n.max():
        raise InputError(
            f'omit="{omit}" needs groups of one size, but {smallest} values and another {n.max():g}. Use omit="value".'
        )
    return n


def _one_per_group(within: Array, means: Array, size: float) -> BlendError:
    """The error averaged over every choice of one value from each group, from the two mean squares."""
    count = len(means)
    inside, between = float(within @ within) / (count * (size - 1)), float(means @ means) / count
    detailed = size * inside / (size - 1)
    cross = inside * (count - 1) / (count * (size - 1))
    return BlendError(detailed, cross, between + cross / size)


def _blocks(block: Any, data: Any, rows: Rows) -> Index:
    """The block of each row, given that the groups are of one size."""
    assert rows.groups is not None and rows.codes is not None
    named = isinstance(block, str) and data is not None
    column = columns_of(data, [block])[block] if named else as_column("block", block)
    if len(column) != (given := rows.size if rows.kept is None else len(rows.kept)):
        raise InputError(f"block must have a label for each of the {given:,} values, but it has {len(column):,}.")
    present, blocks = np.unique(column.labels().codes[rows.positions], return_inverse=True)
    cells = len(present) * len(rows.groups)
    if cells != rows.size or np.bincount(rows.codes * len(present) + blocks).max() > 1:
        raise InputError('Each block must hold exactly one value of every group. Check block=, or use omit="value".')
    return blocks
