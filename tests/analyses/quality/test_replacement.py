"""Expected values come from SciPy, or a quadrature over the posterior that a second method confirmed."""

import math

import numpy as np
import pandas as pd
import pytest
from run_command import answer
from scipy import stats

import predecide as pre

SEALS = {"hours": [410, 620, 700, 790, 880, 950, 1100, 1240, 600, 900, 1000, 1300], "failed": [1] * 8 + [0] * 4}


def close(expected, rel=1e-5, abs=0.0):
    return pytest.approx(expected, rel=rel, abs=abs)


def test_the_age_at_which_to_replace(tmp_path):
    """By quadrature of the cost rate over shape and scale. The predictive life in its place gives 456 and 0.3725."""
    fit = pre.Weibull().fit("hours", failed="failed", data=SEALS)
    result = pre.replacement(fit, planned=100, failure=900)
    assert (result.age, result.cost_rate) == (close(451.33, 0.01), close(0.37605, 1e-3))
    ranged = pre.replacement(fit, planned=100, failure=pre.between(400, 900))
    assert [ranged.age.low, ranged.age.high] == close([451.33, 628.89], 0.01)
    pd.DataFrame(SEALS).to_csv(path := tmp_path / "seals.csv", index=False)
    found = answer("life {} hours --failed failed --model weibull --planned-cost 100 --failure-cost 900", path)
    assert found["age"] == close(451.33, 0.01)


def test_without_wear_replacing_early_never_pays():
    """The cost rate is then the cost of a failure times the rate, whose posterior mean is 8 / 4,000."""
    result = pre.replacement(pre.Exponential().from_summary(events=8, exposure=4000), planned=1, failure=50)
    assert (result.age, result.cost_rate) == (math.inf, close(0.1, 1e-3))


def test_a_known_shape_in_each_group():
    """The rate of the squared lives is gamma, and a cycle's mean length an error function; by SciPy."""
    hours = np.array(SEALS["hours"], dtype=float)
    result = pre.replacement(
        pre.Weibull(shape=2).fit(np.r_[hours, 10 * hours], by=np.repeat(["a", "b"], 12)), planned=1, failure=5
    )
    rates, ages = (
        stats.gamma(12, scale=1 / (hours**2).sum()).ppf((np.arange(4000) + 0.5) / 4000),
        np.arange(300.0, 700)[:, None],
    )
    cycle = np.sqrt(np.pi / rates) * (stats.norm.cdf(ages * np.sqrt(2 * rates)) - 0.5)
    cost = np.mean((5 - 4 * np.exp(-rates * ages**2)) / cycle, axis=1)
    assert result.age == close(ages[cost.argmin()] * [1, 10], 3e-3)
    assert result.cost_rate == close(cost.min() / np.array([1, 10]), 1e-3)
    assert result.saving == close([1 - cost.min() / np.mean(10 * np.sqrt(rates / np.pi))] * 2, 2e-3)
    assert result.plot().has_data()


def test_a_failure_that_costs_no_more_is_waited_for():
    result = pre.replacement(pre.Weibull().fit(SEALS["hours"]), planned=100, failure=pre.between(100, 900))
    assert (result.age.high, result.saving.low) == (math.inf, 0)
    assert "or later" in str(result)
    assert result.plot().has_data()


def test_counts_are_not_lifetimes():
    with pytest.raises(pre.InputError, match="lifetimes"):
        pre.replacement(pre.Poisson().fit([3, 5, 8]), planned=1, failure=5)
