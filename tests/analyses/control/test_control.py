"""Control, and bounded coefficients. Section numbers are Geisser's."""

import json

import compare
import numpy as np
import pandas as pd
import polars as pl
import pytest

import predecide as pre
from predecide import losses

# Made-up batches.
BATCHES = pd.DataFrame(
    {
        "heat": [150, 155, 160, 160, 165, 170, 170, 175, 180, 185, 190, 190],
        "minutes": [20, 28, 22, 35, 30, 26, 38, 33, 42, 31, 45, 37],
        "output": [61.2, 66.9, 65.1, 72.8, 70.4, 71.9, 77, 75.2, 83.1, 77.6, 87.9, 82],
    }
)
# Monthly advertising and income in hundreds of dollars (Table 7.1). Medium A is 1, B is -1.
SPEND = [
    52, 54, 57, 55, 51, 52, 49, 47, 44, 41, 38, 41, 35, 35, 36, 38, 37, 31,
    39, 34, 31, 30, 35, 38, 41, 42, 46, 58, 61, 64, 59, 55, 54, 58, 56, 53,
]  # fmt: skip
INCOME = [
    4435, 4295, 4364, 4028, 3734, 4140, 3863, 3677, 3651, 4078, 4116, 3189, 2969, 3320, 3211, 2660, 2824, 2396,
    2203, 2392, 2770, 2643, 1862, 1938, 2520, 2809, 3190, 3528, 3729, 3393, 3233, 3492, 3244, 3218, 3541, 3821,
]  # fmt: skip
ADVERTISING = pd.DataFrame(
    {"income": INCOME, "last": [4650, *INCOME[:-1]], "medium": [1] * 30 + [-1] * 6, "spend": SPEND}
)


def close(actual, expected, rel=1e-8):
    assert np.squeeze(np.asarray(actual, dtype=float)) == compare.close(expected, rel)


def emissions():
    """The posterior is Gamma(23, 7.5)."""
    return pre.Poisson(pre.Prior.gamma(0, 0)).fit([4, 9, 3, 7], exposure=[1.5, 2.5, 1, 2.5])


def batches():
    return pre.Regression("output ~ heat + minutes").fit(BATCHES)


def advertising(**bounds):
    return pre.Regression("income ~ last + medium + spend", bounds=bounds).fit(ADVERTISING)


def next_month(medium):
    return pd.DataFrame({"last": [3821], "medium": [medium], "spend": [36]})


def settings(result):
    return [result.setting["heat"], result.setting["minutes"]]


# ---- Poisson ----


def test_poisson_squared_error():
    result = pre.control(emissions(), 12)
    close(result.setting["exposure"], 7.5 * 11.5 / 24)
    close(result.expected_loss, 17.260416667)
    close(result.predictive.mean(), 23 * 11.5 / 24)
    assert result.probability is None and result.at_limit == ()
    json.dumps(result.to_dict(), allow_nan=False)
    default_prior = pre.Poisson().from_summary(events=23, exposure=7.5)
    close(pre.control(default_prior, 12).setting["exposure"], 7.5 * 11.5 / 24.5)


def test_poisson_target_below_a_half_needs_no_exposure():
    result = pre.control(emissions(), 0.4)
    assert result.setting["exposure"] == 0
    close(result.expected_loss, 0.16)


def test_poisson_windows():
    exact = pre.control(emissions(), window=(12, 12))
    close([exact.setting["exposure"], exact.probability], [12 * 7.5 / 23, 0.092596522354])
    for window in ((10, 15), (9.2, 15.9)):
        result = pre.control(emissions(), window=window)
        close(result.setting["exposure"], 4.024141, rel=1e-6)
        close(result.probability, 0.50650338747)


@pytest.mark.parametrize(
    ("loss", "exposure", "expected_loss"),
    [
        (losses.Linear(over=4), 2.723262, 5.1452021672),
        (losses.Linex(0.3), 2.867453, 0.70473341454),
    ],
)
def test_poisson_when_too_many_is_worse(loss, exposure, expected_loss):
    result = pre.control(emissions(), 12, loss=loss)
    close(result.setting["exposure"], exposure, rel=1e-5)
    close(result.expected_loss, expected_loss, rel=1e-7)


