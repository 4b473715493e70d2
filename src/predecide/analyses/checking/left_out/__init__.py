"""Leaving rows out of a fit, written once for all the checks."""

from typing import Any

from predecide.analyses.arguments import checked_fit, fit_in_words
from predecide.analyses.checking.cases import Cases
from predecide.analyses.checking.left_out.base import LeftOut
from predecide.analyses.checking.left_out.conjugate import CountsLeftOut, NormalLeftOut, TimesLeftOut
from predecide.analyses.checking.left_out.gridded import GriddedLeftOut
from predecide.analyses.checking.left_out.linear import LinearLeftOut
from predecide.core.errors import InputError
from predecide.data.summaries.distinct import Distinct
from predecide.models.censored import GridModel
from predecide.models.families.binomial import Binomial
from predecide.models.families.exponential import Exponential
from predecide.models.families.lognormal import LogNormal
from predecide.models.families.normal import Normal
from predecide.models.families.poisson import Poisson
from predecide.models.linear.multivariate_normal import MultivariateNormalFit
from predecide.models.linear.multivariate_regression import MultivariateRegressionFit
from predecide.models.linear.regression_fit import RegressionFit
from predecide.models.linear.vector_fit import VectorFit

CLOSED_FORMS = (
    "Poisson, Binomial, Exponential with exact or running times, uncensored Normal and LogNormal, Regression, "
    "MultivariateNormal and MultivariateRegression"
)
LINEAR = (RegressionFit, MultivariateNormalFit, MultivariateRegressionFit)
CONJUGATE: dict[type, type[LeftOut]] = {
    Normal: NormalLeftOut,
    LogNormal: NormalLeftOut,
    Exponential: TimesLeftOut,
    Poisson: CountsLeftOut,
    Binomial: CountsLeftOut,
}


def has_closed_form(fit: Any) -> bool:
    """Whether each row's law given the others is known exactly, as `outliers` and `influence` need."""
    if isinstance(fit, LINEAR):
        return True
    return type(fit.model) in CONJUGATE and not isinstance(fit.seen, Distinct)


def left_out(fit: Any, asker: str, *, on_a_grid: bool = False) -> LeftOut:
    """Each row of a fit against the others. `on_a_grid` admits the families that have no closed form."""
    if isinstance(fit, LINEAR):
        return LinearLeftOut(fit, Cases.of(fit.sample, asker))
    model = None if isinstance(fit, VectorFit) else checked_fit(fit).model.variants().single(asker)
    if has_closed_form(fit):
        return CONJUGATE[type(model)](fit, Cases.of(fit.sample, asker))
    if on_a_grid and isinstance(model, GridModel):
        return GriddedLeftOut(fit, Cases.of(fit.sample, asker))
    offered = CLOSED_FORMS + "; and Weibull, Gamma, StudentT and censored fits" * on_a_grid
    raise InputError(f"{asker} cannot leave rows out of {fit_in_words(fit)}. It takes {offered}.")
