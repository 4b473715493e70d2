"""With one word of an example wrong, a command answers or exits with 2. It never prints a traceback or nan."""

import random
import re
from pathlib import Path

import pytest
from careless_commands import invoke, slips_of, words_of

from predecide.cli.main import COMMANDS

TRIED = 40  # for each command, of the several hundred


@pytest.mark.parametrize("command", COMMANDS)
def test_one_bad_word(command, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    for words in random.Random(command).sample(list(slips_of(command)), TRIED):
        done = invoke(words)
        if done.exit_code == 2:
            assert "Error: " in done.stderr and not done.stdout, words
        else:
            assert done.exit_code in (0, 3) and not re.search(r"\bnan\b", done.stdout), words


def test_a_future_size_may_have_an_exponent():
    start = words_of("predict --n 30 --mean 5 --sd 1 --above 0 --next")
    assert invoke([*start, "1e3"]).stdout == invoke([*start, "1000"]).stdout != ""
    assert "whole number" in invoke([*start, "2.5"]).stderr


@pytest.mark.parametrize("option", ["--shape 2", "--prior-mean 0"])
def test_a_regression_refuses_the_settings_of_other_models(option):
    done = invoke(words_of(f"predict a.csv --formula y~x --new examples/glue_planned.csv {option}"))
    assert f"{option.split()[0]} has no effect" in done.stderr


def test_the_new_rows_are_looked_for_before_the_fit():
    done = invoke(words_of("predict examples/glue.csv --formula absent~hours --new nowhere.csv"))
    assert 'Cannot read "nowhere.csv"' in done.stderr
