"""Areas that conflict with the rest, against their own data alone, the fit without them, and simulation."""

import numpy as np
import pytest
from scipy import stats

import predecide as pre
from predecide import losses

ALIKE = [0.1, 0.14, 0.06, 0.1, 0.12, 0.1, 0.13, 0.07, 0.1, 0.1, 0.11] * 3
ERRORS, SIZES = {"se": [0.02] * 33 + [0.08]}, {"n": [200] * 33 + [40]}


@pytest.mark.parametrize(
    ("errors", "alone"), [(ERRORS, stats.norm(0.5, 0.08)), (SIZES, stats.beta(20.5, 20.5))], ids=["se", "n"]
)
def test_a_stray_keeps_most_of_its_own_estimate(errors, alone):
    """Normal effects alone give it 0.11 with `se`, and 0.22 with `n`."""
    areas = pre.small_areas([*ALIKE, 0.5], **errors)
    assert areas.estimate[-1] == pytest.approx(0.5, abs=0.04)
    assert [end[-1] for end in areas.posterior().interval(0.9)] == pytest.approx(alone.interval(0.9), abs=0.04)
    assert areas.sheet(0.25).probability_above[-1] > 0.98
    assert areas.decide(0.25, losses.Linear()).action.tolist() == ["below"] * 33 + ["above"]
    assert areas.shrinkage[-1] < 0.1
    assert "strays" not in areas.basis.warnings
    assert areas.basis.facts()["Strays"].startswith('"33":')


@pytest.mark.parametrize(("far", "se"), [(0.6, 0.08), (0.6, 0.02), (0.6, 0), (-1e6, 0.02)])
def test_a_stray_leaves_the_others_as_they_are_without_it(far, se):
    without, areas = pre.small_areas(ALIKE, se=0.02), pre.small_areas([*ALIKE, far], se=[0.02] * 33 + [se])
    assert areas.estimate[:-1] == pytest.approx(without.estimate, abs=0.002)
    assert areas.between_variance**0.5 == pytest.approx(without.between_variance**0.5, rel=0.06)


def test_a_common_event_among_areas_where_it_is_rare():
    areas = pre.small_areas([*np.divide(ALIKE, 1000), 0.5], n=[200_000] * 33 + [40])
    assert areas.estimate[-1] == pytest.approx(0.5, abs=0.02)
    assert areas.estimate[:-1].mean() == pytest.approx(np.mean(ALIKE) / 1000, rel=0.02)


def test_an_area_that_chance_explains_is_pooled_as_normal():
    direct = [*ALIKE, 0.3]
    areas, normal = pre.small_areas(direct, **ERRORS), pre.Normal().from_estimate(direct, ERRORS["se"], pool=True)
    assert areas.estimate == pytest.approx(normal.posterior("mean").mean(), abs=2e-4)
    assert "Strays" not in areas.basis.facts()


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_stray_does_not_drag_its_small_region(size):
    areas = pre.small_areas([*ALIKE, 0.6], categorical={"region": np.arange(34) >= 34 - size}, **ERRORS)
    assert areas.estimate[-3:] == pytest.approx([0.1, 0.11, 0.6], abs=0.03)


@pytest.mark.parametrize(("errors", "far"), [(ERRORS, 0.4), (SIZES, 0.33)], ids=["se", "n"])
def test_the_posterior_has_the_estimates_that_meet_a_total(errors, far):
    errors = {name: [*values, None] for name, values in errors.items()}
    areas = pre.small_areas([*ALIKE, far, None], population=1, total=4.5, **errors)
    assert 0.05 < areas.basis.found.stray_chance[-2] < 0.95
    assert areas.posterior().mean() == pytest.approx(areas.estimate, rel=2e-3)
    assert areas.estimate.sum() == pytest.approx(4.5)


def test_simulated_surveys_are_each_fitted_as_one_is():
    method = pre.small_areas([*ALIKE, 0.5], **ERRORS).basis.method
    surveys = np.array([[*ALIKE, last] for last in (0.1, 0.4, 0.9)])
    together = method.fit(surveys, np.tile(ERRORS["se"], (3, 1))).estimate
    assert together == pytest.approx(np.array([pre.small_areas(y, **ERRORS).estimate for y in surveys]), abs=0.003)


def test_coverage_when_one_area_in_twenty_is_from_a_wide_law():
    """Normal effects alone cover half of the far areas, and put the sd between areas above 2."""
    rng = np.random.default_rng(0)
    truth, se = rng.normal(size=4000) * np.where(rng.random(4000) < 0.05, 10, 1), rng.uniform(0.5, 3, 4000)
    areas = pre.small_areas(rng.normal(truth, se), se=se)
    low, high = areas.posterior().interval(0.95)
    covered, is_far = (low < truth) & (truth < high), np.abs(truth) > 8
    assert covered.mean() == pytest.approx(0.95, abs=0.015)
    assert covered[is_far].mean() > 0.85
    assert areas.between_variance**0.5 == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("method", ["fay-herriot", "composite"])
def test_the_other_methods_name_a_stray_that_they_pull_in(method):
    assert '"33"' in pre.small_areas([*ALIKE, 0.5], method=method, **ERRORS).basis.warnings["strays"]
    assert "strays" not in pre.small_areas([*ALIKE, 0.25], method=method, **ERRORS).basis.warnings
