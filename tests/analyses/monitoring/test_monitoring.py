"""Judging new rows, and judging the model. Expected values come from SciPy or a quadrature."""

import csv
import io
import math

import numpy as np
import pandas as pd
import pytest
from run_command import answer, run
from scipy import stats

import predecide as pre
from predecide import losses

GRAMS = [498.2, 503.1, 500.4, 497.0, 501.3, 505.2, 499.1, 496.4, 502.0, 500.3, 499.6, 501.8]
LINES = {"north": [10.2, 9.8, 10.5, 10.1, 9.9, 10.3], "south": [20.5, 19.0, 21.5, 20.0, 22.0, 18.5, 20.7, 19.6]}
# US EPA (2009), Unified Guidance, Example 18-1: arsenic in ppb
ARSENIC = [12.6, 30.8, 52.0, 28.1, 33.3, 44.0, 3.0, 12.8, 58.1, 12.6, 17.6, 25.3]
HOURS = [12, 30, 7, 150, 21, 3, 44, 9, 61, 2, 18, 5, 27, 83, 14, 6, 35, 11, 4, 52]


def close(expected, rel=1e-6, abs=1e-9):
    return pytest.approx(expected, rel=rel, abs=abs)


def ahead(values, m=1):
    """The mean of the next m values under `Normal()`: Student's t."""
    n = len(values)
    return stats.t(n - 1, np.mean(values), np.std(values, ddof=1) * math.sqrt(1 / n + 1 / m))


def long(groups):
    return pd.DataFrame([(key, x) for key, values in groups.items() for x in values], columns=["line", "size"])


def others(values):
    return [ahead(np.delete(values, i)) for i in range(len(values))]


# monitor


def test_limits_flags_and_tails():
    """Student's t, by SciPy."""
    fit, law, new = pre.Normal().fit(GRAMS), ahead(GRAMS), np.array([501.0, 509.5, 491.0, 507.9, 495.0])
    result = pre.monitor(fit, new)
    assert list(result.low) == close([law.ppf(0.005)] * 5)
    assert list(result.high) == close([law.ppf(0.995)] * 5)
    assert list(result.flagged) == [False, True, True, False, False]
    assert list(result.tail) == close(np.minimum(law.cdf(new), law.sf(new)))
    assert result.expected_flags == close(0.05)
    assert result.plot().has_data()
    upper = pre.monitor(fit, new, side="upper", level=0.95)
    assert [upper.low[0], upper.high[0], upper.expected_flags] == close([-math.inf, law.ppf(0.95), 0.25])
    assert list(upper.flagged) == [False, True, False, True, False]


def test_counts_are_judged_on_their_own_exposure():
    """Negative binomial, by SciPy. A count on a limit passes, and its tail includes it."""
    fit = pre.Poisson().fit([8, 13, 5, 19, 11], exposure=[2, 3, 1.5, 4, 2.5])
    counts, exposure = np.array([11, 12, 12, 2, 66]), np.array([1, 1, 3, 3, 10])
    law = stats.nbinom(56.5, 13 / (13 + exposure))
    result = pre.monitor(fit, counts, exposure=exposure)
    low, high = law.interval(0.99)
    assert (list(result.low), list(result.high)) == (list(low), list(high))
    assert list(result.flagged) == [False, True, False, True, False]
    assert list(result.tail[[0, 1, 3]]) == close([law.sf(10)[0], law.sf(11)[1], law.cdf(2)[3]])
    assert result.expected_flags == close(sum(law.cdf(low - 1) + law.sf(high)))  # less than 5 in 100


def test_each_row_meets_its_own_group_and_none_is_dropped():
    """Student's t for each line. "west" has one value, and "east" has none."""
    fit = pre.Normal().fit("size", data=long(LINES | {"west": [15.0]}), by="line")
    new = pd.DataFrame(
        {"line": ["south", "west", "north", "east", "south", "north"], "size": [10.1, 99.0, 10.1, 1.0, 23.0, 20.0]}
    )
    result = pre.monitor(fit, "size", data=new)
    north, south = (ahead(values).ppf(0.995) for values in LINES.values())
    assert list(result.high) == pytest.approx([south, math.nan, north, math.nan, south, north], nan_ok=True)
    assert [result.flagged[i] for i in (0, 2, 4, 5)] == [True, False, False, True]
    assert result.expected_flags == close(0.04)
    assert len(result.to_frame()) == 6
    assert all(words in str(result).lower() for words in ("not judged", "west", "east"))


