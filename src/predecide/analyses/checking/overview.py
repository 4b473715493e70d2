"""All the checks at once, as `predecide check` prints them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from predecide.analyses.checking.influence import Influence, influence
from predecide.analyses.checking.outliers import Outliers, outliers
from predecide.analyses.checking.selection import Selection, select
from predecide.analyses.stated import Stated
from predecide.core.choices import Criterion, Measure
from predecide.core.errors import InputError
from predecide.present.charts import Chart
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Report
from predecide.present.result import Result

T = TypeVar("T")

COUNTED = ("Binomial", "BetaBinomial", "Poisson", "NegativeBinomial")


@dataclass(frozen=True, eq=False, repr=False)
class Overview(Result):
    """The comparison of some fits, and the checks of the rows under one of them.

    Attributes:
        checked: The name of that one: the best, or "auto" for the default model.
        omitted: What could not be done, with the reason.
    """

    checked: str | None
    omitted: dict[str, str]
    selection: Selection | None = field(metadata=NOT_EXPORTED)
    outliers: Outliers | None = field(metadata=NOT_EXPORTED)
    influence: Influence | None = field(metadata=NOT_EXPORTED)

    def _parts(self) -> list[Result]:
        return [part for part in (self.selection, self.outliers, self.influence) if part is not None]

    def to_dict(self) -> dict[str, Any]:
        parts = {"selection": self.selection, "outliers": self.outliers, "influence": self.influence}
        return super().to_dict() | {name: None if part is None else part.to_dict() for name, part in parts.items()}

    def columns(self) -> dict[str, Any]:
        """A row for each row tested, or if there are none, for each model."""
        if self.outliers is None:
            return self._parts()[0].columns()
        pull = {} if self.influence is None else {"influence": self.influence.divergence[self.outliers.tested]}
        return self.outliers.columns() | pull

    def report(self) -> Report:
        reports = [part.report() for part in self._parts()]
        answer = [sentence for report in reports for sentence in report.answer]
        if self.selection is not None and self.checked is not None:
            which = ", the average that predict uses" if self.checked == "auto" else ""
            answer.insert(len(reports[0].answer), f'The rows were checked under "{self.checked}"{which}.')
        facts = {heading: text for report in reports for heading, text in report.facts.items()}
        if self.omitted:
            facts["Left out"] = " | ".join(f"{name}: {why}" for name, why in self.omitted.items())
        return Report(
            answer,
            [table for report in reports for table in report.tables],
            [note for report in reports for note in report.notes],
            facts,
            self.basis if self.selection is None else Stated([self.basis]),  # the comparison has stated its facts
        )

    def chart(self) -> Chart:
        return self._parts()[0].chart()

    def charts(self) -> list[Chart]:
        return [part.chart() for part in self._parts()]


def usual_families(automatic: Any) -> tuple[str, ...]:
    """Those to compare on data that `Auto` has fitted so, or has refused."""
    if automatic is None or not automatic.model.is_counted:
        return ("Normal", "LogNormal", "Exponential", "Weibull", "Gamma")
    return tuple(name for name in getattr(automatic, "weights", [automatic.model_name]) if name in COUNTED)


def overview(
    fits: Mapping[str, Any], *, criterion: Criterion, measure: Measure, omitted: Mapping[str, str], default: Any = None
) -> Overview:
    """Compare the fits, if there are several, and look for odd and influential rows under the best.

    If there is a `default`, the fit that predictions use, the rows are judged under that.
    """
    selection = select(fits, criterion=criterion) if len(fits) > 1 else None
    reasons = dict(omitted)
    checked = next(iter(fits)) if selection is None else selection.best

    def attempt(name: str, check: Callable[[], T]) -> T | None:
        try:
            return check()
        except InputError as error:
            if selection is None and name == "outliers":
                raise
            reasons[name] = str(error)
            return None

    odd = None
    if default is not None:
        with suppress(InputError):  # the groups may be too small for it
            odd, fits, checked = outliers(default), {"auto": default}, "auto"
    odd = odd or attempt("outliers", lambda: outliers(fits[checked]))
    if odd is None:
        return Overview(None, reasons, selection, None, None)
    grouped = odd.basis.grouping is not None
    if grouped:
        reasons["influence"] = "it is measured in one group at a time."
    pull = None if grouped else attempt("influence", lambda: influence(fits[checked], measure=measure))
    return Overview(checked, reasons, selection, odd, pull, basis=odd.basis)
