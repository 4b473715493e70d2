"""Peers that can be run anywhere, with the times that they took beside those of the recorded peers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import statsmodels.api as sm
from scipy import special
from toleranceinterval.twoside import normal_factor


class Yardstick(NamedTuple):
    prepared: Callable[[], Callable[[], Any]]  # makes the data, and gives the job
    seconds: float


def tolerance_factors(sizes: Any) -> list[float]:
    return [normal_factor(int(n), 0.95, 0.95) for n in sizes]


def logistic_intervals(y: Any, matrix: Any) -> Any:
    return sm.Logit(y, matrix).fit(disp=0).get_prediction(matrix).conf_int().T


def _logistic() -> Callable[[], Any]:
    rng = np.random.default_rng(13)
    x = rng.normal(size=(20, 10**5))
    y, matrix = rng.binomial(1, special.expit(x.sum(axis=0) / 20**0.5 - 0.5)), sm.add_constant(x.T)
    return lambda: logistic_intervals(y, matrix)


# The peers were recorded in two sittings, on machines of different speeds.
FACTORS = Yardstick(lambda: lambda: tolerance_factors(range(2, 202)), 2.1)
LOGISTIC = Yardstick(_logistic, 0.085)
