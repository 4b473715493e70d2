"""Rows in time order, on seeded series whose truth is known, and on one real file."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from run_command import answer, refusal
from scipy import stats

import predecide as pre
from predecide import losses

YEAR = np.array([-30, -24, -10, 2, 12, 26, 34, 22, 6, -6, -14, -18])


def drifting(seed, count, length):
    """A level that moves by sd 2 a period, read with noise of sd 4. One series to a row."""
    rng = np.random.default_rng(seed)
    return 200 + rng.normal(0, 2, (count, length)).cumsum(axis=1) + rng.normal(0, 4, (count, length))


def stacked(series):
    count, length = series.shape
    return {"item": np.repeat(range(count), length), "period": np.tile(range(length), count), "y": series.ravel()}


def monthly(length=60):
    """A level of 150 with the season YEAR and noise of sd 3, from January 2019."""
    sales = 150 + np.resize(YEAR, length) + np.random.default_rng(1).normal(0, 3, length)
    return pd.DataFrame({"month": pd.date_range("2019-01-01", periods=length, freq="MS"), "sales": sales.round(2)})


def figures(distribution):
    return np.ravel([distribution.median(), *distribution.interval(0.95)])


def held(distribution, truth):
    low, high = distribution.interval(0.95)
    return np.mean((low <= truth) & (truth <= high))


def width(distribution):
    low, high = distribution.interval(0.95)
    return np.mean(high - low)


def test_steps_and_totals_of_a_drifting_level():
    """With the parameters known (Kalman filter), the errors' sds are 5.12, 6.80 and, for the total, 26.2."""
    series = drifting(2, 200, 66)
    fit = pre.Dynamic().fit("y", data=stacked(series[:, :60]), by="item")
    future = series[:, 60:]
    for ahead, truth, sd in [
        (fit.predict(), future[:, 0], 5.12),
        (fit.predict(ahead=6), future[:, 5], 6.80),
        (fit.predict_total(6), future.sum(axis=1), 26.2),
    ]:
        assert held(ahead, truth) >= 0.90
        assert 0.85 < width(ahead) / (2 * 1.96 * sd) < 1.45
    assert figures(fit.predict_mean(6)) == approx(figures(fit.predict_total(6)) / 6, rel=0.005)


def test_a_constant_level_costs_little():
    series = np.random.default_rng(3).normal(50, 4, (40, 80))
    fit = pre.Dynamic().fit("y", data=stacked(series), by="item")
    plain = 2 * stats.t.ppf(0.975, 79) * series.std(axis=1, ddof=1).mean() * math.sqrt(1 + 1 / 80)
    assert 0.93 < width(fit.predict()) / plain < 1.15
    assert 0.93 < width(fit.predict(ahead=12)) / plain < 1.4


def test_a_trend_is_followed_unless_ruled_out():
    values = 100 + 2 * np.arange(48) + np.random.default_rng(4).normal(0, 1.5, 48)
    assert pre.Dynamic().fit(values).predict(ahead=[1, 6]).median() == approx([196, 206], abs=4)
    level_only = pre.Dynamic(trend=False).fit(values).predict(ahead=[1, 6]).median()
    assert level_only[1] == approx(level_only[0], abs=1)


def test_the_season_comes_from_the_dates():
    table, steps = monthly(), np.arange(1, 13)
    fit = pre.Auto().fit("sales", data=table, time="month")
    assert fit.predict(ahead=steps).median() == approx(150 + YEAR, abs=6)
    assert width(fit.predict(ahead=steps)) < 24  # 11.8 with the truth known, and 80 for the rows taken as independent
    assert pre.Dynamic(season=12).fit(table["sales"]).predict(ahead=steps).median() == approx(150 + YEAR, abs=6)
    assert width(pre.Dynamic(season=1).fit(table["sales"]).predict(ahead=6)) > 40
    rows = pre.forecast(fit, ahead=12).to_frame()
    assert rows["median"].to_numpy() == approx(fit.predict(ahead=steps).median())
    months = [f"2024-{month:02}" for month in steps]
    assert any([str(cell)[:7] for cell in rows[column]] == months for column in rows)


def test_rows_may_come_in_any_order():
    table = monthly()
    tidy = pre.Auto().fit("sales", data=table, time="month")
    for rows in (table.sample(frac=1, random_state=5), table[::-1]):
        fit = pre.Auto().fit("sales", data=rows, time="month")
        assert figures(fit.predict(ahead=3)) == approx(figures(tidy.predict(ahead=3)))


def test_periods_with_no_row():
    """Closing up the five missing months would put the season out of step."""
    fit = pre.Auto().fit("sales", data=monthly().drop(index=[20, 21, 22, 41, 55]), time="month")
    assert fit.predict(ahead=np.arange(1, 13)).median() == approx(150 + YEAR, abs=7)
    sold = np.random.default_rng(6).poisson(0.9, 60)
    sold[[0, -1]] = 2
    every_day = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60), "sold": sold})
    days_with_sales = every_day[sold > 0]
    with pytest.raises(pre.InputError, match="gaps"):
        pre.Auto().fit("sold", data=days_with_sales, time="day")
    zero, unknown = (pre.Auto().fit("sold", data=days_with_sales, time="day", gaps=g) for g in ("zero", "unknown"))
    tidy = pre.Auto().fit("sold", data=every_day, time="day")
    assert zero.predict().cdf([0, 1, 3]) == approx(tidy.predict().cdf([0, 1, 3]))
    assert unknown.predict_total(7).mean() > 1.2 * zero.predict_total(7).mean()


