"""Expected values come from SciPy, or a quadrature over the posterior that a second method confirmed."""

import math

import numpy as np
import pandas as pd
import pytest
from run_command import answer, run
from scipy import optimize, stats

import predecide as pre

ASSAY = {"month": [0, 3, 6, 9, 12, 18, 24], "assay": [100.4, 99.3, 99.1, 97.8, 97.6, 95.7, 94.9]}


def close(expected, rel=1e-5, abs=0.0):
    return pytest.approx(expected, rel=rel, abs=abs)


def lots():
    month = np.tile([0, 3, 6, 9, 12, 18], 6)
    start = np.repeat([101.2, 99.4, 100.3, 98.9, 100.9, 99.8], 6)
    assay = start - 0.25 * month + np.random.RandomState(9).normal(0, 0.3, 36)
    return {"batch": np.repeat(list("abcdef"), 6), "month": month, "assay": assay.round(2)}


def test_shelf_life():
    """The roots of the classical one-sided bounds: Student's t for the mean, and the noncentral t for 99% of units."""
    fit = pre.Regression("assay ~ month").fit(ASSAY)
    assert pre.shelf_life(fit, "month", lower=92).time == close(32.39918, 1e-4)
    assert pre.shelf_life(fit, "month", lower=92, content=0.99).time == close(27.82079, 1e-4)


def test_shelf_life_for_a_new_batch():
    """By a grid over both sds, with the default priors. The mean of all batches would last 21.3."""
    fit = pre.Regression("assay ~ month + (1 | batch)", family=pre.Normal()).fit(lots())
    assert pre.shelf_life(fit, "month", lower=94).time == close(16.82, 0.03)


def classical(columns, assay, row, tail):
    """Where the lower t bound on the least-squares mean meets 94. `row` gives the design at a time."""
    design = np.column_stack(columns).astype(float)
    slopes, (squares,), *_ = np.linalg.lstsq(design, assay)
    df = len(assay) - len(slopes)
    spread = np.linalg.inv(design.T @ design) * squares / df
    return optimize.brentq(
        lambda t: row(t) @ slopes - stats.t.isf(tail, df) * np.sqrt(row(t) @ spread @ row(t)) - 94, 0, 99
    )


def test_the_earliest_of_the_batches():
    formula = "assay ~ month + batch"
    found = pre.shelf_life(pre.Regression(formula, family=pre.Normal()).fit(lots()), "month", lower=94)
    assert found.setting == {"batch": "d"}
    assert found.time == close(
        classical(
            [lots()["month"], *(lots()["batch"] == each for each in "abcdef")],
            lots()["assay"],
            lambda t: np.r_[t, np.eye(6)[3]],
            0.05,
        )
    )
    assert found.plot().has_data()


def test_both_limits_share_the_risk_in_each_group():
    fit = pre.Regression("assay ~ month", family=pre.Normal()).fit(lots(), by="batch")
    first = {name: values[:6] for name, values in lots().items()}
    found = pre.shelf_life(fit, "month", lower=94, upper=103)
    assert found.time[0] == close(classical([np.ones(6), first["month"]], first["assay"], lambda t: np.r_[1, t], 0.025))
    assert f"for {fit.groups[found.time.argmin()]}" in str(found)


def test_out_from_the_start_or_never():
    fit = pre.Regression("assay ~ month", family=pre.Normal()).fit(ASSAY)
    assert [pre.shelf_life(fit, "month", **limit).time for limit in ({"lower": 101}, {"upper": 105})] == [0, math.inf]


def test_shelf_life_on_the_command_line(tmp_path):
    pd.DataFrame(ASSAY).to_csv(path := tmp_path / "assay.csv", index=False)
    assert answer("life {} --formula assay~month --lower 92", path)["time"] == close(32.39918, 1e-4)
    assert "--lower" in run("life {} --formula assay~month", path).stderr


@pytest.mark.parametrize(
    ("formula", "message"),
    [("log(assay) ~ month", "LogNormal"), ("assay ~ month + heat", "given="), ("assay ~ heat", "month")],
)
def test_formulas_that_leave_the_question_open(formula, message):
    fit = pre.Regression(formula, family=pre.Normal()).fit({**ASSAY, "heat": [25, 30, 25, 30, 25, 30, 25]})
    with pytest.raises(pre.InputError, match=message):
        pre.shelf_life(fit, "month", lower=92)


def test_a_curve_that_crosses_the_limit_and_turns_back():
    month = np.tile([0, 3, 6, 9, 12, 18, 24], 2)
    assay = 100 - month + 0.04 * month**2 + np.repeat([-1e-4, 1e-4], 7)
    fit = pre.Regression("assay ~ month + I(month^2)", family=pre.Normal()).fit({"month": month, "assay": assay})
    assert pre.shelf_life(fit, "month", lower=93.84).time == pytest.approx(11, abs=0.01)  # the roots are 11 and 14
