"""Perturbation, on the examples of Geisser's chapter 6."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from published import CEMENT, CLERK_1, HOURS, STILL_RUNNING
from scipy import stats

import predecide as pre
from predecide import losses

# Egg weights in grams (Table 6.2).
EGGS = [
    51.52, 49.73, 60.6, 50.12, 58.51, 59.25, 55.87, 58.74, 53, 54, 57.88, 59.83, 53.37, 65.07,
    50.11, 30.24, 56.06, 56.11, 56.88, 56.83, 51.55, 55.04, 50.43, 48.22, 52.61, 55.14, 54.84, 56.07,
    62.2, 60.58, 55.66, 54.9, 60.04, 56.23, 52.18, 55.06, 52.74, 59.59, 53.45, 54.57, 56.28, 46.06,
    59.2, 55.61, 53.04, 56.65, 57.89, 52.54, 58.28, 49.06,
]  # fmt: skip


def close(actual, expected, rel=1e-8):
    assert_allclose(np.asarray(actual, dtype=float), np.asarray(expected, dtype=float), rtol=rel, strict=True)


def test_a_guaranteed_life_hardly_moves_the_survival_chance():
    result = pre.perturb(pre.Exponential().fit(HOURS, censored=STILL_RUNNING), "origin", [0, 31], threshold=500)
    close(result.probability_above, [0.89052480234, 0.89011859151])
    close([d.median() for d in result.predictive], [3069.0938874, 2898.4665101])
    close(result.kl, [0, 0.009183483], rel=1e-5)  # printed as infinite
    close(result.hellinger, [0, 0.06404292], rel=1e-5)
    close(result.total_variation, [0, 0.02863384], rel=1e-5)  # twice this is printed as 0.01
    close(result.coverage, [0.95, 0.9581142], rel=1e-6)
    close(result.overlap, [1, 0.9343039], rel=1e-6)
    assert list(result.actions) == ["above", "above"] and result.stable
    assert result.curvature == np.inf


@pytest.mark.parametrize(
    ("row", "kl", "curvature"),
    [
        (15, [0.06229049, 0.2388159], 0.1058296),  # 30.24 g
        (41, [0.001119275, 0.00974451], 0.002601725),  # 46.06 g
        (25, [7.413015e-7, 7.069808e-6], 1.765117e-6),  # 55.14 g
    ],
)
def test_one_egg_with_another_variance(row, kl, curvature):
    result = pre.perturb(pre.Normal().fit(EGGS), "weight", [0.1, 4], row=row)  # Example 6.4
    close(result.kl, kl, rel=1e-5)
    close(result.curvature, curvature, rel=1e-3)


def test_a_rival_prior_is_reweighted_by_the_data():
    fit = pre.Normal(pre.Prior(mean=750, n=4), sd=150).fit(CEMENT)  # Example 6.1
    result = pre.perturb(fit, "prior", [0.2, 1], other=pre.Prior(mean=900, n=4), loss=losses.Quadratic())
    close(result.estimates, [824.98419521, 857.14285714], rel=1e-7)
    close(result.extra_loss, [114.4575, 1836.735], rel=1e-5)
    close(result.kl, [0.002424685, 0.03809524], rel=1e-5)
    close(result.curvature, 0.1401905, rel=1e-3)


@pytest.mark.parametrize(
    ("change", "value", "expected"),
    [
        ("student", 4, [0.07585232, 0.946261, 0.960265, 0.04129773]),
        ("student", 1, [0.1053576, 0.8567153, 0.3473417, 0.6766967]),
        ("power", 0.5, [0.08670588, 0.9450293, 0.9611707, 0.01890086]),
        ("power", 1, [0.08098367, 0.9343718, 0.9041181, 0.05161016]),
        ("contamination", 0.1, [0.06885331, 0.9528796, 0.9648312, 0.05277795]),
    ],
)
def test_heavier_tails(change, value, expected):
    result = pre.perturb(pre.Normal().fit(CEMENT), change, [value], threshold=1100)
    close([result.probability_above[0], result.coverage[0], result.overlap[0], result.kl[0]], expected, rel=1e-4)


def test_the_normal_is_the_student_standard():
    result = pre.perturb(pre.Normal().fit(CEMENT), "student", [np.inf])
    close([result.kl[0], result.coverage[0], result.overlap[0]], [0, 0.95, 1], rel=1e-6)
    close(result.curvature, 2.3087, rel=2e-3)
    assert result.actions is None and result.extra_loss is None


def test_a_weibull_shape_can_change_the_decision():
    fit = pre.Exponential().fit(CLERK_1)
    result = pre.perturb(fit, "weibull", [0.7, 1.5], threshold=1500, loss=losses.Constant(under=14))
    close(result.probability_above, [0.12368857481, 0.038056599326])
    assert list(result.actions) == ["above", "below"] and not result.stable
    close(result.extra_loss, [0, 0.4291510101], rel=1e-7)
    close(result.overlap, [0.6881507, 0.7959409], rel=1e-5)
    close(result.curvature, 1.635293, rel=1e-3)


def test_a_gamma_shape_moves_the_best_estimate():
    result = pre.perturb(pre.Exponential().fit(CLERK_1), "gamma", [2], loss=losses.Linear(under=9))
    close(result.predictive[0].sf(1500), 0.035138352133)
    close(result.estimates, [1115.1461367], rel=1e-7)
    close(result.extra_loss, [57.3888], rel=1e-5)
    close(result.curvature, 0.6451713, rel=1e-3)


def test_any_function_can_supply_the_alternatives():
    fit = pre.Normal(sd=2).fit([9, 10, 11, 10])  # the next value is N(10, 5)
    result = pre.perturb(fit, lambda shift: stats.norm(10 + shift, 5**0.5), [1, 3])
    close(result.kl, [0.1, 0.9], rel=1e-5)
    close(result.hellinger, np.sqrt(1 - np.exp([-1 / 40, -9 / 40])), rel=1e-5)
    assert result.curvature is None


def test_perturb_refuses_bad_requests():
    normal, lives = pre.Normal().fit(CEMENT), pre.Exponential().fit(HOURS, censored=STILL_RUNNING)
    for fit, change, value in (
        (normal, "weibull", 2),
        (normal, "student", 0),
        (normal, "contamination", 1.5),
        (normal, "weight", 0.5),  # no row
        (normal, "prior", 0.5),  # no other prior
        (normal, "wobble", 1),
        (lives, "origin", 32),  # after the first failure
    ):
        with pytest.raises(pre.InputError):
            pre.perturb(fit, change, [value])
