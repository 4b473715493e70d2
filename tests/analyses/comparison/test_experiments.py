"""Many A/B tests at once."""

import json
import math
from functools import partial

import compare
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import integrate, stats

import predecide as pre

close = partial(compare.close, rel=1e-6)


def conversions(rows, prior=None, frame=pd.DataFrame):
    table = frame(dict(zip(["test", "arm", "x", "n"], map(list, zip(*rows, strict=False)), strict=False)))
    return pre.Binomial(prior).fit("x", trials="n", data=table, by=["test", "arm"])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_tests_with_unequal_numbers_of_arms(frame):
    rows = [("x", "A", 120, 1000), ("x", "B", 140, 1000), ("x", "C", 131, 1010)]
    rows += [("y", "A", 30, 400), ("y", "B", 22, 380)]
    result = pre.experiments(conversions(rows[::-1], frame=frame), control="A", better="higher")
    assert list(result.groups) == [row[:2] for row in rows]
    assert result.probability_best == close([0.056266246, 0.71296495, 0.23076881, 0.83072105, 0.16927895])
    assert result.probability_beats_control == close([0, 0.90824732, 0.74466893, 0, 0.16927895])
    assert result.expected_loss == close([0.022582782, 0.0026027622, 0.012893164, 0.0016279779, 0.01863271], rel=1e-4)
    assert result.lift == close([0, 0.16640076, 0.080719637, 0, -0.22644768])
    assert result.lift_low == close([0, -0.070230509, -0.14244402, 0, -0.54960911])
    assert result.lift_high == close([0, 0.46581238, 0.36334584, 0, 0.30704185])
    assert (list(result.tests), list(result.best)) == (["x", "y"], ["B", "A"])
    assert result.split_p_value == close([0.96732322, 0.47392042])
    assert len(result.to_frame()) == 5
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize(("prior", "chance"), [(None, 0.74246263), ((1, 1), 0.63198666)])
def test_an_arm_with_one_visitor_makes_the_prior_matter(prior, chance):
    arms = zip("ABCDE", [461, 27, 63, 0, 0], [1172, 222, 1363, 1052, 1], strict=False)
    fit = conversions([("t", *arm) for arm in arms], prior and pre.Prior.beta(*prior))
    result = pre.experiments(fit, control="A", better="higher")
    assert result.probability_best[0] == close(chance)
    assert {"thin", "split"} <= set(result.warnings)


def test_a_rise_from_a_negative_baseline_is_a_positive_lift():
    table = pd.DataFrame({"test": "t", "arm": ["old", "new"], "n": 100, "mean": [-10.0, -5.0], "sd": 4.0})
    fit = pre.Normal().from_summary(n="n", mean="mean", sd="sd", data=table, by=["test", "arm"])
    result = pre.experiments(fit, control="old", better="higher")  # "new" sorts first
    assert [result.lift[0], result.lift_low[0], result.lift_high[0]] == close([0.5, 0.40783221, 0.5858611])
    assert result.expected_loss == close([0, 5], abs=1e-6)


def test_fewer_errors_win_only_if_lower_is_better():
    fit = conversions([("t", "A", 50, 1000), ("t", "B", 20, 1000)])
    lower, higher = (pre.experiments(fit, control="A", better=way) for way in ("lower", "higher"))
    assert (list(lower.best), list(higher.best)) == (["B"], ["A"])
    assert lower.probability_beats_control[1] == close(0.99989374, abs=1e-6, rel=0)
    assert [lower.lift[1], higher.lift[1]] == close([-0.59793] * 2)
    assert "lower" in str(lower).lower()
    with pytest.raises(pre.InputError, match="better"):
        pre.experiments(fit, control="A")
    with pytest.raises(pre.InputError, match="better"):
        pre.experiments(fit, control="A", better="up")


def test_poisson_arms():
    table = pl.DataFrame({"test": ["t"] * 3, "arm": ["A", "B", "C"], "crashes": [40, 28, 45], "hours": [100, 90, 120]})
    fit = pre.Poisson().fit("crashes", exposure="hours", data=table, by=["test", "arm"])
    result = pre.experiments(fit, control="A", better="lower")
    assert result.probability_best == close([0.10676873, 0.71078481, 0.18244647])
    assert result.expected_loss == close([0.10271117, 0.014377834, 0.076877834])
    assert result.split_p_value is None


def test_a_planned_split_and_a_test_without_its_control():
    fit = conversions([("t", "A", 900, 9000), ("t", "B", 110, 1040), ("u", "B", 5, 50)])
    planned = pre.experiments(fit, control="A", better="higher", split={"A": 0.9, "B": 0.1})
    assert planned.split_p_value[0] == close(0.23106998)
    assert "split" not in planned.warnings
    assert list(planned.skipped) == ["u"] and math.isnan(planned.probability_best[2])
    assert "split" in pre.experiments(fit, control="A", better="higher").warnings


def test_lifts_shrink_across_tests():
    lifts = np.array([0.09, -0.02, 0.01, 0.04, -0.05, 0.0, 0.03, -0.01])
    errors = [0.03, 0.01, 0.02, 0.01, 0.03, 0.02, 0.04, 0.01]
    table = pd.DataFrame(
        {
            "test": list(range(8)) * 2,
            "arm": ["A"] * 8 + ["B"] * 8,
            "estimate": [1.0] * 8 + list(1 + lifts),
            "se": [1e-6] * 8 + errors,
        }
    )
    fit = pre.Normal().from_estimate("estimate", "se", data=table, by=["test", "arm"])
    result = pre.experiments(fit, control="A", better="higher", shrink=True)
    assert result.lift[1::2] == close(lifts, abs=1e-6)
    shrunk = [result.shrunk_lift[1], result.shrunk_low[1], result.shrunk_high[1]]
    assert shrunk == close([0.046598876, 0.00053421432, 0.1068508], abs=1e-5)
    assert pre.experiments(fit, control="A", better="higher").shrunk_lift is None


