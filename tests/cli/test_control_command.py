import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from compare import close
from scipy import stats

from predecide.cli.main import main

KILN = [str(Path(__file__).parents[2] / "examples" / "kiln.csv"), "--formula", "strength ~ heat + minutes + clay"]


def run(options, *data):
    return CliRunner().invoke(main, ["control", *data, *options.split()], catch_exceptions=False)


def test_counts_need_no_file():
    answer = json.loads(run("--events 23 --exposure 7.5 --target 12 --format json").output)
    assert answer["setting"] == close({"exposure": 7.5 * 11.5 / 24.5})


def test_limits_choices_and_a_budget():
    options = "--at-least 90 --given clay=red --limit heat=150.. --choices minutes=30,40 --cost heat=2 --budget 380"
    answer = json.loads(run(options + " --bound heat=0.. --format json", *KILN).output)
    assert answer["setting"] == close({"heat": 190, "minutes": 40})
    assert answer["at_limit"] == ["budget"]


@pytest.mark.parametrize(
    "options",
    ["", "--target 80 --at-most 3", "--at-most 80 --too-high 2", "--target 80 --limit heat=5", "--target 8 --events 3"],
)
def test_bad_options_are_refused(options):
    assert run(options, *KILN).exit_code == 2


def test_counts_in_a_file_get_the_default_model(tmp_path):
    counts = stats.nbinom(2, 2 / 8).rvs(1000, random_state=0)
    (file := tmp_path / "counts.csv").write_text("\n".join(map(str, ["faults", *counts])))
    answer = json.loads(run("--at-least 4 --at-most 9 --format json", str(file), "faults").output)
    assert answer["model"] == "NegativeBinomial"
    truth = stats.nbinom(2, 2 / (2 + 6 * answer["setting"]["exposure"]))
    assert answer["probability"] == close(truth.cdf(9) - truth.cdf(3), abs=0.03)
