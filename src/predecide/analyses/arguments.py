"""Checks of the arguments that many analyses take."""

from collections.abc import Mapping, Sized

from predecide.core import checks
from predecide.core.errors import InputError
from predecide.models.fit import Fit


def checked_fit(fit: object, name: str = "fit") -> Fit:
    return checks.instance(name, fit, Fit, "a fit with one response, such as pre.Normal().fit(values)")


def refuse_groups(name: str, groups: Sized | None) -> None:
    """`groups` is the grouping of a fit, or the shape of a law."""
    if groups:
        raise InputError(f"{name} has groups, but must be without groups here. Take one at a time, as fit[key].")


def refuse_unused(options: Mapping[str, object], why: str) -> None:
    """An argument that would have no effect is an error, since the user expects one."""
    for name in (name for name, value in options.items() if value is not None):
        raise InputError(f"{name} has no effect {why}. Leave it out.")


def fit_in_words(fit: Fit) -> str:
    """What a refusal calls a fit. Its family alone would mislead if that family is one of those taken."""
    from predecide.models.priors.mixture import UnderMixture  # it loads every conjugate model

    if hasattr(fit, "arms"):
        return "a difference or ratio of two fits"
    if getattr(fit.model, "is_estimate", False):
        return "a fit to an estimate"
    return f"this {fit.model_name} fit" + " under a mixture of priors" * isinstance(fit.model, UnderMixture)
