"""Integrals, sums and fixed rules against closed forms."""

import numpy as np
import pytest
from compare import close
from scipy import special

from predecide import InputError
from predecide.core.arrays import floats
from predecide.numerics.ladder import climbed, log_gamma_rule, normal_rule
from predecide.numerics.legendre import gauss_rule, lobatto_rule
from predecide.numerics.low_discrepancy import unit_points
from predecide.numerics.panels import integrate_each
from predecide.numerics.quadrature import integrate, peak_edges, sum_smooth, sum_terms

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

C = np.random.default_rng(0).uniform(0.001, 0.999, 60)
ON_UNIT_INTERVAL = {
    "smooth": (lambda x, c: np.exp(9 * c * x), np.expm1(9 * C) / (9 * C)),
    "kink": (lambda x, c: np.abs(x - c), (C**2 + (1 - C) ** 2) / 2),
    "jump": (lambda x, c: 1.0 * (x > c), 1 - C),
    "root": (lambda x, c: x**c, 1 / (1 + C)),
    "spike": (lambda x, c: 1 / (1e-6 + (x - c) ** 2), 1e3 * (np.arctan(1e3 * C) + np.arctan(1e3 * (1 - C)))),
}


@pytest.mark.parametrize("name", ON_UNIT_INTERVAL)
def test_each_entry_finds_its_own_hard_place(name):
    function, expected = ON_UNIT_INTERVAL[name]
    assert integrate(lambda x: function(x, C), [0, 1], C.shape) == close(expected, 1e-7)


@pytest.mark.parametrize("name", ON_UNIT_INTERVAL)
def test_rows_with_panels_of_their_own(name):
    function, expected = ON_UNIT_INTERVAL[name]
    edges = np.tile([0.0, 0.5, 0.5, 1.0], (len(C), 1))
    found = integrate_each(lambda row, x: function(x, C[row])[:, None] * [1, 3], edges, within=1e-10, least=0)
    assert found == close(expected[:, None] * [1, 3], 1e-6)


def test_a_skipped_entry_harms_no_other():
    sd = floats([1e-8, np.nan, 1e8])
    found = integrate(lambda x: np.exp(-((x / sd) ** 2) / 2), peak_edges(0.0, sd))
    np.testing.assert_allclose(found, sd * np.sqrt(2 * np.pi), rtol=1e-12)


def test_an_integrand_that_never_settles_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="did not settle"):
        integrate(lambda x: rng.normal(size=x.shape), [0, 1])


def test_short_and_endless_sums():
    assert sum_terms(np.square, floats([1, 4, 3]), floats([100, 5, 2])).tolist() == [338_350, 41, 0]
    last = floats([40, 600, 1e12])
    assert sum_smooth(lambda k: 1 / k, floats(1), last, [], (3,)) == close(
        special.digamma(last + 1) + np.euler_gamma, 1e-11
    )


def test_fixed_rules_give_known_moments():
    nodes, weights = normal_rule(20)
    assert np.sum(weights * np.exp(nodes)) == close(np.exp(0.5), 1e-13)
    shape = floats([2, 30, 1e9])
    logs, weights = log_gamma_rule(shape, 64)
    assert np.sum(weights * np.exp(2 * logs), axis=0) == close(1 + 1 / shape, 1e-10)


@pytest.mark.parametrize("rule", [gauss_rule(16), lobatto_rule(16)], ids=["gauss", "lobatto"])
def test_a_legendre_rule_integrates_and_differentiates(rule):
    values = np.exp(rule.nodes)
    assert rule.running @ values == close(values - 1, abs=1e-14)
    assert rule.slopes @ values == close(values, 1e-11)
    nodes, weights = rule.composite(floats([0, 1, 4]))
    assert np.sum(weights * np.exp(nodes)) == close(np.expm1(4), 1e-13)


def test_a_rule_is_believed_only_where_the_next_agrees():
    def estimate(slope, order, _):
        nodes, weights = normal_rule(order)
        return (weights * special.ndtr(slope * (nodes + 0.5))).sum(axis=0)

    slopes = floats([0.1, 0.8, 500, 0.1])
    found = climbed(slopes, estimate, (10, 20, 40), suits=np.arange(4) < 3, otherwise=lambda left: -left)
    assert found == close([*special.ndtr(0.5 * slopes[:2] / np.hypot(1, slopes[:2])), -500, -0.1], 1e-10)


def test_even_points_beat_random_ones():
    points = unit_points(2**14, 5)
    assert np.all((points > 0) & (points < 1))
    assert points.prod(axis=0).mean() == close(2.0**-5, 3e-3)  # random points have a standard error of 1.4%
