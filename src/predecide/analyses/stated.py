"""A basis in words of an analysis's own choosing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from predecide.core.groups import Groups
from predecide.present.report import Basis, Derived


@dataclass(frozen=True, eq=False)
class Stated(Derived):
    """It has `lines` in place of the facts of its parts. To their groups and warnings it may add its own."""

    lines: Mapping[str, str] = field(default_factory=dict)
    column: str | None = None
    groups: Groups | None = None
    cautions: Callable[[], Mapping[str, str]] = dict  # a function, since a fit's warnings take work

    @property
    def variable(self) -> str | None:
        return self.column

    @property
    def grouping(self) -> Groups | None:
        return self.groups or super().grouping

    @property
    def warnings(self) -> Mapping[str, str]:
        return {**super().warnings, **self.cautions()}

    def facts(self) -> Mapping[str, str]:
        return self.lines


def noted(basis: Basis, lines: Mapping[str, str], column: str | None = None) -> Stated:
    """The basis with more lines."""
    return Stated([basis], lines={**basis.facts(), **lines}, column=column or basis.variable)
