"""Rows that sum up the others, and would pass for data. Both the label and the value must say so."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from predecide.core.arrays import Array, Mask, floats, ignore_float_errors
from predecide.data import limits
from predecide.data.cells import CELL, of_each
from predecide.data.columns import Origin
from predecide.data.files.body import Row, cell_at, is_value
from predecide.data.files.sheets import ROW

# These may stand anywhere in a label, as in "North total".
WORDS = {
    "sum": r"(sub)?total(s|e|es|t)?|totaal|sum|summ[ae]|suma|somm[ae]|all|overall|\w*summe|(ins)?gesamt\w*"
    "|итого|всего|合計|合计|总计|합계",
    "mean": "mean|average|avg|mittelwert|durchschnitt|moyenne|promedio",
    "count": "count|anzahl",
}
# These must be the whole label. Each is also a state, a name or a code, so it needs more evidence.
ABBREVIATIONS = {
    "n": "n|sample size|n obs",
    "sd": r"s\.? ?d|st(an)?d?(ard)?[. _]*dev(iation|\.[ps]|p)?|std|sigma|standardabweichung|[ée]cart.type",
    "se": r"s\.?e\.?m?|st(an)?d(ard)?[. _]*err(or)?",
    "variance": "var(iance)?|varianz",
    "cv": r"c\.?v|rsd",
    "median": "m[ée]dian[ae]?",
    "min": "min(imum)?|lowest|smallest",
    "max": "max(imum)?|highest|largest",
    "range": "range",
}
LABELS = {kind: rf"(?i)^\W*({words})\W*([(\[].*)?$" for kind, words in ABBREVIATIONS.items()} | {
    kind: rf"(?i)\b({words})\b" for kind, words in WORDS.items()
}
KIND_OF_CELL = pl.coalesce(pl.when(CELL.str.contains(label)).then(pl.lit(kind)) for kind, label in LABELS.items())
KIND, NUMBER = "kind", "number"  # the columns with what a row's label says, and with its value


@dataclass(frozen=True)
class Suspicion:
    """What the two ends of a table show: the columns that have such labels, and whether an end row has no label."""

    places: Sequence[int] = ()
    first_is_bare: bool = False
    last_is_bare: bool = False

    @classmethod
    def of(cls, first: Sequence[Row], last: Sequence[Row]) -> "Suspicion":
        if not (first and last):
            return cls()
        cells = {(place, cell) for row in (*first, *last) for place, cell in enumerate(row) if not cell[-1:].isdigit()}
        kinds = of_each(KIND_OF_CELL, pl.Series([cell for _, cell in cells], dtype=pl.String))
        coded = {place for place, cell in cells if len(cell) == 1 and cell.isalpha() and cell not in "nN"}  # Y and N
        places = {at for (at, _), kind in zip(cells, kinds, strict=True) if kind and not (kind == "n" and at in coded)}
        return cls(sorted(places), _lacks_label(first[0], first[1:50]), _lacks_label(last[-1], first[:50][:-1]))

    def __bool__(self) -> bool:
        return bool(self.places or self.first_is_bare or self.last_is_bare)

    def marked(self, parts: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The parts of a sheet with the column `KIND`. A bare end row may be a sum."""
        following, is_first = next(parts, None), True
        while (part := following) is not None:
            following = next(parts, None)
            labels = [pl.lit(of_each(KIND_OF_CELL, part[str(place)])) for place in self.places]
            ends = [0] * (is_first and self.first_is_bare) + [len(part) - 1] * (following is None and self.last_is_bare)
            bare = pl.when(pl.int_range(len(part)).is_in(ends)).then(pl.lit("bare"))
            yield part.with_columns(pl.coalesce(*labels, bare).alias(KIND))
            is_first = False


def _lacks_label(row: Row, others: Sequence[Row]) -> bool:
    """Whether a row is blank in a column that labels the others, and has no words of its own."""
    return all(is_value(cell.strip()) for cell in row if cell.strip()) and any(
        not cell.strip() and all(cell_at(other, place) for other in others) for place, cell in enumerate(row)
    )


@ignore_float_errors
def refuse(parts: Iterable[pl.DataFrame], wanted: str, title: str) -> None:
    """Raise if a row that is `wanted` sums up the column `NUMBER`. Very many labelled rows are a group instead."""
    kept: list[pl.DataFrame] = []
    for part in parts:
        kept.append(_condensed(part, wanted))
        if sum(map(len, kept)) > limits.PART:
            return
    runs = pl.concat(kept)
    is_labelled, is_worded = runs[KIND].is_not_null(), runs[KIND].is_in([*WORDS, "bare"]).fill_null(False)
    has_company = is_labelled.shift(1, fill_value=False) | is_labelled.shift(-1, fill_value=False)
    found = np.zeros(len(runs), dtype=bool)
    for is_suspect in (is_labelled, is_worded | (is_labelled & has_company), is_worded):  # South Dakota is data
        if is_suspect.any():
            found[is_suspect.to_numpy()] |= _agreeing(runs, is_suspect)
    if (broken := found & runs[wanted].to_numpy()).any():
        complaint = "it is a total, average, count or other summary of rows"
        raise Origin(title, runs[ROW].to_numpy()).fault(broken, complaint, _way_out(runs, found))


