"""Regression, against Geisser's 3.11, NumPy's least squares and formulaic's own design matrices."""

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import predecide as pre
from predecide.data.summaries.scatter import Scatter

LINE = {
    "x": [1.2, 2.0, 2.9, 3.5, 4.8, 5.1, 6.3, 7.7, 8.2, 9.6],
    "y": [4.1, 3.2, 5.9, 3.8, 6.6, 4.4, 5.2, 7.9, 5.1, 7.4],
    "g": list("abbaabbaab"),
}
SEVEN = [-0.109, 0.404, -0.920, -1.208, -0.499, 0.064, 0.629]


def close(expected, rel=1e-8):
    return pytest.approx(expected, rel=rel, abs=0)


def simulated(n=120):
    rng = np.random.default_rng(4)
    table = pd.DataFrame({"x": rng.uniform(1, 9, n), "z z": rng.normal(size=n), "k": rng.integers(1, 4, n)})
    table = table.assign(g=rng.choice(list("abc"), n), h=rng.choice(list("uv"), n), on=rng.random(n) < 0.5)
    return table.assign(y=20 + table.x * table.k + rng.normal(size=n))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, dict])
def test_prediction_section_3_11(frame):
    fit = pre.Regression("y ~ x").fit(frame(LINE))
    low, high = fit.predict(frame({"x": [5.0, 12.0]})).interval(0.95)
    assert [*low, *high] == close([2.406061101, 4.345254347, 8.212940903, 11.71210129])
    assert fit.coefficients == close({"Intercept": 3.367231847, "x": 0.388453831})
    assert fit.posterior("x").interval(0.95) == close([0.05846207762, 0.7184455843])


def test_at_a_point_it_is_a_normal_fit():
    fit = pre.Regression("y ~ x").fit(LINE)
    point = fit.at({"x": 12.0})
    assert point.posterior("mean").interval(0.95) == close([5.598517634, 10.458838])
    assert isinstance(point.predict_count(10, above=7).mean(), float)
    region = fit.predict_joint({"x": [5.0, 12.0]}).region(0.95)
    assert region.center == close([5.309501002, 8.028677819])
    assert region.volume == close(56.23510655)


def test_a_text_column():
    fit = pre.Regression("y ~ x * g").fit(LINE)
    expected = {"Intercept": 3.592847961, "x": 0.3754236298, "g[b]": -0.460456247, "x:g[b]": 0.0275895529}
    assert fit.coefficients == close(expected)
    assert fit.predict({"x": 6.0, "g": "b"}).interval(0.95) == close([1.850228561, 9.250713059])
    assert fit.predict({"x": [1.0, 6.0], "g": "b"}).ppf(0.025)[1] == close(1.850228561)


@pytest.mark.parametrize(
    "right",
    [
        "1",
        "x - 1",
        "0 + g + x",
        "g:h",
        "g + g:h",
        "g/x",
        "x:g:h",
        "g*h*x",
        "(x + g + on)**2",
        "C(k) + `z z`",
        "poly(x, 3) + g",
        "poly(x, 2, raw=True):h",
        "log(x) + I(x**2 / 3 - `z z`) + np.sqrt(x)",
    ],
)
def test_formulas_agree_with_formulaic_and_plain_least_squares(right):
    table = simulated()
    design = formulaic.model_matrix(right, table.assign(on=table.on.astype(str))).to_numpy(float)
    fitted = design @ np.linalg.lstsq(design, table.y)[0]
    leverage, df = np.sum(np.linalg.qr(design)[0] ** 2, axis=1), len(table) - design.shape[1]
    scale = np.sqrt(np.sum((table.y - fitted) ** 2) / df * (1 + leverage))
    fit = pre.Regression(f"y ~ {right}", family=pre.Normal()).fit(table)
    assert fit.predict(table).ppf(0.9) == close(stats.t.ppf(0.9, df, fitted, scale))
    assert fit.rows.matrix @ list(fit.coefficients.values()) == close(fitted)
    assert fit.rows.leverages == close(leverage)
    assert fit.rows.thin_q.T @ fit.rows.thin_q == pytest.approx(np.eye(design.shape[1]), abs=1e-10)


