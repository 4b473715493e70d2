"""Calibration: Geisser 9.2."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import integrate, stats

import predecide as pre

TRUTH = [2, 2, 4, 4, 6, 6, 8, 8, 10, 10]
READING = [5.6, 4.1, 7.2, 8.9, 10.4, 12.1, 14.9, 13.0, 16.2, 17.8]


def test_pollutant_analyser():
    def summary(covariance):
        return pre.MultivariateNormal().from_summary(
            n=20, mean=[35.14, 39.55], cov=[[1.874, covariance], [covariance, 10.39]], columns=["lab", "portable"]
        )

    with pytest.raises(pre.InputError):
        summary(9.65)  # as printed in 9.2.1; it is the square of the covariance
    result = pre.calibrate("lab", "portable", data=summary(9.65**0.5))
    assert result.inverse_slope == approx(0.298984111, rel=1e-8)  # printed as 2.99 and as 0.299
    assert result.slope == approx(1.657654703, rel=1e-8)  # printed 1.657
    assert result.predict(45).interval(0.95) == approx([34.47018535, 39.06874146], rel=1e-8)


def test_natural_calibration():
    result = pre.calibrate(TRUTH, READING)
    assert [result.slope, result.intercept] == approx([1.51, 1.96], rel=1e-8)
    assert result.predict(15).interval(0.9) == approx([7.282502624, 9.787026468], rel=1e-8)
    assert_allclose(result.predict([15, 6]).mean(), [8.534764546, 2.80288492], rtol=1e-8)
    # Hoadley's prior makes the designed analysis agree.
    designed = pre.calibrate(TRUTH, READING, prior=stats.t(7, 6, np.sqrt(80 * 1.1 / 7)))
    assert designed.predict(15).interval(0.9) == approx([7.282502624, 9.787026468], rel=1e-5)


def test_designed_calibration():
    truth = pre.calibrate(TRUTH, READING, prior=stats.norm(5, 2)).predict(15)
    assert [truth.mean(), truth.std(), truth.cdf(8)] == approx([8.172154318, 0.7628394908, 0.3795045804], rel=1e-5)


@pytest.mark.parametrize("truth, reading", [(TRUTH, READING[:-1]), ([1, 2], [3, 5]), ([4] * 10, READING)])
def test_bad_calibration_input(truth, reading):
    with pytest.raises(pre.InputError):
        pre.calibrate(truth, reading)


def joint_density(prior, truth, reading, new):
    slope, intercept = np.polyfit(truth, reading, 1)
    n, gaps = len(truth), np.array(truth) - np.mean(truth)
    sd = np.sqrt(np.sum((reading - intercept - slope * np.array(truth)) ** 2) / (n - 2))

    def density(x):
        scale = sd * np.sqrt(1 + 1 / n + (x - np.mean(truth)) ** 2 / np.sum(gaps**2))
        return prior(x) * stats.t.pdf(new, n - 2, intercept + slope * x, scale)

    return density


@pytest.mark.parametrize(
    ("prior", "reading", "span"),
    [
        (stats.uniform(0, 8), READING, (0, 8)),
        (stats.norm(0, 1e4), 1.5 * np.array(TRUTH) + 1e-4 * np.sin(range(10)), (9.99, 10.01)),
        (stats.norm(6, 30), [5.6, 4.1, 5.2, 5.9, 4.4, 5.1, 5.9, 4.0, 6.2, 4.8], (-250, 250)),
        (stats.triang(0.3, 7, 5), READING, (7, 12)),
    ],
    ids=["cut off", "spike", "two humps", "kink"],
)
def test_designed_calibration_matches_a_fine_grid(prior, reading, span):
    x = np.linspace(*span, 200_001)
    passed = integrate.cumulative_trapezoid(joint_density(prior.pdf, TRUTH, reading, 15)(x), x, initial=0)
    truth = pre.calibrate(TRUTH, reading, prior=prior).predict([15, 6])
    quantiles = truth.quantiles([0.01, 0.4, 0.95])
    assert np.interp(quantiles[:, 0], x, passed / passed[-1]) == approx([0.01, 0.4, 0.95], abs=1e-6)
    assert truth.cdf(quantiles)[:, 1] == approx([0.01, 0.4, 0.95], abs=1e-7)


def test_draws_and_fits_serve_as_priors():
    values = np.array([6.0, 8.0, 8.5, 9.0, 12.0])
    weights = joint_density(np.ones_like, TRUTH, READING, 15)(values)
    truth = pre.calibrate(TRUTH, READING, prior=pre.Draws(values)).predict([15, 6])
    assert truth.mean()[0] == approx(values @ weights / weights.sum())
    assert truth.median().tolist() == [8.5, 6.0]
    fitted = pre.calibrate(TRUTH, READING, prior=pre.Normal().fit(values)).predict(15)
    same = pre.calibrate(TRUTH, READING, prior=stats.t(4, 8.7, values.std(ddof=1) * 1.2**0.5)).predict(15)
    assert fitted.hdi() == approx(same.hdi())


def test_a_reading_that_the_prior_rules_out():
    truth = np.linspace(0, 10, 5000)
    line = pre.calibrate(truth, truth + 0.01 * np.sin(range(5000)), prior=stats.norm(0, 0.1))
    with pytest.raises(pre.InputError, match="rules out"):
        line.predict(9)
    assert "at odds with the prior" in str(pre.calibrate(TRUTH, READING, prior=stats.uniform(0, 4)).convert(16))


@pytest.mark.parametrize("size", [300, 20_000])
def test_draws_of_the_true_value_follow_its_distribution(size):
    truth = pre.calibrate(TRUTH, READING, prior=stats.expon(scale=4)).predict([15, 2])
    draws = truth.rvs(size, rng=3)
    assert np.mean(draws < truth.ppf(0.3), axis=0) == approx([0.3, 0.3], abs=1.5 / size**0.5)


def test_a_reading_near_an_asymptote_has_no_upper_limit():
    x, y = np.array([1, 2, 4, 8, 16, 32]), [1.02, 0.48, 0.27, 0.1, 0.08, 0.02]
    found = pre.calibrate("y ~ I(1/x)", data={"x": x, "y": y}).convert(0)
    assert found.high == np.inf
    assert f"about {1 / np.polyfit(y, 1 / x, 1)[1]:.0f}," in str(found)