@pytest.mark.parametrize("combine", ["sum", "mean"])
def test_several_rows_in_one_period(combine):
    days = pd.date_range("2021-01-01", "2023-12-31").repeat(2)
    orders = pd.DataFrame({"day": days, "paid": np.random.default_rng(7).gamma(4, 10, len(days)).round(2)})
    with pytest.raises(pre.InputError, match=r"(?s)every.*combine|combine.*every"):
        pre.Auto().fit("paid", data=orders, time="day")
    fit = pre.Auto().fit("paid", data=orders, time="day", every="month", combine=combine)
    months = orders.resample("MS", on="day").agg(combine).reset_index()
    tidy = pre.Auto().fit("paid", data=months, time="day")
    assert figures(fit.predict(ahead=2)) == approx(figures(tidy.predict(ahead=2)), rel=1e-3)


def test_counts_that_are_mostly_zero():
    """Poisson with mean 0.3: 74% of periods are 0, and a stock of 4 covers six of them 96% of the time."""
    series = np.random.default_rng(8).poisson(0.3, (100, 54))
    fit = pre.Auto().fit("y", data=stacked(series[:, :48]), time="period", by="item")
    for ahead in (fit.predict(), fit.predict(ahead=6), fit.predict_total(6)):
        limits = figures(ahead)
        assert (limits >= 0).all() and (limits == limits.round()).all()
    assert fit.predict().cdf(0).mean() == approx(0.741, abs=0.12)
    stock = fit.predict_total(6).ppf(0.95)
    assert stats.poisson.cdf(stock, 1.8).mean() >= 0.93 and stock.mean() < 7


def test_update_equals_a_refit():
    table = monthly()
    refit = pre.Auto().fit("sales", data=table, time="month")
    updated = pre.Auto().fit("sales", data=table[:48], time="month").update("sales", data=table[48:], time="month")
    assert updated.n == 60
    for step in (1, 7):
        assert figures(updated.predict(ahead=step)) == approx(figures(refit.predict(ahead=step)), abs=0.3)


def test_losses_work_and_long_run_questions_are_refused():
    fit = pre.Dynamic().fit(drifting(9, 1, 60)[0])
    total = fit.predict_total(6)
    assert pre.estimate(total, losses.Linear(over=1, under=19)).value == approx(total.ppf(0.95), rel=1e-3)
    assert pre.estimate(total, losses.Quadratic()).value == approx(total.median(), rel=0.01)
    middle = fit.predict().median()
    assert fit.predict_count(12, above=middle).pmf([0, 12]).sum() > 0.02  # 0.0005 for independent periods
    assert fit.prediction_interval(m=12)[1] > fit.predict(ahead=12).ppf(0.975)
    for question in (lambda: fit.tolerance_interval(0.95, 0.95), lambda: fit.predict_fraction(above=middle)):
        with pytest.raises(pre.InputError):
            question()


def test_the_command_line(tmp_path):
    table, path = monthly(), tmp_path / "sales.csv"
    table.sample(frac=1, random_state=10).to_csv(path, index=False)
    found = answer("predict {} sales --time month --ahead 3", path)
    ahead = pre.Auto().fit("sales", data=table, time="month").predict(ahead=[1, 2, 3])
    assert np.ravel([found["median"], found["low"], found["high"]]) == approx(figures(ahead), rel=1e-3)
    assert found["median"] == approx(150 + YEAR[:3], abs=6)
    table.assign(sales=(table["sales"] // 30).astype(int)).drop(index=[7, 30]).to_csv(path, index=False)
    assert "--gaps" in refusal("predict {} sales --time month", path)
    assert np.ravel(answer("predict {} sales --time month --gaps unknown", path)["median"]) == approx([4], abs=1)


def test_daily_page_views(real_data):
    """Taken as independent, the rows give 0.4 to 7.3 million.

    Over the last 60 days, a local level on the logs holds 97% and is 1.9 million wide on average.
    """
    path = real_data / "daily_pageviews.csv"
    table = pd.read_csv(path, thousands=",", encoding="utf-8-sig")
    views = table["Pageviews"].to_numpy()
    fit, limits = pre.Dynamic(season=7).fit(views[:-60]), []
    for day in views[-60:]:
        limits.append(fit.prediction_interval())
        fit = fit.update([day])
    low, high = np.transpose(limits)
    assert np.mean((low <= views[-60:]) & (views[-60:] <= high)) >= 0.88
    assert np.mean(high - low) < 0.5 * 6.9e6
    found = answer("predict {} Pageviews --time 'Day Index'", path)  # dates such as 4/30/15
    assert np.ravel([found["low"], found["high"]]) == approx(fit.prediction_interval(), rel=0.1)
    assert pre.forecast(fit, ahead=28).high[-1] < 5e6  # its swings die away; a random walk would reach 15 million


def test_an_export_of_orders_gives_a_stock_level_for_each_product():
    """The limit that holds 95% is also the estimate when running short costs 19 times as much."""
    line = "{} units --time date --by product --every month --combine sum --gaps zero"
    orders = Path(__file__).parents[3] / "examples/orders.csv"
    limits = answer(f"predict {line} --next 3 --side upper", orders)
    assert limits["groups"] == ["fan", "filter", "motor"]
    assert answer(f"estimate {line} --about next --next 3 --too-low 19", orders)["value"] == limits["high"]


@pytest.mark.parametrize(("periods", "digits", "label"), [(4, 2, "1966-Q1"), (12, 2, "1962-01"), (12, 11, "1962-01")])
def test_decimal_years_are_months_or_quarters(periods, digits, label):
    values = np.random.default_rng(0).normal(50, 1, 24)
    fit = pre.Auto().fit(values, time=np.round(1960 + np.arange(24) / periods, digits))
    assert fit.season == periods and pre.forecast(fit, ahead=1).time[0] == label
