"""The cheapest cut-off on a million raw values, when a miss costs five false alarms."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

import predecide as pre
from benchmarks.harness import Inputs, Race


def races(inputs: Inputs) -> Iterator[Race]:
    rng = inputs.rng(9)
    is_case = rng.random(inputs.size(10**6)) < 0.1
    marker = rng.normal(size=len(is_case)) + 1.5 * is_case

    def ours() -> Any:
        loss = pre.losses.Constant(under=5)
        return pre.cutoff(marker[~is_case], marker[is_case], prevalence=is_case.mean(), loss=loss).expected_loss

    def by_roc() -> Any:
        alarms, found, _ = roc_curve(is_case, marker)
        prevalence = is_case.mean()
        return np.min((1 - prevalence) * alarms + 5 * prevalence * (1 - found))

    yield Race(f"cut-off from {len(marker):,} values", 12, ours, {"scikit-learn": by_roc})
