"""A progress bar for long work."""

import sys
from collections.abc import Collection, Iterable
from typing import TypeVar

T = TypeVar("T")

PATIENCE = 1.5  # seconds before a bar appears


def tracked(steps: Collection[T], work: str) -> Iterable[T]:
    """The steps, with a bar if they are slow and someone is watching a terminal."""
    if len(steps) < 3 or not (sys.stderr and sys.stderr.isatty()):
        return steps
    from tqdm import tqdm

    return tqdm(steps, desc=work, delay=PATIENCE, leave=False, bar_format="{l_bar}{bar}| {remaining} left")
