"""Laws that every distribution must keep. A new family adds a row to CASES."""

import math

import numpy as np
import pytest
from compare import close
from model_cases import MODELS
from scipy import stats

import predecide as pre
from predecide.distributions.given import as_distribution
from predecide.distributions.law import Law


def normal(n=8):
    return pre.Normal().from_summary(n=n, mean=3.0, sd=2.0)


def binomial(successes=7, trials=30, prior=None):
    return pre.Binomial(prior).from_summary(successes=successes, trials=trials)


def poisson(events=12, exposure=4, prior=None):
    return pre.Poisson(prior).from_summary(events=events, exposure=exposure)


def exponential(events=6, prior=None):
    return pre.Exponential(prior).from_summary(events=events, exposure=30)


def fitted(name):
    return MODELS[name].fit(MODELS[name].columns())


def bounded():
    table = {"x": np.arange(9.0), "y": [0.3, 0.5, 2.6, 2.4, 4.9, 4.6, 6.8, 6.5, 8.7]}
    return pre.Regression("y ~ x", bounds={"x": (0, 1)}).fit(table)


KNOWN = pre.Prior(mean=0.3, n=math.inf)
CASES = {
    "normal": lambda: pre.Normal(sd=2).fit([1.0, 4.0]).predict(),
    "t": lambda: normal().predict(),
    "sd": lambda: normal().posterior("sd"),
    "inverse gamma": lambda: normal(12).posterior("variance"),
    "beta": lambda: binomial().posterior("rate"),
    "beta with a pole": lambda: binomial(0, 10).posterior("rate"),
    "huge beta": lambda: binomial(1000, 10**9).posterior("rate"),
    "gamma": lambda: poisson().posterior("rate"),
    "huge gamma": lambda: poisson(10**9, 10**9).posterior("rate"),
    "lomax": lambda: exponential().predict(),
    "beta prime": lambda: exponential().predict_total(4),
    "mean of times": lambda: exponential().predict_mean(4),
    "beta-binomial": lambda: binomial().predict_total(20),
    "long beta-binomial": lambda: binomial().predict_total(20_000),
    "mean of outcomes": lambda: binomial().predict_mean(20),
    "negative binomial": lambda: poisson().predict_total(2.5),
    "binomial": lambda: binomial(prior=KNOWN).predict_total(40),
    "poisson": lambda: poisson(prior=KNOWN).predict_total(40),
    "exponential": lambda: exponential(prior=KNOWN).predict(),
    "normal fraction": lambda: normal().predict_fraction(above=1),
    "poisson fraction": lambda: poisson().predict_fraction(below=3),
    "normal count": lambda: normal().predict_count(6, below=4),
    "exponential count": lambda: exponential().predict_count(9, above=3),
    "order statistic": lambda: normal().predict_order(5, 4),
    "population quantile": lambda: exponential().posterior_quantile(0.1),
    "greatest count": lambda: poisson().predict_order(3, 3),
    "shifted exponential": lambda: pre.ShiftedExponential().from_summary(n=9, mean=3, minimum=1).predict(),
    "shift": lambda: pre.ShiftedExponential().from_summary(n=9, mean=3, minimum=1).posterior("shift"),
    "gaps": lambda: pre.DistributionFree(low=0, high=9).fit([1, 2, 2.5, 4, 7]).predict(),
    "censored normal": lambda: fitted("normal, non-detects").predict(),
    "censored mean": lambda: fitted("normal, non-detects").posterior("mean"),
    "censored sd": lambda: fitted("normal, non-detects").posterior("sd"),
    "weibull shape": lambda: fitted("weibull").posterior("shape"),
    "weibull of known shape": lambda: fitted("weibull, known shape").predict(),
    "remaining life": lambda: fitted("weibull, known shape").predict(age=3),
    "failures in service": lambda: fitted("weibull").predict_failures(2),
    "gamma shape": lambda: fitted("gamma").posterior("shape"),
    "student scale": lambda: fitted("student").posterior("scale"),
    "overdispersed count": lambda: fitted("negative binomial").predict(),
    "overdispersed successes": lambda: fitted("beta-binomial").predict_total(25),
    "dispersion": lambda: fitted("negative binomial").posterior("dispersion"),
    "normal mixture": lambda: fitted("normal mixture").predict(),
    "rate under two priors": lambda: fitted("poisson, two priors").posterior("rate"),
    "count under two priors": lambda: fitted("binomial, two priors").predict_total(30),
    "bounded slope": lambda: bounded().posterior("x"),
    "bounded sd": lambda: bounded().posterior("sd"),
    "bounded outcome": lambda: bounded().predict({"x": 12}),
    "difference of means": lambda: pre.difference(normal(), normal(12)).posterior("mean"),
    "difference of rates": lambda: pre.difference(binomial(), binomial(3, 40)).posterior("rate"),
    "difference of counts": lambda: pre.difference(poisson(), poisson(5)).predict(),
    "ratio of rates": lambda: pre.ratio(binomial(), binomial(12, 40)).posterior("rate"),
    "mixture": lambda: pre.Mixture([stats.norm(), normal().predict()], [0.7, 0.3]),
    "mixture of counts": lambda: pre.Mixture([stats.poisson(1), poisson().predict_total(4)], [0.5, 0.5]),
    "draws": lambda: pre.Draws(np.random.default_rng(1).gamma(3, size=500)),
    "frozen": lambda: as_distribution(stats.lognorm(0.5, scale=10)),
    "frozen counts": lambda: as_distribution(stats.nbinom(5, 0.3)),
    "newer": lambda: as_distribution(stats.Normal(mu=1, sigma=2)),
    "newer counts": lambda: as_distribution(stats.Binomial(n=10, p=0.3)),
}
PS = np.array([1e-9, 0.013, 0.31, 0.5])