def test_subgroups_are_judged_by_their_mean_or_total():
    """Student's t for a mean, and the beta-binomial for a total, by SciPy. No single row is out of line."""
    new = {"sample": list("zzazamaz"), "grams": [505.5, 506.0, 499.0, 504.5, 501.0, 507.0, 500.5, 506.5]}
    result = pre.monitor(pre.Normal().fit(GRAMS), "grams", data=new, subgroup="sample")
    assert list(result.subgroups) == ["z", "a", "m"]
    assert list(result.high) == close([ahead(GRAMS, m).ppf(0.995) for m in (4, 3, 1)])
    assert list(result.flagged) == [True, False, False]
    assert [result.tail[0], result.expected_flags] == close([ahead(GRAMS, 4).sf(505.625), 0.03])
    cans = {"shift": [2, 2, 2, 1], "leaks": [11, 12, 10, 9], "cans": [50, 50, 50, 80]}
    result = pre.monitor(pre.Binomial().from_summary(60, 500), "leaks", data=cans, trials="cans", subgroup="shift")
    assert list(result.high) == list(stats.betabinom([150, 80], 60.5, 440.5).ppf(0.995))
    assert list(result.flagged) == [True, False]


def test_together_is_the_exact_limit_for_four_samples():
    """By quadrature over the mean and the sd. The Guidance prints Bonferroni's 73.67."""
    new = [48.0, 30.3, 73.3, 65.0]
    result = pre.monitor(pre.Normal().fit(ARSENIC), new, level=0.95, side="upper", together=True)
    assert list(result.high) == close([72.90375] * 4, 1e-4)
    assert list(result.flagged) == [False, False, True, False]
    assert result.expected_flags == close(4 * ahead(ARSENIC).sf(72.90375), 1e-2)


def test_together_spans_the_groups():
    """One row from each of two independent lines: the chance of no alarm is the product of two t chances."""
    fit = pre.Normal().fit("size", data=long(LINES), by="line")
    result = pre.monitor(fit, "size", data=long({"north": [10.0], "south": [20.0]}), level=0.8, together=True)
    inside = [ahead(x).cdf(result.high[i]) - ahead(x).cdf(result.low[i]) for i, x in enumerate(LINES.values())]
    assert math.prod(inside) == close(0.8, 1e-3)


def test_a_non_detect_is_flagged_only_if_all_under_its_limit_would_be():
    """Student's t on the logs gives limits of about 1.5 and 310."""
    result = pre.monitor(pre.LogNormal().fit(ARSENIC), ["<1000", "<5", "<0.5", "1000", "20"])
    assert [result.low[4], result.high[4]] == close(np.exp(ahead(np.log(ARSENIC)).interval(0.99)))
    assert list(result.flagged) == [False, False, True, True, False]


def test_a_regression_judges_each_row_at_its_own_settings():
    """The classical prediction interval, from statsmodels."""
    baseline = {
        "load": [10, 12, 14, 16, 18, 20, 22, 24, 26, 28],
        "kwh": [41.3, 44.2, 52.1, 55.4, 61.9, 64.3, 71.8, 74.6, 81.7, 84.9],
    }
    result = pre.monitor(pre.Regression("kwh ~ load").fit(baseline), {"load": [40, 11, 19], "kwh": [116, 63, 63]})
    assert list(result.low) == close([108.921887, 38.6895004, 58.9086863])
    assert list(result.high) == close([121.754477, 48.0414087, 67.5313137])
    assert list(result.flagged) == [False, True, False]


def test_a_series_judges_each_row_at_its_place_in_time():
    """Made up with a noise of sd 1: 125 lies between the seasons' levels, and is 25 too high for its own."""
    sales = np.tile([100, 140, 100, 60], 12) + np.random.RandomState(3).normal(size=48)
    result = pre.monitor(pre.Dynamic(season=4).fit(sales), [100.2, 139.9, 125.0])
    assert list(result.flagged) == [False, False, True]
    assert list((result.low + result.high) / 2) == close([100, 140, 100], abs=2)


def test_monitor_a_second_file(tmp_path):
    """Student's t for each line."""
    files = tmp_path / "old.csv", tmp_path / "new.csv"
    long(LINES).to_csv(files[0], index=False)
    long({"south": [20.1], "north": [10.0, 12.5]}).to_csv(files[1], index=False)
    line = "monitor {} size --new {} --model normal --by line"
    found = answer(line, *files)
    assert found["high"] == close([ahead(LINES[key]).ppf(0.995) for key in ("south", "north", "north")])
    assert (found["flagged"], found["expected_flags"]) == ([False, False, True], close(0.03))
    done = run(line + " --fail-on flagged --format csv", *files)
    assert done.returncode == 3
    assert [row["line"] for row in csv.DictReader(io.StringIO(done.stdout))] == ["south", "north", "north"]


