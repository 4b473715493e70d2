"""R's EnvStats as a peer, where `Rscript` is on the PATH and has it."""

import shutil
import subprocess
from collections.abc import Sequence
from functools import cache


def numbers_from(script: str) -> list[float]:
    """Run a script that ends in a vector of numbers."""
    whole = f"suppressMessages(library(EnvStats)); cat(format(local({{{script}}}), digits = 15))"
    return [float(word) for word in subprocess.check_output(["Rscript", "-e", whole], text=True).split()]


@cache
def is_installed() -> bool:
    probe = ["Rscript", "-e", "library(EnvStats)"]
    return bool(shutil.which("Rscript")) and subprocess.run(probe, capture_output=True, check=False).returncode == 0


def timed_calls(calls: Sequence[str]) -> tuple[float, list[float]]:
    """The seconds that these calls take inside R, so without its start-up, and their values."""
    seconds, *values = numbers_from(f"taken <- system.time(found <- c({', '.join(calls)})); c(taken[[3]], found)")
    return seconds, values
