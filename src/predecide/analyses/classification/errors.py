"""How often future units will be put in the wrong class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from predecide.analyses.classification.classes import Classes
from predecide.analyses.simulation import share_error
from predecide.core.arrays import Array, Pair, floats
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.distributions.families.continuous import StudentT
from predecide.numerics.special import beta_tails
from predecide.numerics.threads import blocks
from predecide.present import words
from predecide.present.charts import Chart, Mark, Ranked
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

MOST_NUMBERS = 10**10
BLOCK = 2**15


@dataclass(frozen=True, eq=False, repr=False)
class ErrorRates(Result):
    """`confusion[true][assigned]` has rows that sum to 1. `error` and `expected_loss` weight them by the shares."""

    confusion: Array
    error: float
    expected_loss: float
    standard_error: float
    classes: NDArray[Any]

    def _assigned(self) -> dict[str, Array]:
        return {f"put in {label}": shares for label, shares in zip(self.classes, self.confusion.T, strict=True)}

    def columns(self) -> dict[str, Any]:
        return {"class": self.classes.tolist(), **self._assigned()}

    def report(self) -> Report:
        answer = [f"About {words.percent(self.error)} of future units will be put in the wrong class."]
        if self.expected_loss != self.error:
            answer.append(f"That costs {words.number(self.expected_loss)} a unit on average.")
        cells = {heading: Cells(shares, words.percent) for heading, shares in self._assigned().items()}
        notes = [f"Simulated: each share has a standard error of at most {words.percent(self.standard_error)}."]
        table = Table(cells, Groups(("true class",), self.classes.tolist()))
        return Report(answer, [table], notes * bool(self.standard_error), basis=self.basis)

    def chart(self) -> Chart:
        missed, overall = 1 - np.diag(self.confusion), [Mark("all units", x=self.error)]
        title, axis = "How often each class is mistaken", "share of future units put in another class"
        return Ranked(title, axis, self.classes.tolist(), missed, marks=overall, x_scale="percent")


def error_rates(classes: Classes, draws: int, rng: np.random.Generator) -> ErrorRates:
    wrong = 1 - np.eye(len(classes.laws))
    loss = wrong if classes.loss is None else classes.loss
    stakes = classes.shares * (loss.sum(axis=1) - 2 * np.diag(loss))
    if classes.pooled and len(stakes) == 2 and stakes.min() > 0 and np.ptp(classes.means, axis=0).any():
        confusion, standard_error = _two_pooled(classes, stakes), 0.0
    else:
        confusion = _simulated(classes, draws, rng)
        standard_error = float(share_error(confusion, draws).max())
    error, expected_loss = (float(classes.shares @ np.sum(confusion * costs, axis=1)) for costs in (wrong, loss))
    return ErrorRates(confusion, error, expected_loss, standard_error, classes.labels, basis=classes)


def _simulated(classes: Classes, draws: int, rng: np.random.Generator) -> Array:
    k, width = classes.means.shape
    if draws * k * (k + width) > MOST_NUMBERS:
        raise InputError(f"draws is too large for {k} classes. Ask for at most {MOST_NUMBERS // (k * (k + width)):,}.")
    hits = np.zeros((k, k))
    for row, law in zip(hits, classes.laws, strict=True):
        for block in blocks(draws, BLOCK):
            units = law.draws(rng, (len(range(draws)[block]),))
            row += np.bincount(classes.assigned(classes.probabilities(units)), minlength=k)
    return hits / draws


def _two_pooled(classes: Classes, stakes: Array) -> Array:
    """Once the scatter is whitened, one class gets the inside of a sphere centred on the line through both means."""
    law, spreads = classes.laws[0], 1 + 1 / classes.sizes
    df, width = floats(law.df), len(law.columns)
    steepness = -(2 * np.log(stakes) + df * np.log(spreads)) / (df + width)
    inner, outer = (0, 1) if steepness[0] >= steepness[1] else (1, 0)
    bend = np.expm1(steepness[inner] - steepness[outer])
    apart = np.linalg.norm((classes.means[0] - classes.means[1]) @ law.whitener)

    # With u along that line from the inner mean and ρ across it: bend·(u² + ρ²) + 2·apart·u + constant ≤ 0.
    constant = bend * spreads[inner] + (spreads[inner] - spreads[outer]) - apart**2
    reach = apart + np.sqrt(apart**2 - bend * constant)
    low, high = (floats(0), floats(0)) if np.isnan(reach) else (floats(-reach / bend), floats(-constant / reach))

    def in_and_out(place: int) -> Pair:
        centre = floats(0 if place == inner else apart)
        along = StudentT(df, centre, np.sqrt(spreads[place] / df))
        inside, outside = along.inside(low, high)
        if width == 1 or bend == 0 or low == high:
            return inside, outside

        def across(u: Array) -> Pair:
            room = np.maximum((u - low) * (high - u), 0) / (spreads[place] + (u - centre) ** 2)
            return beta_tails((width - 1) / 2, (df + 1) / 2, 1 / (1 + 1 / room), 1 / (1 + room))

        within, beyond = (
            along.expect(lambda u: across(u)[0], low, high),
            along.expect(lambda u: across(u)[1], low, high),
        )
        return within, outside + beyond

    confusion = floats([in_and_out(0), in_and_out(1)])[:, [inner, outer]]
    return floats(confusion / confusion.sum(axis=1, keepdims=True))
