"""Rows that sum up the others, and would pass for data."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from predecide.core.arrays import Array, Mask
from predecide.data.files.sheets import Row, cell_at, is_value

LABEL = (
    r"(?i)\b((sub)?total(s|e|es|t)?|totaal|sum|summ[ae]|suma|somm[ae]|\w*summe|(ins)?gesamt\w*|all|overall"
    r"|итого|всего|合計|合计|总计|합계|mean|average|avg|mittelwert|durchschnitt|moyenne|promedio|count|anzahl)\b"
)


def has_label(rows: Sequence[Row]) -> bool:
    return re.search(LABEL, "\n".join(map("\t".join, rows))) is not None


def lacks_label(last: Row, others: Sequence[Row]) -> bool:
    """Whether a row is blank in a column that labels the others, and has no words of its own."""
    return all(is_value(cell.strip()) for cell in last if cell.strip()) and any(
        not cell.strip() and all(cell_at(row, place) for row in others[:-1]) for place, cell in enumerate(last)
    )


def condensed(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows for `summing` in fewer: those between labelled ones are added up. The last few stay, as it tests them."""
    is_kept = pl.col("labelled") | (pl.int_range(pl.len()) >= pl.len() - 5)
    rows = rows.filter(is_kept | pl.col("number").is_finite())
    runs = rows.group_by(is_kept.cum_sum().alias("run"), is_kept.alias("kept"), maintain_order=True)
    total = pl.when(pl.col("number").is_not_null().any()).then(pl.col("number").sum())
    return runs.agg(total, pl.col("count").sum(), pl.exclude("number", "count").first()).select(rows.columns)


def summing(values: Array, repeats: NDArray[np.integer], labelled: Mask, last_is_bare: bool) -> Mask:
    """Labelled rows that are the sum, mean or count of the others or sum a section, and a bare last row that sums.

    Each value is the sum of so many `repeats` of the file's rows.
    """
    suspect = labelled.copy()
    suspect[-1] |= last_is_bare
    rows, is_data = np.flatnonzero(suspect), ~suspect & np.isfinite(values)
    found = np.zeros(len(values), dtype=bool)
    if (n := repeats[is_data].sum()) < 2:
        return found
    section, size = np.cumsum(suspect)[is_data], len(rows) + 1
    sums, counts = np.bincount(section, values[is_data], size), np.bincount(section, repeats[is_data], size)
    sums[counts < 2] = np.nan
    total, shown = values[is_data].sum(), values[rows]
    mean = np.where(labelled[rows], total / n, np.nan)
    # What is shown is rounded, to within its own last digit.
    digit = next((10.0**-k for k in range(9) if np.allclose(values, values.round(k), 1e-13, 0, True)), 0.0)
    slack = np.minimum(digit * np.sqrt(n) * (digit < 1), 1e-3 * np.abs(shown)) + 1e-9 * np.abs(shown)
    is_sum = np.any([np.abs(shown - each) <= slack for each in (total, sums[:-1], sums[1:])], axis=0) & (shown != 0)
    is_mean = (np.abs(shown - mean) <= np.minimum(digit / 2, 1e-2 * np.abs(shown)) + 1e-9 * np.abs(shown)) & (
        rows >= len(values) - 5
    )
    # Many rows with such a word are a group, of which one will match by chance.
    matches = is_sum | is_mean | (labelled[rows] & (shown == n) & (rows >= len(values) - 5))
    found[rows] = matches & (3 * matches.sum() >= len(rows))
    return found
