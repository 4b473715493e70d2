"""Is any value too odd to be chance? (Geisser 4.6 and 9.6)"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from predecide.analyses.arguments import left_out
from predecide.analyses.checking.wording import SURPRISING, leading_rows, row_keys, skipped_rows
from predecide.core.arrays import Array, Index, Mask, any_of, ignore_float_errors, unwrapped
from predecide.core.errors import InputError
from predecide.core.ranges import Range
from predecide.inference.leave_out.base import LeftOut
from predecide.inference.leave_out.discordancy import Discordancy
from predecide.present import words
from predecide.present.charts import Chart, Layer, Mark, Plane, Points
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Derived, Report, Table
from predecide.present.result import Result

LEAST_DRAWN = 1e-30
LOOSE = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class Outliers(Result):
    """Each row against what the others predict. With `by=`, the figures of the test have an entry for each group.

    Attributes:
        most_extreme: The position of the oddest row, counted from 0 with the blanks.
        p_value: The test to quote: the chance, at most, that clean data have a row this odd.
        p_conditional: Geisser's test, given the second oddest row. It rejects clean normal samples too often.
        rows: The positions of the rows tested. `statistic`, `p_each` and `log_cpo` have an entry for each.
        statistic: The deleted residual t, or z with a known sd; F for several responses; otherwise the value.
        p_each: The test of a row that was suspected before the data were seen.
        log_cpo: The log density of the row, from the others.
        skipped: The positions of the rows that the others cannot predict, with the reason.
    """

    most_extreme: Any
    p_value: Any
    p_conditional: Any
    rows: Index
    statistic: Array
    p_each: Array
    log_cpo: Array
    skipped: dict[int, str]
    source: LeftOut = field(metadata=NOT_EXPORTED)
    found: Discordancy = field(metadata=NOT_EXPORTED)
    tested: Index = field(metadata=NOT_EXPORTED)
    oddest: Index = field(metadata=NOT_EXPORTED)  # in each group, among all the fit's rows

    @cached_property
    @ignore_float_errors
    def p_unconditional(self) -> Any:
        """Geisser's test by the prior alone, for a normal or uncensored exponential fit with a proper one."""
        found = self.source.unconditional_p()
        return None if found is None else _by_group(self.source, found, self.oddest)

    def figures(self) -> dict[str, Any]:
        return super().figures() | {"p_unconditional": self.p_unconditional}

    def columns(self) -> dict[str, Any]:
        figures = {"statistic": self.statistic, "p_each": self.p_each, "log_cpo": self.log_cpo}
        return self.source.cases.labels(self.tested) | figures

    def report(self) -> Report:
        cases = self.source.cases
        facts = skipped_rows(cases, self.skipped)
        if cases.groups:
            return Report([self._verdict_on_groups()], [self._table_of_groups()], facts=facts, basis=self.basis)
        oddest, chance = int(self.oddest[0]), _bound(self.p_value)
        row = f"the value {self.source.value_in_words(oddest)} at {cases.name(oddest)}"
        if self.p_value < SURPRISING:
            answer = f"{words.sentence(row)} is an outlier: the chance that clean data have one so odd is {chance}."
            advice = "Before leaving out an outlier, check how it was recorded and whether the model suits the data."
        else:
            answer = (
                f"No value stands out. The oddest is {row}; the chance that clean data have one so odd is {chance}."
            )
            advice = "Several outliers together can hide each other from this test."
        shown = self.tested[leading_rows(self.found.oddness[self.tested])]
        columns = {"value": Cells([self.source.value_in_words(index) for index in shown])}
        columns.setdefault(self.found.title, Cells(self.found.statistic[shown]))
        columns["chance if suspected beforehand"] = Cells(np.exp(self.found.log_p[shown]), words.percent)
        return Report([answer], [Table(columns, row_keys(cases, shown))], [advice], facts, self.basis)

    def _verdict_on_groups(self) -> str:
        odd, tested = np.count_nonzero(self.p_value < SURPRISING), int(np.sum(self.oddest >= 0))
        return (
            f"There is an outlier in {odd:,} of {words.counted(tested, 'group')}. "
            "Chance alone gives one in about one clean group in twenty."
        )

    def _table_of_groups(self) -> Table:
        cases = self.source.cases
        numbers = np.where(self.oddest >= 0, cases.numbers[self.oddest].astype(str), "-")
        values = Cells(self.oddest, lambda index: self.source.value_in_words(index) if index >= 0 else "-")
        chances = Cells(self.p_value, _bound)
        columns = {f"oddest {cases.number_noun}": Cells(numbers.tolist()), "value": values}
        return Table(columns | {"chance of one so odd": chances}, cases.groups, urgency=-self.p_value)

    def chart(self) -> Chart:
        cases = self.source.cases
        sizes = np.bincount(cases.codes[self.tested], cases.copies[self.tested])[cases.codes[self.tested]]
        surprise = -np.log10(np.maximum(self.p_each, LEAST_DRAWN))
        numbers = cases.numbers[self.tested]
        names = {int(place): str(numbers[place]) for place in leading_rows(surprise)[:3]}
        bars = -np.log10(SURPRISING / np.unique(sizes))
        limit = Mark(
            "outlier above this", y=float(bars[0]) if len(bars) == 1 else Range(float(bars[0]), float(bars[-1]))
        )
        places, noun = numbers, cases.number_noun
        if not np.issubdtype(numbers.dtype, np.integer):  # dates
            places, noun = cases.positions[self.tested], "index"
        layers: list[Layer] = [Points(places, surprise, names=names), limit]
        return Plane(
            "How odd each value is, given the others",
            noun,
            "surprise (2 is 1 in 100, 3 is 1 in 1,000)",
            layers,
            "whole",
        )


