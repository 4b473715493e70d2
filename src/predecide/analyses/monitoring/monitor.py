"""Is anything new out of line?"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from predecide.analyses.arguments import checked_fit
from predecide.analyses.monitoring.limits import in_subgroups, judged_in_blocks, limits_of, tails_of
from predecide.analyses.stated import Stated
from predecide.core import checks
from predecide.core.arrays import Array, Index, Mask, ignore_float_errors
from predecide.core.choices import Side
from predecide.core.errors import InputError
from predecide.core.ranges import Range
from predecide.data.labels import Coded, crossed
from predecide.data.rows import Rows
from predecide.data.summaries.distinct import censoring_of
from predecide.data.summaries.thinning import all_rows
from predecide.data.tables import as_column, columns_of
from predecide.inference.family import Observed
from predecide.models.blocks import is_bulky
from predecide.models.fit import Fit
from predecide.models.new_rows import groups_in_fit, read_new_rows
from predecide.present import words
from predecide.present.charts import Chart, Layer, Line, Mark, Plane, Points
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

WITHIN, FLAGGED, NOT_JUDGED = "within", "flagged", "not judged"
MOST_BASELINE_DRAWN = 500
MOST_LISTED = 40  # rows, past which only those that need attention are


@dataclass(frozen=True, eq=False, repr=False)
class Monitoring(Result):
    """New rows against their limits. Each array has an entry for each row in order, or for each of `subgroups`.

    Attributes:
        low: With `high`, the limits; nan if the row is not judged.
        flagged: Whether it is strictly outside them. A non-detect is only if every value under its limit would be.
        expected_flags: How many flags chance alone would give.
        subgroups: Their labels in order of first appearance, or None.
    """

    low: Array
    high: Array
    flagged: Mask
    expected_flags: float
    level: float
    side: Side
    together: bool
    subgroups: list[Any] | None
    fit: Fit = field(metadata=NOT_EXPORTED)
    rows: Rows = field(metadata=NOT_EXPORTED)
    first: Index = field(metadata=NOT_EXPORTED)  # the row, or a subgroup's first
    observed: Observed = field(metadata=NOT_EXPORTED)
    labels: Mapping[str, Coded] = field(metadata=NOT_EXPORTED)  # further columns that say which rows these are
    tails_of: Callable[[Index], Array] = field(metadata=NOT_EXPORTED)  # some judged rows

    @cached_property
    def verdict(self) -> NDArray[np.str_]:
        """For each row: "within", "flagged" or "not judged"."""
        return self._verdicts(slice(None))

    def _verdicts(self, rows: Any) -> NDArray[np.str_]:
        places: NDArray[np.intp] = ~np.isnan(self.low[rows]) + self.flagged[rows].astype(np.intp)
        return np.array([NOT_JUDGED, WITHIN, FLAGGED]).take(places)

    @cached_property
    def tail(self) -> Array:
        """The chance of a value at least that far out on its side, the value itself included."""
        return self._tails(np.arange(len(self.low)))

    @ignore_float_errors
    def _tails(self, rows: Index) -> Array:
        found, is_judged = np.full(len(rows), np.nan), ~np.isnan(self.low[rows])
        found[is_judged] = self.tails_of(rows[is_judged])
        return found

    @cached_property
    def reason(self) -> NDArray[np.object_]:
        """Why a row is not judged, or None."""
        groups = groups_in_fit(self.rows, self.fit.grouping)[self.first]
        return _reasons(self.fit, groups, self.observed, ~np.isnan(self.low))

    def figures(self) -> dict[str, Any]:
        return super().figures() | {name: getattr(self, name) for name in ("verdict", "tail", "reason")}

    @cached_property
    def _values(self) -> Array:
        """A censored value stands at its limit."""
        return np.where(np.isinf(self.observed.low), self.observed.high, self.observed.low)

    @cached_property
    def _signs(self) -> NDArray[np.str_]:
        return np.select([np.isinf(self.observed.low), np.isinf(self.observed.high)], ["<", ">"], "")

    def _names(self, index: Any) -> dict[str, Any]:
        rows, at = self.rows, self.first[index]
        lines = next(iter(rows.origins.values())).lines
        names: dict[str, Any] = {"index": at} if lines is None else {"file_row": lines[at]}
        keys = rows.groups.by_column() if rows.groups else {}
        coded = {name: Coded(np.asarray(rows.codes), column) for name, column in keys.items()} | dict(self.labels)
        return names | {name: np.fromiter(keys, dtype=object)[codes[at]] for name, (codes, keys) in coded.items()}

    def columns(self) -> dict[str, Any]:
        """Each row with its labels, limits and verdict, and its group's size, share of non-detects and model."""
        fit, places = self.fit, groups_in_fit(self.rows, self.fit.grouping)[self.first]

        def of_group(figure: Any, absent: Any) -> Any:
            return np.where(places < 0, absent, np.broadcast_to(figure, fit.shape).reshape(-1)[places])

        kinds = censoring_of(fit.sample.summary)
        own = {"qualifier": self._signs, "value": self._values}
        own |= {"unit": of_group(np.array(fit.sample.units or fit.sample.remarks.unit_of(()) or ""), "")}
        own |= {name: getattr(self, name) for name in ("low", "high", "verdict", "tail", "reason")}
        baseline = {
            "baseline_n": of_group(fit.sample.summary.size(), 0),
            "baseline_non_detects": of_group(np.nan_to_num(kinds["below"] / sum(kinds.values())), np.nan),
            "model": of_group(np.array(fit._model_names()), ""),
        }
        names = {f"by_{name}" if name in own else name: each for name, each in self._names(slice(None)).items()}
        return names | own | baseline

    def report(self) -> Report:
        noun = "new row" if self.subgroups is None else "subgroup"
        flags, unjudged = int(self.flagged.sum()), int(np.isnan(self.low).sum())
        share, size = words.stated_percent(self.level), len(self.flagged)
        held = f"hold {'all of them together' if self.together else 'each'} with {share} probability"
        # Joint limits let false alarms come in clusters, so their number says nothing of the level.
        if not self.together and self.expected_flags > 1.05 * (1 - self.level) * (size - unjudged):
            held = f"should {held}, but some baselines are too thin for that"
        answer = [
            f"{flags:,} of {words.counted(len(self.flagged), noun)} {'is' if flags == 1 else 'are'} flagged"
            + (f", and {unjudged:,} not judged." if unjudged else "."),
            f"Chance alone would flag about {words.number(self.expected_flags)}: the limits {held}.",
        ]
        shown = np.flatnonzero(self.flagged | np.isnan(self.low) | (size <= MOST_LISTED))
        tails = self._tails(shown)
        if size > MOST_LISTED:
            shown, tails = shown[order := np.argsort(tails, kind="stable")], tails[order]
        width = np.abs(self.high[shown] - self.low[shown]) / 4
        columns = {"value": Cells(shown, self._value_in_words)}
        limits = {"low": self.low, "high": self.high}
        columns |= {name: Cells(end[shown], context=[width]) for name, end in limits.items() if not np.isinf(end).all()}
        columns["chance of one so far out"] = Cells(tails, words.percent)
        columns["verdict"] = Cells(shown, self._verdict_in_words)
        names = {name.replace("_", " "): Cells(each, words.label) for name, each in self._names(shown).items()}
        notes = ["Only the rows that need attention are listed; the CSV has them all."] if len(shown) < size else []
        return Report(answer, [Table(names | columns)] if len(shown) else [], notes, basis=self.basis)

    def _verdict_in_words(self, row: int) -> str:
        return f"{NOT_JUDGED}: {self.reason[row]}" if np.isnan(self.low[row]) else str(self._verdicts(row))

    def _value_in_words(self, row: int) -> str:
        style = words.stated if self.subgroups is None else words.number
        return "-" if np.isnan(self._values[row]) else f"{self._signs[row]}{style(self._values[row])}"

    def chart(self) -> Chart:
        """A control chart. Groups have scales of their own, so with several each value is shown by its tail."""
        x, noun = np.arange(1, len(self.flagged) + 1), "new row" if self.subgroups is None else "subgroup"
        layers: list[Layer] = []
        if self.fit.grouping:
            values, label = -np.log10(np.maximum(self.tail, 1e-12)), "surprise (2 is 1 in 100, 3 is 1 in 1,000)"
            each = self.level ** (1 / max(np.sum(self.verdict != NOT_JUDGED), 1) if self.together else 1)
            limit = -np.log10((1 - each) / (2 if self.side == "both" else 1))
            # A row may be far out on a side that has no limit. One that is not judged lies on the axis.
            values = np.where(self.flagged, values, np.minimum(np.nan_to_num(values), limit))
            layers.append(Mark("about the limit", y=limit))
        else:
            values, label = self._values, self.fit.variable or "value"
            is_open = np.isinf([self.low, self.high]).any()
            limits = (self.high if self.side == "upper" else self.low) if is_open else Range(self.low, self.high)
            layers.append(Line(x, limits, f"{words.stated_percent(self.level)} limits", steps=True, muted=True))
            baseline = all_rows(self.fit.sample)
            if self.subgroups is None and baseline is not None and "values" in baseline.columns:
                past = baseline["values"][-MOST_BASELINE_DRAWN:]
                layers += [Points(np.arange(1 - len(past), 1), past, "baseline", muted=True), Mark("", x=0.5)]
        for verdict in (WITHIN, FLAGGED, NOT_JUDGED):
            if (chosen := self.verdict == verdict).any() or verdict == WITHIN:
                layers.append(Points(x[chosen], values[chosen], verdict * bool(chosen.any())))
        return Plane("New values against their limits", f"{noun}, in order", label, layers, "whole")


