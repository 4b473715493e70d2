"""Prediction from ranks. Table 2.1 is Geisser's."""

import math

import numpy as np
import pytest
from compare import close

import predecide as pre

LIFE = np.array([17.9, 28.9, 33.0, 41.5, 42.1, 45.6, 48.5, 51.8, 54.1, 60.0, 67.8, 68.6, 80.0, 80.0, 80.0])
RUNNING = np.isin(LIFE, [60.0, 80.0])


def test_distribution_free_table_2_1():
    fit = pre.DistributionFree().fit(np.arange(1, 16) ** 2)
    expected = [0.1936919505, 0.3228199174, 0.2767027864, 0.148993808, 0.04966460268, 0.008126934985]
    assert fit.predict_count(5, above=16, below=81).pmf(np.arange(6)) == close(expected, 1e-8)
    assert fit.predict_fraction(above=16, below=81).sf(0.3) == close(0.5154910592, 1e-8)
    assert fit.predict().cdf([1, 16, 20.5, 225]) == close([1 / 16, 4 / 16, 4.5 / 16, 15 / 16], 1e-12)
    assert fit.predict().ppf(0.99) == math.inf


def test_distribution_free_intervals_are_order_statistics():
    def ranks(n):
        return pre.DistributionFree().fit(np.arange(n, 0, -1))

    assert ranks(39).prediction_interval(0.95) == (1, 39)
    assert ranks(59).tolerance_interval(0.95, 0.95, side="upper") == (-math.inf, 59)
    assert ranks(200).prediction_interval(0.9, m=20, k=18) == (5, 196)
    assert ranks(200).tolerance_interval(0.9, 0.95) == (6, 195)
    with pytest.raises(pre.InputError, match="93"):
        ranks(92).tolerance_interval(0.95, 0.95)


def test_distribution_free_ties_are_atoms():
    ahead = pre.DistributionFree().fit([2, 1, 2, 5, 2]).predict()
    assert ahead.probability(below=2) == close(2 / 6, 1e-12)
    assert ahead.probability(at_most=2) == close(4 / 6, 1e-12)


def test_distribution_free_censored():
    ahead = pre.DistributionFree(low=0).fit(LIFE, censored=RUNNING).predict()
    expected = [31 / 32, 15 / 16, 7 / 16, 7 / 16 * 5 / 6, 7 / 16 * 4 / 6]
    assert ahead.sf([8.95, 17.9, 54.1, 67.8, 68.6]) == close(expected, 1e-12)


def test_distribution_free_limits_say_when_there_are_too_few_values():
    def upper(n, **plan):
        return pre.DistributionFree().fit(np.arange(1.0, n + 1)).prediction_interval(0.95, side="upper", **plan)[1]

    with pytest.raises(pre.InputError, match="19"):
        upper(18)
    assert upper(19) == 19
    assert upper(40, m=2, k=1, occasions=10) == 39  # the top three reach 0.9887, 0.9667 and 0.9350


def test_a_future_order_statistic_counts_arrangements():
    ahead = pre.DistributionFree().fit(np.arange(1.0, 11)).predict_order(4, 4)
    all_below_the_eighth = math.comb(11, 4) / math.comb(14, 4)
    assert ahead.cdf(8) == close(all_below_the_eighth, 1e-10)
    assert ahead.ppf([all_below_the_eighth, 0.9]) == close([8, math.inf], 1e-7)


def test_bounds_give_moments_and_a_shortest_interval():
    ahead = pre.DistributionFree(low=0, high=10).fit([1, 2, 2, 3]).predict()
    assert ahead.mean() == close((0.5 + 1.5 + 2 + 2.5 + 6.5) / 5, 1e-12)
    assert ahead.partial_moment(2, above=4) == close(6**3 / 3 / 7 / 5, 1e-12)
    assert ahead.hdi(0.8) == close([0, 3], 1e-12)
    assert ahead.pmf(2) == close(0.2, 1e-12)


def test_censored_limits_move_outward_to_failures():
    fit = pre.DistributionFree(low=0).fit(LIFE, censored=RUNNING)
    assert fit.prediction_interval(0.85, side="lower") == (28.9, math.inf)
    assert fit.prediction_interval(0.6, side="upper") == (0, 67.8)
    with pytest.raises(pre.InputError, match="still running"):
        fit.prediction_interval(0.8)
    with pytest.raises(pre.InputError, match="still running"):
        fit.tolerance_interval(0.5, 0.5)


def test_groups_counts_and_updates():
    first = pre.DistributionFree().fit(np.arange(1, 103), by=["long"] * 100 + ["short"] * 2)
    fit = first.update([*range(101, 200), 200, 7], by=["long"] * 100 + ["tied"], counts=[1] * 100 + [500])
    np.testing.assert_array_equal(fit.tolerance_interval(0.9), [[6, np.nan, 7], [195, np.nan, 7]])
    assert fit.predict().cdf(101.5) == close([101.5 / 201, 0.5, 1 - 1 / 501], 1e-12)
    assert list(pre.forecast(fit, content=0.9).basis.skipped) == ["short"]


def test_a_value_outside_the_bounds_is_named():
    with pytest.raises(pre.InputError, match="below low=0"):
        pre.DistributionFree(low=0).fit([3, -1])


def test_ties_between_two_samples_are_shared():
    first, second = (pre.DistributionFree(low=0, high=9).fit(values) for values in ([1, 3, 3, 4], [1, 1, 2, 3, 3]))
    tie = 1 / 5 * 1 / 6  # both at 3
    assert pre.compare({"a": first, "b": second}, m=1).probability_largest[0] == close(28 / 45)
    gap = pre.difference(first, second).predict()
    assert gap.probability(at_least=0) == close(28 / 45 + tie / 2)
    assert gap.probability(above=0) == close(28 / 45 - tie / 2)


def test_a_bounded_loss_needs_no_bounds_on_the_values():
    ahead = pre.DistributionFree().fit([1, 2, 4, 4, 8]).predict()
    actions = {"step": lambda x: 1.0 * (x > 3), "capped": lambda x: np.clip(x, 1, 8)}
    assert pre.choose(ahead, actions).expected_loss == close({"step": 3.5 / 6, "capped": (1 + 1.5 + 3 + 4 + 6 + 8) / 6})
    with pytest.raises(pre.InputError, match="infinite"):
        pre.choose(ahead, {"square": np.square, "flat": 1})
    assert "Threshold" in pre.decide(ahead, 3, pre.losses.Constant()).to_html()


@pytest.mark.parametrize("model", [pre.DistributionFree(), pre.ShiftedExponential()])
def test_units_still_running_are_counted(model):
    assert model.fit(LIFE, censored=RUNNING).censoring == {"exact": 11, "running": 4, "below": 0, "within": 0}


def test_a_relative_loss_is_infinite_if_values_may_be_next_to_zero():
    with pytest.raises(pre.InputError, match="infinite"):
        pre.estimate(pre.DistributionFree(low=0, high=9).fit([1, 2, 4]).predict(), pre.losses.Linear(relative=True))
