"""With no --model, a command answers as `Auto` does in Python."""

import json
from pathlib import Path

import pytest
from careless_commands import invoke, words_of

import predecide as pre

REPAIRS = "examples/repairs.csv hours --arm crew"  # skewed
SIGNUPS = "examples/signups.csv signups --trials visitors --arm page --control old"  # six tests, taken as one


@pytest.fixture(autouse=True)
def _beside_the_examples(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])


def figures(line):
    return json.loads(invoke(words_of(f"{line} --format json")).stdout)


@pytest.mark.parametrize(
    "options, settings",
    [("", {}), ("--pooled", {"pooled": True}), ("--next 1", {"m": 1}), ("--about median", {"about": "median"})],
)
def test_compare_answers_as_python_does(options, settings):
    expected = pre.compare(pre.Auto().fit("hours", data="examples/repairs.csv", by="crew"), **settings)
    found = figures(f"compare {REPAIRS} --better lower {options}")
    assert found["probability_largest"] == pytest.approx(expected.probability_largest)


def test_overdispersed_counts_are_not_taken_as_binomial():
    found, plain = (figures(f"compare {SIGNUPS} --better higher {model}") for model in ("", "--model binomial"))
    assert found["lift_high"][0] - found["lift_low"][0] > 3 * (plain["lift_high"][0] - plain["lift_low"][0])


@pytest.mark.parametrize("values, family", [([3, 0, 2, 4, 1, 2, 3, 5], "Poisson"), ([0, 1, 1, 0, 0, 1], "Binomial")])
def test_check_takes_counts_as_counts(tmp_path, values, family):
    (path := tmp_path / "a.csv").write_text("\n".join(["x", *map(str, values)]))
    assert figures(f"check {path} x")["model"] == family
