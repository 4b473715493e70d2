"""Searches for roots, thresholds and peaks whose places are known."""

import numpy as np
import pytest
from compare import close
from scipy import special

from predecide.core.arrays import floats
from predecide.numerics import roots
from predecide.numerics.peaks import highest_peak, nodes_from_zero

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TARGETS = floats([1e-3, 0.5, np.nan, 7, 2e4])
START = np.ones(len(TARGETS))
SOLVERS = {
    "bracketed": lambda gap: roots.root_between(gap, 0 * START, 20 * START),
    "unbounded": lambda gap: roots.solve_rising(gap, START, 1),
    "secant": lambda gap: roots.secant(lambda x: np.arcsinh(gap(x) / TARGETS), START, 1, 0, 20, within=1e-10),
    "newton": lambda gap: roots.newton(lambda x: (gap(x), (1 + x) * np.exp(x)), START, 0, 20, within=1e-10),
}


@pytest.mark.parametrize("name", SOLVERS)
def test_every_solver_finds_lamberts_function_and_passes_nan(name):
    found = SOLVERS[name](lambda x: x * np.exp(np.minimum(x, 700)) - TARGETS)
    np.testing.assert_allclose(found, special.lambertw(TARGETS).real, rtol=1e-9)


def test_roots_keep_their_digits_at_any_magnitude():
    places = floats([1e-300, 1e-5, 1e300])
    assert roots.solve_rising(lambda x: np.log(x) - np.log(places), 1.0, 1.0, 0) == close(places, 1e-10)


def test_a_root_beyond_the_ends():
    def gap(x):
        return x - floats([-5, 5])

    assert roots.solve_rising(gap, 0.0, 1.0, -1, 1).tolist() == [-np.inf, np.inf]
    assert roots.secant(gap, np.zeros(2), 1, -1, 1, within=1e-9) == close([-1, 1])
    assert np.isnan(roots.root_between(gap, -np.ones(2), np.ones(2))).all()


def test_the_secant_method_bisects_at_a_cliff():
    found = roots.secant(lambda x: np.where(x > 0.3, np.inf, -1.0), floats([0]), 1, -9, 9, within=1e-6)
    assert found == close([0.3], 1e-7)


def test_thresholds_are_exact():
    wanted = floats([0, 17, 2**52 + 1, 1e18])
    assert roots.first_whole(lambda k: k >= wanted, floats(40), 0, 2.0**53).tolist() == [*wanted[:3], 2**53]
    jumps = floats([-1e-310, 0, 0.1, 1e300])
    assert roots.first_float(lambda x: x >= jumps, np.full(4, -np.inf), floats(np.inf)).tolist() == jumps.tolist()


def test_many_lists_are_searched_at_once():
    rising = np.sort(np.random.default_rng(0).normal(size=(37, 50)), axis=0)
    found = roots.last_index(lambda place: rising[place, np.arange(50)] <= 0.3, 0, 36)
    assert found.tolist() == [np.searchsorted(column, 0.3, "right") - 1 for column in rising.T]


def test_a_scan_brackets_a_minimum():
    def cost(x):
        return np.exp(x) - floats([2, 30]) * x

    bracket = roots.least_node(cost, np.linspace(-5, 5, 11)[:, None])
    assert roots.minimum_between(cost, *bracket, tolerance=1e-9) == close(np.log([2, 30]), 1e-7)


def test_the_highest_of_several_peaks_wins_and_an_end_is_exact():
    tilt = floats([0.1, -0.1, -2])
    nodes = nodes_from_zero(np.full(3, 4.0), 9.0)
    found = highest_peak(lambda x: np.sin(x) + tilt * x, lambda x: np.cos(x) + tilt, np.linspace(0, nodes[-1], 20))
    assert found == close([2 * np.pi + np.arccos(-0.1), np.arccos(0.1), 0], 1e-12)
