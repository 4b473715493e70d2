"""Special functions against mpmath, at the shapes and in the tails where plain formulas lose their digits."""

import mpmath as mp
import numpy as np
import pytest
from compare import close

from predecide.core.arrays import floats
from predecide.numerics import digamma, special


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(60), np.errstate(all="ignore"):
        yield


FORMULAS = {
    special.log_normal_cdf: (lambda z: mp.log(mp.ncdf(z)), [(0.5,), (-3,), (-29.9,), (-38,), (-1e4,)]),
    special.deviance: (lambda x, m: x * mp.log(x / m) + m - x, [(3, 5), (1e9, 1e9 + 7), (2, 1e-200), (10, 12.9)]),
    special.stirling_error: (
        lambda a: mp.loggamma(a + 1) - (a + 0.5) * mp.log(a) + a - mp.log(2 * mp.pi) / 2,
        [(0.01,), (3,), (15.1,), (1e9,)],
    ),
    special.log_gamma_kernel: (
        lambda a, x: a * mp.log(x) - x - mp.loggamma(a),
        [(0.1, 4), (1e9, 1e9 + 5e4), (30, 1e-9)],
    ),
    special.log_beta_kernel: (
        lambda a, b, x, y: a * mp.log(x) + b * mp.log(y) - mp.log(mp.beta(a, b)),
        [(0.5, 0.5, 0.25, 0.75), (1e9, 3e9, 0.25, 0.75), (2, 40, 2.0**-40, 1 - 2.0**-40)],
    ),
    special.log_rising: (lambda a, k: mp.loggamma(a + k) - mp.loggamma(a), [(0.2, 3), (1e12, 0.5), (7, -2.5)]),
    special.exp_remainder: (lambda x: mp.exp(x) - 1 - x, [(1e-9,), (-0.0099,), (0.011,), (-30,)]),
    digamma.digamma_error: (lambda x: mp.digamma(x) - mp.log(x), [(0.1,), (29,), (31,), (1e10,)]),
    digamma.rising_shortfall: (
        lambda a, n: mp.fsum(i / (a + i) for i in range(int(n))),
        [(0.3, 6), (40, 2), (1e11, 25)],
    ),
    special.t_above: (
        lambda df, t: mp.betainc(df / 2, 0.5, 0, df / (df + t * t), regularized=True) / 2,
        [(3, 2), (0.7, 1e200), (300, 20)],
    ),
}


@pytest.mark.parametrize("function", FORMULAS, ids=lambda function: function.__name__)
def test_a_function_matches_its_definition(function):
    definition, points = FORMULAS[function]
    rounding = 1e-16 if function is digamma.rising_shortfall else 0  # a sum of terms of order 1 takes it up
    expected = [float(definition(*map(mp.mpf, at))) for at in points]
    assert function(*floats(points).T) == close(expected, 1e-11, abs=rounding)


@pytest.mark.parametrize("df", [1, 2, 2.7, 6, 9, 20, 57.3, 100])
def test_the_series_for_many_values_of_t(df):
    t, definition = np.r_[0, np.geomspace(1e-4, 1e3 ** (100 / df) ** 0.5, 2000)], FORMULAS[special.t_above][0]
    assert special.t_above(floats(df), t)[::50] == close([float(definition(df, mp.mpf(x))) for x in t[::50]], 1e-12)


@pytest.mark.parametrize(("a", "b", "x"), [(2, 3, 0.3), (0.1, 50, 0.9), (400, 30, 0.18), (5, 0.5, 1 - 2.0**-50)])
def test_both_tails_of_a_beta_keep_their_digits(a, b, x):
    expected = [mp.betainc(a, b, 0, x, regularized=True), mp.betainc(b, a, 0, 1 - mp.mpf(x), regularized=True)]
    assert floats(special.beta_tails(*floats([a, b, x, 1 - x]))) == close(floats(expected), 1e-11)


@pytest.mark.parametrize(("a", "x"), [(0.5, 1e-30), (4, 300), (1e6, 1e6 - 6000), (1e8, 1e8 - 5e4)])
def test_both_tails_of_a_gamma_keep_their_digits(a, x):
    below = mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)
    above = 1 - below if x < a else mp.gammainc(a, x, regularized=True)
    assert floats(special.gamma_tails(floats(a), floats(x))) == close(floats([below, above]), 1e-9)


def test_a_far_tail_survives_as_a_score_and_as_a_mass():
    near, far = (floats([mp.ncdf(z), mp.ncdf(-z)]) for z in (30, 30.1))
    assert special.normal_score(*near) == close(30, 1e-14)
    assert special.mass_between(near, far) == close(float(mp.ncdf(-30) - mp.ncdf(-30.1)), 1e-13)


@pytest.mark.parametrize("x", [-700, -40, -1, 0, 1e-9, 40, 800])
def test_softplus_keeps_its_digits_on_both_sides(x):
    assert special.softplus(x) == close(float(mp.log1p(mp.exp(x))), 1e-14)
