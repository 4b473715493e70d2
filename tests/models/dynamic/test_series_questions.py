"""Groups, pooling, joint questions and checks of a series, against simulated truth or fits to fewer rows."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import predecide as pre
from predecide import losses
from predecide.models.dynamic import posterior

RNG = np.random.default_rng(0)
KINDS = {
    "measured": 50 + RNG.normal(0, 1, 30).cumsum(),
    "either sign": RNG.normal(0, 1, 30),
    "skewed": RNG.lognormal(0, 1, 30),
    "large counts": RNG.poisson(3e6, 30) + RNG.integers(0, 10**5, 30),
    "rare counts": RNG.poisson(0.5, 30),
    "rainfall": (RNG.random(30) < 0.4) * RNG.gamma(1, 5, 30),
}


def by_rows(series, model=None, **arguments):
    labels = np.repeat(range(len(series)), list(map(len, series)))
    return (model or pre.Dynamic(season=1)).fit(np.concatenate(list(series)), by=labels, **arguments)


def ends(distribution):
    return np.array(distribution.interval())


@pytest.mark.parametrize("kept", [64, 0], ids=["states kept", "filtered afresh"])
@pytest.mark.parametrize("counts", [False, True])
def test_a_group_gets_what_it_would_alone(counts, kept, monkeypatch):
    monkeypatch.setattr(posterior, "MOST_KEPT", kept)
    series = [each for name, each in KINDS.items() if ("counts" in name) == counts]
    series += [series[0][:17], np.where(np.arange(30) % 7 == 3, np.nan, series[0])]
    fit, steps = by_rows([*series, [1, 2]], pre.Dynamic()), np.arange(1, len(series) + 2)
    alone = [pre.Dynamic().fit(each) for each in series]
    for question in ("predict", "predict_total"):
        found = ends(getattr(fit, question)(steps)).T
        expected = [ends(getattr(each, question)(step)) for each, step in zip(alone, steps, strict=False)]
        assert found[:-1] == approx(np.array(expected), rel=1e-5)
        assert np.isnan(found[-1]).all()


@pytest.mark.parametrize("kind", KINDS)
def test_losses_match_draws(kind):
    total = pre.Dynamic().fit(KINDS[kind]).predict_total(4)
    draws, found = total.rvs(100_000, rng=1), pre.estimate(total, losses.Linear(over=1, under=4))
    errors = draws - found.value
    assert found.expected_loss == approx(np.maximum(4 * errors, -errors).mean(), rel=0.04)
    assert pre.estimate(total, losses.Quadratic()).value == approx(draws.mean(), abs=0.02 * draws.std())
    assert kind == "either sign" or draws.min() >= 0


@pytest.mark.parametrize("kind", KINDS)
def test_joint_answers_agree_with_each_periods_own(kind):
    fit, limit = pre.Dynamic().fit(KINDS[kind]), np.quantile(KINDS[kind], 0.7)
    each = fit.predict(ahead=np.arange(1, 6))
    assert fit.predict_count(5, above=limit).mean() == approx(each.sf(limit).sum(), abs=0.05)
    high = fit.prediction_interval(0.9, m=5, side="upper")[1]
    assert each.ppf(0.9).max() <= high <= each.ppf(1 - 0.09 / 5).max()  # by Bonferroni's inequality
    assert fit.predict_order(5, 5).ppf(0.9) == approx(high, rel=0.03)
    assert ends(fit.predict_total(1)) == approx(ends(fit.predict()))


def test_joint_limits_hold_for_a_drifting_level():
    rng = np.random.default_rng(1)
    series = 100 + rng.normal(0, 1, (150, 46)).cumsum(axis=1) + rng.normal(0, 1, (150, 46))
    low, high = by_rows(series[:, :40]).prediction_interval(0.8, m=3, k=2, occasions=2)
    inside = ((low[:, None] <= series[:, 40:]) & (series[:, 40:] <= high[:, None])).reshape(-1, 2, 3)
    assert (inside.sum(axis=2) >= 2).all(axis=1).mean() == approx(0.8, abs=0.1)


def test_stock_for_lumpy_demand_is_enough():
    rng = np.random.default_rng(2)
    demand = (rng.random((600, 54)) < 0.2) * rng.geometric(0.05, (600, 54))
    stock = by_rows(demand[:, :48], pre.Dynamic(season=12)).predict_total(6).ppf(0.95)
    assert 0.92 < np.mean(demand[:, 48:].sum(axis=1) <= stock) < 0.98


def test_a_few_lumps_are_not_taken_for_a_season():
    rng = np.random.default_rng(2)
    demand = (rng.random((20_000, 15)) < 0.2) * rng.geometric(0.05, (20_000, 15))
    fit = by_rows([past for past in demand[:600] if past.any()], pre.Dynamic(season=12))
    for periods in (1, 6):
        later = demand[:, :periods].sum(axis=1)
        assert 0.925 < np.mean(later[:, None] <= fit.predict_total(periods).ppf(0.95)) < 0.97
    assert fit.predict().cdf(0).mean() == approx(0.8, abs=0.05)


@pytest.mark.parametrize("pool", [False, True])
def test_products_with_no_order_yet_borrow_from_the_others(pool):
    rng = np.random.default_rng(2)
    demand = (rng.random((20_000, 10)) < 0.2) * rng.geometric(0.05, (20_000, 10))
    past, later = demand[:400], demand[:, :6].sum(axis=1)
    fit, empty = by_rows(past, pool=pool), int(np.argmin(past.any(axis=1)))
    assert not fit.warnings and not fit[empty].warnings and "a series of zeros" in str(fit[empty])
    stock = fit.predict_total(6).ppf(0.95)
    assert np.quantile(later, 0.93) < stock[empty] < 2 * np.quantile(later, 0.95)  # its own rate is in doubt
    assert fit[empty].predict_total(6).ppf(0.95) == stock[empty]


def test_a_series_with_orders_borrows_nothing_unless_pooled():
    series = [np.zeros(12), [0, 0, 9, 0, 0, 0, 30, 0, 0, 0, 0, 0], [0, 1, 0, 0, 2, 0, 0, 1, 0, 0, 0, 1]]
    alone = pre.Dynamic(season=1).fit(series[2]).predict_total(6)
    assert by_rows(series).predict_total(6).sf(4)[2] == approx(alone.sf(4))
    assert "come singly" in by_rows([np.zeros(12), np.arange(50, 62)]).warnings["prior"]


def test_a_backtest_learns_of_first_orders_from_earlier_periods_only():
    rng = np.random.default_rng(3)
    demand = (rng.random((60, 24)) < 0.1) * rng.geometric(0.05, (60, 24))
    first, second = (
        pre.backtest(pre.Dynamic(season=1), each.ravel(), by=np.repeat(range(60), 24)).pit.reshape(60, 24)
        for each in (demand, demand * np.where(np.arange(24) >= 20, 50, 1))
    )
    assert first[:, 3:20] == approx(second[:, 3:20], nan_ok=True)


@pytest.mark.parametrize("idle", [4, 30])
def test_zeros_before_a_launch_are_no_trend(idle):
    sales = [1309, 8656, 28795, 18329, 3263, 8739, 12557, 10529, 5550, 29558, 5398]
    padded = pre.Dynamic().fit([0] * idle + sales)
    assert padded.predict_total(6).ppf(0.95) == pre.Dynamic().fit(sales).predict_total(6).ppf(0.95)
    assert padded.predict_total(6).median() == approx(6 * np.mean(sales), rel=0.25)
    assert "zeros at the start are left out" in str(padded)
    ranks = pre.backtest(pre.Dynamic(), [0] * idle + sales).pit
    assert ranks[idle:] == approx(pre.backtest(pre.Dynamic(), sales).pit, nan_ok=True)


def test_intervals_far_ahead_allow_for_errors_that_change_in_size():
    rng = np.random.default_rng(4)
    walks = 1000 + np.cumsum(rng.normal(size=(1500, 26)) * np.exp(rng.normal(0, 0.15, (1500, 26)).cumsum(axis=1)), 1)
    low, high = by_rows(walks[:, :20]).predict(ahead=6).interval()
    assert 0.89 < np.mean((low < walks[:, -1]) & (walks[:, -1] < high)) < 0.97


@pytest.mark.parametrize("size", [10, 100])
def test_a_trend_or_a_season_may_dwarf_the_noise(size):
    """The noise has sd 1, so with the truth known a 95% interval is 3.92 wide."""
    rng = np.random.default_rng(7)
    for pattern in (size * np.arange(48), np.tile(rng.normal(0, size, 12), 4)):
        fit = by_rows(5000 + pattern + rng.normal(0, 1, (10, 48)), pre.Dynamic(season=12))
        assert 1 < np.ptp(ends(fit.predict()), axis=0).mean() / 3.92 < 1.5


def test_a_day_of_closing_is_forecast_as_one():
    sales = np.random.default_rng(3).poisson(100 * (np.arange(56) % 7 > 0))
    low, high = pre.Dynamic(season=7).fit(sales).predict(ahead=[1, 2]).interval()
    assert low[0] == 0 and high[0] < 20 and 65 < low[1] < 100 < high[1] < 135


def test_a_short_series_borrows_its_smoothing():
    """Every level is constant, so the truth for six values is Student's t."""
    series = [
        *np.random.default_rng(4).normal(50, 2, (40, 60)),
        short := np.array([49.2, 52.3, 47.9, 51.0, 50.4, 48.1]),
    ]
    truth = 2 * stats.t.ppf(0.975, 5) * short.std(ddof=1) * np.sqrt(7 / 6)
    apart, pooled = (by_rows(series, pool=pool) for pool in (False, True))
    widths = [np.ptp(ends(fit.predict(ahead=8))[:, -1]) for fit in (apart, pooled)]
    assert widths[1] < 1.25 * truth < widths[0]
    assert ends(pooled[40].predict(ahead=8)) == approx(ends(pooled.predict(ahead=8))[:, -1])


