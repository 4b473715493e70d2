"""The search over a box, on functions whose extremes are known."""

from dataclasses import dataclass

import numpy as np
import pytest
from compare import close

from predecide.core.ranged import Axis, Ranged
from predecide.numerics.box import extremes, minimax

SQUARE = Ranged((Axis(0, 1), Axis(0, 1)), tuple)
A, B = np.random.default_rng(0).uniform(0.001, 0.999, (2, 150))
# Each is least at (A, B), or on the edge y = 1, where it is 1.
DIPS = {
    "bowl": lambda x, y: 1 + (x - A) ** 2 + 3 * (y - B) ** 2,
    "slanted valley": lambda x, y: 1 + 30 * (x - A - (y - B) / 2) ** 2 + (y - B) ** 2,
    "curved valley": lambda x, y: 1 + 20 * (x - A - (y - B) ** 2) ** 2 + (y - B) ** 2,
    "on an edge": lambda x, y: np.cosh(5 * (x - A * y)) + (1 - y),
    "far tail": lambda x, y: np.exp(200 * (x - A) ** 2 + 90 * (y - B) ** 2),
    "flat bottom": lambda x, y: 1 + (x - A) ** 4 + (y - B) ** 4,
    "lopsided kink": lambda x, y: 1 + np.maximum(x - A, 3 * (A - x)) + (y - B) ** 2,
    "kink on an edge": lambda x, y: 2 + np.abs(x - A) - y,
    "needle": lambda x, y: 2 - 1 / (1 + 1e5 * ((x - A) ** 2 + (y - B) ** 2)),
}


@pytest.mark.parametrize("name", DIPS)
def test_a_dip_is_found_wherever_it_lies(name):
    (least, _), (_, most) = extremes(SQUARE, lambda point: [DIPS[name](*point), -DIPS[name](*point)])
    assert least == close(np.ones(len(A)), 3e-8)
    assert most == close(-np.ones(len(A)), 3e-8)


def test_the_lower_of_several_dips_wins():
    def waves(point):
        return [np.cos(6 * np.pi * point[0]) + (point[0] - 5 / 6) ** 2 + (point[1] - 0.3) ** 2]

    assert extremes(SQUARE, waves)[0][0] == close(-1, 1e-9)


def test_smooth_figures_take_few_evaluations():
    sizes = []

    def counted(point):
        sizes.append(np.size(point[0]) if np.ndim(point[0]) == 0 else len(point[0]))
        return [DIPS["bowl"](*point)]

    extremes(SQUARE, counted)
    assert sum(sizes) < 150


def test_a_ripple_that_the_sparse_grid_steps_over_is_found():
    def rippled(point):
        return [point[0] + point[1] - 3 * np.sin(4 * np.pi * point[0]) ** 2]

    x = np.linspace(0, 1, 400_001)
    assert extremes(SQUARE, rippled)[0][0] == close(rippled((x, 0))[0].min(), 1e-8)


def test_a_ridge_between_declared_branches_is_followed():
    """The greatest squared distance to three points is least at the centre of the circle through them."""
    sizes = []

    def distances(point):
        sizes.append(len(np.atleast_1d(point[0])))
        return [(point[0] - A - np.cos(angle)) ** 2 + (point[1] - B - np.sin(angle)) ** 2 for angle in (0.3, 2, 4.5)]

    assert minimax(SQUARE, distances, lambda figures: [figures])[0] == close(np.ones(len(A)), 1e-8)
    assert sum(sizes) < 400


@dataclass
class Costly:
    x: np.ndarray
    error: float

    @property
    def draft(self):
        return Costly(self.x + self.error, 0)


@pytest.mark.parametrize("error", [1e-3, 0.4], ids=["close", "misleading"])
def test_a_draft_never_gives_the_answer(error):
    subject = Ranged((Axis(0, 1),), lambda point: Costly(point[0], error))
    [(least, most)] = extremes(subject, lambda costly: [1 + (costly.x - A) ** 2])
    assert least == close(np.ones(len(A)), 1e-8)
    assert most == close(1 + np.maximum(A, 1 - A) ** 2, 1e-12)


def test_a_curved_level_ridge_takes_few_evaluations():
    """The greater of p and 0.6 − p is 0.3 all over a surface."""
    sizes = []

    def branches(point):
        sizes.append(np.size(point[0]))
        w, x, y, z = point
        p = 1 / (1 + np.exp(3 * (w + x * x) / (1 + y) - 2 * np.sin(z + w * y)))
        return [p, 0.6 - p]

    assert minimax(Ranged((Axis(0, 1),) * 4, tuple), branches, lambda figures: [figures])[0] == close(0.3, 1e-7)
    assert sum(sizes) < 2000


def test_a_figure_that_rests_on_0_needs_no_finer_grid():
    sizes = []

    def limit(point):
        sizes.append(np.size(point[0]))
        return [np.maximum(sum(point) - 2.1, 0) ** 0.2]

    assert extremes(Ranged((Axis(0, 1),) * 4, tuple), limit)[0] == close((0, 1.9**0.2), 1e-12)
    assert sum(sizes) < 2000