def test_a_caret_is_a_power_inside_a_call():
    table = simulated()
    expected = np.polyfit(2 * table.x**2 + 1, table.y, 1)[::-1]
    assert list(pre.Regression("y ~ I(2*x^2 + 1)", family=pre.Normal()).fit(table).coefficients.values()) == close(
        expected
    )


@pytest.mark.parametrize(("shift", "unit", "rel"), [(1.7e9, 1, 1e-6), (0, 1e-170, 1e-8), (0, 1e170, 1e-8)])
def test_units_and_offsets_do_not_matter(shift, unit, rel):
    fit = pre.Regression("y ~ x * g").fit(LINE | {"x": np.array(LINE["x"]) * unit + shift})
    assert fit.predict({"x": 6 * unit + shift, "g": "b"}).interval() == close([1.850228561, 9.250713059], rel)


def test_update_may_bring_categories_and_groups():
    table = simulated().sort_values(["g", "h"], ascending=False)
    table.iloc[3, 0] = np.nan
    for by in (None, "k"):
        model = pre.Regression("y ~ x * g")
        whole, steps = model.fit(table, by=by), model.fit(table[:60], by=by).update(table[60:70]).update(table[70:])
        assert np.array([*steps.coefficients.values()]) == close(np.array([*whole.coefficients.values()]))
        assert np.array_equal([steps.n, steps.missing], [whole.n, whole.missing])
    assert pre.outliers(steps[2]).rows.tolist() == np.flatnonzero((table.k == 2) & table.x.notna()).tolist()


def test_groups_are_fitted_apart_and_a_bad_one_is_skipped():
    table = simulated()
    table.loc[table.g == "b", "x"] = 0.1
    fit = pre.Regression("y ~ x").fit(table, by="g")
    alone = [pre.Regression("y ~ x").fit(table[table.g == key]).predict({"x": 4}).ppf(0.9) for key in "ac"]
    assert list(fit.skipped) == ["b"] and '"x" does not vary' in fit.skipped["b"]
    assert fit.predict({"x": 4}).ppf(0.9) == pytest.approx([alone[0], np.nan, alone[1]], nan_ok=True)
    rows = fit.at({"x": 4, "g": ["c", "b", "a"]})
    assert rows.predict().ppf(0.9) == pytest.approx([alone[1], np.nan, alone[0]], nan_ok=True)
    assert list(rows.skipped) == [1]
    assert fit["c"].predict({"x": 4}).ppf(0.9) == fit.predict({"x": 4, "g": "c"}).ppf(0.9) == close(alone[1])
    assert "Skipped" in str(fit)


def test_a_file_gives_the_same_fit(tmp_path):
    table, model = simulated(), pre.Regression("y ~ x + C(k) + on + g")
    table.to_csv(tmp_path / "t.csv", index=False)
    expected = model.fit(table).predict(table).mean()
    assert model.fit(tmp_path / "t.csv").predict(table).mean() == close(expected)
    assert model.fit(table).predict(tmp_path / "t.csv").mean() == close(expected)


def test_cross_products_give_the_same_summary():
    rows = simulated()[["x", "k", "y"]].to_numpy()
    products = np.cov(rows.T) * (len(rows) - 1)
    expected = np.linalg.cholesky(products).T
    assert Scatter.of_products(np.array(120.0), rows.mean(axis=0), products).factor == pytest.approx(expected)
    assert Scatter.of_matrix(rows).factor == pytest.approx(expected)


@pytest.mark.parametrize(
    ("n", "along", "across", "area"),
    [(7, 1.739583029, 1.534168027, 16.76864451), (2, 7.245841256, 5.123583487, 233.2611975)],
)
def test_joint_ellipse_figure_2_1(n, along, across, area):
    region = pre.Normal().fit(SEVEN[:n]).predict_joint(2).region(0.95)
    center = np.full(2, np.mean(SEVEN[:n]))
    assert region.center == close(center)
    assert region.volume == close(area)
    for edge in (np.array([along, along]), np.array([across, -across])):
        assert region.contains(center + 0.99999 * edge)
        assert not region.contains(center + 1.00001 * edge)


