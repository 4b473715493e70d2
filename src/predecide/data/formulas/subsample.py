"""A weighted sample that stands for more rows than memory holds. Rare kinds of row are all kept."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from predecide.core.arrays import Array, Index, floats
from predecide.data import limits
from predecide.data.censoring import middles
from predecide.data.formulas.design import Design, codes_of
from predecide.data.formulas.records import Records
from predecide.data.labels import code_numbers
from predecide.data.sample import Sample

SAMPLED = 250_000  # rows, shared among the groups
FROM_A_CELL = 2_500  # rows of each kind of response, in each group and category. They give its precision to a few %
FROM_A_BAND = 0.02  # of a group's share, from each band of a number's distance to its mean


def subsample(design: Design, parts: Iterable[Sample[Records]]) -> Sample[Records]:
    """Each row that is kept counts for as many as it was drawn from. All but the summary is that of every row."""
    rng, whole = np.random.default_rng(0), None
    for part in parts:
        whole = part.without_rows() if whole is None else whole.plus(part)
        if not len((records := whole.summary).owner):
            continue
        chance = np.minimum(_chances(design, records), 1)
        weighted = replace(records, columns={**records.columns, "count": records["count"] / chance})
        whole = replace(whole, summary=weighted.where(rng.random(len(chance)) < chance))
        if len(whole.summary.owner) > limits.MOST_DISTINCT:
            raise limits.TooManyRows(
                f"This regression holds up to {FROM_A_CELL:,} rows of each kind in each group and category, and those "
                f"come to more than {limits.MOST_DISTINCT:,}. Fit fewer groups at a time, or merge categories."
            )
    assert whole is not None
    return whole


def _chances(design: Design, records: Records) -> Array:
    """The greatest that any of a row's strata asks for."""
    low, high, count = records["low"], records["high"], records["count"]
    marks = low < high, np.isinf(low), np.isinf(high), low < 0, low == 0, low == records["size"], low == np.floor(low)
    kind = code_numbers(records.owner * 2 ** len(marks) + sum(mark << bit for bit, mark in enumerate(marks))).codes
    share = SAMPLED / records.n.size

    def rate(wanted: float, strata: Index) -> Array:
        codes = code_numbers(strata).codes
        return floats(wanted / np.bincount(codes, count))[codes]

    found = rate(share, records.owner)
    for cells in _cells(design, records, kind):
        found = np.maximum(found, rate(FROM_A_CELL, cells))
    categories = {codes_of(factor.columns[0]) for factor in design.levels}
    numbers = [values for name, values in records.inputs.columns.items() if name not in categories]
    for values in (middles(low, high), records["size"], records.columns.get("variance", records["size"]), *numbers):
        gaps = values - np.average(values, weights=count)
        if sd := np.sqrt(np.average(gaps**2, weights=count)):
            bands = np.clip(np.arcsinh(gaps / sd) + 16, 0, 31).astype(np.intp)
            found = np.maximum(found, rate(FROM_A_BAND * max(share, FROM_A_CELL), kind * 32 + bands))
    return found * count


def _cells(design: Design, records: Records, kind: Index) -> Iterator[Index]:
    """For each set of categorical factors that share a term: each row's kind, crossed with its levels."""
    for factors in {frozenset(design.levels.keys() & set(term)) for term in [(), *design.formula.terms]}:
        cells = kind
        for factor in factors:
            codes = records.inputs[codes_of(factor.columns[0])].astype(np.intp)
            cells = code_numbers(cells * len(design.levels[factor]) + codes).codes
        yield cells
