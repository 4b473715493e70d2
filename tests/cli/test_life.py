import json
import math

import pytest
from click.testing import CliRunner

from predecide.cli.main import main


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), prog_name="predecide", catch_exceptions=False)


def answer(*words):
    return json.loads(run(*words, "--format", "json").stdout)


@pytest.fixture
def units(tmp_path):
    path = tmp_path / "units.csv"
    path.write_text(
        "hours,failed,n\n410,1,1\n620,1,1\n700,1,1\n790,1,1\n880,1,1\n950,1,1\n200,0,30\n500,0,20\n800,0,10\n"
    )
    return path


def test_a_fleet(units):
    found = answer(
        "life",
        units,
        "hours",
        "--failed",
        "failed",
        "--counts",
        "n",
        "--model",
        "weibull",
        "--at",
        200,
        "--within",
        200,
    )
    assert [found["probability"], found["failures"]] == pytest.approx([0.00061277404, 8.4072333])
    assert found["censoring"] == {"exact": 6, "running": 60, "below": 0, "within": 0}


@pytest.mark.parametrize(("options", "shape"), [([], 1), (["--shape", 2], 2), (["--model", "exponential"], 1)])
def test_no_failures_give_the_classical_bound(units, options, shape):
    found = answer("life", units, "hours", "--failed", "failed", "--counts", "n", "--where", "failed=0", *options)
    total = 30 * 200**shape + 20 * 500**shape + 10 * 800**shape
    assert found["b_life_low"] == pytest.approx((total * math.log(0.9) / math.log(0.05)) ** (1 / shape))
    assert "b_life" not in found


def test_the_totals_of_a_test_with_no_failures():
    found = answer("life", "--events", 0, "--exposure", 1000, "--at", 100)
    assert found["share_high"] == pytest.approx(1 - 0.05**0.1)
    assert found["censoring"]["running"] == 0


@pytest.mark.parametrize(
    "options",
    [
        ["--within", 5],
        ["--b-life", 100],
        ["--failed", "failed", "--running", "failed"],
        ["--model", "lognormal", "--shape", 2],
        ["--prior-mean", 5, "--prior-n", 2],
    ],
)
def test_refusals(units, options):
    assert run("life", units, "hours", *options).exit_code == 2


def test_every_well_and_substance(real_data):
    by = ["--by", "WellName", "--by", "Constituent", "--units", "Units"]
    found = answer("predict", real_data / "groundwater_wells.csv", "Result", "--model", "lognormal", *by)
    assert 0 < len(found["skipped"]) == found["median"].count(None) < len(found["groups"]) / 2


@pytest.mark.parametrize(("options", "shape"), [([], 1), (["--shape", 2], 2), (["--model", "exponential"], 1)])
@pytest.mark.parametrize("others", ["A,410,1\nA,620,1\nA,700,1\nA,900,0\n", "A,410,1\nA,900,0\n"], ids=["some", "one"])
def test_a_group_with_no_failures_gets_its_bound_beside_others(tmp_path, others, options, shape):
    path = tmp_path / "sites.csv"
    path.write_text(f"site,hours,failed\n{others}B,500,0\nB,800,0\n")
    found = answer("life", path, "hours", "--failed", "failed", "--by", "site", "--at", 300, *options)
    total = 500**shape + 800**shape
    assert found["b_life_low"][1] == pytest.approx((total * math.log(0.9) / math.log(0.05)) ** (1 / shape))
    assert found["share_high"][1] == pytest.approx(1 - 0.05 ** (300**shape / total))
    assert found.get("b_life", [None, None])[1] is None
    assert "B" not in found["skipped"]
