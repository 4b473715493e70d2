"""`python -m benchmarks.sweep [PATTERN]` times the calls and commands whose labels match, the slowest first.

A label reads "Weibull n=10 groups=1 plain predict_order mean". Times are CPU seconds, from a fresh fit each time so
that nothing is cached. It needs a POSIX timer for the cap.
"""

import itertools
import re
import signal
import time
from collections.abc import Callable
from typing import Any, NoReturn

import click

import predecide as pre
from benchmarks.calls import every_call
from benchmarks.commands import every_command


class OutOfTime(BaseException):
    """Raised from the timer, so no handler in the library may catch it."""


def _interrupt(*_: object) -> NoReturn:
    raise OutOfTime


def seconds(job: Callable[[], Any], cap: float) -> float | None:
    """The CPU time of a job: inf if it passes the cap, and None if the library refuses it."""
    signal.signal(signal.SIGPROF, _interrupt)
    start = time.process_time()
    try:
        signal.setitimer(signal.ITIMER_PROF, cap)
        job()
    except pre.InputError:
        return None
    except OutOfTime:
        return float("inf")
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return time.process_time() - start


@click.command(help=__doc__)
@click.argument("pattern", default="")
@click.option("--cap", default=2.0, show_default=True, help="Seconds after which a call is stopped.")
@click.option("--over", default=0.5, show_default=True, help="Seconds from which a call is listed.")
def main(pattern: str, cap: float, over: float) -> None:
    times = {}
    for label, job in itertools.chain(every_call(), every_command()):
        if re.search(pattern, label):
            try:
                times[label] = taken = seconds(job, cap)
            except Exception as error:
                click.echo(f"  failed  {label}: {error!r}", err=True)
                continue
            if taken is not None and taken >= over:
                click.echo(f"{taken:8.3f}  {label}", err=True)
    answered = {label: taken for label, taken in times.items() if taken is not None}
    slow = sorted((label for label in answered if answered[label] >= over), key=answered.__getitem__, reverse=True)
    for label in slow:
        click.echo(f"{f'>{cap:g}' if answered[label] > cap else f'{answered[label]:.3g}':>8}  {label}")
    click.echo(
        f"{len(slow)} of {len(answered)} calls took {over:g} s or more; {len(times) - len(answered)} were refused."
    )


if __name__ == "__main__":
    main()
