"""A distribution combined with numbers, and its highest-density region. Expected values are from SciPy."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import predecide as pre
from predecide import losses


def close(expected, rel=1e-6, abs=1e-9):
    return pytest.approx(expected, rel=rel, abs=abs)


def test_arithmetic_gives_a_distribution():
    """A gamma and a negative binomial, by SciPy. A negative factor swaps the tails, and counts keep their steps."""
    fit, rate, count = pre.Poisson().from_summary(12, 4), stats.gamma(12.5, scale=1 / 4), stats.nbinom(12.5, 0.8)
    profit = (fit.posterior("rate") * -30 + 200) / 2 - 10
    assert [profit.mean(), profit.std()] == close([90 - 15 * rate.mean(), 15 * rate.std()])
    assert [profit.ppf(0.1), profit.cdf(30), profit.pdf(30)] == close(
        [90 - 15 * rate.isf(0.1), rate.sf(4), rate.pdf(4) / 15]
    )
    assert pre.estimate(profit, losses.Linear(under=3)).value == close(90 - 15 * rate.ppf(0.25))
    left = fit.predict() * -2.5 + 10
    assert [left.probability(at_least=0), left.probability(above=0)] == close([count.cdf(4), count.cdf(3)])


def test_a_scaled_count_keeps_its_atoms_and_quantiles():
    count, exact = pre.Poisson().from_summary(12, 4).predict(), stats.nbinom(12.5, 0.8)
    tenths, left = count * 0.1, 7 - count
    assert [tenths.pdf(0.3), tenths.pdf(0.35), tenths.cdf(0.3), tenths.probability(below=0.3)] == close(
        [exact.pmf(3), 0, exact.cdf(3), exact.cdf(2)]
    )
    assert [left.ppf(0.1), left.pdf(4)] == close([7 - exact.ppf(0.9), exact.pmf(3)])
    assert left.partial_moment(1, below=2) == close(exact.expect(lambda k: np.maximum(k - 5, 0)))
    custom = losses.Custom(lambda guess, truth: np.abs(guess - truth) + 1.0)
    assert pre.decide(left, 2, custom).expected_loss["above"] == close(exact.expect(lambda k: (k - 4) * (k >= 5)))
    assert (-pre.Mixture([stats.bernoulli(0.5)], [1])).median() == -1


def test_arithmetic_keeps_groups_ranges_and_the_prior():
    fit = pre.Poisson(pre.Prior(mean=pre.between(2, 4), n=2)).from_summary([12, 30], 4, by=["a", "b"])
    cost = (100 - pd.Series({"b": 2, "a": 5}) * fit.posterior("rate")).mean()
    assert [cost.low, cost.high] == [
        close([100 - 5 * 20 / 6, 100 - 2 * 38 / 6]),
        close([100 - 5 * 16 / 6, 100 - 2 * 34 / 6]),
    ]
    doubled = pickle.loads(pickle.dumps(fit["a"].posterior("rate") * 2))
    # Under equal linear costs the actions tie where the posterior mean, (2 m + 12) / 6, is at the threshold.
    assert pre.decide(doubled, 6, losses.Linear()).equilibrium("mean") == close(3)


@pytest.mark.parametrize(("other", "message"), [(0, "divided by 0"), (math.nan, "finite"), (None, "vary together")])
def test_arithmetic_that_has_no_answer(other, message):
    rate = pre.Poisson().from_summary(12, 4).posterior("rate")
    with pytest.raises(pre.InputError, match=message):
        rate / (rate if other is None else other)


def test_a_highest_density_region_in_pieces():
    """By solving for the height at which the pieces hold 90%."""
    humps = pre.Mixture([stats.norm(0, 1), stats.norm(8, 2)], [0.6, 0.4])
    pieces = np.array([[-1.9925, 2.0063], [5.3369, 10.663]])
    assert np.array(humps.hdr(0.9)) == close(pieces, abs=2e-3)
    assert np.array(pre.Draws(humps.rvs(20_000, rng=1)).hdr(0.9)) == close(pieces, abs=0.2)
    assert np.array(pre.Normal(sd=1).fit([1.0, 3.0]).predict().hdr(0.9)) == close(
        np.array([stats.norm(2, math.sqrt(1.5)).interval(0.9)])
    )


def test_regions_with_poles_gaps_flat_tops_and_counts():
    def region(*parts):
        return np.array(pre.Mixture(parts, [1 / len(parts)] * len(parts)).hdr(0.8))

    end = stats.beta.ppf(0.4, 0.5, 0.5)
    assert region(stats.beta(0.5, 0.5)) == close(np.array([[0, end], [1 - end, 1]]), abs=1e-4)
    assert region(stats.norm(0), stats.norm(1e4)) == close(np.array([[0], [1e4]]) + stats.norm.interval(0.8), abs=1e-3)
    assert np.diff(region(stats.uniform(2, 5))) == close(np.array([[4]]), abs=1e-3)
    masses = (stats.poisson.pmf(range(60), 2) + stats.poisson.pmf(range(60), 25)) / 2
    order = np.argsort(-masses)
    wanted = sorted(order[: np.searchsorted(np.cumsum(masses[order]), 0.8) + 1])
    assert [k for low, high in region(stats.poisson(2), stats.poisson(25)) for k in np.arange(low, high + 1)] == wanted
