"""A whole process, from a small CSV file to a prediction interval."""

import compileall
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import predecide as pre
from benchmarks import envstats
from benchmarks.harness import Inputs, Race

SCRIPT = """
import sys, pandas
from scipy import stats
x = pandas.read_csv(sys.argv[1])["x"]
print(list(map(float, stats.t.interval(0.95, len(x) - 1, x.mean(), x.std() * (1 + 1 / len(x)) ** 0.5))))
"""


def races(inputs: Inputs) -> Iterator[Race]:
    compileall.compile_dir(Path(pre.__file__).parent, quiet=1)  # as an installed package is
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "x.csv")
        np.savetxt(path, inputs.rng(12).normal(0.8, 0.01, max(inputs.size(30), 3)), fmt="%.4f", header="x", comments="")
        command = [Path(sys.executable).with_name("predecide"), "predict", path, "x"]

        def ours(*options: str) -> list[float]:
            found = json.loads(subprocess.check_output([*command, *options, "--format", "json"]))
            return [found["low"], found["high"]]

        def script() -> list[float]:
            return json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT, path]))

        name, peers = "first answer from the command line", {"pandas + SciPy script": script}
        normal = partial(ours, "--model", "normal")
        yield Race(f"{name}, normal model", 2.5, normal, peers, repeats=11)
        yield Race(f"{name}, default model", 2.5, ours, peers, rtol=0.02, repeats=11)  # it allows for other shapes
        if envstats.is_installed():  # R's whole run takes less time than importing SciPy does
            in_r = partial(envstats.numbers_from, f"predIntNorm(read.csv('{path.as_posix()}')$x)$interval$limits")
            yield Race(f"{name}, against R", None, normal, {"Rscript + EnvStats": in_r})