def test_a_known_sd_allows_linex_regulation():  # 7.5
    """The outcome is normal, so the expected loss is exp(ad + a²v / 2) - ad - 1; minimised by SciPy."""
    runs = {"dose": [1, 2, 3, 4, 5, 6], "level": [3.4, 4.6, 7.5, 8.7, 11.6, 12.8]}
    fit = pre.Regression("level ~ dose", family=pre.Normal(sd=0.8)).fit(runs)
    close(fit.predict({"dose": 8}).interval(0.95), (14.60692, 19.387365), rel=1e-6)
    best = pre.control(fit, 15, loss=losses.Linex(1.5), limits={"dose": (0, 10)})
    close([best.setting["dose"], best.expected_loss], [6.55019, 1.22599], rel=1e-5)


def test_poisson_limits_and_sequential_updating():
    capped = pre.control(emissions(), window=(10, None), limits={"exposure": (0, 3)})
    close([capped.setting["exposure"], capped.probability], [3, 0.43362803982])
    assert capped.at_limit == ("exposure",)
    later = emissions().update([15], exposure=[3.5])
    close(pre.control(later, 12).setting["exposure"], 11 * 11.5 / 39)


# ---- regression ----


def test_squared_error_stops_short_of_the_target():
    result = pre.control(batches(), 85)
    close(settings(result), [187.9339, 42.07758], rel=1e-6)
    close(result.expected_loss, 0.8536919342)
    assert 84.9 < float(np.squeeze(result.predictive.mean())) < 85
    assert not result.extrapolates
    assert pre.control(batches(), 110).extrapolates


def test_partial_control():
    result = pre.control(batches(), 85, given={"minutes": 25})  # the formula printed in 7.4 has a wrong sign
    assert list(result.setting) == ["heat"]
    close(result.setting["heat"], 220.3624, rel=1e-6)
    close(result.expected_loss, 3.3721543666)


def test_shifting_and_scaling_a_column_changes_nothing():
    table = pl.DataFrame({name: BATCHES[name].to_numpy(dtype=float) for name in BATCHES.columns})
    table = table.with_columns(pl.col("heat") + 1e8, pl.col("minutes") * 1e-6)
    result = pre.control(pre.Regression("output ~ heat + minutes").fit(table), 85)
    close([result.setting["heat"] - 1e8, result.setting["minutes"] * 1e6], [187.9339, 42.07758], rel=1e-6)
    close(result.expected_loss, 0.8536919342, rel=1e-6)


def test_windows_and_the_highest_density():
    result = pre.control(batches(), window=(84, 86))
    close(settings(result), [187.9371, 42.0794], rel=1e-5)
    close(result.probability, 0.74912159141)
    assert result.expected_loss is None
    close(settings(pre.control(batches(), window=(85, 85))), [187.9391, 42.08057], rel=1e-5)


def test_overshooting_costs_more():
    result = pre.control(batches(), 85, loss=losses.Linear(over=5))
    close(settings(result), [186.6217, 41.32349], rel=1e-5)
    close(result.expected_loss, 1.3613551731, rel=1e-7)


def test_a_limit_moves_the_other_setting():
    result = pre.control(batches(), 85, limits={"heat": (None, 175)})
    close(settings(result), [175, 48.71131], rel=1e-5)
    close(result.expected_loss, 1.243875394, rel=1e-7)
    assert result.at_limit == ("heat",)


def test_best_chance_within_a_budget():
    limits = {"heat": (0, None), "minutes": (0, None)}
    result = pre.control(batches(), window=(76, None), limits=limits, cost={"heat": 1, "minutes": 2}, budget=250)
    close(settings(result), [179.0947, 35.45263], rel=1e-5)
    close(result.probability, 0.99556152015, rel=1e-7)
    assert result.at_limit == ("budget",)


def test_when_the_window_is_out_of_reach_more_spread_helps():
    # The highest mean is at (185, 42); the best chance is where the prediction is least certain.
    result = pre.control(batches(), window=(120, None), limits={"heat": (140, 185), "minutes": (25, 42)})
    close(settings(result), [140, 42], rel=1e-6)
    close(result.probability, 1.7039559735e-11, rel=1e-5)


# ---- bounded coefficients ----


@pytest.mark.parametrize(
    ("medium", "moments", "at_least_level"),
    [
        (1, [3525.9004287, 355.765334], 0.19913387366),  # printed 3553 and 36.9
        (-1, [3475.2592368, 409.87408371], 0.19532650153),  # printed 3493 and 42.9
    ],
)
def test_advertising_forecast(medium, moments, at_least_level):
    forecast = advertising(last=(0, 1)).predict(next_month(medium))
    close([forecast.mean(), forecast.std()], moments, rel=1e-7)
    close(forecast.sf(3821), at_least_level, rel=1e-7)


