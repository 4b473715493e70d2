"""Samples with a group for each cell, such as a batch, and the studies that the cells lie in."""

from collections.abc import Mapping
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from predecide.core.arrays import Index, floats
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.data.labels import Coded, code_objects, crossed
from predecide.data.observing import are_names
from predecide.data.rows import common_length, group_names
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Pooling
from predecide.data.tables import as_column
from predecide.models.model import Model


def sample_by_batch(
    model: Model[Any], values: Any, data: Any, by: Any, batch: Any, columns: Mapping[str, Any]
) -> Sample[Any]:
    """The sample with a group for each batch of each group of `by`."""
    if data is not None:
        if not isinstance(batch, str) or batch in group_names(by, data) or are_names(values):
            raise InputError("With data=, values and batch must each name one column, and batch none that is in by.")
        cells = model.observe(values, data, [*group_names(by, data), batch], columns)
    else:
        labels = [as_column(name, each) for name, each in (("by", by), ("batch", batch)) if each is not None]
        common_length([as_column("values", values), *labels])
        codes, keys = crossed([each.labels() for each in labels])
        cells, groups = model.observe(values, None, codes, columns), Groups(("group", "batch")[-len(labels) :], keys)
        cells = replace(cells, groups=groups, batches=tuple(replace(rows, groups=groups) for rows in cells.batches))
    if not cells.groups:
        raise InputError("There is nothing to fit: the data have no rows.")
    return cells


def merged_sample(cells: Sample[Any], study: Index, groups: Groups | None) -> Sample[Any]:
    """The sample of the studies that these groups lie in."""
    into = Pooling(len(study), study if groups else None, len(groups) if groups else 1)
    length = floats(0) if cells.length is None else cells.length
    missing, length = into.totals(
        lambda block: [each[block] if each.ndim else each for each in (cells.missing, length)]
    )
    batches = tuple(
        replace(rows, groups=groups, codes=study[rows.codes] if groups else None)
        for rows in (cells.rows_by_batch if cells.batches else ())
    )
    units = {}
    if cells.groups and cells.remarks.units:
        keys = [groups.keys[place] for place in study] if groups else [()] * len(study)
        units = {
            key: unit for key, unit in zip(keys, map(cells.remarks.unit_of, cells.groups.keys), strict=True) if unit
        }
    remarks = replace(cells.remarks, units=units)
    length_known = None if cells.length is None else length
    return Sample(cells.summary.pooled(into), groups, missing, batches, (), cells.roles, remarks, length_known)


def part_of_keys(cells: Groups, places: list[int]) -> Coded:
    """The codes of the labels in some of the columns that make up these keys."""
    if len(places) == len(cells.columns):
        return Coded(np.arange(len(cells)), list(cells.keys))
    return code_objects(list(map(itemgetter(*places), cells.keys)))


def studies_of(cells: Groups, count: int) -> tuple[Index, Groups | None]:
    """Each cell's study, which the first `count` columns name. The others must not be blank."""
    for name, labels in list(cells.by_column().items())[count:]:
        if None in labels:
            raise InputError(f'Some rows have no label in "{name}". Fill it in, or remove those rows.')
    if not count:
        return np.zeros(len(cells), dtype=np.intp), None
    codes, keys = part_of_keys(cells, list(range(count)))
    return codes, Groups(cells.columns[:count], keys)
