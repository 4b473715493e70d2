import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special, stats

import predecide as pre
from predecide.data import limits
from predecide.data.formulas import subsample
from predecide.models.no_failures import fit_to_units


def close(expected, rel=1e-6):
    return pytest.approx(expected, rel=rel, abs=0)


MODELS = [pre.Normal(), pre.LogNormal(), pre.Weibull(), pre.Gamma(), pre.Exponential()]
VALUES = np.array([4.1, 5.3, 6.0, 4.8, 6.5, 3.5])
MARKS = {"censored": np.array([0, 0, 0, 0, 1, 0]), "below_limit": np.array([0, 0, 0, 0, 0, 1])}


def test_five_failures_among_a_hundred_survivors():
    times, failed = [1, 2, 3, 4, 5, 6], [True] * 5 + [False]
    short = pre.Weibull().fit(times, failed=failed, counts=[1, 1, 1, 1, 1, 100])
    long = pre.Weibull().fit(times + [6] * 99, censored=[False] * 5 + [True] * 100)
    for fit in (short, long):
        assert fit.n == 105
        assert fit.censoring == {"exact": 5, "running": 100, "below": 0, "within": 0}
        assert fit.predict().sf([6, 12]) == close([0.95269537, 0.90476116])
        assert fit.predict().median() == close(101.70515)


def test_inspections_that_span_three_powers_of_ten():
    life = pre.Weibull().fit([1, 10, 100], upper=[10, 100, 1000]).predict()
    assert life.sf([10, 1000]) == close([0.6719424, 0.1227973])
    assert life.median() == close(40.792261)


def test_heavily_tied_lifetimes():
    options = {"failed": [1, 1, 1, 1, 0], "counts": [1, 9, 5, 10, 75]}
    fit = pre.Weibull().fit([2, 8, 9, 20, 20], **options)
    assert [fit.predict().sf(20), fit.predict().median()] == close([0.75443255, 33.606403])


@pytest.mark.parametrize(
    ("model", "median", "above_8"),
    [
        ("Normal", 5.0736553, 0.057455215),
        ("LogNormal", 4.9775406, 0.093109868),
        ("Weibull", 5.0991984, 0.055836344),
        ("Gamma", 4.9891596, 0.076052899),
    ],
)
def test_every_kind_of_row_at_once(model, median, above_8):
    low = [4.1, 5.3, 6.0, 4.8, 6.5, math.nan, 4, 5]
    high = [4.1, 5.3, 6.0, 4.8, math.inf, 3.5, 5, 7]
    packed = stats.CensoredData(uncensored=low[:4], right=[6.5], left=[3.5], interval=[[4, 5], [5, 7]])
    for fit in (getattr(pre, model)().fit(low, upper=high), getattr(pre, model)().fit(packed)):
        assert fit.censoring == {"exact": 4, "running": 1, "below": 1, "within": 2}
        assert [fit.predict().median(), fit.predict().sf(8)] == close([median, above_8])


def test_exponential_with_every_kind_of_row():
    fit = pre.Exponential().fit([4.1, 5.3, 6.0, 4.8, 6.5, 0, 4, 5], upper=[4.1, 5.3, 6.0, 4.8, None, 3.5, 5, 7])
    assert [fit.posterior("rate").mean(), fit.predict().sf(8)] == close([0.18108886, 0.26821992])


def test_non_detects_written_as_text():
    fit = pre.LogNormal().fit(["0.4", "<0.25", "0.7", "ND<0.3", " 0.55", None])
    assert (fit.n, fit.missing, fit.censoring["below"]) == (5, 1, 2)
    assert [fit.predict().median(), fit.predict().sf(1)] == close([0.31499391, 0.13668311])
    with pytest.raises(pre.InputError, match="ND"):  # it has no limit, and it is not a blank
        pre.LogNormal().fit(["0.4", "<0.25", "0.7", "ND"])


