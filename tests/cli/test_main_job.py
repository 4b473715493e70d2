"""The main job from the command line."""

import pytest
from pytest import approx
from run_command import answer, refusal, run

SIZES = [9.8, 10.4, 10.1, 9.5, 10.9, 10.2, 9.7, 10.6]
FAULTS = [4, 5, 6, 6, 7, 7, 7, 8, 8, 8, 9, 9, 9, 10, 10, 11, 11, 11, 12, 14]
STOP_OR_GO = "--threshold 10 --loss linear --if-above stop --if-below continue --cost-if-wrong stop=1"


def table(name, values):
    return "\n".join([f"row,{name}", *(f"{i},{value}" for i, value in enumerate(values))]) + "\n"


@pytest.fixture
def sizes(tmp_path):
    (tmp_path / "sizes.csv").write_text(table("size", SIZES))
    return tmp_path / "sizes.csv"


@pytest.fixture
def faults(tmp_path):
    (tmp_path / "faults.csv").write_text(table("faults", FAULTS))
    return tmp_path / "faults.csv"


def test_predict_from_a_file(sizes):
    found = answer("predict {} size --model normal --above 11", sizes)
    assert (found["low"], found["median"], found["high"]) == approx((8.95843448981, 10.15, 11.3415655102))
    assert found["probability"] == approx(0.0677516111645)
    assert (found["n"], found["missing"]) == (8, 0)


def test_an_upper_limit_from_standard_input():
    found = answer("predict - size --model normal --side upper --level 0.99", stdin=table("size", SIZES))
    assert (found["low"], found["high"]) == (None, approx(11.6607075409))


def test_will_900_of_the_next_1000_bearings_fit():
    found = answer("predict --n 30 --mean 0.8056 --sd 0.00928 --above 0.79 --next 1000 --at-least 900")
    assert found["probability_at_least"] == approx(0.910385443547)


def test_a_row_for_each_group(tmp_path):
    (tmp_path / "lines.csv").write_text("line,size\nb,5\na,1\nb,7\na,2\nb,9\na,4\nc,3\n")
    found = answer("predict {} size --model normal --by line --level 0.9", tmp_path / "lines.csv")
    assert found["groups"] == ["a", "b", "c"]
    assert found["high"] == [approx(7.48370379), approx(13.74341784), None]


def test_an_impasse_under_plausible_priors(faults):
    line = f"decide {{}} faults --model poisson --about rate {STOP_OR_GO} --cost-if-wrong continue=20..50"
    found = answer(line + " --prior-mean 6..11 --prior-n 6..10", faults)
    assert found["action"] == "impasse"
    assert found["break_even"]["low"] == approx(14.8820146379)


@pytest.mark.parametrize(("cost", "action"), [("5..20", "continue"), ("20..50", "impasse"), ("30..50", "stop")])
def test_each_cost_is_charged_to_its_own_action(cost, action):
    line = f"decide --events 87 --exposure 10 --about rate {STOP_OR_GO} --cost-if-wrong continue={cost}"
    assert answer(line)["action"] == action
    done = run(line + " --fail-on stop")
    assert done.returncode == (3 if action == "stop" else 0)
    assert action in done.stdout.splitlines()[0].lower()


def test_the_next_count_is_not_the_rate():
    line = f"decide --events 87 --exposure 10 {STOP_OR_GO} --cost-if-wrong continue=2"
    assert answer(line + " --about rate")["probability_above"] == approx(0.0946355267472)
    assert answer(line + " --about next")["probability_above"] == approx(0.271415867097)
    assert "--about" in refusal(line)


def test_how_many_spares(faults):
    line = "estimate {} faults --model poisson --about next --next 3 --loss linear --too-high 1 --too-low 9"
    assert answer(line, faults)["value"] == 33


def test_bad_input_is_explained(sizes, tmp_path):
    assert "size" in refusal("predict {} szie --model normal", sizes).replace("sizes.csv", "")
    assert "0.95" in refusal("predict {} size --model normal --level 95", sizes)
    assert "absent.csv" in refusal("predict {} size --model normal", tmp_path / "absent.csv")
    (tmp_path / "typo.csv").write_text("size\n9.8\n10.4\nten\n9.5\n")
    assert "ten" in refusal("predict {} size --model normal", tmp_path / "typo.csv")


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("predict --n 5 --mean 1 --sd 1 --by site", "--by"),
        ("predict --n 5 --mean 1", "--sd"),
        ("predict --n 5 --mean 1 --sd 1 --events 3", "--n"),
        ("predict --n 5 --mean 1 --sd 1 --prior-mean 3", "--prior-n"),
        ("predict --n 5 --mean 1 --sd 1 --at-least 3", "--next"),
        ("estimate --n 5 --mean 1 --sd 1 --about mean --next 3", "--next"),
        ("estimate --n 5 --mean 1 --sd 1 --about mean --too-low 9..2", "low"),
        ("decide --n 5 --mean 1 --sd 1 --about mean --threshold 0 --cost-if-wrong above=1", "below=COST"),
    ],
)
def test_an_option_that_is_missing_or_has_no_effect(line, named):
    assert named in refusal(line)
