"""The short cuts by which regressions of counts are fitted and asked for limits."""

import numpy as np
import pytest
from scipy import stats

import predecide as pre
from predecide.inference.family import Observed


def test_the_likelihood_from_knots_differs_from_scipys_by_a_constant():
    counts = np.array([0.0, 1, 2, 7, 60, 200])
    log_rate, log_dispersion = np.linspace(0, 4, 40)[None, :, None], np.linspace(-8, 4, 40)[None, :, None]
    rows, copies = Observed(counts, counts, np.ones(6)).at((None, None)), np.arange(1.0, 7)
    size = np.exp(-log_dispersion)
    expected = stats.nbinom.logpmf(counts, size, size / (size + np.exp(log_rate))) @ copies

    found = pre.NegativeBinomial().kernel(rows, None).total([log_rate + 0 * counts, log_dispersion], copies[None, None])

    assert np.ptp(found - expected) < 1e-6


@pytest.mark.parametrize("family", [pre.NegativeBinomial(), pre.Auto()])
@pytest.mark.parametrize("p", [0.001, 0.3, 0.975, 0.9999])
def test_a_quantile_is_the_first_count_that_reaches_its_chance(family, p):
    rng = np.random.default_rng(0)
    x = rng.normal(size=20)
    fit = pre.Regression("y ~ x", family=family).fit({"x": x, "y": rng.poisson(rng.gamma(4, np.exp(x)))})
    law = fit.predict({"x": [-3, 0, 2, 3, 6, 10]})
    k = law.ppf(p)

    assert np.all((law.cdf(k - 1) < p) & (law.cdf(k) >= p))
