"""Order statistics, quantiles, and limits for several values. Example numbers are Geisser's."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from compare import close
from scipy import optimize, stats

import predecide as pre

SEVEN = [-0.109, 0.404, -0.920, -1.208, -0.499, 0.064, 0.629]


def unit_normal(n):
    return pre.Normal().from_summary(n=n, mean=0.0, sd=1.0)


def bearings():
    return pre.Normal().from_summary(n=30, mean=0.8056, sd=0.00928)


def example_3_6():
    return pre.Exponential().from_summary(events=18, exposure=20 * 0.749)


def test_interval_for_k_of_the_next_m():
    fit = unit_normal(7)
    assert fit.prediction_interval(0.95, m=5) == close([-3.774349643, 3.774349643])
    assert fit.prediction_interval(0.95, m=20, k=18) == close([-3.31816685, 3.31816685])


def test_one_sided_limit_is_a_quantile_of_a_future_order_statistic():
    fit, factor = unit_normal(7), 2.644769421
    assert fit.prediction_interval(0.95, m=10, k=9, side="upper") == close([-math.inf, factor])
    assert fit.prediction_interval(0.95, m=10, k=9, side="lower") == close([-factor, math.inf])
    assert fit.predict_order(10, 9).ppf(0.95) == close(factor)


def test_tolerance_factors_are_exact():
    fit = unit_normal(10)
    assert fit.tolerance_interval(0.90, 0.95) == close([-2.856310849, 2.856310849])
    assert fit.tolerance_interval(0.90, 0.95, side="lower") == close([-2.354640132, math.inf])


@pytest.mark.parametrize(
    ("m", "expected"),
    [
        (20, 0.8814767295),
        (100, 0.896456147),  # printed 0.894
        (1000, 0.9103854435),
        (1_000_000, 0.9124734615),
    ],
)
def test_bearings_count_example_3_8(m, expected):
    count = bearings().predict_count(m, above=0.79)
    assert count.probability(at_least=m * 9 // 10) == close(expected)
    assert count.mean() == close(m * 0.9455125617)


def test_bearings_long_run_fraction_example_3_8():
    assert bearings().predict_fraction(above=0.79).sf(0.9) == close(0.9124756171)  # printed 0.913
    assert bearings().predict_fraction(below=0.79).cdf(0.1) == close(0.9124756171)


def test_two_sided_range():
    limits = {"above": 0.79, "below": 0.825}
    assert bearings().predict_fraction(**limits).sf(0.9) == close(0.7446696063)
    assert bearings().predict_count(50, **limits).probability(at_least=45) == close(0.7531599213)


def test_far_tails_keep_their_digits_and_are_never_nan():
    assert unit_normal(30).predict_count(10, above=12).probability(at_least=1) == close(6.738758883e-12, 1e-5)
    shares = stats.norm.cdf(np.linspace(-6, 6, 25))
    for limit in (-10, 10):
        fraction = unit_normal(5).predict_fraction(above=limit)
        assert fraction.cdf(shares) + fraction.sf(shares) == close(np.ones(25), 1e-7)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_groups_with_one_too_small(frame):
    twelve = np.arange(12.0)
    table = frame({"x": [*SEVEN, *twelve.tolist(), 3.0], "g": ["a"] * 7 + ["b"] * 12 + ["c"]})
    fit = pre.Normal().fit("x", data=table, by="g")
    _, high = fit.prediction_interval(0.95, m=5)
    expected = [np.mean(SEVEN) + 3.774349643 * np.std(SEVEN, ddof=1), 5.5 + 3.169988274 * math.sqrt(13)]
    assert high[:2] == close(expected)
    assert math.isnan(high[2])
    assert "c" in fit.skipped


def test_survivors_figure_3_1():
    count = example_3_6().predict_count(10, above=math.log(2))
    expected = [
        0.006620125538,
        0.03585333854,
        0.0964115432,
        0.1692208102,
        0.21441333,
        0.2047429752,
        0.1491424706,
        0.08182422664,
        0.03236611223,
        0.008340619165,
        0.001064448696,
    ]
    assert count.pmf(np.arange(11)) == close(expected)
    assert example_3_6().predict_fraction(above=math.log(2)).sf(0.5) == close(0.249448803)


def test_survivors_where_the_alternating_sum_cancels():
    pmf = example_3_6().predict_count(200, above=math.log(2)).pmf(np.arange(201))
    assert pmf[[0, 90, 200]] == close([1.570267754e-15, 0.0213521921, 6.363419176e-19], 1e-5)
    assert pmf.min() > 0
    assert pmf.sum() == close(1, 1e-7)


def test_exponential_intervals():
    fit = example_3_6()
    assert fit.tolerance_interval(0.9, 0.95, side="lower") == close([0.06189600703, math.inf])
    assert fit.predict_order(10, 1).ppf(0.05) == close(0.004274829888)
    assert fit.prediction_interval(0.9, m=5) == close([0.008827412852, 4.310165127])
    assert fit.prediction_interval(0.9, side="upper") == close([0, 14.98 * (10 ** (1 / 18) - 1)])


@pytest.mark.parametrize(
    ("n", "k", "m", "occasions", "level", "side", "factor"),
    [
        (8, 1, 3, 1, 0.95, "upper", 0.51230914),
        (8, 1, 3, 10, 0.95, "upper", 1.3630018),
        (12, 2, 3, 20, 0.9, "upper", 2.1192132),
        (25, 1, 3, 2, 0.9 ** (1 / 500), "upper", 2.0143697),
        (8, 1, 2, 10, 0.95, "both", 2.5725074),
    ],
)
def test_retesting_plans(n, k, m, occasions, level, side, factor):
    fit = pre.Normal().from_summary(n=n, mean=0, sd=1)
    assert fit.prediction_interval(level, m=m, k=k, occasions=occasions, side=side)[1] == close(factor, 1e-7)


@pytest.mark.parametrize(("n", "factor"), [(2, 36.5192146), (10, 3.39342948), (200, 2.1429443111)])
def test_two_sided_factors_match_toleranceinterval(n, factor):
    assert unit_normal(n).tolerance_interval(0.95)[1] == close(factor, 1e-8)


@pytest.mark.parametrize(("content", "level"), [(0.99, 0.999), (0.9, 0.2), (0.3, 0.6)])
def test_one_sided_factors_are_noncentral_t(content, level):
    n = np.array([2, 3, 10, 10, 1000])
    expected = stats.nct.ppf(level, n - 1, stats.norm.ppf(content) * np.sqrt(n)) / np.sqrt(n)
    fit = pre.Normal().from_summary(n=n, mean=5, sd=2)
    assert fit.tolerance_interval(content, level, side="upper")[1] == close(5 + 2 * expected, 1e-7)
    assert fit.posterior_quantile(content).ppf(level) == close(5 + 2 * expected, 1e-7)


@pytest.mark.parametrize(("n", "m", "k"), [(2, 5, 5), (5, 1000, 990), (8, 20, 2), (10**6, 3, 2), (30, 10**9, 10**8)])
@pytest.mark.parametrize("side", ["both", "upper"])
def test_limits_hold_what_they_promise(n, m, k, side):
    fit = unit_normal(n)
    low, high = fit.prediction_interval(0.99, m=m, k=k, side=side)
    assert fit.predict_count(m, above=low, below=high).cdf([k - 1] * 3)[0] == close(0.01, 1e-6)


def test_a_known_sd_and_known_parameters():
    offset = stats.norm.ppf(0.975) / 2
    radius = optimize.brentq(lambda r: stats.norm.cdf(offset + r) - stats.norm.cdf(offset - r) - 0.9, 0, 9, xtol=1e-13)
    assert pre.Normal(sd=1).from_summary(n=4, mean=0).tolerance_interval(0.9)[1] == close(radius, 1e-8)
    certain = pre.Normal(pre.Prior(mean=0, n=math.inf), sd=1).fit([1.0])
    assert certain.tolerance_interval(0.9)[1] == close(stats.norm.ppf(0.95), 1e-8)
    assert certain.predict_order(4, 4).sf(9) == close(4 * stats.norm.sf(9), 1e-8)
    assert certain.posterior_quantile(0.9).std() == 0


def test_factors_along_a_regression_line_are_those_of_each_point():
    fit = pre.Regression("y ~ x").fit({"x": np.arange(7.0), "y": SEVEN})
    x = np.linspace(-5, 30, 700)
    alone = [fit.at({"x": each}).tolerance_interval(0.9)[1] for each in x[::150]]
    assert fit.at({"x": x}).tolerance_interval(0.9)[1][::150] == close(alone, 1e-7)


def test_moments_and_density_of_an_order_statistic():
    least = example_3_6().predict_order(10, 1)  # the least of ten exponential times is a tenth of one
    expected = stats.lomax(18, scale=1.498)
    assert [least.mean(), least.std()] == close([expected.mean(), expected.std()], 1e-7)
    assert least.pdf([0.01, 0.5]) == close(expected.pdf([0.01, 0.5]), 1e-6)
    assert least.sf(100) == close(expected.sf(100), 1e-7)
    assert unit_normal(2).predict_order(3, 3).var() == math.inf


def test_b10_life_at_a_constant_rate():
    expected = -math.log(0.9) / stats.gamma.isf([0.05, 0.5], 18, scale=1 / 14.98)
    assert example_3_6().posterior_quantile(0.1).ppf([0.05, 0.5]) == close(expected, 1e-8)


@pytest.mark.parametrize("side", ["both", "upper", "lower"])
def test_limits_for_counts_are_the_narrowest_that_reach_the_level(side):
    fit = pre.Poisson().from_summary(events=90, exposure=6)
    rates = stats.gamma.ppf((np.arange(4000) + 0.5) / 4000, 90.5, scale=1 / 6)
    ahead = stats.nbinom(90.5, 6 / 7)

    def chance(low, high):
        inside = stats.poisson.cdf(high, rates) - stats.poisson.cdf(low - 1, rates)
        return np.mean(stats.binom.sf(8, 10, inside) ** 2)

    tails = np.geomspace(0.2, 1e-4, 600)
    lows = np.zeros(600) if side == "upper" else ahead.ppf(tails)
    highs = np.full(600, np.inf) if side == "lower" else ahead.isf(tails)
    expected = next(limits for limits in dict.fromkeys(zip(lows, highs, strict=True)) if chance(*limits) >= 0.95)
    assert fit.prediction_interval(m=10, k=9, occasions=2, side=side) == expected


def test_outcomes_in_groups_that_need_different_limits():
    fit = pre.Binomial().from_summary(successes=[0, 5, 99, 0], trials=[100, 10, 100, 0])
    np.testing.assert_array_equal(fit.tolerance_interval(0.9), [[0, 0, 1, np.nan], [0, 1, 1, np.nan]])
    assert fit.predict_order(5, 5).sf(0)[1] == close(stats.betabinom.sf(0, 5, 5.5, 5.5))


def test_a_range_of_priors_spans_the_limits_of_each():
    def limit(mean):
        fit = pre.Normal(pre.Prior(mean=mean, n=4)).from_summary(n=10, mean=0, sd=1)
        return fit.tolerance_interval(0.9, side="lower")[0]

    span, each = limit(pre.between(-1, 3)), [limit(mean) for mean in np.linspace(-1, 3, 41)]
    assert max(each) > max(each[0], each[-1])
    assert [span.low, span.high] == close([min(each), max(each)], 1e-3)


@pytest.mark.parametrize(
    ("ask", "named"),
    [
        (lambda fit: fit.prediction_interval(95), "level"),
        (lambda fit: fit.prediction_interval(m=3, k=4), "k must"),
        (lambda fit: fit.prediction_interval(m=[2, 3], k=[1, 1, 1]), "k has shape"),
        (lambda fit: fit.prediction_interval(occasions=1.5), "occasions"),
        (lambda fit: fit.tolerance_interval(0.9, side="left"), "side"),
        (lambda fit: fit.tolerance_interval(1.0), "content"),
        (lambda fit: fit.predict_order(5, 0), "rank"),
        (lambda fit: fit.predict_order(5, 6), "rank"),
        (lambda fit: fit.posterior_quantile(10), "p must"),
    ],
)
def test_bad_input(ask, named):
    with pytest.raises(pre.InputError, match=named):
        ask(unit_normal(7))


def test_groups_of_one_size_have_the_order_statistics_of_each_alone():
    fit = pre.Normal().from_summary(n=[7, 7, 1], mean=[0, 50, 3], sd=[1, 4, 0])
    together, alone = fit.predict_order(10, 9), fit[1].predict_order(10, 9)
    assert together.ppf(0.95)[0] == pytest.approx(2.6448, abs=1e-4)
    assert together.mean()[1] == pytest.approx(alone.mean())
    assert together.partial_moment(1, above=55)[1] == pytest.approx(alone.partial_moment(1, above=55))
    assert np.isnan(together.mean()[2])
