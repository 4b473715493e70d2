"""Fitting the four conjugate models, and predicting from them."""

import json
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from compare import close, ends
from scipy import stats

import predecide as pre
from examples import LINES, VALUES, plausible_faults, two_in_125
from predecide import losses


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series])
def test_normal_fit_takes_any_sequence_and_gives_floats(wrap):
    fit = pre.Normal().fit(wrap(VALUES))
    assert (fit.n, fit.missing) == (8, 0)
    assert fit.predict().interval(0.95) == close((8.95843448981, 11.3415655102))
    assert type(fit.predict().sf(11)) is float


def test_normal_posteriors_from_a_summary():
    fit = pre.Normal().from_summary(n=12, mean=50, sd=4)
    assert fit.posterior("mean").interval(0.9) == close((47.926290833, 52.073709167))
    assert fit.posterior("variance").mean() == close(11 * 16 / 9)
    assert fit.posterior("sd").mean() == close(4.30126114816)
    assert fit.posterior("sd").sf(5) == close(0.204164973871)


def test_normal_mean_and_total_of_the_next_few():
    fit = pre.Normal().fit(VALUES)
    assert fit.predict_mean(5).cdf(10) == close(0.298469645458)
    assert fit.predict_total(5).sf(53) == close(0.0702876645352)
    assert fit.predict_total(5).var() == close(2.5675)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_groups_are_sorted_and_answers_are_arrays(frame):
    fit = pre.Normal().fit("size", data=frame(LINES), by="line")
    assert list(fit.groups) == ["a", "b", "c"]
    assert list(fit.n) == [3, 3, 4]
    assert fit.predict().sf(6) == close([0.0865946845984, 0.646385010942, 0.160973110387])
    assert fit["b"].posterior("mean").median() == close(7)


def test_blanks_are_left_out_and_counted():
    fit = pre.Normal().fit([None, *VALUES, float("nan")])
    assert (fit.n, fit.missing) == (8, 2)
    assert fit.posterior("mean").mean() == close(10.15)
    table = pl.DataFrame({"g": [1, 1, 1, 2, 2, 2], "x": [1.0, None, 3.0, float("nan"), 4.0, 8.0]})
    fit = pre.Normal().fit("x", data=table, by="g")
    assert list(fit.missing) == [1, 1]
    assert fit.posterior("mean").median() == close([2, 6])


def test_a_group_with_too_little_data_does_not_sink_the_rest():
    table = pd.DataFrame({"g": ["flat"] * 3 + ["good"] * 8 + ["one"], "x": [2.0] * 3 + VALUES + [7.0]})
    fit = pre.Normal().fit("x", data=table, by="g")
    assert set(fit.skipped) == {"flat", "one"}
    decision = pre.decide(fit.posterior("mean"), 10, losses.Linear())
    assert list(decision.action) == ["skipped", "above", "skipped"]
    assert np.isnan(decision.probability_above[[0, 2]]).all()
    assert decision.probability_above[1] == close(0.799246187724)
    json.dumps(decision.to_dict(), allow_nan=False)


def test_update_equals_fitting_everything_and_leaves_the_old_fit_alone():
    first = pre.Normal().fit(VALUES[:3])
    assert first.update(VALUES[3:]).predict().interval(0.95) == close((8.95843448981, 11.3415655102))
    assert first.n == 3
    table = pd.DataFrame(LINES)
    early, late = table[table.line != "a"][:5], pd.concat([table[table.line == "a"], table[8:]])
    fit = pre.Normal().fit("size", data=early, by="line").update("size", data=late, by="line")
    assert list(fit.groups) == ["a", "b", "c"]
    assert fit.predict().sf(6) == close([0.0865946845984, 0.646385010942, 0.160973110387])


def test_a_large_offset_does_not_destroy_the_variance():
    fit = pre.Normal().fit(1e9 + np.array([0.0, 1, 2, 3])).update(1e9 + np.array([4.0, 5, 6]))
    assert fit.posterior("variance").mean() == close(28 / 4, rel=1e-6)


def test_known_sd_with_a_prior_worth_four_observations():  # (4.3)
    fit = pre.Normal(pre.Prior(mean=9, n=4), sd=0.5).fit(VALUES)
    assert fit.posterior("mean").mean() == close((4 * 9 + 8 * 10.15) / 12)
    assert fit.posterior("mean").var() == close(0.25 / 12)
    assert fit.predict().var() == close(0.25 * 13 / 12)


