"""Both expected quadratic losses for 100,000 binomial rates."""

from collections.abc import Iterator
from typing import Any

from scipy import stats

import predecide as pre
from benchmarks.harness import Inputs, Race


def races(inputs: Inputs) -> Iterator[Race]:
    rng = inputs.rng(11)
    trials = rng.integers(10, 1000, inputs.size(100_000))
    successes = rng.binomial(trials, rng.uniform(0.1, 0.5, len(trials)))

    def ours() -> Any:
        rate = pre.Binomial().from_summary(successes=successes, trials=trials).posterior("rate")
        return list(pre.decide(rate, 0.3, pre.losses.Quadratic(under=4)).expected_loss.values())

    def by_hand() -> Any:
        a, b = successes + 0.5, trials - successes + 0.5
        first, second = a / (a + b), a * (a + 1) / ((a + b) * (a + b + 1))
        return [
            price * (0.09 * tail(0.3, a, b) - 0.6 * first * tail(0.3, a + 1, b) + second * tail(0.3, a + 2, b))
            for price, tail in ((1, stats.beta.cdf), (4, stats.beta.sf))
        ]

    yield Race(f"{len(trials):,} decisions", 16, ours, {"vectorised SciPy": by_hand}, rtol=1e-7)
