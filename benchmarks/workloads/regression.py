"""A regression with 95% prediction intervals at as many new rows, Cook's distances and leave-one-out residuals."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm

import predecide as pre
from benchmarks.harness import Race


def checks(residuals: Any, leverages: Any, variance: float, terms: int) -> list[Any]:
    left_out = residuals / (1 - leverages)
    return [left_out, left_out**2 * leverages / (terms * variance)]


def ours(table: pd.DataFrame, new: pd.DataFrame) -> Any:
    fit = pre.Regression("y ~ " + " + ".join(new.columns)).fit(table)
    rows, variance = fit.rows, float(fit.solution.scale) ** 2
    return [*fit.predict(new).interval(0.95), *checks(rows.residuals[:, 0], rows.leverages, variance, new.shape[1] + 1)]


def with_statsmodels(x: Any, y: Any, new: Any) -> Any:
    fit = sm.OLS(y, np.column_stack([np.ones(len(x)), x])).fit()
    ends = fit.get_prediction(np.column_stack([np.ones(len(new)), new])).conf_int(obs=True).T
    return [*ends, *checks(fit.resid, fit.get_influence().hat_matrix_diag, fit.scale, x.shape[1] + 1)]


def races() -> Iterator[Race]:
    rng = np.random.default_rng(7)
    x = rng.normal(size=(100_000, 20))
    y = 1 + x @ (np.arange(1, 21) / 20) + rng.normal(size=len(x))
    new, names = rng.normal(size=x.shape), [f"x{place}" for place in range(20)]
    job = partial(ours, pd.DataFrame(x, columns=names).assign(y=y), pd.DataFrame(new, columns=names))
    peers = {"statsmodels": partial(with_statsmodels, x, y, new)}
    yield Race("regression and intervals, 10⁵ rows by 20 columns", 2, job, peers, atol=1e-10)
