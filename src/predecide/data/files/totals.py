"""Rows that sum up the others, and would pass for data."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from predecide.core.arrays import Array, Mask, floats, quietly
from predecide.data import limits
from predecide.data.cells import CELL, of_each
from predecide.data.files.body import Row, cell_at, is_value

WORDS = (
    "(sub)?total(s|e|es|t)?|totaal|sum|summ[ae]|suma|somm[ae]|all|overall"
    "|mean|average|avg|mittelwert|durchschnitt|moyenne|promedio|count|anzahl"
)
OTHER_SCRIPTS = "итого|всего|合計|合计|总计|합계"
LABEL = rf"(?i)\b({WORDS}|\w*summe|(ins)?gesamt\w*|{OTHER_SCRIPTS})\b"
# What any label holds once its ASCII letters are small. This is found many times as fast.
HINT = rf"(?-u:\b)({WORDS})(?-u:\b)|summe|gesamt|{OTHER_SCRIPTS}|{OTHER_SCRIPTS.title()}|{OTHER_SCRIPTS.upper()}"
LABELLED = "labelled"  # the column that marks rows with such a label
KEPT_APART = 20  # last rows of a part, which are tested and show how values are rounded


def has_label(rows: Iterable[Row]) -> pl.Series:
    return pl.Series(list(map("\t".join, rows)), dtype=pl.String).str.contains(LABEL)


def may_have_label(text: bytes) -> bool:
    data = np.frombuffer(text, np.uint8)
    small = (data.view(np.int8) >= ord("A")).view(np.uint8)  # these steps take a fifth of the time of `bytes.lower`
    small *= ord("a") - ord("A")
    small |= data
    return bool(pl.Series([small.tobytes()]).cast(pl.String).str.contains(HINT).item())


def labelled(cells: pl.DataFrame) -> pl.Series:
    """Which rows have a label in any cell."""
    return pl.select(pl.any_horizontal(of_each(CELL.str.contains(LABEL), each) for each in cells)).to_series()


class Signs(NamedTuple):
    are_seen: bool
    last_is_bare: bool  # whether the last row alone has no label


def signs(first: Sequence[Row], last: Sequence[Row]) -> Signs:
    """What the two ends of a table show of totals."""
    if not (first and last):
        return Signs(False, False)
    is_bare = _lacks_label(last[-1], first[:50])
    return Signs(is_bare or has_label([*first, *last]).any(), is_bare)


def _lacks_label(last: Row, others: Sequence[Row]) -> bool:
    """Whether a row is blank in a column that labels the others, and has no words of its own."""
    return all(is_value(cell.strip()) for cell in last if cell.strip()) and any(
        not cell.strip() and all(cell_at(row, place) for row in others[:-1]) for place, cell in enumerate(last)
    )


@quietly
def found_in(parts: Iterable[pl.DataFrame], last_is_bare: bool) -> pl.DataFrame:
    """The rows that sum up the column "number". None do if the labelled are so many as to be a group."""
    kept: list[pl.DataFrame] = []
    for part in parts:
        kept.append(_condensed(part))
        if sum(map(len, kept)) > limits.PART:
            return part.clear()
    rows = pl.concat(kept)
    values, counts, is_labelled = (rows[name].to_numpy() for name in ("number", "count", LABELLED))
    return rows.filter(_summing(floats(values), counts, is_labelled, last_is_bare))


def _condensed(rows: pl.DataFrame) -> pl.DataFrame:
    """Fewer rows with the same totals: those between labelled ones are added up. The last stay as they are."""
    is_apart = rows[LABELLED].to_numpy().copy()
    is_apart[-KEPT_APART:] = True
    starts = np.flatnonzero(is_apart | np.append(True, is_apart[:-1]))
    values = rows["number"].to_numpy()
    is_finite = np.isfinite(values)
    sums, counts = np.add.reduceat(np.where(is_finite, values, 0), starts), np.add.reduceat(is_finite, starts)
    return rows[starts].with_columns(number=np.where(counts, sums, np.nan), count=counts)


def _summing(values: Array, repeats: NDArray[np.integer], is_labelled: Mask, last_is_bare: bool) -> Mask:
    """Labelled rows that are the sum, mean or count of the others or sum a section, and a bare last row that sums.

    Each value is the sum of so many `repeats` of the file's rows.
    """
    suspect = is_labelled.copy()
    suspect[-1] |= last_is_bare
    rows, is_data = np.flatnonzero(suspect), ~suspect & np.isfinite(values)
    found = np.zeros(len(values), dtype=bool)
    if (n := repeats[is_data].sum()) < 2:
        return found
    section, size = np.cumsum(suspect)[is_data], len(rows) + 1
    sums, counts = np.bincount(section, values[is_data], size), np.bincount(section, repeats[is_data], size)
    sums[counts < 2] = np.nan
    total, shown = values[is_data].sum(), values[rows]
    mean = np.where(is_labelled[rows], total / n, np.nan)
    # What is shown is rounded, to within its own last digit.
    written = values[repeats == 1]
    digit = next((10.0**-k for k in range(9) if np.allclose(written, written.round(k), 1e-13, 0)), 0.0)
    slack = np.minimum(digit * np.sqrt(n) * (digit < 1), 1e-3 * np.abs(shown)) + 1e-9 * np.abs(shown)
    is_sum = np.any([np.abs(shown - each) <= slack for each in (total, sums[:-1], sums[1:])], axis=0) & (shown != 0)
    is_mean = (np.abs(shown - mean) <= np.minimum(digit / 2, 1e-2 * np.abs(shown)) + 1e-9 * np.abs(shown)) & (
        rows >= len(values) - 5
    )
    # Many rows with such a word are a group, of which one will match by chance.
    matches = is_sum | is_mean | (is_labelled[rows] & (shown == n) & (rows >= len(values) - 5))
    found[rows] = matches & (3 * matches.sum() >= len(rows))
    return found
