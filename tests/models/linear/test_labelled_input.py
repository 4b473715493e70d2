"""A pandas series or frame is read by its labels, whatever their order."""

import numpy as np
import pandas as pd
import pytest
from compare import close

import predecide as pre

TABLE = pd.DataFrame(np.random.default_rng(0).normal([0, 5, 10], [1, 2, 3], (25, 3)), columns=["a", "b", "c"])
REVERSED = TABLE[["c", "b", "a"]]
FIT = pre.MultivariateNormal().fit(TABLE)


def test_points_and_weights():
    ahead = FIT.predict()
    assert ahead.logpdf(REVERSED.iloc[0]) == close(ahead.logpdf(TABLE.to_numpy()[0]))
    assert ahead.combination(pd.Series({"c": -1, "a": 2})).mean() == close(2 * TABLE.a.mean() - TABLE.c.mean())
    assert ahead.given(pd.Series({"c": 9.0})).columns == ["a", "b"]


@pytest.mark.parametrize("columns", [None, ["a", "b", "c"]])
def test_summaries(columns):
    fit = pre.MultivariateNormal().from_summary(25, TABLE.mean(), REVERSED.cov(), columns=columns)
    assert fit.columns == ["a", "b", "c"]
    assert fit.sample_cov == close(TABLE.cov().to_numpy())
    with pytest.raises(pre.InputError, match="has the labels"):
        pre.MultivariateNormal().from_summary(25, TABLE.mean(), TABLE.cov(), columns=["x", "y", "z"])


def test_the_target_and_covariance_of_a_study():
    def chance(target, cov):
        found = pre.interim(FIT, future=20, about="distance", target=target, cov=cov, below=0.6, probability=0.8)
        return found.probability_of_success

    assert chance(REVERSED.mean(), REVERSED.cov()) == close(chance(TABLE.mean().to_numpy(), TABLE.cov().to_numpy()))


def test_an_odd_row_is_printed_with_its_columns():
    table = TABLE.round(1)
    table.loc[3] = [9, -9, 30]
    assert "(a 9, b -9, c 30)" in str(pre.outliers(pre.MultivariateNormal().fit(table)))
