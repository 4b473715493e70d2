"""What a prior expected of the data, against SciPy's joint densities."""

import math
from typing import Any

import numpy as np
import pytest
from scipy import integrate, stats

import predecide as pre
from predecide.core.arrays import ignore_float_errors
from predecide.inference.evidence import log_evidence, total_tails

VALUES = np.array([7.9, 7.5, 9.1, 6.5, 9.9])
SHARED = np.eye(5) + 1 / 4
CENSORED = pre.Exponential(pre.Prior.gamma(3, 20)).fit(VALUES, censored=[0, 1, 0, 0, 1])


@pytest.mark.parametrize(
    ("fit", "expected"),
    [
        (
            pre.Normal(pre.Prior(mean=7, n=4), sd=2).fit(VALUES),
            stats.multivariate_normal([7] * 5, 4 * SHARED).logpdf(VALUES),
        ),
        (
            pre.Normal(pre.Prior(mean=7, n=4, data_sd=2, data_df=6)).fit(VALUES),
            stats.multivariate_t([7] * 5, 4 * SHARED, df=6).logpdf(VALUES),
        ),
        (pre.Normal(pre.Prior(mean=7, n=math.inf), sd=2).fit(VALUES), stats.norm(7, 2).logpdf(VALUES).sum()),
        (pre.Exponential(pre.Prior(mean=7, n=math.inf)).fit(VALUES), stats.expon(0, 7).logpdf(VALUES).sum()),
        (
            CENSORED,
            np.log(integrate.quad(lambda r: r**3 * np.exp(-40.9 * r) * stats.gamma.pdf(r, 3, 0, 0.05), 0, 2)[0]),
        ),
        (pre.Poisson(pre.Prior.gamma(3, 2)).fit([1, 4]), stats.nbinom(3, 0.5).logpmf(5)),
        (pre.Binomial().fit([1, 4], trials=10), stats.betabinom(20, 0.5, 0.5).logpmf(5)),
        (pre.Poisson().fit([1, 4]), np.nan),
        (pre.Normal(pre.Prior(mean=7, n=4)).fit(VALUES), np.nan),
    ],
)
def test_evidence(fit: Any, expected: float) -> None:
    assert ignore_float_errors(log_evidence)(fit.model, fit._summary) == pytest.approx(expected, rel=1e-8, nan_ok=True)


@pytest.mark.parametrize(
    ("fit", "above", "below"),
    [
        (pre.Poisson(pre.Prior.gamma(3, 2)).fit([1, 4]), stats.nbinom(3, 0.5).sf(4), stats.nbinom(3, 0.5).cdf(5)),
        (pre.Binomial(pre.Prior.beta(1, 1)).fit([3], trials=20), 18 / 21, 4 / 21),
        (CENSORED, stats.nbinom(3, 20 / 60.9).cdf(3), stats.nbinom(3, 20 / 60.9).sf(2)),
        (pre.Normal().fit(VALUES), np.nan, np.nan),
    ],
)
def test_tails_of_the_total(fit: Any, above: float, below: float) -> None:
    np.testing.assert_allclose(ignore_float_errors(total_tails)(fit.model, fit._summary), [above, below], rtol=1e-10)