def test_normal_priors_on_the_mean_and_the_sd():
    both = pre.Normal(pre.Prior(mean=9, n=4, data_sd=0.6, data_df=5)).fit(VALUES)  # 13 degrees of freedom
    assert both.predict().sf(11) == close(0.064000646637)
    mean_only = pre.Normal(pre.Prior(mean=9, n=4)).fit(VALUES)  # 8
    assert mean_only.predict().sf(11) == close(0.0881657393274)
    sd_only = pre.Normal(pre.Prior(data_sd=0.6, data_df=5)).fit(VALUES)  # 12
    assert sd_only.predict().sf(11) == close(0.0784596980193)


def test_ball_bearings():  # Geisser, Example 3.8
    fit = pre.Normal().from_summary(n=30, mean=0.8056, sd=0.00928)
    # Printed: 0.910, 0.894, 0.881 and 0.913.
    for m, least, expected in [
        (1000, 900, 0.910385443547),
        (100, 90, 0.896456146967),
        (20, 18, 0.881476729528),
    ]:
        assert fit.predict_count(m, above=0.79).probability(at_least=least) == close(expected, rel=1e-6)
    assert fit.predict_fraction(above=0.79).probability(at_least=0.9) == close(0.912475617115, rel=1e-6)
    assert fit.predict_count(1000, above=0.79).mean() == close(945.512561669, rel=1e-6)
    within = fit.predict_count(20, above=0.79, below=0.82)
    assert within.probability(at_least=18) == close(0.564899500996, rel=1e-6)


def test_binomial_inputs_and_prior_spellings_agree():
    for fit in (
        two_in_125(),
        pre.Binomial().fit([True] * 2 + [False] * 123),
        pre.Binomial().fit([2, 0], trials=[100, 25]),
    ):
        assert fit.posterior("rate").cdf(0.02) == close(0.586586220552)
    for prior in (pre.Prior(mean=0.01, n=200), pre.Prior.beta(2, 198)):
        assert two_in_125(prior).posterior("rate").cdf(0.02) == close(0.889197745094)


def test_binomial_predictions_and_the_edges_of_a_count():
    fit = pre.Binomial().from_summary(successes=7, trials=30)
    total = fit.predict_total(20)
    assert fit.predict().pmf(1) == close(7.5 / 31)
    assert total.probability(at_least=5) == close(0.522069495788)
    assert total.probability(above=5) == close(0.366096430148)
    assert total.probability(below=5) == close(0.477930504212)
    assert total.probability(at_least=3, at_most=5) == close(0.46358938196)
    assert total.interval(0.9) == (1, 9)
    assert fit.predict_mean(20).probability(at_most=0.25) == close(0.633903569852)


def test_poisson_with_exposure():
    table = pd.DataFrame({"events": [3, 0, 7], "years": [1.5, 0.5, 2.0]})
    fit = pre.Poisson().fit("events", data=table, exposure="years")
    assert fit.posterior("rate").mean() == close(10.5 / 4)
    assert fit.predict().pmf(0) == close(0.8**10.5)
    assert fit.predict_total(2.5).probability(at_least=10) == close(0.175376936869)
    busy_years = fit.predict_count(5, above=3)
    assert busy_years.probability(at_least=2) == close(0.407569744602, rel=1e-6)


def test_exponential_with_censoring():
    fit = pre.Exponential().fit([12, 30, 7, 50, 21, 50], censored=[False, False, False, True, False, True])
    assert fit.posterior("rate").mean() == close(4 / 170)
    assert fit.posterior("mean").mean() == close(170 / 3)
    assert fit.predict().sf(40) == close((170 / 210) ** 4)
    assert fit.predict_total(3).sf(200) == close(0.271130392765)
    assert fit.predict_count(10, above=20).probability(at_least=7) == close(0.508643832822, rel=1e-6)
    assert fit.predict_fraction(above=20).sf(0.5) == close(0.838871973043, rel=1e-6)
    informed = pre.Exponential(pre.Prior(mean=60, n=2)).from_summary(events=4, exposure=170)
    assert informed.posterior("rate").mean() == close(6 / 290)


