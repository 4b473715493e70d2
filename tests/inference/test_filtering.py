"""The filter against the joint normal law of a whole series, built from its shocks and conditioned directly."""

import numpy as np
import pytest
from pytest import approx

from predecide.inference.filtering import Bank, filtered

PAST, AHEAD, LENGTH = 11, 7, 3
SHOCKS, SEASON_SHOCK, FIRST_SLOPE, FIRST_SEASON, DAMPING, PERSISTENCE = (0.3, 0.05, 0.7), 0.2, 0.5, 2.0, 0.9, 0.6
VAGUE = 1e8  # the variance of the first level


def joint_covariance():
    """Each value is a row of coefficients on independent standard normals."""
    size = PAST + AHEAD
    fresh = iter(np.eye(4 * size + LENGTH + 3))

    def shock(variance):
        return np.sqrt(variance) * next(fresh)

    level, slope, noise = shock(VAGUE), shock(FIRST_SLOPE), shock(SHOCKS[2] / (1 - PERSISTENCE**2))
    season = [shock(FIRST_SEASON) for _ in range(LENGTH)]
    rows = [level + noise + season[0]]
    for time in range(1, size):
        level, slope = level + slope + shock(SHOCKS[0]), DAMPING * slope + shock(SHOCKS[1])
        noise = PERSISTENCE * noise + shock(SHOCKS[2])
        season[time % LENGTH] = season[time % LENGTH] + shock(SEASON_SHOCK)
        rows.append(level + noise + season[time % LENGTH])
    return np.array(rows) @ np.array(rows).T


@pytest.mark.parametrize("gaps", [[], [1, 5, 6, 10]], ids=["whole", "with gaps"])
def test_forecasts_are_those_of_the_joint_normal_law(gaps):
    values, seen = np.random.default_rng(0).normal(5, 2, PAST), ~np.isin(np.arange(PAST), gaps)
    joint, known = joint_covariance(), np.flatnonzero(seen)
    gain = np.linalg.solve(joint[np.ix_(known, known)], joint[known, PAST:]).T
    mean, covariance = gain @ values[known], joint[PAST:, PAST:] - gain @ joint[known, PAST:]

    settings = (np.array([each]) for each in (SEASON_SHOCK, FIRST_SLOPE, FIRST_SEASON, DAMPING, PERSISTENCE))
    bank = Bank(LENGTH, np.array(SHOCKS)[:, None], *settings)
    *_, last = filtered(bank, values.reshape(-1, 1, 1, 1), seen.reshape(-1, 1, 1, 1))

    steps = np.arange(1, AHEAD + 1)
    assert last.state.means(steps).ravel() == approx(mean, rel=1e-5)
    for lag in range(AHEAD):
        assert last.state.covariances(steps[: AHEAD - lag], lag).ravel() == approx(np.diag(covariance, lag), rel=1e-5)
    totals = [covariance[:step, :step].sum() for step in steps]
    assert last.state.total_variances(AHEAD).ravel() == approx(totals, rel=1e-5)
