"""Laws with poles, extreme shapes or no closed form, against SciPy and mpmath."""

import mpmath
import numpy as np
import pytest
from scipy import stats

import predecide as pre
from predecide.core.arrays import floats, ignore_float_errors
from predecide.distributions.families.continuous import Beta, Gamma
from tests.support.compare import close


@pytest.mark.parametrize(("a", "b"), [(0.05, 3), (0.5, 0.5), (3, 1e9), (1e9, 1e9), (1e6, 0.5)])
def test_an_expectation_over_a_beta_law_keeps_its_digits(a, b):
    with mpmath.workdps(40):
        expected = float(mpmath.beta(a + mpmath.mpf(0.5), b) / mpmath.beta(a, b))
    assert ignore_float_errors(Beta(floats(a), floats(b)).expect)(np.sqrt) == close(expected, 1e-9)


@pytest.mark.parametrize("shape", [0.3, 2, 1e4])
@pytest.mark.parametrize("tail", [0.5, 1e-30])
def test_an_expectation_over_a_gamma_tail_keeps_its_digits(shape, tail):
    start = floats(stats.gamma.isf(tail, shape))
    found = ignore_float_errors(Gamma(floats(shape), floats(1)).expect)(lambda x: x, above=start)
    assert found == close(shape * stats.gamma.sf(start, shape + 1), 1e-9)


def test_the_shortest_interval_between_all_and_nothing_reaches_the_end():
    every, none = (pre.Binomial().from_summary(successes, 10) for successes in (10, 0))
    low, high = pre.difference(every, none).posterior("rate").hdi(0.95)
    rate = stats.beta(0.5, 10.5)
    assert high == 1
    assert rate.expect(lambda second: rate.cdf(1 - low - second), ub=1 - low) == close(0.95, 1e-7)


def test_the_order_statistic_of_one_value_has_the_moments_of_the_next_value():
    fit = pre.StudentT(df=4).fit([9.8, 10.1, 10.4, 9.6, 10.0, 10.3, 9.9, 10.2, 9.7, 11.5])
    assert fit.predict_order(1, 1).var() == close(fit.predict().var(), 1e-7)
