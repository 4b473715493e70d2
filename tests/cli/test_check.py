"""`predecide check`."""

import csv
from pathlib import Path

import pytest

import predecide as pre
from tests.support.compare import close
from tests.support.run_command import answer, refusal, run

EXAMPLES = Path(__file__).parents[2] / "examples"
REPAIRS, GLUE = EXAMPLES / "repairs.csv", EXAMPLES / "glue.csv"


def test_the_figures_are_those_of_the_library():
    found = answer("check {} hours --models normal,lognormal", REPAIRS)
    fit = pre.LogNormal().fit("hours", data=REPAIRS)
    assert found["selection"]["best"] == found["checked"] == "lognormal"
    assert found["outliers"]["p_value"] == close(pre.outliers(fit).p_value)
    assert found["outliers"]["most_extreme"] == found["influence"]["most_influential"] == 17


def test_rows_are_named_as_in_the_file():
    table = run("check {} hours --model lognormal --where crew=day --format csv", REPAIRS).stdout
    oddest = min(csv.DictReader(table.splitlines()), key=lambda row: float(row["p_each"]))
    assert (oddest["row"], oddest["file_row"]) == ("8", "19")


def test_families_that_cannot_be_fitted_are_named():
    found = answer("check - y --by g", stdin="y,g\n-1,a\n2,a\n0.5,a\n9,b\n11,b\n10.2,b\n")
    assert found["selection"]["best"] == "normal by g"
    assert set(found["omitted"]) == {"lognormal", "exponential", "weibull", "gamma", "influence"}


def test_formulas():
    found = answer("check {} --formula 'strength ~ hours' --formula 'strength ~ 1' --criterion bic", GLUE)
    assert found["selection"]["parameters"] == {"strength ~ hours": 3, "strength ~ 1": 2}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("hours --models normal,poison", 'Did you mean "poisson"'),
        ("hours --model normal --criterion aic", "no effect"),
        ("hours --formula 'hours ~ crew'", "not both"),
    ],
)
def test_refusals(options, said):
    assert said in refusal("check {} " + options, REPAIRS)


def test_overdispersed_counts_are_checked_as_such(tmp_path):
    (path := tmp_path / "counts.csv").write_text("faults\n" + "\n".join(map(str, [0, 7, 2, 15, 1, 4, 0, 9, 3, 22] * 3)))
    assert "NegativeBinomial" in run("check {} faults", path).stdout


def test_a_series_is_checked_in_time_order(tmp_path):
    """A value that is ordinary for the year is an outlier for its month."""
    rows = list(csv.DictReader((EXAMPLES / "power.csv").read_text().splitlines()))
    rows[42]["mwh"] = "620"
    (path := tmp_path / "power.csv").write_text(
        "month,mwh\n" + "".join(f"{r['month']},{r['mwh']}\n" for r in rows[::-1])
    )
    assert "The value 620 at month 2025-07 is an outlier" in run("check {} mwh --time month", path).stdout
    assert answer("check {} mwh", path)["outliers"]["p_value"] > 0.5
    assert "--models has no effect" in refusal("check {} mwh --time month --models normal", path)
    assert "without --time" in refusal("check {} mwh --season 4", path)
