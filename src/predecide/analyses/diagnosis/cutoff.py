"""Where to cut a continuous marker."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from predecide.analyses.diagnosis.classes import Marker, MarkerClasses, comparison, marker_from
from predecide.analyses.diagnosis.inputs import FLAT, StatedRate, one_prevalence
from predecide.analyses.diagnosis.prevalences import prevalences, worst_loss
from predecide.analyses.diagnosis.threshold import Threshold
from predecide.analyses.stated import Stated
from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats, ignore_float_errors, leading, unwrapped
from predecide.core.choices import Direction
from predecide.core.ranged import Ranged, ranged
from predecide.core.ranges import Figure, Range, ends
from predecide.decisions.loss import Loss
from predecide.decisions.losses import TwoSided
from predecide.decisions.stakes import IMPASSE, checked_loss, require_suited
from predecide.distributions.curves import window
from predecide.distributions.families.atoms import RawValues
from predecide.distributions.law import Law
from predecide.numerics.box import Figures, as_figure, extremes, extremes_by_point, figures_over
from predecide.present import words
from predecide.present.charts import Chart, Line, Mark, Plane
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Basis, Report
from predecide.present.result import Result

FOLDS = 10
MOST_HELD_OUT = 2_000  # values in the smaller class. With more, choosing a cut-off gains little by chance


class HeldOut(NamedTuple):
    expected_loss: float
    sensitivity: float
    specificity: float


@dataclass(frozen=True, eq=False, repr=False)
class Cutoff(Result):
    """The cut-off that costs least.

    Attributes:
        value: Units strictly beyond it are called positive. It is infinite if the marker does not help. Under ranges
            it is the gray zone.
        direction: "above" or "below": the side on which units are called positive.
        rule: The same in words, with the sign of the comparison.
        expected_loss: For one unit.
        sensitivity: The share of positive units that are called positive.
        specificity: The share of negative units that are called negative.
    """

    value: Figure
    direction: Direction
    expected_loss: Figure
    sensitivity: Figure
    specificity: Figure
    choices: Ranged[Threshold] = field(metadata=NOT_EXPORTED)
    prevalence: Ranged[Law] = field(metadata=NOT_EXPORTED)
    loss: Loss = field(metadata=NOT_EXPORTED)

    @property
    def _above(self) -> bool:
        return self.direction == "above"

    @property
    @ignore_float_errors
    def rule(self) -> str:
        """Which units are called positive, as in "positive if marker > 1.41"."""
        low, high = map(float, ends(self.value))
        if low == high and np.isinf(low):
            return "all negative" if (low > 0) == self._above else "all positive"
        sure, cleared = (high, low) if self._above else (low, high)
        calls = [("positive", ">" if self._above else "<", sure), ("negative", "<=" if self._above else ">=", cleared)]
        classes = self.choices.middle().classes
        said = [
            f"{call} if {comparison(self.basis.variable, sign, limit, classes)}"
            if np.isfinite(limit)
            else f"never surely {call}"
            for call, sign, limit in calls
        ]
        return said[0] if low == high else "; ".join(said)

    @cached_property
    @ignore_float_errors
    def held_out(self) -> HeldOut | None:
        """The cost, sensitivity and specificity to expect on new units, by tenfold cross-validation.

        None unless both classes are raw values, the smaller has 2 to 2,000, and there is a cut-off and no range.
        """
        choice, share = self.choices.middle(), float(self.prevalence.middle().mean())
        samples = [law.values for law in (choice.classes.lower, choice.classes.upper) if isinstance(law, RawValues)]
        if len(samples) < 2 or isinstance(self.value, Range) or np.isinf(self.value):
            return None
        if not 2 <= (fewest := min(map(len, samples))) <= MOST_HELD_OUT:
            return None
        folds, rng = min(FOLDS, fewest), checks.generator(None)
        shuffled, found = [rng.permutation(values)[: 5 * MOST_HELD_OUT] for values in samples], []
        for part in (slice(first, None, folds) for first in range(folds)):
            seen = MarkerClasses(*(RawValues.of(np.delete(values, part)) for values in shuffled))
            unseen = MarkerClasses(*(RawValues.of(values[part]) for values in shuffled))
            at, judge = (
                Threshold(seen, choice.loss, self._above).best(share),
                Threshold(unseen, choice.loss, self._above),
            )
            found.append([judge.expected(at, share), *judge.accuracy(at)])
        return HeldOut(*np.mean(found, axis=0).tolist())

    def figures(self) -> dict[str, Any]:
        return {"rule": self.rule, **super().figures()}

    @ignore_float_errors
    def loss_at(self, t: ArrayLike) -> Figure:
        """The expected loss of any cut-off, or of an array of them.

        Returns:
            A `Figure` in the shape of `t`.
        """
        at = checks.number("t", t)
        box = self.choices.join(self.prevalence)
        return figures_over(box, lambda stake: [stake[0].expected(at, stake[1].mean())])[0]

    def classify(self, values: ArrayLike) -> Any:
        """Call each value "negative" or "positive", or in the gray zone "impasse".

        Returns:
            A word for each value.
        """
        markers, (low, high) = checks.number("values", values), ends(self.value)
        calls = [markers > high, markers <= low] if self._above else [markers < low, markers >= high]
        return unwrapped(np.select(calls, ["positive", "negative"], IMPASSE))

    def report(self) -> Report:
        low, high = ends(self.value)
        answer = [f"Cut-off: {self.rule}."]
        if low < high:
            answer.append(
                "Between the two is a gray zone: there the call depends on where in your ranges the truth lies."
            )
        elif np.isinf(low):
            call = "negative" if (low > 0) == self._above else "positive"
            answer = [no_help(self.basis, f"call every unit {call}")]
        exact = self.choices.middle().classes.only_atoms or np.isinf(np.array([low, high])).any()
        style = words.share if exact else words.percent
        answer.append(
            f"That finds {style(self.sensitivity)} of positives (sensitivity) and clears "
            f"{style(self.specificity)} of negatives (specificity)."
        )
        answer.append(f"Its expected cost is {words.number(self.expected_loss)} a unit.")
        if held := self.held_out:
            answer.append(
                f"Those figures are from the values that chose the cut-off. On values held out in turn, it finds "
                f"{words.share(held.sensitivity)}, clears {words.share(held.specificity)} and costs "
                f"{words.number(held.expected_loss)}."
            )
        notes = [
            f"A false {call} costs {self.loss.in_words(over=over, gap='from the cut-off')}."
            for call, over in (("positive", True), ("negative", False))
        ]
        return Report(answer, notes=notes, basis=self.basis)

    def chart(self) -> Chart:
        return self.charts()[0]

    @ignore_float_errors
    def charts(self) -> list[Chart]:
        reach = [float(end) for end in ends(self.value)]
        spans = [
            window(self.choices.map(lambda choice: choice.classes.lower), reach),
            window(self.choices.map(lambda choice: choice.classes.upper), reach),
        ]
        at = np.linspace(np.min(spans), np.max(spans), 201)
        losses = self.loss_at(at)
        # A loss that grows with the distance would flatten the part that matters.
        shown = ends(losses)[0] <= max(8 * ends(self.expected_loss)[1], np.quantile(ends(losses)[0], 0.4))
        low, high = (np.where(shown, end, np.nan) for end in ends(losses))
        costs, marks = Line(at, Range(low, high) if isinstance(losses, Range) else low), []
        if np.isfinite(reach).any():
            zone = np.clip(reach, min(at[0], reach[1]), max(at[-1], reach[0]))
            marks.append(Mark(self.rule, x=Range(*zone) if zone[0] < zone[1] else zone[0]))
        label = f"cut-off on {self.basis.variable or 'the marker'} (positive {self.direction} it)"
        found, cleared = figures_over(self.choices, lambda choice: list(choice.accuracy(at)))
        shares = [Line(at, found, "positives found"), Line(at, cleared, "negatives cleared")]
        return [
            Plane("What each cut-off costs", label, "expected cost a unit", [costs, *marks]),
            Plane("What each cut-off gets right", label, "share of the class", [*shares, *marks], y_scale="percent"),
        ]


def no_help(basis: Basis, advice: str) -> str:
    name = f'"{basis.variable}"' if basis.variable else "The marker"
    return f"{name} does not help at these costs and this prevalence: {advice}."


@ignore_float_errors
def cutoff(
    negative: object, positive: object, *, prevalence: object, loss: Loss = FLAT, direction: Direction | None = None
) -> Cutoff:
    """Find the cut-off on a marker that has the least expected loss.

    The size of an error is the marker's distance from the cut-off. The minimum is global; if it is flat, its middle is
    taken, so on raw values a `Constant` loss cuts half-way between two of them. The method is that of Longford,
    sections 6.1 to 6.3.

    Args:
        negative: The marker in units without the condition: a distribution, a fit or raw values.
        positive: The same for units with it.
        prevalence: The share of units that are positive where the cut-off will be used: a number, a range or a
            `Binomial` fit. It is never guessed from the sizes of the samples.
        loss: `over` prices a false positive and `under` a false negative.
        direction: Whether units "above" or "below" the cut-off are called positive. By default, the side on
            which the positive class mostly lies.

    Returns:
        A `Cutoff`, with its `value`, `sensitivity` and `specificity`.

    Examples:
        >>> from scipy import stats
        >>> pre.cutoff(stats.norm(0, 1), stats.norm(2, 1), prevalence=0.1, loss=losses.Constant(under=4)).rule
        'positive if marker > 1.41'
    """
    loss, rate = checked_loss(loss), one_prevalence(prevalence)
    markers = {"negative": marker_from("negative", negative), "positive": marker_from("positive", positive)}
    for marker in markers.values():
        require_suited(marker.distribution, loss)
    direction = _usual_side(markers) if direction is None else checks.word("direction", direction, Direction)
    above = direction == "above"
    lower, upper = (marker.distribution.laws.unordered() for marker in list(markers.values())[:: 1 if above else -1])
    prices = ranged(loss) if isinstance(loss, TwoSided) else ranged(loss).unordered()
    classes = lower.join(upper).map(lambda laws: MarkerClasses(*laws))
    choices = classes.join(prices).map(lambda pair: Threshold(*pair, above))
    shares = prevalences(rate.laws)

    def at_ends(choice: Threshold) -> list[Array]:
        values = np.stack([choice.best(share) for share in shares])
        cost = choice.expected(values, leading(shares, values.shape[1:]))
        found = floats(np.broadcast_arrays(values, cost, *choice.accuracy(values)))
        return [*found.min(axis=1), *found.max(axis=1)]

    def worst(choice: Threshold) -> list[Array]:
        return [worst_loss(lambda share: choice.errors(choice.best(share)), *shares)]

    found = _over(choices, at_ends)
    spans = [(least[0], most[1]) for least, most in zip(found[:4], found[4:], strict=True)]
    if len(shares) > 1:
        spans[1] = spans[1][0], _over(choices.dearest(), worst)[0][1]
    value, cost, sensitivity, specificity = (
        as_figure(span, True, is_range=bool(choices.axes or rate.laws.axes)) for span in spans
    )
    basis = marker_basis(markers, rate)
    return Cutoff(value, direction, cost, sensitivity, specificity, choices, rate.laws, loss, basis=basis)


def _usual_side(markers: dict[str, Marker]) -> Direction:
    """Below, if a positive unit is more often under a negative one than over it."""
    negative, positive = (marker.distribution.laws.middle() for marker in markers.values())
    values = negative.ppf((np.arange(200) + 0.5) / 200)
    return "below" if positive.tails_before(values)[0].mean() > positive.sf(values).mean() + 1e-9 else "above"


def _over(choices: Ranged[Threshold], figures: Figures[Threshold]) -> list[Pair]:
    if choices.axes and choices.middle().is_convex:
        found = extremes(choices, figures)
        if not np.isnan(found).any():
            return found
    return extremes_by_point(choices, figures)


def marker_basis(markers: dict[str, Marker], prevalence: StatedRate) -> Basis:
    lines = {words.sentence(name): marker.source for name, marker in markers.items()}
    parts = [marker.distribution.subject.basis for marker in markers.values()]
    columns = {marker.column for marker in markers.values()} - {None}
    column = columns.pop() if len(columns) == 1 else None  # two names are those of the classes
    return Stated([*parts, prevalence.basis], lines=lines | {"Prevalence": prevalence.source}, column=column)
