"""Groups that are worked out in blocks get what each has alone."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import predecide as pre
from predecide.models import one_sample

RNG = np.random.default_rng(0)
SITE = np.repeat(list("abcdefg"), 9)
LIFE = np.where(SITE == "c", np.nan, RNG.weibull(2, SITE.size))  # one group is skipped
TRIALS = np.where(SITE < "e", RNG.integers(20, 90, SITE.size), 50)  # the last block has one size


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(one_sample, "GROUPS_AT_ONCE", 2)


@pytest.mark.parametrize("asked", [{}, {"above": 0.5, "m": 4, "k": 3}, {"content": 0.9, "side": "lower"}], ids=str)
def test_forecasts_of_censored_groups(asked):
    fit = pre.LogNormal().fit(np.minimum(LIFE, 1.2), censored=LIFE > 1.2, by=SITE)
    found = pre.forecast(fit, **asked)
    assert "_populations" not in vars(fit) and "c" in fit.skipped and np.isnan(found.median[2])
    for place, key in enumerate(fit.groups):
        if key not in fit.skipped:
            alone = pre.forecast(fit[key], **asked)
            names = [name for name, figure in found.figures().items() if np.ndim(figure)]
            assert {name: getattr(found, name)[place] for name in names} == approx(
                {name: getattr(alone, name) for name in names}, rel=1e-4
            )


def test_the_report_is_that_of_all_groups_at_once(monkeypatch):
    successes = RNG.binomial(TRIALS, 0.3)

    def printed():
        return str(pre.forecast(pre.BetaBinomial().fit(successes, trials=TRIALS, by=SITE), above=20))

    blocked = printed()
    monkeypatch.setattr(one_sample, "GROUPS_AT_ONCE", 100)
    assert blocked == printed()


def test_a_misfit_is_found_in_its_own_group():
    values = np.random.default_rng(1).weibull(2, (5, 150))
    values[3] = np.where(np.arange(150) % 2, 0.1, 3) + values[3] / 50
    fit = pre.Weibull().fit(np.append(values, 1), by=np.append(np.repeat(list("bcdef"), 150), "a"))
    assert fit.warnings["misfit"].startswith("In group e,") and "_populations" not in vars(fit)


@pytest.mark.parametrize("trials", [None, TRIALS], ids=["lifetimes", "trials"])
def test_new_rows_get_the_limits_of_all_groups_at_once(trials, monkeypatch):
    model, values = (pre.Weibull(), LIFE) if trials is None else (pre.BetaBinomial(), RNG.binomial(TRIALS, 0.3))
    new = {"values": [1, 9, np.nan, 2, 3, 1], "by": list("gaacxg")}  # a blank, a skipped and an unseen group

    def judged():
        fit = model.fit(values, by=SITE, trials=trials)
        return pre.monitor(fit, **new, trials=None if trials is None else [9, 10, 11, 12, 13, 14]).to_frame()

    blocked = judged()
    monkeypatch.setattr(one_sample, "GROUPS_AT_ONCE", 100)
    pd.testing.assert_frame_equal(blocked, judged(), rtol=1e-6)
