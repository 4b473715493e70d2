"""One figure of a distribution with a closed form, against freezing SciPy's and asking it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from scipy import stats

import predecide as pre
from benchmarks.harness import Inputs, Race

QUESTIONS = {"cdf": [0.4], "ppf": [0.9], "interval": [0.95], "mean": []}


def asked(distribution: Callable[[], Any], method: str) -> Any:
    return getattr(distribution(), method)(*QUESTIONS[method])


def races(_: Inputs) -> Iterator[Race]:
    normal = pre.Normal().from_summary(n=15, mean=1, sd=2)
    binomial = pre.Binomial().from_summary(successes=7, trials=20)
    poisson = pre.Poisson().from_summary(events=30, exposure=9)
    pairs = {
        "t": (normal.predict, partial(stats.t, 14, 1, 2 * (16 / 15) ** 0.5)),
        "beta": (partial(binomial.posterior, "rate"), partial(stats.beta, 7.5, 13.5)),
        "negative binomial": (poisson.predict, partial(stats.nbinom, 30.5, 0.9)),
    }
    for family, (ours, theirs) in pairs.items():
        for method in QUESTIONS:
            peers = {"SciPy, frozen": partial(asked, theirs, method)}
            yield Race(f"one {method} of a {family}", 1, partial(asked, ours, method), peers, repeats=200)
