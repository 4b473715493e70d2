"""On a cluster of two worker processes, on loopback."""

import os

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from engine_suite import *  # noqa: F403
from engine_suite import FITS, TABLE, assert_same_sample

import predecide as pre


@pytest.fixture(scope="module")
def client():
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # it serves a health page in any case
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=scheduler
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def lazy(client):
    return lambda table: dd.from_pandas(table, npartitions=3)


def test_two_keys_and_so_many_partitions_that_dask_groups_by_a_shuffle(client):
    model, column, options = FITS["normal, two keys, repeats"]
    found = model.fit(column, data=dd.from_pandas(TABLE, npartitions=12), **options)
    assert_same_sample(found, model.fit(column, data=TABLE, **options))


def test_a_worker_that_dies_during_a_fit_changes_nothing(client, tmp_path):
    workers, died = set(client.run(os.getpid).values()), tmp_path / "died"

    def part(number):
        rng = np.random.default_rng(number)
        return pd.DataFrame({"g": rng.integers(5, size=1000), "x": rng.normal(size=1000)})

    def fatal_part(number):
        if number == 7 and os.getpid() in workers and not died.exists():
            died.touch()
            os.kill(os.getpid(), 9)
        return part(number)

    fit = pre.Normal().fit("x", data=dd.from_map(fatal_part, range(12), meta=part(0)[:0]), by="g")

    assert died.exists()
    assert not workers <= set(client.run(os.getpid).values())
    expected = pd.concat(map(part, range(12))).groupby("g")["x"]
    assert fit.n.tolist() == expected.count().tolist()
    assert fit.posterior("mean").median() == pytest.approx(expected.mean().tolist(), rel=1e-9)
    assert fit.sample.summary.scatter / (fit.n - 1) == pytest.approx(expected.var().tolist(), rel=1e-9)
