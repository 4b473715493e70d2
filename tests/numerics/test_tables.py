"""Interpolated functions and tabulated densities against the formulas that they stand for."""

import numpy as np
import pytest
from compare import close
from scipy import special, stats

from predecide.core.arrays import floats
from predecide.numerics.density_grid import find_mode, locate, tabulate
from predecide.numerics.grid import Grid, Surface
from predecide.numerics.pieces import Curve

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SHAPES = floats([0.5, 4, 1e5])
POOR_GUESS = np.full(3, 30.0), np.full(3, 31.0)


def test_pieces_follow_each_entry_and_its_slope_and_inverse():
    rates, x = floats([0.1, 3, 200]), np.linspace(-2, 3, 101)[:, None]
    curve = Curve.of(lambda x: np.arcsinh(rates * x), [-2, 3], (3,), lambda value: 1e-11 + 0 * value)
    assert curve(x) == close(np.arcsinh(rates * x), abs=1e-9)
    assert curve.slope(x) == close(rates / np.hypot(1, rates * x), 1e-6)
    assert curve.inverse(np.arcsinh(rates * x)) == close(x + 0 * rates, abs=1e-8)
    assert curve(floats([1, 99]), np.array([2, 0])) == close(np.arcsinh([200, 0.3]))


def test_pieces_close_in_on_a_kink():
    x = np.linspace(0, 1, 1001)
    curve = Curve.of(lambda x: np.maximum(x, 5 * x - 1.1), [0, 1], (), lambda value: 1e-9 + 0 * value)
    assert curve(x) == close(np.maximum(x, 5 * x - 1.1), abs=1e-6)


def log_of_gamma(which, y):
    return SHAPES[which, None] * y - np.exp(y)


def test_a_density_is_tabulated_from_a_poor_guess():
    low, high, *_ = locate(log_of_gamma, *POOR_GUESS)
    table = tabulate(log_of_gamma, low, high, longest_step=np.inf)
    assert table.log_mass == close(special.gammaln(SHAPES), 1e-9)
    for each in (table, table.finer(2.5)):
        assert floats(each.mean_and_sd) == close(
            floats([special.digamma(SHAPES), special.polygamma(1, SHAPES) ** 0.5]), 1e-6
        )
    assert table.score(np.arange(3), np.log(stats.gamma(SHAPES).ppf(0.01))) == close([special.ndtri(0.01)] * 3, 1e-6)


def test_a_mode_is_found_from_a_poor_guess():
    mode, height = find_mode(log_of_gamma, *POOR_GUESS)
    assert mode == close(np.log(SHAPES), 1e-6)
    assert height == close(SHAPES * (np.log(SHAPES) - 1), 1e-9)


class Funnel(Surface):
    """The outer parameter is standard normal, and the inner one is normal about its square with the sd exp(outer)."""

    def outer_guess(self):
        return floats([-1]), floats([1])

    def inner_guess(self, which, outer):
        return outer - 1, outer + 1

    def slices(self, which, outer):
        def along(chosen, inner):
            own = outer[chosen, None]
            return stats.norm.logpdf(own) + stats.norm.logpdf(inner, own**2, np.exp(own))

        return along


def test_a_grid_follows_a_curved_funnel():
    grid = Grid.of(Funnel())
    assert grid.outer.log_mass == close([0], abs=1e-9)
    assert grid.weights @ grid.inner.nodes**2 == close(3 + np.exp(2), 1e-7)
    assert np.ravel(Funnel().peak()[:2]) == close([-1, 1], 1e-5)
