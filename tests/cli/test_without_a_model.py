"""With no --model, a command picks a family under which its question has an answer, and says so."""

import json
from pathlib import Path

import pytest
from careless_commands import invoke, words_of

REPAIRS = "examples/repairs.csv hours --arm crew"  # skewed
COSTS = "--cost-if-wrong day=1 --cost-if-wrong night=2"
SIGNUPS = "examples/signups.csv signups --trials visitors --arm page --control old"  # six tests, taken as one


@pytest.fixture(autouse=True)
def _beside_the_examples(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])


def figures(line):
    return json.loads(invoke(words_of(f"{line} --format json")).stdout)


@pytest.mark.parametrize(
    "line, family",
    [
        (f"compare {REPAIRS} --better lower --control day", "normal"),
        (f"compare {REPAIRS} --better lower --pooled", "normal"),
        (f"compare {REPAIRS} --better lower --next 1", "lognormal"),
        (f"compare {REPAIRS} --better lower --about median", "lognormal"),
        (f"compare {REPAIRS} --better lower --control day --next 1 {COSTS}", "lognormal"),
    ],
)
def test_the_answer_is_that_of_the_family_named(line, family):
    assert figures(line) == figures(f"{line} --model {family}")
    assert "automatically" in invoke(words_of(line)).stdout


@pytest.mark.parametrize("line", [f"compare {SIGNUPS} --better higher"])
def test_overdispersed_counts_are_not_taken_as_binomial_in_silence(line):
    done = invoke(words_of(line))
    assert done.exit_code == 2 and "--model binomial" in done.stderr and "too sure" in done.stderr


@pytest.mark.parametrize("values, family", [([3, 0, 2, 4, 1, 2, 3, 5], "Poisson"), ([0, 1, 1, 0, 0, 1], "Binomial")])
def test_check_takes_counts_as_counts(tmp_path, values, family):
    (path := tmp_path / "a.csv").write_text("\n".join(["x", *map(str, values)]))
    assert figures(f"check {path} x")["model"] == family
