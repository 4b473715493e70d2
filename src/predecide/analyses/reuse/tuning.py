"""The setting at which any predictor does best on values left out."""

import itertools
import math
import reprlib
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from predecide.analyses.reuse.values import ONE_AT_A_TIME, read_values, reused, rows_given
from predecide.core import checks
from predecide.core.arrays import Array, Index, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.decisions.loss import Loss
from predecide.decisions.losses import Quadratic
from predecide.decisions.stakes import one_loss
from predecide.present import words
from predecide.present.charts import Chart, Line, Mark, Plane, Ranked
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

Predictor: TypeAlias = Callable[[Any, Array, Any, Any], Any]

MOST_SETTINGS = 100_000
MOST_SUBSETS = 10_000
MOST_COPIED = 10**11  # values handed to the predictor, in all calls together
MOST_HELD = 10**8  # values left out, in all subsets together
SCAN_NODES = 21


@dataclass(frozen=True, eq=False)
class Trial:
    """A predictor, its data, and the rows to leave out: one subset in each row of `subsets`."""

    predictor: Predictor
    y: Array
    x: NDArray[Any] | None
    subsets: Index
    loss: Loss

    def discrepancy(self, setting: Any) -> float:
        predictions = np.stack([self._predicted(setting, out) for out in self.subsets])
        found = float(np.mean(self.loss(predictions, self.y[self.subsets])))
        if math.isnan(found):
            raise InputError(f"The loss is not a number at the setting {setting!r}. A ratio needs positive values.")
        return found

    def _predicted(self, setting: Any, out: Index) -> Array:
        x_kept, x_out = (None, None) if self.x is None else (np.delete(self.x, out, axis=0), self.x[out])
        given = self.predictor(setting, np.delete(self.y, out), x_kept, x_out)
        found = checks.finite(f"What predictor returns at the setting {reprlib.repr(setting)}", given).ravel()
        if len(found) not in (1, len(out)):
            raise InputError(
                f"predictor must return one number, or one for each of the {len(out)} rows left out, "
                f"but it returned {len(found)}."
            )
        return np.broadcast_to(found, len(out))


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Result):
    """The best setting of a predictor.

    Attributes:
        setting: The candidate, or the number within the bounds, that did best.
        discrepancy: Its mean loss on left-out values.
        discrepancies: That of each candidate, in their order; None with bounds.
    """

    setting: Any
    discrepancy: float
    discrepancies: Array | None
    tried: list[Any] = field(metadata=NOT_EXPORTED)  # the candidates, or the nodes of the scan
    scores: Array = field(metadata=NOT_EXPORTED)
    trial: Trial = field(metadata=NOT_EXPORTED)

    def predict(self, x: Any = None) -> Any:
        """What the predictor says at the best setting, from all the data.

        Returns:
            Whatever the predictor returns.
        """
        trial = self.trial
        if (x is None) != (trial.x is None):
            raise InputError("predict takes x if, and only if, tune was given x.")
        x_all, x_new = (None, None) if trial.x is None else (trial.x.copy(), np.asarray(x))
        return trial.predictor(self.setting, trial.y.copy(), x_all, x_new)

    def columns(self) -> dict[str, Any]:
        """A row for each candidate, or one for the best setting within the bounds."""
        if self.discrepancies is None:
            return {"setting": np.array([self.setting]), "discrepancy": np.array([self.discrepancy])}
        return {"setting": np.fromiter(self.tried, dtype=object), "discrepancy": self.discrepancies}

    def report(self) -> Report:
        bounded = self.discrepancies is None
        setting = words.number(self.setting, self.tried[-1] - self.tried[0]) if bounded else str(self.setting)
        answer = [
            f"The best setting is {setting}: its mean loss on left-out values is {words.number(self.discrepancy)}."
        ]
        if bounded and self.setting in (self.tried[0], self.tried[-1]):
            answer.append("It is at an end of the bounds, so a better one may lie outside them.")
        table = Table({"setting": Cells(list(map(str, self.tried))), "mean loss": Cells(self.scores)})
        return Report(answer, [] if bounded else [table], basis=self.basis)

    def chart(self) -> Chart:
        title, loss = "How well each setting predicts left-out values", "mean loss"
        if self.discrepancies is not None:
            return Ranked(title, loss, list(map(str, self.tried)), self.scores)
        layers = Line(self.tried, self.scores), Mark("best", self.setting, self.discrepancy)
        return Plane(title, "setting", loss, layers)


