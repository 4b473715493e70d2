"""Analyses on kinds of fit that they were not written beside. The data are synthetic."""

import numpy as np
import pytest
from pareto import Pareto
from scipy import integrate, optimize, special, stats

import predecide as pre

HOURS = np.array([410.0, 620, 700, 790, 880, 950, 1100, 1240])
WELLS = "examples/wells.csv"  # MW-3 never detects anything


def scores(n):
    """A perfect normal sample, in no order."""
    return np.random.default_rng(0).permutation(stats.norm.ppf((np.arange(n) + 0.5) / n))


@pytest.mark.parametrize("n", [125, 1000])
@pytest.mark.parametrize("index", [1.33, 2, 4])
def test_the_default_ppk_of_normal_values_is_near_the_usual_index(n, index):
    fit = pre.Auto().fit(100 + scores(n))
    both = pre.capability(fit, lower=100 - 3 * index, upper=100 + 3 * index)
    upper = pre.capability(fit, upper=100 + 3 * index)
    assert [both.ppk, upper.ppk] == pytest.approx([index, index], rel=0.12)
    assert 0.55 * index < both.ppk_low <= upper.ppk_low < index


def test_the_default_ppk_of_skewed_values_follows_their_percentiles():
    law = stats.lognorm(0.5)
    expected = (12 - law.median()) / (law.ppf(stats.norm.cdf(3)) - law.median())
    assert pre.capability(pre.Auto().fit(np.exp(0.5 * scores(2000))), upper=12).ppk == pytest.approx(expected, rel=0.12)


def test_a_limit_that_cannot_be_passed_does_not_lower_ppk():
    fit = pre.Auto().fit(np.abs(scores(81)) + 0.01)
    assert pre.capability(fit, lower=0, upper=7).ppk == pre.capability(fit, upper=7).ppk > 1.2


def test_capability_without_a_family_takes_the_worse_of_two_limits():
    """Of the 100 gaps between 99 values, 10 lie above the 90th."""
    found = pre.capability(pre.DistributionFree().fit(np.arange(1.0, 100)), lower=2, upper=90)
    assert found.ppk_low == pytest.approx(stats.norm.isf(stats.beta(10, 90).ppf(0.95)) / 3, rel=1e-6)


def test_capability_refuses_a_limit_that_was_meant_for_a_row_of_trials():
    fit = pre.Binomial().fit([8, 12, 10], trials=[40, 40, 40])
    with pytest.raises(pre.InputError, match="Each trial is 0 or 1"):
        pre.capability(fit, upper=14)
    assert pre.capability(fit, upper=0).fraction_out == pytest.approx(30.5 / 121)
    assert "one unit of exposure" in str(pre.capability(pre.Poisson().fit([8, 12], exposure=[4, 5]), upper=6))


def least_cost_rate(shape):
    """Under a known shape, scale^−shape is gamma, with the failures as its shape and the sum of powers as its rate."""
    rates = stats.gamma(len(HOURS), scale=1 / np.sum(HOURS**shape))

    def given(p, age):
        hazard = rates.ppf(p) * age**shape
        cycle = special.gamma(1 + 1 / shape) * rates.ppf(p) ** (-1 / shape) * special.gammainc(1 / shape, hazard)
        return (900 - 800 * np.exp(-hazard)) / cycle

    def rate(age):
        return integrate.fixed_quad(given, 0, 1, (age,), n=400)[0]

    return optimize.minimize_scalar(rate, bounds=(100, 900)).fun


def test_replacement_under_a_range_of_shapes():
    found = pre.replacement(pre.Weibull(shape=pre.between(2, 3)).fit(HOURS), planned=100, failure=900).cost_rate
    assert [found.low, found.high] == pytest.approx([least_cost_rate(3), least_cost_rate(2)], rel=2e-3)


