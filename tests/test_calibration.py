"""The quick size of `python -m calibration`, and proof that its scores can fail."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import predecide as pre


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    return lambda name: import_module(f"calibration.{name}")


def test_stated_probabilities_come_true(module):
    sections = module("sections")
    rows = [row for title in sections.SECTIONS for row in sections.run(title, quick=True)]
    assert len(rows) > 50
    assert [row.cells() for row in rows if not row.holds] == []


def test_a_model_that_is_too_sure_is_caught(module):
    world = replace(module("worlds").EXACT_BY_DEFAULT[1], model=pre.Normal(sd=1.5))
    (row,) = module("one_column").rows([world], np.random.default_rng(0), 0.2)
    assert all(row.figures[name].excess > 0 for name in ("next value", "parameters", "prediction", "tolerance"))
    assert "FAILS" in module("scoring").markdown([row])
