"""The shifted exponential. The carriers are Geisser's."""

import math

import numpy as np
import pytest
from compare import close
from scipy import stats

import predecide as pre

CARRIERS = [162, 200, 271, 302, 393, 508, 539, 629, 706, 777, 884, 1008, 1101, 1182, 1463, 1603, 1984, 2355, 2880]


def test_carriers_example_3_7():
    fit = pre.ShiftedExponential().fit(CARRIERS)
    assert fit.predict().sf(200) == close(0.9099690651)
    assert fit.predict_count(20, above=200).probability(at_least=16) == close(0.9381326963)
    assert fit.predict_fraction(above=200).sf(0.8) == close(0.9666786508)
    assert fit.posterior("rate").mean() == close(18 / (sum(CARRIERS) - 19 * 162))


def test_shifted_exponential_below_the_minimum_and_beyond_the_mean():
    fit = pre.ShiftedExponential().from_summary(n=19, mean=np.mean(CARRIERS), minimum=162)
    assert fit.predict().sf(100) == close(0.9862216001)
    assert fit.predict_count(20, above=100).pmf(20) == close(0.8586830777)
    assert fit.predict_fraction(above=100).probability(at_least=1) == close(0.7244320016)
    assert fit.posterior("shift").sf(100) == close(0.7244320016)
    assert fit.predict_fraction(above=1500).sf(0.2) == close(0.5731435872)


def test_shifted_exponential_censored():
    miles = np.array(CARRIERS)
    fit = pre.ShiftedExponential().fit(np.minimum(miles, 1500), censored=miles > 1500)
    assert fit.predict().sf(1000) == close(0.3974024145)


@pytest.mark.parametrize(("above", "below"), [(100, 900), (170, 400), (50, 150)])
def test_counts_between_two_limits_match_an_integral_over_both_parameters(above, below):
    rate = stats.gamma.ppf((np.arange(1500) + 0.5) / 1500, 18, scale=1 / (sum(CARRIERS) - 19 * 162))
    shift = 162 - stats.expon.ppf((np.arange(1500)[:, None] + 0.5) / 1500) / (19 * rate)
    inside = np.exp(-rate * np.maximum(above - shift, 0)) - np.exp(-rate * np.maximum(below - shift, 0))
    expected = [np.mean(math.comb(2, k) * inside**k * (1 - inside) ** (2 - k)) for k in range(3)]
    count = pre.ShiftedExponential().fit(CARRIERS).predict_count(2, above=above, below=below)
    assert count.pmf([0, 1, 2]) == close(expected, 3e-3)
    assert count.pmf([1, 2]) @ [1, 2] == close(count.mean(), 1e-8)


def test_a_lower_tolerance_limit_below_the_least_time():
    n, least, excess = 19, 162, sum(CARRIERS) - 19 * 162
    factor = (1 - (0.99**n / 0.05) ** (1 / (n - 1))) / n  # Guenther, Patil and Uppuluri's closed form
    found = pre.ShiftedExponential().fit(CARRIERS).tolerance_interval(0.99, side="lower")[0]
    assert found == close(least + factor * excess, 1e-7)


def test_groups_counts_updates_and_summaries_agree():
    model = pre.ShiftedExponential()
    expected = model.fit([5, 5, 7, 12, 20], censored=[0, 0, 0, 0, 1]).predict().sf(9)
    fit = model.fit([7, 20, 3, 1, 12], by=list("aabaa"), censored=[0, 1, 0, 0, 0], counts=[1, 1, 1, 0, 1])
    fit = fit.update([5], by=["a"], counts=[2])
    assert fit.predict().sf(9)[0] == close(expected, 1e-12)
    assert list(fit.skipped) == ["b"]
    assert model.from_summary(5, 9.8, 5, events=4).predict().sf(9) == close(expected, 1e-12)
    assert model.fit(np.add([5, 5, 7, 12, 20], 1e12), failed=[1, 1, 1, 1, 0]).predict().sf(9 + 1e12) == close(expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda model: model.fit([1, 4, 6], censored=[True, False, False]),
        lambda model: model.fit([2, 2, 2]),
        lambda model: model.from_summary(5, 1, 2),
        lambda model: model.from_summary(5, 3, 2, events=6),
        lambda model: model.fit([1, 2, 4]).predict_mean(3),
    ],
)
def test_bad_input(make):
    with pytest.raises(pre.InputError):
        make(pre.ShiftedExponential())


def test_a_prior_counts_as_earlier_data():  # Geisser, example 3.7
    """The book's 0.910 is for all 19 carriers; ten of them are the prior here."""
    earlier = [162, 200, 271, 302, 393, 508, 539, 629, 706, 777]
    later = [884, 1008, 1101, 1182, 1463, 1603, 1984, 2355, 2880]
    for first, second in ((earlier, later), (later, earlier)):
        prior = pre.Prior.shifted(len(first), np.mean(first), min(first))
        assert pre.ShiftedExponential(prior).fit(second).predict().sf(200) == pytest.approx(0.910, abs=5e-4)
    ranged = pre.ShiftedExponential(pre.Prior.shifted(10, pre.between(400, 500), 162)).fit(later).predict().sf(200)
    assert ranged.low < 0.9097 < ranged.high


def test_a_prior_of_another_kind_is_refused():
    with pytest.raises(pre.InputError, match=r"Prior\.shifted"):
        pre.ShiftedExponential(pre.Prior(mean=3, n=2))
    with pytest.raises(pre.InputError, match="at most its mean"):
        pre.Prior.shifted(3, 1, 2)
