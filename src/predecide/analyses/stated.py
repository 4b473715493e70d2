"""A basis in words of an analysis's own choosing."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from predecide.present.report import Derived


@dataclass(frozen=True, eq=False)
class Stated(Derived):
    """It has the groups and the warnings of its parts, but `lines` in place of their facts."""

    lines: Mapping[str, str] = field(default_factory=dict)
    column: str | None = None

    @property
    def variable(self) -> str | None:
        return self.column

    def facts(self) -> Mapping[str, str]:
        return self.lines
