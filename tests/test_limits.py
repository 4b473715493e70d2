"""Past each limit of docs/limits.md comes a quick refusal. Each runs in a process with little memory and time."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from run_command import capped, refusal, run

CAPS = capped(RLIMIT_CPU=8, RLIMIT_DATA=2 * 2**30)

# Each call, and what its refusal must say.
CALLS = {
    "normal.predict_count(10**16, above=10)": "2^53",
    "normal.predict_total(range(1, 10**12))": "too many entries",
    "normal.predict().rvs(10**12)": "1,000,000,000",
    "normal.predict_joint(10**6)": "3,000",
    "fit('vector').predict_joint(10**12)": "100,000,000",
    "pre.decide(normal.predict(), 10, sum([ranged_loss] * 6, ranged_loss))": "at most 12",
    "pre.compare(pre.Poisson(RANGED).fit(range(13), by=range(13)))": "at most 12",
    "pre.NormalMixture(components=21)": "20",
    "pre.Regression('y ~ C(g)').fit({'y': np.arange(5000.0), 'g': np.arange(5000) // 2})": "2,000",
    "pre.Regression('y ~ poly(x, 21)')": "20",
    "pre.Regression('y ~ (a + b + c + d)^20')": "too many terms",
    "pre.Regression('y ~ x + z', bounds=dict.fromkeys(['x', 'z', 'Intercept'], (0, 1)))": "one or two",
    "pre.boundaries(pre.Binomial(), range(1, 10**12), above=0.3, probability=0.9, futility=0.1)": "20,000",
    "pre.boundaries(pre.Binomial(), [10**12], above=0.3, loss=linear, cost=1)": "30,000",
    "pre.boundaries((pre.Binomial(), pre.Binomial()), [10**6], above=0, probability=0.9)": "5,000,000",
    "pre.interim(pre.difference(counts, counts), future=10**12, above=0, alpha=0.025)": "future is too large",
    "call('sample_size', sizes=range(1, 10**12))": "100,000",
    "pre.screening(0.9, 0.95, positives=10, screened=10**12)": "20,000,000",
    "call('screening', draws=10**12)": "10,000,000",
    "call('areas.assess', replications=10**12)": "replications",
    "pre.perturb(normal, 'student', range(1, 10**12))": "1,000",
    "pre.calibrate(X, VALUES, prior=normal).predict(np.ones(10**6))": "100,000",
    "pre.control(fit('regression'), 10, choices={'x': range(10**12)})": "10,000",
    "pre.reuse.tune(max, X, candidates=range(10**12))": "100,000",
    "pre.PredictiveClassifier().fit(np.c_[X, VALUES], ARMS).predict_joint(np.ones((21, 2)))": "2^20",
    "pre.PredictiveClassifier().fit(np.c_[X, VALUES], list('aaabbbcc')).error_rates(10**12)": "draws is too large",
    "pre.Regression('y ~ C(g)').fit({'y': np.arange(1e6), 'g': np.arange(10**6) % 1500})": "Work in batches",
    "pre.difference(vast_counts, vast_counts).predict().cdf(0)": "2e+07",
    "fit('weibull').predict_failures(1, ages=[1, 5], counts=10**12)": "2e+09",
    "pre.compare(pre.Poisson().fit(range(8), by=range(8))).orderings()": "at most 7",
    "pre.compare(pre.Poisson(RANGED).fit(range(5), by=range(5))).orderings()": "at most 4",
    "pre.assess({'mean': np.mean}, lambda rng, truth: [truth], 0, replications=10**12)": "10,000,000",
    "pre.boundaries(pre.Poisson(), [1e15, 2e15], above=1, probability=0.9, futility=0.1).operating(1)": "too many",
    "pre.interim(pre.difference(normal, normal), future=range(1, 20_000), above=0, probability=0.9)": "10,000",
    "pre.interim(many_measurements, future=9, about='mean', above=[0] * 31, probability=0.9)": "at most 30",
    "call('two_tests', prevalence=None, screened_with_both=[[10**6] * 2] * 2)": "1e+09",
    "pre.cutoff(vast_counts.predict(), vast_counts.predict_total(2), prevalence=0.1, loss=linear)": "2,000,000",
}
SCRIPT = """
import json, sys
import numpy as np
import predecide as pre
from careless import ARMS, RANGED, VALUES, X, fit, outcome, sound_calls

