"""Checks of the arguments that many analyses take."""

from collections.abc import Mapping, Sized
from typing import TYPE_CHECKING, Any

from predecide.core import checks
from predecide.core.errors import InputError
from predecide.data.summaries.summary import Events, Moments
from predecide.models.fit import Fit

if TYPE_CHECKING:
    from predecide.inference.leave_out.base import LeftOut


def checked_fit(fit: object, name: str = "fit") -> Fit:
    return checks.instance(name, fit, Fit, "a fit with one response, such as pre.Normal().fit(values)")


def plain(fit: Any) -> Any:
    """For a method that exists only in closed form: in place of an average, its `Normal`, `Poisson` or `Binomial`."""
    return {key: plain(each) for key, each in fit.items()} if isinstance(fit, Mapping) else getattr(fit, "_plain", fit)


def conjugate_family(model: Any, summary: object) -> str | None:
    """The conjugate pair that a model declares, unless censoring or the like took its data out of closed form."""
    return model.conjugate if type(summary) in (Moments, Events) else None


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
    if hasattr(fit, "arms"):
        return "a difference or ratio of two fits"
    if getattr(fit.model, "is_automatic", False):
        return "an average of families"
    if hasattr(fit, "new_group"):
        return f"this pooled {fit.model_name} fit"
    if fit.model.is_estimate:
        return "a fit to an estimate"
    return f"this {fit.model_name} fit" + (" under a mixture of priors" if len(fit.model.alternatives) > 1 else "")


def not_least_squares(asker: str, fit: Fit) -> InputError:
    """The refusal of a regression that has no closed form."""
    return InputError(
        f"{asker} needs normal errors with one sd, which this {fit.model_name} lacks. "
        "Fit it with family=Normal(), and without variance=, censoring or a term such as (1 | g)."
    )


def left_out(fit: Any, asker: str) -> "LeftOut":
    """Each row of a fit, of one response or several, against the others."""
    if isinstance(fit, Fit) and (hasattr(fit, "arms") or fit.model.is_estimate):
        raise InputError(f"{asker} cannot leave rows out of {fit_in_words(fit)}.")
    found: LeftOut = (fit if hasattr(fit, "_left_out") else checked_fit(fit))._left_out(asker)
    return found
