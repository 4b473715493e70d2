"""The chance of being best and the expected loss, for 1,000 experiments of 5 arms."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import predecide as pre
from benchmarks.harness import Inputs, Race

ARMS = 5


def races(inputs: Inputs) -> Iterator[Race]:
    rng, tests = inputs.rng(4), inputs.size(1000)
    trials = rng.integers(500, 20_000, (tests, 1))
    successes = rng.binomial(trials, rng.uniform(0.02, 0.2, (tests, 1)) * (1 + 0.05 * rng.normal(size=(tests, ARMS))))
    table = {
        "test": np.repeat(np.arange(tests), ARMS),
        "arm": np.tile(np.arange(ARMS), tests),
        "successes": successes.ravel(),
        "trials": np.repeat(trials, ARMS),
    }

    def ours() -> Any:
        fit = pre.Binomial().from_summary("successes", "trials", data=table, by=["test", "arm"])
        result = pre.experiments(fit, control=0, better="higher")
        return np.column_stack([result.probability_best, result.expected_loss])

    def simulated() -> Any:
        from bayesian_testing.experiments import BinaryDataTest

        found = []
        for size, counts in zip(trials.ravel().tolist(), successes.tolist(), strict=True):
            test = BinaryDataTest()
            for arm, count in enumerate(counts):
                test.add_variant_data_agg(str(arm), size, count)
            found += [(row["prob_being_best"], row["expected_loss"]) for row in test.evaluate(seed=0)]
        return found

    # The tolerance is the error of the peer's 20,000 draws.
    yield Race(f"{tests:,} experiments of {ARMS} arms", 150, ours, {"bayesian-testing": simulated}, atol=0.02)
