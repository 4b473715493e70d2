"""`predecide calibrate` and `predecide classify` on Geisser's examples."""

import json

import pandas as pd
import pytest
from biometry import NEW_MALES, SEX, SKULLS
from click.testing import CliRunner

from predecide.cli.main import main

LINE = "calibrate line.csv --formula read~true"
SKULL = "classify skulls.csv --class sex"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    read = [5.6, 4.1, 7.2, 8.9, 10.4, 12.1, 14.9, 13.0, 16.2, 17.8]
    pd.DataFrame({"true": [2, 2, 4, 4, 6, 6, 8, 8, 10, 10], "read": read}).to_csv("line.csv", index=False)
    pd.DataFrame({"read": [15, 6]}).to_csv("readings.csv", index=False)
    skulls = pd.DataFrame([*SKULLS, [1500, 900]], columns=["length", "width"])
    skulls.assign(sex=[*SEX, None], museum="x").to_csv("skulls.csv", index=False)
    pd.DataFrame(NEW_MALES[:8], columns=["length", "width"])[["width", "length"]].to_csv("new.csv", index=False)


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def figures(line):
    return json.loads(run(f"{line} --format json").output)


def test_calibrate():
    assert figures(LINE)["slope"] == pytest.approx(1.51)
    one = figures(f"{LINE} --reading 15 --level 0.9")
    assert [one["low"], one["high"]] == pytest.approx([7.282502624, 9.787026468])
    assert figures(f"{LINE} --new readings.csv")["median"] == pytest.approx([8.534764546, 2.80288492])
    assert figures(f"{LINE} --reading 15 --prior-mean 5 --prior-sd 2")["median"] < one["median"]


def test_classify():
    assert figures(f"{SKULL} --share equal")["error"] == pytest.approx(0.3196518251)
    joint = figures(f"{SKULL} --new new.csv --method joint --covariance separate --share M=0.7 --share F=0.3")
    assert ("".join(joint["labels"]), joint["probability"]) == ("FMFMFMFM", pytest.approx(0.0211821296))
    one = "classify skulls.csv --formula sex~length+width --reading length=1312 --reading width=782"
    assert figures(one)["probabilities"][0][1] == pytest.approx(0.3227855902)
    text = run(f"{one} --cost-if-missed M=3 --cost-if-missed F=1").output
    assert "in class M" in text and "1 row with a blank" in text


@pytest.mark.parametrize("line", [LINE, f"{LINE} --new readings.csv", SKULL, f"{SKULL} --new new.csv"])
def test_every_output(line, tmp_path):
    assert run(f"{line} --format csv --report page.html").exit_code == 0
    assert "<svg" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("calibrate line.csv --formula read~true:read", "one column"),
        (f"{LINE} --level 0.9", "no effect"),
        (f"{LINE} --reading 3 --prior-mean 5", "--prior-sd"),
        (f"{LINE} --new new.csv", '"read"'),
        ("classify skulls.csv", "--class"),
        ("classify skulls.csv --formula sex~length+museum", "categories"),
        (f"{SKULL} --share M=1", "each of: F, M"),
        (f"{SKULL} --reading lenght=1", "Did you mean"),
        (f"{SKULL} --method joint", "no effect"),
    ],
)
def test_bad_input(line, message):
    result = run(line)
    assert result.exit_code == 2 and message in result.output
