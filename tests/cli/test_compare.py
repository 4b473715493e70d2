"""`predecide compare`."""

import json
import shlex

import pytest
from careless_commands import invoke
from compare import close

ROWS = "test,arm,x,n\nx,A,120,1000\nx,B,140,1000\ny,A,30,400\ny,B,22,380\nz,B,5,50\n"
MANY = "--by test --control A"
COSTS = "--cost-if-wrong B=4 --cost-if-wrong A=1"


@pytest.fixture
def compare(tmp_path):
    (path := tmp_path / "tests.csv").write_text(ROWS)
    start = ["compare", str(path), *shlex.split("x --model binomial --trials n --arm arm")]
    return lambda line: invoke(start + shlex.split(line))


def test_many_tests(compare):
    found = json.loads(compare(f"--better higher {MANY} --format json").stdout)
    assert found["best"] == ["B", "A", "skipped"]
    assert found["probability_beats_control"][:4] == close([0, 0.90824732, 0, 0.16927895], rel=1e-6)


@pytest.mark.parametrize("better, best", [("higher", "B"), ("lower", "A")])
def test_ranking_without_a_control(compare, better, best):
    assert json.loads(compare(f"--better {better} --format json").stdout)["best"] == best


@pytest.mark.parametrize("better, actions", [("higher", ["B", "A", "skipped"]), ("lower", ["A", "B", "skipped"])])
def test_costs_decide_each_test(compare, better, actions):
    done = compare(f"--better {better} {MANY} {COSTS} --fail-on B --format json")
    assert (json.loads(done.stdout)["action"], done.exit_code) == (actions, 3)


@pytest.mark.parametrize(
    "line, message",
    [
        ("", "--better"),
        ("--better higher --by test", "--control"),
        ("--better higher --control a", 'Did you mean "A"'),
        ("--better higher --margin 0", "--margin has no effect"),
        ("--better higher --shrink", "--shrink has no effect"),
        ("--better higher --control A --next 5", "--next has no effect"),
        ("--better higher --control A --split A", "ARM=SHARE"),
        ("--better higher --control A --cost-if-wrong A=1", "B=COST"),
    ],
)
def test_refusals(compare, line, message):
    done = compare(line)
    assert done.exit_code == 2 and message in done.stderr


@pytest.mark.parametrize("more", ["", "--cost-if-wrong treated=4 --cost-if-wrong control=1", "--next 10"])
def test_two_summaries_answer_as_a_file_of_them_does(tmp_path, more):
    (path := tmp_path / "arms.csv").write_text("arm,x,n\ntreated,18,40\ncontrol,11,42\n")
    control = "" if "--next" in more else "--control control"
    end = f"--better higher {more} --format json".split()
    from_file = invoke(["compare", str(path), *f"x --model binomial --trials n --arm arm {control}".split(), *end])
    summaries = "compare --successes 18 --trials 40 --control-successes 11 --control-trials 42"
    assert json.loads(invoke(summaries.split() + end).stdout) == json.loads(from_file.stdout)


def test_one_summary_is_not_enough():
    done = invoke(shlex.split("compare --successes 18 --trials 40 --better higher"))
    assert done.exit_code == 2 and "--control-successes" in done.stderr
