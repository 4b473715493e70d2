"""The priors, and the threshold, at which two actions tie."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask, floats, shape_of, with_fields
from predecide.core.choices import Solvable
from predecide.core.errors import InputError, listed
from predecide.core.ranged import Ranged, fixed, ranged
from predecide.core.ranges import Figure, Plausible, Range, ends
from predecide.decisions.loss import Loss, lean
from predecide.distributions.distribution import Distribution
from predecide.distributions.law import Cut, Law
from predecide.models.fit import Fit
from predecide.models.model import Model, Span
from predecide.models.priors.prior import BetaPrior, GammaPrior, Prior
from predecide.numerics.box import figures_over
from predecide.numerics.roots import solve_rising

Whole: TypeAlias = Callable[[Model[Any]], Model[Any]]

ARMS = ("first", "second")
PLACEHOLDER = 0.5  # a value that every setting of every prior allows
PRIOR_WEIGHT = checks.Rule("above 0, or the prior mean has no effect", lambda n: n > 0)


def equilibrium(
    distribution: Distribution,
    threshold: Array,
    loss: Loss,
    usable: Mask | bool,
    solve_for: Solvable,
    at: Mapping[str, Any],
) -> Figure:
    if str(solve_for) == "n":
        raise InputError('Two prior sizes can give a tie, so solve_for cannot be "n". Solve for "mean" at several n.')
    if checks.word("solve_for", solve_for, Solvable) in at:
        raise InputError(f"{solve_for} is what is being solved for, so it cannot be set too.")
    if solve_for == "threshold" and not at:
        return _tying_threshold(distribution.laws, loss, usable)

    fit, question = distribution.subject.basis, distribution.subject.question
    if not isinstance(fit, Fit) or question is None or not hasattr(fit.model, "prior"):
        raise InputError(
            'Only "threshold" can be solved for here: the others need a quantity that a fit\'s prior shifts up or down.'
        )
    settings = dict(at) | ({} if solve_for == "threshold" else {solve_for: PLACEHOLDER})
    owner, wholes = _prior_owner(fit, settings.pop("arm", None))
    models = _with_prior(owner, settings).variants().join(wholes)

    def law_under(model: Model[Any], whole: Whole) -> Law:
        return question(fit._population_under(whole(model)))

    if solve_for == "threshold":
        return _tying_threshold(models.map(lambda pair: law_under(*pair)), loss, usable)

    def tie(stake: tuple[tuple[Any, Whole], Loss]) -> list[Array]:
        (model, whole), settled_loss = stake
        span = model.prior_span(solve_for, owner._summary)
        if span.turns and owner is not fit:
            raise InputError("With the sds unknown, two prior means of one arm can give a tie. Use pooled=True.")

        def law_at(x: Array) -> Law:
            return law_under(with_fields(model, prior=with_fields(model.prior, **{solve_for: x})), whole)

        return [_tying_setting(law_at, span, threshold, settled_loss)]

    return figures_over(models.join(ranged(loss)), tie, usable)[0]


def _prior_owner(fit: Fit, arm: Any) -> tuple[Fit, Ranged[Whole]]:
    """The fit whose prior is varied, which for a contrast is one of its arms; and how its model makes up the whole."""
    if arm is None:
        return fit, fixed(lambda model: model)
    arms: dict[str, Fit] = dict(zip(ARMS, getattr(fit, "arms", ()), strict=False))
    if not arms or getattr(fit, "pooled", False):
        raise InputError("arm= picks one of the two priors of a difference or ratio that is not pooled. Leave it out.")
    owner = arms.pop(checks.one_of("arm", arm, ARMS))
    other, rest = arms.popitem()
    return owner, rest.model.variants().map(
        lambda kept: lambda model: with_fields(fit.model, **{arm: model, other: kept})
    )


def _tying_threshold(laws: Ranged[Law], loss: Loss, usable: Mask | bool) -> Figure:
    return figures_over(laws.join(ranged(loss)), lambda stake: [stake[1].tie(stake[0])], usable)[0]


def _with_prior(fit: Fit, settings: dict[str, Any]) -> Model[Any]:
    """The fit's model with these settings in its prior. They may be arrays, which a user's own prior may not hold."""
    kind = next((kind for kind in (Prior, BetaPrior, GammaPrior) if settings.keys() <= kind.rules.keys()), None)
    if kind is None:
        raise InputError(f"No prior has all of these settings: {listed(settings)}.")
    own: Prior | None = getattr(fit.model, "prior", None)
    merged: dict[str, Plausible] = own.settings() if own is not None and type(own) is kind else {}
    for name, value in settings.items():
        rule = kind.rules[name]
        merged[name] = rule.plausible(name, value) if isinstance(value, Range) else fit._checked(name, value, rule)
    kind.require_pairs(merged)
    if "mean" in settings:
        PRIOR_WEIGHT("n", ends(merged["n"])[0])
    placeholders: dict[str, Any] = dict.fromkeys(merged, PLACEHOLDER)
    model = with_fields(fit.model, prior=with_fields(kind(**placeholders), **merged))
    model.__post_init__()
    return model


def _tying_setting(law_at: Callable[[Array], Law], span: Span, threshold: Array, loss: Loss) -> Array:
    start, step, low, high, turns = span
    first, second = (law_at(floats(value)).rough_location_scale()[0] for value in (start, start + step))
    if turns:
        low, high = _rising_side(law_at, span, threshold, first, second)
        start = np.clip(start, low + step, high - step)
    direction = np.where(second < first, -1, 1)
    start = np.broadcast_to(start, shape_of(start, first, threshold))
    return solve_rising(lambda x: direction * lean(*loss.sides(Cut(law_at(x), threshold))), start, step, low, high)


def _rising_side(
    law_at: Callable[[Array], Law], span: Span, threshold: Array, first: Array, second: Array
) -> tuple[Array, Array]:
    """With σ unknown, a prior mean far from the data widens the posterior faster than it moves it.

    The lead over the threshold, in scales, is a line over the root of a parabola, so it turns once.
    """
    mirrored = law_at(floats(span.start - span.step)).rough_location_scale()[0]
    if np.any(np.abs(second + mirrored - 2 * first) > 1e-6 * np.abs(second - mirrored) + 1e-12 * np.abs(first)):
        raise InputError("Two prior means can give a tie for this quantity. Ask about the mean or a future value.")
    turn = span.start + span.step * (second - first) / (first - threshold)
    return np.where(first < threshold, turn, -np.inf), np.where(first > threshold, turn, np.inf)