@ignore_float_errors
def tune(
    predictor: Predictor,
    y: Any,
    x: Any = None,
    *,
    candidates: Iterable[Any] | None = None,
    bounds: tuple[float, float] | None = None,
    loss: Loss | None = None,
    omit: int = 1,
    rng: object = None,
) -> Tuning:
    """Find the setting at which a predictor best predicts values that it was not shown.

    This is cross-validatory choice (Geisser, sections 2.4.3 and 2.4.4).

    Args:
        predictor: `predictor(setting, y_kept, x_kept, x_out)` returns a prediction for each row left out, or one
            number for all. It is given arrays; without `x` the last two are None.
        y: The values. Rows with a blank here or in `x` are left out and counted.
        x: Whatever else the predictor needs, with a row for each value.
        candidates: The settings to try. The first wins a tie.
        bounds: In place of `candidates`, the least and greatest value of a setting that is one number.
        loss: By default squared error.
        omit: How many rows are left out at a time. Every such subset is used, or a sample of 10,000 of them.
        rng: A seed or a generator for that sample. The default is a fixed seed.

    Returns:
        A `Tuning`, with the `setting` and its `discrepancy`.

    Examples:
        >>> def polynomial(degree, y, x, x_out):
        ...     return np.polyval(np.polyfit(x, y, degree), x_out)
        >>> pre.reuse.tune(polynomial, [1.1, 1.9, 3.2, 3.9, 5.1, 5.9], range(6), candidates=[0, 1, 3]).setting
        1
    """
    if not callable(predictor):
        raise InputError("predictor must be a function of (setting, y_kept, x_kept, x_out).")
    tried = _settings(candidates, bounds)
    loss = one_loss("tune", Quadratic() if loss is None else loss)
    rows = read_values("y", y, None, least=2)
    values, extra = _complete(rows["y"], x, rows.positions, rows_given(rows))
    subsets, omitted = _subsets(len(values), omit, len(tried), checks.generator(rng))
    trial = Trial(predictor, values, extra, subsets, loss)
    scores = floats([trial.discrepancy(setting) for setting in tried])
    best = int(scores.argmin())
    setting, least = (tried[best], float(scores[best])) if bounds is None else _refined(trial, tried, scores)
    basis = reused(rows, omitted, len(values))
    return Tuning(setting, least, scores if bounds is None else None, tried, scores, trial, basis=basis)


def _settings(candidates: Any, bounds: Any) -> list[Any]:
    if (candidates is None) == (bounds is None):
        raise InputError("Give exactly one of candidates, a list of settings, and bounds, a pair (low, high).")
    if bounds is None:
        if isinstance(candidates, Set):
            raise InputError("candidates must be a list, since the first wins a tie, but it is a set.")
        return checks.few("candidates", candidates, MOST_SETTINGS, "settings")
    ends = checks.finite("bounds", bounds)
    if ends.shape != (2,) or ends[0] >= ends[1]:
        raise InputError(f"bounds must be a pair (low, high) with low below high, but it is {reprlib.repr(bounds)}.")
    return list(map(float, np.linspace(ends[0], ends[1], SCAN_NODES)))


def _complete(y: Array, x: Any, positions: Index, given: int) -> tuple[Array, NDArray[Any] | None]:
    """The rows that have no blank in x either."""
    if x is None:
        return y.copy(), None
    try:
        array = np.asarray(x)
    except ValueError:
        raise InputError("x must be a column or a table, but its rows have unequal lengths.") from None
    if array.shape[:1] != (given,):
        raise InputError(f"x must have a row for each of the {given:,} values of y, but its shape is {array.shape}.")
    array = array[positions]
    blank = (array != array) | (np.equal(array, np.array(None)) if array.dtype.kind == "O" else False)
    complete = ~blank.reshape(len(array), -1).any(axis=1)
    return y[complete], array[complete]


def _subsets(size: int, omit: object, settings: int, rng: np.random.Generator) -> tuple[Index, str]:
    """The rows to leave out, and how they were chosen."""
    out = int(checks.positive_count.one("omit", omit))
    if out >= size:
        raise InputError(f"omit must leave some of the {size:,} complete rows to predict from, but it is {out:,}.")
    count = min(math.comb(size, min(out, size - out, 20)), MOST_SUBSETS + 1)  # C(40, 20) is already far too many
    if count * size * settings > MOST_COPIED or count * out > MOST_HELD:
        raise InputError(f"Trying {settings:,} settings on {size:,} rows is too much work. Use fewer, or a lower omit.")
    if count <= MOST_SUBSETS:
        every = np.array(list(itertools.combinations(range(size), out)))
        return every, ONE_AT_A_TIME if out == 1 else f"every set of {out:,} values left out in turn"
    if out == 1:
        sample = rng.choice(size, (MOST_SUBSETS, 1), replace=False)
    else:
        sample = np.sort([rng.choice(size, out, replace=False) for _ in range(MOST_SUBSETS)])
    return sample, f"{MOST_SUBSETS:,} random sets of {words.counted(out, 'value')} left out in turn"


def _refined(trial: Trial, nodes: list[float], scores: Array) -> tuple[float, float]:
    """The minimum beside the best node of the scan, and the loss there."""
    from scipy.optimize import minimize_scalar

    best = int(scores.argmin())
    low, high = nodes[max(best - 1, 0)], nodes[min(best + 1, len(nodes) - 1)]
    found = minimize_scalar(
        lambda share: trial.discrepancy(float(low + share * (high - low))),
        bounds=(0, 1),
        method="bounded",
        options={"xatol": 1e-7},
    )
    if found.fun < scores[best]:
        return float(low + found.x * (high - low)), float(found.fun)
    return nodes[best], float(scores[best])