def test_non_detects_in_real_files(real_data):
    table = pd.read_csv(real_data / "rain_ammonium.csv")
    from_text = pre.LogNormal().fit("NH4.Orig.mg.per.L", data=table)
    from_flags = pre.LogNormal().fit("NH4.mg.per.L", below_limit="Censored", data=table)
    for fit in (from_text, from_flags):
        assert (fit.censoring["exact"], fit.censoring["below"]) == (56, 46)
        assert fit.prediction_interval() == close([0.00066639143, 0.11292418])
        assert fit.prediction_interval(side="upper")[1] == close(0.074259115)
    assert from_text.posterior_quantile(0.9).cdf(0.06) == close(0.92100783)
    wells = pl.read_csv(real_data / "groundwater_wells.csv", infer_schema_length=0)
    nitrate = pre.Normal().fit("Result", data=wells.filter(pl.col("Constituent") == "Nitrate"))
    assert (nitrate.censoring["exact"], nitrate.censoring["below"]) == (125, 11)


def test_groups_with_no_non_detects_or_nothing_else():
    plain = pre.Normal().fit(list(range(1, 8)), below_limit=[False] * 7)
    assert plain.prediction_interval() == close(stats.t.interval(0.95, 6, 4, 2.160246899 * math.sqrt(8 / 7)), 1e-8)
    table = pl.DataFrame(
        {
            "substance": ["all"] * 3 + ["none"] * 3 + ["some"] * 5,
            "result": ["1", "2", "4", "<1", "<1", "<2", "0.4", "<0.25", "0.7", "<0.3", "0.55"],
        }
    )
    fit = pre.LogNormal().fit("result", data=table, by="substance")
    assert list(fit.skipped) == ["none"]
    assert fit.predict().median()[[0, 2]] == close([2, 0.31499391])


@pytest.mark.parametrize(
    "options",
    [
        {"censored": [0, 0, 0, 1], "failed": [1, 1, 1, 0]},
        {"failed": [1, 1, 2, 0]},
        {"censored": [0, 0, 0, 1], "below_limit": [0, 0, 0, 1]},
        {"upper": [3, 4, 1, 9]},
        {"upper": [9, 9, 9, 9]},  # one time could explain every row
        {"counts": [1, 1, 0.5, 2]},
        {"failed": [1, 0, 0, 0]},
    ],
)
def test_bad_censoring(options):
    with pytest.raises(pre.InputError):
        pre.Weibull().fit([2, 3, 5, 8], **options)


@pytest.mark.parametrize("model", MODELS)
def test_censored_rows_may_come_in_an_update(model):
    later = {name: marks[4:] for name, marks in MARKS.items()}
    updated, whole = model.fit(VALUES[:4]).update(VALUES[4:], **later), model.fit(VALUES, **MARKS)
    assert updated.censoring == whole.censoring
    assert updated.predict().sf(6) == close(whole.predict().sf(6), 1e-10)


@pytest.mark.parametrize("model", MODELS)
def test_units_do_not_matter(model):
    chances = [model.fit(VALUES * unit, **MARKS).predict().sf(6 * unit) for unit in (1e-100, 1, 1e100)]
    assert chances == close([chances[1]] * 3, 1e-10)


@pytest.mark.parametrize("n", [3, 12, 500])
@pytest.mark.parametrize("model", [pre.Normal(), pre.Normal(sd=1.5), pre.Normal(pre.Prior(mean=9, n=4))])
def test_a_row_that_says_nothing_leaves_the_closed_forms(n, model):
    values = np.random.default_rng(n).normal(10, 1, n)

    def answers(fit):
        return [
            *fit.prediction_interval(0.999),
            *fit.posterior("mean").interval(0.99),
            fit.tolerance_interval(0.99, side="upper")[1],
            fit.predict_fraction(above=8.5, below=13).cdf(0.9),
            fit.predict_count(6, above=8.5, below=13).cdf(4),
        ]

    assert answers(model.fit([*values, -1e25], censored=[0] * n + [1])) == close(answers(model.fit(values)))