@ignore_float_errors
def monitor(
    fit: Fit,
    values: Any,
    *,
    data: Any = None,
    by: Any = None,
    subgroup: Any = None,
    level: float = 0.99,
    side: Side = "both",
    together: bool = False,
    labels: Any = (),
    **columns: Any,
) -> Monitoring:
    """Judge new rows against the prediction limits that a fit gives for each of them.

    Each row meets the posterior predictive distribution for its own group, trials or exposure, predictors or place in
    time (Geisser, section 3.4).

    Args:
        fit: The fit to the baseline.
        values: The new values, or with `data` their column's name. For a regression, the table of new rows.
        data: The table of new rows. It has the fit's columns of groups.
        by: Without `data`, each row's group.
        subgroup: The column, or the labels, of samples. Each one's mean is judged; for counts, its total.
        level: The probability that a row which is like the baseline lies within its limits.
        side: "both", or "upper" or "lower" for one limit.
        together: Make `level` the chance of no false alarm among all the rows: by the joint predictive distribution,
            or by Šidák's rule where rows differ in their settings.
        labels: Further columns, such as the date, to carry into the table.
        **columns: As for `fit`, such as `trials` or `below_limit`.

    Returns:
        A `Monitoring`, with the limits and the verdict of each row. One that cannot be judged is never passed.

    Raises:
        InputError: If the new rows lack a column that the fit had, or the fit has ranges.

    Examples:
        >>> fit = pre.Normal().fit([498.2, 503.1, 500.4, 497.0, 501.3, 505.2, 499.1, 496.4])
        >>> pre.monitor(fit, [501.0, 513.5]).verdict.tolist()
        ['within', 'flagged']
    """
    level, side = checks.probability.one("level", level), checks.word("side", side, Side)
    checks.one_of("together", together, (True, False))
    checked_fit(fit).model.variants().single("monitor")
    if is_bulky(fit) and subgroup is None and not together:
        rows, forecasts = read_new_rows(fit.sample, fit.model.roles, values, data, by, columns), None
    else:
        rows, forecasts = fit._new_rows(values, data, by, columns)
    if not rows.size:
        raise InputError("There are no new rows to judge.")
    table = values if fit.has_predictors else data
    named = _labels(table, [labels] if isinstance(labels, str) else list(labels))
    first, subgroups, is_plain = np.arange(rows.size), None, fit._rows_are_alike(rows)
    observed = Observed.of_rows(rows) if "values" in rows.columns else _scattered(forecasts, rows.size)
    if subgroup is not None:
        if fit.has_predictors or fit._earlier_laws(1) is not None:
            raise InputError("subgroup needs rows that are alike. For a regression or a series, judge each row.")
        is_named = isinstance(subgroup, str)
        own = _labels(table, [subgroup]) if is_named else {"subgroup": as_column("subgroup", subgroup).labels()}
        named |= own
        members, first, subgroups = _members(rows, *own.values())
        forecasts, is_plain = in_subgroups(fit, rows, members, first), False
        observed = _scattered(forecasts, len(first))
    if forecasts is None:
        figures, tails = judged_in_blocks(fit, rows, level, side, is_plain=is_plain)
    else:
        figures, tails = np.full((3, len(first)), np.nan), partial(tails_of, forecasts)
        if len(placed := forecasts.positions):
            groups = groups_in_fit(rows, fit.grouping)[first[placed]] if is_plain else None
            figures[:, placed] = limits_of(fit, forecasts, groups, level, side, together)
    has_no_limit = np.isnan(figures[0]) | np.isnan(figures[1]) | ((figures[0] == -np.inf) & (figures[1] == np.inf))
    is_judged = ~(has_no_limit | observed.is_blank)
    figures[:, ~is_judged] = np.nan
    low, high, false_alarm = figures
    is_exact = observed.low == observed.high
    flagged = (
        (observed.high < low) | (observed.low > high) | (~is_exact & (observed.low == high) & (observed.high > high))
    )
    # The answer has a line for each new row, so its basis has the fit's warnings without its groups.
    basis = Stated([], lines=fit.facts(), cautions=lambda: fit.warnings)
    answer = low, high, flagged, float(np.nansum(false_alarm)), level, side, together, subgroups
    return Monitoring(*answer, fit, rows, first, observed, named, tails, basis=basis)