def test_units_that_might_last_for_ever_do_not_make_failures_free():
    """Half of 60 units have failed, at the quantiles of a Weibull law whose mean life is 886."""
    lives = 1000 * stats.weibull_min(2).ppf((np.arange(60) + 0.5) / 60)
    fit = pre.Auto().fit(np.minimum(lives, 830), censored=lives > 830)
    found = pre.replacement(fit, planned=1, failure=1)
    assert fit.weights["LimitedFailure"] > 0.1
    assert found.cost_rate == pytest.approx(1 / 886, rel=0.12)


@pytest.mark.parametrize("model", [pre.DistributionFree(), pre.Dynamic()], ids=["ranks", "series"])
def test_replacement_asks_for_a_family(model):
    with pytest.raises(pre.InputError, match="Name a family"):
        pre.replacement(model.fit(HOURS + 0.5), planned=1, failure=9)


def test_skipped_groups_are_not_counted_as_answers():
    fit = pre.Weibull().fit([*HOURS, 500], by=[*"aaaaaaaab"])
    assert "pays in 1 of 1 group." in str(pre.replacement(fit, planned=1, failure=9))
    assert "of 1 group;" in str(pre.criticize(fit))


def test_life_takes_any_family_of_measurements():
    x = np.arange(8.0)
    line = stats.linregress(x, HOURS)
    found = pre.life(pre.Regression("y ~ x").fit({"x": x, "y": HOURS}).at({"x": [3.0]}))
    assert found.median == pytest.approx([line.intercept + 3 * line.slope])
    assert pre.life(Pareto().fit(stats.lomax(3).ppf(stats.norm.cdf(scores(300))))).b_life == pytest.approx(
        stats.lomax(3).ppf(0.1), rel=0.05
    )


def test_life_refuses_pooled_counts():
    with pytest.raises(pre.InputError, match="is of counts"):
        pre.life(pre.Poisson().fit([3, 5, 9, 7], by=[*"aabb"], pool=True))


def test_the_mean_of_a_subgroup_keeps_the_spread_between_batches():
    """Batches have an sd of 2 and values within them of 1, so the mean of 10 from one batch has variance 4.1."""
    lots = np.repeat(np.arange(100), 10)
    values = 2 * scores(100)[lots] + np.random.default_rng(1).normal(size=1000)
    found = pre.monitor(pre.Normal().fit(values, batch=lots), values[:20], subgroup=lots[:20])
    assert found.high - found.low == pytest.approx([2 * stats.norm.ppf(0.995) * np.sqrt(4.1)] * 2, rel=0.05)


def test_experiments_take_the_default_fit_to_lifetimes():
    lives = np.concatenate([scale * stats.weibull_min(3).ppf(stats.norm.cdf(scores(60))) for scale in (100, 130)])
    fit = pre.Auto().fit(np.minimum(lives, 140), censored=lives > 140, by=np.repeat(["a", "b"], 60))
    assert pre.experiments(fit, control="a", better="higher").lift[1] == pytest.approx(0.3, abs=0.04)


def test_new_rows_of_a_regression_with_groups_are_shown_by_their_settings():
    fit = pre.Regression("assay ~ month + (1 | batch)").fit("examples/stability.csv")
    shown = pre.forecast(fit.at({"month": [12, 24], "batch": ["A", "B"]})).to_frame()
    assert list(shown["month"]) == [12, 24]


def test_a_backtest_with_no_miss_says_so():
    assert "100% of 8 rows" in str(pre.backtest(pre.Normal(), HOURS))


def test_monitor_does_not_claim_a_level_that_a_limit_lacks():
    """The largest of 11 values is passed one time in 12."""
    found = pre.monitor(pre.Auto().fit(["<0.5"] * 10 + ["1.7"]), [0.6], side="upper")
    assert "too thin" in str(found)
    assert "too thin" not in str(pre.monitor(pre.Normal().fit(HOURS), [800]))


