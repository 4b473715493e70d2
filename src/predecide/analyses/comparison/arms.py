"""What every comparison asks of the fits that it compares."""

from collections.abc import Sequence

from predecide.core import checks
from predecide.core.arrays import Array
from predecide.core.errors import InputError, listed
from predecide.data.summaries import Moments
from predecide.distributions.law import Law
from predecide.distributions.transformed import Divided
from predecide.models.fit import Fit
from predecide.models.normal import Normal
from predecide.models.posterior import Posterior


def checked_fit(name: str, fit: object) -> Fit:
    return checks.instance(name, fit, Fit, "a fit, such as pre.Normal().fit(values)")


def require_one_family(fits: Sequence[Fit]) -> None:
    families = dict.fromkeys(fit.model_name for fit in fits)
    if len(families) > 1:
        raise InputError(f"Only fits of one family can be compared, but these are mixed: {listed(families)}.")


def poolable(fit: Fit) -> tuple[Normal, Moments]:
    """The model and the summary of a fit that may share its variance with others."""
    model, seen = fit.model, fit.seen
    if type(model) is not Normal or not isinstance(seen, Moments) or getattr(model, "is_estimate", False):
        raise InputError(
            f"pooled=True means one common variance, which needs Normal fits to plain values or their summaries; this "
            f"{fit.model_name} fit is not one. Leave pooled out."
        )
    if model.prior is not None:
        raise InputError("pooled=True needs fits without priors of their own. Leave out those priors, or pooled.")
    return model, seen


def long_run_name(posterior: Posterior) -> str | None:
    """The parameter that the mean of ever more values tends to, if the family has one."""
    known = posterior.parameters()
    if "mean" in known:
        return "mean"
    return "rate" if "rate" in known and posterior.predictive().whole else None


def mean_of_next(m: Array, posterior: Posterior) -> Law:
    return Divided(posterior.total(m), m)