def test_joint_with_a_known_sd_is_normal():
    joint = pre.Normal(sd=2).fit(SEVEN).predict_joint(3)
    expected = stats.multivariate_normal(np.full(3, np.mean(SEVEN)), 4 * (np.eye(3) + 1 / 7))
    assert joint.logpdf([1, 2, 0]) == close(expected.logpdf([1, 2, 0]))
    assert joint.region(0.9).radius == close(stats.chi.ppf(0.9, 3))


@pytest.mark.parametrize("call", ["open({path!r}, 'w')", "I(x.tofile({path!r}))", "np.save({path!r}, x)", "I(x[0])"])
def test_a_formula_runs_no_code(call, tmp_path):
    with pytest.raises(pre.InputError, match="may not hold"):
        pre.Regression(f"y ~ x + {call.format(path=str(tmp_path / 'made'))}").fit(LINE)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ zz", 'no column "zz"'),
        ("y ~ x + w", '"w" is collinear'),
        ("y ~ far + x", '"x" is collinear'),
        ("y ~ x + flat", '"flat" does not vary'),
        ("w ~ x", "exactly"),
        ("y ~ poly(x, 9)", "at least 11"),
        ("y ~ x + x^2", r"I\(x\^2\)"),
        ("y ~ log(x - 2)", "row 1"),
        ("g ~ x", "not a number"),
        ("y + w ~ x", "MultivariateRegression"),
        ("y ~ .", "Name each"),
        ("y ~ (x", "Cannot read"),
        ("y ~ (x + w + g)^99", "too many"),
        ("y ~ x | g", "Cannot read the groups"),
        ("x", "one ~"),
        (None, "formula must be"),
    ],
)
def test_bad_formulas(formula, message):
    x = np.array(LINE["x"])
    table = pd.DataFrame(LINE).assign(w=2 * x + 1, far=x + 1e9, flat=0.1, when=pd.date_range("2020", periods=10))
    with pytest.raises(pre.InputError, match=message):
        pre.Regression(formula).fit(table)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"x": 1, "g": ["a", "zinc"]}, "row 2.*zinc"),
        ({"x": [1, None], "g": "a"}, "row 2.*blank"),
        ({"x": 1, "g": None}, "blank"),
        ({"x": np.inf, "g": "a"}, "finite"),
        ({"x": [1, 2], "g": ["a"]}, "equally long"),
        ({"x": [], "g": []}, "no rows"),
        ({"g": "a"}, 'no column "x"'),
        (None, 'no column "x"'),
        (5, "data frame"),
    ],
)
def test_bad_new_rows(new, message):
    with pytest.raises(pre.InputError, match=message):
        pre.Regression("y ~ x + g").fit(LINE).predict(new)


def test_rows_name_all_of_their_group_or_none():
    table = simulated()
    fit = pre.Regression("y ~ x", family=pre.Normal()).fit(table, by=["g", "h"])
    assert fit.predict(table.iloc[5]).mean() == fit.predict(table).mean()[5]
    with pytest.raises(pre.InputError, match='no column "h"'):
        fit.predict({"x": 1, "g": "a"})
    with pytest.raises(pre.InputError, match="no rows"):
        fit.update(table[:0])


def test_a_far_row_is_flagged():
    fit = pre.Regression("y ~ x").fit(LINE)
    assert not fit.at(LINE).warnings
    assert "1 of the new rows lies farther out" in str(fit.predict({"x": [5, 12]}))


def test_the_order_of_an_open_and_a_closed_bound_does_not_matter():
    a, b, noise = np.random.default_rng(0).normal(size=(25, 3)).T
    table, bounds = {"a": a, "b": b, "y": a + b / 2 + noise}, [("a", (0, None)), ("b", (0, 1))]
    first, second = (pre.Regression("y ~ a + b", bounds=dict(each)).fit(table) for each in (bounds, bounds[::-1]))
    assert first.coefficients == close(second.coefficients)
