"""Time one job through our interface and through each peer, and check that the answers agree."""

import time
import tracemalloc
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from benchmarks.yardsticks import FACTORS, Yardstick

Job = Callable[[], Any]


@dataclass(frozen=True)
class Inputs:
    """Varies the data of a job. One whose peer's time is recorded keeps the data on which that was taken."""

    scale: float = 1
    seed: int = 0

    def size(self, usual: int) -> int:
        return round(usual * self.scale)

    def rng(self, usual_seed: int) -> np.random.Generator:
        return np.random.default_rng(usual_seed + self.seed)


@dataclass(frozen=True)
class Subset:
    """A peer too slow for the whole job. It times itself on every `step`-th answer, and that time is scaled up."""

    step: int
    timed: Callable[[], tuple[float, Any]]


@dataclass(frozen=True)
class Race:
    """Each job returns its answer as numbers.

    `recorded` has the seconds of peers that are not run. They are scaled to this machine by the `yardstick` that was
    timed beside them.
    """

    name: str
    goal: float | None
    ours: Job
    peers: Mapping[str, Job] = field(default_factory=dict)
    recorded: Mapping[str, float] = field(default_factory=dict)
    subsets: Mapping[str, Subset] = field(default_factory=dict)
    rtol: float = 1e-8
    atol: float = 0.0
    repeats: int = 5
    yardstick: Yardstick = FACTORS


def timed(job: Job, repeats: int, clock: Callable[[], float] = time.perf_counter) -> tuple[float, Any]:
    """The best time, and the answer. A slow job is repeated less."""
    times: list[float] = []
    while len(times) <= repeats and sum(times) < 20:
        start = clock()
        answer = job()
        times.append(clock() - start)
    return min(times), answer


@cache
def pace(yardstick: Yardstick) -> float:
    """Its time here over its time then. CPU time, so that a busy machine flatters no ratio."""
    return timed(yardstick.prepared(), 3, time.thread_time)[0] / yardstick.seconds


def peak_megabytes(job: Job) -> float:
    """The most that Python and NumPy allocate at once in this process."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def run(race: Race) -> str:
    """A row of the table."""
    ours, answer = timed(race.ours, race.repeats)
    peers = {
        f"{name} (recorded, × {pace(race.yardstick):.2f})": seconds * pace(race.yardstick)
        for name, seconds in race.recorded.items()
    }
    agree = partial(np.testing.assert_allclose, rtol=race.rtol, atol=race.atol)
    for name, job in race.peers.items():
        peers[name], theirs = timed(job, race.repeats)
        agree(answer, theirs, err_msg=f"{race.name}: {name}")
    for name, subset in race.subsets.items():
        seconds, theirs = subset.timed()
        peers[f"{name} (scaled up from {len(theirs)})"] = seconds * np.size(answer) / len(theirs)
        agree(np.ravel(answer)[:: subset.step], theirs, err_msg=f"{race.name}: {name}")
    fastest = min(peers, key=peers.__getitem__)
    return (
        f"| {race.name} | {ours:.3g} | {fastest} | {peers[fastest]:.3g} | {peers[fastest] / ours:,.2f} "
        f"| {race.goal or 'none'} | {peak_megabytes(race.ours):,.0f} |"
    )
