"""Shortcuts for large data give what the long way gives."""

import numpy as np
import pytest
from scipy import special, stats

import predecide as pre
from predecide.core.arrays import per_distinct
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.numerical.quantile_table import SCORES, weighted_quantiles
from predecide.inference.grid.condensing import condensed
from predecide.inference.leave_out import reweighted
from predecide.models.choosing import auto, left_out


def intervals(n):
    rng = np.random.default_rng(1)
    life = rng.weibull(2, n)
    return life * rng.uniform(0.7, 1, n), life * rng.uniform(1.0001, 1.3, n)


@pytest.mark.parametrize("law", [stats.gumbel_l(0, 0.5), stats.gumbel_l(0.1, 0.6), stats.norm(-0.3, 0.6)])
def test_a_few_intervals_have_the_likelihood_of_thousands(law):
    low, high = np.log(intervals(3000))
    rows = Distinct(low, high, np.ones(3000), np.zeros(3000, dtype=np.intp), np.array(3000.0))
    few = condensed(rows, np.array(0.0))
    assert len(few.low) < 500
    expected = np.log(law.cdf(high) - law.cdf(low)).sum()
    assert few.count @ np.log(law.cdf(few.high) - law.cdf(few.low)) == pytest.approx(expected, abs=2e-4)


def test_influence_by_reweighting_is_that_of_refitting(monkeypatch):
    life = np.random.default_rng(2).weibull(2, 60)
    fit = pre.Auto().fit(np.minimum(life, 1.2), censored=life > 1.2)
    refitted = pre.influence(fit).divergence
    monkeypatch.setattr(left_out, "MOST_FOLDS", 10)
    np.testing.assert_allclose(pre.influence(fit).divergence, refitted, rtol=0.1)


def test_lives_in_blocks_are_those_of_all_groups_at_once(monkeypatch):
    life, site = np.random.default_rng(3).weibull(2, (6, 14)), np.repeat(np.arange(6), 14)
    watched = np.array([9, 9, 1e-3, 1, 1.2, 0.9])[:, None]  # a block with no unit running, and a skipped group

    def answers():
        fit = pre.Auto().fit(np.minimum(life, watched).ravel(), censored=(life > watched).ravel(), by=site)
        found, policy = pre.life(fit, at=0.5, within=0.2), pre.replacement(fit, planned=1, failure=pre.between(8, 9))
        names = ("b_life", "b_life_low", "median", "shape", "share_high", "failures", "failures_high")
        return [*(getattr(found, name) for name in names), policy.cost_rate.high, *fit.weights.values()]

    together = answers()
    monkeypatch.setattr(auto, "LIVES_AT_ONCE", 2)
    np.testing.assert_allclose(answers(), together, rtol=1e-6)


def test_equal_weights_give_hazens_quantiles():
    values = np.random.default_rng(4).normal(size=(3, 500))
    expected = np.quantile(values, special.ndtr(SCORES), axis=1, method="hazen").T
    np.testing.assert_allclose(weighted_quantiles(values, np.ones(values.shape)), expected, rtol=1e-12)


def test_a_column_against_a_row_is_worked_out_once_for_each_value():
    column, row, sizes = np.array([[2.0], [3], [2], [2]]), np.array([[1.0, 2, 3]]), []

    def power(base, exponent):
        sizes.append(base.size)
        return base**exponent

    np.testing.assert_array_equal(per_distinct(power, column, row), column**row)
    assert sizes == [2]


@pytest.mark.parametrize(
    ("model", "law"),
    [
        (pre.Weibull(), stats.weibull_min(2)),
        (pre.Gamma(), stats.gamma(3)),
        (pre.NegativeBinomial(), stats.nbinom(2, 0.2)),
    ],
)
def test_a_group_among_hundreds_is_judged_as_it_is_alone(model, law, monkeypatch):
    monkeypatch.setattr(reweighted, "GROUPS_AT_ONCE", 16)
    values, site = law.rvs((210, 8), random_state=0), np.repeat(np.arange(210), 8)
    fit = model.fit(values.ravel(), by=site)
    with np.errstate(all="ignore"):
        found, alone = (each._left_out("select").log_density for each in (fit, fit[209]))

    assert found[-8:] == pytest.approx(alone, abs=1e-3)
    assert fit.predict().cdf(law.median())[0] == pytest.approx(fit[0].predict().cdf(law.median()), abs=2e-5)
