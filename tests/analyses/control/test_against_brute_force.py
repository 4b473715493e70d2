"""Control against searches and sums that use none of our formulas."""

import numpy as np
import pandas as pd
import pytest
from compare import close
from scipy import optimize, stats

import predecide as pre
from predecide import losses

RNG = np.random.default_rng(3)
RUNS = pd.DataFrame({"a": RNG.uniform(1, 9, 20), "b": RNG.uniform(1, 9, 20), "g": ["p", "q"] * 10})
RUNS["y"] = 2 * RUNS.a - RUNS.b + 3 * (RUNS.g == "q") + RNG.normal(size=20)
COUNTS = np.arange(400)


def textbook_t(seen, new):
    coefficients, (scatter,), *_ = np.linalg.lstsq(seen, RUNS.y)
    df, leverage = len(seen) - seen.shape[1], np.einsum("ij,jk,ik->i", new, np.linalg.inv(seen.T @ seen), new)
    return stats.t(df, new @ coefficients, np.sqrt(scatter / df * (1 + leverage)))


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize(
    ("aim", "cost"),
    [
        ({"target": 12, "loss": 2 * losses.Quadratic()}, 2 * (COUNTS - 12) ** 2),
        ({"target": 12, "loss": losses.Linex(-0.4)}, np.exp(-0.4 * (COUNTS - 12)) + 0.4 * (COUNTS - 12) - 1),
        ({"target": 12, "loss": losses.Linear(under=3, relative=True)}, np.maximum(COUNTS - 12, 36 - 3 * COUNTS) / 12),
        ({"target": 12, "loss": losses.Custom(lambda y, t: (y - t) ** 4 + y)}, (COUNTS - 12) ** 4 + COUNTS),
        ({"window": (5, 9)}, -1.0 * ((COUNTS >= 5) & (COUNTS <= 9))),
    ],
)
def test_exposure(aim, cost, known):
    fit = pre.Poisson(pre.Prior(mean=2, n=np.inf if known else 4)).fit([2, 2])

    def expected(x):
        return (stats.poisson(2 * x) if known else stats.nbinom(12, 6 / (6 + x))).pmf(COUNTS) @ cost

    best, result = optimize.minimize_scalar(expected, bounds=(1, 15), options={"xatol": 1e-9}), pre.control(fit, **aim)
    assert result.setting["exposure"] == close(best.x, rel=1e-6)
    assert (result.expected_loss or -result.probability) == close(best.fun)


def test_a_budget_and_choices_limit_the_exposure():
    fit = pre.Poisson().from_summary(events=23, exposure=7.5)
    spent = pre.control(fit, 12, cost={"exposure": 4}, budget=10)
    assert (spent.setting, spent.at_limit) == ({"exposure": 2.5}, ("budget",))
    assert pre.control(fit, 12, choices={"exposure": [1, 4, 8]}).setting == {"exposure": 4}


@pytest.mark.parametrize("aim", [{"target": 14}, {"window": (13, 15)}, {"window": (40, None)}, {"window": (None, -2)}])
@pytest.mark.parametrize("crossed", [False, True])
def test_no_point_of_a_grid_does_better(aim, crossed):
    def matrix(a, b, q):
        return np.column_stack([np.ones(len(a)), a, b, q] + [a * b] * crossed)

    a, b, q = (axis.ravel() for axis in np.meshgrid(np.linspace(1, 9, 81), np.linspace(2, 8, 61), [0, 1]))
    allowed = 2 * a + b <= 13
    law = textbook_t(matrix(RUNS.a, RUNS.b, RUNS.g == "q"), matrix(a, b, q)[allowed])
    fit = pre.Regression("y ~ a + b + g" + " + a:b" * crossed).fit(RUNS)
    result = pre.control(fit, **aim, limits={"a": (1, 9), "b": (2, 8)}, cost={"a": 2, "b": 1}, budget=13)
    assert 2 * result.setting["a"] + result.setting["b"] <= 13 + 1e-9
    if "target" in aim:
        assert result.expected_loss == close(np.min(law.var() + (law.mean() - 14) ** 2), rel=1e-6)
    else:
        low, high = aim["window"]
        best = np.max((1 if low is None else law.sf(low)) - (0 if high is None else law.sf(high)))
        assert best * (1 - 1e-9) <= result.probability <= best * 1.01