@pytest.mark.parametrize("ahead", [1, 3])
def test_a_backtest_equals_fits_to_the_earlier_rows(ahead):
    values = KINDS["measured"]
    rows = pd.DataFrame({"t": range(30), "y": values}).drop(index=18)[::-1]
    ranks = pd.Series(pre.backtest(pre.Dynamic(), "y", data=rows, time="t", ahead=ahead).pit, rows["t"])
    for time in (6, 19, 29):
        earlier = pre.Dynamic().fit(np.where(np.arange(30) == 18, np.nan, values)[: time + 1 - ahead])
        assert ranks[time] == approx(earlier.predict(ahead).cdf(values[time]))
    assert ranks.isna().sum() == 2 + ahead


def test_a_pooled_backtest_learns_nothing_from_later_rows():
    series = np.random.default_rng(5).normal(50, 2, (6, 24))
    changed = series + np.where(np.arange(24) >= 20, 9.0 * np.arange(24), 0)
    first, second = (
        pre.backtest(pre.Dynamic(season=1), each.ravel(), by=np.repeat(range(6), 24), pool=True).pit.reshape(6, 24)
        for each in (series, changed)
    )
    assert first[:, 3:20] == approx(second[:, 3:20])


def test_later_rows_are_judged_at_their_dates():
    months = pd.date_range("2020-01-01", periods=36, freq="MS")
    fit = pre.Dynamic().fit(KINDS["measured"], time=months[:30])
    judged = pre.monitor(fit, [50.0, 50.0], time=months[[35, 31]], level=0.95)
    assert np.array([judged.low, judged.high]) == approx(ends(fit.predict(ahead=[6, 2])))
    with pytest.raises(pre.InputError, match="not after the last month"):
        pre.monitor(fit, [50.0], time=months[[29]])


