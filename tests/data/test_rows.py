"""Arrays and data frames, read into checked rows and groups."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from compare import close

import predecide as pre

FRAMES = [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table]


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("keys", [["b", "a"], [10**12, -3], [2.5, 1.5], [True, False]])
def test_blank_keys_form_a_last_group(frame, keys):
    table = frame({"g": [keys[0], None, keys[1]] * 2, "x": [1.0, 2.0, 3.0, 5.0, 8.0, 13.0]})
    fit = pre.Normal().fit("x", data=table, by="g")
    assert fit.groups == [keys[1], keys[0], None]
    assert fit.predict().median() == close([8, 3, 5])
    assert fit[None].n == 2


@pytest.mark.parametrize("frame", FRAMES)
def test_several_key_columns(frame):
    table = frame({"a": ["y", "x", "x", None, "y"], "b": [1, 2, 1, 1, 1], "k": [3, 1, 4, 1, 5]})
    fit = pre.Poisson().fit("k", data=table, by=["a", "b"])
    assert fit.groups == [("x", 1), ("x", 2), ("y", 1), (None, 1)]
    assert fit.posterior("rate").mean() == close([4.5, 1.5, 4.25, 1.5])


@pytest.mark.parametrize(
    "values",
    [
        pd.Series([1, None, 0, 1], dtype="Int64"),
        pd.Series([True, None, False, True], dtype="boolean"),
        pd.Series([1, pd.NA, 0, 1], dtype=object),
        pd.Series(["yes", None, "No", "TRUE"]),
        pl.Series([True, None, False, True]),
        np.ma.array([1, 7, 0, 1], mask=[0, 1, 0, 0]),
        ["1", float("nan"), " 0", "1"],
    ],
)
def test_every_kind_of_blank(values):
    fit = pre.Binomial().fit(values)
    assert (fit.n, fit.missing, fit.posterior("rate").mean()) == (3, 1, 2.5 / 4)


def test_many_rows_far_from_zero():
    rng = np.random.default_rng(0)
    groups, noise = rng.integers(0, 7, 2_500_000), rng.normal(size=2_500_000).round(3)
    fit = pre.Normal().fit(1e9 + noise, by=groups)
    expected = pd.Series(noise).groupby(groups).agg(["var", "count"])
    assert fit.posterior("variance").mean() == close(
        expected["var"] * (expected["count"] - 1) / (expected["count"] - 3)
    )


@pytest.mark.parametrize("distinct", [5, 40_000, 10**7])
@pytest.mark.parametrize("label", [lambda k: k * 10**9, lambda k: k / 3, lambda k: k.cast(pl.String)])
def test_many_rows_with_keys_that_must_be_hashed(distinct, label):
    keys = label(pl.Series("g", np.random.default_rng(distinct).integers(0, distinct, 600_000)))
    fit = pre.Poisson().fit(np.zeros(len(keys)), by=keys)
    expected = keys.value_counts().sort("g")
    assert fit.groups == expected["g"].to_list()
    assert np.array_equal(fit.n, expected["count"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pre.Normal().fit([1, None, "ten"]), r'values, row 3 \(index 2\): "ten"'),
        (lambda: pre.Normal().fit(["1_000", "2"]), "1_000"),
        (lambda: pre.Normal().fit(pd.Series(pd.to_datetime(["2020-01-01", "2020-01-02"]))), "not a number"),
        (lambda: pre.Normal().fit([[1, 2], [3, 4]]), "one column"),
        (lambda: pre.Normal().fit("x"), "data="),
        (lambda: pre.Normal().fit([1, 2], trials=[3, 4]), "trials"),
        (lambda: pre.Poisson().fit([1, 2], exposure=[1]), "equally long"),
        (lambda: pre.Poisson().fit([None, 2], exposure=[1, 0]), "exposure, row 2"),
        (lambda: pre.Binomial().fit("k", trials="n", data={"k": [None, 1, 9], "n": [1, 2, 3]}), '"k", row 3'),
        (lambda: pre.Exponential().fit([1, 2], censored=[0, None]), "censored, row 2"),
        (lambda: pre.Normal().fit([1, 2], by=["a", 1]), "one kind"),
        (lambda: pre.Poisson().fit([1, 2], by=["a", "b"]).update([3]), "group"),
    ],
)
def test_faults_are_located(call, message):
    with pytest.raises(pre.InputError, match=message):
        call()
