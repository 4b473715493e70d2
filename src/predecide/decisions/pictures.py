"""The charts of a decision."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from predecide.core.arrays import Array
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


def cost_ratio(loss: TwoSided) -> Range:
    """The stated under / over."""
    (least_over, most_over), (least_under, most_under) = ends(loss.over), ends(loss.under)
    return Range(least_under / most_over, most_under / least_over)


def losses_by_cost_ratio(
    distribution: Distribution, threshold: Array, loss: TwoSided, actions: Sequence[str], break_even: Figure
) -> Plane:
    stated, plain = cost_ratio(loss), ranged(loss).middle()
    turning = np.clip(np.array(ends(break_even)), stated.low / 100, stated.high * 100)
    ratios = np.geomspace(min(stated.low, turning[0]) / 3, max(stated.high, turning[1]) * 3, 40)

    def costs(law: Any) -> list[Array]:
        high, low = plain.unit_sides(Cut(law, threshold))
        return [high + 0 * ratios, low * ratios]

    above, below = actions
    lines = [Line(ratios, cost, f'"{name}"') for name, cost in zip(actions, distribution.figures(costs), strict=True)]
    marks = [Mark(f"your costs: {words.number(stated)}", x=stated)]
    if turning[0] == turning[1] == ends(break_even)[0]:
        marks.append(Mark(f"break-even: {words.number(break_even)}", x=turning[0]))
    return Plane(
        f'The lower line is the better action (a wrong "{above}" priced at 1)',
        f'cost of a wrong "{below}" ÷ cost of a wrong "{above}"',
        "expected cost",
        [*lines, *marks],
        x_scale="log",
        y_scale="log",
    )


def equilibrium_curves(distribution: Distribution, tie: Callable[..., Figure]) -> Plane | None:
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
    except InputError:
        return None
    if not np.isfinite(np.array(ends(zone))).any():
        return None
    label = "gray zone: it depends on other ranges" if isinstance(zone, Range) else "the actions tie"
    layers = Line(x, zone, label, muted=True), Mark("your plausible priors", x=settings[along], y=settings[solved])
    return Plane("The verdict is clear if your priors lie wholly on one side of the tie", x_label, y_label, layers)
