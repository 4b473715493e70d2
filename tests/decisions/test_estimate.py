"""Estimates under each loss. Section numbers refer to Longford, Statistical Decision Theory."""

import numpy as np
import polars as pl
import pytest
from compare import close
from scipy import stats

import predecide as pre
from examples import FAULTS, LINES, normal
from predecide import losses


def test_asymmetric_quadratic_estimate_of_a_mean():  # Table 2.1: offset 0.1639, loss 0.0668
    mean = pre.Normal(sd=1).fit(np.zeros(50)).posterior("mean")
    best = pre.estimate(mean, losses.Quadratic(over=20))
    assert (best.value, best.expected_loss) == close((-0.163896260427, 0.0668327494697))
    at_sample_mean = pre.decide(mean, 0, losses.Quadratic(over=20)).expected_loss
    assert at_sample_mean["above"] + at_sample_mean["below"] == close(0.21)


def test_linear_and_linex_estimates_of_a_mean():  # (2.8) and 2.4.1
    best = pre.estimate(normal(3, 0.2), losses.Linear(over=20))
    assert (best.value, best.expected_loss) == close((2.66632176121, 0.416604230269))
    best = pre.estimate(normal(3, 0.2), losses.Linex(2))
    assert (best.value, best.expected_loss) == close((3 - 0.04, 0.08))


def test_relative_quadratic_loss_gives_the_minimum_mse_factors():  # 3.1
    fit = pre.Normal().from_summary(n=10, mean=0, sd=1)
    best = pre.estimate(fit.posterior("variance"), losses.Quadratic(relative=True))
    assert (best.value, best.expected_loss) == close((9 / 11, 2 / 11))
    best = pre.estimate(fit.posterior("sd"), losses.Quadratic(relative=True))
    h = 0.972659274122
    assert (best.value, best.expected_loss) == close((h, 1 - h**2))


@pytest.mark.parametrize(
    "n, under, c, d",
    [
        (5, 100, (4.60373600349, 6.1724856938), (1.84615792905, 1.86516348186)),
        (10, 5, (1.37144695856, 0.904556215115), (1.13150923556, 0.142290912381)),
        (30, 20, (1.5146390433, 0.733048539604), (1.1613340589, 0.0743169267376)),
    ],
)
def test_inflation_factors_for_a_variance_and_an_sd(n, under, c, d):  # 3.2; c > d², the book says less
    fit = pre.Normal().from_summary(n=n, mean=0, sd=1)
    best = pre.estimate(fit.posterior("variance"), losses.Linear(under=under, relative=True))
    assert (best.value, best.expected_loss) == close(c)
    assert best.value == close((n - 1) / stats.chi2.ppf(1 / (under + 1), n + 1))
    best = pre.estimate(fit.posterior("sd"), losses.Quadratic(under=under, relative=True))
    assert (best.value, best.expected_loss) == close(d)


def test_multiplicative_and_linex_estimates_of_a_rate():
    rate = pre.Exponential().from_summary(events=6, exposure=3).posterior("rate")
    best = pre.estimate(rate, losses.Multiplicative(under=4))
    assert (best.value, best.expected_loss) == close((2.4658326375, 0.787059328458), rel=1e-7)
    best = pre.estimate(rate, losses.Linex(-1.5))
    assert (best.value, best.expected_loss) == close((2.77258872224, 1.15888308336))


def test_custom_losses_and_sums():  # 5.3
    cubic = losses.Custom(lambda estimate, truth: np.where(estimate > truth, 5, 1) * np.abs(estimate - truth) ** 3)
    best = pre.estimate(normal(10, 2), cubic)
    assert (best.value, best.expected_loss) == close((8.99535200097, 26.9569087945), rel=1e-6)
    both = 2 * losses.Linear(under=3) + losses.Quadratic(over=4)
    best = pre.estimate(normal(10, 2), both)
    assert (best.value, best.expected_loss) == close((9.5589759289, 15.7775577331), rel=1e-6)
    assert pre.decide(normal(10, 2), 9, both).expected_loss == close({"above": 4.14541439001, "below": 12.5350016487})


