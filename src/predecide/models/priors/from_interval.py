"""The conjugate priors that put a stated probability between two values, with equal tails."""

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.distributions.families.continuous import Beta, Gamma, Normal
from predecide.models.priors.prior import IntervalPrior, Prior
from predecide.numerics.roots import solve_rising
from predecide.numerics.special import normal_score


def _half_width(prior: IntervalPrior) -> Array:
    """In sds of a normal distribution."""
    return Normal(floats(0), floats(1)).isf((1 - prior.level) / 2)


def _require(prior: IntervalPrior, rule: checks.Rule) -> None:
    rule("The low end of the prior's interval", prior.low)
    rule("The high end of the prior's interval", prior.high)


def _found(*settings: Array) -> list[float]:
    if not all(0 < setting < np.inf for setting in settings):
        raise InputError("No prior has that interval: it is too narrow or too wide. Use Prior(mean=, n=).")
    return [float(setting) for setting in settings]


@ignore_float_errors
def beta_prior(prior: IntervalPrior) -> Prior:
    _require(prior, checks.probability)
    score, middle = _half_width(prior), (prior.low + prior.high) / 2
    size = middle * (1 - middle) * (2 * score / (prior.high - prior.low)) ** 2

    def score_of(x: float, a: Array, b: Array) -> Array:
        return normal_score(*Beta(a, b).tails(floats(x)))

    def matching_b(a: Array) -> Array:
        guess = a * (1 - middle) / middle
        return solve_rising(lambda b: score_of(prior.low, a, b) + score, guess, guess, 0)

    a = solve_rising(lambda a: score_of(prior.high, a, matching_b(a)) - score, size * middle, size * middle, 0)
    return Prior.beta(*_found(a, matching_b(a)))


@ignore_float_errors
def gamma_prior(prior: IntervalPrior, *, of_times: bool) -> Prior:
    """The prior of a rate. With `of_times` the interval is for the mean time, which is 1 / rate."""
    _require(prior, checks.positive)
    spread, tail = np.log(prior.high / prior.low), (1 - prior.level) / 2

    def narrowness(shape: Array) -> Array:
        law = Gamma(shape, floats(1))
        return floats(spread - np.log(law.isf(tail) / law.ppf(tail)))

    guess = (2 * _half_width(prior) / spread) ** 2
    shape = solve_rising(narrowness, guess, guess, 0)
    return Prior.gamma(*_found(shape, Gamma(shape, floats(1)).ppf(tail) * (prior.high if of_times else 1 / prior.low)))


def normal_settings(prior: IntervalPrior, sd: Array) -> dict[str, Array]:
    """The `mean` and `n` of the prior, for values with this sd."""
    return {
        "mean": floats((prior.low + prior.high) / 2),
        "n": (2 * sd * _half_width(prior) / (prior.high - prior.low)) ** 2,
    }
