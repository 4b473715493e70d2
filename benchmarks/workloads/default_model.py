"""The default model on many small groups, for each kind of column."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

import predecide as pre
from benchmarks.harness import Inputs, Race

ROWS = 14


def ours(values: Any, **columns: Any) -> Any:
    groups = np.repeat(np.arange(len(values)), ROWS)
    fit = pre.Auto().fit(values.ravel(), by=groups, **{role: each.ravel() for role, each in columns.items()})
    return np.median(pre.forecast(fit).median)


def with_scipy(values: Any) -> Any:
    """One family for each group, by maximum likelihood."""
    return np.median([stats.gamma(*stats.gamma.fit(sample, floc=0)).ppf([0.5, 0.025, 0.975])[0] for sample in values])


def races(inputs: Inputs) -> Iterator[Race]:
    values = inputs.rng(19).gamma(6, 2, (inputs.size(10_000), ROWS))
    peers = {"SciPy, one family": partial(with_scipy, values)}
    kinds = {
        "measurements": partial(ours, values),
        "counts": partial(ours, values.round()),
        "non-detects": partial(ours, np.maximum(values, 8), below_limit=values < 8),
    }
    for kind, run in kinds.items():
        yield Race(f"Auto, {len(values):,} groups of {ROWS} {kind}", 1, run, peers, rtol=0.05, repeats=1)
