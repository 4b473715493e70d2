"""Use every core on large arrays. NumPy's and SciPy's elementwise functions release the GIL."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice, pairwise, starmap
from threading import Thread
from typing import Any, TypeVar

import numpy as np

from predecide.core.arrays import Array, Index, Real, floats, ignore_float_errors

T = TypeVar("T")
U = TypeVar("U")

CORES = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
BLOCK = 8192  # entries: enough to repay a thread, few enough for temporaries to stay in cache
UNSHARED = 2**18  # multiplications, up to which OpenBLAS does a product without threads of its own


@cache
def keep_freed_memory() -> None:
    """Free one large array, untouched, as any large job might: glibc then keeps up to twice as much for reuse.

    Otherwise NumPy's temporaries are mapped afresh for each block, which takes up to a quarter of a job's time.
    """
    np.empty(30 * 2**20, np.uint8)


def in_threads(function: Callable[[T], U], jobs: Sequence[T]) -> list[U]:
    """The result of each job, or the error of the first that fails. The calling thread takes its share."""
    if len(jobs) == 1 or CORES == 1:
        return [function(job) for job in jobs]
    waiting, found = deque(enumerate(jobs)), dict[int, U]()
    errors: dict[int, BaseException] = {}

    @ignore_float_errors
    def work() -> None:
        with suppress(IndexError):
            while not errors:
                place, job = waiting.popleft()
                try:
                    found[place] = function(job)
                except BaseException as error:
                    errors[place] = error

    others = [Thread(target=work) for _ in range(min(CORES, len(jobs)) - 1)]
    for thread in others:
        thread.start()
    work()
    for thread in others:
        thread.join()
    if errors:
        raise errors[min(errors)]
    return [found[place] for place in range(len(jobs))]


def streamed(function: Callable[[T], U], jobs: Iterable[T]) -> Iterator[U]:
    """As `in_threads`, but only a few results are held at once."""
    from concurrent.futures import Future, ThreadPoolExecutor

    coming: deque[Future[U]] = deque()
    with ThreadPoolExecutor(CORES) as pool:
        for job in jobs:
            coming.append(pool.submit(ignore_float_errors(function), job))
            if len(coming) > CORES:
                yield coming.popleft().result()
        yield from (each.result() for each in coming)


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
    if size > length:
        keep_freed_memory()
    return [slice(start, start + length) for start in range(0, max(size, 1), length)]


def blocks_by_work(work: Array | Index, most: int) -> list[slice]:
    """As `blocks`, for items that differ in their work. A block has about `most` of it, and at least one item."""
    edges = [0, *(np.flatnonzero(np.diff(np.cumsum(work) // most)) + 1).tolist(), len(work)]
    if len(edges) > 2:
        keep_freed_memory()
    return list(starmap(slice, pairwise(edges)))


def elementwise(function: Callable[..., Any], *arguments: Real) -> Array:
    """A costly elementwise function, shared among threads if the arrays are large."""
    joint = np.broadcast(*arguments)
    if joint.size < 2 * BLOCK:
        return floats(function(*arguments))
    flat = [np.broadcast_to(argument, joint.shape).reshape(-1) for argument in arguments]
    count = CORES * math.ceil(joint.size / (CORES * BLOCK))  # so that the threads finish together
    every = blocks(joint.size, math.ceil(joint.size / count))
    parts = in_threads(lambda block: function(*(array[block] for array in flat)), every)
    return floats(np.concatenate(parts).reshape(joint.shape))


def product_in_thread(matrix: Array, columns: Array) -> Array:
    """`matrix @ columns` as a stack of small products, since the threads of BLAS would only fight ours."""
    width = UNSHARED // max(matrix.size, 1) // 16 * 16
    if not 0 < width < columns.shape[1]:
        return matrix @ columns
    found, whole = np.empty((len(matrix), columns.shape[1])), columns.shape[1] // width * width
    stack, out = (each[:, :whole].reshape(len(each), -1, width).swapaxes(0, 1) for each in (columns, found))
    np.matmul(matrix, stack, out=out)
    found[:, whole:] = matrix @ columns[:, whole:]
    return found