def test_density_shortest_interval_and_draws():
    rate = pre.Poisson(pre.Prior.gamma(1, 1)).fit([1, 2]).posterior("rate")  # Gamma(4, 3)
    assert rate.logpdf(1.0) == close(np.log(13.5) - 3)
    assert rate.hdi(0.9) == close((0.312431668127, 2.315371172), rel=1e-6)
    draws = rate.rvs(40_000, rng=1)
    assert np.array_equal(draws, rate.rvs(40_000, rng=1))
    assert draws.mean() == close(4 / 3, rel=0.015)


def test_a_loss_that_needs_a_missing_moment_raises():
    mean = pre.Normal().fit([1.0, 2.0, 4.0]).posterior("mean")  # t on 2 degrees of freedom
    assert mean.var() == np.inf
    assert pre.decide(mean, 2, losses.Linear()).expected_loss == close(
        {"above": 0.478830557701, "below": 0.812163891035}
    )
    with pytest.raises(pre.InputError):
        pre.decide(mean, 2, losses.Quadratic())
    with pytest.raises(pre.InputError):
        pre.estimate(pre.Normal().fit(VALUES).posterior("mean"), losses.Linex(1))


def test_summaries_in_a_table_merge_within_groups():
    table = pd.DataFrame(LINES).assign(half=[0] * 5 + [1] * 5)
    halves = table.groupby(["line", "half"])["size"].agg(["count", "mean", "std"]).reset_index()
    fit = pre.Normal().from_summary("count", "mean", "std", data=halves, by="line")
    assert fit.predict().sf(6) == close([0.0865946845984, 0.646385010942, 0.160973110387])


def test_counts_stand_for_repeated_rows():
    fit = pre.Normal().fit([1e9, 1.0, 2.0, 5.0], counts=[0, 3, 1, 2])
    assert fit.n == 6
    assert fit.posterior("variance").mean() == close(np.var([1, 1, 1, 2, 5, 5], ddof=1) * 5 / 3)


def test_equal_values_have_no_spread_however_they_round():
    with pytest.raises(pre.InputError, match="equal"):
        pre.Normal().fit([0.1] * 3)
    with pytest.raises(pre.InputError, match="equal"):
        pre.Normal().from_summary(n=3, mean=0.1, sd=0).update([0.1] * 7)


def test_a_known_mean_leaves_only_the_spread():
    fit = pre.Normal(pre.Prior(mean=10, n=math.inf)).fit(VALUES)
    scale = math.sqrt(np.mean((np.array(VALUES) - 10) ** 2))
    assert fit.predict().sf(11) == close(stats.t.sf(11, 8, 10, scale))
    assert fit.posterior("mean").interval() == (10, 10)


def test_a_mean_of_outcomes_is_not_lost_to_rounding():
    mean = pre.Binomial().from_summary(successes=7, trials=30).predict_mean(100)
    assert mean.cdf(0.29) == close(stats.betabinom.cdf(29, 100, 7.5, 23.5))
    assert mean.probability(below=0.07) == close(stats.betabinom.cdf(6, 100, 7.5, 23.5))


def test_a_prior_that_is_improper_at_one_corner_is_refused():
    with pytest.raises(pre.InputError, match="successes"):
        pre.Binomial(pre.Prior(mean=0.1, n=pre.between(0, 10))).fit([0, 0])


def test_a_fit_survives_pickling():
    fit = pickle.loads(pickle.dumps(plausible_faults().predict_mean(2)))
    assert ends(fit.mean()) == close((232 / 30, 282 / 30))


def test_changing_the_data_afterwards_does_not_change_a_fit():
    values = np.array([4.1, 5.3, 3.8, 6, 5.5, 4.9])
    fit, before = pre.Normal().fit(values), pre.outliers(pre.Normal().fit(values.tolist())).p_value
    values[0] = 100
    assert pre.outliers(fit).p_value == before


@pytest.mark.parametrize("fitted", [lambda table: pre.Normal().fit(table["y"]), pre.Regression("y ~ x").fit])
def test_a_change_in_data_too_large_to_copy_is_refused(fitted):
    table = dict(zip("xy", np.random.default_rng(0).normal(size=(2, 300_000)), strict=True))
    fit = fitted(table)
    table["y"][0] = 100
    with pytest.raises(pre.InputError, match="changed since"):
        pre.outliers(fit)
