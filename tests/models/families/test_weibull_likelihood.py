"""The chance of an interval, against mpmath."""

import mpmath as mp
import numpy as np
import pytest
from compare import close

import predecide as pre
from predecide.core.arrays import floats, ignore_float_errors
from predecide.models.families.weibull_likelihood import WeibullLikelihood

RANGES = {
    "body": (-0.5, 0.3),
    "sliver": (0.1, 0.1 + 1e-12),
    "far below": (-900, -899),
    "far above": (3, 3.1),
    "open below": (-np.inf, -2),
    "open above": (1, np.inf),
}


@pytest.mark.parametrize("name", RANGES)
def test_an_interval_keeps_its_digits(name):
    likelihood = WeibullLikelihood(pre.Weibull().fit([1, 2, 4]).sample.summary, None)
    with mp.workdps(1000):
        low, high = (mp.exp(-mp.exp(2 * mp.mpf(end))) for end in RANGES[name])
        expected = float(mp.log(low - high))
    found = ignore_float_errors(likelihood.log_between)(np.log(0.5), *map(floats, RANGES[name]))
    assert found == close(expected, 1e-12)
