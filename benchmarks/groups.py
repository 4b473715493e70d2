"""`python -m benchmarks.groups [PATTERN]` runs each command with its default model on many small groups.

Each run is a whole process. It is set against the same command on measurements with `--model normal`, or for lifetimes
against `predict`. The goals are 12 times that job's CPU seconds, and 600 MB.
"""

import re
import shlex
import tempfile
from functools import cache
from pathlib import Path

import click
import numpy as np
import polars as pl

from benchmarks.scale import run_measured

ROWS = 14  # in a group
MOST_TIMES, MOST_MEGABYTES = 12, 600

PREDICT = "predict {file} y --by site"
DECIDE = "decide {file} y --by site --about mean --threshold 11 --loss linear --cost-if-wrong above=1 "
LIFE = "life {file} hours --failed failed"
REGRESS = "predict {file} --by site --new {new} --formula "
ON_MEASUREMENTS = {
    "measurements": PREDICT,
    "estimate --next": "estimate {file} y --by site --about next --next 5 --too-high 1 --too-low 4",
    "decide --about mean": DECIDE + "--cost-if-wrong below=4",
    "monitor": "monitor {file} y --by site --baseline day<10",
    "backtest": "backtest {file} y --by site",
    "capability": "capability {file} y --by site --lower 2 --upper 25",
    "check": "check {file} y --by site",
    "compare": "compare {file} y --arm site --better higher",
    "interim": "interim {file} y --by site --future 10 --above 9 --probability 0.9",
}
OTHERS = {
    "overdispersed counts": "predict {file} count --by site",
    "estimate --next, counts": "estimate {file} count --by site --about next --next 5 --too-high 1 --too-low 4",
    "non-detects": "predict {file} level --by site",
    "defects out of trials": "predict {file} defects --trials trials --by site",
    "life": LIFE + " --by site",
    "life --within": LIFE + " --by site --within 200",
    "life --planned-cost": LIFE + " --by site --planned-cost 1 --failure-cost 10",
    "life, 12,000 rows": LIFE + " --rows 2..12001",
    "check, 3,650 intervals": "check {file} seen --upper found --rows 2..3651",
    "--time": PREDICT + " --time day",
    "--pool": PREDICT + " --pool",
    "--formula": REGRESS + "'y ~ day'",
}
# These fit each group on a grid or on thousands of nodes, most of them many times over.
HEAVY = {
    "check, counts": "check {file} count --by site",
    "check, non-detects": "check {file} level --by site",
    "check, defects": "check {file} defects --trials trials --by site",
    "check, lifetimes": "check {file} hours --failed failed --by site",
    "backtest, counts": "backtest {file} count --by site",
    "backtest, lifetimes": "backtest {file} hours --failed failed --by site",
    "predict, lifetimes": "predict {file} hours --failed failed --by site",
    "predict, intervals": "predict {file} seen --upper found --by site",
    "monitor, lifetimes": "monitor {file} hours --failed failed --by site --baseline day<10",
    "compare, lifetimes": "compare {file} hours --failed failed --arm site --better higher",
    "--formula, counts": REGRESS + "'count ~ day'",
    "--formula, non-detects": REGRESS + "'level ~ day'",
    "--formula, defects": REGRESS + "'defects ~ day' --trials trials",
    "--formula, lifetimes": REGRESS + "'hours ~ day' --failed failed",
}


def table(groups: int, *, unequal: bool = False) -> pl.DataFrame:
    """Synthetic columns of each kind, whose level differs from group to group."""
    sizes = np.ceil(np.random.default_rng(1).lognormal(np.log(ROWS) - 0.5, 1, groups)) if unequal else ROWS
    rng, site = np.random.default_rng(0), np.repeat(np.arange(groups), np.asarray(sizes, dtype=int))
    size, level = len(site), rng.lognormal(0, 0.2, groups)[site]
    life, watched = 1000 * level * rng.weibull(2, size), rng.uniform(500, 2000, size)
    trace, trials = level * rng.lognormal(0, 0.8, size), rng.integers(40, 200, size)
    return pl.DataFrame(
        {
            "site": site,
            "day": np.arange(size) - np.searchsorted(site, site),
            "y": level * rng.gamma(9, 10 / 9, size),
            "count": rng.poisson(level * rng.gamma(2, 5, size)),
            "level": np.where(trace < 0.6, "<0.6", trace.round(3).astype(str)),
            "trials": trials,
            "defects": rng.binomial(trials, rng.beta(3 * level, 50)),
            "hours": np.minimum(life, watched),
            "failed": life < watched,
            "seen": life * rng.uniform(0.7, 1, size),
            "found": life * rng.uniform(1.01, 1.3, size),
        }
    )


@click.command(help=__doc__)
@click.argument("pattern", default="")
@click.option("--groups", default=10_000, show_default=True)
@click.option("--cap", default=25, show_default=True, help="CPU seconds after which a run is stopped.")
@click.option("--heavy", is_flag=True, help="Run the jobs that take minutes instead. They need a higher cap.")
@click.option("--unequal", is_flag=True, help="Give the groups from one to hundreds of rows, as many on average.")
def main(pattern: str, groups: int, cap: int, heavy: bool, unequal: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, f"{name}.csv") for name in ("file", "new")}
        table(groups, unequal=unequal).write_csv(paths["file"], float_precision=4)
        pl.DataFrame({"site": range(groups), "day": ROWS}).write_csv(paths["new"])
        quoted = {name: shlex.quote(str(path)) for name, path in paths.items()}

        @cache
        def measure(line: str) -> tuple[float, float]:
            return run_measured(shlex.split(line.format(**quoted)), cap)[1:]

        click.echo("| job | CPU s | normal, CPU s | times | peak MB | goals |\n|---|---|---|---|---|---|")
        for name, line in (HEAVY if heavy else ON_MEASUREMENTS | OTHERS).items():
            if re.search(pattern, name):
                cpu, peak = measure(line)
                normal = measure(ON_MEASUREMENTS.get(name, PREDICT) + " --model normal")[0]
                verdict = "met" if cpu <= MOST_TIMES * normal and peak < MOST_MEGABYTES else "missed"
                taken = f"over {cap}" if cpu >= cap else f"{cpu:.1f}"
                click.echo(f"| {name} | {taken} | {normal:.1f} | {cpu / normal:.1f} | {peak:,.0f} | {verdict} |")


if __name__ == "__main__":
    main()
