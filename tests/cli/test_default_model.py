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
        ("predict x.csv x", "LogNormal"),
        ("predict x.csv count", "NegativeBinomial"),
        ("predict x.csv running", "Binomial"),
        ("predict x.csv state --success ok", "Binomial"),
        ("predict x.csv count --model negative-binomial", "NegativeBinomial"),
        (f"decide x.csv x --about next --threshold 5 {COSTS}", "LogNormal"),
        (f"decide x.csv x --about next --threshold 5 --loss linear {COSTS}", "Gamma"),
        (f"decide x.csv count --about mean --threshold 5 --loss linear {COSTS}", "NegativeBinomial"),
        ("estimate x.csv x --running running --about mean", "Weibull"),
        ("estimate x.csv x --by running --about next --next 4", "Gamma"),
    ],
)
def test_the_pick(answer, line, model):
    assert answer(line)["model"] == model


def test_a_mean_comes_from_gamma_at_its_likeliest_shape(run, answer):
    shape = stats.gamma.fit(SKEWED, floc=0)[0]
    median = stats.invgamma.median(40 * shape, scale=shape * SKEWED.sum())
    assert answer("estimate x.csv x --about mean")["value"] == pytest.approx(median, rel=1e-4)
    assert "shape fixed at its estimate" in run("estimate x.csv x --about mean").output


def test_a_total_with_non_detects_averages_m_times_the_mean(answer):
    mean, total = (
        answer(f"estimate x.csv lab --loss quadratic --about {about}") for about in ("mean", "next --next 9")
    )
    assert total["value"] == pytest.approx(9 * mean["value"], rel=1e-5)


def test_an_estimate_with_its_standard_error(answer):
    found = answer("estimate --estimate 1.8 --se 0.6 --df 12 --about mean --too-low 39")
    assert found["value"] == pytest.approx(stats.t.ppf(0.975, 12, 1.8, 0.6))


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("estimate x.csv x --about sd", "--model normal"),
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