@pytest.mark.parametrize("model", [pre.Weibull(), pre.Gamma()])
def test_slices_on_nodes_agree_with_those_in_closed_form(model):
    def answers(fit):
        return [*fit.prediction_interval(), fit.posterior("shape").mean(), fit.posterior_quantile(0.1).cdf(3)]

    assert answers(model.fit([*VALUES, 1e300], below_limit=[0] * 6 + [1])) == close(answers(model.fit(VALUES)))


def test_three_failures_in_a_billion():
    log_sd, lead = np.linspace(-3, 16, 1500)[:, None], np.linspace(2, 9, 900)  # lead = (mean − 4)/sd
    sd = np.exp(log_sd)
    log_density = sum(stats.norm.logpdf((x - 4) / sd - lead) for x in (1, 2, 3)) - 2 * log_sd
    weights = special.softmax(log_density + 1e9 * special.log_ndtr(lead))
    fit = pre.Normal().fit([1, 2, 3, 4], failed=[1, 1, 1, 0], counts=[1, 1, 1, 1e9])
    assert fit.predict().cdf(100) == close(np.sum(weights * special.ndtr(96 / sd - lead)))


def test_thousands_of_different_limits():
    rng = np.random.default_rng(2)
    values, limits = rng.normal(size=3000), rng.uniform(-2, 0, 3000)
    below, mean = values < limits, np.linspace(-0.25, 0.25, 201)[:, None]
    log_density = np.where(below, special.log_ndtr(limits - mean), -((values - mean) ** 2) / 2).sum(axis=1)
    fit = pre.Normal(sd=1).fit(np.maximum(values, limits), below_limit=below)
    assert fit.predict().sf(2) == close(special.softmax(log_density) @ special.ndtr(mean[:, 0] - 2), 1e-8)


def test_a_prior_answers_when_nothing_is_detected():
    mean = np.linspace(-15, 10, 2001)
    weights = special.softmax(-((mean - 1) ** 2) / 2 + special.log_ndtr(1 - mean) + special.log_ndtr(2 - mean))
    assert pre.Normal(pre.Prior(mean=1, n=1), sd=1).fit(["<1", "<2"]).posterior("mean").mean() == close(weights @ mean)
    with pytest.raises(pre.InputError, match="largest limit is 2"):
        pre.Normal().fit(["<1", "<2"])


def test_a_row_with_both_ends_blank_is_left_out():
    fit = pre.Weibull().fit([None, 1, 2, 4, None], upper=[None, 1, 2, 5, 3])
    assert (fit.missing, fit.censoring) == (1, {"exact": 2, "running": 0, "below": 1, "within": 1})


def test_the_censoring_is_always_printed():
    assert "3 failed, 0 still running" in str(pre.Weibull().fit([1, 2, 4]))
    assert "2 detected, 1 below a limit" in str(pre.LogNormal().fit(["<1", 2, 4]).posterior("median"))


@pytest.mark.parametrize(
    ("values", "options", "x", "shares"),
    [
        ([1, 2, 3, 4], {"censored": [0, 1, 0, 0]}, [1, 3, 4], [1 / 8, 7 / 16, 13 / 16]),
        (["<2", 1, 3, 4], {}, [1, 3, 4], [1 / 4, 5 / 8, 7 / 8]),
        ([0, 1, 2, 3], {"upper": [1, 2, 3, None]}, [1, 2, 3], [1 / 4, 1 / 2, 3 / 4]),
    ],
)
def test_the_probability_plot_places_the_data_with_no_model(values, options, x, shares):
    points = pre.Weibull().fit(values, **options).chart().layers[-1]
    assert (points.x, points.y) == (close(x), close(shares))


@pytest.mark.parametrize("model", [pre.Normal(), pre.Weibull()])
def test_many_points_at_once_agree_with_one_at_a_time(model):
    ahead, x = model.fit(VALUES, **MARKS).predict(), np.geomspace(0.01, 1000, 100)
    assert ahead.sf(x)[::9] == close([ahead.sf(point) for point in x[::9]], 1e-8)
    assert list(ahead.cdf([-np.inf, np.inf] * 50)[:2]) == [0, 1]