def test_outliers_and_select_use_the_earlier_rows():
    values = 50 + 0.5 * np.arange(40) + np.random.default_rng(6).normal(0, 0.5, 40)
    assert pre.select({"series": pre.Dynamic().fit(values), "alike": pre.Normal().fit(values)}).best == "series"
    values[12] += 6  # within the range of the others
    assert pre.outliers(pre.Dynamic().fit(values)).most_extreme == 12


def test_a_forecast_has_a_row_for_each_group_and_period_and_a_fan():
    fit = by_rows([KINDS["measured"], KINDS["skewed"][:20]])
    found = pre.forecast(fit, ahead=3, above=50)
    rows = found.to_frame()
    assert rows["time"].tolist() == [31, 32, 33, 21, 22, 23]
    assert rows["probability"][:3].tolist() == approx(fit[0].predict([1, 2, 3]).sf(50))
    band = found.charts()[1].layers[1]
    assert band.x.tolist() == [21, 22, 23] and band.y.high == approx(rows["high"][3:].to_numpy())
    assert found.plot().has_data() and fit[0].plot().has_data() and pre.forecast(fit[0], above=50).plot().has_data()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit: fit.predict(ahead=0), "ahead must be"),
        (lambda fit: fit.predict_total(10**6), "limit is 10,000"),
        (lambda fit: fit.predict_count(500, above=1), "limit is 400"),
        (lambda fit: fit.posterior("mean"), "no long-run"),
        (lambda fit: fit.posterior_quantile(0.9), "no long-run"),
        (lambda fit: fit.update([1.0], gaps="zero"), "leave out gaps"),
        (lambda fit: pre.forecast(fit, ahead=3, m=2), "m has no effect"),
        (lambda _: pre.forecast(pre.Normal().fit([1, 2, 4]), ahead=3), "time order"),
        (lambda _: pre.Dynamic().fit([2.5] * 6), "values are equal"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(pre.InputError, match=words):
        call(pre.Dynamic().fit(KINDS["measured"]))
