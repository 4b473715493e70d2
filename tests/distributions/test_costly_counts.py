"""Counts that are read from a table or stepped through, against SciPy and against identities."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import predecide as pre
from predecide.core.arrays import Array, floats
from predecide.distributions.families.discrete import NegativeBinomial
from predecide.distributions.numerical.tabulated_counts import CostlyCounts

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

COUNTS = [10, 12, 8, 15, 8, 8, 4, 6, 8, 11]


@dataclass(frozen=True, eq=False)
class Costly(CostlyCounts):
    size: Array
    odds: Array

    def rough_location_scale(self):
        return self.size * self.odds, np.sqrt(self.size * self.odds * (1 + self.odds))

    def tails_at(self, k):
        assert np.all((k % 1 == 0) | np.isnan(k))
        law = stats.nbinom(self.size, 1 / (1 + self.odds))
        return law.cdf(k), law.sf(k)

    def log_mass(self, k):
        raise AssertionError("The table needs only tails.")


def test_a_table_serves_counts_of_every_size_at_once_and_passes_a_skipped_group_through():
    size, odds = floats([0.4, 3, 50, 1e4, np.nan]), floats([0.1, 4, 300, 20, 1])
    law, witness = Costly(size, odds), stats.nbinom(size, 1 / (1 + odds))
    shares = np.linspace(0.0013, 0.9991, 23)[:, None]
    k = witness.ppf(shares)
    np.testing.assert_array_equal(law.ppf(shares), k)
    np.testing.assert_allclose(law.quick.sf(k), witness.sf(k), rtol=1e-8)
    np.testing.assert_allclose(np.exp(law.quick.logpdf(k)), witness.pmf(k), rtol=1e-6)
    np.testing.assert_allclose([law.mean(), law.var()], witness.stats("mv"), rtol=1e-8)


def test_the_order_statistics_of_overdispersed_counts_add_up_to_the_total():
    fit = pre.NegativeBinomial().fit(COUNTS)
    least, most = fit.predict_order(2, 1), fit.predict_order(2, 2)
    assert least.mean() + most.mean() == pytest.approx(2 * fit.predict().mean(), rel=1e-8)
    squares = [each.var() + each.mean() ** 2 for each in (least, most, fit.predict())]
    assert squares[0] + squares[1] == pytest.approx(2 * squares[2], rel=1e-7)


@pytest.mark.parametrize("model", ["NegativeBinomial", "BetaBinomial"])
def test_stepped_tails_are_those_of_scipy_averaged_over_the_nodes(model):
    fit = getattr(pre, model)().fit(COUNTS, **({"trials": [40] * 10} if model == "BetaBinomial" else {}))
    law, k = fit.predict_total(3 if model == "NegativeBinomial" else 40).laws.middle(), np.arange(0, 40, 3.0)
    weights, parts = law.components.weights, law.components.parts
    if model == "NegativeBinomial":
        witness = stats.nbinom(parts.size, 1 / (1 + parts.odds))
    else:
        witness = stats.betabinom(40, parts.a, parts.b)
    expected = (witness.pmf(np.arange(40)[:, None]) @ weights).cumsum()[k.astype(int)]
    np.testing.assert_allclose(law.cdf(k), expected, rtol=1e-6)  # SciPy loses digits at the least dispersions


@pytest.mark.parametrize("odds", [1e-18, 3e-15, 1e-11, 1e-6])
def test_a_negative_binomial_with_a_huge_size_keeps_the_digits_of_its_lower_tail(odds):
    k = np.arange(801)
    steps = np.log((1000 + odds * k[:-1]) / (1 + odds) / k[1:])
    expected = np.exp(-1000 / odds * np.log1p(odds) + np.append(0, steps.cumsum())).sum()
    assert NegativeBinomial(floats(1000 / odds), floats(odds)).cdf(800) == pytest.approx(expected, rel=1e-10, abs=0)


def test_a_steep_function_is_summed_past_the_end_of_the_table():
    class Summed(Costly):
        def log_mass(self, k):
            return stats.nbinom.logpmf(k, self.size, 1 / (1 + self.odds))

    expected = (1 - 0.5 * np.expm1(0.55)) ** -200  # the moment generating function
    assert Summed(floats(200), floats(0.5)).expect(lambda k: np.exp(0.55 * k)) == pytest.approx(expected, rel=1e-9)


def test_stepped_tails_survive_a_first_mass_that_underflows():
    successes = np.array([248, 247, 249, 250, 248, 246, 249, 248])
    hits, misses = (pre.BetaBinomial().fit(each, trials=[250] * 8) for each in (successes, 250 - successes))
    k = np.arange(238, 250)
    np.testing.assert_allclose(hits.predict_total(250).cdf(k), misses.predict_total(250).sf(249 - k), rtol=1e-6)
