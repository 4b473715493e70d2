"""What `Auto` says past the ends of a sample, against the law that made the sample."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import predecide as pre
from predecide.distributions.families import sketched


def fits(law, n, runs):
    values = law.rvs(n * runs, random_state=np.random.default_rng(n))
    return pre.Auto().fit(values, by=np.repeat(np.arange(runs), n))


@pytest.mark.parametrize(("n", "least"), [(12, 0.925), (25, 0.945)])
def test_a_tolerance_limit_holds_for_lognormal_values(n, least):
    limits = fits(law := stats.lognorm(1), n, 2000).tolerance_interval(0.95, 0.95, side="upper")[1]
    assert least < np.mean(law.cdf(limits) >= 0.95) < 0.98


def test_clean_lognormal_samples_seldom_have_an_outlier():
    assert 0.02 < np.mean(pre.outliers(fits(stats.lognorm(1), 12, 600)).p_value < 0.05) < 0.065


def test_heavy_tails_are_not_taken_for_outliers():
    assert 0.03 < np.mean(pre.outliers(fits(stats.t(5, 50), 20, 600)).p_value < 0.05) < 0.07


def test_a_gross_error_is_an_outlier():
    values = np.random.default_rng(0).normal(50, 1, (100, 20))
    values[:, 0] = 60
    found = pre.outliers(pre.Auto().fit(values.ravel(), by=np.repeat(np.arange(100), 20)))
    assert np.mean((found.p_value < 0.05) & (found.most_extreme % 20 == 0)) > 0.95


def test_the_bound_on_ppk_holds_under_heavy_tails():
    """The limit is 1.33 times as far from the median as the 0.135% point."""
    law = stats.t(5, 20)
    found = pre.capability(fits(law, 125, 800), upper=20 + 1.33 * (law.isf(0.00135) - 20))
    assert 0.93 < np.mean(found.ppk_low <= 1.33) < 0.98


def test_the_far_tails_of_measurements_have_no_atom():
    assert "at least" not in str(fits(stats.norm(500, 2), 12, 200))


def test_the_compact_knots_of_many_groups_give_the_same_answers(monkeypatch):
    def figures():
        fit = fits(stats.gamma(2), 14, 5)
        return np.array([fit.predict().ppf(0.999), fit.predict().var(), *fit.posterior("mean").interval()])

    expanded = figures()
    monkeypatch.setattr(sketched, "MOST_EXPANDED", 0)
    assert figures() == approx(expanded, rel=1e-12)


def test_lifetimes_that_fit_no_family_warn():
    """15% of units die young and the rest wear out, so 10.4% fail by 100, where the families say 6%."""
    rng = np.random.default_rng(0)
    young = rng.random(500) < 0.15
    lives, ages = np.where(young, 50 * rng.weibull(0.7, 500), 1000 * rng.weibull(4, 500)), rng.uniform(500, 1500, 500)
    times, failed = np.minimum(lives, ages), lives < ages
    fit = pre.Auto().fit(times, failed=failed)
    assert "DistributionFree" in fit.warnings["misfit"] and "may mislead about wear" in str(pre.life(fit))
    assert not pre.Auto().fit(times, failed=failed, by=young).warnings
    assert pre.DistributionFree().fit(times, failed=failed).predict().cdf(100) == approx(
        np.mean(lives < 100), abs=0.005
    )
