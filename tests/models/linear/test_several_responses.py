"""Multivariate regression and growth curves: Geisser 9.4 and 9.5."""

import numpy as np
import polars as pl
import pytest
from biometry import DENTAL
from numpy.testing import assert_allclose
from pytest import approx

import predecide as pre


def later_from_earlier():
    return pre.MultivariateRegression("d12 + d14 ~ d8 + boy").fit(DENTAL)


def test_regression():
    fit = later_from_earlier()
    assert_allclose(
        [fit.coefficients[term] for term in ("Intercept", "d8", "boy")],
        [[7.796583851, 13.49022159], [0.7220496894, 0.5004616418], [1.405279503, 2.530468357]],
        rtol=1e-8,
    )
    next_one = fit.predict({"d8": 22, "boy": 1})
    assert next_one.df == 23
    assert next_one.logpdf([25, 28]) == approx(-3.263596984, rel=1e-9)
    assert next_one.tail_probability([25, 31]) == approx(0.07001561395, rel=1e-8)


def test_regression_for_several_new_rows():
    fit, new = later_from_earlier(), pl.DataFrame({"d8": [22.0, 18.0, 30.0], "boy": [1, 0, 1]})
    seen = [[25, 28], [21, 21.5], [30, 33]]
    assert_allclose(fit.predict(new).logpdf(seen), [-3.263596984, -3.37688334, -4.306049207], rtol=1e-9)
    assert fit.predict_joint(new).logpdf(seen) == approx(-10.76986683, rel=1e-9)


def growth(degree=1):
    return pre.GrowthCurve("d8 + d10 + d12 + d14 ~ boy", times=[8, 10, 12, 14], degree=degree).fit(DENTAL)


def test_growth_curve_of_a_new_boy():
    fit = growth()
    # The familiar estimates: girls 17.425 + 0.476 age, boys 15.842 + 0.827 age.
    assert_allclose(
        [fit.coefficients["Intercept"], fit.coefficients["boy"]],
        [[17.42536849, 0.4763647022], [-1.583079157, 0.3504385945]],
        rtol=1e-8,
    )
    curve = fit.predict({"boy": 1})
    assert_allclose(curve.mean(), [22.45671571, 24.1103223, 25.76392889, 27.41753549], rtol=1e-8)
    assert_allclose(np.diag(curve.cov()), [7.061426599, 5.489062526, 8.059967306, 6.604472619], rtol=1e-8)
    assert curve.cov()[0, 3] == approx(3.586370013, rel=1e-8)
    assert curve.logpdf([22, 23.5, 25, 27]) == approx(-6.1384914, abs=1e-6)
    assert_allclose(np.cov(curve.rvs(100_000, rng=np.random.default_rng(3)).T), curve.cov(), atol=0.2)


def test_last_point_of_a_partly_seen_curve():
    last = growth().predict({"boy": 1}).given({"d8": 22, "d10": 23.5, "d12": 25})["d14"]
    assert [last.mean(), last.std()] == approx([26.78009115, 1.335378089], rel=1e-6)
    assert last.interval(0.95) == approx([24.12648718, 29.40031309], rel=1e-6)


def test_second_half_of_a_partly_seen_curve():
    rest = growth().predict({"boy": 0}).given({"d8": 24, "d10": 25})
    assert list(rest.columns) == ["d12", "d14"]
    assert_allclose(rest.mean(), [25.6362, 26.4724], atol=0.025)
    assert_allclose(rest.cov(), [[3.9139, 1.956], [1.956, 2.9894]], rtol=0.03)
    assert 0 <= rest.standard_error < 0.01


def test_a_saturated_curve_is_plain_regression():
    density = growth(degree=3).predict({"boy": 1}).logpdf([22, 23.5, 25, 27])
    assert density == approx(-6.232306201, rel=1e-8)


@pytest.mark.parametrize(
    "call",
    [
        lambda: growth(degree=4),
        lambda: pre.GrowthCurve("d8 + d10 + d12 + d14 ~ boy", times=[8, 10, 12]).fit(DENTAL),
        lambda: growth().predict({"boy": 1}).given({"d16": 30}),
        lambda: later_from_earlier().predict({"d8": 22}),
        lambda: pre.MultivariateRegression("d10 + d12 + d14 ~ d8").fit(DENTAL.head(4)),
    ],
)
def test_bad_regression_input(call):
    with pytest.raises(pre.InputError):
        call()


def test_one_point_of_a_curve_matches_exact_draws():
    curve = growth().predict({"boy": 1})
    draws = curve.rvs(400_000, rng=1)[:, 3]
    assert curve["d14"].cdf([23, 27, 30]) == approx(np.mean(draws[:, None] <= [23, 27, 30], axis=0), abs=2e-3)
    assert np.mean(draws > curve["d14"].ppf([0.5, 0.9])[1]) == approx(0.1, abs=2e-3)


@pytest.mark.parametrize("seen", [25.0, 60.0, 3000.0])
def test_the_last_point_is_the_normalised_joint_density(seen):
    curve = growth().predict({"boy": 1})
    last = curve.given({"d8": 22}, draws=1000).given({"d12": seen, "d10": 23.5})["d14"]
    x = np.linspace(*last.interval(1 - 1e-12), 20_001)
    density = curve.pdf(np.column_stack(np.broadcast_arrays(22, 23.5, seen, x)))
    assert last.mean() == approx(x @ density / density.sum(), rel=1e-8)
    assert last.pdf(x[9000]) == approx(density[9000] / np.trapezoid(density, x), rel=1e-7)


def test_calendar_years_and_a_basis_give_the_same_curve():
    expected, times = growth(2).predict({"boy": 1}), np.array([8, 10, 12, 14])
    for shape in ({"times": times + 2000, "degree": 2}, {"basis": np.vander(times, 3, increasing=True)}):
        fit = pre.GrowthCurve("d8 + d10 + d12 + d14 ~ boy", **shape).fit(DENTAL[5:]).update(DENTAL[:5])
        assert_allclose(fit.predict({"boy": 1}).cov(), expected.cov(), rtol=1e-9)
        powers = np.vander(shape.get("times", times), 3, increasing=True)
        assert_allclose(powers @ sum(fit.coefficients.values()), expected.mean(), rtol=1e-8)


def test_everything_prints_and_plots():
    curve = growth().predict({"boy": 1})
    for shown in (growth(), later_from_earlier(), curve.given({"d8": 22}, draws=1000), growth(3).predict({"boy": 0})):
        assert "27 rows" in str(shown) and shown.chart().title
