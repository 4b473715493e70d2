"""A decision worked out over a grid of costs, thresholds and priors, for the sliders of its report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from predecide.core.arrays import Array, floats, with_fields
from predecide.core.errors import InputError
from predecide.core.ranged import ranged
from predecide.core.ranges import Plausible, ends
from predecide.decisions.loss import Loss, lean
from predecide.decisions.losses import TwoSided
from predecide.decisions.stakes import IMPASSE, TIE
from predecide.distributions.distribution import Distribution
from predecide.distributions.law import Cut, Law
from predecide.models.fit import Fit
from predecide.models.priors.prior import Prior
from predecide.present import words
from predecide.present.sliders import Panel, Readout, Slider

COST_STEPS = (0.02, 0.1, 0.2, 0.5, 2, 5, 10, 50)
SIZE_STEPS = (0.25, 0.5, 2, 4)
SCORES = (-3, -2, -1, -0.5, 0, 0.5, 1, 2, 3)
PRIOR_LABELS = {
    "mean": "Prior mean",
    "n": "Observations that the prior is worth",
    "a": "Prior successes",
    "b": "Prior failures",
    "shape": "Prior events",
    "rate": "Prior exposure",
}


def decision_panel(distribution: Distribution, threshold: float, loss: Loss, actions: Sequence[str]) -> Panel:
    """The axes are the two costs, the threshold, and two settings of the prior if the model has one."""
    law, plain = distribution.laws.middle(), ranged(loss).middle()
    prices = (loss.over, loss.under) if isinstance(loss, TwoSided) else (1.0, 1.0)
    kind = "Cost" if isinstance(loss, TwoSided) else "Factor on the cost"
    costs = [
        _dial(f'{kind} of a wrong "{name}"', price, COST_STEPS) for name, price in zip(actions, prices, strict=True)
    ]
    limits, limit_slider = _slider("Threshold", threshold, _spread_over(law))
    prior_sliders, laws = _priors(distribution)

    def sides(law: Law) -> Array:
        cut = Cut(law, limits[:, None, None])
        return floats(np.broadcast_arrays(*plain.unit_sides(cut), cut.tails[1]))

    high, low, chance = _side_by_side([sides(each) for each in laws])
    above, below = costs[0][0][:, None, None, None, None] * high, costs[1][0][:, None, None, None] * low[None, None]
    leaning = lean(above, below)
    verdicts = np.select([leaning > TIE, leaning < -TIE, np.abs(leaning) <= TIE], [*actions, IMPASSE], "no answer")
    subject = distribution.subject.name
    texts = {
        "Better action": verdicts,
        f'Expected cost of "{actions[0]}"': _worded(above, words.number),
        f'Expected cost of "{actions[1]}"': _worded(below, words.number),
        f"Chance that {subject} is above the threshold": _worded(chance[None, None], words.percent),
    }
    sliders = [costs[0][1], costs[1][1], limit_slider, *prior_sliders]
    return Panel(sliders, [Readout(label, text.reshape(text.shape[: len(sliders)])) for label, text in texts.items()])


def _side_by_side(parts: Sequence[Array]) -> Array:
    """Join figures along the last slider."""
    rows = max(part.shape[-2] for part in parts)
    return np.concatenate([np.broadcast_to(part, (*part.shape[:-2], rows, part.shape[-1])) for part in parts], axis=-1)


def _worded(values: Array, style: Callable[[float], str]) -> NDArray[np.str_]:
    return np.array([style(value) for value in values.ravel().tolist()]).reshape(values.shape)


def _spread_over(law: Law, stretch: float = 1) -> Array:
    """Round values across the bulk of a law."""
    values = law.at_score(stretch * floats(SCORES))
    spread = 3 * float(law.rough_location_scale()[1])
    rounded = floats([float(words.number(value, spread).replace(",", "")) for value in values[np.isfinite(values)]])
    return floats(rounded[(rounded > law.support()[0]) & (rounded < law.support()[1])])


def _slider(label: str, stated: Plausible, others: Array) -> tuple[Array, Slider]:
    """Stops at the stated value, or at both ends and the middle of a stated range, and at `others`."""
    low, high = map(float, ends(stated))
    middle = low if low == high else float(f"{(low + high) / 2:.12g}")
    stops = np.unique([low, middle, high, *others])
    return stops, Slider(label, [words.stated(stop) for stop in stops], int(np.searchsorted(stops, middle)))


def _dial(label: str, stated: Plausible, factors: Sequence[float]) -> tuple[Array, Slider]:
    low, high = (float(end) for end in ends(stated))
    others = [float(f"{(low if factor < 1 else high or 1) * factor:.3g}") for factor in factors]
    return _slider(label, stated, floats(others))


def _priors(distribution: Distribution) -> tuple[list[Slider], list[Law]]:
    """Two sliders for the prior, and the laws over their stops, in blocks along the second."""
    fit, question, own = distribution.subject.basis, distribution.subject.question, distribution.laws.middle()
    if not isinstance(fit, Fit) or question is None or not hasattr(fit.model, "prior"):
        return [], [own]
    stated: Prior | None = fit.model.prior
    settings = stated.settings() if stated else {}
    first, second = (stated or Prior).pairs[0]
    if stated and (first not in settings or stated.is_certain):
        return [], [own]
    try:
        model: Any = fit.model if stated else replace(fit.model, prior=Prior(mean=0.5, n=1))  # type: ignore[call-arg]
    except InputError:
        return [], [own]

    if first == "mean":
        parameters = fit._populations.middle().parameters()
        centre = parameters["mean" if "mean" in parameters else "rate"]()
        means = _spread_over(centre, 1.5)[::2] if stated else _spread_over(centre, 1.5)
        rows, row_slider = _slider(PRIOR_LABELS[first], settings.get(first, means[len(means) // 2]), means)
    else:
        rows, row_slider = _dial(PRIOR_LABELS[first], settings[first], SIZE_STEPS)
    columns, slider = _dial(PRIOR_LABELS[second], settings.get(second, float(f"{fit.n / 2:.2g}")), SIZE_STEPS)
    model = model.variants().middle()
    grid = with_fields(model, prior=with_fields(model.prior, **{first: rows[:, None], second: columns}))
    law = question(fit._population_under(grid))
    if stated:
        return [row_slider, slider], [law]
    return [row_slider, Slider(slider.label, ["none (the default prior)", *slider.stops], 0)], [own, law]
