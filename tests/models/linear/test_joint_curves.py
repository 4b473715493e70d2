"""Several growth curves together: Geisser 9.5."""

import numpy as np
import pytest
from compare import close
from scipy import stats

import predecide as pre

TIMES, NAMES = np.arange(4.0), list("abcd")
MODEL = pre.GrowthCurve("a + b + c + d ~ x", times=TIMES)
NEW = {"x": [0.5, 3.0, -1.0]}


def curves(rng, x):
    return np.outer(x, TIMES) + 10 + rng.normal(size=(len(x), 4)).cumsum(axis=1)


def table(x, values):
    return {"x": x, **dict(zip(NAMES, np.transpose(values), strict=True))}


X = np.linspace(-1, 1, 12)
FIT = MODEL.fit(table(X, curves(np.random.default_rng(0), X)))


def test_the_joint_density_is_the_product_of_successive_predictions():
    points, fit, expected = curves(np.random.default_rng(1), NEW["x"]), FIT, 0
    for x, point in zip(NEW["x"], points, strict=True):
        expected += fit.predict({"x": x}).logpdf(point)
        fit = fit.update(table([x], [point]))
    assert FIT.predict_joint(NEW).logpdf(points) == close(expected, 1e-10)


def test_draws_have_uniform_tail_probabilities_and_the_stated_marginals():
    joint = FIT.predict_joint(NEW)
    draws = joint.rvs(3000, rng=2)
    assert stats.kstest(joint.tail_probability(draws), "uniform").pvalue > 0.01
    assert np.mean(draws[..., 3] < joint["d"].ppf(0.9), axis=0) == close([0.9] * 3, abs=0.02)
    assert joint["d"].ppf(0.9)[1] == close(FIT.predict({"x": 3})["d"].ppf(0.9))
    assert "new units" in str(joint)


def test_a_curve_with_a_coefficient_for_each_time_is_a_multivariate_regression():
    data, points = table(X, curves(np.random.default_rng(0), X)), curves(np.random.default_rng(1), NEW["x"])
    models = pre.GrowthCurve(MODEL.formula, times=TIMES, degree=3), pre.MultivariateRegression(MODEL.formula)
    free, plain = (model.fit(data).predict_joint(NEW).tail_probability(points) for model in models)
    assert free == close(plain)


def test_too_many_units_are_refused():
    with pytest.raises(pre.InputError, match="at most 200"):
        FIT.predict_joint({"x": np.zeros(201)})
