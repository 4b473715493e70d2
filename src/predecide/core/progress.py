"""Signs of life during long work, for someone who is watching a terminal."""

import sys
import threading
from collections.abc import Collection, Iterable
from typing import TypeVar

T = TypeVar("T")

PATIENCE = 1.5  # seconds before a bar appears


def _is_watched() -> bool:
    return bool(sys.stderr and sys.stderr.isatty())


def tracked(steps: Collection[T], work: str) -> Iterable[T]:
    """The steps, with a bar if they are slow."""
    if len(steps) < 3 or not _is_watched():
        return steps
    from tqdm import tqdm

    return tqdm(steps, desc=work, delay=PATIENCE, leave=False, bar_format="{l_bar}{bar}| {remaining} left")


class Clock:
    """Shows the time that has passed, until it is stopped. It covers work that has no steps to count."""

    def __init__(self) -> None:
        self._stopped, self._thread = threading.Event(), threading.Thread(target=self._run, daemon=True)
        if _is_watched():
            self._thread.start()

    def _run(self) -> None:
        if self._stopped.wait(PATIENCE):
            return
        from tqdm import tqdm

        with tqdm(initial=PATIENCE, leave=False, bar_format="Working for {n:.0f} seconds") as line:
            while not self._stopped.wait(0.5):
                line.update(0.5)

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()
