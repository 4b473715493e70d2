"""Counts and fractions in a range, against direct integrals over the parameters."""

import math

import numpy as np
import pytest
from compare import close
from scipy import integrate, optimize, stats

import predecide as pre
from predecide import losses


def normal_grid(n, nodes=700):
    """Mean, sd and weight on a fine grid over the default posterior of data with mean 0 and sd 1."""
    z = np.linspace(-7.5, 7.5, nodes)
    sd = np.sqrt(
        (n - 1) / np.where(z < 0, stats.chi2.ppf(stats.norm.cdf(z), n - 1), stats.chi2.isf(stats.norm.sf(z), n - 1))
    )
    weights = np.outer(stats.norm.pdf(z), stats.norm.pdf(z))
    return z[:, None] * sd / math.sqrt(n), sd, weights / weights.sum()


@pytest.mark.parametrize("n", [2, 5, 40, 10**9])
@pytest.mark.parametrize(("above", "below"), [(0.5, None), (None, 2.5), (-1, 2), (1, 1.01)])
def test_normal_counts(n, above, below):
    mean, sd, weights = normal_grid(n)
    chance = stats.norm.cdf(below or np.inf, mean, sd) - stats.norm.cdf(above or -np.inf, mean, sd)
    expected = np.array([np.sum(weights * math.comb(4, k) * chance**k * (1 - chance) ** (4 - k)) for k in range(5)])
    count = pre.Normal().from_summary(n=n, mean=0, sd=1).predict_count(4, above=above, below=below)
    assert count.pmf(np.arange(5)) == close(expected, 1e-6)
    assert count.sf(2) == close(expected[3:].sum(), 1e-6)


@pytest.mark.parametrize("n", [3, 30, 3000])
def test_one_sided_fraction_is_noncentral_t(n):
    fraction = pre.Normal().from_summary(n=n, mean=0, sd=1).predict_fraction(above=-1.3)
    assert fraction.sf(0.9) == close(stats.nct.cdf(1.3 * math.sqrt(n), n - 1, stats.norm.ppf(0.9) * math.sqrt(n)))


def test_two_sided_fraction_with_a_known_sd():
    slack = optimize.brentq(lambda h: stats.norm.cdf(2 - h) - stats.norm.cdf(-2 - h) - 0.9, 0, 2, xtol=1e-14)
    fraction = pre.Normal(sd=1).from_summary(n=4, mean=0.3).predict_fraction(above=-2, below=2)
    assert fraction.sf(0.9) == close(np.diff(stats.norm.cdf([-slack, slack], 0.3, 0.5))[0])
    assert fraction.sf(0.96) == 0


@pytest.mark.parametrize(
    ("model", "limits", "chance"),
    [
        (pre.Poisson, {"above": 1, "below": 5}, lambda rate: stats.poisson.pmf([2, 3, 4], rate).sum()),
        (pre.Poisson, {"above": -1, "below": 1}, lambda rate: math.exp(-rate)),
        (pre.Exponential, {"above": 0.1, "below": 0.6}, lambda rate: math.exp(-0.1 * rate) - math.exp(-0.6 * rate)),
        (pre.Exponential, {"below": 0.2}, lambda rate: -math.expm1(-0.2 * rate)),
    ],
)
def test_counts_under_a_gamma_rate(model, limits, chance):
    def mass(k):
        def integrand(rate):
            return stats.binom.pmf(k, 5, chance(rate)) * stats.gamma.pdf(rate, 7, scale=0.5)

        return integrate.quad(integrand, 0, 40, epsabs=0, epsrel=1e-10)[0]

    count = model(pre.Prior.gamma(1, 0)).from_summary(events=6, exposure=2).predict_count(5, **limits)
    expected = [mass(k) for k in range(6)]
    assert count.pmf(np.arange(6)) == close(expected, 1e-7)
    assert count.cdf(1) == close(sum(expected[:2]), 1e-7)


def test_ranges_that_hold_everything_or_nothing():
    counts = pre.Poisson().fit([1, 2])
    assert counts.predict_count(5, above=-1).pmf(5) == 1
    assert counts.predict_count(5, above=2, below=3).pmf(0) == 1
    assert pre.Exponential().fit([1, 2]).predict_fraction(below=0).median() == 0


def test_binomial_counts_of_successes_and_of_failures():
    fit = pre.Binomial().from_summary(successes=7, trials=30)
    assert fit.predict_count(9, above=0).pmf(2) == close(stats.betabinom.pmf(2, 9, 7.5, 23.5))
    assert fit.predict_count(9, below=1).pmf(2) == close(stats.betabinom.pmf(7, 9, 7.5, 23.5))


def test_a_loss_on_a_count_of_a_million():
    fit = pre.Normal().from_summary(n=30, mean=0, sd=1)
    count = pre.decide(fit.predict_count(10**6, above=1), 2e5, losses.Linear()).expected_loss["below"]
    mean, sd, weights = normal_grid(30, 2000)
    assert count == close(1e6 * np.sum(weights * np.maximum(stats.norm.sf(1, mean, sd) - 0.2, 0)), 1e-4)


def test_groups_give_what_each_gives_alone():
    fit = pre.Normal().from_summary(n=[1, 5, 60], mean=[0, 1, 2], sd=[np.nan, 1, 2])
    together = fit.predict_count(10, above=0, below=3).sf(5)
    assert np.isnan(together[0])
    assert together[1:] == close([fit[key].predict_count(10, above=0, below=3).sf(5) for key in (1, 2)], 1e-7)


@pytest.mark.parametrize("limits", [{"above": -1.6}, {"above": -1.6, "below": 2}, {"above": 1, "below": 2}])
def test_a_table_of_many_answers_agrees_with_each_alone(limits):
    fit, some = pre.Normal().from_summary(n=30, mean=0, sd=1), [0, 150, 500, 900, 1000]
    masses = fit.predict_count(1000, **limits).pmf(np.arange(1001))
    assert masses.sum() == close(1, 1e-9)
    assert masses[some] == close([fit.predict_count(1000, **limits).pmf(k) for k in some], 1e-7)
    assert masses[501:].sum() == close(fit.predict_count(1000, **limits).sf(500), 1e-7)


def test_a_custom_loss_on_a_short_count_may_look_below_zero():
    count = pre.Normal().from_summary(n=10, mean=0, sd=1).predict_count(20, above=0.5)
    squared = losses.Custom(lambda guess, truth: (guess - truth) ** 2)
    assert pre.estimate(count, squared).value == pytest.approx(20 * stats.t.sf(0.5 / 1.1**0.5, 9), rel=1e-6)


def test_quantiles_of_a_count_reach_their_extremes_inside_the_ranges():
    prior = pre.Prior(mean=pre.between(0.2, 0.5), n=pre.between(1, 300))
    low, high = pre.Binomial(prior).from_summary(successes=9, trials=30).predict_total(500).interval(0.9)
    mean, n = np.array([[0.2], [0.5]]), np.geomspace(1, 300, 200)
    below = stats.betabinom.pmf(np.arange(501)[:, None, None], 500, 9 + mean * n, 21 + (1 - mean) * n).cumsum(axis=0)
    for found, share in ((low, 0.05), (high, 0.95)):
        quantiles = (below < share).sum(axis=0)
        assert (found.low, found.high) == (quantiles.min(), quantiles.max())
