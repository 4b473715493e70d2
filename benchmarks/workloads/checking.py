"""Comparing two regressions by leaving one out, and checking every row of a large one."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import predecide as pre
from benchmarks.harness import Inputs, Race


def regression(table: pd.DataFrame, columns: int) -> Any:
    return pre.Regression("y ~ " + " + ".join(table.columns[:columns])).fit(table)


def as_table(x: Any) -> pd.DataFrame:
    return pd.DataFrame(x).add_prefix("x")


def comparison() -> Race:
    rng = np.random.default_rng(77)
    x = rng.normal(size=(1000, 5))
    table = as_table(x).assign(y=1 + x @ [1, 0.5, 0.25, 0.1, 0.05] + rng.normal(size=1000))

    def ours() -> Any:
        return list(pre.select({"all": regression(table, 5), "three": regression(table, 3)}).loo.values())

    np.testing.assert_allclose(ours(), [-1468.982406, -1472.454183], atol=1e-6, rtol=0)  # by refitting
    return Race("two regressions by leave-one-out, 1,000 rows", 500, ours, recorded={"Bambi + ArviZ": 10}, repeats=20)


def diagnosed(table: pd.DataFrame, new: pd.DataFrame) -> Any:
    fit = regression(table, new.shape[1])
    pull = pre.influence(fit, measure="kl_normal")
    return [*fit.predict(new).interval(0.95), pre.outliers(fit).statistic, pull.divergence]


def with_statsmodels(x: Any, y: Any, new: Any) -> Any:
    """Its own deleted residuals refit once for each row, so those and the influence are worked out from leverages."""
    fit = sm.OLS(y, sm.add_constant(x)).fit()
    ends = fit.get_prediction(sm.add_constant(new)).conf_int(obs=True).T
    leverage, df = fit.get_influence().hat_matrix_diag, fit.df_resid
    gain = fit.resid**2 / (1 - leverage)
    widening, ratio = leverage / (2 - 2 * leverage), (1 - gain / fit.ssr) * (df - 2) / (df - 3)
    rescaled = len(y) * (ratio - 1 - np.log(ratio))
    influence = (widening * (gain * (df - 2) / fit.ssr + ratio) - np.log1p(widening) + rescaled) / 2
    return [*ends, np.sign(fit.resid) * np.sqrt(gain * (df - 1) / (fit.ssr - gain)), influence]


def races(inputs: Inputs) -> Iterator[Race]:
    yield comparison()
    rng = inputs.rng(7)
    x = rng.normal(size=(inputs.size(100_000), 20))
    y = 1 + x @ (np.arange(1, 21) / 20) + rng.normal(size=len(x))
    new, table = rng.normal(size=x.shape), as_table(x).assign(y=y)
    peers = {"statsmodels": partial(with_statsmodels, x, y, new)}
    job, shape = partial(diagnosed, table, as_table(new)), f"{len(x):,} rows by 20 columns"
    yield Race(f"regression, intervals, outliers and influence, {shape}", 3, job, peers, atol=1e-10)

    formula, ahead = "y ~ " + " + ".join(table.columns[:-1]), as_table(new)
    yield Race(
        f"regression and intervals through formulas, {shape}",
        6,
        lambda: regression(table, 20).predict(ahead).interval(0.95),
        {"statsmodels": lambda: smf.ols(formula, table).fit().get_prediction(ahead).conf_int(obs=True).T},
        atol=1e-10,
    )

    def outliers() -> Any:
        return pre.outliers(regression(table, 20)).rows.size

    def exact_influence() -> Any:
        return pre.influence(regression(table, 20)).rows.size

    # A check within twice the time of the fit makes the two together three times as long.
    alone = {"the fit alone": lambda: regression(table, 20).n}
    yield Race(f"fit and outliers, {shape}", 0.33, outliers, alone)
    yield Race(f"fit and exact influence, {shape}", 0.01, exact_influence, alone)
