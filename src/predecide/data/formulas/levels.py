"""The labels that a column has shown, and how those of later data are matched to them."""

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError, listed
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


def checked_labels(column: Column) -> Coded:
    """The labels of a column that is not numeric, unless they are dates, which are surely meant as a quantity."""
    coded = column.labels()
    labels = [label for label in coded.keys if label is not None]
    if labels and isinstance(labels[0], datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64):
        raise InputError(
            f"{column.origin.title} holds dates or times. Turn it into a number, such as days since the start; "
            "or to treat each as a category, write C(column)."
        )
    return coded
