"""Regressions in a family, against sums over a plain grid under the documented prior. The data are made up."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pareto import Pareto
from scipy import special, stats

import predecide as pre
from predecide import losses
from predecide.inference.family import Kernel, Observed

X = np.linspace(-1.5, 1.5, 24)
Z = X / X.std(ddof=1)
COUNTS = {"x": X, "y": np.random.default_rng(0).poisson(np.exp(X))}
LIVES = np.exp(1 + X / 2) * np.random.default_rng(1).weibull(2, len(X))
TESTED = {"x": X, "y": np.minimum(LIVES, 3), "failed": LIVES < 3}
NEW = {"x": [-1.0, 1.0]}


def near(expected, abs=0.005):
    return pytest.approx(expected, abs=abs)


def on_grid(log_density, *spans, size=60):
    axes = [each.reshape(-1, 1) for each in np.meshgrid(*(np.linspace(*span, size) for span in spans))]
    return *axes, special.softmax(log_density(*axes))


def slope_prior(slope, scale=1.0):
    return stats.t.logpdf(slope[:, 0], 7, scale=2.5 * max(scale, 1))


def poisson_grid(kept=slice(None)):
    def log_density(a, b):
        return stats.poisson.logpmf(COUNTS["y"], np.exp(a + b * Z))[:, kept].sum(axis=1) + slope_prior(b)

    return on_grid(log_density, (-2, 2), (-1, 3))


def weibull_grid():
    y, failed = TESTED["y"], TESTED["failed"]

    def log_density(a, b, shape):
        law = stats.weibull_min(np.exp(shape), scale=np.exp(a + b * Z))
        return np.where(failed, law.logpdf(y), law.logsf(y)).sum(axis=1) + slope_prior(b, np.log(y).std(ddof=1))

    return on_grid(log_density, (0.2, 2.6), (-0.6, 1.8), (-0.8, 1.8), size=36)


def poisson(table=COUNTS, **arguments):
    return pre.Regression("y ~ x", family=pre.Poisson()).fit(table, **arguments)


def test_a_family_from_outside_the_package():
    y = np.exp(X) * np.random.default_rng(2).pareto(3, len(X))

    def log_density(a, b, shape):
        fit = stats.lomax.logpdf(y, np.exp(shape), scale=np.exp(a + b * Z)).sum(axis=1)
        return fit + slope_prior(b, np.log(y).std(ddof=1)) - (shape[:, 0] - np.log(3)) ** 2 / 2

    a, b, shape, weights = on_grid(log_density, (-4, 5), (-1, 3), (-1.5, 5.5), size=40)
    expected = weights @ stats.lomax.sf(1, np.exp(shape), scale=np.exp(a + b * np.array(NEW["x"]) / X.std(ddof=1)))
    fit = pre.Regression("y ~ x", family=Pareto()).fit({"x": X, "y": y})
    assert fit.predict(NEW).sf(1) == near(expected)
    assert fit.coefficients["x"] == near(weights @ b[:, 0] / X.std(ddof=1))


@pytest.mark.parametrize(
    ("family", "low", "high"),
    [
        (pre.Binomial(), [0, 2, 3], [0, 2, 3]),
        (pre.Poisson(), [0, 2, 3], [0, 2, 3]),
        (pre.NegativeBinomial(), [0, 2, 2], [0, 2, 2]),
        (pre.Gamma(), [1, 2, 3], [1, 2, 3]),
        (pre.Gamma(), [1, 2, -np.inf], [1, np.inf, 3]),
        (pre.Weibull(), [1, 2, 3], [1, np.inf, 3]),
        (pre.Exponential(), [1, 2, 3], [1, np.inf, 3]),
        (pre.Normal(), [1, 2, -np.inf], [1, np.inf, 3]),
        (pre.LogNormal(), [1, 2, -np.inf], [1, np.inf, 3]),
    ],
    ids=lambda each: type(each).__name__,
)
@np.errstate(all="ignore")
def test_a_fast_kernel_agrees_with_the_general_one(family, low, high):
    rows = Observed(*(np.array([[each]], dtype=float) for each in (low, high, [3, 3, 3])))
    theta = [np.array([[[0.3, -0.4, 0.9]]]), np.array([[[0.2]]])][: len(family.links)]
    fast, general, moved = family.kernel(rows, None), Kernel(family, rows, None), []
    for kernel in (fast, general):
        gradient, hessian = kernel.derivatives(theta, [1.0] * len(theta))
        change = kernel.total([each + 0.5 for each in theta], rows.size) - kernel.total(theta, rows.size)
        moved.append(np.hstack([np.ravel(each) for each in (*gradient, *map(hessian.get, sorted(hessian)), change)]))
    assert moved[0] == pytest.approx(moved[1], rel=1e-4, abs=1e-5)


def test_each_row_is_predicted_by_the_others():
    expected = []
    for row, y in enumerate(COUNTS["y"]):
        a, b, weights = poisson_grid(np.arange(len(X)) != row)
        expected.append(np.log(weights @ stats.poisson.pmf(y, np.exp(a + b * Z[row]))[:, 0]))
    flat = pre.Regression("y ~ 1", family=pre.Poisson()).fit(COUNTS)
    assert pre.select({"line": poisson(), "flat": flat}).loo["line"] == near(sum(expected), 0.03)


def test_select_compares_responses_in_their_own_units():
    table, logs = {"x": X, "y": LIVES}, np.log(LIVES)
    expected = 0
    for row, others in enumerate(~np.eye(len(X), dtype=bool)):
        x, line = X[others], np.polyfit(X[others], logs[others], 1)
        variance = np.sum((logs[others] - np.polyval(line, x)) ** 2) / (len(x) - 2)
        stretch = 1 + 1 / len(x) + (X[row] - x.mean()) ** 2 / (len(x) * x.var())
        expected += stats.t.logpdf(logs[row], len(x) - 2, np.polyval(line, X[row]), np.sqrt(variance * stretch))
    models = {"written": pre.Regression("log(y) ~ x"), "named": pre.Regression("y ~ x", family=pre.LogNormal())}
    found = pre.select({name: model.fit(table) for name, model in models.items()}).loo
    assert list(found.values()) == pytest.approx([expected - logs.sum()] * 2)


def test_new_rows_are_judged_against_their_own_laws():
    found = pre.monitor(poisson(), {"x": [-1, 1.5, None], "y": [7, 7, 7]})
    assert found.verdict[:2].tolist() == ["flagged", "within"]
    assert np.isnan(found.high[2])


def test_future_counts_at_two_rows_share_the_parameters():
    a, b, weights = poisson_grid()
    rates = np.exp(a + b * np.array([1.0, 0.5]) / X.std(ddof=1))
    gap = pre.difference(*(fit.at({"x": x}) for fit in [poisson()] for x in (1.0, 0.5))).predict()
    assert gap.probability(above=0) == near(weights @ stats.skellam.sf(0, *rates.T))


def test_units_in_service():
    a, b, shape, weights = weibull_grid()
    fit = pre.Regression("y ~ x", family=pre.Weibull()).fit(TESTED, failed="failed")
    law = stats.weibull_min(np.exp(shape), scale=np.exp(a))
    fails = -np.expm1(law.logsf(3) - law.logsf(2))[:, 0]
    there = fit.at({"x": 0})
    assert there.predict(age=2).cdf(1) == near(weights @ fails)
    for units, most in [(10, 4), (1000, 400)]:
        assert there.predict_failures(1, [2], counts=[units]).cdf(most) == near(
            weights @ stats.binom.cdf(most, units, fails)
        )
    own = stats.weibull_min(np.exp(shape), scale=np.exp(a + b * Z[~TESTED["failed"]]))
    assert fit.predict_failures(1).mean() == near(weights @ -np.expm1(own.logsf(4) - own.logsf(3)).sum(axis=1), 0.02)


def test_a_rare_category_among_many_rows_keeps_its_skew():
    """Its rate rests on its own three events, and on a prior that is nearly flat there."""
    y, rare = np.append([1, 0, 2], np.random.default_rng(3).poisson(1, 20_000)), np.arange(20_003) < 3
    rate = pre.Regression("y ~ g", family=pre.Poisson()).fit({"y": y, "g": rare}).at({"g": True}).posterior("rate")
    assert rate.cdf([0.3, 1, 2]) == near(stats.gamma(3, scale=1 / 3).cdf([0.3, 1, 2]))


def test_offsets_change_nothing_in_products_and_powers():
    model, g = pre.Regression("y ~ x * g + I(x^2)", family=pre.Poisson()), ["a", "b"] * 12
    first, second = (model.fit({**COUNTS, "x": X + by, "g": g}).predict({"x": 1 + by, "g": "b"}) for by in (0, 500))
    assert first.mean() == pytest.approx(second.mean(), rel=1e-5)


def test_update_groups_pickles_and_lazy_frames_give_the_same_fit():
    table = pd.DataFrame(COUNTS)
    expected = poisson().predict(NEW).mean()
    stacked = pd.concat([table.assign(g="a"), table.assign(g="b", y=0)])
    assert poisson(stacked, by="g").skipped == {"b": "there are no events"}
    for fit in (
        poisson(table[:15]).update(table[15:]),
        poisson(stacked, by="g")["a"],
        pickle.loads(pickle.dumps(poisson())),
        poisson(pl.LazyFrame(COUNTS)),
    ):
        assert fit.predict(NEW).mean() == pytest.approx(expected, rel=1e-6)


def test_a_lazy_frame_of_yes_and_no_is_logistic():
    table = {"x": X, "y": (COUNTS["y"] > 0).astype(int)}
    assert pre.Regression("y ~ x").fit(pl.LazyFrame(table)).model_name == "Binomial regression"


def test_a_predictor_may_have_the_name_of_a_role():
    fit = pre.Regression("y ~ exposure", family=pre.Poisson()).fit({"exposure": X, "y": COUNTS["y"]})
    assert fit.coefficients["exposure"] == poisson().coefficients["x"]


def test_skewed_values_keep_a_mean_by_default():
    x, rng = np.tile(X, 20), np.random.default_rng(4)
    ahead = pre.Regression("y ~ x").fit({"x": x, "y": rng.lognormal(x, 0.4)}).predict(NEW)
    assert pre.estimate(ahead, losses.Quadratic()).value == pytest.approx(np.exp(np.add(NEW["x"], 0.08)), rel=0.06)
    assert np.median(ahead.rvs(4000, rng=1), axis=0) == pytest.approx(ahead.median(), rel=0.03)


def test_a_known_sd_and_the_joint_posterior():
    table, matrix = {"x": X, "y": LIVES}, np.column_stack([X**0, X])
    (line, squares), inverse = np.linalg.lstsq(matrix, LIVES)[:2], np.linalg.inv(matrix.T @ matrix)
    known = pre.Regression("y ~ x", family=pre.Normal(sd=2)).fit(table)
    assert known.posterior("x").ppf(0.9) == pytest.approx(stats.norm(line[1], 2 * inverse[1, 1] ** 0.5).ppf(0.9))
    joint = pre.Regression("y ~ x", family=pre.Normal()).fit(table).posterior_joint()
    assert joint.logpdf([2, 1]) == pytest.approx(stats.multivariate_t(line, squares / 22 * inverse, 22).logpdf([2, 1]))


def test_a_negative_root_is_zero():
    table = {"x": [0, 1, 2, 3, 4, 5], "y": [0.0, 0.3, 0.1, 2.2, 3.1, 7.0]}
    roots = pre.Regression("y ~ x").fit({**table, "y": np.sqrt(table["y"])}).predict({"x": 0})
    ahead = pre.Regression("sqrt(y) ~ x").fit(table).predict({"x": 0})
    assert [ahead.cdf(0), ahead.ppf(0.1), ahead.ppf(0.9)] == pytest.approx([roots.cdf(0), 0, roots.ppf(0.9) ** 2])


def test_one_inspection_without_a_formula():
    ages, failed = np.array([10.0, 20, 30]), np.array([2, 12, 26])

    def log_density(scale, shape):
        chance = stats.weibull_min.cdf(ages, np.exp(shape), scale=np.exp(scale))
        return stats.binom.logpmf(failed, 40, chance).sum(axis=1) + stats.t.logpdf(shape[:, 0], 7, scale=1.5)

    scale, shape, weights = on_grid(log_density, (3, 4.2), (-0.5, 2))
    fit = pre.Weibull().fit([0, 0, 0, *ages], upper=[*ages, None, None, None], counts=[*failed, *40 - failed])
    assert fit.predict().cdf(25) == near(weights @ stats.weibull_min.cdf(25, np.exp(shape), scale=np.exp(scale))[:, 0])


def test_results_show_the_settings_of_each_row():
    found = pre.forecast(poisson().at({"site": ["north", "south"], **NEW}))
    assert found.to_dict()["groups"] == [["north", -1.0], ["south", 1.0]]
    assert list(found.to_frame().columns[:2]) == ["site", "x"]


def test_warnings_name_the_column():
    assert "g a had no events" in str(
        pre.Regression("y ~ g", family=pre.Poisson()).fit({"y": [0, 0, 2, 3], "g": list("aabb")})
    )
    assert '"x" separates' in pre.Regression("y ~ x").fit({"x": X, "y": X > 0}).warnings["separation"]
    assert list(poisson({"x": X, "y": [0, 20] * 12}).warnings) == ["dispersion"]
    assert not poisson().warnings


@pytest.mark.parametrize(
    ("formula", "family", "columns", "message"),
    [
        ("y ~ x + I(2 * x)", pre.Poisson(), {}, r"I\(2 \* x\).* is collinear"),
        ("y ~ x", pre.Binomial(), {}, "give the trials"),
        ("y ~ x", pre.Poisson, {}, r"Write Poisson\(\)"),
        ("y ~ x", pre.Poisson(pre.Prior(mean=1, n=2)), {}, "no prior"),
        ("y ~ x", pre.Poisson(), {"variance": "x"}, "takes no variance"),
        ("y ~ x", pre.Poisson(), {"exposure": X}, "name of a column"),
        ("log(y) ~ x", pre.Weibull(), {}, "Write y on the left"),
    ],
)
def test_bad_input(formula, family, columns, message):
    with pytest.raises(pre.InputError, match=message):
        pre.Regression(formula, family=family).fit(COUNTS, **columns)


def test_a_posterior_that_the_nodes_cannot_follow_is_refused():
    with pytest.raises(pre.InputError, match="accurately"):
        pre.Regression("y ~ C(g)", family=pre.Poisson()).fit({"g": range(120), "y": [3] + [0] * 119})


def test_calibration_on_a_falling_curve_and_under_a_prior():
    v = np.arange(1.0, 9)
    table = {"v": v, "y": 8 / v + np.array([0.1, -0.1, 0, 0.1, -0.1, 0.05, 0, -0.05])}
    plain = pre.calibrate(1 / v, table["y"]).predict(3).interval()
    assert pre.calibrate("y ~ I(1 / v)", data=table).predict(3).interval() == pytest.approx(1 / np.array(plain[::-1]))
    grid = np.linspace(1, 8, 20_001)
    weights = pre.Regression("y ~ I(1 / v)", family=pre.Normal()).fit(table).predict({"v": grid}).pdf(1.2)
    found = pre.calibrate("y ~ I(1 / v)", data=table, prior=stats.uniform(1, 7)).predict(1.2)
    assert found.mean() == pytest.approx(weights @ grid / weights.sum(), rel=1e-3)
    with pytest.raises(pre.InputError, match="turns"):
        pre.calibrate("y ~ I((v - 4)^2)", data=table)
