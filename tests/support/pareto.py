"""The family that the manual adds from outside the package, taken from its page."""

import doctest
from pathlib import Path

import numpy as np

import predecide as pre

_page = (Path(__file__).parents[2] / "docs/own-family.md").read_text(encoding="utf-8")
_names = {"np": np, "pre": pre}
exec(doctest.DocTestParser().get_examples(_page)[0].source, _names)
Pareto = _names["Pareto"]
