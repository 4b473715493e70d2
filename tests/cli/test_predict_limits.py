"""The limits that `predecide predict` gives beyond those for the next value."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from compare import close

import predecide as pre
from predecide.cli.main import main
from predecide.present.charts import Bars, Mark

SUMMARY = "--n 8 --mean 0 --sd 1"
GLUE = "examples/glue.csv --formula 'strength ~ hours'"


@pytest.fixture(autouse=True)
def _beside_the_examples(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])


def predict(line):
    return CliRunner().invoke(main, ["predict", *shlex.split(line)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("line", "high"),
    [
        ("--n 10 --mean 0 --sd 1 --content 0.9", 2.856310849),
        (f"{SUMMARY} --next 2", 2.96790891),
        (f"{SUMMARY} --next 3 --at-least 1 --occasions 10 --side upper", 1.3630018),
    ],
)
def test_limits(line, high):
    assert json.loads(predict(f"{line} --format json").output)["high"] == close(high, 1e-7)


def test_regression_answers_for_each_new_row():
    found = json.loads(predict(f"{GLUE} --new examples/glue_planned.csv --format json").output)
    hours, strength = np.loadtxt("examples/glue.csv", delimiter=",", skiprows=1).T
    assert found["median"] == close(np.polyval(np.polyfit(hours, strength, 1), [10, 18, 22]), 1e-10)
    assert (found["model"], found["n"]) == ("Regression", 18)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        (f"{SUMMARY} --content 0.9 --next 5", "--next"),
        (f"{SUMMARY} --above 1 --next 5 --occasions 2", "--occasions"),
        (f"{SUMMARY} --new examples/glue_planned.csv", "--new"),
        (GLUE, "--new"),
    ],
)
def test_options_that_do_not_go_together(line, named):
    done = predict(line)
    assert done.exit_code == 2
    assert named in done.output


def test_the_chart_has_the_data_and_the_limits_that_were_asked_for():
    result = pre.forecast(pre.Normal().fit(np.random.default_rng(1).normal(size=80)), content=0.9)
    layers = {type(layer): layer for layer in result.chart().layers}
    assert np.sum(layers[Bars].y) * layers[Bars].width == close(1)
    assert (layers[Mark].x.low, layers[Mark].x.high) == (result.low, result.high)
