"""The command line decides nothing: with default settings, each command gives what its Python call gives."""

import json
from pathlib import Path

import pandas as pd
import pytest
from careless_commands import invoke, words_of

import predecide as pre
from predecide import losses
from predecide.cli.main import COMMANDS

pytestmark = pytest.mark.usefixtures("_among_the_examples")


@pytest.fixture
def _among_the_examples(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2] / "examples")


def repairs(**options):
    return pre.Auto().fit("hours", data="repairs.csv", **options)


def seals():
    return pre.Auto().fit("hours", failed="failed", data="pump_seals.csv")


def markers(status):
    return pd.read_csv("markers.csv").query("status == @status")["level"]


def seeds():
    known = pd.read_csv("seeds.csv")
    return pre.PredictiveClassifier().fit(known[["length", "width"]], known["variety"])


def counts(successes, trials):
    return pre.Binomial().from_summary(successes, trials)


BESIDE = {
    "areas districts.csv --area code --estimate rate --se se": lambda: pre.small_areas(
        "rate", se="se", area="code", data="districts.csv"
    ),
    "backtest repairs.csv hours": lambda: pre.backtest(pre.Auto(), "hours", data="repairs.csv"),
    "boundaries --model binomial --looks 15,30 --above 0.3 --probability 0.95 --futility 0.05": lambda: pre.boundaries(
        pre.Binomial(), [15, 30], above=0.3, probability=0.95, futility=0.05
    ),
    "calibrate standards.csv --formula signal~concentration": lambda: pre.calibrate(
        "signal ~ concentration", data="standards.csv"
    ),
    "capability repairs.csv hours --lower 0.2 --upper 20": lambda: pre.capability(repairs(), lower=0.2, upper=20),
    "classify seeds.csv --class variety --new new_seeds.csv": lambda: seeds().classify(pd.read_csv("new_seeds.csv")),
    "compare repairs.csv hours --arm crew --better lower": lambda: pre.compare(repairs(by="crew"), better="lower"),
    "control kiln.csv --formula strength~heat --target 80": lambda: pre.control(
        pre.Regression("strength ~ heat").fit("kiln.csv"), 80
    ),
    "cutoff markers.csv level --class status --positive ill --prevalence 0.1 "
    "--false-positive-cost 1 --false-negative-cost 1": lambda: pre.cutoff(
        markers("well"), markers("ill"), prevalence=0.1
    ),
    "decide repairs.csv hours --about mean --threshold 3 --cost-if-wrong above=1 --cost-if-wrong below=4": lambda: (
        pre.decide(repairs().posterior("mean"), 3, losses.Constant(under=4))
    ),
    "estimate repairs.csv hours --about next --next 5 --too-high 1 --too-low 9": lambda: pre.estimate(
        repairs().predict_total(5), losses.Linear(under=9)
    ),
    "inspect export.csv": lambda: pre.inspect("export.csv"),
    "interim --successes 16 --trials 23 --future 17 --above 0.6 --probability 0.9": lambda: pre.interim(
        counts(16, 23), future=17, above=0.6, probability=0.9
    ),
    "life pump_seals.csv hours --failed failed --at 2000": lambda: pre.life(seals(), at=2000),
    "life pump_seals.csv hours --failed failed --planned-cost 1 --failure-cost 9": lambda: pre.replacement(
        seals(), planned=1, failure=9
    ),
    "life stability.csv --formula assay~month --lower 95": lambda: pre.shelf_life(
        pre.Regression("assay ~ month").fit("stability.csv"), "month", lower=95
    ),
    "monitor repairs.csv hours --new repairs.csv": lambda: pre.monitor(repairs(), "hours", data="repairs.csv"),
    "plan --good 0.01 --bad 0.06": lambda: pre.acceptance_plan(good=0.01, bad=0.06),
    "predict repairs.csv hours": lambda: pre.forecast(repairs()),
    "predict wells.csv arsenic --by well": lambda: pre.forecast(pre.Auto().fit("arsenic", data="wells.csv", by="well")),
    "screen --sensitivity 45/50 --specificity 188/200 --prevalence 0.04": lambda: pre.screening(
        counts(45, 50), counts(188, 200), 0.04
    ),
}


def printed(line):
    done = invoke(words_of(f"{line} --format json"))
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


@pytest.mark.parametrize("line", BESIDE)
def test_a_command_gives_what_its_call_gives(line):
    expected = BESIDE[line]().to_dict()
    assert {name: figure for name, figure in printed(line).items() if name in expected} == expected


def test_check_ranks_as_select_does():
    fits = {"normal": pre.Normal(), "lognormal": pre.LogNormal()}
    expected = pre.select({name: model.fit("hours", data="repairs.csv") for name, model in fits.items()})
    assert printed("check repairs.csv hours --models normal,lognormal")["selection"] == expected.to_dict()


def test_every_command_is_tried():
    assert {"check", *(line.split()[0] for line in BESIDE)} == set(COMMANDS)
