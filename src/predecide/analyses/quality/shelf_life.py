"""How long does a product that degrades stay within its limits?"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from predecide.analyses.arguments import checked_fit
from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats, ignore_float_errors, unwrapped, with_fields
from predecide.core.errors import InputError, listed, unknown_name
from predecide.core.ranges import Range, ends
from predecide.data.formulas.records import inputs_of
from predecide.inference.averaging import MixedPopulation
from predecide.inference.population import Population
from predecide.numerics.roots import root_between
from predecide.present import words
from predecide.present.charts import Chart, Layer, Line, Mark, Plane, Points, Ranked
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

TIMES = np.append(1e-9, np.geomspace(1e-3, 1e9, 61))  # the first stands for 0, which has no logarithm
AMONG_THE_DATA = np.linspace(0, 2, 81)[1:]  # further times for a curve, which may cross a limit and turn back


def _has_closed_form(posterior: Population) -> bool:
    return not isinstance(posterior, MixedPopulation) and posterior.nodes is None


@dataclass(frozen=True, eq=False)
class _Band:
    """The bounds at each setting of the other predictors. Settings run down a table, and groups across."""

    fit: Any
    time: str
    settings: list[dict[str, Any]]
    side: str
    level: float
    content: float | None

    def data(self) -> Pair:
        """The times and the values that were fitted, if the fit kept its rows."""
        response = self.fit.response
        batches = [
            {response: rows.get("values", 0), **inputs_of(rows).columns, **rows.columns}
            for rows in self.fit.sample.rows_by_batch
        ]
        times, values = (np.concatenate([[], *(each[name] for each in batches)]) for name in (self.time, response))
        return times, values

    def scan(self) -> Array:
        """The times at which to look for a first crossing. The bound on a straight line has only one."""
        if all(each.kind == "column" or self.time not in each.columns for each in self.fit.design.formula.factors):
            return TIMES
        return np.union1d(TIMES, self.data()[0].max(initial=1) * AMONG_THE_DATA)

    def at(self, times: Array) -> Pair:
        """`times` is any number of such tables."""
        groups, new = self.fit.grouping, {self.time: times.ravel().copy()}
        _, setting, group = np.indices(times.shape).reshape(3, -1)
        new |= {name: np.array([each[name] for each in self.settings])[setting] for name in self.settings[0]}
        if groups:
            keys = [key if isinstance(key, tuple) else (key,) for key in groups.keys]
            new |= dict(zip(groups.columns, np.array(keys, dtype=object)[group].T, strict=True))
        rows = self.fit.at(new)
        if self.content is None:
            mean, tail = rows.posterior("mean"), (1 - self.level) / (1 + (self.side == "both"))
            low, high = mean.ppf(tail), mean.isf(tail)
        elif self.side == "both" and not _has_closed_form(rows._populations.middle()):
            # A joint interval from nodes takes minutes at so many times. These two limits hold a little more.
            content, level = (1 + self.content) / 2, (1 + self.level) / 2
            low = rows.tolerance_interval(content, level, side="lower")[0]
            high = rows.tolerance_interval(content, level, side="upper")[1]
        else:
            low, high = rows.tolerance_interval(self.content, self.level, side=self.side)
        return floats(ends(low)[0]).reshape(times.shape), floats(ends(high)[1]).reshape(times.shape)


@dataclass(frozen=True, eq=False, repr=False)
class ShelfLife(Result):
    """When a bound on a regression first meets a limit.

    Attributes:
        time: It is 0 if the bound is outside from the start, and inf if it never gets there.
        setting: The other predictors' values at which that comes first, such as the worst batch.
    """

    time: Any
    setting: dict[str, Any]
    lower: float | None
    upper: float | None
    level: float
    content: float | None
    band: _Band = field(metadata=NOT_EXPORTED)

    @property
    def _bound(self) -> str:
        held = "the mean" if self.content is None else f"{words.stated_percent(self.content)} of units"
        return f"the {words.stated_percent(self.level)} bound on {held}"

    def report(self) -> Report:
        limits = " or ".join(words.stated(limit) for limit in (self.lower, self.upper) if limit is not None)
        rule = f"That is when {self._bound} first meets {limits}."
        if groups := self.basis.grouping:
            first = int(np.nanargmin(self.time))
            answer = (
                f"The shortest shelf life is {words.number(self.time[first])}, for {words.label(groups.keys[first])}."
            )
            columns = {
                "shelf life": Cells(self.time),
                **{name: Cells(x, words.label) for name, x in self.setting.items()},
            }
            return Report([answer, rule], [Table(columns, groups)], basis=self.basis)
        where = "".join(f", at {name} {words.label(value)}" for name, value in self.setting.items())
        if self.time in (0, np.inf):
            verdict = f"never meets {limits}" if self.time else f"is past {limits} from the start{where}"
            lacking = "end to the shelf life" if self.time else "shelf life"
            return Report([f"There is no {lacking}: {self._bound} {verdict}."], basis=self.basis)
        answer = f"The shelf life is {words.number(self.time)}, in units of {self.band.time}{where}."
        seen = self.band.data()[0].max(initial=0)
        beyond = f"The data end at {words.stated(seen)}, so this assumes that the trend goes on."
        return Report([answer, rule, *[beyond] * bool(0 < seen < self.time)], basis=self.basis)

    @ignore_float_errors
    def chart(self) -> Chart:
        if groups := self.basis.grouping:
            return Ranked("Shelf life", self.band.time, groups.keys, self.time)
        (seen, values), ended = self.band.data(), 0 < self.time < np.inf
        times = np.linspace(TIMES[0], 1.2 * max(seen.max(initial=1), self.time if ended else 0), 40)
        low, high = (end[:, 0, 0] for end in with_fields(self.band, settings=[self.setting]).at(times[:, None, None]))
        bound = low if self.upper is None else high if self.lower is None else Range(low, high)
        layers: list[Layer] = [Points(seen, values, "data", muted=True), Line(times, bound, self._bound)]
        layers += [
            Mark(f"{name} limit", y=y) for name, y in (("lower", self.lower), ("upper", self.upper)) if y is not None
        ]
        layers += [Mark("shelf life", x=self.time)] * ended
        return Plane("Where the bound meets the limit", self.band.time, self.basis.variable or "value", layers)


@ignore_float_errors
def shelf_life(
    fit: Any,
    time: str,
    *,
    lower: float | None = None,
    upper: float | None = None,
    level: float = 0.95,
    content: float | None = None,
    given: Mapping[str, Any] | None = None,
) -> ShelfLife:
    """Find when a one-sided bound on a regression's mean first meets a limit, as stability studies do (ICH Q1E).

    With `(1 | batch)` in the formula, the answer is for a new batch. With a categorical batch, or any other
    categorical predictor, it is the earliest of their levels.

    Args:
        fit: Of a `Regression`, in any family.
        time: The name of the predictor that is the time, from 0.
        lower: The lowest value that conforms.
        upper: The highest. With both limits, each bound is at (1 + level)/2.
        level: The probability of the bound.
        content: Bound this share of single units, by a tolerance limit, in place of their mean.
        given: Values of the other predictors, such as the temperature of storage. Numeric ones need one.

    Returns:
        A `ShelfLife`, with the `time`.

    Examples:
        >>> data = {"month": [0, 3, 6, 9, 12, 18, 24], "assay": [100.4, 99.3, 99.1, 97.8, 97.6, 95.7, 94.9]}
        >>> round(pre.shelf_life(pre.Regression("assay ~ month").fit(data), "month", lower=92).time, 1)
        32.4
    """
    if not checked_fit(fit).has_predictors:
        raise InputError('shelf_life needs the fit of a regression on time, such as pre.Regression("assay ~ month").')
    lower, upper = (None if limit is None else checks.finite.one("A limit", limit) for limit in (lower, upper))
    fit._specification(lower, upper)
    content = None if content is None else checks.probability.one("content", content)
    side = "lower" if upper is None else "upper" if lower is None else "both"
    band = _Band(
        fit, time, _settings(fit.design, time, given or {}), side, checks.probability.one("level", level), content
    )

    def room(times: Array) -> Array:
        low, high = band.at(times)
        return np.minimum(np.inf if lower is None else low - lower, np.inf if upper is None else upper - high)

    scan = band.scan()
    out = room(scan[:, None, None] + np.zeros((len(band.settings), len(fit.groups or [0])))) <= 0
    first = np.maximum(out.argmax(axis=0), 1)[None]
    found = root_between(room, scan[first - 1], scan[first], tolerance=1e-9)[0]
    found = np.select([out[0], ~out.any(axis=0)], [0, np.inf], found)
    worst = found.argmin(axis=0).reshape(fit.shape)
    setting = {name: np.array([each[name] for each in band.settings])[worst].tolist() for name in band.settings[0]}
    least = unwrapped(np.where(fit.usable, found.min(axis=0).reshape(fit.shape), np.nan))
    return ShelfLife(least, setting, lower, upper, band.level, content, band, basis=fit)


def _settings(design: Any, time: str, given: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every combination of the other predictors."""
    predictors, (response, *_) = design.formula.predictors, design.formula.responses
    for name in (name for name in (time, *given) if name not in predictors):
        raise unknown_name("predictor", name, predictors)
    levels = {factor.columns[0]: keys for factor, keys in design.levels.items()}
    if time in levels or time in design.dated or time in given:
        raise InputError(f'"{time}" must be a number that counts the time since the start, and is not to be given.')
    if response.kind != "column":
        raise InputError(
            "Limits are for the values themselves, so the formula must not transform them. For logs, use LogNormal."
        )
    levels |= {name: [value] for name, value in given.items()}
    if lacking := [name for name in predictors if name not in (time, *levels)]:
        raise InputError(f"The shelf life depends on {listed(lacking)}. Say at which value, in given=.")
    return [dict(zip(levels, values, strict=True)) for values in itertools.product(*levels.values())]
