"""From a CSV file of ten million rows to the mean of each of a thousand groups."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import predecide as pre
from benchmarks.harness import Inputs, Race


def ours(path: Path) -> pre.Figure:
    return pre.Normal().fit("x", data=path, by="line").predict().median()


def with_pandas(path: Path) -> pd.Series:
    return pd.read_csv(path).groupby("line")["x"].agg(["mean", "std", "count"])["mean"]


def races(inputs: Inputs) -> Iterator[Race]:
    rng, rows = inputs.rng(3), inputs.size(10**7)
    lines = pl.Series([f"line {number}" for number in range(1000)]).gather(rng.integers(1000, size=rows))
    table = pl.DataFrame({"line": lines, "x": rng.normal(10, 2, rows).round(4)})
    others = {"id": np.arange(rows), "y": rng.normal(size=rows).round(4), "z": rng.integers(100, size=rows)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.csv")
        for written in (table, table.with_columns(**others, note=pl.lit("as usual"))):
            written.write_csv(path)
            name = f"{rows:,} rows of CSV by group, {written.width} columns"
            yield Race(name, 2, partial(ours, path), {"pandas": partial(with_pandas, path)}, repeats=3)
