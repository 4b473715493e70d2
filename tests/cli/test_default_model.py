import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from predecide.cli.main import main

SKEWED = np.random.default_rng(8).lognormal(1, 1, 40).round(3)
COSTS = "--cost-if-wrong above=1 --cost-if-wrong below=3"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = (
        f"{x},{int(x) ** 2},{i % 5 == 0},{i % 3 == 0 and 'ok'},{'<1' if x < 1 else x}\n" for i, x in enumerate(SKEWED)
    )
    (tmp_path / "x.csv").write_text("x,count,running,state,lab\n" + "".join(rows))
    return lambda line: CliRunner().invoke(main, line.split(), prog_name="predecide", catch_exceptions=False)


@pytest.fixture
def answer(run):
    return lambda line: json.loads(run(f"{line} --format json").stdout)


@pytest.mark.parametrize(
    ("line", "model"),
    [
        ("predict x.csv running", "Binomial"),
        ("predict x.csv state --success ok", "Binomial"),
        ("predict x.csv count --model negative-binomial", "NegativeBinomial"),
    ],
)
def test_the_pick(answer, line, model):
    assert answer(line)["model"] == model


@pytest.mark.parametrize("column", ["x", "count", "lab"])
@pytest.mark.parametrize("about", ["next", "next --next 4", "mean", "sd"])
def test_every_question_rests_on_the_model_of_predict(answer, column, about):
    found = answer(f"decide x.csv {column} --about {about} --threshold 5 --loss linear {COSTS}")
    assert found["model"] == answer(f"predict x.csv {column}")["model"]


def test_a_total_with_non_detects_averages_m_times_the_mean(answer):
    mean, total = (
        answer(f"estimate x.csv lab --loss quadratic --about {about}") for about in ("mean", "next --next 9")
    )
    assert total["value"] == pytest.approx(9 * mean["value"], rel=0.02)


def test_an_estimate_with_its_standard_error(answer):
    found = answer("estimate --estimate 1.8 --se 0.6 --df 12 --about mean --too-low 39")
    assert found["value"] == pytest.approx(stats.t.ppf(0.975, 12, 1.8, 0.6))


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("predict x.csv x --prior-mean 1 --prior-n 2", "--model"),
        ("predict x.csv count --model poisson --success 1", "--success has no effect"),
        ("predict x.csv count --exposure x --running running", "with --exposure"),
        ("predict --estimate 1", "--se"),
        ("predict --estimate 1 --se 1 --n 3", "--n has no effect"),
        ("predict x.csv x --se 1", "--se has no effect"),
    ],
)
def test_refusals(run, line, said):
    result = run(line)
    assert result.exit_code == 2
    assert said in result.output