def _labels(table: Any, names: list[str]) -> dict[str, Coded]:
    if names and table is None:
        raise InputError(f'"{names[0]}" names a column, so it needs data=.')
    return {name: column.labels() for name, column in columns_of(table, names).items()} if names else {}


def _scattered(forecasts: Any, size: int) -> Observed:
    """What was observed, with nan for the rows that have no forecast."""
    found = np.full((3, size), np.nan)
    found[:, forecasts.positions] = forecasts.observed
    return Observed(*found)


def _members(rows: Rows, subgroup: Coded) -> tuple[Index, Index, list[Any]]:
    """Each row's subgroup, numbered as they first appear; the first row of each; and their labels."""
    if len(subgroup.codes) != rows.size:
        raise InputError(f"subgroup has {len(subgroup.codes):,} labels, but there are {rows.size:,} new rows.")
    within = [Coded(rows.codes, list(rows.groups.keys))] if rows.groups and rows.codes is not None else []
    codes = crossed([*within, subgroup]).codes
    first = np.sort(np.unique(codes, return_index=True)[1])
    return np.argsort(codes[first])[codes], first, [subgroup.keys[code] for code in subgroup.codes[first]]


def _reasons(fit: Fit, groups: Index, observed: Observed, is_judged: Mask) -> NDArray[np.object_]:
    general = "the baseline gives no limit for it at this level"
    skips = [fit.skipped.get(key, general) for key in fit.groups or [None]] if not is_judged.all() else [general]
    reasons = np.full(len(groups), None, dtype=object)
    left = np.flatnonzero(~is_judged)
    of_groups = np.array([*skips, "the baseline has no such group"], dtype=object)[groups[left]]
    reasons[left] = np.where(observed.is_blank[left] & (groups[left] >= 0), "it has a blank", of_groups)
    return reasons
