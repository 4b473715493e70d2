"""Signs of life during long work, for someone who is watching a terminal."""

import os
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")

PATIENCE = 1.5  # seconds before a bar or the clock appears
TICK = 0.25  # seconds between two looks at the clock


def _is_watched() -> bool:
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # it is missing, closed, or a logger's stand-in
        return False


def tracked(steps: Collection[T], work: str) -> Iterable[T]:
    """The steps, with a bar if they are slow."""
    if len(steps) < 3 or not _is_watched():
        return steps
    from tqdm import tqdm

    return tqdm(steps, desc=work, delay=PATIENCE, leave=False, bar_format="{l_bar}{bar}| {remaining} left")


class _Display:
    """The line that shows how long the work in hand has run.

    A thread draws it, and lingers for a tick: starting one for each call would double the cost of a quick answer.
    """

    def __init__(self) -> None:
        self.reset(is_taken=False)

    def reset(self, *, is_taken: bool) -> None:
        self.is_taken = is_taken
        self._began: float | None = None
        self._line: Any = None
        self._drawer: threading.Thread | None = None
        self._lock = threading.Lock()

    def begin(self) -> None:
        self.is_taken = True
        if not _is_watched():
            return
        with self._lock, suppress(RuntimeError):  # no thread can start while Python shuts down
            self._began = time.monotonic()
            if not (self._drawer and self._drawer.is_alive()):
                self._drawer = threading.Thread(target=self._draw, daemon=True)
                self._drawer.start()

    def end(self) -> None:
        self.is_taken = False
        if self._began is None:
            return
        with self._lock:
            line, self._line, self._began = self._line, None, None
            if line is not None:
                line.close()

    def _draw(self) -> None:
        while True:
            time.sleep(TICK)
            with self._lock:
                if self._began is None:
                    self._drawer = None
                    return
                if (passed := time.monotonic() - self._began) >= PATIENCE:
                    self._show(passed)

    def _show(self, seconds: float) -> None:
        from tqdm import tqdm

        if self._line is None:
            self._line = tqdm(initial=seconds, leave=False, bar_format="Working for {n:.0f} seconds")
        self._line.update(seconds - self._line.n)


_DISPLAY = _Display()
if hasattr(os, "register_at_fork"):  # a child has no drawer to release the lock, and leaves the line to its parent
    os.register_at_fork(after_in_child=lambda: _DISPLAY.reset(is_taken=True))


def _is_outermost() -> bool:
    return not _DISPLAY.is_taken and threading.current_thread() is threading.main_thread()


class Clock:
    """Shows the time that has passed, until it is stopped. It covers work that has no steps to count.

    Only the outermost clock of the main thread shows.
    """

    def __init__(self) -> None:
        self._shows = _is_outermost()
        if self._shows:
            _DISPLAY.begin()

    def stop(self) -> None:
        if self._shows:
            self._shows = False
            _DISPLAY.end()


def clocked(function: Callable[P, T]) -> Callable[P, T]:
    """The function, with the clock running while it does."""

    @wraps(function)
    def run(*arguments: P.args, **options: P.kwargs) -> T:
        if not _is_outermost():
            return function(*arguments, **options)
        try:
            _DISPLAY.begin()  # in here, or an interrupt while it starts would leave it running at the prompt
            return function(*arguments, **options)
        finally:
            _DISPLAY.end()

    return run