@pytest.mark.parametrize(
    ("model", "name", "law"), [(pre.Weibull(), "shape", stats.gumbel_l), (pre.LogNormal(), "log_sd", stats.norm)]
)
def test_nearly_tied_rows_among_wide_intervals(model, name, law):
    values = 2 + 1e-9 * np.arange(8)
    steps = np.log(values / 2) / 5e-10
    log_spread, inner = np.linspace(-3, 13, 241)[:, None], np.linspace(-30, 30, 2401)
    gaps = (steps[:, None, None] - 4) / np.exp(log_spread) - inner
    with np.errstate(all="ignore"):
        weights = special.softmax(
            law.logpdf(gaps[::2]).sum(axis=0) + law.logsf(gaps[1::2]).sum(axis=0) - 3 * log_spread
        )
    power = -1 if name == "shape" else 1
    expected = np.sum(weights * (5e-10 * np.exp(log_spread)) ** power)
    found = model.fit(values, upper=values * ([1, 2] * 4)).posterior(name).mean()
    assert found == pytest.approx(expected, rel=1e-5, abs=0)


def test_by_default_a_failure_at_zero_came_before_the_least_other_time():
    rng = np.random.default_rng(0)
    load = rng.normal(size=80)
    days = np.floor(np.minimum(12 * np.exp(-load / 2) * rng.weibull(1.1, 80), 20))
    table = {"days": days, "load": load, "failed": days < 20}
    stated = table | {"days": np.maximum(days, 1), "early": days == 0}

    alone = pre.Auto().fit("days", data=table, failed="failed")
    by_load = pre.Regression("days ~ load").fit(table, failed="failed")

    assert alone.censoring["below"] == np.sum(days == 0) > 0
    assert alone.predict().interval() == close(
        pre.Auto().fit("days", data=stated, failed="failed", below_limit="early").predict().interval()
    )
    assert by_load.predict({"load": 2}).interval() == close(
        pre.Regression("days ~ load").fit(stated, failed="failed", below_limit="early").predict({"load": 2}).interval()
    )
    assert pre.outliers(alone).p_value > 0.05


@pytest.fixture(scope="module")
def whole_days():
    """Lives rounded down to days, and the same with each 0 stated as a failure before day 1."""
    rng = np.random.default_rng(1)
    load = rng.normal(size=90)
    days = np.floor(np.minimum(12 * np.exp(-load / 2) * rng.weibull(1.1, 90), 20))
    table = {"days": days, "load": load, "failed": days < 20, "lot": np.arange(90) % 6, "entry": 2.0 * (days > 9)}
    assert np.sum(days == 0) > 1
    return table, table | {"days": np.maximum(days, 1), "early": days == 0}


@pytest.mark.parametrize("structure", [{"by": "lot", "pool": True}, {"batch": "lot"}, {"entry": "entry"}])
def test_a_failure_at_zero_is_an_early_one_in_every_structure(whole_days, structure):
    table, stated = whole_days
    found = pre.Auto().fit("days", data=table, failed="failed", **structure)
    expected = pre.Auto().fit("days", data=stated, failed="failed", below_limit="early", **structure)

    assert np.array(found.predict().interval()) == close(np.array(expected.predict().interval()))


@pytest.mark.parametrize("terms", ["load + (1 | lot)", "load"])
def test_a_failure_at_zero_is_an_early_one_in_a_regression_and_its_later_rows(whole_days, terms):
    table, stated = whole_days
    found = pre.Regression(f"days ~ {terms}").fit(table, failed="failed")
    expected = pre.Regression(f"days ~ {terms}").fit(stated, failed="failed", below_limit="early")
    if terms == "load":
        found, expected = found.update(table), expected.update(stated)

    new = {"load": 2, "lot": 1}
    assert found.predict(new).interval() == close(expected.predict(new).interval())