@pytest.mark.parametrize(("level", "medium"), [(3275, 1), (3850, 1), (3865, -1)])
def test_the_better_medium_depends_on_the_level_sought(level, medium):
    # The two chances cross at 3858; printed 3930.
    fit, given = advertising(last=(0, 1)), {"last": 3821, "spend": 36}
    assert pre.control(fit, window=(level, None), given=given, choices={"medium": [1, -1]}).setting == {
        "medium": medium
    }


def test_regulation_under_a_bound_that_bites():
    fit = advertising(last=(0, 0.6))  # least squares gives 0.729
    close(fit.posterior("last").mean(), 0.55105898706, rel=1e-7)
    close(fit.predict(next_month(1)).pdf(3500), 0.0010574466055, rel=1e-7)
    result = pre.control(fit, 3900, given={"last": 3821, "medium": 1})
    close([result.setting["spend"], result.expected_loss], [57.61784, 135121.4], rel=1e-6)


def test_two_bounds_and_bounds_that_exclude_nothing():
    forecast = advertising(last=(0, 0.6), spend=(0, 20)).predict(next_month(1))
    close([forecast.mean(), forecast.std(), forecast.sf(3821)], [3434.248, 355.724, 0.1349121], rel=1e-6)
    close(advertising(last=(-1e6, None)).predict(next_month(1)).sf(3821), 0.20029646175, rel=1e-7)


def test_an_estimate_far_outside_its_bounds():
    t = np.arange(60)
    y = 1.1**t + (t * 37 % 11 - 5) / 10  # grows by a tenth each step
    fit = pre.Regression("y ~ last", bounds={"last": (0, 1)}).fit(pd.DataFrame({"y": y[1:], "last": y[:-1]}))
    close(1 - fit.posterior("last").mean(), 0.001797475, rel=1e-5)
    forecast = fit.predict(pd.DataFrame({"last": [280]}))
    close([forecast.mean(), forecast.std(), forecast.sf(300)], [284.2638, 6.695707, 0.009906584], rel=1e-6)


# ---- bad input ----


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"target": 85, "window": (84, 86)},
        {"window": (86, 84)},
        {"window": (84, 86), "loss": losses.Linear()},
        {"window": (85, None)},  # no finite optimum
        {"target": 85, "loss": losses.Linex(0.5)},  # infinite expected loss
        {"target": 85, "given": {"speed": 3}},
        {"target": 85, "given": {"heat": 170, "minutes": 30}},
        {"target": 85, "limits": {"heat": (190, 150)}},
        {"target": 85, "budget": 250},
        {"target": 85, "limits": {"heat": (150, 190), "minutes": (20, 45)}, "cost": {"heat": 1}, "budget": 100},
    ],
)
def test_control_refuses_bad_requests(options):
    fit = batches()
    with pytest.raises(pre.InputError):
        pre.control(fit, **options)


def test_other_bad_input():
    for fit, options in (
        (emissions(), {"target": -1}),
        (emissions(), {"window": (10, None)}),
        (emissions(), {"window": (3.2, 3.8)}),
        (pre.Normal().fit([1, 2, 3, 4, 6]), {"target": 3}),
    ):
        with pytest.raises(pre.InputError):
            pre.control(fit, **options)
    for bounds in ({"last": (1, 0)}, {"lag": (0, 1)}, {"last": (0, 1), "medium": (0, 50), "spend": (0, 20)}):
        with pytest.raises(pre.InputError):
            advertising(**bounds)


def test_a_flat_cost_asks_for_the_cheaper_side():
    fit = pre.Regression("y ~ x").fit({"x": [1, 2, 3, 4, 5, 6], "y": [2.1, 3.9, 6.2, 7.8, 10.3, 11.9]})
    assert pre.control(fit, 7, loss=losses.Constant(over=3), limits={"x": (2, 5)}).setting == {"x": 2}
    assert pre.control(fit, 7, loss=losses.Constant(under=3), limits={"x": (2, 5)}).setting == {"x": 5}
    with pytest.raises(pre.InputError, match="equal prices"):
        pre.control(fit, 7, loss=losses.Constant(), limits={"x": (2, 5)})