@ignore_float_errors
def outliers(fit: Any) -> Outliers:
    """Test the oddest row of a fit against what the others predict, allowing for having looked at them all.

    This is a predictive test of discordancy (Geisser, sections 4.6 and 9.6).

    Returns:
        An `Outliers`, with the `most_extreme` row, its `p_value`, and figures for every row.

    Examples:
        >>> found = pre.outliers(pre.Normal().fit([790, 750, 910, 650, 990, 630, 1290, 820, 860, 710]))
        >>> found.most_extreme, round(found.p_value, 3)
        (6, 0.04)
    """
    source = left_out(fit, "outliers")
    cases, problems = source.cases, _problems(source)
    is_tested = ~any_of(problems.values())
    skipped = cases.reasons_by_position(problems)
    if not is_tested.any():
        reason = next(iter(skipped.values()), "there are no rows")
        raise InputError(f"No row can be tested against the others: {reason}. Give more data.")
    found, tested = source.discordancy(), np.flatnonzero(is_tested)
    oddest = cases.greatest(found.oddness, is_tested)
    p_value = np.minimum(1, cases.totals(is_tested) * np.exp(found.log_p[oddest]))
    untested = {"none of its rows can be tested against the others": oddest < 0} if cases.groups else {}
    return Outliers(
        most_extreme=_by_group(source, cases.positions[oddest], oddest),
        p_value=_by_group(source, p_value, oddest),
        p_conditional=None
        if source.discrete
        else _by_group(source, _conditional_p(source, found, is_tested, oddest), oddest),
        rows=cases.positions[tested],
        statistic=found.statistic[tested],
        p_each=np.exp(found.log_p[tested]),
        log_cpo=np.where(np.isinf(found.statistic), -np.inf, source.log_density)[tested],
        skipped=skipped,
        source=source,
        found=found,
        tested=tested,
        oddest=oddest,
        basis=Derived([fit], untested),
    )


def _bound(p_value: float) -> str:
    """A p-value is an upper bound on a chance: close if it is small, and loose near 1."""
    return "high" if p_value > LOOSE else words.percent(p_value)


def _problems(source: LeftOut) -> dict[str, Mask]:
    """Why rows cannot be tested."""
    problems = {why: found for why, found in source.problems.items() if not getattr(why, "is_testable", False)}
    return problems | source.is_alike


def _conditional_p(source: LeftOut, found: Discordancy, is_tested: Mask, oddest: Index) -> Array:
    """The chance of a row as odd as the oddest, given that it is at least as odd as the second."""
    cases, rivals = source.cases, is_tested.copy()
    firsts = oddest[oddest >= 0]
    rivals[firsts] = cases.copies[firsts] > 1
    second = cases.greatest(found.oddness, rivals)
    log_second = source.log_p_of_rival(found, oddest, second)
    log_first, log_second = found.log_p[oddest], np.where(second >= 0, log_second, 0)
    return np.exp(np.where(log_first >= log_second, 0, log_first - log_second))


def _by_group(source: LeftOut, values: Any, oddest: Index) -> Any:
    """A figure as users get it: one number without groups, and nan for a group that has no test."""
    values = values if np.all(oddest >= 0) else np.where(oddest >= 0, values, np.nan)
    return values if source.cases.groups else unwrapped(values[0])