def test_monitor_the_rows_after_a_baseline(tmp_path):
    """The limit for all of the next three, by quadrature over the mean and the sd."""
    dates = [f"2008-{month:02}-15" for month in range(1, 13)] + ["2009-01-01", "2009-02-15", "2010-03-15"]
    pd.DataFrame({"date": dates, "grams": [*GRAMS, 501.0, 509.5, 495.0]}).to_csv(tmp_path / "all.csv", index=False)
    line = "monitor {} grams --baseline 'date<2009-01-01' --model normal --together --fail-on flagged"
    found = answer(line, tmp_path / "all.csv")
    assert found["high"] == close([510.123469] * 3, abs=1e-3)
    assert found["flagged"] == [False] * 3


# backtest


def test_each_row_is_predicted_from_the_others():
    """Student's t from the other 19 rows. The score is the mean of Gneiting and Raftery's (2007), equation 43."""
    result, x = pre.backtest(pre.Normal(), HOURS, level=0.8), np.array(HOURS)
    low, high = np.transpose([law.interval(0.8) for law in others(HOURS)])
    assert list(result.pit) == close([law.cdf(value) for law, value in zip(others(HOURS), HOURS, strict=True)])
    assert result.coverage == close(18 / 20)
    assert result.interval_score == close(np.mean(high - low + 10 * np.abs(x - np.clip(x, low, high))))
    # Wilson's, Jeffreys' and the exact interval for 18 of 20 all pass, at 80% or at 95%
    assert 0.66 < result.coverage_low < 0.81
    assert 0.94 < result.coverage_high < 0.995
    assert result.plot().has_data()


def test_realised_beside_expected_loss_for_each_model():
    """Means over the rows. From the others the next value is t or Lomax; expected losses by SciPy's quadrature."""
    models = {"normal": pre.Normal(), "exponential": pre.Exponential()}
    result = pre.backtest(models, HOURS, loss=losses.Linear(under=4))
    assert result.realised_loss == close({"normal": 64.9186631, "exponential": 61.8210292})
    assert result.expected_loss == close({"normal": 54.1105431, "exponential": 52.6545074})
    assert result.coverage == close({"normal": 0.95, "exponential": 0.95})
    assert result.pit["exponential"][3] == close(stats.lomax(19, scale=sum(HOURS) - 150).cdf(150))


@pytest.mark.parametrize("steps", [1, 3])
def test_with_time_only_earlier_rows_are_used(steps):
    """Student's t from the rows at least `steps` days earlier. The newest row is the first of the table."""
    table = pd.DataFrame({"day": range(1, 21), "hours": HOURS}).iloc[::-1]
    result = pre.backtest(pre.Normal(), "hours", data=table, time="day", ahead=steps)
    assert list(result.pit[:6]) == close([ahead(HOURS[: i + 1 - steps]).cdf(HOURS[i]) for i in range(19, 13, -1)])


def test_with_batch_a_whole_batch_is_left_out():
    """The first lot is 12 sd from the other seven. With its own rows in the fit, its ranks are under 0.9995."""
    sizes = np.random.RandomState(5).normal(50, 1, 40) + np.repeat([12] + [0] * 7, 5)
    table = {"lot": np.repeat(list("abcdefgh"), 5), "size": sizes}
    assert max(pre.backtest(pre.Normal(), "size", data=table).pit) < 0.9995
    assert min(pre.backtest(pre.Normal(), "size", data=table, batch="lot").pit[:5]) > 0.9995


def test_backtest_on_the_command_line(tmp_path):
    """Student's t from the other logs."""
    pd.DataFrame({"hours": HOURS}).to_csv(tmp_path / "hours.csv", index=False)
    found, logs = answer("backtest {} hours --model lognormal --level 0.5", tmp_path / "hours.csv"), np.log(HOURS)
    ranks = np.array([law.cdf(value) for law, value in zip(others(logs), logs, strict=True)])
    assert found["pit"] == close(ranks)
    assert found["coverage"] == close(np.mean(abs(ranks - 0.5) < 0.25))


def test_a_backtest_scores_rows_that_are_all_censored():
    values = np.random.default_rng(0).lognormal(2, 0.3, 30)
    narrow = {"upper": values * (1 + 1e-6)}
    exact, censored = (pre.backtest(pre.LogNormal(), values, **more) for more in ({}, narrow))
    assert censored.interval_score == pytest.approx(exact.interval_score, rel=0.01)
    with pytest.raises(pre.InputError, match="censored"):
        pre.backtest(pre.LogNormal(), values, loss=pre.losses.Linear(), **narrow)
