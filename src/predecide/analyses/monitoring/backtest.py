"""Would the model's past predictions have come true?"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from predecide.analyses.monitoring.held_out import HeldOut
from predecide.analyses.stated import Stated
from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.core.ranges import Range
from predecide.decisions.loss import Loss
from predecide.decisions.stakes import one_loss
from predecide.distributions.families.continuous import Beta
from predecide.inference.family import outer_tails
from predecide.inference.row_forecasts import RowForecasts, each_row
from predecide.models.model import Model
from predecide.present import words
from predecide.present.charts import Chart, Layer, Line, Plane
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

STATED = np.linspace(0, 1, 101)
COSTS = {"interval_score": "interval score", "realised_loss": "realised loss", "expected_loss": "expected loss"}


class _Scores(NamedTuple):
    """How one model did."""

    figures: dict[str, Any]  # the fields of a `Backtest` that are single numbers
    pit: Array
    observed: Array  # the share of rows below the quantile at each of `STATED`
    verdict: str


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Result):
    """How a model's predictions of its own rows came out. For a dict of models, each field is a dict by name.

    Attributes:
        predicted: The number of rows that could be predicted.
        coverage: The share of them inside their interval. A censored row counts by the chance that it is inside.
        coverage_low: With `coverage_high`, Jeffreys's 95% interval for that share.
        interval_score: The mean width of the intervals, plus 2/(1 − level) times the distance of a miss. A censored
            row misses by the least that it can.
        realised_loss: With a loss: the mean cost of using `estimate` for each exact row.
        expected_loss: What the model expected that to be.
        pit: Each row's predictive rank, in row order: the middle of its range for a count or a censored row, and nan
            if it was not predicted.
    """

    predicted: Any
    coverage: Any
    coverage_low: Any
    coverage_high: Any
    interval_score: Any
    realised_loss: Any
    expected_loss: Any
    pit: Any
    level: float
    scores: Mapping[Any, _Scores] = field(metadata=NOT_EXPORTED)
    how: str = field(metadata=NOT_EXPORTED)  # from which rows each was predicted

    def columns(self) -> dict[str, Any]:
        """A row for each model."""
        rows = [each.figures for each in self.scores.values()]
        figures = {name: np.array([row[name] for row in rows]) for name in rows[0] if rows[0][name] is not None}
        return {"model": list(map(words.label, self.scores)), **figures}

    def report(self) -> Report:
        best, scores = min(self.scores.items(), key=lambda pair: pair[1].figures["interval_score"])
        whose = "The" if len(self.scores) == 1 else f'"{words.label(best)}" scores best. Its'
        inside = f"{words.share(scores.figures['coverage'])} of {words.counted(scores.figures['predicted'], 'row')}"
        answer = [
            f"{whose} {words.stated_percent(self.level)} intervals {scores.verdict}: {inside} fell inside.",
            f"Each row was predicted from {self.how}.",
        ]
        found = self.columns()
        columns = {
            "inside": Cells(found["coverage"], words.share),
            "95% bounds": Cells(Range(found["coverage_low"], found["coverage_high"]), words.share),
            **{heading: Cells(found[name]) for name, heading in COSTS.items() if name in found},
            "intervals": Cells([each.verdict for each in self.scores.values()]),
        }
        notes = ["A lower interval score is better: it is the width, plus a penalty for each miss."]
        return Report(answer, [Table(columns, Groups(("model",), list(self.scores)))], notes, basis=self.basis)

    def chart(self) -> Chart:
        layers: list[Layer] = [Line(STATED, STATED, "as stated", muted=True)]
        layers += [Line(STATED, each.observed, words.label(name)) for name, each in self.scores.items()]
        axes = "stated chance of a value below the limit", "share of values that were"
        return Plane("Stated against observed probability", *axes, layers, "percent", "percent")


@ignore_float_errors
def backtest(
    model: Any,
    values: Any = None,
    *,
    data: Any = None,
    by: Any = None,
    time: Any = None,
    level: float = 0.95,
    ahead: int = 1,
    loss: Loss | None = None,
    **columns: Any,
) -> Backtest:
    """Predict each row from the others, or from earlier ones, and see whether the stated probabilities came true.

    This is predictive sample reuse (Geisser, sections 2.4 and 4.3). Past 200 different rows in a group, a model with no
    closed form predicts each row from the other 19 of 20 folds.

    Args:
        model: A model that is not yet fitted, or a dict of them by name.
        values: As for its `fit`; for a regression, the table.
        data: As for `fit`.
        by: As for `fit`.
        time: The column that puts the rows in order. Each is then predicted from earlier ones only.
        level: The probability of the intervals.
        ahead: With `time`, how many periods earlier those rows are, at least.
        loss: Also compare what `estimate` would have cost with what it was expected to cost.
        **columns: As for `fit`. With `batch`, a row is predicted from the other batches.

    Returns:
        A `Backtest`, with the coverage, the interval score and each row's predictive rank.

    Raises:
        InputError: If the model has ranges, or no row can be predicted from the rest.

    Examples:
        >>> hours = [12, 30, 7, 150, 21, 3, 44, 9, 61, 2, 18, 5, 27, 83, 14, 6, 35, 11, 4, 52]
        >>> found = pre.backtest({"normal": pre.Normal(), "lognormal": pre.LogNormal()}, hours, level=0.5)
        >>> found.coverage
        {'normal': 0.65, 'lognormal': 0.45}
    """
    level, steps = checks.probability.one("level", level), int(checks.positive_count.one("ahead", ahead))
    loss = None if loss is None else one_loss("backtest", loss)
    models = dict(model) if isinstance(model, Mapping) else {type(model).__name__: model}
    if not models or not all(isinstance(each, Model) for each in models.values()):
        raise InputError("model must be a model such as pre.Auto(), not a fit; or a dict of such models by name.")
    given = {name: source for name, source in columns.items() if source is not None}
    held = {name: HeldOut(each, values, data, by, time, given) for name, each in models.items()}
    scores = {name: _scores(each, steps, level, loss) for name, each in held.items()}
    rows = {name: each.figures | {"pit": each.pit} for name, each in scores.items()}
    figures = next(iter(rows.values()))
    if isinstance(model, Mapping):
        figures = {figure: {name: row[figure] for name, row in rows.items()} for figure in figures}
    fit = next(iter(held.values())).fit
    how = "the other batches" if "batch" in given else "the others"
    if time is not None or fit._earlier_laws(steps) is not None:
        how = "earlier rows" if steps == 1 else f"those at least {steps} periods earlier"
    facts = {name: text for name, text in fit.facts().items() if name == "Data" or len(models) == 1}
    return Backtest(**figures, level=level, scores=scores, how=how, basis=Stated([], lines=facts))


def _scores(held: HeldOut, ahead: int, level: float, loss: Loss | None) -> _Scores:
    held.fit.model.variants().single("backtest")
    figures = np.full((6, len(held.copies)), np.nan)
    for forecasts in held.forecasts(ahead):
        figures[:, forecasts.positions] = _by_row(forecasts, level, loss)
    start, stop, inside, score, *of_exact = figures
    copies = np.where(np.isnan(inside), 0, held.copies)
    if not (n := copies.sum()):
        raise InputError("No row can be predicted from the rest. Give more rows.")
    hits, is_exact = np.nansum(copies * inside), (copies > 0) & ~np.isnan(of_exact[0])
    if loss is not None and not is_exact.any():
        raise InputError("A loss is judged on exact values, but every predicted row is censored. Leave it out.")
    means = [float(copies[is_exact] @ each[is_exact] / copies[is_exact].sum()) for each in of_exact]
    losses = [None, None] if loss is None else means
    low, high = map(float, Beta(floats(hits + 0.5), floats(n - hits + 0.5)).interval(floats(0.95)))
    low, high = low if hits > 0 else 0.0, high if hits < n else 1.0
    found = {"predicted": int(n), "coverage": float(hits / n), "coverage_low": low, "coverage_high": high}
    costs = dict(zip(COSTS, [float(np.average(score[copies > 0], weights=copies[copies > 0])), *losses], strict=True))
    # A rank that is known only to lie in a range is spread evenly over it.
    spread = [np.nansum(copies * np.clip((p - start) / np.maximum(stop - start, 1e-12), 0, 1)) / n for p in STATED]
    verdict = "were too narrow" if high < level else "held"
    if low > level and not np.any(is_exact & (stop - start > 1e-6)):  # the limits of counts must hold more
        verdict = "held, and were wider than needed"
    return _Scores(found | costs, (start + stop) / 2, floats(spread), verdict)


def _by_row(forecasts: RowForecasts, level: float, loss: Loss | None) -> list[Array]:
    """The ends of each row's rank, whether it is inside, its interval score, and the realised and expected loss."""
    _, rows, law, entries = forecasts

    each = partial(each_row, entries=entries)
    limits = law.interval(floats(level))
    (low, high), (at_most, at_least) = map(each, limits), outer_tails(law.take(entries), rows)
    start, value = 1 - at_least, np.where(rows.low == rows.high, rows.low, np.nan)
    overlap = np.minimum(at_most, each(law.cdf(limits[1]))) - np.maximum(start, each(law.tails_before(limits[0])[0]))
    is_apart = (rows.high < low) | (rows.low > high)
    inside = np.where(np.isnan(value) & ~is_apart, np.clip(overlap / (at_most - start), 0, 1), ~is_apart) + 0 * at_most
    score = high - low + 2 / (1 - level) * np.maximum(np.fmax(low - rows.high, rows.low - high), 0)
    if loss is None:
        return [start, at_most, inside, score, 0 * value, 0 * value]
    best = loss.best(law)
    return [start, at_most, inside, score, loss.cost(each(best), value), each(loss.expected(law, best))]
