"""Time and peak memory of the command line on Parquet data sets of growing size: `python -m benchmarks.scale`.

Give other sizes in millions of rows, as in `python -m benchmarks.scale 10 40`. Each million takes 11 MB of disk.
"""

import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

GROUPS = 100_000
FILE_ROWS = 5_000_000
MOST_MEGABYTES = 1_000
# A child starts with its parent's peak memory on record, so a small process stands between this one and the command.
MEASURED = """
import resource, subprocess, sys
cap = int(sys.argv[1])
resource.setrlimit(resource.RLIMIT_CPU, (cap + 1, cap + 1))
if subprocess.run(sys.argv[2:]).returncode > 0:
    sys.exit(1)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024), file=sys.stderr)
"""


def write_part(folder: Path, number: int) -> np.ndarray:
    """A file of rows in no order. Returns each group's count and total."""
    rng = np.random.default_rng(number)
    groups, values = rng.integers(GROUPS, size=FILE_ROWS), rng.normal(10, 2, FILE_ROWS)
    pl.DataFrame({"unit": groups, "x": values}).write_parquet(folder / f"part-{number:03}.parquet")
    return np.array([np.bincount(groups, minlength=GROUPS), np.bincount(groups, values, GROUPS)])


def run_measured(words: list[str], cap: int = 3600) -> tuple[bytes, float, float]:
    """The output, CPU seconds and peak resident megabytes of a command, which is stopped past `cap` CPU seconds."""
    program = Path(sys.executable).with_name("predecide")
    command = [sys.executable, "-c", MEASURED, str(cap), program, *words, "--format", "csv"]
    run = subprocess.run(command, capture_output=True, check=False)
    if run.returncode:
        sys.exit(run.stderr.decode())
    cpu, peak = map(float, run.stderr.split()[-2:])
    return run.stdout, cpu, peak / 1e6


def measure(folder: Path, means: np.ndarray) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak resident megabytes of a whole run, whose answer is checked."""
    start = time.perf_counter()
    output, cpu, peak = run_measured(["predict", str(folder), "x", "--by", "unit", "--model", "normal"])
    wall = time.perf_counter() - start
    np.testing.assert_allclose(pl.read_csv(io.BytesIO(output))["median"], means, rtol=1e-9)
    return wall, cpu, peak


def main(millions: list[int]) -> None:
    print("| rows | wall s | CPU s | CPU s per million rows | peak MB |\n|---|---|---|---|---|")
    files, totals = 0, np.zeros((2, GROUPS))
    with tempfile.TemporaryDirectory() as name:
        for size in sorted(millions):
            while files * FILE_ROWS < size * 10**6:
                totals += write_part(Path(name), files)
                files += 1
            wall, cpu, peak = measure(Path(name), totals[1] / totals[0])
            rows = files * FILE_ROWS // 10**6
            print(f"| {rows} million | {wall:.1f} | {cpu:.1f} | {cpu / rows:.3f} | {peak:,.0f} |", flush=True)
            if peak > MOST_MEGABYTES:
                sys.exit(f"The peak is above the goal of {MOST_MEGABYTES:,} MB.")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [20, 60, 200])
