"""The default regression for amounts that can be exactly 0."""

import numpy as np
import pytest
from scipy import optimize, stats

import predecide as pre
from predecide.distributions.law import Cut
from predecide.models.regression.roots import RootNormal, Tobit


def rainfall(rng, n, dry=0.3):
    x = rng.normal(size=n)
    return {"x": x, "y": np.where(rng.random(n) < dry, 0, rng.gamma(0.8, 5 * np.exp(0.4 * x))).round(1)}


def test_limits_stay_at_or_above_zero_and_hold():
    rng = np.random.default_rng(0)
    fit, later = pre.Regression("y ~ x").fit(rainfall(rng, 300)), rainfall(rng, 2000)
    low, high = fit.predict(later).interval(0.95)
    assert low.min() == 0
    assert np.mean((low <= later["y"]) & (later["y"] <= high)) == pytest.approx(0.975, abs=0.015)


def test_the_chance_of_zero_and_the_far_tail_hold_where_most_days_are_dry():
    rng = np.random.default_rng(0)
    fit, later = pre.Regression("y ~ x").fit(rainfall(rng, 2000, dry=0.7)), rainfall(rng, 5000, dry=0.7)
    law = fit.predict(later)
    assert law.cdf(0).mean() == pytest.approx(np.mean(later["y"] == 0), abs=0.03)
    assert np.mean(later["y"] > law.ppf(0.99)) < 0.015  # least squares on the roots gives 0.04


@pytest.mark.parametrize(
    "fitted",
    [
        lambda table: pre.Auto().fit("y", data=table, batch="site"),
        lambda table: pre.Auto().fit("y", data=table, by="site", pool=True)[0],
        lambda table: pre.Regression("y ~ (1 | site)").fit(table).at({}),
        lambda table: pre.Regression("y ~ (1 | site) + (1 | month)").fit(table).at({}),
    ],
    ids=["batch", "pool", "one term", "two terms"],
)
def test_pooled_limits_stay_at_or_above_zero_and_hold(fitted):
    rng = np.random.default_rng(0)
    fit = fitted(rainfall(rng, 400) | {"site": np.arange(400) % 8, "month": np.arange(400) // 40})
    later = rainfall(rng, 20_000)["y"]
    assert fit.predict().probability(below=0) == 0
    for share, (low, high) in ((0.93, fit.predict().interval(0.95)), (0.9, fit.tolerance_interval(0.9, 0.95))):
        assert low == 0
        assert share <= np.mean(later <= high) < 0.995
    assert fit.predict().mean() == pytest.approx(later.mean(), rel=0.2)


def test_a_straight_line_from_zero_stays_straight():
    x = np.repeat([0.0, 1, 2, 3, 4], 12)
    y = np.maximum(2.5 * x + np.random.default_rng(1).normal(0, 0.1, 60), 0)
    assert pre.Regression("y ~ x").fit({"x": x, "y": y}).predict({"x": 2}).median() == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("limit", [-1.0, 0.0, 0.3, 9.0])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(("family", "power"), [(Tobit(), 1), (RootNormal(), 2)])
def test_partial_moments_of_a_power_of_a_normal_match_their_definition(limit, order, family, power):
    law = family.law([np.array(0.4), np.log(1.3)], np.array(1.0))
    roots = np.linspace(-12, 12, 200_001)
    gaps, density = np.maximum(roots, 0) ** power - limit, stats.norm.pdf(roots, 0.4, 1.3)
    expected = [np.trapezoid(np.maximum(sign * gaps, 0) ** order * density, roots) for sign in (-1, 1)]
    assert Cut(law, np.array(limit)).moments(order) == pytest.approx(expected, rel=1e-6, abs=1e-12)


def test_amounts_that_are_mostly_zero_get_no_negative_limit_even_if_a_straight_line_fits_better():
    rng = np.random.default_rng(1)
    x = rng.lognormal(0, 1.1, 200)
    fit = pre.Regression("y ~ x").fit({"x": x, "y": np.maximum(2.5 * (x - 1) + 2 * rng.normal(size=200), 0)})

    assert fit.predict({"x": 0.2}).interval(0.95)[0] == 0


def test_values_that_rise_straight_from_zero_get_tobins_fit():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 5, 400)
    y = np.maximum(2.5 * x + 0.5 * rng.normal(size=400), 0)

    def deviance(theta):
        law = stats.norm(theta[0] + theta[1] * x, np.exp(theta[2]))
        return -np.where(y > 0, law.logpdf(y), law.logcdf(0)).sum()

    intercept, slope, log_sd = optimize.minimize(deviance, [0, 2, 0]).x
    fit = pre.Regression("y ~ x").fit({"x": x, "y": y})
    law = fit.predict({"x": 0.1})

    assert list(fit.coefficients.values()) == pytest.approx([intercept, slope], abs=0.02)
    assert law.interval(0.95)[0] == 0
    assert law.cdf(0) == pytest.approx(stats.norm.cdf(0, intercept + 0.1 * slope, np.exp(log_sd)), abs=0.02)
    assert fit.posterior("scale").median() == pytest.approx(np.exp(log_sd), rel=0.05)


def test_positive_values_that_no_skewed_family_fits_get_no_negative_limit():
    rng = np.random.default_rng(0)
    fit = pre.Regression("y ~ x").fit({"x": rng.normal(size=300), "y": 70 * rng.beta(0.7, 0.7, 300)})

    assert fit.predict({"x": 0}).probability(below=0) == 0


def test_whole_amounts_with_many_zeros_get_no_tail_of_counts():
    rng = np.random.default_rng(0)
    hours = np.where(rng.random(200) < 0.5, 0, rng.normal(38, 8, 200).round())
    fit = pre.Regression("y ~ x").fit({"x": rng.normal(size=200), "y": hours})
    low, high = fit.predict({"x": 0}).interval(0.95)

    assert low == 0
    assert 50 < high < 90  # the true limit is 51, and a negative binomial's is 170


@pytest.mark.parametrize("seed", range(3))
def test_counts_with_many_zeros_and_a_long_tail_stay_counts(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=100)
    fit = pre.Regression("y ~ x").fit({"x": x, "y": rng.poisson(rng.gamma(0.4, 25 * np.exp(0.7 * x)))})

    assert fit.model_name == "NegativeBinomial regression"


def test_a_regression_with_non_detects_has_a_mean():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    y = rng.lognormal(0.3 * x, 0.6)
    fit = pre.Regression("y ~ x").fit({"x": x, "y": np.maximum(y, 0.6), "low": y < 0.6}, below_limit="low")

    assert fit.predict({"x": 1}).mean() == pytest.approx(np.exp(0.3 + 0.6**2 / 2), rel=0.05)
