"""A 95% normal prediction interval for each group of a frame in memory."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy import stats

import predecide as pre
from benchmarks.harness import Inputs, Race


def ours(table: Any) -> Any:
    return pre.Normal().fit("y", data=table, by="g").prediction_interval(0.95)


def by_hand(summary: Any) -> Any:
    n, mean, sd = (summary[name].to_numpy() for name in ("count", "mean", "std"))
    half = stats.t.ppf(0.975, n - 1) * sd * np.sqrt(1 + 1 / n)
    return mean - half, mean + half


def with_pandas(table: pd.DataFrame) -> Any:
    return by_hand(table.groupby("g")["y"].agg(["count", "mean", "std"]))


def with_polars(table: pl.DataFrame, engine: Any) -> Any:
    y = pl.col("y")
    query = table.lazy().group_by("g").agg(count=y.count(), mean=y.mean(), std=y.std()).sort("g")
    return by_hand(query.collect(engine=engine))


def with_duckdb(table: Any) -> Any:
    import duckdb

    query = "select count(y) as count, avg(y) as mean, stddev_samp(y) as std from rows group by g order by g"
    return by_hand(duckdb.from_arrow(table).query("rows", query).pl())


def races(inputs: Inputs) -> Iterator[Race]:
    rng = inputs.rng(1)
    keys = rng.integers(0, groups := inputs.size(100_000), inputs.size(10**7))
    numbered = pl.DataFrame({"g": keys, "y": 100 + keys % 50 + rng.normal(size=len(keys))})
    named = numbered.with_columns(pl.col("g").cast(pl.String).str.zfill(6))
    for kind, goal, polars in (("whole-number", 3, numbered), ("text", 2, named)):
        pandas = polars.to_pandas()
        peers = {f"polars {engine}": partial(with_polars, polars, engine) for engine in ("streaming", "in-memory")}
        peers["pandas"] = partial(with_pandas, pandas)
        if find_spec("duckdb"):
            peers["DuckDB"] = partial(with_duckdb, polars.to_arrow())
        for library, table in (("pandas", pandas), ("polars", polars)):
            name = f"intervals, {len(keys):,} rows in {groups:,} groups, {kind} keys, {library}"
            yield Race(name, goal, partial(ours, table), peers)
