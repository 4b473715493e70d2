"""Every function and method that the reference shows says what it returns."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import predecide as pre

ROOT = Path(__file__).parent.parent
ENTRY = re.compile(r"^::: (\S+)\n(?: +options:\n(?: +members: (.*)\n)?)?", re.MULTILINE)
HIDDEN = re.findall(r'- "!(.*)"', (ROOT / "mkdocs.yml").read_text(encoding="utf-8"))


def functions_in(name, shown, members=""):
    if inspect.isfunction(shown):
        yield name, shown
    elif members:
        for member in re.findall(r"\w+", members.replace("false", "")):
            if callable(getattr(shown, member)) and not inspect.isclass(getattr(shown, member)):
                yield f"{name}.{member}", getattr(shown, member)
    elif inspect.ismodule(shown):
        for member in shown.__all__:
            yield from functions_in(f"{name}.{member}", getattr(shown, member))
    elif inspect.isclass(shown):
        for member, value in vars(shown).items():
            is_method = inspect.isfunction(value) or isinstance(value, classmethod | staticmethod)
            if is_method and value.__doc__ and not any(re.search(pattern, member) for pattern in HIDDEN):
                yield f"{name}.{member}", value


def shown_on(page):
    for name, members in ENTRY.findall(page.read_text(encoding="utf-8")):
        yield from functions_in(name, pkgutil.resolve_name(name), members)


@pytest.mark.parametrize("page", sorted((ROOT / "docs/api").iterdir()), ids=lambda page: page.stem)
def test_what_the_reference_shows_has_a_returns_section(page):
    """A method that only the library calls belongs in the filters of mkdocs.yml, or has a private name."""
    shown = dict(shown_on(page))
    assert shown
    assert [name for name, function in shown.items() if "Returns:" not in (function.__doc__ or "")] == []


def test_every_public_function_is_shown():
    shown = {name for page in (ROOT / "docs/api").iterdir() for name, _ in shown_on(page)}
    assert {f"predecide.{name}" for name in pre.__all__ if inspect.isfunction(getattr(pre, name))} <= shown
