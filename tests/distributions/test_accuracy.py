"""Tails and partial moments against their definitions in 50 digits, from the centre to where doubles end."""

import mpmath as mp
import numpy as np
import pytest
from compare import close

from predecide.core.ranged import fixed
from predecide.distributions.distribution import Distribution
from predecide.distributions.families import continuous, discrete


@pytest.fixture(autouse=True)
def _long_arithmetic():
    with mp.workdps(50):
        yield


def made(family, *parameters):
    return Distribution(fixed(family(*(np.array(float(each)) for each in parameters))))


def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def log_choose(m, k):
    return -log_beta(k + 1, m - k + 1) - mp.log(m + 1)


LOG_DENSITIES = {
    continuous.Normal: lambda x, m, s: -(((x - m) / s) ** 2) / 2 - mp.log(s * mp.sqrt(2 * mp.pi)),
    continuous.StudentT: lambda x, v, m, s: (
        -(v + 1) / 2 * mp.log1p(((x - m) / s) ** 2 / v) - log_beta(v / 2, 0.5) - mp.log(s * mp.sqrt(v))
    ),
    continuous.Beta: lambda x, a, b: (a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - log_beta(a, b),
    continuous.Gamma: lambda x, a, b: a * mp.log(b * x) - b * x - mp.loggamma(a) - mp.log(x),
    continuous.InverseGamma: lambda x, a, b: a * mp.log(b / x) - b / x - mp.loggamma(a) - mp.log(x),
    continuous.BetaPrime: lambda x, a, b, s: a * mp.log(x / s) - (a + b) * mp.log1p(x / s) - log_beta(a, b) - mp.log(x),
    discrete.BetaBinomial: lambda k, m, a, b: log_choose(m, k) + log_beta(a + k, b + m - k) - log_beta(a, b),
    discrete.NegativeBinomial: lambda k, a, o: (
        k * mp.log(o) - (a + k) * mp.log1p(o) - log_beta(a, k + 1) - mp.log(a + k)
    ),
}
CONTINUOUS = [
    (continuous.Normal, 5, 2e-12),
    (continuous.StudentT, 3, 1, 2),
    (continuous.StudentT, 1e9, 0, 1),
    (continuous.Beta, 2.5, 123.5),
    (continuous.Beta, 300.5, 700.5),
    (continuous.Beta, 1000, 1e9),
    (continuous.Beta, 1e9, 3e9),
    (continuous.Gamma, 0.5, 3),
    (continuous.Gamma, 6e4, 1),
    (continuous.Gamma, 1e9, 1e9),
    (continuous.InverseGamma, 4.5, 7),
    (continuous.InverseGamma, 5e8, 5e8),
    (continuous.BetaPrime, 3, 5, 170),
    (continuous.BetaPrime, 1, 1e9, 1e9),
]


def side_by_quadrature(log_density, at, end, decay, order):
    """The integral from `at` to the end of the support, in units of the tail's own decay length."""
    sign, room = mp.sign(end - at), abs(end - at) / decay
    peak = log_density(at)
    marks = [0, *(mark for mark in (1, 8, 64, 1e4) if mark < room), room * (1 - mp.mpf(10) ** -40)]
    inner = mp.quad(lambda u: u**order * mp.exp(log_density(at + sign * u * decay) - peak), marks)
    return float(inner * mp.exp(peak) * decay ** (order + 1))


@pytest.mark.parametrize("case", CONTINUOUS, ids=lambda case: f"{case[0].__name__}{case[1:]}")
@pytest.mark.parametrize("upper", [False, True], ids=["lower", "upper"])
@pytest.mark.parametrize("tail", [0.2, 1e-7, 1e-30, 1e-200])
def test_continuous_tails_and_moments(case, upper, tail):
    family, *parameters = case
    distribution = made(*case)
    at, end = (distribution.isf(tail), distribution.isf(0)) if upper else (distribution.ppf(tail), distribution.ppf(0))
    if abs(at - end) < 1e-60:
        pytest.skip("the moments underflow")

    def log_density(x):
        return LOG_DENSITIES[family](x, *map(mp.mpf, parameters))

    found = distribution.sf(at) if upper else distribution.cdf(at)
    decay = mp.mpf(found) / mp.exp(log_density(mp.mpf(at)))
    expected = [side_by_quadrature(log_density, mp.mpf(at), mp.mpf(end), decay, order) for order in range(3)]
    moments = [distribution.partial_moment(order, **{"above" if upper else "below": at}) for order in (1, 2)]
    assert [found, *moments] == close(expected)
    assert distribution.logpdf(at) == close(float(log_density(mp.mpf(at))), 1e-10, abs=1e-9)
    assert found == close(tail, 0.02 if family is continuous.Normal else 1e-7)


@pytest.mark.parametrize(
    ("case", "at", "upper", "terms"),
    [
        ((discrete.BetaBinomial, 200, 2.5, 300), 150.3, True, 50),
        ((discrete.BetaBinomial, 200, 300, 0.5), 100, False, 101),
        ((discrete.BetaBinomial, 3000, 0.5, 0.5), 1400.5, False, 1401),
        ((discrete.BetaBinomial, 10_000, 50.5, 950.5), 1200, True, 1500),
        ((discrete.BetaBinomial, 1e9, 3.5, 1e9), 60, True, 200),
        ((discrete.BetaBinomial, 1e5, 1e9, 3e9), 28_000, True, 400),
        ((discrete.NegativeBinomial, 172.5, 0.15), 0.001, False, 1),
        ((discrete.NegativeBinomial, 172.5, 0.15), 300, True, 100),
        ((discrete.NegativeBinomial, 1e9, 1e-4), 92_000.5, False, 600),
    ],
)
def test_discrete_tails_and_moments(case, at, upper, terms):
    family, *parameters = case
    values = [mp.floor(at) + (1 + step if upper else -step) for step in range(terms)]
    masses = [mp.exp(LOG_DENSITIES[family](k, *map(mp.mpf, parameters))) for k in values]
    expected = [
        float(sum(abs(k - at) ** order * mass for k, mass in zip(values, masses, strict=True))) for order in range(3)
    ]

    distribution = made(*case)
    moments = [distribution.partial_moment(order, **{"above" if upper else "below": at}) for order in (1, 2)]
    assert [distribution.sf(at) if upper else distribution.cdf(at), *moments] == close(expected)
    assert distribution.pmf(float(values[0])) == close(float(masses[0]), 1e-9)


def test_a_billion_future_trials_follow_the_rate():
    total = made(discrete.BetaBinomial, 1e9, 7.5, 23.5)
    assert total.cdf(2e8) == close(float(mp.betainc(7.5, 23.5, 0, 0.2, regularized=True)), 1e-7)


def test_a_shortfall_exists_where_the_mean_does_not():
    lomax = made(continuous.BetaPrime, 1, 1, 1)  # cdf x / (1 + x)
    assert lomax.partial_moment(1, below=3) == close(3 - np.log(4))
    assert lomax.partial_moment(1, above=3) == lomax.mean() == lomax.var() == np.inf


@pytest.mark.parametrize(("a", "b"), [(604.5, 39.5), (620.5, 30.5), (560.5, 2.5)])
def test_beta_tails_where_scipy_underflows(a, b):
    tail, shifted = (mp.betainc(shape, b, 0, 0.3, regularized=True) for shape in (a, a + 1))
    rate = made(continuous.Beta, a, b)
    assert rate.cdf(0.3) == close(float(tail))
    assert rate.partial_moment(1, below=0.3) == close(float(0.3 * tail - shifted * a / (mp.mpf(a) + b)))
