"""The default regression for amounts that can be exactly 0."""

import numpy as np
import pytest

import predecide as pre


def rainfall(rng, n):
    x = rng.normal(size=n)
    return {"x": x, "y": np.where(rng.random(n) < 0.3, 0, rng.gamma(0.8, 5 * np.exp(0.4 * x))).round(1)}


def test_limits_stay_at_or_above_zero_and_hold():
    rng = np.random.default_rng(0)
    fit, later = pre.Regression("y ~ x").fit(rainfall(rng, 300)), rainfall(rng, 2000)
    low, high = fit.predict(later).interval(0.95)
    assert low.min() == 0
    assert np.mean((low <= later["y"]) & (later["y"] <= high)) == pytest.approx(0.955, abs=0.025)


def test_a_straight_line_from_zero_stays_straight():
    x = np.repeat([0.0, 1, 2, 3, 4], 12)
    y = np.maximum(2.5 * x + np.random.default_rng(1).normal(0, 0.1, 60), 0)
    assert pre.Regression("y ~ x").fit({"x": x, "y": y}).predict({"x": 2}).median() == pytest.approx(5, abs=0.1)
