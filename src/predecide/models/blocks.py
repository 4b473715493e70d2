"""Figures of a fit whose posterior is bulky, worked out for some groups at a time so that memory stays flat."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from predecide.core.arrays import Index, ignore_float_errors
from predecide.core.groups import Groups
from predecide.core.progress import tracked

Figures = Callable[[Any], Mapping[str, Any]]


def is_bulky(fit: Any) -> bool:
    most = fit.model.groups_at_once(fit._summary)
    return most is not None and np.count_nonzero(fit.usable) > most


@ignore_float_errors
def in_blocks(fit: Any, figures: Figures) -> Mapping[str, Any]:
    """The named figures of a fit. Arrays have the groups on their last axis, and all else is the same for any group."""
    if not is_bulky(fit):
        return figures(fit)
    live, most = np.flatnonzero(fit.usable), fit.model.groups_at_once(fit._summary)
    found: dict[str, Any] = {}
    for some in tracked(np.array_split(live, -(-len(live) // most)), "Working out groups"):
        _fill(found, figures(part_of(fit, some)), some, fit.shape[0])
    return found


def part_of(fit: Any, some: Index) -> Any:
    """The fit of the groups at these places, of which one must be usable. It has no rows."""
    whole = fit.sample.without_rows()
    sample = replace(
        whole,
        summary=whole.summary.take(some),
        groups=Groups(whole.groups.columns, [whole.groups.keys[place] for place in some]),
        missing=whole.missing[some],
        length=None if whole.length is None else whole.length[some],
    )
    return type(fit)(fit.model, sample)


def _fill(whole: dict[str, Any], own: Mapping[str, Any], some: Index, size: int) -> None:
    for name, value in own.items():
        if isinstance(value, Mapping):
            _fill(whole.setdefault(name, {}), value, some, size)
        elif isinstance(value, np.ndarray):
            if name not in whole:
                whole[name] = np.full((*value.shape[:-1], size), np.nan)
            whole[name][..., some] = value
        else:
            whole[name] = value
