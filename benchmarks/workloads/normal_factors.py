"""Exact factors for normal tolerance intervals and for limits that hold k of the next m."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import predecide as pre
from benchmarks import envstats
from benchmarks.harness import Inputs, Job, Race, Subset
from benchmarks.yardsticks import tolerance_factors

SAMPLES = [8, 12, 16, 20, 25, 30, 40, 50, 75, 100]
PLANS = [(m, m - out) for m in (4, 5, 8, 10, 20) for out in range(4)]
FUTURES = range(2, 22)
STEP = 7  # shares no factor with the numbers of samples and plans, so the subset mixes them all


def standard(sizes: Any) -> pre.Fit:
    return pre.Normal().from_summary(n=sizes, mean=0, sd=1)


def upper_limits() -> Any:
    fit = standard(SAMPLES)
    return [fit.prediction_interval(m=m, k=k, side="upper")[1] for m, k in PLANS]


def two_sided_limits() -> Any:
    return [standard(SAMPLES).prediction_interval(m=m)[1] for m in FUTURES]


def against_envstats(name: str, ours: Job, calls: list[str], *, recorded: float) -> Race:
    if not envstats.is_installed():
        return Race(name, 300, ours, recorded={"EnvStats": recorded})
    subset = Subset(STEP, partial(envstats.timed_calls, calls[::STEP]))
    return Race(name, 300, ours, subsets={"EnvStats": subset}, atol=1e-6)


def races(inputs: Inputs) -> Iterator[Race]:
    sizes = 2 + np.arange(inputs.size(200))
    yield Race(
        f"two-sided tolerance factors, {len(sizes):,} sizes",
        200,
        lambda: standard(sizes).tolerance_interval(0.95, 0.95)[1],
        {"toleranceinterval": partial(tolerance_factors, sizes)},
        rtol=1e-7,
    )
    one_sided = [f"predIntNormSimultaneousK({n}, k = {k}, m = {m}, r = 1)" for m, k in PLANS for n in SAMPLES]
    yield against_envstats("upper limits for k of m, 200 plans", upper_limits, one_sided, recorded=70)
    two_sided = [f"predIntNormK({n}, k = {m}, method = 'exact')" for m in FUTURES for n in SAMPLES]
    yield against_envstats("two-sided limits for all of m, 200 plans", two_sided_limits, two_sided, recorded=110)
