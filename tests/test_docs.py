"""Every command shown in the README, the guide or a --help runs and prints what the page says; links lead somewhere."""

import doctest
import operator
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import predecide as pre
from predecide.cli.main import COMMANDS, main

ROOT = Path(__file__).parent.parent
TRANSCRIPT = re.compile(r"^\$ predecide ((?:.*\\\n)*.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)
EXAMPLE = re.compile(r"^ +predecide ((?:.*\\\n)*.*)", re.MULTILINE)
GUIDES = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "examples/README.md", *GUIDES]
SHOWN = [
    pytest.param(*found, id=f"{page.name}-{place}")
    for page in PAGES
    for place, found in enumerate(TRANSCRIPT.findall(page.read_text(encoding="utf-8")))
]


@pytest.fixture(autouse=True)
def _beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"^```.*?^```", "", read(page), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def short_name(page):
    return page.relative_to(ROOT).as_posix()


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


@pytest.mark.parametrize("page", PAGES, ids=short_name)
def test_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=short_name)
def test_names_in_the_text_exist(page):
    for name in re.findall(r"\bpre\.(\w+(?:\.\w+)*)", prose(page)):
        operator.attrgetter(name)(pre)


@pytest.mark.parametrize("call", re.findall(r"\| `((?:fit\.|pre\.)[^`]*interval\([^`]*)` \|", read("docs/from-r.md")))
def test_the_calls_that_replace_r_run(call):
    rng = np.random.default_rng(0)
    x = rng.poisson(50, 300)
    data = {"x": x, "censored": x < 42, "d": {"x": x, "y": rng.normal(x)}, "new": {"x": 50}}
    low, high = eval(call, {"pre": pre, "fit": pre.Normal().fit(x), **data})
    assert low < 50 < high


def test_every_page_is_in_the_navigation_and_the_index():
    pages = {page.relative_to(ROOT / "docs").as_posix() for page in GUIDES}
    assert set(re.findall(r"[\w/-]+\.md", read("mkdocs.yml"))) == pages
    guides = {page for page in pages if "/" not in page} - {"index.md"}
    assert guides <= set(re.findall(r"[\w-]+\.md", read("docs/index.md")))


def test_every_command_and_example_file_is_described():
    assert set(re.findall(r"^\| `(\w+)` \|", read("docs/command-line.md"), re.MULTILINE)) == set(COMMANDS)
    files = {path.name for path in (ROOT / "examples").iterdir()} - {"README.md"}
    assert set(re.findall(r"^\| `(.*?)` \|", read("examples/README.md"), re.MULTILINE)) == files


def test_every_public_name_is_in_the_reference():
    reference = "".join(map(read, (ROOT / "docs/api").iterdir()))
    assert set(pre.__all__) <= set(re.findall(r"^::: predecide\.(?:\w+\.)*(\w+)$", reference, re.MULTILINE))