@pytest.fixture(params=CASES, scope="module")
def case(request):
    return CASES[request.param]()


def is_discrete(distribution):
    return distribution.laws.middle().discrete


def test_quantiles_invert_the_tails(case):
    low, high = case.ppf(PS), case.isf(PS[1:])
    if is_discrete(case):
        assert np.all((case.cdf(low) >= PS - 1e-12) & (case.probability(below=low) < PS))
        assert np.all((case.sf(high) <= PS[1:] + 1e-12) & (case.probability(at_least=high) > PS[1:]))
    else:
        assert case.cdf(low) == close(PS, 1e-7)
        assert case.sf(high) == close(PS[1:], 1e-7)


def test_tails_add_up_everywhere(case):
    x = np.array([-math.inf, -1e300, -1, 0, *case.ppf(PS), 1, 1e300, math.inf])
    below, above = case.cdf(x), case.sf(x)
    assert below + above == close(np.ones(len(x)))
    assert (below[0], above[-1]) == (0, 0)
    assert np.all((below >= 0) & (below <= 1) & (case.pdf(x) >= 0))


def test_density_is_the_slope_of_the_cdf(case):
    x, step = case.ppf([0.2, 0.7]), case.std() * 1e-5
    if is_discrete(case):
        assert case.pmf(x) == close(case.probability(at_least=x, at_most=x), 1e-7)
    else:
        assert case.pdf(x) == close((case.cdf(x + step) - case.cdf(x - step)) / (2 * step), 1e-5)


def test_partial_moments_add_up_to_whole_ones(case):
    at = case.ppf([0.02, 0.6]) + 0.01 * case.std()
    gap = case.mean() - at
    assert case.partial_moment(1, above=at) - case.partial_moment(1, below=at) == close(gap, 1e-7)
    assert case.partial_moment(2, above=at) + case.partial_moment(2, below=at) == close(case.var() + gap**2, 1e-7)


@np.errstate(all="ignore")
def test_closed_forms_equal_the_definition(case):
    at, law = np.asarray(case.ppf(0.7) + 0.01 * case.std()), case.laws.middle()
    for order in (1, 2):
        assert case.partial_moment(order, above=at) == close(Law.side_moment(law, order, at, upper=True), 1e-7)
        assert case.partial_moment(order, below=at) == close(Law.side_moment(law, order, at, upper=False), 1e-7)


def test_no_interval_is_shorter_than_the_shortest(case):
    low, high = case.hdi(0.8)
    assert case.probability(at_least=low, at_most=high) >= 0.8 - 1e-8
    starts = case.ppf(np.linspace(0, 0.2, 21))
    stops = case.isf(np.maximum(0.2 - case.probability(below=starts), 0))
    assert high - low <= np.min(stops - starts) * (1 + 1e-7)


def test_draws_follow_the_distribution(case):
    middle = case.median()
    draws = case.rvs(400, rng=3)
    assert np.mean(draws <= middle) == pytest.approx(case.cdf(middle), abs=0.1)
