"""Figures as strict JSON values and as flat columns."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from predecide.core.groups import Groups
from predecide.core.ranges import Range
from predecide.present import words
from predecide.present.report import Basis, skipped_groups

NOT_EXPORTED = {"exported": False}


def exported_fields(record: Any) -> dict[str, Any]:
    fields = dataclasses.fields(record)
    return {field.name: getattr(record, field.name) for field in fields if field.metadata.get("exported", True)}


def as_json(value: Any) -> Any:
    """A range becomes its two ends, and a number that is not finite becomes None."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f":
            return np.where(np.isfinite(value), np.asarray(value, dtype=object), np.array(None)).tolist()
        return as_json(value.tolist()) if value.dtype.kind in "OMm" else value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {words.label(key): as_json(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(part) for part in value]
    return as_json(exported_fields(value)) if dataclasses.is_dataclass(value) else str(value)


def as_columns(figures: Mapping[str, Any], groups: Groups | None) -> dict[str, Any]:
    """Columns of equal length, the group keys first. Dicts and ranges get a column for each part."""
    flat = {name: np.asarray(values) for name, values in _flattened(figures, "")}
    shape = np.broadcast_shapes((len(groups) if groups else 1,), *(values.shape for values in flat.values()))
    columns = {name: np.broadcast_to(values, shape).ravel() for name, values in flat.items()}
    return with_keys(groups, columns, repeats=math.prod(shape[:-1]))


def with_keys(groups: Groups | None, columns: Mapping[str, Any], repeats: int = 1) -> dict[str, Any]:
    """The group keys, then the columns. A key that has the name of a column is renamed."""
    keys = groups.by_column() if groups else {}
    return {**{f"by_{name}" if name in columns else name: each * repeats for name, each in keys.items()}, **columns}


def with_reasons(columns: Mapping[str, Any], basis: Basis) -> dict[str, Any]:
    """If any group was skipped, a last column says why. One that had no row gets a blank one."""
    groups, skipped = basis.grouping, skipped_groups(basis)
    if not (groups and skipped):
        return dict(columns)
    names = [f"by_{name}" if f"by_{name}" in columns else name for name in groups.columns]
    if not set(names) <= set(columns):  # new rows go by their settings, so only their places tell them apart
        in_order = len(next(iter(columns.values()))) == len(groups)
        return {**columns, "why_skipped": [skipped.get(key, "") for key in groups.keys]} if in_order else dict(columns)
    keys = list(columns[names[0]] if len(names) == 1 else zip(*(columns[name] for name in names), strict=True))
    present = set(keys)
    if absent := [key for key in skipped if key not in present]:
        labels = Groups(tuple(names), absent).by_column()
        columns = {name: [*cells, *labels.get(name, _blanks(cells, len(absent)))] for name, cells in columns.items()}
    return {**columns, "why_skipped": [skipped.get(key, "") for key in keys + absent]}


def _blanks(cells: Any, size: int) -> list[Any]:
    """A column of flags stays one, so that it can still pick rows."""
    return [False if np.asarray(cells).dtype == bool else None] * size


def _flattened(figures: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in figures.items():
        name = prefix + words.label(key)
        if isinstance(value, Range | Mapping):
            yield from _flattened(exported_fields(value) if isinstance(value, Range) else value, name + "_")
        elif value is not None:
            yield name, value
