"""The default regression where a log link would explode."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import predecide as pre


def harvests(n, seed=0, *, whole=False):
    """The mean is 5 + 30·area, and areas are skewed."""
    rng = np.random.default_rng(seed)
    area = rng.lognormal(0, 1, n)
    amounts = rng.gamma(6, (5 + 30 * area) / 6)
    return pd.DataFrame({"area": area, "y": rng.poisson(amounts / 8) if whole else amounts})


def test_a_mean_that_is_linear_is_found_and_extrapolated_along_its_line():
    fit = pre.Regression("y ~ area").fit(harvests(200))
    far = fit.at({"area": 100})

    assert "Gamma with a mean that is linear" in str(fit)
    assert fit.coefficients["area"] == pytest.approx(30, rel=0.1)
    assert far.posterior("mean").median() == pytest.approx(3005, rel=0.1)
    assert far.predict().interval(0.9) == pytest.approx(stats.gamma(6, scale=3005 / 6).interval(0.9), rel=0.2)


def test_counts_with_a_linear_mean_keep_their_rate_and_their_totals():
    there = pre.Regression("y ~ area", family=pre.Auto()).fit(harvests(300, whole=True)).at({"area": 40})

    assert there.posterior("rate").median() == pytest.approx(1205 / 8, rel=0.15)
    assert there.predict_total(4).mean() == pytest.approx(4 * there.predict().mean(), rel=0.02)


def test_a_log_linear_mean_keeps_its_coefficients():
    rng = np.random.default_rng(1)
    x = rng.normal(size=200)
    fit = pre.Regression("y ~ x").fit({"x": x, "y": rng.poisson(np.exp(0.3 + 0.6 * x))})

    assert fit.coefficients["x"] == pytest.approx(0.6, abs=0.1)


def test_with_many_rows_the_posterior_sits_at_the_maximum_of_the_likelihood():
    table = harvests(6000)
    knee = 0.2 * stats.gmean(table.y)

    def deviance(coefficients):
        line = coefficients[0] + coefficients[1] * table.area
        mean = (line + np.hypot(line, 2 * knee)) / 2
        return np.sum(table.y / mean + np.log(mean))

    best = optimize.minimize(deviance, [5, 30], method="Nelder-Mead").x

    assert list(pre.Regression("y ~ area").fit(table).coefficients.values()) == pytest.approx(best, abs=0.03)


@pytest.mark.parametrize("n", [60, 3000])
def test_an_sd_that_grows_in_step_does_not_explode_at_a_far_row(n):
    rng = np.random.default_rng(2)
    x = rng.uniform(1, 10, n)
    fit = pre.Regression("y ~ x").fit({"x": x, "y": -20 + 3 * x + x * rng.normal(size=n)})

    assert 50 < fit.at({"x": 100}).posterior("sd").median() < 250  # a log link gives over 10⁷
    assert fit.posterior("sd").median() == pytest.approx(5.5, rel=0.25)


def test_an_sd_that_does_grow_exponentially_is_followed_to_both_ends():
    rng = np.random.default_rng(3)
    x = rng.uniform(-2, 2, 1500)
    fit = pre.Regression("y ~ x").fit({"x": x, "y": np.exp(x) * rng.normal(size=1500)})

    assert fit.at({"x": [-2, 2]}).posterior("sd").median() == pytest.approx(np.exp([-2, 2]), rel=0.1)


def test_units_groups_and_updates_change_nothing():
    small, large = harvests(60), harvests(60, seed=5).assign(y=lambda table: 1000 * table.y)
    model, new = pre.Regression("y ~ area"), {"area": 20}
    alone = [model.fit(table).predict(new).ppf(0.9) for table in (small, large)]

    together = model.fit(pd.concat([small.assign(farm="a"), large.assign(farm="b")]), by="farm")

    assert together.predict(new).ppf(0.9) == pytest.approx(alone, rel=0.01)
    assert model.fit(large.assign(y=large.y / 1000)).predict(new).ppf(0.9) == pytest.approx(alone[1] / 1000, rel=0.01)
    assert model.fit(small[:40]).update(small[40:]).predict(new).ppf(0.9) == pytest.approx(alone[0], rel=1e-6)


def test_large_whole_amounts_are_not_counts():
    table = harvests(80).assign(y=lambda table: (1000 * table.y).round())

    assert "NegativeBinomial" not in str(pre.Regression("y ~ area").fit(table))


def test_a_far_row_does_not_change_the_answers_at_others():
    rng = np.random.default_rng(4)
    x = rng.normal(size=25)
    fit = pre.Regression("y ~ x", family=pre.Gamma()).fit({"x": x, "y": rng.gamma(2, np.exp(x))})

    assert fit.predict({"x": [0, 60]}).cdf(2)[0] == pytest.approx(fit.predict({"x": 0}).cdf(2), abs=1e-12)


@pytest.mark.parametrize("far", [400, 40_000])
@pytest.mark.parametrize("family", [pre.Poisson(), pre.NegativeBinomial()])
def test_counts_at_a_row_whose_mean_overflows_still_get_limits(family, far):
    rng = np.random.default_rng(5)
    x = rng.normal(size=30)
    fit = pre.Regression("y ~ x", family=family).fit({"x": x, "y": rng.poisson(4, 30)})
    low, high = fit.predict({"x": far}).interval()

    assert low == 0  # the slope could have either sign
    assert high > 1e6


def sales(seed=0, n=150):
    """The mean is exp(1 + 0.8·season + 0.3·size), and sizes have a long tail."""
    rng = np.random.default_rng(seed)
    season, size = rng.uniform(-2, 2, n), rng.lognormal(0, 0.7, n)
    return pd.DataFrame({"season": season, "size": size, "y": rng.poisson(np.exp(1 + 0.8 * season + 0.3 * size))})


def test_a_log_link_follows_its_tangent_from_twice_the_greatest_value():
    table = sales()
    fit, plain = (pre.Regression("y ~ season + size", family=each).fit(table) for each in (None, pre.Poisson()))
    near, far = ({"season": 0, "size": size} for size in (3, 100))
    start, log_rate = 2 * (table.y.max() + 0.5), np.log(plain.at(far).posterior("rate").median())

    assert log_rate > 25  # a family that is named keeps its link
    assert fit.at(far).posterior("rate").median() == pytest.approx(start * (1 + log_rate - np.log(start)), rel=0.02)
    assert fit.at(near).posterior("rate").median() == pytest.approx(np.exp(1.9), rel=0.1)
    assert fit.coefficients == pytest.approx(plain.coefficients, abs=0.01)
    assert "in step" in fit.at(far).warnings["extrapolation"]


def test_each_group_tapers_from_its_own_values():
    small, large = sales(), sales(1).assign(y=lambda table: np.random.default_rng(1).poisson(3 * table.y))
    model, far = pre.Regression("y ~ season + size", family=pre.Auto()), {"season": 0, "size": 100}
    together = model.fit(pd.concat([small.assign(shop="a"), large.assign(shop="b")]), by="shop")

    assert together.predict(far).median() == pytest.approx(
        [model.fit(table).predict(far).median() for table in (small, large)], rel=0.01
    )


def test_growth_over_evenly_spread_days_stays_exponential():
    day = np.arange(30)
    y = np.random.default_rng(0).poisson(np.exp(0.2 * day))
    start, slope = optimize.minimize(lambda b: -stats.poisson.logpmf(y, np.exp(b[0] + b[1] * day)).sum(), [0, 0.2]).x
    fit = pre.Regression("y ~ day").fit({"day": day, "y": y})

    assert fit.predict({"day": 50}).median() == pytest.approx(np.exp(start + 50 * slope), rel=0.02)
