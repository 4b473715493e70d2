"""Expected values come from independent quadratures: recorded, or `Exact` below."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import predecide as pre
from predecide.distributions.families.long_beta_binomial import LongBetaBinomial

STEADY = [4, 6, 5, 3, 7, 5, 2, 8, 5, 4, 6, 9, 1, 5, 5]
BURSTY = [0, 7, 2, 15, 1, 4, 0, 9, 3, 22]
CASES, SIZES = [2, 9, 4, 15, 1, 7, 12, 3], [40, 52, 61, 48, 35, 70, 55, 44]


def close(expected, rel=1e-5):
    return pytest.approx(expected, rel=rel)


class Exact:
    """With equal exposures, φμ/(1 + φμ) given φ is beta, which leaves a sum over √φ."""

    def __init__(self, counts):
        y, n = np.array(counts), len(counts)
        nodes, weights = np.polynomial.legendre.leggauss(200)
        root = (nodes + 1) / 2 * np.sqrt(n / 3)
        self.size = root**-2
        self.a, self.b = y.sum() + 0.5, n * self.size
        log = (special.gammaln(y[:, None] + self.size) - special.gammaln(self.size)).sum(axis=0)
        log += special.betaln(self.a, self.b) - np.log(root)
        self.weights = special.softmax(log + np.log(weights))

    def chance_that_odds_are_below(self, odds):
        return self.weights @ stats.betaprime.cdf(odds, self.a, self.b)

    def average(self, figure):
        events = stats.beta.ppf((np.arange(600)[:, None] + 0.5) / 600, self.a, self.b)
        return figure(self.size, 1 - events).mean(axis=0) @ self.weights


def test_bursty_counts():
    fit = pre.NegativeBinomial().fit(BURSTY)
    assert fit.predict().cdf([0, 10, 30]) == close([0.20686309, 0.77597553, 0.9591764])
    assert [fit.predict().mean(), fit.predict_total(7).mean() / 7] == close([7.5980317] * 2)
    assert fit.prediction_interval() == (0, 38)


def test_near_poisson_and_all_zeros():
    steady = pre.NegativeBinomial().fit(STEADY, counts=[4] * 15).predict()
    assert [steady.cdf(2), steady.cdf(9), steady.mean()] == close([0.1345695, 0.96151235, 5.009517])
    quiet = pre.NegativeBinomial().fit([0] * 8).predict()
    assert [quiet.cdf(0), quiet.cdf(1), quiet.mean()] == close([0.94134758, 0.99124722, 0.071390322])


def test_unequal_exposure(real_data):
    table = pd.read_csv(real_data / "airline_incidents.csv")
    fit = pre.NegativeBinomial().fit("incidents_85_99", exposure="avail_seat_km_per_week", data=table)
    assert [fit.posterior("rate").mean(), fit.posterior("dispersion").mean()] == close([7.7981274e-9, 1.0859682])
    assert [fit.predict_total(1e9).sf(20), fit.predict_total(1e9).cdf(0)] == close([0.082936881, 0.12766573])


def test_the_rate_and_a_fraction():
    fit, exact = pre.NegativeBinomial().fit(BURSTY), Exact(BURSTY)
    assert fit.posterior("rate").cdf(5) == close(exact.chance_that_odds_are_below(5 / exact.size))
    odds_at_which_a_fifth_are_zero = 0.2 ** (-1 / exact.size) - 1
    assert fit.predict_fraction(below=1).sf(0.2) == close(
        exact.chance_that_odds_are_below(odds_at_which_a_fifth_are_zero)
    )
    excess = fit.posterior("rate").partial_moment(1, above=5) - fit.posterior("rate").partial_moment(1, below=5)
    assert excess == close(7.5980317 - 5)


def test_counts_in_a_range_and_long_totals():
    fit, exact = pre.NegativeBinomial().fit(BURSTY), Exact(BURSTY)

    def inside(size, p):
        return stats.nbinom.cdf(11, size, p) - stats.nbinom.cdf(2, size, p)

    few = exact.average(lambda *given: stats.binom.cdf(5, 10, inside(*given)))
    assert fit.predict_count(10, above=2, below=12).cdf(5) == close(few, 1e-4)
    assert fit.predict_fraction(above=2, below=12).cdf(0.4) == close(exact.average(lambda *at: inside(*at) < 0.4), 2e-3)
    assert fit.predict_total(1000).cdf(6000) == close(
        exact.average(lambda size, p: stats.nbinom.cdf(6000, 1000 * size, p))
    )


def test_a_total_is_one_row_only_with_exposure():
    rows, one_row = (pre.NegativeBinomial().fit(BURSTY, exposure=given).predict_total(7) for given in (None, 1))
    assert rows.mean() == close(one_row.mean())
    assert one_row.std() > 1.5 * rows.std()


def test_groups_and_updates_match_single_fits():
    fit = pre.NegativeBinomial().fit([*BURSTY[:4], 3, *STEADY], by=["a"] * 4 + ["b"] + ["c"] * 15)
    fit = fit.update(BURSTY[4:], by=["a"] * 6)
    assert list(fit.skipped) == ["b"]
    assert fit.predict().cdf(10)[0] == close(0.77597553)
    assert fit.predict_total([1, 1, 3]).ppf(0.9)[2] == pre.NegativeBinomial().fit(STEADY).predict_total(3).ppf(0.9)
    assert fit["a"].predict().cdf(10) == close(0.77597553)
    assert np.isnan(fit.predict_count(5, above=1, below=4).median()).tolist() == [False, True, False]


def test_beta_binomial():
    fit = pre.BetaBinomial().fit(CASES, trials=SIZES)
    assert fit.predict_total(50).cdf([0, 15]) == close([0.068106043, 0.91092883])
    assert [fit.posterior("rate").mean(), fit.predict().sf(0)] == close([0.14338232] * 2)


def test_single_trials_say_nothing_about_dispersion():
    fit = pre.BetaBinomial().fit([1, 0, 0, 1, 0, 0, 0], trials=[1] * 7)
    assert fit.posterior("rate").cdf(0.3) == close(stats.beta.cdf(0.3, 2.5, 5.5))
    assert fit.posterior("dispersion").cdf(0.25) == close(0.5)
    assert fit.predict_fraction(below=1).cdf(0.6) == close(stats.beta.cdf(0.6, 5.5, 2.5))
    assert fit.predict_count(10, above=0).cdf(3) == close(stats.betabinom.cdf(3, 10, 2.5, 5.5))


@pytest.mark.parametrize(
    ("model", "values", "options", "said"),
    [
        (pre.NegativeBinomial, [3], {}, "Poisson"),
        (pre.NegativeBinomial, [3, 1.5], {}, "1.5"),
        (pre.NegativeBinomial, [3, 1], {"exposure": [1, 0]}, "exposure"),
        (pre.BetaBinomial, [3, 9], {"trials": 5}, "more than"),
    ],
)
def test_bad_rows(model, values, options, said):
    with pytest.raises(pre.InputError, match=said):
        model().fit(values, **options)


def test_rows_of_a_billion_trials_are_draws_from_the_beta_law():
    shares = np.array([0.11, 0.16, 0.09, 0.13, 0.2, 0.12])
    root, rate = (np.arange(400)[:, None] + 0.5) / 400, (np.arange(600) + 0.5) / 600
    worth = root**-2 - 1
    log = sum(stats.beta.logpdf(share, worth * rate, worth * (1 - rate)) for share in shares)
    weights = special.softmax(log - np.log(rate * (1 - rate)) / 2)
    fit = pre.BetaBinomial().fit(np.round(shares * 10**9), trials=10**9)
    assert fit.posterior("rate").mean() == close(np.sum(weights * rate))
    assert fit.posterior("dispersion").mean() == close(np.sum(weights * root**2))


def test_rows_of_a_billion_trials_that_all_agree():
    def log_rising(a, k):
        return mpmath.loggamma(a + k) - mpmath.loggamma(a)

    def weight(rest, rate):
        """`rest` is 1 − √ρ."""
        worth, k = mpmath.mpf(1 - rest) ** -2 - 1, 10**9
        both = log_rising(worth * rate, k) + log_rising(worth * (1 - rate), k) - 2 * log_rising(worth, k)
        return float(mpmath.exp(4 * both) / mpmath.sqrt(rate * (1 - rate)))

    nodes, rule = special.roots_sh_legendre(24)
    with mpmath.workdps(30):
        weights = np.outer(rule, rule) * np.vectorize(weight)(0.1 * nodes[:, None], nodes)
    fit = pre.BetaBinomial().fit([0, 10**9] * 4, trials=10**9)
    assert fit.posterior("rate").median() == close(0.5)
    assert fit.posterior("rate").var() == close(np.sum(weights * (nodes - 0.5) ** 2) / weights.sum())


@pytest.mark.parametrize(("a", "b"), [(0.01, 0.3), (3, 8), (9000, 21000), (3e5, 7e5)])
def test_tails_of_long_rows_match_the_summed_masses(a, b):
    counts, masses = np.array([0, 400, 1200, 1490, 1800, 4700]), stats.betabinom.pmf(np.arange(5001), 5000, a, b)
    with np.errstate(all="ignore"):
        below, above = LongBetaBinomial(*np.array([5000.0, a, b])).tails(counts.astype(float))
    assert below == pytest.approx(np.cumsum(masses)[counts], rel=1e-7, abs=1e-200)
    assert above == pytest.approx(np.cumsum(masses[::-1])[::-1][counts + 1], rel=1e-7, abs=1e-200)


def test_separate_rows_are_not_worded_as_one_large_row():
    fit = pre.NegativeBinomial().fit([0, 7, 2, 15, 1], exposure=[3, 5, 2, 8, 4])
    assert "the next 100 rows (each with an exposure of 1)" in str(pre.forecast(fit, m=100, k=100))
    assert "the next row, with 100 units" in str(fit.predict_total(100))


def test_many_counts_at_once_agree_with_a_few_at_a_time():
    ahead, counts = pre.NegativeBinomial().fit(BURSTY).predict(), np.arange(3000)
    assert ahead.pmf(counts)[::100] == close(ahead.pmf(counts[::100]), 1e-7)
    assert ahead.sf(counts)[::100] == close(ahead.sf(counts[::100]), 1e-6)


def test_any_loss_reaches_the_end_of_a_long_tail():
    ahead = pre.NegativeBinomial().fit(BURSTY).predict()
    found = pre.choose(ahead, {"short": lambda k: np.maximum(k - 12.5, 0), "square": np.square}).expected_loss
    assert found["short"] == close(ahead.partial_moment(1, above=12.5), 1e-7)
    assert found["square"] == close(ahead.var() + ahead.mean() ** 2, 1e-6)


def test_the_difference_of_two_long_tailed_counts():
    fits = [pre.NegativeBinomial().fit(values) for values in (BURSTY, [3, 0, 1, 9, 4, 0])]
    (first, second), gap = (fit.predict() for fit in fits), pre.difference(*fits).predict()
    counts = np.arange(190)
    assert gap.sf(3) == close(second.pmf(counts) @ first.sf(counts + 3), 1e-6)
    assert gap.partial_moment(1, above=2.5) == close(
        second.pmf(counts) @ first.partial_moment(1, above=counts + 2.5), 1e-4
    )


def test_draws_follow_each_groups_own_law():
    ahead = pre.NegativeBinomial().fit([*BURSTY, 5, 300, 410, 350], by=[0] * len(BURSTY) + [1, 2, 2, 2]).predict()
    draws, middle = ahead.rvs(20_000, rng=0), np.nan_to_num(ahead.median())
    assert np.isnan(draws[:, 1]).all()
    assert (draws <= middle).mean(axis=0)[::2] == close(ahead.cdf(middle)[::2], 0.03)
