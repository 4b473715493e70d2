"""The interim, boundaries and plan commands give what the library does."""

import json
import shlex

import pandas as pd
import pytest
from click.testing import CliRunner
from compare import close

import predecide as pre
from predecide.cli.main import main

ARMS = "site,arm,y\n" + "".join(
    f"{site},{arm},{y}\n" for site in "ab" for arm, ys in (("new", (5, 7, 6, 9)), ("old", (4, 6, 5))) for y in ys
)


def run(line):
    return CliRunner().invoke(main, shlex.split(line), prog_name="predecide", catch_exceptions=False)


def answer(line):
    done = run(line + " --format json")
    assert done.exit_code == 0, done.output
    return json.loads(done.output)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "--successes 16 --trials 23 --prior-mean 0.6 --prior-n 1 --future 17 --above 0.6 --probability 0.9",
            0.56555890,
        ),
        (
            "--n 20 --mean -0.3 --known-sd 1 --future 5 --future inf --below 0 --probability 0.95",
            [0.38602010, 0.91014375],
        ),
        (
            "--events 18 --exposure 40 --control-events 29 --control-exposure 42 --future 60 --future-control 55 "
            "--below 0 --alpha 0.025",
            0.56084582,
        ),
        (
            "--n 40 --mean 12.1 --control-n 22 --control-mean 10 --known-sd 5 --pooled --prior-mean 0 --prior-n 8 "
            "--future 60 --future-control 28 --above 0 --probability 0.975",
            0.40091335,
        ),
    ],
)
def test_interim_from_summaries(line, expected):
    assert answer(f"interim {line}")["probability_of_success"] == close(expected, 1e-7)


def test_interim_on_two_arms_in_a_file(tmp_path):
    (tmp_path / "arms.csv").write_text(ARMS)
    line = f"interim {tmp_path / 'arms.csv'} y --model normal --arm arm --control old --pooled --future 9 --above 0"
    fit = pre.difference(pre.Normal().fit([5, 7, 6, 9]), pre.Normal().fit([4, 6, 5]), pooled=True)
    expected = pre.interim(fit, future=9, above=0, alpha=0.025).probability_of_success
    assert answer(f"{line} --alpha 0.025 --by site")["probability_of_success"] == close([expected] * 2)
    assert "(new less old) is above 0" in run(f"{line} --alpha 0.025 --where site=a").output


def test_boundaries_and_their_characteristics():
    line = "boundaries --model binomial --prior-mean 0.2 --prior-n 1 --looks 10..36 --above 0.2 --probability 0.9"
    assert answer(f"{line} --futility 0.001")["type_i_error"] == close(0.0877792621403)
    assert answer(f"{line} --futility 0.001 --truth 0.4")["probability_of_success"] == close([0.9061814993931])


def test_plan_for_a_test_and_for_a_decision():
    assert answer("plan --model normal --arms 2 --effect 0.5 --sd 1 --sides 2")["n_total"] == 128
    plan = answer(
        "plan --model poisson --arms 1 --prior-mean 8.5 --prior-n 2 --threshold 10 --loss linear --cost 0.1 "
        "--cost-if-wrong above=10 --cost-if-wrong below=40"
    )
    assert (plan["n"], plan["cutoffs"]) == (10, [97, 98])


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("interim --successes 3 --trials 9 --future 5 --probability 0.9", "direction"),
        ("interim --successes 3 --trials 9 --future 5 --above 0.5 --alpha 0.1 --pooled", "--pooled"),
        ("interim --successes 3 --trials 9 --future 5 --above 0.5 --alpha 0.1 --known-sd 1", "--known-sd"),
        ("interim --successes 3 --trials 9 --control-successes 2 --future 5 --above 0 --alpha 0.1", "--control-trials"),
        ("boundaries --model normal --looks 5,9 --above 0 --alpha 0.1", "--known-sd"),
        ("boundaries --model binomial --looks five --above 0.5 --alpha 0.1", "--looks"),
        ("boundaries --model binomial --looks 9 --above 0.5 --alpha 0.1 --control-prior-n 3", "--arms 2"),
        ("boundaries --model binomial --looks 9 --above 0.5 --alpha 0.1 --robust 0.2", "--history"),
        ("boundaries --model binomial --looks 9 --above 0.5 --alpha 0.1 --history a.csv", "study,successes,trials"),
        ("boundaries --model binomial --arms 2 --looks 9 --above 0 --alpha 0.1 --truth 0.5", "--control-truth"),
        ("plan --good 0.01", "--bad"),
        ("plan --arms 1 --effect 0.1", "--model"),
        ("plan --model binomial --arms 1", "--effect"),
        ("plan --model binomial --arms 1 --effect 0.1 --baseline 0.2 --cost 3", "--cost"),
    ],
)
def test_refusals(line, named):
    done = run(line)
    assert (done.exit_code, named in done.output) == (2, True), done.output


