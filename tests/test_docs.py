"""Every command shown in the README, the guide or a --help runs, and prints what the page says."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from predecide.cli.main import COMMANDS, main

ROOT = Path(__file__).parent.parent
TRANSCRIPT = re.compile(r"^\$ predecide ((?:.*\\\n)*.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)
EXAMPLE = re.compile(r"^ +predecide ((?:.*\\\n)*.*)", re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SHOWN = [
    pytest.param(*found, id=f"{page.name}-{place}")
    for page in PAGES
    for place, found in enumerate(TRANSCRIPT.findall(page.read_text(encoding="utf-8")))
]


@pytest.fixture(autouse=True)
def _beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def run(line):
    return CliRunner().invoke(
        main, shlex.split(line.replace("\\\n", " ")), prog_name="predecide", catch_exceptions=False
    )


@pytest.mark.parametrize(("line", "shown"), SHOWN)
def test_transcripts(line, shown):
    printed = run(line).output
    assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE), (
        printed
    )


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_every_help_has_an_example_that_runs(command):
    examples = EXAMPLE.findall(run(f"{command} --help").output)
    assert examples
    assert [run(line).exit_code for line in examples] == [0] * len(examples)
