"""A column reads the same from a list, a pandas series or a polars series."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import predecide as pre
from predecide.data.tables import as_column, column_names

HOLDERS = [list, pd.Series, pl.Series, lambda v: pd.Series(v, dtype=object), lambda v: pd.Series(v, dtype="category")]


@pytest.mark.parametrize("holder", HOLDERS)
def test_limits(holder):
    values, below = as_column("x", holder(["<0.006", " < 5 ", "nd<5", "2.5", None])).limits()
    np.testing.assert_array_equal(values, [0.006, 5, 5, 2.5, np.nan])
    assert below.tolist() == [-1, -1, -1, 0, 0]


@pytest.mark.parametrize(("cell", "words"), [("ND", "needs its limit"), ("<", "not a number"), ("<NA", "not a number")])
def test_a_non_detect_needs_its_limit(cell, words):
    with pytest.raises(pre.InputError, match=f"row 2.*{words}"):
        as_column("x", ["1", cell]).limits()


def test_a_typo_does_not_make_a_category():
    assert as_column("x", ["1", "2", "3o", ""]).is_numeric()
    assert as_column("x", pl.Series([1, 2])).is_numeric()
    for values in (["a", "b", "3"], [True, False], pl.Series(["1"]), pd.Series([1], dtype="category")):
        assert not as_column("x", values).is_numeric()


def test_column_names(tmp_path):
    table = {"a": [1], "b": [2]}
    pl.DataFrame(table).write_csv(tmp_path / "t.csv")
    for data in (table, pd.DataFrame(table), pl.LazyFrame(table), tmp_path / "t.csv"):
        assert column_names(data) == ["a", "b"]