def test_a_new_failure_at_zero_is_not_flagged_where_they_are_common(whole_days):
    fit = pre.Auto().fit("days", data=whole_days[0], failed="failed")

    assert not np.any(pre.monitor(fit, [0, 5], failed=[True, True]).flagged)


def test_a_failure_at_zero_takes_its_limit_from_its_own_group(whole_days):
    days, failed, lot = (whole_days[0][name] for name in ("days", "failed", "lot"))
    is_first = lot < 3
    both = pre.Auto().fit(np.where(is_first, days, days / 1000), failed=failed, by=np.where(is_first, "a", "b"))
    alone = pre.Auto().fit(days[is_first], failed=failed[is_first])

    assert alone.censoring["below"] > 0
    assert both["a"].predict().interval() == close(alone.predict().interval())


@pytest.fixture(scope="module")
def three_scales(whole_days):
    """The same lives in days, in thousands of days, and a day later, so that none is 0."""
    table = whole_days[0]
    columns = {name: np.tile(column, 3) for name, column in table.items()}
    days = np.concatenate([table["days"], table["days"] / 1000, table["days"] + 1])
    return columns | {"days": days, "site": np.repeat(["a", "b", "c"], 90), "entry": columns["entry"] * (days > 9)}


def test_late_entry_and_regression_take_the_limit_from_each_group(whole_days, three_scales):
    stated, marks = whole_days[1], {"failed": "failed", "entry": "entry"}
    late = pre.Auto().fit("days", data=three_scales, by="site", **marks)
    by_load = pre.Regression("days ~ load").fit(three_scales, failed="failed", by="site")

    expected = pre.Auto().fit("days", data=stated, below_limit="early", **marks)
    assert late["a"].predict().interval() == close(expected.predict().interval())
    expected = pre.Regression("days ~ load").fit(stated, failed="failed", below_limit="early")
    assert by_load["a"].predict({"load": 2}).interval() == close(expected.predict({"load": 2}).interval())


def test_a_new_failure_at_zero_is_judged_as_in_its_group_alone(three_scales):
    fit = pre.Auto().fit("days", data=three_scales, failed="failed", by="site")
    found = pre.monitor(fit, [0, 0, 0], failed=True, by=["a", "b", "c"])

    assert found.columns()["value"].tolist() == [1, 0.001, 0]
    assert found.flagged.tolist() == [False, False, True]
    assert pre.monitor(fit["a"], [0], failed=True).columns()["value"].tolist() == [1]


def test_known_lifetimes_take_a_failure_at_zero_but_none_before():
    failed = [1, 1, 1, 1, 0, 0]
    assert fit_to_units(pre.Auto(), [0, 3, 5, 9, 12, 12], None, None, failed=failed).censoring["below"] == 1
    with pytest.raises(pre.InputError, match="-1 is not allowed"):
        fit_to_units(pre.Auto(), [-1, 3, 5, 9, 12, 12], None, None, failed=failed)


def test_failures_at_zero_among_more_rows_than_can_be_held(tmp_path, monkeypatch):
    rng, path = np.random.default_rng(2), tmp_path / "lives.csv"
    load = rng.normal(size=6000)
    days = np.floor(np.minimum(12 * np.exp(-load / 2) * rng.weibull(1.1, 6000), 20))
    pl.DataFrame({"days": days, "load": load, "failed": days < 20}).write_csv(path)
    expected = pre.Regression("days ~ load").fit(path, failed="failed")
    for name, value in {"LARGE_BYTES": 10, "PART": 2000, "MOST_OF_FILE": 4000, "MOST_DISTINCT": 4000}.items():
        monkeypatch.setattr(limits, name, value)
    monkeypatch.setattr(subsample, "SAMPLED", 1000)
    monkeypatch.setattr(subsample, "FROM_A_CELL", 200)

    found = pre.Regression("days ~ load").fit(path, failed="failed")

    assert found.predict({"load": 2}).interval() == close(expected.predict({"load": 2}).interval(), 0.01)
