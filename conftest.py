import os
import sys
from pathlib import Path

import numpy as np
import pytest

import predecide as pre


@pytest.fixture(autouse=True)
def _names_for_examples(doctest_namespace):
    doctest_namespace.update(pre=pre, losses=pre.losses, np=np)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def real_data():
    """The folder of public data files, which are not part of the project."""
    folder = os.environ.get("PREDECIDE_REAL_DATA")
    if not folder:
        pytest.skip("PREDECIDE_REAL_DATA names no folder of real files")
    return Path(folder)