@pytest.mark.parametrize(
    "fitted",
    [
        lambda: pre.Auto().fit("arsenic", data=WELLS, by="well", pool=True),
        lambda: pre.Auto().fit("arsenic", data=WELLS, batch="well"),
        lambda: pre.Regression("arsenic ~ well").fit(WELLS).at({"well": ["MW-3"]}),
        lambda: pre.Regression("arsenic ~ (1 | well)").fit(WELLS).at({"well": ["MW-3"]}),
    ],
    ids=["pool", "batch", "regression", "mixed"],
)
def test_no_default_predicts_a_negative_concentration(fitted):
    found = pre.forecast(fitted())
    assert np.all(found.low > 0)
    assert max(len(word) for word in str(found).split() if word[0].isdigit()) < 10


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + (1 | g)"])
def test_a_default_regression_keeps_skewed_positive_values_positive(formula):
    data = {"y": np.exp(scores(240)), "x": np.tile([0.0, 1.0], 120), "g": np.repeat(np.arange(8), 30)}
    low, high = pre.Regression(formula).fit(data).predict({"x": [0.5]}).interval()
    assert [low[0], high[0]] == pytest.approx(stats.lognorm(1).interval(0.95), rel=0.1)


def test_a_default_regression_with_groups_keeps_small_counts_whole():
    counts = stats.poisson(1).ppf(stats.norm.cdf(scores(120)))
    fit = pre.Regression("y ~ (1 | g)").fit({"y": counts, "g": np.repeat(np.arange(6), 20)})
    assert fit.predict({"g": [99]}).cdf(0) == pytest.approx([np.exp(-1)], abs=0.03)


def test_a_series_with_non_detects_gets_advice_that_works():
    with pytest.raises(pre.InputError, match="Leave out time="):
        pre.Auto().fit("arsenic", data=WELLS, by="well", time="quarter")
    assert pre.Regression("arsenic ~ quarter").fit(WELLS).n == 36


def test_a_few_areas_with_errors_in_the_wrong_units_are_warned_of():
    assert "FAR LESS" in str(pre.small_areas([0.21, 0.34, 0.15, 0.28], se=[4.1, 3.5, 2.2, 3.0]))
    assert "WARNING" not in str(pre.small_areas([0.21, 0.34, 0.15, 0.28], se=[0.041, 0.035, 0.022, 0.03]))


def test_inspect_notices_a_series_and_a_censoring_column(tmp_path):
    assert pre.inspect("examples/power.csv").command.endswith("mwh --time month")
    assert "--time" not in pre.inspect("examples/orders.csv").command
    (path := tmp_path / "tires.csv").write_text("age,Censored\n1.5,0\n2.5,1\n")
    assert "--running" in str(pre.inspect(path))


def test_a_shelf_life_of_units_under_averaged_families_is_near_the_normal_one():
    """The classical tolerance limit of a line, from the noncentral t."""
    month = np.tile([0.0, 3, 6, 9, 12, 18], 6)
    data = {"month": month, "assay": 100 - 0.2 * month + scores(36)}
    slope, start = np.polyfit(month, data["assay"], 1)
    sd = np.sqrt(np.sum((data["assay"] - start - slope * month) ** 2) / 34)

    def room(time):
        se = np.sqrt(1 / 36 + (time - month.mean()) ** 2 / (36 * month.var()))
        return start + slope * time - sd * se * stats.nct.ppf(0.95, 34, stats.norm.ppf(0.9) / se) - 96

    fit = pre.Regression("assay ~ month", family=pre.Auto()).fit(data)
    found = pre.shelf_life(fit, "month", lower=96, content=0.9)
    assert found.time == pytest.approx(optimize.brentq(room, 0, 50), rel=0.08)
    both = pre.shelf_life(fit, "month", lower=96, upper=110, content=0.8, level=0.9)
    assert both.time == pytest.approx(optimize.brentq(room, 0, 50), rel=0.08)
