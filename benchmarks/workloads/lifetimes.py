"""Many small censored samples, each fitted by itself."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

import predecide as pre
from benchmarks.harness import Inputs, Race

UNITS = 12


def ours(model: Any, times: Any, running: Any) -> Any:
    groups = np.repeat(np.arange(len(times)), UNITS)
    ahead = model.fit(times.ravel(), censored=running.ravel(), by=groups).predict()
    return np.median([ahead.median(), *ahead.interval()], axis=1)[0]


def with_scipy(law: Any, times: Any, running: Any) -> Any:
    """Maximum likelihood, whose median is near the predictive one and whose interval is too narrow."""
    samples = map(stats.CensoredData.right_censored, times, running)
    return np.median([law(*law.fit(sample, floc=0)).ppf([0.5, 0.025, 0.975]) for sample in samples], axis=0)[0]


def races(inputs: Inputs) -> Iterator[Race]:
    for model, law, groups in ((pre.Weibull(), stats.weibull_min, 4000), (pre.LogNormal(), stats.lognorm, 400)):
        lives = 100 * inputs.rng(1).weibull(2, (inputs.size(groups), UNITS))
        data = np.minimum(lives, 120), lives > 120
        name = f"{len(lives):,} censored {type(model).__name__} groups of {UNITS}, median and interval"
        peers = {"SciPy, maximum likelihood": partial(with_scipy, law, *data)}
        yield Race(name, 1, partial(ours, model, *data), peers, rtol=0.02, repeats=1)
