"""The `(1 | group)` terms of a formula, and the labels that new rows have in them."""

import re
from typing import NamedTuple

from predecide.core.errors import InputError
from predecide.data.formulas.formula import Formula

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
