"""A new group's distribution as a mixture of conjugate priors, fitted to its quantiles by least squares."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.models.pooled.population import GroupPopulation
from predecide.models.priors.prior import MixturePrior, Prior
from predecide.numerics.special import LOG_ROOT_TWO_PI

SCORES = np.linspace(-3.2, 3.2, 41)
EMPHASIS = np.exp(-(SCORES**2) / 8 - LOG_ROOT_TWO_PI)  # between an error in the chance and one in its normal score
MOST_PARTS, MOST_STEPS = 6, 40
CLOSE_ENOUGH = 0.004
DAMPINGS = 10.0 ** np.arange(-7, 1)
STEP = 1e-5
LEAST_WEIGHT = 1e-4

Cdf = Callable[[Array, Array, Array], Array]  # of a point, a centre and an sd, all on the link's scale


def _beta_shapes(centre: Array, sd: Array) -> tuple[Array, Array]:
    return (1 + np.exp(centre)) / sd**2, (1 + np.exp(-centre)) / sd**2


def _beta_cdf(x: Array, centre: Array, sd: Array) -> Array:
    return floats(special.betainc(*_beta_shapes(centre, sd), special.expit(x)))


def _gamma_cdf(x: Array, centre: Array, sd: Array) -> Array:
    return floats(special.gammainc(sd**-2, np.exp(x - centre) / sd**2))


def _normal_cdf(df: float, x: Array, centre: Array, sd: Array) -> Array:
    return floats(special.stdtr(df, (x - centre) / sd))


def fitted_mixture(cdf: Cdf, quantiles: Array) -> Array:
    """Rows of weights, centres and sds: the fewest parts whose mixture has these quantiles at `SCORES`."""
    middle, unit = quantiles[len(SCORES) // 2], np.ptp(np.interp([-1, 1], SCORES, quantiles)) / 2

    def unpacked(settings: Array) -> list[Array]:
        odds, centres, log_sds = np.split(settings, 3, axis=-1)
        return [special.softmax(odds, axis=-1), middle + unit * centres, unit * np.exp(np.clip(log_sds, -4, 4))]

    def errors(settings: Array) -> Array:
        weights, centres, sds = (each[..., None] for each in unpacked(settings))
        chances = np.sum(weights * cdf(quantiles, centres, sds), axis=-2)
        return floats(np.nan_to_num(special.ndtri(np.clip(chances, 1e-12, 1 - 1e-12)) - SCORES, nan=9) * EMPHASIS)

    def improved(settings: Array) -> Array:
        """By Levenberg and Marquardt's method, trying all dampings at once."""
        identity = np.eye(len(settings))
        for _ in range(MOST_STEPS):
            now = errors(settings)
            slopes = (errors(settings + STEP * identity) - now) / STEP
            steps = np.linalg.solve(slopes @ slopes.T + DAMPINGS[:, None, None] * identity, slopes @ now)
            misfits = np.sum(errors(tried := settings - steps) ** 2, axis=-1)
            if misfits.min() > 0.995 * now @ now:
                break
            settings = tried[misfits.argmin()]
        return settings

    fits: list[tuple[float, Array]] = []
    for count in range(1, MOST_PARTS + 1):
        fan, level = np.linspace(-1, 1, count) * (count > 1), np.zeros(count)
        starts = np.hstack([-fan, level, fan]), np.hstack([level, fan, level - 0.3])
        fits += [(np.abs(errors(each)).max(), each) for each in map(improved, starts[:count])]
        if min(error for error, _ in fits) < CLOSE_ENOUGH:
            break
    least = max(CLOSE_ENOUGH, 1.25 * min(error for error, _ in fits))
    parts = floats(unpacked(next(settings for error, settings in fits if error <= least)))
    return parts[:, [place for place in np.argsort(-parts[0]) if parts[0, place] > LEAST_WEIGHT]]


def matching_prior(family: Any, new: GroupPopulation, robust: float) -> Prior:
    """The prior of `family` that says what `new` does of its first parameter, with a vague part of weight `robust`."""
    link = family.first_link
    if not hasattr(family, "prior"):
        raise InputError(
            "This family takes no prior. Name Binomial, Poisson, Exponential or Normal, or ask new_group() what to "
            "expect of a new group."
        )
    values, size = new.first().at_score(SCORES), None
    if link == "logit":
        weights, centres, sds = fitted_mixture(_beta_cdf, special.logit(values))
        parts = [*map(Prior.beta, *_beta_shapes(centres, sds)), Prior.beta(1, 1)]
    elif link == "log":
        logs = -np.log(values[::-1]) if family.mean_is_time else np.log(values)
        weights, centres, sds = fitted_mixture(_gamma_cdf, logs)
        parts = [*map(Prior.gamma, sds**-2, np.exp(-centres) / sds**2), Prior.gamma(1, np.exp(-np.median(logs)))]
    else:
        weights, parts, centres, sds, sd = _for_normal(family, new, values)
    weights = np.append((1 - robust) * weights / weights.sum(), robust)
    if link == "identity":
        size = float(sd**2 / (weights @ (sds**2 + (centres - weights @ centres) ** 2)))
    kept = slice(None if robust else -1)
    if len(parts[kept]) == 1 and not family.is_estimate:
        return parts[0]
    return MixturePrior(parts=tuple(parts[kept]), weights=tuple(weights[kept].tolist()), worth=size)


def _for_normal(family: Any, new: GroupPopulation, values: Array) -> tuple[Array, list[Prior], Array, Array, float]:
    """The weights; the parts with their centres and sds, the vague one last; and the sd of a value."""
    is_known = family.is_estimate or family.sd is not None
    low, sd, high = [family.sd] * 3 if family.sd else new.parameter("sd").at_score(floats([-1, 0, 1]))
    df = np.inf if is_known else 2 / np.log(high / low) ** 2
    weights, centres, sds = fitted_mixture(partial(_normal_cdf, df), values)
    centres, sds = np.append(centres, np.median(values)), np.append(sds, sd)
    if family.is_estimate:  # the worth of an estimate depends on its standard error, which an interval does not
        parts = list(
            map(Prior.from_interval, centres + special.ndtri(0.025) * sds, centres - special.ndtri(0.025) * sds)
        )
    else:
        spread = {} if is_known else {"data_sd": sd, "data_df": df}
        parts = [Prior(mean=centre, n=(sd / each) ** 2, **spread) for centre, each in zip(centres, sds, strict=True)]
    return weights, parts, centres, sds, float(sd)
