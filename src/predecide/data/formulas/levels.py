"""The labels that a column has shown, and how those of later data are matched to them."""

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.errors import listed
from predecide.data.columns import Column
from predecide.data.labels import Coded


def _as_number(label: Any) -> float | None:
    try:
        return float(label)
    except (TypeError, ValueError):
        return None


def _plainly(label: Any) -> Any:
    """A file has "2" and "true" where a data frame has 2 and True."""
    if isinstance(label, tuple):
        return tuple(map(_plainly, label))
    if isinstance(label, str) and label.casefold() in ("true", "false"):
        return label.casefold() == "true"
    return label if _as_number(label) is None else _as_number(label)


def places_among(known: Sequence[Any], labels: Sequence[Any]) -> Array:
    """Where each label is among those known, or nan. Text matches the number or flag that it spells."""
    places = dict(zip(known, range(len(known)), strict=True))
    if set(map(type, labels)) - {type(None)} <= set(map(type, known)) - {tuple}:
        return floats([places.get(label, np.nan) for label in labels])
    loosely = {_plainly(label): place for label, place in places.items()}
    loosely = loosely if len(loosely) == len(places) else {}
    return floats([places.get(label, loosely.get(_plainly(label), np.nan)) for label in labels])


def known_codes(column: Column, coded: Coded, known: Sequence[Any], kind: str) -> Array:
    """Each row's place among the known labels. A label that is not among them is an error."""
    codes = places_among(known, coded.keys)[coded.codes]
    if (unseen := np.isnan(codes)).any():
        label = coded.keys[coded.codes[unseen.argmax()]]
        complaint = "it is blank" if label is None else f'the {kind} "{label}" is not in the data that were fitted'
        raise column.origin.fault(unseen, complaint, f"The fit knows: {listed(known)}.")
    return codes


def are_dates(coded: Coded) -> bool:
    """Whether the labels of a column that is not numeric are dates, which are surely meant as a quantity."""
    labels = [label for label in coded.keys[:50] if label is not None]
    if labels and all(isinstance(label, str) and any(map(str.isdigit, label)) for label in labels):
        from predecide.data.dates import looks_like_date

        return 2 * sum(map(looks_like_date, labels)) > len(labels)
    return bool(labels) and isinstance(labels[0], datetime.date | np.datetime64)


def days_of(column: Column) -> Array:
    """Since 1 January 1970."""
    return floats((column.dates() - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def in_declared_order(keys: list[Any], declared: Sequence[Any]) -> list[Any]:
    """Sorted keys, of which those that were declared come first, in that order."""
    places = dict(zip(declared, range(len(declared)), strict=True))
    return sorted(keys, key=lambda key: places.get(key, len(places))) if places else keys
