"""Many pooled groups, and a large regression with a random intercept. The peers plug in what we average over."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

import predecide as pre
from benchmarks.harness import Inputs, Race
from benchmarks.yardsticks import LOGISTIC

GROUPS, ROWS = 10_000, 10**6


def races(_: Inputs) -> Iterator[Race]:
    rng = np.random.default_rng(16)
    trials = rng.integers(10, 200, GROUPS)
    rates = special.expit(rng.normal(-2, 0.5, GROUPS))
    successes = rng.binomial(trials, rates)

    def intervals() -> Any:
        return pre.Binomial().from_summary(successes, trials, pool=True).posterior("rate").interval()

    low, high = intervals()
    np.testing.assert_allclose(np.mean((low < rates) & (rates < high)), 0.95, atol=0.01)
    for goal, recorded in ((1, {"gpboost": 0.03}), (25, {"R lme4": 0.80})):
        yield Race("10,000 pooled binomial groups", goal, intervals, recorded=recorded, repeats=10, yardstick=LOGISTIC)

    group, x = rng.integers(0, GROUPS, ROWS), rng.normal(size=(5, ROWS))
    table = dict(zip("abcde", x, strict=True)) | {"g": group}
    table["y"] = x.sum(axis=0) + rng.normal(size=GROUPS)[group] + rng.normal(size=ROWS)

    def slopes() -> Any:
        return list(pre.Regression("y ~ a + b + c + d + e + (1 | g)").fit(table).coefficients.values())[1:]

    np.testing.assert_allclose(slopes(), 1, atol=0.005)
    yield Race("A million rows with a random intercept", 100, slopes, recorded={"R lme4": 6.7}, yardstick=LOGISTIC)
