"""What the default model makes of grouped rows. All data are synthetic."""

import numpy as np
import pytest
from scipy import special, stats

import predecide as pre
from predecide.inference.family import Observed

GROUP = np.repeat(np.arange(30), 10)
RNG = np.random.default_rng(5)
EFFECT, NOISE, X = RNG.normal(size=30)[GROUP], RNG.normal(size=300), RNG.uniform(0, 1, 300)


def test_skewed_values_whose_logs_lean_the_other_way_get_a_sensible_upper_limit():
    values = np.exp(0.2 * EFFECT) * stats.expon.ppf(stats.norm.cdf(NOISE))
    effects = np.exp(0.2 * stats.norm.ppf((np.arange(1000) + 0.5) / 1000))
    for fit in pre.Auto().fit(values, batch=GROUP), pre.Regression("y ~ (1 | g)").fit({"y": values, "g": GROUP}):
        low, high = fit.prediction_interval(0.95)
        assert low >= 0
        assert 0.015 < np.mean(np.exp(-high / effects)) < 0.04  # the true chance of a higher value


def test_amounts_near_zero_get_no_negative_limit():
    values = RNG.uniform(0.2, 10, 40)
    assert pre.Normal().fit(values, batch=GROUP[::3][:40]).prediction_interval(0.99)[0] < 0
    assert pre.Auto().fit(values, batch=GROUP[::3][:40]).prediction_interval(0.99)[0] >= 0


def test_the_scale_is_judged_with_the_terms():
    x = np.exp(4 * X)
    fit = pre.Regression("y ~ x + (1 | g)").fit({"y": 5 + 3 * x + EFFECT + NOISE, "x": x, "g": GROUP})
    assert fit.predict({"x": 80}).median() == pytest.approx(245, rel=0.01)


def test_roots_answer_as_a_normal_model_of_the_roots():
    roots = 5 + EFFECT + NOISE
    fit, plain = pre.Auto().fit(roots**2, batch=GROUP), pre.Normal().fit(roots, batch=GROUP)
    assert fit.model_name == "RootNormal" and "300 values" in str(fit)
    assert np.sqrt(fit.tolerance_interval(0.9, 0.95)) == pytest.approx(plain.tolerance_interval(0.9, 0.95), rel=0.01)
    assert fit.predict().mean() == pytest.approx(plain.predict().mean() ** 2 + plain.predict().var(), rel=0.005)


@pytest.mark.parametrize("repeats", [1, 3])
def test_batches_with_one_value_each_are_a_plain_sample(repeats):
    values = 10 + EFFECT[::10]
    fit = pre.Auto().fit(values.repeat(repeats), batch=np.arange(30).repeat(repeats))
    assert fit.prediction_interval(0.95) == pytest.approx(pre.Auto().fit(values).prediction_interval(0.95))


def test_a_response_that_is_constant_in_each_group_is_refused_with_advice():
    with pytest.raises(pre.InputError, match="keep one row of each group"):
        pre.Regression("y ~ x + (1 | g)", family=pre.Gamma()).fit({"y": np.exp(EFFECT), "x": X, "g": GROUP})


@pytest.mark.parametrize("role", ["trials", "exposure"])
def test_new_rows_bring_their_own_size(role):
    table = {"y": RNG.binomial(50, special.expit(X + 0.3 * EFFECT - 2)), "n": np.full(300, 50), "x": X, "g": GROUP}
    fit = pre.Regression("y ~ x + (1 | g)").fit(table, **{role: "n"})
    each = fit.predict({"x": 0.5, "g": 3}).mean()
    rows = fit.at({"x": [0.5, 0.5], "g": [3, 3], "n": [10, 200]})
    assert rows.predict().mean() == pytest.approx([10 * each, 200 * each])
    assert rows[1].predict().mean() == pytest.approx(200 * each)
    assert fit.predict({"x": 0.5, "g": 3, "n": 10}).mean() == pytest.approx(10 * each)


def test_the_beta_binomial_kernel_is_the_log_likelihood_up_to_a_constant():
    events, trials = np.array([[[0.0, 3, 40, 9000]]]), np.array([[[5.0, 9, 40, 30_000]]])
    log_odds, dispersion = np.array([[-2.0], [0.5], [3.0]]), np.array([[-11.0], [-3.0], [2.0]])
    a, b = (np.exp(-dispersion) * special.expit(sign * log_odds) for sign in (1, -1))
    found = pre.BetaBinomial().kernel(Observed(events, events, trials), None).values([log_odds, dispersion])
    assert np.ptp(found - stats.betabinom.logpmf(events, trials, a, b), axis=1) == pytest.approx(0, abs=1e-8)


def test_failures_in_many_pooled_groups():
    group = np.arange(250).repeat(4)
    lives = RNG.exponential(np.exp(0.5 * RNG.normal(size=250))[group])
    fit = pre.Exponential().fit(np.minimum(lives, 1), censored=lives > 1, by=group, pool=True)
    # Without memory, each running unit fails as a new one would.
    expected = np.bincount(group, lives > 1) * fit.predict().cdf(0.5)
    assert fit.predict_failures(0.5).mean() == pytest.approx(expected, abs=0.005)


def test_a_count_of_values_past_a_limit_that_none_can_reach():
    assert pre.Normal().fit(EFFECT + NOISE, batch=GROUP).predict_count(20, above=1e9).interval(0.9) == (0, 0)


def test_an_expected_zero_is_no_outlier_and_no_misfit():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 150)
    table = {"x": x, "y": np.maximum(rng.normal(x - 6, 1.2), 0) ** 2}  # where x is small, nearly every value is 0

    fit = pre.Regression("y ~ x").fit(table)

    assert fit.predict({"x": 1}).cdf(0) > 0.999
    assert pre.outliers(fit).p_value > 0.05
    assert pre.criticize(fit).p_value > 0.05


def skewed_lots(lots, size):
    rng, lot = np.random.default_rng(0), np.repeat(np.arange(lots), size)
    return np.exp(rng.normal(0, 0.4, lots)[lot] + rng.normal(0, 0.6, lots * size)), lot


def test_pooled_lognormal_values_have_the_moments_that_their_logs_imply():
    values, lot = skewed_lots(40, 200)
    logs = np.log(values).reshape(40, 200)
    own = stats.lognorm(np.sqrt(logs.var(axis=1, ddof=1).mean()), scale=np.exp(logs.mean(axis=1)))
    fit = pre.Auto().fit(values, by=lot, pool=True)

    assert fit.model_name == "LogNormal"
    assert fit.predict().mean() == pytest.approx(own.mean(), rel=0.02)
    assert fit.predict().var() == pytest.approx(own.var(), rel=0.05)
    assert pre.Auto().fit(values, batch=lot).predict().mean() == pytest.approx(values.mean(), rel=0.02)


def test_the_default_decides_on_the_means_of_skewed_groups():
    values, lot = skewed_lots(8, 12)
    mean = pre.Auto().fit(values, by=lot, pool=True).posterior("mean")

    assert set(pre.decide(mean, 0.2, pre.losses.Linear()).action) == {"above"}


def test_three_skewed_batches_leave_the_mean_without_bound():
    values, lot = skewed_lots(3, 12)

    assert pre.LogNormal().fit(values, batch=lot).predict().mean() == np.inf


def test_a_running_unit_as_old_as_the_failures_shows_no_spread():
    with pytest.raises(pre.InputError, match="no group has two different values"):
        pre.Weibull().fit([3, 3, 3, 5, 5, 8, 8], failed=[1, 1, 0, 1, 0, 1, 1], by=list("aaabbcc"), pool=True)
