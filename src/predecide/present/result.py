"""The base of everything that an analysis returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from predecide.core.arrays import quietly
from predecide.present.export import NOT_EXPORTED, as_columns, as_json, exported_fields
from predecide.present.report import Basis, Report
from predecide.present.text import as_text

if TYPE_CHECKING:
    import pandas as pd


class Reportable(ABC):
    """Something that describes itself once, and is drawn from that in every format."""

    @abstractmethod
    def report(self) -> Report:
        """What to show."""

    @quietly
    def __repr__(self) -> str:
        return as_text(self.report())


@dataclass(frozen=True, eq=False, repr=False)
class Result(Reportable):
    """An answer. Print it to read it; its fields, `to_dict()` and `to_frame()` have the unrounded figures."""

    basis: Basis = field(default_factory=Basis, kw_only=True, metadata=NOT_EXPORTED)

    def figures(self) -> dict[str, Any]:
        """What is exported: the fields, unless a result has more."""
        return exported_fields(self)

    def columns(self) -> dict[str, Any]:
        """The figures as a flat table, with a row for each group."""
        return as_columns(self.figures(), self.basis.grouping)

    def to_dict(self) -> dict[str, Any]:
        """The figures as strict JSON: a range is its `low` and `high`, and a number that is not finite is None."""
        groups = self.basis.grouping
        about_groups = {"groups": groups.keys, "skipped": self.basis.skipped} if groups else {}
        return dict(as_json(about_groups | self.figures()))

    def to_frame(self) -> "pd.DataFrame":
        """The figures as a pandas data frame."""
        import pandas as pd

        return pd.DataFrame(self.columns())
