import numpy as np
import polars as pl
import pytest
from engine_suite import *  # noqa: F403

import predecide as pre
from predecide.data import limits


@pytest.fixture
def lazy():
    return lambda table: pl.from_pandas(table, nan_to_null=False).lazy()


def test_nan_and_null_are_one_blank():
    table = pl.LazyFrame({"g": [np.nan, None, None, np.nan, 1, 1], "x": [1, 3, None, np.nan, 4, 8]}, strict=False)
    fit = pre.Normal().fit("x", data=table, by="g")
    assert (fit.groups, fit.n.tolist(), fit.missing.tolist()) == ([1, None], [2, 2], [0, 2])
    assert fit.posterior("mean").median().tolist() == [6, 2]


@pytest.mark.parametrize("by", [None, "g"])
@pytest.mark.parametrize(
    "fit",
    [
        lambda data, by: pre.Normal().fit("x", data=data, by=by),
        lambda data, by: pre.Poisson().fit("x", data=data, by=by),
        lambda data, by: pre.Weibull().fit("x", data=data, by=by),
        lambda data, by: pre.Regression("x ~ z").fit(data, by=by),
    ],
)
def test_no_rows_are_refused(fit, by):
    with pytest.raises(pre.InputError):
        fit(pl.LazyFrame(schema={"x": pl.Float64, "z": pl.Float64, "g": pl.String}), by)


def test_arithmetic_on_text_is_refused():
    table = pl.LazyFrame({"x": ["1", "2", "3", "2"], "y": [1.0, 3, 2, 5]})
    with pytest.raises(pre.InputError, match='Column "x" has no numeric type'):
        pre.Regression("y ~ log(x)").fit(table)


def test_a_regression_is_updated_from_an_engine():
    table = pl.DataFrame({"x": [1, 2, 3, 4, 5, 6, 7], "g": list("ababacc"), "y": [1.0, 3, 2, 5, 4, 9, 8]})
    fit = pre.Regression("y ~ x + g").fit(table[:5]).update(table[5:].lazy())
    matrix = np.column_stack([np.ones(7), table["x"], table["g"] == "b", table["g"] == "c"])
    assert list(fit.coefficients.values()) == pytest.approx(np.linalg.lstsq(matrix, table["y"])[0], rel=1e-12)


def test_work_that_needs_the_rows_reads_a_few_and_refuses_many(monkeypatch):
    table = pl.DataFrame({"k": [0, 1, 0, 5, 7, 4, 2, 3, 2], "g": list("aaabbbccc")})
    found, expected = (
        pre.estimate_prior(pre.Poisson(), "k", data=data, by="g", method="reuse") for data in (table.lazy(), table)
    )
    assert (found.mean, found.n) == (expected.mean, expected.n)
    monkeypatch.setattr(limits, "MOST_OF_ENGINE", 8)
    with pytest.raises(pre.InputError, match="needs every row in memory"):
        pre.estimate_prior(pre.Poisson(), "k", data=table.lazy(), by="g", method="reuse")
