"""The step for the greatest of several parabolas."""

import numpy as np
from compare import close

from predecide.numerics.minimax import minimax_step, parabolas


def test_a_level_ridge_is_reached_though_any_point_of_it_would_do():
    """Two planes that meet in a level valley leave the equations all but singular along it."""
    rng, starts = np.random.default_rng(0), 2000
    across, steep = rng.normal(size=(4, starts)), 10 ** rng.uniform(0, 4, starts)
    height = 0.1 * np.abs(across).max(axis=0)
    value, slope = np.stack([height, -steep * height]), np.stack([across, -steep * across])
    bend, wall = np.zeros((2, 4, 4, starts)), np.ones((4, starts))
    move = minimax_step(value, slope, bend, -wall, wall)
    assert parabolas(value, slope, bend, move).max(axis=0) / steep == close(np.zeros(starts), abs=1e-6)
