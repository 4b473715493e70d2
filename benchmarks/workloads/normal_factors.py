"""Exact factors for normal tolerance intervals and for limits that hold k of the next m."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from toleranceinterval.twoside import normal_factor

import predecide as pre
from benchmarks.harness import Race

SIZES = np.arange(2, 202)
SAMPLES = [8, 12, 16, 20, 25, 30, 40, 50, 75, 100]


def standard(sizes: Any) -> pre.Fit:
    return pre.Normal().from_summary(n=sizes, mean=0, sd=1)


def upper_limits() -> Any:
    fit = standard(SAMPLES)
    return [fit.prediction_interval(m=m, k=m - out, side="upper")[1] for m in (4, 5, 8, 10, 20) for out in range(4)]


def races() -> Iterator[Race]:
    yield Race(
        "two-sided tolerance factors, 200 sizes",
        100,
        lambda: standard(SIZES).tolerance_interval(0.95, 0.95)[1],
        {"toleranceinterval": lambda: [normal_factor(int(n), 0.95, 0.95) for n in SIZES]},
        rtol=1e-7,
    )
    yield Race("upper limits for k of m, 200 plans", 300, upper_limits, recorded={"EnvStats": 70})
    yield Race(
        "two-sided limits for all of m, 200 plans",
        300,
        lambda: [standard(SAMPLES).prediction_interval(m=m)[1] for m in range(2, 22)],
        recorded={"EnvStats": 110},
    )
