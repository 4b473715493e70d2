"""`predecide areas`."""

import csv
import io
from pathlib import Path

import pytest
from compare import close
from run_command import answer, refusal, run

DISTRICTS = Path(__file__).parents[2] / "examples" / "districts.csv"
MILK = "areas {} --estimate direct_est --se std_error --area small_area"


def test_the_published_answer_for_milk(real_data):
    found = answer(MILK + " --categorical major_area --method fay-herriot", real_data / "milk_small_areas.csv")
    assert found["between_variance"] == close(0.0185503, 3e-6)
    assert found["estimate"][:2] == close([1.021971, 1.047602], 1e-6)
    assert found["areas"] == [str(code) for code in range(1, 44)]
    assert not found["warnings"]


def test_codes_fitted_as_numbers_get_a_warning():
    assert "codes_as_numbers" in answer("areas {} rate --n sample --covariates region,claimants", DISTRICTS)["warnings"]


def test_the_table_keeps_the_order_and_the_codes_of_standard_input():
    line = (
        "areas - rate --se se --area code --categorical region --population people --threshold 0.2 --budget 900 "
        "--if-above fund --cost-if-wrong fund=1 --cost-if-wrong below=15 --loss linear --format csv"
    )
    text = DISTRICTS.read_text()
    rows = list(csv.DictReader(io.StringIO(run(line, stdin=text).stdout)))
    assert [row["code"] for row in rows] == [row["code"] for row in csv.DictReader(io.StringIO(text))]
    assert sum(float(row["award"]) for row in rows) == close(900)
    assert {row["action"] for row in rows} == {"fund", "below"}


def test_a_collapse_is_said_beside_a_csv_table():
    done = run("areas - y --se se --method fay-herriot --format csv", stdin="y,se\n1,4\n2,9\n3,4\n2,16\n")
    assert done.returncode == 0
    assert "ZERO" in done.stderr


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("rate", "--se"),
        ("--se se", "--estimate"),
        ("rate --se se --budget 5", "--threshold"),
        ("rate --se se --threshold 0.2 --loss linear", "--cost-if-wrong"),
        ("rate --se se --area region", "repeated"),
    ],
)
def test_refusals(options, said):
    assert said in refusal("areas {} " + options, DISTRICTS)