@pytest.mark.parametrize(
    "options",
    [
        {"window": (30, None), "limits": {"a": (0, None)}},
        {"target": 5, "loss": losses.Constant(over=3)},
    ],
)
def test_an_optimum_at_infinity_asks_for_limits(options):
    with pytest.raises(pre.InputError, match="Give limits"):
        pre.control(pre.Regression("y ~ a + b").fit(RUNS), **options)


def test_a_curved_formula_needs_limits():
    with pytest.raises(pre.InputError, match='not linear in "a"'):
        pre.control(pre.Regression("y ~ log(a) + b").fit(RUNS), 5)


def test_two_bounds_match_rejection_sampling():
    seen, new = np.column_stack([np.ones(20), RUNS.a, RUNS.b]), np.array([1, 12, 3])
    estimate, (scatter,), *_ = np.linalg.lstsq(seen, RUNS.y)
    rng = np.random.default_rng(0)
    sd = np.sqrt(scatter / rng.chisquare(17, 10**6))
    draws = estimate + sd[:, None] * rng.multivariate_normal(np.zeros(3), np.linalg.inv(seen.T @ seen), 10**6)
    low, high = estimate[1] + 0.05, estimate[2]
    kept = (draws[:, 1] > low) & (draws[:, 2] < high)
    fit = pre.Regression("y ~ a + b", bounds={"a": (low, None), "b": (None, high)}).fit(RUNS)
    ahead, sd, draws = fit.predict({"a": 12, "b": 3}), sd[kept], draws[kept]
    assert list(fit.coefficients.values()) == close(draws.mean(axis=0), abs=0.01)
    assert fit.posterior("Intercept").std() == close(draws[:, 0].std(), rel=0.01)
    assert fit.posterior("sd").median() == close(np.median(sd), rel=0.003)
    assert ahead.var() == close(np.var(draws @ new) + np.mean(sd**2), rel=0.01)
    assert ahead.sf(25) == close(stats.norm(draws @ new, sd).sf(25).mean(), abs=0.002)


def test_a_bound_beyond_the_reach_of_doubles_pins_the_coefficient():
    x = np.linspace(0, 1, 5000)
    table = {"x": x, "y": 2 * x + 0.01 * np.cos(1e3 * x)}
    fit, rest = pre.Regression("y ~ x", bounds={"x": (0, 1)}).fit(table), pre.Normal().fit(table["y"] - x)
    assert 0.999 < fit.posterior("x").ppf(0.01) < fit.posterior("x").ppf(1) == 1
    assert fit.predict({"x": 0.5}).cdf(1.2) == close(rest.predict().cdf(0.7), rel=1e-3)


def test_a_bounded_fit_updates_and_refuses_what_it_cannot_do():
    model = pre.Regression("y ~ a + b", bounds={"a": (0, 1.9)})
    fit = model.fit(RUNS[:12]).update(RUNS[12:])
    assert fit.coefficients == close(model.fit(RUNS).coefficients)
    for ask in (lambda: model.fit(RUNS, by="g"), lambda: fit.at(RUNS), lambda: fit.predict_joint(RUNS)):
        with pytest.raises(pre.InputError, match="bounds"):
            ask()


def test_the_exposure_for_overdispersed_counts():
    fit = pre.NegativeBinomial().fit([3, 9, 1, 14, 6, 2, 8, 0, 11])
    exposures = np.linspace(3, 7, 81)
    chances = fit.predict_total(exposures).probability(at_least=20, at_most=40)
    assert pre.control(fit, window=(20, 40)).setting["exposure"] == close(exposures[chances.argmax()], abs=0.03)


def test_the_default_model_keeps_the_overdispersion_of_counts():
    """Under Poisson the window would seem to have a chance of 76%."""
    truth = stats.nbinom(2, 2 / 12)
    found = pre.control(pre.Auto().fit(truth.rvs(400, random_state=3)), window=(8, 15))
    at_setting = stats.nbinom(2, 2 / (2 + 10 * found.setting["exposure"]))
    assert found.probability == close(at_setting.cdf(15) - at_setting.cdf(7), abs=0.04)
