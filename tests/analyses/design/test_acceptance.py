"""Sampling plans, against trying every n and c with SciPy's laws."""

import numpy as np
import pytest
from compare import close
from scipy import stats

import predecide as pre


def test_the_least_plan():
    """By trying every n and c."""
    plan = pre.acceptance_plan(good=0.05, bad=0.15, consumer_risk=0.075)
    assert (plan.n, plan.c) == (80, 7)
    assert [plan.operating(0.05), plan.operating(0.15)] == close(stats.binom.cdf(plan.c, plan.n, [0.05, 0.15]))


def test_a_small_lot_needs_a_smaller_sample():
    """By trying every n and c, for lots with 3 and 15 defectives (2.64 and 14.52, rounded)."""
    plan = pre.acceptance_plan(good=0.012, bad=0.066, lot_size=220)
    assert (plan.n, plan.c) == (69, 2)
    assert plan.operating(0.04) == close(stats.hypergeom.cdf(plan.c, 220, 9, plan.n))


@pytest.mark.parametrize("lot", [None, 12, 300])
@pytest.mark.parametrize(("good", "bad"), [(0, 0.07), (0.1, 0.19), (0.6, 1), (0.3, 0.45)])
def test_against_every_plan(good, bad, lot):
    n, c = np.arange(1, (lot or 200) + 1)[:, None], np.arange(70)
    passing, failing = (
        stats.hypergeom.cdf(c, lot, round(p * lot), n) if lot else stats.binom.cdf(c, n, p) for p in (good, bad)
    )
    row, column = np.argwhere((passing >= 0.95) & (failing <= 0.1))[0]
    plan = pre.acceptance_plan(good=good, bad=bad, lot_size=lot)
    assert (plan.n, plan.c) == (row + 1, column)
    assert plan.consumer_risk == pytest.approx(failing[row, column], abs=1e-12)
    assert "nan" not in str(plan)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"good": 0.2}, "less than bad"),
        ({"bad": 6}, "write 0.06"),
        ({"lot_size": 5}, "both 0"),
        ({"good": 0.05999}, "2,000"),
    ],
)
def test_refusals(options, named):
    with pytest.raises(pre.InputError, match=named):
        pre.acceptance_plan(**{"good": 0.01, "bad": 0.06} | options)
