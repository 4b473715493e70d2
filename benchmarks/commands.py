"""The commands that `sweep` times, in this process: each at three sizes, for one group and many, in each format.

A label reads "command n=10 groups=1 plain json predict auto".
"""

import itertools
import shlex
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from click.testing import CliRunner

import predecide as pre
from predecide.cli.main import BadInput, main

SIZES = {1: (10, 1000, 10_000), 10_000: (10, 100)}  # rows in a group, by the number of groups
FORMATS = ("text", "json", "csv")

# A line is run for many groups if it has {by}, and with ranges if it has {prior} or {cost}.
STAKES = "--loss linear --cost-if-wrong above=1 --cost-if-wrong below={cost}"
ERRORS = "--prevalence 0.1 --false-positive-cost 1 --false-negative-cost {cost}"
LINES = {
    "inspect": "{file}",
    "predict auto": "{file} y {by}",
    "predict counts": "{file} count --exposure se {by}",
    "predict chance": "{file} y --model normal {prior} --above 8 --next 20 --at-least 15 {by}",
    "predict limits": "{file} y --model normal --next 3 --at-least 2 --occasions 10 {by}",
    "predict content": "{file} y --model lognormal --content 0.99 {by}",
    "predict formula": "{file} --formula 'y ~ a + arm' --new {file}",
    "predict summary": "--n {n} --mean 10 --sd 3 {prior}",
    "decide auto": "{file} y --about mean --threshold 11 {by} " + STAKES,
    "decide poisson": "{file} count --model poisson {prior} --about rate --threshold 11 {by} " + STAKES,
    "estimate auto": "{file} y --about next --too-high 1 --too-low {cost} {by}",
    "estimate total": "{file} count --model poisson {prior} --about next --next 5 --too-high 1 --too-low {cost} {by}",
    "life": "{file} y --failed passed --at 12 --b-life 10 --within 2 {by}",
    "compare binomial": "{file} passed --model binomial --arm arm --control old --better higher {by}",
    "compare normal": "{file} y --model normal --arm arm --control old --better higher {by}",
    "interim binomial": "{file} passed --model binomial --future {n} --above 0.7 --probability 0.9 {by}",
    "interim arms": "{file} y --model normal {prior} --arm arm --control old --future {n} --above 0 --alpha 0.025 {by}",
    "boundaries": "--model binomial --looks 5,{n} --above 0.3 --probability 0.95 --futility 0.05",
    "boundaries loss": "--model binomial --looks 5,{n} --above 0.4 --cost 0.0001 " + STAKES,
    "plan": "--model binomial --arms 2 --baseline 0.3 --effect 0.15 --alpha 0.025",
    "plan loss": "--model normal --known-sd 10 --prior-mean 1 --prior-n 4 --arms 1 --cost 0.002 " + STAKES,
    "check": "{file} y",
    "check formula": "{file} --formula 'y ~ a' --formula 'y ~ a + b'",
    "control formula": "{file} --formula 'y ~ a + b' --target 11 --limit a=-2..2",
    "control counts": "--events {n} --exposure 7.5 --at-least 10 --at-most 15",
    "screen": "--sensitivity 45/50 --specificity 188/200 --positives 3 --screened {n}",
    "screen two": "--cases {n} 10 6 4 --controls 1 4 9 {n} --cost 1 4 " + ERRORS,
    "cutoff": "{file} b --class arm --positive new " + ERRORS,
    "calibrate": "{file} --formula 'y ~ a' --new {file}",
    "classify": "{file} --formula 'arm ~ a + b' --new {file}",
    "areas": "{file} --area id --estimate y --se se --covariates a",
    "areas decide": "{file} --area id --estimate y --se se --threshold 11 " + STAKES,
}
NUMBERS = {
    "plain": {"prior": "", "cost": "4"},
    "ranged": {"prior": "--prior-mean 8..12 --prior-n 2..8", "cost": "4..8"},
}


def table(n: int, groups: int) -> pl.DataFrame:
    rng, row = np.random.default_rng(0), np.arange(n * groups)
    y, is_new = rng.gamma(9, 10 / 9, len(row)), row % 2 == 1
    columns = {"id": row, "site": row // n, "arm": np.where(is_new, "new", "old"), "y": y, "count": y.round()}
    others = {"a": (y - 10) / 3 + rng.normal(0, 0.3, len(row)), "b": rng.normal(2.0 * is_new)}
    return pl.DataFrame(columns | others | {"passed": rng.random(len(row)) < 0.7, "se": rng.uniform(1, 2, len(row))})


def _run(line: str) -> None:
    try:
        CliRunner().invoke(main, shlex.split(line), standalone_mode=False, catch_exceptions=False)
    except BadInput as error:
        raise pre.InputError(error.message) from None


def every_command() -> Iterator[tuple[str, Callable[[], Any]]]:
    """Each job must be run before the next is asked for, since the file is written afresh for each size."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        for groups, n in ((groups, n) for groups, sizes in SIZES.items() for n in sizes):
            table(n, groups).write_csv(path, float_precision=4)
            data = {"file": shlex.quote(str(path)), "n": n, "by": "--by site" * (groups > 1)}
            for kind, form, (name, line) in itertools.product(NUMBERS, FORMATS, LINES.items()):
                if (groups == 1 or "{by}" in line) and (kind == "plain" or "{prior}" in line or "{cost}" in line):
                    words = f"{name.split()[0]} {line.format(**data, **NUMBERS[kind])} --format {form}"
                    yield f"command n={n} groups={groups} {kind} {form} {name}", partial(_run, words)
