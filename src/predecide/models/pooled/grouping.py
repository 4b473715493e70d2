"""The `(1 | group)` terms of a formula, and the labels that new rows have in them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from predecide.core import checks
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.data.formulas.design import Design, NewRows
from predecide.data.formulas.formula import Formula
from predecide.data.labels import Coded
from predecide.data.tables import as_column, column_names, columns_of

MOST_TERMS = 3
NAME = r"(?:`[^`]+`|[\w.]+)"
TERM = re.compile(rf"(?<=[~+])\s*\(\s*1\s*\|\s*({NAME}(?:\s*[:/]\s*{NAME})*)\s*\)\s*(?=[-+]|$)")


def has_groups(text: object) -> bool:
    """Whether a formula has a bar outside its quoted names."""
    return isinstance(text, str) and "|" in re.sub("`[^`]*`", "", text)


class GroupedFormula(NamedTuple):
    """The formula without its grouping terms, and the columns that each of those crosses."""

    fixed: Formula
    terms: list[tuple[str, ...]]

    @classmethod
    def parse(cls, text: str) -> "GroupedFormula":
        terms: list[tuple[str, ...]] = []
        for written in TERM.findall(text):
            names: list[str] = []
            for name, sign in re.findall(rf"({NAME})\s*([:/]?)", written):
                names.append(name.strip("`"))
                terms += [tuple(dict.fromkeys(names))] * (sign != ":")  # a/b is a and a:b
        rest = re.sub(r"\+\s*\0|(?<=~)\0\+", "", re.sub(r"\+\s*\0", "", TERM.sub("\0", text))).replace("\0", " 1 ")
        if has_groups(rest):
            raise InputError(
                f'Cannot read the groups in "{text}". Add each as + (1 | column) or + (1 | a:b). Slopes cannot vary '
                "by group."
            )
        if len(terms) > MOST_TERMS or len(set(map(frozenset, terms))) < len(terms):
            raise InputError(f"A formula takes up to {MOST_TERMS} (1 | group) terms, all different. Leave one out.")
        return cls(Formula.parse(rest), terms)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term))


def new_labels(design: Design, new: Any, by: Groups | None, names: Sequence[str]) -> tuple[NewRows, dict[str, Coded]]:
    """The design at new rows, and their labels in those of the columns `names` that they have."""
    new = {} if new is None else new.to_dict() if checks.is_series(new) else new
    present = [name for name in names if name in column_names(new)]
    (matrix, single, study) = design.read_new(new, by)
    if isinstance(new, Mapping):
        single = single and not any(np.ndim(new[name]) for name in present)
        table = {name: as_column(name, new[name] if np.ndim(new[name]) else [new[name]]) for name in present}
    else:
        table = columns_of(new, present, present) if present else {}
    if len(lengths := {len(matrix), *map(len, table.values())} - {1}) > 1:
        raise InputError("In the new rows, the columns must be equally long, or single values.")
    size = max(lengths, default=1)
    study = None if study is None else np.broadcast_to(study, size)
    rows = NewRows(np.broadcast_to(matrix, (size, matrix.shape[1])), single, study)
    return rows, {name: column.labels() for name, column in table.items()}
