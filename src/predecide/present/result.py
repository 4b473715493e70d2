"""The base of everything that an analysis returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from predecide.core import checks
from predecide.core.arrays import ignore_float_errors
from predecide.core.errors import InputError
from predecide.core.pickling import Picklable
from predecide.present.charts import Chart
from predecide.present.export import NOT_EXPORTED, as_columns, as_json, exported_fields, with_reasons
from predecide.present.report import Basis, Report
from predecide.present.sliders import Panel
from predecide.present.text import as_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Reportable(Picklable, ABC):
    """Something that describes itself once, and is drawn from that in every format."""

    @abstractmethod
    def report(self) -> Report:
        """What to show."""

    def chart(self) -> Chart:
        """The picture that shows its point."""
        raise InputError(f"{type(self).__name__} has nothing to plot.")

    def charts(self) -> list[Chart]:
        """Every picture that belongs in its report."""
        return [self.chart()]

    def panel(self) -> Panel | None:
        """The sliders of its report, if it has any."""
        return None

    @ignore_float_errors
    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the picture that shows its point.

        Args:
            ax: The matplotlib axes to draw on. By default, those of a new figure.

        Returns:
            The axes. Save the picture with `ax.figure.savefig(path)`.
        """
        from predecide.present.plotting import draw

        return draw(self.chart(), ax)

    @ignore_float_errors
    def to_html(self, *, title: str | None = None, command: str | None = None) -> str:
        """Make a report: one page that works offline, on a phone and on paper.

        Args:
            title: The page's heading, above the answer. Without one, the answer is the heading.
            command: Shown at the foot, as the way to make the page again.

        Returns:
            The HTML, to be saved as UTF-8.
        """
        from predecide.present.html import as_page

        if title is not None:
            checks.instance("title", title, str, "text")
        return as_page(self.report(), self.charts(), self.panel(), title=title, command=command)

    @ignore_float_errors
    def _repr_html_(self) -> str:
        from predecide.present.html import as_fragment

        return as_fragment(self.report())

    @ignore_float_errors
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

    @ignore_float_errors
    def to_dict(self) -> dict[str, Any]:
        """Export the unrounded figures as strict JSON values.

        Returns:
            The figures by name, after `groups` and `skipped` if there are groups. A range is its `low` and `high`, and
            a number that is not finite is None.
        """
        groups = self.basis.grouping
        about_groups = {"groups": groups.labels, "skipped": self.basis.skipped} if groups else {}
        return dict(as_json(about_groups | self.figures()))

    @ignore_float_errors
    def to_frame(self) -> "pd.DataFrame":
        """Export the unrounded figures as a table.

        Returns:
            A pandas data frame, with the keys of any groups first. If a group was skipped, `why_skipped` says why.
        """
        import pandas as pd

        return pd.DataFrame(with_reasons(self.columns(), self.basis))
