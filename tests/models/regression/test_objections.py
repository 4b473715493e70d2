"""The default regression for amounts that can be exactly 0."""

import numpy as np
import pytest
from scipy import stats

import predecide as pre
from predecide.distributions.law import Cut
from predecide.models.regression.roots import RootNormal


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
def test_partial_moments_of_a_squared_normal_match_their_definition(limit, order):
    law = RootNormal().law([np.array(0.4), np.log(1.3)], np.array(1.0))
    roots = np.linspace(-12, 12, 200_001)
    gaps, density = np.maximum(roots, 0) ** 2 - limit, stats.norm.pdf(roots, 0.4, 1.3)
    expected = [np.trapezoid(np.maximum(sign * gaps, 0) ** order * density, roots) for sign in (-1, 1)]
    assert Cut(law, np.array(limit)).moments(order) == pytest.approx(expected, rel=1e-6, abs=1e-12)


def test_amounts_that_are_mostly_zero_get_no_negative_limit_even_if_a_straight_line_fits_better():
    rng = np.random.default_rng(1)
    x = rng.lognormal(0, 1.1, 200)
    fit = pre.Regression("y ~ x").fit({"x": x, "y": np.maximum(2.5 * (x - 1) + 2 * rng.normal(size=200), 0)})

    assert fit.predict({"x": 0.2}).interval(0.95)[0] == 0