normal, counts, linear = fit("normal"), fit("binomial"), pre.losses.Linear()
many_measurements = pre.MultivariateNormal().fit(np.eye(40)[:, :31])
vast_counts = pre.Poisson().fit([10**14])
ranged_loss = pre.losses.Linear(over=pre.between(1, 2), under=pre.between(1, 2))


def call(name, **changes):
    return sound_calls()[name](**changes)


for code in json.load(sys.stdin):
    try:
        print(json.dumps(outcome(lambda: eval(code))), flush=True)
    except Exception as error:
        print(json.dumps(repr(error)), flush=True)
"""


@pytest.fixture(scope="module")
def outcomes():
    """All the calls share one process, and its few seconds."""
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        input=json.dumps(list(CALLS)),
        capture_output=True,
        text=True,
        cwd=Path(__file__).parent / "support",
        preexec_fn=CAPS,
        timeout=120,
    )
    return dict(zip(CALLS, map(json.loads, done.stdout.splitlines()), strict=False))


@pytest.mark.parametrize("call", CALLS)
def test_a_call_past_a_limit_is_refused(call, outcomes):
    assert outcomes[call].startswith("Refused") and CALLS[call] in outcomes[call], outcomes[call]


def test_a_command_past_a_limit_is_refused():
    line = "boundaries --model binomial --looks 1..1000000000000 --above 0.3 --probability 0.9 --futility 0.1"
    assert "20,000" in refusal(line, preexec_fn=CAPS)


@pytest.mark.parametrize("sign", "*:")
def test_a_formula_that_multiplies_out_without_end(tmp_path, sign):
    (path := tmp_path / "a.csv").write_text("y\n1\n2\n")
    terms = sign.join(f"(a{number}+b{number})" for number in range(24))
    assert "too many terms" in refusal(f"check {{}} --formula 'y ~ {terms}'", path, preexec_fn=CAPS)


def refusal_of(path):
    return refusal("predict {} x --model normal", path, preexec_fn=CAPS)


def save_workbook(path, **cells):
    book = openpyxl.Workbook()
    for place, value in {"A1": "x", "A2": 1, "A3": 2, "A4": 4, **cells}.items():
        book.active[place] = value
    book.save(path)
    return path


def test_a_line_without_end(tmp_path):
    (path := tmp_path / "a.csv").write_text("1," * 30_000_000)
    assert "1,000,000 characters" in refusal_of(path)


def test_a_stray_cell_in_the_far_corner_of_a_sheet(tmp_path):
    assert "50,000,000 cells" in refusal_of(save_workbook(tmp_path / "a.xlsx", XFD1048576=1))


def test_a_workbook_that_unzips_to_too_much(tmp_path):
    with zipfile.ZipFile(save_workbook(tmp_path / "small.xlsx")) as small:
        parts = {name: small.read(name) for name in small.namelist()}
    head, mark, tail = parts.pop(sheet := "xl/worksheets/sheet1.xml").partition(b"</sheetData>")
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as large:
        for name, content in parts.items():
            large.writestr(name, content)
        with large.open(sheet, "w") as stream:
            stream.writelines([head, *[b"<row><c><v>1</v></c></row>" * 40_000] * 250, mark, tail])
    assert "250 MB" in refusal_of(tmp_path / "a.xlsx")


def test_a_file_with_too_many_rows_to_hold(tmp_path):
    pl.select(x=pl.repeat(1.5, 20_000_001)).write_parquet(path := tmp_path / "a.parquet")
    assert "20,000,000" in refusal("inspect {}", path, preexec_fn=CAPS)


def test_counts_with_long_tails_are_ranked_in_seconds(tmp_path):
    rows = [f"{arm},{count}" for arm, count in zip("aaaabbbb", [0, 7, 2, 15, 1, 4, 0, 22], strict=True)]
    (path := tmp_path / "a.csv").write_text("\n".join(["arm,x", *rows]))
    done = run("compare {} x --arm arm --better higher --next 1", path, preexec_fn=capped(RLIMIT_CPU=20))
    assert 'largest: "a", with a chance of 5' in done.stdout  # of the 16 pairs, "a" wins 8 and ties 1
