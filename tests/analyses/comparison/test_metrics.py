"""Experiments from a row for each unit, and from fits of every family."""

import json
import math
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from careless_commands import invoke
from model_cases import MODELS, Case
from pareto import Pareto
from scipy import integrate, stats

import predecide as pre


def close(expected, rel=1e-6, abs=1e-9):
    return pytest.approx(expected, rel=rel, abs=abs)


def visitors(n=20_000):
    random = np.random.RandomState(7)
    arm, keen = random.choice(["old", "new"], n), random.gamma(2, 1, n)
    views = 1 + random.poisson(3 * keen)
    return pd.DataFrame(
        {
            "arm": arm,
            "views": views,
            "clicks": random.binomial(views, random.beta(2, 8, n) * np.where(arm == "new", 1.02, 1)),
            "minutes": keen * random.gamma(8, 1, n) * np.where(arm == "new", 1.01, 1),
            "earlier": keen * random.gamma(8, 1, n),
            "complained": random.binomial(1, np.where(arm == "new", 0.195, 0.2)),
        }
    )


@pytest.mark.parametrize("source", ["frame", "lazy", "file"])
def test_metrics_from_a_row_for_each_unit(source, tmp_path):
    """From tea-tasting: lift, interval and one-sided p-value. Each end may be off by 3% of the interval's width."""
    expected = {
        "time": (0.002084, -0.02045, 0.02514, 0.5712),
        "adjusted": (-0.008638, -0.02391, 0.006871, 0.1367),
        "clicks": (0.02975, 0.001049, 0.05928, 0.9789),
        "complaints": (-0.02645, -0.07896, 0.02906, 0.8283),
    }
    visitors().to_csv(tmp_path / "units.csv", index=False)
    data = {"frame": visitors(), "lazy": pl.scan_csv(tmp_path / "units.csv"), "file": tmp_path / "units.csv"}[source]
    metrics = {
        "time": pre.Metric("minutes", better="higher"),
        "adjusted": pre.Metric("minutes", better="higher", before="earlier"),
        "clicks": pre.Metric("clicks", better="higher", per="views"),
        "complaints": pre.Metric("complained", better="lower"),
    }
    frame = pre.experiments(data, arm="arm", control="old", metrics=metrics).to_frame().set_index(["metric", "arm"])
    assert len(frame) == 8
    for name, (lift, low, high, beats) in expected.items():
        row = frame.loc[name, "new"]
        assert list(row[["lift", "lift_low", "lift_high"]]) == close([lift, low, high], abs=0.03 * (high - low))
        assert list(row[["probability_beats_control", "probability_best"]]) == close([beats, beats], abs=0.01)


def test_intervals_cover_for_revenue_that_is_nearly_all_zeros():
    """300 simulated tests with a true lift of 10%, split 70 to 30. The delta method covers 95.7% of them."""
    random, arm = np.random.RandomState(4), np.tile(np.repeat([0, 1], [7000, 3000]), 300)
    revenue = (random.random_sample(arm.size) < 0.01) * random.gamma(3, 20, arm.size) * (1 + 0.1 * arm)
    data = pl.DataFrame({"test": np.repeat(range(300), 10_000), "arm": arm, "revenue": revenue})
    metrics = {"revenue": pre.Metric("revenue", better="higher")}
    result = pre.experiments(data, arm="arm", control=0, metrics=metrics, by="test", split={0: 0.7, 1: 0.3})
    rows = result.to_frame().query("arm == 1")
    assert len(rows) == 300
    assert 0.915 <= np.mean((rows["lift_low"] < 0.1) & (rows["lift_high"] > 0.1)) <= 0.985


def test_a_lift_for_any_family_and_a_ratio_of_normal_means():
    """With a known gamma shape the ratio of means is F. For Normal, by quadrature over two t distributions."""
    days = {"arm": ["a"] * 5 + ["b"] * 6, "sales": [31.0, 45.5, 28.0, 39.5, 36.0, 44.0, 52.5, 38.0, 61.0, 41.5, 51.0]}
    result = pre.experiments(pre.Gamma(shape=20).fit("sales", data=days, by="arm"), control="a", better="higher")
    law = stats.f(200, 240, scale=48 / 36)
    assert [result.lift[1], result.lift_low[1], result.lift_high[1]] == close(law.ppf([0.5, 0.025, 0.975]) - 1, 1e-4)
    assert result.probability_beats_control[1] == close(law.sf(1), 1e-5)
    fit = pre.Normal().fit("sales", data=days, by="arm")
    assert pre.ratio(fit["b"], fit["a"]).posterior("mean").interval(0.9) == close((1.05317, 1.707326), 1e-4)


