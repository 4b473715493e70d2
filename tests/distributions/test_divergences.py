"""Divergences against their closed forms."""

import numpy as np
import pytest
from scipy import stats

import predecide as pre
from predecide.core.arrays import floats, ignore_float_errors
from predecide.distributions.divergences import hellinger, kullback_leibler
from predecide.distributions.families import discrete
from predecide.distributions.families.continuous import Beta, Gamma, Normal
from tests.support.compare import close


@pytest.mark.parametrize(("shift", "sd"), [(0, 1), (1e-4, 1), (1, 2), (30, 1), (0, 1e-6), (0.7, 1e-4), (3, 1e6)])
def test_normal_laws(shift, sd):
    law, other = Normal(floats(shift), floats(sd)), Normal(floats(0), floats(1))
    log_overlap = np.log(2 * sd / (1 + sd**2)) / 2 - shift**2 / (4 + 4 * sd**2)
    assert ignore_float_errors(kullback_leibler)(law, other) == close((shift**2 + (sd**2 - 1)) / 2 - np.log(sd), 1e-7)
    assert ignore_float_errors(hellinger)(law, other) == close(np.sqrt(-np.expm1(log_overlap)), 1e-7)


def test_counts():
    means = floats([0.1, 4.01, 300])
    law, other = discrete.Poisson(means), discrete.Poisson(floats(4))
    assert ignore_float_errors(kullback_leibler)(law, other) == close(means * np.log(means / 4) + 4 - means, 1e-7)
    assert ignore_float_errors(hellinger)(law, other) == close(np.sqrt(-np.expm1(-((means**0.5 - 2) ** 2) / 2)), 1e-7)


def test_different_supports():
    uniform, exponential = Beta(floats(1), floats(1)), Gamma(floats(1), floats(1))
    assert ignore_float_errors(kullback_leibler)(uniform, exponential) == close(0.5, 1e-7)
    assert ignore_float_errors(kullback_leibler)(exponential, uniform) == np.inf
    assert ignore_float_errors(hellinger)(exponential, uniform) == close(np.sqrt(2 * np.exp(-0.5) - 1), 1e-7)


@ignore_float_errors
def test_a_log_t_is_a_finite_distance_from_a_lomax():
    cement = [790, 750, 910, 650, 990, 630, 1290, 820, 860, 710]
    logs = np.log(cement)
    log_t, lomax = stats.t(9, logs.mean(), logs.std(ddof=1) * 1.1**0.5), stats.lomax(10, scale=sum(cement))
    expected = log_t.expect(lambda y: log_t.logpdf(y) - y - lomax.logpdf(np.exp(y)), lb=-50, ub=60, points=[6, 7])
    laws = (model.fit(cement).predict().laws.middle() for model in (pre.LogNormal(), pre.Exponential()))
    assert kullback_leibler(*laws) == pytest.approx(expected, rel=1e-8)
