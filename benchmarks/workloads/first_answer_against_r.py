"""The job of `first_answer` against R, whose whole run takes less time than importing SciPy does."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import envstats
from benchmarks.harness import Race
from benchmarks.workloads import first_answer


def races() -> Iterator[Race]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "x.csv")
        np.savetxt(path, np.random.default_rng(12).normal(0.8, 0.01, 30), fmt="%.4f", header="x", comments="")
        script = partial(envstats.numbers_from, f"predIntNorm(read.csv('{path.as_posix()}')$x)$interval$limits")
        peer = "Rscript + EnvStats"
        peers, recorded = ({peer: script}, {}) if envstats.is_installed() else ({}, {peer: 0.20})
        own_races = first_answer.races()  # its file lasts as long as this does
        race = next(own_races)
        yield replace(race, name=f"{race.name}, against R", goal=None, peers=peers, recorded=recorded)
