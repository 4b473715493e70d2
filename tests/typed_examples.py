"""Type-check the manual's examples as a user's programs. `make lint` runs it from the root."""

import doctest
import re
import shutil
import sys
from pathlib import Path

from mypy import api

PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]
FOLDER = Path("build/typed_examples")
NAMES = "import numpy as np; import predecide as pre; from predecide import losses"  # as in conftest.py
MISTAKES = {
    'pre.compare(pre.Normal().fit([1, 2, 4]), better="hihger")': "arg-type",
    'pre.Normal().fit([1, 2, 4]).prediction_interval(side="left")': "arg-type",
    'pre.select([], criterion="waic")': "arg-type",
    "pre.Normal().fit([1, 2, 4]).predcit()": "attr-defined",
}
# The project's own settings, so that mypy's cache is shared, less the demand that a user annotate everything.
LENIENT = "# mypy: allow-untyped-defs, allow-untyped-calls, allow-any-generics, allow-redefinition"


def examples_of(page):
    """A page's examples, each at its line of the page. Those that show an exception are left out."""
    text = page.read_text(encoding="utf-8")
    lines = [NAMES] + [""] * text.count("\n")
    for example in doctest.DocTestParser().get_examples(text):
        if example.exc_msg is None:
            source = example.source.splitlines()
            lines[example.lineno : example.lineno + len(source)] = source
    return lines


def main():
    programs = {page.stem.replace("-", "_"): examples_of(page) for page in PAGES}
    # Strict mypy reports an ignore that is not needed, so each mistake must be caught.
    programs["mistakes"] = [NAMES, *(f"{line}  # type: ignore[{code}]" for line, code in MISTAKES.items())]
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    for name, lines in programs.items():
        (FOLDER / f"page_{name}.py").write_text("\n".join([*lines, LENIENT, ""]), encoding="utf-8")
    report, failure, status = api.run(["src", str(FOLDER)])
    pages = {page.stem.replace("-", "_"): str(page) for page in PAGES}
    print(re.sub(r"\S*page_(\w+)\.py", lambda found: pages.get(found[1], found[0]), report + failure), end="")
    return status


if __name__ == "__main__":
    sys.exit(main())