def test_compare_is_about_the_long_run_and_names_no_winner_in_a_tie():
    """With a known sd, the difference of two means is normal."""
    arms = pre.Normal(sd=2).from_summary(n=[8, 8], mean=[10, 11], by=["a", "b"])
    assert pre.compare(arms).probability_largest[1] == close(stats.norm.cdf(1))
    assert pre.compare(arms, m=1).probability_largest[1] == close(stats.norm.cdf(1 / 3))
    level = pre.compare(pre.Binomial().from_summary([5, 5], [20, 20], by=["a", "b"]), better="higher")
    assert level.best not in ("a", "b")
    assert re.search(r"\btie[ds]?\b", str(level), re.IGNORECASE)


def lifts(data, column="y", **options):
    metric = pre.Metric(column, better="higher", **{name: options.pop(name, None) for name in ("per", "before")})
    return pre.experiments(data, arm="arm", control=0, metrics={"m": metric}, **options)


@pytest.mark.parametrize("spreads", [(1.5, 1.5), (1.0, 1.5)])
def test_intervals_cover_with_ten_lognormal_buyers_in_the_small_arm(spreads):
    random, arm = np.random.default_rng(0), np.tile(np.repeat([0, 1], [1800, 200]), 500)
    sd = np.take(spreads, arm)
    spend = (random.random(arm.size) < 0.05) * random.lognormal(-(sd**2) / 2, sd) * (1 + 0.1 * arm)
    found = lifts({"test": np.repeat(range(500), 2000), "arm": arm, "y": spend}, by="test")
    assert np.mean((found.lift_low[1::2] < 0.1) & (found.lift_high[1::2] > 0.1)) >= 0.92


@pytest.mark.parametrize("offset", [1e9, -30.0])
def test_values_far_from_zero_or_below_it(offset):
    """Welch's test, by SciPy."""
    arm = np.repeat([0, 1], 2000)
    y = offset + np.random.default_rng(1).normal(0.04 * arm)
    found = lifts({"arm": arm, "y": y})
    chance = stats.ttest_ind(y[arm == 1], y[arm == 0], equal_var=False, alternative="less").pvalue
    assert found.probability_beats_control[1] == close(chance, abs=2e-3)
    assert found.lift[1] == close((y[arm == 1].mean() - y[arm == 0].mean()) / abs(offset), 5e-3, abs=0)


def test_blanks_and_an_arm_without_a_buyer():
    table = {"arm": [0] * 500 + [1] * 500 + [None] * 5, "y": [None] * 100 + [9.0, 5.0] * 20 + [0.0] * 865}
    found = lifts(table)
    assert found.estimate[:2] == close([0.7, 0])
    assert found.verdict.tolist() == ["control", "drop", "skipped"]
    assert "100 blanks left out of m" in str(found)


def test_a_harmed_metric_stops_a_launch():
    random, arm = np.random.default_rng(2), np.repeat([0, 1], 500)
    table = {"arm": arm, "up": random.normal(10 + arm), "flat": np.tile([1.0, 2.0], 500)}

    def verdict(*metrics):
        named = {f"m{place}": pre.Metric(column, better=way) for place, (column, way) in enumerate(metrics)}
        result = pre.experiments(table, arm="arm", control=0, metrics=named)
        assert str(result).lower().startswith(result.verdict[1])
        return result.verdict[1]

    assert verdict(("up", "higher"), ("flat", "lower")) == "ship"
    assert verdict(("up", "higher"), ("up", "lower")) == "impasse"
    assert verdict(("flat", "higher"), ("up", "lower")) == "drop"
    assert verdict(("flat", "higher"), ("up", "higher")) == "go on"


def test_the_cost_of_each_action_and_the_worth_of_more_data():
    """The gap is N(1, 1), and after as much data again its posterior mean is N(1, 1/2)."""
    arms = pre.Normal(sd=2).from_summary(n=[8, 8], mean=[10, 11], by=["a", "b"])
    found = pre.experiments(arms, control="a", better="higher")
    ship, more = (stats.norm(1, sd).expect(lambda x: -x, ub=0) for sd in (1, math.sqrt(0.5)))
    assert [found.loss_if_shipped[1], found.loss_if_dropped[1], found.value_of_more_data[1]] == close(
        [ship, 1 + ship, more]
    )
    assert str(found).startswith("Go on: it is still unclear") and found.chart().kinds == ["unclear"]
    assert "a: 8 values" in str(found)


def test_a_ratio_of_means_that_may_have_either_sign():
    """The ratio of two standard normals is Cauchy; for the other, by quadrature."""
    zero, far, near = (pre.Normal().from_estimate(mean, se) for mean, se in [(0, 1), (-3, 0.1), (0.5, 1)])
    assert pre.ratio(zero, zero).posterior("mean").ppf([0.1, 0.75]) == close(stats.cauchy.ppf([0.1, 0.75]))
    below = integrate.quad(
        lambda a: stats.norm.pdf(a, -3, 0.1) * (stats.norm.cdf(-a / 2, 0.5) - stats.norm.cdf(0, 0.5)), -4, -2
    )[0]
    assert pre.ratio(far, near).posterior("mean").cdf(-2) == close(below)


