"""Lifetimes of which none has ended. They give bounds and no estimates, under a shape that must be assumed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from predecide.core.arrays import Mask, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.data.summaries.distinct import Distinct, censoring_of
from predecide.inference.grid.likelihood import Likelihood
from predecide.models.censored_fit import CensoredFit
from predecide.models.choosing.auto import Auto
from predecide.models.families.exponential import Exponential
from predecide.models.families.weibull import Weibull
from predecide.models.families.weibull_likelihood import WeibullLikelihood
from predecide.models.priors.prior import Prior
from predecide.present import words

CLASSICAL = Prior.gamma(1, 0)  # under it, each upper limit on a rate is the classical bound


@dataclass(frozen=True)
class Weibayes(Weibull):
    """A known shape, under the prior whose bounds are the classical ones."""

    def problems(self, summary: Distinct) -> dict[str, Mask]:
        return {
            "there are no values": summary.n == 0,
            "the failures are too few to show a shape; give more data or a known shape": ~has_none(summary),
        }

    def likelihood(self, summary: Distinct) -> Likelihood:
        return WeibullLikelihood(summary, self.known_shape, (floats(1), floats(0)))

    def describe(self) -> str:
        return f"Weibull with assumed shape {words.stated(self.shape or 1)}; the prior that gives the classical bounds"


def has_none(summary: Any) -> Mask:
    """Whether each group has no failures."""
    counts = censoring_of(summary)
    return np.asarray(counts["exact"] + counts["below"] + counts["within"] == 0)


def for_no_failures(model: Any) -> Any:
    """The model that bounds what `model` cannot estimate when nothing has failed: a constant rate, or a given shape."""
    if isinstance(model, Weibull | Auto):
        return Weibayes(shape=getattr(model, "shape", None) or 1)
    return Exponential(CLASSICAL) if isinstance(model, Exponential) and model.prior is None else model


def gives_only_bounds(fit: Any) -> bool:
    if not isinstance(fit, CensoredFit) or getattr(fit.model, "prior", CLASSICAL) != CLASSICAL:
        return False
    return bool(np.all(has_none(fit.sample.summary) | np.logical_not(fit.usable)))


def bounds_for_skipped(fit: Any) -> tuple[Mask, Any]:
    """The groups that a fit skips only because nothing has failed in them, and a fit that bounds their lives."""
    if not isinstance(fit, CensoredFit) or for_no_failures(fit.model) == fit.model:
        return np.zeros(fit.shape, dtype=bool), None
    summary = fit.sample.summary
    skipped = has_none(summary) & (summary.size() > 0) & np.logical_not(fit.usable)
    bounds = for_no_failures(fit.model).fitted(fit.sample) if skipped.any() else None
    return skipped, bounds


@ignore_float_errors
def fit_to_units(model: Any, values: Any, data: Any, by: Any, **columns: Any) -> Any:
    """The fit of values that are known to be lifetimes, even if all units have failed, or none."""
    if columns.keys() & {"entry", "pool", "batch", "between_sd"}:
        return model.fit(values, data=data, by=by, **columns)
    if isinstance(model, Auto):
        model = model._for_lifetimes()
    sample = model.observe(values, data, by, columns)
    try:
        return model.fitted(sample)
    except InputError:
        if not np.any(has_none(sample.summary) & (sample.summary.size() > 0)):
            raise
    return for_no_failures(model).fitted(sample)
