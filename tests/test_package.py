"""The package as a whole."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.version import Version

import predecide as pre

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("name", sorted(set(pre.__all__) - {"Figure"}))
def test_every_public_name_loads_and_is_documented(name):
    assert getattr(pre, name).__doc__


def test_the_first_answer_loads_no_slow_library(tmp_path):
    (tmp_path / "x.csv").write_text("x\n1.5\n2.5\n4.5\n")
    script = (
        "import sys; from predecide.cli.main import main; "
        "main(['predict', sys.argv[1], 'x', '--model', 'normal'], standalone_mode=False); print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "x.csv"], capture_output=True, text=True, check=True
    )
    assert not {"scipy.stats", "scipy.optimize", "pandas", "matplotlib", "formulaic"} & set(done.stdout.split())


def test_the_oldest_versions_that_are_tested_are_the_floors():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    floors = [each.split(">=") for each in (*project["dependencies"], *project["optional-dependencies"]["classify"])]
    pins = [line.split("==") for line in (ROOT / "constraints-oldest.txt").read_text().split()]
    assert {name: Version(floor) for name, floor in floors} == {name: Version(pin) for name, pin in pins}


def test_without_scikit_learn_only_classifying_is_refused():
    script = (
        "import sys; sys.modules['sklearn'] = None; from predecide import *; from predecide.cli.main import main; "
        "main(['classify', 'examples/seeds.csv', '--class', 'variety'])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert (done.returncode, "pip install scikit-learn" in done.stderr) == (2, True)