def _way_out(runs: pl.DataFrame, found: Mask) -> str:
    """The rows of data, if the summaries all stand above or below them."""
    data = np.flatnonzero(runs[KIND].is_null())
    if not len(data) or found[data[0] : data[-1]].any():
        return "Leave such rows out with --where COL!=LABEL."
    above, below = np.flatnonzero(found[: data[0]]), data[-1] + np.flatnonzero(found[data[-1] :])
    first, last = (
        runs[ROW][int(above[-1]) + 1] if len(above) else "",
        runs["last"][int(below[0]) - 1 if len(below) else -1],
    )
    return f"Say which rows are data, as in --rows {first}..{last}, or leave it out with --where COL!=LABEL."


def _condensed(part: pl.DataFrame, wanted: str) -> pl.DataFrame:
    """The statistics of each labelled row, and of each run of rows between them."""
    number, is_labelled = pl.col(NUMBER), pl.col(KIND).is_not_null()
    part = part if wanted in part.columns else part.with_columns(pl.lit(True).alias(wanted))
    runs = part.filter(number.is_finite()).group_by(run=2 * is_labelled.cum_sum() - is_labelled, maintain_order=True)
    return runs.agg(
        pl.col(ROW, KIND, wanted).first(),
        last=pl.col(ROW).last(),
        n=pl.len().cast(pl.Float64),
        mean=number.mean(),
        variance=number.var(ddof=0),
        min=number.min(),
        max=number.max(),
        median=number.median(),
    )


def _merged(runs: pl.DataFrame, sections: pl.Series, size: int) -> dict[str, Array]:
    """The statistics of each section. Its median lies between those of its runs."""
    n, mean = pl.col("n"), pl.col("mean")
    centre = (n * mean).sum() / n.sum()
    merged = runs.group_by(section=sections.cast(pl.Int64)).agg(
        n.sum(),
        pl.col("min").min(),
        pl.col("max").max(),
        mean=centre,
        scatter=(n * (pl.col("variance") + (mean - centre) ** 2)).sum(),
        least_median=pl.col("median").min(),
        most_median=pl.col("median").max(),
    )
    every = pl.DataFrame({"section": np.arange(size, dtype=np.int64)})
    found = every.join(merged.filter(n > 1), "section", "left", maintain_order="left")
    return {name: floats(found[name].to_numpy()) for name in found.columns}


def _agreeing(runs: pl.DataFrame, is_suspect: pl.Series) -> Mask:
    """Which suspects are what their labels say, of all the data or of the section above or below them."""
    suspects, data = runs.filter(is_suspect), runs.filter(~is_suspect)
    kinds, shown = suspects[KIND].to_numpy(), floats(suspects["mean"].to_numpy())
    sections = (~is_suspect & is_suspect.shift(1, fill_value=True)).cum_sum()  # from 1; a suspect has the one above
    above, last = sections.filter(is_suspect).to_numpy(), int(sections[-1])
    whole = _merged(data, sections.filter(~is_suspect) * 0, 1)
    each = _merged(data, sections.filter(~is_suspect), last + 2)
    digit = _last_digit(np.concatenate([shown, data["min"], data["max"]])).min()
    before, after = ({name: figure[at] for name, figure in each.items()} for at in (above, above + 1))
    of_whole, of_section = (_matches(kinds, shown, figures, digit) for figures in (whole, before))
    of_section |= _matches(kinds, shown, after, digit)
    is_sum, is_at_end = np.isin(kinds, ["sum", "bare"]), (above == 0) | (above == last)
    found = (of_whole & (is_sum | is_at_end)) | (of_section & (is_sum | (of_section.sum() > max(len(kinds) / 2, 1))))
    # Many rows with such a word are a group, of which one will match by chance.
    return np.asarray(found & (3 * found.sum() >= len(kinds)))


def _last_digit(values: Array) -> Array:
    digits = 10.0 ** -np.arange(9)[:, None]
    is_enough = np.isclose(values, np.round(values / digits) * digits, 1e-13, 0)
    return floats(np.max(digits * is_enough, axis=0))


def _matches(kinds: np.ndarray, shown: Array, of: dict[str, Array], digit: float) -> Mask:
    """What is shown is rounded. `digit` is the last one of the data."""
    n, mean, rounding = of["n"], of["mean"], np.minimum(_last_digit(shown) / 2, 0.05 * np.abs(shown))
    sd, sum_slack = np.sqrt(of["scatter"] / (n - 1)), np.minimum(digit * np.sqrt(n) * (digit < 1), 1e-3 * np.abs(shown))
    expected: list[tuple[list[str], Array, Array | float]] = [
        (["sum", "bare"], np.where(shown == 0, np.nan, n * mean), sum_slack),
        (["mean", "sum"], mean, np.minimum(rounding, 0.01 * np.abs(shown))),
        (["count", "n", "sum"], n, 0),
        *((["sd"], each, rounding) for each in (sd, sd * np.sqrt(1 - 1 / n))),
        (["se"], sd / np.sqrt(n), rounding),
        (["variance"], sd**2, rounding),
        *((["cv"], each * sd / mean, rounding) for each in (1, 100)),
        (["median"], np.clip(shown, of["least_median"], of["most_median"]), rounding),
        (["min"], of["min"], rounding),
        (["max"], of["max"], rounding),
        (["range"], of["max"] - of["min"], rounding),
    ]
    agree = [
        np.isin(kinds, labels) & (np.abs(shown - value) <= slack + 1e-9 * np.abs(shown))
        for labels, value, slack in expected
    ]
    return np.asarray(np.any(agree, axis=0))