@pytest.mark.parametrize("name", [*(name for name in MODELS if "prior" not in name), "auto"])
def test_every_family_gets_a_lift_and_agrees_with_compare(name):
    case = Case(pre.Auto, MODELS["normal"].draw) if name == "auto" else MODELS[name]
    fit = case.fit(case.columns(60), by=np.tile(["a", "b"], 30))
    found = pre.experiments(fit, control="a", better="higher")
    assert found.probability_best == close(pre.compare(fit).probability_largest, abs=1e-3)
    assert found.lift_low[1] < found.estimate[1] / found.estimate[0] - 1 < found.lift_high[1]
    assert np.all((found.expected_loss > 0) & np.isfinite(found.expected_loss))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"arm": [0, 1], "x": [1, 2]}, {}, 'no column "y"'),
        ({"arm": [0, 1] * 3, "y": [1, 2, 3, 4, 5, math.inf]}, {}, "row 6"),
        ({"arm": [0, 1] * 3, "y": [0] * 6}, {}, "do not vary"),
        ({"arm": [0, 1], "y": [1, 2]}, {}, "fewer than three"),
        ({"arm": [0, 1] * 3, "y": range(6), "w": [0] * 6}, {"per": "w"}, "denominator"),
        ({"arm": [], "y": []}, {}, "no rows"),
        ({"arm": [0, 1], "y": [1, 2]}, {"better": "lower"}, "better has no effect"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(pre.InputError, match=message):
        lifts(table, **options)


def test_the_command_gives_what_python_does(tmp_path):
    (table := visitors(3000).rename(columns={"minutes": "min/day"})).to_csv(path := tmp_path / "units.csv", index=False)
    start = ["compare", str(path), "--arm", "arm", "--format", "json"]
    line = "--control old --metric time=min/day,higher,before=earlier --metric rate=clicks/views,lower"
    metrics = {
        "time": pre.Metric("min/day", better="higher", before="earlier"),
        "rate": pre.Metric("clicks", better="lower", per="views"),
    }
    expected = pre.experiments(table, arm="arm", control="old", metrics=metrics)
    assert json.loads(invoke(start + line.split()).stdout)["probability_best"] == close(list(expected.probability_best))
    ranked = json.loads(invoke([*start, "min/day", "--better", "higher"]).stdout)["probability_largest"]
    assert ranked == close(list(pre.compare(pre.Auto().fit("min/day", data=table, by="arm")).probability_largest))
    assert "higher|lower" in invoke([*start, "--control", "old", "--metric", "time=views"]).stderr
    assert "--model has no effect" in invoke([*start, *line.split(), "--model", "normal"]).stderr


def test_automatic_fits_are_ranked_and_contrasted_as_their_draws_are():
    """By simulation from each group's own distribution, to the three digits that the average is known to."""
    fit = pre.Auto().fit(np.random.default_rng(3).gamma(2, 2, 40), by=np.tile(["a", "b"], 20))
    a, b = fit.posterior("mean").rvs(200_000, rng=0).T
    found, gap = pre.experiments(fit, control="a", better="lower"), pre.difference(fit["b"], fit["a"]).posterior("mean")
    assert [found.probability_best[1], gap.cdf(0)] == close([np.mean(b < a)] * 2, abs=4e-3)
    assert [found.expected_loss[1], gap.partial_moment(1, above=0)] == close([np.maximum(b - a, 0).mean()] * 2, 0.02)
    assert [found.lift_low[1], found.lift_high[1]] == close(np.quantile(b / a - 1, [0.025, 0.975]), abs=0.01)
    ahead = fit.predict().rvs(200_000, rng=1)
    assert pre.compare(fit, m=1).probability_largest[0] == close(np.mean(ahead[:, 0] > ahead[:, 1]), abs=4e-3)


def test_a_family_of_ones_own_gets_a_lift():
    fit = Pareto().fit(1 + np.random.default_rng(0).pareto(6, 120), by=np.tile(["a", "b"], 60))
    a, b = fit.posterior("mean").rvs(100_000, rng=0).T
    found = pre.experiments(fit, control="a", better="higher")
    assert [found.probability_best[1], found.lift[1]] == close([np.mean(b > a), np.median(b / a - 1)], abs=5e-3)


def test_one_huge_value_does_not_decide_a_test():
    """It was as likely to fall in either arm, so a permutation test sees nothing."""
    spend = np.random.default_rng(3).lognormal(size=4000)
    spend[1] = 1e5
    units = {"arm": np.arange(4000) % 2, "spend": spend}
    result = pre.experiments(units, arm="arm", control=0, metrics={"spend": pre.Metric("spend", better="higher")})
    assert result.verdict[1] == "go on"
    assert result.probability_beats_control[1] < 0.9
