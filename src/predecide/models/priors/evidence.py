"""What a conjugate prior expected of the data, before it saw them (Geisser 4.1 and 4.5).

A model here is at one point of its box. Where the prior is improper the answer is nan.
"""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, any_of, floats, map_arrays, with_fields
from predecide.data.summaries.summary import Events, Moments
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import Gamma
from predecide.distributions.law import Law
from predecide.models.families.binomial import Binomial
from predecide.models.families.exponential import Exponential, ExponentialPosterior
from predecide.models.families.normal_posterior import NormalPosterior
from predecide.models.model import Model
from predecide.models.posterior import Posterior
from predecide.numerics.special import LOG_ROOT_TWO_PI, log_rising

Conjugate = Moments | Events
S = TypeVar("S", bound=Conjugate)


def _nothing(seen: S) -> S:
    if isinstance(seen, Moments):  # an estimate's summary also has its standard error, which must stay
        return cast(S, with_fields(seen, n=floats(0), mean=floats(0), scatter=floats(0)))
    return map_arrays(seen, lambda _: floats(0))


def before_data(model: Model[Any], seen: Conjugate) -> Posterior:
    """The prior, in the form of a posterior."""
    return model.posterior(_nothing(seen))


def posterior_problems(model: Model[Any], seen: Conjugate) -> Mapping[str, Mask]:
    """Why a posterior is improper."""
    is_jeffreys = isinstance(model, Binomial) and model.prior is None  # proper, though no fit may rest on it alone
    return {} if is_jeffreys else model.problems(seen)


def is_proper(model: Model[Any], seen: Conjugate) -> Mask:
    """Whether the prior is a distribution, so that it predicts data."""
    return ~any_of(posterior_problems(model, _nothing(seen)).values())


def log_evidence(model: Model[Any], seen: Conjugate) -> Array:
    """The log marginal likelihood: the density of the values, or for counts the probability of their total.

    How a total splits among rows does not depend on the prior, so either serves to weigh priors against each other.
    """
    return np.where(is_proper(model, seen), log_predictive(before_data(model, seen), seen), np.nan)


def log_predictive(known: Posterior, seen: Conjugate) -> Array:
    """The same for further data, given what is `known` already."""
    if isinstance(seen, Moments):
        assert isinstance(known, NormalPosterior)
        found = _normal_evidence(known, seen)
    elif isinstance(known, ExponentialPosterior):
        found = _exponential_evidence(known.rate, seen)
    else:
        found = known.total(seen.exposure).logpdf(seen.events)
    return np.where(seen.n == 0, 0, found)


def expected_total(model: Model[Any], seen: Conjugate) -> tuple[Law, Array]:
    """The prior's law for the total of this much data, and the total that was seen."""
    prior = before_data(model, seen)
    if isinstance(seen, Moments):
        return prior.total(seen.n), seen.n * seen.mean
    if isinstance(model, Exponential):
        return prior.total(seen.events), seen.exposure
    return prior.total(seen.exposure), seen.events


def total_tails(model: Model[Any], seen: Conjugate) -> Pair:
    """`p_above` and `p_below`: the prior's chances of a total at least, and at most, the one seen.

    With censored times they are the chances of at most, and at least, so many failures in the time on test.
    """
    law, total = expected_total(model, seen)
    above, below = law.tails_before(total)[1], law.cdf(total)
    if isinstance(model, Exponential) and isinstance(seen, Events) and np.any(running := seen.n > seen.events):
        above = np.where(running, before_data(model, seen).total(seen.events + 1).sf(total), above)
        below = np.where(seen.events == 0, 1, below)
    proper, empty = is_proper(model, seen), seen.n == 0
    return np.where(proper, np.where(empty, 1, above), np.nan), np.where(proper, np.where(empty, 1, below), np.nan)


def normal_prior(model: Model[Any], seen: Moments) -> NormalPosterior:
    prior = before_data(model, seen)
    assert isinstance(prior, NormalPosterior)
    return prior


def distance_from(prior: NormalPosterior, seen: Moments) -> Array:
    """The squared distance of the values from the prior mean, in the prior's metric and in units of its scale."""
    return (seen.scatter + (seen.mean - prior.mean) ** 2 / (1 / seen.n + 1 / prior.n)) / prior.scale**2


def _normal_evidence(prior: NormalPosterior, seen: Moments) -> Array:
    n, df, distance = seen.n, prior.df, distance_from(prior, seen)
    volume = n * (np.log(prior.scale) + LOG_ROOT_TWO_PI) + np.log1p(n / prior.n) / 2
    if df is None:
        return floats(-distance / 2 - volume)
    return floats(log_rising(df / 2, n / 2) - n / 2 * np.log(df / 2) - (df + n) / 2 * np.log1p(distance / df) - volume)


def _exponential_evidence(rate: Gamma | Known, seen: Events) -> Array:
    failures, time = seen.events, seen.exposure
    if not isinstance(rate, Gamma):
        return floats(failures * np.log(rate.value) - rate.value * time)
    survival = -rate.alpha * np.log1p(time / rate.rate)
    return floats(log_rising(rate.alpha, failures) - failures * np.log(rate.rate + time) + survival)
