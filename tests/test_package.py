"""The package as a whole."""

import subprocess
import sys

import pytest

import predecide as pre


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
