"""Times, periods, gaps and part periods. Expected dates and totals are from pandas or the calendar."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import predecide as pre
from predecide.data import limits


def table(times):
    return pd.DataFrame({"t": times, "y": np.random.default_rng(0).normal(50, 3, len(times)).round(2)})


def fitted(rows, **arguments):
    return pre.Dynamic().fit("y", data=rows, time="t", **arguments)


def limits_of(fit):
    return np.ravel(fit.predict_total(2).interval())


@pytest.mark.parametrize(
    ("times", "season", "following"),
    [
        (pd.date_range("2020-01-31", periods=14, freq="ME"), 12, "2021-03"),
        (pd.date_range("2020-01-01", periods=9, freq="QS"), 4, "2022-Q2"),
        ([f"Q{1 + quarter % 4} {2020 + quarter // 4}" for quarter in range(9)], 4, "2022-Q2"),
        (pd.period_range("2020Q1", periods=9, freq="Q"), 4, "2022-Q2"),
        (pd.date_range("2000-01-01", periods=9, freq="YS"), 1, "2009"),
        (pd.date_range("2020-01-05", periods=9, freq="W"), 52, "2020-03-08"),
        (pd.date_range("2020-01-05", periods=9, freq="28D"), 1, "2020-09-13"),
        (pd.date_range("2020-02-20", periods=9) + pd.to_timedelta(np.arange(9) ** 2, "min"), 7, "2020-02-29"),
        (pd.date_range("2020-01-01", periods=30, freq="h"), 24, "2020-01-02T06:00"),
        ([202010, 202011, 202012, 202101], 12, "2021-02"),
        ([20201230, 20201231, 20210101], 7, "2021-01-02"),
        ([1990, 1995, 2000, 2010], None, 2015),
    ],
)
def test_the_step_and_the_season_come_from_the_times(times, season, following):
    fit = fitted(table(times))
    assert (fit.season, pre.forecast(fit, ahead=1).time[0]) == (season, following)


def test_part_periods_are_dropped_and_named():
    days = table(pd.date_range("2020-01-02", "2021-05-30"))
    fit, months = fitted(days, every="month", combine="sum"), days.resample("MS", on="t").sum().reset_index()
    assert "incomplete: 2020-01, 2021-05" in str(fit)
    assert limits_of(fit) == approx(limits_of(fitted(months[1:-1])))


def test_a_month_of_weekdays_that_starts_on_the_third_is_complete():
    assert fitted(table(pd.bdate_range("2020-02-01", "2021-07-31")), every="month", combine="sum").n == 18


def test_a_group_that_starts_within_a_period_loses_only_its_own():
    starts = {"old": "2024-01-01", "new": "2024-01-11"}
    rows = pd.concat(table(pd.date_range(start, "2024-03-03")).assign(k=key) for key, start in starts.items())
    fit = fitted(rows, by="k", every="week", combine="sum")
    assert fit.n.tolist() == [7, 9]
    assert 'incomplete: 2024-01-08 of "new"' in str(fit)


def test_update_completes_a_part_period():
    days = table(pd.date_range("2020-01-01", "2021-05-31"))
    early = fitted(days[:-10], every="month", combine="sum")
    later = early.update("y", data=days[-10:])
    assert (early.n, later.n) == (16, 17)
    assert limits_of(later) == approx(limits_of(fitted(days, every="month", combine="sum")))
    with pytest.raises(pre.InputError, match="later rows"):
        later.update("y", data=days[-10:])


def test_with_gaps_as_zero_every_series_runs_to_the_end():
    rows = {"t": [1, 2, 3, 4, 5, 6, 2, 3, 4], "y": [4, 6, 5, 4, 7, 5, 1, 2, 1], "k": list("aaaaaabbb")}
    apart, filled = fitted(rows, by="k"), fitted(rows, by="k", gaps="zero")
    assert pre.forecast(apart, ahead=1).time.tolist() == [[7, 5]]
    assert "own last period" in str(apart)
    assert limits_of(filled["b"]).tolist() == limits_of(pre.Dynamic().fit([1, 2, 1, 0, 0])).tolist()
    assert "2 periods with no row taken as 0" in str(filled)


def test_a_blank_is_unknown_and_keeps_its_place():
    rows = table(range(20))
    blanked = pre.Dynamic().fit(rows["y"].where(~rows["t"].isin([0, 7, 8])))
    assert limits_of(blanked) == approx(limits_of(fitted(rows.drop(index=[0, 7, 8]))))
    assert blanked.missing == 3


@pytest.mark.parametrize("source", ["lazy frame", "large file"])
def test_tables_that_stay_out_of_memory(source, tmp_path, monkeypatch):
    rows = table(pd.date_range("2024-01-01 05:00", periods=700, freq="h")).assign(k=np.resize(["a", "b"], 700))
    rows.loc[5::50, "y"] = np.nan
    arguments = {"by": "k", "every": "day", "combine": "mean"}
    expected = fitted(rows, **arguments)
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    monkeypatch.setattr(limits, "LARGE_BYTES", 100)
    monkeypatch.setattr(limits, "PART", 64)
    monkeypatch.setattr(limits, "MOST_OF_FILE", 300)
    found = fitted(pl.from_pandas(rows).lazy() if source == "lazy frame" else path, **arguments)
    assert limits_of(found) == approx(limits_of(expected))
    assert found.facts() == expected.facts()


def test_several_columns_are_several_series():
    rows = table(range(20)).assign(z=lambda rows: rows["y"] * 2)
    low, _ = pre.Dynamic().fit(["y", "z"], data=rows, time="t").prediction_interval()
    assert low == approx(np.array([1, 2]) * fitted(rows).prediction_interval()[0])


@pytest.mark.parametrize(
    ("times", "arguments", "words"),
    [
        ([1, 2, 2.5, 4], {}, "row 3.*not a whole number"),
        ([1, 2, None, 4], {}, "row 3.*blank beside a value"),
        ([1, 2, 2, 4], {}, "period 2.*combine"),
        ([1, 2, 3, 4], {"every": "week"}, "every needs dates"),
        ([1, 2, 3, 10**7], {}, "limits are 200,000"),
        ([1, 2, 3, 4], {"gaps": "skip"}, "gaps"),
        ([1, 2, 3, 4], {"pool": True}, "needs by="),
        ([1, 2, 3, 4], {"season": 365}, "at most 168"),
        ([1, 2, 3, 4], {"exposure": 2}, "takes no exposure"),
        (pd.to_datetime([0, 901, 1500, 7000], unit="s"), {}, "not evenly spaced.*every"),
    ],
)
def test_refusals(times, arguments, words):
    with pytest.raises(pre.InputError, match=words):
        fitted(table(times), **arguments)
