"""Fay-Herriot estimates by REML with their errors, for 3,000 areas with three covariates."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import predecide as pre
from benchmarks.harness import Inputs, Race


def races(_: Inputs) -> Iterator[Race]:
    rng, size = np.random.default_rng(8), 3000
    covariates, variances = rng.normal(size=(size, 3)), rng.uniform(0.5, 4, size)
    direct = 10 + covariates @ [1, 0.5, -0.5] + rng.normal(size=size) + rng.normal(size=size) * variances**0.5
    table = {"y": direct, "se": variances**0.5} | dict(zip("abc", covariates.T, strict=True))

    def ours() -> Any:
        return pre.small_areas(
            "y", se="se", covariates=["a", "b", "c"], method="fay-herriot", data=table
        ).between_variance

    np.testing.assert_allclose(ours(), 0.91842462, rtol=1e-6)  # what sae found
    yield Race("3,000 small areas", 500, ours, recorded={"R sae": 7.0}, repeats=20)