def measured(rows):
    table = dict(zip(["test", "arm", "n", "mean", "sd"], map(list, zip(*rows, strict=True)), strict=True))
    return pre.Normal().from_summary("n", "mean", "sd", data=table, by=["test", "arm"])


@pytest.mark.parametrize(
    "arm, control", [((0, 40), (0, 25)), ((3, 10**8), (9, 10**8)), ((30, 30), (28, 30)), ((1, 9), (40_000, 10**5))]
)
def test_lift_limits_hold_their_probability_at_extreme_counts(arm, control):
    result = pre.experiments(conversions([("t", "A", *control), ("t", "B", *arm)]), control="A", better="higher")
    ours, theirs = (stats.beta(x + 0.5, n - x + 0.5) for x, n in (arm, control))

    def below(lift):
        return integrate.quad(lambda p: ours.cdf((1 + lift) * theirs.ppf(p)), 0, 1, epsabs=1e-9, limit=200)[0]

    assert [below(lift[1]) for lift in (result.lift_low, result.lift, result.lift_high)] == close([0.025, 0.5, 0.975])


@pytest.mark.parametrize("means, sds", [((0.3, 1.0), (2, 2)), ((-10, -8), (3, 0.2)), ((10, 11), (3, 0.2))])
def test_lift_over_a_control_of_either_sign(means, sds):
    result = pre.experiments(
        measured(zip("tt", "AB", (100, 100), means, sds, strict=True)), control="A", better="higher"
    )
    control, arm = (stats.t(99, mean, sd / 10) for mean, sd in zip(means, sds, strict=True))

    def below(lift):
        def integrand(c):
            return control.pdf(c) * arm.cdf(c + lift * abs(c))

        return integrate.quad(integrand, means[0] - 4, means[0] + 4, points=[0, means[0]], limit=200)[0]

    assert [below(result.lift_low[1]), below(result.lift_high[1])] == close([0.025, 0.975])


def test_expected_loss_under_heavy_tails_and_an_arm_without_a_mean():
    fit = measured([("t", "A", 3, 0, 3**0.5), ("t", "B", 3, 1, 3**0.5), ("t", "C", 2, 9, 1)])
    result = pre.experiments(fit, control="A", better="higher")
    loss = integrate.quad(lambda x: stats.t.cdf(x - 1, 2) * stats.t.sf(x, 2), -np.inf, np.inf)[0]
    assert result.expected_loss[:2] == close([1 + loss, loss])
    assert list(result.skipped) == [("t", "C")] and math.isnan(result.lift[2])


def test_the_printout_and_the_picture_say_which_way_is_better():
    fit = conversions([("t", "A", 50, 1000), ("t", "B", 20, 1000), ("u", "A", 5, 90), ("u", "B", 5, 90)])
    result = pre.experiments(fit, control="A", better="lower")
    assert "In 1 of 2 tests" in str(result) and result.best == ["B", "A"]
    assert result.chart().kinds == ["better", "unclear"]


TWO = [("t", "A", 5, 50), ("t", "B", 6, 50)]
BAD = {
    "is in no test": lambda: pre.experiments(conversions(TWO), control="Z", better="higher"),
    "lacks: 'B'": lambda: pre.experiments(conversions(TWO), control="A", better="higher", split={"A": 1}),
    "5 or more": lambda: pre.experiments(conversions(TWO), control="A", better="higher", shrink=True),
    "No test can": lambda: pre.experiments(conversions(TWO[:1]), control="A", better="higher"),
    "with groups": lambda: pre.experiments(pre.Binomial().fit([0, 1]), control="A", better="higher"),
    "arm has no effect": lambda: pre.experiments(conversions(TWO), arm="arm", control="A", better="lower"),
    "no ranges": lambda: pre.experiments(
        conversions(TWO, pre.Prior(mean=pre.between(0.1, 0.2), n=5)), control="A", better="higher"
    ),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input(message):
    with pytest.raises(pre.InputError, match=message):
        BAD[message]()


def test_censored_normal_arms_agree_with_compare():
    values, arms = np.random.default_rng(1).normal(5, 1, 24), np.repeat(list("ABC"), 8)
    fit = pre.Normal().fit(np.minimum(values, 5.6), censored=values > 5.6, by=arms)
    result = pre.experiments(fit, control="A", better="higher")
    assert result.probability_best == close(pre.compare(fit, math.inf).probability_largest)


def test_the_lift_of_three_values_over_a_control_of_doubtful_sign():
    means, errors = np.array([133561.67, 9469912.33]), np.array([105103.29, 4326163.83])
    fit = pre.Normal().from_summary(n=3, mean=means, sd=errors * 3**0.5, by=["new", "old"])
    new, old = means[:, None] + errors[:, None] * np.random.default_rng(0).standard_t(2, (2, 400_000))
    found = pre.experiments(fit, control="old", better="higher")
    assert np.mean((new - old) / np.abs(old) > found.lift_high[0]) == pytest.approx(0.025, abs=0.001)
