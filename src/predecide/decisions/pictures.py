"""The charts of a decision."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.core.ranged import ranged
from predecide.core.ranges import Figure, Range, ends
from predecide.decisions.losses import TwoSided
from predecide.distributions.distribution import Distribution
from predecide.distributions.law import Cut
from predecide.present import words
from predecide.present.charts import Line, Mark, Plane

CURVES = {  # for each way to state a prior: the setting along the chart and the one solved for, with their meanings
    "n": ("observations that the prior is worth", "mean", "prior mean"),
    "a": ("prior successes (a)", "b", "prior failures (b)"),
    "rate": ("prior exposure (rate)", "shape", "prior events (shape)"),
}


class CostRatio(NamedTuple):
    """The cost of one wrong action over that of the other. People think of the dearer one as the multiple."""

    dear: str
    cheap: str
    stated: Range
    break_even: Range

    @classmethod
    def of(cls, loss: TwoSided, actions: Sequence[str], break_even: Figure) -> "CostRatio":
        (least_over, most_over), (least_under, most_under) = ends(loss.over), ends(loss.under)
        low, high = map(floats, ends(break_even))
        above, below = actions
        if least_under * most_under >= least_over * most_over:
            return cls(below, above, Range(least_under / most_over, most_under / least_over), Range(low, high))
        return cls(above, below, Range(least_over / most_under, most_over / least_under), Range(1 / high, 1 / low))


def losses_by_cost_ratio(
    distribution: Distribution, threshold: Array, loss: TwoSided, actions: Sequence[str], break_even: Figure
) -> Plane:
    (dear, cheap, stated, break_even), plain = CostRatio.of(loss, actions, break_even), ranged(loss).middle()
    turning = np.clip(np.array(ends(break_even)), stated.low / 100, stated.high * 100)
    ratios = np.geomspace(min(stated.low, turning[0]) / 3, max(stated.high, turning[1]) * 3, 40)

    def costs(law: Any) -> list[Array]:
        sides = zip(actions, plain.unit_sides(Cut(law, threshold)), strict=True)
        return [side * (ratios if name == dear else np.ones_like(ratios)) for name, side in sides]

    lines = [Line(ratios, cost, f'"{name}"') for name, cost in zip(actions, distribution.figures(costs), strict=True)]
    marks = [Mark(f"your costs: {words.number(stated)}", x=stated)]
    if turning[0] == turning[1] == break_even.low:
        marks.append(Mark(f"break-even: {words.number(break_even)}", x=turning[0]))
    return Plane(
        f'The lower line is the better action (a wrong "{cheap}" priced at 1)',
        f'cost of a wrong "{dear}" ÷ cost of a wrong "{cheap}"',
        "expected cost",
        [*lines, *marks],
        x_scale="log",
        y_scale="log",
    )


def equilibrium_curves(distribution: Distribution, tie: Callable[..., Figure], actions: Sequence[str]) -> Plane | None:
    """The priors at which the actions tie, beside the box of plausible ones. None if there is no such box."""
    prior = getattr(getattr(distribution.subject.basis, "model", None), "prior", None)
    settings = prior.settings() if prior else {}
    along = next((name for name in CURVES if name in settings), None)
    if along is None or not distribution.laws.axes or not 0 < ends(settings[along])[1] < np.inf:
        return None
    x_label, solved, y_label = CURVES[along]
    low, high = ends(settings[along])
    x = np.linspace(max(low / 2, high / 20), high * 1.5, 15)
    try:
        zone = tie(solved, **{along: x})
        value = floats(ends(settings[solved])[1])
        turning = ends(tie("threshold", **{along: high, solved: value - np.array([(abs(value) or 1) / 100, 0])}))[0]
    except InputError:
        return None
    if not np.isfinite(np.array(ends(zone))).any():
        return None
    label = "gray zone: it depends on other ranges" if isinstance(zone, Range) else "the actions tie"
    layers = Line(x, zone, label, muted=True), Mark("your plausible priors", x=settings[along], y=settings[solved])
    over, under = actions if np.diff(turning)[0] >= 0 else actions[::-1]
    return Plane(f'Priors above the gray curve choose "{over}", and those below it "{under}"', x_label, y_label, layers)
