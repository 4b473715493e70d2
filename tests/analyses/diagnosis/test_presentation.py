"""Every result of diagnosis prints, exports and draws, and the two commands give the library's answers."""

import json

import pytest
from click.testing import CliRunner
from compare import close
from matplotlib.figure import Figure
from scipy import stats

import predecide as pre
from predecide import losses
from predecide.cli.main import main

TABLES = [[80, 10], [6, 4]], [[1, 4], [9, 86]]
COSTS = "--false-positive-cost 1 --false-negative-cost 2"
UNSURE = pre.between(0.05, 0.3)


def clinic():
    return pre.screening(pre.Prior.beta(45, 5), 0.95, pre.Prior.beta(2, 50), draws=1000)


RESULTS = {
    "screening": clinic,
    "screening, ranges": lambda: pre.screening(pre.between(0.8, 0.9), 0.95, UNSURE),
    "screening, sample": lambda: pre.screening(0.9, pre.Prior.beta(95, 5), positives=90, screened=500, draws=1000),
    "screening, groups": lambda: pre.screening(0.9, 0.95, pre.Binomial().from_summary([1, 9], [50, 50])),
    "chances": lambda: clinic().exceeds(),
    "stock": lambda: clinic().prepare(20, cost=1, benefit=5, screened=200),
    "two tests": lambda: pre.two_tests(*TABLES, prevalence=0.1, loss=losses.Constant(over=30, under=90), cost=(1, 2)),
    "two tests, impasse": lambda: pre.two_tests(*TABLES, prevalence=pre.between(0.05, 0.6)),
    "cutoff": lambda: pre.cutoff([1, 2, 4, 5], [3, 6, 7], prevalence=0.4, loss=losses.Quadratic()),
    "cutoff, gray": lambda: pre.cutoff(stats.norm(), stats.norm(2), prevalence=UNSURE),
    "cutoff, half open": lambda: pre.cutoff(stats.norm(), stats.norm(1, 0.5), prevalence=pre.between(0.05, 0.5)),
    "cutoff, no help": lambda: pre.cutoff(stats.norm(), stats.norm(1, 0.5), prevalence=0.05),
    "limits": lambda: pre.ordinary_range(stats.norm(), stats.norm(0, 4), prevalence=UNSURE),
    "limits, empty": lambda: pre.ordinary_range(stats.norm(), stats.norm(0, 4), prevalence=0.95),
}


@pytest.mark.parametrize("name", RESULTS)
def test_every_format(name):
    result = RESULTS[name]()
    assert "nan" not in str(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert len(result.to_frame())
    assert result.plot(Figure().subplots()).get_xlabel()


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def answer(line):
    return json.loads(run(f"{line} --format json").output)


@pytest.fixture
def markers(tmp_path):
    path = tmp_path / "markers.csv"
    path.write_text("level,ill\n-1,no\n-2,no\n-3,no\n,no\n-7,yes\n-8,yes\n-9.5,yes\n4,\n")
    return f"cutoff {path} level --class ill --prevalence 0.5 {COSTS}"


def test_screen():
    assert answer("screen --sensitivity 0.9 --specificity 0.95 --prevalence 0.01")["ppv"] == close(2 / 13)
    survey = answer("screen --sensitivity 103/122 --specificity 399/401 --positives 50 --screened 3330")
    assert survey["prevalence"] == close(0.009734076693)
    both = answer(f"screen --cases 80 10 6 4 --controls 1 4 9 86 --prevalence 0.1 --names X Y {COSTS}")
    assert both["sensitivity"]["X"] == close(91 / 102)


def test_cutoff(markers):
    text = run(f"{markers} --positive yes --direction below").output
    assert "positive if level < -5" in text
    assert "1 blank left out" in text and "1 row with no class" in text
    assert answer(f"{markers} --positive yes --two-sided")["low"] == -5
    assert -7 < answer(f"{markers} --positive no --model normal")["value"] < -3


@pytest.mark.parametrize(
    "line, cause",
    [
        ("screen --sensitivity 0.9", "--specificity"),
        ("screen --sensitivity 50/45 --specificity 0.9 --prevalence 0.1", "--sensitivity"),
        ("screen --sensitivity 0.9 --specificity 0.9 --prevalence 0.1 --cost 1 2", "--cost has no effect"),
        ("screen --cases 8 1 1 1 --controls 1 1 1 8 --prevalence 0.1", "--false-positive-cost"),
        (f"screen --cases 8 1 1 1 --controls 1 1 1 8 --positives 3 --screened 9 {COSTS}", "twice"),
        ("{} --positive maybe", "'yes'"),
        ("{} --positive yes --two-sided --direction below", "--direction"),
    ],
)
def test_refusals(line, cause, markers):
    done = run(line.format(markers))
    assert done.exit_code == 2
    assert cause in done.output