@pytest.mark.parametrize(
    ("values", "columns", "family"),
    [
        ([1.2, 0.4, 9.5, 2.2, 0.7, 30.1, 1.9, 0.2, 4.4, 0.9, 14.0, 0.5], {}, "Normal"),
        ([3, 2, 2, 4, 1, 2, 3, 1, 2, 3, 1, 2], {"exposure": [2] * 12}, "Poisson"),
        ([0, 1, 1, 0, 1, 1, 0, 0, 1, 0, 1, 0], {}, "Binomial"),
    ],
)
def test_without_a_model_the_command_and_python_agree(tmp_path, values, columns, family):
    data = pd.DataFrame({"y": values, "arm": ["new", "old"] * 6, **columns})
    data.to_csv(path := tmp_path / "a.csv", index=False)
    line = (
        f"interim {path} y --arm arm --control old --future 30 --above 0 --alpha 0.05"
        + " --exposure exposure" * len(columns)
    )
    for model in (pre.Auto(), getattr(pre, family)()):
        fit = model.fit("y", data=data, by="arm", **{name: name for name in columns})
        expected = pre.interim(pre.difference(fit["new"], fit["old"]), future=30, above=0, alpha=0.05)
        assert answer(line)["probability_of_success"] == close(expected.probability_of_success)
    assert "automatically" in run(line).output


def test_overdispersed_counts_are_not_tested_as_binomial_in_silence(tmp_path):
    (path := tmp_path / "a.csv").write_text("y,n\n" + "".join(f"{y},50\n" for y in (2, 30, 11, 45, 7, 22)))
    done = run(f"interim {path} y --trials n --future 100 --above 0.3 --alpha 0.05")
    assert (done.exit_code, "--model binomial" in done.output, "too sure" in done.output) == (2, True, True)


def test_two_arms_by_their_truths_and_as_a_ratio():
    line = "boundaries --model binomial --arms 2 --looks 20,40,60 --above 0 --probability 0.975 --futility 0.1"
    found = answer(f"{line} --efficacy 0.99 --truth 0.3 --truth 0.55 --control-truth 0.3")
    assert found["probability_of_success"] == close([0.02466115, 0.77597324], 1e-6)
    arms = "--events 14 --exposure 40 --control-events 31 --control-exposure 40 --as-ratio"
    found = answer(f"interim {arms} --future 60 --below 0.7 --probability 0.95")
    assert found["probability_of_success"] == close(0.67357207, 1e-6)


def test_plan_for_a_lot_a_margin_and_a_hazard_ratio():
    found = answer("plan --good 0.01 --bad 0.06")
    assert (found["n"], found["c"]) == (110, 3)
    assert answer("plan --model binomial --arms 2 --baseline 0.8 --effect 0 --margin 0.1 --alpha 0.025")["n"] == 255
    assert answer("plan --model exponential --arms 2 --effect 0.7 --alpha 0.025")["n_total"] == 247
