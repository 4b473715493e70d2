"""Use every core on large arrays. NumPy's and SciPy's elementwise functions release the GIL."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from predecide.core.arrays import Array, Real, floats, ignore_float_errors

T = TypeVar("T")
U = TypeVar("U")

CORES = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
BLOCK = 8192  # entries: enough to repay a thread, few enough for temporaries to stay in cache


def in_threads(function: Callable[[T], U], jobs: Sequence[T]) -> list[U]:
    if len(jobs) == 1 or CORES == 1:
        return [function(job) for job in jobs]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(ignore_float_errors(function), jobs))


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made in another thread while the one before it is in use."""
    from concurrent.futures import ThreadPoolExecutor

    def following() -> list[T]:
        return list(islice(items, 1))

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(following)
        while made := coming.result():
            coming = pool.submit(following)
            yield made.pop()


def blocks(size: int, length: int) -> list[slice]:
    return [slice(start, start + length) for start in range(0, max(size, 1), length)]


def elementwise(function: Callable[..., Any], *arguments: Real) -> Array:
    """A costly elementwise function, shared among threads if the arrays are large."""
    joint = np.broadcast(*arguments)
    if joint.size < 2 * BLOCK:
        return floats(function(*arguments))
    flat = [np.broadcast_to(argument, joint.shape).reshape(-1) for argument in arguments]
    parts = in_threads(lambda block: function(*(array[block] for array in flat)), blocks(joint.size, BLOCK))
    return floats(np.concatenate(parts).reshape(joint.shape))