def test_how_many_spares_to_stock():
    demand = pre.Poisson().fit(FAULTS).predict_total(3)
    best = pre.estimate(demand, losses.Linear(under=9))
    assert (best.value, best.expected_loss) == close((33, 10.0201502173))
    best = pre.estimate(demand, losses.Quadratic(under=9))
    assert (best.value, best.expected_loss) == close((30.7348379779, 81.2988780919))


def test_estimates_for_groups():
    fit = pre.Normal().fit("size", data=pl.DataFrame(LINES), by="line")
    best = pre.estimate(fit.posterior("mean"), losses.Linear(over=3))
    assert best.value == close([1.61325103351, 6.05719095842, 3.74407127983])
    assert best.expected_loss == close([2.16024689947, 2.82842712475, 1.22063148431])


def test_a_custom_loss_that_only_rewards_a_near_hit_gives_the_mode():
    missed = losses.Custom(lambda estimate, truth: 1.0 * (np.abs(estimate - truth) > 0.01))
    assert pre.estimate(stats.gamma(4), missed).value == close(3, 1e-3)


@pytest.mark.parametrize("price", [10, -3000])
def test_the_best_estimate_may_lie_far_outside_the_distribution(price):
    mean = pre.Normal().from_summary(n=10_000, mean=100, sd=5).posterior("mean")
    loss = losses.Custom(lambda estimate, truth: (estimate - truth) ** 2 + price * estimate)
    assert pre.estimate(mean, loss).value == close(100 - price / 2, 1e-6)


def test_linex_is_infinite_on_a_power_tail_however_far_out_that_shows():
    variance = pre.Normal().from_summary(n=500, mean=1, sd=0.1).posterior("variance")
    time = pre.Exponential().from_summary(events=500, exposure=500).predict()
    for law in (variance, time):
        with pytest.raises(pre.InputError, match="infinite"):
            pre.estimate(law, losses.Linex(-0.01))
    assert pre.estimate(variance, losses.Linex(1)).value == close(0.01 * 499 / 497, 1e-4)


def test_a_steep_linex_loss_is_huge_but_finite():
    found = pre.decide(pre.Normal(sd=1).fit([0]).posterior("mean"), 0, losses.Linex(25)).expected_loss
    assert found["above"] == close(np.exp(312.5))


def test_order_statistics_of_groups_with_several_sizes_are_those_of_each_group_alone():
    values, keys = np.random.default_rng(0).normal(10, 2, 26), np.repeat([0, 1, 2, 3], [6, 9, 1, 10])
    fit = pre.Normal().fit(np.append(values, values[:6] * 3), by=np.append(keys, [4] * 6))
    least, most = fit.predict_order(2, 1).mean(), fit.predict_order(2, 2).mean()
    groups = [values[keys == 0], values[keys == 1], values[keys == 3], values[:6] * 3]
    # The gap between two future values is √2·s times a t value.
    gaps = [np.sqrt(2) * each.std(ddof=1) * stats.t(len(each) - 1).expect(abs) for each in groups]
    assert np.delete(most - least, 2) == close(gaps, 1e-6)
    assert np.isnan(most[2])


def test_your_own_loss_is_infinite_where_the_nodes_of_a_posterior_stop_short_of_its_tail():
    total = pre.Gamma().fit([10.1, 12.0, 8.4, 15.2, 8.1, 7.7, 4.3, 6.2, 8.3, 11.0]).predict_total(1000)
    assert total.mean() == np.inf
    with pytest.raises(pre.InputError, match="infinite"):
        pre.decide(total, 9000, losses.Custom(lambda guess, truth: np.abs(guess - truth) ** 1.5))
    capped = pre.decide(total, 9000, losses.Custom(lambda guess, truth: 1.0 * (guess != truth)))
    assert capped.expected_loss["below"] == close(total.sf(9000), 1e-6)
