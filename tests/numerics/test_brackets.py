"""Roots and minima within brackets, against closed forms."""

import numpy as np
import pytest

from predecide.numerics.roots import minimum_between, root_between


def test_roots_keep_their_digits_and_take_few_steps():
    wanted, calls = np.array([1e-3, 0.3, 8, 999]), []

    def gap(x):
        calls.append(x)
        return np.expm1(x) - wanted

    found = root_between(gap, np.zeros(4), np.full(4, 10.0), tolerance=1e-300)
    assert found == pytest.approx(np.log1p(wanted), rel=1e-15, abs=0)
    assert len(calls) < 25


def test_a_root_at_an_end_at_a_jump_and_nowhere():
    def gap(x):
        return np.array([x[0], np.inf if x[1] > 0.3 else -np.inf, x[2] + 1, np.nan])

    np.testing.assert_allclose(root_between(gap, np.zeros(4), np.ones(4)), [0, 0.3, np.nan, np.nan], atol=2e-14)


def test_minima_that_are_smooth_kinked_or_not_bracketed():
    def cost(x):
        return np.array([np.exp(x[0]) - 2 * x[0], max(x[1] - 0.7, 5 * (0.7 - x[1])), x[2]])

    found = minimum_between(cost, np.zeros(3), np.ones(3), np.full(3, 3.0), tolerance=1e-10)
    np.testing.assert_allclose(found, [np.log(2), 0.7, 1], atol=3e-8)
