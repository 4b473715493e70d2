"""How far each row lies from what the others predict, family by family (Geisser 4.6)."""

from functools import singledispatch
from typing import NamedTuple

import numpy as np
from scipy import special

from predecide.analyses.checking.left_out.base import LeftOut
from predecide.analyses.checking.left_out.conjugate import CountsLeftOut, NormalLeftOut, TimesLeftOut
from predecide.analyses.checking.left_out.linear import LinearLeftOut
from predecide.core.arrays import Array, Real, floats, patched, shape_of
from predecide.data.summaries.summary import Events
from predecide.distributions.families.continuous import Normal, StudentT
from predecide.models.families.exponential import ExponentialPosterior
from predecide.models.priors.evidence import before_data, is_proper, log_predictive, normal_prior
from predecide.numerics.pieces import Curve
from predecide.numerics.quadrature import integrate
from predecide.numerics.special import beta_below, log_beta_kernel

UNDERFLOWS = 1e-290
SCORES = (0.0, 1.0, 2.0, 4.0, 8.0, 16.0, 37.0)
MANY_DF, SLIGHT_GAIN = 1000, 0.01  # within these, Hill's series is right to rounding


class Discordancy(NamedTuple):
    title: str  # what the statistic is
    statistic: Array
    log_p: Array
    oddness: Array  # the greatest marks the row to test


@singledispatch
def discordancy(rows: LeftOut) -> Discordancy:
    raise NotImplementedError


@discordancy.register
def _of_regression(rows: LinearLeftOut) -> Discordancy:
    error, _, gain, _ = rows.deleted
    df = rows.df - rows.k
    if rows.k == 1:
        return _by_t(np.copysign(np.sqrt(df * gain), error[:, 0]), df)
    log_p = _log_f_tail(beta_below(df / 2, rows.k / 2, 1 / (1 + gain), 1 / (1 + 1 / gain)), gain, rows.k, df)
    return Discordancy("F", gain * df / rows.k, log_p, gain)


@discordancy.register
def _of_normal(rows: NormalLeftOut) -> Discordancy:
    known = rows.known
    score = (rows.scaled - known.mean) / (known.scale * np.sqrt(1 + 1 / known.n))
    if known.df is None:
        return Discordancy("z", score, np.log(2) + special.log_ndtr(-np.abs(score)), np.abs(score))
    return _by_t(score, known.df)


@discordancy.register
def _of_times(rows: TimesLeftOut) -> Discordancy:
    return Discordancy("value", rows.values, log_outlasting(rows.known, rows.values), rows.values)


@discordancy.register
def _of_counts(rows: CountsLeftOut) -> Discordancy:
    index, alike = rows.distinct
    law, values = rows.model.posterior(rows.others.take(index)).total(rows.sizes[index]), rows.values[index]
    p = np.minimum(1, 2 * np.minimum(law.cdf(values), law.tails_before(values)[1]))[alike]
    # A tail that underflows is little more than its first term.
    log_p = np.where(rows.sizes == 0, 0, np.where(p < UNDERFLOWS, np.log(2) + rows.log_density, np.log(p)))
    return Discordancy("value", rows.values, log_p, -log_p)


def log_outlasting(known: ExponentialPosterior, time: Array) -> Array:
    """The log chance that the next unit lasts this long."""
    return log_predictive(known, Events(floats(0), time, floats(1)))


def _by_t(t: Array, df: Array) -> Discordancy:
    def exactly(size: Array, df: Array) -> Array:
        return StudentT(df, floats(0), floats(1)).cdf(-size)

    size, gain = np.abs(t), t * t / df
    tail = patched(special.ndtr(-_hill_score(gain, df)), (df < MANY_DF) | (gain > SLIGHT_GAIN), exactly, size, df)
    return Discordancy("t", t, _log_f_tail(2 * tail, gain, 1, df), size)


def _hill_score(gain: Array, df: Array) -> Array:
    """The z that has the tail of t = √(gain·df), by Hill's series. It is far quicker than the t tail itself."""
    square, divisor = (df - 0.5) * np.log1p(gain), 48 * (df - 0.5) ** 2
    second = (((0.4 * square + 3.3) * square + 24) * square + 85.5) / divisor
    return floats(np.sqrt(square) * (1 + (square + 3 - second) / divisor))


def _log_f_tail(p: Array, gain: Array, k: Real, df: Array) -> Array:
    """The log of p, the upper tail of F = gain·df/k. Where p underflows, the start of its continued fraction."""

    def far(gain: Array, a: Array, b: Array) -> Array:
        x, y = 1 / (1 + gain), 1 / (1 + 1 / gain)
        second = (b - 1) * x / ((a + 1) * (a + 2))
        third = (a + 1) * (a + b + 1) * x / ((a + 2) * (a + 3))
        fraction = 1 - (a + b) * x / (a + 1) / (1 + second / (1 - third))
        return np.where(gain == np.inf, -np.inf, log_beta_kernel(a, b, x, y) - np.log(a * fraction))

    return patched(np.log(p), p < UNDERFLOWS, far, gain, df / 2, k / 2)


def has_unconditional_test(rows: LeftOut) -> bool:
    if not isinstance(rows, NormalLeftOut | TimesLeftOut):
        return False
    return bool(np.all(is_proper(rows.model, rows.whole))) and np.array_equal(*rows.ends)


def unconditional_p(rows: NormalLeftOut | TimesLeftOut) -> Array:
    """For each group, the prior's chance that its most extreme value is at least as extreme as the one seen."""
    cases, n = rows.cases, rows.whole.n

    def greatest(values: Array) -> Array:
        return values[cases.greatest(values, np.ones(len(cases), dtype=bool))]

    if isinstance(rows, TimesLeftOut):
        longest, rate = greatest(rows.values), before_data(rows.model, rows.whole).parameter("rate")
        return np.minimum(rate.expect(lambda rate: _any_of(n, np.exp(-rate * longest))), 1)

    prior = normal_prior(rows.model, rows.whole)
    farthest, worth = greatest(np.abs(rows.values - prior.mean)), float(np.max(prior.n))
    score = farthest / np.sqrt(1 + 1 / worth)
    if prior.df is None:
        return _any_beyond(score / prior.scale, n, worth)
    # Given the variance, the chance depends on a group only through its size and one score.
    sizes, entry = np.unique(np.maximum(n, 1), return_inverse=True)
    by_size = Curve.of(
        lambda z: np.log(_any_beyond(z, sizes, worth)), SCORES, sizes.shape, lambda found: 1e-9 * (1 - found)
    )
    log_chance = Curve(by_size.pieces[..., entry], entry.shape)

    def given(variance: Array) -> Array:
        z = score / np.sqrt(variance)
        return np.where(z < SCORES[-1], np.exp(log_chance(z)), 0)

    return np.minimum(prior.variance().expect(given), 1)


def _any_of(n: Array, chance: Array) -> Array:
    return floats(-np.expm1(n * np.log1p(-np.minimum(chance, 1))))


def _any_beyond(score: Array, n: Array, worth: float) -> Array:
    """The chance that one of n values is this many of their sd from a prior mean that is `worth` so many values."""
    reach, standard = score * np.sqrt(1 + 1 / worth), Normal(floats(0), floats(1))

    def at_mean(z: Array) -> Array:
        shift = z / np.sqrt(worth)
        return _any_of(n, special.ndtr(shift - reach) + special.ndtr(-shift - reach)) * np.exp(standard.logpdf(z))

    return np.minimum(2 * integrate(at_mean, [0, 4, 8, 16, 38], shape_of(reach, n)), 1)
