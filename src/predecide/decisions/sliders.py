"""A decision worked out over a grid of costs, thresholds and priors, for the sliders of its report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from predecide.core.arrays import Array, floats, with_fields
from predecide.core.errors import InputError
from predecide.core.ranged import ranged
from predecide.core.ranges import Plausible, ends
from predecide.decisions.loss import Loss
from predecide.decisions.losses import TwoSided
from predecide.distributions.distribution import Distribution
from predecide.distributions.law import Cut, Law
from predecide.models.fit import Fit
from predecide.models.priors.prior import Prior
from predecide.present import words
from predecide.present.sliders import Panel, Slider

COST_REACH = 50  # a cost's slider goes this many times beyond what was stated, and farther to pass the break-even
ROUND_COSTS = np.r_[100:200:2, 200:500:5, 500:1000:10]  # in each power of ten, at most 2.5% apart
SIZE_STEPS = (0.25, 0.35, 0.5, 0.7, 1.5, 2, 3, 4)
FEW_SIZE_STEPS = (0.25, 0.5, 2, 4)  # for a law whose every figure is an integral
PRIOR_LABELS = {
    "mean": "Prior mean",
    "n": "Observations that the prior is worth",
    "a": "Prior successes",
    "b": "Prior failures",
    "shape": "Prior events",
    "rate": "Prior exposure",
}


def decision_panel(distribution: Distribution, threshold: float, loss: Loss, actions: Sequence[str]) -> Panel:
    """The sliders are the two costs, the threshold, and two settings of the prior if the model has one."""
    law, plain = distribution.laws.middle(), ranged(loss).middle()
    prior_sliders, laws = _priors(distribution, SIZE_STEPS if law.has_closed_moments else FEW_SIZE_STEPS)
    is_cheap = law.has_closed_moments or not (prior_sliders or law.whole)
    limit = _slider("Threshold", threshold, _spread_over(law, np.linspace(-3, 3, 37 if is_cheap else 13)))
    settings = [limit, *prior_sliders]

    def sides(law: Law) -> Array:
        cut = Cut(law, limit.values[:, None, None])
        return floats(np.broadcast_arrays(*plain.unit_sides(cut), cut.tails[1]))

    figures = _side_by_side([sides(each) for each in laws])
    figures = figures if prior_sliders else figures[..., 0, 0]
    high, low, _ = (figure[tuple(slider.start for slider in settings)] for figure in figures)
    over, under = (loss.over, loss.under) if isinstance(loss, TwoSided) else (1.0, 1.0)
    (least_over, most_over), (least_under, most_under) = (map(float, ends(price)) for price in (over, under))
    kind = "cost of" if isinstance(loss, TwoSided) else "factor on the cost of"
    labels = [words.sentence(f'{kind} a wrong "{name}"') for name in actions]
    prices = [
        _price(labels[0], over, _middle(under) * low / high),
        _price(labels[1], under, _middle(over) * high / low),
    ]
    event = f"{distribution.subject.name} is above the threshold"
    stated = least_under / most_over, most_under / least_over
    return Panel(actions, prices, settings, figures[:2], event, figures[2], stated, f"the {kind}")


def _side_by_side(parts: Sequence[Array]) -> Array:
    """Join figures along the last slider."""
    rows = max(part.shape[-2] for part in parts)
    return np.concatenate([np.broadcast_to(part, (*part.shape[:-2], rows, part.shape[-1])) for part in parts], axis=-1)


def _spread_over(law: Law, scores: Array) -> Array:
    """Round values near these normal scores of a law."""
    values = law.at_score(scores)
    spread = 3 * float(law.rough_location_scale()[1])
    rounded = floats([words.rounded(value, spread) for value in values[np.isfinite(values)]])
    return floats(rounded[(rounded > law.support()[0]) & (rounded < law.support()[1])])


def _middle(stated: Plausible) -> float:
    low, high = map(float, ends(stated))
    return low if low == high else float(f"{(low + high) / 2:.12g}")


def _slider(label: str, stated: Plausible, others: Array) -> Slider:
    """Stops at the stated value, or at both ends and the middle of a stated range, and at `others`."""
    stops = np.unique([*map(float, ends(stated)), _middle(stated), *others])
    return Slider(label, stops, int(np.searchsorted(stops, _middle(stated))))


def _price(label: str, stated: Plausible, break_even: float) -> Slider:
    low, high = map(float, ends(stated))
    turn = np.clip(break_even, low / 1e4, high * 1e4) if break_even > 0 else low
    low, high = min(low / COST_REACH, turn / 3), max(high * COST_REACH, turn * 3)
    powers = range(int(np.floor(np.log10(low))), int(np.log10(high)) + 1)
    costs = floats([float(f"{digits}e{power - 2}") for power in powers for digits in ROUND_COSTS])
    return _slider(label, stated, costs[(costs >= low) & (costs <= high)])


def _size(label: str, stated: Plausible, steps: Sequence[float]) -> Slider:
    low, high = map(float, ends(stated))
    others = [float(f"{(low if factor < 1 else high or 1) * factor:.3g}") for factor in steps]
    return _slider(label, stated, floats(others))


def _priors(distribution: Distribution, steps: Sequence[float]) -> tuple[list[Slider], list[Law]]:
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
        means = _spread_over(centre, np.linspace(-4.5, 4.5, 3 * len(steps) // 2 + 1))
        rows = _slider(PRIOR_LABELS[first], settings.get(first, means[len(means) // 2]), means)
    else:
        rows = _size(PRIOR_LABELS[first], settings[first], steps)
    columns = _size(PRIOR_LABELS[second], settings.get(second, float(f"{fit.n / 2:.2g}")), steps)
    model = model.variants().middle()
    grid = with_fields(model, prior=with_fields(model.prior, **{first: rows.values[:, None], second: columns.values}))
    law = question(fit._population_under(grid))
    if stated:
        return [rows, columns], [law]
    return [rows, replace(columns, start=0, unused="none (the default prior)")], [own, law]
