"""Transformed t laws and their whole parts, against SciPy's t and plain sums."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

from predecide.core.arrays import floats
from predecide.distributions.families.box_cox import BoxCox
from predecide.distributions.families.continuous import Gamma, StudentT
from predecide.distributions.floored import Floored
from predecide.distributions.law import Cut

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SCALES = {0: (np.log, 2.0, 0.7), 0.5: (np.sqrt, 3.0, 1.0), 1: (np.positive, 9.0, 5.0)}


def box_cox(power, floor=1.0):
    _, centre, scale = SCALES[power]
    return BoxCox(StudentT(*map(floats, (6, centre, scale))), *map(floats, (power, floor, 40)))


@pytest.mark.parametrize("power", SCALES)
def test_between_the_floor_and_the_ceiling_it_is_t_on_its_scale(power):
    transform, centre, scale = SCALES[power]
    values = floats([1, 4, 12, 40])
    assert box_cox(power).cdf(values) == approx(stats.t.cdf(transform(values), 6, centre, scale))


@pytest.mark.parametrize("power", SCALES)
def test_beyond_them_it_is_still_a_law_with_a_mean(power):
    law, values = box_cox(power), floats([1e-3, 0.5, 7, 41, 500])
    assert law.quantile(*law.tails(values)) == approx(values)
    assert np.exp(law.logpdf(values)) == approx((law.sf(values) - law.sf(values * (1 + 1e-5))) / (values * 1e-5), 1e-3)
    assert law.cdf(floats([-np.inf, -1, 0, np.inf])).tolist() == [0, 0, 0, 1]
    by_parts = sum(integrate.quad(lambda y: law.sf(y), *ends)[0] for ends in ((0, 1), (1, 40), (40, np.inf)))
    assert law.mean() == approx(by_parts, rel=1e-5)


def test_a_floor_of_zero_gives_zero_a_chance():
    assert box_cox(1, floor=0).cdf(floats([-1e-9, 0])) == approx([0, stats.t.cdf(0, 6, 9, 5)])


@pytest.mark.parametrize(("shape", "scale"), [(3, 0.5), (9, 3), (40, 500)], ids=["narrow", "middling", "wide"])
def test_the_whole_part_matches_sums_over_its_values(shape, scale):
    law, reference = Floored(Gamma(floats(shape), floats(1 / scale))), stats.gamma(shape, scale=scale)
    values = np.arange(reference.isf(1e-14))
    masses, at = reference.sf(values) - reference.sf(values + 1), reference.ppf(0.8)
    assert np.exp(law.logpdf(values[:50])) == approx(masses[:50], abs=1e-12)
    assert law.ppf(0.8) == values[np.searchsorted(masses.cumsum(), 0.8)]
    for order in (1, 2):
        expected = [masses @ np.maximum(sign * (values - at), 0) ** order for sign in (-1, 1)]
        assert Cut(law, floats(at)).moments(order) == approx(expected, rel=2e-3)
    assert law.expect(np.sqrt, above=floats(1)) == approx(masses[2:] @ np.sqrt(values[2:]), rel=2e-3)
